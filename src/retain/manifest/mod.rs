//! The hub's manifest, worked out once: the write without what it only carries along from the stored object.
//!
//! Each way of writing has a file that says whether the manifest has a field. After this step the merge does not
//! ask how the syncer wrote.

mod apply;
mod patch;
mod update;
mod walk;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use self::walk::ManifestWalk;
use crate::object::{Budget, Exhausted, FieldPath, Fingerprint, Json};
use crate::retain::baseline::Baseline;
use crate::retain::baseline::projection::project;
use crate::retain::evidence::{Evidence, StoredObject};
use crate::retain::ownership::Facts;
use crate::retain::ownership::style::Style;
use crate::retain::rule::Named;
use crate::schema::Node;

/// What a write says about one field of the hub's manifest.
#[derive(Clone, Copy, Debug, PartialEq)]
enum InManifest {
    /// The manifest has the written value.
    Set,
    Absent,
    /// The write does not tell, so the baseline keeps what it had.
    Unknown,
}

/// One field in each version of the object.
#[derive(Clone, Copy)]
struct FieldVersions<'v, 'a> {
    written: Option<&'v Json<'a>>,
    observed: Option<&'v Json<'a>>,
    base: Option<&'v Json<'a>>,
    last_applied: Option<&'v Json<'a>>,
    /// The last-applied manifest that this write replaces.
    replaced: Option<&'v Json<'a>>,
}

/// Reads the manifest out of one way of writing.
trait Source<'a> {
    fn in_manifest(&self, path: &FieldPath<'a>, versions: FieldVersions<'_, 'a>) -> InManifest;

    /// Whether the manifest has all of this map or list, so that the walk need not look inside.
    fn has_all_of(&self, path: &FieldPath<'a>, versions: FieldVersions<'_, 'a>) -> bool;
}

/// Whether a write carries a manifest, and whether that is the syncer's first.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum SyncKind {
    /// The write only changes finalizers, ownership or the like, or there is no write.
    #[default]
    NoManifest,
    NextManifest,
    /// The syncer's first manifest for an object that someone else made.
    Adoption,
}

#[derive(Default)]
pub struct Manifest<'a> {
    pub sync_kind: SyncKind,
    /// The covered part without defaults, which is the next baseline. `None` if the rules' paths cost too much.
    pub covered: Option<Json<'a>>,
    /// Fields that were changed here before any baseline had them, so that the hub's value is not known.
    pub unknown: BTreeSet<Fingerprint>,
    /// Fields of structs that are in an apply although nobody owns them, as a CRD's defaults are.
    defaults: BTreeSet<Fingerprint>,
    /// The covered values that are in the write only because an apply or a patch starts from the stored object.
    pub carried: HashMap<Fingerprint, Carried<'a>>,
    /// Those fields and all that lead to them.
    pub carried_and_ancestors: HashSet<Fingerprint>,
    /// Values that a CRD's defaults or an earlier webhook put into this write.
    filled_in: HashSet<Fingerprint>,
}

pub struct Carried<'a> {
    pub path: FieldPath<'a>,
    pub hub_value: OnTheHub<'a>,
}

/// What the manifest has in place of a carried value.
#[derive(PartialEq)]
pub enum OnTheHub<'a> {
    NeverSent,
    /// The manifest has dropped the field. An apply leaves such a field in place if someone else owns it too.
    Withdrawn,
    AsBefore(Json<'a>),
}

impl<'a> Manifest<'a> {
    /// `written` is the write's body, and `covering` are the rules that the next baseline is for.
    pub fn of(written: &Json<'a>, covering: &[Named<'_>], evidence: &Evidence<'_, 'a>) -> Self {
        let facts = &evidence.facts;
        let source: &dyn Source<'a> = match facts.style {
            Style::Housekeeping | Style::Stored => return Self::default(),
            _ if covering.is_empty() => return Self { sync_kind: sync_kind(evidence), ..Self::default() },
            Style::Update => &update::Update::new(facts),
            Style::Apply => &apply::Apply::new(facts),
            Style::Patch => &patch::Patch::new(facts),
        };
        match evidence.context.effort.spend_on(|budget| Self::read(source, written, covering, evidence, budget)) {
            Ok(manifest) => Self { sync_kind: sync_kind(evidence), ..manifest },
            Err(Exhausted) => Self { sync_kind: SyncKind::NextManifest, ..Self::default() },
        }
    }

    /// What the syncer owns in a stored object. `None` if the rules' paths cost too much.
    pub fn from_ownership(covering: &[Named<'_>], stored: &StoredObject<'_, 'a>) -> Option<Self> {
        let (evidence, source) = (&stored.evidence, &patch::Patch::new(&stored.evidence.facts));
        if let Some(manifest) = evidence.facts.previous_manifest() {
            return Some(Self {
                covered: Some(Baseline::of_manifest(&manifest, covering, &evidence.facts)?.hub),
                ..Self::default()
            });
        }
        evidence
            .context
            .effort
            .spend_on(|budget| Self::read(source, &stored.object.body, covering, evidence, budget))
            .ok()
    }

    fn read(
        source: &dyn Source<'a>,
        written: &Json<'a>,
        covering: &[Named<'_>],
        evidence: &Evidence<'_, 'a>,
        budget: &Budget,
    ) -> Result<Self, Exhausted> {
        let rules = || covering.iter().map(|named| named.rule);
        let (facts, old) = (&evidence.facts, evidence.baseline.as_ref());
        let written = project(written, rules(), facts, budget)?;
        // If a rule was narrowed, the next baseline must not inherit what only the wider rule covered.
        let base = old.map(|old| project(&old.hub, rules(), facts, budget)).transpose()?;
        let last_applied = facts.last_applied();
        let replaced = last_applied.as_ref().and_then(|_| facts.replaced_last_applied());
        let versions = FieldVersions {
            written: Some(&written),
            observed: Some(&facts.write.observed.body),
            base: base.as_ref(),
            last_applied: last_applied.as_ref(),
            replaced: replaced.as_ref(),
        };
        let is_covered_by_baseline = old.is_some_and(|old| rules().all(|rule| old.was_written_for(rule)));
        Ok(ManifestWalk::new(source, evidence, is_covered_by_baseline).read(versions))
    }

    /// `annotations` are the hub's keep and skip annotations, with their values.
    pub fn as_baseline(&self, covering: &[Named<'_>], annotations: &[(&str, &str)]) -> Option<Baseline<'a>> {
        let mut baseline = Baseline::new(self.covered.clone()?, covering, annotations);
        (baseline.unknown, baseline.defaults) = (self.unknown.clone(), Some(self.defaults.clone()));
        Some(baseline)
    }

    /// A written value as the baseline would store it: without defaults, and without what other webhooks filled in.
    pub fn part_of(
        &self,
        path: &FieldPath<'a>,
        node: Node<'_>,
        value: &Json<'a>,
        parent: Option<&Json<'a>>,
    ) -> Option<Json<'a>> {
        node.normalized(&self.without_filled_in(path, value)?, parent)
    }

    fn without_filled_in(&self, path: &FieldPath<'a>, value: &Json<'a>) -> Option<Json<'a>> {
        match value {
            _ if self.filled_in.is_empty() => Some(value.clone()),
            _ if self.filled_in.contains(&path.fingerprint()) => None,
            Json::Map(entries) => {
                let rest = entries.iter().filter_map(|(key, child)| {
                    Some((key.clone(), self.without_filled_in(&path.key(key.clone()), child)?))
                });
                Some(Json::Map(rest.collect()))
            }
            _ => Some(value.clone()),
        }
    }

    /// The atomic values in which a patch carries a local part along. A patch that changes one entry of a
    /// `nodeSelector` comes to own all of it, and the local entry would then look like the hub's.
    pub fn atomic_values_taken_along(&self, facts: &Facts<'_, 'a>) -> Vec<FieldPath<'a>> {
        let taken = self.carried.values().filter_map(|Carried { path, .. }| {
            let before = facts.owners(path);
            let is_taken = before.are_atomic()
                && facts.are_only_local(&before)
                && facts.is_syncer_among(&facts.owners_in_write(path));
            is_taken.then(|| before.owned_path(path))
        });
        taken.map(|path| (path.fingerprint(), path)).collect::<BTreeMap<_, _>>().into_values().collect()
    }

    /// Whether the write has this field only because the stored object has it.
    pub fn carries(&self, path: &FieldPath<'a>) -> bool {
        !self.carried.is_empty() && path.outward().any(|around| self.carried.contains_key(&around.fingerprint()))
    }
}

fn sync_kind(evidence: &Evidence<'_, '_>) -> SyncKind {
    let is_adoption = match &evidence.baseline {
        Some(baseline) => baseline.awaits_adoption,
        None => evidence.facts.was_never_synced(),
    };
    if is_adoption { SyncKind::Adoption } else { SyncKind::NextManifest }
}
