//! Many short strings in two allocations, which are quick to store and to read back.

use serde::{Deserialize, Serialize};

#[derive(Default, Deserialize, Serialize)]
pub struct PackedStrings {
    all: String,
    lengths: Vec<u32>,
}

impl PackedStrings {
    pub fn len(&self) -> usize {
        self.lengths.len()
    }

    pub fn is_empty(&self) -> bool {
        self.lengths.is_empty()
    }

    /// Yields the strings. It ends early where the lengths do not fit the text, as may be so for a cached value.
    pub fn iter(&self) -> impl Iterator<Item = &str> + Clone {
        let mut rest = &*self.all;
        self.lengths.iter().map_while(move |length| {
            let first;
            (first, rest) = rest.split_at_checked(*length as usize)?;
            Some(first)
        })
    }

    pub fn is_consistent(&self) -> bool {
        self.iter().count() == self.len()
    }

    pub fn push(&mut self, text: &str) {
        self.all.push_str(text);
        self.lengths.push(text.len() as u32);
    }
}

impl<T: AsRef<str>> FromIterator<T> for PackedStrings {
    fn from_iter<I: IntoIterator<Item = T>>(texts: I) -> Self {
        let texts = texts.into_iter();
        let mut strings = Self { all: String::new(), lengths: Vec::with_capacity(texts.size_hint().0) };
        texts.for_each(|text| strings.push(text.as_ref()));
        strings
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lengths_that_do_not_fit_are_noticed() {
        let mut strings: PackedStrings = ["é", "", "ab"].into_iter().collect();
        assert!(strings.is_consistent() && strings.iter().eq(["é", "", "ab"]));
        for lengths in [vec![1, 1, 2], vec![2, 0, 3]] {
            strings.lengths = lengths;
            assert!(!strings.is_consistent());
        }
    }
}
