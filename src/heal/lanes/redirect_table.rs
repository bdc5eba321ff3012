//! Enters the known moves in the generator's own aliases or redirect table, as one write that a person has ordered.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use sitemend_audit::LinkVerdict;
use sitemend_base::document::{DocumentBody, DocumentId};
use sitemend_base::error::UserError;
use sitemend_config::Config;
use sitemend_ledger::edit_summary::{EditKind, EditSummary};
use sitemend_ledger::{Bug, BugStatus, Ledger};
use sitemend_page::name_of;
use sitemend_stores::ProjectTree;
use sitemend_stores::files::generators::redirect_table::{MovedPage, RedirectTable};
use sitemend_stores::files::generators::{Project, Projects, Resolution, paths};

use super::{AWAITING_DEPLOY, DEPLOY_OVERDUE, LaneContext, LaneOutcome, LaneResult};
use crate::document_change::DocumentChange;
use crate::error::{HealError, HealResult};
use crate::redirects::{LeftOutMove, Redirect, RedirectPlan};
use crate::write_gate::{DAY, GateOutcome, ProposedRepair};

/// The known moves, sorted by what the generator's table can do about them.
pub(crate) struct TablePlan {
    project: Arc<Project>,
    table: RedirectTable,
    top: PathBuf,
    missing: Vec<(Redirect, MovedPage)>,
    entered: Vec<Redirect>,
    pub left_out: Vec<LeftOutMove>,
}

impl TablePlan {
    pub(crate) fn new(config: &Config, ledger: &Ledger, tree: Option<ProjectTree>) -> anyhow::Result<Self> {
        let refusal = |cause: &str| UserError::new(cause, "Print rules for your server instead, with --format.");
        let tree = tree.ok_or_else(|| refusal("--write needs the `files` or `git` store"))?;
        let project = Projects::default().around(&tree.root.canonicalize()?).filter(|project| project.has_addresses());
        let project = project.ok_or_else(|| refusal("sitemend does not know this site's generator"))?;
        let table = RedirectTable::of(&project);
        let table = table.ok_or_else(|| refusal(&format!("{} has no redirects of its own", project.kind.name)))?;
        let (missing, entered, left_out) = Default::default();
        let mut plan = Self { project, table, top: tree.top.clone(), missing, entered, left_out };
        for redirect in RedirectPlan::read(config, ledger)?.redirects {
            match plan.moved_page(config, &redirect) {
                Ok(Some(moved)) => plan.missing.push((redirect, moved)),
                Ok(None) => plan.entered.push(redirect),
                Err(why) => plan.left_out.push(LeftOutMove { from: name_of(&redirect.from).into(), why }),
            }
        }
        Ok(plan)
    }

    /// Returns None if the generator redirects the old address already.
    fn moved_page(
        &self,
        config: &Config,
        Redirect { from, to, .. }: &Redirect,
    ) -> Result<Option<MovedPage>, &'static str> {
        let (project, site) = (&self.project, config.url());
        if from.query().or(to.query()).is_some() {
            return Err("a built site cannot tell addresses apart by their query");
        }
        let old = Project::address_in(from, site).ok_or("the generator does not build that address")?;
        match project.site().lookup(&old, None) {
            Resolution::Redirect { .. } => return Ok(None),
            Resolution::Dead(_) => {}
            _ => return Err("the build has a page or a file there"),
        }
        let new = Project::address_in(to, site).filter(|_| to.origin() == site.origin());
        let file = new.and_then(|new| project.source_of(&new)).ok_or("no source file has its new address")?;
        let new = project.address_of(&file).unwrap_or_default().into();
        let moved = MovedPage { old, new, file, fragment: to.fragment().map(String::from) };
        self.table.refusal(&moved).map_or(Ok(Some(moved)), Err)
    }

    /// Returns the text that a person must add to the config, if sitemend cannot.
    pub(crate) fn snippet(&self) -> Option<String> {
        let moves = Vec::from_iter(self.missing.iter().map(|(_, moved)| moved));
        self.table.snippet(&self.project, &moves).filter(|_| !moves.is_empty())
    }

    pub(crate) fn has_work(&self) -> bool {
        !self.missing.is_empty()
    }

    /// Groups the missing moves by the file that takes them, which is named from the project's top.
    fn by_file(&self) -> HealResult<BTreeMap<String, Vec<&MovedPage>>> {
        let mut by_file = BTreeMap::<String, Vec<&MovedPage>>::new();
        for (_, moved) in &self.missing {
            let file = self.table.file_for(&self.project, moved).unwrap_or_default();
            let outside =
                || HealError::hold("the generator's config is outside the project", "Put sitemend.toml beside it");
            by_file.entry(paths::below(&file, &self.top).ok_or_else(outside)?.into()).or_default().push(moved);
        }
        Ok(by_file)
    }
}

async fn read_plan(context: &LaneContext<'_>) -> HealResult<TablePlan> {
    let plan = TablePlan::new(&context.site.config, context.ledger, context.gate.tree().await?);
    plan.map_err(|why| HealError::Hold(format!("{why:#}").into()))
}

pub(super) async fn heal(context: &mut LaneContext<'_>, bug: &mut Bug) -> LaneResult {
    let plan = read_plan(context).await?;
    // The order was carried out, and moves that have become known since need another.
    if !plan.has_work() || bug.failing_since.is_some() {
        return confirm(context, bug).await;
    }
    let by_file = plan.by_file()?;
    let read = context.gate.read(&DocumentId::Files(by_file.keys().cloned().collect()), bug).await?;
    let DocumentBody::Files(before) = read.body.clone() else { return Err(HealError::Conflict) };
    let mut after = before.clone();
    for (name, text) in &mut after {
        let added = plan.table.add(&plan.project, text.as_deref().ok_or(HealError::Conflict)?, &by_file[name]);
        *text = Some(
            added.map_err(|why| HealError::hold(format!("{name} is left as it is, as {why}"), "Edit it by hand"))?,
        );
    }
    if after == before {
        return confirm(context, bug).await;
    }
    let summary = |(Redirect { from, to, evidence, .. }, _): &(Redirect, MovedPage)| EditSummary {
        evidence: Some(evidence.clone()),
        ..EditSummary::new(EditKind::RedirectAdded, Some(from.to_string()), Some(to.to_string()))
    };
    let repair = ProposedRepair {
        read: &read,
        change: DocumentChange::Files { before, after },
        keys: Vec::new(),
        public: None,
        is_rendered: false,
        removed_when_built: &[],
        added_redirects: plan.missing.iter().map(summary).collect(),
    };
    Ok(match context.gate.repair(&mut context.policy, bug, repair).await? {
        GateOutcome::Passed => LaneOutcome::Written(Default::default()),
        GateOutcome::Deferred(deferral) => LaneOutcome::Deferred(deferral),
    })
}

/// Closes the bug once each old address in the table answers.
pub(super) async fn confirm(context: &mut LaneContext<'_>, bug: &mut Bug) -> LaneResult {
    for Redirect { from, .. } in &read_plan(context).await?.entered {
        if !matches!(context.site.check_link(from).await, LinkVerdict::Alive { .. }) {
            let until = *bug.failing_since.get_or_insert(context.gate.now()) + DAY;
            let why = |state: &str| format!("{}: {state}", name_of(from)).into();
            let is_overdue = context.gate.now() >= until;
            return Err(if is_overdue {
                HealError::Hold(why(DEPLOY_OVERDUE))
            } else {
                HealError::Wait(why(AWAITING_DEPLOY), Some(until))
            });
        }
    }
    Ok(LaneOutcome::Finished(BugStatus::Healed, "the generator has the redirects, and each old address answers"))
}
