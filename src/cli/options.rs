//! The flags that decide a review, which several commands share.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use anyhow::Result;
use clap::Args;
use clap::builder::{NonEmptyStringValueParser, PossibleValuesParser};
use serde::Deserialize;

use crate::files::documents::Source;
use crate::object::Globs;
use crate::policy;
use crate::retain::rule::Builtin;
use crate::retain::rule::policy::Policy;
use crate::retain::rule::settings::{Baselines, Settings};
use crate::retain::write::syncers::Syncers;

const DEFAULT_PRESET: &str = "karmada";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Preset {
    users: Vec<String>,
    managers: Vec<String>,
    impersonates: bool,
    people: Vec<String>,
    shared_users: Vec<String>,
    reconcilers: Vec<String>,
    diff_cachers: Vec<String>,
    client_side_appliers: Vec<String>,
}

static PRESETS: LazyLock<BTreeMap<String, Preset>> =
    LazyLock::new(|| serde_saphyr::from_str(include_str!("../../charts/kube-retain/syncers.yaml")).unwrap_or_default());

/// Each preset's name, and the users that it takes for its syncer.
pub fn users_by_preset() -> impl Iterator<Item = (&'static str, Globs)> {
    PRESETS.iter().map(|(name, preset)| (name.as_str(), Globs::new(&preset.users)))
}

/// What decides a review's outcome.
#[derive(Args, Clone)]
#[command(next_help_heading = "Rules")]
pub struct RuleOptions {
    /// A file or folder of RetentionPolicies or Karmada customizations. Repeats
    #[arg(long, value_name = "PATH")]
    pub policy: Vec<PathBuf>,
    /// A preset of users and field managers. Repeats; none clears the presets before it. The default is karmada
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new(PRESETS.keys().map(String::as_str).chain(["none"])))]
    syncer: Vec<String>,
    /// A user that is a syncer too. Repeats
    #[arg(long, value_name = "GLOB", value_parser = NonEmptyStringValueParser::new())]
    syncer_user: Vec<String>,
    /// A group whose members are syncers too. Repeats
    #[arg(long, value_name = "GLOB", value_parser = NonEmptyStringValueParser::new())]
    syncer_group: Vec<String>,
    /// A field manager that a syncer writes as. Its fields are not local, and a request that names it is a syncer's.
    /// Repeats
    #[arg(long, value_name = "GLOB", value_parser = NonEmptyStringValueParser::new())]
    syncer_manager: Vec<String>,
    /// The field manager of a syncer's user interface. Who acts through it is local, whatever the user. Repeats
    #[arg(long, value_name = "GLOB", value_parser = NonEmptyStringValueParser::new())]
    local_manager: Vec<String>,
    /// A built-in rule to turn off. Repeats
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = Builtin::ALL.map(Builtin::name))]
    disable_rule: Vec<String>,
    /// Obey and retain skip and keep annotations that were set in this cluster
    #[arg(long)]
    trust_local_annotations: bool,
    /// Keep an autoscaled replica count even without the retain-replicas label
    #[arg(long)]
    pub retain_autoscaled: bool,
    /// Remember nothing of the hub's manifests, and remove the annotation kube-retain.dev/baseline. Ownership alone
    /// then tells what is local
    #[arg(long)]
    no_baseline: bool,
    /// A kind, such as CronJob.batch, that the webhook is sent only in audit mode. Unless a policy names it, keep
    /// annotations and * targets count as no rule for it. Repeats
    #[arg(long, value_name = "KIND.GROUP", value_delimiter = ',')]
    audit_only_kind: Vec<String>,
}

impl RuleOptions {
    /// The names of the presets that are switched on.
    pub fn presets(&self) -> impl Iterator<Item = &str> {
        let named = self.syncer.iter().map(String::as_str).rev().take_while(|name| *name != "none");
        named.chain(self.syncer.is_empty().then_some(DEFAULT_PRESET))
    }

    pub fn settings(&self) -> Settings {
        let presets: Vec<_> = self.presets().filter_map(|name| PRESETS.get(name)).collect();
        let impersonating = presets.iter().filter(|preset| preset.impersonates).flat_map(|preset| &preset.managers);
        let of_any = |globs: fn(&Preset) -> &Vec<String>| Globs::new(PRESETS.values().flat_map(globs));
        Settings {
            syncers: Syncers {
                users: Globs::new(presets.iter().flat_map(|preset| &preset.users).chain(&self.syncer_user)),
                groups: Globs::new(&self.syncer_group),
                managers: Globs::new(presets.iter().flat_map(|preset| &preset.managers).chain(&self.syncer_manager)),
                people: Globs::new(presets.iter().flat_map(|preset| &preset.people).chain(&self.local_manager)),
                impersonating: Globs::new(impersonating.chain(&self.syncer_manager)),
                shared_users: of_any(|preset| &preset.shared_users),
                reconcilers: of_any(|preset| &preset.reconcilers),
                diff_cachers: of_any(|preset| &preset.diff_cachers),
                client_side_appliers: of_any(|preset| &preset.client_side_appliers),
            },
            disabled: self.disable_rule.iter().filter_map(|name| Builtin::named(name)).collect(),
            trust_local_annotations: self.trust_local_annotations,
            audit_only_kinds: self.audit_only_kind.clone(),
            skips_checks: false,
            baselines: if self.no_baseline { Baselines::Off } else { Baselines::ReadAndWrite },
        }
    }

    /// For a command that only shows what a review would do.
    pub fn settings_for_showing(&self) -> Settings {
        Settings { baselines: if self.no_baseline { Baselines::Off } else { Baselines::ReadOnly }, ..self.settings() }
    }

    /// These flags, and the installed webhook's for each that is not given. Its policy files are in its pods.
    pub fn over(&self, installed: &Self) -> Self {
        let either = |given: &[String], installed: &[String]| if given.is_empty() { installed } else { given }.to_vec();
        Self {
            policy: self.policy.clone(),
            syncer: either(&self.syncer, &installed.syncer),
            syncer_user: either(&self.syncer_user, &installed.syncer_user),
            syncer_group: either(&self.syncer_group, &installed.syncer_group),
            syncer_manager: either(&self.syncer_manager, &installed.syncer_manager),
            local_manager: either(&self.local_manager, &installed.local_manager),
            audit_only_kind: either(&self.audit_only_kind, &installed.audit_only_kind),
            disable_rule: either(&self.disable_rule, &installed.disable_rule),
            trust_local_annotations: self.trust_local_annotations || installed.trust_local_annotations,
            retain_autoscaled: self.retain_autoscaled || installed.retain_autoscaled,
            no_baseline: self.no_baseline || installed.no_baseline,
        }
    }

    /// These flags with every preset, unless they say who the syncers are.
    pub fn or_every_syncer(&self) -> Self {
        let about_syncers = [&self.syncer, &self.syncer_user, &self.syncer_group, &self.syncer_manager];
        if about_syncers.iter().all(|flag| flag.is_empty()) {
            Self { syncer: PRESETS.keys().cloned().collect(), ..self.clone() }
        } else {
            self.clone()
        }
    }

    pub fn load_policies(&self) -> Result<Vec<Arc<Policy>>> {
        policy::files::load(Source::documents_of(Source::read_all(&self.policy)?)?)
    }

    /// A write that only removes fields does not show which manager made it.
    pub fn names_writers_but_no_manager(&self) -> bool {
        self.syncer_manager.is_empty() && !(self.syncer_user.is_empty() && self.syncer_group.is_empty())
    }
}
