//! Which item is which. A kept value is only ever found in the item in which it was set.

use serde_json::{Value, json};

use super::member::{Member, THREE_WAYS};
use super::three_way::three_way;
use super::*;

/// The hub sends `base`, someone makes it `here`, and the hub sends `hub` twice. Each way of writing must give `expected`.
#[track_caller]
fn assert_merges(rule: &Value, object: impl Fn(&Value) -> Value, [base, here, hub, expected]: [&Value; 4]) -> Reviewed {
    let firsts = THREE_WAYS.map(|way| {
        let mut member = Member::new(json!([rule]));
        member.sync(way, &object(base));
        member.replace("me", &object(here));
        let first = member.sync(way, &object(hub));
        for result in [&first.result, &member.sync(way, &object(hub)).result] {
            assert_eq!(result["spec"], object(expected)["spec"], "{way:?} {rule}: {base} to {hub}, here {here}");
        }
        first
    });
    firsts.into_iter().next().unwrap()
}

/// A list in which `db:a:7` is the backup of `db` into the bucket `a`, for 7 days.
fn backups(text: &str) -> Value {
    let item = |item: &str| {
        let [database, bucket, days] = item.splitn(3, ':').collect::<Vec<_>>()[..] else { unreachable!() };
        json!({"database": database, "bucket": bucket, "days": days, "compression": "gzip"})
    };
    text.split_whitespace().map(item).collect()
}

fn listing(items: &Value) -> Value {
    widget(json!({"list": items, "other": 1}))
}

#[test]
fn items_with_no_key_pair_by_the_first_test_that_applies() {
    let days = json!({"path": "spec.list[*].days"});
    let filtered = json!({"path": "spec.list[?@.database=='db'].days"});
    let keyed = json!({"path": "spec.list[*].days", "itemKey": ["database"]});
    let first = json!({"path": "spec.list[0].days"});
    let whole_items = json!({"path": "spec.list"});
    let keyed_items = json!({"path": "spec.list", "itemKey": ["database"]});
    for (rule, story) in [
        // To share a default or a bucket is not enough.
        (&days, ["db:a:7", "db:a:1", "ledger:a:7", "ledger:a:7"]),
        (&filtered, ["db:a:7", "db:a:1", "ledger:a:7", "ledger:a:7"]),
        (&keyed, ["db:a:7", "db:a:1", "ledger:a:7", "ledger:a:7"]),
        (&days, ["db:a:7", "db:a:1", "ledger:b:9 db:a:8", "ledger:b:9 db:a:1"]),
        (&days, ["db:a:7 db:a:8", "db:a:7 db:a:1", "x:x:1 db:a:7 db:a:8", "x:x:1 db:a:7 db:a:1"]),
        // An item that finds no partner takes no other item's change with it.
        (&days, ["db:a:7 log:a:7", "db:a:1 log:a:2", "db:b:7 log:a:7", "db:b:7 log:a:2"]),
        (&filtered, ["db:a:7", "db:a:1", "ledger:a:7 db:c:7", "ledger:a:7 db:c:1"]),
        (&keyed, ["db:a:7 log:b:7", "db:a:1 log:b:7", "log:a:7 db:b:7", "log:a:7 db:b:1"]),
        (&keyed, ["db:a:7 x:a:1 x:b:1", "db:a:1 x:a:1 x:b:1", "x:a:1 x:b:1 db:c:7", "x:a:1 x:b:1 db:c:1"]),
        (&first, ["db:a:7", "db:a:1", "ledger:b:7", "ledger:b:1"]),
        // An item that was edited here stands where the hub has the one that it replaced.
        (&whole_items, ["all:a:5", "all:a:8", "spam:b:1 all:a:5", "spam:b:1 all:a:8"]),
        (&whole_items, ["db:a:1 all:a:5", "db:a:2 all:a:5", "all:a:5 db:a:1", "all:a:5 db:a:2"]),
        (&keyed_items, ["db:a:5", "db:a:2", "db:b:5", "db:b:2"]),
        (&keyed_items, ["db:a:1 log:a:5", "db:a:1", "db:a:1 log:a:6", "db:a:1"]),
    ] {
        assert_merges(rule, listing, story.map(backups).each_ref());
    }
}

#[test]
fn the_loss_of_an_item_with_no_partner_is_reported_and_advises_a_key() {
    let story = ["db:a:7", "db:a:1", "db:b:7", "db:b:7"].map(backups);
    let reviewed = assert_merges(&json!({"path": "spec.list[*].days"}), listing, story.each_ref());
    assert_eq!(reviewed.reverted, ["me spec.list[0].days"]);
    assert!(matches!(&reviewed.remedies[..], [Remedy::Nothing(why)] if why.contains("itemKey")));
}

#[test]
fn any_number_of_otherwise_equal_items_pair_and_no_changed_one_does() {
    let list = |tag: u32, weight: u32| json!({"list": Value::from_iter((0..500).map(|n| json!({"n": n, "tag": tag, "w": weight})))});
    let kept =
        |tag| Case::new(widget(list(tag, 0)), widget(list(0, 7))).rule("spec.list[*].w", "Always").review().kept.len();
    assert_eq!((kept(0), kept(1)), (500, 0));
}

#[test]
fn a_key_may_be_nested_or_a_struct_and_counts_although_another_item_lacks_it() {
    let item = |port: &str, weight: u32, host: &str| json!({"port": {"name": port}, "weight": weight, "host": host});
    let bare = json!({"host": "bare"});
    let story = [
        json!([bare, item("a", 1, "old")]),
        json!([bare, item("a", 9, "old")]),
        json!([item("b", 1, "old"), item("a", 1, "new"), bare]),
        json!([item("b", 1, "old"), item("a", 9, "new"), bare]),
    ];
    for (path, key) in [("spec.list", "port.name"), ("spec.list", "port"), ("spec.list[*].weight", "port.name")] {
        assert_merges(&json!({"path": path, "itemKey": [key]}), listing, story.each_ref());
    }
}

#[test]
fn the_lists_of_well_known_custom_resources_need_no_item_key() {
    let route = |field: &str, prefix: &str| json!({field: [{"path": prefix}]});
    let gateway = "gateway.networking.k8s.io/v1";
    let istio = "networking.istio.io/v1";
    for (api_version, kind, list, tuned, other) in [
        (gateway, "HTTPRoute", "rules", route("matches", "/cart"), route("matches", "/admin")),
        (gateway, "HTTPRoute", "rules", json!({}), route("matches", "/admin")),
        (gateway, "GRPCRoute", "rules", json!({"name": "cart"}), json!({"name": "admin"})),
        (istio, "VirtualService", "http", json!({}), route("match", "/admin")),
        (istio, "VirtualService", "tls", route("match", "/cart"), json!({})),
        (istio, "Gateway", "servers", json!({"port": {"name": "a"}}), json!({"port": {"name": "b"}})),
        ("keda.sh/v1alpha1", "ScaledObject", "triggers", json!({"type": "cron"}), json!({"type": "cron", "name": "b"})),
        ("keda.sh/v1alpha1", "ScaledJob", "triggers", json!({"type": "cron"}), json!({"type": "cpu"})),
        ("monitoring.coreos.com/v1", "PrometheusRule", "groups", json!({"alert": "A"}), json!({"record": "A"})),
    ] {
        let with = |item: &Value, local: u32, hubs: u32| {
            let mut item = item.clone();
            (item["local"], item["hubs"]) = (local.into(), hubs.into());
            item
        };
        let resource = |items: &Value| {
            let items = if list == "groups" { json!([{"name": "g", "rules": items}]) } else { items.clone() };
            object(api_version, kind, json!({"spec": {list: items}}))
        };
        let (base, here) = (json!([with(&tuned, 1, 1)]), json!([with(&tuned, 9, 1)]));
        let both = |local| json!([with(&other, 1, 1), with(&tuned, local, 2)]);
        let replaced = json!([with(&other, 1, 1)]);
        for path in ["spec", "spec..local"] {
            assert_merges(&json!({"path": path}), resource, [&base, &here, &both(1), &both(9)]);
            assert_merges(&json!({"path": path}), resource, [&base, &here, &replaced, &replaced]);
        }
    }
}

#[test]
fn a_roles_rules_never_pair_by_the_fields_that_a_rule_leaves_out() {
    let role = |resource: &str, verbs: &[&str]| {
        object("rbac.authorization.k8s.io/v1", "Role", json!({"rules": [{"resources": [resource], "verbs": verbs}]}))
    };
    let mut case = Case::new(role("secrets", &["get"]), role("pods", &["get", "delete"]));
    case.previous = Some(role("pods", &["get"]));
    for path in ["rules[0].verbs", "rules[*].verbs"] {
        let result = case.clone().rule(path, "IfLocal").review().result;
        assert!([&case.desired, &case.observed].contains(&&result), "{path}: {result}");
    }
}

#[test]
fn a_path_that_ends_in_a_wildcard_merges_scalars_as_a_set_but_no_command_line() {
    let story = [json!(["b", "c"]), json!(["b", "c", "e"]), json!(["a", "c"])];
    let [base, here, hub] = story.each_ref();
    assert_merges(&json!({"path": "spec.list[*]"}), listing, [base, here, hub, &json!(["a", "c", "e"])]);
    assert_merges(&json!({"path": "spec.list"}), listing, [base, here, hub, here]);
    let running = |args: &Value| with_pod(json!({"containers": [{"name": "app", "args": args}]}));
    assert_merges(&json!({"path": "spec.template.spec.containers[*].args[*]"}), running, [base, here, hub, here]);
}

#[test]
fn what_a_go_client_does_to_a_custom_resource_is_no_local_change() {
    for (field, base, here, is_local) in [
        ("a", json!([]), Value::Null, false),
        ("a", json!({}), Value::Null, true),
        ("a", Value::Null, json!([]), true),
        ("a", json!("1000m"), json!("1"), false),
        ("a", json!("2048Mi"), json!("2Gi"), false),
        ("a", json!("5m"), json!("5m0s"), false),
        ("a", json!("1.10"), json!("1.1"), true),
        ("env", json!({"TIMEOUT": "5m"}), json!({"TIMEOUT": "5m0s"}), true),
    ] {
        let side = |value: &Value| if value.is_null() { json!({"b": 1}) } else { json!({field: value, "b": 1}) };
        let reviewed = three_way(side(&base), side(&here), side(&json!("new"))).rule("spec", "IfLocal").review();
        assert_eq!(reviewed.result["spec"], if is_local { side(&here) } else { side(&json!("new")) }, "{base} {here}");
    }
    let settings = |timeout: &str| object("v1", "ConfigMap", json!({"data": {"timeout": timeout}}));
    let mut case = Case::new(settings("9m"), settings("5m0s"));
    case.previous = Some(settings("5m"));
    assert_eq!(case.rule("data", "IfLocal").review().held_back, ["data.timeout"]);
}

#[test]
fn an_auditing_policys_item_key_changes_no_result() {
    let [base, here, hub] = ["db:a:7", "db:a:1", "db:b:7"].map(|text| json!({"list": backups(text)}));
    let auditing = json!({"mode": "Audit", "rules": [{"path": "spec.list[*].bucket", "itemKey": ["database"]}]});
    let case = three_way(base, here, hub.clone()).rule("spec.list[*].days", "IfLocal").policy(auditing);
    assert_eq!(case.review().result["spec"], hub);
}

#[test]
fn a_conflict_stays_marked_when_its_rule_gets_an_item_key() {
    let mut member = Member::under("spec.list[*].days", "IfLocal");
    member.sync(member::Way::Update, &listing(&backups("db:a:7")));
    member.replace("me", &listing(&backups("db:a:1")));
    member.sync(member::Way::Update, &listing(&backups("db:a:8")));
    let mut keyed = Member::new(json!([{"path": "spec.list[*].days", "itemKey": ["database"]}]));
    keyed.case.observed = member.stored().clone();
    let reviewed = keyed.sync(member::Way::Update, &listing(&backups("db:b:8")));
    assert_eq!(reviewed.result["spec"]["list"], backups("db:b:1"));
    assert!(keyed.baseline().contains("heldBack"));
}

#[test]
fn a_catch_all_route_stays_last_and_routes_are_never_emptied_by_both_sides() {
    let service = |http: &Value| object("networking.istio.io/v1", "VirtualService", json!({"spec": {"http": http}}));
    let route = |path: &str| match path {
        "*" => json!({"timeout": "1s"}),
        _ => json!({"match": [{"uri": {"prefix": path}}]}),
    };
    for (story, is_a_conflict) in
        [(["a", "a *", "a b", "a b *"], false), (["a", "a b", "* ", "b *"], false), (["a b", "a", "b", "a"], true)]
    {
        let story = story.map(|routes| Value::from_iter(routes.split_whitespace().map(route)));
        let first = assert_merges(&json!({"path": "spec.http"}), service, story.each_ref());
        assert_eq!(!first.held_back.is_empty(), is_a_conflict, "{story:?}");
    }
}

#[test]
fn an_empty_label_can_be_removed_here_and_another_spelling_is_no_conflict() {
    let rule = json!({"path": "spec"});
    let placed = |selector: &Value| widget(json!({"nodeSelector": selector}));
    let (both, one) = (json!({"gpu": "", "zone": "a"}), json!({"zone": "a"}));
    assert_merges(&rule, placed, [&both, &one, &json!({"gpu": "", "zone": "b"}), &json!({"zone": "b"})]);

    let sized = |size: &Value| widget(json!({"size": size}));
    let first = assert_merges(&rule, sized, [&json!("1Gi"), &json!("2Gi"), &json!("2048Mi"), &json!("2048Mi")]);
    assert!(first.held_back.is_empty() && first.reverted.is_empty());
}

#[test]
fn a_label_with_dots_can_be_a_key() {
    let rule = json!({"path": "spec.list[*].days", "itemKey": ["labels.app.io/name"]});
    let item = |days: u8, bucket: &str| json!([{"labels": {"app.io/name": "db"}, "days": days, "bucket": bucket}]);
    let first = assert_merges(&rule, listing, [&item(7, "a"), &item(1, "a"), &item(7, "b"), &item(1, "b")]);
    assert_eq!(first.kept, ["p0 spec.list[?@.labels['app.io/name']=='db'].days overridden"]);
}

#[test]
fn a_rule_that_the_hub_puts_between_two_replaced_ones_is_no_conflict_where_order_means_nothing() {
    let role = |resources: &[&str]| {
        let rules = Value::from_iter(resources.iter().map(|one| json!({"resources": [one], "verbs": ["get"]})));
        object("rbac.authorization.k8s.io/v1", "Role", json!({"rules": rules}))
    };
    for way in THREE_WAYS {
        for keep in ["IfLocal", "UntilHubChanges"] {
            let mut member = Member::under("rules", keep);
            member.sync(way, &role(&["first", "last"]));
            member.replace("me", &role(&["mine"]));
            let reviewed = member.sync(way, &role(&["first", "new", "last"]));
            assert_eq!(reviewed.result["rules"], role(&["mine", "new"])["rules"], "{way:?} {keep}");
            assert_eq!(reviewed.held_back, [""; 0], "{way:?} {keep}");
        }
    }
}
