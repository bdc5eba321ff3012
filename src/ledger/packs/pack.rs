//! One pack in memory, and how a bug is split into its own part and its common part.

use std::io;
use std::sync::Arc;

use crate::Bug;
use crate::storage::pack_rows::{self, PackHeader, PackMember, PackUpdate};

pub(super) struct BugPack {
    pub generation: u64,
    pub commons: Vec<Arc<Bug>>,
    /// The members with their slots, in the order of those.
    pub members: Vec<(usize, PackMember)>,
}

impl BugPack {
    pub(super) fn decode(row: &[u8], update: Option<&[u8]>) -> io::Result<Self> {
        let (PackHeader { generation, slots }, members, commons) = pack_rows::decode(row)?;
        let update: Option<PackUpdate> = update.map(serde_json::from_slice).transpose()?;
        let commons = update.filter(|update| update.generation == generation).map_or(commons, |update| update.commons);
        let fits = |member: &PackMember| {
            commons.get(member.common).is_some_and(|common| common.occurrences.len() == member.positions.len())
        };
        if members.len() != slots.iter().count() || !members.iter().all(fits) {
            return Err(io::Error::other("the parts of a pack of bugs disagree"));
        }
        let (commons, members) = (commons.into_iter().map(Arc::new).collect(), slots.iter().zip(members).collect());
        Ok(Self { generation, commons, members })
    }

    /// Returns the index of the member in this slot.
    pub(super) fn find(&self, slot: usize) -> Option<usize> {
        self.members.binary_search_by_key(&slot, |(slot, _)| *slot).ok()
    }

    /// Puts a member's bug together.
    pub(super) fn bug(&self, index: usize, id: u64) -> Bug {
        let (_, member) = &self.members[index];
        let mut bug = Bug::clone(&self.commons[member.common]);
        (bug.id, bug.page) = (id, member.page.to_string());
        for (tracked, position) in bug.occurrences.iter_mut().zip(&member.positions) {
            (tracked.line, tracked.column) = *position;
        }
        bug
    }
}

/// Returns the bug without what [`own_part`] has, and without its id.
pub(super) fn common_part(bug: &Bug) -> Bug {
    let mut common = bug.clone();
    (common.id, common.page) = (0, String::new());
    common.take_notes();
    common.occurrences.iter_mut().for_each(|tracked| (tracked.line, tracked.column) = (0, 0));
    common
}

pub(super) fn own_part(bug: &Bug, common: usize) -> PackMember {
    let positions = bug.occurrences.iter().map(|tracked| (tracked.line, tracked.column)).collect();
    PackMember { common, page: bug.page.as_str().into(), positions }
}
