//! Compares the archive's copy of a page or a file with what an address shows now. No I/O.
//!
//! Two pages are alike if they share three tenths of their runs of three words. A page of a sentence or two must share
//! half, or have the same title. Two files must have the same bytes.

use sitemend_crawl::HttpResponse;
use sitemend_evidence::TextSketch;
use sitemend_page::Page;
use url::Url;

use super::wayback_machine::MAX_PAGE_BYTES;

const SAME_TEXT: f32 = 0.3;
/// A text with fewer runs of words is short: one stock phrase can be a third of it.
const SHORT_TEXT: u32 = 25;
const SAME_SHORT_TEXT: f32 = 0.5;
/// Under the same title, a page may have grown as long as it has this share of the copy's text.
const KEPT_TEXT: f32 = 0.7;
const TOOLBAR: [&str; 2] = ["<!-- BEGIN WAYBACK TOOLBAR INSERT -->", "<!-- END WAYBACK TOOLBAR INSERT -->"];

/// Parses a response, if it is a page, and leaves out the archive's toolbar.
pub(super) fn page_of(url: &Url, response: &HttpResponse) -> Option<Page> {
    let body = response.is_html().then_some(&response.body[..])?;
    let [start, end] = TOOLBAR.map(|mark| memchr::memmem::find(body, mark.as_bytes()));
    let body = match start.zip(end).filter(|(start, end)| start < end) {
        Some((start, end)) => &[&body[..start], &body[end..]].concat()[..],
        None => body,
    };
    Page::from_response(url.clone(), response.content_type(), body).ok()
}

pub(super) fn title_of(page: &Page) -> String {
    page.elements_named(&["title", "h1"])
        .map(|element| element.text())
        .find(|text| !text.is_empty())
        .unwrap_or_default()
}

/// Whether two pages have much the same text, or two files the same bytes.
pub(super) fn resembles(url: &Url, copy: &HttpResponse, live: &HttpResponse) -> bool {
    match [copy, live].map(|response| page_of(url, response)) {
        [Some(copy), Some(live)] => has_same_text(&copy, &live),
        [None, None] => {
            let [copy, live] = [copy, live].map(|file| &file.body[..file.body.len().min(MAX_PAGE_BYTES)]);
            !copy.is_empty() && copy == live
        }
        _ => false,
    }
}

fn has_same_text(copy: &Page, live: &Page) -> bool {
    let [old, new] = [copy, live].map(|page| TextSketch::of_page(page, None));
    let has_same_title = !title_of(copy).is_empty() && title_of(copy).to_lowercase() == title_of(live).to_lowercase();
    let shorter = old.length.min(new.length);
    if shorter == 0 {
        // A word or two make no sketch. A page with none is a script's, and could be any.
        let [old, new] = [copy, live].map(|page| page.body().text());
        return has_same_title && !old.is_empty() && old == new;
    }
    let similarity = old.similarity(&new);
    let shared = similarity * (old.length + new.length) as f32 / (1.0 + similarity);
    match has_same_title {
        true => similarity >= SAME_TEXT || old.length >= 4 && shared >= KEPT_TEXT * old.length as f32,
        false => similarity >= if shorter < SHORT_TEXT { SAME_SHORT_TEXT } else { SAME_TEXT },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_alike(copy: &str, live: &str) -> bool {
        let response = |body: &str| HttpResponse {
            body: body.as_bytes().to_vec().into(),
            ..HttpResponse::without_body(200, Default::default())
        };
        resembles(&Page::SAMPLE_SITE.parse().unwrap(), &response(copy), &response(live))
    }

    const TIDES: &str = "<title>Tides</title><h1>Tides</h1><p>High water comes twice a day along this coast.";

    #[test]
    fn a_short_page_resembles_itself_after_a_small_edit_or_in_a_new_theme() {
        assert!(is_alike(TIDES, &TIDES.replace("this coast", "our coast")));
        assert!(is_alike(TIDES, &format!("{TIDES}<p>Home, shop, about us, write to us, jobs, terms and all the news")));
        assert!(is_alike("<title>Tides</title><p>Tides", "<title>Tides</title><p>Tides"));
    }

    #[test]
    fn a_stock_phrase_or_a_title_alone_makes_no_resemblance() {
        let about = |topic| format!("<title>{topic}</title><h1>{topic}</h1><p>Here is an article about {topic}.");
        assert!(!is_alike(&about("tides"), &about("casinos")));
        assert!(!is_alike(TIDES, "<title>Tides</title><h1>Tides</h1><p>Play the best slots and win today."));
        assert!(!is_alike("<title>App</title><div id=app></div>", "<title>App</title><div id=app></div>"));
    }

    #[test]
    fn the_toolbar_is_no_part_of_the_copy() {
        let toolbar: String = (0..200).map(|number| format!("capture{number} ")).collect();
        let [start, end] = TOOLBAR;
        assert!(is_alike(&format!("<html>{start}<div>{toolbar}</div>{end}{}", TIDES.replace("Tides", "Old")), TIDES));
    }

    #[test]
    fn a_file_resembles_only_its_own_bytes() {
        assert!(is_alike("%PDF-1", "%PDF-1") && !is_alike("%PDF-1", "%PDF-2") && !is_alike("%PDF-1", TIDES));
    }
}
