//! The annotations and field managers by which kube-retain and other tools mark an object.

pub const PREFIX: &str = "kube-retain.dev/";
pub const SKIP: &str = "kube-retain.dev/skip";
pub const KEEP: &str = "kube-retain.dev/keep";
pub const BASELINE: &str = "kube-retain.dev/baseline";

/// The field manager of `kube-retain release`. Its writes may move the baseline's values to those of the object.
pub const RELEASE_MANAGER: &str = "kube-retain-release";
/// The field manager that scales a held workload up when the hub raises its replicas. What it sets counts as the hub's.
pub const RAISING_MANAGER: &str = "kube-retain-for-hub";
/// How the field managers of Open Cluster Management's agent begin.
pub const OCM_MANAGERS_START: &str = "work-agent";

pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// Tools write these for themselves. Flux removes them in a patch of its own, and would do so forever if we kept them.
pub const HOUSEKEEPING_ANNOTATIONS: &[&str] =
    &[LAST_APPLIED, "kustomize.toolkit.fluxcd.io/checksum", "fluxcd.io/sync-checksum"];

/// Whether an annotation is ours or another tool's note to itself. No rule keeps such an annotation.
pub fn is_bookkeeping(annotation: &str) -> bool {
    annotation.starts_with(PREFIX) || HOUSEKEEPING_ANNOTATIONS.contains(&annotation)
}
