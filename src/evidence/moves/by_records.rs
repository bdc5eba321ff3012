//! Follows the moves that someone has recorded: the site's owner, an earlier run, or git.

use rustc_hash::{FxHashMap, FxHashSet};
use url::Url;

use super::MoveSearch;
use super::lead::{Lead, Strength};
use super::living::folder_key;
use crate::address_key::{
    address_key, folder_numbers_differ, last_segment_key, names_a_file, numbers_differ, path_key, segments, shared_tail,
};
use crate::identity::{Identity, Lifetime, PageIdentity};
use crate::site_memory::RememberedAddress;

/// A renamed file is the same page if this much of it stayed. One that also keeps its name needs only what git asks.
const SAME_PERCENT: u8 = 50;
/// The next of a numbered series is often made from the last, in the commit that deletes that.
const SAME_IN_SERIES_PERCENT: u8 = 100;
/// So is the folder of the next year or version. A post whose date is corrected keeps more than this.
const SAME_IN_NEXT_FOLDER_PERCENT: u8 = 90;

/// A move from the config or the ledger.
pub struct RecordedMove {
    /// The old address's path and query.
    pub old: String,
    pub new: Url,
    pub evidence: String,
    pub authority: RecordAuthority,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RecordAuthority {
    /// The site's owner says so of the address itself.
    Owner,
    /// An earlier run has proven it.
    Proof,
    /// A person chose it for some links, and may not mean it for others.
    OtherLink,
    /// A person has undone a repair that followed it, so it is not to be proven again.
    Withdrawn,
}

/// A file of the store, and the address that it has by convention. Each such address is a path below the site's root.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceAddress {
    pub path: String,
    pub address: String,
}

/// What a store knows of its files' past.
#[derive(Default)]
pub struct StoreHistory {
    pub renames: Vec<SourceRename>,
    pub deleted: Vec<DeletedSource>,
    /// The address and size of each image or download that the store has now.
    pub files: Vec<(String, u64)>,
    /// Why the history is shorter than it might be, as a sentence for the user.
    pub notice: Option<String>,
}

/// A file that was renamed, perhaps several times, to one that is there now.
#[derive(Debug, PartialEq, Eq)]
pub struct SourceRename {
    pub old: SourceAddress,
    pub new: SourceAddress,
    /// Says when, such as "renamed in commit 1a2b3c".
    pub evidence: String,
    /// How much of the file stayed the same in the step that changed it most, in percent.
    pub similarity: u8,
}

impl SourceRename {
    /// Whether enough of the file stayed for it to be the same page.
    pub fn is_proof(&self) -> bool {
        let [old_last, new_last] = [&self.old, &self.new].map(|source| last_segment_key(&source.address));
        let needed = if numbers_differ(&old_last, &new_last) {
            SAME_IN_SERIES_PERCENT
        } else if folder_numbers_differ(&self.old.address, &self.new.address) {
            SAME_IN_NEXT_FOLDER_PERCENT
        } else if old_last == new_last {
            0
        } else {
            SAME_PERCENT
        };
        self.similarity >= needed
    }
}

pub struct DeletedSource {
    pub address: String,
    pub page: PageIdentity,
}

#[derive(Default)]
pub(super) struct MoveRecords {
    /// The moves, by the key of their old address.
    by_old: FxHashMap<String, Vec<(String, Lead)>>,
    /// The keys of the addresses that source files have by convention.
    claimed: FxHashSet<String>,
    /// The keys of the folders in which a page has been seen at its address by convention.
    usual_folders: FxHashSet<String>,
    /// The new address of each withdrawn move, by the key of the old one.
    withdrawn: FxHashMap<String, Url>,
    pub deleted: Vec<RememberedAddress>,
    /// The store's images and downloads with their sizes, by the key of their last segment.
    pub files: FxHashMap<String, Vec<(String, u64)>>,
}

impl MoveRecords {
    fn add(&mut self, old: String, lead: Option<Lead>) {
        self.by_old.entry(address_key(&old)).or_default().extend(lead.map(|lead| (old, lead)));
    }

    /// Lists each old name with its lead.
    pub(super) fn all(&self) -> impl Iterator<Item = &(String, Lead)> {
        self.by_old.values().flatten()
    }
}

impl MoveSearch {
    /// Adds moves from the config or the ledger. Like all that adds knowledge, it must come before the first question.
    pub fn add_moves(&mut self, moves: impl IntoIterator<Item = RecordedMove>) {
        for RecordedMove { old, new, evidence, authority } in moves {
            let living = self.own_name(&new).and_then(|name| self.living_at(&name));
            let before = self.memory.get(&old).and_then(RememberedAddress::page);
            let strength = match authority {
                RecordAuthority::Owner => Strength::Stated,
                // Another page has taken the new address since.
                RecordAuthority::Proof if living.is_some_and(|now| Self::is_unrelated(before, now)) => {
                    Strength::Guess(0.8)
                }
                RecordAuthority::Proof => Strength::Traced,
                RecordAuthority::OtherLink => Strength::Guess(2.0),
                RecordAuthority::Withdrawn => {
                    self.records.withdrawn.insert(address_key(&old), new);
                    continue;
                }
            };
            let title = living.map_or("", RememberedAddress::title);
            let lead = Lead { title: title.into(), url: new, evidence, strength, is_move: true };
            self.records.add(old, Some(lead));
        }
    }

    /// Adds the store's source files, and gives each living page the one that makes it as its place.
    pub fn add_sources(&mut self, sources: Vec<SourceAddress>) {
        self.records.claimed = sources.iter().map(|source| address_key(&self.below_root(&source.address))).collect();
        let names = sources.iter().map(|source| self.below_root(&source.address));
        let is_seen = |name: &String| self.index().with_key(&self.memory, &address_key(name)).next().is_some();
        // A folder's own page has the folder's address, whatever pattern the others follow.
        let usual_folders = names.filter(is_seen).map(|name| folder_key(&name)).filter(|key| !key.is_empty()).collect();
        self.records.usual_folders = usual_folders;
        let mut places = FxHashMap::<usize, Option<&str>>::default();
        for source in &sources {
            if let Some(position) = self.page_made_at(&source.address).and_then(|page| self.memory.position(&page.name))
            {
                // A page that several files may make has no sure place.
                places.entry(position).and_modify(|place| *place = None).or_insert(Some(&source.path));
            }
        }
        for (position, place) in places {
            if let Identity::Page(page) = &mut self.memory.addresses[position].identity
                && page.place.as_deref() != place
            {
                (page.place, self.memory.is_changed) = (place.map(Into::into), true);
            }
        }
        self.sources = sources.into_iter().map(|source| (source.path, self.below_root(&source.address))).collect();
    }

    /// Adds the renames and deletions of the source files. It comes after [`Self::add_sources`].
    pub fn add_history(&mut self, history: StoreHistory) {
        let gone = self.gone_pages().filter_map(|(_, gone, page)| Some((page.place.as_deref()?, &*gone.name)));
        let remembered: FxHashMap<&str, &str> = gone.collect();
        let mut found = Vec::new();
        for renamed @ SourceRename { old, new, evidence, .. } in &history.renames {
            let strength = if renamed.is_proof() { Strength::Traced } else { Strength::STRONG_GUESS };
            let (mut old_name, new_name) = (self.below_root(&old.address), self.below_root(&new.address));
            let living = self.page_made_at(&new.address).filter(|_| !names_a_file(&new_name));
            let mut leads = Vec::new();
            if let Some(living) = living {
                old_name = as_published(&old_name, &new_name, &living.name).unwrap_or(old_name);
                leads.push(self.lead_to(living, strength, evidence));
            }
            // If the address by convention answers, a page that only has its name, such as a tag's, proves nothing.
            if living.is_none_or(|living| address_key(&living.name) != address_key(&new_name)) {
                leads.push(self.lead_to_name(&new_name, strength, evidence));
            }
            // The address that a sweep saw is surer than one by convention.
            let old_name = remembered.get(&*old.path).map_or(old_name, |seen| (*seen).into());
            found.extend(leads.into_iter().map(|lead| (old_name.clone(), lead)));
        }
        found.into_iter().for_each(|(old, lead)| self.records.add(old, lead));
        let lifetime = Lifetime::UNKNOWN;
        for DeletedSource { address, page } in history.deleted {
            let name = self.below_root(&address).into();
            self.records.deleted.push(RememberedAddress { name, identity: Identity::Page(page), lifetime });
        }
        for (address, size) in history.files {
            let name = self.below_root(&address);
            self.records.files.entry(last_segment_key(&name)).or_default().push((name, size));
        }
    }

    pub(super) fn trace_records(&self, name: &str, steps: usize) -> Vec<Lead> {
        let mut leads = Vec::new();
        for (_, lead) in self.records.by_old.get(&address_key(name)).into_iter().flatten() {
            leads.push(lead.clone());
            // The page may have moved again since.
            let Some(next) = self.own_name(&lead.url).filter(|next| steps > 0 && self.living_at(next).is_none()) else {
                continue;
            };
            let onward =
                if address_key(&next) == address_key(name) { Vec::new() } else { self.trace_name(&next, steps - 1) };
            for further in onward.into_iter().filter(|further| further.strength.is_proof()) {
                let strength = lead.strength.and(further.strength);
                leads.push(Lead {
                    evidence: format!("{}, and then: {}", lead.evidence, further.evidence),
                    strength,
                    ..further
                });
            }
        }
        leads
    }

    /// Makes a guess of each lead that was traced or inferred, where a source file still has the address, so that its
    /// page may come back, or where a person has taken that very move back.
    pub(super) fn doubt_contradicted(&self, name: &str, leads: &mut [Lead]) {
        let is_claimed = self.records.claimed.contains(&address_key(name));
        for lead in leads.iter_mut().filter(|lead| matches!(lead.strength, Strength::Traced | Strength::Inferred)) {
            if is_claimed && !self.is_made_from_source_of(name, lead) || self.is_withdrawn(name, &lead.url) {
                lead.strength = Strength::STRONG_GUESS;
            }
        }
    }

    pub(super) fn is_withdrawn(&self, old: &str, new: &Url) -> bool {
        self.records.withdrawn.get(&address_key(old)).is_some_and(|withdrawn| withdrawn.path() == new.path())
    }

    /// Whether the lead's page comes from the file that has this address by convention, as after a change of permalinks.
    fn is_made_from_source_of(&self, name: &str, lead: &Lead) -> bool {
        let page = self.own_name(&lead.url).and_then(|new| self.living_at(&new)?.page());
        let source = page.and_then(|page| self.sources.get(page.place.as_deref()?));
        source.is_some_and(|address| address_key(address) == address_key(name))
    }

    fn below_root(&self, address: &str) -> String {
        let url = self.scope.root().join(&format!("./{}", address.replace('#', "%23").replace('?', "%3F")));
        url.map_or_else(|_| address.into(), |url| url.path().into())
    }

    /// Finds the living page that a source makes, given the address that the source would have by convention. A
    /// generator's config may put other folders before it, so the page that shares the longest ending counts.
    fn page_made_at(&self, address: &str) -> Option<&RememberedAddress> {
        let name = self.below_root(address);
        let mut found = self.distinct(self.index().with_key(&self.memory, &address_key(&name)));
        if found.is_empty() && !self.records.usual_folders.contains(&folder_key(&name)) {
            let wanted = segments(&name);
            let namesakes = self.index().with_last_segment(&self.memory, &last_segment_key(&name));
            found = self.distinct(namesakes.filter(|living| !living.name.contains('?')));
            let tail = |living: &RememberedAddress| shared_tail(&wanted, &segments(&living.name));
            let longest = found.iter().map(|living| tail(living)).max()?;
            found.retain(|living| tail(living) == longest && !self.has_own_source(living));
        }
        if let [only] = found[..] { Some(only) } else { None }
    }

    /// Whether another source file is known to make the page.
    fn has_own_source(&self, living: &RememberedAddress) -> bool {
        self.records.claimed.contains(&address_key(&living.name))
    }
}

/// Works out the address that a renamed source had, from how its new address by convention differs from the real one.
fn as_published(old: &str, new: &str, published: &str) -> Option<String> {
    let [old, new, published] = [old, new, published].map(segments);
    let tail = shared_tail(&new, &published);
    let (dropped, added) = (&new[..new.len() - tail], &published[..published.len() - tail]);
    let rest = old.get(dropped.len()..).filter(|_| path_key(&old[..dropped.len()]) == path_key(dropped))?;
    Some(added.iter().chain(rest).flat_map(|segment| ["/", segment]).collect())
}
