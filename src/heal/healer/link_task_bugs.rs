//! Files the link tasks of a run as bugs: those of a person's `replace`, or the removed links that answer again.

use anyhow::Result;
use sitemend_ledger::{Bug, BugStatus, LinkTask, ManualOverride, OccurrenceState, TrackedOccurrence};
use sitemend_page::name_of;
use sitemend_rules::Slug;
use sitemend_rules::findings::{Finding, Severity};

use super::{Healer, LinkTasksByPage};
use crate::removed_links::add_task;

impl Healer<'_> {
    /// Returns the bugs that the tasks are in. A dry run stores none of them.
    pub(super) async fn file_link_tasks(&mut self) -> Result<Vec<Bug>> {
        if self.request.writes_redirect_table {
            return Ok(vec![self.file_redirect_order()?]);
        }
        let (rule, pages) = match &self.request.replacements {
            Some(pages) => (Slug::for_replacements(), pages.clone()),
            None if self.request.ids.is_empty() => (Slug::for_restorations(), self.find_restorations().await?),
            None => (Slug::for_restorations(), LinkTasksByPage::new()),
        };
        let (ledger, gate) = (self.context.ledger, &self.context.gate);
        let mut bugs = Vec::new();
        for (page, tasks) in pages {
            let mut bug = self.bug_for(page, &rule)?;
            let before = bug.occurrences.iter().map(state_of).collect::<Vec<_>>();
            for mut tracked in tasks {
                if let Some(task) = &mut tracked.task {
                    task.ordered_in = gate.run_id().filter(|_| rule.holds_replacements());
                }
                add_to_bug(&mut bug, tracked);
            }
            let why = if rule.holds_replacements() {
                "a person ordered another address"
            } else {
                "a removed link answers again"
            };
            let has_work = bug.present_occurrences().any(|tracked| !tracked.is_set_aside());
            // The same order again leaves a diff, and its approval, as they are.
            if has_work && !bug.occurrences.iter().map(state_of).eq(before) {
                bug.set_status(BugStatus::Todo, why);
            }
            bug.attempts.clear();
            bugs.push(bug);
        }
        if !gate.is_dry_run() {
            ledger.save(&mut bugs)?;
        }
        bugs.retain(|bug| bug.status.is_open());
        Ok(bugs)
    }

    fn file_redirect_order(&self) -> Result<Bug> {
        let mut bug = self.bug_for(name_of(self.context.site.config.url()).into(), &Slug::for_redirects())?;
        // The same order again leaves a diff, and its approval, as they are.
        if !matches!(bug.status, BugStatus::Todo | BugStatus::Review) {
            bug.set_status(BugStatus::Todo, "a person ordered the generator's redirects");
        }
        (bug.attempts, bug.failing_since) = Default::default();
        if !self.context.gate.is_dry_run() {
            self.context.ledger.save([&mut bug])?;
        }
        Ok(bug)
    }

    /// Returns the page's bug under this name, or a new one that is not stored yet.
    fn bug_for(&self, page: String, rule: &Slug) -> Result<Bug> {
        let ledger = self.context.ledger;
        Ok(ledger.bug_for(&page, rule)?.unwrap_or_else(|| {
            let (rule, severity, detail, occurrences) = (rule.clone(), Severity::Info, "".into(), Default::default());
            let finding = Finding { page, rule, severity, detail, occurrences, rendered: false };
            Bug::new(ledger.next_bug_id(), &finding, self.context.gate.now())
        }))
    }
}

/// Returns what a write for the occurrence depends on.
fn state_of(tracked: &TrackedOccurrence) -> impl PartialEq + use<> {
    let task = tracked.task.clone().map(|task| LinkTask { ordered_in: None, ..*task });
    (task, tracked.fate, tracked.is_set_aside(), tracked.damage.is_some())
}

/// Adds a task, in place of any earlier one for the same links. But only a person overrules a person's "ignore".
fn add_to_bug(bug: &mut Bug, task: TrackedOccurrence) {
    let is_order = bug.rule.holds_replacements();
    let stands = |known: &TrackedOccurrence| {
        !is_order && known.fate == OccurrenceState::Open && known.order != Some(ManualOverride::Undone)
    };
    match bug.occurrences.iter_mut().find(|known| known.key == task.key) {
        Some(known) if !stands(known) => *known = task,
        _ => add_task(&mut bug.occurrences, task),
    }
}
