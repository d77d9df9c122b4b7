//! The manifest that a client-side apply, as from Argo CD or `kubectl apply`, leaves in an annotation.

use super::Facts;
use super::style::Style;
use crate::object::{ANNOTATIONS, FieldPath, Json, Object};
use crate::retain::write::marks::LAST_APPLIED;

impl<'w, 'a> Facts<'w, 'a> {
    /// The manifest in the write's `last-applied-configuration`, if the syncer put it there.
    pub fn last_applied(&self) -> Option<Json<'a>> {
        self.last_applied_text().and_then(parse_last_applied)
    }

    pub fn last_applied_text(&self) -> Option<&'w str> {
        let text = self.write.desired.annotation(LAST_APPLIED).filter(|text| text.trim_start().starts_with('{'))?;
        let owners = self.owners_in_write(&FieldPath::of(ANNOTATIONS).key(LAST_APPLIED));
        match self.style {
            Style::Patch | Style::Housekeeping | Style::Stored => Some(text).filter(|_| !self.are_only_local(&owners)),
            // These only carry along the annotation of an earlier `kubectl apply`.
            Style::Update | Style::Apply => None,
        }
    }

    /// The manifest that this client-side apply replaces. The patch removes each field that only that one has.
    pub fn replaced_last_applied(&self) -> Option<Json<'a>> {
        let [new, old] = [self.write.desired, self.write.observed].map(|object| object.annotation(LAST_APPLIED));
        old.filter(|_| new != old).and_then(parse_last_applied)
    }
}

pub fn parse_last_applied<'a>(text: &str) -> Option<Json<'a>> {
    let body = Json::parse(text).ok()?.detached();
    Some(Object { body, managed_fields: None }.with_string_data_moved().body)
}
