//! Finds where the content of a dead address went. Start at [`MoveSearch::suggest`].
//!
//! Each kind of evidence has a module, which returns `Lead`s. `lead` turns those into one proof or a few candidates.
//! Every lookup goes through an index, which is built when it is first needed.
//!
//! A higher row overrules a lower one. If two proofs in one row disagree, both become candidates.
//!
//! | row | evidence | needs |
//! | --- | --- | --- |
//! | 1 | `bugs fix --to`, `[redirects]`, or the CMS's record of an old slug or an alias | |
//! | 1 | What WordPress knows, such as a link's id or a rule in Redirection. | the plugin |
//! | 1 | The same post or source file has a new address. | a sweep before the move |
//! | 2 | One living page has the address but for case, separators, escapes or the ending, or the link is a slip for it. | |
//! | 3 | git renamed the file, in commits or in the staged changes. Each step kept half of the text, or the file kept its name. | `files` in a repository, or `git` |
//! | 3 | The old page's text is on one new page. | a sweep before the move, or the deleted file in git |
//! | 3 | A file has the old one's size, and its name or its `ETag` or date. | a sweep before the move |
//! | 4 | Two other proven moves share a change of folder, and it leads to a living page or file. | |
//! | 4 | A resized image (`a-300x200.jpg`, Ghost's `/size/w600/`) is missing, and its original is there. | |
//!
//! Two texts are the same page if they share three tenths of their runs of three words, and no other page comes within
//! two tenths of that. A page with another title and another name must share half. Only the editable content counts,
//! and not the theme's. These are not taken for a move:
//!
//! - a page or a file that stood beside the old one, even a copy of it;
//! - the next of a numbered series, such as the notes of release 2.1 after those of 2.0. In the folder of another year
//!   or version, nine tenths of the text must be the same;
//! - a page in another language or, by its address, for another region;
//! - anything else while a source file still has the old address;
//! - a move whose repair you have undone, until you run `bugs retry ID`.
//!
//! A page that moves again is followed, for up to six steps. The link keeps its query, and its fragment where the new
//! page has it.

mod by_files;
mod by_folder;
mod by_fragment;
mod by_identity;
mod by_records;
mod by_store;
mod by_words;
mod hash_index;
mod lead;
mod living;
#[cfg(test)]
mod tests;
mod text_index;

use std::hash::BuildHasher;
use std::sync::{Mutex, OnceLock};

use rustc_hash::{FxBuildHasher, FxHashMap};
use sitemend_base::address::without_fragment;
use sitemend_base::site::SiteScope;
use sitemend_page::name_of;
use url::Url;

pub use self::by_records::{DeletedSource, RecordAuthority, RecordedMove, SourceAddress, SourceRename, StoreHistory};
pub use self::by_store::{LeadWeight, StoreLead};
pub use self::lead::MoveConclusion;
use self::lead::{Lead, Strength};
use self::living::LivingIndex;
use crate::address_key::{address_key, names_a_file, segments, split_query, words_key};
use crate::identity::Identity;
use crate::language::DeclaredLanguage;
use crate::site_memory::{RememberedAddress, SiteMemory};
use crate::slips::{self, Slip, SlipKind};

/// Moves are followed from one address to the next for this many steps.
const MAX_STEPS: usize = 6;
/// With a query, an address that ends so names what the query says, and not a page that is spelt like its path.
const PROGRAM_ENDINGS: [&str; 4] = [".php", ".asp", ".aspx", ".jsp"];

/// A link that leads nowhere.
pub struct DeadAddress<'d> {
    pub url: &'d Url,
    /// The link's words. They may be empty.
    pub text: &'d str,
    /// Whether a reader follows it, as opposed to an image or the like.
    pub is_anchor: bool,
    /// The name of the page that has the link. Only its language counts.
    pub linked_from: &'d str,
    /// If only the fragment is missing: the page that the link ends on, and all its ids.
    pub living_page: Option<(&'d Url, &'d [String])>,
}

/// Everything that is known of one site, ready to be asked about dead addresses.
pub struct MoveSearch {
    scope: SiteScope,
    memory: SiteMemory,
    /// Whether the memory has all of the site's pages, so that a text which it lacks is nowhere.
    is_complete: bool,
    living: OnceLock<LivingIndex>,
    records: by_records::MoveRecords,
    /// The likeliest address of each source file, by its path.
    sources: FxHashMap<String, String>,
    successors: OnceLock<by_identity::GonePages>,
    folder_changes: OnceLock<by_folder::FolderChanges>,
    sections: OnceLock<by_fragment::SectionIndex>,
    words: OnceLock<by_words::WordIndex>,
    recent_guesses: Mutex<by_words::RecentGuesses>,
}

impl MoveSearch {
    pub fn new(scope: SiteScope, memory: SiteMemory, is_complete: bool) -> Self {
        let (living, records, sources, successors, folder_changes, sections, words, recent_guesses) =
            Default::default();
        Self {
            scope,
            memory,
            is_complete,
            living,
            records,
            sources,
            successors,
            folder_changes,
            sections,
            words,
            recent_guesses,
        }
    }

    pub fn memory(&self) -> &SiteMemory {
        &self.memory
    }

    pub fn into_memory(self) -> SiteMemory {
        self.memory
    }

    /// Returns the proven address of a dead link, or else what to offer a person.
    ///
    /// `answers` is asked about every address before it is offered. Some are only worked out, and were never seen.
    pub fn suggest(&self, dead: &DeadAddress, answers: impl FnMut(&Url) -> bool) -> MoveConclusion {
        self.suggest_with(dead, &[], answers)
    }

    /// Does what [`Self::suggest`] does, and weighs what the store has found for this link too.
    pub fn suggest_with(
        &self,
        dead: &DeadAddress,
        from_store: &[StoreLead],
        answers: impl FnMut(&Url) -> bool,
    ) -> MoveConclusion {
        let mut conclusion = self.search_site(dead, from_store, answers);
        if conclusion.suggestions.is_empty() && dead.living_page.is_none() {
            let mut readings = slips::readings(dead.url, &self.scope).into_iter().map(|slip| slip.url);
            conclusion.unasked_reading = readings.find(|url| !self.scope.is_own_host(url));
        }
        conclusion
    }

    fn search_site(
        &self,
        dead: &DeadAddress,
        from_store: &[StoreLead],
        mut answers: impl FnMut(&Url) -> bool,
    ) -> MoveConclusion {
        let mut leads = self.trace(dead, from_store);
        leads.retain(|lead| self.may_offer(dead, lead) && answers(&lead.url));
        if let Some(proof) = MoveConclusion::by_proof(&mut leads) {
            return proof;
        }
        let Some(name) = self.own_name(dead.url).filter(|_| dead.living_page.is_none()) else {
            return MoveConclusion::by_resemblance(leads, None, answers);
        };
        leads.extend(self.guess(&name, dead).into_iter().filter(|lead| self.may_offer(dead, lead)));
        let is_nowhere = self.is_complete && self.is_text_nowhere(&name);
        MoveConclusion::by_resemblance(leads, is_nowhere.then_some("its text is nowhere on the site now"), answers)
    }

    /// Returns where a page or file that is gone is now, if that is proven and a sweep has seen it there.
    pub fn successor_of(&self, gone: &RememberedAddress) -> Option<MoveConclusion> {
        let url = self.url_of(&gone.name)?;
        let dead = DeadAddress { url: &url, text: "", is_anchor: true, linked_from: &gone.name, living_page: None };
        let mut leads = self.trace(&dead, &[]);
        leads.retain(|lead| self.may_offer(&dead, lead) && self.has_seen(&lead.url));
        MoveConclusion::by_proof(&mut leads).filter(|proof| proof.is_move)
    }

    /// Whether the memory has a living page or file at the address.
    pub fn has_seen(&self, url: &Url) -> bool {
        self.own_name(url).is_some_and(|name| self.living_at(&name).or_else(|| self.living_at(url.path())).is_some())
    }

    /// Returns a key that two links share if [`Self::suggest`] has the same answer for both, as for a footer's.
    pub fn answer_key(&self, dead: &DeadAddress) -> u64 {
        let language =
            self.scope.is_own_host(dead.url).then(|| self.index().languages.key_of(self.declared(dead.linked_from)));
        FxBuildHasher.hash_one((dead.url.as_str(), dead.text, dead.is_anchor, language))
    }

    fn declared<'n>(&self, name: &'n str) -> DeclaredLanguage<'n> {
        (name, self.memory.get(name).and_then(RememberedAddress::page).and_then(|page| page.language))
    }

    /// Returns the leads that may be proof.
    fn trace(&self, dead: &DeadAddress, from_store: &[StoreLead]) -> Vec<Lead> {
        if let Some((page, ids)) = dead.living_page {
            return self.trace_fragment(dead, page, ids);
        }
        let mut leads = self.trace_slips(dead.url);
        let Some(name) = self.own_name(dead.url) else { return leads };
        let mut found = self.trace_name(&name, MAX_STEPS);
        if let (path, Some(query)) = split_query(&name)
            && self.living_at(path).is_none()
        {
            for mut lead in self.trace_name(path, MAX_STEPS) {
                if lead.strength == Strength::Spelling && PROGRAM_ENDINGS.iter().any(|ending| path.ends_with(ending)) {
                    lead.strength = Strength::STRONG_GUESS;
                }
                if lead.url.query().is_none() {
                    lead.url.set_query(dead.url.query().or(Some(query)));
                }
                found.push(lead);
            }
        }
        found.extend(self.trace_store(&name, from_store));
        self.follow_fragment(dead, &name, &mut found);
        leads.append(&mut found);
        // The site ignores these parameters, but whoever wrote the link wanted them.
        for lead in leads.iter_mut().filter(|lead| lead.is_move && lead.url.query().is_none() && !name.contains('?')) {
            lead.url.set_query(dead.url.query());
        }
        leads
    }

    /// Gathers the evidence for one of the site's names, with no regard to any link.
    fn trace_name(&self, name: &str, steps: usize) -> Vec<Lead> {
        let mut leads = self.trace_records(name, steps);
        leads.extend(self.trace_spelling(name));
        leads.extend(self.trace_identity(name));
        if names_a_file(name) {
            leads.extend(self.trace_file(name));
        }
        leads.extend(self.trace_folder(name));
        self.doubt_contradicted(name, &mut leads);
        leads
    }

    fn trace_spelling(&self, name: &str) -> Vec<Lead> {
        let (index, mut proof) = (self.index(), Strength::Spelling);
        let mut others =
            self.distinct(index.with_key(&self.memory, &address_key(name)).filter(|one| *one.name != *name));
        if others.is_empty() && !names_a_file(name) && !name.contains('?') {
            let pages = index.with_words(&self.memory, &words_key(name));
            others = self.distinct(pages.filter(|one| !names_a_file(&one.name) && !one.name.contains('?')));
            proof = Strength::Inferred;
        }
        let lead = |living: &&RememberedAddress| {
            let is_proof = others.len() == 1 && !self.is_another_page(name, living);
            let evidence = "the same address but for case, separators or ending";
            self.lead_to(living, if is_proof { proof } else { Strength::STRONG_GUESS }, evidence)
        };
        others.iter().filter_map(lead).collect()
    }

    /// Reads the address as a slip for a living one of the site. The healer asks the other readings itself.
    fn trace_slips(&self, dead: &Url) -> Vec<Lead> {
        let has_worked = self.own_name(dead).is_some_and(|name| self.memory.get(&name).is_some());
        let lead = |Slip { url, evidence, kind, .. }| {
            let title = self.living_at(&self.own_name(&url)?)?.title().into();
            // Only the link as it is written tells a missing scheme from a path.
            let is_proof = kind != SlipKind::MissingScheme && !has_worked;
            let strength = if is_proof { Strength::Spelling } else { Strength::STRONG_GUESS };
            Some(Lead { url, title, evidence: evidence.into(), strength, is_move: false })
        };
        slips::readings(dead, &self.scope).into_iter().filter_map(lead).collect()
    }

    /// Whether the lead is of the link's kind and language, and not the dead address itself.
    fn may_offer(&self, dead: &DeadAddress, lead: &Lead) -> bool {
        let (Some(old), Some(new)) = (self.own_name(dead.url), self.own_name(&lead.url)) else {
            return lead.url != *dead.url;
        };
        if lead.url == *dead.url
            || dead.living_page.is_none() && without_fragment(&lead.url) == without_fragment(dead.url)
        {
            return false;
        }
        let is_page = self.memory.get(&new).is_some_and(|living| living.page().is_some());
        if lead.strength == Strength::Stated || !lead.is_move && !is_page || old == new {
            return true;
        }
        let [old, linking, new] = [old.as_str(), dead.linked_from, new.as_str()].map(|name| self.declared(name));
        (dead.is_anchor || !is_page) && self.index().languages.agree(old, linking, new)
    }

    /// Returns the path and query under which an address on the site's host is remembered.
    fn own_name(&self, url: &Url) -> Option<String> {
        let identity = self.scope.is_own_host(url).then(|| Url::parse(&self.scope.identity(url)).ok())??;
        Some(name_of(&identity).into())
    }

    fn url_of(&self, name: &str) -> Option<Url> {
        Url::parse(&format!("{}{name}", self.scope.origin())).ok()
    }

    fn index(&self) -> &LivingIndex {
        self.living.get_or_init(|| LivingIndex::of(&self.memory, self.scope.root().path()))
    }

    fn living_at(&self, name: &str) -> Option<&RememberedAddress> {
        self.memory.get(name).filter(|address| living::is_destination(address))
    }

    /// Keeps one of each page that answers under several spellings, such as `/a/` and `/a/index.html`.
    fn distinct<'s>(&self, addresses: impl Iterator<Item = &'s RememberedAddress>) -> Vec<&'s RememberedAddress> {
        let mut addresses: Vec<_> = addresses.map(|address| (address_key(&address.name), address)).collect();
        // What was only seen to answer may redirect to the page that was read.
        addresses.sort_by_key(|(key, one)| (key.clone(), one.identity == Identity::Unread, one.name.len()));
        addresses.dedup_by(|(key, later), (first_key, first)| {
            let is_same = match (later.page(), first.page()) {
                (Some(later), Some(first)) => later.text == first.text,
                _ => segments(&later.name) == segments(&first.name),
            };
            key == first_key && is_same
        });
        addresses.into_iter().map(|(_, address)| address).collect()
    }

    fn lead_to(&self, living: &RememberedAddress, strength: Strength, evidence: impl Into<String>) -> Option<Lead> {
        Some(Lead { title: living.title().into(), ..self.lead_to_name(&living.name, strength, evidence)? })
    }

    fn lead_to_name(&self, name: &str, strength: Strength, evidence: impl Into<String>) -> Option<Lead> {
        Some(Lead { url: self.url_of(name)?, title: String::new(), evidence: evidence.into(), strength, is_move: true })
    }
}
