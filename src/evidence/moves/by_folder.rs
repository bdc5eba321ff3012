//! Applies a change of folder that proven moves share to another address in the old folder.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::MoveSearch;
use super::lead::{Lead, Strength};
use crate::address_key::{address_key, folder_numbers_differ, names_a_file, path_key, segments, shared_tail};

/// So many proven moves must share a change for it to prove another.
const MIN_MOVES: usize = 2;
/// Of a folder that was spread over more new ones, only the largest are tried.
const MAX_NEW_FOLDERS: usize = 50;

/// For the key of each old folder: the new folders, and how many proven moves went to each, most first.
pub(super) struct FolderChanges(FxHashMap<String, Vec<(String, usize)>>);

impl MoveSearch {
    fn folder_changes(&self) -> &FolderChanges {
        self.folder_changes.get_or_init(|| {
            let mut proven: Vec<(&str, Lead)> = self.records.all().map(|(old, lead)| (&**old, lead.clone())).collect();
            for gone in self.memory.addresses.iter().filter(|address| address.is_gone()) {
                let leads = if gone.page().is_some() {
                    self.trace_identity(&gone.name)
                } else {
                    self.trace_same_file(&gone.name)
                };
                proven.extend(leads.into_iter().map(|lead| (&*gone.name, lead)));
            }
            let (mut counts, mut seen) =
                (FxHashMap::<String, BTreeMap<String, usize>>::default(), FxHashSet::default());
            for (old, lead) in proven.iter().filter(|(_, lead)| lead.strength.is_proof()) {
                let Some(new) = self.own_name(&lead.url).filter(|_| seen.insert(address_key(old))) else { continue };
                let [old, new] = [old, new.as_str()].map(segments);
                for tail in 1..=shared_tail(&old, &new) {
                    let (old, new) = (path_key(&old[..old.len() - tail]), &new[..new.len() - tail]);
                    if old != path_key(new) {
                        let new = new.iter().flat_map(|segment| ["/", segment]).collect();
                        *counts.entry(old).or_default().entry(new).or_default() += 1;
                    }
                }
            }
            let ranked = |folders: BTreeMap<String, usize>| {
                let mut folders: Vec<_> = folders.into_iter().collect();
                folders.sort_by_key(|(_, moves)| std::cmp::Reverse(*moves));
                folders.truncate(MAX_NEW_FOLDERS);
                folders
            };
            FolderChanges(counts.into_iter().map(|(old, folders)| (old, ranked(folders))).collect())
        })
    }

    /// Tries the deepest of the address's folders whose change leads to something.
    pub(super) fn trace_folder(&self, name: &str) -> Vec<Lead> {
        let segments = segments(name);
        for depth in (0..=segments.len()).rev().filter(|_| !name.contains('?')) {
            let (folder, rest) = segments.split_at(depth);
            let Some(changes) = self.folder_changes().0.get(&path_key(folder)) else { continue };
            let old: String = folder.iter().flat_map(|segment| ["/", segment]).collect();
            let mut leads = Vec::new();
            for (new, moves) in changes.iter().filter(|(new, _)| !(new.is_empty() && rest.is_empty())) {
                let moved = rest.iter().fold(new.clone(), |path, segment| path + "/" + segment);
                // A folder that was spread over several has no one successor.
                let is_proof = *moves >= MIN_MOVES && (!rest.is_empty() || changes.len() == 1);
                // The next year's folder has pages of the same names.
                let is_proof = is_proof && !folder_numbers_differ(&format!("{old}/x"), &format!("{new}/x"));
                let strength = if is_proof { Strength::Inferred } else { Strength::Guess(0.8) };
                let others = if *moves == 1 { "another address".into() } else { format!("{moves} other addresses") };
                let evidence = format!("{others} moved from {old}/ to {new}/");
                match self.distinct(self.index().with_key(&self.memory, &address_key(&moved)))[..] {
                    [living] if self.is_another_page(name, living) => {}
                    [living] if Self::is_unrelated(self.gone_page(name).map(|(_, page, _)| page), living) => {
                        leads.extend(self.lead_to(living, strength.and(Strength::STRONG_GUESS), evidence));
                    }
                    [living] => leads.extend(self.lead_to(living, strength, evidence)),
                    // A sweep never sees a file that only dead links are meant for.
                    [] if names_a_file(name) && leads.len() < 3 => {
                        leads.extend(self.lead_to_name(&moved, strength, evidence))
                    }
                    _ => {}
                }
            }
            if !leads.is_empty() {
                return leads;
            }
        }
        Vec::new()
    }
}
