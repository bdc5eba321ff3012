//! Gives the address of a page that a person names by its source file, such as `docs/setup.md#steps`.

use std::path::{Path, PathBuf};

use sitemend_config::Config;
use sitemend_config::cms::CmsConfig;
use url::Url;

use crate::files::generators::{GeneratorKind, Projects, Resolution, WrittenLink, paths};
use crate::files::{address_by_convention, read_start};
use crate::git::GitStore;

/// The folders from which a person may give a source's path: the project's top, and `root`.
pub struct SourcePaths {
    top: PathBuf,
    root: PathBuf,
    site: Url,
    projects: Projects,
}

impl SourcePaths {
    /// Returns None if the site has no source files on this machine. The git store has them once it has been used.
    pub fn of(config: &Config) -> Option<Self> {
        let (top, root) = match &config.cms {
            None => (config.folder.clone(), Path::new("")),
            Some(CmsConfig::Files(files)) => (config.folder.clone(), &*files.root),
            Some(CmsConfig::Git(git)) => (GitStore::open(config, git).ok()?.clone_folder().into(), &*git.root),
            Some(_) => return None,
        };
        let (top, site) = (paths::absolute(&top), config.url().clone());
        let root = paths::joined(&top, root);
        root.is_dir().then(|| Self { top, root, site, projects: Projects::default() })
    }

    /// Whether the text can only be a source's path. Any other relative path may also be an address.
    pub fn is_path(text: &str) -> bool {
        let link = WrittenLink::markdown(text);
        let is_source = matches!(paths::split_name(&link.path()).2, "md" | "mdx" | "markdown" | "rst");
        is_source && !text.starts_with('/') && !link.is_absolute()
    }

    /// Returns the address of a file that exists.
    pub fn address(&self, text: &str) -> Option<Url> {
        let link = WrittenLink::markdown(text);
        let file = self.readings(&link)?.into_iter().find(|file| file.is_file())?;
        let project = self.projects.of(&file);
        if project.has_addresses() && !project.is_plain() {
            return self.url(project.address_of(&file)?, &link);
        }
        self.by_convention(&file, &link)
    }

    /// Returns the address that a file has, or would have if it were still there.
    pub fn former_address(&self, text: &str) -> Option<Url> {
        let link = WrittenLink::markdown(text);
        self.address(text).or_else(|| {
            let [from_top, from_root] = self.readings(&link)?;
            let is_source = from_top.starts_with(&self.root);
            let file = if is_source { from_top } else { from_root };
            let name = format!("./{}", paths::escaped(file.file_name()?.to_str()?));
            match self.projects.of(&file).resolve(&file, &WrittenLink::markdown(&name)) {
                Resolution::Dead(missing) if missing.file.is_some() && missing.address.is_some() => {
                    self.url(&missing.address?, &link)
                }
                _ => self.by_convention(&file, &link),
            }
        })
    }

    fn readings(&self, link: &WrittenLink) -> Option<[PathBuf; 2]> {
        let is_relative = !link.text.starts_with('/') && !link.is_absolute();
        is_relative.then(|| [&self.top, &self.root].map(|folder| paths::joined(folder, &*link.path())))
    }

    fn by_convention(&self, file: &Path, link: &WrittenLink) -> Option<Url> {
        let kind = GeneratorKind::of_project(&self.root);
        let address = address_by_convention(paths::below(file, &self.root)?, kind, &read_start(file));
        self.url(&format!("/{address}"), link)
    }

    fn url(&self, address: &str, link: &WrittenLink) -> Option<Url> {
        let front = self.site.path().trim_end_matches('/');
        let mut url = self.site.join(&format!("{front}{}", paths::escaped(address))).ok()?;
        url.set_fragment(link.fragment().as_deref());
        Some(url)
    }
}
