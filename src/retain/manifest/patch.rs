//! A patch. Argo CD and `kubectl apply` leave their manifest in an annotation. Of any other patch, such as Helm 3's,
//! only what it changes is known.

use super::{Mention, Source, Style, Versions};
use crate::object::{FieldPath, Json, Object};
use crate::retain::Write;
use crate::retain::evidence::Evidence;
use crate::retain::marks::LAST_APPLIED;

pub struct Patch<'e, 'w, 'a> {
    evidence: &'e Evidence<'w, 'a>,
    has_last_applied: bool,
    /// Then a field may have another path in that manifest.
    is_in_another_version: bool,
}

impl<'e, 'w, 'a> Patch<'e, 'w, 'a> {
    pub fn new(evidence: &'e Evidence<'w, 'a>) -> Self {
        let text = last_applied_text(evidence);
        let api_version = text.and_then(|text| Json::Raw(text).opened().get("apiVersion").map(Json::expanded));
        let is_in_another_version =
            api_version.is_some_and(|its| its.as_str() != Some(evidence.write.desired.api_version()));
        Self { evidence, has_last_applied: text.is_some(), is_in_another_version }
    }
}

impl<'a> Source<'a> for Patch<'_, '_, 'a> {
    fn mention(&self, _: &FieldPath<'a>, versions: Versions<'_, 'a>) -> Mention {
        let Versions { written, observed, base, last_applied, replaced } = versions;
        // Of a struct, the covered part may be empty where the whole is not.
        let is_changed =
            written != observed && !(written.is_some_and(Json::is_map) && observed.is_some_and(Json::is_map));
        if !self.has_last_applied || (self.is_in_another_version && last_applied.or(replaced).is_none()) {
            return match written {
                _ if !is_changed => Mention::Unknown,
                Some(_) => Mention::Set,
                None => Mention::Absent,
            };
        }
        // A Secret keeps a key that is dropped from `stringData`.
        let is_dropped = replaced.is_some() && !self.evidence.write.desired.is_secret();
        match written {
            Some(_) if last_applied.is_some() => Mention::Set,
            Some(_) if base.is_some() && !is_dropped && (!is_changed || written == base) => Mention::Unknown,
            None if !is_changed && !is_dropped && self.evidence.ownership.has_other_appliers() => Mention::Unknown,
            _ => Mention::Absent,
        }
    }

    /// A merge patch reaches into any map, but replaces an atomic list.
    fn has_all_of(&self, path: &FieldPath<'a>, versions: Versions<'_, 'a>) -> bool {
        versions.last_applied.is_some_and(Json::is_list) && self.evidence.ownership.in_the_write(path).are_atomic()
    }
}

/// The manifest in the last-applied annotation, if it is this writer's.
pub fn last_applied<'a>(evidence: &Evidence<'_, 'a>) -> Option<Json<'a>> {
    last_applied_text(evidence).and_then(parse_last_applied)
}

pub(super) fn last_applied_text<'w>(evidence: &Evidence<'w, '_>) -> Option<&'w str> {
    let text = evidence.write.desired.annotation(LAST_APPLIED)?;
    let owners = evidence.ownership.in_the_write(&FieldPath::of(&["metadata", "annotations", LAST_APPLIED]));
    let is_a_patch = matches!(evidence.style, Style::Patch | Style::Housekeeping);
    (is_a_patch && text.trim_start().starts_with('{') && !evidence.ownership.are_only_local(&owners)).then_some(text)
}

/// The patch removes each field that only this one has.
pub fn replaced_manifest<'a>(write: Write<'_, 'a>) -> Option<Json<'a>> {
    write
        .observed
        .annotation(LAST_APPLIED)
        .filter(|old| write.desired.annotation(LAST_APPLIED) != Some(old))
        .and_then(parse_last_applied)
}

pub fn parse_last_applied<'a>(text: &str) -> Option<Json<'a>> {
    let body = Json::parse(text).ok()?.detached();
    Some(Object { body, managed_fields: None }.with_string_data_moved().body)
}
