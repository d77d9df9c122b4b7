//! What each rule selects, followed down the walk.

use super::Sides;
use crate::object::{Budget, Exhausted, Json, Path, Place, Selection};
use crate::retain::baseline::Baseline;
use crate::retain::rule::Named;
use crate::retain::{Rule, RuleId, guard};

#[derive(Clone, Copy)]
pub struct Versions<'v, 'a> {
    pub written: &'v Json<'a>,
    pub observed: &'v Json<'a>,
    pub baseline: Option<&'v Baseline<'a>>,
}

/// What a rule selects in each version. Rules that decide alike share one, so that many cost no more memory than one.
pub struct Selected<'r> {
    pub id: RuleId,
    /// The first of them.
    rule: &'r Rule,
    pub(super) has_baseline: bool,
    observed: Selection,
    /// So that a local removal is seen.
    base: Selection,
    /// Only for a filter, whose items pair only with each other.
    written: Selection,
}

impl<'r> Selected<'r> {
    /// Leaves out those that select nothing.
    pub fn all(
        rules: impl IntoIterator<Item = Named<'r>>,
        versions: Versions<'_, '_>,
        budget: &Budget,
    ) -> Result<Vec<Self>, Exhausted> {
        let mut all: Vec<Self> = Vec::new();
        for (number, named) in rules.into_iter().enumerate() {
            for part in Part::all_of(named.rule, versions.baseline) {
                if !all.iter().any(|other| other.decides_like(&named, part.has_baseline)) {
                    all.push(Self::nothing(named.clone(), part.has_baseline));
                }
                if let Some(shared) = all.iter_mut().find(|other| other.decides_like(&named, part.has_baseline)) {
                    shared.add(part.path, number, versions, budget)?;
                }
            }
        }
        all.retain(|one| !one.is_empty());
        Ok(all)
    }

    fn nothing(Named { id, rule }: Named<'r>, has_baseline: bool) -> Self {
        let nothing = Selection::default;
        Self { id, rule, has_baseline, observed: nothing(), base: nothing(), written: nothing() }
    }

    fn decides_like(&self, other: &Named<'_>, has_baseline: bool) -> bool {
        let ours = self.rule;
        let theirs = other.rule;
        self.id == other.id
            && self.has_baseline == has_baseline
            && ours.keep == theirs.keep
            && ours.spelling.field_manager == theirs.spelling.field_manager
    }

    fn add(
        &mut self,
        path: &Path,
        number: usize,
        versions: Versions<'_, '_>,
        budget: &Budget,
    ) -> Result<(), Exhausted> {
        let Versions { written, observed, baseline } = versions;
        path.add_to(&mut self.observed, number, observed, observed, budget)?;
        if let Some(baseline) = baseline.filter(|_| self.has_baseline || path.has_filter()) {
            path.add_to(&mut self.base, number, &baseline.hub, observed, budget)?;
        }
        if path.has_filter() {
            path.add_to(&mut self.written, number, written, observed, budget)?;
        }
        Ok(())
    }

    fn is_empty(&self) -> bool {
        self.observed.is_empty() && (!self.has_baseline || self.base.is_empty())
    }
}

/// Some of what a rule selects, and whether the baseline covers that.
struct Part<'p> {
    path: &'p Path,
    has_baseline: bool,
}

impl<'p> Part<'p> {
    fn all_of(rule: &'p Rule, baseline: Option<&'p Baseline<'_>>) -> Vec<Self> {
        let whole = |has_baseline| Self { path: &rule.path, has_baseline };
        match baseline.filter(|_| rule.goes_leaf_by_leaf()) {
            None => vec![whole(false)],
            Some(baseline) if baseline.covers(rule) => vec![whole(true)],
            // A rule that was widened goes on having a baseline where it had one.
            Some(baseline) => {
                let covered = baseline.paths_within(rule).map(|path| Self { path, has_baseline: true });
                covered.chain([whole(false)]).collect()
            }
        }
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
    pub fn of(key: &str, sides: Sides<'_, '_>) -> Self {
        let position = |side: Option<&Json<'_>>| side?.position(key);
        Self { written: position(sides.written), observed: position(sides.observed), base: position(sides.base) }
    }

    pub fn within<'s, 'a>(self, sides: Sides<'s, 'a>) -> Sides<'s, 'a> {
        let child = |side: Option<&'s Json<'a>>, position: Option<usize>| side?.child(position?);
        Sides {
            written: child(sides.written, self.written),
            observed: child(sides.observed, self.observed),
            base: child(sides.base, self.base),
        }
    }
}

/// One rule at one place.
#[derive(Clone, Copy)]
pub(super) struct Claim<'c> {
    of: &'c Selected<'c>,
    pub observed: Option<&'c Selection>,
    pub base: Option<&'c Selection>,
    pub written: Option<&'c Selection>,
    /// Whether the rule selected something around this place, and decides part by part.
    is_inherited: bool,
}

impl<'c> Claim<'c> {
    pub fn at_the_root(of: &'c Selected<'c>) -> Self {
        Self { of, observed: Some(&of.observed), base: Some(&of.base), written: Some(&of.written), is_inherited: false }
    }

    pub fn id(&self) -> &'c RuleId {
        &self.of.id
    }

    pub fn rule(&self) -> &'c Rule {
        self.of.rule
    }

    pub fn has_baseline(&self) -> bool {
        self.of.has_baseline
    }

    fn selections(&self) -> impl Iterator<Item = &'c Selection> {
        self.observed.into_iter().chain(self.base.filter(|_| self.has_baseline()))
    }

    pub fn selects_itself(&self) -> bool {
        self.is_inherited || self.selections().any(|selection| selection.itself)
    }

    pub fn selects_all_children(&self) -> bool {
        self.selections().any(|selection| selection.all_children)
    }

    pub fn selects_inside(&self) -> bool {
        self.selections().any(|selection| !selection.inside.is_empty())
    }

    /// The keep annotation must not take `metadata` whole, since some of it is beyond its reach.
    pub fn must_look_inside(&self, place: &Place<'_>) -> bool {
        *self.id() == RuleId::KeepAnnotation && (place.depth() == 0 || place.is(&["metadata"]))
    }

    /// The claim on a child of the value at `parent`, if the rule reaches that.
    pub fn child(&self, parent: &Place<'_>, at: Positions) -> Option<Self> {
        let inside = |selection: Option<&'c Selection>, position: Option<usize>| selection?.inside.get(&position?);
        let child = Self {
            of: self.of,
            observed: inside(self.observed, at.observed),
            base: inside(self.base, at.base),
            written: inside(self.written, at.written),
            is_inherited: self.selects_itself() && (self.rule().goes_leaf_by_leaf() || self.must_look_inside(parent)),
        };
        (child.is_inherited || child.selections().next().is_some()).then_some(child)
    }

    pub fn all_on_child(claims: &[Self], parent: &Place<'_>, at: Positions) -> Vec<Self> {
        let mut children: Vec<_> = claims.iter().filter_map(|claim| claim.child(parent, at)).collect();
        // Where a rule has a baseline, its part that has none has no say.
        let informed: Vec<_> = children
            .iter()
            .filter(|child| child.has_baseline() && child.selects_itself())
            .map(|child| child.of)
            .collect();
        children.retain(|child| {
            let named = || Named { id: child.id().clone(), rule: child.rule() };
            child.has_baseline() || !informed.iter().any(|other| other.decides_like(&named(), true))
        });
        children
    }

    pub fn may_reach(&self, place: &Place<'_>) -> bool {
        *self.id() != RuleId::KeepAnnotation || !guard::is_beyond_the_annotation(place)
    }
}
