//! Lists and shows bugs for people.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::rc::Rc;

use anstyle::{AnsiColor, Style};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use rustc_hash::FxHashMap;
use sitemend_base::wording::{count, printable, printable_lines, short_address, shorten};
use sitemend_heal::candidates::{CandidateOffer, OfferPreview};
use sitemend_heal::results::BugDetails;
use sitemend_ledger::{Bug, BugFilter, BugStatus, CommonPartMemo, ListedBug, OccurrenceSummary};
use sitemend_rules::findings::SourcePosition;

use crate::bug_causes::CauseCount;
use crate::bug_json::OccurrenceFate;
use crate::formats::human::{BOLD, DIM, GOOD};
use crate::site_wide::{self, ReasonWriter};
use crate::{bug_causes, candidates, diff};

/// So many bugs of one cause are listed, unless there is a filter.
const BUGS_SHOWN: usize = 10;
/// A cause is shortened to so many characters in a line for people.
const CAUSE_LENGTH: usize = 400;

pub(super) fn style_of(verdict: &str) -> Style {
    match verdict {
        "healed" | "repaired" | "resolved" | "undone" => GOOD.bold(),
        "blocked" | "refused" => AnsiColor::Red.on_default().bold(),
        "ignored" => DIM,
        "review" => AnsiColor::Cyan.on_default().bold(),
        _ => AnsiColor::Yellow.on_default().bold(),
    }
}

pub(super) fn write_lines(text: &str, indent: &str, out: &mut dyn Write) -> io::Result<()> {
    text.lines().try_for_each(|line| writeln!(out, "{indent}{}", printable(line)))
}

pub fn write_notices(notices: &[String], out: &mut dyn Write) -> io::Result<()> {
    notices.iter().try_for_each(|notice| writeln!(out, "{BOLD}note:{BOLD:#} {}", printable_lines(notice)))
}

pub(super) fn write_edit_at(bug: &Bug, indent: &str, out: &mut dyn Write) -> io::Result<()> {
    match (bug.until, &bug.edit_at) {
        (Some(until), _) => writeln!(out, "{indent}{DIM}until {}{DIM:#}", local_time(until)),
        (None, Some(place)) if bug.status == BugStatus::Blocked => {
            writeln!(out, "{indent}{DIM}edit: {}{DIM:#}", printable(place))
        }
        _ => Ok(()),
    }
}

pub(super) fn local_time(at: Timestamp) -> String {
    at.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M").to_string()
}

/// Gives the cause of the bug's first occurrence that still counts, for where a bug gets one line.
pub fn first_cause(bug: &Bug, site: &str) -> String {
    let first = bug.listed_occurrences().into_iter().find(|(status, _)| *status == bug.status);
    let first = first.map(|(_, tracked)| OccurrenceSummary::of(&bug.rule, tracked, site)).unwrap_or_default();
    shorten(&first.cause, CAUSE_LENGTH).into_owned()
}

/// Bugs, with those of their occurrences that a filter chooses.
pub struct BugListing<'b> {
    bugs: &'b [ListedBug],
    /// The summaries of each bug's occurrences, chosen or not.
    summaries: Vec<Rc<Vec<(BugStatus, OccurrenceSummary)>>>,
    filter: &'b BugFilter,
}

impl<'b> BugListing<'b> {
    pub fn new(bugs: &'b [ListedBug], filter: &'b BugFilter) -> Self {
        let mut shared = CommonPartMemo::default();
        let summaries_of = |bug| Rc::clone(shared.get_or_make(bug, |common| Rc::new(common.summaries(&filter.site))));
        Self { bugs, summaries: bugs.iter().map(summaries_of).collect(), filter }
    }

    pub fn causes(&self) -> Vec<CauseCount> {
        let bugs = self.bugs.iter().zip(&self.summaries);
        let all = bugs.flat_map(|(bug, all)| all.iter().map(|(status, one)| (bug.header(), *status, one)));
        bug_causes::count(all.filter(|(bug, status, one)| self.filter.matches_occurrence(*bug, *status, one)))
    }

    /// Lists the bugs by cause, starting with what needs a person. `in_full` leaves out no bug and no reason.
    pub fn write(&self, in_full: bool, out: &mut dyn Write) -> io::Result<()> {
        let by_id: FxHashMap<u64, &ListedBug> = self.bugs.iter().map(|bug| (bug.id, bug)).collect();
        let mut offers = BTreeMap::<(String, String), Vec<CandidateOffer>>::new();
        for offer in CandidateOffer::group(self.bugs, self.filter) {
            offers.entry((offer.rule.to_string(), offer.cause.clone())).or_default().push(offer);
        }
        let (causes, mut explained) = (self.causes(), BTreeSet::new());
        let mut reasons = match in_full {
            true => ReasonWriter::default(),
            false => ReasonWriter::new(self.bugs.iter().filter_map(|bug| bug.common.reason.as_deref())),
        };
        for CauseCount { status, rule, cause, ids, .. } in &causes {
            let style = style_of(&status.to_string());
            let pages =
                if ids.len() > 1 { format!(" {DIM}(on {}){DIM:#}", count(ids.len(), "page")) } else { String::new() };
            writeln!(out, "{style}{status}[{rule}]{style:#} {}{pages}", shorten(cause, CAUSE_LENGTH))?;
            let mut shown: Vec<&ListedBug> = ids.iter().map(|id| by_id[id]).collect();
            if !in_full && site_wide::is_site_wide(ids.len()) {
                // The bug that has the diff comes first. A short reason says the least about other causes.
                shown.sort_by_key(|bug| (bug.common.proposal.is_none(), bug.common.reason.as_ref().map(String::len)));
                shown.truncate(site_wide::EXAMPLES);
            } else if !in_full && !self.filter.has_criteria() {
                shown.truncate(BUGS_SHOWN);
            }
            write_pages(&shown, (*status, cause.as_str()), &self.filter.site, &mut explained, &mut reasons, out)?;
            if shown.len() < ids.len() {
                site_wide::write_rest(ids.len() - shown.len(), "--full", "  ", out)?;
            }
            // A cause is listed under each of its statuses, and its offers only under the first that needs them.
            if *status != BugStatus::Review
                && let Some(offers) = offers.remove(&(rule.clone(), cause.clone()))
            {
                candidates::write_offers(&offers, &self.filter.site, out)?;
            }
            writeln!(out)?;
        }
        if by_id.is_empty() {
            return writeln!(out, "{BOLD}No bugs to list.{BOLD:#}");
        }
        let mut statuses = BTreeMap::<BugStatus, usize>::new();
        for bug in self.bugs {
            *statuses.entry(bug.common.status).or_default() += 1;
        }
        let statuses: Vec<String> = statuses.iter().map(|(status, count)| format!("{count} {status}")).collect();
        let (causes, bugs) = (count(causes.len(), "cause"), count(by_id.len(), "bug"));
        writeln!(out, "{BOLD}{causes} in {bugs}:{BOLD:#} {}.", statuses.join(", "))
    }
}

/// Finds where the bug's occurrences of this cause are first written.
fn source_of<'b>(bug: &'b Bug, cause: &str, site: &str) -> Option<&'b SourcePosition> {
    let mut written = bug.present_occurrences().filter(|tracked| tracked.source.is_some());
    written.find(|tracked| OccurrenceSummary::of(&bug.rule, tracked, site).cause == cause)?.source.as_deref()
}

/// Lists the bugs of one cause. A bug's diff and reason cover all its causes, so they are given once, and the bug is
/// then in `explained`.
fn write_pages<'b>(
    bugs: &[&'b ListedBug],
    (status, cause): (BugStatus, &str),
    site: &str,
    explained: &mut BTreeSet<u64>,
    reasons: &mut ReasonWriter<'b>,
    out: &mut dyn Write,
) -> io::Result<()> {
    for alike in bugs.chunk_by(|one, other| one.common.reason == other.common.reason) {
        let mut needs_reason = false;
        for ListedBug { id, page, common: bug } in alike {
            write!(out, "  {BOLD}#{id}{BOLD:#} {}", printable(page))?;
            if let Some(source) = source_of(bug, cause, site) {
                write!(out, "  {}", printable(&source.to_string()))?;
            }
            if bug.status != status {
                writeln!(out, " {DIM}(the rest of this bug is {}){DIM:#}", bug.status)?;
            } else if (bug.reason.is_some() || bug.proposal.is_some()) && !explained.insert(*id) {
                writeln!(out, " {DIM}(see above){DIM:#}")?;
            } else {
                writeln!(out)?;
                write_edit_at(bug, "     ", out)?;
                bug.proposal.iter().try_for_each(|proposal| diff::show(&proposal.diff, "     ", out))?;
                needs_reason = true;
            }
        }
        if let Some(reason) = alike[0].common.reason.as_ref().filter(|_| needs_reason) {
            reasons.write(reason, "     ", out)?;
        }
    }
    Ok(())
}

/// Shows one bug with its whole history.
pub fn write_details(details: &BugDetails, site: &str, out: &mut dyn Write) -> io::Result<()> {
    let (bug, style) = (&details.bug, style_of(&details.verdict()));
    writeln!(out, "{BOLD}#{} {}{BOLD:#}", bug.id, printable(&bug.title()))?;
    let lane = bug.lane.map(|lane| format!(", in the {lane} lane")).unwrap_or_default();
    let recurrences = count(bug.recurrences as usize, "recurrence");
    writeln!(out, "{style}{}{style:#}{lane}. Filed {}, with {recurrences}.", bug.status, local_time(bug.filed))?;
    bug.reason.iter().try_for_each(|reason| write_lines(reason, "  ", out))?;
    write_edit_at(bug, "  ", out)?;
    writeln!(out, "\n{BOLD}Occurrences{BOLD:#}")?;
    let offers = CandidateOffer::group(&[bug.clone().into()], &BugFilter { site: site.into(), ..BugFilter::default() });
    let offers: BTreeMap<&String, &CandidateOffer> =
        offers.iter().flat_map(|offer| offer.links.iter().map(move |link| (&link.key, offer))).collect();
    for one in &bug.occurrences {
        let target = one.target.as_ref().map(|target| format!("{}: ", short_address(target, site))).unwrap_or_default();
        writeln!(out, "  {:<8}{}{}", OccurrenceFate::of(one), printable(&target), printable(&one.message))?;
        let position = one.source.as_ref().map_or_else(|| format!("{}:{}", one.line, one.column), ToString::to_string);
        writeln!(out, "          {DIM}{}  {}{DIM:#}", printable(&position), printable(&one.excerpt))?;
        if let Some(suggestions) = one.suggestions.as_ref().filter(|_| one.is_present()) {
            candidates::write_suggestions(suggestions, &OfferPreview::default(), site, "          ", out)?;
        }
        if let Some(offer) = offers.get(&one.key) {
            candidates::write_command(offer, true, site, "          ", out)?;
        }
    }
    for diff in &details.diffs {
        writeln!(out, "\n{BOLD}Diff{BOLD:#} {DIM}{}{DIM:#}", printable(bug.edit_at.as_deref().unwrap_or_default()))?;
        diff::show(diff, "  ", out)?;
    }
    writeln!(out, "\n{BOLD}Notes{BOLD:#}")?;
    for note in &details.notes {
        let (first, rest) = note.text.split_once('\n').unwrap_or((&note.text, ""));
        let at = local_time(note.at);
        writeln!(out, "  {DIM}{at}{DIM:#}  {}", printable(first))?;
        write_lines(rest, &" ".repeat(at.len() + 4), out)?;
    }
    Ok(())
}
