//! `kube-retain explain`: what a write would become, through the same core as the server.

mod inputs;
mod live;
mod manifests;
mod objects;
mod output;
mod review;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;

use self::inputs::{ObjectTexts, Objects, ObservedSource};
use self::live::Live;
use self::objects::Format;
use self::output::Output;
use super::chooser::ObjectOptions;
use super::connection::ClusterOptions;
use super::installation::{InstallationOptions, Rules, Setup};
use super::options::RuleOptions;
use super::terminal::{note, note_if_never_sent};
use crate::cluster::autoscalers::Autoscalers;
use crate::files::documents::Source;
use crate::object::{MANAGED_FIELDS, Object};
use crate::retain::review::outcome::Outcome;
use crate::retain::write;
use crate::retain::write::syncers::{Writer, groups_of};
use crate::server::admission::{Request, RequestKind};

#[derive(Args)]
pub struct Explain {
    /// The manifests, or Karmada's Works, in YAML or JSON; - for standard input. KIND/NAME picks one. Without it, the
    /// hub's last manifests of the named objects are used
    #[arg(long, value_name = "FILE", required_unless_present_any = ["review", "words"])]
    desired: Option<PathBuf>,
    /// The stored objects, from kubectl get --show-managed-fields. Without it, they and the webhook's flags and
    /// policies are read from the cluster
    #[arg(long, value_name = "FILE", requires = "desired")]
    observed: Option<PathBuf>,
    /// The hub's previous manifests, which stand in for the baselines
    #[arg(long, value_name = "FILE", requires = "desired")]
    previous: Option<PathBuf>,
    /// An AdmissionReview, in place of --desired and --observed. The webhook's flags and policies are read if there is
    /// a cluster
    #[arg(long, value_name = "FILE", conflicts_with_all = ["desired", "observed", "previous", "user", "field_manager", "namespace", "words", "selector"])]
    review: Option<PathBuf>,
    /// What to print: the kept fields, the resulting object, or the JSONPatch. Only diff hides a Secret's values
    #[arg(short, long, value_name = "FORMAT", default_value = "diff")]
    output: Format,
    /// The user who writes. Without it, the writer is taken to be a syncer
    #[arg(long = "as", value_name = "USER")]
    user: Option<String>,
    /// The field manager that the write names
    #[arg(long, value_name = "NAME")]
    field_manager: Option<String>,
    #[command(flatten)]
    objects: ObjectOptions,
    #[command(flatten)]
    rules: RuleOptions,
    #[command(flatten)]
    cluster: ClusterOptions,
    #[command(flatten)]
    installation: InstallationOptions,
}

/// One object's write, and what the review made of it or why there was none.
struct Explained<'e, 'a> {
    desired: &'e Object<'a>,
    observed: Option<&'e Object<'a>>,
    outcome: Result<Outcome<'a>, &'static str>,
    /// Why this cluster would not act on the outcome.
    caveats: Vec<String>,
    remarks: &'e [String],
}

impl Explain {
    /// Whether all writes are allowed.
    pub async fn run(self, out: &mut impl Write) -> Result<bool> {
        super::logging::show_what_scripts_print();
        let files = [&self.desired, &self.observed, &self.previous].into_iter().flatten();
        ensure!(files.filter(|file| *file == Path::new("-")).count() <= 1, "only one file can be standard input");
        let given = Setup::given(&self.rules, &self.rules.load_policies()?);
        given.policies.iter().for_each(|policy| note_if_never_sent(policy));

        if let Some(file) = &self.review {
            return self.explain_review(&Source::read(file)?, given, out).await;
        }
        if let (Some(desired), Some(observed)) = (&self.desired, &self.observed) {
            let stored = manifests::read(observed)?;
            let autoscalers = Autoscalers::among(stored.iter().filter(|_| self.rules.retain_autoscaled));
            let all = inputs::from_desired(desired, &self, ObservedSource::InFile(&stored)).await?;
            return self.explain_all(&all, &Rules::for_showing(given, autoscalers), None, out).await;
        }

        let client = self.cluster.connect().await.context("without --observed, explain reads the cluster")?;
        let (rules, mut live) = self.read_rules(client, given).await?;
        let all = match &self.desired {
            Some(file) => inputs::from_desired(file, &self, ObservedSource::InCluster(&mut live)).await?,
            None => {
                let choice = self.objects.choice()?;
                let mut stored = live.chosen(&choice, self.objects.namespace.as_deref()).await?;
                let is_synced =
                    |text: &String| Object::parse(text).is_ok_and(|object| rules.stored(&object).is_synced());
                stored.retain(|text| choice.has_names() || is_synced(text));
                ensure!(!stored.is_empty(), "found no such object that a syncer writes");
                stored.iter().map(|text| rules.next_write(text)).collect::<Result<_>>()?
            }
        };
        self.explain_all(&all, &rules, Some(&mut live), out).await
    }

    async fn read_rules(&self, client: kube::Client, given: Setup) -> Result<(Rules, Live)> {
        let mut setup = given.in_cluster(&client, &self.installation).await?;
        let is_about_a_stored_object = self.desired.is_none() && self.review.is_none();
        if is_about_a_stored_object {
            setup = setup.or_every_syncer();
        }
        let namespace = self.objects.namespace_in(&client);
        let autoscalers = setup.autoscalers(&client, Some(namespace).filter(|_| is_about_a_stored_object)).await?;
        setup.notes.iter().for_each(note);
        let live = Live::new(client, setup.registration.clone());
        Ok((Rules::for_showing(setup, autoscalers), live))
    }

    async fn explain_all(
        &self,
        all: &[ObjectTexts],
        rules: &Rules,
        mut live: Option<&mut Live>,
        out: &mut impl Write,
    ) -> Result<bool> {
        let field_manager = self.field_manager.as_deref();
        let is_syncer = self.user.as_deref().is_none_or(|user| {
            rules.settings.syncers.include(Writer { user, groups: &groups_of(user), manager: field_manager })
        });
        let all: Vec<_> = all.iter().map(Objects::parse).collect::<Result<_>>()?;
        let mut explained = Vec::new();
        for Objects { desired, observed, previous, remarks } in &all {
            let write = match observed {
                None => Err("there is no such object yet, and a creation is not reviewed"),
                Some(_) if !is_syncer => Err("the writer is no syncer"),
                Some(observed) => Ok(write::Write { field_manager, ..write::Write::new(desired, observed) }),
            };
            let mut caveats = Vec::new();
            let outcome = match write {
                Ok(write) => Ok(without_made_up_ownership(
                    rules.review(write, previous.as_ref(), live.as_deref_mut(), &mut caveats).await?,
                    desired,
                )),
                Err(why) => Err(why),
            };
            explained.push(Explained { outcome, caveats, observed: observed.as_ref(), desired, remarks });
        }
        self.print(&explained, rules, out)
    }

    async fn explain_review(&self, source: &Source, given: Setup, out: &mut impl Write) -> Result<bool> {
        let problem = |cause: &str| anyhow!("{}: not an AdmissionReview: {cause}", source.name);
        let as_json;
        // The server's own reader goes first, since it takes any depth.
        let request = if let Ok(request) = Request::decode(source.text.as_bytes()) {
            request
        } else {
            let [only] = &source.clone().documents()?[..] else { return Err(problem("expected one document")) };
            as_json = only.value.to_string();
            Request::decode(as_json.as_bytes()).map_err(|cause| problem(&cause))?
        };
        let observed = request.old_object.as_ref();
        let desired = request.object.as_ref().or(observed).ok_or_else(|| problem("it has no object"))?;

        let (rules, mut live) = self.rules_for_a_review(given).await?;
        let write = match request.classify(&rules.settings.syncers) {
            RequestKind::Update(write) => Ok(write),
            RequestKind::Creation(_) | RequestKind::Deletion(_) => Err("it is no UPDATE"),
            RequestKind::LocalUpdate(_) => Err("the writer is no syncer"),
            RequestKind::Check(_) => Err("it is kube-retain's own check of a merge"),
            RequestKind::Other { why, .. } => Err(why),
        };
        let mut caveats = Vec::new();
        let outcome = match write {
            Ok(write) => Ok(rules.review(write, None, live.as_mut(), &mut caveats).await?),
            Err(why) => Err(why),
        };
        self.print(&[Explained { desired, observed, outcome, caveats, remarks: &[] }], &rules, out)
    }

    /// A review needs no cluster. Only one that the user has named must answer.
    async fn rules_for_a_review(&self, given: Setup) -> Result<(Rules, Option<Live>)> {
        let without_cluster = (Rules::for_showing(given.clone(), Autoscalers::default()), None);
        let client = match self.cluster.connect().await {
            Err(_) if !self.cluster.is_named() => return Ok(without_cluster),
            client => client?,
        };
        match self.read_rules(client, given).await {
            Ok((rules, live)) => Ok((rules, Some(live))),
            Err(error) if self.cluster.is_named() => Err(error),
            Err(error) => {
                note(format_args!("the installed flags and policies are left out: {error:#}"));
                Ok(without_cluster)
            }
        }
    }

    fn print(&self, all: &[Explained<'_, '_>], rules: &Rules, out: &mut impl Write) -> Result<bool> {
        let output = Output {
            settings: &rules.settings,
            policies: &rules.policies,
            has_all_policies: rules.has_all_policies,
            field_manager: self.field_manager.as_deref(),
        };
        objects::print(all, self.output, &output, out)
    }
}

/// A manifest has no `managedFields`, and the part of them that a review restores would only mislead.
fn without_made_up_ownership<'a>(mut outcome: Outcome<'a>, desired: &Object<'a>) -> Outcome<'a> {
    if desired.managed_fields.is_none() {
        outcome.result.managed_fields = None;
        outcome.patch.retain(|change| !change.path.is(MANAGED_FIELDS));
    }
    outcome
}
