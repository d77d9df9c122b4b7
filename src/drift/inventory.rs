//! Which fields an object had when its hold began.
//!
//! With no baseline, a field that only the hub has may have been removed here or added there. This tells which.

use std::collections::BTreeSet;

use base64::prelude::*;

use crate::object::{FieldPath, Fingerprint, Json, Object};
use crate::retain::evidence::{Context, Evidence, StoredObject};
use crate::retain::rule::policy::Policies;
use crate::retain::rule::settings::Settings;

/// A field beyond these counts as one that the object did not have.
const MAX_FIELDS: usize = 8000;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Inventory(BTreeSet<Fingerprint>);

impl Inventory {
    pub fn of(object: &Object<'_>) -> Self {
        let (settings, policies) = (Settings::default(), Policies::default());
        let stored = StoredObject::new(object, Context::new(&settings, &policies));
        let mut inventory = Self::default();
        inventory.add(&FieldPath::default(), &object.body, &stored.evidence);
        inventory
    }

    fn add<'a>(&mut self, path: &FieldPath<'a>, value: &Json<'a>, evidence: &Evidence<'_, 'a>) {
        if self.0.len() == MAX_FIELDS {
            return;
        }
        self.0.insert(path.fingerprint());
        for (key, child) in value.entries() {
            self.add(&path.key(key.clone()), child, evidence);
        }
        if let Json::List(items) = value {
            let key = evidence.facts.list_key(path, evidence.facts.schema.at(path), &[items]);
            for (index, item) in items.iter().enumerate().filter(|_| key.is_total(&[items])) {
                self.add(&path.item(index, item, &key), item, evidence);
            }
        }
    }

    pub fn has(&self, path: &FieldPath<'_>) -> bool {
        self.0.contains(&path.fingerprint())
    }

    pub fn to_text(&self) -> String {
        BASE64_STANDARD.encode(Vec::from_iter(self.0.iter().flat_map(|field| field.to_bytes())))
    }

    /// Text that is no inventory gives an empty one.
    pub fn from_text(text: &str) -> Self {
        let bytes = BASE64_STANDARD.decode(text).unwrap_or_default();
        Self(bytes.as_chunks().0.iter().copied().map(Fingerprint::from_bytes).collect())
    }
}
