//! Names a file as a code host does: by its path from the top of its repository.

use std::path::{Path, PathBuf};

/// The folder that files are named from.
pub struct RepositoryTop(PathBuf);

impl RepositoryTop {
    /// Finds the top of the git checkout that holds `folder`. Outside a checkout, `folder` itself is the top.
    pub fn around(folder: &Path) -> Self {
        let folder = folder.canonicalize().unwrap_or_else(|_| folder.into());
        Self(folder.ancestors().find(|above| above.join(".git").exists()).unwrap_or(&folder).into())
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Returns the path of `file` from the top. A file that is elsewhere keeps the path that was given.
    pub fn name_of(&self, file: &Path) -> String {
        // Only the folder is resolved: the file may be a symbolic link, or a name for stdin that does not exist.
        let resolve = || Some(std::path::absolute(file).ok()?.parent()?.canonicalize().ok()?.join(file.file_name()?));
        let resolved = resolve();
        let below = resolved.as_deref().and_then(|resolved| resolved.strip_prefix(&self.0).ok());
        below.unwrap_or(file).to_string_lossy().into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_named_from_the_top_of_its_checkout() {
        let top = tempfile::tempdir().unwrap();
        let docs = top.path().join("web/docs");
        std::fs::create_dir_all(&docs).unwrap();
        assert_eq!(RepositoryTop::around(&docs).name_of(&docs.join("./a.md")), "a.md");
        std::fs::write(top.path().join(".git"), "gitdir: elsewhere").unwrap();
        assert_eq!(RepositoryTop::around(&docs).name_of(&docs.join("../docs/a.md")), "web/docs/a.md");
        assert_eq!(RepositoryTop::around(&docs).name_of(Path::new("/a.md")), "/a.md");
    }
}
