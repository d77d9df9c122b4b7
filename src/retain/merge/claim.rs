//! What each rule selects, followed down the walk.

use super::{Merge, Versions};
use crate::object::{Budget, Exhausted, FieldPath, Json, Selection};
use crate::retain::rule::guard;
use crate::retain::rule::keep::Keep;
use crate::retain::rule::{Named, Rule, RuleId};

/// What a rule selects in each version. A policy's rules with the same mode share one, so a hundred cost no more memory
/// than one.
pub struct Selected<'r> {
    pub id: RuleId,
    /// The first of the rules that share this.
    rule: &'r Rule,
    pub(super) rules: Vec<&'r Rule>,
    observed: Selection,
    /// A field that was removed here can be selected only in the baseline.
    base: Selection,
}

impl Merge<'_, '_, '_> {
    /// Leaves out the rules that select nothing.
    pub fn select<'r>(
        &self,
        rules: impl IntoIterator<Item = Named<'r>>,
        budget: &Budget,
    ) -> Result<Vec<Selected<'r>>, Exhausted> {
        let observed = &self.observed;
        let mut all: Vec<Selected<'r>> = Vec::new();
        for Named { id, rule } in rules.into_iter().filter(|named| named.rule.keep != Keep::Never) {
            let is_alike = |other: &Selected<'_>| other.id == id && other.rule.decides_like(rule);
            if !all.iter().any(is_alike) {
                let nothing = Selection::default;
                all.push(Selected { id: id.clone(), rule, rules: Vec::new(), observed: nothing(), base: nothing() });
            }
            let Some(shared) = all.iter_mut().find(|other| is_alike(other)) else { continue };
            shared.rules.push(rule);
            rule.path.add_to(&mut shared.observed, observed, observed, budget)?;
            if let Some(baseline) = self.baseline.filter(|_| rule.asks_who_changed()) {
                rule.path.add_to(&mut shared.base, &baseline.hub, observed, budget)?;
            }
        }
        all.retain(|one| !one.observed.is_empty() || (one.rule.asks_who_changed() && !one.base.is_empty()));
        Ok(all)
    }
}

/// Where a child is in each version.
#[derive(Clone, Copy)]
pub(super) struct Positions {
    pub written: Option<usize>,
    pub observed: Option<usize>,
    pub base: Option<usize>,
}

impl Positions {
    pub fn of(key: &str, maps: Versions<'_, '_>) -> Self {
        let position = |map: Option<&Json<'_>>| map?.position(key);
        Self { written: position(maps.written), observed: position(maps.observed), base: position(maps.base) }
    }

    pub fn within<'v, 'a>(self, parents: Versions<'v, 'a>) -> Versions<'v, 'a> {
        let child = |parent: Option<&'v Json<'a>>, position: Option<usize>| parent?.child(position?);
        Versions {
            written: child(parents.written, self.written),
            observed: child(parents.observed, self.observed),
            base: child(parents.base, self.base),
        }
    }
}

/// One rule at one field of the walk, with what it selects there or further down.
#[derive(Clone, Copy)]
pub(super) struct Claim<'c> {
    of: &'c Selected<'c>,
    pub observed: Option<&'c Selection>,
    pub base: Option<&'c Selection>,
    /// Whether the rule selected a parent, as `spec` does for `spec.replicas`, and decides for each field inside it.
    is_inherited: bool,
}

impl<'c> Claim<'c> {
    pub fn at_the_root(of: &'c Selected<'c>) -> Self {
        Self { of, observed: Some(&of.observed), base: Some(&of.base), is_inherited: false }
    }

    pub fn id(&self) -> &'c RuleId {
        &self.of.id
    }

    pub fn rule(&self) -> &'c Rule {
        self.of.rule
    }

    fn selections(&self) -> impl Iterator<Item = &'c Selection> {
        self.observed.into_iter().chain(self.base.filter(|_| self.rule().asks_who_changed()))
    }

    pub fn selects_itself(&self) -> bool {
        self.is_inherited || self.selections().any(|selection| selection.itself)
    }

    pub fn selects_all_of_it(&self) -> bool {
        self.selects_itself() || self.selects_each_child()
    }

    /// Whether a path ends here in `[*]`.
    pub fn selects_each_child(&self) -> bool {
        self.selections().any(|selection| selection.all_children)
    }

    pub fn selects_inside(&self) -> bool {
        self.selections().any(|selection| !selection.inside.is_empty())
    }

    pub fn names_fields_of_items(&self) -> bool {
        self.selections().flat_map(|list| list.inside.values()).any(|item| !item.inside.is_empty())
    }

    /// Makes a three-way rule decide for all of an atomic item, such as a Role's rule, although it names only `verbs`.
    pub fn widened(self) -> Self {
        Self { is_inherited: self.is_inherited || self.rule().asks_who_changed(), ..self }
    }

    /// The keep annotation must not keep `metadata` as one value, since that would keep finalizers too.
    pub fn must_look_inside(&self, path: &FieldPath<'_>) -> bool {
        *self.id() == RuleId::KeepAnnotation && (path.depth() == 0 || path.is(&["metadata"]))
    }

    /// The claims on the child at `path`, of the rules that reach it.
    pub fn on_child(claims: &[Self], path: &FieldPath<'_>, at: Positions) -> Vec<Self> {
        let parent = path.parent().unwrap_or(path);
        let inside = |selection: Option<&'c Selection>, position: Option<usize>| selection?.inside.get(&position?);
        let children = claims.iter().map(|claim| Self {
            of: claim.of,
            observed: inside(claim.observed, at.observed),
            base: inside(claim.base, at.base),
            is_inherited: claim.selects_itself() && (claim.rule().asks_who_changed() || claim.must_look_inside(parent)),
        });
        let may_reach = |child: &Self| *child.id() != RuleId::KeepAnnotation || !guard::is_beyond_the_annotation(path);
        children
            .filter(|child| (child.is_inherited || child.selections().next().is_some()) && may_reach(child))
            .collect()
    }
}
