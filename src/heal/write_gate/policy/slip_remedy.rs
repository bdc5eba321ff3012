//! Mends a dead link that is a slip with one reading. `evidence::slips` says what the readings are, and this asks them.

use sitemend_audit::{GuessVerdict, LinkVerdict};
use sitemend_base::address::{host_and_port, is_web, without_fragment};
use sitemend_base::mistyped_address::is_mistyped;
use sitemend_base::wording::shorten;
use sitemend_evidence::slips::{Slip, SlipKind, lacks_scheme_as_written, readings};
use sitemend_ledger::{Bug, ManualOverride};
use sitemend_page::{Page, name_of};
use sitemend_rules::suggestions::{Candidate, CandidateKind, Suggestions};
use url::Url;

use super::dead_link_remedy::DeadLink;
use super::link_decision::{LinkDecision, NewAddress};
use super::{WritePolicy, link_removal};
use crate::addresses::{configured_redirect, same_page};
use crate::error::{Explanation, HealResult, RepairObstacle};

/// What came of asking for an address that a link may have been meant for.
pub(super) enum ReadingAnswer {
    /// It answers, and this is how to spell it.
    Proven(Url),
    /// It leads on to this other page.
    Redirects(Url),
    /// It could not be shown to answer, or not to. The text is a clause about it: "cannot be asked".
    Doubtful {
        why: String,
        may_pass: bool,
    },
    Absent(String),
}

impl WritePolicy<'_> {
    /// Decides on a dead link if it is a slip. Returns `None` if no reading may answer, and other evidence should decide.
    pub(super) async fn mend_slip(&self, bug: &Bug, link: &DeadLink<'_>) -> HealResult<Option<LinkDecision>> {
        let DeadLink { tracked, target, .. } = *link;
        let slips = readings(target, self.site.scope());
        match &tracked.order {
            Some(ManualOverride::Retarget(chosen)) => return self.chosen_reading(link, &slips, chosen).await,
            Some(_) => return Ok(None),
            None if slips.is_empty() && !is_mistyped(target) => return Ok(None),
            None if configured_redirect(&self.site.config, target).is_some() => return Ok(None),
            None => {}
        }
        let (mut proven, mut doubtful, mut absent) = (Vec::<(Url, &Slip)>::new(), Vec::new(), None);
        for slip in &slips {
            if !self.fits(bug, link, slip)? {
                continue;
            }
            match self.ask_slip(link, slip).await? {
                ReadingAnswer::Proven(url) if proven.iter().any(|(other, _)| *other == url) => {}
                ReadingAnswer::Proven(url) => proven.push((url, slip)),
                ReadingAnswer::Redirects(end) if proven.iter().any(|(other, _)| *other == end) => {}
                ReadingAnswer::Redirects(end) => doubtful.push((slip, format!("redirects to {}", quoted(&end)), false)),
                ReadingAnswer::Doubtful { why, may_pass } => doubtful.push((slip, why, may_pass)),
                ReadingAnswer::Absent(why) => drop(absent.get_or_insert((&slip.url, why))),
            }
        }
        let (why, may_pass) = match (&proven[..], doubtful.first()) {
            ([(url, slip)], None) => {
                let answer = if is_web(url) { "the corrected address answers" } else { "the address is well formed" };
                let evidence = format!("{}, and {answer}", slip.evidence);
                return Ok(Some(LinkDecision::Repoint(NewAddress { url: url.clone(), evidence, is_move: false })));
            }
            ([], None) if !is_mistyped(target) => return Ok(None),
            // No strike or archive says anything about an address that was never requested.
            ([], None) => {
                let why = match absent {
                    Some((meant, why)) => {
                        format!("it is a slip for {}, which is no good either ({why})", quoted(meant))
                    }
                    None => "its address is mistyped, and has no reading that is safe to write".into(),
                };
                return Ok(Some(link_removal::hold(tracked, &self.site.config, &why).into()));
            }
            (_, Some((slip, why, may_pass))) => {
                (format!("it may be meant for {}, which {why}", quoted(&slip.url)), *may_pass)
            }
            (_, None) => ("it is a slip, and more than one reading of it answers".into(), false),
        };
        let offered = proven.into_iter().chain(doubtful.into_iter().map(|(slip, ..)| (slip.url.clone(), slip)));
        Ok(Some(keep_with_offers(bug, why, may_pass, offered.map(|(url, slip)| (url, slip.evidence)))))
    }

    /// Lets a person's choice of a reading stand where that cannot be asked. No page has moved, whoever mends a slip.
    async fn chosen_reading(
        &self,
        link: &DeadLink<'_>,
        slips: &[Slip],
        chosen: &Url,
    ) -> HealResult<Option<LinkDecision>> {
        let Some(slip) = slips.iter().find(|slip| slip.url == *chosen || slip.fallback.as_ref() == Some(chosen)) else {
            return Ok(None);
        };
        let url = match self.ask_reading(link.target, chosen).await? {
            ReadingAnswer::Proven(url) => url,
            ReadingAnswer::Redirects(_) | ReadingAnswer::Doubtful { may_pass: false, .. } => chosen.clone(),
            _ => return Ok(None),
        };
        let evidence = format!("{}, and a person chose this address", slip.evidence);
        Ok(Some(LinkDecision::Repoint(NewAddress { url, evidence, is_move: false })))
    }

    /// Whether what is known of the link leaves room for this reading.
    fn fits(&self, bug: &Bug, link: &DeadLink<'_>, slip: &Slip) -> HealResult<bool> {
        let DeadLink { target, is_anchor, document, .. } = *link;
        Ok(match slip.kind {
            _ if !is_web(&slip.url) && !is_anchor => false,
            SlipKind::Mistyped => true,
            SlipKind::MissingScheme => {
                let source = Page::stored(bug.url(self.site.config.url()), document.text().into(), document.syntax);
                let is_written_so = |page: Page| {
                    page.links.iter().any(|one| lacks_scheme_as_written(page.written_address(one), &slip.url))
                };
                source.is_ok_and(is_written_so)
            }
            // An address that has worked was no slip.
            SlipKind::Spelling => {
                let page = without_fragment(target);
                page == without_fragment(&slip.url) || !self.inventory()?.was_ever_alive(&page)
            }
        })
    }

    /// Asks for a reading in its one scheme or two.
    async fn ask_slip(&self, link: &DeadLink<'_>, slip: &Slip) -> HealResult<ReadingAnswer> {
        let first = self.ask_spelling(link, slip, &slip.url).await?;
        // A secure page may load nothing over plain HTTP.
        let is_usable =
            |url: &&Url| link.is_anchor || url.scheme() == "https" || self.site.config.url().scheme() == "http";
        let fallback = slip.fallback.as_ref().filter(is_usable).filter(|_| !matches!(first, ReadingAnswer::Proven(_)));
        let Some(fallback) = fallback else { return Ok(first) };
        Ok(match self.ask_spelling(link, slip, fallback).await? {
            proven @ ReadingAnswer::Proven(_) => proven,
            _ => first,
        })
    }

    /// Where only the scheme was at fault, the author's own address may redirect within its host, as any link may. The
    /// site's own redirect could be a CMS's guess.
    async fn ask_spelling(&self, link: &DeadLink<'_>, slip: &Slip, url: &Url) -> HealResult<ReadingAnswer> {
        let may_redirect = slip.kind != SlipKind::Spelling && !self.site.scope().is_own_host(url);
        Ok(match self.ask_reading(link.target, url).await? {
            ReadingAnswer::Redirects(end) if may_redirect && is_same_host(url, &end) => {
                ReadingAnswer::Proven(url.clone())
            }
            answer => answer,
        })
    }

    /// Asks for an address that the link to `old` may have been meant for.
    pub(super) async fn ask_reading(&self, old: &Url, reading: &Url) -> HealResult<ReadingAnswer> {
        if !is_web(reading) {
            return Ok(ReadingAnswer::Proven(reading.clone()));
        }
        let (site, is_own) = (self.site, self.site.scope().is_own_origin(reading));
        let doubtful = |why: String, may_pass| Ok(ReadingAnswer::Doubtful { why, may_pass });
        let mut landing = match self.check_guess(reading).await? {
            GuessVerdict::Answers(landing) => landing,
            GuessVerdict::Absent(why) => return Ok(ReadingAnswer::Absent(why)),
            // A sweep would have told one of the site's own pages from its page for any address.
            GuessVerdict::CatchAll if is_own => return Ok(ReadingAnswer::Absent("any address answers so".into())),
            GuessVerdict::CatchAll => return doubtful("answers, but so does any address on its host".into(), false),
            GuessVerdict::NotAllowed(why) => return doubtful(format!("cannot be asked ({why})"), false),
            GuessVerdict::Unreachable(why) | GuessVerdict::Unclear(why) => {
                return doubtful(format!("gave no good answer ({why})"), true);
            }
        };
        let without_tracking = Url::parse(&site.scope().identity(reading)).unwrap_or_else(|_| reading.clone());
        if !is_same_host(reading, &landing) || !same_page(name_of(&without_tracking), name_of(&landing)) {
            let is_home = landing.path() == "/" || landing.path() == site.scope().root().path() && is_own;
            if is_home && landing.path() != reading.path() {
                return Ok(ReadingAnswer::Absent("it redirects to a home page".into()));
            }
            return Ok(ReadingAnswer::Redirects(landing));
        }
        landing.set_query(reading.query());
        landing.set_fragment(reading.fragment());
        // The fragment goes along where the page has it. If the fragment was the slip, the page must have it.
        if landing.fragment().is_some() && is_own && matches!(site.check_link(&landing).await, LinkVerdict::Dead { .. })
        {
            if without_fragment(old) == without_fragment(reading) {
                return Ok(ReadingAnswer::Absent("its page has no such fragment".into()));
            }
            landing.set_fragment(None);
        }
        Ok(ReadingAnswer::Proven(landing))
    }

    pub(super) async fn check_guess(&self, guess: &Url) -> HealResult<GuessVerdict> {
        let is_known = self.site.scope().is_own_origin(guess) && self.inventory()?.routes.contains(name_of(guess));
        Ok(self.site.check_guess(guess, is_known).await)
    }
}

fn is_same_host(one: &Url, other: &Url) -> bool {
    host_and_port(one).trim_start_matches("www.") == host_and_port(other).trim_start_matches("www.")
}

/// Keeps the link, and offers a person these addresses, each with its evidence.
pub(super) fn keep_with_offers<'e>(
    bug: &Bug,
    why: String,
    may_pass: bool,
    offered: impl IntoIterator<Item = (Url, &'e str)>,
) -> LinkDecision {
    let candidate = |(url, evidence): (Url, &str)| Candidate {
        url,
        title: String::new(),
        evidence: evidence.into(),
        kind: CandidateKind::Likely,
    };
    let candidates: Vec<Candidate> = offered.into_iter().take(Suggestions::MAX_CANDIDATES).map(candidate).collect();
    let obstacle = match candidates.first().filter(|_| !may_pass) {
        Some(first) => {
            let help = format!("To write {}: sitemend bugs accept {}", quoted(&first.url), bug.id);
            RepairObstacle::Hold(Explanation::on_two_lines(why, help))
        }
        None => RepairObstacle::wait(why),
    };
    LinkDecision::Keep(obstacle, Some(Suggestions { candidates, removal: None }.into()))
}

pub(super) fn quoted(address: &Url) -> String {
    shorten(address.as_str(), 200).into_owned()
}
