//! MkDocs, with Material and the common plugins.
//!
//! MkDocs converts a Markdown link that names one of its files. It leaves any other link, and all HTML, to the browser.
//!
//! This is what sitemend reads and knows of such a project:
//!
//! | topic | what holds |
//! | --- | --- |
//! | read from `mkdocs.yml` | `INHERIT`, `docs_dir`, `site_dir`, `site_url`, `use_directory_urls`, `exclude_docs`, `draft_docs`, `theme.custom_dir`, `absolute_links: relative_to_docs` |
//! | links | A Markdown link to a file starts at the source. Any other link, and all HTML, starts at the page's address. |
//! | ids | `toc` with its `separator` and the `slugify` functions of Python-Markdown and PyMdown; `attr_list` |
//! | includes | `pymdownx.snippets`, with lines and sections |
//! | plugins | `redirects`, and the posts of Material's `blog` |
//! | unverified | the theme's files; the blog's archives; ids on a page that uses mkdocstrings or macros; every missing target if there is an unknown plugin, such as `gen-files` or `i18n`, or a hook that adds files |

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use regex::regex;
use rustc_hash::FxHashMap;
use serde_json::Value;
use sitemend_page::{Dialect, MarkdownFlavor, Notation, Page, Syntax};
use unicode_normalization::UnicodeNormalization;

use super::config_data::{self, entries, is_off, texts};
use super::file_tree::FileTree;
use super::generator::{Generator, GeneratorKind};
use super::includes::{self, IncludeDirective, IncludedPart, UNREAD_INCLUDE};
use super::links::{MissingTarget, Resolution, WrittenLink};
use super::navigation::{Navigation, NavigationEntry, spans_in_yaml};
use super::page_ids::{PageIds, headings, id_in_attributes};
use super::paths;
use super::site_index::{ProjectLayout, RedirectTarget, SiteIndex, spell_file};

pub(super) const KIND: GeneratorKind = GeneratorKind {
    sources: &["docs"],
    non_source_folders: &["site", "overrides", "venv"],
    reads_top: false,
    build: &["mkdocs", "build"],
    open: Some(|files, root, config| Box::new(MkDocs::open(files, root, config))),
    ..GeneratorKind::named("MkDocs", &["mkdocs.yml", "mkdocs.yaml"], &["site"])
};

const MARKDOWN_EXTENSIONS: [&str; 5] = ["md", "markdown", "mdown", "mkdn", "mkd"];
/// The plugins that add no page and leave links as they are, or whose work is modelled here.
const KNOWN_PLUGINS: &str = "search redirects blog tags meta offline optimize privacy social typeset info rss minify \
    minify_html glightbox autorefs mkdocstrings macros markdownextradata include-markdown markdown-exec table-reader \
    awesome-pages awesome-nav literate-nav section-index exclude exclude-search htmlproofer spellcheck mike mermaid2 \
    git-authors git-committers git-revision-date git-revision-date-localized open-in-new-tab llmstxt";
/// The plugins and extensions that add headings, each with what calls it in a page.
const HEADING_MAKERS: [(&str, &str); 12] = [
    ("mkdocstrings", "::: "),
    ("mkautodoc", "::: "),
    ("mkdocs-click", "::: "),
    ("mkdocs-typer", "::: "),
    ("macros", "{{"),
    ("macros", "{%"),
    ("markdownextradata", "{{"),
    ("include-markdown", "{%"),
    ("markdown-exec", "exec="),
    ("markdown_include.include", "{!"),
    ("mdx_include", "{!"),
    ("tags", "material/tags"),
];

struct MkDocs {
    layout: ProjectLayout,
    docs: PathBuf,
    config: Value,
    /// The plugins and the Markdown extensions, with their options.
    plugins: FxHashMap<String, Value>,
    extensions: FxHashMap<String, Value>,
    /// Each pattern, with whether it leaves files out or takes them back in.
    exclusions: Vec<(GlobMatcher, bool)>,
    /// The reason why any page may exist, and any link may be rewritten.
    doubt: Option<String>,
}

impl MkDocs {
    fn open(files: &FileTree, root: &Path, file: &Path) -> Self {
        let read = read_config(files, file, 0);
        let is_read = read.is_some();
        let config = read.unwrap_or_default();
        let folder = |value: &Value| value.as_str().map(|path| paths::joined(root, path));
        let docs = folder(&config["docs_dir"]).unwrap_or_else(|| root.join("docs"));
        let layout = ProjectLayout {
            sources: vec![docs.clone()],
            static_folders: Vec::from_iter(folder(&config["theme"]["custom_dir"])),
            output: folder(&config["site_dir"]).or_else(|| Some(root.join("site"))),
            ..ProjectLayout::at(root).served_at(config["site_url"].as_str().unwrap_or_default())
        };
        let plugins = named_options(&config["plugins"], "material/");
        let extensions = named_options(&config["markdown_extensions"], "markdown.extensions.");
        let unknown = plugins.keys().filter(|name| !KNOWN_PLUGINS.split(' ').any(|known| known == *name)).min();
        let adds_files = |hook: &&str| {
            let code = files.text(&paths::joined(root, hook)).unwrap_or_default();
            regex!(r"def on_(files|pre_build|post_build)\b").is_match(&code)
        };
        let doubt = (unknown.map(|name| format!("the plugin {name} may supply it")))
            .or_else(|| texts(&config["hooks"]).find(adds_files).map(|hook| format!("the hook {hook} may supply it")))
            .or_else(|| (!is_read).then(|| "the config of MkDocs could not be read".into()));
        let patterns =
            [&config["exclude_docs"], &config["draft_docs"]].into_iter().flat_map(texts).flat_map(str::lines);
        let exclusions = [".*", "/templates/"].into_iter().chain(patterns).filter_map(exclusion).collect();
        Self { layout, docs, config, plugins, extensions, exclusions, doubt }
    }

    /// Returns the address of a file with this path below `docs_dir`.
    fn address(&self, path: &str) -> String {
        let (folder, stem, extension) = paths::split_name(path);
        let has_folders = !is_off(&self.config["use_directory_urls"]) && !self.plugins.contains_key("offline");
        match (MARKDOWN_EXTENSIONS.contains(&extension), matches!(stem, "index" | "README"), has_folders) {
            (false, ..) => format!("/{path}"),
            (true, true, true) => format!("/{folder}"),
            (true, true, false) => format!("/{folder}index.html"),
            (true, false, true) => format!("/{folder}{stem}/"),
            (true, false, false) => format!("/{folder}{stem}.html"),
        }
    }

    fn is_excluded(&self, path: &str) -> bool {
        let matches = |glob: &GlobMatcher| Path::new(path).ancestors().any(|part| glob.is_match(part));
        self.exclusions.iter().rfind(|(glob, _)| matches(glob)).is_some_and(|(_, excludes)| *excludes)
    }

    fn blog_folder(&self) -> Option<&str> {
        Some(self.plugins.get("blog")?["blog_dir"].as_str().unwrap_or("blog").trim_matches(['/', '.']))
    }

    /// Returns the address that Material's blog gives the file, if it is a post.
    fn post_address(&self, files: &FileTree, file: &Path, path: &str) -> Option<String> {
        let (options, blog) = (self.plugins.get("blog")?, self.blog_folder()?);
        let setting = |key: &str, default: &'static str| options[key].as_str().unwrap_or(default);
        let posts = setting("post_dir", "{blog}/posts").replace("{blog}", blog);
        let rest = path.strip_prefix(posts.trim_matches('/'))?.strip_prefix('/')?;
        if !is_markdown(file) {
            return Some(paths::joined_address("/", &format!("{blog}/{rest}")));
        }
        let (text, matter) = (files.text(file)?, files.front_matter(file));
        let (_, [year, month, day]) =
            regex!(r"(?m)^\s*(?:date|created):\D*(\d{4})-(\d\d)-(\d\d)").captures(&text)?.extract();
        let heading = || text[matter.end..].lines().find_map(|line| line.strip_prefix("# "));
        let stem = paths::split_name(rest).1;
        let title = matter.get("title").or_else(heading).unwrap_or(stem);
        let date = setting("post_url_date_format", "yyyy/MM/dd").replace("yyyy", year).replace("MM", month);
        let category = matter.get("categories").map(|name| pymdownx_slug(name, "-").to_lowercase());
        let slug = matter.get("slug").map_or_else(|| pymdownx_slug(title, "-").to_lowercase(), String::from);
        let place = (setting("post_url_format", "{date}/{slug}").replace("{date}", &date.replace("dd", day)))
            .replace("{categories}", &category.unwrap_or_default())
            .replace("{file}", stem)
            .replace("{slug}", &slug);
        Some(paths::joined_address("/", &self.address(&format!("{blog}/{place}.md"))))
    }

    fn converts(&self, link: &WrittenLink) -> bool {
        let validation = &self.config["validation"];
        let from_docs =
            [validation, &validation["links"]].iter().any(|one| one["absolute_links"] == "relative_to_docs");
        link.is_markdown && (from_docs || !link.text.starts_with('/'))
    }

    fn theme_may_have(&self, address: &str) -> bool {
        let theme = &self.config["theme"];
        let folders = match theme["name"].as_str().or(theme.as_str()).unwrap_or("mkdocs") {
            "material" => "/assets/javascripts/ /assets/stylesheets/ /assets/images/favicon.png /assets/images/social/",
            "mkdocs" | "readthedocs" => "/css/ /js/ /webfonts/ /img/favicon.ico /img/grid.png /search.html",
            _ => "/assets/ /css/ /js/ /img/ /images/ /fonts/ /static/ /search.html",
        };
        folders.split(' ').any(|start| address.starts_with(start))
    }

    fn slug(&self, text: &str) -> Option<String> {
        let toc = self.extensions.get("toc").unwrap_or(&Value::Null);
        let separator = toc["separator"].as_str().unwrap_or("-");
        let function = &toc["slugify"];
        match function.as_str().map(|name| name.trim_end().rsplit(':').next().unwrap_or_default()) {
            _ if function["kwds"]["case"] == "lower" && entries(&function["kwds"]).count() == 1 => {
                Some(pymdownx_slug(text, separator).to_lowercase())
            }
            _ if function.is_object() => {
                entries(&function["kwds"]).next().is_none().then(|| pymdownx_slug(text, separator))
            }
            None | Some("markdown.extensions.toc.slugify") => {
                Some(toc_slug(&String::from_iter(text.nfkd().filter(char::is_ascii)), separator))
            }
            Some("markdown.extensions.toc.slugify_unicode") => Some(toc_slug(text, separator)),
            Some("pymdownx.slugs.uslugify") => Some(pymdownx_slug(text, separator).to_lowercase()),
            Some(_) => None,
        }
    }

    fn has_extension(&self, name: &str) -> bool {
        self.extensions.contains_key(name) || self.plugins.contains_key(name)
    }

    fn snippet_folders(&self) -> Vec<PathBuf> {
        let named =
            self.extensions.get("pymdownx.snippets").into_iter().flat_map(|options| texts(&options["base_path"]));
        let folder = |name: &str| match name.strip_prefix("!relative ") {
            Some(name) => paths::joined(
                &self.layout.root,
                name.replace("$docs_dir", &self.docs.to_string_lossy()).replace("$config_dir", "."),
            ),
            None => paths::joined(&self.layout.root, name),
        };
        named.chain(["."]).map(folder).collect()
    }

    /// Returns the first file of this name in the `base_path`, or else the first place that is tried.
    fn snippet_file(&self, files: &FileTree, name: &str) -> PathBuf {
        let tried = Vec::from_iter(self.snippet_folders().iter().map(|folder| paths::joined(folder, name)));
        tried.iter().find(|file| files.is_file(file)).unwrap_or(&tried[0]).clone()
    }

    fn snippets(&self, files: &FileTree, text: &str) -> Vec<IncludeDirective> {
        if !text.contains("8<-") {
            return Vec::new();
        }
        let directive = |found: regex::Match, span| {
            let (name, part) = found.as_str().split_once(':').unwrap_or((found.as_str(), ""));
            let marker = |edge| format!(r"8<-+\s+\[\s*{edge}\s*:\s*{}\s*\]", regex::escape(part));
            let section = || IncludedPart::Between(marker("start"), marker("end"));
            let part = if part.is_empty() {
                IncludedPart::Whole
            } else {
                IncludedPart::of_lines(part, true).unwrap_or_else(section)
            };
            IncludeDirective { span, file: Some(self.snippet_file(files, name)), part }
        };
        let scissors =
            regex!(r#"(?m)^[ \t>]*(-+8<-+[ \t]+["']([^"'\n]+)["']|-+8<-+\r?\n((?s:.*?))\n[ \t>]*-+8<-+)[ \t\r]*$"#);
        let mut directives = Vec::new();
        for found in scissors.captures_iter(text) {
            let span = found.get(1).map_or(0..0, |whole| whole.range());
            directives.extend(found.get(2).map(|name| directive(name, span)));
            let Some(block) = found.get(3) else { continue };
            for name in regex!(r"[^\s;][^\r\n]*").find_iter(block.as_str()) {
                directives.push(directive(name, block.start() + name.start()..block.start() + name.end()));
            }
        }
        directives
    }
}

impl Generator for MkDocs {
    fn layout(&self) -> &ProjectLayout {
        &self.layout
    }

    fn reads(&self, file: &Path) -> bool {
        file.starts_with(&self.docs)
    }

    fn dialect(&self) -> Dialect {
        let has_snippets = self.has_extension("pymdownx.snippets");
        let definers = ["autorefs", "mkdocstrings", "macros", "include-markdown", "markdown_include.include"];
        let has_outside_definitions =
            has_snippets || self.doubt.is_some() || definers.iter().any(|name| self.has_extension(name));
        Dialect { flavor: MarkdownFlavor::MkDocs, has_outside_definitions }
    }

    fn publish(&self, site: &mut SiteIndex) {
        let is_left_out = |path: &Path| path.ends_with(".git") || self.layout.output.as_deref() == Some(path);
        for file in site.files.files_below_except(&self.docs, &is_left_out) {
            let Some(path) = paths::below(&file, &self.docs) else { continue };
            let address = self.post_address(&site.files, &file, path).unwrap_or_else(|| self.address(path));
            let is_shadowed = file.ends_with("README.md") && site.files.is_file(&file.with_file_name("index.md"));
            if is_shadowed || self.is_excluded(path) {
                site.add_draft(&file, address);
            } else {
                site.add_file(&file, address);
            }
        }
        site.add_static_folders();
        for (old, new) in
            self.plugins.get("redirects").into_iter().flat_map(|options| entries(&options["redirect_maps"]))
        {
            let new = WrittenLink::markdown(new.as_str().unwrap_or_default());
            let file = || RedirectTarget::File(paths::joined(&self.docs, &*new.path()));
            site.add_redirect(&self.address(old), if new.is_absolute() { RedirectTarget::Outside } else { file() });
        }
        for address in ["/404.html", "/sitemap.xml", "/sitemap.xml.gz"] {
            site.add_generated(address);
        }
    }

    fn resolve(&self, site: &SiteIndex, from: &Path, link: &WrittenLink) -> Resolution {
        if link.notation == Notation::Snippet && self.has_extension("pymdownx.snippets") {
            return site.resolve_on_disk(self.snippet_file(&site.files, link.text));
        }
        let path = link.path();
        if path.is_empty() || !self.converts(link) {
            return site.resolve_as_written(from, link);
        }
        let file = paths::linked_file(&self.docs, from, &path);
        if site.is_published(&file) {
            return Resolution::to_file(file, link);
        }
        let address = paths::below(&file, &self.docs).map(|path| self.address(path));
        match site.resolve_in_browser(from, link) {
            Resolution::Dead(_) | Resolution::Unverified(_) if is_markdown(&file) => {
                Resolution::Dead(MissingTarget { file: Some(file), address, correction: None })
            }
            Resolution::Dead(missing) if file.extension().is_some_and(|extension| extension != "html") => {
                Resolution::Dead(MissingTarget { file: Some(file), address: address.or(missing.address), ..missing })
            }
            resolution => resolution,
        }
    }

    fn may_supply(&self, _site: &SiteIndex, missing: &MissingTarget) -> Option<String> {
        if self.doubt.is_some() {
            return self.doubt.clone();
        }
        let address = missing.address.as_deref()?;
        let names_source = missing.file.as_deref().is_some_and(is_markdown);
        let in_blog = self.blog_folder().and_then(|blog| address[1..].strip_prefix(blog));
        let is_blog_view = |rest: &str| regex!("^/?(index.html)?$|^/?(archive|category|author|page)/").is_match(rest);
        let by_plugin =
            [("rss", "/feed_"), ("llmstxt", "/llms"), ("mkdocstrings", "/objects.inv"), ("tags", "/tags.json")];
        let plugin = by_plugin.iter().find(|(name, start)| self.has_extension(name) && address.starts_with(start));
        let plugin = plugin.map(|(name, _)| *name).or(in_blog.is_some_and(is_blog_view).then_some("blog"));
        if let Some(plugin) = plugin {
            return Some(format!("the plugin {plugin} may supply it"));
        }
        let is_themes = !names_source && (self.theme_may_have(address) || address.starts_with("/search/search_index"));
        is_themes.then(|| "the theme may supply it".into())
    }

    fn spell(&self, site: &SiteIndex, from: &Path, old: &WrittenLink, file: &Path) -> Option<String> {
        if old.notation == Notation::Snippet {
            return self.snippet_folders().iter().find_map(|folder| paths::below(file, folder)).map(paths::escaped);
        }
        let path = old.path();
        let names_file = path.is_empty() || !matches!(paths::split_name(&path).2, "" | "html") || !is_markdown(file);
        if self.converts(old) && names_file && file.starts_with(&self.docs) {
            return spell_file(&self.docs, from, old, file);
        }
        site.spell_for_browser(from, old, site.address_of(file)?)
    }

    fn ids(&self, _site: &SiteIndex, file: &Path, page: &Page) -> PageIds {
        let written = PageIds::written_in(page);
        if page.syntax != Syntax::Markdown {
            return written;
        }
        let mut ids = PageIds::default();
        let is_outside_fences = {
            let fences = Vec::from_iter(page.elements_named(&["pre"]).map(|block| block.span()));
            move |at: usize| {
                fences.get(fences.partition_point(|fence| fence.end <= at)).is_none_or(|fence| at < fence.start)
            }
        };
        let reads_attributes = ["attr_list", "extra", "pymdownx.extra"].iter().any(|name| self.has_extension(name));
        if reads_attributes {
            let lists = regex!(r"\{[^{}\n]*(?:#|id=)[^{}\n]*\}").find_iter(&page.source);
            let lists = lists.filter(|list| is_outside_fences(list.start()));
            ids.ids.extend(lists.filter_map(|list| id_in_attributes(list.as_str())).map(String::from));
        }
        for heading in headings(page).filter(|heading| !reads_attributes || heading.own_id.is_none()) {
            let mut text = heading.text + if reads_attributes { "" } else { heading.attributes };
            if self.has_extension("pymdownx.emoji") {
                text = regex!(r"\B:[a-z0-9_+-]+:\B").replace_all(&text, "").into();
            }
            match self.slug(&text) {
                Some(slug) if slug.is_empty() => {
                    ids.add("");
                    ids.add_numbered(slug, "_");
                }
                Some(slug) => ids.add_numbered(slug, "_"),
                None => ids.add_doubt("the config names its own function for ids"),
            }
        }
        ids.ids.remove("");
        ids.ids.extend(written.ids);
        // Python-Markdown needs no space after the `#`.
        for found in regex!(r"(?m)^#{1,6}[^#\s][^\n]*").find_iter(&page.source) {
            ids.ids.extend(self.slug(found.as_str()).filter(|_| is_outside_fences(found.start())));
        }
        if let Some((name, _)) =
            HEADING_MAKERS.iter().find(|(name, call)| self.has_extension(name) && page.source.contains(call))
        {
            ids.add_doubt(format!("{name} adds to the page"));
        }
        if page.source.contains(UNREAD_INCLUDE) {
            ids.add_doubt("the page includes a file that could not be read");
        }
        let is_blog = self.blog_folder().is_some_and(|blog| file == self.docs.join(blog).join("index.md"));
        if is_blog || page.source.contains("\ntemplate:") {
            ids.add_doubt("the page has a template of its own");
        }
        if self.doubt.is_some() || texts(&self.config["hooks"]).next().is_some() {
            ids.add_doubt("a plugin or hook may add to the page");
        }
        let tabs = self.extensions.get("pymdownx.tabbed").filter(|options| !options["slugify"].is_null());
        if tabs.is_some() && page.source.contains("=== ") {
            ids.add_doubt("the page's tabs have ids");
        }
        ids
    }

    fn navigation(&self, files: &FileTree) -> Option<Navigation> {
        let redirects = self.plugins.get("redirects").map(|options| &options["redirect_maps"]);
        let mut pending = Vec::from_iter(redirects.into_iter().chain([&self.config["nav"]]));
        let mut named = Vec::<&str>::new();
        while let Some(value) = pending.pop() {
            pending.extend(value.as_array().into_iter().flatten().chain(entries(value).map(|(_, inner)| inner)));
            named.extend(value.as_str().and_then(|path| path.split('#').next()));
        }
        named.retain(|path| is_markdown(Path::new(path)) && !path.contains([':', '*', '!']) && !path.starts_with('/'));
        let config = KIND.markers.iter().map(|name| self.layout.root.join(name)).find(|file| files.is_file(file))?;
        let text = files.text(&config)?;
        let entry = |span: std::ops::Range<usize>| NavigationEntry {
            target: paths::joined(&self.docs, &text[span.clone()]),
            span,
            may_be_supplied: self.doubt.is_some(),
        };
        let entries = spans_in_yaml(&text, &named.into_iter().collect()).into_iter().map(entry).collect();
        Some(Navigation { config, folder: self.docs.clone(), entries })
    }

    fn may_add_id(&self, id: &str) -> bool {
        ["__", "fn:", "fnref", "tag:", "mkdocs"].iter().any(|start| id.starts_with(start)) || id.ends_with("ModalLabel")
    }

    fn includes(&self, site: &SiteIndex, _page: &Path, file: &Path) -> Vec<PathBuf> {
        if !self.has_extension("pymdownx.snippets") {
            return Vec::new();
        }
        includes::files(&site.files, file, &|_, text| self.snippets(&site.files, text))
    }

    fn expand(&self, site: &SiteIndex, file: &Path) -> Option<String> {
        self.extensions.get("pymdownx.snippets")?;
        includes::expand(&site.files, file, &|_, text| self.snippets(&site.files, text))
    }
}

fn is_markdown(file: &Path) -> bool {
    file.extension().is_some_and(|extension| MARKDOWN_EXTENSIONS.iter().any(|known| extension == *known))
}

/// Reads a config, on top of the one that it inherits from.
fn read_config(files: &FileTree, file: &Path, depth: usize) -> Option<Value> {
    let own = config_data::read(files, file).filter(|_| depth < 8)?;
    let Some(parent) = own["INHERIT"].as_str() else { return Some(own) };
    let mut config = read_config(files, &paths::joined(paths::folder_of(file), parent), depth + 1)?;
    config_data::merge(&mut config, own);
    Some(config)
}

/// Reads plugins or extensions, which are a map, or a list of names and maps.
fn named_options(value: &Value, prefix: &str) -> FxHashMap<String, Value> {
    let maps = value.as_array().into_iter().flatten().chain([value]).flat_map(entries);
    let all = texts(value).map(|name| (name, &Value::Null)).chain(maps);
    all.map(|(name, options)| (name.trim_start_matches(prefix).into(), options.clone())).collect()
}

/// Reads a line of `exclude_docs`, which is written as in `.gitignore`.
fn exclusion(line: &str) -> Option<(GlobMatcher, bool)> {
    let line = line.split(" #").next()?.trim();
    let pattern = line.trim_start_matches('!').trim_end_matches('/');
    if pattern.is_empty() || pattern.starts_with('#') {
        return None;
    }
    let pattern = if pattern.contains('/') { pattern.trim_start_matches('/').into() } else { format!("**/{pattern}") };
    Some((GlobBuilder::new(&pattern).literal_separator(true).build().ok()?.compile_matcher(), !line.starts_with('!')))
}

/// Keeps what Python takes for letters, digits and spaces. A combining mark is none of them.
fn words_of(text: &str) -> Cow<'_, str> {
    regex!(r"[^\p{L}\p{N}\s_-]").replace_all(text, "")
}

/// Makes an id as Python-Markdown's `toc` does.
fn toc_slug(text: &str, separator: &str) -> String {
    let kept = words_of(text).trim().to_lowercase();
    let (mut slug, mut is_in_gap) = (String::new(), false);
    for character in kept.chars() {
        let is_gap = character.is_whitespace() || separator.contains(character);
        if !is_gap {
            slug.push(character);
        } else if !is_in_gap {
            slug += separator;
        }
        is_in_gap = is_gap;
    }
    slug
}

/// Makes an id as `pymdownx.slugs` does, before it changes the case.
fn pymdownx_slug(text: &str, separator: &str) -> String {
    let text = String::from_iter(regex!("</?[^>]*>").replace_all(text, "").trim().nfc());
    words_of(&text).replace(' ', separator)
}
