//! Finds out whether a page's scripts do something with a fragment that names no element.
//!
//! Before a fragment on a page with scripts is called dead, Chrome tries it in three ways:
//!
//! 1. It renders the page, and looks for the id.
//! 2. It clicks the page's own link to the fragment, with no network. The link is alive if the page then shows
//!    something else, or if a listener takes the click, unless that listener fails or only looks for the missing
//!    element.
//! 3. It opens the page at the fragment. The link is alive if the page scrolls, moves on or shows other text than it
//!    does for a made-up fragment.
//!
//! If one of the page's scripts or its data was withheld, as `--no-external` does, the fragment is unverified. A page
//! is opened for at most 20 fragments. The rest are dead if it handled none of those, and unverified otherwise.

use std::sync::Arc;

use chromiumoxide::cdp::browser_protocol::page::NavigateParams;
use serde::Deserialize;
use serde_json::json;
use tokio::time::Instant;
use url::Url;

use crate::network::request_policy::PostPolicy;
use crate::tab::Tab;
use crate::tab::page_load::PageLoad;
use crate::tab::settle::{PROBE, settle};
use crate::{Browser, BrowserResponse, RenderError, within};

/// A page is loaded for at most so many fragments. If it handles none of them, it is taken to handle no other.
const MAX_LOADS: usize = 20;
/// No page handles these, so they show what it does anyway.
const MADE_UP: [&str; 2] = ["qzvkwjxh", "hxjwkvzq"];

pub struct TriedFragments<'f> {
    pub handled: Vec<&'f str>,
    /// Whether the others are known not to be handled.
    pub is_conclusive: bool,
}

/// What a page did on being opened at a fragment.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reaction {
    /// Where it has scrolled to.
    scroll: String,
    /// Whether the fragment names an element by now.
    has_target: bool,
    /// A hash of the text and the pictures that are shown.
    text: f64,
    #[serde(skip)]
    moves_to: Option<Url>,
}

impl Browser {
    /// Clicks the page's own links to the fragments, with no network, and opens it at each of the others.
    pub async fn try_fragments<'f>(
        &self,
        url: &Url,
        served: &BrowserResponse,
        fragments: &[&'f str],
    ) -> Result<TriedFragments<'f>, RenderError> {
        if fragments.is_empty() {
            return Ok(TriedFragments { handled: Vec::new(), is_conclusive: true });
        }
        let _slot = self.tab_slots.acquire().await;
        let tab = match self.pool.used_tab() {
            Some(tab) => tab,
            None => self.pool.new_tab().await?,
        };
        let usual = self.open_at(&tab, url, served, MADE_UP[0]).await?;
        tab.end();
        let clicks = tab.evaluate::<Vec<bool>>(format!("{PROBE}.click({})", json!(fragments)));
        let clicked = fragments.iter().zip(within(self.timeout, clicks).await?);
        let (mut handled, mut others) = (Vec::new(), Vec::new());
        clicked.for_each(|(&fragment, is_handled)| if is_handled { &mut handled } else { &mut others }.push(fragment));

        let (by_clicks, mut is_text_steady) = (handled.len(), None);
        for &fragment in others.iter().take(MAX_LOADS) {
            let seen = self.open_at(&tab, url, served, fragment).await?;
            if seen.text != usual.text && is_text_steady.is_none() {
                is_text_steady = Some(self.open_at(&tab, url, served, MADE_UP[1]).await?.text == usual.text);
            }
            if seen.has_target && !usual.has_target
                || seen.scroll != usual.scroll
                || seen.moves_to != usual.moves_to
                || seen.text != usual.text && is_text_steady == Some(true)
            {
                handled.push(fragment);
            }
        }
        self.pool.give_back(tab);
        Ok(TriedFragments { is_conclusive: others.len() <= MAX_LOADS || handled.len() == by_clicks, handled })
    }

    async fn open_at(
        &self,
        tab: &Tab,
        url: &Url,
        served: &BrowserResponse,
        fragment: &str,
    ) -> Result<Reaction, RenderError> {
        let mut page_load = PageLoad::new(self.network.clone(), url, Some(served.clone()), PostPolicy::Queries);
        page_load.url.set_fragment(Some(fragment));
        let page_load = Arc::new(page_load);
        let opening = async {
            // From the same page, a browser would only jump.
            tab.call(NavigateParams::new("about:blank")).await?;
            tab.begin(&page_load).await?;
            settle(tab, &page_load, Instant::now() + self.timeout / 2).await?;
            tab.evaluate::<Reaction>(format!("{PROBE}.reaction()")).await
        };
        let reaction = within(self.timeout, opening).await?;
        Ok(Reaction { moves_to: page_load.log().moves_to.take(), ..reaction })
    }
}
