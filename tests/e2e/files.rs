//! Files as people write and save them, held against the real kubectl.

use std::process::Command;

use serde_json::Value;

use crate::support::*;

const HEAD: &str = "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: w}\n";

fn spec_by_kubectl(manifest: &[u8]) -> Value {
    let words = ["label", "--local", "--filename=-", "read=yes", "--output=json"];
    let output = run(Command::new("kubectl").args(words).env("KUBECONFIG", "/dev/null"), manifest).success();
    output.parse::<Value>().unwrap()["spec"].take()
}

fn spec_by_us(manifest: &[u8]) -> Value {
    let folder = Folder::new();
    let desired = folder.write("desired.yaml", manifest);
    let observed = folder.write("observed.yaml", HEAD);
    let output = kube_retain(&["explain", "--desired", &desired, "--observed", &observed, "-o", "json"]).success();
    output.parse::<Value>().unwrap()["spec"].take()
}

#[test]
fn yaml_reads_as_it_does_in_kubectl() {
    let many_aliases = format!("[&one 1{}]", ", *one".repeat(150));
    let values = [
        "[8e12345, -8e12345, 1e3, 1.0, 1., .5, 1e-400, 1_0.5, 12e03, 089, 00.5, 1.2.3, 1:30, 100m, 1e, ., --, +inf, nan]",
        "[0644, -0644, 0o17, 0x1F, 0X1F, -0x1F, 0b11, 0x, 0x+1, +12, -0, 1_000, 1__0, _1, -9223372036854775808]",
        "[y, N, yes, No, on, OFF, True, tRue, ~, Null, nULL, '', 'yes', \"1\", =, 2001-01-01, 2001-01-01T01:02:03Z]",
        "[!!str 12, !!int '3', !!float 1, !!bool yes, !!binary aGk=, !custom 12]",
        "{on: 1, n: 2, 3: 3, 1.5: 4, 0x10: 5, 010: 6, 'off': 7, '<<': {quoted: 8}}",
        "{repeated: first, repeated: last}",
        "[&base {a: 1, b: 1}, &other {a: 2, c: 2}]",
        "{a: before, <<: *base}",
        "{<<: *base, a: after}",
        "{<<: [*base, *other]}",
        "{<<: *base, <<: *other}",
        &many_aliases,
        "|\n    two\n    lines",
        ">-\n    folded # no comment\n    text",
        "",
    ];
    let fields = values.iter().enumerate().map(|(number, value)| format!("  case{number}: {value}\n"));
    let manifest = format!("{HEAD}spec:\n{}", String::from_iter(fields));
    let expected = spec_by_kubectl(manifest.as_bytes());
    for text in [manifest.clone(), manifest.replace('\n', "\r\n")] {
        let actual = spec_by_us(text.as_bytes());
        for (number, value) in values.iter().enumerate() {
            let field = format!("case{number}");
            assert_eq!(actual[&field], expected[&field], "{value}");
        }
    }
}

#[test]
fn a_byte_order_mark_tells_the_encoding() {
    let text = format!("\u{feff}{HEAD}spec: grüße 🙂\n");
    let utf16 = |bytes_of: fn(u16) -> [u8; 2]| Vec::from_iter(text.encode_utf16().flat_map(bytes_of));
    for bytes in [utf16(u16::to_le_bytes), utf16(u16::to_be_bytes), text.clone().into_bytes()] {
        assert_eq!(spec_by_us(&bytes), "grüße 🙂");
    }
}

#[test]
fn a_no_break_space_from_a_web_page_is_named_as_the_cause() {
    let folder = Folder::new();
    let file = folder.write("pasted.yaml", HEAD.replacen(' ', "\u{a0}", 1));
    assert_has(kube_retain(&["test", &file]).ending_with(2), &["pasted.yaml:2:", "no-break space"]);
}
