//! A syncer's write, and what else a review of it needs to know.

use super::marks::{BASELINE, HOUSEKEEPING_ANNOTATIONS, only_lists_the_baseline};
use super::{BaselineKey, Checked};
use crate::object::{Json, Object, SET_BY_THE_SERVER};

/// What scales a workload in this cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Autoscaler {
    /// A plain HorizontalPodAutoscaler takes a count of zero as being switched off.
    StopsAtZero,
    /// KEDA, and an autoscaler with `minReplicas: 0`, scale to zero and back.
    LeavesZero,
}

/// An update by a syncer.
#[derive(Clone, Copy)]
pub struct Write<'w, 'a> {
    pub desired: &'w Object<'a>,
    pub observed: &'w Object<'a>,
    pub field_manager: Option<&'w str>,
    pub is_dry_run: bool,
    pub baseline_key: Option<&'w BaselineKey>,
    /// What the API server said of the merge, in a write's second review.
    pub checked: Option<&'w Checked>,
    /// The autoscaler that targets the object, where autoscaled replicas are retained.
    pub autoscaler: Option<Autoscaler>,
    /// The hub's earlier manifest, to stand in for the observed object's baseline.
    pub previous: Option<&'w Object<'a>>,
}

impl<'w, 'a> Write<'w, 'a> {
    pub fn new(desired: &'w Object<'a>, observed: &'w Object<'a>) -> Self {
        Self {
            desired,
            observed,
            field_manager: None,
            is_dry_run: false,
            baseline_key: None,
            checked: None,
            autoscaler: None,
            previous: None,
        }
    }

    pub fn is_creation(&self) -> bool {
        self.observed.is_nothing()
    }

    /// The object that the write is about: the stored one, unless it is being created.
    pub fn subject(&self) -> &'w Object<'a> {
        if self.is_creation() { self.desired } else { self.observed }
    }
}

/// What a comparison of two objects passes over, besides `status`, the baseline and what the API server sets.
#[derive(Clone, Copy, PartialEq)]
pub enum Ignoring {
    NothingElse,
    Housekeeping,
}

/// Whether a write changes more than the baseline and what tools note for themselves.
pub fn changes_content<'a>(result: &Json<'a>, observed: &Json<'a>) -> bool {
    !have_same_content(result, observed, Ignoring::Housekeeping)
}

pub fn have_same_content<'a>(one: &Json<'a>, other: &Json<'a>, ignoring: Ignoring) -> bool {
    let ignores_housekeeping = ignoring == Ignoring::Housekeeping;
    let same_annotations = |one: &Json<'a>, other: &Json<'a>| {
        agree(one, other, |key, one, other| {
            one == other
                || key == BASELINE
                || only_lists_the_baseline(key, one, other)
                || (ignores_housekeeping && HOUSEKEEPING_ANNOTATIONS.contains(&key))
        })
    };
    let same_metadata = |one: &Json<'a>, other: &Json<'a>| {
        agree(one, other, |key, one, other| match key {
            "annotations" => same_annotations(one, other),
            "finalizers" | "ownerReferences" if ignores_housekeeping => true,
            _ => one == other || SET_BY_THE_SERVER.contains(&key),
        })
    };
    agree(one, other, |key, one, other| match key {
        "status" => true,
        "metadata" => same_metadata(one, other),
        _ => one == other,
    })
}

/// Whether two maps agree on every key. What one of them lacks is null.
fn agree<'a>(one: &Json<'a>, other: &Json<'a>, on: impl Fn(&str, &Json<'a>, &Json<'a>) -> bool) -> bool {
    one.beside(other).all(|(key, one, other)| on(key, one.unwrap_or(&Json::Null), other.unwrap_or(&Json::Null)))
}
