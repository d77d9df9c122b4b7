//! Whether a merge is valid is for the API server to say. This says what to ask it, and takes in the answers.
//!
//! A review that needs a check ends with a [`Check`]. The caller tries it as a dry-run update, and
//! reviews the write once more with the result.

use std::collections::BTreeMap;

use aws_lc_rs::digest;
use jiff::Timestamp;

use super::units::KeptFields;
use crate::object::{FieldPath, Fingerprint, Json, Object, RESOURCE_VERSION, SET_BY_THE_SERVER};
use crate::retain::merge::draft::{Draft, Kept};
use crate::retain::ownership::Facts;
use crate::retain::ownership::settle::Settling;
use crate::retain::rule::RuleId;
use crate::retain::rule::decide::Origin;
use crate::retain::rule::settings::Settings;
use crate::retain::write::content::changes_content;
use crate::retain::write::marks::BASELINE;
use crate::schema::Schema;

/// A denial has no room for more.
const MAX_NAMED_PATHS: usize = 20;
/// Each filled-in field costs a copy of the lists around it.
const MAX_FILLED_IN: usize = 100;

/// A merge that is yet to be tried. It borrows nothing, so it can wait for the API server on any thread.
#[derive(Debug)]
pub struct Check {
    pub merged: String,
    without_local: String,
    pub stored: String,
    kept: KeptFields,
    /// The same for each retry of one write.
    pub id: CheckId,
    /// The first kept fields, for a denial.
    pub paths: Vec<String>,
    /// Whether the write may succeed and still leave the stored object as it is.
    pub may_store_nothing: bool,
    /// When a sync last changed the stored object.
    pub synced_at: Option<Timestamp>,
}

impl Check {
    /// The merge as text, with the hub's value for each unit that gives way.
    pub fn undone(&self, mut gives_way: impl FnMut(Fingerprint) -> bool) -> String {
        let [merged, without_local, stored] =
            [&self.merged, &self.without_local, &self.stored].map(|text| Json::parse(text).unwrap_or_default());
        let schema = Schema::of(&Object::new(&stored), &Object::new(&without_local));
        self.kept.undo(&schema, &merged, &without_local, &mut |unit| gives_way(unit.id)).to_string()
    }

    /// The memory that it holds, with one more copy of the object for a dry run.
    pub fn bytes(&self) -> usize {
        2 * self.merged.len() + self.without_local.len() + self.stored.len()
    }
}

/// A digest of the merge and of the stored object, without `status` and what the API server sets.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct CheckId(Vec<u8>);

/// The kept values that give way, each with the API server's reason. A Secret's has none.
pub type Losers = BTreeMap<Fingerprint, Option<String>>;

/// What the dry runs showed.
#[derive(Clone, Debug, PartialEq)]
pub enum Checked {
    Valid,
    GiveWay(Losers),
    /// The hub's manifest is refused by itself. That is for the syncer to hear, and no kept value is to blame.
    ManifestRefused,
    /// The stored object is refused too, as by an admission policy that exempts the syncer and not our account. These
    /// values give way if the syncer's own write turns out to be refused.
    Inconclusive(Losers),
}

/// Whether a review's result has yet to be checked.
#[derive(Debug)]
pub enum Validity {
    /// It needs no check, or has had one.
    NeedsNoCheck,
    /// It needs one, but the webhook is set up without them.
    Unchecked,
    ToCheck(Box<Check>),
}

/// The hub's manifest and the stored object that a merge was made from.
pub struct Trial<'t, 'w, 'a> {
    pub facts: &'t Facts<'w, 'a>,
    pub without_local: &'t Json<'a>,
    /// A rule with `keep: Never` that has changed the write itself.
    pub cut_by: Option<&'t RuleId>,
}

impl<'a> Trial<'_, '_, 'a> {
    /// A merge needs a check if a user's rule has kept or cut something and the stored object would change.
    pub fn validity(
        &self,
        Settling { result, observed, .. }: Settling<'_, 'a>,
        kept: &[Kept<'a>],
        settings: &Settings,
    ) -> Validity {
        let is_the_syncers_own = self.cut_by.is_none() && kept.iter().all(|kept| kept.rule.is_builtin());
        if is_the_syncers_own || !changes_content(result, observed) {
            Validity::NeedsNoCheck
        } else if settings.skips_checks {
            Validity::Unchecked
        } else {
            Validity::ToCheck(Box::new(self.check(result, kept)))
        }
    }

    fn check(&self, merged: &Json<'a>, kept: &[Kept<'a>]) -> Check {
        let paths = || kept.iter().filter(|kept| !kept.rule.is_builtin()).map(|kept| &kept.path);
        let stored = &self.facts.write.observed.body;
        let mut id = digest::Context::new(&digest::SHA256);
        id.update(self.facts.write.observed.metadata("uid").as_bytes());
        for version in [merged, self.without_local, stored] {
            id.update(content_of(version).to_string().as_bytes());
        }
        Check {
            // A manifest that `explain` is given has no version, and a custom resource cannot be updated without one.
            merged: merged.with(RESOURCE_VERSION, stored.at(RESOURCE_VERSION).cloned()).to_string(),
            without_local: self.without_local.to_string(),
            stored: stored.to_string(),
            kept: KeptFields::at(paths()),
            id: CheckId(id.finish().as_ref().to_vec()),
            paths: paths().take(MAX_NAMED_PATHS).map(ToString::to_string).collect(),
            may_store_nothing: only_lacks_what_is_filled_in(merged, self.facts),
            synced_at: self.facts.last_reviewed_sync(),
        }
    }

    /// Puts the hub's values back where etcd could not store the merge, and where the API server has refused it.
    pub fn give_way(&self, draft: &mut Draft<'a>, checked: Option<&Checked>) {
        self.fit_into_etcd(draft);
        let Some(Checked::GiveWay(losers)) = checked else { return };
        let by_users = draft.findings.kept.iter().filter(|kept| !kept.rule.is_builtin());
        self.give_way_among(&KeptFields::at(by_users.map(|kept| &kept.path)), draft, |unit| {
            Some(match losers.get(&unit)? {
                Some(reason) => format!("the API server refuses it ({reason})"),
                None => "the API server refuses it".into(),
            })
        });
    }

    /// `why` gives the reason for each unit that is to give way.
    pub(super) fn give_way_among(
        &self,
        kept: &KeptFields,
        draft: &mut Draft<'a>,
        why: impl Fn(Fingerprint) -> Option<String>,
    ) {
        let mut lost = Vec::new();
        let body = kept.undo(&self.facts.schema, &draft.body, self.without_local, &mut |unit| {
            why(unit.id).map(|why| lost.push((unit.path.clone(), why))).is_some()
        });
        draft.give_way_at(lost, body);
    }
}

/// Whether a write only lacks what the API server fills in again, such as a Service's `clusterIP` and node ports.
pub fn only_lacks_what_is_filled_in<'a>(result: &Json<'a>, facts: &Facts<'_, 'a>) -> bool {
    let observed = &facts.write.observed.body;
    let changes = facts.diff(&FieldPath::default(), Some(observed), Some(result));
    let lacking = changes.into_iter().filter(|change| change.is_removal() && change.path.is_within(&["spec"]));
    let unowned =
        lacking.take(MAX_FILLED_IN).filter(|one| facts.origin(&one.path, one.was.as_ref()) == Origin::Unowned);
    !changes_content(&unowned.fold(result.clone(), |body, change| change.path.set(&body, change.was)), observed)
}

/// The baseline is left out too, so that the check of Flux's dry run also serves its apply.
fn content_of<'a>(object: &Json<'a>) -> Json<'a> {
    let metadata = object.get("metadata").map(|metadata| metadata.filtered(|key| !SET_BY_THE_SERVER.contains(&key)));
    object.with(&["status"], None).with(&["metadata"], metadata).with_annotation(BASELINE, None)
}
