//! mdBook. Only the chapters in `SUMMARY.md` become pages, and a link's `.md` becomes `.html` whether or not it exists.
//!
//! This is what sitemend reads and knows of such a project:
//!
//! | topic | what holds |
//! | --- | --- |
//! | read from `book.toml` | `src`, `build-dir`, `site-url`, `smart-punctuation`, `[output.html.redirect]` |
//! | links | Only the chapters in `SUMMARY.md` are pages. A link to `README.md` is dead, as mdBook calls that page `index.html`: write `index.md`. |
//! | includes | `{{#include}}`, with lines and anchors |
//! | unverified | the theme's files; a link out of the book; a link from `/` without `site-url`; ids on a page that a preprocessor may add to |

use std::path::{Path, PathBuf};

use regex::regex;
use serde_json::Value;
use sitemend_page::{Dialect, MarkdownFlavor, Notation, Page, Syntax};
use url::Url;

use super::config_data::{self, entries, texts};
use super::file_tree::FileTree;
use super::generator::{Generator, GeneratorKind};
use super::includes::{self, IncludeDirective, IncludedPart, UNREAD_INCLUDE};
use super::links::{MissingTarget, Resolution, WrittenLink};
use super::page_ids::{PageIds, headings};
use super::paths;
use super::site_index::{ProjectLayout, RedirectTarget, SiteIndex, spell_file};

pub(super) const KIND: GeneratorKind = GeneratorKind {
    sources: &["src"],
    non_source_folders: &["book", "theme"],
    reads_top: false,
    reads_heading_ids: true,
    build: &["mdbook", "build"],
    open: Some(|files, root, config| Box::new(MdBook::open(files, root, config))),
    ..GeneratorKind::named("mdBook", &["book.toml"], &["book"])
};

struct MdBook {
    layout: ProjectLayout,
    summary: PathBuf,
    config: Value,
}

impl MdBook {
    fn open(files: &FileTree, root: &Path, file: &Path) -> Self {
        let config = config_data::read(files, file).unwrap_or_default();
        let sources = paths::joined(root, config["book"]["src"].as_str().unwrap_or("src"));
        let output = paths::joined(root, config["build"]["build-dir"].as_str().unwrap_or("book"));
        let has_other_outputs = entries(&config["output"]).count() > 1;
        let layout = ProjectLayout {
            sources: vec![sources.clone()],
            output: Some(if has_other_outputs { output.join("html") } else { output }),
            ..ProjectLayout::at(root).served_at(config["output"]["html"]["site-url"].as_str().unwrap_or_default())
        };
        Self { layout, summary: sources.join("SUMMARY.md"), config }
    }

    fn sources(&self) -> &Path {
        paths::folder_of(&self.summary)
    }

    fn html(&self) -> &Value {
        &self.config["output"]["html"]
    }

    fn address(&self, file: &Path) -> Option<String> {
        let path = paths::below(file, self.sources())?;
        let has_index = self.config["build"]["use-default-preprocessors"] != false
            || self.config["preprocessor"]["index"].is_object();
        Some(match paths::split_name(path) {
            (folder, stem, "md") if has_index && stem.eq_ignore_ascii_case("readme") => format!("/{folder}index.html"),
            (folder, stem, "md") => format!("/{folder}{stem}.html"),
            _ => format!("/{path}"),
        })
    }

    fn chapters(&self, files: &FileTree) -> Option<Vec<PathBuf>> {
        let url = Url::parse("https://site.invalid/").ok()?;
        let summary = Page::stored(url, files.text(&self.summary)?.to_string(), Syntax::Markdown).ok()?;
        let paths = summary.links.iter().map(|link| WrittenLink::of(&summary, link).path());
        Some(paths.map(|path| paths::joined(self.sources(), &*path)).filter(|file| files.is_file(file)).collect())
    }

    fn own_preprocessor(&self) -> Option<&str> {
        entries(&self.config["preprocessor"]).map(|(name, _)| name).find(|name| !matches!(*name, "index" | "links"))
    }
}

impl Generator for MdBook {
    fn layout(&self) -> &ProjectLayout {
        &self.layout
    }

    fn dialect(&self) -> Dialect {
        Dialect { flavor: MarkdownFlavor::MdBook, has_outside_definitions: self.own_preprocessor().is_some() }
    }

    fn publish(&self, site: &mut SiteIndex) {
        let chapters = self.chapters(&site.files).unwrap_or_default();
        for (chapter, address) in chapters.iter().filter_map(|chapter| Some((chapter, self.address(chapter)?))) {
            site.add_file(chapter, address);
        }
        let is_left_out = |path: &Path| path.ends_with(".git") || self.layout.output.as_deref() == Some(path);
        for file in site.files.files_below_except(self.sources(), &is_left_out) {
            match self.address(&file) {
                Some(address) if !is_markdown(&file) => site.add_file(&file, address),
                Some(address) if !site.is_published(&file) => site.add_draft(&file, address),
                _ => {}
            }
        }
        if let Some(first) = chapters.first() {
            site.add_file(first, "/index.html".into());
        }
        for (old, new) in entries(&self.html()["redirect"]).filter(|(old, _)| !old.contains('#')) {
            let (old, new) = (paths::joined_address("/", old), WrittenLink::markdown(new.as_str().unwrap_or_default()));
            let address = || RedirectTarget::Address(paths::joined_address(&old, &new.path()));
            site.add_redirect(&old, if new.is_absolute() { RedirectTarget::Outside } else { address() });
        }
        for address in ["/404.html", "/toc.html"] {
            site.add_generated(address);
        }
        if self.html()["print"]["enable"] != false {
            site.add_generated("/print.html");
        }
    }

    fn resolve(&self, site: &SiteIndex, from: &Path, link: &WrittenLink) -> Resolution {
        let path = link.path();
        if link.notation != Notation::Address || path.is_empty() {
            return site.resolve_as_written(from, link);
        }
        let file = paths::linked_file(self.sources(), from, &path);
        if from == self.summary {
            return site.resolve_on_disk(file);
        }
        let converted = regex!(r"\.md($|[#?])").replace(link.text, ".html$1");
        match site.resolve_in_browser(from, &WrittenLink { text: &converted, ..*link }) {
            Resolution::Dead(MissingTarget { correction: Some(_), .. }) => {
                let correction = Some(self.layout.with_base(link.text));
                Resolution::Dead(MissingTarget { correction, ..MissingTarget::default() })
            }
            Resolution::Dead(_) if path.starts_with('/') && self.html()["site-url"].is_null() => {
                Resolution::Unverified("book.toml has no site-url to say where a link that starts with / begins".into())
            }
            Resolution::Dead(missing)
                if !path.starts_with('/') && !matches!(paths::split_name(&path).2, "" | "html") =>
            {
                // mdBook makes index.html of a README.md, and still turns a link to it into README.html.
                let is_readme = site.is_published(&file);
                let correction = is_readme.then(|| regex!(r"(?i)readme\.md").replace(link.text, "index.md").into());
                Resolution::Dead(MissingTarget { file: Some(file), correction, ..missing })
            }
            resolution => resolution,
        }
    }

    fn may_supply(&self, site: &SiteIndex, missing: &MissingTarget) -> Option<String> {
        let address = missing.address.as_deref()?;
        let theme = regex!(r"^/(?:(?:css|fonts|FontAwesome|theme)/|favicon[^/]*$|[^/]+\.(?:js|css|json)$)");
        let added = texts(&self.html()["additional-css"]).chain(texts(&self.html()["additional-js"]));
        if theme.is_match(address) || added.into_iter().any(|file| paths::joined_address("/", file) == address) {
            return Some("the theme may supply it".into());
        }
        let source = paths::joined(self.sources(), &address[1..]).with_extension("md");
        let preprocessor = self.own_preprocessor().filter(|_| site.files.is_file(&source));
        preprocessor.map(|name| format!("it is not in SUMMARY.md, but the preprocessor {name} may add it"))
    }

    fn spell(&self, site: &SiteIndex, from: &Path, old: &WrittenLink, file: &Path) -> Option<String> {
        if old.notation != Notation::Address || from == self.summary {
            return spell_file(self.sources(), from, old, file);
        }
        let (address, old_path) = (site.address_of(file)?, old.path());
        if matches!(paths::split_name(&old_path), (_, "" | "." | "..", _) | (_, _, "")) && !old_path.is_empty() {
            return site.spell_for_browser(from, old, address.strip_suffix("index.html").unwrap_or(address));
        }
        let path = site.spell_for_browser(from, old, address)?;
        let names_source = is_markdown(file) && !old_path.ends_with(".html");
        Some(if names_source { format!("{}.md", path.strip_suffix(".html")?) } else { path })
    }

    fn ids(&self, site: &SiteIndex, file: &Path, page: &Page) -> PageIds {
        let smart =
            [&self.html()["smart-punctuation"], &self.html()["curly-quotes"]].into_iter().find_map(Value::as_bool);
        let mut ids = PageIds::of_whole_headings(page, |heading| {
            let text = if smart == Some(false) { heading.text.clone() } else { heading.text_without_dashes() };
            let words = text.trim().to_lowercase().replace(char::is_whitespace, "-");
            words.chars().filter(|c| c.is_alphanumeric() || matches!(c, '-' | '_')).collect()
        });
        ids.ids.remove("");
        if smart.is_none() && headings(page).any(|heading| heading.text != heading.text_without_dashes()) {
            ids.add_doubt("versions of mdBook differ in the id of one of the page's headings");
        }
        if regex!(r"(?m)^ *: |<h[1-6]>").is_match(&page.source) {
            ids.add_doubt("some versions of mdBook give ids to definitions and to headings in HTML");
        }
        if page.source.contains(UNREAD_INCLUDE) {
            ids.add_doubt("the page includes a file that could not be read");
        }
        let may_be_preprocessed = || regex!(r"\{\{|<!--|(?:```|~~~)admonish|(?m)^r\[").is_match(&page.source);
        if let Some(name) = self.own_preprocessor().filter(|_| may_be_preprocessed()) {
            ids.add_doubt(format!("the preprocessor {name} may add to the page"));
        }
        let moved = entries(&self.html()["redirect"]).filter_map(|(old, _)| old.split_once('#'));
        let is_this_page =
            |old: &str| site.address_of(file).map(|address| &address[1..]) == Some(old.trim_start_matches('/'));
        if moved.into_iter().any(|(old, _)| is_this_page(old)) {
            ids.add_doubt("book.toml redirects some of the page's fragments");
        }
        ids
    }

    fn may_add_id(&self, id: &str) -> bool {
        // Before 0.5, mdBook put only ASCII letters in lower case.
        let is_old = id.chars().any(|c| !c.is_ascii() && c.is_uppercase());
        is_old || id == "content" || ["footnote-", "fr-", "mdbook-"].iter().any(|start| id.starts_with(start))
    }

    fn includes(&self, site: &SiteIndex, _page: &Path, file: &Path) -> Vec<PathBuf> {
        includes::files(&site.files, file, &find_includes)
    }

    fn expand(&self, site: &SiteIndex, file: &Path) -> Option<String> {
        includes::expand(&site.files, file, &find_includes)
    }
}

fn is_markdown(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension == "md")
}

fn find_includes(file: &Path, text: &str) -> Vec<IncludeDirective> {
    let directive = |found: regex::Captures| {
        let span = found.get(0).filter(|whole| !whole.as_str().starts_with('\\'))?.range();
        let (name, part) = found[1].split_once(':').unwrap_or((&found[1], ":"));
        let marker = |word| format!(r"{word}:\s*{}(?:[^\w-]|$)", regex::escape(part));
        let anchored = || IncludedPart::Between(marker("ANCHOR"), marker("ANCHOR_END"));
        let part = IncludedPart::of_lines(part, false).unwrap_or_else(anchored);
        Some(IncludeDirective { span, file: Some(paths::joined(paths::folder_of(file), name)), part })
    };
    regex!(r"\\?\{\{\s*#include\s+([^\s}]+)[^}\n]*\}\}").captures_iter(text).filter_map(directive).collect()
}
