//! The little that is kept of another host's page: enough to compare it with another, and what its wording gives away.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::Regex;
use sitemend_base::address::is_within_domain;
use sitemend_base::fingerprint::fingerprint_of;
use sitemend_browser::{has_scripts, is_script_shell};
use sitemend_crawl::{FetchOutcome, PREVIEW_BYTES};
use sitemend_page::editable_content::EditableContent;
use sitemend_page::text::{PageText, collapse};
use sitemend_page::{LinkKind, Page, name_of};
use url::Url;

use super::address_shape::{slug_words, words_of};

/// A notice or a wall has at most so many letters, and an article has more.
const NOTICE_LETTERS: usize = 1_200;
/// A page with at most so many letters has a sentence or two.
const BARE_LETTERS: usize = 200;

static NOT_FOUND: LazyLock<Regex> = LazyLock::new(|| {
    let phrases = [
        r"(?-u:\b)404(?-u:\b)|not found|(not|n['’]t|cannot) (be found|find|exist)|no longer (exists|available)|no such page",
        r"nothing (was found|found|here)|page (is )?(missing|unavailable|gone)|(has been|was) (removed|deleted)",
        r"nicht gefunden|existiert nicht|gibt es nicht|introuvable|non trouvée|n['’]existe (pas|plus)",
        r"no encontrad[ao]|no existe|não encontrad[ao]|non trovat[ao]|niet gevonden|nie znaleziono|bulunamadı",
        r"не найден|見つかりません|找不到|未找到|不存在",
    ];
    Regex::new(&format!("(?i){}", phrases.join("|"))).unwrap()
});
/// Matches what stands before a page for a while, or for strangers.
static WALL: LazyLock<Regex> = LazyLock::new(|| {
    let phrases = [
        r"\b(sign|log)[ -]?(in|on)\b|anmelden|connexion|iniciar sesión|members only|subscribers only",
        r"captcha|you(['’]re| are) (a )?human|not a (ro)?bot|checking your browser|access denied|unusual traffic",
        r"(enable|requires?) javascript|before you continue|accept (all )?cookies|consent|maintenance|back soon",
        r"(choose|select) (a|your) (language|country|region)|in your (country|region)|(verify|confirm) your age",
    ];
    Regex::new(&format!("(?i){}", phrases.join("|"))).unwrap()
});
/// Matches a whole sentence that offers the domain, and so not one that quotes or discusses such an offer.
static FOR_SALE: LazyLock<Regex> = LazyLock::new(|| {
    let host = r"[\w-]+(\.[\w-]+)+";
    let domain =
        format!(r"((this|the) (premium )?)?domain( name)?( (?<domain>{host}))?|(?<name>{host})|this web ?site");
    let offered = r"((available )?for (sale|purchase)|parked|expired)";
    let phrases = [
        format!(r"({domain}) ((is|may be|might be|has|has been) )?((currently|now) )?{offered}"),
        r"this (web ?)?page is parked|(buy|purchase|get|inquire about|make an offer (on|for)) this domain".into(),
        r"parked (domain|free)$|diese domain (steht zum verkauf|kaufen)|ce (nom de )?domaine est [àa] vendre".into(),
        r"este dominio está (a la|en) venta|questo dominio è in vendita|домен продается".into(),
    ];
    Regex::new(&format!(r#"(?i)^({})[^:"“”?]{{0,60}}$"#, phrases.join("|"))).unwrap()
});
static SENTENCE_END: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[.!](\s|$)|\s[|–—-]\s").unwrap());
/// The markup of the parking services, whose pages often have no text until a script has run.
const PARKING_MARKUP: &[&str] = &[
    "sedoparking.com/",
    "parkingcrew.net/",
    "/parking-lander/",
    "/adsense/domains/caf.js",
    "window.park = ",
    "location.href=\"/lander\"",
];
const APP_MOUNTS: &[&str] = &["app", "root", "__next", "__nuxt"];

/// How plainly a page says that its domain is for sale.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum SaleNotice {
    None,
    /// It says so somewhere, as an article might.
    Mentioned,
    /// It says little else.
    Plain,
}

pub(super) struct PageOutline {
    /// The words of the title and the first `h1`.
    heading: BTreeSet<String>,
    /// The hashes of the page's own words, and of the paths of its images and frames. Words with digits are left out,
    /// as times and request ids differ from one answer to the next.
    content: BTreeSet<u64>,
    pub sale_notice: SaleNotice,
    pub says_not_found: bool,
    has_not_found_heading: bool,
    /// It has a heading that says "not found", and little else.
    pub is_not_found_notice: bool,
    /// It asks for a login or a choice, or turns robots away.
    pub is_wall: bool,
    /// A browser may show something else than what was served.
    pub is_shell: bool,
    /// It gives its own address as the canonical one.
    pub is_canonical: bool,
}

impl PageOutline {
    /// Outlines the page that `link` led to.
    pub(super) fn of(page: &Page, link: &Url) -> Self {
        let headings = ["title", "h1"].map(|name| page.elements_named(&[name]).next().map(|element| element.text()));
        let headings: Vec<String> = headings.into_iter().flatten().collect();
        let blocks = own_blocks(page);
        let letters: usize = blocks.iter().map(|block| block.chars().filter(|c| c.is_alphanumeric()).count()).sum();
        let (is_notice, is_bare) = (letters <= NOTICE_LETTERS, letters <= BARE_LETTERS);
        let heading_says = |phrases: &Regex| headings.iter().any(|heading| phrases.is_match(heading));
        let says =
            |phrases: &Regex| heading_says(phrases) || is_notice && blocks.iter().any(|block| phrases.is_match(block));
        let (says_not_found, has_not_found_heading) = (says(&NOT_FOUND), heading_says(&NOT_FOUND));

        let words = blocks.iter().flat_map(|block| words_of(block)).filter(|word| !word.contains(char::is_numeric));
        let embedded = page.links.iter().filter(|link| matches!(link.kind, LinkKind::Image | LinkKind::Frame));
        let embedded = embedded.map(|link| fingerprint_of(page.target(link).path()));
        let asks_password = || page.elements_named(&["input"]).any(|input| input.has_token("type", "password"));
        let is_app = || is_bare || page.attributes(&["id"]).any(|(.., id)| APP_MOUNTS.contains(&id));
        let leads_on = || page.links.iter().any(|link| matches!(link.kind, LinkKind::Refresh | LinkKind::Frame));
        Self {
            heading: headings.iter().flat_map(|heading| words_of(heading)).collect(),
            content: words.map(|word| fingerprint_of(&word)).chain(embedded).collect(),
            sale_notice: sale_notice(page, link, &headings, &blocks, letters),
            says_not_found,
            has_not_found_heading,
            is_not_found_notice: has_not_found_heading && is_bare,
            is_wall: !has_not_found_heading && (says(&WALL) || is_notice && asks_password()),
            is_shell: is_script_shell(page) && !has_not_found_heading
                || !says_not_found && (letters == 0 || is_app() && has_scripts(page) || is_bare && leads_on()),
            is_canonical: page.canonical.as_ref() == Some(&page.url),
        }
    }

    /// Whether the heading has at least `least` words of the address's last segment, and at least half of them.
    pub(super) fn is_titled_like(&self, url: &Url, least: usize) -> bool {
        let mut slug = slug_words(url);
        slug.retain(|word| word.chars().count() > 2 || word.contains(char::is_numeric));
        let shared = slug.iter().filter(|word| self.heading.contains(*word)).count();
        shared >= least && 2 * shared >= slug.len()
    }

    /// Whether the two are one page, which was served for both `addresses`.
    ///
    /// Only a page that says "not found" may differ by an echo of the address. Any other that does was made for it.
    pub(super) fn is_same_page(&self, other: &Self, addresses: [&Url; 2]) -> bool {
        if !(self.says_not_found && other.says_not_found) {
            let differing = self.content.symmetric_difference(&other.content).count();
            return self.heading == other.heading && differing <= self.content.len() / 100;
        }
        let names = addresses.map(|url| percent_decode_str(name_of(url)).decode_utf8_lossy());
        let echoed: BTreeSet<String> = names.iter().flat_map(|name| words_of(name)).collect();
        let echoed_hashes: BTreeSet<u64> = echoed.iter().map(|word| fingerprint_of(word)).collect();
        let differing = self.content.symmetric_difference(&other.content).filter(|word| !echoed_hashes.contains(word));
        // Under such a heading, the rest is often a list of suggestions.
        let parts = if self.has_not_found_heading { 2 } else { 5 };
        self.heading.symmetric_difference(&other.heading).all(|word| echoed.contains(word))
            && parts * differing.count() <= self.content.union(&other.content).count()
    }
}

/// Returns the outline of the page that a request ended on. Of another host's page it reads only as much as a crawl has.
pub(super) fn outline_of(link: &Url, fetched: &FetchOutcome, is_own: bool) -> Option<PageOutline> {
    let response = fetched.result.as_ref().ok().filter(|response| response.status == 200 && response.is_html())?;
    let body = if is_own { &response.body } else { &response.body[..response.body.len().min(PREVIEW_BYTES)] };
    Some(PageOutline::of(&Page::from_response(fetched.url.clone(), response.content_type(), body).ok()?, link))
}

/// Whether a heading says "not found", or a short page does anywhere. This is far quicker than an outline.
pub(super) fn may_say_not_found(page: &Page) -> bool {
    if page.text.len() <= NOTICE_LETTERS {
        return NOT_FOUND.is_match(&page.text);
    }
    page.elements_named(&["title", "h1"]).take(3).any(|heading| NOT_FOUND.is_match(&page.text[heading.text_range()]))
}

/// Returns the paragraphs that are the page's own. Quotations and code are put in quotation marks.
fn own_blocks(page: &Page) -> Vec<String> {
    let mut ranges = EditableContent::of(page, None).text_ranges();
    if ranges.is_empty() {
        ranges.push(page.body().text_range());
    }
    let mut blocks = Vec::new();
    for range in ranges {
        let mut offset = range.start;
        for block in page.text[range].split(PageText::BREAK) {
            let start = offset + block.len() - block.trim_start().len();
            offset += block.len() + PageText::BREAK.len_utf8();
            if block.trim().is_empty() {
                continue;
            }
            let mut around = page.element_at_text(start).self_and_ancestors();
            let is_quoted = around.any(|element| matches!(element.name(), "blockquote" | "q" | "pre" | "code"));
            blocks.push(if is_quoted { format!("“{}”", collapse(block)) } else { collapse(block) });
        }
    }
    blocks
}

/// Whether the sentence offers the domain of the link or of the page, and no product or other domain.
fn offers_own_domain(sentence: &str, page: &Page, link: &Url) -> bool {
    let Some(found) = FOR_SALE.captures(sentence) else { return false };
    let is_own = |name: &str| {
        let name = name.to_lowercase();
        let is_named = |host| is_within_domain(host, name.trim_start_matches("www."));
        [link, &page.url].into_iter().filter_map(Url::host_str).any(is_named)
    };
    match (found.name("name"), found.name("domain")) {
        (Some(name), _) => is_own(name.as_str()),
        // A link by number does not tell which domain is its host's.
        (_, Some(domain)) => is_own(domain.as_str()) || link.domain().is_none(),
        _ => true,
    }
}

fn sale_notice(page: &Page, link: &Url, headings: &[String], blocks: &[String], letters: usize) -> SaleNotice {
    let offers = |texts: &[String]| -> BTreeSet<String> {
        let sentences = texts.iter().flat_map(|text| SENTENCE_END.split(text)).map(str::trim);
        sentences.filter(|sentence| offers_own_domain(sentence, page, link)).map(str::to_lowercase).collect()
    };
    let (in_heading, in_text) = (offers(headings), offers(blocks));
    let count = in_heading.union(&in_text).count();
    let has_markup = || PARKING_MARKUP.iter().any(|mark| page.source.contains(mark));
    // Many parked pages have only the domain's name above them.
    let is_untitled = headings.iter().all(|heading| !heading.contains(' '));
    let is_the_subject = (is_untitled || !in_heading.is_empty()) && count > usize::from(letters > BARE_LETTERS);
    if letters <= NOTICE_LETTERS && !page.has_element(&["code", "pre"]) && (is_the_subject || has_markup()) {
        SaleNotice::Plain
    } else if count > 0 {
        SaleNotice::Mentioned
    } else {
        SaleNotice::None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outline(html: &str) -> PageOutline {
        PageOutline::of(&Page::sample(html), &Url::parse("https://www.a.example/news").unwrap())
    }

    #[test]
    fn a_parked_page_is_told_from_an_article_about_one() {
        let essay = "Names lapse when their owners forget to pay, and dealers buy them for their visitors. ".repeat(20);
        for (html, notice) in [
            ("<h1>This domain is for sale</h1><p>Buy this domain. Related searches: loans.", SaleNotice::Plain),
            ("<title>a.example</title><p>The domain a.example may be for sale!", SaleNotice::Plain),
            ("<title>a.example is for sale | Dealer</title>", SaleNotice::Plain),
            ("<script>window.onload=function(){window.location.href=\"/lander\"}</script>", SaleNotice::Plain),
            (&*format!("<h1>This domain is for sale</h1><p>Buy this domain. {essay}"), SaleNotice::Mentioned),
            ("<h1>How parking works</h1><p>This domain is for sale. So say many pages.", SaleNotice::Mentioned),
            ("<h1>Parking</h1><p>They say \"This domain is for sale\".", SaleNotice::None),
            ("<h1>Parking</h1><blockquote>Buy this domain</blockquote>", SaleNotice::None),
            ("<h1>This domain is for sale: a history</h1>", SaleNotice::None),
            ("<h1>Sketch.app is now available for purchase</h1><p>Version 2 is here.", SaleNotice::None),
            ("<h1>The domain b.example is for sale</h1>", SaleNotice::None),
            ("<h1>This boat is for sale</h1>", SaleNotice::None),
        ] {
            assert_eq!(outline(html).sale_notice, notice, "{html}");
        }
    }

    #[test]
    fn only_a_page_that_says_not_found_may_echo_its_address() {
        let addresses = ["https://a.example/old-page", "https://a.example/qzxv"].map(|url| Url::parse(url).unwrap());
        let is_same = |html: &str| {
            let [one, other] = addresses.each_ref().map(|url| outline(&html.replace("{}", url.path())));
            one.is_same_page(&other, addresses.each_ref())
        };
        assert!(is_same("<h1>Hoppla</h1><p>Versuchen Sie die Suche."));
        assert!(is_same("<h1>Oh</h1><p>Die Seite {} wurde nicht gefunden."));
        assert!(!is_same("<h1>Notes</h1><p>An article about {}."));
        assert!(!is_same("<h1>Gallery</h1><p>A picture.</p><img src='{}.jpg'>"));
    }
}
