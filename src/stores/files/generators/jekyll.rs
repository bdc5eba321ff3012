//! Jekyll, by itself and as GitHub Pages runs it.
//!
//! `{% link %}` and `{% post_url %}` name sources. So does a Markdown link where jekyll-relative-links is on. Any other
//! link is left to the browser.
//!
//! This is what sitemend reads and knows of such a project:
//!
//! | topic | what holds |
//! | --- | --- |
//! | read from `_config.yml` | `url`, `baseurl`, `source`, `destination`, `permalink`, `collections`, `defaults`, `include`, `exclude`, `timezone` |
//! | links | `{% link %}` and `{% post_url %}` name sources, and so does `other.md` with `jekyll-relative-links`. Any other link starts at the page's address. |
//! | plugins | `redirect-from`, `relative-links`, `optional-front-matter` and `readme-index`. The last three count as on with the gem `github-pages`, or without a `Gemfile`. |
//! | includes | `include` and `include_relative` |
//! | unverified | a theme's `/assets/`; feeds and pagers; ids on a page with a loop or a plugin's tag; every missing address if there is an unknown plugin or a `_plugins` folder |

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use globset::{Glob, GlobMatcher};
use regex::{Captures, regex};
use rustc_hash::FxHashMap;
use serde_json::Value;
use sitemend_page::front_matter::FrontMatter;
use sitemend_page::{Dialect, MarkdownFlavor, Notation, Page, heading_id_styles};

use super::components;
use super::computed_pages::ComputedPages;
use super::config_data::{self, entries, is_off, texts};
use super::file_tree::FileTree;
use super::generator::{Generator, GeneratorKind};
use super::includes::{self, IncludeDirective, IncludedPart, UNREAD_INCLUDE};
use super::links::{MissingTarget, Resolution, WrittenLink};
use super::liquid::{self, LayoutIds};
use super::node_projects::is_media;
use super::page_ids::{PageIds, headings, id_in_attributes};
use super::paths;
use super::site_index::{ProjectLayout, RedirectTarget, SiteIndex, spell_file};

pub(super) const KIND: GeneratorKind = GeneratorKind {
    sources: &["_pages"],
    non_source_folders: &["_site", "_layouts", "_includes", "vendor"],
    build: &["bundle", "exec", "jekyll", "build"],
    open: Some(|files, root, config| Box::new(Jekyll::open(files, root, config))),
    ..GeneratorKind::named("Jekyll", &["_config.yml", "_config.yaml", "_config.toml"], &["_site"])
};

const MARKDOWN_EXTENSIONS: [&str; 5] = ["md", "markdown", "mkdown", "mkdn", "mkd"];
const ALWAYS_EXCLUDED: &str = "gemfiles Gemfile node_modules vendor/bundle/ vendor/cache/ vendor/gems/ vendor/ruby/";
const GITHUB_PLUGINS: [&str; 3] = ["relative-links", "optional-front-matter", "readme-index"];
/// The plugins that add no page and leave links as they are, or whose work is modelled here.
const KNOWN_PLUGINS: &str = "relative-links optional-front-matter readme-index redirect-from feed sitemap seo-tag avatar \
    mentions jemoji gist paginate default-layout titles-from-headings github-metadata include-cache remote-theme \
    coffeescript sass-converter last-modified-at toc octicons compose watch";

struct Jekyll {
    layout: ProjectLayout,
    source: PathBuf,
    config: Value,
    /// The plugins' names, without `jekyll-`.
    plugins: Vec<String>,

    excluded: Vec<PathPattern>,
    included: Vec<PathPattern>,
    /// The entries of `defaults`, the most specific first, each with its path and type.
    defaults: Vec<(PathPattern, Option<String>, Value)>,
    /// The reason why any address may exist.
    doubt: Option<String>,
    /// Each post by the names that `post_url` takes.
    posts: OnceLock<FxHashMap<String, PathBuf>>,
    layout_ids: OnceLock<LayoutIds>,
    computed: ComputedPages,
}

/// A start of paths, or a pattern in which `*` matches a `/` too.
struct PathPattern(String, Option<GlobMatcher>);

impl PathPattern {
    fn new(text: &str) -> Self {
        let text = text.trim_start_matches("./").trim_start_matches('/');
        let glob = text.contains(['*', '?', '[']).then(|| Glob::new(text.trim_end_matches('/')).ok()).flatten();
        Self(text.into(), glob.map(|glob| glob.compile_matcher()))
    }

    fn matches(&self, path: &str) -> bool {
        let by_glob = |glob: &GlobMatcher| Path::new(path).ancestors().any(|part| glob.is_match(part));
        path.starts_with(&self.0) || self.1.as_ref().is_some_and(by_glob)
    }
}

/// What Jekyll takes a file for.
struct JekyllSource<'p> {
    /// The path below the site's source folder.
    path: &'p str,
    /// The collection, the folders above a `_posts`, and the path below the collection's folder.
    collection: Option<(&'p str, &'p str, &'p str)>,
    matter: FrontMatter,
}

impl Jekyll {
    fn open(files: &FileTree, root: &Path, file: &Path) -> Self {
        let read = config_data::read(files, file).filter(|config| config.is_object() || config.is_null());
        let (is_read, config) = (read.is_some(), read.unwrap_or_default());
        let setting = |key: &str, default: &'static str| config[key].as_str().unwrap_or(default);
        let source = paths::joined(root, setting("source", "."));
        let front =
            format!("{}/{}", setting("url", "").trim_end_matches('/'), setting("baseurl", "").trim_matches('/'));
        let layout = ProjectLayout {
            sources: vec![source.clone()],
            output: Some(paths::joined(root, setting("destination", "_site"))),
            ..ProjectLayout::at(root).served_at(&front)
        };
        let gemfile = [root, paths::folder_of(root)].iter().find_map(|folder| files.text(&folder.join("Gemfile")));
        let gems = regex!(r#"(?m)^\s*gem\s*\(?["']([\w-]+)"#);
        let is_github =
            gemfile.as_ref().is_none_or(|text| gems.captures_iter(text).any(|gem| &gem[1] == "github-pages"));
        let group = gemfile.as_ref().and_then(|text| regex!(r"(?s):jekyll_plugins\s+do.*?\bend\b").find(text));
        let bundled = gems.captures_iter(group.map_or("", |group| group.as_str())).map(|gem| gem.extract::<1>().1[0]);
        let named = texts(&config["plugins"]).chain(texts(&config["gems"])).chain(bundled);
        let named = named.filter(|name| *name != "github-pages").map(|name| name.trim_start_matches("jekyll-"));
        let plugins: Vec<String> =
            named.chain(GITHUB_PLUGINS.into_iter().filter(|_| is_github)).map(String::from).collect();
        let unknown = plugins.iter().find(|name| !KNOWN_PLUGINS.split(' ').any(|known| known == *name));
        let doubt = (unknown.map(|name| format!("the plugin {name} may supply it")))
            .or_else(|| files.is_folder(&source.join("_plugins")).then(|| "a plugin in _plugins may supply it".into()))
            .or_else(|| (!is_read).then(|| "the config of Jekyll could not be read".into()));
        let scoped = |entry: &Value| {
            let path = PathPattern::new(entry["scope"]["path"].as_str().unwrap_or_default());
            (path, entry["scope"]["type"].as_str().map(String::from), entry["values"].clone())
        };
        let mut defaults: Vec<_> = config["defaults"].as_array().into_iter().flatten().map(scoped).collect();
        defaults.sort_by_key(|(path, kind, _)| (path.0.len(), kind.is_some()));
        defaults.reverse();
        let patterns =
            |names: Vec<&str>| names.into_iter().filter(|name| !name.is_empty()).map(PathPattern::new).collect();
        Self {
            excluded: patterns(texts(&config["exclude"]).chain(ALWAYS_EXCLUDED.split(' ')).collect()),
            included: patterns(texts(&config["include"]).collect()),
            posts: OnceLock::new(),
            layout_ids: OnceLock::new(),
            computed: ComputedPages::default(),
            layout,
            source,
            config,
            plugins,
            defaults,
            doubt,
        }
    }

    fn has_plugin(&self, name: &str) -> bool {
        self.plugins.iter().any(|plugin| plugin == name)
    }

    fn collection_options(&self, name: &str) -> Option<&Value> {
        let all = &self.config["collections"];
        all.get(name).or((name == "posts" || texts(all).any(|listed| listed == name)).then_some(&Value::Null))
    }

    fn collection_of<'p>(&self, path: &'p str) -> Option<(&'p str, &'p str, &'p str)> {
        let top = self.config["collections_dir"].as_str().unwrap_or_default().trim_matches('/');
        let path = path.strip_prefix(top)?.trim_start_matches('/');
        if let Some(found) = regex!("^((?:[^_/][^/]*/)*)_(?:posts|drafts)/(.*)").captures(path) {
            let (_, [folders, rest]) = found.extract();
            return Some(("posts", folders, rest));
        }
        let (name, rest) = path.strip_prefix('_')?.split_once('/')?;
        self.collection_options(name).map(|_| (name, "", rest))
    }

    fn is_read(&self, path: &str) -> bool {
        let is_included = |name: &str| self.included.iter().any(|pattern| pattern.matches(name));
        if self.excluded.iter().any(|pattern| pattern.matches(path)) && !is_included(path) {
            return false;
        }
        let own = self.collection_of(path).map_or(path, |(.., rest)| rest);
        is_included(path) || own.split('/').all(|name| !name.starts_with(['.', '_', '#', '~']) || is_included(name))
    }

    /// Returns a key's values from the front matter, or else from the config's `defaults`.
    fn values<'s>(&'s self, source: &'s JekyllSource, key: &str) -> Vec<&'s str> {
        let own: Vec<&str> = source.matter.all(key).collect();
        let kind = source.collection.map_or("pages", |(name, ..)| name);
        let top = self.config["collections_dir"].as_str().unwrap_or_default().trim_matches('/');
        let in_collections = source.path.strip_prefix(top).unwrap_or(source.path).trim_start_matches('/');
        let applies = |(path, wanted, values): &&(PathPattern, Option<String>, Value)| {
            let is_kind =
                wanted.as_ref().is_none_or(|wanted| wanted.trim_end_matches('s') == kind.trim_end_matches('s'));
            is_kind && !values[key].is_null() && (path.matches(source.path) || path.matches(in_collections))
        };
        match self.defaults.iter().find(applies) {
            Some((.., values)) if own.is_empty() && values[key] == false => vec!["false"],
            Some((.., values)) if own.is_empty() => texts(&values[key]).collect(),
            _ => own,
        }
    }

    fn permalink_style(&self) -> &str {
        match self.config["permalink"].as_str().unwrap_or("date") {
            "date" => "/:categories/:year/:month/:day/:title:output_ext",
            "pretty" => "/:categories/:year/:month/:day/:title/",
            "ordinal" => "/:categories/:year/:y_day/:title:output_ext",
            "weekdate" => "/:categories/:year/W:week/:short_day/:title:output_ext",
            "none" => "/:categories/:title:output_ext",
            own => own,
        }
    }

    /// Returns the address of a file that Jekyll renders, or else as much of its start as is known.
    fn address(&self, source: &JekyllSource) -> Result<String, String> {
        let (folder, stem, extension) = paths::split_name(source.collection.map_or(source.path, |(.., rest)| rest));
        let ending = match extension {
            _ if is_markdown(source.path) => ".html".into(),
            "scss" | "sass" => ".css".into(),
            "coffee" => ".js".into(),
            "" => String::new(),
            other => format!(".{other}"),
        };
        let style = self.permalink_style();
        let suffix = ["/", ":output_ext"].into_iter().find(|end| style.ends_with(end)).unwrap_or_default();
        let usual = match source.collection {
            Some((name, ..)) => match self.collection_options(name).and_then(|options| options["permalink"].as_str()) {
                Some(own) => own.into(),
                None if name == "posts" => style.into(),
                None => format!("/:collection/:path{suffix}"),
            },
            None if ending != ".html" => "/:path/:basename:output_ext".into(),
            None if stem == "index" => "/:path/".into(),
            None => format!("/:path/:basename{suffix}"),
        };
        let first = |key| self.values(source, key).first().copied();
        let dated = regex!(r"^(\d{2,4}-\d\d?-\d\d?)-(.*)").captures(stem).map(|found| found.extract::<2>().1);
        let slug = first("slug").or(dated.map(|[_, name]| name)).unwrap_or(stem);
        let date = self.date(first("date").or(dated.map(|[date, _]| date)));
        let on_date = |format| date.map(|date| date.strftime(format).to_string());
        let value = |name: &str| match (name, source.collection) {
            ("output_ext", _) => Some(ending.clone()),
            ("path", None) => Some(folder.into()),
            ("basename", None) => Some(stem.into()),
            (_, None) => Some(format!(":{name}")),
            ("path", _) => Some(format!("{folder}{stem}")),
            ("collection", Some((collection, ..))) => Some(collection.into()),
            ("name", _) => Some(slugify(stem, "").to_lowercase()),
            ("slug", _) => Some(slugify(slug, "").to_lowercase()),
            ("title", _) => Some(slugify(slug, "._~!$&'()+,;=@")),
            ("categories", _) => Some(self.categories(source).join("/")),
            ("slugified_categories", _) => {
                Some(self.categories(source).iter().map(|name| slugify(name, "")).collect::<Vec<_>>().join("/"))
            }
            ("year", _) => on_date("%Y"),
            ("short_year", _) => on_date("%y"),
            ("month", _) => on_date("%m"),
            ("i_month", _) => on_date("%-m"),
            ("short_month", _) => on_date("%b"),
            ("day", _) => on_date("%d"),
            ("i_day", _) => on_date("%-d"),
            ("y_day", _) => on_date("%j"),
            _ => None,
        };
        let template = first("permalink").unwrap_or(&usual);
        let filled =
            regex!(":([a-z_]*[a-z])").replace_all(template, |found: &Captures| value(&found[1]).unwrap_or("\0".into()));
        let address = paths::joined_address("/", &filled);
        address.split_once('\0').map(|(start, _)| start.to_string()).map_or(Ok(address), Err)
    }

    /// Returns the day that a date falls on where the site is built, if that is certain.
    fn date(&self, text: Option<&str>) -> Option<jiff::civil::Date> {
        let found = regex!(r"^(\d{4})-(\d\d?)-(\d\d?)(?:[ T]+(\d\d?):(\d\d)[:\d.]*\s*(?:(Z)|([+-]\d\d?):?(\d\d)?)?)?")
            .captures(text?)?;
        let number = |group| found.get(group).and_then(|digits| digits.as_str().parse::<i8>().ok());
        let date = jiff::civil::Date::new(found[1].parse().ok()?, number(2)?, number(3)?).ok()?;
        let Some(hour) = number(4) else { return Some(date) };
        let zone =
            self.config["timezone"].as_str().map_or(Ok(jiff::tz::TimeZone::UTC), jiff::tz::TimeZone::get).ok()?;
        let (hours, minutes) = (i32::from(number(7).unwrap_or(0)), i32::from(number(8).unwrap_or(0)));
        let offset = jiff::tz::Offset::from_seconds(hours * 3600 + hours.signum() * minutes * 60).ok()?;
        let time = date.to_datetime(jiff::civil::Time::new(hour, number(5)?, 0, 0).ok()?);
        let there = offset.to_timestamp(time).ok()?.to_zoned_datetime(zone).date();
        // Without both zones, the day depends on the machine and on how the date is quoted.
        let is_certain = number(7).is_some() && self.config["timezone"].is_string();
        (is_certain || there == date).then_some(there)
    }

    fn categories(&self, source: &JekyllSource) -> Vec<String> {
        let listed = self.values(source, "categories");
        let is_list = listed.len() > 1 || source.matter.is_list("categories");
        let listed = if is_list { listed } else { listed.iter().flat_map(|names| names.split_whitespace()).collect() };
        let folders = source.collection.map_or("", |(_, folders, _)| folders).split_terminator('/');
        let mut names = Vec::new();
        for name in folders.chain(self.values(source, "category")).chain(listed).map(str::to_lowercase).take(100) {
            if !names.contains(&name) {
                names.push(name);
            }
        }
        names
    }

    /// Publishes one file, and returns the start of its address if the rest is not known.
    fn publish_file(&self, site: &mut SiteIndex, file: &Path, path: &str) -> Option<String> {
        let is_text = !is_media(path) && !regex!(r"\.(?:pdf|zip|gz|woff2?|ttf)$").is_match(path);
        let has_matter = is_text && has_front_matter(&site.files, file);
        let matter = if has_matter { site.files.front_matter(file) } else { FrontMatter::default() };
        let source = JekyllSource { path, collection: self.collection_of(path), matter };
        let (folder, stem, _) = paths::split_name(path);
        match source.collection {
            Some(("posts", ..)) if !regex!(r"^\d{2,4}-\d\d?-\d\d?-").is_match(stem) && !path.contains("_drafts/") => {
                return None;
            }
            Some(("posts", ..)) => {}
            Some((name, ..)) if self.collection_options(name)?["output"] != true => return None,
            Some((name, _, rest)) if !has_matter => {
                site.add_file(file, format!("/{name}/{rest}"));
                // A static file takes the collection's pattern too, in a way that differs between versions.
                let pattern = self.collection_options(name)?["permalink"].as_str()?;
                return Some(pattern.replace(":collection", name).split(':').next()?.into())
                    .filter(|_| !pattern.starts_with("/:collection/:path"));
            }
            None if !has_matter => {
                let has_index =
                    ["index.md", "index.html"].iter().any(|name| site.files.is_file(&file.with_file_name(name)));
                if is_markdown(path)
                    && stem.eq_ignore_ascii_case("readme")
                    && self.has_plugin("readme-index")
                    && !has_index
                {
                    site.add_file(file, format!("/{folder}"));
                } else if is_markdown(path) && self.has_plugin("optional-front-matter") {
                    site.add_file(file, self.address(&source).ok()?);
                }
                site.add_file(file, format!("/{path}"));
                return None;
            }
            _ => {}
        }
        let address = match self.address(&source) {
            Ok(address) => address,
            Err(start) => return Some(start),
        };
        if path.contains("_drafts/") || self.values(&source, "published") == ["false"] {
            site.add_draft(file, address);
            return None;
        }
        site.add_file(file, address.clone());
        if !address.ends_with('/') && !address.ends_with(".html") {
            site.add_file(file, format!("{address}.html"));
        }
        for old in self.values(&source, "redirect_from").into_iter().filter(|_| self.has_plugin("redirect-from")) {
            let old = paths::joined_address("/", old);
            site.add_redirect(&format!("{old}.html"), RedirectTarget::File(file.into()));
            site.add_redirect(&old, RedirectTarget::File(file.into()));
        }
        None
    }

    fn converts(&self, from: &Path, link: &WrittenLink) -> bool {
        let options = &self.config["relative_links"];
        let is_page = paths::below(from, &self.source).is_some_and(|path| self.collection_of(path).is_none());
        let is_on = self.has_plugin("relative-links") && !is_off(&options["enabled"]);
        link.is_markdown && is_on && (is_page || options["collections"] == true)
    }

    /// Finds the source that `{% link %}` names. A document's path starts at `collections_dir`.
    fn linked_source(&self, site: &SiteIndex, path: &str) -> PathBuf {
        let collections = paths::joined(&self.source, self.config["collections_dir"].as_str().unwrap_or("."));
        let document = paths::joined(&collections, path.trim_start_matches('/'));
        if site.files.is_file(&document) { document } else { paths::joined(&self.source, path.trim_start_matches('/')) }
    }

    fn resolve_address(&self, site: &SiteIndex, from: &Path, link: &WrittenLink) -> Resolution {
        let path = link.path();
        let file = paths::linked_file(&self.source, from, &path);
        if !path.is_empty() && self.converts(from, link) && site.is_published(&file) {
            return Resolution::to_file(file, link);
        }
        let resolution = site.resolve_in_browser(from, link);
        if matches!(resolution, Resolution::File { .. } | Resolution::Redirect { .. } | Resolution::Generated { .. }) {
            return resolution;
        }
        // Markdown without front matter is as much for the readers of the repository.
        if !has_front_matter(&site.files, from) && is_markdown(&from.to_string_lossy()) && site.files.exists(&file) {
            return Resolution::to_file(file, link);
        }
        // GitHub Pages sets the base path to the repository's name by itself.
        let first = path.strip_prefix('/').and_then(|rest| rest.split('/').next()).unwrap_or_default();
        let may_be_base = self.config["baseurl"].is_null() && self.config["url"].is_null() && !first.is_empty();
        match resolution {
            Resolution::Dead(_)
                if may_be_base && site.file_at(&path[first.len() + 1..]).is_some() && path.len() > first.len() + 2 =>
            {
                Resolution::Unverified(format!("the site may be served under /{first}/"))
            }
            Resolution::Dead(missing) if is_markdown(&path) && !site.files.exists(&file) => {
                Resolution::Dead(MissingTarget { file: Some(file), ..missing })
            }
            resolution => resolution,
        }
    }

    fn directives(&self, page: &Path, text: &str) -> Vec<IncludeDirective> {
        let top = paths::joined(&self.source, self.config["includes_dir"].as_str().unwrap_or("_includes"));
        let tags =
            regex!(r"(?s)\{%-?\s*raw\s*-?%\}.*?endraw|\{%-?\s*include(_relative|_cached)?\s+([\w./-]+)\s[^%]*%\}");
        let directive = |found: Captures| {
            let is_relative = found.get(1).is_some_and(|kind| kind.as_str() == "_relative");
            let file = paths::joined(
                if is_relative { paths::folder_of(page) } else { &top },
                found.get(2)?.as_str().trim_start_matches('/'),
            );
            Some(IncludeDirective { span: found.get(0)?.range(), file: Some(file), part: IncludedPart::Whole })
        };
        tags.captures_iter(text).filter_map(directive).collect()
    }

    fn has_theme(&self) -> bool {
        self.config["theme"].is_string() || self.config["remote_theme"].is_string() || self.has_plugin("readme-index")
    }

    fn layout_ids(&self, files: &FileTree) -> &LayoutIds {
        let folder = |key: &str, default| paths::joined(&self.source, self.config[key].as_str().unwrap_or(default));
        let read =
            || LayoutIds::of_folders(files, &[folder("layouts_dir", "_layouts"), folder("includes_dir", "_includes")]);
        self.layout_ids.get_or_init(read)
    }
}

impl Generator for Jekyll {
    fn layout(&self) -> &ProjectLayout {
        &self.layout
    }

    fn reads(&self, file: &Path) -> bool {
        let is_read = |path: &str| self.is_read(path) || path.starts_with("_includes/");
        paths::below(file, &self.source).is_some_and(is_read)
    }

    fn dialect(&self) -> Dialect {
        // An include may bring the definitions of links.
        Dialect { flavor: MarkdownFlavor::Liquid, has_outside_definitions: true }
    }

    fn publish(&self, site: &mut SiteIndex) {
        let is_left_out = |path: &Path| {
            let is_hidden = path
                .file_name()
                .is_some_and(|name| name.as_encoded_bytes().starts_with(b".") || name == "node_modules");
            let is_unread = || paths::below(path, &self.source).is_none_or(|path| !self.is_read(path));
            is_hidden && is_unread() || self.layout.output.as_deref() == Some(path)
        };
        let (mut posts, mut computed) = (FxHashMap::default(), Vec::new());
        for file in site.files.files_below_except(&self.source, &is_left_out) {
            let Some(path) = paths::below(&file, &self.source).filter(|path| self.is_read(path)) else { continue };
            computed.extend(self.publish_file(site, &file, path).map(|start| (start, path.to_string())));
            if let Some(("posts", above, rest)) = self.collection_of(path) {
                let (below, stem, _) = paths::split_name(rest);
                posts.insert(format!("{above}{below}{stem}"), file.clone());
                posts.entry(stem.into()).or_insert_with(|| file.clone());
            }
        }
        let pagination =
            self.config["paginate_path"].as_str().unwrap_or("/page:num").split(':').next().unwrap_or_default();
        let by_plugin = [
            ("feed", "/feed"),
            ("sitemap", "/sitemap.xml"),
            ("sitemap", "/robots.txt"),
            ("redirect-from", "/redirects.json"),
        ];
        let by_plugin = by_plugin.into_iter().filter(|(name, _)| self.has_plugin(name));
        let feed = self.config["feed"]["path"].as_str().map(|path| ("feed", path));
        let pages = (!self.config["paginate"].is_null()).then_some(("paginate", pagination));
        for (name, start) in by_plugin.chain(feed).chain(pages) {
            computed.push((paths::joined_address("/", start), format!("jekyll-{name}")));
        }
        self.posts.get_or_init(|| posts);
        self.computed.set(computed);
        self.layout_ids(&site.files);
    }

    fn resolve(&self, site: &SiteIndex, from: &Path, link: &WrittenLink) -> Resolution {
        if let Some(resolution) = liquid::resolve_templated(site, link) {
            return resolution;
        }
        let path = link.path();
        match link.notation {
            Notation::JekyllLink => match self.linked_source(site, &path) {
                file if site.files.is_file(&file) => Resolution::to_file(file, link),
                file => Resolution::missing_file(file),
            },
            Notation::JekyllPost => match self.posts.get().and_then(|posts| posts.get(path.trim_start_matches('/'))) {
                Some(file) => Resolution::to_file(file, link),
                None => Resolution::missing_file(self.linked_source(site, &format!("_posts/{path}.md"))),
            },

            Notation::Address => self.resolve_address(site, from, link),
            _ => site.resolve_as_written(from, link),
        }
    }

    fn may_supply(&self, site: &SiteIndex, missing: &MissingTarget) -> Option<String> {
        let address = missing.address.as_deref()?;
        let has_folder = || site.files.is_folder(paths::folder_of(&paths::joined(&self.source, &address[1..])));
        if self.has_theme() && address.starts_with("/assets/") && !(is_media(address) && has_folder()) {
            return Some("the theme may supply it".into());
        }
        self.doubt.clone().or_else(|| self.computed.may_supply(address).filter(|_| missing.file.is_none()))
    }

    fn spell(&self, site: &SiteIndex, from: &Path, old: &WrittenLink, file: &Path) -> Option<String> {
        if old.text.starts_with("{{") {
            return liquid::spell_templated(site, old, file);
        }
        let path = paths::below(file, &self.source)?;
        let slash = if old.text.starts_with('/') { "/" } else { "" };
        match old.notation {
            Notation::JekyllLink => {
                let top = self.config["collections_dir"].as_str().unwrap_or_default().trim_matches('/');
                Some(format!(
                    "{slash}{}",
                    paths::escaped(path.strip_prefix(top).unwrap_or(path).trim_start_matches('/'))
                ))
            }
            Notation::JekyllPost => {
                let (_, above, rest) = self.collection_of(path)?;
                let (below, stem, _) = paths::split_name(rest);
                Some(paths::escaped(&format!("{slash}{above}{below}{stem}")))
            }

            Notation::Address if !is_markdown(&old.path()) => site.spell_for_browser(from, old, site.address_of(file)?),
            _ => spell_file(&self.source, from, old, file),
        }
    }

    fn ids(&self, site: &SiteIndex, file: &Path, page: &Page) -> PageIds {
        let mut ids = PageIds::default();
        for heading in headings(page).filter(|heading| heading.own_id.is_none()) {
            let after = page.source.get(heading.element.span().end..).unwrap_or_default();
            if !regex!(r"^\r?\n?\{:[^}\n]*#").is_match(after) {
                ids.add_numbered(heading_id_styles::github(&heading.text_without_dashes()), "-");
            }
        }
        let lists = regex!(r"\{[:#][^{}\n]*\}").find_iter(&page.source);
        ids.ids.extend(lists.filter_map(|list| id_in_attributes(list.as_str())).map(String::from));
        ids.ids.extend(PageIds::written_in(page).ids);
        let options = &self.config["kramdown"];
        let is_usual = self.config["markdown"].as_str().is_none_or(|name| name == "kramdown")
            && options["input"].as_str().is_none_or(|name| name == "GFM")
            && entries(options).all(|(key, _)| !matches!(key, "auto_id_prefix" | "transliterated_header_ids"));
        if !is_usual || self.doubt.is_some() {
            ids.add_doubt("the config or a plugin may make ids in its own way");
        }
        if page.source.contains(UNREAD_INCLUDE) || page.source.contains(" markdown=") {
            ids.add_doubt("a part of the page is known only to the build");
        }
        // kramdown needs no space after the `#`, in some versions.
        for found in components::outside_code(page, regex!(r"(?m)^#{1,6}([^#\s!][^\n]*)")) {
            ids.add(heading_id_styles::github(&found[1]));
        }
        self.layout_ids(&site.files).add_doubts(&mut ids, &site.files, file, page);
        ids
    }

    fn may_add_id(&self, id: &str) -> bool {
        let is_usual =
            matches!(id, "main" | "content" | "main-content" | "comments" | "footer" | "header" | "page-title");
        ["fn:", "fnref:", "markdown-toc"].iter().any(|start| id.starts_with(start))
            || self.has_theme() && is_usual
            || self.layout_ids.get().is_some_and(|ids| ids.written.contains(id))
    }

    fn includes(&self, site: &SiteIndex, page: &Path, file: &Path) -> Vec<PathBuf> {
        includes::files(&site.files, file, &|_, text| self.directives(page, text))
    }

    fn expand(&self, site: &SiteIndex, file: &Path) -> Option<String> {
        includes::expand(&site.files, file, &|_, text| self.directives(file, text))
    }
}

fn is_markdown(path: &str) -> bool {
    MARKDOWN_EXTENSIONS.contains(&&*paths::split_name(path).2.to_lowercase())
}

fn has_front_matter(files: &FileTree, file: &Path) -> bool {
    files.text(file).is_some_and(|text| regex!(r"^---\s*\n").is_match(&text))
}

/// Puts a hyphen for each run of characters that are neither letters, digits nor among those `kept`.
fn slugify(text: &str, kept: &str) -> String {
    let is_gap =
        |c: char| !c.is_alphanumeric() && !kept.contains(c) && !unicode_normalization::char::is_combining_mark(c);
    text.split(is_gap).filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-")
}
