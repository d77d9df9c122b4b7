//! Reviews a write as the webhook would, with the API server's check if there is a cluster.

use anyhow::{Result, ensure};

use super::inputs::{self, ObjectTexts};
use super::live::Live;
use crate::cli::installation::{Rules, Setup};
use crate::cluster::autoscalers::Autoscalers;
use crate::cluster::check::NoVerdict;
use crate::drift::differences::differences;
use crate::object::Object;
use crate::retain::review::outcome::Outcome;
use crate::retain::review::sync::{SyncOptions, review_sync};
use crate::retain::rule::policy::Policies;
use crate::retain::validity::check::{Checked, Validity};
use crate::retain::write::Write;
use crate::telemetry::report::object_name;

impl Rules {
    pub fn for_showing(setup: Setup, autoscalers: Autoscalers) -> Self {
        Self {
            settings: setup.rules.settings_for_showing(),
            policies: Policies::new(setup.policies),
            has_all_policies: setup.has_all_policies,
            autoscalers,
            baseline_key: None,
        }
    }

    /// With a cluster, its API server checks the merge, and `caveats` gets why the result may yet differ.
    pub async fn review<'a>(
        &self,
        write: Write<'_, 'a>,
        previous: Option<&Object<'a>>,
        live: Option<&mut Live>,
        caveats: &mut Vec<String>,
    ) -> Result<Outcome<'a>> {
        let context = self.context_for(write.observed);
        let outcome = review_sync(write, context, SyncOptions { previous, checked: None });
        let Some(live) = live else { return Ok(outcome) };
        caveats.extend(live.caveats(write, &self.policies).await?);
        let Validity::ToCheck(check) = &outcome.validity else { return Ok(outcome) };
        match live.check(check, write.observed).await? {
            Ok(Checked::Inconclusive(_)) => {
                caveats.push("the merge is not checked, since your dry run of the stored object is refused too".into())
            }
            Ok(checked) => {
                return Ok(review_sync(write, context, SyncOptions { previous, checked: Some(&checked) }));
            }
            Err(NoVerdict::NoRight) => {
                caveats.push("the merge is not checked, since you may not try an update of the object".into())
            }
            Err(_) => caveats.push("the merge is not checked: the API server gave no verdict".into()),
        }
        Ok(outcome)
    }

    /// `stored` is an object as JSON.
    pub fn next_write(&self, stored: &str) -> Result<ObjectTexts> {
        let object = Object::parse(stored)?;
        let stored = self.stored(&object);
        ensure!(
            stored.is_synced(),
            "no syncer writes {}; name its manager with --syncer-manager, or give a manifest as --desired",
            object_name(&object)
        );
        Ok(inputs::from_stored(&stored, &differences(&stored), self.has_all_policies))
    }
}
