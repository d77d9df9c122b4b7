//! Whether holds can be placed, and which are there.

use jiff::Timestamp;
use kube::{Api, Resource, ResourceExt};

use super::findings::{Finding, Findings, failure, note, ok};
use super::policies::unreported;
use crate::cli::installation::Installation;
use crate::cluster::kinds::Kinds;
use crate::cluster::ready::{UNKNOWN_KIND, current_report};
use crate::cluster::request;
use crate::policy::RetentionHold;

/// Each takes two lines.
const MOST_NAMED: usize = 5;
const LIST_THEM: &str = "List them with: kubectl get retentionholds --all-namespaces -o wide";

pub async fn check(installation: &Installation, namespace: Option<&str>) -> Findings {
    let client = installation.client.clone();
    if Kinds::new(&client).find(&RetentionHold::api_version(&()), &RetentionHold::kind(&())).await?.is_none() {
        let remedy = "Run helm upgrade with this version's chart, or apply its crd.yaml.";
        return Ok(vec![note("none can be placed: the RetentionHold CRD is not installed", remedy)]);
    }
    let holds = match namespace {
        Some(namespace) => Api::namespaced(client, namespace),
        None => Api::all(client),
    };
    let mut holds: Vec<RetentionHold> = request::list(holds).await?;
    holds.retain(|hold| hold.until().is_none_or(|until| until > Timestamp::now()));
    if holds.is_empty() {
        return Ok(vec![ok("nothing is held")]);
    }
    let (in_force, idle): (Vec<_>, Vec<_>) = holds.iter().partition(|hold| {
        current_report(&hold.metadata, hold.conditions()).is_some_and(|report| report.status == "True")
    });
    let mut findings: Vec<_> = idle.iter().take(MOST_NAMED).map(|hold| describe(hold)).collect();
    if idle.len() > MOST_NAMED {
        findings.push(failure(format!("{} more are not in force", idle.len() - MOST_NAMED), LIST_THEM));
    }
    if in_force.len() > MOST_NAMED {
        findings.push(note(format!("{} are in force", in_force.len()), LIST_THEM));
    } else {
        findings.extend(in_force.into_iter().map(describe));
    }
    Ok(findings)
}

fn describe(hold: &RetentionHold) -> Finding {
    let name = format!("{}/{}", hold.namespace().unwrap_or_default(), hold.name_any());
    match current_report(&hold.metadata, hold.conditions()) {
        Some(report) if report.status == "True" => note(format!("{name}: {}", hold.spec.reason), &report.message),
        Some(report) if report.reason == UNKNOWN_KIND => {
            let (hold, namespace) = (hold.name_any(), hold.namespace().unwrap_or_default());
            let remedy =
                format!("Install its CRD, or end the hold: kubectl delete retentionhold {hold} -n {namespace}");
            failure(format!("{name} is not in force"), format!("{} {remedy}", report.message))
        }
        Some(report) => failure(format!("{name} is not in force"), &report.message),
        None => unreported(&name),
    }
}
