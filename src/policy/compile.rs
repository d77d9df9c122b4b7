//! Checks a policy and compiles it. Files, the cluster and the validating route all come through here.

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::resource::{Expression, Mode, OnError, Operator, PolicySpec, RuleSpec, Selector};
use crate::lua::LuaScript;
use crate::object::{Globs, Path};
use crate::retain::rule::keep::Keep;
use crate::retain::rule::policy::{Action, Policy, Requirement, Scope, Script, Target};
use crate::retain::rule::{Rule, Spelling};

const OURS: (&str, &str) = ("kube-retain.dev/v1alpha1", "RetentionPolicy");
const KARMADAS: (&str, &str) = ("config.karmada.io/v1alpha1", "ResourceInterpreterCustomization");

#[derive(Clone, Debug, thiserror::Error)]
#[error("{field}: {cause}")]
pub struct Invalid {
    pub field: String,
    pub cause: String,
}

fn invalid(field: impl ToString, cause: impl ToString) -> Invalid {
    Invalid { field: field.to_string(), cause: cause.to_string() }
}

pub fn is_policy(document: &Value) -> bool {
    document.get("kind").is_some_and(|kind| kind == OURS.1 || kind == KARMADAS.1)
}

/// `None` is a Karmada customization that has no retention script.
pub fn compile(document: &Value) -> Result<Option<Policy>, Invalid> {
    let name = text(document, "/metadata/name");
    let policy = match (text(document, "/apiVersion"), text(document, "/kind")) {
        OURS => Some(retention_policy(name, document)?),
        KARMADAS => customization(name, document)?,
        (_, kind) => {
            let field = if [OURS.1, KARMADAS.1].contains(&kind) { "apiVersion" } else { "kind" };
            return Err(invalid(field, format!("expected a {} of {}, or Karmada's {}", OURS.1, OURS.0, KARMADAS.1)));
        }
    };
    policy.map(|policy| check_name(name).map(|()| policy)).transpose()
}

/// Stands in for an invalid policy in the cluster: it fails on as much of its scope as can be made out.
pub fn failing(document: &Value, problem: &Invalid) -> Policy {
    let selector = read::<Option<Selector>>(document, "spec.selector").ok().flatten();
    let globs_at = |field| globs(read(document, field).ok().flatten(), field).ok().flatten();
    Policy {
        name: text(document, "/metadata/name").to_owned(),
        scope: Scope {
            targets: read(document, "spec.targets").unwrap_or_default(),
            namespaces: globs_at("spec.namespaces"),
            names: globs_at("spec.names"),
            labels: requirements(selector.unwrap_or_default()).unwrap_or_default(),
        },
        audit: text(document, "/spec/mode") == "Audit",
        denies_on_error: text(document, "/spec/onError") != "Skip",
        action: Action::Fail(format!("it is invalid: {problem}")),
    }
}

/// The text at a JSON Pointer; empty where there is none.
fn text<'v>(document: &'v Value, pointer: &str) -> &'v str {
    document.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

fn read<T: DeserializeOwned>(document: &Value, field: &str) -> Result<T, Invalid> {
    let value = field.split('.').try_fold(document, |value, key| value.get(key)).unwrap_or(&Value::Null);
    serde_path_to_error::deserialize(value).map_err(|error| match error.path().to_string().as_str() {
        _ if value.is_null() => invalid(field, "it is missing"),
        "." => invalid(field, error.inner()),
        inner if inner.starts_with('[') => invalid(format!("{field}{inner}"), error.inner()),
        inner => invalid(format!("{field}.{inner}"), error.inner()),
    })
}

fn check_name(name: &str) -> Result<(), Invalid> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '.' | '_');
    let problem = match name.len() {
        0 => "it is missing",
        254.. => "it is longer than 253 characters",
        _ if !name.chars().all(is_allowed) => "only letters, digits, dashes and dots are allowed",
        _ if name == "true" || name == "false" => "this name means something else in the skip annotation",
        _ => return Ok(()),
    };
    Err(invalid("metadata.name", problem))
}

fn retention_policy(name: &str, document: &Value) -> Result<Policy, Invalid> {
    let mut fields = document.as_object().into_iter().flat_map(|fields| fields.keys());
    if let Some(stray) =
        fields.find(|field| !["apiVersion", "kind", "metadata", "spec", "status"].contains(&field.as_str()))
    {
        return Err(invalid(stray.escape_debug(), "unknown field; a policy's settings go under spec"));
    }
    let spec: PolicySpec = read(document, "spec")?;
    if spec.targets.is_empty() {
        return Err(invalid("spec.targets", "name at least one kind"));
    }
    for (index, target) in spec.targets.iter().enumerate() {
        check_target(target, &format!("spec.targets[{index}]"))?;
    }
    let rules = spec.rules.into_iter().flatten().enumerate();
    let rules: Vec<_> =
        rules.map(|(index, one)| rule(one, &format!("spec.rules[{index}]"))).collect::<Result<_, _>>()?;
    let script = spec.lua.map(|source| script(&source, "spec.lua")).transpose()?;
    if rules.is_empty() && script.is_none() {
        return Err(invalid("spec", "a policy needs rules, lua, or both"));
    }
    Ok(Policy {
        name: name.to_owned(),
        scope: Scope {
            targets: spec.targets,
            namespaces: globs(spec.namespaces, "spec.namespaces")?,
            names: globs(spec.names, "spec.names")?,
            labels: requirements(spec.selector.unwrap_or_default())?,
        },
        audit: spec.mode == Mode::Audit,
        denies_on_error: spec.on_error == OnError::Deny,
        action: Action::Retain { rules, script },
    })
}

fn customization(name: &str, document: &Value) -> Result<Option<Policy>, Invalid> {
    const SCRIPT: &str = "spec.customizations.retention.luaScript";
    if document.pointer("/spec/customizations/retention").is_none_or(Value::is_null) {
        return Ok(None);
    }
    let target = read(document, "spec.target")?;
    check_target(&target, "spec.target")?;
    Ok(Some(Policy {
        name: name.to_owned(),
        scope: Scope { targets: vec![target], ..Scope::default() },
        audit: false,
        denies_on_error: true,
        action: Action::Retain { rules: Vec::new(), script: Some(script(&read::<String>(document, SCRIPT)?, SCRIPT)?) },
    }))
}

fn check_target(target: &Target, field: &str) -> Result<(), Invalid> {
    let is_word = |text: &str, marks: &str| {
        text.starts_with(|c: char| c.is_alphanumeric() || c == '*')
            && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '*' || marks.contains(c))
    };
    let is_version = match target.api_version.split_once('/') {
        Some((group, version)) => is_word(group, "-.") && is_word(version, "-"),
        None => matches!(target.api_version.as_str(), "v1" | "*"),
    };
    if !is_version {
        return Err(invalid(format!("{field}.apiVersion"), "expected v1, or a group and version such as apps/v1"));
    }
    match is_word(&target.kind, "-") && target.kind.contains(|c: char| c.is_uppercase() || c == '*') {
        true => Ok(()),
        false => Err(invalid(format!("{field}.kind"), "expected one kind as a manifest spells it, such as Deployment")),
    }
}

fn rule(spec: RuleSpec, field: &str) -> Result<Rule, Invalid> {
    let RuleSpec { path, keys, field_manager, keep, whole, item_key } = spec;
    if field_manager.as_deref() == Some("") {
        return Err(invalid(format!("{field}.fieldManager"), "it is empty"));
    }
    if path.is_none() && keys.is_some() {
        return Err(invalid(format!("{field}.keys"), "keys need the path of their map"));
    }
    if path.is_none() && field_manager.is_none() {
        return Err(invalid(field, "a rule needs a path or a fieldManager"));
    }
    if path.is_none() && whole {
        return Err(invalid(format!("{field}.whole"), "it needs the path of what is to be one value"));
    }
    if keep == Keep::Never && field_manager.is_some() {
        return Err(invalid(format!("{field}.fieldManager"), "keep: Never is for a path, whoever set the value there"));
    }
    if item_key.as_ref().is_some_and(|fields| fields.is_empty() || !fields.iter().all(|field| is_field_of_item(field)))
    {
        return Err(invalid(
            format!("{field}.itemKey"),
            "expected fields of an item, such as [database] or [port.name]",
        ));
    }
    let is_kept = |key: &&String| path.as_ref().is_some_and(|path| path.ends_with(&format!("].{key}")));
    if let Some(key) = item_key.iter().flatten().find(is_kept) {
        let cause = format!("{key} is the field that the rule is for, so a change to it would make another item");
        return Err(invalid(format!("{field}.itemKey"), cause));
    }
    globs(keys.clone(), &format!("{field}.keys"))?;
    let spelling = Spelling { path: path.unwrap_or("$".into()), keys, field_manager, whole, item_key };
    Rule::new(spelling, keep, Path::parse).map_err(|error| invalid(format!("{field}.path"), error))
}

/// A JSONPath such as `$.name` or `matches[0].path` would quietly identify nothing.
fn is_field_of_item(field: &str) -> bool {
    !field.contains(['[', '*', '$', '@', ',', ' ', '\\'])
        && !field.starts_with('/')
        && !field.split('.').any(str::is_empty)
}

fn script(source: &str, field: &str) -> Result<Box<dyn Script>, Invalid> {
    Ok(Box::new(LuaScript::compile(source).map_err(|error| invalid(field, error))?))
}

/// An empty list could mean "all" as well as "none", so it is refused.
fn globs(patterns: Option<Vec<String>>, field: &str) -> Result<Option<Globs>, Invalid> {
    match patterns {
        Some(patterns) if patterns.is_empty() => Err(invalid(field, "list at least one, or leave the field out")),
        patterns => Ok(patterns.map(Globs::new)),
    }
}

fn requirements(selector: Selector) -> Result<Vec<Requirement>, Invalid> {
    let labels = selector.match_labels.into_iter().flatten();
    let labels = labels.map(|(key, value)| Ok(Requirement { key, values: Some(vec![value]), negated: false }));
    let expressions = selector.match_expressions.into_iter().flatten().enumerate();
    let expressions = expressions.map(|(index, Expression { key, operator, values })| {
        let values = values.filter(|values| !values.is_empty());
        if values.is_some() != matches!(operator, Operator::In | Operator::NotIn) {
            let field = format!("spec.selector.matchExpressions[{index}].values");
            return Err(invalid(field, "In and NotIn need values; Exists and DoesNotExist take none"));
        }
        Ok(Requirement { key, values, negated: matches!(operator, Operator::NotIn | Operator::DoesNotExist) })
    });
    labels.chain(expressions).collect()
}
