//! What the gate's policy allows for each dead link of a document, as facts for the rule.

use std::collections::{BTreeMap, BTreeSet};

use sitemend_audit::Site;
use sitemend_ledger::{Bug, ManualOverride};
use sitemend_page::{LinkKind, Page, Syntax};
use sitemend_rules::dead_link::{DeadTarget, LinkRemedy};
use sitemend_rules::{RuleFacts, Slug};
use sitemend_stores::StoredDocument;
use url::Url;

use crate::{HealError, Healer, RepairObstacle};

type RemedyDecision = Result<LinkRemedy, RepairObstacle>;

/// Empty for a bug of any other rule.
#[derive(Default)]
pub struct LinkRemedies {
    /// By target, each with the reason for its death. One that has come back to life is not among them.
    dead: BTreeMap<String, (String, RemedyDecision)>,
    /// The public address of a target that the source spells otherwise.
    public: BTreeMap<String, String>,
}

impl LinkRemedies {
    /// Asks anew for each of the bug's targets that the source links to.
    pub async fn decide(
        healer: &mut Healer<'_>,
        bug: &Bug,
        document: &StoredDocument,
        source: &Page,
    ) -> Result<Self, HealError> {
        let mut remedies = Self::default();
        let suspects =
            || bug.occurrences.iter().filter(|one| bug.rule == Slug::DeadLink && (one.is_present() || one.repairs > 0));
        remedies.dead.extend(suspects().map(|one| (one.key.clone(), (one.message.clone(), Ok(LinkRemedy::None)))));
        remedies.add_spellings(bug, source);
        let addresses = source.links.iter().map(|link| (String::from(source.address(link)), link.kind));
        let (mut linked, mut anchored) = (BTreeMap::new(), BTreeSet::new());
        for (address, kind) in addresses {
            let key = remedies.public_key(&address).to_owned();
            anchored.extend((kind == LinkKind::Anchor).then(|| key.clone()));
            linked.insert(key, address);
        }
        for tracked in suspects() {
            let target = linked.get(&tracked.key).and_then(|address| Url::parse(address).ok());
            let decision = match target {
                None if !tracked.is_present() => None,
                Some(target) if !matches!(tracked.order, Some(ManualOverride::Ignore | ManualOverride::Undone)) => {
                    let is_anchor = anchored.contains(&tracked.key);
                    healer.policy.remedy(bug, tracked, &target, is_anchor, document).await?
                }
                _ => continue,
            };
            match decision {
                Some(decision) => remedies.dead.insert(tracked.key.clone(), (tracked.message.clone(), decision)),
                None => remedies.dead.remove(&tracked.key),
            };
        }
        Ok(remedies)
    }

    /// Ghost adds `ref=` to outbound links as it renders them.
    pub fn add_spellings(&mut self, bug: &Bug, source: &Page) {
        let written: BTreeSet<Url> =
            source.links.iter().filter(|_| source.syntax == Syntax::Lexical).map(|link| source.address(link)).collect();
        for address in written {
            let shown = bug.link_occurrence(&address).filter(|shown| shown.key != address.as_str());
            self.public.extend(shown.map(|shown| (address.to_string(), shown.key.clone())));
        }
    }

    pub fn public_key<'k>(&'k self, key: &'k str) -> &'k str {
        self.public.get(key).map_or(key, String::as_str)
    }

    pub fn facts(&self, site: &Site) -> RuleFacts {
        let mut facts = RuleFacts::new(site.config.url().clone(), Some(site.clock.now()));
        for key in self.dead.keys().chain(self.public.keys()) {
            if let Some((reason, decision)) = self.dead.get(self.public_key(key)) {
                let remedy = decision.clone().unwrap_or(LinkRemedy::None);
                facts.dead_targets.insert(key.clone(), DeadTarget { reason: reason.clone(), hint: None, remedy });
            }
        }
        facts
    }

    pub fn obstacle(&self, key: &str) -> Option<RepairObstacle> {
        self.dead.get(key)?.1.clone().err()
    }
}
