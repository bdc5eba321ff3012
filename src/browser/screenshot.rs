//! A picture of a page, with its faults outlined.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use chromiumoxide::cdp::browser_protocol::page::{CaptureScreenshotParams, Viewport};
use serde_json::json;
use tokio::time::{Instant, timeout_at};
use url::Url;

use crate::page_load::PageLoad;
use crate::request_policy::PostPolicy;
use crate::{Browser, RenderError, settle};

impl Browser {
    /// A PNG of the part of the page that has the first of `faults`: addresses that it links to, or texts.
    pub async fn screenshot(&self, url: &Url, faults: &[&str]) -> Result<Vec<u8>, RenderError> {
        let visit = Arc::new(PageLoad::new(self.traffic.clone(), url, None, PostPolicy::Queries));
        let tab = self.pool.new_tab().await?;
        let now = Instant::now();
        let taking = async {
            tab.begin(&visit).await?;
            settle::settle(&tab, &visit, now + self.timeout / 2).await?;
            let mark = include_str!("mark.js").trim_end().trim_end_matches(';');
            let y = tab.evaluate(format!("{mark}({})", json!(faults))).await?;
            let clip = Some(Viewport { x: 0.0, y, width: 1280.0, height: 720.0, scale: 1.0 });
            tab.call(CaptureScreenshotParams { clip, capture_beyond_viewport: Some(true), ..Default::default() }).await
        };
        let taken = timeout_at(now + self.timeout, taking).await.unwrap_or(Err(RenderError::TimedOut(self.timeout)))?;
        BASE64_STANDARD.decode(String::from(taken.data)).map_err(|error| RenderError::Failed(error.to_string()))
    }
}
