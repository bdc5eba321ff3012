//! What a run's sightings mean for the ledger and for the config.
//!
//! A healed selector is reported and cached only once its outcome is verified.
//!
//! - In a journey, the step must have an effect, and the next `expect` must pass. Without one, the journey must end
//!   well.
//! - A counter or stamp must read as a number or a date. If it is at fault, that is a finding as usual, unless its
//!   caption has changed too: then it is unverified, since it may be another value.
//!
//! The cached selector is used while its element still fits the fingerprint.

use std::collections::BTreeMap;

use sitemend_config::Config;
use sitemend_config::journey::JourneyStep;
use sitemend_page::element_fingerprint::{ElementSighting, SelectorKey, SelectorOwner};
use sitemend_rules::findings::HealedSelector;

/// Returns one entry for each change to make in the config.
pub(crate) fn report(config: &Config, seen: &[ElementSighting]) -> Vec<HealedSelector> {
    let mut changes = BTreeMap::new();
    for ElementSighting { subject, place, known } in seen {
        let Some(to) = &known.healed else { continue };
        let earlier_uses = place.parse().unwrap_or(0);
        changes.entry((subject, earlier_uses, to)).or_insert(place);
    }
    let entries = changes.into_iter().map(|((subject, earlier_uses, to), place)| {
        let (owner, key, page) = match &subject.owner {
            SelectorOwner::Counter => ("counter".into(), "select", Some(place.clone())),
            SelectorOwner::Freshness => ("freshness".into(), "select", Some(place.clone())),
            SelectorOwner::Journey(name) => {
                let step = uses(config, subject).nth(earlier_uses);
                (format!("journey {name}"), step.map_or("click", JourneyStep::key), None)
            }
        };
        let (file, line) = config.selector_location(subject, earlier_uses).unzip();
        let change = format!("{key} = {}", serde_json::Value::from(to.as_str()));
        HealedSelector { from: subject.selector.clone(), to: to.clone(), owner, page, file, line, change }
    });
    entries.collect()
}

pub(crate) fn notice(healed: &HealedSelector) -> String {
    let HealedSelector { from, owner, page, file, line, change, .. } = healed;
    let on = page.as_ref().map(|page| format!(" on {page}")).unwrap_or_default();
    let place = file.as_ref().zip(*line).map_or("the config".into(), |(file, line)| format!("{file}:{line}"));
    format!("Healed the selector `{from}` ({owner}{on}). In {place}, write: {change}")
}

/// Whether the config still has this selector there.
pub(crate) fn is_configured(config: &Config, subject: &SelectorKey) -> bool {
    let is_it = |selector: &sitemend_page::Selector| selector.to_string() == subject.selector;
    match subject.owner {
        SelectorOwner::Counter => config.counters.iter().any(|counter| is_it(&counter.select)),
        SelectorOwner::Freshness => config.freshness.iter().any(|promise| promise.select.as_ref().is_some_and(is_it)),
        SelectorOwner::Journey(_) => uses(config, subject).next().is_some(),
    }
}

fn uses<'c>(config: &'c Config, subject: &'c SelectorKey) -> impl Iterator<Item = &'c JourneyStep> {
    let is_owner = |name: &String| matches!(&subject.owner, SelectorOwner::Journey(owner) if owner == name);
    let steps =
        config.journeys.iter().filter(move |journey| is_owner(&journey.name)).flat_map(|journey| &journey.steps);
    steps.filter(|step| step.selector().is_some_and(|selector| selector.to_string() == subject.selector))
}
