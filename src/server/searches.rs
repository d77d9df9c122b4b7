//! The checks that are under way or lately ended, so that a retry of a write finds its verdict.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::watch;
use tokio::time::Instant;

use crate::cluster::check::{Found, NoVerdict};
use crate::retain::validity::check::{Check, CheckId, Checked};

const MAX_SEARCHES: usize = 4096;
/// Karmada waits up to 1,000 s before a retry.
const MAX_AGE: Duration = Duration::from_mins(30);
/// How long a verdict holds once a review has had it. Admission policies change, and so would the verdict.
const REUSE_TIME: Duration = Duration::from_mins(1);
/// A write that comes this often for an unchanged object is being refused.
const ATTEMPTS_OF_A_REFUSED_WRITE: u32 = 3;
/// Within this time, a review with another `resourceVersion` is the same write again, after a status write got ahead.
const CONFLICT_RETRY_TIME: Duration = Duration::from_secs(5);

pub type Verdict = Result<Checked, NoVerdict>;
/// `None` while the search is under way.
pub type PendingVerdict = watch::Receiver<Option<Result<Found, NoVerdict>>>;

/// One review of a write.
#[derive(Clone, Default)]
pub struct Attempt {
    is_dry_run: bool,
    may_store_nothing: bool,
    /// These two are the stored object's.
    resource_version: String,
    synced_at: Option<Timestamp>,
}

impl Attempt {
    pub fn new(check: &Check, is_dry_run: bool, resource_version: &str) -> Self {
        let &Check { may_store_nothing, synced_at, .. } = check;
        Self { is_dry_run, may_store_nothing, resource_version: resource_version.into(), synced_at }
    }
}

/// Where a review has its verdict from.
#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    Own,
    /// An earlier review began the search, and this one saw it end.
    Joined,
    Ended,
}

#[derive(Default)]
pub struct Searches(HashMap<CheckId, Search>);

struct Search {
    progress: PendingVerdict,
    /// When it began, or the write last came.
    touched_at: Instant,
    first_used_at: Option<Instant>,
    /// By whether they were dry runs. A repeated `kubectl diff` must not make the real write give way.
    unchecked: HashMap<bool, Unchecked>,
}

/// How often a merge went out unchecked.
struct Unchecked {
    count: u32,
    last_at: Instant,
    last: Attempt,
}

impl Searches {
    /// `None` if the attempt needs a new search.
    pub fn find(&self, id: &CheckId, attempt: &Attempt, now: Instant) -> Option<PendingVerdict> {
        let search = self.0.get(id).filter(|search| now < search.touched_at + MAX_AGE)?;
        let is_current = match (&*search.progress.borrow(), search.first_used_at) {
            (None, _) => search.progress.has_changed().is_ok(),
            (Some(Err(_)), _) => false,
            (Some(Ok(_)), None) => true,
            // What refused the write may have been an outage, so values give way only to a verdict that is new.
            (Some(Ok(Found::AllRefused(_) | Found::Verdict(Checked::Inconclusive(_)))), _)
                if search.is_refused(attempt, now) =>
            {
                false
            }
            (Some(Ok(_)), Some(used_at)) => now < used_at + REUSE_TIME,
        };
        is_current.then(|| search.progress.clone())
    }

    pub fn insert(&mut self, id: CheckId, progress: PendingVerdict, now: Instant) {
        if self.0.len() >= MAX_SEARCHES {
            let mut times: Vec<_> = self.0.values().map(|search| search.touched_at).collect();
            let (_, median, _) = times.select_nth_unstable(MAX_SEARCHES / 2);
            self.0.retain(|_, search| search.touched_at > *median);
        }
        let earlier = self.0.remove(&id).filter(|search| now < search.touched_at + MAX_AGE);
        let unchecked = earlier.map(|search| search.unchecked).unwrap_or_default();
        self.0.insert(id, Search { progress, touched_at: now, first_used_at: None, unchecked });
    }

    /// For a verdict that a later dry run has shown to be out of date.
    pub fn forget(&mut self, id: &CheckId) {
        self.0.remove(id);
    }

    /// Notes that a review gets the verdict, and returns it as that review is to act on it.
    pub fn hand_out(&mut self, id: &CheckId, attempt: Attempt, found: Found, source: Source, now: Instant) -> Checked {
        // Only this review's own dry runs show that it is not an outage which has ended.
        let may_be_over = matches!(found, Found::AllRefused(_)) && source != Source::Own;
        let checked = Checked::from(found);
        let Some(search) = self.0.get_mut(id) else { return checked };
        search.touched_at = now;
        search.first_used_at.get_or_insert(now);
        let Checked::Inconclusive(losers) = &checked else { return checked };
        if search.is_refused(&attempt, now) && !losers.is_empty() && !may_be_over {
            return Checked::GiveWay(losers.clone());
        }
        let count = search.number_of(&attempt, now);
        let counted_at = search.unchecked.get(&attempt.is_dry_run).filter(|earlier| earlier.count == count);
        let last_at = counted_at.map_or(now, |earlier| earlier.last_at);
        search.unchecked.insert(attempt.is_dry_run, Unchecked { count, last_at, last: attempt });
        checked
    }
}

impl Search {
    /// A write that stores nothing leaves the object unchanged when it succeeds, too.
    fn is_refused(&self, attempt: &Attempt, now: Instant) -> bool {
        !attempt.may_store_nothing && self.number_of(attempt, now) >= ATTEMPTS_OF_A_REFUSED_WRITE
    }

    /// How often the syncer has sent the write, this time included. It starts anew after a sync has landed: a syncer
    /// that undoes the same local change again and again sends the same write for the same content.
    fn number_of(&self, attempt: &Attempt, now: Instant) -> u32 {
        let earlier = self.unchecked.get(&attempt.is_dry_run);
        earlier.filter(|earlier| earlier.last.synced_at == attempt.synced_at).map_or(1, |earlier| {
            let is_a_conflict = earlier.last.resource_version != attempt.resource_version
                && now < earlier.last_at + CONFLICT_RETRY_TIME;
            earlier.count.saturating_add((!is_a_conflict).into())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::object::Fingerprint;
    use crate::retain::validity::check::Losers;

    /// Plays the checker: returns what each attempt gets, and whether it took a new search.
    fn play(found: &Found, new: Source, attempts: impl Iterator<Item = (u64, Attempt)>) -> Vec<(Checked, bool)> {
        let (mut searches, id, start) = (Searches::default(), CheckId::default(), Instant::now());
        let review = |(second, attempt)| {
            let now = start + Duration::from_secs(second);
            let is_new = searches.find(&id, &attempt, now).is_none();
            if is_new {
                searches.insert(id.clone(), watch::channel(Some(Ok(found.clone()))).1, now);
            }
            let source = if is_new { new } else { Source::Ended };
            (searches.hand_out(&id, attempt, found.clone(), source, now), is_new)
        };
        attempts.map(review).collect()
    }

    fn attempts(checked: &Checked, attempts: &[(u64, &str, bool)]) -> Vec<(Checked, bool)> {
        let attempts = attempts.iter().map(|&(second, version, is_dry_run)| {
            (second, Attempt { is_dry_run, resource_version: version.into(), ..Attempt::default() })
        });
        play(&Found::Verdict(checked.clone()), Source::Own, attempts)
    }

    /// Whether values give way in any of six attempts.
    fn gives_way(found: &Found, new: Source, attempt: impl Fn(i64) -> Attempt) -> bool {
        let got = play(found, new, (0..6).map(|number| (0, attempt(number))));
        got.iter().any(|(checked, _)| matches!(checked, Checked::GiveWay(_)))
    }

    #[test]
    fn a_refusal_of_every_dry_run_counts_only_in_the_review_that_made_them() {
        let losers = Losers::from([(Fingerprint::EMPTY, None)]);
        for source in [Source::Own, Source::Joined, Source::Ended] {
            let gives_way = |found| gives_way(&found, source, |_| Attempt::default());
            assert_eq!(gives_way(Found::AllRefused(losers.clone())), source == Source::Own);
            assert!(gives_way(Found::Verdict(Checked::Inconclusive(losers.clone()))));
        }
    }

    #[test]
    fn a_write_that_may_have_succeeded_is_not_taken_for_a_refused_one() {
        let found = Found::AllRefused(Losers::from([(Fingerprint::EMPTY, None)]));
        let no_op = |_| Attempt { may_store_nothing: true, ..Attempt::default() };
        let landed = |second| Attempt { synced_at: Timestamp::from_second(second).ok(), ..Attempt::default() };
        assert!(!gives_way(&found, Source::Own, no_op));
        assert!(!gives_way(&found, Source::Own, landed));
    }

    #[test]
    fn an_unchecked_write_gives_way_when_it_comes_a_third_time_and_a_new_search_agrees() {
        let losers = Losers::from([(Fingerprint::EMPTY, None)]);
        for (story, third_gives_way) in [
            ([(0, "1", false), (0, "1", false), (0, "1", false)], true),
            ([(0, "1", true), (600, "1", true), (1200, "1", true)], true),
            // A controller writes the status all the time, and the syncer retries slowly.
            ([(0, "1", false), (10, "2", false), (20, "3", false)], true),
            // The API server reviews one write again after each status write.
            ([(0, "1", false), (0, "2", false), (1, "3", false)], false),
            ([(0, "1", true), (0, "1", true), (0, "1", false)], false),
            ([(0, "1", false), (1, "1", false), (2000, "1", false)], false),
        ] {
            let got = attempts(&Checked::Inconclusive(losers.clone()), &story);
            let gave_way: Vec<_> = got.iter().map(|one| *one == (Checked::GiveWay(losers.clone()), true)).collect();
            assert_eq!(gave_way, [false, false, third_gives_way], "{story:?}");
            assert!(third_gives_way || matches!(got[2].0, Checked::Inconclusive(_)));
        }
    }

    #[test]
    fn a_verdict_is_reused_for_a_minute() {
        let got = attempts(&Checked::Valid, &[(0, "1", true), (1, "2", false), (59, "3", false), (61, "3", false)]);
        assert_eq!(Vec::from_iter(got.iter().map(|(_, is_new)| *is_new)), [true, false, false, true]);
    }

    #[test]
    fn a_search_that_nobody_waited_for_is_found_until_it_is_too_old() {
        let (mut searches, id, now) = (Searches::default(), CheckId::default(), Instant::now());
        let attempt = Attempt::default();
        let (verdict, progress) = watch::channel(None);
        searches.insert(id.clone(), progress, now);
        assert!(searches.find(&id, &attempt, now).is_some());
        verdict.send_replace(Some(Ok(Found::Verdict(Checked::Valid))));
        assert!(searches.find(&id, &attempt, now + Duration::from_secs(1001)).is_some());
        assert!(searches.find(&id, &attempt, now + MAX_AGE).is_none());
        verdict.send_replace(Some(Err(NoVerdict::NoRight)));
        assert!(searches.find(&id, &attempt, now).is_none());
    }
}
