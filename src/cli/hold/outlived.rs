//! A hold outlives the API version that it was placed in, and even the CRD. It must be possible to end it all the same.

use anyhow::Result;

use super::targets::{Cluster, Target};
use crate::cluster::kinds::{Kind, Kinds};
use crate::cluster::object_name::KindName;
use crate::cluster::request;
use crate::object::group_of;
use crate::policy::HoldTarget;

impl Cluster<'_> {
    /// What each hold in the namespace is on, in the version that is served now, if any is.
    pub async fn all_held(&self, kinds: &mut Kinds) -> Result<Vec<Target>> {
        let mut targets = Vec::new();
        for hold in request::list(self.holds()).await? {
            let HoldTarget { api_version, kind, name, .. } = hold.spec.target;
            let served = kinds.in_every_version(group_of(&api_version), &kind).await.unwrap_or_default();
            let kind = served.into_iter().next().unwrap_or_else(|| Kind::gone(&api_version, &kind));
            targets.push(Target { kind, name, object: None });
        }
        Ok(targets)
    }

    /// Looks among the holds for a kind that the API server does not know by this name.
    pub async fn held_kind(&self, name: &KindName, kinds: &mut Kinds) -> Result<Kind> {
        match name.find(kinds, self.registration.as_deref()).await {
            Ok(kind) => Ok(kind),
            Err(unknown) => self
                .all_held(kinds)
                .await?
                .into_iter()
                .map(|held| held.kind)
                .find(|kind| name.means(kind))
                .ok_or(unknown),
        }
    }
}

/// Turns an argument such as `widgets.v1beta1.example.com/web` into `widgets.example.com/web`.
pub fn without_versions(argument: &str, targets: &[Target]) -> String {
    let (kinds, name) = argument.split_at(argument.find('/').unwrap_or(argument.len()));
    let shortened = |text: &str| {
        let (word, rest) = text.split_once('.')?;
        let (version, group) = rest.split_once('.').filter(|(_, group)| !group.is_empty())?;
        let is_meant =
            |kind: &Kind| kind.is_called(word) && kind.resource.version == version && kind.resource.group == group;
        targets.iter().any(|target| is_meant(&target.kind)).then(|| format!("{word}.{group}"))
    };
    Vec::from_iter(kinds.split(',').map(|text| shortened(text).unwrap_or_else(|| text.into()))).join(",") + name
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_version_of_a_held_kind_is_left_out() {
        let held = [("example.com/v1beta1", "Widget"), ("v1.example.com/v1", "Gadget"), ("v1", "Secret")]
            .map(|(api_version, kind)| Target { kind: Kind::gone(api_version, kind), name: "a".into(), object: None });
        for (given, printed) in [
            ("widgets.v1beta1.example.com/web.v1", "widgets.example.com/web.v1"),
            ("secrets.v1.,Widget.v1beta1.example.com", "secrets.v1.,Widget.example.com"),
            ("gadgets.v1.example.com/web", "gadgets.v1.example.com/web"),
            ("web.v1beta1.example.com", "web.v1beta1.example.com"),
        ] {
            assert_eq!(without_versions(given, &held), printed);
        }
    }
}
