//! `sitemend lint`

use std::io::{BufRead, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use sitemend_base::error::UserError;
use sitemend_base::url_passwords;
use sitemend_base::wording::{count, printable, printable_lines};
use sitemend_config::Config;
use sitemend_heal::lint::{self, DraftChange, DraftLanguage, DraftSelection, FixMode, GivenDraft, LintOptions};
use sitemend_page::MAX_SOURCE_BYTES;
use sitemend_report::ReportFormat;
use sitemend_report::diff;
use url::Url;

use super::Exit;
use super::hook_event::HookEvent;
use super::options::{ExcludeFlag, FailFlags, GlobalOptions};

const FIRST_BYTE_WAIT: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub(super) struct Args {
    /// Files, folders, or - for stdin [default: the project around the working directory]
    ///
    /// A folder is read without hidden files, what git ignores, `node_modules`, and a generator's theme and output.
    /// With no FILE, it lints the generator's project around the working directory, or else `[cms] root`, or else the
    /// checkout. Text that is piped in within a second is linted instead, and `-` waits for it.
    ///
    /// When you name files, `lint` also asks git what differs from the last commit, staged or not. If that moves or
    /// deletes a file, or takes away a heading or an address, it reports the links that this breaks anywhere in the
    /// checkout. It leaves out the older defects of the files that you did not name. `--fix` mends the broken links in
    /// those files too.
    #[arg(value_name = "FILE")]
    paths: Vec<PathBuf>,
    /// The address that the text will have; for several drafts, the one that they are under
    ///
    /// With a config it may be a path.
    #[arg(long)]
    url: Option<String>,
    /// Make the safe edits. A draft from stdin goes to stdout
    ///
    /// It never removes a link, and reports what is left. It keeps the encoding, BOM, line ends and permissions,
    /// replaces the file in one step, and gives way if it was saved meanwhile. A file that does not decode, or whose
    /// `<meta>` names the wrong charset, is reported and never edited. While a draft or a patch has stdout, the report
    /// goes to stderr or `--output`.
    ///
    /// It leaves text alone where an edit could break something that works. For a generator's output, lint the source.
    /// If Eleventy, Hexo or Lume dates a page by its file's birth time, give it a `date`. If a page's address may come
    /// from its `title`, give it a `slug`, `url` or `permalink`. If a page links to a heading's generated id, give the
    /// heading an `{#id}`. If a link would start with `/` on a site under a path, write a relative one.
    ///
    /// In a file outside the site's sources, or a README or changelog at the top of the project, it mends only links to
    /// moved files. Give a single such draft its `--url` to have the rest mended.
    #[arg(long)]
    fix: bool,
    /// Print the safe edits as a patch
    ///
    /// Nothing is written unless `--fix` is given too. A password in a link is masked, so a patch that shows one does
    /// not apply, and a note says so.
    #[arg(long)]
    diff: bool,
    /// Lint the files that differ from the last commit, and the links that those changes break elsewhere
    #[arg(long)]
    changed: bool,
    /// Like --changed, and count the changes from this commit
    ///
    /// In a pull request, give the commit that the branch started from: `--since "$(git merge-base origin/main HEAD)"`.
    #[arg(long, value_name = "COMMIT")]
    since: Option<String>,
    /// Check the links to other hosts too
    ///
    /// They get the crawl's verdicts, at its pace, with your `[[host]]` settings and `[crawl] remap`. Fragments on
    /// other hosts are not checked.
    #[arg(long)]
    external: bool,
    /// A file that remembers which links to other hosts were alive
    ///
    /// It remembers them for `[crawl] external-cache`. Dead and unverified links are asked again in every run. The file
    /// holds only a hash of each address and a time, so CI can keep it.
    #[arg(long, value_name = "FILE", requires = "external")]
    cache: Option<PathBuf>,
    /// What the drafts are written in [default: by extension, and by content for stdin]
    #[arg(long, ignore_case = true)]
    syntax: Option<DraftLanguage>,
    /// The file that stdin stands for
    #[arg(long, value_name = "FILE")]
    stdin_name: Option<PathBuf>,
    /// Read a coding agent's event on stdin, and lint the file that it edited. Findings go to stderr, with exit 2
    ///
    /// Exit 0 means that the file has no finding, or is not one of the site's. Exit 2 means that it has findings, or
    /// that uncommitted changes break links elsewhere. Exit 1 means that the hook could not run.
    ///
    /// A file is the site's if its generator reads it, or it is under `[cms] root`. With neither around it, it is any
    /// Markdown, reStructuredText or HTML file below the working directory that is not hidden. `--baseline` keeps older
    /// findings from the agent, and `--fail-on` sets how serious a finding must be.
    ///
    /// The file's name is taken from `file_path`, `filePath`, `absolute_path` or `path`. That key may be at the top of
    /// the event, or in its `tool_input`, `tool_info`, `toolArgs` or `args`. In a patch, the `*** Add File:`,
    /// `*** Update File:` and `*** Move to:` lines name the files.
    #[arg(long, conflicts_with_all = ["paths", "url", "fix", "diff", "changed", "since", "syntax", "stdin_name"])]
    hook: bool,
    #[command(flatten)]
    exclude: ExcludeFlag,
    #[command(flatten)]
    fail: FailFlags,
}

pub(super) fn run(mut args: Args, options: &GlobalOptions) -> Result<Exit> {
    if args.hook {
        // To an agent, 2 means that its edit has a fault, and any other code that the hook has one.
        return run_as_hook(args, options).or_else(|error| {
            let _ = writeln!(anstream::stderr(), "sitemend: {}", printable_lines(&format!("{error:#}")));
            Ok(Exit::Findings)
        });
    }
    let changed_since = args.since.or(args.changed.then(|| "HEAD".into()));
    let speaks_of_one_draft = args.stdin_name.is_some() || args.syntax.is_some() || args.url.is_some();
    if args.paths.is_empty() && changed_since.is_none() && is_draft_piped(speaks_of_one_draft) {
        args.paths.push("-".into());
    }
    let printer = args.fail.printer(options)?;
    let (mut config, has_config, url) = site(args.url.as_deref(), options)?;
    args.exclude.apply(&mut config)?;
    let stdin = (args.paths == [Path::new("-")]).then(read_stdin).transpose()?;
    if stdin.as_deref().is_some_and(|bytes| HookEvent::parse(bytes).is_ok_and(|event| event.is_about_a_tool())) {
        bail!(UserError::new("stdin holds a coding agent's event, and not a page", "Run `sitemend lint --hook`."));
    }
    let stdin = stdin.map(GivenDraft::Bytes);
    let drafts = DraftSelection { paths: args.paths, stdin, url, language: args.syntax, stdin_name: args.stdin_name };
    let fix = match (args.fix, args.diff) {
        (true, _) => FixMode::Apply,
        (false, true) => FixMode::Preview,
        (false, false) => FixMode::Off,
    };
    let settings =
        LintOptions { fix, changed_since, external: args.external, cache: args.cache, ..LintOptions::default() };
    let mut linted = lint::run(&config, has_config, &drafts, &settings)?;

    for failure in &linted.failures {
        let _ = writeln!(anstream::stderr(), "error: {}", printable_lines(&format!("{failure:#}")));
    }
    if linted.report.summary.pages == 0 && !linted.failures.is_empty() {
        return Ok(Exit::Failed);
    }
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
        let can_fix = !args.fix
            && options.format() == ReportFormat::Human
            && options.output.is_none()
            && linted
                .report
                .findings
                .iter()
                .flat_map(|finding| finding.occurrences.iter())
                .any(|found| !found.edits.is_empty());
        let exit = printer.print(linted.report)?;
        if can_fix && exit != Exit::Clean {
            let _ = writeln!(
                anstream::stderr(),
                "Add --diff to see the edits that sitemend can prove, or --fix to make them."
            );
        }
        exit
    };
    Ok(if linted.failures.is_empty() { exit } else { Exit::Failed })
}

fn run_as_hook(args: Args, options: &GlobalOptions) -> Result<Exit> {
    let event = HookEvent::parse(&read_stdin()?)?;
    let (mut config, has_config, _) = site(None, options)?;
    args.exclude.apply(&mut config)?;
    let mut paths = event.edited_files();
    paths.retain(|file| lint::is_site_source(&config, file));
    if paths.is_empty() {
        return Ok(Exit::Clean);
    }
    let drafts = DraftSelection { paths, stdin: None, url: None, language: None, stdin_name: None };
    let settings = LintOptions { external: args.external, cache: args.cache, ..LintOptions::default() };
    let mut linted = lint::run(&config, has_config, &drafts, &settings)?;
    linted.failures.pop().map_or(Ok(()), Err)?;
    // An agent can do nothing about these.
    (linted.report.unverified, linted.report.notices) = Default::default();
    Ok(if args.fail.printer(options)?.print_aside_if_failing(linted.report)? { Exit::Failed } else { Exit::Clean })
}

fn read_stdin() -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    std::io::stdin().take(MAX_SOURCE_BYTES as u64).read_to_end(&mut bytes).context("cannot read stdin")?;
    Ok(bytes)
}

/// Whether stdin holds a draft. In CI it is often a pipe too, which is empty or is never closed.
fn is_draft_piped(is_expected: bool) -> bool {
    if std::io::stdin().is_terminal() {
        return false;
    }
    if is_expected {
        return true;
    }
    let (sender, receiver) = std::sync::mpsc::channel();
    std::thread::spawn(move || sender.send(std::io::stdin().lock().fill_buf().is_ok_and(|start| !start.is_empty())));
    receiver.recv_timeout(FIRST_BYTE_WAIT).unwrap_or(false)
}

/// Gives the settings, whether they are a site's own, and `--url`.
pub(super) fn site(url: Option<&str>, options: &GlobalOptions) -> Result<(Config, bool, Option<Url>)> {
    let mut own = options.has_config().then(|| options.config_if_any()).transpose()?;
    if let Some(mut settings) = own.take_if(|own| !own.has_url()) {
        let url = url.map(|url| lint::parse_url_argument(url, None)).transpose()?;
        settings.set_url(url.as_ref().map_or(Url::parse(lint::NO_SITE), |url| url.join("/"))?);
        return Ok((settings, false, url));
    }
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
