//! Walks the hub's manifest, the observed object and the baseline side by side, and carries over what the rules keep.
//!
//! It goes only where a rule leads and the two sides differ, and deeper only by a map's or a list's key. `decide` says
//! whether a value stays, and `schema` what is one value.

mod allowance;
mod carried;
pub mod claim;
pub mod draft;
mod items;
mod judge;
pub mod local_changes;
mod maps;
pub mod never;
mod pairing;
mod unions;

use self::allowance::Allowance;
use self::claim::{Claim, Positions, Selected};
use self::draft::{Draft, Findings};
use crate::object::digest::is_coarse;
use crate::object::{FieldPath, Json, Selection};
use crate::retain::baseline::Baseline;
use crate::retain::baseline::coverage::{Coverage, InBaseline};
use crate::retain::evidence::Evidence;
use crate::retain::manifest::Manifest;
use crate::retain::ownership::Facts;
use crate::retain::rule::Rule;
use crate::retain::rule::settings::Baselines;
use crate::schema::Node;

/// The inputs that all merges of one review share. Each call of [`Merge::run`] adds some rules and a written body.
pub struct Merge<'m, 'w, 'a> {
    facts: &'m Facts<'w, 'a>,
    manifest: &'m Manifest<'a>,
    observed: Json<'a>,
    baseline: Option<&'m Baseline<'a>>,
    coverage: Coverage,
    /// The user's enforced rules, whichever run they are in. The fields that they name identify no item.
    pub enforced: Vec<&'m Rule>,
    baselines: Baselines,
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
    parents: Versions<'f, 'a>,
    coverage: CoverageHere<'f>,
    /// Set for an item that nothing identifies.
    is_one_value: bool,
}

/// A [`Coverage`] at one field.
#[derive(Clone, Copy)]
enum CoverageHere<'c> {
    /// What the baseline's rules reach here, in the observed object and in the baseline.
    Reach([Option<&'c Selection>; 2]),
    InsideDigest,
}

/// The result of the merge at one field. `Instead(None)` removes it.
enum Merged<'a> {
    AsWritten,
    Instead(Option<Json<'a>>),
}

struct Walk<'k, 'w, 'a> {
    merge: &'k Merge<'k, 'w, 'a>,
    selected: &'k [Selected<'k>],
    findings: Findings<'a>,
    allowance: Allowance,
    is_in_removed_struct: bool,
}

impl<'m, 'w, 'a> Merge<'m, 'w, 'a> {
    /// `rules` are the user's rules that will run, for which the baseline's coverage is worked out.
    pub fn new(
        evidence: &'m Evidence<'w, 'a>,
        manifest: &'m Manifest<'a>,
        observed: Json<'a>,
        rules: impl IntoIterator<Item = &'m Rule>,
    ) -> Self {
        let baseline = evidence.baseline.as_ref();
        let coverage = baseline.and_then(|baseline| {
            let asking: Vec<_> = rules.into_iter().filter(|rule| rule.asks_who_changed()).collect();
            evidence.context.effort.spend_on(|budget| baseline.coverage(&asking, &observed, budget)).ok()
        });
        let (coverage, baselines) = (coverage.unwrap_or_default(), evidence.context.settings.baselines);
        Self { facts: &evidence.facts, manifest, observed, baseline, coverage, enforced: Vec::new(), baselines }
    }

    pub fn run(&self, rules: &[Selected<'_>], written: &Json<'a>) -> Draft<'a> {
        let mut walk = Walk {
            merge: self,
            selected: rules,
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
            node: self.facts.schema.root(),
            values: Versions { written: Some(written), observed: Some(&self.observed), base },
            parents: Versions::default(),
            coverage: CoverageHere::Reach([Some(&self.coverage.observed), Some(&self.coverage.base)]),
            is_one_value: false,
        }
    }

    fn child<'f>(&self, parent: &Field<'f, 'a>, path: FieldPath<'a>, at: Positions) -> Field<'f, 'a> {
        let node = if path.list().is_some() { parent.node.item() } else { parent.node.field(path.field()) };
        let inside = |coverage: Option<&'f Selection>, at: Option<usize>| match coverage? {
            all if all.itself => Some(all),
            some => some.inside.get(&at?),
        };
        let coverage = match parent.coverage {
            CoverageHere::InsideDigest => CoverageHere::InsideDigest,
            _ if parent.values.base.is_some_and(is_coarse) => CoverageHere::InsideDigest,
            _ if self.baseline.is_some_and(|baseline| baseline.has_unknown(&path)) => CoverageHere::Reach([None, None]),
            CoverageHere::Reach([observed, base]) => {
                CoverageHere::Reach([inside(observed, at.observed), inside(base, at.base)])
            }
        };
        Field { path, node, values: at.within(parent.values), parents: parent.values, coverage, is_one_value: false }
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
        // The first rule that keeps the whole value wins. One that cannot decide here goes on to the parts. So does
        // `IfMissing` on `data` when it lets the map land, because another path of it may be `data.a`.
        for claim in claims {
            if !self.decides_at(claim, field, is_taken_whole) {
                going_on.extend((!is_taken_whole || !claim.rule().asks_who_changed()).then_some(*claim));
            } else if self.decide_to_keep(claim, field) {
                return Merged::Instead(observed.cloned());
            } else if !claim.rule().asks_who_changed() && claim.selects_inside() {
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

impl<'f, 'a> Field<'f, 'a> {
    fn in_baseline(&self) -> InBaseline<'f, 'a> {
        match self.coverage {
            CoverageHere::Reach(reach) if reach.iter().flatten().any(|reach| reach.itself) => {
                InBaseline::of(self.values.base)
            }
            CoverageHere::Reach(_) => InBaseline::NotCovered,
            CoverageHere::InsideDigest => InBaseline::InsideDigest,
        }
    }
}

impl<'v, 'a> Versions<'v, 'a> {
    /// The written, observed and baseline's items.
    fn items(self) -> [&'v [Json<'a>]; 3] {
        [self.written, self.observed, self.base].map(Json::items_of)
    }

    /// The written value, unless it is `null`.
    fn present(self) -> Option<&'v Json<'a>> {
        self.written.filter(|written| **written != Json::Null)
    }

    /// The map or list to descend into. `None` if the sides have scalars, or values of different types.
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

    /// The merged map or list as the field's result. If it is empty, it stays only where the observed object had `{}`
    /// or `[]` too, since `emptyDir: {}` means something.
    fn instead(self, merged: Json<'a>) -> Merged<'a> {
        if merged.is_empty() && self.observed == Some(&Json::Null) {
            return Merged::Instead(Some(Json::Null));
        }
        let stays_empty = self.observed.is_some_and(|observed| observed.is_map() || observed.is_empty());
        Merged::Instead(Some(merged).filter(|merged| !merged.is_empty() || stays_empty))
    }
}
