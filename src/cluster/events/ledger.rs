//! What has happened, which Event is to be written next, and which gives way when there are too many.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::ObjectReference;

use crate::telemetry::event::{ObjectEvent, REVERTS_IN_A_FIGHT};

const MAX_SERIES: usize = 1024;
const REPEAT_INTERVAL: Duration = Duration::from_secs(10);
/// A series that has been quiet for this long starts afresh.
const MEMORY: Duration = Duration::from_secs(600);

/// One event to one object.
#[derive(PartialEq, Eq, Hash)]
pub struct Topic {
    uid: Option<String>,
    event: ObjectEvent,
}

/// The repeats of one topic, which share one Event.
struct Series {
    object: ObjectReference,
    count: u32,
    last_occasion: Option<String>,
    last_seen: Instant,
    /// Its Event is not written again before this.
    next_write: Instant,
    /// Whether it is in one of the ledger's queues. If not, its Event is up to date.
    is_queued: bool,
    event_name: Option<String>,
}

/// An Event to write now.
pub struct Due {
    topic: Arc<Topic>,
    pub object: ObjectReference,
    pub count: u32,
    pub event_name: Option<String>,
}

impl Due {
    pub fn event(&self) -> &ObjectEvent {
        &self.topic.event
    }
}

#[derive(Default)]
pub struct Ledger {
    series: HashMap<Arc<Topic>, Series>,
    /// The two queues of topics whose Event is yet to be written, oldest first.
    warnings: VecDeque<Arc<Topic>>,
    routine: VecDeque<Arc<Topic>>,
}

impl Ledger {
    /// Returns the topic that there was no room for, if any. That is a warning only if nothing else is waiting.
    pub fn note(
        &mut self,
        object: ObjectReference,
        event: ObjectEvent,
        occasion: String,
        now: Instant,
    ) -> Option<Arc<Topic>> {
        let topic = Arc::new(Topic { uid: object.uid.clone(), event });
        let mut dropped = None;
        if !self.series.contains_key(&topic) && !self.make_room() {
            dropped = if topic.event.is_warning() { self.routine.pop_back() } else { None };
            let Some(displaced) = &dropped else { return Some(topic) };
            self.series.remove(displaced);
        }
        self.count(topic, object, occasion, now);
        dropped
    }

    /// A warning goes before any routine news.
    pub fn take_due(&mut self, now: Instant) -> Option<Due> {
        let is_due = |topic: &Arc<Topic>| self.series.get(topic).is_some_and(|series| series.next_write <= now);
        let mut queues = [&mut self.warnings, &mut self.routine].into_iter();
        let topic = queues.find_map(|queue| queue.remove(queue.iter().position(is_due)?))?;
        let series = self.series.get_mut(&topic)?;
        series.is_queued = false;
        series.next_write = now + REPEAT_INTERVAL;
        Some(Due { topic, object: series.object.clone(), count: series.count, event_name: series.event_name.clone() })
    }

    pub fn remember_event(&mut self, written: &Due, name: String) {
        if let Some(series) = self.series.get_mut(&written.topic) {
            series.event_name = Some(name);
        }
    }

    /// Whether another series fits. A full ledger forgets those whose Event is up to date.
    fn make_room(&mut self) -> bool {
        let queued = self.warnings.len() + self.routine.len();
        if self.series.len() >= MAX_SERIES && queued < self.series.len() {
            self.series.retain(|_, series| series.is_queued);
        }
        self.series.len() < MAX_SERIES
    }

    fn count(&mut self, topic: Arc<Topic>, object: ObjectReference, occasion: String, now: Instant) {
        let series = self.series.entry(topic.clone()).or_insert(Series {
            object,
            count: 0,
            last_occasion: None,
            last_seen: now,
            next_write: now,
            is_queued: false,
            event_name: None,
        });
        if !series.is_queued && now - series.last_seen > MEMORY {
            series.count = 0;
            series.last_occasion = None;
            series.event_name = None;
        }
        let is_warning = topic.event.is_warning();
        // The API server may review one write several times.
        if is_warning && series.last_occasion.as_ref() == Some(&occasion) {
            return;
        }
        series.count = series.count.saturating_add(1);
        series.last_occasion = Some(occasion);
        series.last_seen = now;
        // The message changes at this count, which is worth telling at once.
        if is_warning && series.count == REVERTS_IN_A_FIGHT {
            series.next_write = now;
        }
        if !series.is_queued {
            series.is_queued = true;
            let queue = if is_warning { &mut self.warnings } else { &mut self.routine };
            queue.push_back(topic);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn object(number: usize) -> ObjectReference {
        ObjectReference { uid: Some(number.to_string()), ..ObjectReference::default() }
    }

    /// Notes the event for so many objects, and returns the reasons of what was dropped.
    fn flood(ledger: &mut Ledger, event: &ObjectEvent, objects: std::ops::Range<usize>) -> Vec<&'static str> {
        let note = |number| ledger.note(object(number), event.clone(), "1".into(), Instant::now());
        objects.filter_map(note).map(|dropped| dropped.event.reason()).collect()
    }

    fn reasons_sent(ledger: &mut Ledger) -> Vec<&'static str> {
        std::iter::from_fn(|| ledger.take_due(Instant::now())).map(|due| due.event().reason()).collect()
    }

    #[test]
    fn repeats_share_one_event_that_is_updated_now_and_then() {
        let mut ledger = Ledger::default();
        let now = Instant::now();
        ledger.note(object(0), ObjectEvent::example_of_routine(), "1".into(), now);
        let first = ledger.take_due(now).unwrap();
        ledger.remember_event(&first, "event".into());
        for _ in 0..99 {
            ledger.note(object(0), ObjectEvent::example_of_routine(), "1".into(), now);
        }
        assert!(ledger.take_due(now).is_none());
        let second = ledger.take_due(now + REPEAT_INTERVAL).unwrap();
        assert_eq!((first.count, second.count, second.event_name.as_deref()), (1, 100, Some("event")));

        let much_later = now + MEMORY * 2;
        ledger.note(object(0), ObjectEvent::example_of_routine(), "1".into(), much_later);
        let afresh = ledger.take_due(much_later).unwrap();
        assert_eq!((afresh.count, afresh.event_name), (1, None));
    }

    #[test]
    fn retries_of_one_write_count_once_and_a_fight_is_told_at_once() {
        let mut ledger = Ledger::default();
        let now = Instant::now();
        let mut count_after = |occasions: &[&str]| {
            for &occasion in occasions {
                ledger.note(object(0), ObjectEvent::example_of_a_revert(), occasion.into(), now);
            }
            ledger.take_due(now).unwrap().count
        };
        assert_eq!(count_after(&["1", "1", "1"]), 1);
        assert_eq!(count_after(&["3", "5"]), REVERTS_IN_A_FIGHT);
    }

    #[test]
    fn under_pressure_no_warning_is_dropped_while_a_retained_event_waits() {
        let routine = ObjectEvent::example_of_routine();
        let warning = ObjectEvent::example_of_a_revert();
        let mut ledger = Ledger::default();
        assert!(flood(&mut ledger, &warning, 0..10).is_empty());
        assert_eq!(flood(&mut ledger, &routine, 0..MAX_SERIES), ["Retained"; 10]);
        assert_eq!(flood(&mut ledger, &warning, 10..MAX_SERIES), ["Retained"; MAX_SERIES - 10]);
        assert_eq!(flood(&mut ledger, &routine, 0..1), ["Retained"]);
        assert_eq!(flood(&mut ledger, &warning, MAX_SERIES..MAX_SERIES + 1), ["Reverted"]);
        assert_eq!(reasons_sent(&mut ledger), ["Reverted"; MAX_SERIES]);

        assert!(flood(&mut ledger, &routine, 0..2).is_empty());
        assert!(flood(&mut ledger, &warning, 0..1).is_empty());
        assert_eq!(reasons_sent(&mut ledger), ["Reverted", "Retained", "Retained"]);
    }
}
