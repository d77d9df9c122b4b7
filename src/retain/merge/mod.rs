//! Walks the hub's manifest, the observed object and the baseline side by side, and carries over what the rules keep.
//!
//! It goes only where a rule leads and the two sides differ, and deeper only by a map's or a list's key. `decide` says
//! whether a value stays, and `schema` what is one value.

mod allowance;
mod carried;
mod claim;
mod items;
mod judge;
mod maps;
mod pairing;
mod unions;

use self::allowance::Allowance;
pub use self::allowance::{MAX_ANNOTATION_BYTES, annotation_bytes};
pub use self::claim::Selected;
use self::claim::{Claim, Positions};
use super::baseline::{Baseline, Memory, is_coarse};
use super::draft::{Draft, Findings};
use super::evidence::Evidence;
use super::manifest::Manifest;
use super::{Effort, Rule};
use crate::object::{FieldPath, Json, Selection};
use crate::schema::Node;

/// What every merge of one review has in common.
pub struct Merge<'m, 'w, 'a> {
    pub evidence: &'m Evidence<'w, 'a>,
    pub manifest: &'m Manifest<'a>,
    pub observed: Json<'a>,
    pub baseline: Option<&'m Baseline<'a>>,
    pub memory: Memory,
}

/// One field in each version of the object.
#[derive(Clone, Copy, Default)]
struct Versions<'v, 'a> {
    written: Option<&'v Json<'a>>,
    observed: Option<&'v Json<'a>>,
    base: Option<&'v Json<'a>>,
}

#[derive(Clone)]
struct Field<'f, 'a> {
    path: FieldPath<'a>,
    node: Node<'f>,
    values: Versions<'f, 'a>,
    /// The map or list around it.
    holders: Versions<'f, 'a>,
    /// What the baseline's rules reached here, in the observed object and in the baseline.
    memory: [Option<&'f Selection>; 2],
    /// Set for an item that nothing identifies.
    is_one_value: bool,
}

/// What a field is to hold.
enum Merged<'a> {
    AsWritten,
    Instead(Option<Json<'a>>),
}

struct Walk<'k, 'w, 'a> {
    merge: &'k Merge<'k, 'w, 'a>,
    findings: Findings<'a>,
    allowance: Allowance,
    is_in_removed_struct: bool,
}

impl<'m, 'w, 'a> Merge<'m, 'w, 'a> {
    /// `rules` are all that will ask the baseline.
    pub fn new(
        evidence: &'m Evidence<'w, 'a>,
        manifest: &'m Manifest<'a>,
        observed: Json<'a>,
        rules: &[&Rule],
        effort: &Effort,
    ) -> Self {
        let baseline = evidence.baseline.as_ref();
        let memory =
            baseline.and_then(|baseline| effort.spend_on(|budget| baseline.memory(rules, &observed, budget)).ok());
        Self { evidence, manifest, observed, baseline, memory: memory.unwrap_or_default() }
    }

    pub fn run(&self, rules: &[Selected<'_>], written: &Json<'a>) -> Draft<'a> {
        let mut walk = Walk {
            merge: self,
            findings: Findings::default(),
            allowance: Allowance::default(),
            is_in_removed_struct: false,
        };
        let claims: Vec<_> = rules.iter().map(Claim::at_the_root).collect();
        let body = match walk.value(&self.root(written), &claims) {
            Merged::Instead(Some(body)) => body,
            Merged::Instead(None) | Merged::AsWritten => written.clone(),
        };
        walk.findings.kept.sort_by_cached_key(|kept| rules.iter().position(|rule| rule.id == kept.rule));
        Draft { body, findings: walk.findings }
    }

    fn root<'f>(&'f self, written: &'f Json<'a>) -> Field<'f, 'a> {
        let base = self.baseline.map(|baseline| &baseline.hub);
        Field {
            path: FieldPath::default(),
            node: self.evidence.schema.root(),
            values: Versions { written: Some(written), observed: Some(&self.observed), base },
            holders: Versions::default(),
            memory: [Some(&self.memory.observed), Some(&self.memory.base)],
            is_one_value: false,
        }
    }

    fn child<'f>(&self, parent: &Field<'f, 'a>, path: FieldPath<'a>, at: Positions) -> Field<'f, 'a> {
        let node = if path.list().is_some() { parent.node.item() } else { parent.node.field(path.field()) };
        let [observed, base] = parent.memory;
        let inside = |memory: Option<&'f Selection>, at: Option<usize>| match memory? {
            all if all.itself => Some(all),
            some => some.inside.get(&at?),
        };
        // Inside a digest of a subtree that both sides have changed, ownership decides.
        let is_forgotten =
            parent.values.base.is_some_and(is_coarse) || self.baseline.is_some_and(|one| one.has_unknown(&path));
        let memory = if is_forgotten { [None, None] } else { [inside(observed, at.observed), inside(base, at.base)] };
        Field { path, node, values: at.within(parent.values), holders: parent.values, memory, is_one_value: false }
    }
}

impl<'a> Walk<'_, '_, 'a> {
    fn value(&mut self, field: &Field<'_, 'a>, claims: &[Claim<'_>]) -> Merged<'a> {
        let Versions { written, observed, base } = field.values;
        if written == observed || (observed.is_none() && base.is_none()) {
            return Merged::AsWritten;
        }
        if observed.is_some_and(Json::is_unread_container) {
            self.note_too_deep(field, claims);
        }
        let is_taken_whole =
            field.is_one_value || claims.iter().any(|claim| claim.rule().whole && claim.selects_itself());
        let mut going_on = Vec::with_capacity(claims.len());
        for claim in claims {
            if !self.decides_at(claim, field, is_taken_whole) {
                going_on.extend((!is_taken_whole || !claim.rule().needs_baseline()).then_some(*claim));
            } else if self.keeps(claim, field) {
                return Merged::Instead(observed.cloned());
            } else if !claim.rule().needs_baseline() && claim.selects_inside() {
                going_on.push(*claim);
            }
        }
        match field.values.shape() {
            Some(Json::Map(_)) if !going_on.is_empty() => self.map(field, &going_on),
            Some(Json::List(_)) if !going_on.is_empty() => self.list(field, &going_on),
            _ => Merged::AsWritten,
        }
    }
}

impl Field<'_, '_> {
    /// Whether the baseline has all that the hub last sent here.
    fn is_remembered(&self) -> bool {
        self.memory.iter().flatten().any(|reach| reach.itself)
    }
}

impl<'v, 'a> Versions<'v, 'a> {
    /// The written value, for which `null` is none.
    fn present(self) -> Option<&'v Json<'a>> {
        self.written.filter(|written| **written != Json::Null)
    }

    /// A map or a list, if the two objects can be merged here part by part.
    fn shape(self) -> Option<&'v Json<'a>> {
        match (self.observed, self.present()) {
            (Some(observed), Some(written)) if observed.is_same_kind_as(written) => Some(observed),
            // A Role whose last rule was removed has `rules: null`.
            (Some(Json::Null), Some(list @ Json::List(_)))
                if self.base.is_some_and(Json::is_list) && !list.is_empty() =>
            {
                Some(list)
            }
            (Some(only), None) | (None, Some(only)) if !only.is_empty() => Some(only),
            _ => None,
        }
        .filter(|shape| shape.is_container())
    }

    /// What is left of a map or a list. An empty one is only left where it can mean something, and was there before.
    fn instead(self, merged: Json<'a>) -> Merged<'a> {
        if merged.is_empty() && self.observed == Some(&Json::Null) {
            return Merged::Instead(Some(Json::Null));
        }
        let stays_empty = self.observed.is_some_and(|observed| observed.is_map() || observed.is_empty());
        Merged::Instead(Some(merged).filter(|merged| !merged.is_empty() || stays_empty))
    }
}
