//! A sorted set of strings in two allocations, for the names of a million pages.

#[derive(Clone, Debug, Default)]
pub struct NameList {
    text: String,
    ends: Vec<u32>,
}

impl NameList {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> {
        (0..self.len()).map(|index| self.name(index))
    }

    pub fn contains(&self, name: &str) -> bool {
        self.position(name).is_some()
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        let (mut low, mut high) = (0, self.len());
        while low < high {
            let middle = low.midpoint(high);
            match self.name(middle).cmp(name) {
                std::cmp::Ordering::Equal => return Some(middle),
                std::cmp::Ordering::Less => low = middle + 1,
                std::cmp::Ordering::Greater => high = middle,
            }
        }
        None
    }

    fn name(&self, index: usize) -> &str {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.text[start as usize..self.ends[index] as usize]
    }
}

impl<'n> FromIterator<&'n str> for NameList {
    fn from_iter<I: IntoIterator<Item = &'n str>>(names: I) -> Self {
        let given = names.into_iter();
        // A vector that grows leaves its earlier copies behind, and room that is never used costs nothing.
        let mut names = Vec::with_capacity(given.size_hint().1.unwrap_or_default());
        names.extend(given);
        names.sort_unstable();
        names.dedup();
        let (mut ends, mut end) = (Vec::with_capacity(names.len()), 0);
        for name in &names {
            end += name.len();
            ends.push(u32::try_from(end).expect("a crawl runs out of memory long before its names have 4 GB"));
        }
        Self { text: names.concat(), ends }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_name_is_there_once_and_in_order() {
        let names = NameList::from_iter(["/é", "/b", "", "/b", "/a"]);
        assert!(names.iter().eq(["", "/a", "/b", "/é"]));
        assert_eq!(
            ["", "/b", "/é", "/", "/a/b"].map(|name| names.position(name)),
            [Some(0), Some(2), Some(3), None, None]
        );
    }
}
