//! Which of the chosen objects a release is about: those that a syncer writes, and those whose hold it ends.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, bail, ensure};

use super::cluster::InCluster;
use crate::cli::chooser::Chosen;
use crate::cluster::kinds::Kind;
use crate::cluster::request::{self, ApiError, if_allowed};
use crate::object::Object;
use crate::policy::{ObjectId, RetentionHold};
use crate::retain::write::karmada;
use crate::telemetry::report::object_name;

pub struct Candidate {
    pub kind: Kind,
    /// As JSON. A hold can outlive its object, and someone who may end it need not have a right to the object.
    pub text: Result<Option<String>, ApiError>,
    pub holds: Vec<RetentionHold>,
}

impl InCluster<'_> {
    pub(super) async fn candidates(
        &self,
        all: &[Chosen<'_>],
        namespace: &str,
    ) -> Result<BTreeMap<ObjectId, Candidate>> {
        let listed = if_allowed(request::list(self.holds()).await)?;
        if listed.is_none() {
            self.note("you may not list RetentionHolds, so any hold stays");
        }
        let mut holds = HashMap::<_, Vec<_>>::new();
        listed.into_iter().flatten().for_each(|hold| holds.entry(hold.target()).or_default().push(hold));

        let mut candidates = BTreeMap::new();
        for chosen @ Chosen { kind, name, .. } in all {
            let mut texts = BTreeMap::new();
            if let Some(name) = name {
                texts.insert(chosen.id(namespace, name), kind.get_json(&self.client, namespace, name).await);
            } else {
                texts.extend(holds.keys().filter(|id| chosen.surely_takes(id)).map(|id| (id.clone(), Ok(None))));
                for text in chosen.read(&self.client, namespace).await? {
                    texts.insert(ObjectId::of(&Object::parse(&text)?), Ok(Some(text)));
                }
            }
            for (id, text) in texts {
                let holds = holds.remove(&id).unwrap_or_default();
                let ends_a_hold = !holds.is_empty() && self.options.takes_everything();
                // Few objects are placed in every member, and a selector also matches objects that were made here.
                let must_be_there = name.is_some() && self.member.is_none();
                let is_a_candidate = match &text {
                    Err(error) if !(error.is_forbidden() && ends_a_hold) => bail!(error.clone()),
                    _ if ends_a_hold => true,
                    Ok(Some(text)) => {
                        let object = Object::parse(text)?;
                        let (is_synced, name) = (self.rules.stored(&object).is_synced(), object_name(&object));
                        ensure!(
                            is_synced || !must_be_there,
                            "no syncer writes {name}; if one does, name it with --syncer-manager"
                        );
                        is_synced && (must_be_there || !karmada::is_own_object(&object))
                    }
                    _ if must_be_there => bail!(kind.no_such(namespace, &id.name)),
                    _ => false,
                };
                candidates.extend(is_a_candidate.then_some((id, Candidate { kind: kind.clone(), text, holds })));
            }
        }
        Ok(candidates)
    }
}
