//! `sitemend bugs`

use anyhow::{Result, bail};
use sitemend_base::settings::patterns::UrlPatterns;
use sitemend_base::wording::{count, printable};
use sitemend_config::Config;
use sitemend_config::heal::Lane;
use sitemend_heal::results::BugDetails;
use sitemend_heal::{HealRequest, manual_actions};
use sitemend_ledger::{Bug, BugFilter, BugStatus, Ledger, ManualOverride};
use sitemend_report::bugs::BugListing;
use sitemend_report::{bugs, diff, json};
use sitemend_rules::Slug;

use super::heal::{bug_id, check_output, print_run};
use super::{Exit, GlobalOptions};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<BugsSubcommand>,
    #[command(flatten, next_help_heading = "Filters")]
    filters: FilterFlags,
}

impl Args {
    /// Whether it puts bugs in the healer's way.
    pub fn fills_pool(&self) -> bool {
        matches!(self.action, Some(BugsSubcommand::Retry { .. } | BugsSubcommand::Approve(_)))
    }
}

#[derive(clap::Subcommand)]
enum BugsSubcommand {
    /// Show bugs with their occurrences, diffs and notes
    Show(BugIds),
    /// Close bugs as they are, or the occurrences that a filter chooses. A new occurrence reopens a bug
    Ignore {
        #[command(flatten)]
        ids: BugIds,
        /// Why, for the bug's notes
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
    /// Put bugs back in the pool
    Retry {
        #[command(flatten)]
        ids: BugIds,
        /// End an outage: the pages and targets that are missing are gone for good
        #[arg(long)]
        outage: bool,
    },
    /// Let the next `heal` write the diffs that were shown
    Approve(BugIds),
    /// Repair the dead link --target on every page that has it
    Fix(FixArgs),
}

#[derive(clap::Args)]
struct BugIds {
    #[arg(value_name = "ID", value_parser = bug_id)]
    ids: Vec<u64>,
}

#[derive(clap::Args)]
struct FixArgs {
    #[command(flatten)]
    ids: BugIds,
    /// The link's right address, which must answer 200
    #[arg(long, value_name = "URL", required_unless_present = "unlink", conflicts_with = "unlink")]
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

#[derive(clap::Args)]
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
    #[arg(long, global = true, value_name = "URL")]
    target: Option<String>,
    /// Occurrences with this cause, exactly as the list gives it
    #[arg(long, global = true, value_name = "TEXT")]
    cause: Option<String>,
    /// Occurrences with all these words in their page, rule, cause or matched text
    #[arg(long, global = true, value_name = "WORDS")]
    search: Option<String>,
    /// Bugs with this status
    #[arg(long, global = true, ignore_case = true, value_delimiter = ',')]
    status: Vec<BugStatus>,
    /// Bugs in this lane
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

    /// An action is never applied to every bug by accident.
    fn for_action(&self, BugIds { ids }: BugIds, config: &Config) -> Result<BugFilter> {
        let filter = self.with(ids, config)?;
        if !filter.has_criteria() && !self.all {
            bail!("say which bugs\nGive their ids, a filter such as --rule or --target, or --all.");
        }
        Ok(filter)
    }
}

pub async fn run(Args { action, filters }: Args, options: &GlobalOptions) -> Result<Exit> {
    check_output(options)?;
    let config = options.config()?;
    let ledger = options.ledger(&config)?;
    let printer = BugPrinter { options, ledger: &ledger, site: config.url().as_str() };
    match action {
        None => printer.list(&BugFilter { closed: filters.all, ..filters.with(Vec::new(), &config)? }),
        Some(BugsSubcommand::Show(ids)) => printer.show(ledger.select(&filters.for_action(ids, &config)?)?),
        Some(BugsSubcommand::Ignore { ids, reason }) => {
            let bugs = manual_actions::ignore(&ledger, &filters.for_action(ids, &config)?, reason.as_deref()).await?;
            let is_partly = bugs.iter().any(|bug| bug.status != BugStatus::Ignored);
            let done = if is_partly { "Ignored, with any other occurrences left open" } else { "Ignored" };
            printer.changed(bugs, done, "no open bug matches")
        }
        Some(BugsSubcommand::Retry { outage: true, .. }) => {
            if !ledger.accept_outage().await? {
                bail!("there is no outage to end");
            }
            printer.print(Vec::new(), |out, _| {
                writeln!(out, "The outage is over. The next `sitemend heal` repairs dead links again.")
            })
        }
        Some(BugsSubcommand::Retry { ids, .. }) => {
            let bugs = manual_actions::retry(&ledger, &filters.for_action(ids, &config)?).await?;
            printer.changed(
                bugs,
                "Back in the pool for the next `sitemend heal`",
                "no open bug matches (name an ignored one by its id, or with --status ignored)",
            )
        }
        Some(BugsSubcommand::Approve(ids)) => {
            let bugs = manual_actions::approve(&ledger, &filters.for_action(ids, &config)?).await?;
            printer.changed(bugs, "Approved for the next `sitemend heal`", "no bug in review matches")
        }
        Some(BugsSubcommand::Fix(fix)) => {
            if filters.target.is_none() {
                bail!("say which link\nGive the dead address with --target.");
            }
            let filter = filters.with(fix.ids.ids, &config)?;
            let order = fix
                .to
                .map(|to| config.parse_address(&to, "--to"))
                .transpose()?
                .map_or(ManualOverride::Unlink, ManualOverride::Retarget);
            let request = HealRequest { dry_run: fix.dry_run, limit: fix.limit, ..HealRequest::default() };
            let (site, stop) = (options.site(config.clone()).await?, options.on_interrupt()?);
            let exit =
                print_run(manual_actions::fix(&site, &ledger, filter, order, request, stop.clone()).await, options)?;
            Ok(if stop.is_cancelled() { Exit::Failed } else { exit })
        }
    }
}

struct BugPrinter<'p> {
    options: &'p GlobalOptions,
    ledger: &'p Ledger,
    site: &'p str,
}

impl BugPrinter<'_> {
    fn print(
        &self,
        entries: Vec<BugDetails>,
        for_people: impl FnOnce(&mut dyn std::io::Write, &[BugDetails]) -> std::io::Result<()>,
    ) -> Result<Exit> {
        let as_json = self.options.wants_json()?;
        self.options.write(|out| {
            if as_json { json::write(&bugs::to_json(&entries), out) } else { for_people(out, &entries) }
        })?;
        Ok(Exit::Clean)
    }

    fn entries(&self, bugs: Vec<Bug>) -> Result<Vec<BugDetails>> {
        bugs.into_iter().map(|bug| BugDetails::read(self.ledger, bug, None)).collect()
    }

    fn list(&self, filter: &BugFilter) -> Result<Exit> {
        let bugs = self.ledger.select(filter)?;
        let listing = BugListing::new(&bugs, filter);
        if self.options.wants_json()? {
            let causes = serde_json::to_value(listing.causes())?;
            let mut listed = bugs::to_json(&self.entries(bugs)?);
            listed["causes"] = causes;
            self.options.write(|out| json::write(&listed, out))?;
            return Ok(Exit::Clean);
        }
        let notice = match self.ledger.inventory()? {
            None => Some("This site has not been swept yet. Run `sitemend sweep` first.".into()),
            Some(survey) => survey.outage.map(|outage| format!("The last sweep met {}.", outage.describe())),
        };
        self.print(Vec::new(), |out, _| {
            listing.write(filter.has_criteria(), out)?;
            bugs::write_notices(notice.as_slice(), out)
        })
    }

    fn show(&self, bugs: Vec<Bug>) -> Result<Exit> {
        if bugs.is_empty() {
            bail!("no bug matches\nList them with `sitemend bugs --all`.");
        }
        let entries =
            bugs.into_iter().map(|bug| BugDetails::read(self.ledger, bug, Some(&|_| true))).collect::<Result<_>>()?;
        self.print(entries, |out, entries| {
            entries.iter().enumerate().try_for_each(|(index, entry)| {
                write!(out, "{}", if index > 0 { "\n" } else { "" })?;
                bugs::write_details(entry, self.site, out)
            })
        })
    }

    fn changed(&self, bugs: Vec<Bug>, done: &str, none: &str) -> Result<Exit> {
        if bugs.is_empty() {
            bail!("{none}\nNothing was changed. See `sitemend bugs --all`.");
        }
        self.print(self.entries(bugs)?, |out, entries| {
            for BugDetails { bug, diffs, .. } in entries {
                writeln!(out, "#{} {}", bug.id, printable(&bug.title()))?;
                diffs.iter().try_for_each(|text| diff::show(text, "   ", out))?;
            }
            writeln!(out, "{done}: {}.", count(entries.len(), "bug"))
        })
    }
}
