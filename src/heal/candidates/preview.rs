//! Reads the words that help a person to judge an offer. No page's text is stored, so they are read when asked for.

use std::time::Duration;

use futures::future::{join, join_all};
use percent_encoding::percent_decode_str;
use sitemend_audit::Site;
use sitemend_base::url_passwords;
use sitemend_base::wording::shorten;
use sitemend_page::editable_content::EditableContent;
use sitemend_page::{LinkSentence, Page};
use url::Url;

use super::offers::{CandidateOffer, OfferedLink};

/// A person waits for the answer, and can do without it.
const TIME_LIMIT: Duration = Duration::from_secs(5);
const SHOWN_CHARS: usize = 200;
/// More is read than is shown, so that a secret is masked before a cut could make it unrecognisable.
const READ_CHARS: usize = 4 * SHOWN_CHARS;

/// Any part is missing where its page cannot be read in time, is on another host, or has no such words.
#[derive(Debug, Default)]
pub struct OfferPreview {
    /// The sentence of the offer's first link.
    pub sentence: Option<LinkSentence>,
    first_words: Vec<Option<String>>,
}

impl OfferPreview {
    /// Reads the page of the offer's first link, and each candidate.
    pub async fn read(site: &Site, offer: &CandidateOffer) -> Self {
        let candidates = offer.suggestions.candidates.iter().map(|one| read_first_words(site, &one.url));
        let (sentence, first_words) = join(read_sentence(site, &offer.links[0]), join_all(candidates)).await;
        Self { sentence, first_words }
    }

    /// Returns the first words of the offer's candidate at this position.
    pub fn first_words(&self, candidate: usize) -> Option<&str> {
        self.first_words.get(candidate)?.as_deref()
    }
}

async fn read_own_page(site: &Site, url: &Url) -> Option<Page> {
    if !site.scope().is_own_host(url) {
        return None;
    }
    tokio::time::timeout(TIME_LIMIT, site.read_page(url, false)).await.ok()?.ok()
}

async fn read_sentence(site: &Site, link: &OfferedLink) -> Option<LinkSentence> {
    let page = read_own_page(site, &format!("{}{}", site.scope().origin(), link.page).parse().ok()?).await?;
    let mut links = page.links.iter().filter(|one| page.address(one).as_str() == link.key);
    let mut sentence = links.find_map(|one| page.sentence_of(one))?;
    for part in [&mut sentence.before, &mut sentence.link, &mut sentence.after] {
        *part = safe_to_show(site, part);
    }
    Some(sentence)
}

async fn read_first_words(site: &Site, url: &Url) -> Option<String> {
    let page = read_own_page(site, url).await?;
    let id = url.fragment().map(|fragment| percent_decode_str(fragment).decode_utf8_lossy());
    let of_page = || EditableContent::of(&page, site.config.rules.content.as_ref()).first_words(READ_CHARS);
    let words = id.and_then(|id| page.words_at(&id, READ_CHARS)).unwrap_or_else(of_page);
    Some(safe_to_show(site, &words)).filter(|words| !words.is_empty())
}

fn safe_to_show(site: &Site, text: &str) -> String {
    shorten(&site.redact_text(&url_passwords::mask(text)), SHOWN_CHARS).into_owned()
}
