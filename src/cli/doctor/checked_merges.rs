//! For which kinds the webhook may ask the API server whether a merge is valid, and whether that right is guarded.

use k8s_openapi::api::admissionregistration::v1::{ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding};
use k8s_openapi::api::authorization::v1::{ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec};
use kube::Api;
use kube::api::PostParams;

use super::findings::{Findings, failure, flags_unknown, note, ok};
use crate::cli::installation::Installation;
use crate::cluster::kinds::Kind;
use crate::cluster::request::{ApiError, ask, ask_if_there};
use crate::retain::write::syncers::groups_of;

pub async fn check(installation: &Installation) -> Findings {
    let Some((flags, account)) = installation.flags.as_ref().zip(installation.account()) else {
        return Ok(vec![flags_unknown()]);
    };
    let (mut checked, mut unchecked) = (Vec::new(), Vec::new());
    for kind in installation.kinds().await? {
        let list = if may_update(installation, &account, &kind).await? { &mut checked } else { &mut unchecked };
        list.push(kind.resource.plural);
    }
    let name = installation.service.as_ref().map_or("", |service| &service.name);
    if !checked.is_empty() && !is_guarded(installation, name).await? {
        let remedy = format!("The ValidatingAdmissionPolicy {name} or its binding is missing. Run helm upgrade.");
        return Ok(vec![failure(format!("{account} may update {} for real", checked.join(", ")), remedy)]);
    }
    if flags.no_check_merges {
        let remedy = "That takes Kubernetes 1.30 and the chart value checkMerges=true.";
        return Ok(vec![note("none, so a kept value can get a write refused", remedy)]);
    }
    let mut findings = Vec::from_iter(
        (!checked.is_empty()).then(|| ok(format!("the API server checks those of {}", checked.join(", ")))),
    );
    if !unchecked.is_empty() {
        let remedy = format!(
            "To have a kind checked, grant update on it in a ClusterRole with the label kube-retain.dev/aggregate-to-checks={name}."
        );
        findings.push(note(
            format!("not those of {}, where a kept value can get a write refused", unchecked.join(", ")),
            remedy,
        ));
    }
    Ok(findings)
}

async fn may_update(installation: &Installation, user: &str, kind: &Kind) -> Result<bool, ApiError> {
    let spec = SubjectAccessReviewSpec {
        user: Some(user.to_owned()),
        groups: Some(groups_of(user).iter().map(ToString::to_string).collect()),
        resource_attributes: Some(ResourceAttributes {
            verb: Some("update".into()),
            group: Some(kind.resource.group.clone()),
            resource: Some(kind.resource.plural.clone()),
            ..ResourceAttributes::default()
        }),
        ..SubjectAccessReviewSpec::default()
    };
    let review = SubjectAccessReview { spec, ..SubjectAccessReview::default() };
    let answer = ask(Api::all(installation.client.clone()).create(&PostParams::default(), &review)).await?;
    Ok(answer.status.is_some_and(|status| status.allowed))
}

async fn is_guarded(Installation { client, .. }: &Installation, name: &str) -> Result<bool, ApiError> {
    let policy = ask_if_there(Api::<ValidatingAdmissionPolicy>::all(client.clone()).get_metadata(name)).await?;
    let binding = ask_if_there(Api::<ValidatingAdmissionPolicyBinding>::all(client.clone()).get_metadata(name)).await?;
    Ok(policy.is_some() && binding.is_some())
}
