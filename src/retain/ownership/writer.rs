//! Which `managedFields` entries are the syncer's.

use std::collections::HashSet;

use super::Ownership;
use super::fields::Fields;
use crate::retain::Json;
use crate::retain::object::is_always_sent;

impl Ownership<'_, '_> {
    /// Those of the configured managers, of the request's, and of the one that the API server credits with this write.
    pub(super) fn find_syncers(&self) -> Vec<bool> {
        let mut credited: HashSet<usize> = self
            .entries
            .iter()
            .enumerate()
            .filter(|(_, entry)| entry.has_new_time())
            .map(|(number, _)| number)
            .collect();
        let values = [Some(&self.write.observed.body), Some(&self.write.desired.body)];
        credit(self.observed(), self.written(), values, &mut credited);

        let credited = credited.into_iter().filter_map(|number| self.entries.get(number));
        let writers: HashSet<&str> = credited
            .filter(|entry| !entry.is_synthetic() && !entry.is_for_subresource())
            .map(|entry| entry.manager())
            .chain(self.write.field_manager)
            .collect();
        // `kubectl scale` and `kubectl apply --server-side` share a name, but only the latter can be this write.
        let is_writer = |entry: &super::Entry<'_, '_>| writers.contains(entry.manager()) && !entry.is_for_subresource();
        self.entries.iter().map(|entry| is_writer(entry) || self.configured_managers.matches(entry.manager())).collect()
    }
}

/// Collects the entries that gained a field, or that own a scalar which the write changed: all others lose it.
fn credit<'a>(before: &Fields, after: &Fields, values: [Option<&Json<'a>>; 2], credited: &mut HashSet<usize>) {
    let is_changed = matches!(values, [Some(old), Some(new)] if old != new);
    let [old, new] = values.map(|value| after.parts(value.filter(|_| is_changed)));
    for (name, child) in &after.children {
        let (before, values) = (before.child(name), [old.get(name), new.get(name)]);
        let is_leaf = child.children.is_empty()
            && before.children.is_empty()
            && !name.strip_prefix("f:").is_some_and(is_always_sent);
        let is_rewritten = is_leaf
            && child.owners.len() == 1
            && matches!(values, [Some(old), Some(new)] if !old.is_map() && old != new);
        credited
            .extend(child.owners.iter().filter(|owner| is_rewritten || before.owners.binary_search(owner).is_err()));
        credit(before, child, values, credited);
    }
}
