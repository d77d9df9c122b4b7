//! Finds the fewest kept values that must give way. It tries, because the causes of a refusal are too vague to tell.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Check, Checked};

/// Up to this many suspects, each is tried as the only one to give way.
const MAX_SUSPECTS: usize = 8;

/// The API server's answer to a dry run.
#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Valid,
    /// With its reason, which has no value in it.
    Invalid(String),
}

/// The units that give way, by number, each with the reason.
type Losers = BTreeMap<usize, String>;

impl Check {
    /// `try_object` dry-runs an update to this text. Its first error ends the search.
    pub async fn search<E, F>(&self, try_object: impl Fn(String) -> F) -> Result<Checked, E>
    where
        F: Future<Output = Result<Answer, E>>,
    {
        let Answer::Invalid(reason) = try_object(self.merged.clone()).await? else { return Ok(Checked::default()) };
        let merged: Value = serde_json::from_str(&self.merged).unwrap_or_default();
        let without = |losers: Vec<usize>| try_object(self.text_without(&merged, &losers));
        let all: Vec<_> = (0..self.units.len()).collect();

        let mut losers: Losers = all.iter().map(|&unit| (unit, reason.clone())).collect();
        // If the hub's manifest is refused by itself, that is for the syncer to hear, and no kept value is to blame.
        // Or it needs one kept value, such as a volume's size, and fails for another.
        let is_manifest_valid = without(all.clone()).await? == Answer::Valid;
        let mut groups = if is_manifest_valid && all.len() > 1 { halves(&all) } else { Vec::new() };
        while let Some(group) = groups.pop() {
            match without(rest(&losers, &group)).await? {
                Answer::Valid => losers.retain(|unit, _| !group.contains(unit)),
                Answer::Invalid(_) if group.len() > 1 => groups.extend(halves(&group)),
                Answer::Invalid(reason) => losers.extend(group.into_iter().map(|unit| (unit, reason.clone()))),
            }
        }

        // Some values are valid only beside each other, as a mount is beside its volume.
        if (2..=MAX_SUSPECTS).contains(&losers.len()) {
            for suspect in rest(&losers, &[]) {
                if without(vec![suspect]).await? == Answer::Valid {
                    return Ok(self.checked(Losers::from([(suspect, reason)])));
                }
            }
        }
        if !is_manifest_valid {
            return Ok(Checked::default());
        }
        for size in [1, 2] {
            let suspects = rest(&losers, &[]);
            for group in combinations(&suspects, size)
                .filter(|_| (size + 1..=MAX_SUSPECTS).contains(&suspects.len()))
                .collect::<Vec<_>>()
            {
                if group.iter().all(|unit| losers.contains_key(unit))
                    && without(rest(&losers, &group)).await? == Answer::Valid
                {
                    losers.retain(|unit, _| !group.contains(unit));
                }
            }
        }
        Ok(self.checked(losers))
    }

    fn text_without(&self, merged: &Value, losers: &[usize]) -> String {
        let mut steps: Vec<_> =
            losers.iter().filter_map(|&unit| self.units.get(unit)).flat_map(|unit| &unit.undo).collect();
        // From the end of the object to its start, so that no step moves the item of a later one.
        steps.sort_by(|(one, _), (other, _)| other.cmp(one));
        let mut object = merged.clone();
        for (_, step) in steps {
            // A step that does not apply leaves its value kept, and the API server judges that.
            let _ = json_patch::patch(&mut object, std::slice::from_ref(step));
        }
        object.to_string()
    }

    fn checked(&self, losers: Losers) -> Checked {
        Checked(losers.into_iter().filter_map(|(unit, reason)| Some((self.units.get(unit)?.id, reason))).collect())
    }
}

fn halves(group: &[usize]) -> Vec<Vec<usize>> {
    group.chunks(group.len().div_ceil(2)).map(<[usize]>::to_vec).collect()
}

fn rest(losers: &Losers, taken_out: &[usize]) -> Vec<usize> {
    losers.keys().copied().filter(|unit| !taken_out.contains(unit)).collect()
}

/// Each unit alone, or each two of them.
fn combinations(units: &[usize], size: usize) -> impl Iterator<Item = Vec<usize>> {
    units.iter().flat_map(move |&one| {
        let others = units.iter().filter(move |&&other| if size == 1 { other == one } else { other > one });
        others.map(move |&other| vec![one, other])
    })
}
