//! The progress bar. It draws on stderr, and only when that is a terminal.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use sitemend_base::wording::count;

pub(crate) static IS_HIDDEN: AtomicBool = AtomicBool::new(false);

/// The bar is cleared when its last clone is dropped.
#[derive(Clone)]
pub(crate) struct CrawlProgress(ProgressBar);

impl CrawlProgress {
    pub(crate) fn new(is_wanted: bool) -> Self {
        let is_wanted = is_wanted && !IS_HIDDEN.load(Ordering::Relaxed);
        let bar = if is_wanted { ProgressBar::new(1) } else { ProgressBar::hidden() };
        let style =
            ProgressStyle::with_template("{spinner} {bar:24} {human_pos}/{human_len} addresses, {wide_msg} {elapsed}");
        let bar = bar.with_style(style.expect("the template is valid")).with_finish(ProgressFinish::AndClear);
        if !bar.is_hidden() {
            bar.set_message("reading robots.txt and sitemaps");
            bar.enable_steady_tick(Duration::from_millis(120));
        }
        Self(bar)
    }

    /// Counts one more address as settled.
    pub(crate) fn advance(&self, known_addresses: usize, pages: usize) {
        if !self.0.is_hidden() {
            self.0.update(|state| {
                state.set_len(known_addresses as u64);
                // The start page was settled before the first call.
                state.set_pos(state.pos().max(1) + 1);
            });
            self.0.set_message(format!("{} read", count(pages, "page")));
        }
    }
}
