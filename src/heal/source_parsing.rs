//! Parses stored documents and source files the way that the site will show them.

use std::collections::BTreeMap;
use std::path::Path;

use sitemend_config::Config;
use sitemend_config::blocking_task::run_blocking;
use sitemend_page::editable_content::{EditableContent, ThemeWrapper};
use sitemend_page::{Page, Syntax, UnreadablePage};
use sitemend_stores::files::{FileStore, SourceFormat};
use url::Url;

const TEMPLATE_EXTENSIONS: [&str; 24] = [
    "astro",
    "cshtml",
    "ejs",
    "erb",
    "gohtml",
    "handlebars",
    "hbs",
    "j2",
    "jinja",
    "jinja2",
    "jsx",
    "liquid",
    "mustache",
    "njk",
    "nunjucks",
    "php",
    "svelte",
    "tera",
    "tmpl",
    "tpl",
    "tsx",
    "twig",
    "vue",
    "webc",
];

/// The elements that the theme puts around a document, so that a selector such as `main p` matches its source too.
#[derive(Default)]
pub(crate) struct ThemeFrame(Vec<ThemeWrapper>);

impl ThemeFrame {
    pub(crate) fn of(public: &Page, config: &Config) -> Self {
        Self(EditableContent::of(public, config.rules.content.as_ref()).theme_wrappers())
    }

    /// Parses a document's source inside the frame.
    pub(crate) fn parse(&self, url: &Url, source: &str, syntax: Syntax) -> Result<Page, UnreadablePage> {
        Page::stored(url.clone(), source.into(), syntax)?.with_settings(&self.0)
    }
}

/// Returns the address of the page that each source file below `root` makes, by the file's path from `top`.
pub(crate) async fn page_addresses(top: &Path, root: &Path, site: &Url) -> BTreeMap<String, Url> {
    let files = FileStore::at(root.into(), site.clone());
    let found = run_blocking(move || anyhow::Ok(files.addresses()?)).await.into_iter().flatten();
    found.filter_map(|(file, url)| Some((file.strip_prefix(top).ok()?.to_str()?.into(), url))).collect()
}

/// Returns the syntax in which the file's links can be read, if any. A template is read as the HTML that it mostly is.
pub(crate) fn syntax_of(file: &Path) -> Option<Syntax> {
    SourceFormat::of(file).and_then(SourceFormat::syntax).or_else(|| is_template(file).then_some(Syntax::Html))
}

/// Whether the file's text is mostly code, even where it makes a page of its own.
pub(crate) fn is_template(file: &Path) -> bool {
    let ending = file.extension().and_then(|ending| ending.to_str()).unwrap_or_default();
    TEMPLATE_EXTENSIONS.iter().any(|template| ending.eq_ignore_ascii_case(template))
}
