//! A link as a source writes it, and where it leads.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use sitemend_page::{Link, Notation, Page};

#[derive(Clone, Copy, Debug)]
pub struct WrittenLink<'t> {
    /// The target alone, such as `../a.md#b`, without the shortcode or role around it.
    pub text: &'t str,
    pub notation: Notation,
    /// Whether it is an address in Markdown's own syntax. Most generators convert only these, and leave HTML as it is.
    pub is_markdown: bool,
    /// Whether a component or a helper such as `useBaseUrl` gets the address, and may put the base path before it.
    pub is_component: bool,
}

impl<'t> WrittenLink<'t> {
    pub fn of(page: &'t Page, link: &Link) -> Self {
        let tag = page.source.get(page.element(link.element).start_tag()).unwrap_or_default();
        let is_html = !page.syntax.is_markdown() || tag.len() > 1 && tag.starts_with('<');
        let is_markdown = !is_html && link.notation == Notation::Address;
        let is_component =
            is_html && page.syntax.is_markdown() && regex::regex!(r"^<[A-Z]|useBaseUrl\(|withBase\(").is_match(tag);
        Self { text: page.written_address(link), notation: link.notation, is_markdown, is_component }
    }

    pub fn markdown(text: &'t str) -> Self {
        Self { text, notation: Notation::Address, is_markdown: true, is_component: false }
    }

    /// Makes a link in a generator's notation, or with [`Notation::Address`] one in HTML.
    pub fn notated(text: &'t str, notation: Notation) -> Self {
        Self { text, notation, is_markdown: false, is_component: false }
    }

    /// Whether it is written as an address is, with percent escapes.
    pub fn has_escapes(&self) -> bool {
        matches!(self.notation, Notation::Address | Notation::PathAlias)
    }

    /// Returns what precedes the query and the fragment, with its escapes decoded.
    pub fn path(&self) -> Cow<'t, str> {
        let path = self.text.split(['?', '#']).next().unwrap_or_default();
        if self.has_escapes() { percent_decode_str(path).decode_utf8_lossy() } else { path.into() }
    }

    /// Returns the query with its `?`, or nothing.
    pub fn query(&self) -> &'t str {
        let before_fragment = self.text.split('#').next().unwrap_or_default();
        before_fragment.find('?').map_or("", |at| &before_fragment[at..])
    }

    /// Returns the fragment with its escapes decoded, unless it is empty.
    pub fn fragment(&self) -> Option<String> {
        let (_, fragment) = self.text.split_once('#').filter(|(_, fragment)| !fragment.is_empty())?;
        Some(percent_decode_str(fragment).decode_utf8_lossy().into())
    }

    /// Whether it starts with a scheme or a host.
    pub fn is_absolute(&self) -> bool {
        let is_scheme = |name: &str| {
            name.starts_with(|c: char| c.is_ascii_alphabetic())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
        };
        self.text.starts_with("//") || self.text.split_once(':').is_some_and(|(name, _)| is_scheme(name))
    }
}

/// Where a link leads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Resolution {
    /// To a source, a static file or, on GitHub, a folder. `Project::check_fragment` judges the fragment.
    File {
        file: PathBuf,
        fragment: Option<String>,
    },
    /// To an alias or an entry of a redirect table. `file` is where that leads, if it is one of the project's.
    Redirect {
        file: Option<PathBuf>,
        fragment: Option<String>,
    },
    /// To something that the build makes without a source of its own, such as a feed or a tag's page.
    Generated {
        address: String,
    },
    Dead(MissingTarget),
    /// To something that a theme, a plugin or the build may supply. The text says which.
    Unverified(String),
    /// To another site.
    Outside,
}

/// What a dead link asks for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MissingTarget {
    /// The file that it names, if it names a file and not an address.
    pub file: Option<PathBuf>,
    /// The address that it names, or that the file would have.
    pub address: Option<String>,
    /// The link as it should be written, where that is certain, as when it only lacks the base path.
    pub correction: Option<String>,
}

impl Resolution {
    pub fn to_file(file: impl Into<PathBuf>, link: &WrittenLink) -> Self {
        Self::File { file: file.into(), fragment: link.fragment() }
    }

    pub fn missing_file(file: impl Into<PathBuf>) -> Self {
        Self::Dead(MissingTarget { file: Some(file.into()), ..MissingTarget::default() })
    }

    /// Returns the file that the link leads to, directly or by a redirect.
    pub fn file(&self) -> Option<&Path> {
        match self {
            Self::File { file, .. } | Self::Redirect { file: Some(file), .. } => Some(file),
            _ => None,
        }
    }
}

/// What a link should lead to.
#[derive(Clone, Copy, Debug)]
pub enum NewTarget<'t> {
    File(&'t Path),
    /// An address below the base path, as `Project::address_of` gives one.
    Address(&'t str),
}
