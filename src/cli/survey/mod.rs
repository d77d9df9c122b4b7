//! Finds how objects differ from the hub, in one cluster or in all members of a Karmada hub.
//! `status`, `wait`, `suggest`, `export` and `doctor` each make something of their own of that.

pub mod cluster;

use anyhow::{Result, ensure};
use clap::Args;
use kube::Client;

use self::cluster::{InFleet, Scope, survey_cluster};
use super::chooser::ObjectOptions;
pub use super::clusters::write_unreached;
use super::clusters::{Clusters, Unreached, in_each_member};
use super::terminal::note;
use crate::cluster::fleet::Delivery;
use crate::cluster::kinds::Kind;
use crate::drift::differences::Difference;
use crate::policy::{Hold, ReportSpec};
use crate::retain::evidence::StoredObject;

#[derive(Args)]
pub struct SurveyOptions {
    /// Look at every namespace, and at objects that are in none
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    pub all_namespaces: bool,
    #[command(flatten)]
    pub objects: ObjectOptions,
    #[command(flatten)]
    pub clusters: Clusters,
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
    pub report: Option<&'c ReportSpec>,
    /// What the hub has for this member, in a fleet.
    pub work: Option<&'c Delivery>,
    /// If not, a difference with no rule may have one that the user may not read.
    pub has_all_policies: bool,
}

/// What a command keeps of an object. The object itself is dropped, so a survey's memory stays small.
type Collect<'c, T> = &'c dyn Fn(Compared<'_, '_, '_>) -> Vec<T>;

pub struct Report<T> {
    pub answers: Vec<Findings<T>>,
    pub unreached: Vec<Unreached>,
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
        let (choice, given) = (self.objects.choice()?, self.clusters.given()?);
        ensure!(!(self.all_namespaces && choice.has_names()), "a named object is in one namespace: use -n, and not -A");
        let read = async |client: &Client, member: Option<InFleet<'_>>| {
            let own_namespace = self.objects.namespace_in(client);
            let scope = Scope { choice: &choice, own_namespace, has_all_namespaces: self.all_namespaces };
            survey_cluster(client, self.clusters.setup_in(client, &given).await?, scope, member, collect).await
        };
        let (answers, unreached) = if self.clusters.fleet {
            let fleet = self.clusters.connect_to_hub().await?;
            in_each_member(&fleet, async |member| read(&member.client, Some(InFleet::new(&fleet, member))).await)
                .await?
        } else {
            (vec![read(&self.clusters.connect_to_one().await?, None).await?], Vec::new())
        };
        let report = Report { answers, unreached };
        for findings in &report.answers {
            let cluster = findings.cluster.as_ref().map(|name| format!("{name}: ")).unwrap_or_default();
            findings.notes.iter().for_each(|text| note(format_args!("{cluster}{text}")));
        }
        if let Some(object) = choice.only().filter(|_| self.clusters.fleet && report.unreached.is_empty()) {
            ensure!(report.answers.iter().any(|findings| findings.synced > 0), "no member has {object} from a syncer");
        }
        Ok(report)
    }
}

impl<T> Report<T> {
    pub fn items(&self) -> impl Iterator<Item = &T> {
        self.answers.iter().flat_map(|findings| &findings.items)
    }
}
