//! The objects whose next sync would restart, rescale or otherwise change them, were kube-retain not there.

use super::dependents::{Dependent, Dependents, Effect};
use super::findings::{Finding, note, ok};

pub fn describe(Dependents { objects, gaps: mut findings }: Dependents) -> Vec<Finding> {
    if !objects.is_empty() {
        let lines = objects.iter().map(|object| format!("{} would {}", object.name, in_words(object)));
        let advice = "kube-retain export makes local values the hub's own.".to_owned();
        let lines: Vec<_> = lines.chain([advice]).collect();
        findings.push(note("these objects depend on kube-retain at their next sync", lines.join("\n")));
    } else if findings.is_empty() {
        findings.push(ok("no object would restart, rescale or lose a local value"));
    }
    findings
}

/// As in `restart (restart-stamps) and rescale (replicas)`.
fn in_words(object: &Dependent) -> String {
    let verbs = [(Effect::Restart, "restart"), (Effect::Rescale, "rescale"), (Effect::Other, "lose local values")];
    let mut phrases = Vec::from_iter(object.hold.as_ref().map(|hold| format!("be overwritten (the hold {hold})")));
    for (effect, verb) in verbs {
        let mut rules: Vec<_> =
            object.kept.iter().filter(|field| field.effect == effect).map(|field| &*field.rule).collect();
        rules.dedup();
        if !rules.is_empty() {
            phrases.push(format!("{verb} ({})", rules.join(", ")));
        }
    }
    phrases.join(" and ")
}
