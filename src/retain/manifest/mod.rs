//! The hub's manifest, worked out once: the write without what it only carries along from the stored object.
//!
//! Each way of writing has a file that says whether the manifest has a field. After this step nothing asks how the
//! syncer wrote.

mod apply;
mod patch;
mod reader;
mod style;
mod update;

use std::collections::{BTreeSet, HashMap, HashSet};

pub use self::patch::{last_applied, parse_last_applied};
use self::reader::Reader;
pub use self::style::Style;
use super::baseline::project;
use super::evidence::Evidence;
use super::ownership::Heard;
use super::rule::Named;
use crate::object::{Budget, Exhausted, FieldPath, Fingerprint, Json};
use crate::schema::Node;

/// What a write says about one field of the hub's manifest.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Mention {
    /// The manifest has the written value.
    Set,
    Absent,
    /// The write does not tell, so the baseline keeps what it had.
    Unknown,
}

/// One field in each version of the object.
#[derive(Clone, Copy)]
struct Versions<'v, 'a> {
    written: Option<&'v Json<'a>>,
    observed: Option<&'v Json<'a>>,
    base: Option<&'v Json<'a>>,
    last_applied: Option<&'v Json<'a>>,
    /// The last-applied manifest that this write replaces.
    replaced: Option<&'v Json<'a>>,
}

/// One way of writing.
trait Source<'a> {
    fn mention(&self, path: &FieldPath<'a>, versions: Versions<'_, 'a>) -> Mention;

    /// Whether the manifest has all of a map or a list, so that nobody need look inside.
    fn has_all_of(&self, path: &FieldPath<'a>, versions: Versions<'_, 'a>) -> bool;
}

/// What a write can tell about the hub.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum News {
    /// It is housekeeping, or there is no write.
    #[default]
    Nothing,
    NextManifest,
    /// The syncer's first manifest for an object that someone else made.
    Adoption,
}

#[derive(Default)]
pub struct Manifest<'a> {
    pub news: News,
    /// The covered part without defaults, which is the next baseline. `None` if the rules' paths cost too much.
    pub covered: Option<Json<'a>>,
    /// Fields that were changed here before any baseline had them, so that the hub's value is not known.
    pub unknown: BTreeSet<Fingerprint>,
    /// The covered values that an apply or a patch only carries along.
    pub carried: HashMap<Fingerprint, Carried<'a>>,
    /// Those fields and all that lead to them.
    pub toward_carried: HashSet<Fingerprint>,
    /// Values that a CRD's defaults or an earlier webhook put into this write.
    filled_in: HashSet<Fingerprint>,
}

pub struct Carried<'a> {
    pub path: FieldPath<'a>,
    pub hubs: HubsValue<'a>,
}

/// What the manifest has in place of a carried value.
#[derive(PartialEq)]
pub enum HubsValue<'a> {
    NeverSent,
    /// An apply leaves a field that its manifest has dropped, if someone else owns it too.
    Withdrawn,
    AsBefore(Json<'a>),
}

impl<'a> Manifest<'a> {
    pub fn of(
        written: &Json<'a>,
        covering: &[Named<'_>],
        evidence: &Evidence<'_, 'a>,
        budget: &Budget,
    ) -> Result<Self, Exhausted> {
        let manifest = match evidence.style {
            Style::Housekeeping => return Ok(Self::default()),
            _ if covering.is_empty() => return Ok(Self { news: news(evidence), ..Self::default() }),
            Style::Update => Self::read(&update::Update::new(evidence), written, covering, evidence, budget)?,
            Style::Apply => Self::read(&apply::Apply::new(evidence), written, covering, evidence, budget)?,
            Style::Patch => Self::read(&patch::Patch::new(evidence), written, covering, evidence, budget)?,
        };
        Ok(Self { news: news(evidence), ..manifest })
    }

    /// For a write on which the rules' paths cost too much.
    pub fn unreadable() -> Self {
        Self { news: News::NextManifest, ..Self::default() }
    }

    /// For a stored object: what the syncer owns in it.
    pub fn from_ownership(
        covering: &[Named<'_>],
        evidence: &Evidence<'_, 'a>,
        budget: &Budget,
    ) -> Result<Self, Exhausted> {
        Self::read(&patch::Patch::new(evidence), &evidence.write.observed.body, covering, evidence, budget)
    }

    fn read(
        source: &dyn Source<'a>,
        written: &Json<'a>,
        covering: &[Named<'_>],
        evidence: &Evidence<'_, 'a>,
        budget: &Budget,
    ) -> Result<Self, Exhausted> {
        let rules = || covering.iter().map(|named| named.rule);
        let old = evidence.baseline.as_ref();
        let written = project(written, rules(), evidence, budget)?;
        // What the old baseline has beyond today's rules must not outlive its rule.
        let base = old.map(|old| project(&old.hub, rules(), evidence, budget)).transpose()?;
        let last_applied = last_applied(evidence);
        let replaced = last_applied.as_ref().and_then(|_| patch::replaced_manifest(evidence.write));
        let versions = Versions {
            written: Some(&written),
            observed: Some(&evidence.write.observed.body),
            base: base.as_ref(),
            last_applied: last_applied.as_ref(),
            replaced: replaced.as_ref(),
        };
        let is_remembered = old.is_some_and(|old| rules().all(|rule| old.was_written_for(rule)));
        Ok(Reader::new(source, evidence, is_remembered).read(versions))
    }

    /// What the manifest has of a written value, in the baseline's form.
    pub fn part_of(
        &self,
        path: &FieldPath<'a>,
        node: Node<'_>,
        value: &Json<'a>,
        holder: Option<&Json<'a>>,
    ) -> Option<Json<'a>> {
        node.meaning(&self.without_filled_in(path, value)?, holder)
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

    /// Whether the write has this field only because the stored object has it.
    pub fn carries(&self, path: &FieldPath<'a>) -> bool {
        !self.carried.is_empty() && path.outward().any(|around| self.carried.contains_key(&around.fingerprint()))
    }
}

/// How much of the hub's manifest the baseline has after this write.
pub fn heard(evidence: &Evidence<'_, '_>) -> Heard {
    let write = evidence.write;
    match evidence.style {
        Style::Housekeeping => evidence.ownership.heard(),
        Style::Patch if patch::last_applied_text(evidence).is_none() => Heard::Part,
        // Helm names its manager when it creates an object, and goes on with patches. Karmada names none.
        Style::Update if write.is_creation() && write.field_manager.is_some() => Heard::Part,
        Style::Update | Style::Apply | Style::Patch => Heard::All,
    }
}

fn news(evidence: &Evidence<'_, '_>) -> News {
    let is_adoption = match &evidence.baseline {
        Some(baseline) => baseline.awaits_adoption,
        None => evidence.ownership.is_someone_elses(),
    };
    if is_adoption { News::Adoption } else { News::NextManifest }
}
