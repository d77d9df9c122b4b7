//! The diff: what is kept and by which rule, what lands and why, and what is lost.

use std::collections::HashSet;
use std::io::{self, Write};

use super::Explained;
use crate::cli::terminal::{BAD, BOLD, DIM, DiffLines, GOOD, NOTE, no_policy_for, plain, write_difference};
use crate::object::{ANNOTATIONS, Change, MANAGED_FIELDS, Object};
use crate::retain::merge::draft::Kept;
use crate::retain::review::outcome::Outcome;
use crate::retain::review::reverted::Remedy;
use crate::retain::rule::policy::Policies;
use crate::retain::rule::settings::Settings;
use crate::retain::write::karmada::MANAGED_ANNOTATIONS;
use crate::retain::write::marks::{BASELINE, KEEP};
use crate::telemetry::report::object_name;

pub struct Output<'s> {
    pub settings: &'s Settings,
    pub policies: &'s Policies,
    /// If not, a policy that the user may not read could keep what seems to be lost.
    pub has_all_policies: bool,
    pub field_manager: Option<&'s str>,
}

impl Output<'_> {
    pub fn tell(&self, explained: &Explained<'_, '_>, out: &mut impl Write) -> io::Result<()> {
        let object = explained.observed.unwrap_or(explained.desired);
        writeln!(out, "{BOLD}{}{BOLD:#}", object_name(object))?;
        let outcome = match &explained.outcome {
            Ok(outcome) => outcome,
            Err(why) => return writeln!(out, "  the write lands as it is: {why}"),
        };
        write_problems(explained, "  ", out)?;
        if outcome.denial().is_some() {
            return Ok(());
        }
        write_kept("kept", &outcome.kept, object.kind(), out)?;
        write_kept("in audit mode, would be kept", &outcome.audited, object.kind(), out)?;
        if outcome.kept.iter().any(Kept::is_held_back) {
            writeln!(
                out,
                "  Both sides changed what is held back. To take the hub's side, use kube-retain release with its path."
            )?;
            writeln!(out, "  To keep the local side, give the hub the same value: kube-retain export prints it.")?;
        }
        if !self.has_all_policies {
            return write_what_may_be_kept(outcome, out);
        }
        if outcome.kept.is_empty() {
            write_unkept_changes(outcome, object.kind(), out)?;
        }
        write_landed(outcome, out)?;
        if let Some(miss) = no_policy_for(object, self.policies) {
            writeln!(out, "  {DIM}{miss}{DIM:#}")?;
        }

        // With no field known to be the syncer's, each default that a manifest leaves out would be listed as lost.
        let is_manifest = explained.desired.managed_fields.is_none();
        match self.doubt_about_ownership(object).filter(|_| is_manifest) {
            Some(doubt) => writeln!(
                out,
                "  {NOTE}note:{NOTE:#} every field that no baseline covers counts as local, because {doubt}"
            )?,
            None => write_overwritten(outcome, out)?,
        }
        explained.remarks.iter().try_for_each(|remark| writeln!(out, "  {NOTE}note:{NOTE:#} {}", plain(remark)))
    }

    /// What must not go unsaid even when the output is for a program.
    pub fn tell_problems(explained: &Explained<'_, '_>, out: &mut impl Write) -> io::Result<()> {
        let prefix = format!("{}: ", object_name(explained.desired));
        write_problems(explained, &prefix, out)?;
        explained.remarks.iter().try_for_each(|remark| writeln!(out, "{prefix}{NOTE}note:{NOTE:#} {}", plain(remark)))
    }

    fn doubt_about_ownership(&self, observed: &Object<'_>) -> Option<&'static str> {
        let is_syncer = |name| self.settings.syncers.managers.matches(name) || Some(name) == self.field_manager;
        if observed.managers().any(is_syncer) {
            None
        } else if observed.managed_entries().is_empty() {
            Some("the observed object has no managedFields: get it with --show-managed-fields")
        } else {
            Some("no syncer owns any: the object was made here, or --syncer is not as the webhook has it")
        }
    }
}

fn write_problems(explained: &Explained<'_, '_>, prefix: &str, out: &mut impl Write) -> io::Result<()> {
    let Ok(outcome) = &explained.outcome else { return Ok(()) };
    for failure in &outcome.failures {
        let (style, verdict) = if failure.denies { (BAD, "denied by") } else { (NOTE, "skipped") };
        writeln!(out, "{prefix}{style}{verdict}{style:#} {}", plain(&failure.to_string()))?;
    }
    for warning in explained.caveats.iter().cloned().chain(outcome.warnings.iter().map(ToString::to_string)) {
        writeln!(out, "{prefix}{NOTE}warning:{NOTE:#} {}", plain(&warning))?;
    }
    Ok(())
}

fn write_kept(verb: &str, fields: &[Kept<'_>], kind: &str, out: &mut impl Write) -> io::Result<()> {
    for kept in fields {
        write!(out, "  {GOOD}{verb} by {}:{GOOD:#} {}", kept.rule, kept.path)?;
        if kept.is_held_back() {
            write!(out, " {NOTE}(the hub's change is held back){NOTE:#}")?;
        }
        writeln!(out)?;
        write_difference(out, kind, &kept.path, DiffLines { minus: kept.written.as_ref(), plus: kept.value.as_ref() })?;
    }
    Ok(())
}

/// Such as a local value that an apply only carried along, and that gave way to the hub's.
fn write_unkept_changes(outcome: &Outcome<'_>, kind: &str, out: &mut impl Write) -> io::Result<()> {
    let mut changes = outcome.patch.iter().filter(|change| !change.is_move() && !is_our_own_change(change)).peekable();
    if changes.peek().is_none() {
        return writeln!(out, "  nothing is kept: the write lands as it is");
    }
    for change in changes {
        writeln!(out, "  {NOTE}changed to fit the hub's manifest:{NOTE:#} {}", change.path)?;
        write_difference(out, kind, &change.path, DiffLines { minus: change.value(), plus: change.was.as_ref() })?;
    }
    Ok(())
}

fn is_our_own_change(change: &Change<'_>) -> bool {
    let path = &change.path;
    path.is_within(MANAGED_FIELDS)
        || path.is(ANNOTATIONS)
        || (path.is_label_or_annotation() && [BASELINE, MANAGED_ANNOTATIONS].contains(&path.field()))
}

/// Why each rule let the write land, except where another rule kept the field.
fn write_landed(outcome: &Outcome<'_>, out: &mut impl Write) -> io::Result<()> {
    let kept: HashSet<_> = outcome.kept.iter().map(|kept| kept.path.fingerprint()).collect();
    for landed in &outcome.landed {
        if landed.path.as_ref().is_none_or(|path| !kept.contains(&path.fingerprint())) {
            writeln!(out, "  {DIM}{landed}{DIM:#}")?;
        }
    }
    Ok(())
}

fn write_what_may_be_kept(outcome: &Outcome<'_>, out: &mut impl Write) -> io::Result<()> {
    for field in &outcome.reverted {
        writeln!(out, "  {NOTE}not known:{NOTE:#} {}", field.path)?;
    }
    writeln!(out, "  A policy that you may not read could keep more.")
}

fn write_overwritten(outcome: &Outcome<'_>, out: &mut impl Write) -> io::Result<()> {
    for field in &outcome.reverted {
        let manager = plain(field.manager.as_deref().unwrap_or("someone here"));
        writeln!(out, "  {BAD}overwritten:{BAD:#} {}, which {manager} had set", field.path)?;
    }
    if outcome.reverted.iter().any(|field| field.remedy == Remedy::KeepLine) {
        writeln!(
            out,
            "  To keep such a field, add its path as a line to the annotation {KEEP} at the syncer's source."
        )?;
    }
    Ok(())
}
