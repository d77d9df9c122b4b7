//! Finds out whether a refusal is about the merge, and then the fewest kept values that must give way. It does so by
//! dry runs, because the causes in a refusal are too vague to tell.

use std::collections::BTreeSet;

use crate::object::Fingerprint;
use crate::retain::validity::check::{Check, Checked, Losers};

/// Up to this many suspects are also tried alone and in twos.
const MAX_SUSPECTS: usize = 8;
const UNPROCESSABLE: u16 = 422;
const FIRST_SERVER_ERROR: u16 = 500;

/// The API server's answer to a dry run that did not pass.
#[derive(Clone, Debug, PartialEq)]
pub struct DryRunRefusal {
    pub code: u16,
    /// It has no value in it.
    pub reason: Option<String>,
}

/// What a search has shown.
#[derive(Clone, Debug, PartialEq)]
pub enum Found {
    Verdict(Checked),
    /// No dry run passed, so these are all the kept values. A policy against our account looks like this, and so does
    /// an outage of a validating webhook.
    AllRefused(Losers),
}

impl From<Found> for Checked {
    fn from(found: Found) -> Self {
        match found {
            Found::Verdict(checked) => checked,
            Found::AllRefused(losers) => Self::Inconclusive(losers),
        }
    }
}

/// `dry_run` tries an update to this text, and gives its refusal, if any. Its first error ends the search.
pub async fn search<E, F>(check: &Check, dry_run: impl Fn(String) -> F) -> Result<Found, E>
where
    F: Future<Output = Result<Option<DryRunRefusal>, E>>,
{
    loop {
        if let Some(found) = search_once(check, &dry_run).await? {
            return Ok(found);
        }
    }
}

/// `None` if the answers contradict each other, as when an outage begins or ends halfway.
async fn search_once<E, F>(check: &Check, dry_run: &impl Fn(String) -> F) -> Result<Option<Found>, E>
where
    F: Future<Output = Result<Option<DryRunRefusal>, E>>,
{
    let verdict = |checked| Ok(Some(Found::Verdict(checked)));
    if dry_run(check.merged.clone()).await?.is_none() {
        return verdict(Checked::Valid);
    }
    let mut units = Vec::new();
    let hub_manifest = check.undone(|unit| {
        units.push(unit);
        true
    });
    let of_stored = dry_run(check.stored.clone()).await?;
    let of_manifest = dry_run(hub_manifest).await?;
    // The second try comes last, so that an outage which has ended meanwhile is not held against a value.
    let Some(refusal) = dry_run(check.merged.clone()).await? else { return verdict(Checked::Valid) };

    // Validation comes before the admission that refuses our account, so a 422 that only the merge gets is its own.
    let is_invalid = |refusal: &DryRunRefusal| refusal.code == UNPROCESSABLE;
    let only_422_counts = is_invalid(&refusal)
        && [&of_stored, &of_manifest].iter().all(|one| one.as_ref().is_some_and(|one| !is_invalid(one)));
    let losers = units.iter().map(|&unit| (unit, refusal.reason.clone())).collect();
    let mut search = Bisection { check, dry_run, only_422_counts, losers, latest: None };
    match (of_stored, of_manifest) {
        _ if only_422_counts => search.fewest(units, Checked::GiveWay).await,
        (None, None) => search.fewest(units, Checked::GiveWay).await,
        // The manifest may need one kept value, such as a volume's size, and fail for another.
        (None, Some(_)) => match search.only_culprit().await? {
            Some(culprit) => search.if_still_refused(Checked::GiveWay(culprit)).await,
            None => verdict(Checked::ManifestRefused),
        },
        // Flux with `force` deletes the object at a 422, so such a merge must not go out unchecked.
        (Some(_), None) if is_invalid(&refusal) => search.fewest(units, Checked::GiveWay).await,
        (Some(_), None) => search.fewest(units, Checked::Inconclusive).await,
        // A webhook that is down and fails closed refuses the syncer whatever gives way.
        (Some(_), Some(_)) if refusal.code >= FIRST_SERVER_ERROR => verdict(Checked::Inconclusive(Losers::new())),
        (Some(_), Some(_)) => Ok(Some(Found::AllRefused(search.losers))),
    }
}

struct Bisection<'s, D> {
    check: &'s Check,
    dry_run: D,
    only_422_counts: bool,
    /// The merge without these is the last one that passed.
    losers: Losers,
    /// What the latest dry run left out, and its answer.
    latest: Option<(BTreeSet<Fingerprint>, Option<DryRunRefusal>)>,
}

impl<E, F, D> Bisection<'_, D>
where
    D: Fn(String) -> F,
    F: Future<Output = Result<Option<DryRunRefusal>, E>>,
{
    /// Starts from the hub's manifest and puts kept values back. `units` are in the object's order.
    async fn fewest(mut self, mut units: Vec<Fingerprint>, verdict: fn(Losers) -> Checked) -> Result<Option<Found>, E> {
        let mut seen = BTreeSet::new();
        units.retain(|&unit| seen.insert(unit));
        if units.len() <= 1 {
            return Ok(Some(Found::Verdict(verdict(self.losers))));
        }
        self.bisect(&units).await?;
        // A refusal counts only if it comes twice, with a pass in between. An outage that began meanwhile has none.
        if self.refusal_without(&BTreeSet::from_iter(self.suspects())).await?.is_some() {
            return Ok(None);
        }
        self.retry_suspects().await?;
        if self.losers.is_empty() {
            return Ok(None);
        }
        self.if_still_refused(verdict(self.losers.clone())).await
    }

    /// A search may take minutes, and what refused the merge may have ended by then.
    async fn if_still_refused(&mut self, checked: Checked) -> Result<Option<Found>, E> {
        let refusal = self.try_without(&BTreeSet::new()).await?;
        Ok(Some(Found::Verdict(refusal.map_or(Checked::Valid, |_| checked))))
    }

    async fn retry_suspects(&mut self) -> Result<(), E> {
        // A mount is refused until its volume is back.
        for unit in self.suspects() {
            self.put_back(&[unit]).await?;
        }
        if let Some(culprit) = self.only_culprit().await? {
            self.losers = culprit;
        }
        // Some values are valid only beside each other, such as a minimum and a maximum that were both raised.
        let suspects = Some(self.suspects()).filter(|all| (3..=MAX_SUSPECTS).contains(&all.len())).unwrap_or_default();
        for (position, &one) in suspects.iter().enumerate() {
            for &other in suspects.iter().skip(position + 1) {
                if self.losers.contains_key(&one) && self.losers.contains_key(&other) {
                    self.put_back(&[one, other]).await?;
                }
            }
        }
        Ok(())
    }

    /// Finds one refused unit after the other, each by halving. The more it has found, the smaller its groups get.
    async fn bisect(&mut self, units: &[Fingerprint]) -> Result<(), E> {
        let (mut rest, mut found) = (units, 0);
        while !rest.is_empty() {
            let (mut group, _) = rest.split_at(rest.len().min(units.len().div_ceil(found + 1)));
            // The first group is the whole merge, which is known to be refused.
            if found == 0 || !self.put_back(group).await? {
                while group.len() > 1 {
                    let (first, second) = group.split_at(group.len() / 2);
                    if self.put_back(first).await? {
                        (group, rest) = (second, rest.split_at(first.len()).1);
                    } else {
                        group = first;
                    }
                }
                found += 1;
            }
            rest = rest.split_at(group.len()).1;
        }
        Ok(())
    }

    /// The suspect without which all the others pass.
    async fn only_culprit(&mut self) -> Result<Option<Losers>, E> {
        if !(2..=MAX_SUSPECTS).contains(&self.losers.len()) {
            return Ok(None);
        }
        for (suspect, reason) in self.losers.clone() {
            if self.refusal_without(&BTreeSet::from([suspect])).await?.is_none() {
                return Ok(Some(Losers::from([(suspect, reason)])));
            }
        }
        Ok(None)
    }

    /// Returns whether the units pass beside those that are back already. If so, they stay.
    async fn put_back(&mut self, units: &[Fingerprint]) -> Result<bool, E> {
        let mut rest = BTreeSet::from_iter(self.suspects());
        rest.retain({
            let units = BTreeSet::from_iter(units);
            move |unit| !units.contains(unit)
        });
        let refusal = self.refusal_without(&rest).await?;
        match (&refusal, units) {
            (None, _) => self.losers.retain(|unit, _| rest.contains(unit)),
            (Some(refusal), [only]) => self.losers.extend([(*only, refusal.reason.clone())]),
            (Some(_), _) => {}
        }
        Ok(refusal.is_none())
    }

    async fn refusal_without(&mut self, losers: &BTreeSet<Fingerprint>) -> Result<Option<DryRunRefusal>, E> {
        Ok(self.try_without(losers).await?.filter(|refusal| refusal.code == UNPROCESSABLE || !self.only_422_counts))
    }

    /// The same dry run is not made twice in a row.
    async fn try_without(&mut self, losers: &BTreeSet<Fingerprint>) -> Result<Option<DryRunRefusal>, E> {
        if let Some((_, answer)) = self.latest.as_ref().filter(|(left_out, _)| left_out == losers) {
            return Ok(answer.clone());
        }
        let answer = (self.dry_run)(self.check.undone(|unit| losers.contains(&unit))).await?;
        self.latest = Some((losers.clone(), answer.clone()));
        Ok(answer)
    }

    fn suspects(&self) -> Vec<Fingerprint> {
        self.losers.keys().copied().collect()
    }
}
