//! A picture of a page, with its faults outlined.

use std::sync::Arc;

use chromiumoxide::cdp::browser_protocol::page::Viewport;
use serde_json::json;
use tokio::time::Instant;
use url::Url;

use crate::network::request_policy::PostPolicy;
use crate::tab::page_load::PageLoad;
use crate::tab::settle;
use crate::{Browser, RenderError, within};

impl Browser {
    /// Takes a PNG of the part of the page that has the first of `faults`, which are addresses that it links to, or
    /// texts.
    pub async fn screenshot(&self, url: &Url, faults: &[&str]) -> Result<Vec<u8>, RenderError> {
        let page_load = Arc::new(PageLoad::new(self.network.clone(), url, None, PostPolicy::Queries));
        let tab = self.pool.new_tab().await?;
        let now = Instant::now();
        let taking = async {
            tab.begin(&page_load).await?;
            settle::settle(&tab, &page_load, now + self.timeout / 2).await?;
            let mark = include_str!("mark.js").trim_end().trim_end_matches(';');
            let y = tab.evaluate(format!("{mark}({})", json!(faults))).await?;
            tab.screenshot(Some(Viewport { x: 0.0, y, width: 1280.0, height: 720.0, scale: 1.0 })).await
        };
        within(self.timeout, taking).await
    }
}
