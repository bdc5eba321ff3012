//! Collects what the write policy allows for each dead link of a document, as facts for the rule.

use std::collections::{BTreeMap, BTreeSet};

use sitemend_audit::Site;
use sitemend_ledger::{Bug, ManualOverride, TrackedOccurrence};
use sitemend_page::{LinkKind, Page, Syntax, text_in_link_excerpt};
use sitemend_rules::RuleFacts;
use sitemend_rules::dead_link::{DeadTarget, LinkRemedy};
use sitemend_rules::findings::Occurrence;
use sitemend_rules::moved_link::MovedTarget;

use super::sources::FramedSource;
use crate::bug_page::current_facts;
use crate::error::{HealResult, RepairObstacle};
use crate::write_gate::policy::WritePolicy;
use crate::write_gate::policy::dead_link_remedy::DeadLink;
use crate::write_gate::policy::link_decision::LinkDecision;

/// The decisions on a bug's links. It is empty for a bug whose repair needs no request.
#[derive(Default)]
pub(crate) struct LinkRemedies {
    /// Why each target was found dead and what was decided for it, by its public address. The policy is not asked
    /// about one that the source lacks, or that a person wants left alone.
    dead: BTreeMap<String, (String, Option<LinkDecision>)>,
    /// The public address of a target that the source spells otherwise.
    public: BTreeMap<String, String>,
    /// Whether the links are at fault for their redirects, and so are not dead.
    are_moved: bool,
    /// The targets whose removal a person has ordered.
    ordered_away: BTreeSet<String>,
}

impl LinkRemedies {
    /// Takes each of the bug's targets to be still at fault, and decides nothing. That is enough to find its links.
    pub(super) fn undecided(policy: &WritePolicy<'_>, bug: &Bug) -> Self {
        let targets = bug.present_occurrences().filter(|tracked| policy.decides_on(bug, tracked));
        let dead = targets.map(|tracked| (tracked.key.clone(), (tracked.message.clone(), None))).collect();
        Self { dead, are_moved: policy.checks_redirects(bug), ..Self::default() }
    }

    /// Asks anew for each of the bug's targets that one of the sources links to.
    pub(super) async fn decide(policy: &mut WritePolicy<'_>, bug: &Bug, sources: &[FramedSource]) -> HealResult<Self> {
        let mut remedies = Self::undecided(policy, bug);
        for source in sources {
            remedies.decide_for_source(policy, bug, source).await?;
        }
        Ok(remedies)
    }

    async fn decide_for_source(
        &mut self,
        policy: &mut WritePolicy<'_>,
        bug: &Bug,
        stored: &FramedSource,
    ) -> HealResult<()> {
        let FramedSource { document, page: source, .. } = stored;
        self.add_spellings(bug, source);
        let (mut linked, mut anchored) = (BTreeMap::new(), BTreeSet::new());
        for link in &source.links {
            let mut address = source.address(link);
            let key = self.public_key(address.as_str()).to_owned();
            // Readers get the `https` address, so that is the one to ask.
            if key.starts_with("https:") {
                _ = address.set_scheme("https");
            }
            // Only the public page shows whether a setting becomes a link or an image.
            let shown = bug.occurrence(&key).filter(|_| source.element(link.element).is_setting());
            let is_followed = shown.is_none_or(|shown| text_in_link_excerpt(&shown.excerpt, &source.url).is_some());
            if link.kind == LinkKind::Anchor && is_followed {
                anchored.insert(key.clone());
            }
            if let Some(intended) = source.resolver().and_then(|resolver| resolver.intended_address(source, link)) {
                policy.intended.insert(key.clone(), intended);
            }
            linked.insert(key, address);
        }
        // A rule that reads its fault off the link's address also finds the links that only the source has.
        let mut unseen = Vec::new();
        if !bug.rule.checks_link_targets() {
            let found = policy.site.rules.check_rule(&bug.rule, source, &current_facts(policy.site)).occurrences;
            let is_unseen = |found: &&Occurrence| !bug.occurrence(self.public_key(&found.key)).is_some_and(is_tracked);
            unseen.extend(found.iter().filter(is_unseen).map(|found| {
                bug.occurrence(self.public_key(&found.key)).cloned().unwrap_or_else(|| TrackedOccurrence::new(found))
            }));
        }
        for tracked in bug.occurrences.iter().filter(|tracked| is_tracked(tracked)).chain(&unseen) {
            let is_decided = matches!(self.dead.get(&tracked.key), Some((_, Some(_))));
            let Some(target) = linked.get(&tracked.key).filter(|_| policy.decides_on(bug, tracked) && !is_decided)
            else {
                continue;
            };
            let mut decision = None;
            if !tracked.is_set_aside() {
                let is_anchor = anchored.contains(&tracked.key);
                decision = Some(policy.remedy(bug, &DeadLink { tracked, target, is_anchor, document }).await?);
            }
            if tracked.order == Some(ManualOverride::Unlink) {
                self.ordered_away.insert(tracked.key.clone());
            }
            self.dead.insert(tracked.key.clone(), (tracked.message.clone(), decision));
        }
        Ok(())
    }

    /// Learns the public spellings of the source's links. Ghost adds `ref=` to outbound links as it renders them, and
    /// WordPress may serve its own `http` links as `https`.
    pub(crate) fn add_spellings(&mut self, bug: &Bug, source: &Page) {
        let is_from_cms = matches!(source.syntax, Syntax::Lexical | Syntax::WordPress | Syntax::Address);
        for link in source.links.iter().filter(|_| is_from_cms) {
            let address = source.address(link);
            let may_differ = |shown: &&TrackedOccurrence| match source.syntax {
                Syntax::Lexical => shown.is_link_to(&address),
                _ => address.host() == source.url.host() && !shown.is_link_to(&address),
            };
            if let Some(shown) =
                bug.link_occurrence(&address).filter(|shown| shown.key != address.as_str()).filter(may_differ)
            {
                self.public.insert(address.into(), shown.key.clone());
            }
        }
    }

    pub(crate) fn public_key<'k>(&'k self, key: &'k str) -> &'k str {
        self.public.get(key).map_or(key, String::as_str)
    }

    pub(crate) fn facts(&self, site: &Site) -> RuleFacts {
        let mut facts = current_facts(site);
        for key in self.dead.keys().chain(self.public.keys()) {
            let Some((reason, decision)) = self.dead.get(self.public_key(key)) else { continue };
            let (remedy, suggestions) = match decision {
                Some(LinkDecision::Alive) => continue,
                Some(LinkDecision::Repoint(new)) => (LinkRemedy::Retarget(new.url.clone()), None),
                Some(LinkDecision::Unlink { .. }) if self.ordered_away.contains(self.public_key(key)) => {
                    (LinkRemedy::UnlinkOnOrder, None)
                }
                Some(LinkDecision::Unlink { .. }) => (LinkRemedy::Unlink, None),
                Some(LinkDecision::Keep(_, suggestions)) => (LinkRemedy::None, suggestions.clone()),
                None => (LinkRemedy::None, None),
            };
            if self.are_moved {
                let new = if let LinkRemedy::Retarget(new) = remedy { Some(new) } else { None };
                facts.moved_targets.insert(key.clone(), MovedTarget { message: reason.clone(), new });
                continue;
            }
            facts.dead_targets.insert(key.clone(), DeadTarget { suggestions, ..DeadTarget::new(reason, remedy) });
        }
        facts
    }

    pub(crate) fn obstacle(&self, key: &str) -> Option<RepairObstacle> {
        if let (_, Some(LinkDecision::Keep(obstacle, _))) = self.dead.get(key)? { Some(obstacle.clone()) } else { None }
    }
}

/// Whether the public page has the occurrence, or had it until a repair.
fn is_tracked(tracked: &TrackedOccurrence) -> bool {
    tracked.is_present() || tracked.repairs > 0
}
