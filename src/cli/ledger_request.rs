//! The commands that need the ledger. While a daemon holds it, they are sent there as a typed request, and run inside
//! the daemon as the same code.
//!
//! Every type in a request refuses unknown fields, so that an older daemon cannot overlook a flag such as `--dry-run`.

use std::path::absolute;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use sitemend_base::error::UserError;
use sitemend_daemon::WatchedSite;
use sitemend_daemon::command_socket::{self, CommandRequest};
use tokio_util::sync::CancellationToken;

use super::ledger_context::LedgerContext;
use super::{
    Exit, GlobalOptions, bugs, changes, doctor, export, heal, import, mcp_call, proposals, redirects, replace, report,
    sweep, tokens, undo,
};

#[derive(clap::Subcommand, Deserialize, Serialize)]
pub(super) enum LedgerCommand {
    /// Audit the site and file what is found as bugs
    ///
    /// It keeps a cache in the state folder, and asks the site whether each page has changed. The cache only saves
    /// work, and can be deleted between sweeps. A page that a `[[freshness]]` or a `[[counter]]` covers is always read
    /// in full, so give those a `pages` list.
    ///
    /// A sweep resolves a bug only when the page is gone, or the rule ran as before and each occurrence is proven gone.
    /// None of these resolves anything: a page that could not be read, a skipped or unverified target, a missing Chrome
    /// for what Chrome found, a content selector that no longer matches, a rule that is off. Pages with open bugs are
    /// always visited, even when nothing links to them any more. An interrupted sweep closes no bug and files no dead
    /// link.
    Sweep(sweep::Args),
    /// List the bugs, or act on them
    ///
    /// It lists the open bugs by thing to fix, with any candidates and up to 10 pages for each. A filter lifts that
    /// limit. A thing to fix on more than 20 pages gets 3 examples, unless you give `--full`. JSON always has every
    /// page.
    ///
    /// An action takes bugs' ids, filters or `--all`. A filter chooses occurrences, so `ignore` and `retry` can act on
    /// one thing to fix and leave the rest of each page alone.
    Bugs(bugs::Args),
    /// Repair open bugs through the site's CMS
    ///
    /// It takes the open bugs, oldest first. A blocked bug is left out until you name it or retry it, it gets a new
    /// occurrence, or a setting changes that could release it: `[[lane]]`, `[cms]`, `[redirects]`, `[[host]]`,
    /// `[[vocabulary]]`, `dead-external` or `reverify`.
    ///
    /// Exit 0 means that no bug is left for it, and 1 that some are. Exit 2 means that it could not run, was
    /// interrupted, or found the site unhealthy. Ctrl-C lets the write in hand finish.
    Heal(heal::Args),
    /// Change an address in every link and image that has it
    ///
    /// It needs no sweep: it crawls your site to find the links, and asks no other host about them. Links, images,
    /// `srcset`, media, scripts and frames change, whether the source spells the address as a URL, a path, a relative
    /// path, a Markdown reference or a WordPress block's setting. Text and code never change, even a link's own text. A
    /// link keeps its query and its fragment. If the new page lacks that fragment, the next sweep reports it. A link to
    /// your site that named your host still does. Any other gets a path that starts with `/`. A link that sitemend
    /// removed or archived earlier comes back with the new address, even if you ordered its removal.
    ///
    /// The order is filed as one bug for each page, with the title `link-replacement: PAGE`. `heal` also finishes an
    /// order that was interrupted, that `--limit` cut short, or that waits for a deploy. `undo --run ID` takes back
    /// what that run wrote, and withdraws the order for every page that it has not changed yet. `bugs ignore ID`
    /// withdraws it for one page. A page that a `[[lane]]` named `hold` covers for every rule is left alone.
    ///
    /// Exit 0 means that every link has the new address, or that none had the old one. Exit 1 means that something is
    /// left: a diff in review or of a dry run, a page that awaits its deploy, or a link that could not be changed. Exit
    /// 2 means that it could not run, or that the site is not healthy.
    ///
    /// If OLD is a dead address of your site, its dead-link bugs close, and `sitemend redirects` prints the move.
    Replace(replace::Args),
    /// List what sitemend has written to the site
    Changes(changes::Args),
    /// Write a page for the person whose site it is: what was mended, what needs a decision, and the trend
    ///
    /// It reads only the ledger, and sends no request. The page is HTML, unless `--format` or the ending of `--output`
    /// asks for Markdown or CSV. `[report]` in the config gives it your name and logo.
    ///
    /// Undone changes and ignored things are left out. A page lists 30 things under each heading. The CSV lists all,
    /// with up to 100 pages for each. The trend has the count after each sweep.
    Report(report::Args),
    /// Print the known moves as redirects: --format netlify, nginx, apache or csv. Or --write them
    ///
    /// It prints each move that is proven, each that you accepted or gave once it is written, and each entry of
    /// `[redirects]` whose old address is on the site. A page that has moved twice gets two rules, which both lead to
    /// where it is now. Undoing a repair withdraws its move. No rule hides a page or a file that the last sweep found
    /// at the old address. No rule leads to an address that the last sweep found dead, or to a page that it no longer
    /// found. If such a page is only no longer linked, list it in your sitemap and sweep again.
    ///
    /// A move that cannot have a rule is named in a comment, with the reason. The CSV leaves it out. That happens to a
    /// loop, to an entry for a fragment (`"/a#old"`), which a server never sees, and to a rule of over 4,000 bytes.
    ///
    /// Each rule is a 301 for exactly one address: `/old` does not match `/old/`, `/Old` or `/old/more`. A visitor's
    /// query goes along, unless the new address has its own. If the old address is alive with some query, the rule
    /// matches it only without one. A new address on the site is written as a path, so the rules also work on a staging
    /// copy.
    ///
    /// For nginx, a `$` in a new address is written as `%24`, and nginx refuses a config that has its own `location =`
    /// for the same address. Apache drops a visitor's query if the new address has a fragment, and needs
    /// `AllowEncodedSlashes NoDecode` for an old address with `%2F`. Netlify ignores a last slash and may ignore case,
    /// so a move such as `/Guide` to `/guide/` is left out there. So is an old address with a query other than plain
    /// `name=value` pairs.
    ///
    /// `--output` writes a new or empty file, or replaces sitemend's own earlier output. It refuses any other, such as
    /// an `.htaccess` with WordPress's rules: write to a file of its own, and include or paste that. A server's rules
    /// start with a checksum, so a file that you have edited is refused too. CSV, JSON and the list are recognised only
    /// by their form.
    ///
    /// Without `--format`, the names `_redirects`, `.htaccess`, `*.csv` and `*.json` choose the format. Each run prints
    /// all the rules, also those that you have installed.
    Redirects(redirects::Args),
    /// Take a repair back
    ///
    /// It needs `mode = "review"` or `"heal"`, and no approval. It keeps later edits to the document, and exits with 1
    /// if it had to leave a repair as it is. An undone bug is `blocked`, and `heal` does not repair those occurrences
    /// again. Only `bugs retry ID` releases them: a retry by filter leaves them alone. `undo --run` also withdraws
    /// whatever that run's `replace` has not written yet.
    Undo(undo::Args),
    /// List prevention's advice on checks to run before publishing, or close it
    Proposals(proposals::Args),
    // It needs no ledger, but must leave files that the daemon's user can read.
    /// List, add, replace or revoke the tokens that open only this site in the daemon
    ///
    /// A change takes effect at once, with no restart. Only a token's digest is stored. The digests are in
    /// `daemon/tokens/NAME.json`, in the folder that `state` names. If you rename a config, rename that file too. If
    /// you change its `url` by more than the scheme, make new tokens. An export does not hold them.
    ///
    /// To such a token, other sites answer as if they did not exist. It is not told why a config was refused, as that
    /// may quote a shared file. The daemon's log gives the `token_name` behind each decision.
    Tokens(tokens::Args),
    // `CliCommand` declares these three, so that the help lists them later.
    #[command(skip)]
    Doctor,
    #[command(skip)]
    Export,
    #[command(skip)]
    Import(import::Args),
    #[command(skip)]
    McpCall(mcp_call::Args),
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct LedgerRequest {
    command: LedgerCommand,
    options: GlobalOptions,
}

impl LedgerCommand {
    pub(super) fn prints_redirects(&self) -> bool {
        matches!(self, Self::Redirects(args) if !args.write)
    }

    /// Takes the `DIR` of `sweep DIR` and `heal DIR` as `--built`.
    pub(super) fn move_folder_to(&mut self, options: &mut GlobalOptions) -> Result<()> {
        let mut folders = match self {
            Self::Sweep(args) => Vec::from_iter(args.folder.take()),
            Self::Heal(args) => args.take_folders(),
            _ => Vec::new(),
        };
        folders.extend(options.built.take());
        ensure!(folders.len() <= 1, UserError::new("there is more than one built folder", "Name only one."));
        options.built = folders.pop();
        Ok(())
    }

    /// Runs the command in the daemon that holds its ledger, or else in this process.
    pub(super) async fn run_or_send(self, options: GlobalOptions) -> Result<Exit> {
        // This process writes the file, even where a daemon runs the command.
        if self.prints_redirects() {
            redirects::ensure_output_is_ours(&options)?;
        }
        self.run_with_ledger(&options).await
    }

    /// Runs the command in the same way, and returns what it prints.
    pub(super) async fn output(self, mut options: GlobalOptions) -> Result<Vec<u8>> {
        options.captured = Some(Default::default());
        self.run_with_ledger(&options).await?;
        Ok(options.captured.unwrap_or_default().into_inner())
    }

    async fn run_with_ledger(mut self, options: &GlobalOptions) -> Result<Exit> {
        // A daemon watches only live sites.
        let state_folder =
            options.config().ok().filter(|config| config.built.is_none()).map(|config| config.state_folder());
        let Some(daemon) = state_folder.and_then(|folder| command_socket::connect(&folder)) else {
            return self.run(&LedgerContext { options, daemon: None }).await;
        };
        options.check_output()?;
        // The daemon has another working directory.
        let mut sent = options.clone();
        sent.config = Some(absolute(options.config_path())?);
        sent.rules = sent.rules.map(absolute).transpose()?;
        if let Self::Sweep(args) = &mut self {
            args.fail.baseline = args.fail.baseline.take().map(absolute).transpose()?;
            args.fail.summary = args.fail.summary.take().map(absolute).transpose()?;
        }
        let _copy =
            if let Self::Import(args) = &mut self { Some(args.copy_for_daemon(&options.config()?)?) } else { None };
        let request = LedgerRequest { command: self, options: sent };
        let (result, output) = command_socket::send(daemon, &request, options.on_interrupt()?).await?;
        if result.is_ok() || !output.is_empty() {
            options.write_bytes(&output)?;
        }
        result
    }

    async fn run(self, context: &LedgerContext<'_>) -> Result<Exit> {
        if !matches!(self, Self::Sweep(_) | Self::Report(_) | Self::Export) && !self.prints_redirects() {
            // The output is checked before anything is changed, so that no change goes unreported.
            context.options.wants_json()?;
            context.options.check_output()?;
        }
        match self {
            Self::Sweep(args) => sweep::run(args, context).await,
            Self::Bugs(args) => bugs::run(args, context).await,
            Self::Heal(args) => heal::run(args, context).await,
            Self::Replace(args) => replace::run(args, context).await,
            Self::Changes(args) => changes::run(args, context),
            Self::Report(args) => report::run(args, context),
            Self::Redirects(args) if args.write => redirects::write_for_generator(args, context).await,
            Self::Redirects(_) => redirects::run(context),
            Self::Undo(args) => undo::run(args, context).await,
            Self::Proposals(args) => proposals::run(args, context).await,
            Self::Tokens(args) => tokens::run(args, context.options),
            Self::Doctor => Box::pin(doctor::run(context)).await,
            Self::Export => export::run(context),
            Self::Import(args) => import::run(args, context).await,
            Self::McpCall(args) => Box::pin(mcp_call::run(args, context)).await,
        }
    }
}

impl CommandRequest for LedgerRequest {
    type Exit = Exit;

    fn fills_pool(&self) -> bool {
        match &self.command {
            LedgerCommand::Bugs(args) => args.fills_pool(),
            command => matches!(command, LedgerCommand::Import(_)),
        }
    }

    async fn run(mut self, site: &WatchedSite, stop: CancellationToken) -> (Result<Exit>, Vec<u8>) {
        self.options.captured = Some(Default::default());
        let result = self.command.run(&LedgerContext { options: &self.options, daemon: Some((site, stop)) }).await;
        (result, self.options.captured.unwrap_or_default().into_inner())
    }
}

#[cfg(test)]
mod tests {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;

    use clap::Parser;

    use super::*;
    use crate::cli::{Cli, CliCommand};

    fn heal_request(config: &OsStr) -> serde_json::Value {
        let arguments = ["sitemend", "heal", "#4", "--rate", "2", "--config"].map(OsStr::new);
        let Cli { command: CliCommand::Ledger(command), options } =
            Cli::parse_from([&arguments[..], &[config]].concat())
        else {
            unreachable!()
        };
        serde_json::json!(LedgerRequest { command, options })
    }

    #[test]
    fn a_path_that_is_not_utf8_arrives_unchanged() {
        let config = OsStr::from_bytes(b"caf\xe9/sitemend.toml");
        let received: LedgerRequest = serde_json::from_value(heal_request(config)).unwrap();
        assert_eq!(received.options.config_path(), config);
    }

    #[test]
    fn a_flag_of_a_newer_version_is_refused() {
        let mut request = heal_request(OsStr::new("sitemend.toml"));
        request["command"]["Heal"]["newer_flag"] = true.into();
        assert!(serde_json::from_value::<LedgerRequest>(request).is_err());
    }
}
