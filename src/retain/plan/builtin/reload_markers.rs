//! What tools write into a pod template to restart it when a ConfigMap or Secret changes.

use std::sync::LazyLock;

use super::{POD, POD_ANNOTATIONS};
use crate::object::{Globs, Path};
use crate::retain::rule::Rule;
use crate::retain::rule::keep::Keep;
use crate::schema::CONTAINER_LISTS;

const ANNOTATIONS: &[&str] = &[
    "reloader.stakater.com/last-reloaded-from",
    "wave.pusher.com/config-hash",
    "reloader.external-secrets.io/*",
    "secrets.doppler.com/secretsupdate.*",
    "secrets.infisical.com/managed-secret.*",
];
const VARIABLES: &[&str] = &["STAKATER_*_CONFIGMAP", "STAKATER_*_SECRET", "STAKATER_*_SECRETPROVIDERCLASS"];

pub static RULES: LazyLock<[Rule; 3]> = LazyLock::new(|| {
    let [containers, init_containers] =
        CONTAINER_LISTS.map(|list| Path::of(POD).then(&[list]).every().then(&["env"]).named(Globs::new(VARIABLES)));
    [Path::of(POD_ANNOTATIONS).keys(Globs::new(ANNOTATIONS)), containers, init_containers]
        .map(|path| Rule::builtin(path, Keep::IfMissing))
});
