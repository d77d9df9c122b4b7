//! Reads one cluster, a page at a time.

use std::collections::HashMap;
use std::pin::pin;

use anyhow::{Result, bail};
use futures_util::TryStreamExt;
use kube::Client;
use kube::api::ListParams;

use super::{Collect, Compared, Findings};
use crate::cli::installation::{Rules, Setup};
use crate::cluster::fleet::Works;
use crate::cluster::holds;
use crate::cluster::kinds::{Kind, Kinds};
use crate::cluster::object_name::ObjectName;
use crate::cluster::request::{ApiError, if_allowed};
use crate::drift::compare::differences_from;
use crate::drift::differences::differences;
use crate::object::Object;
use crate::policy::{Hold, ObjectId};
use crate::retain::evidence::StoredObject;
use crate::retain::write::karmada;
use crate::telemetry::report::object_name;

/// What the chart sends the webhook unless it is told otherwise.
const WORKLOADS: [&str; 3] = ["Deployment", "StatefulSet", "DaemonSet"];
const NO_WORKS: &str = "you may not read the hub's Works, so the hub's side is only what the member remembers";

/// A member, as its hub knows it.
pub struct InFleet<'f> {
    pub name: &'f str,
    pub works: Works,
}

/// Which objects of a cluster to look at.
#[derive(Clone, Copy)]
pub struct Scope<'s> {
    pub object: Option<&'s ObjectName>,
    /// The one that was named, or the context's. Someone who may not list all namespaces still gets this one.
    pub own_namespace: &'s str,
    pub has_all_namespaces: bool,
}

pub async fn survey_cluster<T>(
    client: &Client,
    mut setup: Setup,
    scope: Scope<'_>,
    member: Option<InFleet<'_>>,
    collect: Collect<'_, T>,
) -> Result<Findings<T>> {
    let namespace = Some(scope.own_namespace).filter(|_| !scope.has_all_namespaces);
    let rules = setup.rules_for(client, namespace).await?;
    let mut survey = ClusterSurvey {
        client,
        own_namespace: scope.own_namespace,
        rules: &rules,
        latest_holds: HashMap::new(),
        findings: Findings {
            cluster: member.as_ref().map(|member| member.name.to_owned()),
            synced: 0,
            items: Vec::new(),
            holds: Vec::new(),
            notes: setup.notes.clone(),
        },
        works: member.map(|member| member.works),
        collect,
        setup,
    };
    survey.read_holds(namespace).await?;
    match scope.object {
        Some(name) => survey.read_one(name).await?,
        None => survey.read_all(namespace).await?,
    }
    Ok(survey.findings)
}

struct ClusterSurvey<'r, T> {
    client: &'r Client,
    /// The one that was named, or the context's.
    own_namespace: &'r str,
    setup: Setup,
    rules: &'r Rules,
    /// For each held object, the hold that ends last.
    latest_holds: HashMap<ObjectId, Hold>,
    works: Option<Works>,
    collect: Collect<'r, T>,
    findings: Findings<T>,
}

impl<T> ClusterSurvey<'_, T> {
    async fn read_holds(&mut self, namespace: Option<&str>) -> Result<(), ApiError> {
        let mut holds = if_allowed(holds::current(self.client, namespace).await)?;
        if holds.is_none() {
            self.findings.notes.push("you may not list all RetentionHolds, so holds may be missing here".into());
        }
        if holds.is_none() && namespace.is_none() {
            holds = if_allowed(holds::current(self.client, Some(self.own_namespace)).await)?;
        }
        self.findings.holds = holds.unwrap_or_default();
        let mut by_end = self.findings.holds.clone();
        by_end.sort_by_key(|hold| hold.until);
        self.latest_holds = by_end.into_iter().map(|hold| (hold.target.clone(), hold)).collect();
        Ok(())
    }

    async fn read_one(&mut self, name: &ObjectName) -> Result<()> {
        let kind = name.kind.find(&mut Kinds::new(self.client), self.setup.registration.as_deref()).await?;
        let id = ObjectId::new(&kind.resource.api_version, &kind.resource.kind, self.own_namespace, &name.name);
        self.findings.holds.retain(|hold| hold.target == id);
        let Some(text) = kind.get_json(self.client, self.own_namespace, &name.name).await? else {
            let missing = kind.no_such(self.own_namespace, &name.name);
            // Few objects are placed in every member.
            if self.findings.cluster.is_none() {
                bail!(missing);
            }
            self.findings.notes.push(missing);
            return Ok(());
        };
        let object = Object::parse(&text)?;
        let stored = self.rules.stored(&object);
        if !stored.is_synced() {
            let name = object_name(&object);
            self.findings.notes.push(format!("no syncer writes {name}; if one does, name it with --syncer-manager"));
            return Ok(());
        }
        let gap = self.setup.registration.as_ref().and_then(|one| one.gap_for(&kind, &object));
        self.findings.notes.extend(gap.as_ref().map(|gap| format!("no rule keeps anything here. {gap}")));
        Ok(self.add(&kind, &stored, gap.is_none()).await?)
    }

    async fn read_all(&mut self, namespace: Option<&str>) -> Result<()> {
        if let Some(works) = &mut self.works
            && if_allowed(works.list(namespace).await)?.is_none()
        {
            self.works = None;
            self.findings.notes.push(NO_WORKS.into());
        }
        let mut kinds = self.kinds().await?;
        kinds.retain(|kind| kind.is_namespaced || namespace.is_none());
        let mut narrowed = Vec::new();
        let mut forbidden = Vec::new();
        for kind in &kinds {
            let refusal = match self.read_kind(kind, namespace).await {
                Err(error) if error.is_forbidden() => error,
                read => {
                    read?;
                    continue;
                }
            };
            let can_narrow = namespace.is_none() && kind.is_namespaced;
            if can_narrow && if_allowed(self.read_kind(kind, Some(self.own_namespace)).await)?.is_some() {
                narrowed.push(kind.resource.plural.as_str());
                continue;
            }
            forbidden.push(kind.resource.plural.as_str());
            if forbidden.len() == kinds.len() {
                bail!(refusal);
            }
        }
        if !narrowed.is_empty() {
            let kinds = narrowed.join(", ");
            let own = self.own_namespace;
            self.findings.notes.push(format!("only {own} is shown: you may not list {kinds} in all namespaces"));
        }
        if !forbidden.is_empty() {
            self.findings.notes.push(format!("you may not list {}, so they are left out", forbidden.join(", ")));
        }
        Ok(())
    }

    /// Those that the webhook is sent. Where its rules do not list them, the usual ones and the policies' targets.
    async fn kinds(&mut self) -> Result<Vec<Kind>, ApiError> {
        let mut served = Kinds::new(self.client);
        let mut kinds = Vec::new();
        if let Some(registration) = &self.setup.registration {
            kinds = registration.kinds(&mut served).await?;
            if !registration.has_rule_for_all_groups() {
                return Ok(kinds);
            }
            self.findings.notes.push("of the kinds that a rule for all groups sends, only policies' are read".into());
        }
        let targets =
            self.setup.policies.iter().flat_map(|policy| &policy.scope.targets).filter(|target| !target.has_wildcard());
        let targets = targets.map(|target| (target.api_version.as_str(), target.kind.as_str()));
        for (api_version, name) in WORKLOADS.map(|name| ("apps/v1", name)).into_iter().chain(targets) {
            let Some(kind) = served.find(api_version, name).await? else { continue };
            if !kinds.iter().any(|known| known.resource.group == kind.resource.group && known.resource.kind == name) {
                kinds.push(kind);
            }
        }
        Ok(kinds)
    }

    async fn read_kind(&mut self, kind: &Kind, namespace: Option<&str>) -> Result<(), ApiError> {
        let mut texts = pin!(kind.each_json(self.client, namespace, ListParams::default()));
        while let Some(text) = texts.try_next().await? {
            let object = Object::parse(&text).map_err(|_| ApiError::Unreadable)?;
            let is_sent = || self.setup.registration.as_ref().is_none_or(|one| one.gap_for(kind, &object).is_none());
            let stored = self.rules.stored(&object);
            if stored.is_synced() && is_sent() && !karmada::is_own_object(&object) {
                self.add(kind, &stored, true).await?;
            }
        }
        Ok(())
    }

    async fn add(&mut self, kind: &Kind, stored: &StoredObject<'_, '_>, is_reviewed: bool) -> Result<(), ApiError> {
        let object = stored.object;
        let work = match &self.works {
            Some(works) => if_allowed(works.manifest_of(object).await)?,
            None => Some(None),
        };
        self.findings.notes.extend(work.is_none().then(|| NO_WORKS.into()));
        let work = work.flatten();
        let work = work.as_deref().and_then(|text| Some(Object::parse(text).ok()?.body.detached()));

        let Findings { cluster, synced, items, .. } = &mut self.findings;
        let hold = self.latest_holds.get(&ObjectId::of(object));
        let remembered = differences(stored);
        let mut differences = match (work, hold.and_then(|hold| hold.stopped.as_ref())) {
            (Some(work), _) => differences_from(stored, &work, &remembered),
            (None, Some(stopped)) => {
                stopped.difference.differences(stored, stopped.since.parse().ok(), remembered.clone())
            }
            (None, None) => remembered.clone(),
        };
        differences.iter_mut().filter(|_| !is_reviewed).for_each(|difference| difference.rule = None);
        items.extend((self.collect)(Compared {
            cluster: cluster.as_deref(),
            kind,
            stored,
            differences,
            local: &remembered,
            hold,
        }));
        *synced += 1;
        Ok(())
    }
}
