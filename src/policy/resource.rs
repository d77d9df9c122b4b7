//! The RetentionPolicy resource. The doc comments become the CRD's descriptions.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::retain::rule::keep::Keep;
use crate::retain::rule::policy::Target;

/// Which fields of which objects stay as they are in this cluster when a syncer writes over them.
#[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "kube-retain.dev",
    version = "v1alpha1",
    kind = "RetentionPolicy",
    status = "PolicyStatus",
    doc = "A RetentionPolicy keeps local fields when a syncer such as Karmada, Argo CD or Flux writes over them.",
    printcolumn = r#"{"name":"Targets","type":"string","jsonPath":".status.targets"}"#,
    printcolumn = r#"{"name":"Mode","type":"string","jsonPath":".spec.mode"}"#,
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].reason"}"#,
    printcolumn = r#"{"name":"Message","type":"string","priority":1,"jsonPath":".status.conditions[?(@.type==\"Ready\")].message"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PolicySpec {
    /// The kinds of object that the policy is for.
    #[schemars(length(min = 1))]
    pub targets: Vec<Target>,
    /// Globs. If given, only objects in such a namespace are in scope.
    pub namespaces: Option<Vec<String>>,
    /// Globs. If given, only objects with such a name are in scope.
    pub names: Option<Vec<String>>,
    /// If given, only objects whose labels match are in scope, be it in the write or in the stored object.
    pub selector: Option<Selector>,
    /// Enforce patches writes. Audit reports what would be retained and changes nothing.
    #[serde(default)]
    pub mode: Mode,
    /// When the policy is invalid or its script fails: Deny refuses the write, Skip lets it go on without this policy.
    #[serde(default)]
    pub on_error: OnError,
    /// What to keep. The rules add up.
    pub rules: Option<Vec<RuleSpec>>,
    /// A script that defines Retain(desiredObj, observedObj), as in Karmada. It runs after the rules.
    pub lua: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub enum Mode {
    #[default]
    Enforce,
    Audit,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub enum OnError {
    #[default]
    Deny,
    Skip,
}

/// A rule needs a path, a fieldManager, or both.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RuleSpec {
    /// A JSONPath (RFC 9535) or JSON Pointer into the stored object, such as spec.template.spec.containers[*].resources.
    pub path: Option<String>,
    /// Globs. If given, only such entries of the map at the path are kept.
    pub keys: Option<Vec<String>>,
    /// A glob. If given, only what such a field manager owns is kept.
    pub field_manager: Option<String>,
    /// When the stored value stays. IfLocal: leaf by leaf, where it was changed here. UntilHubChanges: likewise,
    /// until the hub changes that field. IfMissing: where the write lacks it. Newest: unless the write has a later
    /// timestamp. Largest: unless the write has a larger number or quantity. Always: in any case. Never:
    /// not even if another rule, the keep annotation or a script would keep it.
    // A new mode needs its sentence here.
    #[serde(default)]
    pub keep: Keep,
    /// Makes all that the path selects one value, so that the result has one side's. For traffic splits.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub whole: bool,
    /// The fields that identify an item, such as [database] or [port.name], in the lists without a key that the rule
    /// reaches.
    pub item_key: Option<Vec<String>>,
}

// k8s-openapi's own selector ignores a misspelt field, and would then match everything.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Selector {
    /// Labels that must have exactly these values.
    pub match_labels: Option<BTreeMap<String, String>>,
    /// Requirements that must all be met.
    pub match_expressions: Option<Vec<Expression>>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Expression {
    /// The label's key.
    pub key: String,
    /// How the label relates to the values.
    pub operator: Operator,
    /// At least one for In and NotIn; none for Exists and DoesNotExist.
    pub values: Option<Vec<String>>,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize, JsonSchema)]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

/// Whether the policy is in force.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct PolicyStatus {
    /// The targets' kinds, for display.
    pub targets: String,
    /// Ready is true when the policy is valid and the webhook is sent updates of all its targets.
    pub conditions: Vec<Condition>,
}
