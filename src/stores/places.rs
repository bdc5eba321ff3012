//! The places outside a page's own document that hold some of its links and text: a title, a menu, a custom field.

use sitemend_base::error::UserError;
use url::Url;

use crate::StoredDocument;

/// What a stored text is to the pages that show it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum DocumentRole {
    /// It is a page's own document.
    #[default]
    Body,
    /// It is a page's own document, but readers get the page from elsewhere, as from Elementor's data.
    HiddenCopy,
    /// It is any other place. `name` is for people, such as `the menu "Footer"`.
    Place { name: String, is_shared: bool },
}

impl DocumentRole {
    pub fn place_name(&self) -> Option<&str> {
        if let Self::Place { name, .. } = self { Some(name) } else { None }
    }

    /// Whether more than one page may show it.
    pub fn is_shared(&self) -> bool {
        matches!(self, Self::Place { is_shared: true, .. })
    }
}

/// What to search for. A store may return more places than hold it, as the healer parses each.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PlaceQuery {
    /// A place has all of these, however it escapes them. The first is the most telling.
    pub words: Vec<String>,
    /// Whether they are parts of an address.
    pub is_address: bool,
}

/// A place that a search has found.
#[derive(Clone, Debug)]
pub struct FoundPlace {
    /// Its text is empty if the store names the place and does not give it, as for a theme's file.
    pub document: StoredDocument,
    /// The words that a page shows for a place that is only an address.
    pub label: Option<String>,
    /// The page that it belongs to, if only that page and those that link to it can show it.
    pub page: Option<Url>,
    /// Why sitemend may not write it.
    pub obstacle: Option<UserError>,
}
