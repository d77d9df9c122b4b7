//! Values that the API server or another webhook filled in around the hub's word.
//!
//! Say both sides added the container `agent`, ours first. An apply or a patch then carries our defaults along, so the
//! baseline has `{name, image}` alone. Once `agent` is removed here, the same manifest brings it back with fresh
//! defaults, and those must not pass for a change on the hub.

use crate::object::{Json, ListKey, Place, quirks};
use crate::retain::evidence::Evidence;
use crate::retain::write::Style;

/// Whether a written value is the baseline's, but for parts that were filled in.
pub fn only_fills_in<'a>(evidence: &Evidence<'_, 'a>, place: &Place<'a>, written: &Json<'a>, base: &Json<'a>) -> bool {
    if evidence.style == Style::Whole || !written.is_container() {
        return false;
    }
    let manifest = evidence.last_applied().and_then(|manifest| place.find(manifest));
    Comparison { evidence }.agrees(place, written, base, manifest)
}

struct Comparison<'c, 'w, 'a> {
    evidence: &'c Evidence<'w, 'a>,
}

impl<'a> Comparison<'_, '_, 'a> {
    /// `manifest` is what the last-applied one has at this place.
    fn agrees(&self, place: &Place<'a>, written: &Json<'a>, base: &Json<'a>, manifest: Option<&Json<'a>>) -> bool {
        match (written, base) {
            (Json::Map(_), Json::Map(_)) => written.beside(base).all(|(key, written, base)| {
                let there = place.key(key.clone());
                let manifest = manifest.and_then(|manifest| manifest.get(key));
                match (written, base) {
                    (Some(written), Some(base)) => self.agrees(&there, written, base, manifest),
                    (Some(written), None) => quirks::is_void(key, written) || !self.is_said(&there, written, manifest),
                    (None, base) => base.is_none_or(|base| quirks::is_void(key, base)),
                }
            }),
            (Json::List(items), Json::List(earlier)) if items.len() == earlier.len() => {
                let key = ListKey::of(place.field(), &[items, earlier], || self.evidence.ownership.list_key(place));
                items.iter().zip(earlier.iter()).enumerate().all(|(index, (item, base))| {
                    let manifest = manifest.and_then(|manifest| manifest.child(index));
                    self.agrees(&place.item(index, item, &key), item, base, manifest)
                })
            }
            _ => written == base,
        }
    }

    fn is_said(&self, place: &Place<'a>, written: &Json<'a>, manifest: Option<&Json<'a>>) -> bool {
        match self.evidence.style {
            Style::Apply => self.evidence.ownership.is_applied(place),
            _ if self.evidence.last_applied().is_some() => manifest.is_some(),
            _ => !self.evidence.is_default(place, written),
        }
    }
}
