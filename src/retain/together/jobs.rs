//! What the API server refuses in a Job's spec. Source: `pkg/apis/batch/validation/validation.go` in Kubernetes.

use std::collections::HashSet;

use super::{containers, name, number};
use crate::object::Json;

pub fn has_unfit_failure_policy(job: &Json<'_>) -> bool {
    let Some(policy) = job.get("podFailurePolicy") else { return false };
    let names: HashSet<_> = job.at(&["template", "spec"]).into_iter().flat_map(containers).filter_map(name).collect();
    let is_unfit = |rule: &Json<'_>| {
        let lacks_container = rule.str_at(&["onExitCodes", "containerName"]).is_some_and(|name| !names.contains(name));
        lacks_container || (rule.str_at(&["action"]) == Some("FailIndex") && job.get("backoffLimitPerIndex").is_none())
    };
    restarts_in_place(job)
        || job.str_at(&["podReplacementPolicy"]) == Some("TerminatingOrFailed")
        || policy.items_at(&["rules"]).iter().any(is_unfit)
}

pub fn has_unfit_indexes(job: &Json<'_>) -> bool {
    let has = |field| job.get(field).is_some();
    if job.str_at(&["completionMode"]) != Some("Indexed") {
        return has("backoffLimitPerIndex") || has("maxFailedIndexes") || has("successPolicy");
    }
    let Some(completions) = number(job, "completions") else { return true };
    let is_too_many = |count: Option<i64>| count.is_some_and(|count| count > completions);
    let asks_too_much = |rule: &Json<'_>| {
        let last_index =
            rule.str_at(&["succeededIndexes"]).and_then(|list| list.rsplit([',', '-']).next()?.parse::<i64>().ok());
        is_too_many(number(rule, "succeededCount")) || last_index.is_some_and(|index| index >= completions)
    };
    (has("maxFailedIndexes") && !has("backoffLimitPerIndex"))
        || (has("backoffLimitPerIndex") && restarts_in_place(job))
        || is_too_many(number(job, "maxFailedIndexes"))
        || job.items_at(&["successPolicy", "rules"]).iter().any(asks_too_much)
}

fn restarts_in_place(job: &Json<'_>) -> bool {
    job.str_at(&["template", "spec", "restartPolicy"]) == Some("OnFailure")
}
