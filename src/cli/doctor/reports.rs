//! Whether reports can be written, and the conflicts that the objects have.

use kube::Resource;

use super::dependents::Dependent;
use super::findings::{Finding, Findings, note, ok};
use crate::cli::installation::Installation;
use crate::cli::terminal::counted;
use crate::cluster::kinds::Kinds;
use crate::policy::RetentionReport;

pub async fn check(installation: &Installation) -> Findings {
    let (api_version, kind) = (RetentionReport::api_version(&()), RetentionReport::kind(&()));
    let is_missing = Kinds::new(&installation.client).find(&api_version, &kind).await?.is_none();
    Ok(Vec::from_iter(is_missing.then(|| {
        note(
            "the RetentionReport CRD is not installed, so no user, overwrite or gauge is recorded",
            "Run helm upgrade with this version's chart.",
        )
    })))
}

pub fn conflicts(objects: &[Dependent]) -> Vec<Finding> {
    let mut lines = Vec::new();
    for Dependent { name, kept, .. } in objects {
        lines.extend(kept.iter().filter(|field| field.is_held_back).map(|field| format!("{name}: {}", field.path)));
    }
    if lines.is_empty() {
        return vec![ok("no change from the hub is held back")];
    }
    let what = format!("local values hold back {} from the hub", counted(lines.len(), "change"));
    lines.push("kube-retain status --held-back shows both values, and who made each change.".into());
    vec![note(what, lines.join("\n"))]
}
