//! Finds what may be done about one link that redirects. It asks the link's host, the store and the archive.
//!
//! `heal` follows the redirects once more just before it writes, and the new address must answer 200 by itself.
//!
//! | the redirect | is written |
//! | --- | --- |
//! | stays on your site | at once |
//! | involves another host | once `strikes` sweeps over `strike-span` have found the same final address. Another answer starts the count anew |
//! | leads to another registered domain, other than yours | after those strikes, and only if the page there resembles the archive's copy of the old one |
//!
//! A redirect to another domain is how an expired one gets sold on. Without a matching copy, the bug is blocked, and
//! the final address is its candidate. The archive is asked again now and then, after later sweeps.
//!
//! The link keeps its query and its fragment. Tracking parameters that the redirect adds are left out. The query is
//! dropped only where it named the old page, as in `/index.php?page=about`, or where the new page refuses it. Another
//! host is sent only the parameters that the redirects carried there, and the link keeps no others. A redirect that
//! names a fragment replaces the link's own, as it does in a browser.
//!
//! Braces, backticks and square brackets in an address from a server or the archive are percent-encoded, so that your
//! generator cannot run them. No link is given a template's tag or a shortcode that it did not have, even by `--to`.

use sitemend_audit::LinkVerdict;
use sitemend_base::address::without_fragment;
use sitemend_base::wording::{count, shorten};
use sitemend_ledger::{Bug, TrackedOccurrence};
use sitemend_rules::link_move::LinkMove;
use sitemend_stores::{StoreError, StoredDocument};
use url::{Position, Url};

use super::WritePolicy;
use super::dead_link_remedy::DeadLink;
use super::link_decision::{LinkDecision, NewAddress};
use super::link_removal::{fix_command, wait_for_strikes};
use crate::addresses::{normalized_destination, same_but_for_scheme};
use crate::archive::{ArchiveComparison, CopyDates};
use crate::error::{Explanation, HealError, HealResult, RepairObstacle};
use crate::recorded_moves::{GuessSupport, guessed_addresses};

impl WritePolicy<'_> {
    /// Whether the bug is about links that redirect.
    pub(crate) fn checks_redirects(&self, bug: &Bug) -> bool {
        self.site.rules.checks_redirects(&bug.rule)
    }

    /// Follows the link's redirects anew, and says whether it may be given the address where they end.
    pub(super) async fn find_moved_link_remedy(&self, bug: &Bug, link: &DeadLink<'_>) -> HealResult<LinkDecision> {
        let DeadLink { tracked, target, document, .. } = *link;
        let (site, config) = (self.site, &self.site.config);
        let wait = |why: String| Ok(RepairObstacle::wait(why).into());
        if let Some(obstacle) = self.obstacle(bug, tracked) {
            return Ok(obstacle.into());
        }
        let mut link_move = match (site.check_redirect(target).await, self.stated_address(link)) {
            (Ok(None), _) => return Ok(LinkDecision::Alive),
            (found, Some(new)) => {
                let is_move = matches!(&found, Ok(Some(link_move)) if starts_with_guess(link_move, target));
                return Ok(self.retarget(tracked, target, NewAddress { is_move, ..new }).await);
            }
            (Err(why), None) => return wait(format!("its redirect gave no good answer just now ({why})")),
            (Ok(Some(link_move)), None) => link_move,
        };
        let mut evidence = String::from("the old address redirects there permanently");
        if !link_move.possible_guesses.is_empty() {
            let leads = self.ask_store(bug, link, &Vec::from_iter(guessed_addresses(&link_move))).await;
            match leads.map(|leads| GuessSupport::of(&link_move, &leads)) {
                Ok(GuessSupport::Proven(proof)) => evidence += &format!(", and {proof}"),
                Ok(GuessSupport::Elsewhere(lead)) => (link_move.destination, evidence) = (lead.url, lead.evidence),
                Ok(GuessSupport::Likely(_)) => {
                    let why = "it works only by WordPress's guess, and nothing proves that it is the same page";
                    let new = link_move.address_for(target).as_str().replace('\'', "'\\''");
                    let help = format!("If it is: {} --to '{new}'", fix_command(tracked, config));
                    return Ok(RepairObstacle::Hold(Explanation::on_two_lines(why, help)).into());
                }
                Ok(GuessSupport::Unfounded) => return Ok(LinkDecision::Alive),
                Err(error @ StoreError::Setup(_)) => return Err(error.into()),
                Err(why) => {
                    return wait(format!("the CMS cannot be asked whether it has guessed this redirect: {why}"));
                }
            }
        }
        if !link_move.is_within_site {
            if let Some(obstacle) = self.wait_for_same_answer(tracked, &link_move) {
                return Ok(obstacle.into());
            }
            let sweeps = tracked.strikes.map_or(0, |strikes| strikes.count) as usize;
            evidence += &format!(", as it did in {}", count(sweeps, "sweep"));
        }
        let url = match self.final_address(target, &link_move).await {
            Ok(url) => url,
            Err(obstacle) => return Ok(obstacle.into()),
        };
        let hold = |why: String| {
            let new = url.as_str().replace('\'', "'\\''");
            let help = format!("If it is the same page: {} --to '{new}'", fix_command(tracked, config));
            Ok(RepairObstacle::Hold(Explanation::on_two_lines(why, help)).into())
        };
        if let Some(doubt) = link_move.doubt {
            return hold(format!("it redirects permanently, but {doubt}"));
        }
        if link_move.ends_at_page && !link.is_anchor && !same_but_for_scheme(target, &url) {
            return hold(
                "it embeds what is now a web page, so it gets a new address only from [redirects] or a person".into(),
            );
        }
        if link_move.changes_domain {
            let dates = CopyDates { near: document.published, before: Some(bug.filed) };
            let doubt = match self.archive.compare(&without_fragment(target), &without_fragment(&url), dates).await {
                ArchiveComparison::Alike => None,
                ArchiveComparison::Different => Some("the page there differs from the archive's copy of the old one"),
                ArchiveComparison::NoCopy => Some("the archive has no copy of the old page to compare it with"),
                ArchiveComparison::Withheld => Some("the archive is not told of this link, which may be private"),
                ArchiveComparison::Unavailable(why) => {
                    return wait(format!("it leads to another domain, and the archive cannot be asked: {why}"));
                }
            };
            if let Some(doubt) = doubt {
                return hold(format!("it redirects to another domain, which may have bought the old one, and {doubt}"));
            }
            evidence += ", and the page there resembles the archive's copy of the old one";
        }
        Ok(LinkDecision::Repoint(NewAddress { url, evidence, is_move: starts_with_guess(&link_move, target) }))
    }

    fn wait_for_same_answer(&self, tracked: &TrackedOccurrence, link_move: &LinkMove) -> Option<RepairObstacle> {
        if !tracked.moved_to.as_ref().is_some_and(|seen| link_move.ends_at(seen)) {
            let now = shorten(link_move.destination.as_str(), 200);
            return Some(RepairObstacle::wait(format!(
                "it now leads to {now}, so the wait starts again at the next sweep"
            )));
        }
        wait_for_strikes(tracked, &self.site.config, self.site.clock.now(), "the redirect must be the same")
    }

    /// Returns the address to write, which answers 200 by itself. The link's query goes along, unless it was what named
    /// the old page, as in `/index.php?page=about`, or the new page refuses it.
    async fn final_address(&self, link: &Url, link_move: &LinkMove) -> Result<Url, RepairObstacle> {
        let whole = link_move.address_for(link);
        if !link_move.drops_query {
            return self.ensure_final(whole).await;
        }
        let mut bare = link.clone();
        bare.set_query(None);
        let is_elsewhere = |end: &Url| end[..Position::AfterPath] != whole[..Position::AfterPath];
        let answer = self.site.check_link(&without_fragment(&bare)).await;
        if !matches!(answer, LinkVerdict::Alive { url, .. } if is_elsewhere(&url)) {
            match self.ensure_final(whole).await {
                Err(RepairObstacle::Hold(_)) => {}
                answer => return answer,
            }
        }
        self.ensure_final(link_move.address_for(&bare)).await
    }

    async fn ensure_final(&self, address: Url) -> Result<Url, RepairObstacle> {
        let (page, scope) = (without_fragment(&address), self.site.scope());
        let name = shorten(page.as_str(), 200);
        let fault = match self.site.check_link(&page).await {
            LinkVerdict::Alive { url, .. } if scope.identity(&url) != scope.identity(&page) => "redirects again".into(),
            LinkVerdict::Alive { status: 200, .. } => return Ok(address),
            LinkVerdict::Alive { status, .. } => format!("answers {status}, not 200"),
            LinkVerdict::Dead { reason, .. } => format!("is dead ({reason})"),
            LinkVerdict::Unverified(why) | LinkVerdict::Skipped(why) => {
                return Err(RepairObstacle::wait(format!("{name} gave no good answer ({why})")));
            }
        };
        Err(RepairObstacle::hold(format!("its new address {name} {fault}"), "Repair it by hand"))
    }

    /// Fails unless the link from `old` gets the address that the policy allows. A fixer may propose any.
    pub(super) async fn ensure_follows_redirect(
        &mut self,
        bug: &Bug,
        [old, new]: [&Url; 2],
        document: &StoredDocument,
    ) -> HealResult<()> {
        let Some(tracked) = bug.link_occurrence(old).filter(|_| old != new) else { return Ok(()) };
        let kept = format!("the link to {} may not be changed", shorten(old.as_str(), 200));
        Err(match self.remedy(bug, &DeadLink { tracked, target: old, is_anchor: true, document }).await? {
            LinkDecision::Repoint(allowed) if normalized_destination(&allowed.url) == normalized_destination(new) => {
                return Ok(());
            }
            LinkDecision::Repoint(allowed) => {
                HealError::Hold(format!("{kept}, except to lead to {}", allowed.url).into())
            }
            LinkDecision::Keep(RepairObstacle::Hold(why), _) => HealError::Hold(why.context(kept)),
            LinkDecision::Keep(RepairObstacle::Wait(why, until), _) => HealError::Wait(why.context(kept), until),
            _ => HealError::Hold(format!("{kept}, as it no longer redirects").into()),
        })
    }
}

/// Whether visitors need a redirect of their own. A server's rule will go on serving them, but the next post with a
/// similar slug may take a guess over.
fn starts_with_guess(link_move: &LinkMove, link: &Url) -> bool {
    link_move.possible_guesses.first().is_some_and(|(from, _)| from.path() == link.path())
}
