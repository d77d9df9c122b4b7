//! What becomes of a syncer's write to an object that is on hold.

use super::outcome::Outcome;
use crate::object::{FieldPath, Json, Object, REPLICAS};
use crate::retain::ownership::Facts;
use crate::retain::rule::decide::Origin;
use crate::retain::rule::guard;
use crate::retain::rule::settings::Settings;
use crate::retain::validity::check::only_lacks_what_is_filled_in;
use crate::retain::write::Write;
use crate::retain::write::content::changes_content;
use crate::retain::write::syncers::Writer;

pub enum Held<'a> {
    /// The write would change nothing, so it goes on as reviewed.
    Harmless,
    /// The write only lacks what the API server fills in again, such as a Service's node ports. It gets them now.
    NoOp(Box<Outcome<'a>>),
    Stopped(Box<Stopped<'a>>),
}

pub struct Stopped<'a> {
    /// The write turned into a no-op, for Argo CD and Flux, which would stall over a refusal. With `None` it is
    /// refused.
    pub frozen: Option<Outcome<'a>>,
    pub raise: Option<Raise>,
}

/// A replica count that the hub has raised, as in a failover. It is to arrive although the write does not.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Raise {
    pub from: u64,
    pub to: u64,
}

/// `reviewed` is the result that the write would have with no hold.
pub fn review_under_hold<'a>(
    write: Write<'_, 'a>,
    writer: Writer<'_>,
    settings: &Settings,
    reviewed: &Outcome<'a>,
) -> Held<'a> {
    let Write { desired, observed, .. } = write;
    let facts = Facts::of_write(write, &settings.syncers);
    let result = &reviewed.result.body;
    let reconciles = settings.syncers.reconciles(writer);
    // If Flux took the local fields over now, they would be its own to overwrite, whatever rule came later.
    let takes_over = reconciles && facts.is_taken_over();
    if (!changes_content(result, &observed.body) && !takes_over) || guard::is_being_deleted(&observed.body) {
        return Held::Harmless;
    }
    let body = guard::with_identity_of(&desired.body, &observed.body);
    let frozen = Outcome::between(&facts, desired, Object { body, ..observed.clone() });
    if !takes_over && only_lacks_what_is_filled_in(result, &facts) {
        return Held::NoOp(Box::new(frozen));
    }
    Held::Stopped(Box::new(Stopped { frozen: reconciles.then_some(frozen), raise: raise(result, &facts) }))
}

fn raise<'a>(result: &Json<'a>, facts: &Facts<'_, 'a>) -> Option<Raise> {
    let (path, observed) = (FieldPath::of(REPLICAS), &facts.write.observed.body);
    let count = |body: &Json<'a>| if let Json::Number(count) = path.find(body)? { count.as_u64() } else { None };
    let (from, to) = count(observed).zip(count(result)).filter(|(from, to)| to > from)?;
    let was_set_here = match facts.origin(&path, path.find(observed)) {
        Origin::Hub => false,
        // Whoever made an adopted object goes on owning a count that the hub agreed with. That is no local change.
        Origin::Local => facts.is_set_after_creation(&path),
        // Nobody owns a count after `kubectl scale` has taken it through zero, or after an apply that has none. Only
        // the default 1 is not local.
        Origin::Unowned => from != 1,
    };
    (!was_set_here).then_some(Raise { from, to })
}
