//! A RetentionHold's status, and the Events that announce its end.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use kube::api::ObjectMeta;
use kube::{Api, ResourceExt};
use serde_json::json;

use super::{AUDITING, Context, ReadyCondition, Subject, write};
use crate::cluster::events::Recorder;
use crate::cluster::holds::Checked;
use crate::cluster::request::ApiError;
use crate::object::{Json, Object};
use crate::policy::{Hold, HoldStatus, HoldStore, HoldTarget};
use crate::retain::rule::policy::Target;
use crate::telemetry::event::ObjectEvent;

const NOTICE: SignedDuration = SignedDuration::from_mins(10);
const IN_FORCE: &str = "InForce";
const EXPIRED: &str = "Expired";

/// What it takes to tell a held object that its hold ends.
#[derive(Clone)]
pub struct Endings {
    pub holds: Arc<HoldStore>,
    pub events: Option<Recorder>,
}

impl Subject for Checked {
    fn metadata(&self) -> &ObjectMeta {
        &self.stored.metadata
    }

    fn changes_at(&self) -> Option<Timestamp> {
        let until = self.hold.as_ref().ok()?.until;
        Some(until.checked_sub(NOTICE).ok().filter(|notice| *notice > Timestamp::now()).unwrap_or(until))
    }

    async fn update_status(&self, context: &mut Context) -> Result<(), ApiError> {
        let verdict = judge(self, context).await;
        let reason = verdict.reason;
        let conditions = verdict.into_conditions(self.metadata(), self.stored.conditions());
        if conditions == self.stored.conditions() {
            return Ok(());
        }
        let holds = Api::namespaced(context.client.clone(), &self.stored.namespace().unwrap_or_default());
        // Only one replica's write succeeds, so only one sends the Event.
        write(holds, &*self.stored, HoldStatus { conditions, stopped: None }).await?;
        if let Ok(hold) = &self.hold {
            let was_in_force = self.stored.conditions().iter().any(|one| one.reason == IN_FORCE);
            let (name, until) = (hold.name.clone(), format!("{:.0}", hold.until));
            match reason {
                IN_FORCE if ends_soon(hold) => {
                    context.endings.tell(self, hold, ObjectEvent::HoldExpiring { hold: name, until })
                }
                EXPIRED if was_in_force => {
                    context.endings.tell(self, hold, ObjectEvent::HoldExpired { hold: name, until })
                }
                _ => {}
            }
        }
        Ok(())
    }
}

impl Endings {
    fn tell(&self, checked: &Checked, hold: &Hold, event: ObjectEvent) {
        let is_outlasted = self.holds.last_on(&hold.target).is_some_and(|last| last.until > hold.until);
        let Some(events) = self.events.as_ref().filter(|_| !is_outlasted) else { return };
        let HoldTarget { api_version, kind, name, uid } = &checked.stored.spec.target;
        let metadata = json!({"namespace": hold.target.namespace, "name": name, "uid": uid});
        let target = json!({"apiVersion": api_version, "kind": kind, "metadata": metadata});
        events.offer(&Object::new(&Json::from_value(&target)), event, "");
    }
}

fn ends_soon(hold: &Hold) -> bool {
    Timestamp::now().duration_until(hold.until) <= NOTICE
}

async fn judge(checked: &Checked, context: &mut Context) -> ReadyCondition {
    let hold = match &checked.hold {
        Ok(hold) => hold,
        Err(problem) => return ReadyCondition::not_ready("Invalid", format!("The hold is ignored: {problem}.")),
    };
    let until = hold.until;
    if until <= Timestamp::now() {
        return ReadyCondition::not_ready(EXPIRED, format!("The hold ended at {until}."));
    }
    let target = Target { api_version: hold.api_version.clone(), kind: hold.target.kind.clone() };
    match context.registered.gap_for_hold(target, &hold.target.namespace, &mut context.kinds).await {
        Some(gap) => gap.into(),
        None if context.audit => {
            ReadyCondition::ready(AUDITING, "The webhook is in audit mode, so it stops no write.".into())
        }
        None if ends_soon(hold) => {
            ReadyCondition::ready(IN_FORCE, format!("The hold is in force, and ends soon, at {until}."))
        }
        None => ReadyCondition::ready(IN_FORCE, format!("The hold is in force until {until}.")),
    }
}
