//! The three ways in which syncers write. Each creates the object or updates it.

use serde_json::{Map, Value, json};

use super::*;

pub const PRESETS: &str = "--syncer=karmada,argocd,flux";
pub const FLUX: &str = "system:serviceaccount:flux-system:kustomize-controller";
pub const ARGO: &str = "system:serviceaccount:kube-system:argocd-manager";
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Style {
    /// As Karmada: the whole object, with the member's own labels and annotations merged in.
    Update,
    /// As Flux: a forced server-side apply.
    Apply,
    /// As Argo CD and `kubectl apply`: a patch against the last-applied manifest.
    Patch,
}

impl Style {
    pub const ALL: [Self; 3] = [Self::Update, Self::Apply, Self::Patch];

    pub fn user(self) -> &'static str {
        match self {
            Self::Update => KARMADA,
            Self::Apply => FLUX,
            Self::Patch => ARGO,
        }
    }

    pub fn sync(self, api: &Api, manifest: &Value) -> Result<Reply, ureq::Error> {
        self.sync_as(api, self.user(), manifest, "")
    }

    /// `query` is empty, or such as `dryRun=All`.
    pub fn sync_as(self, api: &Api, user: &str, manifest: &Value, query: &str) -> Result<Reply, ureq::Error> {
        let api = api.as_user(user, "karmada-controller-manager");
        let path = path_of(manifest);
        if self == Self::Apply {
            // Flux puts this into every manifest.
            let mut manifest = manifest.clone();
            manifest["metadata"]["creationTimestamp"] = Value::Null;
            return api.send(
                "PATCH",
                &format!("{path}?fieldManager=kustomize-controller&force=true&{query}"),
                &manifest,
            );
        }
        let live = api.send("GET", &path, &Value::Null)?;
        let live = match live.status {
            200 => Some(live.json()),
            404 => None,
            _ => return Ok(live),
        };
        let (object, query) = match self {
            Self::Update => (as_karmada_sends(manifest, live.as_ref()), query.to_owned()),
            _ => (with_last_applied(manifest), format!("fieldManager=argocd-controller&{query}")),
        };
        match live {
            None => api.send("POST", &format!("{}?{query}", path.rsplit_once('/').unwrap().0), &object),
            Some(_) if self == Self::Update => api.send("PUT", &format!("{path}?{query}"), &object),
            Some(live) => {
                let last = serde_json::from_str(live["metadata"]["annotations"][LAST_APPLIED].as_str().unwrap_or("{}"));
                let last = with_last_applied(&last.unwrap());
                let is_custom = |version: &str| version.contains('.') && !version.contains(".k8s.io/");
                if manifest["apiVersion"].as_str().is_some_and(is_custom) {
                    return api.send("PATCH", &format!("{path}?{query}"), &merge_patch(&last, &object));
                }
                let patch = strategic_patch("", &last, &object);
                api.send_typed("PATCH", &format!("{path}?{query}"), "application/strategic-merge-patch+json", &patch)
            }
        }
    }
}

fn as_karmada_sends(manifest: &Value, live: Option<&Value>) -> Value {
    let listing = |part| format!("resourcetemplate.karmada.io/managed-{part}");
    let mut object = merged(
        manifest.clone(),
        json!({"metadata": {"annotations": {listing("labels"): "", listing("annotations"): ""}}}),
    );
    for part in ["labels", "annotations"] {
        let keys: Vec<_> = entries(&object["metadata"][part]).map(|(key, _)| key.clone()).collect();
        object["metadata"]["annotations"][listing(part)] = keys.join(",").into();
    }
    let Some(live) = live else { return object };
    for part in ["labels", "annotations"] {
        let was_the_hubs = live["metadata"]["annotations"][listing(part)].as_str().unwrap_or_default();
        for (key, value) in entries(&live["metadata"][part]) {
            if object["metadata"][part][key].is_null() && !was_the_hubs.split(',').any(|listed| listed == key) {
                object["metadata"][part][key] = value.clone();
            }
        }
    }
    merged(object, json!({"metadata": {"resourceVersion": live["metadata"]["resourceVersion"]}}))
}

fn with_last_applied(manifest: &Value) -> Value {
    merged(manifest.clone(), json!({"metadata": {"annotations": {LAST_APPLIED: manifest.to_string()}}}))
}

/// Sets all of `new`, and removes what only `old` has. kubectl itself takes a hundred times as long to work that out.
fn strategic_patch(field: &str, old: &Value, new: &Value) -> Value {
    let Some(fields) = new.as_object() else { return new.clone() };
    let mut patch: Map<_, _> = entries(old).map(|(key, _)| (key.clone(), Value::Null)).collect();
    for (key, value) in fields {
        let Some(merge_key) = merge_key(key, &value[0]) else {
            patch.insert(key.clone(), strategic_patch(key, &old[key], value));
            continue;
        };
        let find =
            |items: &Value, item: &Value| list(items).iter().find(|other| other[merge_key] == item[merge_key]).cloned();
        let set = list(value).iter().map(|item| strategic_patch(key, &find(&old[key], item).unwrap_or_default(), item));
        let gone = list(&old[key]).iter().filter(|item| find(value, item).is_none());
        patch.insert(
            key.clone(),
            set.chain(gone.map(|item| json!({"$patch": "delete", merge_key: item[merge_key]}))).collect(),
        );
        patch.insert(
            format!("$setElementOrder/{key}"),
            list(value).iter().map(|item| json!({merge_key: item[merge_key]})).collect(),
        );
    }
    if matches!(field, "strategy" | "volumes") {
        patch.insert("$retainKeys".into(), fields.keys().cloned().collect());
    }
    patch.into()
}

/// The same for a custom resource, whose lists are replaced whole.
fn merge_patch(old: &Value, new: &Value) -> Value {
    let Some(fields) = new.as_object() else { return new.clone() };
    let mut patch: Map<_, _> = entries(old).map(|(key, _)| (key.clone(), Value::Null)).collect();
    patch.extend(fields.iter().map(|(key, value)| (key.clone(), merge_patch(&old[key], value))));
    patch.into()
}

fn merge_key(list: &str, item: &Value) -> Option<&'static str> {
    match list {
        "containers" | "initContainers" | "env" | "volumes" => Some("name"),
        "volumeMounts" => Some("mountPath"),
        "ports" if item["port"].is_null() => Some("containerPort"),
        "ports" => Some("port"),
        _ => None,
    }
}

/// What Flux does before it applies: in a patch of its own, it takes over the fields of managers named `kubectl*`.
pub fn take_over_kubectls_fields(api: &Api, path: &str) {
    if let Some(takeover) = takeover_of_kubectls_fields(&api.get(path)) {
        patch_as_flux(api, path, vec![takeover]);
    }
}

/// The JSONPatch operation for that, if there is anything to take over.
pub fn takeover_of_kubectls_fields(live: &Value) -> Option<Value> {
    takeover_by("kustomize-controller", live)
}

pub fn takeover_by(manager: &str, live: &Value) -> Option<Value> {
    let all = list(&live["metadata"]["managedFields"]).to_vec();
    let is_kubectls =
        |entry: &Value| entry["manager"].as_str().unwrap().starts_with("kubectl") && entry["subresource"].is_null();
    let (taken, mut rest): (Vec<_>, Vec<_>) = all.into_iter().partition(is_kubectls);
    let own = rest.iter_mut().find(|entry| entry["manager"] == manager);
    let own = own.filter(|_| !taken.is_empty())?;
    for entry in &taken {
        unite(&mut own["fieldsV1"], &entry["fieldsV1"]);
    }
    Some(json!({"op": "replace", "path": "/metadata/managedFields", "value": rest}))
}

pub fn patch_as_flux(api: &Api, path: &str, operations: Vec<Value>) {
    let patch = Value::from(operations);
    let path = format!("{path}?fieldManager=kustomize-controller");
    api.as_user(FLUX, "flux").send_typed("PATCH", &path, "application/json-patch+json", &patch).unwrap().json();
}

fn unite(set: &mut Value, other: &Value) {
    for (name, inner) in entries(other) {
        if set[name].is_null() {
            set[name] = inner.clone();
            continue;
        }
        if (set[name] == json!({})) != (*inner == json!({})) {
            set[name]["."] = json!({});
        }
        unite(&mut set[name], inner);
    }
}

fn entries(map: &Value) -> impl Iterator<Item = (&String, &Value)> {
    map.as_object().into_iter().flatten()
}
