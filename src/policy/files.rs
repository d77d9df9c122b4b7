//! Policies from `--policy`.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};

use super::{Origin, PolicyStore, compile};
use crate::files::documents::{Document, Source};
use crate::files::reload;
use crate::retain::rule::policy::Policy;
use crate::telemetry::metrics::Metrics;

pub fn load(documents: Vec<Document>) -> Result<Vec<Arc<Policy>>> {
    let mut policies = Vec::new();
    let mut seen: HashMap<String, Document> = HashMap::new();
    for document in documents {
        document.refuse_repeated_keys()?;
        let compiled =
            compile(&document.value).map_err(|problem| anyhow!("{}: {problem}", document.locate(&problem.field)));
        let Some(policy) = compiled? else { continue };
        if let Some(first) = seen.get(&policy.name) {
            let [here, there] = [&document, first].map(|document| document.locate("metadata.name"));
            bail!("{here}: metadata.name: there is already a policy called {} at {there}", policy.name);
        }
        seen.insert(policy.name.clone(), document);
        policies.push(Arc::new(policy));
    }
    Ok(policies)
}

/// Loads the policies now, and again whenever the files change. A bad change leaves the last good set in force.
pub fn follow(paths: Vec<PathBuf>, store: Arc<PolicyStore>, metrics: Arc<Metrics>) -> Result<()> {
    if paths.iter().any(|path| path.as_os_str() == "-") {
        bail!("serve reads its policies again when they change, so they cannot come from standard input");
    }
    let mut loader = Loader { store, files_with_content: HashSet::new() };
    let sources = Source::read_all(&paths)?;
    // A path that is missing at start-up is a mistake. One that is deleted later takes its policies with it.
    let read_again = move || {
        let remaining: Vec<_> = paths.iter().filter(|path| !matches!(path.try_exists(), Ok(false))).cloned().collect();
        Source::read_all(&remaining)
    };
    loader.install(&sources)?;
    let apply = move |sources: Result<&Vec<Source>, &str>| {
        if let Err(error) = sources.map_err(|error| anyhow!("{error}")).and_then(|sources| loader.install(sources)) {
            metrics.policy_reload_failures.inc();
            tracing::error!(error = error.to_string(), "policy files did not load; the last good ones stay in force");
        }
    };
    Ok(reload::follow(sources, read_again, apply)?)
}

struct Loader {
    store: Arc<PolicyStore>,
    /// The files that were not blank in the last good set.
    files_with_content: HashSet<String>,
}

impl Loader {
    fn install(&mut self, sources: &[Source]) -> Result<()> {
        let (blank, with_content): (Vec<_>, Vec<_>) = sources.iter().partition(|source| source.is_blank());
        // This is what `generate > policy.yaml` leaves behind when it fails.
        if let Some(emptied) = blank.iter().find(|source| self.files_with_content.contains(&source.name)) {
            bail!("{} is now empty: to clear its policies, delete it or put an empty List in it", emptied.name);
        }
        let policies = load(Source::documents_of(sources.to_vec())?)?;
        policies.iter().for_each(|policy| super::warn_if_never_sent(policy));
        for source in blank {
            tracing::warn!(file = source.name, "a policy file is empty");
        }
        tracing::info!(count = policies.len(), "loaded policy files");
        self.store.replace(Origin::Files, policies);
        self.files_with_content = with_content.iter().map(|source| source.name.clone()).collect();
        Ok(())
    }
}
