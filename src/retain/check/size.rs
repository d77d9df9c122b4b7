//! A merge that etcd could not store is invalid too. A dry run never reaches etcd, so this is worked out here.

use std::cmp::Reverse;
use std::collections::HashSet;

use super::units::KeptFields;
use super::{Draft, Trial};
use crate::object::Json;
use crate::retain::marks::BASELINE;
use crate::schema::{Node, Shape};

/// etcd's default for `--max-request-bytes`, less some room for the object's key and the transaction.
pub const MAX_STORED_BYTES: usize = (1536 - 4) << 10;
/// Go's JSON spells each of `<`, `>` and `&` with this many bytes.
const ESCAPE_BYTES: usize = 6;

/// About what a value takes in etcd: JSON for a custom resource, and protobuf, which has no field names, for the rest.
pub fn stored_bytes(node: Node<'_>, value: &Json<'_>) -> usize {
    match value {
        _ if node.is_custom() => {
            let text = value.to_string();
            text.len() + (ESCAPE_BYTES - 1) * memchr::memchr3_iter(b'<', b'>', b'&', text.as_bytes()).count()
        }
        Json::Map(entries) => {
            let key_bytes = |key: &str| if node.shape() == Shape::FreeMap { key.len() + 4 } else { 0 };
            2 + entries.iter().map(|(key, child)| key_bytes(key) + stored_bytes(node.field(key), child)).sum::<usize>()
        }
        Json::List(items) => items.iter().map(|item| stored_bytes(node.item(), item)).sum(),
        Json::String(text) if node.is_base64() => 2 + text.len() * 3 / 4,
        Json::String(text) => 2 + text.len(),
        Json::Raw(text) => text.len(),
        Json::Null | Json::Bool(_) | Json::Number(_) => 2,
    }
}

impl<'a> Trial<'_, 'a> {
    /// Lets the largest kept values give way until the merge fits. `other_bytes` is what is stored beside the body.
    pub fn fit_into_etcd(&self, draft: &mut Draft<'a>, other_bytes: usize) {
        if draft.findings.kept.is_empty() || (draft.body.bytes() + other_bytes) * ESCAPE_BYTES < MAX_STORED_BYTES {
            return;
        }
        let status = self.stored.body.get("status").cloned();
        let size = |body: &Json<'a>| {
            let stored = body.with_annotation(BASELINE, None).with(&["status"], status.clone());
            stored_bytes(self.schema.root(), &stored) + other_bytes
        };
        let mut excess = size(&draft.body).saturating_sub(MAX_STORED_BYTES);
        // A stored object past the default shows that this cluster's etcd takes more.
        let limit_is_higher = || size(&self.stored.body) - other_bytes > MAX_STORED_BYTES;
        if excess == 0 || size(self.hubs) > MAX_STORED_BYTES || limit_is_higher() {
            return;
        }

        let kept = KeptFields::at(draft.findings.kept.iter().map(|kept| &kept.path));
        let mut savings = Vec::new();
        kept.undo(self.schema, &draft.body, self.hubs, &mut |unit| {
            let bytes = |value| stored_bytes(self.schema.at(unit.path), value) + unit.path.field().len();
            savings.push((unit.merged.map_or(0, bytes).saturating_sub(unit.hub_value.map_or(0, bytes)), unit.id));
            false
        });
        savings.sort_by_key(|&(bytes, _)| Reverse(bytes));
        let mut losers = HashSet::new();
        for (bytes, unit) in savings {
            if excess > 0 && bytes > 0 {
                losers.insert(unit);
                excess = excess.saturating_sub(bytes);
            }
        }
        let why = |unit| losers.contains(&unit).then(|| "the object would be too large for etcd".into());
        self.give_way_among(&kept, draft, why);
    }
}
