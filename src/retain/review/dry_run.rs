//! Flux and Argo CD compare a dry run's result with the stored object to decide whether to sync. So the baseline in a
//! dry run must differ from the stored one exactly if a real apply would move it.

use crate::managed_fields::entries;
use crate::managed_fields::fields::union;
use crate::object::{FieldPath, Json};
use crate::retain::ownership::Facts;
use crate::retain::write::content::changes_content;

/// A dry run that changes more fields gets the stored baseline whole. Each field costs a copy of the lists around it.
const MAX_CHANGES: usize = 64;
const BASELINE_SET: &str = r#"{"f:metadata":{"f:annotations":{"f:kube-retain.dev/baseline":{}}}}"#;

/// The `next` baseline, but with the `old` one's value wherever the dry run changes the object.
///
/// Flux leaves a path under `spec.ignore` out of its apply, but not out of its dry run. A baseline that followed the
/// dry run there would be a difference that no apply ever settles.
pub fn as_stored_where_changed<'a>(
    next: &Json<'a>,
    old: &Json<'a>,
    result: &Json<'a>,
    facts: &Facts<'_, 'a>,
) -> Json<'a> {
    let observed = &facts.write.observed.body;
    let moved = facts.diff(&FieldPath::default(), Some(next), Some(old));
    if moved.len() > MAX_CHANGES {
        return if changes_content(result, observed) { old.clone() } else { next.clone() };
    }
    moved.iter().filter(|change| !change.is_move()).fold(next.clone(), |hub, change| {
        let list = change.path.outward().filter(|around| around.is_keyless_item()).last().and_then(FieldPath::parent);
        let path = list.unwrap_or(&change.path);
        if path.find(result) == path.find(observed) { hub } else { path.set(&hub, path.find(old).cloned()) }
    })
}

/// Makes the applier own the baseline. Argo CD drops from a dry run's result what its own entry does not own, and would
/// not see that the baseline has to move.
pub fn with_baseline_applied<'a>(managed_fields: &Json<'a>, facts: &Facts<'_, 'a>) -> Json<'a> {
    let applier = facts.applier().and_then(|entry| entry.written).map(entries::identity);
    let with_baseline = |entry: &Json<'a>| match entry.get("fieldsV1") {
        Some(set) if Some(entries::identity(entry)) == applier => {
            entries::with_set(entry, union(set, &Json::Raw(BASELINE_SET)))
        }
        _ => entry.clone(),
    };
    Json::List(managed_fields.items().iter().map(with_baseline).collect())
}
