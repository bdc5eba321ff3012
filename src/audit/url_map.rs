//! A map for what nearly every address of a crawl has. The ids are dense, so it needs no keys and no spare room.

use sitemend_crawl::link_graph::UrlId;

pub(crate) struct UrlMap<T>(Vec<Option<T>>);

impl<T> Default for UrlMap<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> UrlMap<T> {
    pub(crate) fn get(&self, id: &UrlId) -> Option<&T> {
        self.0.get(*id as usize)?.as_ref()
    }

    pub(crate) fn get_mut(&mut self, id: &UrlId) -> Option<&mut T> {
        self.0.get_mut(*id as usize)?.as_mut()
    }

    pub(crate) fn contains_key(&self, id: &UrlId) -> bool {
        self.get(id).is_some()
    }

    pub(crate) fn insert(&mut self, id: UrlId, value: T) {
        if self.0.len() <= id as usize {
            self.0.resize_with(id as usize + 1, || None);
        }
        self.0[id as usize] = Some(value);
    }

    pub(crate) fn remove(&mut self, id: &UrlId) -> Option<T> {
        self.0.get_mut(*id as usize)?.take()
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = UrlId> {
        (0..).zip(&self.0).filter(|(_, value)| value.is_some()).map(|(id, _)| id)
    }

    pub(crate) fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.0.iter_mut().flatten()
    }

    pub(crate) fn into_entries(self) -> impl Iterator<Item = (UrlId, T)> {
        (0..).zip(self.0).filter_map(|(id, value)| Some((id, value?)))
    }
}
