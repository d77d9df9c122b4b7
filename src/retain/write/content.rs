//! Whether two versions of an object differ in anything that a user would call a change.

use super::karmada;
use super::marks::{BASELINE, HOUSEKEEPING_ANNOTATIONS};
use crate::object::{Json, SET_BY_THE_SERVER};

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
                || karmada::only_lists_the_baseline(key, one, other)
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
