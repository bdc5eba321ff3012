//! Exports and imports the whole ledger as JSON Lines.

use std::collections::BTreeSet;
use std::io::{self, BufRead, Read};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use sitemend_base::error::UserError;
use sitemend_evidence::site_memory::{RememberedAddress, SiteMemory};
use sitemend_page::element_fingerprint::SelectorState;
use url::Url;

use crate::migrate_format_1::Upgrade;
use crate::storage::rows::{RowBatch, Table};
use crate::storage::state_folder;
use crate::{
    AlertState, Bug, FORMAT, GuardProposal, KnownMove, Ledger, Note, OpenCount, OtherHostMemory, PulledBug, RunRecord,
    SentRedirect, SiteInventory, UndoRecord, WriteRecord, json_file,
};

/// The limit on a line is far above an undo record of the largest document, or the inventory of a million pages.
const MAX_LINE: u64 = 512 << 20;
/// The limit on an imported id leaves room to count on.
const MAX_ID: u64 = 1 << 48;
const EXPORT_AGAIN: &str = "Export it again.";
const USE_NEW_FOLDER: &str = "Stop any daemon that watches the site, and import into a new `state` folder.";

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
enum ExportLine {
    Ledger {
        format: u32,
        site: Url,
    },
    Survey(Box<SiteInventory>),
    /// The number of the sweep that the `Identity` lines are from.
    Identities {
        sweep: u32,
    },
    Identity(Box<RememberedAddress>),
    Selectors(SelectorState),
    OtherHosts(OtherHostMemory),
    Alerts(AlertState),
    Counts(Vec<OpenCount>),
    Run(RunRecord),
    Bug(Box<Bug>),
    Note(Note),
    Pull(PulledBug),
    Proposal(GuardProposal),
    Move(KnownMove),
    Redirect(SentRedirect),
    Undo(Box<UndoRecord>),
    /// The last line tells a whole file from one that was cut short.
    End {
        lines: usize,
    },
}

impl Upgrade for ExportLine {
    fn upgrade(&mut self) {
        match self {
            Self::Run(run) => run.upgrade(),
            Self::Bug(bug) => bug.upgrade(),
            Self::Note(note) => note.upgrade(),
            Self::Undo(record) => record.upgrade(),
            _ => {}
        }
    }
}

pub fn export(ledger: &Ledger, out: &mut dyn io::Write) -> Result<()> {
    let writes = ledger.writes(|_| true)?;
    let identities = ledger.identities()?;
    let lines = std::iter::once(Ok(ExportLine::Ledger { format: FORMAT, site: ledger.folder.site.clone() }))
        .chain(ledger.inventory()?.map(Box::new).map(ExportLine::Survey).map(Ok))
        .chain(Some(identities.sweep).filter(|sweep| *sweep > 0).map(|sweep| Ok(ExportLine::Identities { sweep })))
        .chain(identities.map(|address| address.map(Box::new).map(ExportLine::Identity)))
        .chain(ledger.selector_state()?.map(ExportLine::Selectors).map(Ok))
        .chain(Some(ledger.other_hosts()?).filter(|memory| !memory.is_empty()).map(ExportLine::OtherHosts).map(Ok))
        .chain(ledger.alert_state()?.map(ExportLine::Alerts).map(Ok))
        .chain(Some(ledger.open_counts()?).filter(|counts| !counts.is_empty()).map(ExportLine::Counts).map(Ok))
        .chain(ledger.runs().map(|run| run.map(ExportLine::Run)))
        .chain(ledger.every_bug().map(|bug| bug.map(Box::new).map(ExportLine::Bug)))
        .chain(ledger.every_note().map(|note| note.map(ExportLine::Note)))
        .chain(ledger.scan(Table::Pulls.key(&[])).map(|pull| pull.map(ExportLine::Pull)))
        .chain(ledger.guard_proposals()?.into_iter().map(ExportLine::Proposal).map(Ok))
        .chain(ledger.known_moves()?.into_iter().map(ExportLine::Move).map(Ok))
        .chain(ledger.sent_redirects()?.into_iter().map(ExportLine::Redirect).map(Ok))
        .chain(writes.iter().map(|write| Ok(ExportLine::Undo(Box::new(ledger.undo_record(write.id)?)))));
    let mut put = |line: &ExportLine| writeln!(out, "{}", serde_json::to_string(line)?).map_err(anyhow::Error::from);
    let mut count = 1;
    for line in lines {
        put(&line?)?;
        count += 1;
    }
    put(&ExportLine::End { lines: count })
}

/// Stores nothing unless the whole of `input` is sound. Returns the number of bugs.
pub fn import(ledger: &Ledger, input: impl BufRead) -> Result<usize> {
    // What undo records restored after the loss of the database has no notes, and may be imported over.
    if ledger.every_note().next().transpose()?.is_some() {
        bail!(UserError::new("this ledger is in use, and an import does not merge", USE_NEW_FOLDER));
    }
    let lines = read(input, &ledger.folder.site)?;
    check(ledger, &lines)?;
    let known = ledger.writes(|_| true)?;
    let exported =
        lines.iter().filter_map(|line| if let ExportLine::Undo(record) = line { Some(record.write.id) } else { None });
    let last_exported = exported.max().unwrap_or(0);
    // These were changed by a write after the export, so their undo records know them better.
    let newer: BTreeSet<u64> = known.iter().filter(|write| write.id > last_exported).map(|write| write.bug).collect();
    let bugs = lines.iter().filter(|line| matches!(line, ExportLine::Bug(_))).count();
    let (mut last_sweep, mut addresses) = (None, Vec::new());
    let mut store = |batch: &mut RowBatch, line| match line {
        ExportLine::Identities { sweep } => {
            last_sweep = Some(sweep);
            Ok(())
        }
        ExportLine::Identity(address) => {
            addresses.push(*address);
            Ok(())
        }
        ExportLine::Ledger { .. } | ExportLine::End { .. } => Ok(()),
        ExportLine::Survey(inventory) => ledger.save_inventory(&inventory),
        ExportLine::Selectors(state) => ledger.save_selector_state(&state),
        ExportLine::OtherHosts(memory) => ledger.save_other_hosts(&memory),
        ExportLine::Alerts(state) => ledger.save_alert_state(&state),
        ExportLine::Counts(counts) => ledger.save_open_counts(counts),
        ExportLine::Run(run) => batch.put(Table::Runs.key(&[run.id]), &run),
        ExportLine::Bug(bug) if newer.contains(&bug.id) => Ok(()),
        ExportLine::Bug(mut bug) => ledger.put_bug(batch, &mut bug),
        ExportLine::Note(note) => ledger.put_note(batch, &note),
        ExportLine::Pull(pull) => batch.put(Table::Pulls.key(&[pull.run, pull.bug]), &pull),
        ExportLine::Proposal(proposal) => batch.put(Table::Proposals.key(&[proposal.id]), &proposal),
        ExportLine::Move(moved) => moved.put_in(batch),
        ExportLine::Redirect(sent) => sent.put_in(batch),
        ExportLine::Undo(record) if known.iter().any(|write| write.id == record.write.id) => Ok(()),
        ExportLine::Undo(record) => ledger.save_undo_file(&record).and_then(|()| record.write.put_in(batch)),
    };
    ledger.update(|batch| lines.into_iter().try_for_each(|line| store(batch, line)))?;
    if let Some(sweep) = last_sweep {
        ledger.save_identities(sweep, SiteMemory::of_living(addresses).addresses.into_iter().map(Ok))?;
    }
    ledger.adopt_undo_records()?;
    ledger.folder.mark_last_run(ledger.last_id(Table::Runs)?)?;
    Ok(bugs)
}

fn read(mut input: impl BufRead, site: &Url) -> Result<Vec<ExportLine>> {
    let no_export =
        || UserError::new("this is not a ledger's export", "Give a file that `sitemend export` wrote, in UTF-8.");
    let mut lines = Vec::new();
    let mut bytes = Vec::new();
    for number in 1.. {
        bytes.clear();
        match input.by_ref().take(MAX_LINE).read_until(b'\n', &mut bytes).context("cannot read the export")? as u64 {
            0 => break,
            MAX_LINE => bail!("line {number} of the export is longer than {} MB", MAX_LINE >> 20),
            _ => {}
        }
        let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
        if text.is_empty() {
            continue;
        }
        let line = serde_json::from_slice::<ExportLine>(text);
        if lines.is_empty() {
            let Ok(ExportLine::Ledger { format, site: owner }) = &line else { bail!(no_export()) };
            json_file::check_format(*format, "this export")?;
            if !state_folder::same_site(owner, site) {
                let cause = format!("this export belongs to {owner}, and the config is for {site}");
                bail!(UserError::new(cause, "If the site has moved, change `site` in the export's first line."));
            }
        }
        let damaged = |error| UserError::new(format!("line {number} of the export is damaged: {error}"), EXPORT_AGAIN);
        lines.push(line.map_err(damaged)?.upgraded());
    }
    match lines.last() {
        None => bail!(no_export()),
        Some(ExportLine::End { lines: count }) if *count == lines.len() => Ok(lines),
        Some(_) => bail!(UserError::new("the export is not whole: lines are missing, or were added", EXPORT_AGAIN)),
    }
}

/// Refuses what would break "one defect, one bug", or mix two ledgers.
fn check(ledger: &Ledger, lines: &[ExportLine]) -> Result<()> {
    let other_history = || UserError::new("this ledger holds another history than the export", USE_NEW_FOLDER);
    let (mut ids, mut titles) = (BTreeSet::new(), BTreeSet::new());
    for line in lines {
        match line {
            ExportLine::Bug(bug) => {
                let fresh = bug.id < MAX_ID && ids.insert(bug.id) && titles.insert(bug.title());
                ensure!(fresh, "the export is damaged: it has bug {} twice, or its id is wrong", bug.id);
                let here = ledger.find_bug(bug.id)?.or(ledger.bug_for(&bug.page, &bug.rule)?);
                ensure!(here.is_none_or(|here| (here.id, here.filed) == (bug.id, bug.filed)), other_history());
            }
            ExportLine::Undo(record) => {
                let WriteRecord { id, bug, .. } = record.write;
                ensure!(ids.contains(&bug) && id < MAX_ID, "the export is damaged: write {id} has no bug");
                ensure!(record.is_sound(), "the export is damaged: the text of write {id} was changed");
            }
            ExportLine::Proposal(one) => {
                ensure!(one.id < MAX_ID, "the export is damaged: {} is no proposal's id", one.id)
            }
            ExportLine::Run(run) => ensure!(run.id < MAX_ID, "the export is damaged: {} is no run's id", run.id),
            _ => {}
        }
    }
    Ok(())
}
