//! A draft that has been read and parsed.

use std::path::PathBuf;

use anyhow::Result;
use sitemend_page::editable_content::ThemeWrapper;
use sitemend_page::{Page, Syntax};
use sitemend_stores::files::SourceFile;
use url::Url;

pub(super) struct Draft {
    pub name: String,
    /// The file that was read, or None for stdin.
    pub path: Option<PathBuf>,
    /// The file, or the one that stdin stands for.
    pub named_path: Option<PathBuf>,
    /// The folder in which relative links to other files start.
    pub folder: Option<PathBuf>,
    pub source: SourceFile,
    pub page: Page,
    /// Whether the page's address is certain, and not a guess from the file's name.
    pub has_certain_url: bool,
    /// Whether `--url` gave this one draft its address, which says that it is meant for the site.
    pub has_given_url: bool,
}

impl Draft {
    /// Parses the draft with another text.
    pub(super) fn with_text(&self, text: String) -> Result<Page> {
        parse_draft(self.page.url.clone(), text, self.page.syntax)
    }
}

pub(crate) fn parse_draft(url: Url, text: String, syntax: Syntax) -> Result<Page> {
    Ok(Page::stored(url, text, syntax)?.wrapped_in(&ThemeWrapper::defaults())?)
}
