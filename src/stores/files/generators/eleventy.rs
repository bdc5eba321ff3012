//! Eleventy.
//!
//! Its config is a function, so what it copies and which plugins it adds is read from the calls in that function and in
//! the files that it imports. Links are left to the browser, unless one of Eleventy's own plugins converts them.
//!
//! This is what sitemend reads and knows of such a project:
//!
//! | topic | what holds |
//! | --- | --- |
//! | read from the config | `dir`, `pathPrefix`, `addPassthroughCopy`, and whether it uses `HtmlBasePlugin`, `InputPathToUrlTransformPlugin` or `IdAttributePlugin` |
//! | addresses | `permalink` in front matter and in template and directory data, with `page.fileSlug`, `page.filePathStem` and `slugify` |
//! | unverified | pagination, and what starts like a permalink that has other code in it; ids with a Markdown library of your own; every missing file that is no page, if the config imports an unknown package |
//!
//! A project without a config file is not recognised.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use regex::{Captures, regex};
use rustc_hash::FxHashMap;
use sitemend_page::front_matter::FrontMatter;
use sitemend_page::{Dialect, MarkdownFlavor, Notation, Page};
use unicode_normalization::UnicodeNormalization;

use super::computed_pages::ComputedPages;
use super::file_tree::FileTree;
use super::generator::{Generator, GeneratorKind};
use super::links::{MissingTarget, Resolution, WrittenLink};
use super::liquid::{self, LayoutIds};
use super::node_projects::{COMPUTED_CONFIG, glob_set, is_media, is_page_address, unless_base_is_unknown};
use super::page_ids::{PageIds, headings};
use super::paths;
use super::script_config::{ScriptConfig, ScriptValue};
use super::site_index::{ProjectLayout, SiteIndex, spell_file};

pub(super) const KIND: GeneratorKind = GeneratorKind {
    sources: &["src", "content"],
    non_source_folders: &["_site", "dist", "_includes"],
    build: &["npx", "@11ty/eleventy"],
    open: Some(|files, root, config| Box::new(Eleventy::open(files, root, config))),
    ..GeneratorKind::named("Eleventy", &CONFIG_FILES, &["_site", "dist"])
};

const CONFIG_FILES: [&str; 5] =
    [".eleventy.js", "eleventy.config.js", "eleventy.config.mjs", "eleventy.config.cjs", "eleventy.config.ts"];
const TEMPLATE_EXTENSIONS: &str = "md html liquid njk webc hbs mustache ejs haml pug mdx";
const DATA_ENDINGS: [&str; 5] = ["11tydata.js", "11tydata.mjs", "11tydata.cjs", "11tydata.json", "json"];

struct Eleventy {
    layout: ProjectLayout,
    input: PathBuf,
    /// The folders of layouts and includes, and of data.
    layouts: Vec<PathBuf>,
    data: PathBuf,
    /// What is copied as it is, and where to if the config says.
    copies: Vec<(String, Option<String>)>,
    /// The addresses that plugins are told to write.
    feeds: Vec<String>,
    knows_base: bool,
    adds_base: bool,
    converts_paths: bool,
    converts_images: bool,
    /// Whether headings get ids, if that and their form are known.
    makes_ids: Option<bool>,
    /// The reasons why any page may exist, and why any other file may.
    page_doubt: Option<String>,
    file_doubt: Option<String>,
    layout_ids: OnceLock<LayoutIds>,
    computed: ComputedPages,
}

/// What the front matter or a data file says of a page's address.
#[derive(Clone, Default)]
struct AddressData {
    permalink: Option<ScriptValue>,
    is_paginated: bool,
}

impl AddressData {
    fn of(data: &ScriptValue) -> Self {
        let permalinks = [data.get("eleventyComputed").get("permalink"), data.get("permalink")];
        Self {
            permalink: permalinks.into_iter().find(|value| value.is_set()).cloned(),
            is_paginated: data.get("pagination").is_set(),
        }
    }

    fn or(self, other: Self) -> Self {
        Self { permalink: self.permalink.or(other.permalink), is_paginated: self.is_paginated || other.is_paginated }
    }
}

impl Eleventy {
    fn open(files: &FileTree, root: &Path, file: &Path) -> Self {
        let script = ScriptConfig::open(files, file);
        let config = Some(script.constant("config"))
            .filter(|named| named.get("dir").is_set() || named.get("pathPrefix").is_set());
        let config = config.unwrap_or_else(|| script.settings());
        let scripts = script.with_imported_files();
        let calls = |method| scripts.iter().flat_map(|script| script.calls(method)).collect::<Vec<_>>();
        let mentions = |names: &[&str]| scripts.iter().any(|script| names.iter().any(|name| script.mentions(name)));
        let commands = files.text(&root.join("package.json")).unwrap_or_default();
        let flags = regex!(r"--(input|output)[= ]([\w./-]+)").captures_iter(&commands);
        let flags: FxHashMap<&str, &str> =
            flags.map(|flag| flag.extract().1).map(|[name, value]| (name, value)).collect();
        let folder = |key: &str, setter, default: &str| {
            let set = calls(setter).pop().and_then(|mut arguments| arguments.pop());
            let named = set.as_ref().unwrap_or(config.get("dir").get(key)).text_or(default);
            flags.get(key).copied().or(named).map(String::from)
        };
        let input_name = folder("input", "setInputDirectory", ".");
        let input = paths::joined(root, input_name.as_deref().unwrap_or("."));
        let inner =
            |key, setter, default: &str| paths::joined(&input, folder(key, setter, default).unwrap_or(default.into()));
        let layouts = vec![
            inner("includes", "setIncludesDirectory", "_includes"),
            inner("layouts", "setLayoutsDirectory", "_includes"),
        ];
        let data = inner("data", "setDataDirectory", "_data");
        let base = config.get("pathPrefix").text_or("/");
        let layout = ProjectLayout {
            sources: vec![input.clone()],
            output: folder("output", "setOutputDirectory", "_site").map(|name| paths::joined(root, name)),
            ..ProjectLayout::at(root).served_at(&paths::joined_address("/", base.unwrap_or("/")))
        };

        let (mut copies, mut knows_copies) = (Vec::new(), true);
        for arguments in calls("addPassthroughCopy") {
            match arguments.first() {
                Some(ScriptValue::Text(from)) => copies.push((from.clone(), None)),
                Some(ScriptValue::Object { entries, is_open: false })
                    if entries.iter().all(|(_, to)| to.text().is_some()) =>
                {
                    copies.extend(entries.iter().map(|(from, to)| (from.clone(), to.text().map(String::from))));
                }
                _ => knows_copies = false,
            }
        }
        let formats = calls("setTemplateFormats").concat().into_iter().chain(calls("addTemplateFormats").concat());
        for list in formats.chain([config.get("templateFormats").clone()]) {
            // A format without an engine is copied.
            let names =
                list.items().iter().filter_map(ScriptValue::text).flat_map(|names| names.split(',')).map(str::trim);
            let copied = names.filter(|name| !is_template(&format!("a.{name}")));
            copies.extend(copied.map(|name| (format!("{}/**/*.{name}", input_name.as_deref().unwrap_or(".")), None)));
        }
        let options = calls("addPlugin").into_iter().filter_map(|mut arguments| arguments.pop());
        let feeds = options.filter_map(|options| options.get("outputPath").text().map(String::from)).collect();

        let is_known = regex!(
            r"^(?:@11ty/eleventy(?:$|-(?:navigation|img|fetch|plugin-(?:rss|syntaxhighlight|bundle))$)|node:|fs$|path$|luxon$|zod|markdown-it)"
        );
        let packages: Vec<&str> = scripts.iter().flat_map(ScriptConfig::packages).collect();
        let unknown = packages.iter().find(|package| !is_known.is_match(package));
        let sets_permalinks = calls("addGlobalData").iter().any(|arguments| {
            arguments
                .first()
                .and_then(ScriptValue::text)
                .is_none_or(|key| key.starts_with("eleventyComputed") || key == "permalink")
        });
        let is_global =
            |file: &PathBuf| file.file_stem().is_some_and(|stem| stem == "permalink" || stem == "eleventyComputed");
        let names_permalink = |file: &PathBuf| {
            is_global(file)
                && (file.ends_with("permalink.js") || files.text(file).is_some_and(|text| text.contains("permalink")))
        };
        let layout_files = layouts.iter().flat_map(|folder| files.files_below(folder));
        let is_computed = input_name.is_none()
            || sets_permalinks
            || files.children(&data).iter().any(names_permalink)
            || layout_files.into_iter().any(|file| files.front_matter(&file).get("permalink").is_some())
            || mentions(&[
                "addTemplate",
                "addUrlTransform",
                "addDataExtension",
                "setDataFileSuffixes",
                "setDataFileBaseName",
            ]);
        let page_doubt = is_computed.then(|| COMPUTED_CONFIG.to_string());
        let writes_files =
            !knows_copies || mentions(&["addExtension", "eleventy.after", "eleventy.before", "afterBuild"]);
        let file_doubt = (unknown.map(|package| format!("the package {package} may supply it")))
            .or_else(|| (writes_files || input_name.is_none()).then(|| "the config's code may supply it".into()));
        let changes_markdown =
            unknown.is_some() || mentions(&["setLibrary", "amendLibrary", "addTransform", "slugify"]);
        Self {
            knows_base: base.is_some() && !commands.contains("--pathprefix"),
            adds_base: mentions(&["HtmlBasePlugin", "EleventyHtmlBasePlugin"]),
            converts_paths: mentions(&["InputPathToUrlTransformPlugin"]),
            converts_images: mentions(&["eleventyImageTransformPlugin", "html-relative"]),
            makes_ids: (!changes_markdown).then(|| mentions(&["IdAttributePlugin"])),
            layout_ids: OnceLock::new(),
            computed: ComputedPages::default(),
            layout,
            input,
            layouts,
            data,
            copies,
            feeds,
            page_doubt,
            file_doubt,
        }
    }

    fn is_left_out(&self, path: &Path) -> bool {
        let is_hidden =
            path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".") || name == "node_modules");
        let is_special =
            self.layouts.iter().chain([&self.data]).chain(&self.layout.output).any(|folder| folder == path);
        is_hidden || is_special && path != self.input
    }

    /// Gathers what a page's front matter, its own data file and those of its folders say, the nearest first.
    fn address_data(
        &self,
        files: &FileTree,
        file: &Path,
        of_folders: &mut FxHashMap<PathBuf, AddressData>,
    ) -> AddressData {
        let in_files = |start: PathBuf| {
            let named = DATA_ENDINGS.iter().map(|ending| PathBuf::from(format!("{}.{ending}", start.display())));
            let all = named
                .filter(|file| files.is_file(file))
                .map(|file| AddressData::of(&ScriptConfig::open(files, &file).settings()));
            all.fold(AddressData::default(), AddressData::or)
        };
        let mut data = own_address_data(files, file).or(in_files(file.with_extension("")));
        for folder in file.ancestors().skip(1).take_while(|folder| folder.starts_with(&self.input)) {
            let read = || in_files(folder.join(folder.file_name().unwrap_or_default()));
            data = data.or(of_folders.entry(folder.into()).or_insert_with(read).clone());
        }
        data
    }

    fn publish_copy(&self, site: &mut SiteIndex, from: &str, to: Option<&str>) -> Option<String> {
        let fixed = from.find(['*', '{', '(', '[']).map_or(from, |at| paths::split_name(&from[..at]).0);
        let top = paths::joined(&self.layout.root, fixed.trim_start_matches('/'));
        let own =
            |file: &Path| paths::below(file, &self.input).or(paths::below(file, &self.layout.root)).map(String::from);
        let pattern = glob_set(&[from.trim_start_matches('/')]).filter(|_| fixed != from);
        if !site.files.exists(&top) || fixed != from && pattern.is_none() {
            // It is installed or built first.
            return Some(paths::joined_address("/", &to.map(String::from).or_else(|| own(&top))?));
        }
        let is_left_out = |path: &Path| {
            path.ends_with("node_modules") || path.ends_with(".git") || self.layout.output.as_deref() == Some(path)
        };
        let files = if site.files.is_file(&top) {
            vec![top.clone()]
        } else {
            site.files.files_below_except(&top, &is_left_out)
        };
        for file in files {
            let address = match (to, &pattern) {
                (_, Some(pattern))
                    if !paths::below(&file, &self.layout.root).is_some_and(|path| pattern.is_match(path)) =>
                {
                    continue;
                }
                (None, _) => own(&file)?,
                (Some(to), None) if file != top => format!("{to}/{}", paths::below(&file, &top)?),
                (Some(to), None) if !to.ends_with('/') && to != "." => to.into(),
                (Some(to), _) => format!("{to}/{}", file.file_name()?.to_str()?),
            };
            site.add_file(&file, paths::joined_address("/", &address));
        }
        None
    }

    /// Finds the source that a link names, as the plugin for input paths does.
    fn linked_source(&self, site: &SiteIndex, from: &Path, path: &str) -> Option<PathBuf> {
        let tops = [&self.layout.root, &self.input].map(|top| paths::joined(top, path.trim_start_matches('/')));
        tops.into_iter().chain([paths::linked_file(&self.input, from, path)]).find(|file| site.files.is_file(file))
    }
}

impl Generator for Eleventy {
    fn layout(&self) -> &ProjectLayout {
        &self.layout
    }

    fn reads(&self, file: &Path) -> bool {
        // The project's own README is for the repository's readers, even where it becomes a page too.
        let is_about_project = paths::folder_of(file) == self.layout.root
            && file.file_stem().and_then(|stem| stem.to_str()).is_some_and(|stem| regex!("^[A-Z_]+$").is_match(stem));
        let mut within = file.ancestors().take_while(|path| *path != self.input);
        file.starts_with(&self.input)
            && !is_about_project
            && !within.any(|path| self.is_left_out(path) && !self.layouts.iter().any(|folder| folder == path))
    }

    fn dialect(&self) -> Dialect {
        Dialect { flavor: MarkdownFlavor::Liquid, has_outside_definitions: true }
    }

    fn publish(&self, site: &mut SiteIndex) {
        let (mut computed, mut of_folders) = (Vec::new(), FxHashMap::default());
        for (from, to) in &self.copies {
            computed.extend(
                self.publish_copy(site, from, to.as_deref()).map(|start| (start, format!("the copy of {from}"))),
            );
        }
        for file in site.files.files_below_except(&self.input, &|path| self.is_left_out(path)) {
            let Some(path) = paths::below(&file, &self.input).filter(|path| is_template(path)) else { continue };
            let data = self.address_data(&site.files, &file, &mut of_folders);
            let address = match &data.permalink {
                None if self.page_doubt.is_some() => continue,
                None => usual_address(path),
                Some(ScriptValue::Flag(false)) => continue,
                Some(ScriptValue::Text(template)) => filled(template, path, &site.files.front_matter(&file)),
                Some(_) => "\0".into(),
            };
            let address = paths::joined_address("/", &address);
            let start = address.split('\0').next().unwrap_or_default();
            if start != address || data.is_paginated {
                computed.push((start.to_string(), path.to_string()));
            }
            if start == address {
                site.add_file(
                    &file,
                    address
                        .strip_suffix("index.html")
                        .filter(|folder| folder.ends_with('/'))
                        .unwrap_or(&address)
                        .into(),
                );
            }
        }
        for feed in &self.feeds {
            site.add_generated(&paths::joined_address("/", feed));
        }
        self.computed.set(computed);
        self.layout_ids.get_or_init(|| LayoutIds::of_folders(&site.files, &self.layouts));
    }

    fn resolve(&self, site: &SiteIndex, from: &Path, link: &WrittenLink) -> Resolution {
        if let Some(resolution) = liquid::resolve_templated(site, link) {
            return resolution;
        }
        let path = link.path();

        if link.notation != Notation::Address {
            return Resolution::Unverified("only the config's code knows this tag".into());
        }
        let is_converted = self.converts_paths && is_template(&path) || self.converts_images && is_media(&path);
        if let Some(file) = self.linked_source(site, from, &path).filter(|_| is_converted) {
            return Resolution::to_file(file, link);
        }
        let file = paths::linked_file(&self.input, from, &path);
        let resolution = match self.adds_base && path.starts_with('/') {
            true => site.resolve_below_base(link),
            false => unless_base_is_unknown(self.knows_base, link, site.resolve_in_browser(from, link)),
        };
        match resolution {
            Resolution::Dead(_) if path.ends_with(".md") && site.files.is_file(&file) && self.makes_ids.is_none() => {
                Resolution::Unverified("a plugin may rewrite the link".into())
            }
            Resolution::Dead(missing) if is_converted && !path.ends_with(".html") => {
                Resolution::Dead(MissingTarget { file: Some(file), ..missing })
            }
            resolution => resolution,
        }
    }

    fn may_supply(&self, _site: &SiteIndex, missing: &MissingTarget) -> Option<String> {
        let address = missing.address.as_deref()?;
        if missing.file.is_some() && !is_media(address) {
            return None;
        }
        let doubt = if is_page_address(address) { &self.page_doubt } else { &self.file_doubt };
        doubt.clone().or_else(|| self.computed.may_supply(address).filter(|_| missing.file.is_none()))
    }

    fn spell(&self, site: &SiteIndex, from: &Path, old: &WrittenLink, file: &Path) -> Option<String> {
        if old.text.starts_with("{{") {
            return liquid::spell_templated(site, old, file);
        }
        let path = old.path();
        let names_source =
            is_template(&path) && !path.ends_with(".html") || is_media(&path) && site.address_of(file).is_none();
        if names_source {
            spell_file(&self.input, from, old, file)
        } else if self.adds_base && path.starts_with('/') {
            site.spell_below_base(old, file)
        } else {
            site.spell_for_browser(from, old, site.address_of(file)?)
        }
    }

    fn ids(&self, site: &SiteIndex, file: &Path, page: &Page) -> PageIds {
        let mut ids = PageIds::written_in(page);
        let in_html = page
            .elements_named(&["h1", "h2", "h3", "h4", "h5", "h6"])
            .filter(|heading| !heading.start_tag().is_empty());
        let texts = headings(page)
            .map(|heading| heading.text + heading.attributes)
            .chain(in_html.map(|heading| heading.text().to_string()));
        let mut counts = FxHashMap::<String, usize>::default();
        for text in texts.filter(|_| self.makes_ids == Some(true)) {
            let Some(id) = slugify(&text) else {
                ids.add_doubt("a heading has letters that Eleventy spells in its own way");
                continue;
            };
            let count = counts.entry(id.clone()).and_modify(|count| *count += 1).or_insert(1);
            ids.add(if *count == 1 { id.clone() } else { format!("{id}-{count}") });
        }
        if self.makes_ids.is_none() {
            ids.add_doubt("the config's code may give headings their ids");
        }
        if let Some(layouts) = self.layout_ids.get() {
            layouts.add_doubts(&mut ids, &site.files, file, page);
        }
        ids
    }

    fn may_add_id(&self, id: &str) -> bool {
        self.layout_ids.get().is_some_and(|ids| ids.written.contains(id))
    }
}

fn is_template(path: &str) -> bool {
    regex!(r"\.11ty\.[cm]?[jt]sx?$").is_match(path)
        || TEMPLATE_EXTENSIONS.split(' ').any(|known| known == paths::split_name(path).2)
}

/// Reads a template's own word on its address. In JavaScript, only a plain text counts.
fn own_address_data(files: &FileTree, file: &Path) -> AddressData {
    let text = files.text(file).unwrap_or_default();
    let is_script = file.to_string_lossy().contains(".11ty.");
    let header = regex!(r"(?s)^---(\w*)(.*?)\n---").captures(&text).map(|found| found.extract().1);
    let [language, header] = if is_script { ["js", &*text] } else { header.unwrap_or_default() };
    let plain = regex!(r#"\bpermalink["']?\s*[:=]\s*(?:["']([^"'\n]*)["']|(false))\s*(?:[,;}\n]|$)"#);
    let permalink = match (files.front_matter(file).get("permalink"), plain.captures(header)) {
        _ if header.matches("permalink").count() > 1 => Some(ScriptValue::Code),
        (Some("false"), _) if language.is_empty() => Some(ScriptValue::Flag(false)),
        (Some(template), _) if language.is_empty() => Some(ScriptValue::Text(template.into())),
        (_, Some(found)) => {
            Some(found.get(1).map_or(ScriptValue::Flag(false), |text| ScriptValue::Text(text.as_str().into())))
        }
        _ => regex!(r"\bpermalink\b\W?\s*[:=(]").is_match(header).then_some(ScriptValue::Code),
    };
    AddressData { permalink, is_paginated: regex!(r"\bpagination\W?\s*[:=]").is_match(header) }
}

fn usual_address(path: &str) -> String {
    let (folder, stem, _) = paths::split_name(path);
    let stem = stem.trim_end_matches(".11ty");
    if stem == "index" || folder.rsplit('/').nth(1) == Some(stem) {
        format!("/{folder}")
    } else {
        format!("/{folder}{stem}/")
    }
}

/// Fills in a permalink. A NUL stands for each part that only the build knows.
fn filled(template: &str, path: &str, matter: &FrontMatter) -> String {
    let (folder, stem, _) = paths::split_name(path);
    let undated = |name: &str| regex!(r"^.*?\d{4}-\d\d-\d\d-").replace(name, "").to_string();
    let value = |code: &str| {
        let (name, filter) = code.split_once('|').map_or((code, ""), |(name, filter)| (name.trim(), filter.trim()));
        let value = match name {
            "page.fileSlug" if stem == "index" => undated(folder.rsplit('/').nth(1).unwrap_or_default()),
            "page.fileSlug" => undated(stem),
            "page.filePathStem" => format!("/{folder}{}", undated(stem)),
            key => matter.get(key)?.into(),
        };
        if filter == "slugify" { slugify(&value) } else { filter.is_empty().then_some(value) }
    };
    let code = regex!(r"(?s)\{\{-?\s*(.*?)\s*-?\}\}|\{%.*");
    code.replace_all(template, |found: &Captures| {
        found.get(1).and_then(|code| value(code.as_str())).unwrap_or("\0".into())
    })
    .into()
}

/// Makes a slug as the filter `slugify` does, unless the text has letters that it spells with others.
fn slugify(text: &str) -> Option<String> {
    let is_respelt = |c: char| !c.is_ascii() && !"áàâãçéèêëíìîïñóòôõúùûÁÀÂÇÉÈÊÍÓÚ“”‘’–—…".contains(c);
    if text.contains(is_respelt) {
        return None;
    }
    let plain = String::from_iter(text.nfd().filter(|c| !matches!(c, '\u{300}'..='\u{36f}')))
        .replace('&', " and ")
        .to_lowercase();
    let plain = regex!(r"([a-z0-9])['’]([ts])(\s|$)").replace_all(&plain, "$1$2$3");
    Some(
        plain.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-"),
    )
}
