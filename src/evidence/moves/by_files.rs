//! Finds an image or a download that has moved, and the original of a resized image that is missing.

use super::MoveSearch;
use super::lead::{Lead, Strength};
use crate::address_key::{folder_numbers_differ, last_segment_key, split_query};
use crate::identity::{FileIdentity, Identity};
use crate::site_memory::RememberedAddress;

const IMAGE_ENDINGS: [&str; 7] = ["jpg", "jpeg", "png", "gif", "webp", "avif", "bmp"];
/// Small files, such as icons and spacers, often have the same size.
const MIN_TELLING_BYTES: u64 = 1_000;
/// Of more files with one name, such as `cover.jpg`, none is offered.
const MAX_NAMESAKES: usize = 3;
/// Of more than this, not even the sizes are compared. Such files are found by their validator or their folder.
const MAX_COMPARED: usize = 50;

impl MoveSearch {
    pub(super) fn trace_file(&self, name: &str) -> Vec<Lead> {
        let mut leads = self.trace_same_file(name);
        let Some(original) = original_of_resized(name) else { return leads };
        let evidence = "it is the original of the resized image";
        leads.extend(self.lead_to_name(&original, Strength::Inferred, evidence));
        // The original may have moved too.
        for lead in self.trace_same_file(&original).into_iter().chain(self.trace_records(&original, 0)) {
            let strength = lead.strength.and(Strength::Inferred);
            leads.push(Lead { evidence: format!("{evidence}, and {}", lead.evidence), strength, ..lead });
        }
        leads
    }

    /// Finds the file by its name, and by what a sweep remembers of it.
    pub(super) fn trace_same_file(&self, name: &str) -> Vec<Lead> {
        let gone = self.memory.get(name).filter(|gone| gone.is_gone());
        let (before, key) = (gone.and_then(file_of), last_segment_key(name));
        let seen = (self.index().count_with_last_segment(&key) <= MAX_COMPARED)
            .then(|| self.index().with_last_segment(&self.memory, &key));
        let seen = seen.into_iter().flatten().filter(|living| living.page().is_none());
        let mut namesakes: Vec<(&str, Option<u64>)> =
            seen.map(|living| (&*living.name, file_of(living).map(|file| file.size))).collect();
        let stored = self.records.files.get(&key).filter(|stored| stored.len() <= MAX_COMPARED);
        namesakes.extend(stored.into_iter().flatten().map(|(name, size)| (&**name, Some(*size))));
        namesakes.retain(|(other, _)| split_query(other).0 != split_query(name).0);
        namesakes.sort_by_key(|(name, size)| (*name, size.is_none()));
        namesakes.dedup_by_key(|(name, _)| split_query(name).0);

        let mut leads = Vec::new();
        for (other, size) in &namesakes {
            // Each version's list of checksums has the same name and size.
            let is_another = self.living_at(other).is_some_and(|living| self.is_another_page(name, living))
                || *size < Some(MIN_TELLING_BYTES) && folder_numbers_differ(name, other);
            if before.is_some_and(|before| Some(before.size) == *size) && !is_another {
                leads.extend(self.lead_to_name(other, Strength::Traced, "a file with the same name and size is there"));
            } else if namesakes.len() <= MAX_NAMESAKES {
                leads.extend(self.lead_to_name(other, Strength::Guess(1.0), "a file with the same name is there"));
            }
        }
        if let Some((gone, before)) = gone.zip(before).filter(|(_, file)| file.validator.is_some()) {
            let twins = self.index().files_like(&self.memory, before);
            let is_heir =
                |twin: &&RememberedAddress| twin.lifetime.follows(gone.lifetime) && ending(&twin.name) == ending(name);
            let strength = if before.size >= MIN_TELLING_BYTES { Strength::Traced } else { Strength::Guess(0.8) };
            let evidence = "the server gives the same size and date or ETag for this file";
            leads.extend(
                twins.filter(is_heir).take(MAX_NAMESAKES).filter_map(|twin| self.lead_to(twin, strength, evidence)),
            );
        }
        leads
    }
}

fn file_of(address: &RememberedAddress) -> Option<FileIdentity> {
    if let Identity::File(file) = address.identity { Some(file) } else { None }
}

fn ending(name: &str) -> Option<String> {
    last_segment_key(name).rsplit_once('.').map(|(_, ending)| ending.into())
}

/// Takes the size out of an image's address, as WordPress (`a-300x200.jpg`) and Ghost (`/size/w600/a.jpg`) put it in.
fn original_of_resized(name: &str) -> Option<String> {
    let is_number = |text: &str| (1..=5).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit());
    let (stem, ending) = split_query(name).0.rsplit_once('.')?;
    if !IMAGE_ENDINGS.iter().any(|known| ending.eq_ignore_ascii_case(known)) {
        return None;
    }
    if let Some((folder, sized)) = stem.split_once("/images/size/w")
        && let Some((size, rest)) = sized.split_once('/')
        && size.split('h').all(is_number)
    {
        return Some(format!("{folder}/images/{rest}.{ending}"));
    }
    let (original, size) = stem.rsplit_once('-')?;
    let size = size.strip_suffix("@2x").unwrap_or(size);
    let is_size =
        size == "scaled" || size.split_once('x').is_some_and(|(width, height)| is_number(width) && is_number(height));
    (is_size && !original.ends_with('/')).then(|| format!("{original}.{ending}"))
}
