//! Reads a baseline that was written while items had other keys: by an earlier release, or under another `itemKey`.

use std::collections::{BTreeSet, HashSet};

use super::Baseline;
use crate::object::{FieldPath, Fingerprint, ItemKey, Json, ListKey, Text};
use crate::retain::ownership::Facts;
use crate::retain::rule::Rule;

/// Each list on the way to a field multiplies the fingerprints that the field may have had.
const MAX_FINGERPRINTS: usize = 256;

impl<'a> Baseline<'a> {
    fn item_keys(&self) -> HashSet<ItemKey> {
        self.rules.iter().filter_map(|own| Some(ItemKey::new(own.spelling.item_key.as_ref()?))).collect()
    }

    pub(super) fn has_item_keys_of(&self, rules: &[&Rule]) -> bool {
        self.item_keys()
            == rules.iter().filter(|rule| rule.asks_who_changed()).map(|rule| rule.item_key.clone()).collect()
    }

    pub(super) fn under_todays_keys(mut self, facts: &Facts<'_, 'a>) -> Self {
        let (root, observed) = (FieldPath::default(), &facts.write.observed.body);
        self.hub = with_keys(&root, &self.hub, [Some(observed), Some(&facts.write.desired.body)], facts);
        let earlier_keys =
            Vec::from_iter(self.item_keys().into_iter().chain([ItemKey::default(), ItemKey::new(["name"])]));
        for marks in [&mut self.held_back, &mut self.unknown].into_iter().filter(|marks| !marks.is_empty()) {
            let mut marking = Marking { facts, earlier_keys: &earlier_keys, old: marks, new: BTreeSet::new() };
            // A field that the hub has dropped is only in the observed object, and one that was removed here is not.
            [&self.hub, observed].into_iter().for_each(|version| marking.walk(&root, &[Fingerprint::EMPTY], version));
            *marks = marking.new;
        }
        self
    }
}

/// Of an item with a name, the baseline may have only a part. That gets the fields of today's key from its namesake.
fn with_keys<'a>(
    path: &FieldPath<'a>,
    part: &Json<'a>,
    wholes: [Option<&Json<'a>>; 2],
    facts: &Facts<'_, 'a>,
) -> Json<'a> {
    match part {
        Json::Map(entries) => {
            let child = |key: &Text<'a>, child| {
                with_keys(&path.key(key.clone()), child, wholes.map(|whole| whole?.get(key)), facts)
            };
            Json::Map(entries.iter().map(|(key, value)| (key.clone(), child(key, value))).collect())
        }
        Json::List(items) => {
            let [observed, written] = wholes.map(Json::items_of);
            let (key, name) =
                (facts.list_key(path, facts.schema.at(path), &[observed, written]), ListKey::new(["name"]));
            let namesakes = name.partners(items, observed).zip(name.partners(items, written));
            let item = |(index, (item, (observed, written))): (usize, (&Json<'a>, (Option<_>, Option<_>)))| {
                let Some(whole) = observed.or(written).filter(|_| item.get("name").is_some()) else {
                    return item.clone();
                };
                let lacks_the_key = !key.of(whole).is_in(item);
                let item = if lacks_the_key { key.identify(item, whole) } else { item.clone() };
                with_keys(&path.item(index, &item, &key), &item, [observed, written], facts)
            };
            Json::List(items.iter().zip(namesakes).enumerate().map(item).collect())
        }
        _ => part.clone(),
    }
}

struct Marking<'m, 'w, 'a> {
    facts: &'m Facts<'w, 'a>,
    earlier_keys: &'m [ItemKey],
    old: &'m BTreeSet<Fingerprint>,
    new: BTreeSet<Fingerprint>,
}

impl<'a> Marking<'_, '_, 'a> {
    /// `earlier` are the fingerprints that this field may have had.
    fn walk(&mut self, path: &FieldPath<'a>, earlier: &[Fingerprint], value: &Json<'a>) {
        if earlier.iter().any(|fingerprint| self.old.contains(fingerprint)) {
            // An item with no key may be one value now.
            let items = path.outward().filter(|around| around.is_keyless_item());
            self.new.extend(items.chain([path]).map(FieldPath::fingerprint));
        }
        for (key, child) in value.entries() {
            self.walk(&path.key(key.clone()), &Vec::from_iter(earlier.iter().map(|parent| parent.then(key))), child);
        }
        let Json::List(items) = value else { return };
        let key = self.facts.list_key(path, self.facts.schema.at(path), &[items]);
        for (index, item) in items.iter().enumerate() {
            let keys = HashSet::<ItemKey>::from_iter(self.earlier_keys.iter().cloned().chain([key.of(item)]));
            let all =
                BTreeSet::from_iter(earlier.iter().flat_map(|list| keys.iter().map(|key| list.then_item(item, key))));
            self.walk(&path.item(index, item, &key), &Vec::from_iter(all.into_iter().take(MAX_FINGERPRINTS)), item);
        }
    }
}
