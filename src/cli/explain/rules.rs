//! All that decides a review, besides the write itself.

use anyhow::{Result, ensure};

use super::inputs::{self, Versions};
use super::live::Live;
use crate::cli::installation::Setup;
use crate::cluster::autoscalers::Autoscalers;
use crate::cluster::check::NoVerdict;
use crate::object::Object;
use crate::retain::{self, Checked, Outcome, Policies, Settings, Write};
use crate::telemetry::report::object_name;

pub struct Rules {
    pub settings: Settings,
    pub policies: Policies,
    autoscalers: Autoscalers,
}

impl Rules {
    pub fn new(setup: Setup, autoscalers: Autoscalers) -> Self {
        Self { settings: setup.rules.settings_for_showing(), policies: Policies::new(setup.policies), autoscalers }
    }

    /// With a cluster, its API server checks the merge, and `caveats` gets why the result may yet differ.
    pub async fn review<'a>(
        &self,
        write: Write<'_, 'a>,
        live: Option<&mut Live>,
        caveats: &mut Vec<String>,
    ) -> Result<Outcome<'a>> {
        let write = Write { autoscaler: self.autoscalers.of(write.observed), ..write };
        let outcome = retain::review(write, &self.settings, &self.policies);
        let Some(live) = live else { return Ok(outcome) };
        caveats.extend(live.caveats(write, &self.policies).await?);
        let Some(check) = &outcome.check else { return Ok(outcome) };
        match live.check(check, write.observed).await? {
            Ok(Checked::Inconclusive(_)) => {
                caveats.push("the merge is not checked, since your dry run of the stored object is refused too".into())
            }
            Ok(checked) => {
                return Ok(retain::review(Write { checked: Some(&checked), ..write }, &self.settings, &self.policies));
            }
            Err(NoVerdict::NoRight) => {
                caveats.push("the merge is not checked, since you may not try an update of the object".into())
            }
            Err(_) => caveats.push("the merge is not checked: the API server gave no verdict".into()),
        }
        Ok(outcome)
    }

    /// `stored` is an object as JSON.
    pub fn next_write(&self, stored: &str) -> Result<Versions> {
        let object = Object::parse(stored)?;
        ensure!(
            retain::is_synced(&object, &self.settings),
            "no syncer writes {}; name its manager with --syncer-manager, or give a manifest as --desired",
            object_name(&object)
        );
        let differences = retain::differences(&object, &self.settings, &self.policies, self.autoscalers.of(&object));
        Ok(inputs::from_stored(&object, &self.settings, &differences))
    }
}
