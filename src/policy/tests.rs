use kube::CustomResourceExt;

use super::files::load;
use super::resource::RetentionPolicy;
use crate::files::documents::Source;

const HEAD: &str = "\
apiVersion: kube-retain.dev/v1alpha1
kind: RetentionPolicy
metadata: {name: one}
spec:
  targets: [{apiVersion: v1, kind: ConfigMap}]
";
const RULE: &str = "  rules: [{path: data}]\n";

fn names(text: &str) -> anyhow::Result<Vec<String>> {
    let policies = load(Source { name: "p.yaml".into(), text: text.into() }.documents()?)?;
    Ok(policies.iter().map(|policy| policy.name.clone()).collect())
}

#[test]
fn the_charts_crd_is_the_one_that_the_types_generate() {
    let crds = [RetentionPolicy::crd(), super::RetentionHold::crd(), super::RetentionReport::crd()];
    let yaml = crds.map(|crd| serde_saphyr::to_string(&crd).unwrap()).join("---\n");
    let header = "# Generated from the types in src/policy: UPDATE_GENERATED=1 tests/run --lib";
    crate::files::generated::assert_current("charts/kube-retain/crd.yaml", &format!("{header}\n{yaml}"));
}

#[test]
fn documents_lists_and_karmadas_resource_are_all_read() {
    let named = |name: &str| format!("{HEAD}{RULE}").replace("one", name);
    let list = format!("kind: List\nitems:\n- {}", named("listed").replace('\n', "\n  "));
    let karmadas = |name, operation| {
        format!(
            "apiVersion: config.karmada.io/v1alpha1\nkind: ResourceInterpreterCustomization\nmetadata: {{name: {name}}}\n\
             spec:\n  target: {{apiVersion: v1, kind: Pod}}\n  \
             customizations: {{{operation}: {{luaScript: function Retain() end}}}}\n"
        )
    };
    let text = [
        "# nothing\n".into(),
        named("first"),
        list,
        karmadas("hub", "retention"),
        karmadas("health", "healthInterpretation"),
        String::new(),
    ];
    assert_eq!(names(&text.join("\n---\n")).unwrap(), ["first", "listed", "hub"]);
}

#[test]
fn a_bad_policy_is_reported_with_its_file_line_field_and_cause() {
    let spec = |rest: &str| format!("{HEAD}{rest}");
    for (text, expected) in [
        (spec("  rules:\n    - path: data\n      kep: Always\n"), "p.yaml:8: spec.rules[0].kep: unknown field `kep`"),
        (
            spec("  rules:\n    - path: data\n    - path: data\n      keep: always\n"),
            "p.yaml:9: spec.rules[1].keep: unknown variant `always`",
        ),
        (spec("  rules:\n    - path: data[\n"), "p.yaml:7: spec.rules[0].path: not a JSONPath"),
        (spec("  rules:\n    - keep: Always\n"), "p.yaml:7: spec.rules[0]: a rule needs a path or a fieldManager"),
        (spec("  rules: [{path: data, keys: []}]\n"), "p.yaml:6: spec.rules[0].keys: list at least one"),
        (spec("  rules: [{path: a, itemKey: ['$.b']}]\n"), "spec.rules[0].itemKey: expected fields of an item"),
        (spec("  rules: [{path: 'a[*].b', itemKey: [b]}]\n"), "itemKey: b is the field that the rule is for"),
        (spec("  selector: {matchLabel: {a: b}}\n"), "p.yaml:6: spec.selector.matchLabel: unknown field"),
        (
            spec(RULE) + "  selector: {matchExpressions: [{key: a, operator: In}]}\n",
            "p.yaml:7: spec.selector.matchExpressions[0].values: In and NotIn need values",
        ),
        (
            spec("  lua: |\n    function Retain()\n      x =\n    end\n"),
            "p.yaml:6: spec.lua: script line 3: unexpected symbol",
        ),
        (spec(""), "p.yaml:4: spec: a policy needs rules, lua, or both"),
        (spec("rules: []\n"), "p.yaml:6: rules: unknown field"),
        (spec(RULE).replace("ConfigMap", "configmaps"), "p.yaml:5: spec.targets[0].kind: expected one kind"),
        (spec(RULE).replace("one", "'true'"), "p.yaml:3: metadata.name: this name means something else"),
        (
            spec(RULE).replace("v1alpha1", "v1"),
            "p.yaml:1: apiVersion: expected a RetentionPolicy of kube-retain.dev/v1alpha1",
        ),
        (
            [spec(RULE), spec(RULE)].join("---\n"),
            "p.yaml:10: metadata.name: there is already a policy called one at p.yaml:3",
        ),
        (spec(RULE) + RULE, "p.yaml:7: neither YAML nor JSON"),
        ("a: [\n".into(), "neither YAML nor JSON"),
    ] {
        let error = names(&text).expect_err(expected).to_string();
        assert!(error.contains(expected), "{error}");
    }
}
