//! Runs a path on a value, within a budget.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};

use super::{Path, Segment, Selector};
use crate::object::{FieldPath, Json};

/// The selected fields as a tree, with children by their position in the map or list.
#[derive(Debug, Default)]
pub struct Selection {
    /// Whether this value itself is selected, and not only something inside it.
    pub itself: bool,
    /// Whether a wildcard selected every one of its children, however many another version has.
    pub all_children: bool,
    /// In a reach, the fields that a path names here and that this version lacks.
    pub missing: BTreeSet<String>,
    /// Whether a path goes on into this value, which is nested too deeply to be read.
    pub is_cut_off: bool,
    pub inside: BTreeMap<usize, Selection>,
}

impl Selection {
    pub fn is_empty(&self) -> bool {
        !self.itself && !self.is_cut_off && self.inside.is_empty()
    }

    /// What it selects in the child at a position. All of a selected value is selected.
    pub fn child(&self, position: usize) -> Option<&Self> {
        if self.itself { Some(self) } else { self.inside.get(&position) }
    }

    /// The selected parts of the value that it was made for, and the value without them.
    pub fn split<'a>(&self, value: &Json<'a>) -> (Vec<Json<'a>>, Option<Json<'a>>) {
        let mut selected = Vec::new();
        let mut rest_of = |position: usize, child: &Json<'a>| {
            let Some(inner) = self.inside.get(&position) else { return Some(child.clone()) };
            let (parts, rest) = inner.split(child);
            selected.extend(parts);
            rest
        };
        let rest = match value {
            _ if self.itself => return (vec![value.clone()], None),
            Json::List(items) => {
                Json::List(items.iter().enumerate().filter_map(|(at, item)| rest_of(at, item)).collect())
            }
            _ => {
                let entries = value.entries().iter().enumerate();
                Json::Map(entries.filter_map(|(at, (key, child))| Some((key.clone(), rest_of(at, child)?))).collect())
            }
        };
        (selected, Some(rest).filter(|rest| !rest.is_empty()))
    }

    /// What it has at a field of the object that it was made for.
    fn at(&self, path: &FieldPath<'_>, object: &Json<'_>) -> Option<&Self> {
        let (mut selection, mut value) = (self, object);
        for step in path.steps() {
            if selection.itself {
                break;
            }
            let position = step.position_in(value)?;
            (selection, value) = selection.inside.get(&position).zip(value.child(position))?;
        }
        Some(selection)
    }

    /// Whether it leads to the field, or selects something around that.
    pub fn reaches(&self, path: &FieldPath<'_>, object: &Json<'_>) -> bool {
        self.at(path, object).is_some()
    }

    /// Whether it selects the field, or something around that.
    pub fn contains(&self, path: &FieldPath<'_>, object: &Json<'_>) -> bool {
        self.at(path, object).is_some_and(|selection| selection.itself)
    }
}

/// Steps that paths may still take. Counting them, and not time, gives every replica the same answer.
pub struct Budget(Cell<usize>);

#[derive(Debug, PartialEq)]
pub struct Exhausted;

impl Budget {
    pub fn of(steps: usize) -> Self {
        Self(Cell::new(steps))
    }

    pub fn spend(&self, steps: usize) -> Result<(), Exhausted> {
        let left = self.0.get().checked_sub(steps);
        self.0.set(left.unwrap_or(0));
        left.map(drop).ok_or(Exhausted)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Search<'s> {
    /// What `$` means inside a filter.
    pub root: &'s Json<'s>,
    pub budget: &'s Budget,
}

type Visit<'v, T> = &'v mut dyn FnMut(T) -> Result<(), Exhausted>;

impl Path {
    /// What it selects in `object`. In a filter, `$` is `root`, so that it means the same for every version.
    pub fn select(&self, object: &Json<'_>, root: &Json<'_>, budget: &Budget) -> Result<Selection, Exhausted> {
        let mut selection = Selection::default();
        self.add_to(&mut selection, object, root, budget)?;
        Ok(selection)
    }

    /// The same, into the selection of other paths.
    pub fn add_to(
        &self,
        selection: &mut Selection,
        object: &Json<'_>,
        root: &Json<'_>,
        budget: &Budget,
    ) -> Result<(), Exhausted> {
        Search { root, budget }.mark(&self.0, object, selection)
    }

    /// Adds all that it could select in another version of `object`, and the way there even where it leads nowhere.
    pub fn add_reach(&self, object: &Json<'_>, budget: &Budget, reach: &mut Selection) -> Result<(), Exhausted> {
        Search { root: object, budget }.reach(&self.0, object, reach)
    }
}

impl<'s> Search<'s> {
    fn mark(self, segments: &[Segment], value: &Json<'s>, selection: &mut Selection) -> Result<(), Exhausted> {
        let Some((segment, rest)) = segments.split_first() else {
            selection.itself = true;
            return Ok(());
        };
        selection.is_cut_off |= value.is_unread_container();
        selection.all_children |= segment.is_every() && rest.is_empty();
        let mut enter = |position: usize, segments: &[Segment]| {
            let Some(child) = value.child(position) else { return Ok(()) };
            let mut inner = selection.inside.remove(&position).unwrap_or_default();
            self.mark(segments, child, &mut inner)?;
            if !inner.is_empty() {
                selection.inside.insert(position, inner);
            }
            Ok(())
        };
        for selector in &segment.selectors {
            self.positions(selector, value, &mut |position| enter(position, rest))?;
        }
        if segment.descends {
            self.positions(&Selector::Every, value, &mut |position| enter(position, segments))?;
        }
        Ok(())
    }

    fn reach(self, segments: &[Segment], value: &Json<'s>, reach: &mut Selection) -> Result<(), Exhausted> {
        // What goes by a value or a position could pick anything here next time.
        let Some((segment, rest)) = segments.split_first().filter(|(segment, _)| segment.goes_by_name()) else {
            reach.itself = true;
            return Ok(());
        };
        reach.missing.extend(segment.key().filter(|key| value.is_map() && value.get(key).is_none()).map(str::to_owned));
        for selector in &segment.selectors {
            self.positions(selector, value, &mut |position| {
                let Some(child) = value.child(position) else { return Ok(()) };
                self.reach(rest, child, reach.inside.entry(position).or_default())
            })?;
        }
        Ok(())
    }

    /// Visits each selected value, as often as it is selected.
    pub(super) fn each(
        self,
        segments: &[Segment],
        value: &'s Json<'s>,
        visit: Visit<'_, &'s Json<'s>>,
    ) -> Result<(), Exhausted> {
        let Some((segment, rest)) = segments.split_first() else { return visit(value) };
        let mut enter =
            |position, segments| value.child(position).map_or(Ok(()), |child| self.each(segments, child, visit));
        for selector in &segment.selectors {
            self.positions(selector, value, &mut |position| enter(position, rest))?;
        }
        if segment.descends {
            self.positions(&Selector::Every, value, &mut |position| enter(position, segments))?;
        }
        Ok(())
    }

    fn positions(self, selector: &Selector, value: &Json<'s>, visit: Visit<'_, usize>) -> Result<(), Exhausted> {
        self.budget.spend(1)?;
        let length = value.items().len();
        match selector {
            Selector::Token(token) if !value.is_map() => token.parse().into_iter().try_for_each(visit),
            Selector::Key(key) | Selector::Token(key) => value.position(key).into_iter().try_for_each(visit),
            Selector::Index(_) if value.is_map() => Ok(()),
            Selector::Index(index) => usize::try_from(from_start(*index, length)).into_iter().try_for_each(visit),
            Selector::Slice { start, end, step } => {
                self.budget.spend(length)?;
                slice(*start, *end, *step, length).try_for_each(visit)
            }
            Selector::Every | Selector::Filter(_) | Selector::Keys(_) | Selector::Named(_) => {
                for (position, child) in value.children().enumerate() {
                    self.budget.spend(1)?;
                    if self.passes(selector, value.entries().get(position).map(|(key, _)| &**key), child)? {
                        visit(position)?;
                    }
                }
                Ok(())
            }
        }
    }

    fn passes(self, selector: &Selector, key: Option<&str>, child: &Json<'s>) -> Result<bool, Exhausted> {
        Ok(match selector {
            Selector::Filter(test) => test.holds(child, self)?,
            Selector::Keys(keys) => key.is_some_and(|key| keys.matches(key)),
            Selector::Named(names) => key.is_none() && child.str_at(&["name"]).is_some_and(|name| names.matches(name)),
            _ => true,
        })
    }
}

pub(super) fn from_start(index: i64, length: usize) -> i64 {
    if index < 0 { index + length as i64 } else { index }
}

/// RFC 9535, section 2.3.4. The order of the positions does not matter here.
fn slice(start: Option<i64>, end: Option<i64>, step: i64, length: usize) -> impl Iterator<Item = usize> {
    let last = length as i64 - 1;
    let bound = |index: Option<i64>, default: i64| match index.map(|index| from_start(index, length)) {
        Some(index) if step < 0 => index.clamp(-1, last),
        Some(index) => index.clamp(0, last + 1),
        None => default,
    };
    let (first, stop) =
        if step < 0 { (bound(start, last), bound(end, -1)) } else { (bound(start, 0), bound(end, last + 1)) };
    (0..length).filter(move |&position| {
        let position = position as i64;
        let is_within =
            if step < 0 { stop < position && position <= first } else { first <= position && position < stop };
        is_within && (position - first).checked_rem(step) == Some(0)
    })
}
