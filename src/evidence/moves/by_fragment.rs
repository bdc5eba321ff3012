//! Finds the heading that a missing fragment led to: under another id, or on another page.
//!
//! These count as proof:
//!
//! | the link's `#id` is repointed when | needs |
//! | --- | --- |
//! | one id on the page differs only in case or separators | |
//! | a new heading on the page has the old section's text | a sweep before the change |
//! | the section's text is on another page now, or has become a page of its own | the same |

use rustc_hash::FxHashMap;
use sitemend_page::name_of;
use url::Url;

use super::by_identity::{FOUND, LEAD};
use super::by_words::words_of;
use super::hash_index::HashIndex;
use super::lead::{Lead, Strength};
use super::living::destinations;
use super::text_index::{TextMatches, find_matches};
use super::{DeadAddress, MoveSearch};
use crate::address_key::{decoded, numbers_differ, segment_key};
use crate::identity::{Lifetime, SectionIdentity, heading_hash};
use crate::site_memory::RememberedAddress;
use crate::typos::nearest;

/// A section on another page must be this much alike, as a section's sketch is small and a site has many.
const FOUND_ELSEWHERE: f32 = 0.5;
const MIN_MARKS: u32 = 4;
/// The words of a page's ids are compared only if it has no more than this many.
const MAX_COMPARED_IDS: usize = 2_000;

/// A page's position in the memory, and a section's within the page.
type SectionKey = (usize, usize);

pub(super) struct SectionIndex {
    /// For each section that is gone, or whose page is: the living ones that are most like it.
    matches: FxHashMap<SectionKey, TextMatches<SectionKey>>,
    pages_by_id: HashIndex,
    pages_by_title: HashIndex,
}

fn sections_of(address: &RememberedAddress) -> &[SectionIdentity] {
    address.page().map_or(&[], |page| &page.sections)
}

fn living_sections(address: &RememberedAddress) -> impl Iterator<Item = &SectionIdentity> {
    sections_of(address).iter().filter(|section| !section.lifetime.is_over())
}

fn id_in(url: &Url) -> Option<String> {
    Some(decoded(url.fragment()?.split(":~:").next()?).into_owned()).filter(|id| !id.is_empty())
}

/// An id may use a full stop or a colon where another has a hyphen.
fn id_key(id: &str) -> String {
    segment_key(&id.replace(['.', ':'], "-"))
}

/// Whether two ids are of two things in a series, such as versions. A heading's own number, at the start, may change.
fn are_in_series(one: &str, other: &str) -> bool {
    let [one, other] = [one, other].map(|id| match id.trim_start_matches(|letter: char| !letter.is_alphabetic()) {
        "" => id,
        words => words,
    });
    numbers_differ(one, other)
}

impl MoveSearch {
    fn section_index(&self) -> &SectionIndex {
        self.sections.get_or_init(|| {
            let all = self.memory.addresses.iter().enumerate().flat_map(|(page, address)| {
                let keyed = sections_of(address).iter().enumerate();
                keyed.map(move |(at, section)| ((page, at), section, address.is_gone() || section.lifetime.is_over()))
            });
            let gone = all.clone().filter(|(.., is_gone)| *is_gone);
            let (keys, texts): (Vec<_>, Vec<_>) = gone.map(|(key, section, _)| (key, &section.text)).unzip();
            let living = all.filter(|(.., is_gone)| !is_gone);
            let matches = find_matches(&texts, living.clone().map(|(key, section, _)| (key, &section.text)));
            SectionIndex {
                matches: keys.into_iter().zip(matches).collect(),
                pages_by_id: living.map(|((page, _), section, _)| (&*section.id, page)).collect(),
                pages_by_title: destinations(&self.memory).map(|(at, one)| (heading_hash(one.title()), at)).collect(),
            }
        })
    }

    /// Gathers the evidence for a fragment that its living page lacks. `ids` are all that the page has.
    pub(super) fn trace_fragment(&self, dead: &DeadAddress, page: &Url, ids: &[String]) -> Vec<Lead> {
        let Some(missing) = id_in(dead.url) else { return Vec::new() };
        let name = self.own_name(page).unwrap_or_else(|| name_of(page).into());
        let remembered = self.memory.get(&name);
        let here = |id: &str, strength, evidence: &str| {
            let (mut url, title) = (page.clone(), remembered.map_or("", RememberedAddress::title).into());
            url.set_fragment(Some(id));
            Lead { url, title, evidence: evidence.into(), strength, is_move: false }
        };
        let wanted = id_key(&missing);
        let respelt: Vec<&String> = ids.iter().filter(|id| id_key(id) == wanted).collect();
        // Two ids that stood side by side, such as a type's and a function's, are two things.
        let lost = remembered.and_then(|page| sections_of(page).iter().find(|section| *section.id == missing));
        let stood_beside = |id: &str| {
            let now = remembered.into_iter().flat_map(living_sections).find(|section| *section.id == *id);
            now.zip(lost).is_some_and(|(now, lost)| !now.lifetime.follows(lost.lifetime))
        };
        let is_proof = matches!(respelt[..], [only] if !stood_beside(only));
        let strength = if is_proof { Strength::Spelling } else { Strength::STRONG_GUESS };
        let mut leads: Vec<Lead> =
            respelt.iter().map(|id| here(id, strength, "the same id but for case or separators")).collect();

        for mut lead in self.trace_section(&name, &missing) {
            if self.own_name(&lead.url).as_ref() == Some(&name) {
                let id = id_in(&lead.url).unwrap_or_default();
                lead = here(&id, lead.strength, &lead.evidence);
            }
            leads.push(lead);
        }
        for section in remembered.into_iter().flat_map(living_sections) {
            if section.heading == heading_hash(&missing) {
                leads.push(here(&section.id, Strength::STRONG_GUESS, "its heading reads as the old id does"));
            } else if section.heading == heading_hash(dead.text) && !dead.text.is_empty() {
                leads.push(here(&section.id, Strength::Guess(1.0), "its heading is the link's text"));
            }
        }
        if respelt.is_empty() && ids.len() <= MAX_COMPARED_IDS {
            let typo = nearest(&missing, ids.iter().map(|id| (&**id, &**id)));
            leads.extend(typo.map(|id| here(id, Strength::Guess(1.0), "the id differs by a letter or two")));
            let old_words = words_of(&missing);
            for id in ids.iter().filter(|id| !numbers_differ(id, &missing)) {
                let new_words = words_of(id);
                let shared = old_words.iter().filter(|word| new_words.contains(word)).count();
                let share = 2.0 * shared as f32 / (old_words.len() + new_words.len()).max(1) as f32;
                if share > 0.5 {
                    leads.push(here(id, Strength::Guess(0.4 + 0.5 * share), "the id has much the same words"));
                }
            }
        }
        let holders = self.section_index().pages_by_id.get(&*missing).take(2).map(|at| &self.memory.addresses[at]);
        if let [only] = holders.collect::<Vec<_>>()[..]
            && living_sections(only).any(|section| *section.id == missing)
        {
            leads.extend(self.lead_to_section(only, &missing, Strength::Guess(0.85), "only this page has that id"));
        }
        leads
    }

    /// Gives the leads for a dead page the link's fragment. A section that went elsewhere than its page overrules them.
    pub(super) fn follow_fragment(&self, dead: &DeadAddress, name: &str, leads: &mut Vec<Lead>) {
        let Some(missing) = id_in(dead.url) else { return };
        let sections = self.trace_section(name, &missing);
        let proven = sections.iter().find(|lead| lead.strength.is_proof());
        for lead in leads.iter_mut().filter(|lead| lead.url.fragment().is_none()) {
            let page = self.own_name(&lead.url).and_then(|name| self.living_at(&name));
            let mut ids = page.into_iter().flat_map(living_sections).map(|section| &*section.id);
            match proven.filter(|proven| proven.url.path() == lead.url.path()) {
                Some(proven) => lead.url.set_fragment(proven.url.fragment()),
                None => lead.url.set_fragment(ids.find(|id| id_key(id) == id_key(&missing))),
            }
        }
        if let Some(proven) =
            proven.filter(|proven| leads.iter().all(|lead| lead.url != proven.url || !lead.strength.is_proof()))
        {
            leads.retain(|lead| lead.strength == Strength::Stated && lead.url.fragment().is_some());
            leads.push(proven.clone());
        }
    }

    /// Finds the remembered section with this id again.
    fn trace_section(&self, name: &str, id: &str) -> Vec<Lead> {
        let Some(position) = self.memory.position(name) else { return Vec::new() };
        let page = &self.memory.addresses[position];
        let is_lost = |section: &SectionIdentity| *section.id == *id && (page.is_gone() || section.lifetime.is_over());
        let Some(index) = sections_of(page).iter().position(is_lost) else { return Vec::new() };
        let lost = &sections_of(page)[index];
        let lifetime = Lifetime { last: lost.lifetime.last.or(page.lifetime.last), ..lost.lifetime };

        let mut leads = self.trace_heading_on_page(page, lost, lifetime);
        if leads.iter().any(|lead| lead.strength.is_proof()) {
            return leads;
        }
        let index = &self.section_index().matches[&(position, index)].best;
        let alike = index.iter().map(|((page, at), overlap)| {
            let page = &self.memory.addresses[*page];
            (page, &sections_of(page)[*at], *overlap)
        });
        let newer: Vec<_> = alike.clone().filter(|(_, section, _)| section.lifetime.follows(lifetime)).collect();
        let heir = newer.first().filter(|(_, section, overlap)| {
            let runner_up = newer.get(1).map_or(0.0, |(.., next)| next.similarity());
            overlap.shared >= MIN_MARKS
                && overlap.similarity() >= FOUND_ELSEWHERE.max(runner_up + LEAD)
                && (section.heading == lost.heading || !are_in_series(&lost.id, &section.id))
        });
        for (other, section, overlap) in alike.filter(|(other, ..)| other.name != page.name) {
            let is_heir = heir.is_some_and(|(_, heir, _)| std::ptr::eq(*heir, section));
            leads.extend(match is_heir {
                true => self.lead_to_section(other, &section.id, Strength::Traced, "the section's text is there now"),
                false => {
                    let strength = Strength::Guess(0.55 + overlap.similarity());
                    self.lead_to_section(other, &section.id, strength, "it has some of the section's text")
                }
            });
        }
        if heir.is_none() {
            leads.extend(self.trace_section_as_page(lost, lifetime));
        }
        leads
    }

    /// Finds a heading of the same page that took the lost one's place.
    fn trace_heading_on_page(&self, page: &RememberedAddress, lost: &SectionIdentity, lifetime: Lifetime) -> Vec<Lead> {
        let newer = living_sections(page).filter(|section| !page.is_gone() && section.lifetime.follows(lifetime));
        // A heading that is the same, over a text that is too short to compare, counts as found.
        let likeness = |section: &SectionIdentity| match section.text.similarity(&lost.text) {
            share if section.heading == lost.heading && lost.text.length < MIN_MARKS => share.max(FOUND),
            share => share,
        };
        let mut newer: Vec<(f32, &SectionIdentity)> = newer.map(|section| (likeness(section), section)).collect();
        newer.sort_by(|one, other| other.0.total_cmp(&one.0));
        let runner_up = newer.get(1).map_or(0.0, |(share, _)| *share);
        let lead = |(rank, (share, section)): (usize, &(f32, &SectionIdentity))| {
            let may_be_it = section.heading == lost.heading
                || lost.text.length >= MIN_MARKS && !are_in_series(&lost.id, &section.id);
            let (strength, evidence) = match *share {
                share if rank == 0 && may_be_it && share >= FOUND.max(runner_up + LEAD) => {
                    (Strength::Traced, "the heading was renamed")
                }
                _ if section.heading == lost.heading => (Strength::STRONG_GUESS, "it has the same heading"),
                0.0 if newer.len() == 1 => (Strength::Guess(0.75), "it is the page's only new heading"),
                share => (Strength::Guess(0.55 + 2.0 * share), "it has some of the section's text"),
            };
            self.lead_to_section(page, &section.id, strength, evidence)
        };
        newer.iter().enumerate().take(3).filter_map(lead).collect()
    }

    /// Finds the page that a section has become, with the section's heading as its title.
    fn trace_section_as_page(&self, lost: &SectionIdentity, lifetime: Lifetime) -> Vec<Lead> {
        let titled = self.section_index().pages_by_title.get(lost.heading).take(3).map(|at| &self.memory.addresses[at]);
        let lead = |living: &RememberedAddress| {
            let page = living.page().filter(|page| heading_hash(&page.title) == lost.heading)?;
            let has_text = lost.text.length >= MIN_MARKS && page.text.share_of_section(&lost.text) >= FOUND;
            let lead = match has_text && living.lifetime.follows(lifetime) {
                true => self.lead_to(living, Strength::Traced, "the section is a page of its own now"),
                false => self.lead_to(living, Strength::Guess(0.85), "its title is the section's heading"),
            };
            Some(Lead { is_move: false, ..lead? })
        };
        titled.filter_map(lead).collect()
    }

    fn lead_to_section(&self, page: &RememberedAddress, id: &str, strength: Strength, evidence: &str) -> Option<Lead> {
        let mut lead = Lead { is_move: false, ..self.lead_to(page, strength, evidence)? };
        lead.url.set_fragment(Some(id));
        Some(lead)
    }
}
