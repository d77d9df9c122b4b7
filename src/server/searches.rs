//! The checks that are under way or lately ended, so that a retry of a write finds its verdict.

use std::collections::HashMap;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::Instant;

use crate::cluster::check::NoVerdict;
use crate::retain::validity::check::{CheckId, Checked};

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
pub type PendingVerdict = watch::Receiver<Option<Verdict>>;

/// One review of a write.
#[derive(Clone)]
pub struct Attempt {
    pub is_dry_run: bool,
    /// Of the stored object.
    pub resource_version: String,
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
    resource_version: String,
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
            (Some(Ok(Checked::Inconclusive(_))), _) if search.is_refused(attempt, now) => false,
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

    /// Notes that a review gets the verdict, and returns it as that review is to act on it.
    pub fn hand_out(&mut self, id: &CheckId, attempt: Attempt, checked: Checked, now: Instant) -> Checked {
        let Some(search) = self.0.get_mut(id) else { return checked };
        search.touched_at = now;
        search.first_used_at.get_or_insert(now);
        let Checked::Inconclusive(losers) = &checked else { return checked };
        if search.is_refused(&attempt, now) && !losers.is_empty() {
            return Checked::GiveWay(losers.clone());
        }
        let count = search.number_of(&attempt, now);
        let Attempt { is_dry_run, resource_version } = attempt;
        let counted_at = search.unchecked.get(&is_dry_run).filter(|earlier| earlier.count == count);
        let last_at = counted_at.map_or(now, |earlier| earlier.last_at);
        search.unchecked.insert(is_dry_run, Unchecked { count, last_at, resource_version });
        checked
    }
}

impl Search {
    fn is_refused(&self, attempt: &Attempt, now: Instant) -> bool {
        self.number_of(attempt, now) >= ATTEMPTS_OF_A_REFUSED_WRITE
    }

    /// How often the syncer has sent the write, this time included.
    fn number_of(&self, attempt: &Attempt, now: Instant) -> u32 {
        self.unchecked.get(&attempt.is_dry_run).map_or(1, |earlier| {
            let is_a_conflict =
                earlier.resource_version != attempt.resource_version && now < earlier.last_at + CONFLICT_RETRY_TIME;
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
    fn attempts(found: &Checked, attempts: &[(u64, &str, bool)]) -> Vec<(Checked, bool)> {
        let (mut searches, id, start) = (Searches::default(), CheckId::default(), Instant::now());
        let mut review = |&(second, version, is_dry_run): &(u64, &str, bool)| {
            let (now, attempt) =
                (start + Duration::from_secs(second), Attempt { is_dry_run, resource_version: version.into() });
            let is_new = searches.find(&id, &attempt, now).is_none();
            if is_new {
                searches.insert(id.clone(), watch::channel(Some(Ok(found.clone()))).1, now);
            }
            (searches.hand_out(&id, attempt, found.clone(), now), is_new)
        };
        attempts.iter().map(&mut review).collect()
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
        let attempt = Attempt { is_dry_run: false, resource_version: "1".into() };
        let (verdict, progress) = watch::channel(None);
        searches.insert(id.clone(), progress, now);
        assert!(searches.find(&id, &attempt, now).is_some());
        verdict.send_replace(Some(Ok(Checked::Valid)));
        assert!(searches.find(&id, &attempt, now + Duration::from_secs(1001)).is_some());
        assert!(searches.find(&id, &attempt, now + MAX_AGE).is_none());
        verdict.send_replace(Some(Err(NoVerdict::NoRight)));
        assert!(searches.find(&id, &attempt, now).is_none());
    }
}
