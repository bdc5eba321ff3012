//! The progress bar. It draws on stderr, and only when that is a terminal.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use sitemend_base::wording::count;

static IS_HIDDEN: AtomicBool = AtomicBool::new(false);

pub struct CrawlProgress(ProgressBar);

impl crate::Site {
    /// For a process whose stderr is a log.
    pub fn hide_progress() {
        IS_HIDDEN.store(true, Ordering::Relaxed);
    }
}

impl CrawlProgress {
    pub fn new(is_wanted: bool) -> Self {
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

    pub fn show(&self, settled: usize, known: usize, pages: usize) {
        if !self.0.is_hidden() {
            self.0.update(|state| {
                state.set_len(known as u64);
                state.set_pos(settled as u64);
            });
            self.0.set_message(format!("{} read", count(pages, "page")));
        }
    }
}
