//! Small versioned files that others keep in a folder of their own within the state folder.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;

pub use crate::state_folder::read;
use crate::{FORMAT, state_folder};

pub fn write(path: &Path, content: &impl Serialize) -> Result<()> {
    let mut content = serde_json::to_value(content)?;
    content["format"] = FORMAT.into();
    let (parent, ignored) = (path.parent().unwrap_or(path), path.with_file_name(".gitignore"));
    let write = || {
        if !ignored.exists() {
            DirBuilder::new().recursive(true).mode(0o700).create(parent)?;
            std::fs::write(&ignored, "*\n")?;
        }
        state_folder::replace(path, content.to_string().as_bytes())
    };
    write().with_context(|| format!("cannot write {} (check the disk's free space and permissions)", path.display()))
}
