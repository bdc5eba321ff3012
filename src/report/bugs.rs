//! Lists and shows bugs for people.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::rc::Rc;

use anstyle::{AnsiColor, Style};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use rustc_hash::{FxHashMap, FxHashSet};
use sitemend_base::wording::{count, printable, printable_lines, short_address, shorten};
use sitemend_heal::candidates::{CandidateOffer, OfferPreview};
use sitemend_heal::results::BugDetails;
use sitemend_ledger::{
    Bug, BugFilter, BugStatus, CommonPartMemo, DecisionNeed, ListedBug, OccurrenceSummary, TrackedOccurrence,
};
use sitemend_rules::findings::OpenWork;

use crate::bug_causes::{CauseCount, ThingsToFix};
use crate::bug_json::OccurrenceFate;
use crate::formats::human::{BOLD, DIM, GOOD};
use crate::{bug_causes, candidates, diff, open_work, site_wide};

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

    /// Lists each thing once, starting with what needs a person. `in_full` leaves out no page.
    pub fn write(&self, in_full: bool, out: &mut dyn Write) -> io::Result<()> {
        let things = self.things();
        self.write_things(&things, in_full, out)?;
        let pages =
            FxHashSet::from_iter(self.bugs.iter().filter(|bug| bug.common.status.is_open()).map(|bug| &bug.page));
        let ThingsToFix { total, need_decision } = bug_causes::things_to_fix(&things);
        let counts = OpenWork { things: total, need_decision, pages: pages.len(), ..OpenWork::default() };
        let mut closed = BTreeMap::<BugStatus, usize>::new();
        for thing in things.iter().filter(|thing| !thing.status.is_open()) {
            *closed.entry(thing.status).or_default() += 1;
        }
        let closed = Vec::from_iter(closed.iter().map(|(status, things)| format!("{things} {status}"))).join(", ");
        match (total, closed.is_empty()) {
            (0, true) if self.filter.has_criteria() => writeln!(
                out,
                "{BOLD}Nothing matches.{BOLD:#}{}",
                if self.filter.closed { "" } else { " Add --all to search what is ignored or done too." }
            ),
            (0, false) if self.filter.has_criteria() => writeln!(out, "{BOLD}Listed: {closed}.{BOLD:#}"),
            (_, true) => writeln!(out, "{BOLD}{}.{BOLD:#}", open_work::headline(&counts)),
            (_, false) => writeln!(out, "{BOLD}{}.{BOLD:#} Also listed: {closed}.", open_work::headline(&counts)),
        }
    }

    /// Gives the causes as people count them: one that is open has the most urgent status of its bugs, and them all.
    pub(crate) fn things(&self) -> Vec<CauseCount> {
        let (mut things, mut positions) = (Vec::<CauseCount>::new(), FxHashMap::default());
        for mut cause in self.causes() {
            let closed = Some(cause.status as u8).filter(|_| !cause.status.is_open());
            let position = *positions.entry((closed, cause.rule.clone(), cause.cause.clone())).or_insert(things.len());
            match things.get_mut(position) {
                Some(thing) => {
                    if thing.need == DecisionNeed::UnlessElsewhere && cause.need != thing.need {
                        std::mem::swap(thing, &mut cause);
                    }
                    thing.ids.append(&mut cause.ids);
                    thing.need = thing.need.max(cause.need);
                }
                None => things.push(cause),
            }
        }
        // A bug waits as long as any of its links does, also when this one is held.
        for thing in things.iter_mut().filter(|thing| thing.need.is_needed() && thing.status == BugStatus::Waiting) {
            thing.status = BugStatus::Blocked;
        }
        things.sort_by_key(|thing| thing.status);
        things
    }

    pub(crate) fn write_things(&self, things: &[CauseCount], in_full: bool, out: &mut dyn Write) -> io::Result<()> {
        let by_id: FxHashMap<u64, &ListedBug> = self.bugs.iter().map(|bug| (bug.id, bug)).collect();
        let mut offers = BTreeMap::<(String, String), Vec<CandidateOffer>>::new();
        for offer in CandidateOffer::group(self.bugs, self.filter) {
            offers.entry((offer.rule.to_string(), offer.cause.clone())).or_default().push(offer);
        }
        let mut pages = PageWriter { site: &self.filter.site, ..PageWriter::default() };
        for CauseCount { status, rule, cause, ids, need, .. } in things {
            let style = style_of(&status.to_string());
            let extent =
                if ids.len() > 1 { format!(" {DIM}(on {}){DIM:#}", count(ids.len(), "page")) } else { String::new() };
            writeln!(out, "{style}{status}[{rule}]{style:#} {}{extent}", shorten(cause, CAUSE_LENGTH))?;
            let mut shown: Vec<&ListedBug> = ids.iter().map(|id| by_id[id]).collect();
            let mut repeats = CommonPartMemo::default();
            let only_repeats =
                |bug: &Bug| occurrences_of(bug, cause, &self.filter.site).into_iter().any(lacks_document);
            shown.sort_by_cached_key(|bug| *repeats.get_or_make(bug, only_repeats));
            if !in_full && site_wide::is_site_wide(ids.len()) {
                // The bug that has the diff comes first.
                shown.sort_by_key(|bug| bug.common.proposal.is_none());
                shown.truncate(site_wide::EXAMPLES);
            } else if !in_full && !self.filter.has_criteria() {
                shown.truncate(BUGS_SHOWN);
            }
            let reasons = pages.write(&shown, (*status, *need), cause, out)?;
            if shown.len() < ids.len() {
                site_wide::write_rest(ids.len() - shown.len(), "sitemend bugs --full", "  ", out)?;
            }
            for reason in &reasons {
                // Some reasons start by saying the cause again.
                let (first, advice) = reason.split_once(".\n").unwrap_or((reason, ""));
                write_lines(if cause.ends_with(first) { advice } else { reason }, "  ", out)?;
            }
            let mut offers =
                offers.remove(&(rule.clone(), cause.clone())).filter(|_| status.is_open()).unwrap_or_default();
            if reasons.iter().any(|reason| reason.contains("--unlink")) {
                offers.retain(|offer| !offer.suggestions.candidates.is_empty());
            }
            // What blocks a proven address also blocks one that a person accepts.
            offers.retain(|offer| {
                *status != BugStatus::Blocked || offer.suggestions.proven().is_none() || reasons.is_empty()
            });
            candidates::write_offers(&offers, *status == BugStatus::Todo, &self.filter.site, out)?;
            writeln!(out)?;
        }
        Ok(())
    }
}

/// Lists the bug's occurrences of this cause.
fn occurrences_of<'b>(bug: &'b Bug, cause: &str, site: &str) -> Vec<&'b TrackedOccurrence> {
    let may_be = |tracked: &&TrackedOccurrence| cause.ends_with(&*printable(&tracked.message));
    let is_of_cause = |tracked: &&TrackedOccurrence| OccurrenceSummary::of(&bug.rule, tracked, site).cause == cause;
    bug.present_occurrences().filter(may_be).filter(is_of_cause).collect()
}

fn lacks_document(tracked: &TrackedOccurrence) -> bool {
    tracked.obstacle.as_ref().is_some_and(|obstacle| obstacle.lacks_document)
}

/// Lists the pages of one thing after another.
#[derive(Default)]
struct PageWriter<'b> {
    site: &'b str,
    /// A bug has one diff for all its causes, which is given once.
    shown_diffs: BTreeSet<u64>,
}

impl<'b> PageWriter<'b> {
    /// Writes a line for each page, and returns what holds the cause up on any of them.
    fn write(
        &mut self,
        bugs: &[&'b ListedBug],
        (status, need): (BugStatus, DecisionNeed),
        cause: &str,
        out: &mut dyn Write,
    ) -> io::Result<Vec<&'b str>> {
        let (mut all_reasons, mut known) = (Vec::new(), FxHashSet::default());
        for ListedBug { id, page, common: bug } in bugs {
            write!(out, "  {BOLD}#{id}{BOLD:#} {}", printable(page))?;
            let occurrences = occurrences_of(bug, cause, self.site);
            let source = occurrences.iter().find_map(|tracked| tracked.source.as_ref());
            if let Some(source) = source {
                write!(out, "  {}", printable(&source.to_string()))?;
            }
            if !status.is_open() && bug.status != status {
                writeln!(out, " {DIM}(the rest of this bug is {}){DIM:#}", bug.status)?;
                continue;
            }
            if need != DecisionNeed::UnlessElsewhere && occurrences.iter().copied().any(lacks_document) {
                writeln!(out, " {DIM}(it only repeats another page){DIM:#}")?;
                continue;
            }
            let diff = bug.proposal.as_ref().filter(|_| bug.status != BugStatus::Review || status == BugStatus::Review);
            if diff.is_some() && !self.shown_diffs.insert(*id) {
                writeln!(out, " {DIM}(see its diff above){DIM:#}")?;
                continue;
            }
            writeln!(out)?;
            let mut reasons = Vec::from_iter(
                occurrences
                    .iter()
                    .filter_map(|tracked| bug.reason_about(tracked))
                    .flat_map(|reason| reason.split("\n\n")),
            );
            reasons.extend(bug.reason.as_deref().filter(|_| occurrences.is_empty()));
            reasons.retain(|reason| {
                diff.is_some() || bug.status != BugStatus::Review || Some(*reason) != bug.reason.as_deref()
            });
            // The bug's editor may be that of a menu, which is then named with its own cause.
            let is_in_reason = bug.edit_at.as_ref().zip(bug.reason.as_ref()).is_some_and(|(at, why)| why.contains(at));
            if bug.status == status
                && (bug.until.is_some()
                    || source.is_none() && !is_in_reason && !reasons.concat().contains("Edit it at"))
            {
                write_edit_at(bug, "     ", out)?;
            }
            diff.iter().try_for_each(|proposal| diff::show(&proposal.diff, "     ", out))?;
            all_reasons.extend(reasons.iter().filter(|reason| known.insert(**reason)));
        }
        Ok(all_reasons)
    }
}

/// Shows one bug with its whole history.
pub fn write_details(details: &BugDetails, site: &str, out: &mut dyn Write) -> io::Result<()> {
    let (bug, style) = (&details.bug, style_of(&details.verdict()));
    writeln!(out, "{BOLD}#{} {}{BOLD:#}", bug.id, printable(&bug.title()))?;
    let seen = match bug.recurrences {
        0 => String::new(),
        times => format!(", and seen again in {}", count(times as usize, "sweep")),
    };
    writeln!(out, "{style}{}{style:#}. First found {}{seen}.", bug.status, local_time(bug.filed))?;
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
