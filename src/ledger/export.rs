//! The whole ledger as JSON Lines.

use std::collections::BTreeSet;
use std::io::{self, BufRead, Read};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};
use sitemend_page::element_fingerprint::SelectorState;
use url::Url;

use crate::rows::Table;
use crate::{Bug, FORMAT, GuardProposal, Ledger, Note, PulledBug, RunRecord, SiteInventory, UndoRecord, state_folder};

/// Far above an undo record of the largest document, or the survey of a million pages.
const MAX_LINE: u64 = 512 << 20;
/// Leaves room to count on.
const MAX_ID: u64 = 1 << 48;

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
enum ExportLine {
    Ledger {
        format: u32,
        site: Url,
    },
    Survey(Box<SiteInventory>),
    Selectors(SelectorState),
    Run(RunRecord),
    Bug(Box<Bug>),
    Note(Note),
    Pull(PulledBug),
    Proposal(GuardProposal),
    Undo(#[serde(deserialize_with = "crate::format_1::undo_record")] Box<UndoRecord>),
    /// Tells a whole file from one that was cut short.
    End {
        lines: usize,
    },
}

pub fn export(ledger: &Ledger, out: &mut dyn io::Write) -> Result<()> {
    let all = |table: Table| table.key(&[]);
    let writes = ledger.writes(|_| true)?;
    let lines = std::iter::once(Ok(ExportLine::Ledger { format: FORMAT, site: ledger.folder.site.clone() }))
        .chain(ledger.inventory()?.map(Box::new).map(ExportLine::Survey).map(Ok))
        .chain(ledger.selector_state()?.map(ExportLine::Selectors).map(Ok))
        .chain(ledger.runs().map(|run| run.map(ExportLine::Run)))
        .chain(ledger.scan(all(Table::Bugs)).map(|bug| bug.map(ExportLine::Bug)))
        .chain(ledger.scan(all(Table::Notes)).map(|note| note.map(ExportLine::Note)))
        .chain(ledger.scan(all(Table::Pulls)).map(|pull| pull.map(ExportLine::Pull)))
        .chain(ledger.guard_proposals()?.into_iter().map(ExportLine::Proposal).map(Ok))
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
    if ledger.last_id(Table::Notes)? > 0 {
        bail!("this ledger is in use, and an import does not merge\nImport into a new `state` folder.");
    }
    let lines = read(input, &ledger.folder.site)?;
    check(ledger, &lines)?;
    let known = ledger.writes(|_| true)?;
    let exported =
        lines.iter().filter_map(|line| if let ExportLine::Undo(record) = line { Some(record.write.id) } else { None });
    let last_exported = exported.max().unwrap_or(0);
    // These were changed by a write after the export, so their undo records know them better.
    let newer: BTreeSet<u64> = known.iter().filter(|write| write.id > last_exported).map(|write| write.bug).collect();
    let (mut batch, mut bugs) = (ledger.batch(), 0);
    for line in lines {
        match line {
            ExportLine::Ledger { .. } | ExportLine::End { .. } => {}
            ExportLine::Survey(survey) => ledger.save_inventory(&survey)?,
            ExportLine::Selectors(remembered) => ledger.save_selector_state(&remembered)?,
            ExportLine::Run(run) => batch.run(&run)?,
            ExportLine::Bug(mut bug) => {
                bugs += 1;
                if !newer.contains(&bug.id) {
                    batch.bug(&mut bug)?;
                }
            }
            ExportLine::Note(note) => batch.note(&note)?,
            ExportLine::Pull(pull) => batch.pull(&pull)?,
            ExportLine::Proposal(proposal) => batch.proposal(&proposal)?,
            ExportLine::Undo(record) if known.iter().any(|write| write.id == record.write.id) => {}
            ExportLine::Undo(record) => {
                ledger.save_undo_file(&record)?;
                batch.write(&record.write)?;
            }
        }
    }
    ledger.commit(batch)?;
    ledger.adopt_undo_records()?;
    ledger.folder.mark_last_run(ledger.last_id(Table::Runs)?)?;
    Ok(bugs)
}

fn read(mut input: impl BufRead, site: &Url) -> Result<Vec<ExportLine>> {
    const NO_EXPORT: &str = "this is not a ledger's export\nGive a file that `sitemend export` wrote, in UTF-8.";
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
        let line = serde_json::from_slice(text);
        if lines.is_empty() {
            let Ok(ExportLine::Ledger { format, site: owner }) = &line else { bail!(NO_EXPORT) };
            state_folder::check_format(*format, "this export")?;
            if !state_folder::same_site(owner, site) {
                bail!(
                    "this export belongs to {owner}, and the config is for {site}\nIf the site has moved, change `site` in the export's first line."
                );
            }
        }
        lines.push(line.map_err(|error| anyhow!("line {number} of the export is damaged: {error}\nExport it again."))?);
    }
    match lines.last() {
        None => bail!(NO_EXPORT),
        Some(ExportLine::End { lines: count }) if *count == lines.len() => Ok(lines),
        Some(_) => bail!("the export is not whole: lines are missing, or were added\nExport it again."),
    }
}

/// Refuses what would break "one defect, one bug", or mix two ledgers.
fn check(ledger: &Ledger, lines: &[ExportLine]) -> Result<()> {
    const OTHER: &str = "this ledger holds another history than the export\nImport into a new `state` folder.";
    let (mut ids, mut titles) = (BTreeSet::new(), BTreeSet::new());
    for line in lines {
        match line {
            ExportLine::Bug(bug) => {
                let fresh = bug.id < MAX_ID && ids.insert(bug.id) && titles.insert(bug.title());
                ensure!(fresh, "the export is damaged: it has bug {} twice, or its id is wrong", bug.id);
                let here = ledger.get::<Bug>(&Table::Bugs.key(&[bug.id]))?.or(ledger.bug_for(&bug.page, &bug.rule)?);
                ensure!(here.is_none_or(|here| (here.id, here.filed) == (bug.id, bug.filed)), OTHER);
            }
            ExportLine::Undo(record) => {
                ensure!(
                    ids.contains(&record.write.bug) && record.write.id < MAX_ID,
                    "the export is damaged: write {} has no bug",
                    record.write.id
                );
                ensure!(record.is_sound(), "the export is damaged: the text of write {} was changed", record.write.id);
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
