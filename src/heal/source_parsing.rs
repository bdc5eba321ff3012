//! Parses stored documents and source files the way that the site will show them.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use sitemend_config::Config;
use sitemend_config::blocking_task::run_blocking;
use sitemend_config::cms::CmsConfig;
use sitemend_page::editable_content::{EditableContent, ThemeWrapper};
use sitemend_page::{Page, Syntax, UnreadablePage};
use sitemend_stores::StoredDocument;
use sitemend_stores::files::{FileStore, SourceFormat};
use url::Url;

use crate::generator_links::{BuiltLinks, GeneratorLinks};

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
pub(crate) struct ThemeFrame {
    wrappers: Vec<ThemeWrapper>,
    /// What the public page links to, which tells what its generator made of a source's links.
    built: Option<Arc<BuiltLinks>>,
}

impl ThemeFrame {
    pub(crate) fn of(public: &Page, config: &Config) -> Self {
        let wrappers = EditableContent::of(public, config.rules.content.as_ref()).theme_wrappers();
        Self { wrappers, ..Self::for_links(public, config) }
    }

    /// Returns a frame without the theme's elements, for a caller who only looks for links and texts.
    pub(crate) fn for_links(public: &Page, config: &Config) -> Self {
        let has_files = matches!(config.cms, Some(CmsConfig::Files(_) | CmsConfig::Git(_)));
        Self { wrappers: Vec::new(), built: has_files.then(|| Arc::new(BuiltLinks::of(public, config.url()))) }
    }

    /// Parses a text of a stored document, whose links then have the addresses that the public page gives them.
    pub(crate) fn parse_as(&self, document: &StoredDocument, url: &Url, text: &str) -> Result<Page, UnreadablePage> {
        let Some((file, built)) = document.origin.as_ref().zip(self.built.as_ref()) else {
            return self.parse(url, text, document.syntax);
        };
        let page = Page::stored_in(url.clone(), text.into(), document.syntax, file.project.dialect())?;
        Ok(page.with_settings(&self.wrappers)?.resolved_by(Arc::new(GeneratorLinks::new(
            file.clone(),
            url,
            built.clone(),
        ))))
    }

    /// Parses a document's source inside the frame.
    pub(crate) fn parse(&self, url: &Url, source: &str, syntax: Syntax) -> Result<Page, UnreadablePage> {
        Page::stored(url.clone(), source.into(), syntax)?.with_settings(&self.wrappers)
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
