//! Checks a page against the site's rules, and returns each defect with the byte edits that would repair it.
//!
//! Start at [`RuleSet::check_rule`]. Every rule has a TOML file ([`rule_file`]) with its prose and its examples. Its
//! checks either name code in `builtin`, or are run by `declarative`. [`findings`] holds what reports print. Other crates
//! ask a [`Slug`] what its rule can do, and never match on it.
//!
//! The crate does no I/O and reads no clock: callers bring what they know as [`RuleFacts`]. So the same code checks a
//! crawled page, a stored document and a draft.

mod builtin;
mod capitalization;
mod declarative;
pub mod documentation;
pub mod embedded;
pub mod examples;
pub mod findings;
mod https_upgrade;
mod ignore_index;
pub mod link_move;
mod occurrence;
pub mod rule_file;
mod rule_set;
pub mod settings;
mod slug;
pub mod suggestions;
pub mod unique_values;
mod word_matcher;

use std::sync::Arc;

use jiff::Timestamp;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use sitemend_page::Page;
use sitemend_page::element_fingerprint::{ElementMemory, ElementSighting};
use url::Url;

pub use self::builtin::absolute_self_link::SelfLinkPolicy;
pub use self::builtin::encoding_artifact::mojibake;
pub use self::builtin::{WordAllowance, dead_link, moved_link, reader_error};
use self::findings::{Occurrence, Unverified};
pub use self::https_upgrade::with_https;
pub use self::rule_set::RuleSet;
use self::settings::source_of_truth::SourceOfTruth;
pub use self::slug::Slug;

/// What a rule may know besides the page.
#[derive(Clone, Debug)]
pub struct RuleFacts {
    /// Any address on the site.
    pub site: Url,
    /// The time is `None` at the publish gate, whose verdict must not depend on the day.
    pub now: Option<Timestamp>,
    /// The dead targets, by absolute address. A key has a fragment only where it is the fragment that is missing.
    /// For a repair, this also says where a link to a former host, or one that should be `https`, may lead.
    pub dead_targets: FxHashMap<String, dead_link::DeadTarget>,
    /// The links that are dead as their source's generator reads them, by where each starts in the source.
    pub dead_source_links: FxHashMap<usize, dead_link::DeadSourceLink>,
    /// What each reference with no definition may have been meant as, by where it starts in the source.
    pub reference_hints: FxHashMap<usize, String>,
    /// The links that redirect for good, by absolute address with its fragment.
    pub moved_targets: FxHashMap<String, moved_link::MovedTarget>,
    /// What fetching or rendering the page showed.
    pub fetch_problem: Option<reader_error::PageProblem>,
    /// What each source of truth answered, or why it did not, by [`SourceOfTruth::key`].
    pub source_answers: FxHashMap<String, Result<String, String>>,
    /// The fingerprints of counters and stamps. With None, no selector is healed or remembered.
    pub element_memory: Option<Arc<ElementMemory>>,
}

impl RuleFacts {
    pub fn new(site: Url, now: Option<Timestamp>) -> Self {
        Self {
            site,
            now,
            dead_targets: FxHashMap::default(),
            dead_source_links: FxHashMap::default(),
            reference_hints: FxHashMap::default(),
            moved_targets: FxHashMap::default(),
            fetch_problem: None,
            source_answers: FxHashMap::default(),
            element_memory: None,
        }
    }

    fn source_answer(&self, source: &SourceOfTruth) -> Result<&str, String> {
        match self.source_answers.get(&source.key()) {
            Some(Ok(answer)) => Ok(answer),
            Some(Err(why)) => Err(format!("{} gave no answer ({why})", source.describe())),
            None => Err(format!("{} was not asked", source.describe())),
        }
    }
}

/// What one rule made of one page.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct RuleOutcome {
    pub rule: Slug,
    /// Whether the rule decided. If it is off, had nothing to look at or could not tell, the page has not passed it.
    pub applied: bool,
    pub occurrences: Vec<Occurrence>,
    /// What a comment in a stored document silences. It is neither reported nor repaired.
    pub silenced: Vec<Occurrence>,
    pub unverified: Vec<Unverified>,
    /// Values that no other page may have. They become occurrences through [`unique_values::UniqueValues`].
    pub claims: Vec<Occurrence>,
    /// The counters and stamps that were found and checked, to be remembered.
    pub sightings: Vec<ElementSighting>,
}

impl RuleOutcome {
    /// Records that the rule tried the page without an answer, so that an earlier finding there is not proven gone.
    fn leave_undecided(&mut self, page: &Page, reason: String) {
        self.applied = false;
        self.unverified.push(Unverified { target: page.url.to_string(), reason });
    }
}

#[cfg(any(test, feature = "testing"))]
impl RuleFacts {
    /// Makes the facts for the sample site at noon on 15 June 2030.
    pub fn sample() -> Self {
        Self::new(Url::parse(Page::SAMPLE_SITE).unwrap(), "2030-06-15T12:00:00Z".parse().ok())
    }
}
