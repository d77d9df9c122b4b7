//! Which objects `hold` is about. They are named as for kubectl.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};
use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use futures_util::TryStreamExt;
use kube::api::{DynamicObject, ListParams, PartialObjectMeta};
use kube::{Api, Client, ResourceExt};

use super::outlived::without_versions;
use crate::cli::terminal::{note, plain};
use crate::cluster::coverage::{Gap, Registered};
use crate::cluster::kinds::{Kind, Kinds};
use crate::cluster::object_name::{KindName, ObjectName};
use crate::cluster::registration::Registration;
use crate::cluster::request::{self, if_allowed};
use crate::object::Object;
use crate::policy::{ObjectId, RetentionHold};
use crate::retain::rule::policy;
use crate::telemetry::report::object_name;

#[derive(Args)]
pub struct TargetOptions {
    /// The objects, such as deployment/web configmap/flags. With --selector or --all, kinds, such as
    /// deployments,configmaps. With --all --end and no kind, every hold in the namespace ends
    #[arg(value_name = "KIND/NAME", required_unless_present_all = ["all", "end"])]
    words: Vec<String>,
    /// Take the objects of these kinds that have such labels, as in app=web
    #[arg(short = 'l', long, value_name = "SELECTOR", value_parser = NonEmptyStringValueParser::new())]
    selector: Option<String>,
    /// Take all objects of these kinds in the namespace
    #[arg(long, conflicts_with = "selector")]
    all: bool,
}

pub struct Wanted {
    kind: KindName,
    which: Which,
}

enum Which {
    Named(String),
    Labelled(String),
    All,
}

pub struct Target {
    pub kind: Kind,
    pub name: String,
    /// As JSON, if it was read.
    pub object: Option<String>,
}

pub struct Cluster<'c> {
    pub client: &'c Client,
    pub namespace: &'c str,
    pub registration: Option<Arc<Registration>>,
}

impl TargetOptions {
    pub fn drop_versions(&mut self, targets: &[Target]) {
        self.words.iter_mut().for_each(|word| *word = without_versions(word, targets));
    }

    pub fn parse(&self) -> Result<Vec<Wanted>> {
        let kinds = |words: &[String]| {
            words.iter().flat_map(|word| word.split(',')).map(|kind| KindName(kind.into())).collect::<Vec<_>>()
        };
        let has_names = self.words.iter().any(|word| word.contains('/'));
        if self.all || self.selector.is_some() {
            ensure!(!has_names, "--selector and --all take kinds, such as deployments,configmaps, and no names");
            let which = || self.selector.clone().map_or(Which::All, Which::Labelled);
            return Ok(kinds(&self.words).into_iter().map(|kind| Wanted { kind, which: which() }).collect());
        }
        match self.words.split_at_checked(1) {
            Some((first, names)) if !has_names && !names.is_empty() => {
                let each = |kind: KindName| {
                    names.iter().map(move |name| Wanted { kind: kind.clone(), which: Which::Named(name.clone()) })
                };
                Ok(kinds(first).into_iter().flat_map(each).collect())
            }
            _ => self.words.iter().map(|word| named(word)).collect(),
        }
    }
}

fn named(word: &str) -> Result<Wanted> {
    let ObjectName { kind, name } =
        word.parse().map_err(|cause| anyhow!("{word}: {cause}, or kinds with --selector or --all"))?;
    Ok(Wanted { kind, which: Which::Named(name) })
}

/// As they were given, fit for a shell.
impl fmt::Display for TargetOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&plain(&self.words.join(" ")))?;
        match &self.selector {
            Some(selector) => write!(f, " --selector '{}'", plain(selector)),
            None if self.all => f.write_str(" --all"),
            None => Ok(()),
        }
    }
}

impl Cluster<'_> {
    pub fn holds(&self) -> Api<RetentionHold> {
        Api::namespaced(self.client.clone(), self.namespace)
    }

    pub async fn holds_by_target(&self) -> Result<HashMap<ObjectId, Vec<RetentionHold>>> {
        let mut by_target = HashMap::<_, Vec<_>>::new();
        for hold in request::list(self.holds()).await? {
            by_target.entry(hold.target()).or_default().push(hold);
        }
        Ok(by_target)
    }

    pub fn id_of(&self, Target { kind, name, .. }: &Target) -> ObjectId {
        ObjectId::new(&kind.resource.api_version, &kind.resource.kind, self.namespace, name)
    }

    /// Fails unless a hold would protect each of them, so that a typing error holds nothing.
    pub async fn to_hold(&self, wanted: &[Wanted]) -> Result<Vec<Target>> {
        let mut kinds = Kinds::new(self.client);
        let registered = self.registration.clone().map_or(Registered::Unchecked, Registered::As);
        let mut targets = Vec::new();
        for Wanted { kind, which } in wanted {
            let kind = kind.find(&mut kinds, self.registration.as_deref()).await?;
            let target =
                policy::Target { api_version: kind.resource.api_version.clone(), kind: kind.resource.kind.clone() };
            match registered.gap_for_hold(target, self.namespace, &mut kinds).await {
                None | Some(Gap::Registering(_)) => {}
                Some(gap) => bail!(gap),
            }
            let objects = match which {
                Which::Named(name) => match if_allowed(kind.get_json(self.client, self.namespace, name).await)? {
                    Some(found) => vec![found.ok_or_else(|| anyhow!(kind.no_such(self.namespace, name)))?],
                    None => {
                        note(format_args!(
                            "you may not read the {} {name}, so its name was not checked",
                            kind.resource.kind
                        ));
                        targets.push(Target { kind: kind.clone(), name: name.clone(), object: None });
                        continue;
                    }
                },
                Which::Labelled(selector) => self.list(&kind, ListParams::default().labels(selector)).await?,
                Which::All => self.list(&kind, ListParams::default()).await?,
            };
            for text in objects {
                let object = Object::parse(&text)?;
                ensure!(
                    !self.registration.as_ref().is_some_and(|one| one.excludes_labels(&object.labels())),
                    "the webhook is not sent {}: the chart value webhook.objectSelector leaves it out",
                    object_name(&object)
                );
                targets.push(Target {
                    kind: kind.clone(),
                    name: object.metadata("name").to_owned(),
                    object: Some(text),
                });
            }
        }
        ensure!(!targets.is_empty(), "there is no such object in the namespace {}", self.namespace);
        Ok(self.each_once(targets))
    }

    /// The objects need not exist any more, nor their kinds. With nothing wanted, these are all that are held.
    pub async fn held(&self, wanted: &[Wanted]) -> Result<Vec<Target>> {
        let mut kinds = Kinds::new(self.client);
        let mut targets = if wanted.is_empty() { self.all_held(&mut kinds).await? } else { Vec::new() };
        for Wanted { kind, which } in wanted {
            let kind = self.held_kind(kind, &mut kinds).await?;
            let names = match which {
                Which::Named(name) => vec![name.clone()],
                Which::Labelled(selector) => {
                    ensure!(
                        kind.is_served,
                        "this cluster serves no {} now, so no labels can be read; use --all",
                        plain(&kind.resource.kind)
                    );
                    let api = kind.api::<PartialObjectMeta<DynamicObject>>(self.client, Some(self.namespace));
                    let objects = request::each(api, ListParams::default().labels(selector));
                    objects.map_ok(|object| object.name_any()).try_collect().await?
                }
                Which::All => {
                    request::list(self.holds()).await?.into_iter().map(|hold| hold.spec.target.name).collect()
                }
            };
            targets.extend(names.into_iter().map(|name| Target { kind: kind.clone(), name, object: None }));
        }
        Ok(self.each_once(targets))
    }

    fn each_once(&self, mut targets: Vec<Target>) -> Vec<Target> {
        let mut seen = std::collections::HashSet::new();
        targets.retain(|target| seen.insert(self.id_of(target)));
        targets
    }

    async fn list(&self, kind: &Kind, params: ListParams) -> Result<Vec<String>> {
        Ok(kind.each_json(self.client, Some(self.namespace), params).try_collect().await?)
    }
}
