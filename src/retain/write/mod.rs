//! The request under review, and what can be read off its objects without any rule.

pub mod content;
pub mod karmada;
pub mod marks;
pub mod syncers;

use crate::object::Object;

/// An update or a creation, as admission sees it.
#[derive(Clone, Copy)]
pub struct Write<'w, 'a> {
    pub desired: &'w Object<'a>,
    /// The stored object. For a creation it is [`Object::nothing`].
    pub observed: &'w Object<'a>,
    pub field_manager: Option<&'w str>,
    pub is_dry_run: bool,
}

impl<'w, 'a> Write<'w, 'a> {
    pub fn new(desired: &'w Object<'a>, observed: &'w Object<'a>) -> Self {
        Self { desired, observed, field_manager: None, is_dry_run: false }
    }

    /// The API server answers 409 to such a write after its review, whatever the merge is like.
    pub fn is_outdated(&self) -> bool {
        let [version, stored_version] = [self.desired, self.observed].map(|one| one.metadata("resourceVersion"));
        !version.is_empty() && version != stored_version
    }

    pub fn is_creation(&self) -> bool {
        self.observed.is_nothing()
    }

    /// The object that the write is about: the stored one, unless it is being created.
    pub fn subject(&self) -> &'w Object<'a> {
        if self.is_creation() { self.desired } else { self.observed }
    }
}
