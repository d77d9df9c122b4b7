//! Which objects a command is about. Every command takes them as kubectl does.

use std::collections::HashSet;
use std::fmt;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use futures_util::TryStreamExt;
use kube::Client;
use kube::api::ListParams;

use super::given_path::GivenPath;
use super::terminal::plain;
use crate::cluster::kinds::{Kind, Kinds};
use crate::cluster::object_name::{KindName, ObjectName};
use crate::cluster::registration::Registration;
use crate::cluster::request::ApiError;
use crate::policy::ObjectId;

#[derive(Args, Clone)]
#[command(next_help_heading = "Objects")]
pub struct ObjectOptions {
    /// The objects, as for kubectl: deploy/web configmap/flags, or deploy web cart, or kinds such as deploy,configmaps
    #[arg(value_name = "KIND/NAME")]
    words: Vec<String>,
    /// Take the objects that have such labels, as in app=web
    #[arg(short = 'l', long, value_name = "SELECTOR", value_parser = NonEmptyStringValueParser::new())]
    selector: Option<String>,
    /// Take all objects of these kinds in the namespace
    #[arg(long, conflicts_with = "selector")]
    all: bool,
    /// The namespace, if not the context's
    #[arg(short, long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    pub namespace: Option<String>,
}

/// The default is every object of every kind.
#[derive(Clone, Debug, Default)]
pub struct Choice {
    pub wanted: Vec<Wanted>,
    pub selector: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Wanted {
    pub kind: KindName,
    /// With `None`, the kind's objects are listed.
    pub name: Option<String>,
}

/// A [`Wanted`] whose kind one cluster has looked up.
pub struct Chosen<'c> {
    pub kind: Kind,
    pub name: Option<&'c str>,
    selector: Option<&'c str>,
}

impl ObjectOptions {
    pub fn namespace_in<'n>(&'n self, client: &'n Client) -> &'n str {
        self.namespace.as_deref().unwrap_or(client.default_namespace())
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty() && self.selector.is_none()
    }

    pub fn is_all_of_every_kind(&self) -> bool {
        self.all && self.words.is_empty()
    }

    pub fn respelled(&self, respell: impl Fn(&str) -> String) -> Self {
        Self { words: self.words.iter().map(|word| respell(word)).collect(), ..self.clone() }
    }

    /// For a command that only reads. As for `kubectl get`, a kind alone means all its objects.
    pub fn choice(&self) -> Result<Choice> {
        let wanted: Vec<_> = match self.words.split_first() {
            None => Vec::new(),
            Some((kinds, names)) if !self.words.iter().any(|word| word.contains('/')) => {
                // Kinds may also stand apart, where no name can follow.
                let has_names = !names.is_empty() && !self.all && self.selector.is_none();
                let kinds = if has_names { kinds.clone() } else { self.words.join(",") };
                let names = if has_names { names.iter().cloned().map(Some).collect() } else { vec![None] };
                ensure!(
                    !kinds.split(',').any(str::is_empty),
                    "{kinds}: expected kinds, such as deployments,configmaps"
                );
                let each = |kind: &str| {
                    Vec::from_iter(names.iter().map(|name| Wanted { kind: KindName(kind.into()), name: name.clone() }))
                };
                kinds.split(',').flat_map(each).collect()
            }
            Some(_) => {
                ensure!(
                    !self.all && self.selector.is_none(),
                    "--selector and --all take kinds, such as deployments,configmaps, and no names"
                );
                self.words.iter().map(|word| named(word)).collect::<Result<_>>()?
            }
        };
        Ok(Choice { wanted, selector: self.selector.clone() })
    }

    /// For a command that acts. As for `kubectl delete`, a kind alone is not enough.
    pub fn explicit_choice(&self) -> Result<Choice> {
        let choice = self.choice()?;
        match choice.wanted.first() {
            None => bail!("expected KIND/NAME, such as deployment/web, or kinds with --selector or --all"),
            Some(Wanted { kind, name: None }) if !self.all && self.selector.is_none() => {
                bail!("{}: expected KIND/NAME, such as deployment/web, or kinds with --selector or --all", kind.0)
            }
            Some(_) => Ok(choice),
        }
    }

    /// Takes out the paths that may follow a single KIND/NAME, as in `deploy/web spec.replicas`.
    pub fn take_paths(&mut self) -> Result<Vec<GivenPath>> {
        let Some((first, rest)) = self.words.split_first() else { return Ok(Vec::new()) };
        if !first.contains('/') || rest.iter().all(|word| is_an_object(word)) {
            return Ok(Vec::new());
        }
        ensure!(!rest.iter().any(|word| is_an_object(word)), "paths follow only a single KIND/NAME; use --path");
        self.words.drain(1..).map(|word| GivenPath::parse(&word).with_context(|| format!("the path {word}"))).collect()
    }

    /// Whether a single object is named.
    pub fn is_one(&self) -> bool {
        self.choice().is_ok_and(|choice| choice.only().is_some())
    }
}

/// A path may have a slash too, as `/spec/replicas` and `metadata.labels.app\.kubernetes\.io/name` have.
fn is_an_object(word: &str) -> bool {
    word.parse::<ObjectName>().is_ok_and(|ObjectName { kind: KindName(kind), .. }| {
        kind.starts_with(|c: char| c.is_ascii_alphabetic())
            && kind.chars().all(|c| c.is_ascii_alphanumeric() || c == '.' || c == '-')
            && !kind.starts_with("metadata.")
            && !kind.starts_with("spec.")
    })
}

fn named(word: &str) -> Result<Wanted> {
    let ObjectName { kind, name } = word.parse().map_err(|cause| anyhow!("{word}: {cause}"))?;
    Ok(Wanted { kind, name: Some(name) })
}

/// As they were given, fit for a shell.
impl fmt::Display for ObjectOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&plain(&self.words.join(" ")))?;
        match &self.selector {
            Some(selector) => write!(f, " --selector '{}'", plain(selector)),
            None if self.all => f.write_str(" --all"),
            None => Ok(()),
        }
    }
}

impl Choice {
    /// The object, if a single one is named.
    pub fn only(&self) -> Option<ObjectName> {
        match &self.wanted[..] {
            [Wanted { kind, name: Some(name) }] => Some(ObjectName { kind: kind.clone(), name: name.clone() }),
            _ => None,
        }
    }

    pub fn has_names(&self) -> bool {
        self.wanted.iter().any(|wanted| wanted.name.is_some())
    }

    /// Looks the kinds up. What is named twice, as by `deploy/web` and `deployment/web`, is there once.
    pub async fn in_cluster(&self, client: &Client, registration: Option<&Registration>) -> Result<Vec<Chosen<'_>>> {
        let (mut kinds, mut seen, mut all) = (Kinds::new(client), HashSet::new(), Vec::new());
        for Wanted { kind, name } in &self.wanted {
            let kind = match kind.find(&mut kinds, registration).await {
                Err(error) if self.selector.is_some() && !all.is_empty() && !error.is::<ApiError>() => {
                    bail!("{error}. With --selector, no names can be given")
                }
                found => found?,
            };
            if seen.insert((kind.resource.group.clone(), kind.resource.kind.clone(), name)) {
                all.push(Chosen { name: name.as_deref(), ..self.all_of(kind) });
            }
        }
        Ok(all)
    }

    pub fn all_of(&self, kind: Kind) -> Chosen<'_> {
        Chosen { kind, name: None, selector: self.selector.as_deref() }
    }
}

impl Chosen<'_> {
    pub fn list_params(&self) -> ListParams {
        ListParams { label_selector: self.selector.map(str::to_owned), ..ListParams::default() }
    }

    /// The objects as JSON. A named one that does not exist is an error.
    pub async fn read(&self, client: &Client, namespace: &str) -> Result<Vec<String>> {
        let Some(name) = self.name else {
            return Ok(self.kind.each_json(client, Some(namespace), self.list_params()).try_collect().await?);
        };
        let found = self.kind.get_json(client, namespace, name).await?;
        Ok(vec![found.ok_or_else(|| anyhow!(self.kind.no_such(namespace, name)))?])
    }

    pub fn id(&self, namespace: &str, name: &str) -> ObjectId {
        let namespace = if self.kind.is_namespaced { namespace } else { "" };
        ObjectId::new(&self.kind.resource.api_version, &self.kind.resource.kind, namespace, name)
    }

    /// Whether this takes the object whatever its labels are, and so even if it has been deleted under a hold.
    pub fn surely_takes(&self, object: &ObjectId) -> bool {
        (&object.group, &object.kind) == (&self.kind.resource.group, &self.kind.resource.kind)
            && self.name.map_or(self.selector.is_none(), |name| name == object.name)
    }
}

#[cfg(test)]
mod tests {
    use clap::{Command, FromArgMatches};

    use super::*;

    fn read(line: &str) -> Result<String> {
        let command = ObjectOptions::augment_args(Command::new("any").no_binary_name(true));
        let mut options = ObjectOptions::from_arg_matches(&command.try_get_matches_from(line.split_whitespace())?)?;
        let paths = options.take_paths()?.into_iter().map(|path| format!("path:{}", path.text));
        let object = |Wanted { kind, name }| format!("{}/{}", kind.0, name.unwrap_or("*".into()));
        Ok(Vec::from_iter(options.explicit_choice()?.wanted.into_iter().map(object).chain(paths)).join(" "))
    }

    #[test]
    fn objects_are_named_as_for_kubectl_and_paths_follow_only_a_single_one() {
        for (line, expected) in [
            ("deploy/web", "deploy/web"),
            ("deploy web cart", "deploy/web deploy/cart"),
            ("deploy,cm web", "deploy/web cm/web"),
            ("deploy/web rollouts.argoproj.io/cart", "deploy/web rollouts.argoproj.io/cart"),
            ("deploy,cm --all", "deploy/* cm/*"),
            ("deploy cm -l app=web", "deploy/* cm/*"),
            ("deploy/web spec.replicas /spec data", "deploy/web path:spec.replicas path:/spec path:data"),
            ("deploy/web metadata.labels['a.io/b']", "deploy/web path:metadata.labels['a.io/b']"),
            (r"deploy/web metadata.labels.a\.io/b", r"deploy/web path:metadata.labels.a\.io/b"),
        ] {
            assert_eq!(read(line).unwrap(), expected);
        }
        for (line, expected) in [
            ("", "expected KIND/NAME"),
            ("deploy", "--selector or --all"),
            ("deploy, --all", "expected kinds"),
            ("deploy/web --all", "no names"),
            ("deploy cm/flags", "deploy: expected KIND/NAME"),
            ("deploy/web deploy/cart spec", "use --path"),
        ] {
            assert!(read(line).unwrap_err().to_string().contains(expected), "{line}");
        }
    }
}
