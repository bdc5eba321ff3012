//! The permanent redirects that are no move: the old address is the one to keep, or the new one is not its page.
//!
//! These are signs in the addresses alone. A move that is missed costs a reader one hop, so each sign errs that way.

use sitemend_base::address::is_within_domain;
use sitemend_base::site::SiteScope;
use url::Url;

use super::{lower_segments, meaningful_query};
use crate::address_parts::{HOME_NAMES, bare_host, is_among, is_language, segments, subdomain};

/// Link shorteners, affiliate networks and click counters.
const SHORT_LINK_HOSTS: &str = "a.co aka.ms amzn.com amzn.eu amzn.to anrdoezrs.net apple.co avantlink.com awin1.com \
    b23.tv bit.do bit.ly bitly.com buff.ly clickbank.net cutt.ly discord.gg dlvr.it dpbolvw.net ebay.to ebay.us fb.me \
    flic.kr forms.gle g.co g.page geni.us git.io go.microsoft.com goo.gl goo.gle howl.me ift.tt instagr.am is.gd j.mp \
    jdoqocy.com kqzyfj.com linksynergy.com list-manage.com lnkd.in m.me ow.ly pin.it prf.hn pxf.io rb.gy rebrand.ly \
    redd.it redirectingat.com rstyle.me s.id shareasale.com shorturl.at sjv.io skimresources.com spoti.fi t.co t.ly \
    t.me tiny.cc tinyurl.com tkqlhce.com tradedoubler.com trib.al v.gd viglink.com w.wiki wa.me wp.me youtu.be";
/// A link in one of these folders sends the reader on, and is where its owner changes the destination.
const SHORT_LINK_FOLDERS: &str =
    "aff affiliate click go goto l link out r recommend recommends redirect ref refer s short track visit";
const AFFILIATE_PARAMETERS: &str = "aff affid affiliate affiliateid afid ascsubtag awc campid cjevent clickid fpr \
    irclickid linkcode partnerid ranmid referral referralcode refid sscid via";

const RESOLVER_HOSTS: &str = "arks.org doi.org handle.net identifiers.org n2t.net nbn-resolving.de nbn-resolving.org \
    orcid.org perma.cc purl.org ror.org w3id.org";
const RESOLVER_WORDS: &str = "doi handle hdl permalink purl w3id";
/// These parameters name a post or a revision by its number, as WordPress's `?p=123` does.
const IDENTIFIER_PARAMETERS: &str = "attachmentid author cat curid oldid p pageid";
const VERSION_ALIASES: &str = "current latest lts nightly stable";

/// A path segment or a host's first label with a word that ends in one of these is a login or a consent form.
const GATE_WORDS: &str = "agegate authwall consent login logon paywall signin";
/// These mean a gate or an error page only as a whole segment or label.
const GATE_NAMES: &str = "403 404 410 accounts anmelden auth authenticate authorize blocked captcha challenge connexion \
    cookiewall error idp maintenance notfound oauth oauth2 pagenotfound register saml signup sso unavailable";
/// An address with one of these works for one reader, or for a short time.
const SECRET_PARAMETERS: &str = "accesstoken expires session sessionid sid sig signature token xamzsignature \
    xgoogsignature";

const LANGUAGE_PARAMETERS: &str = "hl lang language locale";

/// Whether the redirects are no move. `chain` is the link, and then each address that it leads to.
pub(super) fn is_no_move(chain: &[&Url], site: &SiteScope) -> bool {
    let [link, .., end] = *chain else { return true };
    let leaves_site = chain.iter().any(|address| !site.is_own_host(address));
    let mut hops = chain.iter().zip(&chain[1..]);
    hops.any(|(from, to)| leaves_site && is_short_link(from, to) || is_permanent_identifier(from, to))
        || chain.iter().any(|address| is_affiliate_link(address, link) || !address.username().is_empty())
        || chain[1..].iter().any(|address| is_gate(address, link))
        || languages(end).iter().any(|language| !languages(link).contains(language))
        || is_version_alias(link, end)
        || loses_its_page(link, end, site)
        || link.scheme() == "https" && end.scheme() == "http"
}

fn is_short_link(from: &Url, to: &Url) -> bool {
    let is_code = |segment: &str| {
        let stem = segment.trim_end_matches(|c: char| c.is_ascii_digit());
        (4..=12).contains(&segment.len())
            && segment.bytes().all(|byte| byte.is_ascii_alphanumeric())
            && stem.bytes().skip(1).any(|byte| !byte.is_ascii_lowercase())
    };
    is_on(from, SHORT_LINK_HOSTS)
        || match segments(from)[..] {
            _ if from.path().trim_end_matches('/') == to.path().trim_end_matches('/') => false,
            // A click counter takes the destination from its query.
            _ if from.query_pairs().any(|(_, value)| value.starts_with("http")) => true,
            [folder] if is_among(SHORT_LINK_FOLDERS, folder) && !meaningful_query(from).is_empty() => true,
            [folder, _, ..] if is_among(SHORT_LINK_FOLDERS, folder) => true,
            [code] | [_, code] => is_code(code) && bare_host(from) != bare_host(to) && !to.path().contains(code),
            _ => false,
        }
}

fn is_affiliate_link(address: &Url, link: &Url) -> bool {
    address.query_pairs().any(|(name, value)| match &*letters(&name) {
        // Amazon's tags end in the number of a store, as `mine-20` does.
        "tag" => value.rsplit_once('-').is_some_and(|(_, store)| store.len() == 2 && store.parse::<u8>().is_ok()),
        "ref" => !link.query_pairs().any(|(own, _)| own == name),
        "utmmedium" | "utmsource" => value.to_lowercase().starts_with("affiliate"),
        name => is_among(AFFILIATE_PARAMETERS, name),
    })
}

fn is_permanent_identifier(from: &Url, to: &Url) -> bool {
    let is_doi_prefix = |segment: &str| {
        let registrant = segment.trim_start_matches("doi:").strip_prefix("10.").unwrap_or_default();
        registrant.len() >= 4 && registrant.bytes().all(|byte| byte.is_ascii_digit())
    };
    let names_identifier = |word: &String| {
        is_among(RESOLVER_WORDS, word) || is_doi_prefix(word) || word.starts_with("ark:") || word.starts_with("urn:")
    };
    let is_resolved =
        |name: &str| is_among(IDENTIFIER_PARAMETERS, &letters(name)) && !to.query_pairs().any(|(kept, _)| kept == name);
    is_on(from, RESOLVER_HOSTS)
        || address_words(from).iter().any(names_identifier)
        || from.query_pairs().any(|(name, value)| is_resolved(&name) && value.parse::<u64>().is_ok())
}

/// Whether the address is a login, a consent form, an error page or a signed address, and the link is none itself.
fn is_gate(address: &Url, link: &Url) -> bool {
    let (own_words, own_path) = (gate_words(link), link.path().trim_end_matches('/'));
    let mut added = address.query_pairs().filter(|pair| !link.query_pairs().any(|own| own == *pair));
    gate_words(address).iter().any(|word| !own_words.contains(word))
        || address.path().contains(";jsessionid=")
        // A gate notes where to send the reader back to.
        || added.any(|(name, value)| {
            is_among(SECRET_PARAMETERS, &letters(&name)) || !own_path.is_empty() && value.contains(own_path)
        })
}

/// Returns the words of [`GATE_WORDS`] and [`GATE_NAMES`] that the address has.
fn gate_words(address: &Url) -> Vec<&'static str> {
    let mut found = Vec::new();
    for word in address_words(address) {
        let mut name = String::new();
        for part in stem(&word).split(['-', '_']) {
            name += part;
            found.extend(GATE_WORDS.split(' ').filter(|gate| name.ends_with(gate)));
        }
        found.extend(GATE_NAMES.split(' ').filter(|gate| name == *gate));
    }
    found
}

/// Returns the languages that the host, the first folders and the query name.
fn languages(address: &Url) -> Vec<String> {
    let mut tags: Vec<String> =
        lower_segments(address).into_iter().take(2).chain(subdomain(address).map(String::from)).collect();
    tags.retain(|tag| is_language(tag));
    let named = address.query_pairs().filter(|(name, _)| is_among(LANGUAGE_PARAMETERS, name));
    tags.extend(named.map(|(_, value)| value.to_lowercase()));
    tags
}

/// Whether the link means the newest version, whichever that is.
fn is_version_alias(link: &Url, end: &Url) -> bool {
    let (old, mut new) = (lower_segments(link), lower_segments(end));
    let has = |segments: &[String], alias: &str| {
        segments.iter().any(|segment| segment.split(|c: char| !c.is_alphabetic()).any(|word| word == alias))
    };
    let has_number = new.iter().any(|segment| segment.contains(|c: char| c.is_ascii_digit()));
    let is_resolved = |alias: &str| {
        has(&old, alias) && !has(&new, alias) && (has_number || old.iter().any(|segment| segment == alias))
    };
    if VERSION_ALIASES.split(' ').any(is_resolved) {
        return true;
    }
    let is_version = |segment: &String| {
        segment.contains('.') && segment.trim_start_matches('v').split('.').all(|part| part.parse::<u32>().is_ok())
    };
    let before = new.len();
    new.retain(|segment| !is_version(segment));
    new.len() < before && new == old
}

/// Whether a deep link ends at a home page or at its own folder, or a home page leads on to the first page of the day.
fn loses_its_page(link: &Url, end: &Url, site: &SiteScope) -> bool {
    let (old, new, root) = (page_path(link), page_path(end), page_path(site.root()));
    let is_home = |address: &Url, path: &[String]| {
        let below = if site.is_own_host(address) { path.strip_prefix(&root[..]).unwrap_or(path) } else { path };
        below.is_empty() || matches!(below, [only] if is_language(only))
    };
    let is_same_host = bare_host(link) == bare_host(end);
    let has_query = |address| !meaningful_query(address).is_empty();
    match (is_home(link, &old), is_home(end, &new)) {
        (false, true) => true,
        (true, true) => has_query(link) && !has_query(end),
        (true, false) => is_same_host && !has_query(link),
        (false, false) => is_same_host && old.len() > new.len() && old.starts_with(&new),
    }
}

/// Returns the path's segments, without a last one that only names the folder's own page.
fn page_path(address: &Url) -> Vec<String> {
    let mut segments = lower_segments(address);
    segments.pop_if(|last| is_among(HOME_NAMES, stem(last)));
    segments
}

/// Returns the path's segments, and the host's subdomain.
fn address_words(address: &Url) -> Vec<String> {
    lower_segments(address).into_iter().chain(subdomain(address).map(String::from)).collect()
}

fn stem(segment: &str) -> &str {
    segment.split(['.', ';']).next().unwrap_or(segment)
}

/// Returns the word in lower case, without its separators.
fn letters(word: &str) -> String {
    word.to_lowercase().replace(['-', '_'], "")
}

fn is_on(address: &Url, hosts: &str) -> bool {
    address.domain().is_some_and(|host| hosts.split(' ').any(|listed| is_within_domain(host, listed)))
}
