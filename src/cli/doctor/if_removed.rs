//! The objects whose next sync would restart, rescale or otherwise change them, were kube-retain not there.

use std::pin::pin;

use futures_util::TryStreamExt;
use kube::ResourceExt;
use kube::api::{DynamicObject, ListParams};

use super::findings::{Findings, flags_unknown, note, ok};
use crate::cli::installation::Installation;
use crate::cluster::autoscalers::Autoscalers;
use crate::cluster::request;
use crate::object::{Object, Place};
use crate::retain::builtin::replicas;
use crate::retain::{self, Policies, Settings};

#[derive(Clone, Copy, PartialEq)]
enum Effect {
    Restart,
    Rescale,
    Other,
}

/// What losing one kept field would do, and the rule that keeps it.
struct Loss {
    effect: Effect,
    rule: String,
}

pub async fn check(installation: &Installation, namespace: Option<&str>) -> Findings {
    let Installation { client, registration, flags, .. } = installation;
    let Some(flags) = flags else { return Ok(vec![flags_unknown()]) };
    let settings = flags.rules.settings();
    let policies = Policies::new(installation.policies().await?);
    let autoscalers = installation.autoscalers(namespace).await?;

    let mut findings = Vec::new();
    let mut lines = Vec::new();
    for kind in installation.kinds().await? {
        let mut objects = pin!(request::each(kind.api::<DynamicObject>(client, namespace), ListParams::default()));
        while let Some(object) = objects.try_next().await.transpose() {
            let object = match object {
                Err(error) if error.is_forbidden() => {
                    findings.push(note(format!("not checked: {error}"), "Run doctor as a cluster administrator."));
                    break;
                }
                object => object?,
            };
            let is_left_out = object.namespace().is_some_and(|namespace| registration.excludes_namespace(&namespace))
                || registration.excludes_labels(object.labels());
            if is_left_out {
                continue;
            }
            let name = kind.describe(&object);
            let json = kind.to_json(object)?;
            let losses = losses(&Object::parse(&json)?, &settings, &policies, &autoscalers);
            if !losses.is_empty() {
                lines.push(format!("{name} would {}", in_words(&losses)));
            }
        }
    }
    if registration.has_rule_for_all_groups() {
        findings.push(note("not checked: the kinds that only a rule for all groups sends", ""));
    }
    findings.push(match lines.len() {
        0 => ok("no object would restart, rescale or lose a local value"),
        _ => note("these objects depend on kube-retain at their next sync", lines.join("\n")),
    });
    Ok(findings)
}

fn losses(observed: &Object<'_>, settings: &Settings, policies: &Policies, autoscalers: &Autoscalers) -> Vec<Loss> {
    if !retain::is_synced(observed, settings) {
        return Vec::new();
    }
    let differences = retain::differences(observed, settings, policies, autoscalers.of(observed)).into_iter();
    let losses =
        differences.filter_map(|one| Some(Loss { effect: effect_of(&one.place), rule: one.rule?.to_string() }));
    losses.filter(|loss| !(loss.effect == Effect::Rescale && replicas::is_kept_by_karmada(observed))).collect()
}

fn effect_of(place: &Place<'_>) -> Effect {
    if place.is(replicas::COUNT) {
        Effect::Rescale
    } else if place.is_within(&["spec", "template"]) {
        Effect::Restart
    } else {
        Effect::Other
    }
}

/// As in `restart (restart-stamps) and rescale (replicas)`.
fn in_words(losses: &[Loss]) -> String {
    let verbs = [(Effect::Restart, "restart"), (Effect::Rescale, "rescale"), (Effect::Other, "lose local values")];
    let mut phrases = Vec::new();
    for (effect, verb) in verbs {
        let mut rules: Vec<_> = losses.iter().filter(|loss| loss.effect == effect).map(|loss| &*loss.rule).collect();
        rules.dedup();
        if !rules.is_empty() {
            phrases.push(format!("{verb} ({})", rules.join(", ")));
        }
    }
    phrases.join(" and ")
}
