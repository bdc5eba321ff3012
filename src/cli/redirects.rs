//! `sitemend redirects`

use std::fs;

use anyhow::{Context, Result, bail};
use sitemend_base::error::UserError;
use sitemend_heal::redirects::RedirectPlan;
use sitemend_report::redirects::{self, RedirectServer};
use sitemend_report::{ReportFormat, formats};

use super::ledger_context::LedgerContext;
use super::{Exit, GlobalOptions};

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
