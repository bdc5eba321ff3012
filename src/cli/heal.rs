//! `sitemend heal`

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sitemend_config::Config;
use sitemend_heal::results::HealReport;
use sitemend_heal::{AbortedRun, HealRequest, heal};
use sitemend_ledger::Ledger;
use sitemend_report::heal_report::{self, HealReportJson};
use sitemend_report::open_work::OpenWorkSnapshot;
use sitemend_rules::findings::OpenWork;

use super::ledger_context::LedgerContext;
use super::options::CrawlFlags;
use super::{Exit, GlobalOptions};

#[derive(clap::Args, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Args {
    /// Only these bugs [default: the open ones, oldest first]. With DIR, those of that built folder
    #[arg(value_name = "ID|DIR", value_parser = bug_or_folder)]
    ids: Vec<BugOrFolder>,
    /// Show the diffs, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// The most writes in this run [default: `[heal] dispatch-limit`, and no limit in a dry run]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    crawl: CrawlFlags,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(untagged)]
enum BugOrFolder {
    Bug(u64),
    Folder(PathBuf),
}

impl Args {
    pub(super) fn take_folders(&mut self) -> Vec<PathBuf> {
        let folder =
            |one: &BugOrFolder| if let BugOrFolder::Folder(folder) = one { Some(folder.clone()) } else { None };
        let folders = self.ids.iter().filter_map(folder).collect();
        self.ids.retain(|one| matches!(one, BugOrFolder::Bug(_)));
        folders
    }
}

fn bug_or_folder(text: &str) -> Result<BugOrFolder, &'static str> {
    match bug_id(text) {
        Ok(id) => Ok(BugOrFolder::Bug(id)),
        Err(_) if text.contains('/') || Path::new(text).is_dir() => Ok(BugOrFolder::Folder(text.into())),
        Err(_) => Err("a bug's id is a number, as `sitemend bugs` shows it. Write a built folder like site/"),
    }
}

pub(super) async fn run(args: Args, context: &LedgerContext<'_>) -> Result<Exit> {
    let site = context.site(args.crawl.apply(context.options.config()?)?).await?;
    let (ledger, stop) = (context.ledger(&site.config)?, context.on_interrupt()?);
    let ids = args.ids.iter().filter_map(|one| if let BugOrFolder::Bug(id) = one { Some(*id) } else { None }).collect();
    let request = HealRequest { ids, dry_run: args.dry_run, limit: args.limit, ..sitemend_mcp::heal_request() };
    let healed = heal(&site, &ledger, &request, stop.clone()).await;
    Ok(RunPrinter { ledger: &ledger, config: &site.config, options: context.options }
        .print(healed)?
        .unless_interrupted(&stop))
}

/// Parses a bug's id, with or without the `#` that listings print.
pub(super) fn bug_id(text: &str) -> Result<u64, &'static str> {
    text.trim_start_matches('#').parse().map_err(|_| "a bug's id is a number, as `sitemend bugs` shows it")
}

/// Prints runs, with what they leave to do.
pub(super) struct RunPrinter<'a> {
    pub ledger: &'a Ledger,
    pub config: &'a Config,
    pub options: &'a GlobalOptions,
}

impl RunPrinter<'_> {
    /// A run that was cut short is shown as far as it got, before its error.
    pub(super) fn print(&self, ended: Result<HealReport>) -> Result<Exit> {
        let aborted = ended.as_ref().err().and_then(anyhow::Error::downcast_ref::<AbortedRun>);
        if let Some(report) = ended.as_ref().ok().or(aborted.map(|aborted| &aborted.report)) {
            self.print_with(
                || HealReportJson::of(report),
                |site, open, out| heal_report::write(report, site, open, out),
            )?;
        }
        Ok(if ended?.is_clean() { Exit::Clean } else { Exit::Findings })
    }

    /// What was written is shown even if the ledger can no longer be counted.
    pub(super) fn print_with<T: Serialize>(
        &self,
        as_json: impl FnOnce() -> T,
        for_people: impl FnOnce(&str, Option<OpenWork>, &mut dyn Write) -> io::Result<()>,
    ) -> Result<()> {
        let site = self.config.url().as_str();
        let open = || OpenWorkSnapshot::read(self.ledger, site).ok().filter(|_| self.ledger.has_inventory());
        self.options.print(as_json, |out| for_people(site, open().map(|open| open.counts()), out))
    }
}
