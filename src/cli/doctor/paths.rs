//! Holds the policies' paths against the cluster's OpenAPI schema. A mistyped path is valid, and quietly keeps nothing.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use serde_json::Value;

use super::findings::{Finding, Findings, failure, note, ok};
use crate::cli::installation::Installation;
use crate::cluster::request::{ApiError, ask_if_there, get_text};
use crate::retain::rule::policy::{Policy, Target};

/// By the measure with which clap suggests a flag.
const MIN_LIKENESS: f64 = 0.85;

pub async fn check(installation: &Installation) -> Findings {
    let policies = installation.policies().await?;
    // A path needs to fit only one target, so it cannot be checked beside a `*`.
    let policies = Vec::from_iter(policies.iter().filter(|one| !one.scope.targets.iter().any(Target::has_wildcard)));
    let mut documents = HashMap::new();
    for Target { api_version, .. } in policies.iter().flat_map(|policy| &policy.scope.targets) {
        if let Entry::Vacant(slot) = documents.entry(api_version.as_str()) {
            let root = if api_version.contains('/') { "apis" } else { "api" };
            let path = format!("/openapi/v3/{root}/{api_version}");
            let text = match ask_if_there(get_text(&installation.client, &path)).await {
                // The policy's state tells of a kind that is behind a broken APIService.
                Err(ApiError::Refused { code: 500.., .. } | ApiError::Malformed(_)) => None,
                text => text?,
            };
            slot.insert(text.and_then(|text| text.parse::<Value>().ok()).unwrap_or_default());
        }
    }
    let findings: Vec<_> = policies.iter().flat_map(|policy| check_policy(policy, &documents)).collect();
    let fits = || vec![ok("each one that could be checked is in its kind's schema")];
    Ok(if findings.is_empty() && !documents.is_empty() { fits() } else { findings })
}

fn check_policy(policy: &Policy, documents: &HashMap<&str, Value>) -> Vec<Finding> {
    let schema = |target: &Target| Schema::of(documents.get(target.api_version.as_str())?, &target.kind);
    let Some(schemas) = policy.scope.targets.iter().map(schema).collect::<Option<Vec<_>>>() else { return Vec::new() };
    let findings = policy.rules().filter_map(|named| {
        let fields = named.rule.path.named_fields();
        let misfits: Vec<_> = schemas.iter().map(|schema| schema.misfit(&fields)).collect::<Option<_>>()?;
        let what = format!("{} in the policy {} selects nothing", named.rule.spelling.path, policy.name);
        Some(match misfits.into_iter().min()? {
            Misfit::Misspelt { field, meant } => {
                failure(what, format!("There is no field {field}. Did you mean {meant}?"))
            }
            Misfit::InAList { field } => failure(what, format!("{field} stands after a list. Write [*] before it.")),
            Misfit::InAScalar => failure(what, "It goes on past a value that has no parts."),
            // A policy for a whole fleet may name a field that only newer clusters have.
            Misfit::Unknown { field } => note(what, format!("This cluster's schema has no field {field} there.")),
        })
    });
    findings.collect()
}

/// The more telling ones come first.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Misfit<'m> {
    Misspelt { field: &'m str, meant: &'m str },
    InAList { field: &'m str },
    InAScalar,
    Unknown { field: &'m str },
}

#[derive(Clone, Copy)]
struct Schema<'d> {
    document: &'d Value,
    here: &'d Value,
}

impl<'d> Schema<'d> {
    fn of(document: &'d Value, kind: &str) -> Option<Self> {
        let is_the_kind = |schema: &&Value| {
            schema.pointer("/x-kubernetes-group-version-kind/0/kind").and_then(Value::as_str) == Some(kind)
        };
        let here = document.pointer("/components/schemas")?.as_object()?.values().find(is_the_kind)?;
        Some(Self { document, here })
    }

    fn at(self, schema: &'d Value) -> Self {
        let reference = schema.get("$ref").or(schema.pointer("/allOf/0/$ref")).and_then(Value::as_str);
        let referred = reference.and_then(|reference| self.document.pointer(reference.strip_prefix('#')?));
        Self { here: referred.unwrap_or(schema), ..self }
    }

    /// Why a path with these segments can select nothing here. `None` also where the schema allows any field.
    fn misfit(self, segments: &[Vec<Option<&'d str>>]) -> Option<Misfit<'d>> {
        let (selectors, rest) = segments.split_first()?;
        selectors.iter().find_map(|&field| match self.child(field) {
            Ok(child) => self.at(child?).misfit(rest),
            Err(misfit) => Some(misfit),
        })
    }

    fn child(self, field: Option<&'d str>) -> Result<Option<&'d Value>, Misfit<'d>> {
        let part = |name| self.here.get(name);
        match (part("type").and_then(Value::as_str), field, part("properties").and_then(Value::as_object)) {
            (Some("array"), Some(field), _) if field.parse::<usize>().is_err() => Err(Misfit::InAList { field }),
            (Some("array"), ..) => Ok(part("items")),
            (Some("string" | "integer" | "number" | "boolean"), ..) => Err(Misfit::InAScalar),
            (_, Some(field), Some(fields)) if fields.contains_key(field) => Ok(fields.get(field)),
            (_, Some(field), Some(fields)) if part("x-kubernetes-preserve-unknown-fields").is_none() => {
                let likeness = |name: &String| strsim::jaro(&name.to_lowercase(), &field.to_lowercase());
                let closest = fields.keys().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
                let meant = closest.filter(|name| likeness(name) > MIN_LIKENESS);
                Err(meant.map_or(Misfit::Unknown { field }, |meant| Misfit::Misspelt { field, meant }))
            }
            _ => Ok(part("additionalProperties")),
        }
    }
}
