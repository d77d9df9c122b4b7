//! Reads one cluster, a page at a time.

use std::collections::{HashMap, HashSet};
use std::pin::pin;

use anyhow::{Result, bail};
use futures_util::TryStreamExt;
use kube::Client;

use super::{Collect, Compared, Findings};
use crate::cli::chooser::{Choice, Chosen};
use crate::cli::installation::{Rules, Setup};
use crate::cluster::fleet::{Fleet, Member, Works};
use crate::cluster::kinds::{Kind, Kinds};
use crate::cluster::request::{ApiError, if_allowed};
use crate::cluster::{holds, reports};
use crate::drift::compare::differences_from;
use crate::drift::differences::differences;
use crate::object::Object;
use crate::policy::{Hold, ObjectId, ReportSpec};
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

impl<'f> InFleet<'f> {
    pub fn new(fleet: &Fleet, member: &'f Member) -> Self {
        Self { name: &member.name, works: Works::of_member(&fleet.hub, &member.name) }
    }
}

/// Which objects of a cluster to look at.
#[derive(Clone, Copy)]
pub struct Scope<'s> {
    /// With no kinds in it, those that the webhook is sent.
    pub choice: &'s Choice,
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
        scope,
        rules: &rules,
        latest_holds: HashMap::new(),
        seen_on_hold: HashSet::new(),
        reports: HashMap::new(),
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
    let mut chosen = scope.choice.in_cluster(client, survey.setup.registration.as_deref()).await?;
    if chosen.is_empty() {
        let kinds = survey.kinds().await?.into_iter().filter(|kind| kind.is_namespaced || namespace.is_none());
        chosen.extend(kinds.map(|kind| scope.choice.all_of(kind)));
    }
    survey.read_holds(namespace).await?;
    // The report of an object that is in no namespace is in the release's.
    survey.read_reports(namespace.filter(|_| chosen.iter().all(|one| one.kind.is_namespaced))).await?;
    if scope.choice.has_names() {
        for (kind, name) in chosen.iter().filter_map(|one| Some((&one.kind, one.name?))) {
            survey.read_one(kind, name).await?;
        }
    } else {
        survey.read_all(&chosen, namespace).await?;
    }
    let is_everything = scope.choice.wanted.is_empty() && scope.choice.selector.is_none();
    survey.findings.holds.retain(|Hold { target, .. }| {
        is_everything || survey.seen_on_hold.contains(target) || chosen.iter().any(|one| one.surely_takes(target))
    });
    survey.findings.notes.dedup();
    Ok(survey.findings)
}

struct ClusterSurvey<'r, T> {
    client: &'r Client,
    scope: Scope<'r>,
    setup: Setup,
    rules: &'r Rules,
    /// For each held object, the hold that ends last.
    latest_holds: HashMap<ObjectId, Hold>,
    seen_on_hold: HashSet<ObjectId>,
    reports: HashMap<ObjectId, ReportSpec>,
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
            holds = if_allowed(holds::current(self.client, Some(self.scope.own_namespace)).await)?;
        }
        self.findings.holds = holds.unwrap_or_default();
        let mut by_end = self.findings.holds.clone();
        by_end.sort_by_key(|hold| hold.until);
        self.latest_holds = by_end.into_iter().map(|hold| (hold.target.clone(), hold)).collect();
        Ok(())
    }

    async fn read_reports(&mut self, namespace: Option<&str>) -> Result<(), ApiError> {
        let mut reports = if_allowed(reports::by_object(self.client, namespace).await)?;
        if reports.is_none() && namespace.is_none() {
            reports = if_allowed(reports::by_object(self.client, Some(self.scope.own_namespace)).await)?;
        }
        if reports.is_none() {
            self.findings
                .notes
                .push("you may not list RetentionReports, so users and overwrites are missing here".into());
        }
        self.reports = reports.unwrap_or_default();
        Ok(())
    }

    async fn read_one(&mut self, kind: &Kind, name: &str) -> Result<()> {
        let Some(text) = kind.get_json(self.client, self.scope.own_namespace, name).await? else {
            let missing = kind.no_such(self.scope.own_namespace, name);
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
        let gap = self.setup.registration.as_ref().and_then(|one| one.gap_for(kind, &object));
        self.findings.notes.extend(gap.as_ref().map(|gap| format!("no rule keeps anything here. {gap}")));
        Ok(self.add(kind, &stored, gap.is_none()).await?)
    }

    async fn read_all(&mut self, kinds: &[Chosen<'_>], namespace: Option<&str>) -> Result<()> {
        if let Some(works) = &mut self.works
            && if_allowed(works.list(namespace).await)?.is_none()
        {
            self.works = None;
            self.findings.notes.push(NO_WORKS.into());
        }
        let mut narrowed = Vec::new();
        let mut forbidden = Vec::new();
        for chosen @ Chosen { kind, .. } in kinds {
            let refusal = match self.read_kind(chosen, namespace).await {
                Err(error) if error.is_forbidden() => error,
                read => {
                    read?;
                    continue;
                }
            };
            let can_narrow = namespace.is_none() && kind.is_namespaced;
            if can_narrow && if_allowed(self.read_kind(chosen, Some(self.scope.own_namespace)).await)?.is_some() {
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
            let own = self.scope.own_namespace;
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

    async fn read_kind(&mut self, chosen: &Chosen<'_>, namespace: Option<&str>) -> Result<(), ApiError> {
        let kind = &chosen.kind;
        let mut texts = pin!(kind.each_json(self.client, namespace, chosen.list_params()));
        while let Some(text) = texts.try_next().await? {
            let object = Object::parse(&text).map_err(|_| ApiError::Unreadable)?;
            let stored = self.rules.stored(&object);
            if !stored.is_synced() || karmada::is_own_object(&object) {
                continue;
            }
            let is_sent = self.setup.registration.as_ref().is_none_or(|one| one.gap_for(kind, &object).is_none());
            if is_sent || !self.scope.choice.wanted.is_empty() {
                self.add(kind, &stored, is_sent).await?;
            }
        }
        Ok(())
    }

    async fn add(&mut self, kind: &Kind, stored: &StoredObject<'_, '_>, is_reviewed: bool) -> Result<(), ApiError> {
        let object = stored.object;
        let work = match &self.works {
            Some(works) => if_allowed(works.delivery_of(object).await)?,
            None => Some(None),
        };
        self.findings.notes.extend(work.is_none().then(|| NO_WORKS.into()));
        let work = work.flatten();
        let manifest = work.as_ref().and_then(|work| Some(Object::parse(&work.manifest).ok()?.body.detached()));

        let Findings { cluster, synced, items, .. } = &mut self.findings;
        let id = ObjectId::of(object);
        let hold = self.latest_holds.get(&id);
        self.seen_on_hold.extend(hold.map(|hold| hold.target.clone()));
        let remembered = differences(stored);
        let mut differences = match (manifest, hold.and_then(|hold| hold.stopped.as_ref())) {
            (Some(manifest), _) => differences_from(stored, &manifest, &remembered),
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
            report: self.reports.get(&id),
            work: work.as_ref(),
            has_all_policies: self.rules.has_all_policies,
        }));
        *synced += 1;
        Ok(())
    }
}
