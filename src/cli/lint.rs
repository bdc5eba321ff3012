//! `sitemend lint`

use std::io::{IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Result, bail};
use sitemend_base::error::UserError;
use sitemend_base::url_passwords;
use sitemend_base::wording::{count, printable, printable_lines};
use sitemend_config::idle_settings::{self, RunExtent};
use sitemend_config::{Config, rule_files};
use sitemend_heal::lint::{self, DraftChange, DraftLanguage, DraftSelection, FixMode};
use sitemend_report::diff;
use url::Url;

use super::Exit;
use super::options::{ExcludeFlag, FailFlags, GlobalOptions};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Files, folders, or - for stdin
    #[arg(value_name = "FILE")]
    paths: Vec<PathBuf>,
    /// The address that the text will have; for several drafts, the one that they are under
    #[arg(long)]
    url: Option<String>,
    /// Make the safe edits. A draft from stdin goes to stdout
    #[arg(long)]
    fix: bool,
    /// Print the safe edits as a patch
    #[arg(long)]
    diff: bool,
    /// What the drafts are written in [default: by extension, and by content for stdin]
    #[arg(long, ignore_case = true)]
    syntax: Option<DraftLanguage>,
    /// The file that stdin stands for
    #[arg(long, value_name = "FILE")]
    stdin_name: Option<PathBuf>,
    #[command(flatten)]
    exclude: ExcludeFlag,
    #[command(flatten)]
    fail: FailFlags,
}

pub(super) fn run(mut args: Args, options: &GlobalOptions) -> Result<Exit> {
    if args.paths.is_empty() {
        if std::io::stdin().is_terminal() {
            bail!(UserError::new("there is nothing to lint", "Name files or a folder, or pipe a draft in."));
        }
        args.paths.push("-".into());
    }
    let printer = args.fail.printer(options)?;
    let (mut config, has_config, url) = site(args.url.as_deref(), options)?;
    args.exclude.apply(&mut config)?;
    let is_of_folders = args.paths.iter().all(|path| path.is_dir());
    let drafts =
        DraftSelection { paths: args.paths, stdin: None, url, language: args.syntax, stdin_name: args.stdin_name };
    let edits = match (args.fix, args.diff) {
        (true, _) => FixMode::Apply,
        (false, true) => FixMode::Preview,
        (false, false) => FixMode::Off,
    };
    let mut linted = lint::run(&config, has_config, &drafts, edits)?;

    for failure in &linted.failures {
        let _ = writeln!(anstream::stderr(), "error: {}", printable_lines(&format!("{failure:#}")));
    }
    if linted.report.summary.pages == 0 {
        return Ok(Exit::Failed);
    }
    let is_complete = is_of_folders && linted.report.summary.complete;
    linted.report.notices.extend(idle_setting_notices(&config, is_complete, false)?);
    let made = |change: &DraftChange| format!("made {} in {}", count(change.edits, "edit"), change.name);
    if args.fix {
        linted.report.notices.extend(linted.changes.iter().map(made));
    }
    let fixed_text = linted.piped.filter(|_| args.fix);
    let exit = if args.diff {
        print_patch(&linted.changes)?;
        printer.print_aside(linted.report)?
    } else if let Some(bytes) = fixed_text {
        std::io::stdout().write_all(&bytes).and_then(|()| std::io::stdout().flush())?;
        printer.print_aside(linted.report)?
    } else {
        printer.print(linted.report)?
    };
    Ok(if linted.failures.is_empty() { exit } else { Exit::Failed })
}

fn idle_setting_notices(config: &Config, is_complete: bool, checks_other_hosts: bool) -> Result<Vec<String>> {
    if config.crawl.exclude.is_empty() && config.rules.ignore.is_empty() && !checks_other_hosts {
        return Ok(Vec::new());
    }
    let run = RunExtent { is_complete, is_crawl: false, checks_other_hosts, ran_all_rules: true };
    Ok(idle_settings::notices(config, &rule_files::load(config)?, run))
}

/// Gives the settings, whether they are a site's own, and `--url`.
fn site(url: Option<&str>, options: &GlobalOptions) -> Result<(Config, bool, Option<Url>)> {
    let own = options.has_config().then(|| options.config()).transpose()?;
    let url = url.map(|url| lint::parse_url_argument(url, own.as_ref().map(Config::url))).transpose()?;
    Ok(match (own, &url) {
        // A config that only happens to lie here says nothing of another site.
        (Some(own), Some(url)) if own.url().host() != url.host() || own.url().port() != url.port() => {
            (options.config_for(url.join("/")?)?, options.config.is_some(), Some(url.clone()))
        }
        (Some(own), _) => (own, true, url),
        (None, Some(url)) => (options.config_for(url.join("/")?)?, false, Some(url.clone())),
        (None, None) => (options.config_for(Url::parse(lint::NO_SITE)?)?, false, None),
    })
}

/// Prints the patch: exact but for passwords where a program reads it, and safe to show where a person does.
fn print_patch(changes: &[DraftChange]) -> Result<()> {
    let mut out = anstream::stdout();
    for change in changes {
        let name = printable(change.name.trim_start_matches('/'));
        let text = similar::TextDiff::from_lines(&change.before, &change.after);
        let patch = text.unified_diff().header(&format!("a/{name}"), &format!("b/{name}")).to_string();
        let masked = url_passwords::mask(&patch);
        if masked != patch {
            let note = "holds a masked password, so it will not apply. Use --fix to make its edits";
            writeln!(anstream::stderr(), "note: the patch for {name} {note}")?;
        }
        let patch = masked;
        if std::io::stdout().is_terminal() {
            writeln!(out, "{name}")?;
            diff::show(&patch, "  ", &mut out)?;
        } else {
            std::io::stdout().write_all(patch.as_bytes())?;
        }
    }
    Ok(())
}
