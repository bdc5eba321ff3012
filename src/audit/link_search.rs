//! Finds the pages that have certain links, in the course of a crawl. The crawl itself forgets a link that works.

use std::collections::BTreeSet;
use std::sync::Mutex;

use sitemend_base::locked;

use crate::page_result::links::PageLinks;

pub struct LinkSearch {
    is_wanted: Box<dyn Fn(&str) -> bool + Send + Sync>,
    pages: Mutex<BTreeSet<String>>,
}

impl LinkSearch {
    /// `is_wanted` is given each link's absolute address, with its fragment.
    pub fn new(is_wanted: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        Self { is_wanted: Box::new(is_wanted), pages: Mutex::default() }
    }

    pub(crate) fn look_at(&self, page: &str, links: &PageLinks) {
        if links.iter().any(|link| (self.is_wanted)(&link.address())) {
            locked(&self.pages).insert(page.into());
        }
    }

    /// Returns the names of the pages that were found.
    pub fn take_pages(&self) -> BTreeSet<String> {
        std::mem::take(&mut locked(&self.pages))
    }
}
