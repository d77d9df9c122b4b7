//! Which changes of a local update will stay, and who made them.

use super::Review;
use super::edits::{Author, Edit, Keep, MAX_KEPT};
use super::listed::{ByIndex, field_path, has_the_hubs_value, in_baseline, is_inside, still_differs};
use crate::object::{Change, FieldPath, Object};
use crate::policy::{KEPT_BY_A_HOLD, KeptField, SeenValue};
use crate::retain::evidence::{Evidence, StoredObject};
use crate::retain::manifest::Manifest;
use crate::retain::merge::draft::Draft;
use crate::retain::ownership::Facts;
use crate::retain::plan::{Plan, stages};
use crate::retain::rule::{RuleId, guard};
use crate::retain::write::content::changes_content;
use crate::retain::write::marks::RELEASE_MANAGER;

#[derive(Default)]
pub struct LocalChanges {
    pub edits: Vec<Edit>,
    /// The changed fields that no rule or hold keeps.
    pub unkept: Vec<String>,
    /// A policy with `keep: Never` for one of those.
    pub forbidden_by: Option<RuleId>,
}

/// `result` is the object that the update will store, with its baseline.
pub fn after_local_update<'a>(review: Review<'_, 'a>, result: &Object<'a>, user: &str) -> LocalChanges {
    let Review { write, context, report, .. } = review;
    let is_a_change =
        write.field_manager != Some(RELEASE_MANAGER) && changes_content(&write.desired.body, &write.observed.body);
    if !is_a_change && report.kept.is_empty() {
        return LocalChanges::default();
    }
    let stored = StoredObject::new(result, context);
    let mut update = Update { review, stored: &stored.evidence, user, found: LocalChanges::default() };
    if is_a_change && (stored.is_synced() || StoredObject::new(write.observed, context).is_synced()) {
        update.sort_changes();
    }
    // This also ends the entries of a write that failed after its review.
    for entry in &report.kept {
        let is_edited =
            update.found.edits.iter().any(|edit| matches!(edit, Edit::Keep(path, _) if *path == entry.path));
        // The entry of an item with no key has moved with it, if it is still there.
        let is_gone =
            || ByIndex::of(&entry.path).is_some() && entry.digest() != Some(review.digest_at(&entry.path, result));
        if !is_edited && (update.has_ended(entry) || is_gone()) {
            update.found.edits.push(Edit::End(entry.path.clone()));
        }
    }
    update.found
}

struct Update<'u, 'a> {
    review: Review<'u, 'a>,
    stored: &'u Evidence<'u, 'a>,
    user: &'u str,
    found: LocalChanges,
}

impl<'a> Update<'_, 'a> {
    /// Runs the rules as if the syncer now sent the object as it was before this update. What they keep will stay.
    fn sort_changes(&mut self) {
        let (before, after) = (&self.review.write.observed.body, &self.review.write.desired.body);
        let mut plan = Plan::new(self.stored);
        // A script is written for the hub's manifest, and may be slow. So only the next sync shows what it keeps.
        let has_script = self.review.context.policies.for_write(self.review.write).any(|one| one.script().is_some());
        plan.policies.retain(|policy| policy.script().is_none());
        let Draft { body, findings } = stages::run(&plan, self.stored, &Manifest::default(), before, after).draft;

        for kept in findings.kept.iter().filter(|kept| !kept.rule.is_builtin()).take(MAX_KEPT + 1) {
            if !has_the_hubs_value(&kept.path, self.stored) {
                self.keep(&kept.path, kept.rule.name());
            }
        }
        let is_for_a_builtin = |path: &FieldPath<'a>| {
            let conceded = findings.landed.iter().filter(|one| one.rule.is_builtin() && one.reason.is_as_intended());
            conceded.filter_map(|one| one.path.as_ref()).any(|conceded| path.is_inside(conceded))
        };
        let [synced, local] = [&body, after].map(guard::content_of);
        let undone = self.stored.facts.diff(&FieldPath::default(), Some(&synced), Some(&local));
        for change in undone.iter().filter(|change| !change.is_move() && !is_for_a_builtin(&change.path)).take(MAX_KEPT)
        {
            let path = change.path.to_string();
            if !self.is_a_difference(change) {
                // By now the index may be that of another item's entry.
                self.found.edits.extend((!change.path.goes_by_position()).then_some(Edit::End(path)));
            } else if self.review.is_on_hold {
                self.keep(&change.path, KEPT_BY_A_HOLD);
            } else {
                let digest = self.review.digest_of(&path, change.path.find(after));
                let author = Author { user: self.user.to_owned(), digest, is_removal: change.is_removal() };
                let forbidden_by = plan.forbidden(self.review.write).rule_for(&change.path, after).cloned();
                self.found.unkept.extend((!has_script || forbidden_by.is_some()).then(|| path.clone()));
                self.found.forbidden_by = self.found.forbidden_by.take().or(forbidden_by);
                self.found.edits.push(Edit::Attribute(path, author));
            }
        }
    }

    /// False for a change that goes back to the hub's value, or that only spells out a default.
    fn is_a_difference(&self, change: &Change<'a>) -> bool {
        let (Review { write, context, .. }, path) = (self.review, &change.path);
        let parent = path.parent().and_then(|parent| parent.find(&write.desired.body));
        let node = self.stored.facts.schema.at(path);
        let is_only_a_default =
            change.value().into_iter().chain(&change.was).all(|one| node.equals_absent(one, parent));
        let removes_a_local_addition = || {
            let before = Facts::of_stored(write.observed, &context.settings.syncers);
            in_baseline(path, self.stored).is_none() && before.are_only_local(&before.owners(path))
        };
        !(is_only_a_default
            || path.outward().any(guard::is_beyond_the_annotation)
            || has_the_hubs_value(path, self.stored)
            || (change.is_removal() && removes_a_local_addition()))
    }

    fn has_ended(&self, entry: &KeptField) -> bool {
        field_path(&entry.path).is_some_and(|path| !still_differs(entry, &path, self.stored))
    }

    /// A change inside a listed field, such as the image of a container that was added here, belongs to that entry.
    fn keep(&mut self, path: &FieldPath<'a>, rule: &str) {
        let text = path.to_string();
        let mut listed = self.review.report.kept.iter().filter(|entry| is_inside(&text, &entry.path));
        let around = listed.find(|entry| entry.path == text || !self.has_ended(entry));
        let is_held_back = self.stored.baseline.as_ref().is_some_and(|baseline| baseline.is_held_back(path));
        let desired = self.review.write.desired;
        let (digest, text) = match around.filter(|entry| entry.path != text) {
            Some(entry) => (self.review.digest_at(&entry.path, desired), entry.path.clone()),
            None => (self.review.digest_of(&text, path.find(&desired.body)), text),
        };
        // After an item with no key is removed, its index can be that of someone else's item.
        if path.is_keyless_item() && around.is_some_and(|entry| entry.digest() == Some(digest)) {
            return;
        }
        let keep = Keep {
            rule: rule.to_owned(),
            held_back: is_held_back.then_some(true),
            seen: vec![SeenValue::new(digest, self.review.now, Some(self.user.to_owned()))],
            since: around.map_or(self.review.now, |entry| entry.since.0),
        };
        self.found.edits.push(Edit::Keep(text, keep));
    }
}
