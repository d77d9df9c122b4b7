//! `kube-retain export`: prints what makes local differences the hub's own.

pub mod documents;

use std::io::Write;

use anyhow::{Result, bail};
use clap::{Args, ValueEnum};

use super::given_path::GivenPath;
use super::survey::{Compared, SurveyOptions, write_unreached};
use super::terminal::{note, plain, yaml};
use crate::drift;
use crate::drift::differences::{Difference, HubValue};
use crate::object::Object;
use crate::retain::rule::{Builtin, RuleId};
use crate::telemetry::report::{object_name, one_line};

const MAX_COMMENT: usize = 400;

#[derive(Args)]
pub struct Export {
    /// What to print
    #[arg(short, long, value_name = "FORMAT")]
    output: Format,
    /// Export restart stamps and reload markers too, before an uninstall. They then mask the hub's own restarts
    #[arg(long)]
    restart_stamps: bool,
    #[command(flatten)]
    survey: SurveyOptions,
    /// A field as status prints it, or any path above it. With none, all is exported but an autoscaler's count and a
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
    /// A whole object that is not exported, and why.
    Refused(String),
    /// The index of a path that chose something.
    Chose(usize),
}

impl Export {
    /// Whether every member was read.
    pub async fn run(mut self, out: &mut impl Write) -> Result<bool> {
        self.paths.extend(self.survey.objects.take_paths()?);
        let report = self.survey.run(&|compared| self.items_of(compared)).await?;
        let mut documents = Vec::new();
        let mut idle: Vec<_> = self.paths.iter().enumerate().collect();
        for item in report.items() {
            match item {
                Item::Document(text) => documents.push(text.as_str()),
                Item::Refused(why) if self.survey.objects.is_one() => bail!("{why}"),
                Item::Refused(why) | Item::Note(why) => note(why),
                Item::Chose(index) => idle.retain(|(other, _)| other != index),
            }
        }
        write_unreached(&report.unreached, &mut anstream::stderr())?;
        if let Some((_, path)) = idle.first() {
            bail!("nothing at or under {} differs from the hub; see kube-retain status", path.text);
        }
        if documents.is_empty() {
            note("there is nothing to export");
        }
        write!(out, "{}", documents.join("---\n"))?;
        Ok(report.unreached.is_empty())
    }

    fn items_of(&self, mut compared: Compared<'_, '_, '_>) -> Vec<Item> {
        let differences = std::mem::take(&mut compared.differences);
        let Compared { cluster, stored, .. } = compared;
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
        for one in chosen.iter().filter(|one| self.output == Format::Override && is_a_removed_item(one)) {
            let advice =
                "by its index. Delete the policy before the hub removes or moves that item; doctor --fleet checks this";
            items.push(Item::Note(format!("{name}: the policy removes {} {advice}", one.path)));
        }
        if !chosen.is_empty() {
            let comments = std::iter::once(name.clone()).chain(chosen.iter().map(|one| format!("  {}", one.path)));
            let comments: String =
                comments.map(|text| ["# ", &one_line(&plain(&text), MAX_COMMENT), "\n"].concat()).collect();
            items.push(match self.document(object, &drift::export::Export::new(stored, &chosen, &others)) {
                Ok(text) => Item::Document(comments + &text),
                Err(error) => Item::Refused(format!("{name} is not exported: {error}")),
            });
        }
        items
    }

    fn why_not(&self, difference: &Difference<'_>, compared: &Compared<'_, '_, '_>) -> Option<&'static str> {
        let Compared { local, hold, stored, .. } = compared;
        let settings = stored.evidence.context.settings;
        let Difference { path, .. } = difference;
        let was_removed_here = local.iter().any(|one| one.local.is_none() && path.is_inside(&one.path))
            || hold.is_some_and(|hold| hold.inventory.has(path));
        let is_an_unknown_item = difference.hub == HubValue::Unknown && path.list().is_some();
        let is_the_syncers =
            difference.manager.as_deref().is_some_and(|manager| settings.syncers.managers.matches(manager));
        match &difference.rule {
            Some(RuleId::Builtin(Builtin::RestartStamps | Builtin::ReloadMarkers)) if !self.restart_stamps => {
                Some("it only records a restart")
            }
            _ if is_an_unknown_item && self.output == Format::Override => {
                Some("the hub may have this item already; export from the hub with --fleet")
            }
            _ if !self.paths.is_empty() => None,
            _ if difference.local.is_none() && !was_removed_here => {
                Some("the hub may have just added it; name its path to remove it")
            }
            Some(RuleId::Builtin(Builtin::Replicas)) => {
                Some("a fixed count would stop scaling and failover; name its path to export it")
            }
            None if is_the_syncers => Some("it is the hub's earlier value, and no local change"),
            _ if difference.may_be_a_controllers() => Some("a controller may have set it; name its path to export it"),
            _ => None,
        }
    }

    fn document<'a>(&self, object: &Object<'a>, export: &drift::export::Export<'_, '_, 'a>) -> Result<String> {
        yaml(&match self.output {
            Format::Override => documents::override_policy(object, &export.changes())?,
            Format::Kustomize => documents::patch(object, &export.merge_patch()),
        })
    }
}

fn is_a_removed_item(difference: &Difference<'_>) -> bool {
    difference.local.is_none() && difference.path.list().is_some()
}
