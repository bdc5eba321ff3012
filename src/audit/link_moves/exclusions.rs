//! The permanent redirects that are no move: the old address is the one to keep, or the new one is not its page.
//!
//! These are signs in the addresses alone. A move that is missed costs a reader one hop, so each sign errs that way.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use sitemend_base::address::{is_within_domain, names_a_file};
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
    cookiewall error idp maintenance myaccount notfound oauth oauth2 outdatedbrowser pagenotfound register saml signup \
    sso unavailable unsupported unsupportedbrowser";
/// An address with one of these works for one reader, or for a short time.
const SECRET_PARAMETERS: &str = "accesstoken expires session sessionid sid sig signature token xamzsignature \
    xgoogsignature";

const LANGUAGE_PARAMETERS: &str = "hl lang language locale";
const LANGUAGE_NAMES: &str = "deu deutsch eng english espanol fra francais ger italiano jpn spa";
/// Nearly any other two letters are some language's or some country's code.
const TWO_LETTER_FOLDERS: &str = "ci db go js kb os ui ux vm wp";
/// These end an English name more often than they name a language, as in `about-us`.
const TWO_LETTER_WORDS: &str = "id it no us";
const MOBILE_NAMES: &str = "m mobile";

/// Whether the redirects are no move. `chain` is the link, and then each address that it leads to.
pub(super) fn is_no_move(chain: &[&Url], site: &SiteScope) -> bool {
    let [link, .., end] = *chain else { return true };
    let leaves_site = chain.iter().any(|address| !site.is_own_host(address));
    let mut hops = chain.iter().zip(&chain[1..]);
    hops.any(|(from, to)| leaves_site && is_short_link(from, to) || is_permanent_identifier(from, to))
        || chain.iter().any(|address| is_affiliate_link(address, link) || !address.username().is_empty())
        || chain[1..].iter().any(|address| is_gate(address, link))
        || languages(end) != languages(link)
        || differs_by_language_suffix(link, end)
        || is_for_phones(end) != is_for_phones(link)
        || is_version_alias(link, end)
        || is_download_alias(link, end)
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

/// Returns the languages and countries that the host, the path and the query name.
fn languages(address: &Url) -> BTreeSet<String> {
    let is_code = |code: &str| code.len() == 2 && code.bytes().all(|byte| byte.is_ascii_lowercase());
    let is_tag = |word: &str| match word.split_once(['-', '_']) {
        _ if is_language(word) || is_among(LANGUAGE_NAMES, word) => true,
        Some((language, region)) => is_code(language) && is_code(region),
        None => is_code(word) && !is_among(TWO_LETTER_FOLDERS, word),
    };
    let segments = lower_segments(address);
    // Servers that choose a language have `page.de.html` or `page.html.de`.
    let parts: Vec<&str> = segments.last().map(|last| last.split('.').skip(1).collect()).unwrap_or_default();
    let endings = parts.iter().copied().filter(|_| parts.len() > 1 && !names_a_file(address));
    let in_path = segments.iter().map(String::as_str).chain(endings).filter(|word| is_tag(word));
    let in_host = subdomain(address).filter(|label| is_language(label));
    let named = address.query_pairs().filter(|(name, _)| is_among(LANGUAGE_PARAMETERS, name));
    in_path.chain(in_host).map(String::from).chain(named.map(|(_, value)| value.to_lowercase())).collect()
}

/// Whether one name is the other with a language after it, as `terms_de.html` and `terms.de.pdf` are.
fn differs_by_language_suffix(link: &Url, end: &Url) -> bool {
    let [old, new] = [link, end].map(|address| {
        let last = lower_segments(address).pop().unwrap_or_default();
        last.rsplit_once('.').map_or(last.as_str(), |(name, _)| name).to_owned()
    });
    let extends = |long: &str, short: &str| {
        let suffix = long.strip_prefix(short).and_then(|rest| rest.strip_prefix(['-', '_', '.']));
        suffix.is_some_and(|suffix| is_language(suffix) && !is_among(TWO_LETTER_WORDS, suffix))
    };
    extends(&old, &new) || extends(&new, &old)
}

fn is_for_phones(address: &Url) -> bool {
    let first_label = address.domain().and_then(|host| host.split('.').next()).filter(|_| subdomain(address).is_some());
    first_label.into_iter().chain(segments(address).first().copied()).any(|word| is_among(MOBILE_NAMES, word))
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
    if versions(&new).iter().any(|version| !versions(&old).contains(version)) {
        return true;
    }
    // A bare number is a version only where nothing else changes, as from `/docs/select` to `/docs/16/select`.
    let before = new.len();
    new.retain(|segment| segment.len() > 3 || segment.parse::<u32>().is_err());
    new.len() < before && new == old
}

/// Returns what the segments have of the form `v3`, `1.2.3` or `4.x`.
fn versions(segments: &[String]) -> Vec<&str> {
    static VERSION: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\bv?[0-9]+(\.([0-9]+|x\b))+|[0-9]+(\.[0-9]+)+|\bv[0-9]+\b").unwrap());
    segments.iter().flat_map(|segment| VERSION.find_iter(segment)).map(|found| found.as_str()).collect()
}

/// Whether the link stands for whichever file is current: `/download`, or `tool.zip` for `tool-20240301.zip`.
fn is_download_alias(link: &Url, end: &Url) -> bool {
    let [old, new] = [link, end].map(|address| lower_segments(address).pop().unwrap_or_default());
    let digits = |name: &str| name.bytes().filter(u8::is_ascii_digit).count();
    names_a_file(end) && (!names_a_file(link) || new.starts_with(stem(&old)) && digits(&new) > digits(&old))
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
pub(super) fn page_path(address: &Url) -> Vec<String> {
    let mut segments = lower_segments(address);
    segments.pop_if(|last| is_among(HOME_NAMES, stem(last)));
    segments
}

/// Returns the path's segments, and the host's subdomain.
fn address_words(address: &Url) -> Vec<String> {
    lower_segments(address).into_iter().chain(subdomain(address).map(String::from)).collect()
}

pub(super) fn stem(segment: &str) -> &str {
    segment.split(['.', ';']).next().unwrap_or(segment)
}

/// Returns the word in lower case, without its separators.
fn letters(word: &str) -> String {
    word.to_lowercase().replace(['-', '_'], "")
}

fn is_on(address: &Url, hosts: &str) -> bool {
    address.domain().is_some_and(|host| hosts.split(' ').any(|listed| is_within_domain(host, listed)))
}
