//! One piece of evidence for a new address, and how several make a proof or a list of candidates.
//!
//! These only make a candidate:
//!
//! - A page with the same last segment, or whose title is the link's text or the old title.
//! - A page with much the same words in its address, or an address that differs by a letter or two.
//! - A page with some of the old text, a rename that kept less than half, or a change of folder that only one move
//!   shows.
//! - A file with the same name, a heading with much the same words, or the only page that has the id.
//! - The address that a person chose for another link to the same page.
//!
//! If a complete sweep finds the old page's text nowhere, sitemend suggests that you remove the link. It does not do so
//! itself, as a page that was rewritten looks the same.

use sitemend_base::wording::short_address;
use sitemend_rules::suggestions::{Candidate, CandidateKind, Suggestions};
use url::{Position, Url};

/// A guess with a lower score is not offered.
const MIN_SCORE: f32 = 0.7;
/// A guess with this score gives a hint, and outweighs a suggestion to remove the link.
const STRONG_SCORE: f32 = 0.9;
/// Each further guess for the same address adds this share of its score.
const AGREEMENT_WEIGHT: f32 = 0.4;
/// So many guesses are asked for at most, to find those that answer.
const MAX_ASKED: usize = 6;

/// How much a lead counts. All but a guess are proof, and an earlier kind overrules a later one.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(super) enum Strength {
    /// The site's owner or its store says so.
    Stated,
    /// The address is spelt otherwise.
    Spelling,
    /// The content itself was followed: by its text, its file or its history.
    Traced,
    /// It follows from other moves, or from how files are named.
    Inferred,
    /// The score is 1 for a page with the very name, and higher where more speaks for it.
    Guess(f32),
}

impl Strength {
    pub(super) const STRONG_GUESS: Self = Self::Guess(1.2);

    pub(super) fn is_proof(self) -> bool {
        !matches!(self, Self::Guess(_))
    }

    /// Returns the weaker of two, for a conclusion that rests on both.
    pub(super) fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Guess(one), Self::Guess(other)) => Self::Guess(one.min(other)),
            _ if self < other => other,
            _ => self,
        }
    }

    fn score(self) -> f32 {
        if let Self::Guess(score) = self { score } else { 2.0 }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Lead {
    pub url: Url,
    pub title: String,
    pub evidence: String,
    pub strength: Strength,
    /// Whether the dead address's content would be there, as opposed to the link being mistyped.
    pub is_move: bool,
}

impl Lead {
    fn into_candidate(self, kind: CandidateKind) -> Candidate {
        Candidate { url: self.url, title: self.title, evidence: self.evidence, kind }
    }
}

/// What a search has found for one dead link.
#[derive(Clone, Debug, Default)]
pub struct MoveConclusion {
    pub suggestions: Suggestions,
    /// Whether it is proven that the whole page or file is at the first candidate now.
    pub is_move: bool,
    /// With no candidate: an address on another host that the link may be a slip for. Nobody has asked for it.
    pub unasked_reading: Option<Url>,
    /// Whether the first candidate is likely enough to be named in a report.
    is_likely: bool,
    /// Whether it is proven by more than its spelling.
    is_traced: bool,
}

impl MoveConclusion {
    /// Returns the address on which the strongest proofs agree. Proofs that contradict each other become guesses.
    pub(super) fn by_proof(leads: &mut [Lead]) -> Option<Self> {
        let proofs = || leads.iter().filter(|lead| lead.strength.is_proof());
        let best = proofs().reduce(|best, lead| if lead.strength < best.strength { lead } else { best })?;
        if proofs().all(|lead| lead.strength != best.strength || lead.url == best.url) {
            let (is_move, is_traced) = (best.is_move, best.strength != Strength::Spelling);
            let candidates = vec![best.clone().into_candidate(CandidateKind::Proven)];
            let suggestions = Suggestions { candidates, removal: None };
            return Some(Self { suggestions, is_move, unasked_reading: None, is_likely: true, is_traced });
        }
        leads.iter_mut().for_each(|lead| lead.strength = Strength::Guess(lead.strength.score()));
        None
    }

    /// Offers the best guesses that answer. `removal` says why the link may go, unless a guess is strong.
    pub(super) fn by_resemblance(
        mut leads: Vec<Lead>,
        removal: Option<&str>,
        mut answers: impl FnMut(&Url) -> bool,
    ) -> Self {
        leads.sort_by(|one, other| {
            one.url.cmp(&other.url).then(other.strength.score().total_cmp(&one.strength.score()))
        });
        let mut ranked = Vec::new();
        for alike in leads.chunk_by(|one, other| one.url == other.url) {
            let agreement: f32 = alike[1..].iter().map(|lead| lead.strength.score()).sum();
            ranked.push((alike[0].strength.score() + AGREEMENT_WEIGHT * agreement, &alike[0]));
        }
        ranked.retain(|(score, _)| *score >= if removal.is_some() { STRONG_SCORE } else { MIN_SCORE });
        ranked.sort_by(|one, other| {
            other.0.total_cmp(&one.0).then(one.1.url.as_str().len().cmp(&other.1.url.as_str().len()))
        });
        let answering = ranked.into_iter().take(MAX_ASKED).filter(|(_, lead)| answers(&lead.url));
        let (scores, offered): (Vec<f32>, Vec<&Lead>) = answering.take(Suggestions::MAX_CANDIDATES).unzip();
        let is_likely = scores.first().is_some_and(|best| *best >= STRONG_SCORE && scores.get(1) != Some(best));
        let removal = removal.filter(|_| offered.is_empty()).map(String::from);
        let candidates = offered.into_iter().map(|lead| lead.clone().into_candidate(CandidateKind::Likely)).collect();
        Self { suggestions: Suggestions { candidates, removal }, is_likely, ..Self::default() }
    }

    /// Drops the guess that a link on this page is meant for the page itself.
    pub fn not_leading_to(mut self, page: &str) -> Self {
        let is_page = |one: &Candidate| one.kind == CandidateKind::Likely && one.url[Position::BeforePath..] == *page;
        self.is_likely &= !self.suggestions.candidates.first().is_some_and(is_page);
        self.suggestions.candidates.retain(|candidate| !is_page(candidate));
        self
    }

    /// Words the first candidate for a report on the link to `dead`, if it is likely enough.
    pub fn hint(&self, dead: &Url) -> Option<String> {
        if let Some(reading) = &self.unasked_reading {
            return Some(format!("did you mean {reading}?"));
        }
        let Candidate { url, evidence, .. } = self.suggestions.candidates.first().filter(|_| self.is_likely)?;
        let shown = match url.fragment() {
            Some(id) if url[..Position::AfterQuery] == dead[..Position::AfterQuery] => format!("#{id}"),
            _ => short_address(url.as_str(), dead.as_str()).into(),
        };
        Some(if self.is_traced {
            format!("it is at {shown} now: {evidence}")
        } else {
            format!("did you mean {shown}?")
        })
    }
}
