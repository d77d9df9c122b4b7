//! `kube-retain release`: ends an object's holds, and hands its local changes back to the hub.

mod output;
mod target;

use std::io::Write;

use anyhow::{Result, bail, ensure};
use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use jiff::{SignedDuration, Timestamp};
use kube::api::DeleteParams;
use kube::{Api, Client};

use self::output::Output;
use self::target::{Target, WriteResult};
use super::connection::ClusterOptions;
use super::given_path::GivenPath;
use super::hold::ending::{ATTEMPTS, end_holds};
use super::installation::{InstallationOptions, Setup};
use super::options::RuleOptions;
use super::terminal::note;
use crate::cluster::fleet::is_hub;
use crate::cluster::kinds::Kinds;
use crate::cluster::missed_writes;
use crate::cluster::object_name::ObjectName;
use crate::cluster::request::{self, if_allowed};
use crate::drift::differences::Difference;
use crate::drift::differences::differences;
use crate::drift::release::ReleaseResult;
use crate::object::{Json, Object};
use crate::policy::{ObjectId, RetentionHold};
use crate::telemetry::report::object_name;

#[derive(Args)]
pub struct Release {
    /// The object, such as deployment/web
    #[arg(value_name = "KIND/NAME")]
    object: ObjectName,
    /// A field as status prints it, or any path above it. With none, any hold ends and all is handed back but restart
    /// stamps, reload markers, empty structs, and a controller's fields that no rule keeps
    #[arg(value_name = "PATH", value_parser = GivenPath::parse)]
    paths: Vec<GivenPath>,
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// The object's namespace, if not the context's
    #[arg(short, long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    namespace: Option<String>,
    #[command(flatten)]
    rules: RuleOptions,
    #[command(flatten)]
    cluster: ClusterOptions,
    #[command(flatten)]
    installation: InstallationOptions,
}

impl Release {
    /// Whether all that was asked for could be done.
    pub async fn run(self, out: &mut impl Write) -> Result<bool> {
        let given = Setup::given(&self.rules, &self.rules.load_policies()?);
        let client = self.cluster.connect().await?;
        let namespace = self.namespace.as_deref().unwrap_or(client.default_namespace());
        ensure!(
            !if_allowed(is_hub(&client).await)?.unwrap_or(false),
            "this is a Karmada hub, whose objects are the source; run release in the member"
        );
        let mut setup = given.in_cluster(&client, &self.installation).await?.or_every_syncer();
        let kind = self.object.kind.find(&mut Kinds::new(&client), setup.registration.as_deref()).await?;
        let name = &self.object.name;
        let id = ObjectId::new(&kind.resource.api_version, &kind.resource.kind, namespace, name);
        let api = Api::<RetentionHold>::namespaced(client.clone(), namespace);
        let holds = if_allowed(request::list(api.clone()).await)?;
        if holds.is_none() {
            note("you may not list RetentionHolds, so any hold stays");
        }
        let holds: Vec<_> = holds.into_iter().flatten().filter(|hold| hold.target() == id).collect();
        let write_stopped_at = if kind.is_namespaced { write_stopped_at(&client, &id, &holds).await? } else { None };
        let target = Target {
            rules: setup.rules_for(&client, Some(namespace)).await?,
            client: &client,
            kind,
            namespace,
            name,
            write_stopped_at,
            is_dry_run: self.dry_run,
        };
        setup.notes.iter().for_each(note);

        // The hold ends first, and even for someone who has no right to the object itself.
        let mut output = Output { out, is_dry_run: self.dry_run };
        let ended = if self.paths.is_empty() { holds.len() } else { 0 };
        let params = DeleteParams { dry_run: self.dry_run, ..DeleteParams::default() };
        end_holds(&api, holds.iter().take(ended), &params, &mut output.out).await?;
        let text = match target.read().await {
            Ok(Some(text)) => text,
            Ok(None) if ended > 0 => return Ok(true),
            Ok(None) => bail!(target.kind.no_such(namespace, name)),
            Err(error) if error.is_forbidden() && ended > 0 => {
                note(format_args!("nothing is handed back, and Karmada syncs only at its next retry: {error}"));
                return Ok(false);
            }
            Err(error) => bail!(error),
        };
        if ended > 0 && !target.rules.stored(&Object::parse(&text)?).is_synced() {
            return Ok(true);
        }
        let is_complete = self.hand_back(&target, text, &mut output).await?;

        let mut staying =
            holds.iter().skip(ended).filter_map(|hold| hold.check_new(Timestamp::now(), SignedDuration::MAX).ok());
        if let Some(hold) = staying.next() {
            note(format_args!("the object is still {hold}. To end that: kube-retain hold {} --end", self.object));
        }
        output.finish()?;
        Ok(is_complete)
    }

    /// `text` is the object as it was first read. If a write conflicts, it is read again.
    async fn hand_back(&self, target: &Target<'_>, mut text: String, output: &mut Output<impl Write>) -> Result<bool> {
        let mut first_seen: Option<Vec<Seen>> = None;
        for _ in 0..ATTEMPTS {
            let object = Object::parse(&text)?;
            let name = object_name(&object);
            let stored = target.rules.stored(&object);
            ensure!(stored.is_synced(), "no syncer writes {name}; if one does, name it with --syncer-manager");
            let all = differences(&stored);
            self.check_paths(&object, &all)?;
            let (chosen, others): (Vec<_>, Vec<_>) = all.into_iter().partition(|one| self.chooses(one, &object));

            let seen: Vec<_> = chosen.iter().map(Seen::of).collect();
            let first_seen = first_seen.get_or_insert_with(|| seen.clone());
            if let Some(new) = seen.iter().find(|one| !first_seen.contains(one)) {
                bail!(
                    "{} of {name} has just been changed, so nothing is handed back; look again with status",
                    new.path
                );
            }
            if let WriteResult::Done(results) = target.release(&stored, &chosen, &others).await? {
                output.handed_back(&object, &chosen, &results)?;
                if self.paths.is_empty() {
                    output.left_alone(&others)?;
                }
                return Ok(results.iter().all(ReleaseResult::is_handed_back));
            }
            let Some(again) = target.read().await? else { bail!("{name} has just been deleted") };
            text = again;
        }
        bail!("{} keeps changing, so nothing is handed back; try again", self.object)
    }

    fn chooses<'a>(&self, difference: &Difference<'a>, object: &Object<'a>) -> bool {
        if self.paths.is_empty() {
            !difference.is_a_trace_of_a_restart() && !difference.may_be_a_controllers()
        } else {
            self.paths.iter().any(|given| given.selects(difference, object))
        }
    }

    fn check_paths<'a>(&self, object: &Object<'a>, differences: &[Difference<'a>]) -> Result<()> {
        let matches_nothing = |given: &&GivenPath| !differences.iter().any(|one| given.selects(one, object));
        let Some(idle) = self.paths.iter().find(matches_nothing) else { return Ok(()) };
        let name = object_name(object);
        ensure!(!differences.is_empty(), "nothing in {name} differs from the hub");
        let paths: Vec<_> = differences.iter().map(|one| format!("\n  {}", one.path)).collect();
        bail!("nothing at or under {} differs from the hub. In {name}, these do:{}", idle.text, paths.concat())
    }
}

/// A hold's status has its syncer's last write, so no sync is later than that. Of a deleted hold only an Event is left.
async fn write_stopped_at(client: &Client, id: &ObjectId, holds: &[RetentionHold]) -> Result<Option<Timestamp>> {
    if holds.iter().any(RetentionHold::has_stopped_a_write) {
        return Ok(Some(Timestamp::MAX));
    }
    Ok(if_allowed(missed_writes::latest(client, id).await)?.unwrap_or_else(|| {
        note("you may not list Events, so it is unknown whether a hold has stopped a newer manifest");
        Some(Timestamp::MAX)
    }))
}

/// A local value, remembered from one attempt to the next.
#[derive(Clone, PartialEq)]
struct Seen {
    path: String,
    value: Option<String>,
}

impl Seen {
    fn of(difference: &Difference<'_>) -> Self {
        Self { path: difference.path.to_string(), value: difference.local.as_ref().map(Json::to_string) }
    }
}
