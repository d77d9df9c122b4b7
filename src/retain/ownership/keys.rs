//! Which fields identify the items of a list. A CRD's own keys are known only from `managedFields`.

use super::Facts;
use crate::object::{Candidate, FieldPath, Json, ListKey, Rest};
use crate::retain::rule::Rule;
use crate::schema::Node;

impl<'a> Facts<'_, 'a> {
    /// The key of the list at `path`, given each version of that list.
    pub fn list_key(&self, path: &FieldPath<'a>, node: Node<'_>, versions: &[&[Json<'_>]]) -> ListKey {
        self.list_key_under(std::iter::empty(), path, node, versions)
    }

    /// The same for a merge with these rules, which need not be enforced.
    pub fn list_key_under<'r>(
        &'r self,
        rules: impl Iterator<Item = &'r Rule>,
        path: &FieldPath<'a>,
        node: Node<'_>,
        versions: &[&[Json<'_>]],
    ) -> ListKey {
        let keying = self.keying_rules.iter().copied().chain(rules).filter(|rule| !rule.item_key.is_none());
        let reaching = keying.filter(|rule| Rest::of([&rule.path], path).is_reached());
        let item_keys = reaching.map(|rule| Candidate::IfPresent(rule.item_key.clone()));
        // The API server refuses two items with one declared key, so no other key may come before that.
        let declared = self.declared_key(path, node).into_iter();
        ListKey::first_of(
            declared.chain(item_keys).chain(self.schema.known_keys(path)).chain([Candidate::name()]),
            versions,
        )
    }

    /// The same, if a baseline may store a part of each item and no more. That takes a declared key or a name, since an
    /// `itemKey` can go. An item of any other list is stored whole.
    pub fn lasting_key(&self, path: &FieldPath<'a>, node: Node<'_>, versions: &[&[Json<'_>]]) -> Option<ListKey> {
        let key = ListKey::first_of([self.declared_key(path, node).unwrap_or_else(Candidate::name)], versions);
        let is_final = self.keying_rules.is_empty() && !node.is_custom();
        key.is_total(versions).then(|| if is_final { key } else { self.list_key(path, node, versions) })
    }

    fn declared_key(&self, path: &FieldPath<'a>, node: Node<'_>) -> Option<Candidate> {
        let key = node.list_key(|| self.owners(path).list_key().or_else(|| self.owners_in_write(path).list_key()));
        key.map(Candidate::EvenIfAbsent)
    }
}
