//! Who set which field, as `metadata.managedFields` tells it. Nothing is parsed until a rule asks.

mod entries;
mod fields;
mod follow;
mod hand_over;
mod marker;
mod owners;
mod reverted;
mod settle;
mod strip;
mod writer;

use std::cell::OnceCell;

use jiff::Timestamp;

use self::entries::Entry;
pub use self::entries::newly_dated;
use self::fields::Fields;
pub use self::marker::{Heard, owners_after_a_missed_write};
use self::owners::{Owners, Tree};
pub use self::settle::Settling;
pub use self::strip::{Stripped, Stripping};
use super::Write;
use super::decide::Origin;
use super::marks::KarmadaKeys;
use crate::object::{FieldPath, Globs, Json, ListKey, Object, Step};
use crate::schema::Schema;

pub struct Ownership<'w, 'a> {
    write: Write<'w, 'a>,
    pub schema: Schema<'a>,
    configured_managers: &'w Globs,
    entries: Vec<Entry<'w, 'a>>,
    observed: Tree<'a>,
    written: Tree<'a>,
    writers: OnceCell<writer::Writers>,
    applier: OnceCell<Option<usize>>,
    karmadas: OnceCell<Option<KarmadaKeys<'w>>>,
}

/// Who set a value, and when that manager last wrote to the object.
pub struct Author {
    pub manager: String,
    pub time: Option<Timestamp>,
}

/// For reports: the managers that own these fields of a stored object, a local one where there is a choice.
pub fn who_set<'a>(object: &Object<'a>, syncers: &Globs, paths: &[&FieldPath<'a>]) -> Vec<Option<String>> {
    let ownership = Ownership::new(Write::new(object, object), syncers);
    paths.iter().map(|path| ownership.author(path).map(|author| author.manager)).collect()
}

impl<'w, 'a> Ownership<'w, 'a> {
    pub fn new(write: Write<'w, 'a>, configured_managers: &'w Globs) -> Self {
        Self {
            write,
            schema: Schema::of(write.subject(), write.desired),
            configured_managers,
            entries: entries::pair(write.observed.managed_entries(), write.desired.managed_entries()),
            observed: Tree::default(),
            written: Tree::default(),
            writers: OnceCell::new(),
            applier: OnceCell::new(),
            karmadas: OnceCell::new(),
        }
    }

    /// The owners of a field in the observed object.
    pub fn of(&self, path: &FieldPath<'a>) -> Owners<'a> {
        let read = || Fields::of(self.entries.iter().map(Entry::observed_set).enumerate());
        self.observed.at(path, &self.write.observed.body, &self.schema, &read)
    }

    pub fn in_the_write(&self, path: &FieldPath<'a>) -> Owners<'a> {
        let read = || Fields::of(self.entries.iter().map(Entry::written_set).enumerate());
        self.written.at(path, &self.write.desired.body, &self.schema, &read)
    }

    pub fn list_key(&self, path: &FieldPath<'a>) -> Option<ListKey> {
        self.of(path).list_key().or_else(|| self.in_the_write(path).list_key())
    }

    pub fn has_status_subresource(&self) -> bool {
        self.entries.iter().any(|entry| entry.subresource() == "status")
    }

    pub fn include_the_syncer(&self, owners: &Owners<'a>) -> bool {
        owners.entries().any(|entry| self.is_syncer(entry))
    }

    pub fn include_a_local_manager(&self, owners: &Owners<'a>) -> bool {
        owners.entries().any(|entry| !self.is_syncer(entry))
    }

    pub fn are_only_local(&self, owners: &Owners<'a>) -> bool {
        !owners.are_none() && !self.include_the_syncer(owners)
    }

    /// Whose doing an observed value is, with no baseline to tell by.
    pub fn origin(&self, path: &FieldPath<'a>, value: Option<&Json<'a>>) -> Origin {
        let karmadas = self.karmadas.get_or_init(|| KarmadaKeys::of(self.write.observed));
        if karmadas.as_ref().is_some_and(|keys| keys.include(path)) {
            return Origin::Hub;
        }
        let owners = self.of(path);
        if self.include_the_syncer(&owners) {
            Origin::Hub
        } else if !owners.are_none() || self.is_untracked() || is_scaled_to_zero(path, value) {
            Origin::Local
        } else if self.writers().has_syncer_in_another_version {
            // It may own this very value under another path.
            Origin::Hub
        } else {
            Origin::Unowned
        }
    }

    /// Whose doing it is that the observed object differs from the baseline here.
    pub fn origin_of_change(&self, path: &FieldPath<'a>, value: Option<&Json<'a>>, is_in_baseline: bool) -> Origin {
        let owners = self.of(path);
        if self.include_a_local_manager(&owners) {
            Origin::Local
        } else if !owners.are_none() {
            // Another webhook rewrote the hub's value, or put one of its own into the hub's atomic list.
            let is_added_inside = !is_in_baseline && owners.are_atomic() && !owners.are_atomic_at(path);
            if is_added_inside { Origin::Unowned } else { Origin::Hub }
        } else if is_in_baseline || value.is_none() || path.is(&["spec", "replicas"]) || self.may_hide_a_local_owner() {
            // `scale` leaves a count without an owner once it has been zero.
            Origin::Local
        } else {
            Origin::Unowned
        }
    }

    /// Whether someone here set this very field, and did not just get it as a default with the struct around it.
    pub fn was_set_by_itself(&self, path: &FieldPath<'a>) -> bool {
        let holder = self.of(path.parent().unwrap_or(path));
        let made_the_holder = |number: usize| {
            holder.fields.owners().contains(&number) || self.entries.get(number).is_some_and(writer::is_the_creator)
        };
        self.is_untracked() || self.of(path).entries().any(|number| !self.is_syncer(number) && !made_the_holder(number))
    }

    /// Whether anyone but the object's creator has set this field here.
    pub fn is_set_after_creation(&self, path: &FieldPath<'a>) -> bool {
        let owners = self.of(path);
        owners.are_none()
            || owners.entries().any(|number| !self.entries.get(number).is_some_and(writer::is_the_creator))
    }

    /// Whether a controller sets the replica count, and not a person.
    pub fn is_autoscaled(&self) -> bool {
        let owners = self.of(&FieldPath::of(&["spec", "replicas"]));
        owners.entries().filter_map(|number| self.entries.get(number)).any(|entry| {
            (entry.subresource() == "scale" && !entry.manager().starts_with("kubectl"))
                || entry.manager() == "kube-controller-manager"
        })
    }

    fn may_hide_a_local_owner(&self) -> bool {
        self.is_untracked() || self.writers().has_local_in_another_version
    }

    fn is_untracked(&self) -> bool {
        self.write.observed.managed_entries().is_empty()
    }

    /// Whether the write itself says that this field is the syncer's, and does not merely carry a local value along.
    pub fn is_claimed_by_the_write(&self, path: &FieldPath<'a>) -> bool {
        KarmadaKeys::of(self.write.desired).is_some_and(|keys| keys.include(path))
            || self.include_the_syncer(&self.in_the_write(path))
    }

    /// Whether such a manager owns anything at a field. Of an item, its being there and its key count only if
    /// there is no more to it.
    pub fn is_set_by(&self, managers: &Globs, path: &FieldPath<'a>) -> bool {
        let owners = self.of(path);
        let is_named = |entry: usize| self.entries.get(entry).is_some_and(|entry| managers.matches(entry.manager()));
        match path.last_step() {
            Some(Step::Item { item, key, .. })
                if owners.are_split() && item.entries().iter().any(|(field, _)| !key.has(field)) =>
            {
                let is_key = |name: &str| name.strip_prefix("f:").is_some_and(|field| key.has(field));
                owners
                    .fields
                    .children()
                    .iter()
                    .any(|(name, child)| !is_key(name) && child.fields.entries().any(is_named))
            }
            _ => owners.entries().any(is_named),
        }
    }

    /// When an owner last wrote to the object.
    pub fn last_write(&self, path: &FieldPath<'a>) -> Option<Timestamp> {
        self.of(path).entries().filter_map(|entry| self.entries.get(entry)?.observed_time()).max()
    }

    pub fn author(&self, path: &FieldPath<'a>) -> Option<Author> {
        let owners = self.of(path);
        let entries = owners.entries().filter_map(|number| Some((number, self.entries.get(number)?)));
        let (_, entry) = entries.max_by_key(|(number, entry)| (!self.is_syncer(*number), entry.observed_time()))?;
        Some(Author { manager: entry.manager().to_owned(), time: entry.observed_time() })
    }
}

/// The `scale` subresource leaves a count of zero without an owner.
fn is_scaled_to_zero(path: &FieldPath<'_>, value: Option<&Json<'_>>) -> bool {
    path.is(&["spec", "replicas"]) && value == Some(&Json::Number(0.into()))
}
