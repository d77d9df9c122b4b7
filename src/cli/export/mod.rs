//! `kube-retain export`: prints what makes local differences the hub's own.

pub mod documents;
mod masking;

use std::io::Write;

use anyhow::{Result, bail};
use clap::{Args, ValueEnum};
use serde_json::Value;

use super::given_path::GivenPath;
use super::survey::{Compared, SurveyOptions, write_unreached};
use super::terminal::{note, plain, yaml};
use crate::drift;
use crate::drift::differences::{Difference, HubValue};
use crate::drift::export::mark::MarkStep;
use crate::object::digest::has_digest;
use crate::object::{FieldPath, Object, Path, REPLICAS};
use crate::reports::listed::field_path;
use crate::retain::rule::{Builtin, RuleId};
use crate::telemetry::report::{object_name, one_line};

const MAX_COMMENT: usize = 400;
const GUARD: &str = "Karmada finds list items by index. If the hub moves one that an override names, the member refuses \
                     the write, but only while kube-retain is enforcing for that kind there";

#[derive(Args)]
pub struct Export {
    /// What to print
    #[arg(short, long, value_name = "FORMAT")]
    output: Format,
    /// Export restart stamps and reload markers too, before an uninstall. They then mask the hub's own restarts
    #[arg(long)]
    restart_stamps: bool,
    /// Print an override even if it sets a whole map or list, and so hides what the hub puts there later
    #[arg(long)]
    allow_masking: bool,
    #[command(flatten)]
    survey: SurveyOptions,
    /// A field as status prints it, or any path above it. With none, all is exported but a replica count and a
    /// controller's fields that no rule keeps
    #[arg(long = "path", value_name = "PATH", value_parser = GivenPath::parse, help_heading = None)]
    paths: Vec<GivenPath>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    /// An OverridePolicy for this member, to apply on the Karmada hub
    Override,
    /// A strategic merge patch, for a kustomization in Git
    Kustomize,
}

enum Item {
    Document(String),
    Note(String),
    /// A whole object that cannot be exported in this format, and why.
    Refused(String),
    /// A whole object for which the output would not be exact, and why.
    Inexact(String),
    /// An override has a mark for the member to check.
    Marked,
    /// The index of a path that chose something.
    Chose(usize),
}

impl Export {
    /// Whether every member was read, and no object was left out for being inexact.
    pub async fn run(mut self, out: &mut impl Write) -> Result<bool> {
        self.paths.extend(self.survey.objects.take_paths()?);
        let report = self.survey.run(&|compared| self.items_of(compared)).await?;
        let mut documents = Vec::new();
        let mut idle: Vec<_> = self.paths.iter().enumerate().collect();
        for item in report.items() {
            match item {
                Item::Document(text) => documents.push(text.as_str()),
                Item::Refused(why) if self.survey.objects.is_one() => bail!("{why}"),
                Item::Refused(why) | Item::Inexact(why) | Item::Note(why) => note(why),
                Item::Marked => {}
                Item::Chose(index) => idle.retain(|(other, _)| other != index),
            }
        }
        write_unreached(&report.unreached, &mut anstream::stderr())?;
        if let Some((_, path)) = idle.first() {
            bail!("nothing at or under {} differs from the hub; see kube-retain status", path.text);
        }
        let is_exact = !report.items().any(|item| matches!(item, Item::Inexact(_)));
        if report.items().any(|item| matches!(item, Item::Marked)) {
            note(GUARD);
        }
        if documents.is_empty() && is_exact {
            note("there is nothing to export");
        }
        write!(out, "{}", documents.join("---\n"))?;
        Ok(report.unreached.is_empty() && is_exact)
    }

    fn items_of(&self, mut compared: Compared<'_, '_, '_>) -> Vec<Item> {
        let differences = std::mem::take(&mut compared.differences);
        let Compared { cluster, stored, work, .. } = compared;
        let object = stored.object;
        let name = cluster.map_or_else(|| object_name(object), |cluster| format!("{cluster}: {}", object_name(object)));
        if object.is_secret() && (self.survey.objects.is_one() || !differences.is_empty()) {
            return vec![Item::Refused(format!(
                "{name} is not exported: a Secret's values belong in no policy or patch"
            ))];
        }
        let chose = |path: &GivenPath| differences.iter().any(|one| path.selects(one, object));
        let mut items: Vec<_> = self
            .paths
            .iter()
            .enumerate()
            .filter(|(_, path)| chose(path))
            .map(|(index, _)| Item::Chose(index))
            .collect();
        let (mut chosen, mut others) = (Vec::new(), Vec::new());
        for one in differences {
            let is_asked_for = self.paths.is_empty() || self.paths.iter().any(|path| path.selects(&one, object));
            let why_not = self.why_not(&one, &compared).filter(|_| is_asked_for);
            items.extend(why_not.map(|why| Item::Note(format!("{name}: {} is left out: {why}", one.path))));
            if is_asked_for && why_not.is_none() { chosen.push(one) } else { others.push(one) }
        }
        if !chosen.is_empty() {
            let export = drift::export::Export::new(stored, &chosen, &others);
            let manifest = work.and_then(|work| Object::parse(&work.manifest).ok());
            let api_version = manifest.as_ref().map_or(export.syncers_api_version(), Object::api_version);
            let exported = Exported { name: &name, object, api_version, chosen: &chosen, export: &export };
            let printed = match self.output {
                Format::Override => self.as_override(&exported),
                Format::Kustomize => as_patch(&exported),
            };
            items.extend(printed.unwrap_or_else(|why| vec![Item::Refused(format!("{name} is not exported: {why}"))]));
        }
        items
    }

    fn why_not<'a>(&self, difference: &Difference<'a>, compared: &Compared<'_, '_, 'a>) -> Option<&'static str> {
        let Compared { stored, .. } = compared;
        let settings = stored.evidence.context.settings;
        let Difference { path, .. } = difference;
        let is_an_unknown_item = difference.hub == HubValue::Unknown && path.list().is_some();
        let is_the_syncers =
            difference.manager.as_deref().is_some_and(|manager| settings.syncers.managers.matches(manager));
        match &difference.rule {
            _ if is_a_stamp(difference) && !self.restart_stamps => Some("it only records a restart"),
            // Karmada applies overrides after its scheduler has divided the replicas.
            _ if path.is(REPLICAS) && !self.paths.iter().any(names_the_replicas) => {
                Some("a fixed count would stop scaling and failover; name spec.replicas to export it")
            }
            _ if is_an_unknown_item && self.output == Format::Override => {
                Some("the hub may have this item already; export from the hub with --fleet")
            }
            _ if !self.paths.is_empty() => None,
            _ if difference.local.is_none() && !was_removed_here(path, compared) => {
                Some("the hub may have just added it; name its path to remove it")
            }
            None if is_the_syncers => Some("it is the hub's earlier value, and no local change"),
            _ if difference.may_be_a_controllers() => Some("a controller may have set it; name its path to export it"),
            _ => None,
        }
    }

    fn as_override(&self, exported: &Exported<'_, '_, '_>) -> Result<Vec<Item>> {
        let Exported { name, object, api_version, chosen, export } = exported;
        let overriders = export.overriders();
        if overriders.all.iter().filter_map(|overrider| overrider.value.as_ref()).any(has_digest) {
            return Ok(vec![exported.needs_unknown_values()]);
        }
        let is_for_stamps = |path: &FieldPath<'_>| chosen.iter().filter(|one| one.path.overlaps(path)).all(is_a_stamp);
        let (mut notes, mut refusals) = (Vec::new(), Vec::new());
        for overrider in &overriders.all {
            let Some(masking) = &overrider.masking else { continue };
            let why = masking::describe(&overrider.path, masking.cause);
            if self.allow_masking || is_for_stamps(&overrider.path) {
                notes.push(Item::Note(format!("{name}: {why}")));
            } else {
                let advice = "Make the change on the hub, name other paths, or add --allow-masking";
                refusals.push(Item::Inexact(format!("{name} is not exported: {why}. {advice}")));
            }
        }
        notes.extend(overriders.mark.iter().any(MarkStep::expects_an_item).then_some(Item::Marked));
        let policy = documents::override_policy(object, api_version, overriders)?;
        if !refusals.is_empty() {
            return Ok(refusals);
        }
        notes.extend(exported.printed(&policy)?);
        Ok(notes)
    }
}

fn as_patch(exported: &Exported<'_, '_, '_>) -> Result<Vec<Item>> {
    let Exported { object, api_version, export, .. } = exported;
    let patch = export.merge_patch();
    if has_digest(&patch) {
        return Ok(vec![exported.needs_unknown_values()]);
    }
    exported.printed(&documents::patch(object, api_version, &patch))
}

/// One object with the differences that are to be printed.
struct Exported<'e, 's, 'a> {
    name: &'e str,
    object: &'e Object<'a>,
    /// The hub's. An override or a patch for another one matches nothing.
    api_version: &'e str,
    chosen: &'e [Difference<'a>],
    export: &'e drift::export::Export<'e, 's, 'a>,
}

impl Exported<'_, '_, '_> {
    fn printed(&self, document: &Value) -> Result<Vec<Item>> {
        let Self { name, object, api_version, chosen, .. } = self;
        let comments = std::iter::once(name.to_string()).chain(chosen.iter().map(|one| format!("  {}", one.path)));
        let comments: String =
            comments.map(|text| ["# ", &one_line(&plain(&text), MAX_COMMENT), "\n"].concat()).collect();
        let mut items = vec![Item::Document(comments + &yaml(document)?)];
        let (hubs, read) = (*api_version, object.api_version());
        if hubs != read {
            items.push(Item::Note(format!(
                "{name} was read as {read}, and the output is for the hub's {hubs}; check that both have these fields"
            )));
        }
        Ok(items)
    }

    fn needs_unknown_values(&self) -> Item {
        Item::Inexact(format!(
            "{} is not exported: the output must have a whole map or list, in which a value of the hub's is known only \
             by its digest. Name the path of all of it, or export from the hub with --fleet",
            self.name
        ))
    }
}

/// A field that only the hub has may have been removed here, or added there. The baseline tells which. Where it does not
/// cover the field, the report lists a removal that a hold keeps.
fn was_removed_here<'a>(path: &FieldPath<'a>, compared: &Compared<'_, '_, 'a>) -> bool {
    let Compared { local, report, stored, .. } = compared;
    let reported = report.iter().flat_map(|report| &report.kept).filter_map(|kept| field_path(&kept.path));
    let reported = reported.filter(|field| field.find(&stored.object.body).is_none());
    let remembered = local.iter().filter(|one| one.local.is_none()).map(|one| one.path.clone());
    remembered.chain(reported).any(|removed| path.is_inside(&removed))
}

fn is_a_stamp(difference: &Difference<'_>) -> bool {
    matches!(difference.rule, Some(RuleId::Builtin(Builtin::RestartStamps | Builtin::ReloadMarkers)))
}

/// A path above the count, such as `spec`, does not.
fn names_the_replicas(given: &GivenPath) -> bool {
    let field = Path::parse(&given.text).ok().and_then(|path| path.as_field_path(0));
    field.is_some_and(|field| field.is(REPLICAS)) || given.text == "/spec/replicas"
}
