//! A RetentionPolicy's status.

use jiff::Timestamp;
use kube::Api;
use kube::api::ObjectMeta;

use super::{AUDITING, Context, ReadyCondition, Subject, write};
use crate::cluster::coverage::Reach;
use crate::cluster::policies::Loaded;
use crate::cluster::request::ApiError;
use crate::policy::PolicyStatus;
use crate::retain::rule::policy::{Action, Policy, Target};

impl Subject for Loaded {
    fn metadata(&self) -> &ObjectMeta {
        &self.stored.metadata
    }

    fn changes_at(&self) -> Option<Timestamp> {
        None
    }

    async fn update_status(&self, context: &mut Context) -> Result<(), ApiError> {
        let earlier = self.stored.status();
        let status = PolicyStatus {
            targets: kinds_of(&self.policy.scope.targets).join(","),
            conditions: judge(&self.policy, context).await.into_conditions(self.metadata(), &earlier.conditions),
        };
        if status == earlier {
            return Ok(());
        }
        write(Api::all(context.client.clone()), &*self.stored, status).await
    }
}

async fn judge(policy: &Policy, context: &mut Context) -> ReadyCondition {
    let is_auditing = context.audit || policy.audit;
    if let Action::Fail(cause) = &policy.action {
        let effect = if policy.denies_on_error && !is_auditing { "denies syncers' writes" } else { "is skipped" };
        return ReadyCondition::not_ready("Invalid", format!("The policy {effect}, because {cause}"));
    }
    let remark = match context.registered.reach(&policy.scope.targets, &mut context.kinds).await {
        Reach::Blocked(gap) => return gap.into(),
        Reach::Installed { not_installed, unavailable } => {
            remark("this cluster does not serve", &not_installed) + &remark("API discovery fails for", &unavailable)
        }
    };
    if is_auditing {
        ReadyCondition::ready(AUDITING, format!("The policy reports and changes nothing.{remark}"))
    } else {
        ReadyCondition::ready("InForce", format!("The policy is in force.{remark}"))
    }
}

fn remark(problem: &str, targets: &[Target]) -> String {
    match targets {
        [] => String::new(),
        _ => format!(" Of its targets, {problem} {}.", kinds_of(targets).join(", ")),
    }
}

fn kinds_of(targets: &[Target]) -> Vec<&str> {
    targets.iter().map(|target| target.kind.as_str()).collect()
}
