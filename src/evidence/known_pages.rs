//! The site's pages as they were when it was last healthy. The ledger stores them, and audits compare with them.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::page_signature::PageSignature;

/// What was seen of a healthy site. Each `u64` is an address's
/// [`fingerprint`](sitemend_base::fingerprint::fingerprint).
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct KnownPages {
    /// Each page's signature. It is `None` for a page that a ledger of format 1 knows only by its address.
    pub signatures: BTreeMap<u64, Option<PageSignature>>,
    /// The names of a few pages from all over the site, for a health check to request.
    pub samples: Vec<String>,
    /// The sitemap files that could be read.
    pub sitemaps: BTreeSet<u64>,
    /// How many pages those sitemaps listed.
    pub listed: usize,
    /// The addresses whose failure has been accepted as the site's new state, and so is no sign of an outage.
    pub accepted: BTreeSet<u64>,
    /// Whether an address that cannot exist answered 404 or 410.
    pub has_404: bool,
}

impl KnownPages {
    const SAMPLES: usize = 64;

    pub fn signature(&self, page: u64) -> Option<PageSignature> {
        self.signatures.get(&page).copied().flatten()
    }

    /// Takes samples from all over `names`, in an order in which the first few are far apart too.
    pub fn choose_samples(&mut self, names: &[&str]) {
        let mut seen = BTreeSet::new();
        let order = (0..Self::SAMPLES).map(|turn| turn.reverse_bits() >> (usize::BITS - Self::SAMPLES.ilog2()));
        let places = order.map(|step| step * names.len() / Self::SAMPLES).filter(|place| seen.insert(*place));
        self.samples = places.filter_map(|place| names.get(place)).map(|name| (*name).into()).collect();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn samples_are_spread_over_the_site_and_cover_a_small_one() {
        let names: Vec<String> = (0..6_400).map(|number| number.to_string()).collect();
        let names: Vec<&str> = names.iter().map(String::as_str).collect();
        let mut known = KnownPages::default();
        known.choose_samples(&names);
        assert_eq!(known.samples[..4], ["0", "3200", "1600", "4800"]);
        for length in [0, 1, 3, 64] {
            known.choose_samples(&names[..length]);
            assert_eq!(known.samples.len(), length);
        }
    }
}
