//! The local changes in an object, found by merging the hub's last manifest into it once more.

use super::Merge;
use super::draft::Kept;
use crate::object::Json;
use crate::retain::baseline::Baseline;
use crate::retain::baseline::coverage::Coverage;
use crate::retain::evidence::Evidence;
use crate::retain::manifest::Manifest;
use crate::retain::rule::Named;
use crate::retain::rule::decide::Origin;
use crate::retain::rule::guard;
use crate::retain::rule::settings::Baselines;

/// What `rules` would keep in `body` if the hub sent `baseline` again.
pub fn local_changes<'a>(
    baseline: &Baseline<'a>,
    rules: &[Named<'_>],
    body: &Json<'a>,
    evidence: &Evidence<'_, 'a>,
) -> Vec<Kept<'a>> {
    let (facts, manifest, observed) = (&evidence.facts, &Manifest::default(), guard::content_of(body));
    let merge = Merge {
        facts,
        manifest,
        observed,
        baseline: Some(baseline),
        coverage: Coverage::of_everything(),
        enforced: Vec::from_iter(rules.iter().map(|named| named.rule)),
        baselines: Baselines::Off,
    };
    let selected = evidence.context.effort.spend_on(|budget| merge.select(rules.iter().cloned(), budget));
    let mut kept = merge.run(&selected.unwrap_or_default(), &baseline.hub).findings.kept;
    let origin = |kept: &Kept<'a>| {
        kept.origin.unwrap_or_else(|| facts.origin_of_change(&kept.path, kept.value.as_ref(), kept.written.is_some()))
    };
    kept.retain(|kept| origin(kept) != Origin::Unowned);
    kept
}
