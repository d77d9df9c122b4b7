//! Walks the covered part of a write, and asks its way of writing about each field.

use super::{Carried, FieldVersions, InManifest, Manifest, OnTheHub, Source};
use crate::object::digest::{has_digest, is_coarse};
use crate::object::{FieldPath, Json, ListKey};
use crate::retain::evidence::Evidence;
use crate::retain::ownership::style::Style;
use crate::retain::rule::decide::Origin;
use crate::schema::{Node, Side};

pub struct ManifestWalk<'r, 'w, 'a> {
    source: &'r dyn Source<'a>,
    evidence: &'r Evidence<'w, 'a>,
    /// If so, a field that the baseline lacks is one that the hub does not set.
    is_covered_by_baseline: bool,
    manifest: Manifest<'a>,
}

impl<'r, 'w, 'a> ManifestWalk<'r, 'w, 'a> {
    pub fn new(source: &'r dyn Source<'a>, evidence: &'r Evidence<'w, 'a>, is_covered_by_baseline: bool) -> Self {
        Self { source, evidence, is_covered_by_baseline, manifest: Manifest::default() }
    }

    pub fn read(mut self, versions: FieldVersions<'_, 'a>) -> Manifest<'a> {
        let covered = self.value(&FieldPath::default(), self.evidence.facts.schema.root(), versions, None);
        Manifest { covered: Some(covered.unwrap_or_else(Json::empty_map)), ..self.manifest }
    }

    /// The manifest's value, without defaults. `parent` is the written struct around it.
    fn value(
        &mut self,
        path: &FieldPath<'a>,
        node: Node<'_>,
        versions: FieldVersions<'_, 'a>,
        parent: Option<&Json<'a>>,
    ) -> Option<Json<'a>> {
        let Some(written) = versions.written else {
            return versions.base.filter(|_| self.source.in_manifest(path, versions) == InManifest::Unknown).cloned();
        };
        let has_parts = written.is_container() && !written.is_empty();
        if has_parts && self.source.has_all_of(path, versions) {
            return node.normalized(written, parent);
        }
        // A digest of a whole subtree says nothing about its parts.
        let parts = FieldVersions { base: versions.base.filter(|base| !is_coarse(base)), ..versions };
        let was_covered = self.is_covered_by_baseline;
        self.is_covered_by_baseline &= parts.base.is_some() == versions.base.is_some();
        let hub_value = match written {
            Json::Map(_) => self.map(path, node, written, parts),
            Json::List(items) if has_parts => self.list(path, node, items, parts, parent),
            _ => self.leaf(path, node, versions, parent, self.source.in_manifest(path, versions)),
        };
        self.is_covered_by_baseline = was_covered;
        let hub_value = hub_value.filter(|hub_value| !written.is_container() || !node.equals_absent(hub_value, parent));
        if hub_value.is_none() && !node.equals_absent(written, parent) {
            self.note_left_out(path, versions);
        }
        hub_value
    }

    fn map(
        &mut self,
        path: &FieldPath<'a>,
        node: Node<'_>,
        written: &Json<'a>,
        versions: FieldVersions<'_, 'a>,
    ) -> Option<Json<'a>> {
        let mut entries = Vec::new();
        let mut parent = written.clone();
        for key in written.keys_with(versions.base.unwrap_or(&Json::Null)) {
            let (there, child) = (path.key(key.clone()), versions.of_field(key));
            let hub_value = match self.in_manifest_by_alias(path, node, key, versions) {
                Some(in_manifest) => self.leaf(&there, node.field(key), child, Some(&parent), in_manifest),
                None => self.value(&there, node.field(key), child, Some(&parent)),
            };
            // The default of a NetworkPolicy's `policyTypes` depends on the hub's `egress`, not on a carried one.
            if hub_value.is_none() && child.written.is_some_and(Json::is_list) {
                parent = parent.filtered(|other| other != key);
            }
            entries.extend(hub_value.map(|hub_value| (key.clone(), hub_value)));
        }
        let is_meant_empty = || match self.source.in_manifest(path, versions) {
            InManifest::Set => true,
            InManifest::Absent => false,
            InManifest::Unknown => versions.base.is_some() || self.is_the_syncers(path, written),
        };
        (!entries.is_empty() || is_meant_empty()).then(|| Json::Map(entries.into()))
    }

    /// A manifest that has only `serviceAccount` sets `serviceAccountName` too, unless someone here has set that.
    fn in_manifest_by_alias(
        &self,
        path: &FieldPath<'a>,
        node: Node<'_>,
        key: &str,
        versions: FieldVersions<'_, 'a>,
    ) -> Option<InManifest> {
        let (alias, field) = node.alias().filter(|(_, field)| *field == key)?;
        let own = versions.of_field(field);
        let aliased = FieldVersions { written: own.written, ..versions.of_field(alias) };
        let is_by_alias = self.source.in_manifest(&path.key(alias), aliased) == InManifest::Set
            && self.source.in_manifest(&path.key(field), own) == InManifest::Absent;
        let facts = &self.evidence.facts;
        let is_local = || facts.are_only_local(&facts.owners_in_write(&path.key(field)));
        is_by_alias.then(|| if is_local() { InManifest::Unknown } else { InManifest::Set })
    }

    fn list(
        &mut self,
        path: &FieldPath<'a>,
        node: Node<'_>,
        items: &[Json<'a>],
        versions: FieldVersions<'_, 'a>,
        parent: Option<&Json<'a>>,
    ) -> Option<Json<'a>> {
        let base = Json::items_of(versions.base);
        let key = self.evidence.facts.lasting_key(path, node, &[items, Json::items_of(versions.observed), base]);
        if key.is_none() && !self.evidence.facts.owners_in_write(path).are_split() {
            return self.leaf(path, node, versions, parent, self.source.in_manifest(path, versions));
        }
        let (key, mut hub_value) = (key.unwrap_or_default(), Vec::new());
        for (index, (item, versions)) in items.iter().zip(versions.of_items(items, &key, node)).enumerate() {
            let there = path.item(index, item, &key);
            hub_value.extend(if there.is_keyless_item() {
                // The items of a set, such as finalizers, have owners of their own but no key.
                self.leaf(&there, node.item(), versions, None, self.source.in_manifest(&there, versions))
            } else {
                // The baseline needs an item's key to recognise it, even if someone else owns the key fields.
                self.value(&there, node.item(), versions, None).map(|part| key.identify(&part, item))
            });
        }
        for (index, (item, versions)) in base.iter().zip(versions.of_items(base, &key, node)).enumerate() {
            if versions.written.is_none() {
                hub_value.extend(self.value(&path.item(index, item, &key), node.item(), versions, None));
            }
        }
        (!hub_value.is_empty()).then(|| Json::List(hub_value.into()))
    }

    fn leaf(
        &mut self,
        path: &FieldPath<'a>,
        node: Node<'_>,
        versions: FieldVersions<'_, 'a>,
        parent: Option<&Json<'a>>,
        in_manifest: InManifest,
    ) -> Option<Json<'a>> {
        let written = versions.written?;
        let normalized = node.normalized(written, parent);
        match (in_manifest, versions.base) {
            (InManifest::Set, _) => normalized,
            (InManifest::Absent, _) => None,
            (InManifest::Unknown, Some(base)) => {
                if !has_digest(base) && !node.is_same(Side::Hub, normalized.as_ref(), Some(base)) {
                    self.note_carried(path, OnTheHub::AsBefore(base.clone()));
                }
                Some(base.clone())
            }
            (InManifest::Unknown, None) if self.is_the_syncers(path, written) => normalized,
            (InManifest::Unknown, None) => {
                let was_unknown = self.evidence.baseline.as_ref().is_some_and(|old| old.has_unknown(path));
                if (!self.is_covered_by_baseline || was_unknown)
                    && self.evidence.facts.origin(path, Some(written)) == Origin::Local
                {
                    self.manifest.unknown.insert(path.fingerprint());
                }
                None
            }
        }
    }

    fn is_the_syncers(&self, path: &FieldPath<'a>, value: &Json<'a>) -> bool {
        let facts = &self.evidence.facts;
        facts.origin(path, Some(value)) == Origin::Hub || facts.predates_an_unreviewed_update(path)
    }

    /// Records a written value that the manifest lacks, as filled in by admission or as carried along from the stored
    /// object.
    fn note_left_out(&mut self, path: &FieldPath<'a>, versions: FieldVersions<'_, 'a>) {
        if self.may_be_a_default(path, versions) {
            self.manifest.defaults.insert(path.fingerprint());
        }
        if versions.observed.is_none()
            || (versions.written != versions.observed && !versions.observed.is_some_and(Json::is_container))
        {
            self.manifest.filled_in.insert(path.fingerprint());
        } else if !path.is_key_of_item() {
            self.note_carried(path, if versions.base.is_some() { OnTheHub::Withdrawn } else { OnTheHub::NeverSent });
        }
    }

    /// The API server fills in a CRD's defaults before admission, so they are in the very write that brings their
    /// struct. What a later webhook adds is first seen in the stored object.
    fn may_be_a_default(&self, path: &FieldPath<'a>, versions: FieldVersions<'_, 'a>) -> bool {
        let facts = &self.evidence.facts;
        let is_in_a_struct = path.depth() > 2 && path.parent().is_some_and(|parent| parent.list().is_none());
        let was_one = || self.evidence.baseline.as_ref().is_none_or(|old| old.may_be_a_default(path));
        matches!(facts.style, Style::Apply | Style::Stored)
            && facts.schema.root().is_custom()
            && is_in_a_struct
            && (versions.observed.is_none() || was_one())
            && facts.owners_in_write(path).are_none()
    }

    fn note_carried(&mut self, path: &FieldPath<'a>, hub_value: OnTheHub<'a>) {
        // A syncer that writes whole objects copies labels and finalizers on purpose, so those do not count as carried.
        if self.evidence.facts.style != Style::Update && !path.goes_by_position() {
            self.manifest.carried_and_ancestors.extend(path.outward().map(FieldPath::fingerprint));
            self.manifest.carried.insert(path.fingerprint(), Carried { path: path.clone(), hub_value });
        }
    }
}

impl<'a> FieldVersions<'_, 'a> {
    fn of_field(self, key: &str) -> Self {
        let [written, observed, base, last_applied, replaced] = self.all().map(|map| map?.get(key));
        Self { written, observed, base, last_applied, replaced }
    }

    /// For each of these items, the same item in each version of the list.
    fn of_items(self, items: &[Json<'a>], key: &ListKey, node: Node<'_>) -> Vec<Self> {
        let mut partners = self.all().map(|list| key.partners(items, Json::items_of(list)));
        // kubectl replaces a custom resource's list, and its manifest may lack a key field that the CRD fills in.
        let manifest = Json::items_of(self.last_applied);
        let is_replaced = node.is_custom() && manifest.len() == items.len();
        let item = |index| {
            let [written, observed, base, last_applied, replaced] =
                partners.each_mut().map(|list| list.next().flatten());
            let last_applied = last_applied.or(manifest.get(index).filter(|_| is_replaced && written.is_some()));
            Self { written, observed, base, last_applied, replaced }
        };
        (0..items.len()).map(item).collect()
    }
}

impl<'v, 'a> FieldVersions<'v, 'a> {
    fn all(self) -> [Option<&'v Json<'a>>; 5] {
        [self.written, self.observed, self.base, self.last_applied, self.replaced]
    }
}
