//! The manifest that a client-side apply, as from Argo CD or `kubectl apply`, leaves in an annotation.

use super::Facts;
use super::style::Style;
use crate::object::{ANNOTATIONS, Change, FieldPath, Json, Object};
use crate::retain::write::karmada::KarmadaKeys;
use crate::retain::write::marks::LAST_APPLIED;

/// Each such field costs a copy of the lists around it.
const MAX_DROPPED: usize = 200;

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

    /// The stored `last-applied-configuration`, if it is the manifest of the syncer's last write. Karmada's is not: it
    /// copies the annotation from the hub, and then applies its overrides.
    pub fn previous_manifest(&self) -> Option<Json<'a>> {
        let stored = self.write.observed;
        let text = stored.annotation(LAST_APPLIED).filter(|_| KarmadaKeys::of(stored).is_none())?;
        let owners = self.owners(&FieldPath::of(ANNOTATIONS).key(LAST_APPLIED));
        let is_last_syncer = |number: usize| {
            self.is_syncer(number)
                && self
                    .entries
                    .get(number)
                    .is_some_and(|entry| !entry.is_an_apply() && entry.observed_time() >= self.writers().last_sync)
        };
        let manifest = Some(text).filter(|_| owners.entries().any(is_last_syncer)).and_then(parse_last_applied)?;
        // The API server drops `hostNetwork: false` and `args: []`. Their absence is no local removal. And what is nested
        // too deeply to be read is a string in the manifest.
        let is_no_change = |change: &&Change<'a>| match (&change.was, change.value()) {
            (Some(was), None) => {
                !change.is_move() && change.path.list().is_none() && (was.is_zero() || *was == Json::Null)
            }
            (Some(was), Some(Json::Raw(text))) => was.as_str() == Some(text),
            _ => false,
        };
        let changes = self.diff(&FieldPath::default(), Some(&manifest), Some(&stored.body));
        let as_stored = changes.iter().filter(is_no_change).take(MAX_DROPPED);
        (manifest.str_at(&["apiVersion"]) == Some(stored.api_version()))
            .then(|| as_stored.fold(manifest.clone(), |rest, change| change.path.set(&rest, change.value().cloned())))
    }

    /// Whether to apply the previous manifest again would change nothing. kubectl sends a patch even then, if the
    /// manifest spells anything otherwise than the API server does, as with `env: []` or `1000m`.
    pub fn agrees_with_the_previous_manifest(&self) -> bool {
        let is_agreed = |change: &Change<'a>| match &change.was {
            Some(was) if *was != Json::Null && !was.is_empty() && !change.is_move() => {
                change.value().is_some() && self.is_syncer_among(&self.owners(&change.path))
            }
            _ => true,
        };
        self.previous_manifest().is_some_and(|manifest| {
            self.diff(&FieldPath::default(), Some(&manifest), Some(&self.write.observed.body)).iter().all(is_agreed)
        })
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
