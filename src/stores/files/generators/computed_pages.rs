//! The parts of a site where code makes pages, so that only the start of their addresses is known.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;

/// Longer starts are cut to this many bytes, which bounds the cost of a search.
const MAX_START: usize = 200;

/// Each start of an address, with the source that makes the pages there. `Generator::publish` fills it.
#[derive(Default)]
pub(super) struct ComputedPages(OnceLock<FxHashMap<String, String>>);

impl ComputedPages {
    pub(super) fn set(&self, mut starts: Vec<(String, String)>) {
        for (start, _) in &mut starts {
            start.truncate(start.floor_char_boundary(MAX_START));
        }
        self.0.get_or_init(|| starts.into_iter().collect());
    }

    /// Gives the reason why the address may exist.
    pub(super) fn may_supply(&self, address: &str) -> Option<String> {
        let (starts, address) = (self.0.get()?, format!("{address}/"));
        let source = (0..=address.len().min(MAX_START)).rev().find_map(|end| starts.get(address.get(..end)?))?;
        Some(format!("{source} may make it"))
    }
}
