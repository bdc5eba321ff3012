//! `sitemend report`

use std::io::{self, Write};

use anyhow::{Result, bail};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sitemend_base::error::UserError;
use sitemend_report::ReportFormat;
use sitemend_report::owner_report::{OwnerReport, ReportPeriod};

use super::ledger_context::LedgerContext;
use super::{Exit, GlobalOptions};

#[derive(clap::Args, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Args {
    /// How far back to go: a length of time, such as 30d or "1 month", or a date
    #[arg(long, value_name = "WHEN", default_value = "30d")]
    since: String,
}

type WriteReport = fn(&OwnerReport, &mut dyn Write) -> io::Result<()>;

pub(super) fn run(args: Args, context: &LedgerContext) -> Result<Exit> {
    let (options, config) = (context.options, context.options.config()?);
    let write = writer(options)?;
    let period = ReportPeriod::since(&args.since, Timestamp::now(), config.time_zone())?;
    options.check_output()?;
    let report = OwnerReport::read(&config, &*context.ledger(&config)?, period)?;
    options.write_raw(|out| write(&report, out))?;
    Ok(Exit::Clean)
}

fn writer(options: &GlobalOptions) -> Result<WriteReport> {
    let ending = options.output.as_deref().and_then(|path| path.extension());
    let is_page = !options.names_format() && ending.is_none_or(|ending| ending.eq_ignore_ascii_case("htm"));
    Ok(match options.format() {
        _ if is_page => OwnerReport::write_html,
        ReportFormat::Html => OwnerReport::write_html,
        ReportFormat::Markdown => OwnerReport::write_markdown,
        ReportFormat::Csv => OwnerReport::write_csv,
        _ => bail!(UserError::new(
            "`sitemend report` writes only HTML, Markdown or CSV",
            "End the file's name in .html, .md or .csv, or give one of those as --format. For a PDF, print the HTML."
        )),
    })
}
