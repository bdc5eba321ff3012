//! Chooses the edits for a stored source, and checks their result in memory. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use super::{Obstacle, Remedies, Source};
use crate::audit::Site;
use crate::findings::Occurrence;
use crate::heal::Stop;
use crate::heal::change::Change;
use crate::ledger::{Bug, Order};
use crate::page::{edit, text};
use crate::rules::{Facts, Outcome, RuleSet, Slug};

/// The first repair, and one more if it comes back.
pub const MOST_REPAIRS: u32 = 2;
/// When the edits fail together, each is tried in turn. Every try parses the document again.
const MOST_TRIES: usize = 100;

#[derive(Default)]
pub struct Plan {
    /// Of every occurrence in the source.
    pub keys: BTreeSet<String>,
    pub change: Option<Change>,
    pub repaired: Vec<Occurrence>,
    /// By key. What a person has ignored is not among them.
    pub left: BTreeMap<String, Obstacle>,
}

impl Plan {
    pub fn make(site: &Site, bug: &Bug, source: &Source, remedies: &Remedies) -> Result<Self, Stop> {
        let facts = remedies.facts(site);
        let judge = Judge {
            rules: &site.rules,
            facts: &facts,
            rule: &bug.rule,
            source,
            before: site.rules.judge(&source.page, &facts),
        };
        let Some(own) = judge.before.iter().find(|outcome| outcome.rule == bug.rule && outcome.applied) else {
            return Err(Stop::Hold("the rule does not apply to the stored source. Repair the page by hand".into()));
        };
        let key_of = |occurrence: &Occurrence| remedies.public_key(&occurrence.key).to_owned();
        let mut plan = Self { keys: own.occurrences.iter().map(key_of).collect(), ..Self::default() };
        // A person's word on a text that the source spells otherwise may be about any text that has no match.
        let stray = bug
            .present()
            .filter(|one| one.target.is_none() && !plan.keys.contains(&one.key))
            .find_map(|one| one.order.as_ref());
        let mut candidates = Vec::new();
        for occurrence in &own.occurrences {
            let key = key_of(occurrence);
            let tracked = bug.tracked(&key);
            let order = tracked
                .and_then(|one| one.order.as_ref())
                .or(stray.filter(|_| !tracked.is_some_and(|one| one.is_present())));
            let hold = |why: String| Some(Obstacle::Hold(why));
            let obstacle = match order {
                Some(Order::Ignore) => continue,
                Some(Order::Undone) => {
                    hold(format!("a person undid its repair. `sitemend bugs retry {}` lets it be made again", bug.id))
                }
                _ if occurrence.edits.is_empty() => remedies.obstacle(&key).or_else(|| hold(no_repair(occurrence))),
                _ if tracked.is_some_and(|one| one.repairs >= MOST_REPAIRS) => hold(format!(
                    "it has come back after two repairs. Find what puts it back, then run `sitemend bugs retry {}`",
                    bug.id
                )),
                _ => None,
            };
            match obstacle {
                Some(obstacle) => drop(plan.left.insert(key, obstacle)),
                None => candidates.push(occurrence),
            }
        }
        let (chosen, refused) = judge.choose(candidates);
        for (occurrence, why) in refused {
            plan.left.insert(key_of(occurrence), Obstacle::Hold(format!("{why}. Repair it by hand")));
        }
        plan.change = judge.change(&chosen);
        plan.repaired =
            chosen.into_iter().map(|occurrence| Occurrence { key: key_of(occurrence), ..occurrence.clone() }).collect();
        Ok(plan)
    }
}

fn no_repair(occurrence: &Occurrence) -> String {
    match &occurrence.held {
        Some(why) => format!("{why}. Repair it by hand"),
        None => format!("{}. There is no safe repair: correct it by hand", occurrence.message),
    }
}

struct Judge<'j> {
    rules: &'j RuleSet,
    facts: &'j Facts,
    rule: &'j Slug,
    source: &'j Source,
    before: Vec<Outcome>,
}

impl Judge<'_> {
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
        for (index, group) in by_key.into_values().enumerate() {
            let tried = [chosen.as_slice(), &group].concat();
            match if index < MOST_TRIES { self.check(&tried) } else { Err(together.clone()) } {
                Ok(()) => chosen = tried,
                Err(why) => refused.push((group[0], why)),
            }
        }
        (chosen, refused)
    }

    fn change(&self, repairs: &[&Occurrence]) -> Option<Change> {
        let mut edits: Vec<_> = repairs.iter().flat_map(|occurrence| occurrence.edits.iter().cloned()).collect();
        edits.sort_by_key(|edit| edit.span.start);
        edits.dedup();
        Change::new(&self.source.page.source, edits)
    }

    /// The result must have lost these occurrences, by lint and by a plain count, and gained none.
    fn check(&self, repairs: &[&Occurrence]) -> Result<(), String> {
        if repairs.is_empty() {
            return Ok(());
        }
        let before = &self.source.page;
        let change = self.change(repairs).ok_or("its edits overlap")?;
        let after = self.source.with_text(change.after).map_err(|why| format!("after the repair, {why}"))?;
        for (was, is) in self.before.iter().zip(self.rules.judge(&after, self.facts)) {
            if was.rule != *self.rule {
                if is.occurrences.len() > was.occurrences.len() {
                    return Err(format!("the repair would break the rule `{}`", is.rule));
                }
                continue;
            }
            let mut spare = BTreeMap::<&str, isize>::new();
            was.occurrences.iter().for_each(|occurrence| *spare.entry(&occurrence.key).or_default() += 1);
            is.occurrences
                .iter()
                .chain(repairs.iter().copied())
                .for_each(|occurrence| *spare.entry(&occurrence.key).or_default() -= 1);
            if !is.applied || spare.values().any(|spare| *spare < 0) {
                return Err("the rule would still find fault after its own repair".into());
            }
        }
        let mut allowed = BTreeMap::<&str, usize>::new();
        for repair in repairs.iter().filter(|repair| !repair.written.is_empty()) {
            let bad = &*repair.written;
            // The right text may hold the bad one, as `/old-2` holds `/old`.
            let put_back = repair.fix.as_ref().map_or(0, |fix| fix.matches(bad).count());
            *allowed.entry(bad).or_insert_with(|| before.source.matches(bad).count()) += put_back;
        }
        if allowed.iter().any(|(bad, allowed)| after.source.matches(bad).count() >= *allowed) {
            return Err("a plain count would still find its text after the repair".into());
        }
        let is_about_links = matches!(self.rule, Slug::DeadLink | Slug::AbsoluteSelfLink);
        if is_about_links && text::collapse(&after.text) != text::collapse(&before.text) {
            return Err("the repair would change the words on the page".into());
        }
        Ok(())
    }
}
