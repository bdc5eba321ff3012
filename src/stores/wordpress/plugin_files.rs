//! Packs the plugin's files for installing: as a zip, or joined into the one file that a must-use plugin is.

use std::io::{Cursor, Write};
use std::path::{Component, Path, PathBuf};

use include_dir::{Dir, File, include_dir};
use regex::{Captures, regex};
use zip::write::SimpleFileOptions;

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/wordpress/plugin");

/// Returns the whole plugin as one PHP file.
pub fn single_file() -> String {
    with_includes(Path::new("sitemend.php"))
}

/// Packs the plugin as Plugins > Add New > Upload takes it.
pub fn zipped() -> anyhow::Result<Vec<u8>> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for file in files_in(&FILES) {
        let options = SimpleFileOptions::default().unix_permissions(0o644);
        archive.start_file_from_path(Path::new("sitemend").join(file.path()), options)?;
        archive.write_all(file.contents())?;
    }
    Ok(archive.finish()?.into_inner())
}

fn files_in(folder: &'static Dir) -> Vec<&'static File<'static>> {
    folder.files().chain(folder.dirs().flat_map(files_in)).collect()
}

/// Returns a PHP file with each file that it requires, or reads as a string, in place of that statement.
fn with_includes(path: &Path) -> String {
    let include = regex!(r"require_once __DIR__ \. '/([^']+)';|file_get_contents\( __DIR__ \. '/([^']+)' \)");
    let inline = |found: &Captures| match found.get(1) {
        Some(code) => with_includes(&beside(path, code.as_str())).trim_start_matches("<?php").trim().to_owned(),
        None => format!("'{}'", text_of(&beside(path, &found[2])).replace('\\', r"\\").replace('\'', r"\'")),
    };
    include.replace_all(text_of(path), inline).into_owned()
}

fn beside(file: &Path, relative: &str) -> PathBuf {
    let mut path = file.parent().unwrap_or(file).to_owned();
    for component in Path::new(relative).components() {
        match component {
            Component::ParentDir => _ = path.pop(),
            name => path.push(name),
        }
    }
    path
}

fn text_of(path: &Path) -> &'static str {
    FILES.get_file(path).and_then(File::contents_utf8).expect("the plugin names only its own text files")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_single_file_needs_no_other() {
        let whole = single_file();
        assert!(!whole.contains("__DIR__") && whole.matches("<?php").count() == 1);
        for file in files_in(&FILES) {
            let mut lines = file.contents_utf8().unwrap().lines().filter(|line| !line.contains(['\'', '\\']));
            let longest = lines.by_ref().max_by_key(|line| line.len()).unwrap();
            assert!(whole.contains(longest), "{} is left out", file.path().display());
        }
    }
}
