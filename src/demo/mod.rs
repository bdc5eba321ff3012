//! The whole loop on a small embedded site: the real crawler, ledger, healer and files adapter.

mod server;

use std::io::Write;

use anyhow::{Context, Result};
use include_dir::{Dir, include_dir};
use sitemend_audit::Site;
use sitemend_base::wording::count;
use sitemend_config::Config;
use sitemend_heal::sweep::sweep;
use sitemend_heal::{HealRequest, heal};
use sitemend_ledger::{BugStatus, Ledger};
use sitemend_report::bugs::{first_cause, write_notices};
use sitemend_report::formats::human::{BOLD, DIM, GOOD};
use sitemend_report::open_work::{OpenWorkSnapshot, headline};
use sitemend_rules::findings::Report;
use tokio_util::sync::CancellationToken;

static SITE: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/demo/site");
/// Stands for the address in the site's files, as the port is not known before.
const ORIGIN: &str = "{origin}";
const MOVE: [&str; 2] = ["blog/one-lens", "blog/a-simple-year"];

/// Runs the demo in a temporary folder, which is gone afterwards.
pub(crate) async fn run(
    adjust: impl FnOnce(Config) -> Result<Config>,
    stop: &CancellationToken,
    out: &mut dyn Write,
) -> Result<()> {
    let folder =
        tempfile::Builder::new().prefix("sitemend-demo-").tempdir().context("cannot make a temporary folder")?;
    let server =
        server::DemoServer::start(folder.path().join("content")).await.context("cannot serve the demo on 127.0.0.1")?;
    unpack(&SITE, folder.path(), &server.origin).context("cannot write the demo's site to a temporary folder")?;
    let site =
        Site::open(adjust(Config::load(&folder.path().join("sitemend.toml"), None)?)?, Default::default()).await?;
    let ledger = Ledger::open(&site.config)?;
    writeln!(out, "A small Markdown blog with planted defects is served at {}/\n", server.origin)?;

    let first = sweep(&site, &ledger, stop.clone()).await?;
    let bugs = ledger.bugs(|_| true)?;
    step(out, "1. Sweep", &format!("{}: {}", checked(&first), open_work(&site, &ledger)?))?;
    let width = bugs.iter().map(|bug| bug.title().len()).max().unwrap_or(0);
    for bug in &bugs {
        let cause = first_cause(bug, site.config.url().as_str());
        writeln!(out, "   {DIM}#{}{DIM:#} {:width$}  {DIM}{cause}{DIM:#}", bug.id, bug.title())?;
    }
    write_notices(&first.notices[..first.audit_notice_count.unwrap_or_default()], out)?;

    let mut healed = heal(&site, &ledger, &HealRequest::default(), stop.clone()).await?;
    for details in &mut healed.bugs {
        // The site is gone by the time that anyone could follow the advice, so only the cause is shown.
        details.bug.reason = details.bug.reason.as_deref().and_then(|reason| reason.lines().next()).map(String::from);
        details.bug.edit_at = None;
    }
    healed.bugs.sort_by_key(|details| details.bug.status != BugStatus::Healed);
    writeln!(out)?;
    step(out, "2. Heal", &sitemend_heal::results::changes::summarize(&healed.changes))?;
    sitemend_report::heal_report::write_bugs(&healed, &Vec::from_iter(&healed.bugs), "   ", out)?;

    move_a_post(&folder.path().join("content")).context("cannot change the demo's site")?;
    writeln!(out)?;
    step(out, "3. A post moves", &format!("from /{}/ to /{}/, with no redirect. Sweep and heal:", MOVE[0], MOVE[1]))?;
    sweep(&site, &ledger, stop.clone()).await?;
    for change in heal(&site, &ledger, &HealRequest::default(), stop.clone()).await?.changes {
        sitemend_report::changes::write_change(&change, site.config.url().as_str(), "   ", out)?;
    }

    sweep(&site, &ledger, stop.clone()).await?;
    writeln!(out)?;
    step(out, "4. Sweep again", &open_work(&site, &ledger)?)?;
    writeln!(out, "\nTry it on your own site, with no config:  {GOOD}sitemend audit https://example.com{GOOD:#}")?;
    Ok(())
}

/// Renames a post as an editor would, who remembers the front page's link to it and forgets the other.
fn move_a_post(content: &std::path::Path) -> std::io::Result<()> {
    let ([old, new], front_page) = (MOVE.map(|name| content.join(name).with_extension("md")), content.join("index.md"));
    std::fs::rename(old, new)?;
    std::fs::write(&front_page, std::fs::read_to_string(&front_page)?.replace(MOVE[0], MOVE[1]))
}

fn open_work(site: &Site, ledger: &Ledger) -> Result<String> {
    Ok(headline(&OpenWorkSnapshot::read(ledger, site.config.url().as_str())?.counts()))
}

fn step(out: &mut dyn Write, name: &str, result: &str) -> std::io::Result<()> {
    writeln!(out, "{BOLD}{name}{BOLD:#}  {result}")
}

fn checked(report: &Report) -> String {
    let rendered = match report.summary.rendered {
        0 => String::new(),
        pages => format!(" ({pages} in Chrome)"),
    };
    format!("{}{rendered}, {}", count(report.summary.pages, "page"), count(report.summary.links, "link"))
}

fn unpack(embedded: &Dir, into: &std::path::Path, origin: &str) -> std::io::Result<()> {
    std::fs::create_dir_all(into.join(embedded.path()))?;
    for file in embedded.files() {
        std::fs::write(into.join(file.path()), String::from_utf8_lossy(file.contents()).replace(ORIGIN, origin))?;
    }
    embedded.dirs().try_for_each(|inner| unpack(inner, into, origin))
}
