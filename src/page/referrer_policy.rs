//! How much of its own address a page lets a browser pass on with a request.

use serde::{Deserialize, Serialize};
use url::{Position, Url};

use crate::{Link, Page};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub enum ReferrerPolicy {
    NoReferrer,
    NoReferrerWhenDowngrade,
    SameOrigin,
    Origin,
    StrictOrigin,
    OriginWhenCrossOrigin,
    #[default]
    StrictOriginWhenCrossOrigin,
    UnsafeUrl,
}

impl ReferrerPolicy {
    /// Reads a policy. Of several, the last that is known counts.
    pub fn parse(list: &str) -> Option<Self> {
        list.rsplit(',').find_map(|name| {
            Some(match name.trim().to_ascii_lowercase().as_str() {
                "no-referrer" | "never" | "none" => Self::NoReferrer,
                "no-referrer-when-downgrade" => Self::NoReferrerWhenDowngrade,
                "same-origin" => Self::SameOrigin,
                "origin" => Self::Origin,
                "strict-origin" => Self::StrictOrigin,
                "origin-when-cross-origin" | "origin-when-crossorigin" => Self::OriginWhenCrossOrigin,
                "strict-origin-when-cross-origin" | "default" => Self::StrictOriginWhenCrossOrigin,
                "unsafe-url" | "always" => Self::UnsafeUrl,
                _ => return None,
            })
        })
    }

    /// Returns the `Referer` of a request from `page` to `target`.
    pub fn referrer(self, page: &Url, target: &Url) -> Option<String> {
        let is_same_origin = page.origin() == target.origin();
        let is_downgrade = page.scheme() == "https" && target.scheme() != "https";
        let has_path = match self {
            Self::NoReferrer => return None,
            Self::SameOrigin if !is_same_origin => return None,
            Self::NoReferrerWhenDowngrade | Self::StrictOrigin | Self::StrictOriginWhenCrossOrigin if is_downgrade => {
                return None;
            }
            Self::Origin | Self::StrictOrigin => false,
            Self::OriginWhenCrossOrigin | Self::StrictOriginWhenCrossOrigin => is_same_origin,
            Self::NoReferrerWhenDowngrade | Self::SameOrigin | Self::UnsafeUrl => true,
        };
        let path = if has_path { &page[Position::BeforePath..Position::AfterQuery] } else { "/" };
        Some(page.origin().ascii_serialization() + path)
    }
}

impl Page {
    /// Returns the page's policy: that of its last `<meta name="referrer">`, or else of its header.
    pub fn referrer_policy(&self) -> ReferrerPolicy {
        let tags = self.elements_named(&["meta"]).filter(|meta| meta.has_token("name", "referrer"));
        let in_page = tags.filter_map(|meta| ReferrerPolicy::parse(meta.attribute("content")?)).last();
        in_page.or(self.header_referrer_policy).unwrap_or_default()
    }

    /// Returns the policy that the link has in place of the page's.
    pub fn referrer_policy_of(&self, link: &Link) -> Option<ReferrerPolicy> {
        let element = self.element(link.element);
        if element.has_token("rel", "noreferrer") {
            return Some(ReferrerPolicy::NoReferrer);
        }
        ReferrerPolicy::parse(element.attribute("referrerpolicy")?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_policy_passes_on_what_it_does_in_a_browser() {
        let page = Url::parse("https://ann:pw@a.example/p?q#f").unwrap();
        let (whole, origin) = (Some("https://a.example/p?q"), Some("https://a.example/"));
        for (policy, expected) in [
            ("no-referrer", [None, None, None]),
            ("no-referrer-when-downgrade", [whole, whole, None]),
            ("Same-Origin", [whole, None, None]),
            ("origin", [origin, origin, origin]),
            ("no-referrer, strict-origin, unheard-of", [origin, origin, None]),
            ("origin-when-cross-origin", [whole, origin, origin]),
            ("strict-origin-when-cross-origin", [whole, origin, None]),
            ("unsafe-url", [whole, whole, whole]),
        ] {
            let sent = ["https://a.example/x", "https://b.example/", "http://a.example/"]
                .map(|target| ReferrerPolicy::parse(policy).unwrap().referrer(&page, &target.parse().unwrap()));
            assert_eq!(sent.each_ref().map(Option::as_deref), expected, "{policy}");
        }
    }
}
