//! The rules that need no configuration. They go by an object's shape, not by its kind.

mod empty_structs;
mod reload_markers;
mod replicas;
mod restart_stamps;
mod revision;

pub use replicas::Autoscaler;

use super::merge::Draft;
use super::ownership::Ownership;
use super::{Rule, Write};

const TEMPLATE: &[&str] = &["spec", "template"];
const POD: &[&str] = &["spec", "template", "spec"];
const POD_ANNOTATIONS: &[&str] = &["spec", "template", "metadata", "annotations"];
const CONTAINER_LISTS: [&str; 2] = ["containers", "initContainers"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Builtin {
    RestartStamps,
    ReloadMarkers,
    Replicas,
    Revision,
    EmptyStructs,
}

impl Builtin {
    pub const ALL: [Self; 5] =
        [Self::RestartStamps, Self::ReloadMarkers, Self::Replicas, Self::Revision, Self::EmptyStructs];

    pub fn name(self) -> &'static str {
        match self {
            Self::RestartStamps => "restart-stamps",
            Self::ReloadMarkers => "reload-markers",
            Self::Replicas => "replicas",
            Self::Revision => "revision",
            Self::EmptyStructs => "empty-structs",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|rule| rule.name() == name)
    }

    pub(super) fn apply<'a>(self, draft: &mut Draft<'a>, write: Write<'_, 'a>, ownership: &Ownership<'_, 'a>) {
        let observed = &write.observed.body;
        // A template that the write removed must not come back for the sake of an annotation.
        let has_template = draft.body.at(TEMPLATE).is_some_and(|template| template.is_map());
        let mut run =
            |rules: &[Rule]| rules.iter().for_each(|rule| _ = draft.apply(self.name(), rule, observed, ownership));
        match self {
            Self::RestartStamps => {
                if has_template {
                    run(&*restart_stamps::IN_TEMPLATE);
                }
                run(&*restart_stamps::IN_SPEC);
            }
            Self::ReloadMarkers if has_template => run(&*reload_markers::RULES),
            Self::ReloadMarkers => {}
            Self::Replicas => match replicas::rules(write, ownership) {
                Ok(rules) => run(rules),
                Err(why) => draft.pass(self.name(), "spec.replicas", why),
            },
            Self::Revision => run(&*revision::RULES),
            Self::EmptyStructs => {
                if let Some(template) = empty_structs::template(&draft.body, observed) {
                    draft.replace(self.name(), draft.body.with(TEMPLATE, Some(template)));
                }
            }
        }
    }
}
