//! Chooses the edits for a stored source, and checks their result in memory. No I/O.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use sitemend_ledger::{Bug, TrackedOccurrence};
use sitemend_page::{Page, edit, text};
use sitemend_rules::findings::Occurrence;
use sitemend_rules::{RuleOutcome, Slug};

use super::{FramedSource, LinkRemedies};
use crate::document_change::text::TextChange;
use crate::write_gate::link_edits::link_edits;
use crate::write_gate::policy::content_guards::ContentGuards;
use crate::{HealError, Healer, RepairObstacle};

/// When the edits fail together, each is tried in turn. Every try parses the document again.
const MAX_TRIES: usize = 100;

#[derive(Default)]
pub struct EditPlan {
    /// Of every occurrence in the source.
    pub keys: BTreeSet<String>,
    pub change: Option<TextChange>,
    pub repaired: Vec<Occurrence>,
    /// By key. What a person has ignored is not among them.
    pub unrepaired: BTreeMap<String, RepairObstacle>,
}

impl EditPlan {
    pub fn make(
        healer: &Healer,
        bug: &Bug,
        source: &FramedSource,
        public: &Page,
        remedies: &LinkRemedies,
    ) -> Result<Self, HealError> {
        let facts = remedies.facts(healer.site);
        let own = healer.site.rules.check_rule(&bug.rule, &source.page, &facts);
        if !own.applied {
            return Err(HealError::Hold(
                "the rule does not apply to the stored source. Repair the page by hand".into(),
            ));
        }
        let judge = EditChecker { guards: healer.policy.guards(bug, &facts, Some(public))?, source, before: &own };
        let key_of = |occurrence: &Occurrence| remedies.public_key(&occurrence.key).to_owned();
        let mut plan = Self { keys: own.occurrences.iter().map(key_of).collect(), ..Self::default() };
        // A person's word on a text that the source spells otherwise may be about any text that has no match.
        let stray = bug
            .present_occurrences()
            .find(|one| one.target.is_none() && one.order.is_some() && !plan.keys.contains(&one.key));
        let mut candidates = Vec::new();
        for occurrence in &own.occurrences {
            let key = key_of(occurrence);
            let tracked = bug.occurrence(&key);
            let ordered = tracked.filter(|one| one.order.is_some() || one.is_present()).or(stray).or(tracked);
            if ordered.is_some_and(TrackedOccurrence::is_ignored) {
                continue;
            }
            let mut obstacle = ordered.and_then(|tracked| healer.policy.obstacle(bug, tracked));
            if obstacle.is_none() && occurrence.edits.is_empty() {
                obstacle = remedies.obstacle(&key).or_else(|| Some(RepairObstacle::Hold(no_repair(occurrence))));
            }
            match obstacle {
                Some(obstacle) => drop(plan.unrepaired.insert(key, obstacle)),
                None => candidates.push(occurrence),
            }
        }
        let (chosen, refused) = judge.choose(candidates);
        for (occurrence, why) in refused {
            plan.unrepaired.insert(key_of(occurrence), RepairObstacle::Hold(format!("{why}. Repair it by hand")));
        }
        plan.change = judge.change(&chosen);
        plan.repaired =
            chosen.into_iter().map(|occurrence| Occurrence { key: key_of(occurrence), ..occurrence.clone() }).collect();
        Ok(plan)
    }
}

fn no_repair(occurrence: &Occurrence) -> String {
    match &occurrence.hold_reason {
        Some(why) => format!("{why}. Repair it by hand"),
        None => format!("{}. There is no safe repair: correct it by hand", occurrence.message),
    }
}

struct EditChecker<'j> {
    guards: ContentGuards<'j>,
    source: &'j FramedSource,
    /// What the bug's rule finds in the source.
    before: &'j RuleOutcome,
}

impl EditChecker<'_> {
    /// The repairs that pass together, and the others with the reason. One that only overlaps another is in neither.
    fn choose<'o>(&self, mut candidates: Vec<&'o Occurrence>) -> (Vec<&'o Occurrence>, Vec<(&'o Occurrence, String)>) {
        let (_, taken) =
            edit::apply(&self.source.page.source, candidates.iter().map(|occurrence| occurrence.edits.as_slice()));
        let mut taken = taken.into_iter();
        candidates.retain(|_| taken.next() == Some(true));
        let Err(together) = self.check(&candidates) else { return (candidates, Vec::new()) };
        let mut by_key = BTreeMap::<&str, Vec<&Occurrence>>::new();
        candidates.iter().for_each(|occurrence| by_key.entry(&occurrence.key).or_default().push(occurrence));
        let (mut chosen, mut refused) = (Vec::new(), Vec::new());
        let (mut groups, mut tries): (VecDeque<_>, _) = (by_key.into_values().collect(), 0);
        while let Some(group) = groups.pop_front() {
            let tried = [chosen.as_slice(), &group].concat();
            tries += 1;
            match if tries <= MAX_TRIES { self.check(&tried) } else { Err(together.clone()) } {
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

    /// The result must have lost these occurrences, by lint and by a plain count, and must pass the gate's guards.
    fn check(&self, repairs: &[&Occurrence]) -> Result<(), String> {
        if repairs.is_empty() {
            return Ok(());
        }
        let before = &self.source.page;
        let change = self.change(repairs).ok_or("its edits overlap")?;
        let after = self.source.with_text(change.after).map_err(|why| format!("after the repair, {why}"))?;
        let ContentGuards { site, bug, facts, .. } = self.guards;
        let is = site.rules.check_rule(&bug.rule, &after, facts);
        let mut spare = BTreeMap::<&str, isize>::new();
        self.before.occurrences.iter().for_each(|occurrence| *spare.entry(&occurrence.key).or_default() += 1);
        for occurrence in is.occurrences.iter().chain(repairs.iter().copied()) {
            *spare.entry(&occurrence.key).or_default() -= 1;
        }
        if !is.applied || spare.values().any(|spare| *spare < 0) {
            return Err("the rule would still find fault after its own repair".into());
        }
        let links = link_edits(Some(before), &after);
        self.guards.check_page(Some(before), &after, &links).map_err(|breach| breach.to_string())?;
        let mut allowed = BTreeMap::<&str, usize>::new();
        for repair in repairs.iter().filter(|repair| !repair.source_text.is_empty()) {
            let bad = &*repair.source_text;
            // The right text may hold the bad one, as `/old-2` holds `/old`.
            let put_back = repair.fix.as_ref().map_or(0, |fix| fix.matches(bad).count());
            *allowed.entry(bad).or_insert_with(|| before.source.matches(bad).count()) += put_back;
        }
        if allowed.iter().any(|(bad, allowed)| after.source.matches(bad).count() >= *allowed) {
            return Err("a plain count would still find its text after the repair".into());
        }
        let is_about_links = matches!(bug.rule, Slug::DeadLink | Slug::AbsoluteSelfLink);
        if is_about_links && text::collapse(&after.text) != text::collapse(&before.text) {
            return Err("the repair would change the words on the page".into());
        }
        Ok(())
    }
}
