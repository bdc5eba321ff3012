//! Docusaurus, with its plugins for docs, blogs and pages.
//!
//! A Markdown link that ends in `.md` or `.mdx` names a file of the same plugin, and one to an image or a download
//! names a file too. Any other is an address, which gets the base path and the locale if it starts with `/`.
//!
//! This is what sitemend reads and knows of such a project:
//!
//! | topic | what holds |
//! | --- | --- |
//! | read from the config | `url`, `baseUrl`, `trailingSlash`, `staticDirectories`, `i18n`; each docs, blog and pages plugin with its `path`, `routeBasePath`, `exclude` and versions; the table of `plugin-client-redirects` |
//! | addresses | number prefixes, `id`, `slug`, `draft`; `index`, `README` and a file named as its folder; the dates of posts |
//! | links | A link that ends in `.md` or `.mdx` names a file of the same plugin. Images and downloads are beside the source or in a static folder. `@site/` is the top of the project. Markdown and `<Link>` get the base path, and `<a>` does not. |
//! | ids | `{#id}` and `{/* #id */}`, and the headings of imported Markdown. A page's title has no id. |
//! | unverified | lists of tags, categories and authors; a missing `pathname://` page; ids on a page with a component of your own; every missing address if there is an unknown plugin or `createRedirects` |

use std::path::{Path, PathBuf};

use globset::GlobSet;
use regex::regex;
use sitemend_page::{Dialect, MarkdownFlavor, Notation, Page, heading_id_styles};

use super::components;
use super::computed_pages::ComputedPages;
use super::config_data::{self, texts};
use super::file_tree::FileTree;
use super::generator::{Generator, GeneratorKind};
use super::links::{MissingTarget, Resolution, WrittenLink};
use super::node_projects::{COMPUTED_CONFIG, glob_set, is_media, is_page_address, unless_base_is_unknown};
use super::page_ids::{PageIds, headings};
use super::paths;
use super::script_config::{ScriptConfig, ScriptValue};
use super::site_index::{ProjectLayout, RedirectTarget, SiteIndex, spell_file, with_dot_of, with_ending_of};

pub(super) const KIND: GeneratorKind = GeneratorKind {
    sources: &["src/pages", "static"],
    non_source_folders: &["build"],
    reads_top: false,
    reads_heading_ids: true,
    build: &["npm", "run", "build"],
    open: Some(|files, root, config| Box::new(Docusaurus::open(files, root, config))),
    ..GeneratorKind::named("Docusaurus", &CONFIG_FILES, &["build"])
};

const CONFIG_FILES: [&str; 5] = [
    "docusaurus.config.js",
    "docusaurus.config.ts",
    "docusaurus.config.mjs",
    "docusaurus.config.mts",
    "docusaurus.config.cjs",
];
const DEFAULT_EXCLUSIONS: [&str; 4] =
    ["**/_*.{js,jsx,ts,tsx,md,mdx}", "**/_*/**", "**/*.test.{js,jsx,ts,tsx}", "**/__tests__/**"];
const PLAIN_COMPONENTS: &str = "Tabs TabItem Admonition Link CodeBlock Details DocCardList TOCInline ThemedImage Image";

#[derive(Clone, Copy, PartialEq)]
enum ContentKind {
    Docs,
    Blog,
    Pages,
}

/// One folder of content: a version of some docs, a blog, or the pages.
struct ContentFolder {
    kind: ContentKind,
    /// Which instance of a plugin reads it.
    plugin: usize,
    path: PathBuf,
    /// The path of its translations, below a locale's folder.
    translations: String,
    /// Where its addresses start, if that and the way to them are known.
    route: Option<String>,
    exclusions: GlobSet,
    strips_numbers: bool,
}

struct Docusaurus {
    layout: ProjectLayout,
    config: ScriptValue,
    folders: Vec<ContentFolder>,
    /// The start of each locale's addresses and its folder of translations. The default locale is first.
    locales: Vec<(String, PathBuf)>,
    redirects: Vec<(String, String)>,
    /// The reason why any address may exist.
    doubt: Option<String>,
    computed: ComputedPages,
}

impl Docusaurus {
    fn open(files: &FileTree, root: &Path, file: &Path) -> Self {
        let config = ScriptConfig::open(files, file).settings();
        let statics = config.get("staticDirectories").texts_or(&["static"]);
        let host = config.get("url").text().unwrap_or_default().trim_end_matches('/');
        let front = config.get("baseUrl").text().map(|base| format!("{host}{base}")).unwrap_or_default();
        let static_folders = statics.as_deref().unwrap_or(&["static"]).iter().map(|path| paths::joined(root, path));
        let layout = ProjectLayout {
            static_folders: static_folders.collect(),
            output: Some(root.join("build")),
            ..ProjectLayout::at(root).served_at(&front)
        };
        let (folders, locales, redirects, doubt, computed) = Default::default();
        let mut site = Self { layout, config: config.clone(), folders, locales, redirects, doubt, computed };
        if statics.is_none() || config.get("markdown").get("parseFrontMatter").is_set() {
            site.doubt = Some(COMPUTED_CONFIG.into());
        }
        site.add_locales(config.get("i18n"));
        for entry in ["presets", "plugins", "themes"].iter().flat_map(|key| config.get(key).items()) {
            site.add_plugin(files, entry);
        }
        if site.folders.is_empty() {
            // The config is code, so the folders are the usual ones and their addresses are not known.
            site.add_plugin(files, &ScriptValue::List(vec![ScriptValue::Text("classic".into()), ScriptValue::Code]));
        }
        site.layout.sources = site.folders.iter().map(|folder| folder.path.clone()).collect();
        site.layout.sources.extend(site.locales.iter().map(|(_, folder)| folder.clone()));
        site
    }

    fn add_locales(&mut self, i18n: &ScriptValue) {
        let top = paths::joined(&self.layout.root, i18n.get("path").text().unwrap_or("i18n"));
        let default = i18n.get("defaultLocale").text().unwrap_or("en");
        let others = i18n.get("locales").items().iter().filter_map(ScriptValue::text).filter(|name| *name != default);
        for name in [default].into_iter().chain(others) {
            let folder = i18n.get("localeConfigs").get(name).get("path").text().unwrap_or(name);
            let start = if name == default { String::new() } else { format!("/{name}") };
            self.locales.push((start, paths::joined(&top, folder)));
        }
    }

    /// Takes in an entry of `presets`, `plugins` or `themes`: a name, or a list of a name and options.
    fn add_plugin(&mut self, files: &FileTree, entry: &ScriptValue) {
        let name = match entry.items().first() {
            None | Some(ScriptValue::Flag(_)) => return,
            Some(ScriptValue::Call { name, arguments }) if name == "resolve" => arguments.first(),
            name => name,
        };
        let name = name.and_then(ScriptValue::text).unwrap_or("in the config's code");
        let options = entry.items().get(1).unwrap_or(&ScriptValue::Unset);
        let adds_no_page = regex!(
            "^theme-|^google-|search|sass|tailwind|analytics|zoom|^(?:sitemap|ideal-image|pwa|svgr|debug|rsdoctor)$"
        );
        match &*regex!("^(?:@docusaurus/|docusaurus-)(?:plugin-|preset-)?").replace(name, "") {
            "classic" => {
                self.add_content(files, ContentKind::Docs, options.get("docs"));
                self.add_content(files, ContentKind::Blog, options.get("blog"));
                self.add_content(files, ContentKind::Pages, options.get("pages"));
            }
            "content-docs" => self.add_content(files, ContentKind::Docs, options),
            "content-blog" => self.add_content(files, ContentKind::Blog, options),
            "content-pages" => self.add_content(files, ContentKind::Pages, options),
            "client-redirects" => self.add_redirects(options),
            short if adds_no_page.is_match(short) => {}
            _ => _ = self.doubt.get_or_insert_with(|| format!("the plugin {name} may supply it")),
        }
    }

    fn add_redirects(&mut self, options: &ScriptValue) {
        let mut is_whole =
            ["createRedirects", "fromExtensions", "toExtensions"].iter().all(|key| !options.get(key).is_set());
        for redirect in options.get("redirects").items() {
            match redirect.get("from").texts_or(&[]).zip(redirect.get("to").text()) {
                Some((olds, new)) => self.redirects.extend(olds.into_iter().map(|old| (old.into(), new.into()))),
                None => is_whole = false,
            }
        }
        if !is_whole {
            self.doubt.get_or_insert_with(|| "the config works out redirects in code".into());
        }
    }

    fn add_content(&mut self, files: &FileTree, kind: ContentKind, options: &ScriptValue) {
        if *options == ScriptValue::Flag(false) {
            return;
        }
        let (name, default_path, default_route) = match kind {
            ContentKind::Docs => ("docs", "docs", "docs"),
            ContentKind::Blog => ("blog", "blog", "blog"),
            ContentKind::Pages => ("pages", "src/pages", ""),
        };
        let (root, plugin) = (self.layout.root.clone(), self.folders.len());
        let id = options.get("id").text().filter(|id| *id != "default");
        let translations =
            format!("docusaurus-plugin-content-{name}{}", id.map(|id| format!("-{id}")).unwrap_or_default());
        let (path, numbers) =
            (options.get("path").text_or(default_path), options.get("numberPrefixParser").flag_or(true));
        let route = options.get("routeBasePath").text_or(default_route).filter(|_| path.and(numbers).is_some());
        let exclusions = options.get("exclude").texts_or(&DEFAULT_EXCLUSIONS).and_then(|all| glob_set(&all));
        let mut add = |path: PathBuf, translations: String, version: Option<&str>| {
            let route =
                route.zip(version).map(|(route, version)| paths::joined_address("/", &format!("{route}/{version}/")));
            if route.is_none() {
                self.doubt.get_or_insert_with(|| COMPUTED_CONFIG.into());
            }
            let (exclusions, strips_numbers) = (exclusions.clone().unwrap_or_default(), numbers == Some(true));
            self.folders.push(ContentFolder { kind, plugin, path, translations, route, exclusions, strips_numbers });
        };
        let path = paths::joined(&root, path.unwrap_or(default_path));
        if kind != ContentKind::Docs {
            return add(path, translations, Some(""));
        }
        let prefix = id.map(|id| format!("{id}_")).unwrap_or_default();
        let listed = config_data::read(files, &root.join(format!("{prefix}versions.json"))).unwrap_or_default();
        let listed: Vec<&str> = texts(&listed).collect();
        let (built, last) = built_versions(options, &listed).unzip();
        for version in listed.iter().copied().chain(["current"]) {
            if built.as_ref().is_some_and(|built| !built.contains(&version)) {
                continue;
            }
            let usual = last.map(|last| match version {
                _ if version == last => "",
                "current" => "next",
                _ => version,
            });
            let start = usual.and_then(|usual| options.get("versions").get(version).get("path").text_or(usual));
            match version {
                "current" => add(path.clone(), format!("{translations}/current"), start),
                _ => {
                    let path = paths::joined(&root, format!("{prefix}versioned_docs/version-{version}"));
                    add(path, format!("{translations}/version-{version}"), start);
                }
            }
        }
    }

    /// Returns the folder of content that holds the file, and the start and the folder of the file's locale.
    fn folder_of(&self, file: &Path) -> Option<(&ContentFolder, &(String, PathBuf))> {
        let default = self.locales.first()?;
        match self.locales.iter().find(|(_, top)| file.starts_with(top)) {
            Some(locale) => {
                let mut folders = self.folders.iter();
                Some((folders.find(|folder| file.starts_with(locale.1.join(&folder.translations)))?, locale))
            }
            None => {
                let folders = self.folders.iter().filter(|folder| file.starts_with(&folder.path));
                Some((folders.max_by_key(|folder| folder.path.as_os_str().len())?, default))
            }
        }
    }

    fn locale_start(&self, file: &Path) -> &str {
        self.folder_of(file).map_or("", |(_, (start, _))| start)
    }

    fn with_trailing_slash(&self, address: String) -> String {
        match self.config.get("trailingSlash") {
            ScriptValue::Flag(true) if !address.ends_with('/') => address + "/",
            ScriptValue::Flag(false) if address != "/" => address.trim_end_matches('/').into(),
            _ => address,
        }
    }

    /// Lists the folders from which a link to a Markdown file is tried, in order.
    fn starting_folders(&self, from: &Path, path: &str) -> Vec<PathBuf> {
        let mut folders = Vec::new();
        if !path.starts_with('/') {
            folders.push(paths::folder_of(from).into());
        }
        if !path.starts_with("./") && !path.starts_with("../") {
            if let Some((folder, (_, locale))) = self.folder_of(from) {
                folders.extend([locale.join(&folder.translations), folder.path.clone()]);
            }
            folders.push(self.layout.root.clone());
        }
        folders
    }

    fn resolve_source(&self, site: &SiteIndex, from: &Path, link: &WrittenLink) -> Resolution {
        let path = link.path();
        let files = match path.strip_prefix("@site/") {
            Some(rest) => vec![paths::joined(&self.layout.root, rest)],
            None => {
                let folders = self.starting_folders(from, &path).into_iter();
                folders.map(|folder| paths::joined(&folder, path.trim_start_matches('/'))).collect()
            }
        };
        let own = self.folder_of(from).map(|(folder, _)| folder.plugin);
        let is_reached = |file: &&PathBuf| {
            let Some((folder, _)) = self.folder_of(file) else { return false };
            let is_page = site.is_published(file) || folder.route.is_none() && site.files.is_file(file);
            is_page && own.is_none_or(|own| own == folder.plugin)
        };
        if let Some(file) = files.iter().find(is_reached) {
            return Resolution::to_file(file, link);
        }
        match self.resolve_address(site, from, link) {
            found @ Resolution::File { .. } => found,
            // The file is there, but it is a draft, a partial or another plugin's, so the link is left as it is.
            left if files.iter().any(|file| site.files.is_file(file)) => left,
            _ => {
                let plausible = files
                    .iter()
                    .find(|file| self.folder_of(file).is_some() && site.files.is_folder(paths::folder_of(file)));
                Resolution::missing_file(plausible.unwrap_or(&files[0]))
            }
        }
    }

    fn resolve_address(&self, site: &SiteIndex, from: &Path, link: &WrittenLink) -> Resolution {
        let path = link.path();
        if !path.starts_with('/') {
            return site.resolve_in_browser(from, link);
        }
        // The base path is not put before a link that has it.
        let (locale, whole) = (self.locale_start(from), paths::joined_address("/", &path));
        let own = self.layout.without_base(&whole).filter(|rest| rest.starts_with(&format!("{locale}/")));
        let address = own.map_or_else(|| format!("{locale}{whole}"), String::from);
        let found = site.lookup(&address, link.fragment());
        // A locale that is built by itself, for its own host, has no path of its own, so a link may name either.
        let in_default = || site.lookup(own.unwrap_or(&whole), link.fragment());
        let is_dead = |resolution: &Resolution| matches!(resolution, Resolution::Dead(_));
        let lacks_base = || whole[1..].find('/').is_some_and(|end| site.file_at(&whole[end + 1..]).is_some());
        if is_dead(&found) && (!is_dead(&in_default()) || !self.knows_base() && lacks_base()) {
            return Resolution::Unverified("it depends on the path that the site is built for".into());
        }
        found
    }

    /// Resolves the name of an image or a download, which the bundler takes from a static folder or beside the source.
    fn resolve_asset(&self, site: &SiteIndex, from: &Path, link: &WrittenLink) -> Resolution {
        let path = link.path();
        let tops = self.layout.static_folders.iter();
        let files: Vec<PathBuf> =
            tops.chain([&self.layout.root]).map(|top| paths::linked_file(top, from, &path)).collect();
        if let Some(file) = files[..(files.len() - 1).max(1)].iter().find(|file| site.files.is_file(file)) {
            return Resolution::to_file(file, link);
        }
        match self.resolve_address(site, from, link) {
            Resolution::Dead(_) | Resolution::Unverified(_) if is_media(&path) && !path.starts_with('/') => {
                Resolution::missing_file(&files[0])
            }
            resolution => resolution,
        }
    }

    fn module_file(&self, from: &Path, name: &str) -> Option<PathBuf> {
        match name.strip_prefix("@site/") {
            Some(rest) => Some(paths::joined(&self.layout.root, rest)),
            None => name.starts_with('.').then(|| paths::joined(paths::folder_of(from), name)),
        }
    }

    fn knows_base(&self) -> bool {
        self.config.get("baseUrl").text().is_some()
    }

    fn own_ids(&self, page: &Page) -> PageIds {
        let keeps_case = self.config.get("markdown").get("anchors").get("maintainCase").flag_or(false);
        let (mut ids, mut own_ids, mut titles) = (PageIds::default(), Vec::new(), Vec::new());
        for heading in headings(page) {
            let line = page.source.get(heading.element.span()).and_then(|source| source.lines().next());
            let own = regex!(r"(?:\{#|\{/\*\s*#|<!--\s*#)([^\s}]+?)\s*(?:\\?\}|\*/\}|-->)[\s#]*$");
            if let Some(own) = line.and_then(|line| own.captures(line)) {
                own_ids.push(own[1].to_string());
                continue;
            }
            let text = heading.text + heading.attributes;
            let slug = match keeps_case {
                Some(true) => text.replace(' ', "-").replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), ""),
                _ => heading_id_styles::github(&text),
            };
            // The theme leaves out the id of a title, which still counts among the repeats.
            if heading.element.name() == "h1" && !ids.ids.contains(&slug) {
                titles.push(slug.clone());
            }
            // The space before a closing component or image stays in the id.
            if line.is_some_and(|line| regex!(r" (?:<[^<>]*/>|!\[[^\]]*\]\([^)]*\))\s*$").is_match(line)) {
                own_ids.push(format!("{slug}-"));
            }
            if line.is_some_and(|line| line.contains('{') || line.contains("!["))
                || text.contains(':') && regex!(r":\w+:").is_match(&text)
            {
                ids.add_doubt("a heading has code, an image or an emoji in it");
            }
            ids.add_numbered(slug, "-");
        }
        for title in titles {
            ids.ids.remove(&title);
        }
        ids.ids.extend(own_ids.into_iter().chain(PageIds::written_in(page).ids));
        if keeps_case.is_none() || self.config.get("markdown").get("preprocessor").is_set() {
            ids.add_doubt("the config's code may change the page");
        }
        ids
    }
}

impl ContentFolder {
    /// Returns the address of a file below this folder's route, if it is a page. `path` is below this folder.
    fn slug(&self, files: &FileTree, file: &Path, path: &str) -> Option<String> {
        let (folder, stem, extension) = paths::split_name(path);
        let is_script = self.kind == ContentKind::Pages && matches!(extension, "js" | "jsx" | "ts" | "tsx");
        if !is_script && !matches!(extension, "md" | "mdx") || self.exclusions.is_match(path) {
            return None;
        }
        let matter = files.front_matter(file);
        let (given, whole) = (matter.get("slug"), format!("{folder}{stem}"));
        Some(match (self.kind, given) {
            (ContentKind::Blog | ContentKind::Pages, Some(given)) => given.into(),
            (ContentKind::Pages, None) => {
                if stem == "index" {
                    folder.into()
                } else {
                    whole
                }
            }
            (ContentKind::Blog, None) => {
                let whole = whole.strip_suffix("/index").unwrap_or(&whole);
                match regex!(r"^(.*)(\d{4}[-/]\d\d?[-/]\d\d?)[-/]?(.*)$").captures(whole).map(|found| found.extract()) {
                    Some((_, [folder, date, name])) => format!("{}/{folder}{name}", date.replace('-', "/")),
                    None => whole.into(),
                }
            }
            (ContentKind::Docs, _) => {
                let strips = self.strips_numbers && matter.get("parse_number_prefixes") != Some("false");
                let plain = |name| if strips { without_number(name) } else { name };
                let parent = folder.rsplit('/').nth(1).unwrap_or_default();
                let is_index = ["index", "readme", &parent.to_lowercase()].contains(&&*stem.to_lowercase());
                let name = given.unwrap_or(if is_index { "" } else { matter.get("id").unwrap_or(plain(stem)) });
                paths::joined_address(&format!("/{}", folder.split('/').map(plain).collect::<Vec<_>>().join("/")), name)
            }
        })
    }

    /// Lists the starts of the addresses that the plugin gives to its lists, below the route.
    fn lists(&self) -> &'static [&'static str] {
        match self.kind {
            ContentKind::Docs => &["category/", "tags/"],
            ContentKind::Blog => &["tags/", "page/", "archive/", "authors/", "rss.", "atom.", "feed.json"],
            ContentKind::Pages => &[],
        }
    }
}

impl Generator for Docusaurus {
    fn layout(&self) -> &ProjectLayout {
        &self.layout
    }

    fn reads(&self, file: &Path) -> bool {
        self.folder_of(file).is_some() || self.layout.static_folders.iter().any(|folder| file.starts_with(folder))
    }

    fn dialect(&self) -> Dialect {
        let is_mdx = matches!(self.config.get("markdown").get("format").text_or("mdx"), Some("mdx"));
        if is_mdx { MarkdownFlavor::Mdx.into() } else { Dialect::default() }
    }

    fn publish(&self, site: &mut SiteIndex) {
        let mut computed = Vec::new();
        let sidebar_slugs = sidebar_slugs(&site.files, &self.layout.root);
        for folder in &self.folders {
            let Some(route) = &folder.route else { continue };
            let originals = site.files.files_below(&folder.path);
            for (locale, top) in &self.locales {
                let address = |slug: &str| paths::joined_address("/", &format!("{locale}{route}{slug}"));
                for original in &originals {
                    let Some(path) = paths::below(original, &folder.path) else { continue };
                    let translation = top.join(&folder.translations).join(path);
                    let file = if site.files.is_file(&translation) { &translation } else { original };
                    if paths::split_name(path).1 == "_category_" {
                        let category = config_data::read(&site.files, file).unwrap_or_default();
                        texts(&category["link"]["slug"]).for_each(|slug| site.add_generated(&address(slug)));
                    }
                    let Some(slug) = folder.slug(&site.files, file, path) else { continue };
                    let address = self.with_trailing_slash(address(&slug));
                    if site.files.front_matter(file).get("draft") != Some("true") {
                        site.add_file(file, address);
                    } else if site.address_of(file).is_none() {
                        site.add_draft(file, address);
                    }
                }
                match folder.kind {
                    ContentKind::Docs => sidebar_slugs.iter().for_each(|slug| site.add_generated(&address(slug))),
                    ContentKind::Blog if !originals.is_empty() => site.add_generated(&address("")),
                    _ => {}
                }
                computed.extend(folder.lists().iter().map(|list| (address(list), "Docusaurus".to_string())));
            }
        }
        site.add_static_folders();
        for (locale, _) in &self.locales {
            for top in self.layout.static_folders.iter().filter(|_| !locale.is_empty()) {
                for file in site.files.files_below(top) {
                    site.add_file(&file, format!("{locale}/{}", paths::below(&file, top).unwrap_or_default()));
                }
            }
            for (old, new) in &self.redirects {
                let inside = RedirectTarget::Address(format!("{locale}{}", WrittenLink::markdown(new).path()));
                let target = if new.starts_with('/') { inside } else { RedirectTarget::Outside };
                site.add_redirect(&format!("{locale}{old}"), target);
            }
            for name in ["404.html", "sitemap.xml"] {
                site.add_generated(&format!("{locale}/{name}"));
            }
            computed.push((format!("{locale}/search/"), "a search plugin".into()));
        }
        self.computed.set(computed);
    }

    fn resolve(&self, site: &SiteIndex, from: &Path, link: &WrittenLink) -> Resolution {
        if let Some(text) = link.text.strip_prefix("pathname://") {
            // Authors write this for what the build does not make.
            return match self.resolve_address(site, from, &WrittenLink::markdown(text)) {
                Resolution::Dead(missing) if !is_media(&missing.address.clone().unwrap_or_default()) => {
                    Resolution::Unverified("pathname:// may name something else that the host serves".into())
                }
                resolution => resolution,
            };
        }
        let path = link.path();
        match link.notation {
            Notation::PathAlias if path.starts_with("@site/") && is_source(&path) => {
                self.resolve_source(site, from, link)
            }
            Notation::PathAlias | Notation::Module => {
                components::resolve_module(site, self.module_file(from, &path), link)
            }
            Notation::Address if path.is_empty() => Resolution::to_file(from, link),
            Notation::Address if link.is_markdown && is_source(&path) => self.resolve_source(site, from, link),
            Notation::Address if link.is_markdown && !is_page_address(&path) => self.resolve_asset(site, from, link),
            Notation::Address if link.is_markdown || link.is_component => self.resolve_address(site, from, link),
            _ => unless_base_is_unknown(self.knows_base(), link, site.resolve_as_written(from, link)),
        }
    }

    fn resolves_scheme(&self, link: &WrittenLink) -> bool {
        link.text.starts_with("pathname:///")
    }

    fn may_supply(&self, site: &SiteIndex, missing: &MissingTarget) -> Option<String> {
        match (&missing.address, &missing.file) {
            (Some(address), _) => self.doubt.clone().or_else(|| self.computed.may_supply(address)),
            // A plugin may write a folder of sources, such as the reference of an API.
            (None, Some(file)) => self.doubt.clone().filter(|_| !site.files.is_folder(paths::folder_of(file))),
            (None, None) => None,
        }
    }

    fn spell(&self, site: &SiteIndex, from: &Path, old: &WrittenLink, file: &Path) -> Option<String> {
        let path = old.path();
        if path.starts_with("@site/") {
            return Some(format!("@site/{}", paths::escaped(paths::below(file, &self.layout.root)?)));
        }
        if old.notation == Notation::Module {
            let relative = paths::escaped(&paths::relative(from.to_str()?, file.to_str()?));
            return Some(if relative.starts_with("../") { relative } else { format!("./{relative}") });
        }
        let is_static = self.layout.static_folders.iter().any(|folder| file.starts_with(folder));
        let names_asset = !(is_page_address(&path) || is_source(&path) || is_static && path.starts_with('/'));
        if old.is_markdown && names_asset {
            return Some(with_dot_of(old, paths::escaped(&paths::relative(from.to_str()?, file.to_str()?))));
        }
        if old.is_markdown && (is_source(&path) || path.is_empty()) {
            // A link from the top of the site names the folder of content, and one from that folder does not.
            let content = self.folder_of(file).map(|(folder, _)| &folder.path).filter(|top| file.starts_with(top));
            let names_folder = |top: &&PathBuf| paths::linked_file(&self.layout.root, from, &path).starts_with(top);
            let top = content.filter(|top| !names_folder(top)).unwrap_or(&self.layout.root);
            return spell_file(top, from, old, file);
        }
        let localized = site.address_in_locale(file, self.locale_start(from))?;
        let address = localized.as_str();
        let (scheme, bare) = old.text.strip_prefix("pathname://").map_or(("", old.text), |bare| ("pathname://", bare));
        let lacks_base = self.layout.base_path == "/" || !bare.starts_with(&self.layout.base_path);
        if !bare.starts_with('/')
            || !lacks_base && scheme.is_empty()
            || !(old.is_markdown || old.is_component || !scheme.is_empty())
        {
            return site.spell_for_browser(from, old, address);
        }
        let address =
            address.strip_prefix(self.locale_start(from)).filter(|rest| rest.starts_with('/')).unwrap_or(address);
        Some(format!("{scheme}{}", paths::escaped(&with_ending_of(old, address))))
    }

    fn ids(&self, site: &SiteIndex, file: &Path, page: &Page) -> PageIds {
        let find = |from: &Path, name: &str| self.module_file(from, name);
        let reading = (self.dialect(), PLAIN_COMPONENTS);
        components::ids_with_partials(&site.files, (file, page), reading, &find, &|page| self.own_ids(page))
    }

    fn may_add_id(&self, id: &str) -> bool {
        ["__docusaurus", "user-content-fn", "footnote-label", "fn-", "fnref-"].iter().any(|start| id.starts_with(start))
    }

    fn includes(&self, site: &SiteIndex, _page: &Path, file: &Path) -> Vec<PathBuf> {
        let partials = components::partials(&site.files, file, &|from, name| self.module_file(from, name));
        partials.into_iter().map(|(_, partial)| partial).collect()
    }

    fn starts_at_included_file(&self, link: &WrittenLink) -> bool {
        link.notation != Notation::Address || link.is_markdown && !is_page_address(&link.path())
    }
}

fn is_source(path: &str) -> bool {
    regex!(r"(?i)\.mdx?$").is_match(path)
}

/// Takes `02-` off a name, unless it starts like a date or a version.
fn without_number(name: &str) -> &str {
    let rest = regex!(r"^[0-9]+\s*[-_.]+\s*([^-_.\s].*)$").captures(name).and_then(|found| found.get(1));
    rest.filter(|_| !regex!(r"^[0-9]+[-_.][0-9]").is_match(name)).map_or(name, |rest| rest.as_str())
}

/// Returns the versions that are built, and the one that is served without its name, if the options tell.
fn built_versions<'v>(options: &'v ScriptValue, listed: &[&'v str]) -> Option<(Vec<&'v str>, &'v str)> {
    if listed.is_empty() || options.get("disableVersioning").flag_or(false)? {
        return Some((vec!["current"], "current"));
    }
    let mut built = listed.to_vec();
    if options.get("includeCurrentVersion").flag_or(true)? {
        built.push("current");
    }
    let only = options.get("onlyIncludeVersions").texts_or(&built)?;
    built.retain(|version| only.contains(version));
    let last = options.get("lastVersion").text_or(built.first()?)?;
    Some((built, last))
}

/// Lists the slugs that the sidebars give to the generated pages of their categories.
fn sidebar_slugs(files: &FileTree, root: &Path) -> Vec<String> {
    let is_sidebars =
        |path: &PathBuf| path.file_name().is_some_and(|name| name.to_string_lossy().to_lowercase().contains("sidebar"));
    let named = files.children(root).into_iter().filter(is_sidebars);
    let all = named.flat_map(|path| if files.is_folder(&path) { files.files_below(&path) } else { vec![path] });
    let mut slugs = Vec::new();
    for text in all.filter_map(|file| files.text(&file)) {
        slugs.extend(
            regex!(r#"\bslug["']?\s*:\s*["'`]([^"'`\n]+)"#).captures_iter(&text).map(|found| found[1].to_string()),
        );
    }
    slugs
}
