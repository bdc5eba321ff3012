//! VitePress.
//!
//! A Markdown link names a page by its path after `rewrites`, with `.md`, `.html` or no ending, and gets the base path.
//! Vite takes images from beside the source. Links in HTML are left to the browser.
//!
//! This is what sitemend reads and knows of such a project:
//!
//! | topic | what holds |
//! | --- | --- |
//! | read from `.vitepress/config` | `base`, `srcDir`, `srcExclude`, `outDir`, `cleanUrls`, `rewrites`, `sitemap.hostname` |
//! | links | A Markdown link names a page by its path after `rewrites`, with `.md`, `.html` or no ending, and gets the base path. `<a>` does not. Images are beside the source or in `public`. |
//! | includes | `<!--@include: -->` and `<<<` |
//! | unverified | dynamic routes; links that `ignoreDeadLinks` lists; ids on a page with a component or a layout; every page if `rewrites` is a function |

use std::path::{Path, PathBuf};

use globset::GlobSet;
use regex::{Regex, regex};
use sitemend_page::{Dialect, MarkdownFlavor, Notation, Page};
use unicode_normalization::UnicodeNormalization;

use super::components;
use super::computed_pages::ComputedPages;
use super::file_tree::FileTree;
use super::generator::{Generator, GeneratorKind};
use super::includes::{self, IncludeDirective, IncludedPart, UNREAD_INCLUDE};
use super::links::{MissingTarget, Resolution, WrittenLink};
use super::node_projects::{COMPUTED_CONFIG, glob_set, is_media, major_version, unless_base_is_unknown};
use super::page_ids::{PageIds, headings, id_in_attributes};
use super::paths;
use super::script_config::{ScriptConfig, ScriptValue};
use super::site_index::{ProjectLayout, SiteIndex, spell_file, with_dot_of};

pub(super) const KIND: GeneratorKind = GeneratorKind {
    sources: &["public"],
    reads_heading_ids: true,
    build: &["npx", "vitepress", "build"],
    open: Some(|files, root, config| Box::new(VitePress::open(files, root, config))),
    ..GeneratorKind::named("VitePress", &CONFIG_FILES, &[".vitepress/dist"])
};

const CONFIG_FILES: [&str; 8] = [
    ".vitepress/config.ts",
    ".vitepress/config.mts",
    ".vitepress/config.js",
    ".vitepress/config.mjs",
    ".vitepress/config/index.ts",
    ".vitepress/config/index.mts",
    ".vitepress/config/index.js",
    ".vitepress/config/index.mjs",
];

struct VitePress {
    layout: ProjectLayout,
    source: PathBuf,
    config: ScriptValue,
    version: Option<u32>,
    has_clean_urls: bool,
    exclusions: GlobSet,
    /// Each pattern, with its replacement. Without these, no page's address is known.
    rewrites: Option<Vec<(Regex, String)>>,
    /// The patterns of `ignoreDeadLinks`, by which a project says what else its host serves.
    ignored: Vec<Regex>,
    computed: ComputedPages,
}

impl VitePress {
    fn open(files: &FileTree, root: &Path, file: &Path) -> Self {
        let config = ScriptConfig::open(files, file).settings();
        let source_setting = config.get("srcDir").text_or(".");
        let source = paths::joined(root, source_setting.unwrap_or("."));
        let public = config.get("vite").get("publicDir").text().unwrap_or("public");
        let base = config.get("base").text().unwrap_or("/");
        let host = config.get("sitemap").get("hostname").text().and_then(|address| url::Url::parse(address).ok());
        let front = host.and_then(|host| host.join(base).ok());
        let layout = ProjectLayout {
            sources: vec![source.clone()],
            static_folders: vec![paths::joined(&source, public)],
            output: config.get("outDir").text_or(".vitepress/dist").map(|folder| paths::joined(root, folder)),
            ..ProjectLayout::at(root).served_at(front.as_ref().map_or(base, url::Url::as_str))
        };
        // The config that this one extends may name another folder.
        let is_plain = source_setting.is_some() && (config.get("srcDir").is_set() || !config.get("extends").is_set());
        let rewrites = config.get("rewrites").entries().filter(|_| is_plain);
        let ignored = config.get("ignoreDeadLinks").items().iter().filter_map(|item| match item {
            ScriptValue::Text(text) => Regex::new(&format!("^{}$", regex::escape(text))).ok(),
            ScriptValue::Pattern(source) => Regex::new(source).ok(),
            _ => None,
        });
        Self {
            layout,
            source,
            version: major_version(files, root, "vitepress"),
            has_clean_urls: config.get("cleanUrls").flag_or(false).unwrap_or(true),
            exclusions: config.get("srcExclude").texts_or(&[]).and_then(|all| glob_set(&all)).unwrap_or_default(),
            rewrites: rewrites.and_then(|all| all.iter().map(|(from, to)| rewrite(from, to.text()?)).collect()),
            ignored: ignored.collect(),
            computed: ComputedPages::default(),
            config,
        }
    }

    fn is_excluded(&self, path: &str) -> bool {
        Path::new(path).ancestors().any(|part| self.exclusions.is_match(part) || part.ends_with("dist"))
    }

    /// Returns the address of the page whose path, after `rewrites`, is this one with `.md`.
    fn address(&self, stem: &str) -> String {
        match stem.strip_suffix("/index") {
            Some(folder) => format!("{folder}/"),
            None if self.has_clean_urls => stem.into(),
            None => format!("{stem}.html"),
        }
    }

    /// Finds what a Markdown link leads to. `address` is its path from the top of the site.
    fn lookup(&self, site: &SiteIndex, address: &str, link: &WrittenLink) -> Resolution {
        let stem = address.strip_suffix(".md").or(address.strip_suffix(".html")).unwrap_or(address);
        let stem = if stem.ends_with('/') { format!("{stem}index") } else { stem.into() };
        let wanted = self.address(&stem);
        // The index takes `/a` and `/a/` for one address, and VitePress does not.
        let is_folder_page =
            |file: &&Path| site.address_of(file).is_some_and(|own| own.ends_with('/') || own.ends_with("/index.html"));
        let page = match wanted.ends_with('/') {
            true => site.file_at(&wanted).filter(is_folder_page),
            false => site.file_at(&format!("{stem}.html")).or_else(|| site.file_at(&wanted)),
        };
        let served = || site.file_at(address).filter(|file| file.extension().is_none_or(|ending| ending != "md"));
        if let Some(file) = page.or_else(served) {
            return Resolution::to_file(file, link);
        }
        let is_page = stem != address || paths::split_name(address).2.parse::<u32>().is_ok() || !address.contains('.');
        let address = if is_page { wanted } else { address.into() };
        match site.lookup(&address, None) {
            generated @ Resolution::Generated { .. } => generated,
            _ => Resolution::Dead(MissingTarget { address: Some(address), ..MissingTarget::default() }),
        }
    }

    fn resolve_markdown(&self, site: &SiteIndex, from: &Path, link: &WrittenLink) -> Resolution {
        let path = link.path();
        let Some(page) = site.address_of(from).or(path.starts_with('/').then_some("/")) else {
            return Resolution::Unverified("the address of the page that holds the link is not known".into());
        };
        match self.lookup(site, &paths::joined_address(page, &path), link) {
            Resolution::Dead(_) if self.ignored.iter().any(|pattern| is_ignored(pattern, &path)) => {
                Resolution::Unverified("the config lists it under ignoreDeadLinks".into())
            }
            Resolution::Dead(missing) => {
                let file = paths::linked_file(&self.source, from, &path);
                let names_file = path.ends_with(".md") && !site.files.exists(&file);
                Resolution::Dead(MissingTarget { file: names_file.then_some(file), ..missing })
            }
            resolution => resolution,
        }
    }

    fn resolve_media(&self, site: &SiteIndex, from: &Path, link: &WrittenLink) -> Resolution {
        let path = link.path();
        let file = paths::linked_file(&self.source, from, &path);
        if site.files.is_file(&file) {
            return Resolution::to_file(file, link);
        }
        let address = paths::joined_address(site.address_of(from).unwrap_or("/"), &path);
        let with_base = site.layout.without_base(&address).filter(|_| !link.is_markdown);
        match site.file_at(&address).or_else(|| site.file_at(with_base?)) {
            Some(public) => Resolution::to_file(public, link),
            None if path.starts_with('/') => site.lookup(&address, None),
            None => Resolution::missing_file(file),
        }
    }

    /// Finds the file that an include or a snippet names. `@` is the top of the sources.
    fn included_file(&self, from: &Path, name: &str) -> PathBuf {
        match name.strip_prefix('@') {
            Some(rest) => paths::joined(&self.source, rest.trim_start_matches('/')),
            None => paths::joined(paths::folder_of(from), name.trim_start_matches('/')),
        }
    }

    fn directives(&self, file: &Path, text: &str) -> Vec<IncludeDirective> {
        let comments = regex!(r"<!--\s*@include:\s*([^\n#{]*?)(#[^\s{]+?)?(?:\{(\d*),(\d*)\})?\s*-->");
        let directive = |found: regex::Captures| {
            let lines = found.get(3).zip(found.get(4)).filter(|_| found.get(2).is_none());
            let lines =
                lines.and_then(|(a, b)| IncludedPart::of_lines(&format!("{}:{}", a.as_str(), b.as_str()), true));
            // A region or a heading's section is taken for the whole file, which can only add ids.
            let part = lines.unwrap_or(IncludedPart::Whole);
            Some(IncludeDirective {
                span: found.get(0)?.range(),
                file: Some(self.included_file(file, &found[1])),
                part,
            })
        };
        comments.captures_iter(text).filter_map(directive).collect()
    }
}

impl Generator for VitePress {
    fn layout(&self) -> &ProjectLayout {
        &self.layout
    }

    fn reads(&self, file: &Path) -> bool {
        paths::below(file, &self.source).is_some_and(|path| !path.starts_with('.') && !self.is_excluded(path))
    }

    fn dialect(&self) -> Dialect {
        MarkdownFlavor::Vue.into()
    }

    fn publish(&self, site: &mut SiteIndex) {
        let (mut pages, mut computed) = (Vec::new(), Vec::new());
        for file in self.rewrites.iter().flat_map(|_| site.files.files_below(&self.source)) {
            let Some(path) = paths::below(&file, &self.source).filter(|path| path.ends_with(".md")) else { continue };
            if self.is_excluded(path) {
                continue;
            }
            let rule = self.rewrites.iter().flatten().find(|(pattern, _)| pattern.is_match(path));
            let rewritten = rule.map_or(path.into(), |(pattern, to)| pattern.replace(path, to));
            let stem = paths::joined_address("/", rewritten.strip_suffix(".md").unwrap_or(&rewritten));
            match regex!(r"\[\w+\]").find(&stem) {
                Some(parameter) => computed.push((stem[..parameter.start()].to_string(), path.to_string())),
                None => pages.push((!stem.ends_with("/index"), stem, file)),
            }
        }
        pages.sort();
        for (_, stem, file) in pages {
            site.add_file(&file, self.address(&stem));
            site.add_file(&file, format!("{stem}.html"));
        }
        self.computed.set(computed);
        site.add_static_folders();
        for address in ["/404.html", "/404", "/hashmap.json"] {
            site.add_generated(address);
        }
    }

    fn resolve(&self, site: &SiteIndex, from: &Path, link: &WrittenLink) -> Resolution {
        let path = link.path();
        match link.notation {
            Notation::Include | Notation::CodeInclude => site.resolve_on_disk(self.included_file(from, link.text)),
            Notation::Module => {
                let file = path.starts_with('.').then(|| paths::joined(paths::folder_of(from), &*path));
                components::resolve_module(site, file, link)
            }
            Notation::Address if path.is_empty() => Resolution::to_file(from, link),
            Notation::Address if is_media(&path) => self.resolve_media(site, from, link),
            Notation::Address if link.is_markdown => self.resolve_markdown(site, from, link),
            Notation::Address if link.is_component => match self.resolve_markdown(site, from, link) {
                Resolution::Dead(_) => Resolution::Unverified("only the component knows what it makes of it".into()),
                resolution => resolution,
            },
            _ => {
                let knows_base = self.config.get("base").text_or("/").is_some();
                unless_base_is_unknown(knows_base, link, site.resolve_as_written(from, link))
            }
        }
    }

    fn may_supply(&self, _site: &SiteIndex, missing: &MissingTarget) -> Option<String> {
        let address = missing.address.as_deref()?;
        let public = self.config.get("vite").get("publicDir");
        let has_own_public =
            matches!(self.config.get("vite"), ScriptValue::Object { .. }) && public.text_or("").is_none();
        let is_page = address.ends_with(".html") || paths::split_name(address).2.is_empty();
        if self.rewrites.is_none() || has_own_public && !is_page {
            return Some(COMPUTED_CONFIG.into());
        }
        let has_hooks =
            [self.config.get("buildEnd"), self.config.get("vite").get("plugins"), self.config.get("sitemap")];
        if !is_page && !is_media(address) && has_hooks.iter().any(|hook| hook.is_set()) {
            return Some("a plugin or a hook of the build may supply it".into());
        }
        self.computed.may_supply(address)
    }

    fn spell(&self, site: &SiteIndex, from: &Path, old: &WrittenLink, file: &Path) -> Option<String> {
        let path = old.path();
        if old.notation != Notation::Address {
            return match old.text.strip_prefix('@') {
                Some(_) => Some(format!("@/{}", paths::escaped(paths::below(file, &self.source)?))),
                None => spell_file(&self.source, from, old, file),
            };
        }
        if is_media(&path) {
            return site.address_of(file).map(paths::escaped).or_else(|| spell_file(&self.source, from, old, file));
        }
        let address = site.address_of(file)?;
        if !old.is_markdown && !old.is_component {
            return site.spell_for_browser(from, old, address);
        }
        let (_, old_stem, old_ending) = paths::split_name(&path);
        let ending = if matches!(old_ending, "md" | "html") { format!(".{old_ending}") } else { String::new() };
        let target = match address.strip_suffix(".html").unwrap_or(address) {
            _ if file.extension().is_none_or(|extension| extension != "md") => address.into(),
            folder if folder.ends_with('/') && (old_stem == "index" || old_ending == "md") => {
                format!("{folder}index{ending}")
            }
            folder if folder.ends_with('/') => folder.into(),
            stem => format!("{stem}{ending}"),
        };
        if old.text.starts_with('/') {
            return Some(paths::escaped(&target));
        }
        Some(with_dot_of(old, paths::escaped(&paths::relative(site.address_of(from)?, &target))))
    }

    fn ids(&self, site: &SiteIndex, file: &Path, page: &Page) -> PageIds {
        let mut ids = PageIds::default();
        for heading in headings(page) {
            match heading.own_id {
                Some(id) => ids.add(id),
                None => ids.add_numbered(slug(&regex!(r"\B:[a-z0-9_+-]+:\B").replace_all(&heading.text, "")), "-"),
            }
        }
        ids.ids.extend(PageIds::written_in(page).ids);
        let lists = regex!(r"\{[^{}\n]*(?:#|id=)[^{}\n]*\}").find_iter(&page.source);
        ids.ids.extend(lists.filter_map(|list| id_in_attributes(list.as_str())).map(String::from));
        components::doubt_unknown(&mut ids, page, |name| matches!(name, "Badge" | "ClientOnly"));
        if self.config.get("markdown").get("anchor").get("slugify").is_set() {
            ids.add_doubt("the config may have its own function for ids");
        }
        if page.source.contains(UNREAD_INCLUDE) || page.source.contains(":id=") {
            ids.add_doubt("a part of the page is known only to the build");
        }
        if site.files.front_matter(file).get("layout").is_some_and(|layout| layout != "doc") {
            ids.add_doubt("the page's layout may add it");
        }
        ids
    }

    fn may_add_id(&self, id: &str) -> bool {
        regex!(r"^(?:VP|app$|local-search$|(?:fn|fnref|footnote|footnote-ref)-?\d)").is_match(id)
    }

    /// From version 2 on, a link's fragment is made into an id as a heading's text is.
    fn converted_fragment(&self, fragment: &str) -> Option<String> {
        self.version.is_none_or(|major| major >= 2).then(|| slug(fragment))
    }

    fn includes(&self, site: &SiteIndex, _page: &Path, file: &Path) -> Vec<PathBuf> {
        includes::files(&site.files, file, &|file, text| self.directives(file, text))
    }

    fn starts_at_included_file(&self, link: &WrittenLink) -> bool {
        link.is_markdown && !link.path().is_empty() && self.version.is_some_and(|major| major >= 2)
    }

    fn expand(&self, site: &SiteIndex, file: &Path) -> Option<String> {
        includes::expand(&site.files, file, &|file, text| self.directives(file, text))
    }
}

/// VitePress compares a link without its ending, and with `index` after a folder.
fn is_ignored(pattern: &Regex, path: &str) -> bool {
    let stem = path.trim_end_matches(".md").trim_end_matches(".html");
    let stem = if stem.ends_with('/') { format!("{stem}index") } else { stem.into() };
    [path, &stem, &format!("./{stem}")].iter().any(|text| pattern.is_match(text))
}

/// Reads an entry of `rewrites`, with parameters such as `:name`, `:name*` and `:name(.*)`.
fn rewrite(from: &str, to: &str) -> Option<(Regex, String)> {
    let parameter = regex!(r":([A-Za-z_]\w*)(\*|\+|\(\.\*\))?");
    if [from, to].iter().any(|text| parameter.replace_all(text, "").contains(['^', '(', '{', '*', '?', '$', '\\'])) {
        return None;
    }
    let (mut pattern, mut at) = (String::new(), 0);
    for found in parameter.captures_iter(from) {
        let whole = found.get(0)?;
        let matched = if found.get(2).is_some() { ".+" } else { "[^/]+?" };
        pattern += &format!("{}(?<{}>{matched})", regex::escape(&from[at..whole.start()]), &found[1]);
        at = whole.end();
    }
    let pattern = Regex::new(&format!("(?i)^{pattern}{}$", regex::escape(&from[at..]))).ok()?;
    Some((pattern, parameter.replace_all(to, "$${$1}").into()))
}

fn slug(text: &str) -> String {
    let plain: String = text.nfkd().filter(|c| !matches!(c, '\u{300}'..='\u{36f}' | '\0'..='\u{1f}')).collect();
    let is_gap = |c: char| c.is_whitespace() || c.is_ascii_punctuation() || "“”‘’".contains(c);
    let id = plain.split(is_gap).filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-").to_lowercase();
    if id.starts_with(|c: char| c.is_ascii_digit()) { format!("_{id}") } else { id }
}
