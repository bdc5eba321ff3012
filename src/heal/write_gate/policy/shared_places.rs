//! What may not be changed in a place that several pages show, whichever of their bugs asks.

use std::collections::BTreeMap;

use anyhow::Result;
use sitemend_base::mistyped_address::{is_mistyped, mail_address, starts_with_host};
use sitemend_ledger::{Bug, ManualOverride, WriteState};
use sitemend_page::Page;
use sitemend_stores::StoredDocument;
use url::Url;

use super::WritePolicy;
use crate::error::RepairObstacle;

impl WritePolicy<'_> {
    /// Returns the obstacle to each key that may not be repaired in this place. `source` is the place, parsed.
    pub(crate) fn obstacles_in_place(
        &self,
        bug: &Bug,
        place: &StoredDocument,
        source: &Page,
    ) -> Result<BTreeMap<String, RepairObstacle>> {
        let mut obstacles = BTreeMap::new();
        if !place.role.is_shared() {
            return Ok(obstacles);
        }
        for link in source.links.iter().filter(|link| !is_mistyped(source.target(link))) {
            if depends_on_page(source.written_address(link)) {
                let why = "its address is relative, so it leads elsewhere from each page";
                obstacles.insert(source.address(link).into(), RepairObstacle::hold(why, "Give it a whole address"));
            }
        }
        // A person's order in this very run overrules an earlier undo.
        if self.orders.is_some() {
            return Ok(obstacles);
        }
        let reversals = self.ledger.writes(|write| {
            write.document == place.id && write.state == WriteState::Made && write.purpose.takes_back().is_some()
        })?;
        for reversal in reversals.iter().filter(|reversal| reversal.bug != bug.id) {
            let other = self.ledger.bug(reversal.bug)?;
            for tracked in reversal.keys.iter().filter_map(|key| other.occurrence(key)) {
                let why = match &tracked.damage {
                    Some(damage) => damage.as_str(),
                    None if tracked.order == Some(ManualOverride::Undone) => "a person undid its repair",
                    None => continue,
                };
                let help = format!("`sitemend bugs retry {}` lets it be made again", other.id);
                obstacles.insert(tracked.key.clone(), RepairObstacle::hold(why, help));
            }
        }
        Ok(obstacles)
    }
}

/// Whether an address is resolved against its page. One that only lacks its scheme is meant the same on every page.
fn depends_on_page(written: &str) -> bool {
    !(written.starts_with('/')
        || Url::parse(written).is_ok()
        || starts_with_host(written)
        || mail_address(written).is_some())
}
