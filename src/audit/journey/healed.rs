//! What a run's sightings mean for the ledger and for the config.

use std::collections::BTreeMap;

use sitemend_config::Config;
use sitemend_config::journey::Step;
use sitemend_page::relocate::{Owner, Sighting, Subject};
use sitemend_rules::findings::HealedSelector;

/// One entry for each change to make in the config.
pub fn report(config: &Config, seen: &[Sighting]) -> Vec<HealedSelector> {
    let mut changes = BTreeMap::new();
    for Sighting { subject, place, known } in seen {
        let Some(to) = &known.healed else { continue };
        let earlier_uses = place.parse().unwrap_or(0);
        changes.entry((subject, earlier_uses, to)).or_insert(place);
    }
    let entries = changes.into_iter().map(|((subject, earlier_uses, to), place)| {
        let (owner, key, page) = match &subject.owner {
            Owner::Counter => ("counter".into(), "select", Some(place.clone())),
            Owner::Freshness => ("freshness".into(), "select", Some(place.clone())),
            Owner::Journey(name) => {
                let step = uses(config, subject).nth(earlier_uses);
                (format!("journey {name}"), step.map_or("click", Step::key), None)
            }
        };
        let (file, line) = config.line_of(subject, earlier_uses).unzip();
        let change = format!("{key} = {}", serde_json::Value::from(to.as_str()));
        HealedSelector { from: subject.selector.clone(), to: to.clone(), owner, page, file, line, change }
    });
    entries.collect()
}

pub fn notice(healed: &HealedSelector) -> String {
    let HealedSelector { from, owner, change, .. } = healed;
    let on = healed.page.as_ref().map(|page| format!(" on {page}")).unwrap_or_default();
    let place =
        healed.file.as_ref().zip(healed.line).map_or("the config".into(), |(file, line)| format!("{file}:{line}"));
    format!("Healed the selector `{from}` ({owner}{on}). In {place}, write: {change}")
}

/// Whether the config still has this selector there.
pub fn is_configured(config: &Config, subject: &Subject) -> bool {
    let is_it = |selector: &sitemend_page::Selector| selector.to_string() == subject.selector;
    match subject.owner {
        Owner::Counter => config.counters.iter().any(|counter| is_it(&counter.select)),
        Owner::Freshness => config.freshness.iter().any(|promise| promise.select.as_ref().is_some_and(is_it)),
        Owner::Journey(_) => uses(config, subject).next().is_some(),
    }
}

fn uses<'c>(config: &'c Config, subject: &'c Subject) -> impl Iterator<Item = &'c Step> {
    let own = config
        .journeys
        .iter()
        .filter(|journey| matches!(&subject.owner, Owner::Journey(name) if *name == journey.name));
    let steps = own.flat_map(|journey| &journey.steps);
    steps.filter(|step| step.selector().is_some_and(|selector| selector.to_string() == subject.selector))
}
