//! Tells a move that WordPress has evidence for from its guess at a similar slug. Both are the same redirect.
//!
//! With proof the link is repaired, also where the guess is wrong. If the page is only likely, such as the only one
//! with that slug, it is a candidate. The plugin's own redirects, a move to an unlike slug, another spelling of the
//! same address, and a dated address of the same post need no evidence.

use std::sync::Arc;

use sitemend_audit::{AuditResult, PageCoverage, Site};
use sitemend_base::wording::short_address;
use sitemend_evidence::moves::{LeadWeight, StoreLead};
use sitemend_rules::findings::Occurrence;
use sitemend_rules::link_move::LinkMove;
use sitemend_rules::suggestions::{Candidate, CandidateKind, Suggestions};
use sitemend_stores::{Store, StoreResult};
use url::Url;

use crate::addresses::same_page;
use crate::store_leads::{LeadQuestions, StoreLeads, cause_of};

/// What the store's evidence makes of redirects that may be guesses.
pub(crate) enum GuessSupport {
    /// Each of them is a proven move. The text is the evidence.
    Proven(String),
    /// The page is proven to be elsewhere than WordPress guesses.
    Elsewhere(StoreLead),
    /// A person has to accept it.
    Likely(String),
    Unfounded,
}

/// Lists the addresses that WordPress may have guessed at, without a link's query.
pub(crate) fn guessed_addresses(link_move: &LinkMove) -> impl Iterator<Item = Url> {
    link_move.possible_guesses.iter().map(|(from, _)| {
        let mut page = from.clone();
        page.set_query(None);
        page
    })
}

impl GuessSupport {
    pub(crate) fn of(link_move: &LinkMove, leads: &StoreLeads) -> Self {
        let mut support = Self::Unfounded;
        for (from, (_, to)) in guessed_addresses(link_move).zip(&link_move.possible_guesses) {
            let with_weight = |weight: LeadWeight| leads.of(&from).iter().filter(move |lead| lead.weight == weight);
            let agrees = |lead: &StoreLead| same_page(lead.url.path(), to.path());
            let is_in_doubt = matches!(support, Self::Likely(_));
            support = match with_weight(LeadWeight::Proof).next() {
                Some(proof) if with_weight(LeadWeight::Proof).any(|other| other.url != proof.url) => {
                    return Self::Unfounded;
                }
                Some(proof) if agrees(proof) && is_in_doubt => support,
                Some(proof) if agrees(proof) => Self::Proven(proof.evidence.clone()),
                Some(_) if is_in_doubt => return Self::Unfounded,
                Some(proof) => return Self::Elsewhere(proof.clone()),
                None => match with_weight(LeadWeight::Likely).find(|lead| agrees(lead)) {
                    Some(likely) => Self::Likely(likely.evidence.clone()),
                    None => return Self::Unfounded,
                },
            };
        }
        support
    }
}

/// Whether the store proves each hop that may be a guess.
pub(crate) async fn is_recorded(link_move: &LinkMove, store: &dyn Store) -> StoreResult<bool> {
    if link_move.possible_guesses.is_empty() {
        return Ok(true);
    }
    let mut questions = LeadQuestions::default();
    guessed_addresses(link_move).for_each(|address| questions.add(&address, []));
    Ok(matches!(GuessSupport::of(link_move, &questions.ask(store).await?), GuessSupport::Proven(_)))
}

/// Takes the unfounded guesses out of an audit's findings, and gives the others their evidence. Where the store cannot be
/// asked, the link stays undecided.
pub(crate) async fn drop_guesses(site: &Site, audit: &mut AuditResult) {
    let findings = &mut audit.report.findings;
    let mut questions = LeadQuestions::default();
    for found in findings.iter().filter(|one| one.is_about_redirects()).flat_map(|one| one.occurrences.iter()) {
        for address in possible_guess(found).into_iter().flat_map(guessed_addresses) {
            questions.add_found(&address, &found.excerpt);
        }
    }
    let leads = questions.open_and_ask(&site.config).await;
    if let Err(error) = &leads {
        let why = cause_of(error);
        audit.report.notices.push(format!("Some redirects were left out, as WordPress may have guessed them: {why}."));
    }
    for finding in findings.iter_mut().filter(|finding| finding.is_about_redirects()) {
        let mut coverage = audit.coverage.get_mut(&finding.page);
        finding.retain(|found| match (possible_guess(found), &leads) {
            (None, _) => true,
            (Some(link_move), Ok(leads)) => !matches!(GuessSupport::of(link_move, leads), GuessSupport::Unfounded),
            (Some(_), Err(_)) => {
                if let Some(PageCoverage::Read { undecided, .. }) = &mut coverage {
                    undecided.insert(found.key.clone());
                }
                false
            }
        });
        if let Ok(leads) = &leads
            && finding.occurrences.iter().any(|found| possible_guess(found).is_some())
        {
            for found in finding.occurrences_mut().iter_mut() {
                add_evidence(found, leads, site.config.url());
            }
        }
    }
    findings.retain(|finding| !finding.occurrences.is_empty());
}

fn possible_guess(found: &Occurrence) -> Option<&LinkMove> {
    found.link_move.as_deref().filter(|link_move| !link_move.possible_guesses.is_empty())
}

/// Gives a link that works by a guess the candidate that the store's evidence supports.
fn add_evidence(found: &mut Occurrence, leads: &StoreLeads, site: &Url) {
    let (Some(mut link_move), Ok(link)) = (possible_guess(found).cloned(), Url::parse(&found.key)) else { return };
    let (kind, evidence) = match GuessSupport::of(&link_move, leads) {
        GuessSupport::Proven(evidence) => (CandidateKind::Proven, evidence),
        GuessSupport::Likely(evidence) => (CandidateKind::Likely, format!("WordPress guesses so, and {evidence}")),
        GuessSupport::Elsewhere(lead) => {
            link_move.destination = lead.url;
            (CandidateKind::Proven, lead.evidence)
        }
        GuessSupport::Unfounded => return,
    };
    let url = link_move.address_for(&link);
    found.fix = (kind == CandidateKind::Proven).then(|| short_address(url.as_str(), site.as_str()).to_string());
    let candidates = vec![Candidate { url, title: String::new(), evidence, kind }];
    found.suggestions = Some(Arc::new(Suggestions { candidates, removal: None }));
}
