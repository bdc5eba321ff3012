//! `sitemend redirects`

use anyhow::{Result, bail};
use sitemend_base::error::UserError;
use sitemend_heal::redirects::RedirectPlan;
use sitemend_report::redirects::{self, RedirectServer};
use sitemend_report::{ReportFormat, formats};

use super::Exit;
use super::ledger_context::LedgerContext;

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
