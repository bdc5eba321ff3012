//! The links that sitemend has removed, or led to an archive's copy, and that have not come back.
//!
//! `in_record` works them out from an undo record. Each record is read once, and the ledger keeps what was found.

pub(crate) mod in_record;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use sitemend_audit::{PageReadError, Site};
use sitemend_config::Config;
use sitemend_ledger::{Ledger, LinkRemoval, LinkTask, RemovedLink, RemovedLinks, TrackedOccurrence, WriteRecord};
use url::Url;

/// A link that is still removed.
pub(crate) struct StandingRemoval {
    pub write: u64,
    bug: u64,
    pub link: RemovedLink,
}

impl StandingRemoval {
    pub(crate) fn id(&self) -> LinkRemoval {
        LinkRemoval { write: self.write, address: self.link.address.clone() }
    }

    /// Makes the occurrence that brings the link back with the address `new`.
    pub(crate) fn to_occurrence(&self, new: Url, message: String) -> TrackedOccurrence {
        let task = LinkTask { removals: vec![self.id()], ..LinkTask::new(new) };
        TrackedOccurrence::of_task(task, self.link.copy.as_ref().unwrap_or(&self.link.address), message)
    }

    /// Returns the name that the link's page has now, or None if the page is gone.
    pub(crate) async fn page(&self, site: &Site, ledger: &Ledger) -> Result<Option<String>> {
        let bug = ledger.bug(self.bug)?;
        Ok(match site.read_page(&bug.url(site.config.url()), false).await {
            Ok(page) => Some(page.name().into()),
            Err(PageReadError::Gone(_)) => None,
            Err(_) => Some(bug.page),
        })
    }
}

/// Lists the links that are still removed, oldest first. A dry run adds nothing to the ledger's index.
pub(crate) fn standing_removals(config: &Config, ledger: &Ledger, is_dry_run: bool) -> Result<Vec<StandingRemoval>> {
    let repairs = ledger.standing_repairs()?;
    let mut index: BTreeMap<u64, RemovedLinks> =
        ledger.removed_links()?.into_iter().map(|row| (row.write, row)).collect();
    let mut added = Vec::new();
    for write in repairs.iter().filter(|write| !index.contains_key(&write.id)) {
        let mut links = Vec::new();
        let rule = ledger.bug(write.bug)?.rule;
        if rule.checks_link_targets() || rule.checks_link_spelling() {
            // A lost record stops no run. It is read once it has been restored.
            let Ok(record) = ledger.undo_record(write.id) else { continue };
            links = in_record::removed_links(config, &record);
        }
        added.push(RemovedLinks { write: write.id, links });
    }
    if !is_dry_run {
        ledger.save_removed_links(&added)?;
    }
    index.extend(added.into_iter().map(|row| (row.write, row)));
    let (restored, mut removals) = (restored_by(&repairs), Vec::new());
    for write in &repairs {
        let links = index.remove(&write.id).into_iter().flat_map(|row| row.links);
        removals.extend(links.map(|link| StandingRemoval { write: write.id, bug: write.bug, link }));
    }
    removals.retain(|removal| !restored.contains(&removal.id()));
    Ok(removals)
}

/// Returns the removals whose links these writes brought back.
pub(crate) fn restored_by(writes: &[WriteRecord]) -> BTreeSet<LinkRemoval> {
    writes.iter().flat_map(|write| &write.restores).cloned().collect()
}

/// Adds an occurrence to a page's list. One with the same key takes its removals instead.
pub(crate) fn add_task(tasks: &mut Vec<TrackedOccurrence>, added: TrackedOccurrence) {
    match tasks.iter_mut().find(|known| known.key == added.key).and_then(|known| known.task.as_mut()) {
        Some(known) => {
            known.removals.extend(added.task.into_iter().flat_map(|task| task.removals));
            known.removals.sort();
            known.removals.dedup();
        }
        None => tasks.push(added),
    }
}
