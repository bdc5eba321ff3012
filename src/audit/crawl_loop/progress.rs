//! A crawl's progress. On stderr it is a bar on a terminal, and elsewhere a line now and then. A caller can also follow
//! it through a [`ProgressWatch`].

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use rustc_hash::FxHashSet;
use sitemend_base::fingerprint::fingerprint_of_parts;
use sitemend_base::wording::count;
use sitemend_crawl::link_graph::UrlId;

use crate::page_result::PageResult;
use crate::plan::AuditPlan;
use crate::progress_watch::{ProgressFigures, ProgressWatch};

pub(crate) static IS_HIDDEN: AtomicBool = AtomicBool::new(false);

const BETWEEN_LINES: Duration = Duration::from_secs(20);

/// Works out the figures for a [`ProgressWatch`].
#[derive(Clone)]
struct WatchedProgress {
    watch: ProgressWatch,
    started: Instant,
    settled: usize,
    /// The number of pages that earlier sweeps know. The crawl may not have met their addresses yet.
    known_pages: usize,
    /// The fingerprints of the causes that have been seen.
    causes: FxHashSet<u64>,
}

impl WatchedProgress {
    fn advance(&mut self, waiting: usize, pages: usize) {
        self.settled += 1;
        let left = waiting.max(self.known_pages.saturating_sub(pages));
        let time_left = (waiting > 0).then(|| self.started.elapsed().mul_f64(left as f64 / self.settled as f64));
        self.watch.update(ProgressFigures { pages, things_to_fix: self.causes.len(), time_left });
    }
}

/// The bar is cleared when its last clone is dropped.
#[derive(Clone)]
pub(crate) struct CrawlProgress {
    bar: ProgressBar,
    lines: Option<ProgressLines>,
    watched: Option<WatchedProgress>,
}

#[derive(Clone)]
struct ProgressLines {
    settled: usize,
    /// When the last line was written, and how many addresses were settled then.
    last: (Instant, usize),
}

impl ProgressLines {
    /// Counts one more address, and returns a line if one is due.
    fn advance(&mut self, now: Instant, waiting: usize, pages: usize) -> Option<String> {
        self.settled += 1;
        let ((then, before), settled) = (self.last, self.settled);
        if now < then + BETWEEN_LINES {
            return None;
        }
        self.last = (now, settled);
        let left = (now - then).mul_f64(waiting as f64 / (settled - before) as f64);
        let (pages, minutes) = (count(pages, "page"), count(left.as_secs().div_ceil(60).max(1) as usize, "minute"));
        Some(format!("Read {pages} so far. The addresses that are known will take about {minutes} more."))
    }
}

impl CrawlProgress {
    pub(crate) fn new(plan: &AuditPlan) -> Self {
        let is_wanted = plan.follows_links && !IS_HIDDEN.load(Ordering::Relaxed);
        let bar = if is_wanted { ProgressBar::new(1) } else { ProgressBar::hidden() };
        let style =
            ProgressStyle::with_template("{spinner} {bar:24} {human_pos}/{human_len} addresses, {wide_msg} {elapsed}");
        let bar = bar.with_style(style.expect("the template is valid")).with_finish(ProgressFinish::AndClear);
        if !bar.is_hidden() {
            bar.set_message("reading robots.txt and sitemaps");
            bar.enable_steady_tick(Duration::from_millis(120));
        }
        let lines = (is_wanted && bar.is_hidden()).then(|| ProgressLines { settled: 0, last: (Instant::now(), 0) });
        let watched = plan.progress.clone().map(|watch| WatchedProgress {
            watch,
            started: Instant::now(),
            settled: 0,
            known_pages: plan.known_pages.signatures.len(),
            causes: FxHashSet::default(),
        });
        Self { bar, lines, watched }
    }

    pub(crate) fn note_dead(&mut self, target: UrlId) {
        if let Some(watched) = &mut self.watched {
            watched.causes.insert(target.into());
        }
    }

    pub(crate) fn note_page(&mut self, result: &PageResult) {
        let Some(watched) = &mut self.watched else { return };
        for outcome in &result.outcomes {
            for found in &outcome.occurrences {
                let target = found.target.as_deref().unwrap_or_default();
                watched.causes.insert(fingerprint_of_parts([outcome.rule.as_str(), target, &found.message]));
            }
        }
    }

    pub(crate) fn is_shown(&self) -> bool {
        self.lines.is_some() || !self.bar.is_hidden()
    }

    /// Writes a line that stays, above the bar.
    pub(crate) fn print(&self, line: &str) {
        // A closed stderr is no reason to stop.
        let _ = self.bar.suspend(|| writeln!(std::io::stderr(), "{line}"));
    }

    /// Counts one more address as settled.
    pub(crate) fn advance(&mut self, known_addresses: usize, waiting: usize, pages: usize) {
        if let Some(watched) = &mut self.watched {
            watched.advance(waiting, pages);
        }
        if let Some(line) = self.lines.as_mut().and_then(|lines| lines.advance(Instant::now(), waiting, pages)) {
            self.print(&line);
        }
        if !self.bar.is_hidden() {
            self.bar.update(|state| {
                state.set_len(known_addresses as u64);
                // The start page was settled before the first call.
                state.set_pos(state.pos().max(1) + 1);
            });
            self.bar.set_message(format!("{} read", count(pages, "page")));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_now_and_then_estimates_by_the_latest_pace() {
        let start = Instant::now();
        let mut lines = ProgressLines { settled: 0, last: (start, 0) };
        let written = (1..=45).filter_map(|second| lines.advance(start + Duration::from_secs(second), 150, 7));
        let line = |minutes| {
            format!("Read 7 pages so far. The addresses that are known will take about {minutes} minutes more.")
        };
        assert_eq!(written.collect::<Vec<_>>(), [line(3), line(3)]);
    }
}
