//! The names of one page's elements and attributes. Each is looked up once, and is a number from then on.

use rustc_hash::FxHashMap;

use crate::tree::tags::{self, TagTraits};

const RECENT_BITS: u32 = 7;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct InternedName(u32);

pub(crate) struct NameInterner {
    /// Each name in lower case, with the traits of an element of that name.
    all: Vec<(Box<str>, TagTraits)>,
    numbers: FxHashMap<Box<str>, InternedName>,
    /// Short names as they were written, packed into a number. Nearly every tag is found here.
    recent: Box<[(u64, InternedName); 1 << RECENT_BITS]>,
}

/// A subset of one page's names.
pub(crate) struct NameSet(Vec<bool>);

impl NameSet {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub(crate) fn has(&self, name: InternedName) -> bool {
        self.0.get(name.0 as usize) == Some(&true)
    }
}

impl NameInterner {
    pub(crate) fn new() -> Self {
        let numbers = FxHashMap::with_capacity_and_hasher(48, Default::default());
        Self { all: Vec::with_capacity(48), numbers, recent: Box::new([Default::default(); _]) }
    }

    /// Returns the number of a name that is written in any letter case.
    #[inline]
    pub(crate) fn intern(&mut self, written: &str) -> InternedName {
        if written.len() >= size_of::<u64>() {
            return self.look_up(written);
        }
        let packed = written.bytes().fold(1, |packed, byte| packed << 8 | u64::from(byte));
        let slot = (packed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - RECENT_BITS)) as usize;
        if self.recent[slot].0 != packed {
            self.recent[slot] = (packed, self.look_up(written));
        }
        self.recent[slot].1
    }

    fn look_up(&mut self, written: &str) -> InternedName {
        self.find(written).unwrap_or_else(|| {
            let text: Box<str> = written.to_ascii_lowercase().into();
            *self.numbers.entry(text.clone()).or_insert_with(|| {
                let traits = tags::traits(&text);
                self.all.push((text, traits));
                InternedName(self.all.len() as u32 - 1)
            })
        })
    }

    pub(crate) fn set_of(&self, lower_case: &[&str]) -> NameSet {
        let mut set = NameSet(Vec::new());
        for InternedName(number) in lower_case.iter().filter_map(|name| self.find(name)) {
            set.0.resize(self.all.len(), false);
            set.0[number as usize] = true;
        }
        set
    }

    fn find(&self, lower_case: &str) -> Option<InternedName> {
        self.numbers.get(lower_case).copied()
    }

    #[inline]
    pub(crate) fn text(&self, name: InternedName) -> &str {
        &self.all[name.0 as usize].0
    }

    #[inline]
    pub(crate) fn traits(&self, name: InternedName) -> TagTraits {
        self.all[name.0 as usize].1
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(sitemend_base::seeded(100))]
        #[test]
        fn two_spellings_are_one_name_if_only_their_case_differs(written in prop::collection::vec("[abAB\u{0}é]{0,9}", 0..300)) {
            let mut names = NameInterner::new();
            for written in &written {
                let (name, text) = (names.intern(written), written.to_ascii_lowercase());
                prop_assert_eq!(names.text(name), &text);
                prop_assert_eq!(names.find(&text), Some(name));
            }
        }
    }
}
