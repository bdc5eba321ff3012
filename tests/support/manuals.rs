//! Finds the manuals that Debian ships as HTML, whichever their version.

use std::path::PathBuf;

pub(crate) fn python() -> PathBuf {
    let folder = PathBuf::from("/usr/share/doc/python3/html");
    folder.canonicalize().expect("python3-doc is not installed; tests/run installs it")
}

pub(crate) fn postgresql() -> PathBuf {
    let packages = std::fs::read_dir("/usr/share/doc").unwrap().flatten();
    let versions = packages.filter(|package| package.file_name().to_string_lossy().starts_with("postgresql-doc-"));
    let manuals = versions.map(|package| package.path().join("html"));
    manuals
        .filter(|html| html.join("index.html").exists())
        .min()
        .expect("postgresql-doc is not installed; tests/run installs it")
}
