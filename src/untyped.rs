//! Reading objects that come as serde's values: from files and from the API server.

use serde_json::Value;

/// The text at a JSON Pointer; empty where there is none.
pub fn text<'v>(object: &'v Value, pointer: &str) -> &'v str {
    object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

/// The items at a JSON Pointer; none where there is no list.
pub fn items<'v>(object: &'v Value, pointer: &str) -> &'v [Value] {
    object.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// The core group is empty.
pub fn group_and_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

/// As in `Deployment default/web`.
pub fn describe(object: &Value) -> String {
    let path = [text(object, "/metadata/namespace"), text(object, "/metadata/name")].join("/");
    format!("{} {}", text(object, "/kind"), path.trim_start_matches('/'))
}
