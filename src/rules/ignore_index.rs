//! Finds the few `[[rules.ignore]]` entries that can cover an occurrence, without trying each.

use percent_encoding::percent_decode_str;
use rustc_hash::FxHashMap;
use url::Position;

use crate::settings::selection::{IgnoreEntry, IgnoreSubject};

/// The entries, by their place in the config. A long list is nearly all single addresses.
#[derive(Default)]
pub(crate) struct IgnoreIndex {
    /// Those whose targets have no wildcard, by the last segment of each.
    by_name: FxHashMap<String, Vec<usize>>,
    others: Vec<usize>,
}

impl IgnoreIndex {
    pub(crate) fn new(entries: &[IgnoreEntry]) -> Self {
        let mut index = Self::default();
        let is_literal = |pattern: &String| {
            ["/", "http://", "https://"].iter().any(|start| pattern.starts_with(start))
                && !percent_decode_str(pattern).any(|byte| b"*[{\\%".contains(&byte))
        };
        for (place, targets) in entries.iter().map(|entry| entry.target.written()).enumerate() {
            if targets.is_empty() || !targets.iter().all(is_literal) {
                index.others.push(place);
                continue;
            }
            targets.iter().for_each(|target| index.by_name.entry(name_of(target)).or_default().push(place));
        }
        index
    }

    pub(crate) fn candidates(&self, subject: &IgnoreSubject) -> impl Iterator<Item = usize> {
        let name = name_of(match subject {
            IgnoreSubject::OwnAddress(url) | IgnoreSubject::OtherAddress(url) => &url[..Position::AfterPath],
            IgnoreSubject::Text(text) => text,
        });
        self.by_name.get(&name).into_iter().flatten().chain(&self.others).copied()
    }
}

fn name_of(address: &str) -> String {
    let decoded = percent_decode_str(address.trim()).decode_utf8_lossy();
    let path = decoded.split(['?', '#']).next().unwrap_or_default();
    path.trim_end_matches('/').rsplit('/').next().unwrap_or_default().into()
}
