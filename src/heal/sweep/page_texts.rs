//! Keeps the sketches of the pages' texts on the disk while a sweep looks for moves. They are most of what is remembered
//! of a page, and only some searches compare them.

use anyhow::{Context, Result};
use sitemend_audit::RecordLog;
use sitemend_evidence::identity::PageTexts;
use sitemend_evidence::site_memory::{RememberedAddress, SiteMemory};

pub(super) const CANNOT_READ_BACK: &str = "cannot read a temporary file back";

/// The texts that were taken from a memory's pages, in the order of its addresses.
#[derive(Default)]
pub(super) struct SetAsideTexts(RecordLog<PageTexts>);

impl SetAsideTexts {
    pub(super) fn take_from(&mut self, address: &mut RememberedAddress) {
        if let Some(page) = address.page_mut() {
            self.0.push(&page.take_texts());
        }
    }

    /// Gives the pages their texts again, and leaves none here.
    pub(super) fn put_back(&mut self, memory: &mut SiteMemory) -> Result<()> {
        let mut restore = std::mem::take(self).restorer()?;
        memory.addresses.iter_mut().try_for_each(&mut restore)
    }

    /// Moves the addresses to the disk with their texts, one at a time.
    pub(super) fn set_aside_whole(self, addresses: Vec<RememberedAddress>) -> Result<RecordLog<RememberedAddress>> {
        let (mut restore, mut whole) = (self.restorer()?, RecordLog::default());
        for mut address in addresses {
            restore(&mut address)?;
            whole.push(&address);
        }
        Ok(whole)
    }

    /// Returns a function to call with each address in turn.
    fn restorer(self) -> Result<impl FnMut(&mut RememberedAddress) -> Result<()>> {
        let mut texts = self.0.into_records().context(CANNOT_READ_BACK)?;
        Ok(move |address: &mut RememberedAddress| {
            if let Some(page) = address.page_mut().filter(|page| page.lacks_texts()) {
                page.put_texts(texts.next().context(CANNOT_READ_BACK)?.context(CANNOT_READ_BACK)?);
            }
            Ok(())
        })
    }
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use sitemend_evidence::identity::Identity;
    use sitemend_page::Page;

    use super::*;

    fn pages(names: &[&str]) -> Vec<RememberedAddress> {
        let identity = |name: &str| match name {
            "/logo.png" => Identity::of_file(9, None),
            _ => Identity::of_page(&Page::sample(&format!("<h2 id=a>On {name}</h2>Some words on {name} here")), None),
        };
        names.iter().map(|name| RememberedAddress::living(*name, identity(name))).collect()
    }

    #[test]
    fn each_page_gets_its_own_texts_back_whatever_lies_between() {
        let memory = |on_seen: &mut dyn FnMut(&mut RememberedAddress)| {
            let [seen, earlier] = [pages(&["/a", "/c", "/logo.png", "/z"]), pages(&["/a", "/b", "/z"])];
            let [seen, earlier] = [seen, earlier].map(|all| all.into_iter().map(Ok::<_, Infallible>));
            SiteMemory::after_sweep(seen, 1, earlier, |_| true, on_seen).unwrap()
        };
        let whole = memory(&mut |_| {}).addresses;
        for is_put_back in [false, true] {
            let mut texts = SetAsideTexts::default();
            let mut outlines = memory(&mut |address| texts.take_from(address));
            assert_ne!(outlines.addresses, whole);
            if is_put_back {
                texts.put_back(&mut outlines).unwrap();
                assert_eq!(outlines.addresses, whole);
            }
            let stored = texts.set_aside_whole(outlines.addresses).unwrap().into_records().unwrap();
            assert_eq!(Vec::from_iter(stored.map(Result::unwrap)), whole);
        }
    }
}
