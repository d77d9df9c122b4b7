//! The annotation's text. Users store this, so every version must stay readable.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::Baseline;
use super::projection::project;
use super::version_1;
use crate::object::digest::{BaselineKey, Digests, MAX_SUBTREE_DEPTH, TEXT_BYTES};
use crate::object::{FieldPath, Fingerprint, Json, Object};
use crate::retain::ownership::Facts;
use crate::retain::ownership::style::Style;
use crate::retain::rule::effort::Effort;
use crate::retain::rule::{Named, Spelling};

const VERSION: u32 = 2;
const MAX_BYTES: usize = 64 << 10;
/// A longer value is stored as a digest even where there is room.
const LONG_BYTES: usize = 256;

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Annotation<Hub, Rules> {
    /// The oldest version whose readers understand it. Version 0.2 of kube-retain wrote 1 here, with `form` 2.
    v: u32,
    /// The version that it is written in. Version 1 has no such field.
    form: Option<u32>,
    /// A hash of the object's kind and name, so that a copy of the annotation on another object counts as none.
    object: Fingerprint,
    /// Which key a Secret's digests were made with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    key: Option<String>,
    rules: Rules,
    hub: Hub,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    held_back: BTreeSet<Fingerprint>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    unknown: BTreeSet<Fingerprint>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    defaults: BTreeSet<Fingerprint>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    annotations: BTreeMap<String, Fingerprint>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    awaits_adoption: bool,
    #[serde(default, skip_serializing)]
    applied: Option<version_1::Applied>,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Covered {
    /// The policy's name, or `keep` for the keep annotation.
    pub name: String,
    #[serde(rename = "rule")]
    pub spelling: Spelling,
}

impl Covered {
    pub fn of(named: &Named<'_>) -> Self {
        Self { name: named.id.name().to_owned(), spelling: named.rule.spelling.clone() }
    }
}

/// Whether a baseline's text has the hub's values, or only digests of them.
#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    Full,
    Coarse,
}

impl<'a> Baseline<'a> {
    /// `None` for text that is no baseline of this object, or one of a later version.
    pub fn read(
        text: &str,
        facts: &Facts<'_, 'a>,
        baseline_key: Option<&BaselineKey>,
        effort: Effort<'_>,
    ) -> Option<Self> {
        let write = facts.write;
        let stored: Annotation<&RawValue, Vec<Covered>> =
            serde_json::from_str(Some(text).filter(|text| text.len() <= MAX_BYTES)?).ok()?;
        let Annotation { v: v @ 1..=VERSION, form, object, key, rules, hub, held_back, unknown, annotations, .. } =
            stored
        else {
            return None;
        };
        let tree = Some(Json::parse(hub.get()).ok()?.detached())
            .filter(|tree| tree.is_map() && object == identity(write.observed))?;
        let defaults = Some(stored.defaults).filter(|_| v == VERSION);
        let mut baseline = Self {
            hub: tree,
            rules,
            held_back,
            unknown,
            defaults,
            annotations,
            awaits_adoption: stored.awaits_adoption,
        };

        // A command has no key, so it cannot compare a Secret's values. It can still see which keys were added or
        // removed here.
        let is_a_command = baseline_key.is_none() && facts.style == Style::Stored;
        let has_other_key = key.is_some() && key != baseline_key.map(|key| key.id()) && !is_a_command;
        if has_other_key || (form.is_some() && facts.has_unreviewed_sync()) {
            return Some(baseline.forgotten());
        }
        if hub.get().contains("256~") {
            let digests = Digests::of(write.observed, baseline_key.filter(|_| key.is_some()));
            baseline.hub = digests.leaves_resolved(&baseline.hub, [&write.observed.body, &write.desired.body]);
            baseline.hub = digests.subtrees_resolved(&baseline.hub, || {
                let rules = baseline.cheap_rules();
                let covered = effort.spend_on(|budget| project(&write.observed.body, rules.iter(), facts, budget));
                Some(facts.schema.root().without_defaults(&covered.ok()?))
            });
        }
        if form.is_none() {
            baseline.hub = version_1::without_defaults(&baseline.hub, stored.applied.as_ref(), facts);
        }
        let has_other_keys = v < VERSION || !baseline.has_item_keys_of(&facts.keying_rules);
        Some(if has_other_keys { baseline.under_todays_keys(facts) } else { baseline })
    }

    /// Turns each coarse digest back into the new manifest's map or list, if the hub has not changed that.
    pub fn resolve_with(&mut self, manifest: &Json<'a>, object: &Object<'a>, key: Option<&BaselineKey>) {
        let digests = Digests::of(object, key.filter(|_| object.is_secret()));
        self.hub = digests.subtrees_resolved(&self.hub, || Some(manifest.clone()));
    }

    /// The most detailed text that fits into `room` bytes. Without a key, a Secret gets none.
    pub fn write(&self, facts: &Facts<'_, 'a>, key: Option<&BaselineKey>, room: usize) -> Option<(String, Detail)> {
        let object = facts.write.desired;
        let key = if object.is_secret() { Some(key?) } else { None };
        let digests = Digests::of(object, key);
        let text = |tree: &Json<'a>, most_bytes: usize| {
            let stored = Annotation {
                v: VERSION,
                form: Some(VERSION),
                object: identity(object),
                key: key.map(|key| key.id()),
                rules: &self.rules,
                hub: &digests.of_leaves(tree, if object.is_secret() { 0 } else { most_bytes }),
                held_back: self.held_back.clone(),
                unknown: self.unknown.clone(),
                defaults: self.defaults.clone().unwrap_or_default(),
                annotations: self.annotations.clone(),
                awaits_adoption: self.awaits_adoption,
                applied: None,
            };
            serde_json::to_string(&stored).ok().filter(|text| text.len() <= room.min(MAX_BYTES))
        };
        if let Some(text) = text(&self.hub, LONG_BYTES) {
            return Some((text, Detail::Full));
        }
        let key_of = |path: &FieldPath<'a>, items: &[Json<'a>]| facts.list_key(path, facts.schema.at(path), &[items]);
        let coarser = (1..=MAX_SUBTREE_DEPTH)
            .rev()
            .map(|depth| digests.of_subtrees(&FieldPath::default(), &self.hub, depth, &key_of));
        let text = std::iter::once(self.hub.clone()).chain(coarser).find_map(|tree| text(&tree, TEXT_BYTES + 10))?;
        Some((text, Detail::Coarse))
    }
}

/// Which key the digests in a Secret's baseline were made with.
pub fn key_id_in(text: &str) -> Option<String> {
    serde_json::from_str::<Annotation<&RawValue, &RawValue>>(text).ok()?.key
}

/// The same text with the observed values at these fields, which makes them the hub's. It needs no key.
pub fn with_observed_at<'a>(
    text: &str,
    observed: &Json<'a>,
    paths: &[FieldPath<'a>],
    facts: &Facts<'_, 'a>,
) -> Option<String> {
    let stored: Json<'a> = Json::parse(text).ok()?.detached();
    let mut hub = stored.get("hub")?.clone();
    for path in paths {
        let value = path.find(observed).and_then(|value| facts.schema.at(path).normalized(value, None));
        hub = path.set(&hub, value);
    }
    let hub = Digests::of(facts.write.observed, None).of_leaves(&hub, LONG_BYTES);
    Some(stored.with(&["hub"], Some(hub)).to_string()).filter(|text| text.len() <= MAX_BYTES)
}

/// Whether `new` is the text `old`, but for values that have moved to those of the stored or the written object. That is all that
/// [`with_observed_at`] does, and so all that a write as `kube-retain release` may do.
pub fn only_moves_toward_the_object<'a>(old: &str, new: &str, facts: &Facts<'_, 'a>) -> bool {
    let read = |text: &str| Some(Json::parse(text).ok()?.detached()).filter(|_| text.len() <= MAX_BYTES);
    let Some((old, new)) = read(old).zip(read(new)) else { return false };
    let (root, stored) = (facts.schema.root(), facts.write.observed);
    let has_moved_toward = |object: &Object<'a>| {
        let target = Digests::of(stored, None).of_leaves(&root.without_defaults(&object.body), LONG_BYTES);
        is_old_or_target(&FieldPath::default(), [old.get("hub"), new.get("hub"), Some(&target)], facts)
    };
    old.with(&["hub"], None) == new.with(&["hub"], None)
        && !stored.is_secret()
        && [facts.write.desired, stored].into_iter().any(has_moved_toward)
}

fn is_old_or_target<'a>(path: &FieldPath<'a>, values: [Option<&Json<'a>>; 3], facts: &Facts<'_, 'a>) -> bool {
    match values {
        [old, new, target] if new == old || (new == target && path.depth() > 0) => true,
        [old @ (None | Some(Json::Map(_))), Some(new @ Json::Map(_)), Some(target @ Json::Map(_))] => new
            .beside(old.unwrap_or(&Json::Null))
            .all(|(key, new, old)| is_old_or_target(&path.key(key.clone()), [old, new, target.get(key)], facts)),
        [Some(Json::List(old)), Some(Json::List(new)), Some(Json::List(target))] if old.len() == new.len() => {
            let key = facts.list_key(path, facts.schema.at(path), &[old, new, target]);
            let items = old.iter().zip(new.iter()).zip(key.partners(old, target)).enumerate();
            key.is_total(&[old]) && { items }.all(|(index, ((old, new), target))| {
                is_old_or_target(&path.item(index, old, &key), [Some(old), Some(new), target], facts)
            })
        }
        _ => false,
    }
}

fn identity(object: &Object<'_>) -> Fingerprint {
    Fingerprint::EMPTY.then(object.kind()).then(object.metadata("namespace")).then(object.metadata("name"))
}
