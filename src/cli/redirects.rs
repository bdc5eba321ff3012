//! `sitemend redirects`

use std::fs;
use std::io::{self, Write};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sitemend_base::error::UserError;
use sitemend_base::wording::printable_lines;
use sitemend_heal::generator_redirects::{self, TableOutcome};
use sitemend_heal::redirects::RedirectPlan;
use sitemend_heal::results::HealReport;
use sitemend_report::redirects::{self, RedirectServer};
use sitemend_report::{ReportFormat, formats};
use sitemend_rules::findings::SCHEMA_VERSION;

use super::heal::RunPrinter;
use super::ledger_context::LedgerContext;
use super::{Exit, GlobalOptions};

#[derive(clap::Args, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Args {
    /// Enter the moves in the site generator's own aliases or redirect table
    ///
    /// It needs the `files` or `git` store. The rest of each file stays byte for byte, an old address that has an entry
    /// keeps it, and a second run writes nothing. All the entries are one change, filed as a bug named
    /// `redirect-table`. So `mode` applies, a failed build takes the change back, and so does `undo`. The bug is healed
    /// once each old address answers.
    ///
    /// A move is left out, with a note, if it has a query, if it is not of a page, or if its new address has no source
    /// file.
    #[arg(long)]
    pub write: bool,
    /// With --write: show the diff, and write nothing
    #[arg(long, requires = "write")]
    dry_run: bool,
}

/// These lead to a file that is open already. Output is added to it, and replaces nothing.
const DESCRIPTORS: [&str; 4] = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"];

/// Fails if `--output` would replace anything but an earlier output. A server's file often has its owner's rules.
pub(super) fn ensure_output_is_ours(options: &GlobalOptions) -> Result<()> {
    let Some(path) = options.output.as_deref().filter(|path| path.is_file()) else { return Ok(()) };
    if DESCRIPTORS.iter().any(|descriptor| path.starts_with(descriptor)) {
        return Ok(());
    }
    let held = fs::read(path).with_context(|| format!("cannot read {}; give --output another path", path.display()))?;
    if !held.trim_ascii().is_empty() && !str::from_utf8(&held).is_ok_and(redirects::is_own_output) {
        bail!(UserError::new(
            format!(
                "{} has text that `sitemend redirects` did not write, and --output would replace it",
                path.display()
            ),
            "Nothing was written. Give --output a file of its own, and include or paste that in yours."
        ));
    }
    Ok(())
}

pub(super) async fn write_for_generator(args: Args, context: &LedgerContext<'_>) -> Result<Exit> {
    let (options, site) = (context.options, context.site(context.options.config()?).await?);
    let (ledger, stop) = (context.ledger(&site.config)?, context.on_interrupt()?);
    let printer = RunPrinter { ledger: &ledger, config: &site.config, options };
    let (outcome, left_out) = match generator_redirects::write(&site, &ledger, args.dry_run, stop.clone()).await {
        Ok(written) => written,
        Err(error) => return printer.print(Err(error)),
    };
    let mut notices: Vec<String> = left_out.iter().map(redirects::describe_left_out).collect();
    let report = match outcome {
        TableOutcome::Run(report) => *report,
        TableOutcome::UpToDate if !options.wants_json()? => {
            options.write(|out| write_with_notices("The generator has no redirect left to add.", &notices, out))?;
            return Ok(Exit::Clean);
        }
        TableOutcome::UpToDate => HealReport::default(),
        TableOutcome::Snippet(snippet) => {
            let for_people = |out: &mut dyn Write| write_with_notices(&snippet, &notices, out);
            options
                .print(|| json!({ "schema": SCHEMA_VERSION, "snippet": snippet, "notices": notices }), for_people)?;
            return Ok(Exit::Findings);
        }
    };
    notices.extend(report.notices.clone());
    Ok(printer.print(Ok(HealReport { notices, ..report }))?.unless_interrupted(&stop))
}

fn write_with_notices(text: &str, notices: &[String], out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "{}", printable_lines(text))?;
    notices.iter().try_for_each(|notice| writeln!(out, "note: {notice}"))
}

pub(super) fn run(context: &LedgerContext) -> Result<Exit> {
    let (options, config) = (context.options, context.options.config()?);
    let plan = RedirectPlan::read(&config, &*context.ledger(&config)?)?;
    let unformatted_file = options.output.as_deref().filter(|_| !options.names_format());
    if let Some(server) = options.redirect_server().or_else(|| RedirectServer::for_file(unformatted_file?)) {
        options.write_raw(|out| redirects::write_rules(&plan, server, out))?;
        return Ok(Exit::Clean);
    }
    match options.format() {
        ReportFormat::Csv => options.write(|out| redirects::write_csv(&plan, out))?,
        ReportFormat::Json => options.write(|out| formats::json::write(&redirects::to_json(&plan), out))?,
        // A file is likely to be a server's, which a list for people would break.
        ReportFormat::Human if unformatted_file.is_none() => options.write(|out| redirects::write_list(&plan, out))?,
        _ => bail!(UserError::new(
            "say which format the redirects should have",
            "Give --format netlify, nginx, apache, csv, json or human."
        )),
    }
    Ok(Exit::Clean)
}
