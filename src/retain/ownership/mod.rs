//! Who set which field, as `metadata.managedFields` tells it. Nothing is parsed until a rule asks.

mod entries;
mod fields;
mod follow;
mod hand_over;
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
use self::owners::{Owners, Tree};
pub use self::settle::Sides;
pub use self::strip::{Stripped, Stripping};
use super::Write;
use super::decide::Origin;
use super::marks::KarmadaKeys;
use crate::object::{Globs, Json, ListKey, Object, Place, Step};

pub struct Ownership<'w, 'a> {
    write: Write<'w, 'a>,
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

/// For reports: the managers that own these places of a stored object, a local one where there is a choice.
pub fn who_set<'a>(object: &Object<'a>, syncers: &Globs, places: &[&Place<'a>]) -> Vec<Option<String>> {
    let ownership = Ownership::new(Write::new(object, object), syncers);
    places.iter().map(|place| ownership.author(place).map(|author| author.manager)).collect()
}

impl<'w, 'a> Ownership<'w, 'a> {
    pub fn new(write: Write<'w, 'a>, configured_managers: &'w Globs) -> Self {
        Self {
            write,
            configured_managers,
            entries: entries::pair(write.observed.managed_entries(), write.desired.managed_entries()),
            observed: Tree::default(),
            written: Tree::default(),
            writers: OnceCell::new(),
            applier: OnceCell::new(),
            karmadas: OnceCell::new(),
        }
    }

    /// The owners of a place in the observed object.
    pub fn of(&self, place: &Place<'a>) -> Owners<'a> {
        let read = || Fields::of(self.entries.iter().map(Entry::observed_set).enumerate());
        self.observed.at(place, &self.write.observed.body, &read)
    }

    pub fn in_the_write(&self, place: &Place<'a>) -> Owners<'a> {
        let read = || Fields::of(self.entries.iter().map(Entry::written_set).enumerate());
        self.written.at(place, &self.write.desired.body, &read)
    }

    pub fn list_key(&self, place: &Place<'a>) -> Option<ListKey> {
        self.of(place).list_key().or_else(|| self.in_the_write(place).list_key())
    }

    pub fn has_status_subresource(&self) -> bool {
        self.entries.iter().any(|entry| entry.subresource() == "status")
    }

    pub fn include_the_syncer(&self, owners: &Owners<'a>) -> bool {
        owners.entries().any(|entry| self.is_syncer(entry))
    }

    pub fn are_only_local(&self, owners: &Owners<'a>) -> bool {
        !owners.are_none() && !self.include_the_syncer(owners)
    }

    /// Whose doing an observed value is, with no baseline to tell by.
    pub fn origin(&self, place: &Place<'a>, value: Option<&Json<'a>>) -> Origin {
        let karmadas = self.karmadas.get_or_init(|| KarmadaKeys::of(self.write.observed));
        if karmadas.as_ref().is_some_and(|keys| keys.include(place)) {
            return Origin::Hub;
        }
        let owners = self.of(place);
        if self.include_the_syncer(&owners) {
            Origin::Hub
        } else if !owners.are_none() || self.is_untracked() || is_scaled_to_zero(place, value) {
            Origin::Local
        } else if self.writers().has_syncer_in_another_version {
            // It may own this very value under another path.
            Origin::Hub
        } else {
            Origin::Unowned
        }
    }

    /// Whose doing it is that the observed object differs from the baseline here.
    pub fn origin_of_change(&self, place: &Place<'a>, value: Option<&Json<'a>>) -> Origin {
        let owners = self.of(place);
        if owners.entries().any(|entry| !self.is_syncer(entry)) {
            Origin::Local
        } else if !owners.are_none() {
            // Another webhook rewrote the hub's value.
            Origin::Hub
        } else if value.is_none() || is_scaled_to_zero(place, value) || self.may_hide_a_local_owner() {
            Origin::Local
        } else {
            Origin::Unowned
        }
    }

    fn may_hide_a_local_owner(&self) -> bool {
        self.is_untracked() || self.writers().has_local_in_another_version
    }

    fn is_untracked(&self) -> bool {
        self.write.observed.managed_entries().is_empty()
    }

    /// Whether the write itself says that this place is the syncer's, and does not merely carry a local value along.
    pub fn is_claimed_by_the_write(&self, place: &Place<'a>) -> bool {
        KarmadaKeys::of(self.write.desired).is_some_and(|keys| keys.include(place))
            || self.include_the_syncer(&self.in_the_write(place))
    }

    /// Whether such a manager owns anything at a place. Of an item, its being there and its key count only if
    /// there is no more to it.
    pub fn is_set_by(&self, managers: &Globs, place: &Place<'a>) -> bool {
        let owners = self.of(place);
        let is_named = |entry: usize| self.entries.get(entry).is_some_and(|entry| managers.matches(entry.manager()));
        match place.last_step() {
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
    pub fn last_write(&self, place: &Place<'a>) -> Option<Timestamp> {
        self.of(place).entries().filter_map(|entry| self.entries.get(entry)?.observed_time()).max()
    }

    pub fn author(&self, place: &Place<'a>) -> Option<Author> {
        let owners = self.of(place);
        let entries = owners.entries().filter_map(|number| Some((number, self.entries.get(number)?)));
        let (_, entry) = entries.max_by_key(|(number, entry)| (!self.is_syncer(*number), entry.observed_time()))?;
        Some(Author { manager: entry.manager().to_owned(), time: entry.observed_time() })
    }
}

/// The `scale` subresource leaves a count of zero without an owner.
fn is_scaled_to_zero(place: &Place<'_>, value: Option<&Json<'_>>) -> bool {
    place.is(&["spec", "replicas"]) && value == Some(&Json::Number(0.into()))
}
