//! The tools that read the ledger.

use anyhow::{Error, Result, anyhow};
use clap::ValueEnum;
use serde_json::{Value, json};
use sitemend_base::settings::patterns::UrlPatterns;
use sitemend_heal::candidates::{CandidateOffer, OfferPreview};
use sitemend_heal::results::{BugDetails, changes};
use sitemend_ledger::{BugFilter, BugStatus};
use sitemend_report::bug_causes::{CauseCount, things_to_fix};
use sitemend_report::bug_json::BugJson;
use sitemend_report::bugs::BugListing;
use sitemend_report::schema::variant_names;
use sitemend_rules::suggestions::Candidate;

use crate::answer::page_of;
use crate::context::ToolContext;
use crate::tools::{FindCandidates, GetBug, ListBugs, ListChanges};

const MAX_IDS: usize = 50;
/// Each costs the site up to four requests.
const MAX_OFFERS: usize = 10;

impl ToolContext<'_> {
    pub(crate) fn list_bugs(&self, call: ListBugs) -> Result<Value> {
        let unknown = |_| anyhow!("`status` is one of: {}", variant_names::<BugStatus>().join(", "));
        let filter = BugFilter {
            rules: Vec::from_iter(call.rule.map(|rule| rule.parse()).transpose()?),
            pages: UrlPatterns::new(Vec::from_iter(call.page)).map_err(Error::msg)?,
            words: BugFilter::words_of(&call.search.unwrap_or_default()),
            statuses: Vec::from_iter(
                call.status.map(|name| BugStatus::from_str(&name, true)).transpose().map_err(unknown)?,
            ),
            ..self.filter(None, call.target.as_deref())?
        };
        let bugs = self.ledger.list(&filter)?;
        let all = BugListing::new(&bugs, &filter).causes();
        let (causes, next_offset) = page_of(&all, call.offset, call.limit);
        let with_ids = |cause: &CauseCount| {
            let mut listed = json!(cause);
            listed["ids"] = cause.ids.iter().take(MAX_IDS).copied().collect();
            listed
        };
        Ok(json!({
            "swept": self.ledger.has_inventory(), "things_to_fix": things_to_fix(&all).total,
            "causes": Value::from_iter(causes.iter().map(with_ids)), "next_offset": next_offset,
        }))
    }

    pub(crate) fn get_bug(&self, call: GetBug) -> Result<Value> {
        let bug = self.ledger.bug(self.required_bug(call.bug)?)?;
        let mut shown = json!(BugJson::of(&BugDetails::read(self.ledger, bug, Some(&|_| true))?));
        // It serves only to approve a diff.
        shown.as_object_mut().map(|fields| fields.shift_remove("digest"));
        Ok(shown)
    }

    pub(crate) fn list_changes(&self, call: ListChanges) -> Result<Value> {
        let mut ids = changes::ids(self.ledger)?;
        if let Some(bug) = self.chosen_bug(call.bug)? {
            let own = self.ledger.writes(|write| write.bug == bug)?;
            ids.retain(|id| own.iter().any(|write| write.id == *id));
        }
        ids.reverse();
        let (ids, next_offset) = page_of(&ids, call.offset, call.limit);
        let mut shown = changes::read_by_id(self.ledger, ids)?;
        shown.reverse();
        Ok(json!({ "changes": sitemend_report::changes::to_json(&shown), "next_offset": next_offset }))
    }

    pub(crate) async fn find_candidates(&self, call: FindCandidates) -> Result<Value> {
        let filter = self.filter(call.bug, call.target.as_deref())?;
        let all = CandidateOffer::group(&self.ledger.list(&filter)?, &filter);
        let ((offers, next_offset), mut links) = (page_of(&all, call.offset, Some(MAX_OFFERS)), Vec::new());
        for offer in offers {
            let preview = OfferPreview::read(self.site, offer).await;
            let candidate = |(index, one): (usize, &Candidate)| json!({ "url": one.url, "title": one.title, "evidence": one.evidence, "first_words": preview.first_words(index) });
            links.push(json!({
                "target": offer.target, "cause": offer.cause, "ids": Value::from_iter(offer.bug_ids().into_iter().take(MAX_IDS)),
                "sentence": preview.sentence.as_ref().map(|one| json!({ "before": one.before, "link": one.link, "after": one.after })),
                "candidates": Value::from_iter(offer.suggestions.candidates.iter().enumerate().map(candidate)),
            }));
        }
        Ok(json!({ "links": links, "next_offset": next_offset }))
    }
}
