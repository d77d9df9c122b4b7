//! What a hold's status remembers of the syncer's last write, and what commands make of that.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::compare::differences_from;
use super::differences::{Difference, HubValue};
use crate::object::digest::UNKNOWN_DIGEST;
use crate::object::{FieldPath, Json, Path, Step};
use crate::retain::evidence::{Context, StoredObject};
use crate::retain::ownership::Facts;
use crate::retain::ownership::marker::Completeness;
use crate::retain::ownership::strip::Stripping;
use crate::retain::ownership::style::Style;
use crate::retain::write::Write;

const MAX_STOPPED_FIELDS: usize = 100;
const MAX_STOPPED_BYTES: usize = 32 << 10;
const MAX_VALUE_BYTES: usize = 2 << 10;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, schemars::JsonSchema)]
#[serde(default)]
pub struct StoppedFields {
    /// Where the write differs from the stored object.
    pub fields: Vec<StoppedField>,
    /// Whether it may differ in more fields than are listed.
    pub truncated: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, schemars::JsonSchema)]
#[serde(default)]
pub struct StoppedField {
    /// As kube-retain status prints it.
    pub path: String,
    /// The hub's value as JSON. It is left out if the hub has none, or if it is hidden.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hub: Option<String>,
    /// Whether the hub's value is a Secret's, or too long.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub hidden: bool,
    /// For an item that only the hub has, its position in the hub's list.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub index: Option<u32>,
}

/// `None` for a write that says nothing about the hub.
pub fn stopped_fields<'a>(write: Write<'_, 'a>, context: Context<'_>) -> Option<StoppedFields> {
    let Write { desired, observed, .. } = write;
    let facts =
        Some(Facts::of_write(write, &context.settings.syncers)).filter(|facts| facts.style != Style::Housekeeping)?;
    let last_applied = facts.last_applied();
    let manifest = if facts.style == Style::Apply || last_applied.is_some() {
        let stripped = facts.once_stored().strip(&desired.body, Stripping::AllThatIsLocal);
        // A patch does not come to own a local value that its manifest has caught up with.
        let is_applied =
            |path: &FieldPath<'a>| last_applied.as_ref().is_some_and(|manifest| path.find(manifest).is_some());
        let applied = stripped.removed.into_iter().filter(|(path, _)| is_applied(path));
        applied.fold(stripped.rest, |manifest, (path, value)| path.insert(&manifest, value))
    } else {
        desired.body.clone()
    };
    let mut stopped = StoppedFields::default();
    let mut bytes = 0;
    for difference in differences_from(&StoredObject::new(observed, context), &manifest, &[]) {
        let text = if let HubValue::Is(value) = &difference.hub { Some(value.to_string()) } else { None };
        let hub = text.filter(|text| !observed.is_secret() && text.len() <= MAX_VALUE_BYTES);
        let index = match difference.path.last_step() {
            Some(Step::Item { index, .. }) if difference.local.is_none() => u32::try_from(*index).ok(),
            _ => None,
        };
        let field = StoppedField {
            path: difference.path.to_string(),
            hidden: hub.is_none() && difference.hub != HubValue::Absent,
            hub,
            index,
        };
        bytes += field.path.len() + field.hub.as_ref().map_or(0, String::len);
        stopped.truncated = stopped.fields.len() == MAX_STOPPED_FIELDS || bytes > MAX_STOPPED_BYTES;
        if stopped.truncated {
            break;
        }
        stopped.fields.push(field);
    }
    stopped.truncated |= facts.completeness() == Completeness::Partial;
    Some(stopped)
}

impl StoppedFields {
    /// How the object differs from the stopped write. Of the differences that its baseline and owners tell, those
    /// count too that may be newer than that write, which was first stopped at `since`.
    pub fn differences<'a>(
        &self,
        stored: &StoredObject<'_, 'a>,
        since: Option<Timestamp>,
        remembered: Vec<Difference<'a>>,
    ) -> Vec<Difference<'a>> {
        let mut found = differences_from(stored, &self.manifest(&stored.object.body), &remembered);
        let is_found = |one: &Difference<'a>| found.iter().any(|other| one.path.overlaps(&other.path));
        let newer: Vec<_> =
            remembered.into_iter().filter(|one| self.may_be_newer(one, since) && !is_found(one)).collect();
        found.extend(newer);
        found
    }

    fn may_be_newer(&self, difference: &Difference<'_>, since: Option<Timestamp>) -> bool {
        self.truncated || difference.since.is_none() || difference.since > since
    }

    /// The stopped manifest, made again from the stored object.
    fn manifest<'a>(&self, stored: &Json<'a>) -> Json<'a> {
        self.fields.iter().fold(stored.clone(), |body, field| {
            let index = field.index.and_then(|index| usize::try_from(index).ok()).unwrap_or(usize::MAX);
            let Some(path) = Path::parse_without_patterns(&field.path).ok().and_then(|path| path.as_field_path(index))
            else {
                return body;
            };
            let hub = field.hub.as_deref().and_then(|text| Some(Json::parse(text).ok()?.detached()));
            path.set(&body, hub.or(field.hidden.then_some(Json::String(UNKNOWN_DIGEST.into()))))
        })
    }
}

/// A write that a hold has stopped.
#[derive(Clone, Copy)]
pub struct StoppedManifest<'s> {
    pub fields: &'s StoppedFields,
    pub since: Option<Timestamp>,
}

impl StoppedManifest<'_> {
    /// Whether it has a field that was set here. `None` if that cannot be told.
    pub fn has(self, difference: &Difference<'_>) -> Option<bool> {
        let at = |path: &FieldPath<'_>| self.fields.fields.iter().find(|field| field.path == path.to_string());
        match difference.path.outward().find_map(|path| Some((path, at(path)?))) {
            Some((_, field)) if field.hub.is_none() && !field.hidden => Some(false),
            Some((path, _)) => path.is_copy_of(&difference.path).then_some(true),
            // The write did not differ there, so the hub has caught up.
            None => (!self.fields.may_be_newer(difference, self.since)).then_some(true),
        }
    }
}
