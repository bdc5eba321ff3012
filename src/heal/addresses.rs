//! What the config and the site say of an address: where it has moved, and whether it may be linked to.

use percent_encoding::percent_decode_str;
use sitemend_audit::{LinkVerdict, Site};
use sitemend_base::address::{is_web, names_a_file, without_fragment};
use sitemend_base::mistyped_address::is_mail_address;
use sitemend_base::site::{SiteScope, is_tracking};
use sitemend_config::Config;
use sitemend_ledger::TrackedOccurrence;
use url::{Position, Url};

use crate::configured_moves;
use crate::error::RepairObstacle;

/// These parameters say where the reader came from or how to show a page, and never which page.
const INCIDENTAL_PARAMETERS: [&str; 10] = ["amp", "from", "h", "order", "ref", "sort", "source", "src", "ver", "w"];

/// Fails unless the address itself answers 200. A redirect is no proof: WordPress sends an unknown address to any post
/// with a similar one. A wrong answer holds the repair, and an unclear one makes it wait.
pub(crate) async fn ensure_answers_200(site: &Site, address: &Url) -> Result<(), RepairObstacle> {
    // Nobody can be asked about a mail address.
    if is_mail_address(address) {
        return Ok(());
    }
    // The site's pages are known without their tracking parameters, which is no redirect.
    let is_same = |reached: &Url| same_page(&site.scope().identity(reached), &site.scope().identity(address));
    let fault = match site.check_link(address).await {
        LinkVerdict::Alive { url, .. } if !is_same(&url) => format!("redirects to {url}"),
        LinkVerdict::Alive { status: 200, .. } => return Ok(()),
        LinkVerdict::Alive { status, .. } => format!("answers {status}, not 200"),
        LinkVerdict::Dead { reason, .. } => format!("is dead ({reason})"),
        LinkVerdict::Unverified(why) | LinkVerdict::Skipped(why) => {
            return Err(RepairObstacle::wait(format!("{address} gave no good answer ({why})")));
        }
    };
    Err(RepairObstacle::Hold(format!("{address} {fault}").into()))
}

/// Returns the new address from the entry of `[redirects]` that names the target most exactly.
pub(crate) fn configured_redirect(config: &Config, target: &Url) -> Option<Url> {
    let rest = |url: &Url| url[Position::BeforeHost..].to_owned();
    let entry_for = |wanted: &Url| {
        configured_moves::entries(config).find(|(old, _)| same_page(&rest(old), &rest(wanted))).map(|(_, new)| new)
    };
    let page = without_fragment(target);
    entry_for(target).or_else(|| entry_for(&page)).or_else(|| {
        let mut path = page.clone();
        path.set_query(None);
        let mut new = entry_for(&path)?;
        if new.query().is_none() {
            new.set_query(page.query());
        }
        Some(new)
    })
}

/// Whether two addresses are the same but for percent-encoding and a last slash.
pub(crate) fn same_page(one: &str, other: &str) -> bool {
    let plain = |address: &str| {
        let (path, rest) = address.split_at(address.find(['?', '#']).unwrap_or(address.len()));
        percent_decode_str(path.trim_end_matches('/')).chain(percent_decode_str(rest)).collect::<Vec<u8>>()
    };
    plain(one) == plain(other)
}

pub(crate) fn same_but_for_scheme(one: &Url, other: &Url) -> bool {
    is_web(one) && is_web(other) && one[Position::AfterScheme..] == other[Position::AfterScheme..]
}

/// Returns where an address on a former host would be now: under the site's base path, and at the same path of its host.
pub(crate) fn same_paths_on_site(former: &Url, site: &SiteScope) -> Vec<Url> {
    let on_site = |base: &str| Url::parse(&format!("{}{base}{}", site.origin(), &former[Position::BeforePath..])).ok();
    let same = on_site("");
    let under_base = same.as_ref().filter(|same| !site.contains(same));
    let under_base = under_base.and_then(|_| on_site(site.root().path().trim_end_matches('/')));
    under_base.into_iter().chain(same).collect()
}

/// Whether the query may be what chooses the page, as in `/?p=123`. A host that ignores it answers with another page.
pub(crate) fn query_may_choose_page(address: &Url) -> bool {
    !names_a_file(address) && !page_choosing_pairs(address).is_empty()
}

/// Returns the pairs of the query, such as `p=123`, that are not known to leave the page the same.
pub(crate) fn page_choosing_pairs(address: &Url) -> Vec<&str> {
    let is_incidental =
        |pair: &str| is_tracking(pair) || INCIDENTAL_PARAMETERS.contains(&pair.split('=').next().unwrap_or(pair));
    query_pairs(address).filter(|pair| !is_incidental(pair)).collect()
}

/// Splits the query into its pairs, as they are written.
pub(crate) fn query_pairs(address: &Url) -> impl Iterator<Item = &str> {
    address.query().unwrap_or_default().split('&').filter(|pair| !pair.is_empty())
}

/// Returns a key that is the same for all the ways in which a generator or a CMS may spell one address.
pub(crate) fn normalized_destination(address: &Url) -> String {
    let address = TrackedOccurrence::without_ref(address);
    let path = address.path();
    let path = path.strip_suffix("/index.html").or(path.strip_suffix(".html")).unwrap_or(path).trim_end_matches('/');
    let spelt =
        format!("{}{path}{}", &address[Position::BeforeHost..Position::AfterPort], &address[Position::AfterPath..]);
    percent_decode_str(&spelt).decode_utf8_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn config(settings: &str) -> Config {
        let mut config: Config = toml::from_str(settings).unwrap();
        config.set_url(url("https://example.com/"));
        config
    }

    fn url(text: &str) -> Url {
        Url::parse(text).unwrap()
    }

    #[test]
    fn a_redirect_matches_however_its_address_is_spelt() {
        let config = config("[redirects]\n'/old' = '/new'\n'/café/' = 'https://example.org/'\n'/a#b' = '/c#d'");
        for (target, new) in [
            ("https://example.com/old/", Some("https://example.com/new")),
            ("http://example.com/old?x=1#y", Some("https://example.com/new?x=1")),
            ("https://example.com/caf%c3%a9", Some("https://example.org/")),
            ("https://example.com/a#b", Some("https://example.com/c#d")),
            ("https://example.com/a", None),
            ("https://example.org/old", None),
        ] {
            assert_eq!(configured_redirect(&config, &url(target)), new.map(url), "{target}");
        }
    }
}
