//! The skip and keep annotations: whose count, and what they say.

use std::sync::LazyLock;

use super::problems::Warning;
use crate::object::{ANNOTATIONS, FieldPath, Path};
use crate::retain::evidence::Evidence;
use crate::retain::ownership::last_applied::parse_last_applied;
use crate::retain::ownership::style::Style;
use crate::retain::rule::decide::Origin;
use crate::retain::rule::keep::Keep;
use crate::retain::rule::settings::Settings;
use crate::retain::rule::{Rule, RuleId, Spelling};
use crate::retain::write::Write;
use crate::retain::write::karmada;
use crate::retain::write::marks::{KEEP, LAST_APPLIED, SKIP};

const MAX_KEEP_BYTES: usize = 4096;
const MAX_KEEP_PATHS: usize = 32;
/// The limit for the number of paths and filter conditions, multiplied by the number of values in the object.
const MAX_KEEP_COST: usize = 1_000_000;

/// A trusted local skip annotation stays, unless the hub sends its own. The hub's is an emergency brake.
static KEEP_LOCAL_SKIP: LazyLock<Rule> =
    LazyLock::new(|| Rule::builtin(Path::of(ANNOTATIONS).then(&[SKIP]), Keep::IfMissing));
/// A trusted local keep annotation always stays. The hub's paths count beside it, as they are in each write.
static KEEP_LOCAL_KEEP: LazyLock<Rule> =
    LazyLock::new(|| Rule::builtin(Path::of(ANNOTATIONS).then(&[KEEP]), Keep::Always));

#[derive(Default)]
pub struct Annotations<'w> {
    skip: &'w str,
    pub keep: Vec<Rule>,
    /// The keep and skip annotations that the hub has set, with their values.
    pub from_hub: Vec<(&'static str, &'w str)>,
    /// The rules that keep the local keep and skip annotations themselves, under `trustLocalAnnotations`.
    pub trusted: Vec<&'static Rule>,
    /// The number of paths and filter conditions, each of which may look at every value once.
    passes: usize,
    keep_bytes: usize,
    pub warnings: Vec<Warning<'static>>,
}

impl<'w> Annotations<'w> {
    pub fn read(evidence: &Evidence<'w, '_>) -> Self {
        let mut annotations = Self::default();
        let skip = annotations.sources(SKIP, evidence);
        annotations.skip = skip.hub.or(skip.local).unwrap_or_default();
        annotations.trusted.extend(skip.local.map(|_| &*KEEP_LOCAL_SKIP));

        let keep = annotations.sources(KEEP, evidence);
        annotations.trusted.extend(keep.local.map(|_| &*KEEP_LOCAL_KEEP));
        for paths in keep.hub.into_iter().chain(keep.local) {
            annotations.read_paths(paths);
        }
        annotations.bound_cost(evidence.facts.write);
        annotations
    }

    fn sources(&mut self, key: &'static str, evidence: &Evidence<'w, '_>) -> Sources<'w> {
        let settings = evidence.context.settings;
        let written = evidence.facts.write.desired.annotation(key);
        let observed = evidence.facts.write.observed.annotation(key);
        let in_manifest = written.and_then(|_| is_in_applied_manifest(key, evidence, settings));
        let local = observed.filter(|value| in_manifest == Some(false) || was_set_here(key, value, evidence));
        let is_the_hubs = in_manifest
            .unwrap_or_else(|| written.is_none() || written != local || is_claimed_by_the_write(key, evidence));
        if !is_the_hubs && !settings.trust_local_annotations {
            self.warnings.push(Warning::LocalAnnotation(key));
        }
        let hub = written.filter(|_| is_the_hubs);
        self.from_hub.extend(hub.map(|value| (key, value)));
        Sources { hub, local: local.filter(|_| settings.trust_local_annotations && local != hub) }
    }

    fn read_paths(&mut self, text: &str) {
        self.keep_bytes = text.len();
        let lines = text.lines().map(|line| line.trim_start_matches('\u{feff}').trim()).zip(1..);
        let lines: Vec<_> = lines.filter(|(line, _)| !line.is_empty() && !line.starts_with('#')).collect();
        if text.len() > MAX_KEEP_BYTES || lines.len() > MAX_KEEP_PATHS {
            return self.warnings.push(Warning::KeepTooLong { paths: MAX_KEEP_PATHS, bytes: MAX_KEEP_BYTES });
        }
        for (line, number) in lines {
            match read_line(line, number) {
                Ok(rule) => {
                    self.passes += 1 + line.matches("&&").count() + line.matches("||").count();
                    self.keep.push(rule);
                }
                Err(warning) => self.warnings.push(warning),
            }
        }
    }

    fn bound_cost(&mut self, write: Write<'_, '_>) {
        if self.passes > 1 && self.passes * write.observed.body.size().max(write.desired.body.size()) > MAX_KEEP_COST {
            self.keep.clear();
            self.warnings.push(Warning::KeepTooCostly);
        }
    }

    /// The rule that one more line of the keep annotation would give. `None` if the annotation would be ignored or
    /// skipped.
    pub fn with_line(&self, line: &str) -> Option<Rule> {
        let is_ignored =
            self.warnings.iter().any(|one| matches!(one, Warning::KeepTooLong { .. } | Warning::KeepTooCostly));
        let has_room = self.keep.len() < MAX_KEEP_PATHS && self.keep_bytes + line.len() + 2 <= MAX_KEEP_BYTES;
        read_line(line, 1).ok().filter(|_| has_room && !is_ignored && !self.skips(&RuleId::KeepAnnotation))
    }

    pub fn skips(&self, rule: &RuleId) -> bool {
        self.skips_everything() || self.skipped().any(|name| name == rule.name())
    }

    pub fn skips_everything(&self) -> bool {
        self.skipped().any(|name| name.eq_ignore_ascii_case("true"))
    }

    /// Warns of a name in the skip annotation that is no rule's. With a misspelt one, the rule would go on keeping the
    /// hub's change out.
    pub fn warn_of_unknown_names(&mut self, is_known: impl Fn(&str) -> bool) {
        let is_switch = |name: &str| name.eq_ignore_ascii_case("true") || name.eq_ignore_ascii_case("false");
        let is_unknown = |name: &&str| !is_switch(name) && *name != RuleId::KeepAnnotation.name() && !is_known(name);
        self.warnings.extend(self.skipped().find(is_unknown).map(|name| Warning::UnknownName(name.to_owned())));
    }

    fn skipped(&self) -> impl Iterator<Item = &'w str> + use<'w> {
        self.skip.split(',').map(str::trim).filter(|name| !name.is_empty())
    }
}

/// The values of one annotation that count.
struct Sources<'w> {
    hub: Option<&'w str>,
    local: Option<&'w str>,
}

/// Reads a line such as `spec.replicas` or `UntilHubChanges: spec.replicas`.
fn read_line(text: &str, line: usize) -> Result<Rule, Warning<'static>> {
    let (keep, path) = match text.split_once(':') {
        Some((mode, path)) if mode.trim_end().chars().all(char::is_alphabetic) => {
            (mode.trim_end().parse().map_err(|error| Warning::BadMode { line, error })?, path.trim_start())
        }
        _ => (Keep::IfLocal, text),
    };
    Rule::new(Spelling::of(path), keep, Path::parse_cheap).map_err(|error| Warning::BadPath { line, error })
}

/// For a server-side or client-side apply, which shows its own manifest. That another manager with a syncer's name owns
/// the annotation proves nothing, since `kubectl annotate --field-manager=helm-controller` takes no special right.
fn is_in_applied_manifest(key: &'static str, evidence: &Evidence<'_, '_>, settings: &Settings) -> Option<bool> {
    let write = evidence.facts.write;
    let manifest = match evidence.facts.style {
        Style::Apply => return Some(evidence.facts.is_applied(&FieldPath::of(ANNOTATIONS).key(key))),
        // Someone here can come to own the last-applied annotation, by setting it again. It is still Argo CD's manifest.
        Style::Patch if settings.syncers.applies_client_side(write.field_manager) => {
            write.desired.annotation(LAST_APPLIED).and_then(parse_last_applied)?
        }
        Style::Patch => evidence.facts.last_applied()?,
        Style::Update | Style::Housekeeping | Style::Stored => return None,
    };
    Some(manifest.str_at(&["metadata", "annotations", key]) == write.desired.annotation(key))
}

fn was_set_here(key: &'static str, value: &str, evidence: &Evidence<'_, '_>) -> bool {
    if is_by_karmada(evidence)
        && let Some(is_listed) = karmada::lists_annotation(evidence.facts.write.observed, key)
    {
        return !is_listed;
    }
    // `managedFields` can be wiped, so the baseline remembers the hub's annotations. An apply needs no memory, as it
    // shows its manifest.
    let write_tells = evidence.facts.style == Style::Apply || evidence.facts.last_applied().is_some();
    let is_remembered = evidence.baseline.as_ref().is_some_and(|baseline| baseline.has_annotation(key, value));
    let is_removed = evidence.facts.write.desired.annotation(key).is_none();
    if is_remembered && (!write_tells || is_removed) {
        return false;
    }
    evidence.facts.origin(&FieldPath::of(ANNOTATIONS).key(key), None) != Origin::Hub
}

/// Whether the write itself says that the annotation is the hub's, and does not merely carry a local one along.
fn is_claimed_by_the_write(key: &'static str, evidence: &Evidence<'_, '_>) -> bool {
    if is_by_karmada(evidence)
        && let Some(is_listed) = karmada::lists_annotation(evidence.facts.write.desired, key)
    {
        return is_listed;
    }
    evidence.facts.is_claimed_by_the_write(&FieldPath::of(ANNOTATIONS).key(key))
        || evidence
            .facts
            .last_applied()
            .is_some_and(|manifest| manifest.at(&["metadata", "annotations", key]).is_some())
}

/// Anyone can write under Karmada's field manager, so where it lists the hub's annotations, the list decides. An apply
/// or a patch only carries along the list of an object that Karmada once had.
fn is_by_karmada(evidence: &Evidence<'_, '_>) -> bool {
    matches!(evidence.facts.style, Style::Update | Style::Housekeeping | Style::Stored)
        && karmada::lists_annotation(evidence.facts.write.desired, KEEP).is_some()
}
