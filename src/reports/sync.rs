//! What a syncer's update keeps and overwrites, as far as the report does not say so already.

use std::cell::OnceCell;

use super::Review;
use super::edits::{Edit, Keep, MAX_KEPT, MAX_OVERWRITTEN, Overwrite};
use super::listed::{field_path, overlap, still_differs};
use crate::object::{FieldPath, Fingerprint, Object, REPLICAS};
use crate::policy::{KEPT_BY_A_HOLD, KeptField, SeenValue};
use crate::retain::evidence::{Evidence, StoredObject};
use crate::retain::merge::draft::Kept;
use crate::retain::ownership::Facts;
use crate::retain::ownership::strip::Stripping;
use crate::retain::ownership::style::Style;
use crate::retain::plan::Plan;
use crate::retain::review::outcome::Outcome;
use crate::retain::rule::decide::Origin;
use crate::retain::rule::guard;
use crate::retain::write::Write;

/// What the API server stores after the review.
#[derive(Clone, Copy, PartialEq)]
pub enum Landing {
    AsReviewed,
    /// In audit mode.
    AsWritten,
    /// A hold stops the write.
    Nothing,
}

impl Landing {
    pub fn object<'o, 'a>(self, write: Write<'o, 'a>, outcome: &'o Outcome<'a>) -> &'o Object<'a> {
        match self {
            Self::AsReviewed => &outcome.result,
            Self::AsWritten => write.desired,
            Self::Nothing => write.observed,
        }
    }
}

/// `removals` are the fields that this replica saw someone remove, with no rule to keep that.
pub fn after_sync<'a>(
    review: Review<'_, 'a>,
    outcome: &Outcome<'a>,
    landing: Landing,
    removals: &[String],
) -> Vec<Edit> {
    let landed = landing.object(review.write, outcome);
    let mut sync = Sync { review, outcome, landing, landed, facts: OnceCell::new(), edits: Vec::new() };
    if outcome.style == Style::Housekeeping {
        sync.note_takeover();
        return sync.edits;
    }
    let kept = sync.note_kept();
    sync.note_overwritten(removals);
    sync.note_ended(&kept);
    sync.edits
}

struct Sync<'s, 'a> {
    review: Review<'s, 'a>,
    outcome: &'s Outcome<'a>,
    landing: Landing,
    landed: &'s Object<'a>,
    /// Those of the stored object. A sync whose report is current never needs them.
    facts: OnceCell<Facts<'s, 'a>>,
    edits: Vec<Edit>,
}

/// The paths that the review keeps, as far as a report has room.
struct KeptPaths {
    paths: Vec<String>,
    are_all: bool,
}

impl<'s, 'a> Sync<'s, 'a> {
    fn facts(&self) -> &Facts<'s, 'a> {
        self.facts.get_or_init(|| Facts::of_stored(self.review.write.observed, &self.review.context.settings.syncers))
    }

    fn changes(&self, path: &FieldPath<'a>) -> bool {
        path.find(&self.landed.body) != path.find(&self.review.write.observed.body)
    }

    fn is_autoscaled(&self, path: &FieldPath<'a>) -> bool {
        path.is(REPLICAS) && self.facts().is_autoscaled()
    }

    /// A mode such as `Always` also keeps what the API server filled in, such as a `clusterIP`. That is no local change.
    fn is_a_users_local_change(&self, kept: &Kept<'a>) -> bool {
        let origin = || kept.origin.unwrap_or_else(|| self.facts().origin(&kept.path, kept.value.as_ref()));
        !kept.rule.is_builtin() && origin() == Origin::Local && !self.is_autoscaled(&kept.path)
    }

    fn is_held_back(&self, kept: &Kept<'a>) -> bool {
        let marks = &self.outcome.held_back_before;
        // Under a hold the baseline does not learn of a new conflict, and so nor do `status` and `release`.
        let is_new = kept.is_held_back() && self.landing != Landing::Nothing;
        is_new || (!marks.is_empty() && kept.path.outward().any(|one| marks.contains(&one.fingerprint())))
    }

    fn note_kept(&mut self) -> KeptPaths {
        let Outcome { kept, carried, reverted, .. } = self.outcome;
        let stays = |kept: &&Kept<'a>| self.landing != Landing::AsWritten || !self.changes(&kept.path);
        let by_rules = kept.iter().chain(carried).filter(|kept| self.is_a_users_local_change(kept)).filter(stays);
        let by_rules = by_rules.map(|kept| (&kept.path, kept.rule.name(), self.is_held_back(kept)));
        let by_hold = reverted.iter().filter(|one| self.landing == Landing::Nothing && !self.is_autoscaled(&one.path));
        let mut all: Vec<_> = by_rules.chain(by_hold.map(|one| (&one.path, KEPT_BY_A_HOLD, false))).collect();
        all.sort_by_key(|(_, _, is_held_back)| !is_held_back);

        let mut kept = KeptPaths { paths: Vec::new(), are_all: all.len() <= MAX_KEPT };
        for (path, rule, is_held_back) in all.into_iter().take(MAX_KEPT) {
            let text = path.to_string();
            // A removed and an added item with no key may have one index.
            if !kept.paths.contains(&text) {
                self.keep(path, &text, rule, is_held_back);
                kept.paths.push(text);
            }
        }
        let report = self.review.report;
        if report.truncated == kept.are_all && report.overwritten.len() < MAX_OVERWRITTEN {
            self.edits.push(Edit::Truncate(!kept.are_all));
        }
        kept
    }

    fn keep(&mut self, path: &FieldPath<'a>, text: &str, rule: &str, is_held_back: bool) {
        let listed = &self.review.report.kept;
        let own = listed.iter().find(|entry| entry.path == text);
        let was_held_back = own.is_some_and(|entry| entry.held_back);
        if own.is_some_and(|entry| entry.rule == rule) && was_held_back == is_held_back {
            return;
        }
        // When the hub changes a list that has no key, the entries of its items become one for the whole list.
        let earlier =
            own.or_else(|| listed.iter().filter(|one| overlap(&one.path, text)).min_by_key(|one| one.since.0));
        let now = self.review.now;
        let first_seen = || {
            let digest = self.review.digest_at(text, self.review.write.observed);
            SeenValue::new(digest, now, earlier.and_then(|entry| entry.user.clone()))
        };
        // Whoever owns the list around a removed item need not have removed it.
        let last_write = || path.find(&self.review.write.observed.body).and_then(|_| self.facts().author(path)?.time);
        let keep = Keep {
            rule: rule.to_owned(),
            held_back: (was_held_back != is_held_back).then_some(is_held_back),
            seen: Vec::from_iter(own.is_none().then(first_seen)),
            since: earlier.map(|entry| entry.since.0).or_else(last_write).map_or(now, |since| since.min(now)),
        };
        self.edits.push(Edit::Keep(text.to_owned(), keep));
    }

    fn note_overwritten(&mut self, removals: &[String]) {
        let Outcome { kept, audited, reverted, .. } = self.outcome;
        if self.landing == Landing::Nothing {
            return;
        }
        let not_enforced = if self.landing == Landing::AsWritten { &kept[..] } else { &[] };
        for kept in not_enforced.iter().chain(audited) {
            if self.edits.len() < MAX_KEPT && self.is_a_users_local_change(kept) && self.changes(&kept.path) {
                self.overwrite(&kept.path, kept.path.to_string(), Some(kept.rule.name()));
            }
        }
        for reverted in reverted.iter().take(MAX_OVERWRITTEN + 1) {
            self.overwrite(&reverted.path, reverted.path.to_string(), None);
        }
        for (text, path) in removals.iter().filter_map(|text| Some((text, field_path(text)?))) {
            if path.find(&self.review.write.observed.body).is_none() && self.changes(&path) {
                self.overwrite(&path, text.clone(), None);
            }
        }
    }

    /// Flux takes over kubectl's fields in a patch of its own. In the apply that follows they no longer look local.
    fn note_takeover(&mut self) {
        let Review { write, context, .. } = self.review;
        let facts = Facts::of_write(write, &context.settings.syncers);
        if self.landing == Landing::Nothing || !facts.is_taken_over() || facts.was_never_synced() {
            return;
        }
        let [reviewed, landed] =
            [&self.outcome.result, self.landed].map(|object| Facts::of_stored(object, &context.settings.syncers));
        let is_local_in = |facts: &Facts<'_, 'a>, path| facts.is_local_manager_among(&facts.owners(path));
        let taken = facts.strip(&write.desired.body, Stripping::TakenOver).removed;
        for (path, _) in taken.iter().take(MAX_KEPT) {
            if !facts.is_a_local_change(path, Style::Apply) || is_local_in(&landed, path) {
                continue;
            }
            let text = path.to_string();
            let entry = self.review.report.kept.iter().find(|entry| overlap(&entry.path, &text));
            // In audit mode a built-in rule would have kept it, as with a restart stamp, unless the report lists it.
            if entry.is_some() || !is_local_in(&reviewed, path) {
                self.overwrite(path, text, entry.filter(|_| is_local_in(&reviewed, path)).map(|one| &*one.rule));
                self.edits.extend(entry.map(|entry| Edit::End(entry.path.clone())));
            }
        }
    }

    fn overwrite(&mut self, path: &FieldPath<'a>, text: String, rule: Option<&str>) {
        let is_noted = self.edits.iter().any(|edit| matches!(edit, Edit::Overwrite(other, _) if overlap(other, &text)));
        if is_noted || self.is_autoscaled(path) || path.outward().any(guard::is_beyond_the_annotation) {
            return;
        }
        // A label does not move the generation, so the time of the local edit counts too.
        let observed = self.review.write.observed;
        let generation = observed.body.at(&["metadata", "generation"]).map(ToString::to_string);
        let version = generation.as_deref().unwrap_or(observed.metadata("resourceVersion"));
        let edited = self.facts().last_write(path).map(|time| time.to_string()).unwrap_or_default();
        let entry = self.review.report.kept.iter().find(|entry| overlap(&entry.path, &text));
        let overwrite = Overwrite {
            user: entry.and_then(|entry| entry.user.clone()),
            rule: rule.map(str::to_owned),
            digest: self.review.digest_at(&text, observed),
            occasion: Fingerprint::EMPTY.then(version).then(&edited),
        };
        self.edits.push(Edit::Overwrite(text, overwrite));
    }

    /// Ends the entries that the review did not keep, unless the write left them alone. An apply or a patch carries a
    /// local value along, and a mode such as `Always` then has nothing to decide.
    fn note_ended(&mut self, kept: &KeptPaths) {
        let stored = OnceCell::new();
        let (landed, context) = (self.landed, self.review.context);
        let may_leave_alone = self.outcome.style != Style::Update || self.review.is_on_hold || !kept.are_all;
        for entry in self.review.report.kept.iter().filter(|entry| !kept.paths.contains(&entry.path)) {
            let is_replaced = kept.paths.iter().any(|path| overlap(path, &entry.path));
            let stays = |path: FieldPath<'a>| {
                let stored = &stored.get_or_init(|| StoredObject::new(landed, context)).evidence;
                !self.changes(&path) && still_differs(entry, &path, stored) && self.is_covered(entry, &path, stored)
            };
            if is_replaced || !may_leave_alone || !field_path(&entry.path).is_some_and(stays) {
                self.edits.push(Edit::End(entry.path.clone()));
            }
        }
    }

    /// Whether the rule that an entry names still covers its field.
    fn is_covered(&self, entry: &KeptField, path: &FieldPath<'a>, stored: &Evidence<'_, 'a>) -> bool {
        if entry.rule == KEPT_BY_A_HOLD {
            return self.review.is_on_hold;
        }
        let plan = Plan::new(stored);
        let body = Some(&self.landed.body).filter(|body| path.find(body).is_some());
        let Some(body) = body.or(stored.baseline.as_ref().map(|baseline| &baseline.hub)) else { return false };
        let mut rules = plan.rules_in_scope(self.review.write).filter(|named| named.id.name() == entry.rule);
        rules.any(|named| {
            let selected = stored.context.effort.spend_on(|budget| named.rule.path.select(body, body, budget));
            plan.why_off(&named.id).is_none() && selected.is_ok_and(|selected| selected.reaches(path, body))
        })
    }
}
