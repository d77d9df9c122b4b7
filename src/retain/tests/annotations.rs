use serde_json::{Value, json};

use super::member::{Member, Way};
use super::*;
use crate::retain::write::marks::{BASELINE, KEEP, LAST_APPLIED, RELEASE_MANAGER, SKIP};

fn annotated(spec: Value, annotations: Value) -> Value {
    with_metadata(widget(spec), json!({"annotations": annotations}))
}

#[test]
fn skip_turns_off_everything_or_what_it_names() {
    for (skip, rules, warns) in [
        ("true", &[][..], false),
        ("false", &["restart-stamps", "keep", "p0"], false),
        (" p0 , restart-stamps,", &["keep"], false),
        ("keep", &["restart-stamps", "p0"], false),
        ("restart-stamp", &["restart-stamps", "keep", "p0"], true),
    ] {
        let desired = annotated(json!({}), json!({SKIP: skip, KEEP: "spec.a"}));
        let reviewed =
            Case::new(desired, widget(json!({"restartAt": EARLY, "a": 1, "b": 1}))).rule("spec.b", "Always").review();
        assert_eq!(
            reviewed.kept.iter().map(|line| line.split(' ').next().unwrap()).collect::<Vec<_>>(),
            rules,
            "{skip}"
        );
        assert_eq!(!reviewed.warnings.is_empty(), warns, "{skip}");
    }
}

#[test]
fn an_annotation_that_only_repeats_a_local_one_is_ignored() {
    let observed = annotated(json!({"a": 1}), json!({KEEP: "spec.a"}));
    let repeated = Case::new(annotated(json!({}), json!({KEEP: "spec.a"})), observed.clone()).review();
    assert!(repeated.kept.is_empty() && repeated.warnings[0].contains("set in this cluster"));

    let by_karmada =
        annotated(json!({}), json!({KEEP: "spec.a", "resourcetemplate.karmada.io/managed-annotations": KEEP}));
    let fields = json!({"f:metadata": {"f:annotations": {format!("f:{KEEP}"): {}}}});
    let by_applier = with_metadata(
        annotated(json!({}), json!({KEEP: "spec.a"})),
        json!({"managedFields": [entry("gitops", LATE, fields)]}),
    );
    for claimed in [by_karmada, by_applier] {
        assert_eq!(Case::new(claimed, observed.clone()).review().kept, ["keep spec.a missing"]);
    }
}

#[test]
fn trusted_local_annotations_count_and_stay_but_the_hubs_skip_wins() {
    let trusting = |written: Value, local: Value| {
        let mut case =
            Case::new(annotated(json!({}), written), annotated(json!({"a": 1, "b": 1, "restartAt": EARLY}), local));
        case.settings.trust_local_annotations = true;
        case.review().result
    };
    assert_eq!(trusting(json!({}), json!({SKIP: "true"})), annotated(json!({}), json!({SKIP: "true"})));
    assert_eq!(trusting(json!({SKIP: "true"}), json!({SKIP: "replicas"})), annotated(json!({}), json!({SKIP: "true"})));
    let both = trusting(json!({KEEP: "spec.a"}), json!({KEEP: "spec.b"}));
    assert_eq!(both, annotated(json!({"a": 1, "b": 1, "restartAt": EARLY}), json!({KEEP: "spec.b"})));
}

#[test]
fn a_bad_keep_annotation_warns_and_the_good_lines_still_count() {
    for (text, kept, warning) in [
        ("\u{feff}# why\r\n\r\n  spec.a  \r\n".to_owned(), 1, ""),
        ("spec[\nspec.a".into(), 1, "line 1 is ignored: not a JSONPath"),
        ("spec.a\n$..*..*..*".into(), 1, "line 2 is ignored: a descendant segment"),
        ("spec.a\nspec[?$.spec[?$.spec]]".into(), 1, "a $ inside a filter"),
        ("spec.a\nspec[*,*,*]".into(), 1, "a list of selectors"),
        ("spec.a\nspec[?match (@, '(a{999}){999}')]".into(), 1, "a regular expression"),
        ("spec.a\n".repeat(33), 0, "at most 32 paths"),
        (format!("spec.a\n#{}", "x".repeat(5000)), 0, "4096 bytes"),
    ] {
        let reviewed = Case::new(annotated(json!({}), json!({KEEP: text})), widget(json!({"a": 1}))).review();
        assert_eq!((reviewed.kept.len(), reviewed.warnings.len()), (kept, usize::from(!warning.is_empty())), "{text}");
        assert!(reviewed.warnings.concat().contains(warning), "{:?}", reviewed.warnings);
    }
}

#[test]
fn keeps_cost_is_bounded_by_the_size_of_the_object_too() {
    let observed = widget(json!({"a": 1, "list": vec![0; 50_000]}));
    for (conditions, kept) in [(1, 1), (30, 0)] {
        let text = format!("spec.a\nspec.list[?{}]", vec!["@==1"; conditions].join("||"));
        let reviewed = Case::new(annotated(json!({}), json!({KEEP: text})), observed.clone()).review();
        assert_eq!((reviewed.kept.len(), reviewed.warnings.len()), (kept, 1 - kept));
    }
}

#[test]
fn keep_never_reaches_finalizers_owners_or_our_annotations() {
    let local = json!({
        "finalizers": ["f"],
        "ownerReferences": [{"uid": "u"}],
        "labels": {"a": "1"},
        "annotations": {SKIP: "x", "b": "1"},
    });
    let reviewed =
        Case::new(annotated(json!({}), json!({KEEP: "$"})), with_metadata(widget(json!({})), local)).review();
    assert_eq!(reviewed.kept, ["keep metadata.annotations.b missing", "keep metadata.labels.a missing"]);
}

#[test]
fn under_an_apply_only_the_appliers_own_annotation_counts_whatever_a_manager_calls_itself() {
    let annotate = |value: &str| json!({"metadata": {"annotations": {KEEP: value}}});
    for (way, manager) in
        [(Way::Apply, "hub"), (Way::Apply, "second"), (Way::LastApplied, "hub"), (Way::LastApplied, "second")]
    {
        for (in_git, expected) in [(json!({}), 2), (json!({KEEP: "Always: spec.a"}), 9)] {
            let mut member = Member::new(json!([]));
            member.sync(way, &annotated(json!({"a": 1}), in_git.clone()));
            member.edit(manager, annotate("Always: spec.a"));
            member.edit("me", json!({"spec": {"a": 9}}));
            let reviewed = member.sync(way, &annotated(json!({"a": 2}), in_git));
            assert_eq!(reviewed.result["spec"]["a"], expected, "{way:?} {manager}");
            assert_eq!(reviewed.warnings.concat().contains("set in this cluster"), expected == 2);
        }
    }
}

#[test]
fn to_own_the_last_applied_annotation_does_not_make_argo_cd_trust_a_name() {
    let mut member = Member::new(json!([]));
    member.case.settings.syncers.client_side_appliers = Globs::new(["hub"]);
    let manifest = widget(json!({"a": 1}));
    member.sync(Way::LastApplied, &manifest);
    for value in [Value::Null, manifest.to_string().into()] {
        member.edit("me", json!({"metadata": {"annotations": {LAST_APPLIED: value}}, "spec": {"a": 9}}));
    }
    member.edit("hub", json!({"metadata": {"annotations": {KEEP: "Always: spec.a"}}}));
    assert_eq!(member.sync(Way::LastApplied, &manifest).result["spec"]["a"], 1);
}

#[test]
fn a_write_as_release_can_only_move_the_baseline_toward_the_object() {
    let spec = |image: &str, list: u32| json!({"env": [{"name": "A", "image": image}], "list": [{"n": list}]});
    for (from, to, is_accepted) in [
        ("app:1", "mine:1", true),
        (r#"{"n":1}"#, r#"{"n":9}"#, true),
        ("app:1", "app:2", false),
        (r#"{"n":1}"#, r#"{"n":2}"#, false),
        (r#","list":[{"n":1}]"#, "", false),
        (r#""path":"spec""#, r#""path":"$""#, false),
        (r#""hub":"#, r#""awaitsAdoption":true,"hub":"#, false),
    ] {
        let mut member = Member::under("spec", "UntilHubChanges");
        member.sync(Way::Update, &widget(spec("app:1", 1)));
        member.edit("me", json!({"spec": spec("mine:1", 9)}));
        let (stored, edited) = (member.baseline().to_owned(), member.baseline().replace(from, to));
        assert_ne!(stored, edited);
        member.edit(RELEASE_MANAGER, json!({"metadata": {"annotations": {BASELINE: edited}}}));
        assert_eq!(member.baseline(), if is_accepted { edited } else { stored });
    }
}
