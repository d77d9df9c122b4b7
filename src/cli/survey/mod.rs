//! Finds how objects differ from the hub, in one cluster or in all members of a Karmada hub.
//! `status`, `export` and `doctor` each make something of their own of that.

pub mod cluster;
mod fleet;

use std::sync::Arc;

use anyhow::{Result, ensure};
use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use kube::Client;

use self::cluster::{InFleet, Scope, survey_cluster};
pub use self::fleet::write_unreached;
use super::connection::ClusterOptions;
use super::installation::{InstallationOptions, Setup};
use super::options::RuleOptions;
use super::terminal::note;
use crate::cluster::fleet::{Fleet, is_hub};
use crate::cluster::kinds::Kind;
use crate::cluster::object_name::ObjectName;
use crate::cluster::request::if_allowed;
use crate::drift::differences::Difference;
use crate::policy::Hold;
use crate::retain::evidence::StoredObject;
use crate::retain::rule::policy::Policy;

#[derive(Args)]
pub struct SurveyOptions {
    /// One object, such as deployment/web. Without it, all that a syncer writes and the webhook is sent
    #[arg(value_name = "KIND/NAME")]
    pub object: Option<ObjectName>,
    /// The namespace, if not the context's
    #[arg(short, long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    namespace: Option<String>,
    /// Look at every namespace, and at objects that are in none
    #[arg(short = 'A', long, conflicts_with_all = ["object", "namespace"])]
    all_namespaces: bool,
    /// On a Karmada hub: read every member through its cluster proxy, and compare with its Works
    #[arg(long)]
    fleet: bool,
    #[command(flatten)]
    rules: RuleOptions,
    #[command(flatten)]
    cluster: ClusterOptions,
    #[command(flatten)]
    installation: InstallationOptions,
}

/// One object that a syncer writes.
pub struct Compared<'c, 's, 'a> {
    /// The member's name, in a fleet.
    pub cluster: Option<&'c str>,
    pub kind: &'c Kind,
    pub stored: &'c StoredObject<'s, 'a>,
    pub differences: Vec<Difference<'a>>,
    /// Those of the differences that the baseline or ownership shows to be made here.
    pub local: &'c [Difference<'a>],
    pub hold: Option<&'c Hold>,
}

/// What a command keeps of an object. The object itself is dropped, so a survey's memory stays small.
type Collect<'c, T> = &'c dyn Fn(Compared<'_, '_, '_>) -> Vec<T>;

struct Survey<'s, T> {
    options: &'s SurveyOptions,
    given_policies: Vec<Arc<Policy>>,
    collect: Collect<'s, T>,
}

pub struct Report<T> {
    pub answers: Vec<Findings<T>>,
    pub unreached: Vec<fleet::Unreached>,
}

/// One cluster's.
pub struct Findings<T> {
    /// The member's name, in a fleet.
    pub cluster: Option<String>,
    /// How many objects a syncer writes, whether they differ or not.
    pub synced: usize,
    pub items: Vec<T>,
    pub holds: Vec<Hold>,
    pub notes: Vec<String>,
}

impl SurveyOptions {
    /// Prints the notes that the user should read before trusting the report.
    pub async fn run<T>(&self, collect: Collect<'_, T>) -> Result<Report<T>> {
        let survey = Survey { options: self, given_policies: self.rules.load_policies()?, collect };
        let report = if self.fleet {
            fleet::ask_all(&Fleet::of_hub(self.cluster.config().await?).await?, &survey).await
        } else {
            let client = self.cluster.connect().await?;
            ensure!(
                !if_allowed(is_hub(&client).await)?.unwrap_or(false),
                "this is a Karmada hub, and local changes are in its members: add --fleet"
            );
            Report { answers: vec![survey.read(&client, None).await?], unreached: Vec::new() }
        };
        for findings in &report.answers {
            let cluster = findings.cluster.as_ref().map(|name| format!("{name}: ")).unwrap_or_default();
            findings.notes.iter().for_each(|text| note(format_args!("{cluster}{text}")));
        }
        if let Some(object) = self.object.as_ref().filter(|_| self.fleet && report.unreached.is_empty()) {
            ensure!(report.answers.iter().any(|findings| findings.synced > 0), "no member has {object} from a syncer");
        }
        Ok(report)
    }
}

impl<T> Survey<'_, T> {
    async fn read(&self, client: &Client, member: Option<InFleet<'_>>) -> Result<Findings<T>> {
        let options = self.options;
        let given = Setup::given(&options.rules, &self.given_policies);
        let setup = given.in_cluster(client, &options.installation).await?.or_every_syncer();
        let scope = Scope {
            object: options.object.as_ref(),
            own_namespace: options.namespace.as_deref().unwrap_or(client.default_namespace()),
            has_all_namespaces: options.all_namespaces,
        };
        survey_cluster(client, setup, scope, member, self.collect).await
    }
}

impl<T> Report<T> {
    pub fn items(&self) -> impl Iterator<Item = &T> {
        self.answers.iter().flat_map(|findings| &findings.items)
    }
}
