//! Holds each module to importing only from those below it, so that no circle can grow. docs/architecture.md has the map.

use std::path::Path;

/// From the top down.
const FOLDERS: &[&str] = &[
    "cli",
    "server",
    "cluster",
    "reports",
    "policy",
    "tls",
    "telemetry",
    "lua",
    "files",
    "drift",
    "retain",
    "managed_fields",
    "schema",
    "object",
];
const CORE: &[&str] =
    &["review", "plan", "validity", "merge", "manifest", "evidence", "baseline", "ownership", "rule", "write"];

/// Each source file that is no test, as its module path and its code.
fn modules(folder: &Path, path: &[String]) -> Vec<(Vec<String>, String)> {
    let mut found = Vec::new();
    for file in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let name = file.file_stem().unwrap().to_str().unwrap().to_owned();
        let own = if name == "mod" { path.to_vec() } else { [path, std::slice::from_ref(&name)].concat() };
        if name != "tests" && file.is_dir() {
            found.extend(modules(&file, &own));
        } else if name != "tests" && file.extension().is_some_and(|extension| extension == "rs") {
            let text = std::fs::read_to_string(file).unwrap();
            let lines = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
            found.push((own, Vec::from_iter(lines.filter(|line| !line.trim_start().starts_with("//"))).join("\n")));
        }
    }
    found
}

/// What each `crate::` and `super::` path in a module's code leads to.
fn imports(module: &[String], code: &str) -> Vec<Vec<String>> {
    let words = code.split(|c: char| !c.is_alphanumeric() && c != '_' && c != ':');
    let resolve = |word: &str| {
        word.split("::").fold(module.to_vec(), |mut path, segment| {
            match segment {
                "crate" => path.clear(),
                "super" => drop(path.pop()),
                name => path.push(name.to_owned()),
            }
            path
        })
    };
    words.filter(|word| word.starts_with("crate::") || word.starts_with("super::")).map(resolve).collect()
}

/// Why a module may not import this path. A name that is in no row, such as a re-export, hides where it comes from.
fn fault(module: &[String], import: &[String]) -> Option<&'static str> {
    let is_in_the_core = |path: &[String]| path[0] == "retain";
    let (rows, level) = if is_in_the_core(module) && is_in_the_core(import) { (CORE, 1) } else { (FOLDERS, 0) };
    let row = |rows: &[&str], name: Option<&String>| rows.iter().position(|row| Some(*row) == name.map(String::as_str));
    match (row(rows, module.get(level)), row(rows, import.get(level))) {
        _ if is_in_the_core(import) && row(CORE, import.get(1)).is_none() => Some("goes through retain/mod.rs"),
        (Some(own), Some(other)) => (other < own).then_some("imports upward"),
        _ => Some("is in no row"),
    }
}

#[test]
fn no_module_imports_from_above_itself() {
    let all = modules(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &[]);
    let mut faults = Vec::new();
    for (module, code) in all.iter().filter(|(module, _)| !["lib", "main", "layers"].contains(&module[0].as_str())) {
        for import in imports(module, code) {
            faults.extend(
                fault(module, &import).map(|why| format!("{} {why}: {}", module.join("::"), import.join("::"))),
            );
        }
    }
    assert!(all.len() > 100 && faults.is_empty(), "{faults:#?}");
}

#[test]
fn an_upward_import_is_found_however_it_is_spelled() {
    let module = ["retain", "merge", "items"].map(String::from);
    for (code, expected) in [
        ("use crate::retain::plan::Plan;", Some("imports upward")),
        ("let x = super::super::review::sync::review_sync();", Some("imports upward")),
        ("use crate::cluster::kinds::{Kind, Kinds};", Some("imports upward")),
        ("use crate::retain::{Plan, Rule};", Some("goes through retain/mod.rs")),
        ("use crate::{cli, object};", Some("is in no row")),
        ("use super::claim::Claim; use crate::retain::rule::Rule; use crate::object::Json;", None),
    ] {
        assert_eq!(imports(&module, code).iter().find_map(|import| fault(&module, import)), expected, "{code}");
    }
}
