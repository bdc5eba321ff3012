//! The sender's logo, which travels within the report.

use std::fs::File;
use std::io::Read;

use anyhow::{Result, bail};
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use sitemend_base::error::UserError;
use sitemend_config::Config;

const MAX_BYTES: usize = 1 << 20;

pub struct Logo {
    pub media_type: &'static str,
    pub bytes: Vec<u8>,
}

impl Logo {
    /// Reads `[report] logo`, if it is set. Anything but a picture is refused, as the report is sent to other people.
    pub fn read(config: &Config) -> Result<Option<Self>> {
        let Some(path) = config.report.logo.as_ref().map(|path| config.path(path)) else { return Ok(None) };
        let (mut bytes, shown) = (Vec::new(), path.display());
        if let Err(error) = File::open(&path).and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)) {
            let help = "Give `logo` under [report] the path of a file, from the config's folder.";
            bail!(UserError::new(format!("cannot read the logo {shown}: {error}"), help));
        }
        if bytes.len() > MAX_BYTES {
            bail!(UserError::new(
                format!("the logo {shown} is larger than 1 MB"),
                "Scale it down: 600 pixels are enough."
            ));
        }
        let Some(media_type) = media_type_of(&bytes) else {
            bail!(UserError::new(
                format!("the logo {shown} is not a picture"),
                "Give a PNG, JPEG, GIF, WebP or SVG file."
            ));
        };
        Ok(Some(Self { media_type, bytes }))
    }

    pub(super) fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.media_type, BASE64.encode(&self.bytes))
    }
}

fn media_type_of(bytes: &[u8]) -> Option<&'static str> {
    let is_svg = |text: &str| {
        text.trim_start_matches('\u{feff}').trim_start().starts_with('<')
            && text.contains("<svg")
            && !text.contains("<html")
    };
    Some(match bytes {
        [0x89, b'P', b'N', b'G', ..] => "image/png",
        [0xff, 0xd8, 0xff, ..] => "image/jpeg",
        [b'G', b'I', b'F', b'8', ..] => "image/gif",
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "image/webp",
        _ if is_svg(&String::from_utf8_lossy(bytes)) => "image/svg+xml",
        _ => return None,
    })
}
