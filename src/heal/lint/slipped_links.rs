//! Judges the links whose fault shows in the address itself: a mistyped one, and one to a former host. No request can be
//! made, so only an address that the site is known to have is written.

use sitemend_base::address::is_web;
use sitemend_base::mistyped_address::is_mistyped;
use sitemend_base::site::SiteScope;
use sitemend_config::Config;
use sitemend_crawl::DeadReason;
use sitemend_evidence::slips::readings;
use sitemend_rules::dead_link::{DeadTarget, LinkRemedy};
use url::{Position, Url};

use crate::addresses::{query_may_choose_page, same_paths_on_site};

/// Returns what such a link was meant for. It is `None` for any other link.
pub(super) fn meant_addresses(target: &Url, config: &Config, site: &SiteScope) -> Option<Vec<Url>> {
    if config.is_on_former_host(target) {
        return Some(same_paths_on_site(target, site));
    }
    is_mistyped(target).then(|| readings(target, site).into_iter().map(|slip| slip.url).collect())
}

/// Describes a link that was `meant` for one of these addresses. `is_known` says whether the site has an address.
pub(super) fn describe(target: &Url, meant: &[Url], is_anchor: bool, is_known: impl Fn(&Url) -> bool) -> DeadTarget {
    // Only a request can show that this site knows a former host's query.
    let is_plain = is_mistyped(target) || !query_may_choose_page(target);
    let may_be_written = |url: &&Url| if is_web(url) { is_plain && is_known(url) } else { is_anchor };
    let (remedy, hint) = match (&meant.iter().filter(may_be_written).collect::<Vec<_>>()[..], meant.first()) {
        ([only], _) => (LinkRemedy::Retarget((*only).clone()), None),
        ([], Some(here)) if !is_mistyped(target) => (
            LinkRemedy::None,
            Some(format!("no page is known at {}", &here[Position::BeforePath..Position::AfterQuery])),
        ),
        (_, first) => (LinkRemedy::None, first.map(|first| format!("did you mean {first}?"))),
    };
    // The rule for a former host has a message of its own.
    let reason = DeadReason::of_address(target).unwrap_or(DeadReason::Mistyped);
    DeadTarget { hint, ..DeadTarget::new(reason.to_string(), remedy) }
}
