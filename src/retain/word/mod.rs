//! The hub's word: the write without what it merely carries along from the stored object.
//!
//! What the write changes is always the hub's word. For a value that it leaves as it is:
//!
//! | Write | It is the hub's word if |
//! |---|---|
//! | whole | it is no finalizer or owner, no label or annotation that Karmada or OCM merged in, no labelled count |
//! | apply | the applier owns it |
//! | patch | the last-applied manifest has it, or has just dropped it |
//!
//! Otherwise the hub has said nothing new there, and the baseline keeps what it had.

mod filled_in;
mod sides;
mod withdrawn;

pub use self::filled_in::only_fills_in;
use self::sides::Sides;
pub use self::withdrawn::without_withdrawn;
use super::baseline::{Applied, project};
use super::builtin::replicas;
use super::decide::Origin;
use super::evidence::Evidence;
use super::guard;
use super::marks::KarmadaKeys;
use super::rule::Named;
use super::write::Style;
use crate::object::{ANNOTATIONS, Budget, Exhausted, Json, ListKey, Place, quirks};

pub struct Word<'a> {
    pub hub: Json<'a>,
    /// Set for a server-side apply.
    pub applied: Option<Applied>,
    /// Values that Kubernetes owns whole, and in which a patch carries a local part along.
    pub still_local: Vec<Place<'a>>,
}

pub fn hubs_word<'a>(
    written: &Json<'a>,
    covering: &[Named<'_>],
    evidence: &Evidence<'_, 'a>,
    budget: &Budget,
) -> Result<Word<'a>, Exhausted> {
    let write = evidence.write;
    let old = evidence.baseline.as_ref();
    let declared = |place: &Place<'a>| evidence.ownership.list_key(place);
    let is_guarded = covering.iter().any(|named| guard::is_needed_for(named.rule));
    let content = if is_guarded { guard::content_of(written) } else { written.clone() };
    let written = project(&content, covering, budget, &declared)?;
    let base = match old {
        // A patch takes over parts of the old one unseen, which must not outlive their rule.
        Some(old) if evidence.style != Style::Whole => Some(project(&old.hub, covering, budget, &declared)?),
        old => old.map(|old| old.hub.clone()),
    };
    let mut listener = Listener {
        evidence,
        karmadas: written.get("metadata").and_then(|_| KarmadaKeys::of(write.desired)),
        is_first: !covering.iter().all(|named| old.is_some_and(|old| old.covers(named.rule))),
        explicit: Vec::new(),
        defaults: Vec::new(),
        still_local: Vec::new(),
    };
    let replaced_manifest = evidence.replaced_manifest();
    let sides = Sides {
        observed: Some(&write.observed.body),
        base: base.as_ref(),
        manifest: evidence.last_applied(),
        replaced_manifest: replaced_manifest.as_ref(),
    };
    let hub = listener.value(&Place::default(), &written, sides).unwrap_or_else(Json::empty_map);
    let applied = evidence.applier().map(|manager| Applied::new(manager, &listener.explicit, &listener.defaults));
    Ok(Word { hub, applied, still_local: listener.still_local })
}

struct Listener<'l, 'w, 'a> {
    evidence: &'l Evidence<'w, 'a>,
    karmadas: Option<KarmadaKeys<'l>>,
    /// Whether some path has no baseline yet.
    is_first: bool,
    /// In an apply, the leaves of the hub's word that the manifest has, and those that it has not.
    explicit: Vec<Place<'a>>,
    defaults: Vec<Place<'a>>,
    still_local: Vec<Place<'a>>,
}

impl<'a> Listener<'_, '_, 'a> {
    fn value(&mut self, place: &Place<'a>, written: &Json<'a>, sides: Sides<'_, 'a>) -> Option<Json<'a>> {
        let style = self.evidence.style;
        let may_be_carried =
            place.depth() == 0 || place.is(&["spec"]) || place.is(replicas::COUNT) || place.is_within(&["metadata"]);
        if style == Style::Whole && !may_be_carried {
            return Some(written.clone());
        }
        let is_owned_whole = || self.evidence.ownership.in_the_write(place).are_of_a_whole();
        let said = match written {
            _ if quirks::is_void(place.field(), written) => None,
            // A merge patch reaches into any map, whereas it replaces a list that has no merge key.
            Json::Map(entries) if !entries.is_empty() && (style != Style::Apply || !is_owned_whole()) => {
                self.map(place, written, sides)
            }
            Json::List(items) if !items.is_empty() && !is_owned_whole() => self.list(place, written, sides),
            _ => self.leaf(place, written, sides),
        };
        // An empty struct says nothing. But to drop one that the baseline has would make a repeated write store something.
        said.or_else(|| sides.base.filter(|base| quirks::is_void(place.field(), base)).cloned())
    }

    fn map(&mut self, place: &Place<'a>, written: &Json<'a>, sides: Sides<'_, 'a>) -> Option<Json<'a>> {
        let stale = sides.observed.and_then(|observed| self.evidence.stale_parameters(place, written, observed));
        let mut entries = Vec::new();
        for (key, child, _) in written.beside(sides.base.unwrap_or(&Json::Null)) {
            if stale == Some(key) {
                continue;
            }
            let said = match child {
                Some(child) if self.is_synonym_claimed(place, key, sides) => Some(child.clone()),
                Some(child) => self.value(&place.key(key.clone()), child, sides.of_field(key)),
                None => self.unmentioned(&place.key(key.clone()), sides.of_field(key)),
            };
            entries.extend(said.map(|said| (key.clone(), said)));
        }
        let is_meant_empty = || !quirks::is_granular(place.field()) && self.is_claimed(place, sides);
        (!entries.is_empty() || is_meant_empty()).then(|| Json::Map(entries.into()))
    }

    fn list(&mut self, place: &Place<'a>, written: &Json<'a>, sides: Sides<'_, 'a>) -> Option<Json<'a>> {
        let ownership = &self.evidence.ownership;
        let items = written.items();
        let base = Json::items_of(sides.base);
        let versions = [items, Json::items_of(sides.observed), base];
        let key = ListKey::of(place.field(), &versions, || ownership.list_key(place));
        if key.is_none() && !ownership.in_the_write(place).are_split() {
            return self.leaf(place, written, sides);
        }

        let mut word = Vec::new();
        for (index, (item, sides)) in items.iter().zip(sides.of_items(items, &key)).enumerate() {
            let Some(said) = self.value(&place.item(index, item, &key), item, sides) else { continue };
            if key.is_none() {
                word.push(said);
            } else {
                // Whoever owns the key, the item cannot be known again without it.
                let identity = item.filtered(|field| key.has(field));
                word.push(said.with_all(identity.entries().iter().cloned()));
            }
        }
        let in_the_write = key.pair(base, items);
        for (index, (item, sides)) in base.iter().zip(sides.of_items(base, &key)).enumerate() {
            if in_the_write.get(index) == Some(&None) {
                word.extend(self.unmentioned(&place.item(index, item, &key), sides));
            }
        }
        (!word.is_empty()).then(|| Json::List(word.into()))
    }

    /// For what the baseline has and the write lacks. A patch need not mention what was removed here.
    fn unmentioned(&self, place: &Place<'a>, sides: Sides<'_, 'a>) -> Option<Json<'a>> {
        let base = sides.base?;
        let is_whole_manifest = self.evidence.style == Style::Whole || self.evidence.earlier_apply().is_some();
        if is_whole_manifest || sides.observed.is_some() {
            return None;
        }
        let is_still_wanted =
            self.evidence.last_applied().is_none() || sides.manifest.is_some() || self.is_all_defaults(place, base);
        is_still_wanted.then(|| base.clone())
    }

    /// A manifest asks for such a value by leaving it out.
    fn is_all_defaults(&self, place: &Place<'a>, value: &Json<'a>) -> bool {
        match value.entries() {
            [] => self.evidence.is_default(place, value),
            entries => entries.iter().all(|(key, child)| self.is_all_defaults(&place.key(key.clone()), child)),
        }
    }

    fn leaf(&mut self, place: &Place<'a>, written: &Json<'a>, sides: Sides<'_, 'a>) -> Option<Json<'a>> {
        let ownership = &self.evidence.ownership;
        // What is left of a value that others own, once its withdrawn parts are out, is not changed by the hub.
        let is_left_over =
            || self.evidence.style == Style::Apply && ownership.are_only_local(&ownership.in_the_write(place));
        // A field that the manifest has just dropped is reset to its default, which may be the value that it has here.
        // A Secret has no defaults, and keeps a key that is dropped from `stringData`.
        let is_reset = sides.replaced_manifest.is_some() && !self.evidence.write.desired.is_secret();
        let is_hubs = (sides.observed != Some(written) && !is_left_over()) || is_reset || self.is_claimed(place, sides);
        let said = if is_hubs { Some(written.clone()) } else { self.earlier_word(place, written, sides) };
        if said.is_some() && self.evidence.style == Style::Apply {
            let leaves = if ownership.is_applied(place) { &mut self.explicit } else { &mut self.defaults };
            leaves.push(place.clone());
        }
        if said.as_ref() != Some(written) && self.evidence.style == Style::Patch {
            self.note_if_taken_along(place);
        }
        said
    }

    fn is_claimed(&self, place: &Place<'a>, sides: Sides<'_, 'a>) -> bool {
        let is_in_merged_map = place.parent().is_some_and(|map| map.is(ANNOTATIONS) || map.is(&["metadata", "labels"]));
        match (self.evidence.style, &self.karmadas) {
            (Style::Apply, _) => self.evidence.is_in_the_applied_manifest(place),
            (Style::Patch | Style::Housekeeping, _) => sides.manifest.is_some(),
            (Style::Whole, Some(karmadas)) if is_in_merged_map => karmadas.include(place),
            (Style::Whole, None) if is_in_merged_map => !self.evidence.is_by_ocm(),
            (Style::Whole, _) if place.is(replicas::COUNT) => {
                !replicas::is_kept_by_karmada(self.evidence.write.desired)
            }
            (Style::Whole, _) => !place.is_within(&["metadata"]),
        }
    }

    /// A manifest that has `serviceAccountName` has said `serviceAccount` too.
    fn is_synonym_claimed(&self, holder: &Place<'a>, field: &str, sides: Sides<'_, 'a>) -> bool {
        let mut others = quirks::synonyms(holder.name(), field).iter().filter(|other| **other != field);
        others.any(|other| self.is_claimed(&holder.key(*other), sides.of_field(other)))
    }

    /// What the hub has to say about a value that the write only carries along.
    fn earlier_word(&self, place: &Place<'a>, written: &Json<'a>, sides: Sides<'_, 'a>) -> Option<Json<'a>> {
        let origin = || self.evidence.ownership.origin(place, Some(written));
        match sides.base {
            Some(base) => {
                self.evidence.earlier_apply().is_none_or(|apply| apply.is_default(place)).then(|| base.clone())
            }
            None if origin() == Origin::Hub || (self.is_first && origin() == Origin::Unowned) => Some(written.clone()),
            None => None,
        }
    }

    /// A patch that changes one entry of a `nodeSelector` comes to own all of it.
    fn note_if_taken_along(&mut self, place: &Place<'a>) {
        let ownership = &self.evidence.ownership;
        let before = ownership.of(place);
        let after = ownership.in_the_write(place);
        if before.are_of_a_whole() && ownership.are_only_local(&before) && ownership.include_the_syncer(&after) {
            self.still_local.push(before.owned_place(place));
        }
    }
}
