//! Mends a dead link that is a slip with one reading. `evidence::slips` says what the readings are, and this asks them.
//!
//! The healer tries these before it counts strikes or removes a link, on other hosts too.
//!
//! | what the corrected address does | result |
//! | --- | --- |
//! | It answers 200, and no other reading of the slip does. | It is written. A redirect that changes only the scheme, `www.` or a last slash is followed. If only the scheme was at fault, another host may redirect within itself. |
//! | It is a well-formed mail address. | It is written. Nobody can be asked about one. |
//! | Two readings answer, it redirects in another way, or its host answers 200 for a made-up address too. | The bug is blocked, with candidates. |
//! | It may not be asked: `external = false`, robots.txt, a private address, a wall against robots. | The bug is blocked, and `sitemend bugs accept ID` writes the address unchecked. |
//! | It is not asked, as the link may name a file: `README.org`, `notes.org`, `logo@print.ai`. | The bug is blocked, with a candidate. |
//! | It gives no answer just now. | The bug waits, with a candidate. |
//! | It is dead, a parked domain or a soft 404. | The link is treated as any other dead link. A mistyped one is held for you. |
//!
//! `notes.md`, `main.rs` and `logo@2x.png` are files, and `/reviews/example.org/` is a path: none is read as a host. An
//! address that a sweep has seen alive is no slip, so a page of yours named `socket.io/` does not become that host. A
//! script or a frame gets a new address only from you. A link's text is never changed, even where it shows the old
//! address.

use std::sync::Mutex;

use rustc_hash::FxHashMap;
use sitemend_audit::{GuessVerdict, LinkVerdict};
use sitemend_base::address::{host_and_port, is_web, with_template_marks_encoded, without_fragment};
use sitemend_base::locked;
use sitemend_base::mistyped_address::is_mistyped;
use sitemend_base::wording::shorten;
use sitemend_evidence::slips::{Slip, SlipKind, may_name_a_file, readings, readings_as_written};
use sitemend_ledger::{Bug, ManualOverride};
use sitemend_page::name_of;
use sitemend_rules::suggestions::{Candidate, CandidateKind, Suggestions};
use sitemend_stores::StoredDocument;
use url::Url;

use super::dead_link_remedy::DeadLink;
use super::link_decision::{LinkDecision, NewAddress};
use super::{WritePolicy, link_removal};
use crate::addresses::{configured_redirect, same_page};
use crate::error::{Explanation, HealResult, RepairObstacle};
use crate::source_parsing::ThemeFrame;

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

/// How well a reading fits what is known of its link.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ReadingFit {
    No,
    /// The link may as well be the name of a file.
    Perhaps,
    Yes,
}

/// For each text of the current bug's documents, the addresses that it has without their scheme. A text is parsed once,
/// however many such links it has.
#[derive(Default)]
pub(super) struct SchemelessLinks(Mutex<Vec<(String, FxHashMap<Url, ReadingFit>)>>);

impl SchemelessLinks {
    fn fit_of(&self, reading: &Url, document: &StoredDocument, page: &Url) -> ReadingFit {
        let mut texts = locked(&self.0);
        let index = texts.iter().position(|(text, _)| text == document.text()).unwrap_or_else(|| {
            let mut fits = FxHashMap::default();
            if let Ok(source) = ThemeFrame::default().parse(page, document.text(), document.syntax) {
                for written in source.links.iter().map(|link| source.written_address(link)) {
                    let fit = if may_name_a_file(written) { ReadingFit::Perhaps } else { ReadingFit::Yes };
                    fits.extend(readings_as_written(written).into_iter().map(|reading| (reading, fit)));
                }
            }
            texts.push((document.text().into(), fits));
            texts.len() - 1
        });
        texts[index].1.get(reading).copied().unwrap_or(ReadingFit::No)
    }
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
            let answer = match self.fit_of(bug, link, slip)? {
                ReadingFit::No => continue,
                ReadingFit::Perhaps => ReadingAnswer::Doubtful {
                    why: "is only a guess, as the link may name a file".into(),
                    may_pass: false,
                },
                ReadingFit::Yes => self.ask_slip(link, slip).await?,
            };
            match answer {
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

    fn fit_of(&self, bug: &Bug, link: &DeadLink<'_>, slip: &Slip) -> HealResult<ReadingFit> {
        let DeadLink { target, is_anchor, document, .. } = *link;
        let page = without_fragment(target);
        Ok(match slip.kind {
            _ if !is_web(&slip.url) && !is_anchor => ReadingFit::No,
            SlipKind::Mistyped => ReadingFit::Yes,
            SlipKind::Spelling if page == without_fragment(&slip.url) => ReadingFit::Yes,
            // An address that has worked was no slip.
            _ if self.inventory()?.was_ever_alive(&page) => ReadingFit::No,
            SlipKind::Spelling => ReadingFit::Yes,
            SlipKind::MissingScheme => {
                self.schemeless_links.fit_of(&slip.url, document, &bug.url(self.site.config.url()))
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
        if landing.path() != reading.path() {
            landing = with_template_marks_encoded(&landing);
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
