//! Counts the things to fix in a ledger, and words that count in the same way for every command.

use anyhow::Result;
use rustc_hash::FxHashSet;
use sitemend_base::fingerprint::fingerprint_of;
use sitemend_base::wording::count;
use sitemend_ledger::{CommonPartMemo, Ledger};
use sitemend_rules::findings::OpenWork;

use crate::bug_causes::{OpenCauses, ThingsToFix};

/// What a ledger had open at one moment.
pub struct OpenWorkSnapshot {
    causes: OpenCauses,
    pages: usize,
    was_swept: bool,
}

impl OpenWorkSnapshot {
    /// Reads one bug at a time, as a sweep of a large site has little memory to spare.
    pub fn read(ledger: &Ledger, site: &str) -> Result<Self> {
        let (mut causes, mut pages, mut counted) =
            (OpenCauses::default(), FxHashSet::default(), CommonPartMemo::default());
        for bug in ledger.every_listed_bug() {
            let bug = bug?;
            if bug.common.status.is_open() {
                pages.insert(fingerprint_of(&bug.page));
                counted.get_or_make(&bug, |common| {
                    for (status, summary) in common.summaries(site) {
                        causes.add(status, common.rule.as_str(), &summary.cause, summary.decision_need(status));
                    }
                });
            }
        }
        Ok(Self { causes, pages: pages.len(), was_swept: ledger.has_inventory() })
    }

    pub fn counts(&self) -> OpenWork {
        let ThingsToFix { total, need_decision } = self.causes.counts();
        OpenWork { things: total, need_decision, pages: self.pages, ..OpenWork::default() }
    }

    pub fn counts_since(&self, earlier: &Self) -> OpenWork {
        let (now, then) = (&self.causes, &earlier.causes);
        let arrived_and_gone = earlier.was_swept.then(|| (now.count_missing_from(then), then.count_missing_from(now)));
        OpenWork { arrived_and_gone, ..self.counts() }
    }
}

/// Gives "12 things to fix on 40 pages". `noun` may be "new thing", and `unit` "file".
pub(crate) fn phrase(things: usize, noun: &str, pages: usize, unit: &str) -> String {
    format!("{} to fix {} {}", count(things, noun), if unit == "file" { "in" } else { "on" }, count(pages, unit))
}

/// Gives "12 things to fix on 40 pages, of which 3 need your decision".
pub fn headline(open: &OpenWork) -> String {
    let all = phrase(open.things, "thing", open.pages, "page");
    match open.need_decision {
        _ if open.things == 0 => "Nothing to fix".into(),
        0 => all,
        1 if open.things == 1 => format!("{all}, which needs your decision"),
        some if some == open.things => format!("{all}, which all need your decision"),
        1 => format!("{all}, of which 1 needs your decision"),
        some => format!("{all}, of which {} need your decision", indicatif::HumanCount(some as u64)),
    }
}
