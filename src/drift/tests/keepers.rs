//! Only today's rules say what is kept, whatever the baseline was written for.

use serde_json::json;

use crate::drift::differences::differences;
use crate::retain::tests::member::{Member, THREE_WAYS, config_map};

#[test]
fn a_difference_names_a_rule_exactly_if_the_next_sync_keeps_it() {
    let rule = |path: &str, keep: &str| json!([{"path": path, "keep": keep}]);
    for way in THREE_WAYS {
        for (rules, expected) in [
            (rule("data", "IfLocal"), "added changed removed"),
            (rule("data", "UntilHubChanges"), "added changed removed"),
            (rule("data.changed", "IfLocal"), "changed"),
            (rule("data.*", "IfMissing"), "added"),
            (rule("data.*", "Always"), "added changed"),
            (rule("data.*", "Largest"), "added changed"),
            (json!([{"fieldManager": "someone-else"}]), ""),
            (json!([]), ""),
        ] {
            let hub = config_map("changed=1 removed=1 same=1");
            let mut member = Member::under("data", "IfLocal");
            member.sync(way, &hub);
            member.replace("me", &config_map("added=9 changed=9 same=1"));
            member.sync(way, &hub);

            let mut now = Member::new(rules.clone());
            now.case.observed = member.stored().clone();
            let kept = now.case.with_stored(|stored| {
                let all = differences(stored);
                assert_eq!(all.len(), 3, "{way:?} {rules}");
                Vec::from_iter(all.iter().filter(|one| one.rule.is_some()).map(|one| one.path.field().to_owned()))
            });
            assert_eq!(kept.join(" "), expected, "{way:?} {rules}");

            let before = now.stored()["data"].clone();
            now.sync(THREE_WAYS[0], &hub);
            let stayed = |key: &&str| now.stored()["data"].get(key) == before.get(key);
            assert_eq!(
                Vec::from_iter(["added", "changed", "removed"].into_iter().filter(stayed)),
                kept,
                "{way:?} {rules}"
            );
        }
    }
}
