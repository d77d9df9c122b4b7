//! The rules that hold in a cluster, as far as the caller may see them.
//!
//! Someone with rights in one namespace may read nothing of the installation, and must still get an answer.

use std::sync::Arc;

use kube::{Api, Client};

use super::{Installation, InstallationOptions, Rules};
use crate::cli::options::RuleOptions;
use crate::cli::serve::Mode;
use crate::cluster::autoscalers::Autoscalers;
use crate::cluster::baseline_key;
use crate::cluster::certificates::SecretName;
use crate::cluster::policies::StoredPolicy;
use crate::cluster::registration::Registration;
use crate::cluster::request::{self, ApiError, if_allowed};
use crate::object::digest::BaselineKey;
use crate::retain::rule::policy::{Policies, Policy};

#[derive(Clone)]
pub struct Setup {
    /// The user's flags, over the installed ones.
    pub rules: RuleOptions,
    /// Whether there were installed ones to read.
    has_installed_flags: bool,
    pub policies: Vec<Arc<Policy>>,
    /// It is false if the user may not read some.
    pub has_all_policies: bool,
    pub registration: Option<Arc<Registration>>,
    baseline_key_secret: Option<SecretName>,
    baseline_key: Option<BaselineKey>,
    /// What the user should know before trusting the answer.
    pub notes: Vec<String>,
}

impl Setup {
    /// With no cluster to ask.
    pub fn given(rules: &RuleOptions, policies: &[Arc<Policy>]) -> Self {
        Self {
            rules: rules.clone(),
            has_installed_flags: false,
            policies: policies.to_vec(),
            has_all_policies: true,
            registration: None,
            baseline_key_secret: None,
            baseline_key: None,
            notes: Vec::new(),
        }
    }

    /// All as it is installed. `None` if the webhook's flags are not known.
    pub async fn of(installation: &Installation) -> Result<Option<Self>, ApiError> {
        let Some(flags) = &installation.flags else { return Ok(None) };
        let given = Self::given(&flags.rules, &installation.policies().await?);
        Ok(Some(Self { has_installed_flags: true, registration: Some(installation.registration.clone()), ..given }))
    }

    /// Adds what is installed to what was given.
    pub async fn in_cluster(mut self, client: &Client, options: &InstallationOptions) -> Result<Self, ApiError> {
        let mut unread = Vec::new();
        match if_allowed(request::list(Api::<StoredPolicy>::all(client.clone())).await)? {
            Some(stored) => self.add_policies(stored.iter().filter_map(StoredPolicy::compile)),
            None => unread.push("RetentionPolicies"),
        }
        if if_allowed(self.add_installation(client, options).await)?.is_none() {
            unread.push("the webhook's installation");
        }
        if !unread.is_empty() {
            self.has_all_policies = false;
            self.notes.push(format!("you may not read {}, so some rules may be missing here", unread.join(" or ")));
        }
        Ok(self)
    }

    async fn add_installation(&mut self, client: &Client, options: &InstallationOptions) -> Result<(), ApiError> {
        self.registration = Registration::find(client, &options.webhook_config).await?.map(Arc::new);
        let Some(registration) = self.registration.clone() else {
            let name = &options.webhook_config;
            self.notes
                .push(format!("there is no MutatingWebhookConfiguration {name}, so the webhook's flags are not known"));
            return Ok(());
        };
        if registration.is_switched_off() {
            self.notes.push("the webhook is switched off in this cluster, as it is on a Karmada hub".into());
        }
        let installation = Installation::behind(client, registration).await?;
        match &installation.flags {
            Some(installed) => {
                self.rules = self.rules.over(&installed.rules);
                self.has_installed_flags = true;
                self.baseline_key_secret.clone_from(&installed.baseline_key_secret);
                if installed.mode == Mode::Audit {
                    self.notes
                        .push("the webhook is in audit mode: its rules keep nothing, and holds stop nothing".into());
                }
            }
            None if installation.service.is_some() => {
                self.notes.push("the webhook's flags are not known; run kube-retain doctor".into());
            }
            None => {}
        }
        self.add_policies(installation.sound_chart_policies().await?);
        Ok(())
    }

    /// With the key, a Secret's baseline tells whether the hub has changed a value. The user may have no right to it.
    pub async fn read_baseline_key(&mut self, client: &Client) -> Result<(), ApiError> {
        if let Some(name) = &self.baseline_key_secret {
            self.baseline_key = if_allowed(baseline_key::read(client.clone(), name).await)?.flatten();
        }
        Ok(())
    }

    /// A policy from `--policy` takes the place of its namesake, so that a change can be tried before it is applied.
    fn add_policies(&mut self, installed: impl IntoIterator<Item = Arc<Policy>>) {
        let is_new = |new: &Arc<Policy>| self.policies.iter().all(|known| known.name != new.name);
        let new: Vec<_> = installed.into_iter().filter(is_new).collect();
        self.policies.extend(new);
    }

    /// For a command that has only stored objects to go by: any well-known syncer may have written them.
    pub fn or_every_syncer(self) -> Self {
        if self.has_installed_flags { self } else { Self { rules: self.rules.or_every_syncer(), ..self } }
    }

    /// For the objects of one namespace, or of all.
    pub async fn rules_for(&mut self, client: &Client, namespace: Option<&str>) -> Result<Rules, ApiError> {
        let autoscalers = self.autoscalers(client, namespace).await?;
        Ok(Rules {
            settings: self.rules.settings(),
            policies: Policies::new(self.policies.clone()),
            has_all_policies: self.has_all_policies,
            autoscalers,
            baseline_key: self.baseline_key.clone(),
        })
    }

    /// None unless autoscaled replicas are retained.
    pub async fn autoscalers(&mut self, client: &Client, namespace: Option<&str>) -> Result<Autoscalers, ApiError> {
        if !self.rules.retain_autoscaled {
            return Ok(Autoscalers::default());
        }
        let listed = if_allowed(Autoscalers::list(client, namespace).await)?;
        if listed.is_none() {
            self.notes.push("you may not list autoscalers, so no workload counts as autoscaled here".into());
        }
        Ok(listed.unwrap_or_default())
    }
}
