//! `sitemend audit`

use std::path::Path;

use anyhow::{Result, bail};
use sitemend_audit::{AuditPlan, FOLDER_URL, Site};
use sitemend_base::error::UserError;
use sitemend_base::settings::values::SiteUrl;
use sitemend_base::wording::printable;
use sitemend_config::Config;
use sitemend_heal::source_lines::{self, SourceSearch};
use sitemend_report::ReportFormat;

use super::options::{CrawlFlags, FailFlags};
use super::{Exit, GlobalOptions};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The address to start at, or the folder of a built site [default: the config's url]
    #[arg(value_name = "URL|DIR")]
    site: Option<String>,
    /// The address at which DIR will be published [default: the config's url]
    ///
    /// Without a config it is `https://folder.invalid/`. Links under that address resolve to files, and all others are
    /// asked of their servers.
    ///
    /// On a site under a path, such as `--url https://example.com/manual/`, a link to `/brewing/` leaves the site. If
    /// the folder has `brewing/`, the link is reported as dead, with `/manual/brewing/` as its fix. It passes if the
    /// host answers for `/brewing/` itself. Where the host is not asked or gives no answer, a link to `/` and a link
    /// that names the host pass too. So write the whole address if you mean it, or `exclude` it.
    #[arg(long, value_name = "BASE", requires = "site")]
    url: Option<SiteUrl>,
    #[command(flatten)]
    crawl: CrawlFlags,
    #[command(flatten)]
    fail: FailFlags,
}

pub(super) async fn run(args: Args, options: &GlobalOptions) -> Result<Exit> {
    let printer = args.fail.printer(options)?;
    let site = match (args.site.as_deref(), args.url) {
        (Some(folder), base) if names_a_path(folder) => {
            Site::open_folder(args.crawl.apply(folder_config(base, options)?)?, super::services(), Path::new(folder))
                .await?
        }
        (Some(_), Some(_)) => {
            bail!(UserError::new("--url says where a folder will be published", "To audit an address, leave it out."))
        }
        (Some(address), None) => {
            let SiteUrl(url) = address.parse().map_err(anyhow::Error::msg)?;
            Site::open(args.crawl.apply(options.config_for(url)?)?, super::services()).await?
        }
        (None, _) if options.has_config() => {
            Site::open(args.crawl.apply(options.config()?)?, super::services()).await?
        }
        (None, _) => {
            let help = "Name an address or a folder: sitemend audit https://example.com";
            bail!(UserError::new("there is nothing to audit", help))
        }
    };
    let stop = super::on_interrupt()?;
    let mut audited = site.audit(AuditPlan::default(), stop.clone()).await.map(|audited| audited.report);
    if let Ok(report) = &mut audited {
        let folder = args.site.as_deref().filter(|given| names_a_path(given)).map(Path::new);
        stop.run_until_cancelled(Box::pin(source_lines::add(&site, SourceSearch::Local(folder), report))).await;
    }
    // These formats show the notices in the log themselves.
    if !matches!(options.format(), ReportFormat::Human | ReportFormat::Github) || options.output.is_some() {
        for notice in audited.iter().flat_map(|report| &report.notices) {
            anstream::eprintln!("note: {}", printable(notice));
        }
    }
    Ok(printer.print_crawl(audited, &site)?.unless_interrupted(&stop))
}

/// `public` is a folder even if it is missing. `example.com` is one only if it exists.
fn names_a_path(given: &str) -> bool {
    let first = given.split('/').next().unwrap_or_default();
    let is_host = first.trim_matches('.').contains(['.', ':']) || first == "localhost";
    !given.contains("://") && (!is_host || Path::new(given).exists())
}

fn folder_config(base: Option<SiteUrl>, options: &GlobalOptions) -> Result<Config> {
    let nowhere = || options.config_for(FOLDER_URL.parse()?);
    match base {
        Some(SiteUrl(base)) => options.config_for(base),
        // A config for a folder need not name a site. Any other mistake in it shows again.
        None if options.has_config() => options.config().or_else(|_| nowhere()),
        None => nowhere(),
    }
}
