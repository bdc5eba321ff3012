//! The tools that change something, which `[mcp] allow` must name.

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};
use sitemend_base::wording::shorten;
use sitemend_heal::agent::{AddressChoice, AgentRun, AnchoredEdit};
use sitemend_heal::results::{BugDetails, HealReport};
use sitemend_ledger::{BugFilter, BugStatus};
use sitemend_report::bug_causes::things_to_fix;
use sitemend_report::bugs::BugListing;
use sitemend_report::changes;

use crate::context::{ToolContext, ToolTarget};
use crate::tools::{AcceptCandidate, EditDocument, FixLink, IgnoreBug, UndoChange};

const MAX_REASON_CHARACTERS: usize = 500;

impl ToolContext<'_> {
    pub(crate) async fn edit_document(&self, call: EditDocument) -> Result<Value> {
        let (bug, mut replacements) = (self.required_bug(call.bug)?, vec![(call.old_text, call.new_text)]);
        replacements.extend(call.more.into_iter().map(|one| (one.old_text, one.new_text)));
        let edit = AnchoredEdit { document: call.document, version: call.version, replacements };
        let ToolTarget::ScratchCopy(session) = &self.target else {
            return Ok(run_json(&self.run()?.edit_document(bug, edit, call.dry_run).await?));
        };
        let version = session.edit_document(&edit, call.dry_run)?.version;
        let next = "sitemend judges the whole repair, and writes it, after you have ended.";
        Ok(json!({ "edited": !call.dry_run, "version": version, "next": next }))
    }

    pub(crate) async fn fix_link(&self, call: FixLink) -> Result<Value> {
        let (filter, new) = (self.filter(call.bug, Some(&call.target))?, self.address(&call.to, "`to`")?);
        Ok(run_json(&self.run()?.repoint(&filter, AddressChoice::Any(new), call.dry_run).await?))
    }

    pub(crate) async fn accept_candidate(&self, call: AcceptCandidate) -> Result<Value> {
        let (filter, new) = (self.filter(call.bug, Some(&call.target))?, self.address(&call.url, "`url`")?);
        Ok(run_json(&self.run()?.repoint(&filter, AddressChoice::Candidate(new), call.dry_run).await?))
    }

    pub(crate) async fn ignore_bug(&self, call: IgnoreBug) -> Result<Value> {
        ensure!(!call.reason.trim().is_empty(), "`reason` is empty. Say why the bug needs no repair");
        let filter =
            BugFilter { ids: vec![self.required_bug(call.bug)?], key: call.key, ..self.filter(call.bug, None)? };
        let ignored = self.run()?.ignore(&filter, &shorten(&call.reason, MAX_REASON_CHARACTERS)).await?;
        Ok(json!({ "bugs": Value::from_iter(ignored.iter().map(|bug| json!({ "id": bug.id, "status": bug.status }))) }))
    }

    pub(crate) async fn undo(&self, call: UndoChange) -> Result<Value> {
        Ok(run_json(&self.run()?.undo(call.change).await?))
    }

    pub(crate) async fn sweep(&self) -> Result<Value> {
        let ToolTarget::Store { sweep, .. } = &self.target else { bail!("a fixer cannot sweep") };
        let (report, filter) = (sweep().await?, self.filter(None, None)?);
        let open = things_to_fix(&BugListing::new(&self.ledger.list(&filter)?, &filter).causes());
        Ok(json!({ "things_to_fix": open.total, "summary": report.summary, "notices": report.notices }))
    }

    fn run(&self) -> Result<AgentRun<'_>> {
        let ToolTarget::Store { tool_server, .. } = self.target else { bail!("a fixer changes only its copy") };
        let (confinement, stop) = (self.confinement.as_ref(), self.stop.clone());
        Ok(AgentRun { site: self.site, ledger: self.ledger, confinement, tool_server, stop })
    }
}

/// Says what became of each bug, and what was written. Only sitemend's own look at the public page says `healed`.
fn run_json(report: &HealReport) -> Value {
    let bug_json = |details: &BugDetails| {
        let bug = details.dry_run_result.as_deref().unwrap_or(&details.bug);
        let reason = match bug.status {
            BugStatus::Review => Some("Nothing is written until a person has approved this diff."),
            _ => bug.reason.as_deref(),
        };
        json!({ "id": bug.id, "page": bug.page, "status": details.bug.status, "reason": reason, "diff": details.diffs.concat() })
    };
    json!({
        "dry_run": report.run.is_none(), "bugs": Value::from_iter(report.bugs.iter().map(bug_json)),
        "changes": changes::to_json(&report.changes), "notices": report.notices,
    })
}
