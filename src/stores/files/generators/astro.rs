//! Astro, and its Starlight theme for documentation.
//!
//! Astro leaves every link to the browser, so one that starts with `/` must hold the base path. It takes the images of
//! Markdown from beside the source.
//!
//! This is what sitemend reads and knows of such a project:
//!
//! | topic | what holds |
//! | --- | --- |
//! | read from `astro.config` | `site`, `base`, `srcDir`, `publicDir`, `outDir`, `trailingSlash`, `build.format`, `redirects`, Starlight's `locales` |
//! | addresses | `src/pages`, and `src/content/docs` with `slug` and `draft`. The default language stands in for a missing translation. |
//! | links | Every link starts at the page's address, so `other.md` is dead, and a link from `/` needs the base path. Images are beside the source or in `public`. |
//! | unverified | dynamic routes such as `[slug].astro`; relative links in other collections; ids on a page with a component of your own; every missing address if the config imports an unknown package |

use std::path::{Path, PathBuf};

use regex::regex;
use sitemend_page::{Dialect, Notation, Page, heading_id_styles};

use super::components;
use super::computed_pages::ComputedPages;
use super::file_tree::FileTree;
use super::generator::{Generator, GeneratorKind};
use super::links::{MissingTarget, Resolution, WrittenLink};
use super::node_projects::{COMPUTED_CONFIG, is_media, major_version, unless_base_is_unknown};
use super::page_ids::{PageIds, headings};
use super::paths;
use super::script_config::{ScriptConfig, ScriptValue};
use super::site_index::{ProjectLayout, RedirectTarget, SiteIndex, with_dot_of};

pub(super) const KIND: GeneratorKind = GeneratorKind {
    sources: &["src/pages", "src/content/docs", "src/content", "public"],
    non_source_folders: &["dist"],
    reads_top: false,
    build: &["npm", "run", "build"],
    open: Some(|files, root, config| Box::new(Astro::open(files, root, config))),
    ..GeneratorKind::named("Astro", &CONFIG_FILES, &["dist"])
};

const CONFIG_FILES: [&str; 4] = ["astro.config.mjs", "astro.config.js", "astro.config.ts", "astro.config.mts"];
const MARKDOWN_EXTENSIONS: [&str; 8] = ["md", "mdx", "mdoc", "markdown", "mdown", "mkdn", "mkd", "mdwn"];
const PLAIN_COMPONENTS: &str =
    "Aside Badge Card CardGrid Code FileTree Icon Image LinkButton LinkCard Picture Steps Tabs TabItem Fragment";

struct Astro {
    layout: ProjectLayout,
    config: ScriptValue,
    source: PathBuf,
    /// Starlight's options, if its pages have their usual addresses.
    starlight: Option<ScriptValue>,
    version: Option<u32>,
    /// Whether a plugin may rewrite the links and the ids of Markdown.
    has_markdown_plugins: bool,
    /// The reason why any address may exist.
    doubt: Option<String>,
    computed: ComputedPages,
}

impl Astro {
    fn open(files: &FileTree, root: &Path, file: &Path) -> Self {
        let script = ScriptConfig::open(files, file);
        let config = script.settings();
        let folder = |key, default| config.get(key).text_or(default).map(|path| paths::joined(root, path));
        let (source, public) = (folder("srcDir", "src"), folder("publicDir", "public"));
        let mut is_plain = source.is_some() && public.is_some();
        let source = source.unwrap_or_else(|| root.join("src"));
        let base = paths::joined_address("/", config.get("base").text().unwrap_or("/"));
        let host = config.get("site").text().and_then(|address| url::Url::parse(address).ok());
        let front = host.and_then(|host| host.join(&base).ok());
        let layout = ProjectLayout {
            sources: vec![source.join("pages"), source.join("content")],
            static_folders: Vec::from_iter(public),
            output: folder("outDir", "dist"),
            ..ProjectLayout::at(root).served_at(front.as_ref().map_or(&base, url::Url::as_str))
        };

        let scripts = script.with_imported_files();
        let packages: Vec<&str> = scripts.iter().flat_map(ScriptConfig::packages).collect();
        let starlight = config.get("integrations").items().iter().find_map(|integration| match integration {
            ScriptValue::Call { name, arguments } if name == "starlight" => arguments.first().cloned(),
            _ => None,
        });
        let collections = [source.clone(), source.join("content")].into_iter().flat_map(|top| files.children(&top));
        let makes_own_ids = collections
            .filter(|file| file.file_stem().is_some_and(|stem| stem == "content.config" || stem == "config"))
            .any(|file| ScriptConfig::open(files, &file).mentions("generateId"));
        let starlight = starlight.filter(|options| !makes_own_ids && options.get("locales").entries().is_some());
        is_plain &= starlight.is_some() || !packages.contains(&"@astrojs/starlight");
        is_plain &=
            config.get("redirects").entries().is_some() && config.get("build").get("format").text_or("").is_some();

        let adds_no_page = regex!(
            r"^(?:astro(?:/|$)|@astrojs/|node:|fs$|path$|url$|vite$|re(?:mark|hype)-|@?tailwind|@shikijs/|@?expressive-code)|-(?:links-validator|image-zoom|theme|sidebar-topics|icon|mermaid|expressive-code)"
        );
        let unknown = packages.iter().find(|package| !adds_no_page.is_match(package));
        let hooks = ["injectRoute", "astro:build:done"];
        let has_hooks = scripts.iter().any(|script| hooks.iter().any(|hook| script.mentions(hook)));
        let doubt = (unknown.map(|package| format!("the package {package} may supply it")))
            .or_else(|| (has_hooks || !is_plain).then(|| COMPUTED_CONFIG.into()));
        let plugin_keys = ["remarkPlugins", "rehypePlugins", "processor"];
        let has_markdown_plugins = scripts.iter().any(|script| plugin_keys.iter().any(|key| script.mentions(key)));
        let (version, computed) = (major_version(files, root, "astro"), ComputedPages::default());
        Self { layout, config, source, starlight, version, has_markdown_plugins, doubt, computed }
    }

    fn add_page(&self, site: &mut SiteIndex, file: &Path, route: &str) {
        let route = paths::joined_address("/", route.trim_matches('/'));
        let as_file = self.config.get("build").get("format").text().is_some_and(|format| format != "directory");
        if route == "/404" || route != "/" && as_file {
            site.add_file(file, format!("{route}.html"));
        }
        let is_bare = route == "/" || self.config.get("trailingSlash").text() == Some("never");
        site.add_file(file, if is_bare { route } else { route + "/" });
    }

    fn publish_pages(&self, site: &mut SiteIndex, computed: &mut Vec<(String, String)>) {
        let top = self.source.join("pages");
        for file in site.files.files_below(&top) {
            let Some(path) = paths::below(&file, &top).filter(|path| !regex!("(?:^|/)_").is_match(path)) else {
                continue;
            };
            let (folder, stem, extension) = paths::split_name(path);
            if let Some((start, _)) = path.split_once('[') {
                computed.push((format!("/{start}"), format!("the route {path}")));
            } else if matches!(extension, "js" | "ts") {
                site.add_generated(&format!("/{folder}{stem}"));
            } else if matches!(extension, "astro" | "html") || MARKDOWN_EXTENSIONS.contains(&extension) {
                self.add_page(site, &file, &format!("{folder}{}", if stem == "index" { "" } else { stem }));
            }
        }
    }

    fn publish_docs(&self, site: &mut SiteIndex, starlight: &ScriptValue) {
        let top = self.source.join("content/docs");
        let mut pages = Vec::new();
        for file in site.files.files_below(&top) {
            let (folder, stem, extension) = paths::split_name(paths::below(&file, &top).unwrap_or_default());
            if stem.starts_with('_') || !MARKDOWN_EXTENSIONS.contains(&extension) {
                continue;
            }
            let matter = site.files.front_matter(&file);
            let parts: Vec<String> =
                folder.split_terminator('/').chain([stem]).map(heading_id_styles::github).collect();
            let route = format!("/{}", matter.get("slug").map_or_else(|| parts.join("/"), String::from));
            let route = route.strip_suffix("/index").unwrap_or(&route).to_string();
            if matter.get("draft") == Some("true") {
                site.add_draft(&file, format!("{route}/"));
            } else {
                self.add_page(site, &file, &route);
                pages.push((file, route));
            }
        }
        // A page of the default language stands in for each translation that is missing.
        let locales = starlight.get("locales").entries().unwrap_or_default();
        let locales: Vec<&str> = locales.iter().map(|(name, _)| &**name).filter(|name| *name != "root").collect();
        let default = starlight.get("defaultLocale").text().filter(|name| locales.contains(name));
        for (file, route) in pages {
            let locale = route.split('/').nth(1).filter(|first| locales.contains(first));
            for other in locales.iter().filter(|_| locale == default) {
                self.add_page(site, &file, &format!("{other}{}", &route[locale.map_or(0, |name| name.len() + 1)..]));
            }
        }
        site.add_generated("/404.html");
        site.add_generated("/404/");
    }

    /// Finds the file that an image or an import names, unless only the bundler knows.
    fn module_file(&self, files: &FileTree, from: &Path, name: &str) -> Option<PathBuf> {
        match name.strip_prefix("~/").or(name.strip_prefix("@/")) {
            // Projects define these aliases themselves, and mostly as the folder of sources.
            Some(rest) => Some(paths::joined(&self.source, rest)).filter(|file| files.is_file(file)),
            None if name.starts_with(['.', '/']) => Some(paths::linked_file(&self.layout.root, from, name)),
            None => None,
        }
    }

    fn resolve_image(&self, site: &SiteIndex, from: &Path, link: &WrittenLink) -> Resolution {
        let path = link.path();
        let file = paths::linked_file(&self.layout.root, from, &path);
        let from_top = paths::joined(&self.layout.root, path.trim_start_matches('/'));
        if let Some(found) = [&file, &from_top].into_iter().find(|file| site.files.is_file(file)) {
            return Resolution::to_file(found, link);
        }
        match site.resolve_in_browser(from, link) {
            found @ Resolution::File { .. } => found,
            _ if path.starts_with(['@', '~']) => Resolution::Unverified("only the bundler knows this alias".into()),
            _ if !path.starts_with('/') => Resolution::missing_file(file),
            resolution => resolution,
        }
    }

    fn own_ids(&self, page: &Page) -> PageIds {
        let mut ids = PageIds::default();
        let is_smart = self.config.get("markdown").get("smartypants").flag_or(true) != Some(false);
        for heading in headings(page) {
            let text = if is_smart { heading.text_without_dashes() } else { heading.text.clone() };
            // The slug is not trimmed, so the space before a closing component stays.
            let source = page.source.get(heading.element.span()).unwrap_or_default();
            if regex!(r" <[A-Z][^<>]*/>\s*$").is_match(source) {
                ids.add(heading_id_styles::github(&text) + "-");
            }
            if source.contains('{') && self.has_markdown_plugins || source.contains(":badge[") {
                ids.add_doubt("a plugin may give a heading its id");
            }
            ids.add_numbered(heading_id_styles::github(&(text + heading.attributes)), "-");
            // Typographers disagree on three hyphens.
            if is_smart && heading.text.contains("---") && self.version.is_none_or(|major| major < 7) {
                ids.add_doubt("a heading has a dash in it");
            }
        }
        if self.version.is_none_or(|major| major < 6) {
            // Before version 6, an id did not end in a hyphen.
            let trimmed: Vec<String> = ids.ids.iter().filter_map(|id| id.strip_suffix('-')).map(String::from).collect();
            ids.ids.extend(trimmed);
        }
        ids.ids.extend(PageIds::written_in(page).ids);
        ids
    }
}

impl Generator for Astro {
    fn layout(&self) -> &ProjectLayout {
        &self.layout
    }

    fn dialect(&self) -> Dialect {
        Dialect::default()
    }

    fn publish(&self, site: &mut SiteIndex) {
        let mut computed =
            Vec::from(["/_astro/", "/pagefind/", "/sitemap-"].map(|start| (start.into(), "Astro".into())));
        self.publish_pages(site, &mut computed);
        if let Some(starlight) = &self.starlight {
            self.publish_docs(site, starlight);
        }
        site.add_static_folders();
        for (old, new) in self.config.get("redirects").entries().unwrap_or_default() {
            let new = WrittenLink::markdown(new.text().or(new.get("destination").text()).unwrap_or_default());
            let inside = self.layout.without_base(&new.path()).filter(|_| !new.is_absolute()).map(String::from);
            match old.split_once('[') {
                Some((start, _)) => computed.push((start.into(), format!("the redirect {old}"))),
                None => site.add_redirect(old, inside.map_or(RedirectTarget::Outside, RedirectTarget::Address)),
            }
        }
        // Astro's own fallbacks and redirects for languages.
        if self.config.get("i18n").is_set() {
            computed.push(("/".into(), "Astro's routing of languages".into()));
        }
        self.computed.set(computed);
    }

    fn resolve(&self, site: &SiteIndex, from: &Path, link: &WrittenLink) -> Resolution {
        let path = link.path();
        let resolution = match link.notation {
            Notation::PathAlias | Notation::Module => {
                return components::resolve_module(site, self.module_file(&site.files, from, &path), link);
            }
            Notation::Address if link.is_markdown && is_media(&path) => self.resolve_image(site, from, link),
            _ => site.resolve_as_written(from, link),
        };
        let Resolution::Dead(missing) = &resolution else { return resolution };
        let names_source = MARKDOWN_EXTENSIONS.contains(&paths::split_name(&path).2);
        let may_be_rewritten = missing.correction.is_some()
            || names_source && site.files.is_file(&paths::linked_file(&self.source.join("content/docs"), from, &path));
        if may_be_rewritten && (self.has_markdown_plugins || self.doubt.is_some()) {
            return Resolution::Unverified("a plugin may rewrite the link".into());
        }
        unless_base_is_unknown(self.config.get("base").text_or("/").is_some(), link, resolution)
    }

    fn may_supply(&self, _site: &SiteIndex, missing: &MissingTarget) -> Option<String> {
        let address = missing.address.as_deref()?;
        self.doubt.clone().or_else(|| self.computed.may_supply(address))
    }

    fn spell(&self, site: &SiteIndex, from: &Path, old: &WrittenLink, file: &Path) -> Option<String> {
        let is_bundled = old.notation != Notation::Address || is_media(&old.path()) && site.address_of(file).is_none();
        if !is_bundled {
            // A page that stands in for a translation is linked in the language that the old link had.
            let whole =
                paths::joined_address(&self.layout.with_base(site.address_of(from).unwrap_or("/")), &old.path());
            let locale = self.layout.without_base(&whole).and_then(|address| address.split('/').nth(1));
            let address = site.address_in_locale(file, &format!("/{}", locale.unwrap_or_default()))?;
            return site.spell_for_browser(from, old, &address);
        }
        let path = match old.text.get(..2) {
            Some(alias @ ("~/" | "@/")) => format!("{alias}{}", paths::below(file, &self.source)?),
            _ if old.text.starts_with('/') => format!("/{}", paths::below(file, &self.layout.root)?),
            _ => paths::relative(from.to_str()?, file.to_str()?),
        };
        let needs_dot = old.notation == Notation::Module && old.text.starts_with('.') && !path.starts_with("../");
        Some(if needs_dot { format!("./{}", paths::escaped(&path)) } else { with_dot_of(old, paths::escaped(&path)) })
    }

    fn ids(&self, site: &SiteIndex, file: &Path, page: &Page) -> PageIds {
        let find = |from: &Path, name: &str| self.module_file(&site.files, from, name);
        let reading = (self.dialect(), PLAIN_COMPONENTS);
        let mut ids =
            components::ids_with_partials(&site.files, (file, page), reading, &find, &|page| self.own_ids(page));
        if self.starlight.is_some() && file.starts_with(self.source.join("content/docs")) {
            ids.add("_top");
        } else if !file.starts_with(self.source.join("pages")) || site.files.front_matter(file).get("layout").is_some()
        {
            ids.add_doubt("the page's layout may add it");
        }
        ids
    }

    fn may_add_id(&self, id: &str) -> bool {
        regex!(r"^(?:starlight__|user-content-fn|footnote-label$|tab-(?:panel-)?\d)").is_match(id)
    }

    fn includes(&self, site: &SiteIndex, _page: &Path, file: &Path) -> Vec<PathBuf> {
        let partials = components::partials(&site.files, file, &|from, name| self.module_file(&site.files, from, name));
        partials.into_iter().map(|(_, partial)| partial).collect()
    }

    fn starts_at_included_file(&self, link: &WrittenLink) -> bool {
        link.notation != Notation::Address || link.is_markdown && is_media(&link.path())
    }
}
