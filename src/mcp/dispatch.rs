//! Sends a call to its tool.

use anyhow::{Result, ensure};
use sitemend_base::error::UserError;

use crate::answer::ToolAnswer;
use crate::context::ToolContext;
use crate::tools::ToolCall;

impl ToolContext<'_> {
    pub async fn answer(&self, call: ToolCall) -> Result<ToolAnswer> {
        // The config may have changed since the client was given its list of tools.
        let is_offered = self.scope.offers(&self.site.config, call.writing_tool());
        ensure!(is_offered, UserError::new("this tool is not allowed", "A person can name it in [mcp] `allow`"));
        Ok(ToolAnswer::new(match call {
            ToolCall::ListBugs(call) => self.list_bugs(call)?,
            ToolCall::GetBug(call) => self.get_bug(call)?,
            ToolCall::ListChanges(call) => self.list_changes(call)?,
            ToolCall::FindCandidates(call) => Box::pin(self.find_candidates(call)).await?,
            ToolCall::ReadDocument(call) => Box::pin(self.read_document(call)).await?,
            ToolCall::ReadPage(call) => return Box::pin(self.read_page(call)).await,
            ToolCall::CheckLink(call) => Box::pin(self.check_link(call)).await?,
            ToolCall::LintDraft(call) => self.lint_draft(call)?,
            ToolCall::EditDocument(call) => Box::pin(self.edit_document(call)).await?,
            ToolCall::FixLink(call) => Box::pin(self.fix_link(call)).await?,
            ToolCall::AcceptCandidate(call) => Box::pin(self.accept_candidate(call)).await?,
            ToolCall::IgnoreBug(call) => self.ignore_bug(call).await?,
            ToolCall::Sweep(_) => self.sweep().await?,
            ToolCall::Undo(call) => Box::pin(self.undo(call)).await?,
        }))
    }
}
