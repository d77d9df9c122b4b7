//! Walks the covered part of a write, and asks its way of writing about each field.

use super::{Carried, HubsValue, Manifest, Mention, Source, Style, Versions};
use crate::object::{FieldPath, Json, ListKey};
use crate::retain::baseline::{has_digest, is_coarse};
use crate::retain::decide::Origin;
use crate::retain::evidence::Evidence;
use crate::schema::{Node, Side};

pub struct Reader<'r, 'w, 'a> {
    source: &'r dyn Source<'a>,
    evidence: &'r Evidence<'w, 'a>,
    /// Whether the baseline's silence on a field means that the hub does not set it.
    is_remembered: bool,
    manifest: Manifest<'a>,
}

impl<'r, 'w, 'a> Reader<'r, 'w, 'a> {
    pub fn new(source: &'r dyn Source<'a>, evidence: &'r Evidence<'w, 'a>, is_remembered: bool) -> Self {
        Self { source, evidence, is_remembered, manifest: Manifest::default() }
    }

    pub fn read(mut self, versions: Versions<'_, 'a>) -> Manifest<'a> {
        let covered = self.value(&FieldPath::default(), self.evidence.schema.root(), versions, None);
        Manifest { covered: Some(covered.unwrap_or_else(Json::empty_map)), ..self.manifest }
    }

    /// The manifest's value, without defaults. `holder` is the written struct around it.
    fn value(
        &mut self,
        path: &FieldPath<'a>,
        node: Node<'_>,
        versions: Versions<'_, 'a>,
        holder: Option<&Json<'a>>,
    ) -> Option<Json<'a>> {
        let Some(written) = versions.written else {
            return versions.base.filter(|_| self.source.mention(path, versions) == Mention::Unknown).cloned();
        };
        let has_parts = written.is_container() && !written.is_empty();
        if has_parts && self.source.has_all_of(path, versions) {
            return node.meaning(written, holder);
        }
        // A digest of a whole subtree says nothing about its parts.
        let parts = Versions { base: versions.base.filter(|base| !is_coarse(base)), ..versions };
        let was_remembered = self.is_remembered;
        self.is_remembered &= parts.base.is_some() == versions.base.is_some();
        let hubs = match written {
            Json::Map(_) => self.map(path, node, written, parts),
            Json::List(items) if has_parts => self.list(path, node, items, parts, holder),
            _ => self.leaf(path, node, versions, holder, self.source.mention(path, versions)),
        };
        self.is_remembered = was_remembered;
        let hubs = hubs.filter(|hubs| !written.is_container() || !node.means_nothing(hubs, holder));
        if hubs.is_none() && !node.means_nothing(written, holder) {
            self.note_left_out(path, versions);
        }
        hubs
    }

    fn map(
        &mut self,
        path: &FieldPath<'a>,
        node: Node<'_>,
        written: &Json<'a>,
        versions: Versions<'_, 'a>,
    ) -> Option<Json<'a>> {
        let mut entries = Vec::new();
        let mut holder = written.clone();
        for key in written.keys_with(versions.base.unwrap_or(&Json::Null)) {
            let (there, child) = (path.key(key.clone()), versions.of_field(key));
            let hubs = match self.mention_by_alias(path, node, key, versions) {
                Some(mention) => self.leaf(&there, node.field(key), child, Some(&holder), mention),
                None => self.value(&there, node.field(key), child, Some(&holder)),
            };
            // The default of a NetworkPolicy's `policyTypes` depends on the hub's `egress`, not on a carried one.
            if hubs.is_none() && child.written.is_some_and(Json::is_list) {
                holder = holder.filtered(|other| other != key);
            }
            entries.extend(hubs.map(|hubs| (key.clone(), hubs)));
        }
        let is_meant_empty = || match self.source.mention(path, versions) {
            Mention::Set => true,
            Mention::Absent => false,
            Mention::Unknown => versions.base.is_some() || self.is_the_syncers(path, written),
        };
        (!entries.is_empty() || is_meant_empty()).then(|| Json::Map(entries.into()))
    }

    /// A manifest that has only `serviceAccount` sets `serviceAccountName` too, unless someone here has set that.
    fn mention_by_alias(
        &self,
        path: &FieldPath<'a>,
        node: Node<'_>,
        key: &str,
        versions: Versions<'_, 'a>,
    ) -> Option<Mention> {
        let (alias, field) = node.alias().filter(|(_, field)| *field == key)?;
        let own = versions.of_field(field);
        let aliased = Versions { written: own.written, ..versions.of_field(alias) };
        let is_by_alias = self.source.mention(&path.key(alias), aliased) == Mention::Set
            && self.source.mention(&path.key(field), own) == Mention::Absent;
        let ownership = &self.evidence.ownership;
        let is_local = || ownership.are_only_local(&ownership.in_the_write(&path.key(field)));
        is_by_alias.then(|| if is_local() { Mention::Unknown } else { Mention::Set })
    }

    fn list(
        &mut self,
        path: &FieldPath<'a>,
        node: Node<'_>,
        items: &[Json<'a>],
        versions: Versions<'_, 'a>,
        holder: Option<&Json<'a>>,
    ) -> Option<Json<'a>> {
        let base = Json::items_of(versions.base);
        let key = self.evidence.list_key(path, node, &[items, Json::items_of(versions.observed), base]);
        if key.is_none() && !self.evidence.ownership.in_the_write(path).are_split() {
            return self.leaf(path, node, versions, holder, self.source.mention(path, versions));
        }
        let mut hubs = Vec::new();
        for (index, (item, versions)) in items.iter().zip(versions.of_items(items, &key, node)).enumerate() {
            let there = path.item(index, item, &key);
            hubs.extend(if key.is_none() {
                // The items of a set, such as finalizers, have owners but no key.
                self.leaf(&there, node.item(), versions, None, self.source.mention(&there, versions))
            } else {
                // Whoever owns the key, the item cannot be known again without it.
                self.value(&there, node.item(), versions, None).map(|part| key.identify(&part, item))
            });
        }
        for (index, (item, versions)) in base.iter().zip(versions.of_items(base, &key, node)).enumerate() {
            if versions.written.is_none() {
                hubs.extend(self.value(&path.item(index, item, &key), node.item(), versions, None));
            }
        }
        (!hubs.is_empty()).then(|| Json::List(hubs.into()))
    }

    fn leaf(
        &mut self,
        path: &FieldPath<'a>,
        node: Node<'_>,
        versions: Versions<'_, 'a>,
        holder: Option<&Json<'a>>,
        mention: Mention,
    ) -> Option<Json<'a>> {
        let written = versions.written?;
        let meant = node.meaning(written, holder);
        match (mention, versions.base) {
            (Mention::Set, _) => meant,
            (Mention::Absent, _) => None,
            (Mention::Unknown, Some(base)) => {
                if !has_digest(base) && !node.is_same(Side::Hub, meant.as_ref(), Some(base)) {
                    self.note_carried(path, HubsValue::AsBefore(base.clone()));
                }
                Some(base.clone())
            }
            (Mention::Unknown, None) if self.is_the_syncers(path, written) => meant,
            (Mention::Unknown, None) => {
                let was_unknown = self.evidence.baseline.as_ref().is_some_and(|old| old.has_unknown(path));
                if (!self.is_remembered || was_unknown)
                    && self.evidence.ownership.origin(path, Some(written)) == Origin::Local
                {
                    self.manifest.unknown.insert(path.fingerprint());
                }
                None
            }
        }
    }

    fn is_the_syncers(&self, path: &FieldPath<'a>, value: &Json<'a>) -> bool {
        self.evidence.ownership.origin(path, Some(value)) == Origin::Hub
    }

    /// For a written value that the manifest lacks.
    fn note_left_out(&mut self, path: &FieldPath<'a>, versions: Versions<'_, 'a>) {
        if versions.observed.is_none()
            || (versions.written != versions.observed && !versions.observed.is_some_and(Json::is_container))
        {
            self.manifest.filled_in.insert(path.fingerprint());
        } else if !path.is_key_of_item() {
            self.note_carried(path, if versions.base.is_some() { HubsValue::Withdrawn } else { HubsValue::NeverSent });
        }
    }

    fn note_carried(&mut self, path: &FieldPath<'a>, hubs: HubsValue<'a>) {
        // What a whole write copies from the stored object, it means to keep.
        if self.evidence.style != Style::Update && !path.goes_by_position() {
            self.manifest.toward_carried.extend(path.outward().map(FieldPath::fingerprint));
            self.manifest.carried.insert(path.fingerprint(), Carried { path: path.clone(), hubs });
        }
    }
}

impl<'a> Versions<'_, 'a> {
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

impl<'v, 'a> Versions<'v, 'a> {
    fn all(self) -> [Option<&'v Json<'a>>; 5] {
        [self.written, self.observed, self.base, self.last_applied, self.replaced]
    }
}
