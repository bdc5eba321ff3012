//! Chooses the edits for a stored source, and checks their result in memory. No I/O.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use sitemend_base::error::UserError;
use sitemend_ledger::{Bug, TrackedOccurrence};
use sitemend_page::{Page, Syntax, edit};
use sitemend_rules::RuleOutcome;
use sitemend_rules::findings::Occurrence;

use super::dead_link_facts::LinkRemedies;
use super::sources::FramedSource;
use crate::document_change::text::TextChange;
use crate::error::{HealError, HealResult, RepairObstacle};
use crate::lanes::LaneContext;
use crate::write_gate::policy::content_guards::ContentGuards;
use crate::write_gate::policy::link_removal::await_order;

/// When the edits fail together, each is tried in turn. Every try parses the document again.
const MAX_TRIES: usize = 100;

/// The edits for one bug's document, and why the rest of its occurrences get none.
#[derive(Default)]
pub(super) struct EditPlan {
    /// The keys of all occurrences in the source.
    pub keys: BTreeSet<String>,
    pub change: Option<TextChange>,
    pub repaired: Vec<Occurrence>,
    /// The obstacle to each occurrence that gets no edit, by key. What a person has ignored is not among them.
    pub unrepaired: BTreeMap<String, RepairObstacle>,
}

impl EditPlan {
    pub(super) fn make(
        context: &LaneContext,
        bug: &Bug,
        source: &FramedSource,
        public: &Page,
        remedies: &LinkRemedies,
    ) -> HealResult<Self> {
        let facts = remedies.facts(context.site);
        let outcome = context.site.rules.check_rule(&bug.rule, &source.page, &facts);
        if !outcome.applied && source.document.role.place_name().is_none() {
            return Err(HealError::hold("the rule does not apply to the stored source", "Repair the page by hand"));
        }
        let checker =
            EditChecker { guards: context.policy.guards(bug, &facts, Some(public))?, source, before: &outcome };
        let key_of = |occurrence: &Occurrence| remedies.public_key(&occurrence.key).to_owned();
        let mut plan = Self { keys: outcome.occurrences.iter().map(key_of).collect(), ..Self::default() };
        for (key, obstacle) in source.suspected_keys.iter().zip(source.obstacle.iter().cycle()) {
            plan.keys.insert(key.clone());
            plan.unrepaired.insert(key.clone(), obstacle.clone());
        }
        for key in outcome.silenced.iter().map(key_of) {
            let next_step = "Remove the comment to have it repaired, or ignore the bug";
            plan.keys.insert(key.clone());
            plan.unrepaired
                .insert(key, RepairObstacle::hold("a comment in the source silences the rule there", next_step));
        }
        let in_place = context.policy.obstacles_in_place(bug, &source.document, &source.page)?;
        // A person's word on a text that the source spells otherwise may be about any text that has no match.
        let stray = bug
            .present_occurrences()
            .find(|one| one.target.is_none() && one.order.is_some() && !plan.keys.contains(&one.key));
        let mut candidates = Vec::new();
        for occurrence in &outcome.occurrences {
            let key = key_of(occurrence);
            let tracked = bug.occurrence(&key);
            let ordered = tracked.filter(|one| one.order.is_some() || one.is_present()).or(stray).or(tracked);
            if ordered.is_some_and(TrackedOccurrence::is_ignored) {
                continue;
            }
            let mut obstacle = match ordered {
                Some(tracked) => context.policy.obstacle(bug, tracked),
                // Only the source has it. If the gate would refuse it, it must not hold up the other edits.
                None => context.policy.obstacle(bug, &TrackedOccurrence::new(occurrence)),
            };
            obstacle = obstacle.or_else(|| source.obstacle.as_ref().or(in_place.get(&key)).cloned());
            if obstacle.is_none() && occurrence.edits.is_empty() {
                obstacle = remedies.obstacle(&key).or_else(|| Some(no_repair(context, occurrence, tracked)));
            }
            match obstacle {
                Some(obstacle) => drop(plan.unrepaired.insert(key, obstacle)),
                None => candidates.push(occurrence),
            }
        }
        let (chosen, refused) = checker.choose(candidates);
        for (occurrence, why) in refused {
            plan.unrepaired.insert(key_of(occurrence), RepairObstacle::hold(why, "Repair it by hand"));
        }
        plan.change = checker.change(&chosen);
        plan.repaired =
            chosen.into_iter().map(|occurrence| Occurrence { key: key_of(occurrence), ..occurrence.clone() }).collect();
        Ok(plan)
    }
}

fn no_repair(context: &LaneContext, occurrence: &Occurrence, tracked: Option<&TrackedOccurrence>) -> RepairObstacle {
    match (occurrence.hold_reason.as_deref(), tracked) {
        (Some(why @ edit::ONLY_ON_ORDER), Some(tracked)) => await_order(tracked, &context.site.config, why),
        (Some(why), _) => RepairObstacle::hold(why, "Repair it by hand"),
        (None, _) => RepairObstacle::hold(&occurrence.message, "There is no safe repair: correct it by hand"),
    }
}

struct EditChecker<'j> {
    guards: ContentGuards<'j>,
    source: &'j FramedSource,
    /// What the bug's rule finds in the source.
    before: &'j RuleOutcome,
}

impl EditChecker<'_> {
    /// Returns the repairs that pass together, and the others with the reason. One that only overlaps another is in
    /// neither.
    fn choose<'o>(&self, mut repairs: Vec<&'o Occurrence>) -> (Vec<&'o Occurrence>, Vec<(&'o Occurrence, UserError)>) {
        let (_, taken) = edit::apply(&self.source.page.source, repairs.iter().map(|repair| repair.edits.as_slice()));
        let mut taken = taken.into_iter();
        repairs.retain(|_| taken.next() == Some(true));
        let Err(together) = self.check(&repairs) else { return (repairs, Vec::new()) };
        let mut by_key = BTreeMap::<&str, Vec<&Occurrence>>::new();
        repairs.iter().for_each(|occurrence| by_key.entry(&occurrence.key).or_default().push(occurrence));
        let (mut chosen, mut refused) = (Vec::new(), Vec::new());
        let (mut groups, mut tries): (VecDeque<_>, _) = (by_key.into_values().collect(), 0);
        while let Some(group) = groups.pop_front() {
            let tried = [chosen.as_slice(), &group].concat();
            tries += 1;
            let checked = if tries <= MAX_TRIES { self.check(&tried) } else { Err(together.clone()) };
            match checked {
                Ok(()) => chosen = tried,
                // The same words may be safe to change in a paragraph, and not in a heading.
                Err(_) if group.len() > 1 => groups.extend(group.into_iter().map(|occurrence| vec![occurrence])),
                Err(why) => refused.push((group[0], why)),
            }
        }
        (chosen, refused)
    }

    fn change(&self, repairs: &[&Occurrence]) -> Option<TextChange> {
        let mut edits: Vec<_> = repairs.iter().flat_map(|occurrence| occurrence.edits.iter().cloned()).collect();
        edits.sort_by_key(|edit| edit.span.start);
        edits.dedup();
        TextChange::new(&self.source.page.source, edits)
    }

    /// Fails unless the result has lost these occurrences, by the rule and by a plain count, and passes the gate's
    /// guards.
    fn check(&self, repairs: &[&Occurrence]) -> Result<(), UserError> {
        if repairs.is_empty() {
            return Ok(());
        }
        let before = &self.source.page;
        let change = self.change(repairs).ok_or("its edits overlap")?;
        let after = self.source.with_text(&change.after).map_err(|why| format!("after the repair, {why}"))?;
        let ContentGuards { site, bug, facts, .. } = self.guards;
        let remaining = site.rules.check_rule(&bug.rule, &after, facts);
        let mut spare = BTreeMap::<&str, isize>::new();
        self.before.occurrences.iter().for_each(|occurrence| *spare.entry(&occurrence.key).or_default() += 1);
        for occurrence in remaining.occurrences.iter().chain(repairs.iter().copied()) {
            *spare.entry(&occurrence.key).or_default() -= 1;
        }
        if !remaining.applied || spare.values().any(|spare| *spare < 0) {
            return Err("the rule would still find fault after its own repair".into());
        }
        self.guards.check(Some(before), &after, true).map_err(|violation| violation.to_string())?;
        let is_still_there = |bad: &str| {
            // A right text may hold a bad one, as `/old-2` holds `/old`. It may be that of another repair.
            let decoded = bad.replace("&amp;", "&").replace("&#038;", "&").replace("\\/", "/");
            let decoded = if before.syntax == Syntax::WordPress {
                decoded.replace("%2F", "/").replace("%3A", ":")
            } else {
                decoded
            };
            let count_in = |fix: &String| fix.matches(bad).count().max(fix.matches(&decoded).count());
            let put_back: usize = repairs.iter().filter_map(|repair| repair.fix.as_ref()).map(count_in).sum();
            after.source.matches(bad).count() >= before.source.matches(bad).count() + put_back
        };
        let bad_texts: BTreeSet<&str> = repairs.iter().map(|repair| &*repair.source_text).collect();
        if bad_texts.into_iter().filter(|bad| !bad.is_empty()).any(is_still_there) {
            return Err("a plain count would still find its text after the repair".into());
        }
        let is_about_links = bug.rule.is_about_links() || site.rules.checks_redirects(&bug.rule);
        if is_about_links && after.shown_words() != before.shown_words() {
            return Err("the repair would change the words on the page".into());
        }
        Ok(())
    }
}
