//! What a person has ordered for the links of one run. Such a run touches no other link.

use std::collections::BTreeMap;

use sitemend_base::wording::count;
use sitemend_ledger::{Bug, BugStatus, ManualOverride, TrackedOccurrence};

use crate::target_order::TargetOrder;

/// So many of a bug's orders are spelt out in its note.
const MAX_NOTED: usize = 5;

#[derive(Clone, Debug)]
pub enum LinkOrders {
    /// One order for every link to a target. It replaces whatever was decided about those links before.
    ForTarget(Box<TargetOrder>),
    /// An order for each of some occurrences, by their bug's id and their key. What is ignored or undone stays so.
    ForEach(BTreeMap<u64, BTreeMap<String, ManualOverride>>),
}

impl LinkOrders {
    pub(crate) fn cover(&self, bug: &Bug, tracked: &TrackedOccurrence) -> bool {
        match self {
            Self::ForTarget(given) => given.order_for(tracked).is_some(),
            Self::ForEach(orders) => orders.get(&bug.id).is_some_and(|orders| orders.contains_key(&tracked.key)),
        }
    }

    /// Gives the orders to the bug's occurrences, and puts the bug back in the pool.
    pub(crate) fn apply(&self, bug: &mut Bug) {
        let mut notes = Vec::new();
        match self {
            Self::ForTarget(given) => {
                for tracked in &mut bug.occurrences {
                    let Some(order) = given.order_for(tracked) else { continue };
                    (tracked.order, tracked.obstacle) = (Some(order), None);
                    (tracked.repairs, tracked.damage) = (tracked.repairs.min(1), None);
                }
                notes.push(describe(given.target.as_str(), &given.order));
            }
            Self::ForEach(orders) => {
                let Some(orders) = orders.get(&bug.id) else { return };
                for tracked in bug.occurrences.iter_mut().filter(|tracked| !tracked.is_set_aside()) {
                    if let Some(order) = orders.get(&tracked.key) {
                        (tracked.order, tracked.obstacle) = (Some(order.clone()), None);
                        notes.push(describe(&tracked.key, order));
                    }
                }
            }
        }
        if notes.is_empty() {
            return;
        }
        if notes.len() > MAX_NOTED {
            let rest = notes.split_off(MAX_NOTED);
            notes.push(format!("and {}", count(rest.len(), "other order")));
        }
        bug.attempts.clear();
        bug.set_status(BugStatus::Todo, notes.join("\n"));
    }
}

fn describe(link: &str, order: &ManualOverride) -> String {
    match order {
        ManualOverride::Retarget(new) => format!("a person's order for {link}: link to {new}"),
        ManualOverride::AgentRetarget(new) => format!("an agent's order for {link}: link to {new}"),
        _ => format!("a person's order for {link}: unlink"),
    }
}
