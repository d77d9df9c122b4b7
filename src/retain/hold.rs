//! What becomes of a syncer's write to an object that is on hold.

use super::builtin::replicas;
use super::decide::Origin;
use super::evidence::Evidence;
use super::write::changes_content;
use super::{Outcome, Settings, Write, Writer, guard};
use crate::object::{FieldPath, Json, Object};

/// Each costs a copy of the lists around it.
const MAX_FILLED_IN: usize = 100;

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
    pub raise: Option<Raise>,
}

/// A replica count that the hub has raised, as in a failover. It is to arrive although the write does not.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Raise {
    pub from: u64,
    pub to: u64,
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
    Held::Stopped(Box::new(Stopped { frozen: reconciles.then_some(frozen), raise: raise(result, &evidence) }))
}

fn only_lacks_what_is_filled_in<'a>(result: &Json<'a>, evidence: &Evidence<'_, 'a>) -> bool {
    let observed = &evidence.write.observed.body;
    let changes = evidence.schema.diff(&FieldPath::default(), Some(observed), Some(result));
    let lacking = changes.into_iter().filter(|change| change.is_removal() && change.path.is_within(&["spec"]));
    let unowned = lacking
        .take(MAX_FILLED_IN)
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
