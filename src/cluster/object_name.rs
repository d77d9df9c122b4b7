//! `KIND/NAME`, as people type it for kubectl.

use std::fmt;
use std::str::FromStr;

use anyhow::{Result, bail};
use kube::api::{ApiResource, GroupVersionKind};

use super::kinds::{Kind, Kinds};
use super::registration::Registration;
use super::request::ApiError;

/// Where a kind that names no group is looked for first, the likeliest at the top.
const BUILT_IN: [&str; 8] = [
    "apps/v1",
    "v1",
    "batch/v1",
    "autoscaling/v2",
    "networking.k8s.io/v1",
    "policy/v1",
    "rbac.authorization.k8s.io/v1",
    "kube-retain.dev/v1alpha1",
];

/// Such as `deployment/web`, `deploy/web`, `deployments.v1.apps/web` or `rollouts.argoproj.io/web`.
#[derive(Clone, Debug)]
pub struct ObjectName {
    pub kind: KindName,
    pub name: String,
}

/// The part before the slash.
#[derive(Clone, Debug)]
pub struct KindName(pub String);

impl FromStr for ObjectName {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split('/').collect::<Vec<_>>()[..] {
            [kind, name] if !kind.is_empty() && !name.is_empty() => {
                Ok(Self { kind: KindName(kind.into()), name: name.into() })
            }
            _ => Err("expected KIND/NAME, such as deployment/web"),
        }
    }
}

impl fmt::Display for ObjectName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind.0, self.name)
    }
}

impl KindName {
    /// Whether it names this kind in a way that needs no cluster to understand, as `deployments.apps` does.
    pub fn spells_out(&self, group: &str, kind: &str) -> bool {
        let plural = ApiResource::from_gvk(&GroupVersionKind::gvk(group, "", kind)).plural;
        self.word_in(group).is_some_and(|word| word.eq_ignore_ascii_case(kind) || word.eq_ignore_ascii_case(&plural))
    }

    /// Whether it names this kind, in whichever version.
    pub fn means(&self, kind: &Kind) -> bool {
        self.word_in(&kind.resource.group).is_some_and(|word| kind.is_called(word))
    }

    /// What stands before the version and the group, unless it names another group.
    fn word_in(&self, group: &str) -> Option<&str> {
        let (word, rest) = self.0.split_once('.').unwrap_or((&self.0, group));
        (rest == group || rest.split_once('.').is_some_and(|(_version, rest)| rest == group)).then_some(word)
    }

    /// A custom kind needs no group if `registration` shows that the webhook is sent it.
    pub async fn find(&self, kinds: &mut Kinds, registration: Option<&Registration>) -> Result<Kind> {
        if let Some((word, group)) = self.0.split_once('.') {
            let mut api_versions = kinds.api_versions_of(group).await?;
            if let Some((version, group)) = group.split_once('.') {
                api_versions.push(if group.is_empty() { version.to_owned() } else { format!("{group}/{version}") });
            }
            return match first_called(word, &api_versions, kinds).await? {
                Some(kind) => Ok(kind),
                None => bail!("this cluster serves no kind {word} in the group {group}"),
            };
        }

        if let Some(kind) = first_called(&self.0, &BUILT_IN, kinds).await? {
            return Ok(kind);
        }
        if let Some(registration) = registration {
            let sent = registration.kinds(kinds).await?;
            if let Some(kind) = sent.into_iter().find(|kind| kind.is_called(&self.0)) {
                return Ok(kind);
            }
        }
        bail!("unknown kind {}; if it is a custom resource, add its group, as in rollouts.argoproj.io/web", self.0)
    }
}

async fn first_called(
    word: &str,
    api_versions: &[impl AsRef<str>],
    kinds: &mut Kinds,
) -> Result<Option<Kind>, ApiError> {
    for api_version in api_versions {
        if let Some(kind) = kinds.served_in(api_version.as_ref()).await?.iter().find(|kind| kind.is_called(word)) {
            return Ok(Some(kind.clone()));
        }
    }
    Ok(None)
}
