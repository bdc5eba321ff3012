//! `sitemend bugs`

use std::io::Write;

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sitemend_base::error::UserError;
use sitemend_base::settings::patterns::UrlPatterns;
use sitemend_base::wording::{count, printable};
use sitemend_config::Config;
use sitemend_config::heal::Lane;
use sitemend_heal::configured_moves::parse_target;
use sitemend_heal::results::BugDetails;
use sitemend_heal::{HealRequest, manual_actions};
use sitemend_ledger::{Bug, BugFilter, BugStatus, Ledger, ManualOverride};
use sitemend_report::bug_causes::things_to_fix;
use sitemend_report::bug_json::BugListJson;
use sitemend_report::bugs::BugListing;
use sitemend_report::formats::json;
use sitemend_report::{bugs, diff, site_wide};
use sitemend_rules::Slug;

use super::accept::{self, AcceptArgs, DialogueStep};
use super::heal::{RunPrinter, bug_id};
use super::ledger_context::LedgerContext;
use super::{Exit, GlobalOptions};

#[derive(clap::Args, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Args {
    #[command(subcommand)]
    action: Option<BugsSubcommand>,
    /// List every page of each thing to fix
    #[arg(long)]
    full: bool,
    #[command(flatten, next_help_heading = "Filters")]
    filters: FilterFlags,
}

impl Args {
    /// Whether the command puts bugs in the pool.
    pub(super) fn fills_pool(&self) -> bool {
        matches!(self.action, Some(BugsSubcommand::Retry { .. } | BugsSubcommand::Approve(_)))
    }

    pub(super) fn is_interactive(&self) -> bool {
        matches!(&self.action, Some(BugsSubcommand::Accept(accept)) if accept.interactive)
    }

    /// Returns the command that takes one step of this `accept -i`.
    pub(super) fn for_dialogue(&self, step: DialogueStep) -> Self {
        let action = match &self.action {
            Some(BugsSubcommand::Accept(accept)) => Some(BugsSubcommand::Accept(accept.with_step(step))),
            _ => None,
        };
        // A person sees each link before anything happens to it, so no filter is needed.
        Self { action, full: self.full, filters: FilterFlags { all: true, ..self.filters.clone() } }
    }
}

#[derive(clap::Subcommand, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
enum BugsSubcommand {
    /// Show bugs with their occurrences, diffs and notes
    ///
    /// A diff always shows every change. Where it leaves out unchanged text of a long line, it says so; `--format json`
    /// has the whole lines.
    Show(BugIds),
    /// Close bugs as they are, or the occurrences that a filter chooses. A new occurrence reopens a bug
    Ignore {
        #[command(flatten)]
        ids: BugIds,
        /// Why, for the bug's notes
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
    /// Have `heal` try bugs again, with their attempts forgotten
    ///
    /// It releases what you ignored only if you give `--status ignored` or the bug's id. It releases what you undid
    /// only by the id, `--target` or `--cause`.
    Retry {
        #[command(flatten)]
        ids: BugIds,
        /// End an outage: the pages and targets that are missing are gone for good
        #[arg(long)]
        outage: bool,
    },
    /// Let the next `heal` write the diffs that were shown
    ///
    /// An approval binds to that diff and to the document it was made from. If anyone edits the document before the
    /// write, the bug returns to `review` with a new diff. sitemend's own repairs of other bugs in that document do not
    /// count as edits.
    Approve(BugIds),
    /// Repair the dead link --target on every page that has it
    ///
    /// That includes the same link with a query that names no other page, such as `?utm_source=x` or `?page=2`. No other
    /// link changes. The mode applies. Your order is carried out at once, also during an outage and on the
    /// site's own pages. An image, a link to a missing fragment, and a link whose text is its address are still never
    /// removed.
    Fix(FixArgs),
    /// Give links their first candidate address, or choose one by one with -i
    ///
    /// It changes no other link, and says which links it has skipped. An archive's copy is taken only for a bug that
    /// you name by its id. It exits with 0 when the bugs that it reached are closed, 1 when some are left, and 2 when
    /// it could not run.
    ///
    /// An accepted address passes the same checks as any repair, so a candidate that has died since the sweep is not
    /// written. In `review` mode you get a diff to approve, and `detect` mode allows only a dry run.
    ///
    /// If the write has to wait, for an approval or for an editor to leave the post, a later `heal` makes it. Your
    /// choice holds for that one address. When a sweep no longer offers it, the choice lapses with a note on the bug,
    /// and you are asked anew.
    Accept(AcceptArgs),
}

#[derive(clap::Args, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct BugIds {
    /// The bugs' numbers
    #[arg(value_name = "ID", value_parser = bug_id)]
    ids: Vec<u64>,
}

#[derive(clap::Args, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct FixArgs {
    #[command(flatten)]
    ids: BugIds,
    /// The link's right address, which must answer 200, or the path of that page's source file
    #[arg(long, value_name = "URL|FILE", required_unless_present = "unlink", conflicts_with = "unlink")]
    to: Option<String>,
    /// Remove the link and keep its text
    #[arg(long)]
    unlink: bool,
    /// Show the diffs, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// The most writes in this run [default: no limit]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
}

#[derive(Clone, clap::Args, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct FilterFlags {
    /// In a listing, closed bugs too. For an action, every open bug
    #[arg(long, global = true)]
    all: bool,
    /// Bugs of this rule
    #[arg(long, global = true, value_name = "SLUG")]
    rule: Vec<Slug>,
    /// Bugs on pages that match, like '/blog/**'
    #[arg(long, global = true, value_name = "PATTERN")]
    page: Vec<String>,
    /// Links to this URL or path
    ///
    /// It matches with any fragment. A password in it may be given as it is, or as `REDACTED`. A mistyped address may
    /// be given with or without `invalid:`.
    #[arg(long, global = true, value_name = "URL")]
    target: Option<String>,
    /// Occurrences with this cause, exactly as the list gives it
    #[arg(long, global = true, value_name = "TEXT")]
    cause: Option<String>,
    /// Occurrences with all these words in their page, rule, cause or matched text
    ///
    /// A number also matches a bug's id.
    #[arg(long, global = true, value_name = "WORDS")]
    search: Option<String>,
    /// Bugs with this status
    #[arg(long, global = true, ignore_case = true, value_delimiter = ',')]
    status: Vec<BugStatus>,
    /// Bugs that are repaired in this way, as `[[lane]]` in the config names it
    #[arg(long, global = true, ignore_case = true)]
    lane: Option<Lane>,
}

impl FilterFlags {
    fn with(&self, ids: Vec<u64>, config: &Config) -> Result<BugFilter> {
        Ok(BugFilter {
            ids,
            rules: self.rule.clone(),
            pages: UrlPatterns::new(self.page.clone()).map_err(anyhow::Error::msg)?,
            target: self.target.as_deref().map(|target| config.parse_address(target, "--target")).transpose()?,
            cause: self.cause.clone(),
            words: BugFilter::words_of(self.search.as_deref().unwrap_or_default()),
            site: config.url().to_string(),
            statuses: self.status.clone(),
            lane: self.lane,
            ..BugFilter::default()
        })
    }

    /// Builds the filter for an action, which must never apply to every bug by accident.
    fn for_action(&self, BugIds { ids }: BugIds, config: &Config) -> Result<BugFilter> {
        let filter = self.with(ids, config)?;
        if !filter.has_criteria() && !self.all {
            bail!(UserError::new("say which bugs", "Give their ids, a filter such as --rule or --target, or --all."));
        }
        Ok(filter)
    }
}

pub(super) async fn run(Args { action, full, filters }: Args, context: &LedgerContext<'_>) -> Result<Exit> {
    let (options, config) = (context.options, context.options.config()?);
    let ledger = context.ledger(&config)?;
    match action {
        None => list(&BugFilter { closed: filters.all, ..filters.with(Vec::new(), &config)? }, full, &ledger, options)?,
        Some(BugsSubcommand::Show(ids)) => show(&filters.for_action(ids, &config)?, &ledger, options)?,
        Some(BugsSubcommand::Ignore { ids, reason }) => {
            let bugs = manual_actions::ignore(&ledger, &filters.for_action(ids, &config)?, reason.as_deref()).await?;
            let is_partly = bugs.iter().any(|bug| bug.status != BugStatus::Ignored);
            let done = if is_partly { "Ignored, with any other occurrences left open" } else { "Ignored" };
            print_changed(bugs, done, "no open bug matches", &ledger, options)?;
        }
        Some(BugsSubcommand::Retry { outage: true, .. }) => {
            ensure!(ledger.accept_outage().await?, "there is no outage to end");
            let done = "The outage is over. The next `sitemend heal` repairs dead links again.";
            options.print(|| BugListJson::of(&[]), |out| writeln!(out, "{done}"))?;
        }
        Some(BugsSubcommand::Retry { ids, .. }) => {
            let bugs = manual_actions::retry(&ledger, &filters.for_action(ids, &config)?).await?;
            let none = "no open bug matches (name an ignored one by its id, or with --status ignored)";
            print_changed(bugs, "To be tried again by the next `sitemend heal`", none, &ledger, options)?;
        }
        Some(BugsSubcommand::Approve(ids)) => {
            let bugs = manual_actions::approve(&ledger, &filters.for_action(ids, &config)?).await?;
            print_changed(bugs, "Approved for the next `sitemend heal`", "no bug in review matches", &ledger, options)?;
        }
        Some(BugsSubcommand::Accept(args)) => {
            let filter = filters.for_action(BugIds { ids: args.ids.clone() }, &config)?;
            return accept::run(args, &filter, config, &ledger, context).await;
        }
        Some(BugsSubcommand::Fix(fix)) => {
            ensure!(filters.target.is_some(), UserError::new("say which link", "Give the dead address with --target."));
            let filter = filters.with(fix.ids.ids, &config)?;
            let remedy = match fix.to {
                Some(to) => ManualOverride::Retarget(parse_target(&config, &to, "--to", true).await?),
                None => ManualOverride::Unlink,
            };
            let request = HealRequest { dry_run: fix.dry_run, limit: fix.limit, ..sitemend_mcp::heal_request() };
            let (site, stop) = (context.site(config).await?, context.on_interrupt()?);
            let fixed = manual_actions::fix(&site, &ledger, filter, remedy, request, stop.clone()).await;
            return Ok(RunPrinter { ledger: &ledger, config: &site.config, options }
                .print(fixed)?
                .unless_interrupted(&stop));
        }
    }
    Ok(Exit::Clean)
}

fn with_notes(bugs: Vec<Bug>, ledger: &Ledger) -> Result<Vec<BugDetails>> {
    bugs.into_iter().map(|bug| BugDetails::read(ledger, bug, None)).collect()
}

fn list(filter: &BugFilter, in_full: bool, ledger: &Ledger, options: &GlobalOptions) -> Result<()> {
    let bugs = ledger.list(filter)?;
    let listing = BugListing::new(&bugs, filter);
    if options.wants_json()? {
        let causes = listing.causes();
        let whole = bugs.iter().map(|bug| ledger.bug(bug.id)).collect::<Result<_>>()?;
        let mut listed = json!(BugListJson::of(&with_notes(whole, ledger)?));
        listed["things_to_fix"] = things_to_fix(&causes).total.into();
        listed["causes"] = json!(causes);
        return options.write(|out| json::write(&listed, out));
    }
    let notice = match ledger.has_inventory() {
        false => Some("This site has not been swept yet. Run `sitemend sweep` first.".into()),
        true => ledger.outage()?.map(|outage| format!("The last sweep met {}.", outage.describe())),
    };
    options.write(|out| {
        if ledger.has_inventory() || !bugs.is_empty() {
            listing.write(in_full, out)?;
        }
        bugs::write_notices(notice.as_slice(), out)
    })
}

fn show(filter: &BugFilter, ledger: &Ledger, options: &GlobalOptions) -> Result<()> {
    let with_diffs = ledger.select(filter)?.into_iter().map(|bug| BugDetails::read(ledger, bug, Some(&|_| true)));
    let shown = with_diffs.collect::<Result<Vec<_>>>()?;
    ensure!(!shown.is_empty(), UserError::new("no bug matches", "List them with `sitemend bugs --all`."));
    let for_people = |out: &mut dyn Write| {
        for (index, details) in shown.iter().enumerate() {
            write!(out, "{}", if index > 0 { "\n" } else { "" })?;
            bugs::write_details(details, &filter.site, out)?;
        }
        Ok(())
    };
    options.print(|| BugListJson::of(&shown), for_people)
}

/// Lists the bugs that an action changed, and then says `done`. If there are none, it fails with `none`.
fn print_changed(bugs: Vec<Bug>, done: &str, none: &str, ledger: &Ledger, options: &GlobalOptions) -> Result<()> {
    ensure!(!bugs.is_empty(), UserError::new(none, "Nothing was changed. See `sitemend bugs --all`."));
    let changed = with_notes(bugs, ledger)?;
    let for_people = |out: &mut dyn Write| {
        let mut shown: Vec<&BugDetails> = changed.iter().collect();
        if site_wide::is_site_wide(changed.len()) {
            // What is approved is always shown.
            let is_shown =
                |(index, details): &(usize, &BugDetails)| *index < site_wide::EXAMPLES || !details.diffs.is_empty();
            shown = changed.iter().enumerate().filter(is_shown).map(|(_, details)| details).collect();
        }
        for BugDetails { bug, diffs, .. } in &shown {
            writeln!(out, "#{} {}", bug.id, printable(&bug.title()))?;
            diffs.iter().try_for_each(|text| diff::show(text, "   ", out))?;
        }
        if shown.len() < changed.len() {
            site_wide::write_rest(changed.len() - shown.len(), "sitemend bugs --all --full", "", out)?;
        }
        writeln!(out, "{done}: {}.", count(changed.len(), "bug"))
    };
    options.print(|| BugListJson::of(&changed), for_people)
}
