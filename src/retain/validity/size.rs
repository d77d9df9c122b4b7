//! A merge that etcd could not store is invalid too. A dry run never reaches etcd, so this is worked out here.

use std::cmp::Reverse;
use std::collections::HashSet;

use super::check::Trial;
use super::units::KeptFields;
use crate::object::Json;
use crate::retain::merge::draft::Draft;
use crate::retain::ownership::Facts;
use crate::retain::ownership::style::Style;
use crate::retain::write::marks::BASELINE;
use crate::schema::size::{ESCAPE_BYTES, MAX_STORED_BYTES, stored_bytes};

impl<'a> Trial<'_, '_, 'a> {
    /// Lets the largest kept values give way until the merge fits.
    pub(super) fn fit_into_etcd(&self, draft: &mut Draft<'a>) {
        let Facts { write, schema, style, .. } = self.facts;
        // The API server stores any other write than an apply without its `managedFields` if they do not fit.
        let other_bytes =
            write.desired.managed_fields.as_ref().filter(|_| *style == Style::Apply).map_or(0, Json::bytes);
        if draft.findings.kept.is_empty() || (draft.body.bytes() + other_bytes) * ESCAPE_BYTES < MAX_STORED_BYTES {
            return;
        }
        let status = write.observed.body.get("status").cloned();
        let size = |body: &Json<'a>| {
            let stored = body.with_annotation(BASELINE, None).with(&["status"], status.clone());
            stored_bytes(schema.root(), &stored) + other_bytes
        };
        let mut excess = size(&draft.body).saturating_sub(MAX_STORED_BYTES);
        // A stored object past the default shows that this cluster's etcd takes more.
        let limit_is_higher = || size(&write.observed.body) - other_bytes > MAX_STORED_BYTES;
        if excess == 0 || size(self.without_local) > MAX_STORED_BYTES || limit_is_higher() {
            return;
        }

        let kept = KeptFields::at(draft.findings.kept.iter().map(|kept| &kept.path));
        let mut savings = Vec::new();
        kept.undo(schema, &draft.body, self.without_local, &mut |unit| {
            let bytes = |value| stored_bytes(schema.at(unit.path), value) + unit.path.field().len();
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
