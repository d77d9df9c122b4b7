//! What becomes of a syncer's write to an object that is on hold, and what the hold's status remembers of it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::baseline::UNKNOWN_DIGEST;
use super::builtin::replicas;
use super::compare::differences_from;
use super::decide::Origin;
use super::evidence::Evidence;
use super::manifest::{Style, last_applied};
use super::ownership::{Ownership, Stripping};
use super::write::changes_content;
use super::{Difference, HubValue, Outcome, Settings, Write, Writer, guard};
use crate::object::{FieldPath, Json, Object, Path, Step};

const MAX_STOPPED_FIELDS: usize = 100;
const MAX_STOPPED_BYTES: usize = 32 << 10;
const MAX_VALUE_BYTES: usize = 2 << 10;

pub enum Held<'a> {
    /// The write would change nothing, so it goes on as reviewed.
    Harmless,
    /// The write only lacks what the API server fills in again, such as a Service's node ports. It gets them now.
    NoOp(Box<Outcome<'a>>),
    Stopped(Box<Stopped<'a>>),
}

pub struct Stopped<'a> {
    /// The write as a no-op, baseline included. With `None` it is refused: the syncer shows that and tries again.
    pub frozen: Option<Outcome<'a>>,
    /// `None` for a write that says nothing about the hub.
    pub fields: Option<StoppedFields>,
    pub raise: Option<Raise>,
}

/// A replica count that the hub has raised, as in a failover. It is to arrive although the write does not.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Raise {
    pub from: u64,
    pub to: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, schemars::JsonSchema)]
#[serde(default)]
pub struct StoppedFields {
    /// Where the write differs from the stored object.
    pub fields: Vec<StoppedField>,
    /// Whether it differs in more fields than are listed.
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

/// `reviewed` is what the rules made of the write.
pub fn hold<'a>(write: Write<'_, 'a>, writer: Writer<'_>, settings: &Settings, reviewed: &Outcome<'a>) -> Held<'a> {
    let Write { desired, observed, .. } = write;
    let evidence = Evidence::gather(write, settings);
    let result = &reviewed.result.body;
    let reconciles = settings.syncers.reconciles(writer);
    // If Flux took the local fields over now, they would be its own to overwrite, whatever rule came later.
    let takes_over = reconciles && evidence.ownership.is_taken_over();
    if (!changes_content(result, &observed.body) && !takes_over) || guard::is_being_deleted(&observed.body) {
        return Held::Harmless;
    }
    let body = guard::with_identity_of(&desired.body, &observed.body);
    let frozen = Outcome::between(&evidence.schema, desired, Object { body, ..observed.clone() });
    if !takes_over && only_lacks_what_is_filled_in(result, &evidence) {
        return Held::NoOp(Box::new(frozen));
    }
    let fields = (evidence.style != Style::Housekeeping).then(|| stopped_fields(&evidence, settings));
    Held::Stopped(Box::new(Stopped { frozen: reconciles.then_some(frozen), fields, raise: raise(result, &evidence) }))
}

fn only_lacks_what_is_filled_in<'a>(result: &Json<'a>, evidence: &Evidence<'_, 'a>) -> bool {
    let observed = &evidence.write.observed.body;
    let changes = evidence.schema.diff(&FieldPath::default(), Some(observed), Some(result));
    let lacking = changes.into_iter().filter(|change| change.is_removal() && change.path.is_within(&["spec"]));
    let unowned = lacking
        .take(MAX_STOPPED_FIELDS)
        .filter(|one| evidence.ownership.origin(&one.path, one.was.as_ref()) == Origin::Unowned);
    !changes_content(&unowned.fold(result.clone(), |body, change| change.path.set(&body, change.was)), observed)
}

fn raise<'a>(result: &Json<'a>, evidence: &Evidence<'_, 'a>) -> Option<Raise> {
    let (path, observed) = (FieldPath::of(replicas::COUNT), &evidence.write.observed.body);
    let count = |body: &Json<'a>| if let Json::Number(count) = path.find(body)? { count.as_u64() } else { None };
    let (from, to) = count(observed).zip(count(result)).filter(|(from, to)| to > from)?;
    let was_set_here = match evidence.ownership.origin(&path, path.find(observed)) {
        Origin::Hub => false,
        // Whoever made an adopted object goes on owning a count that the hub agreed with.
        Origin::Local => evidence.ownership.is_set_after_creation(&path),
        // `scale` leaves a count without an owner once it has been zero. So does an apply that has none.
        Origin::Unowned => from != 1,
    };
    (!was_set_here).then_some(Raise { from, to })
}

fn stopped_fields(evidence: &Evidence<'_, '_>, settings: &Settings) -> StoppedFields {
    let Write { desired, observed, .. } = evidence.write;
    let tells_what_it_lacks = evidence.style == Style::Apply || last_applied(evidence).is_some();
    let manifest = if tells_what_it_lacks {
        let write = Write { field_manager: evidence.write.field_manager, ..Write::new(desired, desired) };
        Ownership::new(write, &settings.syncers.managers).strip(&desired.body, Stripping::AllThatIsLocal).rest
    } else {
        desired.body.clone()
    };
    let mut stopped = StoppedFields::default();
    let mut bytes = 0;
    for difference in differences_from(observed, &manifest, &[], settings) {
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
    stopped
}

impl StoppedFields {
    /// How the object differs from the stopped write. Of the differences that its baseline and owners tell, those
    /// count too that may be newer than that write, which was first stopped at `since`.
    pub fn differences<'a>(
        &self,
        object: &Object<'a>,
        since: Option<Timestamp>,
        remembered: Vec<Difference<'a>>,
        settings: &Settings,
    ) -> Vec<Difference<'a>> {
        let mut found = differences_from(object, &self.manifest(&object.body), &remembered, settings);
        let is_found = |one: &Difference<'a>| found.iter().any(|other| one.path.overlaps(&other.path));
        let may_be_newer = |one: &Difference<'a>| self.truncated || one.since.is_none() || one.since > since;
        let newer: Vec<_> = remembered.into_iter().filter(|one| may_be_newer(one) && !is_found(one)).collect();
        found.extend(newer);
        found
    }

    /// The stopped manifest, made again from the stored object.
    fn manifest<'a>(&self, stored: &Json<'a>) -> Json<'a> {
        self.fields.iter().fold(stored.clone(), |body, field| {
            let index = field.index.and_then(|index| usize::try_from(index).ok()).unwrap_or(usize::MAX);
            let Some(path) = Path::parse_without_patterns(&field.path).ok().and_then(|path| path.as_field_path(index))
            else {
                return body;
            };
            let hub = field.hub.as_deref().and_then(|text| Json::parse(text).ok()?.detached());
            path.set(&body, hub.or(field.hidden.then_some(Json::String(UNKNOWN_DIGEST.into()))))
        })
    }
}
