//! A draft that has been read and parsed.

use std::path::PathBuf;

use anyhow::Result;
use sitemend_base::stop_flag::StopFlag;
use sitemend_page::editable_content::ThemeWrapper;
use sitemend_page::{Dialect, Page, Syntax};
use sitemend_stores::files::SourceFile;
use url::Url;

pub(super) struct Draft {
    pub name: String,
    /// The file that was read, or None for stdin.
    pub path: Option<PathBuf>,
    /// The absolute path of the file, or of the one that stdin stands for.
    pub named_path: Option<PathBuf>,
    pub source: SourceFile,
    /// The draft as it reads now, with any edits that are not saved yet.
    pub page: Page,
    /// Whether the page's address is certain, and not a guess from the file's name.
    pub has_certain_url: bool,
    /// Whether `--url` gave this one draft its address, which says that it is meant for the site.
    pub has_given_url: bool,
    /// Whether nobody named the file, so that only the links which the uncommitted changes break are judged.
    pub is_bystander: bool,
}

impl Draft {
    /// Parses the draft with another text.
    pub(super) fn with_text(&self, text: String) -> Result<Page> {
        let mut page = parse_draft(self.page.url.clone(), text, self.page.syntax, self.page.dialect)?;
        page.stop.clone_from(&self.page.stop);
        Ok(page)
    }

    /// Whether nobody waits for the verdict on it any more.
    pub(super) fn is_abandoned(&self) -> bool {
        self.page.stop.as_ref().is_some_and(StopFlag::is_set)
    }
}

pub(crate) fn parse_draft(url: Url, text: String, syntax: Syntax, dialect: Dialect) -> Result<Page> {
    Ok(Page::stored_within(url, text, syntax, dialect, &ThemeWrapper::defaults())?)
}
