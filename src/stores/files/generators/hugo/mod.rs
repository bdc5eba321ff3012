//! Hugo. It leaves a Markdown link as it is written, unless a render hook looks it up as `ref` does.
//!
//! This is what sitemend reads and knows of such a project:
//!
//! | topic | what holds |
//! | --- | --- |
//! | read from the config and `config/` | `baseURL`, `permalinks`, `uglyURLs`, `languages`, `taxonomies`, mounts, themes, `canonifyURLs`, the type of heading ids |
//! | read from front matter | `slug`, `url`, `aliases`, `date`, `draft`, `headless`, `build.render`, terms |
//! | links | `ref` and `relref` look beside the page, then from the top, then for the only page of that name. So does a Markdown link if there is a link render hook, embedded or your own. A bundle's resources follow its page. |
//! | unverified | feeds, pagers, scripts and style sheets; ids on a list page or a page with a shortcode; the files of a theme that is not in the checkout; pages of a content adapter; every missing target on a site with a host for each language |
//!
//! A page with a future date counts as published.

mod config;
mod content;

use std::path::Path;
use std::sync::OnceLock;

use regex::regex;
use rustc_hash::FxHashSet;
use sitemend_page::front_matter::FrontMatter;
use sitemend_page::{Dialect, MarkdownFlavor, Notation, Page};

use self::config::{HugoConfig, lower_case, without_accents};
use self::content::{ContentFile, ContentRole, ContentTree, split_page_name, taxonomies};
use super::config_data::entries;
use super::file_tree::FileTree;
use super::generator::{Generator, GeneratorKind};
use super::links::{MissingTarget, Resolution, WrittenLink};
use super::page_ids::{PageIds, SourceHeading, headings, id_in_attributes};
use super::paths;
use super::site_index::{ProjectLayout, SiteIndex, spell_file, with_dot_of, with_ending_of};

pub(super) const KIND: GeneratorKind = GeneratorKind {
    name: "Hugo",
    markers: &["hugo.toml", "hugo.yaml", "hugo.yml", "hugo.json", "config.toml", "config.yaml", "config/_default"],
    sources: &["content", "static"],
    non_source_folders: &["public", "resources", "themes", "layouts", "archetypes"],
    outputs: &["public"],
    reads_top: false,
    reads_heading_ids: true,
    build: &["hugo"],
    open: Some(|files, root, _| Box::new(Hugo::open(files, root))),
};

#[derive(Clone, Copy, PartialEq, Eq)]
enum LinkHook {
    None,
    Embedded,
    /// The project or its theme has one, or may have. Most work as the embedded one does, and some do more.
    Custom,
}

/// What the templates add to the content.
struct HugoTemplates {
    hook: LinkHook,
    ids: FxHashSet<String>,
    has_own_heading_ids: bool,
}

struct Hugo {
    layout: ProjectLayout,
    config: HugoConfig,
    content: OnceLock<ContentTree>,
    templates: OnceLock<HugoTemplates>,
}

impl Hugo {
    fn open(files: &FileTree, root: &Path) -> Self {
        let config = HugoConfig::read(files, root);
        let folders = |component| config.mounts_in(component).map(|mount| mount.source.clone()).collect();
        let layout = ProjectLayout {
            sources: folders("content"),
            static_folders: folders("static"),
            output: Some(paths::joined(root, config.values["publishdir"].as_str().unwrap_or("public"))),
            ..ProjectLayout::at(root).served_at(config.values["baseurl"].as_str().unwrap_or_default())
        };
        Self { layout, config, content: OnceLock::new(), templates: OnceLock::new() }
    }

    fn read_templates(&self, files: &FileTree) -> HugoTemplates {
        let link = &self.config.values["markup"]["goldmark"]["renderhooks"]["link"];
        let is_embedded = match link["useembedded"].as_str() {
            Some("always" | "fallback") => true,
            Some("never") => false,
            _ => link["enabledefault"].as_bool().unwrap_or(self.config.languages.len() > 1),
        };
        let hook = match (&self.config.absent_theme, is_embedded) {
            (Some(_), _) => LinkHook::Custom,
            (None, true) => LinkHook::Embedded,
            (None, false) => LinkHook::None,
        };
        let mut templates = HugoTemplates { hook, ids: FxHashSet::default(), has_own_heading_ids: false };
        for file in self.config.mounts_in("layouts").flat_map(|mount| files.files_below(&mount.source)) {
            let (name, text) =
                (file.file_name().unwrap_or_default().to_string_lossy(), files.text(&file).unwrap_or_default());
            if name.starts_with("render-link") || name.starts_with("render-image") {
                templates.hook = LinkHook::Custom;
            }
            templates.has_own_heading_ids |=
                name.starts_with("render-heading") && !regex!(r#"id="\{\{-? *\.Anchor"#).is_match(&text);
            templates
                .ids
                .extend(regex!(r#"\bid=["']?([\w:.-]+)"#).captures_iter(&text).map(|found| found[1].to_owned()));
        }
        templates
    }

    fn hook(&self) -> LinkHook {
        self.templates.get().map_or(LinkHook::None, |templates| templates.hook)
    }

    fn page(&self, file: &Path) -> Option<&ContentFile> {
        self.content.get()?.of(file)
    }

    /// Finds a page as `ref` does. A draft is there only for another draft.
    fn find_page(&self, site: &SiteIndex, from: &Path, reference: &str) -> Option<&Path> {
        let found = self.content.get()?.find(&self.config, self.page(from)?, reference)?;
        (site.is_published(&found.file) || !site.is_published(from)).then_some(&found.file)
    }

    fn resolve_ref(&self, site: &SiteIndex, from: &Path, link: &WrittenLink) -> Resolution {
        let path = link.path();
        let Some(page) = self.page(from).filter(|page| page.role != ContentRole::Resource) else {
            return Resolution::Unverified("the page that shows this file is not known".into());
        };
        if let Some(file) = if path.is_empty() { Some(from) } else { self.find_page(site, from, &path) } {
            return Resolution::to_file(file, link);
        }
        // A section or a term needs no file.
        let address = self.config.home_of(&page.language) + &self.config.urlize(path.trim_start_matches('/'));
        match site.lookup(&address, None) {
            generated @ Resolution::Generated { .. } => generated,
            _ => {
                let top = self.layout.sources.iter().find(|folder| from.starts_with(folder));
                let file = top.map(|top| paths::linked_file(top, from, &path));
                Resolution::Dead(MissingTarget { file, address: Some(address), correction: None })
            }
        }
    }

    /// Finds what a render hook does: a page, a resource of the page, or a file in `assets`.
    fn resolve_by_hook(&self, site: &SiteIndex, from: &Path, link: &WrittenLink) -> Option<Resolution> {
        let path = link.path();
        if let Some(file) = self.find_page(site, from, &path) {
            return Some(Resolution::to_file(file, link));
        }
        let is_bundle = self.page(from).is_some_and(|page| page.role != ContentRole::Single);
        let beside =
            Some(paths::joined(paths::folder_of(from), &*path)).filter(|file| is_bundle && site.is_published(file));
        Some(Resolution::to_file(beside.or_else(|| self.asset(&site.files, &path))?, link))
    }

    fn asset(&self, files: &FileTree, path: &str) -> Option<std::path::PathBuf> {
        let mut places = self.config.mounts_in("assets").filter_map(|mount| {
            Some(paths::joined(&mount.source, path.trim_start_matches('/').strip_prefix(&mount.target)?))
        });
        places.find(|file| files.is_file(file))
    }

    /// Whether Hugo puts the base path before a link that starts with `/`.
    fn adds_base_path(&self) -> bool {
        self.config.values["canonifyurls"] == true || self.config.values["relativeurls"] == true
    }

    /// Spells a page as `ref` finds it: from the top or from the linking page, with or without its file's ending.
    fn spell_ref(&self, site: &SiteIndex, from: &Path, old: &WrittenLink, file: &Path) -> Option<String> {
        let (source, target, old_path) = (self.page(from)?, self.page(file)?, old.path());
        let (old_folder, _, has_ending, has_language) = split_page_name(&self.config, &old_path);
        let whole = match file.file_name()?.to_str()? {
            name if has_ending && has_language.is_some() => format!("/{}{name}", target.folder),
            name if has_ending => format!("/{}{}.{}", target.folder, target.name, paths::split_name(name).2),
            _ if old_path.ends_with('/') => paths::joined_address("/", &format!("{}/", target.page_path())),
            _ => format!("/{}", target.page_path()),
        };
        let near = with_dot_of(old, paths::relative(&format!("/{}", source.folder), &whole));
        let (from_top, name) = (&whole[1..], &whole[paths::split_name(&whole).0.len()..]);
        let candidates = match old_path.chars().next() {
            Some('/') => vec![],
            Some('.') => vec![&*near],
            _ if old_folder.is_empty() => vec![name, &near],
            _ if near.starts_with("..") => vec![from_top],
            _ => vec![&*near, from_top],
        };
        let leads_there = |path: &&str| !path.is_empty() && self.find_page(site, from, path) == Some(file);
        candidates.into_iter().chain([&*whole]).find(leads_there).map(paths::escaped)
    }

    fn slug(&self, heading: &SourceHeading) -> String {
        let parser = &self.config.values["markup"]["goldmark"]["parser"];
        let typographer = &self.config.values["markup"]["goldmark"]["extensions"]["typographer"];
        let keeps_dashes = *typographer == false || typographer["disable"] == true;
        let text = if keeps_dashes { heading.text.clone() } else { heading.text_without_dashes() };
        let text = lower_case(text.trim());
        let github = |text: &str| regex!(r"[^\p{L}\p{Nd}_ -]").replace_all(text, "").replace(' ', "-");
        let slug = match parser["autoidtype"].as_str().or(parser["autoheadingidtype"].as_str()) {
            Some("blackfriday") => regex!(r"[^\p{L}\p{N}]+").replace_all(&text, "-").trim_matches('-').into(),
            Some("github-ascii") => github(&without_accents(&text).replace(|c: char| !c.is_ascii(), "")),
            _ => github(&text),
        };
        if slug.is_empty() { "heading".into() } else { slug }
    }
}

impl Generator for Hugo {
    fn layout(&self) -> &ProjectLayout {
        &self.layout
    }

    /// A folder of `content` that is not mounted, such as a language that is switched off, is still written for Hugo.
    fn reads(&self, file: &Path) -> bool {
        let mut folders = self.layout.sources.iter().chain(&self.layout.static_folders);
        file.starts_with(self.layout.root.join("content")) || folders.any(|folder| file.starts_with(folder))
    }

    fn dialect(&self) -> Dialect {
        MarkdownFlavor::Hugo.into()
    }

    fn publish(&self, site: &mut SiteIndex) {
        self.content.get_or_init(|| ContentTree::publish(&self.config, site));
        self.templates.get_or_init(|| self.read_templates(&site.files));
        for mount in self.config.mounts_in("static") {
            if site.files.is_file(&mount.source) {
                site.add_file(&mount.source, format!("/{}", mount.target.trim_end_matches('/')));
            }
            for file in site.files.files_below_except(&mount.source, &|path| path.ends_with(".git")) {
                if let Some(path) = paths::below(&file, &mount.source) {
                    site.add_file(&file, format!("/{}{path}", mount.target));
                }
            }
        }
    }

    fn resolve(&self, site: &SiteIndex, from: &Path, link: &WrittenLink) -> Resolution {
        if link.notation == Notation::HugoRef {
            return self.resolve_ref(site, from, link);
        }
        let path = link.path();
        let hook = if link.is_markdown && !path.is_empty() { self.hook() } else { LinkHook::None };
        if hook != LinkHook::None
            && let Some(found) = self.resolve_by_hook(site, from, link)
        {
            return found;
        }
        let mut resolution = site.resolve_as_written(from, link);
        if path.starts_with('/') && link.notation == Notation::Address && resolution.file().is_none() {
            let below_base = site.lookup(&paths::joined_address("/", &path), link.fragment());
            if self.adds_base_path() && self.layout.without_base(&path).is_none() {
                resolution = below_base;
            } else if hook == LinkHook::Custom && below_base.file().is_some() {
                return Resolution::Unverified("a render hook may put the base path before it".into());
            }
        }
        let Resolution::Dead(missing) = resolution else { return resolution };
        let beside = paths::joined(paths::folder_of(from), &*path);
        if hook == LinkHook::Custom && (!path.contains(['/', '.']) || site.files.exists(&beside)) {
            return Resolution::Unverified("a render hook may resolve it".into());
        }
        let names_file =
            hook != LinkHook::None && !path.starts_with('/') && !matches!(paths::split_name(&path).2, "" | "html");
        Resolution::Dead(MissingTarget { file: names_file.then_some(beside), ..missing })
    }

    fn may_supply(&self, site: &SiteIndex, missing: &MissingTarget) -> Option<String> {
        if self.config.doubt.is_some() {
            return self.config.doubt.clone();
        }
        let address = missing.address.as_deref()?;
        if self.content.get()?.open_folders.iter().any(|folder| address.starts_with(folder)) {
            return Some("a content adapter or a pattern makes addresses that sitemend cannot work out".into());
        }
        let page = address.trim_end_matches("index.html").trim_end_matches('/');
        let is_pager = regex!(r"/page/\d+(\.html)?$").is_match(page);
        let (_, stem, extension) = paths::split_name(address);
        let formats = entries(&self.config.values["outputformats"]);
        let is_format =
            formats.flat_map(|(_, format)| [&format["basename"], &format["path"]]).filter_map(|name| name.as_str());
        let is_format = is_format.into_iter().any(|name| page.split(['/', '.']).any(|part| part == name));
        let is_built =
            matches!(extension, "xml" | "json" | "css" | "js" | "webmanifest" | "ics") || stem.contains("_hu");
        let is_by_template = matches!((stem, extension), ("404", "html") | ("robots" | "llms" | "index", "txt"));
        if is_pager || is_format || is_built || is_by_template || self.asset(&site.files, address).is_some() {
            return Some("a template may make it".into());
        }
        let permalinks = &self.config.values["permalinks"];
        let has_moved_lists = ["section", "term", "taxonomy"].into_iter().flat_map(|kind| entries(&permalinks[kind]));
        let plurals = taxonomies(&self.config, &self.config.default_language);
        let patterns =
            has_moved_lists.map(|(_, pattern)| pattern).chain(plurals.iter().map(|plural| &permalinks[plural]));
        let fixed_start = |pattern: &str| pattern.split(':').next().is_some_and(|start| address.contains(start));
        let is_ugly_list = page.strip_suffix(".html").is_some_and(|list| {
            !self.config.values["uglyurls"].is_null() && matches!(site.lookup(list, None), Resolution::Generated { .. })
        });
        if is_ugly_list || patterns.filter_map(|pattern| pattern.as_str()).any(fixed_start) {
            return Some("it may be the list of a section or a taxonomy".into());
        }
        let theme = self.config.absent_theme.as_ref().filter(|_| !matches!(extension, "" | "html" | "md"));
        theme
            .filter(|_| missing.file.is_none())
            .map(|name| format!("the theme {name}, which is not in the checkout, may supply it"))
    }

    fn spell(&self, site: &SiteIndex, from: &Path, old: &WrittenLink, file: &Path) -> Option<String> {
        let is_hooked = old.is_markdown && self.hook() != LinkHook::None;
        let is_page = self.page(file).is_some_and(|page| page.role != ContentRole::Resource);
        let names_source = split_page_name(&self.config, &old.path()).2 && !old.path().ends_with(".html");
        if old.notation == Notation::HugoRef || is_hooked && is_page && names_source {
            return self.spell_ref(site, from, old, file);
        }
        let address = site.address_of(file);
        let as_address = match address {
            Some(address) if self.adds_base_path() && old.text.starts_with('/') => {
                Some(paths::escaped(&with_ending_of(old, address)))
            }
            _ => address.and_then(|address| site.spell_for_browser(from, old, address)),
        };
        if !is_hooked {
            return as_address;
        }
        let in_assets = self
            .config
            .mounts_in("assets")
            .find_map(|mount| Some(format!("{}{}", mount.target, paths::below(file, &mount.source)?)));
        let in_assets = in_assets
            .map(|path| paths::escaped(&format!("{}{path}", if old.text.starts_with('/') { "/" } else { "" })));
        let by_hook = if is_page {
            self.spell_ref(site, from, old, file)
        } else {
            in_assets.or_else(|| spell_file(&self.layout.root, from, old, file))
        };
        let was_by_hook = self.resolve_by_hook(site, from, old).is_some();
        let candidates = if was_by_hook { [by_hook, as_address] } else { [as_address, by_hook] };
        candidates
            .into_iter()
            .flatten()
            .find(|text| self.resolve(site, from, &WrittenLink { text, ..*old }).file() == Some(file))
    }

    fn ids(&self, _site: &SiteIndex, file: &Path, page: &Page) -> PageIds {
        let mut ids = PageIds::of_whole_headings(page, |heading| self.slug(heading));
        let Some(content) = self.page(file) else { return ids };
        let matter = FrontMatter::of(&page.source).unwrap_or_default();
        let body = &page.source[matter.end..];
        let shortcodes = regex!(r"\{\{[<%]\s*([\w./-]+)").captures_iter(body).map(|found| found.extract::<1>().1[0]);
        let plain = ["ref", "relref", "highlight", "youtube", "vimeo", "param"];
        if let Some(name) = shortcodes.into_iter().find(|name| !name.starts_with('/') && !plain.contains(name)) {
            ids.add_doubt(format!("the shortcode {name} may add to the page"));
        }
        // A template shows something in place of an empty page, such as the text of another language.
        let is_empty = regex!(r"(?s)<!--.*?-->").replace_all(body, "").trim().is_empty();
        if content.role == ContentRole::Branch || matter.get("layout").is_some() || is_empty {
            ids.add_doubt("the page's template may add to it");
        }
        let parser = &self.config.values["markup"]["goldmark"]["parser"];
        if parser["autodefinitiontermid"] == true && body.contains("\n: ") {
            ids.add_doubt("the page's definitions have ids");
        }
        let is_unsure = |heading: SourceHeading| {
            let source = page.source.get(heading.element.span()).unwrap_or_default();
            let has_markup = regex!(r"\{\{|\]\(|:[a-z_]+:|&\w+;|<\w|\b_").is_match(source);
            heading.own_id.is_none() && (has_markup || heading.text != heading.text_without_dashes())
        };
        if headings(page).any(is_unsure) {
            ids.add_doubt("versions of Hugo differ in the id of a heading with markup or a dash");
        }
        if self.config.doubt.is_some() || self.templates.get().is_some_and(|templates| templates.has_own_heading_ids) {
            ids.add_doubt("a template may make the ids of headings");
        }
        if parser["attribute"]["block"] == true {
            let lists = regex!(r"(?m)^[ >]*\{[^{}\n]+\}\s*$").find_iter(body);
            ids.ids.extend(lists.filter_map(|list| id_in_attributes(list.as_str())).map(String::from));
        }
        ids
    }

    fn may_add_id(&self, id: &str) -> bool {
        let is_usual = self.config.absent_theme.is_some() && matches!(id, "main" | "content" | "comments" | "footer");
        let is_hugos = ["fn:", "fnref", "hl-", "TableOfContents"].iter().any(|start| id.starts_with(start));
        is_usual || is_hugos || self.templates.get().is_some_and(|templates| templates.ids.contains(id))
    }
}
