//! What may be done about each dead link. Unlinking is the last resort, and every guard on it is here.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use url::Url;

use super::Obstacle;
use super::near::near_match;
use crate::audit::{Site, Verdict};
use crate::cms::{Claim, Document};
use crate::config::heal::DeadExternal;
use crate::heal::addresses::{NotKnown, answers_200, is_own, may_unlink, redirect, same_page, without_fragment};
use crate::heal::{Healer, Stop, archive};
use crate::ledger::{Bug, Order, Tracked};
use crate::page::{LinkKind, Page, Syntax, name_of};
use crate::report::human::short_address;
use crate::rules::dead_link::{Death, Remedy};
use crate::rules::{Facts, Slug};
use crate::wording::count;

type Decision = Result<Remedy, Obstacle>;

/// Empty for a bug of any other rule.
#[derive(Default)]
pub struct Remedies {
    /// By target, each with the reason for its death. One that has come back to life is not among them.
    dead: BTreeMap<String, (String, Decision)>,
    /// The public address of a target that the source spells otherwise.
    public: BTreeMap<String, String>,
}

impl Remedies {
    /// Asks anew for each of the bug's targets that the source links to.
    pub async fn decide(healer: &Healer<'_>, bug: &Bug, document: &Document, source: &Page) -> Result<Self, Stop> {
        let mut remedies = Self::default();
        let suspects =
            || bug.occurrences.iter().filter(|one| bug.rule == Slug::DeadLink && (one.is_present() || one.repairs > 0));
        remedies.dead.extend(suspects().map(|one| (one.key.clone(), (one.message.clone(), Ok(Remedy::None)))));
        remedies.add_spellings(source);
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
                Some(target) if !matches!(tracked.order, Some(Order::Ignore | Order::Undone)) => {
                    Link { healer, document, tracked, target, is_anchor: anchored.contains(&tracked.key) }
                        .decide()
                        .await?
                }
                _ => continue,
            };
            // The page may have been edited since the bug was filed.
            let edited = healer.ledger.checks.left_to_author(&bug.page, Timestamp::now());
            let decision = match (decision, bug.left_to_author.max(edited)) {
                (Some(Ok(Remedy::Unlink)), Some(until)) if tracked.order.is_none() => {
                    let why = "the page was published or edited just now, so its author has until a later sweep to correct the link";
                    Some(Err(Obstacle::Wait(why.into(), Some(until))))
                }
                (decision, _) => decision,
            };
            match decision {
                Some(decision) => remedies.dead.insert(tracked.key.clone(), (tracked.message.clone(), decision)),
                None => remedies.dead.remove(&tracked.key),
            };
        }
        Ok(remedies)
    }

    /// Ghost adds `ref=` to outbound links as it renders them.
    pub fn add_spellings(&mut self, source: &Page) {
        let without_ref = |url: &Url| {
            let pairs = url.query_pairs().into_owned().filter(|(name, _)| name != "ref").collect::<Vec<_>>();
            (url[..url::Position::AfterPath].to_owned(), pairs, url.fragment().map(String::from))
        };
        let written: BTreeSet<Url> =
            source.links.iter().filter(|_| source.syntax == Syntax::Lexical).map(|link| source.address(link)).collect();
        for public in self.dead.keys().filter_map(|key| Url::parse(key).ok()).filter(|public| !written.contains(public))
        {
            let same = written.iter().filter(|address| {
                !address.query_pairs().any(|(name, _)| name == "ref") && without_ref(address) == without_ref(&public)
            });
            self.public.extend(same.map(|address| (address.to_string(), public.to_string())));
        }
    }

    pub fn public_key<'k>(&'k self, key: &'k str) -> &'k str {
        self.public.get(key).map_or(key, String::as_str)
    }

    pub fn facts(&self, site: &Site) -> Facts {
        let mut facts = Facts::new(site.config.url().clone(), Some(Timestamp::now()));
        for key in self.dead.keys().chain(self.public.keys()) {
            if let Some((reason, decision)) = self.dead.get(self.public_key(key)) {
                let remedy = decision.clone().unwrap_or(Remedy::None);
                facts.dead.insert(key.clone(), Death { reason: reason.clone(), hint: None, remedy });
            }
        }
        facts
    }

    pub fn obstacle(&self, key: &str) -> Option<Obstacle> {
        self.dead.get(key)?.1.clone().err()
    }
}

struct Link<'l, 'a> {
    healer: &'l Healer<'a>,
    document: &'l Document,
    tracked: &'l Tracked,
    target: Url,
    is_anchor: bool,
}

impl Link<'_, '_> {
    /// None if the target is alive after all.
    async fn decide(&self) -> Result<Option<Decision>, Stop> {
        let (site, order) = (self.healer.site, self.tracked.order.as_ref());
        if let Some(outage) = self.healer.outage.as_ref().filter(|_| order.is_none()) {
            return Ok(Some(Err(Obstacle::Wait(outage.describe(), None))));
        }
        let landing = match site.check_link(&self.target).await {
            Verdict::Alive { .. } => return Ok(None),
            Verdict::Dead { url, .. } => url,
            Verdict::Unverified(why) | Verdict::Skipped(why) if order.is_none() => {
                return Ok(Some(Err(Obstacle::Wait(format!("it could not be proven dead just now ({why})"), None))));
            }
            _ => self.target.clone(),
        };
        let known = match order {
            Some(Order::Retarget(new)) => Some(new.clone()),
            Some(_) => None,
            None => redirect(&site.config, &self.target),
        };
        if let Some(new) = known {
            return Ok(Some(self.retarget(new).await));
        }
        if self.target.fragment().is_some() && !matches!(site.check_link(&self.page()).await, Verdict::Dead { .. }) {
            return Ok(Some(Err(self.hold("its page is there, and a link to a missing fragment is never removed"))));
        }
        if !self.is_anchor {
            return Ok(Some(Err(self.hold("an image or another embedded file is never removed"))));
        }
        if order == Some(&Order::Unlink) {
            return Ok(Some(Ok(Remedy::Unlink)));
        }
        // A link may lead through a redirect, on the site or off it. The guards of both ends apply.
        let ends = BTreeSet::from([self.page(), without_fragment(&landing)]);
        let (own, other): (Vec<&Url>, Vec<&Url>) = ends.iter().partition(|end| is_own(site.config.url(), end));
        for address in own {
            if let Some(decision) = self.guard_own(address).await? {
                return Ok(Some(decision));
            }
        }
        Ok(Some(if other.is_empty() { Ok(Remedy::Unlink) } else { self.decide_other(&other).await }))
    }

    fn page(&self) -> Url {
        without_fragment(&self.target)
    }

    fn hold(&self, why: &str) -> Obstacle {
        let target = short_address(&self.tracked.key, self.healer.site.config.url().as_str());
        // Quoted for a shell, to which a person will copy it.
        let target = target.replace('\'', "'\\''");
        Obstacle::Hold(format!("{why}.\nIf you know its address: sitemend bugs fix --target '{target}' --to URL"))
    }

    /// None if nothing speaks against unlinking.
    async fn guard_own(&self, address: &Url) -> Result<Option<Decision>, Stop> {
        let (survey, name) = (self.healer.survey()?, name_of(address));
        let hold = |why: &str| Ok(Some(Err(self.hold(why))));
        match self.healer.gate.claim_on(address).await {
            Ok(Claim::Nobody) => {}
            Ok(Claim::Moved(new)) => return Ok(Some(self.retarget(new).await)),
            Ok(Claim::Owned(owner)) => {
                return hold(&format!("it is not unlinked, as the address has an owner: {owner}"));
            }
            Err(Stop::Hold(why)) => {
                return hold(&format!("the CMS cannot say whether a document has this address: {why}"));
            }
            Err(Stop::Unavailable(why) | Stop::Wait { reason: why, .. }) => {
                return Ok(Some(Err(Obstacle::Wait(
                    format!("the CMS cannot be asked whether a document has this address: {why}"),
                    None,
                ))));
            }
            Err(stop) => return Err(stop),
        }
        if survey
            .sitemap
            .iter()
            .any(|listed| same_page(listed, name) || same_page(listed, address.path()) && address.path() != "/")
        {
            return hold("the sitemap lists it, so it should exist");
        }
        if let Some(near) = near_match(name, survey.routes.iter().map(String::as_str).filter(|route| *route != name)) {
            return hold(&format!("it may be a slip for {near}"));
        }
        let partial = "no sweep has reached the whole site yet, so a slip for a living page cannot be ruled out";
        Ok((!survey.complete).then(|| Err(Obstacle::Wait(partial.into(), None))))
    }

    async fn decide_other(&self, ends: &[&Url]) -> Decision {
        let config = &self.healer.site.config;
        if let Some(host) = ends.iter().find(|end| !may_unlink(config, end)).and_then(|end| end.host_str()) {
            return Err(self.hold(&format!(
                "links to {host} are left alone, as a private page there answers 404 too ([[host]] unlink)"
            )));
        }
        if config.heal.dead_external == DeadExternal::Hold {
            return Err(self.hold("dead links to other hosts are left to a person ([heal] dead-external)"));
        }
        let (needed, span) = (config.heal.strikes.get(), config.heal.strike_span.0);
        let (strikes, now) = (self.tracked.strikes, self.healer.site.clock.now());
        let had = strikes.map_or(0, |strikes| strikes.count);
        if !strikes.is_some_and(|strikes| strikes.are_enough(&config.heal, now)) {
            let (sweeps, span_text) =
                (count(needed as usize, "sweep"), humantime::format_duration(span).to_string().replace("day", " day"));
            let why = format!(
                "strike {} of {needed}: another host's page must be dead in {sweeps} over {span_text}",
                had.min(needed)
            );
            return Err(Obstacle::Wait(
                why,
                Some(strikes.map_or(now + span, |strikes| strikes.due(&config.heal, now))),
            ));
        }
        if config.heal.dead_external == DeadExternal::Unlink {
            return Ok(Remedy::Unlink);
        }
        match archive::nearest(config, &self.page(), self.document.published).await {
            Ok(Some(snapshot)) => self.retarget(snapshot).await,
            Ok(None) => Err(self.hold("the Wayback Machine has no good snapshot of it")),
            Err(error) => Err(Obstacle::Wait(format!("the Wayback Machine cannot be asked: {error:#}"), None)),
        }
    }

    async fn retarget(&self, mut new: Url) -> Decision {
        let site = self.healer.site;
        match answers_200(site, &new).await {
            Ok(()) => {}
            Err(NotKnown::Wrong(why)) => return Err(self.hold(&format!("its new address is no good: {why}"))),
            Err(NotKnown::Unverified(why)) => return Err(Obstacle::Wait(why, None)),
        }
        // The old fragment goes along where the new page has it. Where the fragment was the fault, it does not.
        if new.fragment().is_none() && self.target.fragment().is_some() {
            new.set_fragment(self.target.fragment());
            if !matches!(site.check_link(&new).await, Verdict::Alive { .. }) {
                new.set_fragment(None);
            }
        }
        Ok(Remedy::Retarget(new))
    }
}
