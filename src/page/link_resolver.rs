//! Lets a source's links lead where its generator will lead them, so that rules judge it as they do the built page.

use std::sync::Arc;

use url::Url;

use crate::{Link, Notation, Page};

/// What a site's generator makes of the links in one source.
pub trait LinkResolver: Send + Sync {
    /// Returns the address that the built page has for the link, unless that is the one that a browser would read.
    fn address(&self, page: &Page, link: &Link) -> Option<Url>;

    /// Returns the address that a link's missing file would have, if the built page shows another.
    fn intended_address(&self, page: &Page, link: &Link) -> Option<Url>;

    /// Writes `new` in the link's style, or says why that cannot be done. `None` leaves it to be a plain address.
    fn spell(&self, page: &Page, link: &Link, new: &Url) -> Option<Result<String, String>>;
}

impl Page {
    /// Gives each link the address that it has once built. Notated links that get one join [`Page::links`], and the
    /// other notated links are dropped.
    pub fn resolved_by(mut self, resolver: Arc<dyn LinkResolver>) -> Self {
        let resolved: Vec<_> = self.all_links().map(|link| (link.clone(), resolver.address(&self, link))).collect();
        self.links.clear();
        self.notated_links.clear();
        for (mut link, address) in resolved {
            if let Some(mut address) = address {
                (link.target, link.fragment) = (self.targets.len() as u32, address.fragment().map(Box::from));
                address.set_fragment(None);
                self.targets.push(address);
            } else if link.notation != Notation::Address {
                continue;
            }
            self.links.push(link);
        }
        self.links.sort_by_key(|link| link.element);
        self.resolver = Some(resolver);
        self
    }

    pub fn resolver(&self) -> Option<&dyn LinkResolver> {
        self.resolver.as_deref()
    }
}
