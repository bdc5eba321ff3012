//! The pages that were published or edited lately. One record is both the queue of checks and the reason to leave a
//! dead link to its author, so both hold from the moment that a webhook is accepted, and outlast a kill.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Mutex;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use sitemend_base::locked;

use crate::json_file;

/// The queue has a folder of its own, as it is written without the ledger's turn.
pub(super) const FILE: &str = "checks/pages.json";
/// The most pages that may wait to be checked.
pub const MAX_QUEUED_PAGES: usize = 1000;
/// How long the author of a page is left to correct a dead link.
pub const AUTHOR_GRACE_PERIOD: SignedDuration = SignedDuration::from_hours(1);
const FIRST_RETRY: SignedDuration = SignedDuration::from_secs(10);
const MAX_FAILURES: u32 = 9;

/// A check reads its pages twice, so that no repair waits for a link's answer.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum CheckPass {
    /// This pass runs every rule but `dead-link`.
    Content,
    Links,
}

/// Pages, each with the time when it was accepted. That tells one save of a page from the next.
pub type AcceptedPages = BTreeMap<String, Timestamp>;

#[derive(Clone, Deserialize, PartialEq, Serialize)]
struct QueuedCheck {
    accepted: Timestamp,
    /// The next pass, and when it is due. A check that is done or given up has none.
    next: Option<(CheckPass, Timestamp)>,
    failures: u32,
}

#[derive(Clone, Default, Deserialize, PartialEq, Serialize)]
struct QueuedPages {
    pages: BTreeMap<String, QueuedCheck>,
}

pub struct CheckQueue {
    file: PathBuf,
    stored: Mutex<QueuedPages>,
}

impl CheckQueue {
    pub(super) fn open(file: PathBuf) -> Result<Self> {
        Ok(Self { stored: Mutex::new(json_file::read(&file)?.unwrap_or_default()), file })
    }

    /// Queues the pages, and returns once they are on disk. Returns false if too many pages would be waiting.
    pub fn accept(&self, new: &BTreeSet<String>, now: Timestamp) -> Result<bool> {
        self.change(now, |pages| {
            let others = pages.iter().filter(|(page, check)| check.next.is_some() && !new.contains(*page)).count();
            let has_room = others + new.len() <= MAX_QUEUED_PAGES;
            let check = QueuedCheck { accepted: now, next: Some((CheckPass::Content, now)), failures: 0 };
            if has_room {
                pages.extend(new.iter().map(|page| (page.clone(), check.clone())));
            }
            has_room
        })
    }

    /// Adds the pages that accepted addresses turned out to lead to. Their content has been read.
    pub fn add_redirect_targets<'p>(&self, targets: impl Iterator<Item = &'p str>, now: Timestamp) -> Result<()> {
        self.change(now, |pages| {
            for page in targets {
                if pages.get(page).is_none_or(|check| !matches!(check.next, Some((CheckPass::Content, _)))) {
                    let check = QueuedCheck { accepted: now, next: Some((CheckPass::Links, now)), failures: 0 };
                    pages.insert(page.into(), check);
                }
            }
        })
    }

    pub fn due(&self, pass: CheckPass, now: Timestamp) -> AcceptedPages {
        let stored = locked(&self.stored);
        // Accepted in the future: the clock has been set back since.
        let is_due = |check: &QueuedCheck| {
            check.next.is_some_and(|next| next.0 == pass && (next.1 <= now || now < check.accepted))
        };
        let due = stored.pages.iter().filter(|(_, check)| is_due(check));
        due.map(|(page, check)| (page.clone(), check.accepted)).collect()
    }

    /// Returns when the next check that is not due yet will be.
    pub fn next_retry(&self, now: Timestamp) -> Option<Timestamp> {
        locked(&self.stored).pages.values().filter_map(|check| Some(check.next?.1)).filter(|at| *at > now).min()
    }

    pub fn passed(&self, pages: &AcceptedPages, pass: CheckPass, now: Timestamp) -> Result<()> {
        self.update(pages, pass, now, |check| {
            check.next = (pass == CheckPass::Content).then_some((CheckPass::Links, now))
        })
    }

    /// Puts the pages off for a retry. Returns how many of them are given up.
    pub fn failed(&self, pages: &AcceptedPages, pass: CheckPass, now: Timestamp) -> Result<usize> {
        let mut given_up = 0;
        self.update(pages, pass, now, |check| {
            let pause = FIRST_RETRY * (1 << check.failures.min(MAX_FAILURES));
            check.failures += 1;
            check.next = (check.failures < MAX_FAILURES).then(|| (pass, now + pause));
            given_up += usize::from(check.next.is_none());
        })?;
        Ok(given_up)
    }

    /// Returns until when the page's dead links are its author's. A CMS may name a page with a last slash or without.
    pub fn left_to_author(&self, page: &str, now: Timestamp) -> Option<Timestamp> {
        let (stored, bare) = (locked(&self.stored), page.trim_end_matches('/'));
        let checks = [page, bare, &format!("{bare}/")].map(|name| stored.pages.get(name));
        let until = checks.into_iter().flatten().map(|check| check.accepted).max()? + AUTHOR_GRACE_PERIOD;
        (now < until).then_some(until)
    }

    /// Ends the author's time on every page whose check is done.
    pub fn forget_done(&self, now: Timestamp) -> Result<()> {
        self.change(now, |pages| pages.retain(|_, check| check.next.is_some()))
    }

    /// Changes the checks of these pages, except one that has been accepted again meanwhile and so starts over.
    fn update(
        &self,
        accepted: &AcceptedPages,
        pass: CheckPass,
        now: Timestamp,
        act: impl FnMut(&mut QueuedCheck),
    ) -> Result<()> {
        let is_meant = |page: &String, check: &QueuedCheck| {
            accepted.get(page) == Some(&check.accepted) && check.next.is_some_and(|next| next.0 == pass)
        };
        self.change(now, |pages| {
            pages.iter_mut().filter(|(page, check)| is_meant(page, check)).map(|(_, check)| check).for_each(act)
        })
    }

    fn change<T>(&self, now: Timestamp, act: impl FnOnce(&mut BTreeMap<String, QueuedCheck>) -> T) -> Result<T> {
        let mut stored = locked(&self.stored);
        let mut next = stored.clone();
        let result = act(&mut next.pages);
        next.pages.retain(|_, check| check.next.is_some() || now < check.accepted + AUTHOR_GRACE_PERIOD);
        if next != *stored {
            json_file::write(&self.file, &next)?;
            *stored = next;
        }
        Ok(result)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn due(checks: &CheckQueue, pass: CheckPass, second: i64) -> Vec<String> {
        checks.due(pass, at(second)).into_keys().collect()
    }

    #[test]
    fn each_page_has_its_own_tries_and_a_new_one_hastens_no_other() {
        let folder = tempfile::tempdir().unwrap();
        let open = || CheckQueue::open(folder.path().join(FILE)).unwrap();
        let checks = open();
        for (second, page) in (0..).zip(["/a", "/b", "/c", "/d"]) {
            assert!(checks.accept(&[page.into()].into(), at(second)).unwrap());
            assert_eq!(due(&checks, CheckPass::Content, second), [page]);
            assert_eq!(
                checks.failed(&checks.due(CheckPass::Content, at(second)), CheckPass::Content, at(second)).unwrap(),
                0
            );
        }
        let checks = open();
        assert_eq!((checks.next_retry(at(4)), due(&checks, CheckPass::Content, 13).len()), (Some(at(10)), 4));
        let pages = checks.due(CheckPass::Content, at(13));
        let given_up = (1..MAX_FAILURES).map(|_| checks.failed(&pages, CheckPass::Content, at(13)).unwrap());
        assert_eq!(given_up.collect::<Vec<_>>(), [0, 0, 0, 0, 0, 0, 0, 4]);
    }

    #[test]
    fn a_page_saved_during_its_check_starts_over_and_is_its_authors_for_an_hour() {
        let folder = tempfile::tempdir().unwrap();
        let (checks, page) = (CheckQueue::open(folder.path().join(FILE)).unwrap(), ["/a".into()].into());
        checks.accept(&page, at(0)).unwrap();
        let in_hand = checks.due(CheckPass::Content, at(0));
        checks.accept(&page, at(1)).unwrap();
        checks.passed(&in_hand, CheckPass::Content, at(2)).unwrap();
        assert_eq!(due(&checks, CheckPass::Content, 2), ["/a"]);
        checks.forget_done(at(2)).unwrap();
        assert_eq!([3600, 3601].map(|now| checks.left_to_author("/a/", at(now))), [Some(at(3601)), None]);
    }
}
