use serde_json::json;

use super::*;
use crate::object::Path;

fn observed() -> Value {
    let spec = json!({
        "a": 1, "my-key": 1, "x.io/y": 1, "it's\n": 1, "0": 1, "pick": "b",
        "list": [{"name": "a", "n": 1}, {"name": "b", "n": 2}],
        "ports": [{"port": 53, "protocol": "TCP"}, {"port": 53, "protocol": "UDP"}],
    });
    owned(widget(spec), &[("me", json!({"f:ports": {r#"k:{"port":53,"protocol":"UDP"}"#: {}}}))])
}

fn selected(path: &str) -> Vec<String> {
    let desired = widget(json!({"list": [{"name": "b"}, {"name": "a"}]}));
    let kept = Case::new(desired, observed()).rule(path, "Always").review().kept;
    kept.iter().map(|line| line.strip_prefix("p0 ").unwrap().rsplit_once(' ').unwrap().0.to_owned()).collect()
}

#[test]
fn every_spelling_selects_the_place_that_is_then_reported_as_a_path_itself() {
    for (spellings, path) in [
        (
            &[
                "spec.a",
                ".spec.a",
                "$.spec.a",
                "{.spec.a}",
                " { $.spec.a } ",
                "/spec/a",
                "['spec'][\"a\"]",
                "$..a",
                "spec['a','none']",
            ][..],
            "spec.a",
        ),
        (&["spec.my-key", "$..['my-key']"], "spec['my-key']"),
        (&[r"{.spec.x\.io/y}", "/spec/x.io~1y"], "spec['x.io/y']"),
        (&[r#"spec["it's\n"]"#], r"spec['it\'s\u000A']"),
        (&["/spec/0", "spec.0"], "spec['0']"),
        (
            &[
                "spec.list[1].n",
                "spec.list[-1].n",
                "/spec/list/1/n",
                "spec.list[?(@.n > 1)].n",
                "spec.list[?@.name==$.spec.pick].n",
            ],
            "spec.list[?@.name=='b'].n",
        ),
        (&["spec.ports[1]"], "spec.ports[?@.port==53 && @.protocol=='UDP']"),
    ] {
        for spelling in spellings.iter().chain([&path]) {
            assert_eq!(selected(spelling), [path], "{spelling}");
        }
    }
    for nothing in ["spec.none", "spec.a.b", "spec.list.n", "spec.list[2]", "/spec/list/-", "spec.a[*]"] {
        assert_eq!(selected(nothing), [""; 0], "{nothing}");
    }
}

#[test]
fn a_bad_path_says_what_is_wrong() {
    for (path, cause) in [
        ("{ }", "empty"),
        ("spec.", "not a JSONPath"),
        ("spec[?@.name=app]", "not a JSONPath"),
        ("spec.a b", "not a JSONPath"),
        ("spec['a", "not a JSONPath"),
        ("/a~2", "followed by 0 or 1"),
        ("metadata.annotations.example.com/key", "goes in brackets"),
        (&format!("a{}", "[?@".repeat(50)), "nested"),
        (&"a.".repeat(600), "longer"),
    ] {
        let error = Path::parse(path).expect_err(path).to_string();
        assert!(error.contains(cause), "{path}: {error}");
    }
}
