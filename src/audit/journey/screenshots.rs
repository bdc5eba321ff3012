//! Where the picture of a failed journey goes.
//!
//! A sweep keeps each journey's latest screenshot in `screenshots/` in the state folder. An audit writes it to a
//! temporary file. Images are not loaded, so they are blank in it.

use std::io::{self, Write};
use std::path::PathBuf;

use sitemend_base::fingerprint::digest;
use sitemend_config::Config;

/// Names one file for each journey, so that screenshots do not pile up.
fn file_name(journey: &str) -> String {
    let plain = journey.to_ascii_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    format!("{}-{}", plain.trim_matches('-'), &digest(journey)[..8]).trim_start_matches('-').into()
}

/// Saves a sweep's screenshot in the ledger's folder. An audit leaves no state, so it uses a temporary file.
pub(super) fn save(config: &Config, keeps_state: bool, journey: &str, png: &[u8]) -> io::Result<PathBuf> {
    let folder = if keeps_state { config.state_folder().join("screenshots") } else { std::env::temp_dir() };
    std::fs::create_dir_all(&folder)?;
    let name = file_name(journey);
    let mut file = tempfile::Builder::new().prefix(&format!("sitemend-{name}-")).suffix(".png").tempfile_in(&folder)?;
    file.write_all(png)?;
    if !keeps_state {
        return Ok(file.keep()?.1);
    }
    let path = folder.join(format!("{name}.png"));
    file.persist(&path)?;
    Ok(path)
}
