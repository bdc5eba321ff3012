//! Hugo's content tree: which files are pages, the address that each gets, and how `ref` finds one.

use std::path::{Path, PathBuf};

use regex::{Captures, regex};
use rustc_hash::{FxHashMap, FxHashSet};
use sitemend_page::front_matter::FrontMatter;

use super::config::HugoConfig;
use crate::files::generators::config_data::{entries, texts};
use crate::files::generators::file_tree::FileTree;
use crate::files::generators::paths;
use crate::files::generators::site_index::{RedirectTarget, SiteIndex};

const EXTENSIONS: [&str; 11] =
    ["md", "markdown", "mdown", "html", "htm", "adoc", "asciidoc", "ad", "org", "rst", "pdc"];
const MONTHS: &str = "january february march april may june july august september october november december";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ContentRole {
    Single,
    /// The `index.md` of a leaf bundle.
    Leaf,
    /// The `_index.md` of a section.
    Branch,
    Resource,
}

pub(super) struct ContentFile {
    pub file: PathBuf,
    pub language: String,
    pub role: ContentRole,
    /// The folder below `content`, which is empty or ends in `/`.
    pub folder: String,
    /// A page's name without its language and extension, or a resource's whole name.
    pub name: String,
}

#[derive(Default)]
pub(super) struct ContentTree {
    files: Vec<ContentFile>,
    by_file: FxHashMap<PathBuf, usize>,
    /// The pages, by language and [`logical_path`].
    by_path: FxHashMap<(String, String), usize>,
    /// The pages, by language and the last segment of that path. A name that several have finds none.
    by_name: FxHashMap<(String, String), Option<usize>>,
    /// The addresses below which pages are made in a way that is not followed here.
    pub open_folders: Vec<String>,
}

impl ContentFile {
    /// Returns the path below `content` that stands for the page: a bundle's folder, or a file without its endings.
    pub(super) fn page_path(&self) -> String {
        match self.role {
            ContentRole::Leaf | ContentRole::Branch => self.folder.trim_end_matches('/').into(),
            _ => format!("{}{}", self.folder, self.name),
        }
    }
}

fn logical_path(path: &str) -> String {
    path.trim_matches('/').to_lowercase().replace(' ', "-")
}

/// Lists a folder and those above it, each empty or ending in `/`.
fn folders_up(folder: &str) -> impl Iterator<Item = &str> {
    folder.rmatch_indices('/').map(|(at, _)| &folder[..=at]).chain([""])
}

impl ContentTree {
    /// Reads the content, and enters it in the index.
    pub(super) fn publish(config: &HugoConfig, site: &mut SiteIndex) -> Self {
        let mut tree = Self { files: list_files(config, &site.files), ..Self::default() };
        for (index, one) in tree.files.iter().enumerate() {
            tree.by_file.entry(one.file.clone()).or_insert(index);
            if one.role != ContentRole::Resource {
                let path = logical_path(&one.page_path());
                let name = (one.language.clone(), path.rsplit('/').next().unwrap_or_default().into());
                tree.by_name.entry(name).and_modify(|only| *only = None).or_insert(Some(index));
                tree.by_path.entry((one.language.clone(), path)).or_insert(index);
            }
        }
        let mut open_folders = Vec::new();
        for page in tree.files.iter().filter(|one| one.role != ContentRole::Resource) {
            if !tree.publish_page(config, site, page) {
                open_folders.push(config.home_of(&page.language));
            }
            // Older versions make one hyphen of the spaces around a character that they drop.
            let doubled = site.address_of(&page.file).filter(|address| address.contains("--"));
            open_folders.extend(doubled.map(|address| address.replace("--", "-").trim_end_matches('/').to_owned()));
        }
        for resource in tree.files.iter().filter(|one| one.role == ContentRole::Resource) {
            if resource.name.starts_with("_content.") {
                let homes = config.languages.iter().map(|language| config.home_of(language));
                open_folders.extend(homes.map(|home| home + &config.urlize(&resource.folder)));
            } else if !EXTENSIONS.contains(&paths::split_name(&resource.name).2) {
                site.add_file(&resource.file, tree.resource_address(config, site, resource));
            }
        }
        for language in &config.languages {
            site.add_generated(&config.home_of(language));
            site.add_generated(&format!("/{language}/"));
        }
        site.add_generated("/");
        open_folders.sort();
        open_folders.dedup();
        Self { open_folders, ..tree }
    }

    /// Gives `false` if the page's address could not be worked out.
    fn publish_page(&self, config: &HugoConfig, site: &mut SiteIndex, page: &ContentFile) -> bool {
        let text = site.files.text(&page.file).unwrap_or_default();
        let matter = FrontMatter::of(&text).unwrap_or_default();
        let head = &text[..matter.end];
        let home = config.home_of(&page.language);
        let known = self.address(config, page, &matter);
        let address = known.clone().unwrap_or_else(|| format!("{home}{}/", config.urlize(&page.page_path())));
        let is_on = |key| matter.get(key).is_some_and(|value| value.eq_ignore_ascii_case("true"));
        let is_disabled = config.setting(&page.language, "disabled") == true
            || texts(&config.values["disablelanguages"]).any(|code| code.eq_ignore_ascii_case(&page.language));
        let has_cascade = head.contains("cascade");
        let is_unrendered = !has_cascade && regex!(r#"\brender"?\s*[:=]\s*["']?(never|link|false)"#).is_match(head);
        if is_on("draft") && config.values["builddrafts"] != true || is_on("headless") || is_unrendered || is_disabled {
            site.add_draft(&page.file, address);
            return true;
        }
        for alias in matter.all("aliases") {
            let beside = if alias.starts_with('/') { home.as_str() } else { address.trim_end_matches('/') };
            // Only newer versions put the language before an alias that starts with a slash.
            for alias in [alias, alias.trim_start_matches('/')] {
                site.add_redirect(&paths::joined_address(beside, alias), RedirectTarget::File(page.file.clone()));
            }
        }
        if let Some((section, _)) = page.page_path().split_once('/') {
            site.add_generated(&format!("{home}{}/", config.urlize(section)));
        }
        for plural in taxonomies(config, &page.language) {
            site.add_generated(&format!("{home}{plural}/"));
            for term in matter.all(&plural.to_lowercase()) {
                site.add_generated(&format!("{home}{plural}/{}/", config.urlize(term)));
            }
        }
        site.add_file(&page.file, address);
        known.is_some() && !(has_cascade && regex!(r#"(?s)cascade.*\b(url|slug)"?\s*[:=]"#).is_match(head))
    }

    fn address(&self, config: &HugoConfig, page: &ContentFile, matter: &FrontMatter) -> Option<String> {
        let (home, path) = (config.home_of(&page.language), page.page_path());
        if let Some(url) = matter.get("url") {
            let url = if url.contains(':') { self.expand(config, page, matter, url)? } else { url.into() };
            let address = paths::joined_address(&home, &url);
            let is_whole = address.ends_with('/') || !paths::split_name(&address).2.is_empty();
            return Some(if is_whole { address } else { address + "/" });
        }
        let is_branch = page.role == ContentRole::Branch;
        let section =
            path.split_once('/').map_or(if is_branch { &path } else { "" }, |(first, _)| first).to_lowercase();
        let permalinks = config.setting(&page.language, "permalinks");
        let key = if section.is_empty() { "/" } else { &section };
        let of_kind = permalinks[if is_branch { "section" } else { "page" }][key].as_str();
        let path = match of_kind.or(permalinks[key].as_str().filter(|_| !is_branch)) {
            _ if path.is_empty() => return Some(home),
            Some(pattern) => self.expand(config, page, matter, pattern)?,
            None => {
                let slug = slug_of(config, page, matter).filter(|_| !is_branch);
                config.urlize(
                    &slug.map_or(path.replace(' ', "-"), |slug| format!("{}{slug}", paths::split_name(&path).0)),
                )
            }
        };
        let ugly = config.setting(&page.language, "uglyurls");
        let address = paths::joined_address("/", &format!("{home}{path}"));
        let address = address.trim_end_matches('/');
        Some(match (*ugly == true || ugly[&section] == true) && !is_branch {
            _ if address.ends_with(".html") => address.into(),
            true => format!("{address}.html"),
            false => format!("{address}/"),
        })
    }

    /// Fills in a permalink pattern, unless it has a token that is not known here.
    fn expand(&self, config: &HugoConfig, page: &ContentFile, matter: &FrontMatter, pattern: &str) -> Option<String> {
        let path = page.page_path();
        let base = path.rsplit('/').next().unwrap_or_default();
        let (slug, title) = (slug_of(config, page, matter), matter.get("title").unwrap_or_default().replace('+', " "));
        let in_name = Some(base).filter(|_| dates_by_name(config));
        let dates = in_name.into_iter().chain(
            ["date", "publishdate", "pubdate", "published", "lastmod"].into_iter().filter_map(|key| matter.get(key)),
        );
        let date =
            dates.into_iter().find_map(|date| Some(regex!(r"^(\d{4})-(\d\d)-(\d\d)").captures(date)?.extract::<3>().1));
        let is_section = |folder: &&str| {
            folder.matches('/').count() == 1
                || self.at(&page.language, folder).is_some_and(|one| one.role == ContentRole::Branch)
        };
        let sections = folders_up(&page.folder).find(is_section).unwrap_or_default().trim_end_matches('/');
        let value = |token: &str| {
            Some(match token {
                "year" | "2006" => date?[0],
                "06" => &date?[0][2..],
                "month" | "01" => date?[1],
                "day" | "02" => date?[2],
                "monthname" => MONTHS.split(' ').nth(date?[1].parse::<usize>().ok()?.checked_sub(1)?)?,
                "section" => sections.split('/').next()?,
                "sections" => sections,
                "title" => &title,
                "slug" => slug.unwrap_or(&title),
                "filename" | "contentbasename" => base,
                "slugorfilename" | "slugorcontentbasename" => slug.unwrap_or(base),
                _ => return None,
            })
        };
        let mut is_known = true;
        let filled = regex!(r":(\w+(?:\[[^\]]*\])?)").replace_all(pattern, |token: &Captures| {
            let value = value(&token[1]);
            is_known &= value.is_some();
            config.urlize(value.unwrap_or_default())
        });
        is_known.then(|| filled.into())
    }

    /// A resource is published below the address of the nearest bundle above it.
    fn resource_address(&self, config: &HugoConfig, site: &SiteIndex, resource: &ContentFile) -> String {
        let owner = folders_up(&resource.folder).find_map(|folder| {
            let languages = [&resource.language].into_iter().chain(&config.languages);
            let mut pages = languages.filter_map(|language| self.at(language, folder));
            Some((folder, site.address_of(&pages.find(|page| page.role != ContentRole::Single)?.file)?))
        });
        let home = config.home_of(&resource.language);
        let (folder, address) = owner.unwrap_or(("", &home));
        let address = address.trim_end_matches(".html").trim_end_matches('/');
        format!("{address}/{}{}", &resource.folder[folder.len()..], resource.name)
    }

    fn at(&self, language: &str, path: &str) -> Option<&ContentFile> {
        Some(&self.files[*self.by_path.get(&(language.into(), logical_path(path)))?])
    }

    pub(super) fn of(&self, file: &Path) -> Option<&ContentFile> {
        Some(&self.files[*self.by_file.get(file)?])
    }

    /// Finds a page as `ref` and `GetPage` do: beside the page `from`, then from the top, then by its name alone.
    pub(super) fn find(&self, config: &HugoConfig, from: &ContentFile, reference: &str) -> Option<&ContentFile> {
        let (folder, name, _, language) = split_page_name(config, reference);
        let path = if matches!(name, "index" | "_index") { format!("{folder}.") } else { format!("{folder}{name}") };
        let languages = [from.language.as_str()].into_iter().chain(language);
        let container = paths::split_name(from.folder.trim_end_matches('/')).0;
        let starts = [Some(from.folder.as_str()), (from.role == ContentRole::Leaf).then_some(container), Some("")];
        let places = starts.into_iter().flatten().map(|start| paths::joined_address(&format!("/{start}"), &path));
        let by_path =
            places.into_iter().find_map(|place| languages.clone().find_map(|language| self.at(language, &place)));
        let by_name =
            || *self.by_name.get(&(from.language.clone(), logical_path(name))).filter(|_| folder.is_empty())?;
        by_path.or_else(|| Some(&self.files[by_name()?]))
    }
}

pub(super) fn taxonomies<'c>(config: &'c HugoConfig, language: &str) -> Vec<&'c str> {
    let given = config.setting(language, "taxonomies");
    if texts(&config.values["disablekinds"]).any(|kind| kind.eq_ignore_ascii_case("term")) {
        Vec::new()
    } else if given.is_null() {
        vec!["tags", "categories"]
    } else {
        entries(given).filter_map(|(_, plural)| plural.as_str()).collect()
    }
}

fn dates_by_name(config: &HugoConfig) -> bool {
    texts(&config.values["frontmatter"]["date"]).any(|source| source == ":filename")
}

/// Returns the page's slug, which is the rest of its name where its date is taken from that.
fn slug_of<'p>(config: &HugoConfig, page: &'p ContentFile, matter: &'p FrontMatter) -> Option<&'p str> {
    let name =
        if page.role == ContentRole::Single { &page.name } else { page.folder.rsplit('/').nth(1).unwrap_or_default() };
    let undated =
        || Some(&name[regex!(r"^\d{4}-\d\d-\d\d[-_ ]+").find(name).filter(|_| dates_by_name(config))?.end()..]);
    matter.get("slug").or_else(undated)
}

/// Splits a path into its folder, its name without a page's endings, whether it had them, and its language.
pub(super) fn split_page_name<'p>(config: &HugoConfig, path: &'p str) -> (&'p str, &'p str, bool, Option<&'p str>) {
    let (folder, stem, extension) = paths::split_name(path);
    if !EXTENSIONS.contains(&extension) {
        return (folder, &path[folder.len()..], false, None);
    }
    let is_language = |code: &str| config.languages.iter().any(|known| known.eq_ignore_ascii_case(code));
    match stem.rsplit_once('.').filter(|(_, code)| is_language(code)) {
        Some((name, language)) => (folder, name, true, Some(language)),
        None => (folder, stem, true, None),
    }
}

fn list_files(config: &HugoConfig, files: &FileTree) -> Vec<ContentFile> {
    let mut listed = Vec::new();
    for mount in config.mounts_in("content") {
        let is_one_file = files.is_file(&mount.source);
        let is_mounted_apart =
            |path: &Path| config.mounts_in("content").any(|one| one.language.is_some() && one.source == path);
        let is_left_out = |path: &Path| {
            let name = path.file_name().unwrap_or_default().as_encoded_bytes();
            name.starts_with(b".") || name.ends_with(b"~") || mount.language.is_none() && is_mounted_apart(path)
        };
        let found = if is_one_file {
            vec![mount.source.clone()]
        } else {
            files.files_below_except(&mount.source, &is_left_out)
        };
        let (first, mut leaves) = (listed.len(), FxHashSet::default());
        for file in found {
            let Some(path) = paths::below(&file, &mount.source).map(|path| format!("{}{path}", mount.target)) else {
                continue;
            };
            let (folder, name, is_page, language) = split_page_name(config, path.trim_end_matches('/'));
            let role = match name {
                _ if !is_page => ContentRole::Resource,
                "index" if !folder.is_empty() => ContentRole::Leaf,
                "index" | "_index" => ContentRole::Branch,
                _ => ContentRole::Single,
            };
            if role == ContentRole::Leaf {
                leaves.insert(folder.to_owned());
            }
            let language = language.or(mount.language.as_deref()).unwrap_or(&config.default_language).to_lowercase();
            listed.push(ContentFile { file, language, role, folder: folder.into(), name: name.into() });
        }
        for one in &mut listed[first..] {
            let own_folder = usize::from(one.role == ContentRole::Leaf);
            if one.role != ContentRole::Resource
                && folders_up(&one.folder).skip(own_folder).any(|up| leaves.contains(up))
            {
                one.role = ContentRole::Resource;
                one.name = one.file.file_name().unwrap_or_default().to_string_lossy().into();
            }
        }
    }
    listed
}
