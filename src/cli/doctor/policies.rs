//! Whether every policy is in force.

use kube::ResourceExt;

use super::findings::{Finding, Findings, failure, ok};
use crate::cli::installation::Installation;
use crate::cluster::coverage::Reach;
use crate::cluster::kinds::Kinds;
use crate::cluster::policies::StoredPolicy;
use crate::cluster::ready::current_report;
use crate::cluster::request::ApiError;

pub async fn check(installation: &Installation) -> Findings {
    check_with(installation, &installation.stored_policies().await?, Vec::new()).await
}

/// Checks the stored policies and the chart's, and adds to what has been found so far.
pub async fn check_with(installation: &Installation, stored: &[StoredPolicy], mut findings: Vec<Finding>) -> Findings {
    findings.extend(stored.iter().filter_map(problem_in_status));
    let from_chart = match installation.chart_policies().await {
        Ok(policies) => policies,
        Err(error) if error.is::<ApiError>() => return Err(error),
        Err(error) => {
            findings.push(failure(error, "Correct the chart value policies. Until then no new pod starts."));
            Vec::new()
        }
    };
    // These have no status to read.
    let mut kinds = Kinds::new(&installation.client);
    for policy in &from_chart {
        if let Reach::Blocked(gap) = installation.registered().reach(&policy.scope.targets, &mut kinds).await {
            findings.push(failure(format!("{} is not in force", policy.name), gap));
        }
    }
    if findings.is_empty() {
        findings.push(match stored.len() + from_chart.len() {
            0 => ok("there are none"),
            count => ok(format!("{count} in force")),
        });
    }
    Ok(findings)
}

fn problem_in_status(policy: &StoredPolicy) -> Option<Finding> {
    let name = policy.name_any();
    match current_report(&policy.metadata, &policy.status().conditions) {
        Some(report) if report.status == "True" => None,
        Some(report) => Some(failure(format!("{name} is not in force"), &report.message)),
        None => Some(unreported(&name)),
    }
}

pub fn unreported(name: &str) -> Finding {
    failure(format!("no pod has reported on {name}"), "Unless it was changed just now, look at the pods' logs.")
}
