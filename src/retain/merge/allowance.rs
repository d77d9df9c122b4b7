//! Bounds what built-in rules keep. No dry run checks it, so it must never get a write refused.

use super::Field;
use crate::object::{MAX_ANNOTATION_BYTES, annotation_bytes};

/// A restart stamp has 25 bytes, and Reloader's marker about 300.
const MAX_VALUE_BYTES: usize = 4 << 10;
const MAX_TOTAL_BYTES: usize = 64 << 10;

/// The bytes that built-in rules have kept so far in one merge.
#[derive(Default)]
pub(super) struct Allowance(usize);

impl Allowance {
    /// Whether the observed value is an ordinary stamp or marker that fits beside the write's. If so, it is counted.
    pub fn admits(&mut self, field: &Field<'_, '_>) -> bool {
        let Some(value) = field.values.observed else { return true };
        let bytes = value.as_str().map_or_else(|| value.bytes(), str::len);
        let total = self.0 + field.path.field().len() + bytes;
        let is_an_annotation = field.path.parent().is_some_and(|map| map.field() == "annotations");
        let written = field.parents.written.filter(|_| is_an_annotation).map_or(0, annotation_bytes);
        // A variable's `valueFrom` can name a volume that the hub removes. A marker has a plain value.
        let is_ordinary = bytes <= MAX_VALUE_BYTES && value.get("valueFrom").is_none();
        let fits = is_ordinary && total <= MAX_TOTAL_BYTES && written + total <= MAX_ANNOTATION_BYTES;
        if fits {
            self.0 = total;
        }
        fits
    }
}
