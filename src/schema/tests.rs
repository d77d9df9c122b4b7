use serde_json::{Value, json};

use super::*;
use crate::object::ListKey;

fn with_schema<T>(object: &Value, look: impl FnOnce(&Schema<'_>, &Json<'_>) -> T) -> T {
    let object = Object::new(&Json::from_value(object));
    look(&Schema::of(&object, &object), &object.body)
}

#[test]
fn a_custom_resource_has_a_pods_schema_only_inside_a_pod_template() {
    let pod = json!({"containers": [{"name": "app"}], "volumes": [{"name": "v"}]});
    let mut spec = pod.clone();
    spec["workers"] = json!([{"template": {"spec": pod}}]);
    spec["storage"] = json!({"spec": {"volumes": [{"name": "v"}]}});
    with_schema(&json!({"apiVersion": "example.com/v1", "kind": "Widget", "spec": spec}), |schema, _| {
        let spec = schema.root().field("spec");
        let unions = |parent: Node<'_>| parent.field("volumes").item().unions().len();
        let in_template = spec.field("workers").item().field("template").field("spec");
        assert_eq!([unions(spec), unions(spec.field("storage").field("spec")), unions(in_template)], [0, 0, 1]);
        assert_eq!(in_template.field("restartPolicy").default(None), None);
    });
}

#[test]
fn the_pull_policys_default_depends_on_the_image() {
    for (image, default) in [
        ("app", "Always"),
        ("app:latest", "Always"),
        ("example.com:5000/app", "Always"),
        ("app:latest@sha256:0", "Always"),
        ("app:1", "IfNotPresent"),
        ("app@sha256:0", "IfNotPresent"),
    ] {
        for policy in ["Always", "IfNotPresent"] {
            let containers = json!([{"name": "app", "image": image, "imagePullPolicy": policy}]);
            let pod = json!({"apiVersion": "v1", "kind": "Pod", "spec": {"containers": containers}});
            let normalized = with_schema(&pod, |schema, body| schema.root().without_defaults(body).to_value());
            assert_eq!(
                normalized["spec"]["containers"][0].get("imagePullPolicy").is_none(),
                policy == default,
                "{image}"
            );
        }
    }
}

#[test]
fn a_key_counts_only_where_it_is_unique() {
    let metric = |name: &str| json!({"type": "Resource", "resource": {"name": name}});
    for (metrics, has_key) in
        [(json!([metric("cpu"), metric("memory")]), true), (json!([metric("cpu"), metric("cpu")]), false)]
    {
        let scaler =
            json!({"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "spec": {"metrics": metrics}});
        with_schema(&scaler, |schema, body| {
            let items = body.items_at(&["spec", "metrics"]);
            let declared = schema.root().field("spec").field("metrics").list_key(|| None);
            let key = ListKey::first_of(declared.map(Candidate::EvenIfAbsent), &[items]);
            let path = FieldPath::of(&["spec", "metrics"]).item(1, &items[1], &key).to_string();
            let expected = if has_key { "[?@.type=='Resource' && @.resource.name=='memory']" } else { "[1]" };
            assert_eq!(path, format!("spec.metrics{expected}"));
        });
    }
}

#[test]
fn the_docs_have_every_key_and_union() {
    fn check(name: &str, of: &Type, page: &str) {
        let has_row = |words: &[&str]| {
            page.lines()
                .any(|line| line.starts_with('|') && words.iter().all(|word| line.contains(&format!("`{word}`"))))
        };
        let simple_key: Vec<_> = of.key.iter().copied().filter(|field| !field.contains('.')).collect();
        assert!(
            of.key.is_empty() || name == "managedFields" || has_row(&[&[name], &simple_key[..]].concat()),
            "{name}"
        );
        for union in of.unions {
            let members = match *union {
                Union::OneOf(members) => members.to_vec(),
                Union::OneBeside(other) => vec![other],
                Union::Discriminated { discriminator, member } => vec![discriminator, member],
                Union::Pair(members) => members.to_vec(),
            };
            assert!(has_row(&members), "{members:?}");
        }
        of.fields.iter().for_each(|(name, field)| check(name, field, page));
        of.others.into_iter().for_each(|other| check(name, other, page));
    }
    for (api_version, kind) in [
        ("apps/v1", "StatefulSet"),
        ("v1", "Secret"),
        ("v1", "Service"),
        ("v1", "ServiceAccount"),
        ("networking.k8s.io/v1", "Ingress"),
        ("autoscaling/v2", "HorizontalPodAutoscaler"),
        ("rbac.authorization.k8s.io/v1", "RoleBinding"),
    ] {
        check(kind, kinds::find(api_version, kind).unwrap(), include_str!("../../docs/merging.md"));
    }
}
