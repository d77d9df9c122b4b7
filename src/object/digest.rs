//! Digests in place of values that are long or secret, and of whole subtrees in a baseline that is too large.
//!
//! A review only asks whether the hub's earlier value is the written or the observed one. So digests are turned back
//! into those values when the baseline is read.

use std::collections::{HashMap, HashSet};

use aws_lc_rs::{digest, hmac};
use base64::prelude::*;

use super::{FieldPath, Fingerprint, Json, ListKey, Object};

const PLAIN: &str = "sha256~";
const KEYED: &str = "hmac256~";
/// A coarse map or list is stored as `{"$digest": "…"}`. A list's item keeps its key fields beside that.
const SUBTREE: &str = "$digest";
/// Stands for a value of which not even a digest is known.
pub const UNKNOWN_DIGEST: &str = "sha256~000000000000000000000000";
const DIGEST_BYTES: usize = 18;
pub const TEXT_BYTES: usize = DIGEST_BYTES / 3 * 4;
/// Deeper maps and lists get no digest of their own. This also bounds how often reading a baseline hashes each byte.
pub const MAX_SUBTREE_DEPTH: usize = 8;

/// The secret behind a Secret's digests. Without it, nobody can test a guess at a value.
#[derive(Clone, Debug)]
pub struct BaselineKey(hmac::Key);

impl BaselineKey {
    /// Derives the key from any secret bytes, such as a TLS key that has another use too.
    pub fn derive(secret: &[u8]) -> Self {
        let derived = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret), b"kube-retain baseline key");
        Self(hmac::Key::new(hmac::HMAC_SHA256, derived.as_ref()))
    }

    /// A name for this key that a baseline can store, since it reveals nothing about the key.
    pub fn id(&self) -> String {
        self.sign("id")
    }

    fn sign(&self, text: &str) -> String {
        encode(KEYED, hmac::sign(&self.0, text.as_bytes()).as_ref())
    }
}

fn encode(mark: &str, hash: &[u8]) -> String {
    [mark, &BASE64_URL_SAFE_NO_PAD.encode(hash.get(..DIGEST_BYTES).unwrap_or_default())].concat()
}

fn has_mark(value: &Json<'_>, mark: &str) -> bool {
    value.as_str().and_then(|text| text.strip_prefix(mark)).is_some_and(|hash| hash.len() == TEXT_BYTES)
}

fn is_digest(value: &Json<'_>) -> bool {
    has_mark(value, PLAIN) || has_mark(value, KEYED)
}

pub fn has_digest(value: &Json<'_>) -> bool {
    is_digest(value) || value.children().any(has_digest)
}

/// Whether this is one digest for a whole map or list.
pub fn is_coarse(value: &Json<'_>) -> bool {
    value.get(SUBTREE).is_some_and(is_digest)
}

/// Salted with the object's name and the field's, so that equal values elsewhere look different.
pub struct Digests<'o> {
    salt: [&'o str; 3],
    key: Option<&'o BaselineKey>,
}

impl<'o> Digests<'o> {
    pub fn of(object: &'o Object<'_>, key: Option<&'o BaselineKey>) -> Self {
        Self { salt: [object.kind(), object.metadata("namespace"), object.metadata("name")], key }
    }

    /// The tree with a digest in place of each leaf that has more than `most_bytes`.
    pub fn of_leaves<'a>(&self, tree: &Json<'a>, most_bytes: usize) -> Json<'a> {
        map_leaves("", tree, &mut |field, leaf| match (leaf.as_str(), self.key) {
            // A keyed digest is made from the plain one, so a Secret's baseline of version 1 migrates without its
            // values.
            (Some(plain), Some(key)) if has_mark(leaf, PLAIN) => Some(Json::String(key.sign(plain).into())),
            _ if is_digest(leaf) || (leaf.bytes() <= most_bytes && !matches!(leaf, Json::Raw(_))) => None,
            _ => Some(Json::String(self.digest(field, leaf).into())),
        })
    }

    /// The tree with a digest for each map and list at this depth. `key_of` gives a list's key.
    pub fn of_subtrees<'a>(
        &self,
        path: &FieldPath<'a>,
        value: &Json<'a>,
        depth: usize,
        key_of: &impl Fn(&FieldPath<'a>, &[Json<'a>]) -> ListKey,
    ) -> Json<'a> {
        match value {
            _ if !value.is_container() || is_coarse(value) || value.bytes() <= 2 * TEXT_BYTES => value.clone(),
            _ if path.depth() >= depth => {
                Json::map(vec![(SUBTREE.into(), Json::String(self.digest(SUBTREE, value).into()))])
            }
            Json::List(items) => {
                let key = key_of(path, items);
                let coarse = |(index, item): (usize, &Json<'a>)| {
                    let coarse = self.of_subtrees(&path.item(index, item, &key), item, depth, key_of);
                    let key = key.of(item);
                    match is_coarse(&coarse) {
                        true => key.identify(&coarse, item),
                        false if !key.is_none() && !key.same(&coarse, item) => item.clone(),
                        false => coarse,
                    }
                };
                Json::List(items.iter().enumerate().map(coarse).collect())
            }
            _ => {
                let coarse = value.entries().iter();
                Json::Map(
                    coarse
                        .map(|(key, child)| {
                            (key.clone(), self.of_subtrees(&path.key(key.clone()), child, depth, key_of))
                        })
                        .collect(),
                )
            }
        }
    }

    pub fn leaves_resolved<'a>(&self, tree: &Json<'a>, candidates: [&Json<'a>; 2]) -> Json<'a> {
        let mut fields = HashSet::new();
        map_leaves("", tree, &mut |field, leaf| {
            fields.extend(is_digest(leaf).then(|| field.to_owned()));
            None
        });
        let mut values = HashMap::new();
        for candidate in candidates.into_iter().filter(|_| !fields.is_empty()) {
            map_leaves("", candidate, &mut |field, leaf| {
                values.extend(fields.contains(field).then(|| (self.digest(field, leaf), leaf.clone())));
                None
            });
        }
        map_leaves("", tree, &mut |_, leaf| values.get(leaf.as_str()?).cloned())
    }

    /// Turns coarse digests back into the maps and lists of `candidate` that match. It is called only if there are any.
    pub fn subtrees_resolved<'a>(&self, tree: &Json<'a>, candidate: impl FnOnce() -> Option<Json<'a>>) -> Json<'a> {
        let mut depths = HashSet::new();
        visit_subtrees(tree, 0, &mut |depth, value| depths.extend(is_coarse(value).then_some(depth)));
        let Some(candidate) = (!depths.is_empty()).then(candidate).flatten() else { return tree.clone() };
        let mut values = HashMap::new();
        visit_subtrees(&candidate, 0, &mut |depth, value| {
            values.extend(depths.contains(&depth).then(|| (self.digest(SUBTREE, value), value.clone())));
        });
        with_subtrees(tree, &values)
    }

    /// Enough to tell a field's last few values apart, and never negative. `None` is a field that is absent.
    pub fn short(&self, field: &str, value: Option<&Json<'_>>) -> i32 {
        let [a, b, c, d, ..] = Fingerprint::EMPTY.then(&self.digest(field, value.unwrap_or(&Json::Null))).to_bytes();
        i32::from_be_bytes([a, b, c, d]) & i32::MAX
    }

    fn digest(&self, field: &str, value: &Json<'_>) -> String {
        let mut context = digest::Context::new(&digest::SHA256);
        for part in self.salt.into_iter().chain([field]) {
            context.update(part.as_bytes());
            context.update(&[0xff]);
        }
        context.update(value.to_string().as_bytes());
        let plain = encode(PLAIN, context.finish().as_ref());
        self.key.map_or_else(|| plain.clone(), |key| key.sign(&plain))
    }
}

fn visit_subtrees<'a>(value: &Json<'a>, depth: usize, visit: &mut impl FnMut(usize, &Json<'a>)) {
    if value.is_container() && depth <= MAX_SUBTREE_DEPTH {
        visit(depth, value);
        value.children().for_each(|child| visit_subtrees(child, depth + 1, visit));
    }
}

fn with_subtrees<'a>(value: &Json<'a>, values: &HashMap<String, Json<'a>>) -> Json<'a> {
    match value {
        _ if is_coarse(value) => {
            value.str_at(&[SUBTREE]).and_then(|digest| values.get(digest)).unwrap_or(value).clone()
        }
        Json::Map(entries) => {
            Json::Map(entries.iter().map(|(key, child)| (key.clone(), with_subtrees(child, values))).collect())
        }
        Json::List(items) => Json::List(items.iter().map(|item| with_subtrees(item, values)).collect()),
        _ => value.clone(),
    }
}

/// Replaces the leaves for which `change` gives a value. It gets the name of the nearest field too.
fn map_leaves<'a>(
    field: &str,
    value: &Json<'a>,
    change: &mut impl FnMut(&str, &Json<'a>) -> Option<Json<'a>>,
) -> Json<'a> {
    match value {
        Json::Map(entries) => {
            Json::Map(entries.iter().map(|(key, child)| (key.clone(), map_leaves(key, child, change))).collect())
        }
        Json::List(items) if items.iter().all(Json::is_map) => {
            Json::List(items.iter().map(|item| map_leaves(field, item, change)).collect())
        }
        leaf => change(field, leaf).unwrap_or_else(|| leaf.clone()),
    }
}
