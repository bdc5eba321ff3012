//! Arithmetic on the paths of files and of addresses. Nothing here looks at the disk.

use std::path::{Component, Path, PathBuf};

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

/// Makes a path absolute, and takes `.` and `..` out of it. A project knows its files by such paths.
pub fn absolute(path: &Path) -> PathBuf {
    let path = if path.as_os_str().is_empty() { Path::new(".") } else { path };
    joined(Path::new(""), std::path::absolute(path).unwrap_or_else(|_| path.into()))
}

/// Joins a path to a folder, and takes `.` and `..` out of it.
pub fn joined(folder: &Path, path: impl AsRef<Path>) -> PathBuf {
    let mut whole = folder.to_path_buf();
    for part in path.as_ref().components() {
        match part {
            Component::ParentDir => _ = whole.pop(),
            Component::CurDir => {}
            part => whole.push(part),
        }
    }
    whole
}

/// Finds what a link's path names: from `top` if it starts with `/`, and else from the folder of the file `from`.
pub fn linked_file(top: &Path, from: &Path, path: &str) -> PathBuf {
    if path.starts_with('/') { joined(top, path.trim_start_matches('/')) } else { joined(folder_of(from), path) }
}

pub fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}

/// Returns the file's path below the folder, if it is there.
pub fn below<'p>(file: &'p Path, folder: &Path) -> Option<&'p str> {
    let rest = file.to_str()?.strip_prefix(folder.to_str()?.trim_end_matches('/'))?;
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}

/// Splits a path into its folder, which is empty or ends in `/`, its name's stem, and its extension without the dot.
pub fn split_name(path: &str) -> (&str, &str, &str) {
    let (folder, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
    let (stem, extension) = name.rsplit_once('.').filter(|(stem, _)| !stem.is_empty()).unwrap_or((name, ""));
    (folder, stem, extension)
}

/// Resolves a link's path against a page's address, as a browser does.
pub fn joined_address(page: &str, path: &str) -> String {
    if path.is_empty() {
        return page.into();
    }
    let start = if path.starts_with('/') { "" } else { split_name(page).0 };
    let mut parts = Vec::new();
    for part in start.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop(),
            part => parts.push(part),
        }
    }
    let is_folder = matches!(path.rsplit('/').next(), Some("" | "." | ".."));
    format!("/{}{}", parts.join("/"), if is_folder && !parts.is_empty() { "/" } else { "" })
}

/// Spells the way from a file or page to another. Both paths start with `/`.
pub fn relative(from: &str, to: &str) -> String {
    let from: Vec<&str> = split_name(from).0.split_terminator('/').collect();
    let to: Vec<&str> = to.split('/').collect();
    let shared = from.iter().zip(&to[..to.len() - 1]).take_while(|(ours, theirs)| ours == theirs).count();
    let path = "../".repeat(from.len() - shared) + &to[shared..].join("/");
    let could_be_a_scheme = path.split('/').next().is_some_and(|first| first.contains(':'));
    if path.is_empty() || could_be_a_scheme { format!("./{path}") } else { path }
}

/// Escapes what would end a link's path, in Markdown or in HTML. Letters of other scripts stay readable.
pub fn escaped(path: &str) -> String {
    const UNSAFE: &AsciiSet = &CONTROLS
        .add(b' ')
        .add(b'"')
        .add(b'\'')
        .add(b'#')
        .add(b'%')
        .add(b'(')
        .add(b')')
        .add(b'<')
        .add(b'>')
        .add(b'?')
        .add(b'\\')
        .add(b'`')
        .add(b'|');
    let mut text = String::new();
    for character in path.chars() {
        if character.is_ascii() {
            text.extend(utf8_percent_encode(character.encode_utf8(&mut [0; 4]), UNSAFE));
        } else {
            text.push(character);
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #![proptest_config(sitemend_base::seeded(300))]
        #[test]
        fn a_relative_path_leads_to_its_target(from in "(/[ab]){0,3}/[ab]?", to in "(/[ab]){0,3}/[ab]?") {
            proptest::prop_assert_eq!(joined_address(&from, &relative(&from, &to)), to);
        }
    }
}
