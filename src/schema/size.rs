//! How much of etcd an object takes.

use super::{Node, Shape};
use crate::object::Json;

/// etcd's default for `--max-request-bytes`, less some room for the object's key and the transaction.
pub const MAX_STORED_BYTES: usize = (1536 - 4) << 10;
/// Go's JSON spells each of `<`, `>` and `&` with this many bytes.
pub const ESCAPE_BYTES: usize = 6;

/// About what a value takes in etcd: JSON for a custom resource, and protobuf, which has no field names, for the rest.
pub fn stored_bytes(node: Node<'_>, value: &Json<'_>) -> usize {
    match value {
        _ if node.is_custom() => {
            let text = value.to_string();
            text.len() + (ESCAPE_BYTES - 1) * memchr::memchr3_iter(b'<', b'>', b'&', text.as_bytes()).count()
        }
        Json::Map(entries) => {
            let key_bytes = |key: &str| if node.shape() == Shape::FreeMap { key.len() + 4 } else { 0 };
            2 + entries.iter().map(|(key, child)| key_bytes(key) + stored_bytes(node.field(key), child)).sum::<usize>()
        }
        Json::List(items) => items.iter().map(|item| stored_bytes(node.item(), item)).sum(),
        Json::String(text) if node.is_base64() => 2 + text.len() * 3 / 4,
        Json::String(text) => 2 + text.len(),
        Json::Raw(text) => text.len(),
        Json::Null | Json::Bool(_) | Json::Number(_) => 2,
    }
}
