//! What may not be changed in a place that several pages show, whichever of their bugs asks.

use std::collections::BTreeMap;

use anyhow::Result;
use sitemend_base::mistyped_address::{is_mistyped, mail_address, starts_with_host};
use sitemend_ledger::{Bug, WriteRecord, WriteState};
use sitemend_page::Page;
use sitemend_stores::StoredDocument;
use url::Url;

use super::{MAX_REPAIRS, WritePolicy};
use crate::error::RepairObstacle;
use crate::link_orders::LinkOrders;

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
            // The resolver of an included file knows each page that shows it, and refuses by itself.
            if depends_on_page(source.written_address(link)) && source.resolver().is_none() {
                let why = "its address is relative, so it leads elsewhere from each page";
                obstacles.insert(source.address(link).into(), RepairObstacle::hold(why, "Give it a whole address"));
            }
        }
        // A person's order for this very address overrules what has happened to the place before.
        if matches!(self.orders, Some(LinkOrders::ForTarget(..))) {
            return Ok(obstacles);
        }
        let is_of_other_bug =
            |write: &WriteRecord| write.document == place.id && write.state == WriteState::Made && write.bug != bug.id;
        for write in self.ledger.writes(is_of_other_bug)? {
            let (other, is_reversal) = (self.ledger.bug(write.bug)?, write.purpose.takes_back().is_some());
            for tracked in write.keys.iter().filter_map(|key| other.occurrence(key)) {
                let ordered_in = bug.occurrence(&tracked.key).and_then(|own| own.task.as_ref()?.ordered_in);
                let why = match &tracked.damage {
                    _ if ordered_in > Some(write.run) => continue,
                    Some(damage) if is_reversal => damage.as_str(),
                    _ if is_reversal && tracked.is_set_aside() => "a person undid its repair",
                    _ if tracked.repairs >= MAX_REPAIRS => "it has come back after two repairs",
                    _ => continue,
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
