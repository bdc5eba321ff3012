//! Finds where a link to one of the site's `former-hosts` should lead. That host is never asked.

use sitemend_audit::PageReadError;
use sitemend_evidence::TextSketch;
use sitemend_ledger::{Bug, ManualOverride};
use sitemend_page::Page;
use url::Url;

use super::dead_link_remedy::DeadLink;
use super::link_decision::{LinkDecision, NewAddress};
use super::slip_remedy::{ReadingAnswer, keep_with_offers, quoted};
use super::{WritePolicy, link_removal};
use crate::addresses::{query_may_choose_page, same_paths_on_site};
use crate::error::{Explanation, HealResult, RepairObstacle};

const EVIDENCE: &str = "`former-hosts` names its host";
const SAME_PATH: &str = "the same path answers here";
/// Under the same headings, two pages that share less of their text than this are different ones.
const SAME_TEXT: f32 = 0.3;

impl WritePolicy<'_> {
    pub(super) async fn find_former_host_remedy(&self, bug: &Bug, link: &DeadLink<'_>) -> HealResult<LinkDecision> {
        let DeadLink { tracked, target, is_anchor, .. } = *link;
        let config = &self.site.config;
        if let Some(obstacle) = self.obstacle(bug, tracked) {
            return Ok(obstacle.into());
        }
        let paths = same_paths_on_site(target, self.site.scope());
        // A person may choose the same path although it redirects, to a login or a language for one.
        if let Some(ManualOverride::Retarget(chosen)) = &tracked.order
            && paths.contains(chosen)
            && matches!(self.ask_reading(target, chosen).await?, ReadingAnswer::Redirects(_))
        {
            return Ok(repoint(chosen.clone(), "a person chose the same path here"));
        }
        if tracked.order == Some(ManualOverride::Unlink) {
            let why = "an image or another embedded file is never removed";
            let unlink = LinkDecision::Unlink { evidence: "a person ordered it".into() };
            return Ok(if is_anchor { unlink } else { link_removal::hold(tracked, config, why).into() });
        }
        if let Some(new) = self.stated_address(link) {
            return Ok(self.retarget(tracked, target, new).await);
        }
        let (mut living, mut redirected, mut doubt) = (Vec::new(), None, None);
        for here in &paths {
            match self.ask_reading(target, here).await? {
                ReadingAnswer::Proven(url) => living.push(url),
                ReadingAnswer::Redirects(end) => drop(redirected.get_or_insert((here, end))),
                ReadingAnswer::Doubtful { why, may_pass } => drop(doubt.get_or_insert((here, why, may_pass))),
                ReadingAnswer::Absent(_) => {}
            }
        }
        Ok(match (&living[..], redirected, doubt) {
            (_, _, Some((here, why, true))) => RepairObstacle::wait(format!("{} {why}", quoted(here))).into(),
            ([only], ..) => self.repoint_if_query_counts(bug, only.clone(), SAME_PATH).await,
            ([_, ..], ..) => {
                let why = "its path answers both with the site's base path and without it".into();
                keep_with_offers(bug, why, false, living.into_iter().map(|url| (url, SAME_PATH)))
            }
            ([], Some((here, end)), _) => self.follow_redirect_here(bug, link, here, end).await?,
            ([], None, Some((here, why, _))) => {
                link_removal::hold(tracked, config, &format!("{} {why}", quoted(here))).into()
            }
            ([], None, None) => self.follow_move_here(bug, link, paths.first().unwrap_or(target)).await?,
        })
    }

    /// A static host answers `/?p=123` with its home page, so such an address must show another page than its path does.
    async fn repoint_if_query_counts(&self, bug: &Bug, url: Url, evidence: &str) -> LinkDecision {
        if !query_may_choose_page(&url) || self.differs_without_query(&url).await {
            return repoint(url, evidence);
        }
        let why = format!("this site may ignore the query of {}, and show another page than was meant", quoted(&url));
        keep_with_offers(bug, why, false, [(url, "the same path answers here, but perhaps whatever its query")])
    }

    async fn differs_without_query(&self, url: &Url) -> bool {
        let mut bare = url.clone();
        bare.set_query(None);
        match self.site.read_page(&bare, false).await {
            Ok(plain) => self.site.read_page(url, false).await.is_ok_and(|page| is_another_page(&page, &plain)),
            Err(error) => matches!(error, PageReadError::Gone(_)),
        }
    }

    /// Decides on a link whose path redirects on this site, to `end`.
    async fn follow_redirect_here(
        &self,
        bug: &Bug,
        link: &DeadLink<'_>,
        here: &Url,
        end: Url,
    ) -> HealResult<LinkDecision> {
        let on_site = DeadLink { target: here, ..*link };
        if let LinkDecision::Repoint(new) = Box::pin(self.find_moved_link_remedy(bug, &on_site)).await? {
            return Ok(self
                .repoint_if_query_counts(bug, new.url, "the same path here redirects there permanently")
                .await);
        }
        let evidence = format!("the same path here redirects to {}", quoted(&end));
        let why = format!("{evidence}, which is not known to be the same page");
        Ok(keep_with_offers(bug, why, false, [(here.clone(), evidence.as_str())]))
    }

    /// Looks for the page as for a dead link to `here`. Unlike such a link, this one is never removed unasked.
    async fn follow_move_here(&self, bug: &Bug, link: &DeadLink<'_>, here: &Url) -> HealResult<LinkDecision> {
        let suggestions = match Box::pin(self.find_remedy(bug, &DeadLink { target: here, ..*link })).await? {
            LinkDecision::Repoint(new) => return Ok(repoint(new.url, &new.evidence)),
            LinkDecision::Keep(_, suggestions) => suggestions,
            _ => None,
        };
        let fix = link_removal::fix_command(link.tracked, &self.site.config);
        let mut help = format!("If you know its address: {fix} --to URL");
        if link.is_anchor {
            help += &format!("\nIf it is gone for good: {fix} --unlink");
        }
        let why = format!("it names a former host, and this site has nothing at {}", quoted(here));
        Ok(LinkDecision::Keep(RepairObstacle::Hold(Explanation::on_two_lines(why, help)), suggestions))
    }
}

fn is_another_page(one: &Page, other: &Page) -> bool {
    let headings = |page: &Page| ["title", "h1"].map(|name| page.elements_named(&[name]).next().map(|one| one.text()));
    let [text, other_text] = [one, other].map(|page| TextSketch::of_page(page, None));
    headings(one) != headings(other)
        || text.length.min(other_text.length) > 0 && text.similarity(&other_text) < SAME_TEXT
}

fn repoint(url: Url, evidence: &str) -> LinkDecision {
    LinkDecision::Repoint(NewAddress { url, evidence: format!("{EVIDENCE}, and {evidence}"), is_move: false })
}
