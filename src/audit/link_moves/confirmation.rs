//! Tests a redirect whose addresses look like a move, by what answers at its end and beside its start.

use sitemend_base::address::{names_a_file, without_fragment};
use sitemend_crawl::{Crawler, FetchOutcome, HttpResponse, ReaderVariance, RedirectHop};
use sitemend_page::{Element, Page};
use sitemend_rules::link_move::LinkMove;
use url::{Position, Url};

use super::made_up_addresses::{made_up_beside, page_name};
use crate::address_parts::bare_host;
use crate::gone_pages::sibling_probes::SiblingProbes;
use crate::requests::parse_response;

/// A password field that may be the theme's makes a login form only of a page with fewer letters than this.
const LOGIN_PAGE_LETTERS: usize = 1_200;

/// What the answers say of a move. The default is that nothing speaks against it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct MoveCheck {
    is_refuted: bool,
    ends_at_page: bool,
    doubt: Option<&'static str>,
}

impl MoveCheck {
    const REFUTED: Self = Self { is_refuted: true, ends_at_page: false, doubt: None };

    /// Returns the move with what was found out about it, unless it is none.
    pub(crate) fn apply_to(self, link_move: LinkMove) -> Option<LinkMove> {
        let (ends_at_page, doubt) = (link_move.ends_at_page || self.ends_at_page, link_move.doubt.or(self.doubt));
        (!self.is_refuted).then_some(LinkMove { ends_at_page, doubt, ..link_move })
    }
}

/// Checks the redirects that a request for `link` followed. `is_navigable` says whether an anchor has that address.
pub(crate) async fn check_move(
    crawler: &Crawler,
    siblings: &SiblingProbes,
    link: &Url,
    fetched: &FetchOutcome,
    is_navigable: bool,
) -> MoveCheck {
    let Ok(response) = &fetched.result else { return MoveCheck::default() };
    if response.status < 300 {
        return check_chain(crawler, siblings, link, &fetched.redirects, response).await;
    }
    // The crawl stopped at a page that it knows, or has in its cache. A site may have a last slash to add on every link.
    if is_navigable && is_respelling(link, &fetched.url) && !names_a_file(link) {
        return MoveCheck::default();
    }
    let rest = crawler.fetch_once(&without_fragment(&fetched.url)).await;
    let hops = [&fetched.redirects[..], &rest.redirects[..]].concat();
    match &rest.result {
        Ok(response) => check_chain(crawler, siblings, link, &hops, response).await,
        Err(_) => MoveCheck { doubt: Some("the page there could not be read"), ..MoveCheck::default() },
    }
}

async fn check_chain(
    crawler: &Crawler,
    siblings: &SiblingProbes,
    link: &Url,
    hops: &[RedirectHop],
    response: &HttpResponse,
) -> MoveCheck {
    let end = hops.last().map_or(link, |hop| &hop.to);
    let mut check = MoveCheck { ends_at_page: response.is_html(), ..MoveCheck::default() };
    let is_login =
        || page_name(link) != page_name(end) && parse_response(end, response).is_ok_and(|page| is_login_form(&page));
    if check.ends_at_page && (names_a_file(link) || is_login()) {
        return MoveCheck::REFUTED;
    }
    let usual = ReaderVariance::of(&response.headers);
    for (index, hop) in hops.iter().enumerate() {
        let from = if index == 0 { link } else { &hops[index - 1].to };
        // `Vary` says something of the redirect only if the server does not send it with every answer.
        if hop.variance.exceeds(usual) && !is_respelling(from, &hop.to) {
            if bare_host(from) == bare_host(end) {
                return MoveCheck::REFUTED;
            }
            check.doubt = Some("the redirect may depend on the reader's browser or cookies");
        }
        for made_up in made_up_beside(from, &hop.to, end, &siblings.made_up_name) {
            match siblings.landing_of(crawler, &made_up).await {
                Some(other) if other[..Position::AfterPath] == end[..Position::AfterPath] => return MoveCheck::REFUTED,
                Some(_) => {}
                None => check.doubt = Some("its host could not be asked whether it sends any address there"),
            }
        }
    }
    check
}

/// Whether only the scheme, `www.` or a last slash changes.
fn is_respelling(from: &Url, to: &Url) -> bool {
    bare_host(from) == bare_host(to) && from.path().trim_end_matches('/') == to.path().trim_end_matches('/')
}

/// Whether the page is there to ask for a password. A theme may have a box for that on every page.
fn is_login_form(page: &Page) -> bool {
    let is_within = |input: Element, names: &[&str]| input.self_and_ancestors().any(|one| names.contains(&one.name()));
    let is_short = || {
        let own = page.elements_named(&["main"]).next().unwrap_or_else(|| page.body());
        own.text().chars().filter(|c| c.is_alphanumeric()).count() < LOGIN_PAGE_LETTERS
    };
    page.elements_named(&["input"]).any(|input| {
        input.has_token("type", "password")
            && !is_within(input, &["aside", "dialog", "footer", "header", "nav"])
            && (is_within(input, &["main", "article"]) || is_short())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_box_in_the_theme_makes_no_login_form() {
        let (form, essay) = ("<form><input type=password></form>", "The tide comes in twice a day. ".repeat(60));
        for (html, is) in [
            (format!("<h1>Your corner</h1>{form}"), true),
            (format!("<main><p>{essay}</p>{form}</main>"), true),
            (format!("<main><h1>Tides</h1></main><aside>{form}</aside>"), false),
            (format!("<p>{essay}</p><div class=side>{form}</div>"), false),
        ] {
            assert_eq!(is_login_form(&Page::sample(&html)), is, "{html}");
        }
    }
}
