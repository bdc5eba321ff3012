//! The report for the person whose site it is: what needs their decision, what was mended, and the trend.
//!
//! [`OwnerReport::read`] words everything from the ledger, and sends no request. Its reader is no technician, so it names
//! pages by their titles, and has none of sitemend's terms. The three formats only lay those words out.

mod csv;
mod html;
mod logo;
mod markdown;
mod mended;
mod page_titles;
mod period;
mod quoting;
mod sections;
mod to_fix;
mod trend;
mod warnings;

use std::io::{self, Write};

use anyhow::{Result, bail};
use jiff::Timestamp;
use sitemend_base::error::UserError;
use sitemend_base::wording::count;
use sitemend_config::{Config, rule_files};
use sitemend_ledger::{Ledger, RunKind, RunStatus};

pub use self::logo::Logo;
use self::mended::MendedThings;
use self::page_titles::PageTitles;
pub use self::period::ReportPeriod;
use self::sections::ReportSection;
use self::to_fix::OpenThings;
use self::trend::TrendChart;
use crate::bug_causes::ThingsToFix;

pub struct OwnerReport {
    site_name: String,
    sender: Option<String>,
    pub logo: Option<Logo>,
    period: ReportPeriod,
    last_checked: Timestamp,
    things: ThingsToFix,
    /// How many pages have a thing to fix.
    pages: usize,
    changes: usize,
    /// Whether sitemend will try to repair the things that need no decision. It cannot tell before it has tried.
    repairs: bool,
    warnings: Vec<String>,
    trend: Option<TrendChart>,
    sections: Vec<ReportSection>,
}

impl OwnerReport {
    pub fn read(config: &Config, ledger: &Ledger, period: ReportPeriod) -> Result<Self> {
        let logo = Logo::read(config)?;
        let (last_checked, is_failing) = last_check(ledger)?;
        let (rules, alerts) = (rule_files::load_all(config)?, ledger.alerts()?);
        let (open, mended) = (OpenThings::read(config, ledger)?, MendedThings::read(config, ledger, &period)?);
        let alerted = alerts.iter().flat_map(|alert| alert.sample.iter().cloned());
        let titles =
            PageTitles::read(config.url(), ledger, open.named_pages().chain(mended.named_pages()).chain(alerted))?;
        let repairs = config.may_repair();
        let [to_decide, others] = open.sections(&rules, &titles, repairs);
        let sections = [to_decide, mended.section(&rules, &titles), others];
        let address = config.url()[url::Position::BeforeHost..url::Position::AfterPath].trim_end_matches('/');
        Ok(Self {
            site_name: config.report.site_name.clone().unwrap_or_else(|| address.into()),
            sender: config.report.sender.clone(),
            logo,
            last_checked,
            things: open.things,
            pages: open.pages,
            changes: mended.changes,
            repairs,
            warnings: warnings::list(&alerts, is_failing, &titles, &period),
            trend: TrendChart::of(&ledger.open_counts()?, open.things.total, &period),
            sections: sections.into_iter().filter(|section| !section.topics.is_empty()).collect(),
            period,
        })
    }

    /// Writes a page that loads nothing.
    pub fn write_html(&self, out: &mut dyn Write) -> io::Result<()> {
        html::write(self, self.logo.as_ref().map(Logo::data_url).as_deref(), out)
    }

    /// Writes the page for a mail, in which the logo is the part with this `Content-ID`.
    pub fn write_html_for_mail(&self, logo_id: &str, out: &mut dyn Write) -> io::Result<()> {
        html::write(self, self.logo.as_ref().map(|_| format!("cid:{logo_id}")).as_deref(), out)
    }

    pub fn write_markdown(&self, out: &mut dyn Write) -> io::Result<()> {
        markdown::write(self, out)
    }

    pub fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        csv::write(self, out)
    }

    /// Names the report in one line, which holds nothing that a page wrote.
    pub fn title(&self) -> String {
        quoting::plain(&format!("Website report for {}, {}", self.site_name, self.period.describe()))
    }

    /// Says in a few paragraphs of plain text how the site stands.
    pub fn abstract_text(&self) -> String {
        let paragraphs = [self.title()].into_iter().chain(self.warnings.iter().cloned()).chain([self.summary()]);
        paragraphs.map(|paragraph| quoting::plain(&paragraph) + "\n\n").collect()
    }

    fn summary(&self) -> String {
        let ThingsToFix { total, need_decision } = self.things;
        let made = match self.changes {
            0 => "We made no changes in this period.".into(),
            changes => format!("We made {} in this period.", count(changes, "change")),
        };
        if total == 0 {
            return format!("{made} There is nothing to fix.");
        }
        let decide = match need_decision {
            0 => String::new(),
            1 if total == 1 => " It needs your decision.".into(),
            all if all == total => " They all need your decision.".into(),
            1 => " One of them needs your decision.".into(),
            many => format!(" Of these, {} need your decision.", number(many)),
        };
        let repair = match (total - need_decision, need_decision) {
            (0, _) => String::new(),
            _ if !self.repairs => String::new(),
            (1, 0) => " We are looking into it.".into(),
            (_, 0) => " We are looking into them.".into(),
            (rest, _) => format!(" We are looking into the other {}.", number(rest)),
        };
        let (things, pages) = (count(total, "thing"), count(self.pages, "page"));
        format!("{made} Your site now has {things} to fix, on {pages}.{decide}{repair}")
    }

    /// Says who made the report and when, and how fresh its facts are.
    fn byline(&self) -> String {
        let by = self.sender.as_ref().map(|sender| format!(" by {sender}")).unwrap_or_default();
        let (today, checked) = (self.period.day(self.period.now), self.period.day(self.last_checked));
        format!("Prepared{by} on {today}. The site was last checked on {checked}.")
    }
}

fn number(number: usize) -> String {
    indicatif::HumanCount(number as u64).to_string()
}

/// Returns when a sweep last went well, and whether a later one has failed.
fn last_check(ledger: &Ledger) -> Result<(Timestamp, bool)> {
    let mut is_failing = false;
    for run in ledger.runs().rev() {
        let run = run?;
        if run.kind == RunKind::Sweep && run.result.status == RunStatus::Completed {
            return Ok((run.ended.unwrap_or(run.started), is_failing));
        }
        is_failing |= run.sweep_failure().is_some();
    }
    bail!(UserError::new(
        "there is nothing to report, as no sweep of the site has finished",
        "Run `sitemend sweep` first."
    ))
}
