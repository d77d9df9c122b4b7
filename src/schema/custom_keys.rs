//! Keys for lists of well-known custom resources. Their CRDs declare these lists atomic, so `managedFields` has none.
//!
//! To add one, add a row here and to "Lists" in docs/merging.md. An item goes by the first of its row's keys that it has.

use crate::object::{Candidate, FieldPath, ItemKey, Step};

use self::Key::{EvenIfAbsent, IfPresent};

enum Key {
    IfPresent(&'static [&'static str]),
    EvenIfAbsent(&'static [&'static str]),
}

/// Lists by their paths, in which `*` is any item, and their keys.
pub struct KnownList(&'static [&'static str], &'static [Key]);

const NAME: Key = IfPresent(&["name"]);
const ROUTE_RULES: &[KnownList] = &[KnownList(&["spec.rules"], &[NAME, EvenIfAbsent(&["matches"])])];
const VIRTUAL_SERVICE: &[KnownList] = &[
    KnownList(&["spec.http", "spec.tcp", "spec.tls"], &[NAME, EvenIfAbsent(&["match"])]),
    KnownList(
        &["spec.http.*.route", "spec.tcp.*.route", "spec.tls.*.route"],
        &[IfPresent(&["destination.host", "destination.subset"])],
    ),
];
const ISTIO_GATEWAY: &[KnownList] = &[KnownList(&["spec.servers"], &[IfPresent(&["port.name"])])];
const PROMETHEUS_RULE: &[KnownList] = &[KnownList(&["spec.groups.*.rules"], &[IfPresent(&["alert", "record"])])];
const TRIGGERS: &[KnownList] = &[KnownList(&["spec.triggers"], &[NAME, IfPresent(&["type"])])];

pub fn find(group: &str, kind: &str) -> &'static [KnownList] {
    match (group, kind) {
        ("gateway.networking.k8s.io", "HTTPRoute" | "GRPCRoute") => ROUTE_RULES,
        ("networking.istio.io", "VirtualService") => VIRTUAL_SERVICE,
        ("networking.istio.io", "Gateway") => ISTIO_GATEWAY,
        ("monitoring.coreos.com", "PrometheusRule") => PROMETHEUS_RULE,
        ("keda.sh", "ScaledObject" | "ScaledJob") => TRIGGERS,
        _ => &[],
    }
}

impl KnownList {
    /// Its keys, if it is the list at this path.
    fn keys(&self, list: &FieldPath<'_>) -> &'static [Key] {
        let steps = || {
            list.outward()
                .map(|field| if matches!(field.last_step(), Some(Step::Key(_))) { field.field() } else { "*" })
        };
        if self.0.iter().any(|path| path.rsplit('.').eq(steps())) { self.1 } else { &[] }
    }

    pub fn candidates(&self, list: &FieldPath<'_>) -> impl Iterator<Item = Candidate> + use<> {
        self.keys(list).iter().map(|key| match key {
            IfPresent(fields) => Candidate::IfPresent(ItemKey::new(*fields)),
            EvenIfAbsent(fields) => Candidate::EvenIfAbsent(ItemKey::new(*fields)),
        })
    }

    /// The field that says which requests a route is for, if this is a list of routes.
    pub fn condition(&self, list: &FieldPath<'_>) -> Option<&'static str> {
        self.keys(list).iter().find_map(|key| if let EvenIfAbsent([field]) = key { Some(*field) } else { None })
    }
}
