//! What the sweeps remember of each address: what answers there now, or what did before it went.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use crate::identity::{Identity, Lifetime, PageIdentity, SectionIdentity};

/// An address shows another text than before if the two are less alike than this.
const SAME_TEXT: f32 = 0.6;
/// As many gone addresses are remembered as the site has living ones, and at least this many.
const MIN_GONE: usize = 20_000;
const MAX_GONE_SECTIONS: usize = 100;

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct RememberedAddress {
    /// The path and query.
    pub name: Box<str>,
    pub identity: Identity,
    pub(crate) lifetime: Lifetime,
}

impl RememberedAddress {
    pub fn living(name: impl Into<Box<str>>, identity: Identity) -> Self {
        Self { name: name.into(), identity, lifetime: Lifetime::default() }
    }

    pub fn is_gone(&self) -> bool {
        self.lifetime.is_over()
    }

    /// Whether a page or a file of its own is there, and not only something that sends the reader on.
    pub fn has_content(&self) -> bool {
        !self.is_gone() && self.identity != Identity::RedirectStub
    }

    pub fn page(&self) -> Option<&PageIdentity> {
        if let Identity::Page(page) = &self.identity { Some(page) } else { None }
    }

    pub fn page_mut(&mut self) -> Option<&mut PageIdentity> {
        if let Identity::Page(page) = &mut self.identity { Some(page) } else { None }
    }

    pub(crate) fn title(&self) -> &str {
        self.page().map_or("", |page| &page.title)
    }
}

#[derive(Debug, Default)]
pub struct SiteMemory {
    /// The number of the last sweep that changed anything.
    pub sweep: u32,
    /// The addresses, in the order of their names.
    pub addresses: Vec<RememberedAddress>,
    /// Whether it differs from what was stored.
    pub is_changed: bool,
}

impl SiteMemory {
    /// Returns a memory of only these living addresses.
    pub fn of_living(addresses: impl IntoIterator<Item = RememberedAddress>) -> Self {
        let mut addresses: Vec<RememberedAddress> = addresses.into_iter().collect();
        addresses.sort_unstable_by(|one, other| one.name.cmp(&other.name));
        addresses.dedup_by(|one, other| one.name == other.name);
        Self { addresses, ..Self::default() }
    }

    /// Does what [`Self::after_sweep`] does, where this memory is what the sweep has seen.
    pub fn inherit<Error>(
        &mut self,
        previous: u32,
        earlier: impl Iterator<Item = Result<RememberedAddress, Error>>,
        is_gone: impl Fn(&str) -> bool,
    ) -> Result<(), Error> {
        let seen = std::mem::take(&mut self.addresses).into_iter().map(Ok);
        *self = Self::after_sweep(seen, previous, earlier, is_gone, |_| {})?;
        Ok(())
    }

    /// Returns the successor of the memory from sweep number `previous`. What was `seen` since and that memory come as
    /// streams in the order of their names, so that neither has to be in memory whole. `is_gone` judges an address that
    /// was not seen, and `on_seen` gets each of the others before it is kept.
    pub fn after_sweep<Error>(
        seen: impl Iterator<Item = Result<RememberedAddress, Error>>,
        previous: u32,
        mut earlier: impl Iterator<Item = Result<RememberedAddress, Error>>,
        is_gone: impl Fn(&str) -> bool,
        mut on_seen: impl FnMut(&mut RememberedAddress),
    ) -> Result<Self, Error> {
        let (mut addresses, mut unseen) = (Vec::with_capacity(seen.size_hint().0), Vec::new());
        let (born, mut is_changed) = (Lifetime { first: previous + 1, last: None }, false);
        let mut next_earlier = earlier.next().transpose()?;
        for address in seen {
            let mut address = address?;
            address.lifetime = born;
            address.page_mut().into_iter().flat_map(|page| &mut page.sections).for_each(|one| one.lifetime = born);
            let mut is_as_before = false;
            while let Some(before) = next_earlier.take_if(|before| before.name <= address.name) {
                next_earlier = earlier.next().transpose()?;
                if before.name == address.name {
                    inherit_address(&mut address, &before, previous);
                    is_as_before = address == before;
                } else {
                    unseen.push(before);
                }
            }
            is_changed |= !is_as_before;
            on_seen(&mut address);
            addresses.push(address);
        }
        next_earlier.map(Ok).into_iter().chain(earlier).try_for_each(|before| before.map(|one| unseen.push(one)))?;
        for before in unseen.iter_mut().filter(|before| !before.is_gone() && is_gone(&before.name)) {
            (before.lifetime.last, is_changed) = (Some(previous), true);
        }
        // Of an address that was never read, there is nothing to find again.
        unseen.retain(|before| !before.is_gone() || matches!(before.identity, Identity::Page(_) | Identity::File(_)));
        unseen.sort_by_key(|address| address.lifetime.last.map(Reverse));
        let living = addresses.len() + unseen.partition_point(|address| !address.is_gone());
        unseen.truncate(living - addresses.len() + living.max(MIN_GONE));
        if !unseen.is_empty() {
            addresses.append(&mut unseen);
            addresses.sort_unstable_by(|one, other| one.name.cmp(&other.name));
        }
        Ok(Self { sweep: previous + 1, addresses, is_changed })
    }

    pub(crate) fn position(&self, name: &str) -> Option<usize> {
        self.addresses.binary_search_by(|address| (*address.name).cmp(name)).ok()
    }

    pub fn get(&self, name: &str) -> Option<&RememberedAddress> {
        self.position(name).map(|index| &self.addresses[index])
    }

    /// Adds the names that it does not have, as living and unread.
    pub fn add_living<'n>(&mut self, names: impl Iterator<Item = &'n str>) {
        let new = names.filter(|name| self.position(name).is_none());
        let new: Vec<_> = new.map(|name| RememberedAddress::living(name, Identity::Unread)).collect();
        if !new.is_empty() {
            self.addresses = Self::of_living(std::mem::take(&mut self.addresses).into_iter().chain(new)).addresses;
        }
    }

    /// Marks a living address as gone since the last sweep.
    pub fn mark_gone(&mut self, name: &str) {
        if let Some(index) = self.position(name) {
            self.addresses[index].lifetime.last.get_or_insert(self.sweep);
        }
    }

    /// Lists the addresses that the last sweep was the first to miss.
    pub fn just_gone(&self) -> impl Iterator<Item = &RememberedAddress> {
        self.addresses.iter().filter(|address| address.lifetime.last.is_some_and(|last| last + 1 == self.sweep))
    }

    /// Whether the last sweep found a page whose place in the store is not known yet.
    pub fn has_new_page_without_place(&self) -> bool {
        let mut new = self.addresses.iter().filter(|address| address.lifetime.first == self.sweep);
        new.any(|address| address.page().is_some_and(|page| page.place.is_none()))
    }
}

/// Gives a living address what is still true of it from `before`.
fn inherit_address(address: &mut RememberedAddress, before: &RememberedAddress, previous: u32) {
    let unbroken = Lifetime { last: None, ..before.lifetime };
    match (&mut address.identity, &before.identity) {
        (Identity::Unread, _) => (address.identity, address.lifetime) = (before.identity.clone(), unbroken),
        (Identity::Page(page), Identity::Page(earlier)) => {
            if page.text == earlier.text || page.text.similarity(&earlier.text) >= SAME_TEXT {
                address.lifetime = unbroken;
                page.place = page.place.take().or_else(|| earlier.place.clone());
            }
            inherit_sections(&mut page.sections, &earlier.sections, previous);
        }
        (Identity::File(file), Identity::File(earlier)) if file.size != earlier.size => {}
        _ => address.lifetime = unbroken,
    }
}

/// Keeps each section's age, and adds the sections that the page has lost.
fn inherit_sections(sections: &mut Box<[SectionIdentity]>, earlier: &[SectionIdentity], previous: u32) {
    let mut gone = Vec::new();
    for (index, before) in earlier.iter().enumerate() {
        let is_same = |section: &SectionIdentity| section.id == before.id;
        let now =
            if sections.get(index).is_some_and(is_same) { Some(index) } else { sections.iter().position(is_same) };
        match now.map(|now| &mut sections[now]) {
            Some(now) if now.text == before.text || now.text.similarity(&before.text) >= SAME_TEXT => {
                now.lifetime.first = before.lifetime.first;
            }
            Some(_) => {}
            None => {
                let lifetime = Lifetime { last: before.lifetime.last.or(Some(previous)), ..before.lifetime };
                gone.push(SectionIdentity { lifetime, ..before.clone() });
            }
        }
    }
    gone.sort_by_key(|section| Reverse(section.lifetime.last));
    gone.truncate(MAX_GONE_SECTIONS);
    if !gone.is_empty() {
        *sections = std::mem::take(sections).into_iter().chain(gone).collect();
    }
}
