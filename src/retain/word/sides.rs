//! The versions of an object that a write is held against, followed down side by side.

use crate::object::{Json, ListKey};

/// One place in the other versions.
#[derive(Clone, Copy)]
pub struct Sides<'s, 'a> {
    pub observed: Option<&'s Json<'a>>,
    pub base: Option<&'s Json<'a>>,
    /// The last-applied one.
    pub manifest: Option<&'s Json<'a>>,
    /// The last-applied one before this write, if it was another.
    pub replaced_manifest: Option<&'s Json<'a>>,
}

impl<'a> Sides<'_, 'a> {
    pub fn of_field(self, key: &str) -> Self {
        Self {
            observed: self.observed.and_then(|map| map.get(key)),
            base: self.base.and_then(|map| map.get(key)),
            manifest: self.manifest.and_then(|map| map.get(key)),
            replaced_manifest: self.replaced_manifest.and_then(|map| map.get(key)),
        }
    }

    /// For each of these items, the same item in each version of the list.
    pub fn of_items(self, items: &[Json<'a>], key: &ListKey) -> Vec<Self> {
        let mut observed = key.partners(items, Json::items_of(self.observed));
        let mut base = key.partners(items, Json::items_of(self.base));
        let mut manifest = key.partners(items, Json::items_of(self.manifest));
        let mut replaced = key.partners(items, Json::items_of(self.replaced_manifest));
        let next = || {
            Some(Self {
                observed: observed.next()?,
                base: base.next()?,
                manifest: manifest.next()?,
                replaced_manifest: replaced.next()?,
            })
        };
        std::iter::from_fn(next).collect()
    }
}
