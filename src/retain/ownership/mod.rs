//! The facts of a write: which manager owns which field, which managers are the syncer's, and how the syncer wrote.
//!
//! `managedFields` are over half of a review's text, so they are parsed only as far as a rule asks about them.

mod keys;
pub mod last_applied;
pub mod marker;
pub mod settle;
pub mod strip;
pub mod style;
mod syncer;

use std::cell::OnceCell;

use jiff::Timestamp;

use self::style::Style;
use crate::managed_fields::entries::{self, Entry};
use crate::managed_fields::fields::Fields;
use crate::managed_fields::owners::{Owners, Tree};
use crate::object::{Change, FieldPath, Globs, Json, Object, REPLICAS, Step, diff};
use crate::retain::rule::Rule;
use crate::retain::rule::decide::Origin;
use crate::retain::write::Write;
use crate::retain::write::karmada::KarmadaKeys;
use crate::retain::write::syncers::Syncers;
use crate::schema::Schema;

pub struct Facts<'w, 'a> {
    /// With [`Style::Stored`], both of its objects are the stored one.
    pub write: Write<'w, 'a>,
    pub style: Style,
    pub schema: Schema<'a>,
    /// The entries of `managedFields`. [`Owners`] names them by their index here.
    pub entries: Vec<Entry<'w, 'a>>,
    /// The rules with an `itemKey` that are enforced for the object.
    pub keying_rules: Vec<&'w Rule>,
    configured_managers: &'w Globs,
    observed: Tree<'a>,
    written: Tree<'a>,
    writers: OnceCell<syncer::Writers>,
    applier: OnceCell<Option<usize>>,
    unreviewed_update: OnceCell<Option<Timestamp>>,
    karmada_keys: OnceCell<Option<KarmadaKeys<'w>>>,
}

/// Who set a value, and when that manager last wrote to the object.
pub struct Author {
    pub manager: String,
    pub time: Option<Timestamp>,
}

impl<'w, 'a> Facts<'w, 'a> {
    pub fn of_write(write: Write<'w, 'a>, syncers: &'w Syncers) -> Self {
        let mut facts = Self::new(write, &syncers.managers);
        facts.style = Style::of(&facts);
        facts
    }

    pub fn of_stored(object: &'w Object<'a>, syncers: &'w Syncers) -> Self {
        Self::new(Write::new(object, object), &syncers.managers)
    }

    /// The facts of the object that this write would store if nobody patched it.
    pub fn once_stored(&self) -> Self {
        let write = Write { observed: self.write.desired, ..self.write };
        Self { keying_rules: self.keying_rules.clone(), ..Self::new(write, self.configured_managers) }
    }

    fn new(write: Write<'w, 'a>, configured_managers: &'w Globs) -> Self {
        Self {
            write,
            style: Style::Stored,
            schema: Schema::of(write.subject(), write.desired),
            entries: entries::pair(write.observed.managed_entries(), write.desired.managed_entries()),
            keying_rules: Vec::new(),
            configured_managers,
            observed: Tree::default(),
            written: Tree::default(),
            writers: OnceCell::new(),
            applier: OnceCell::new(),
            unreviewed_update: OnceCell::new(),
            karmada_keys: OnceCell::new(),
        }
    }

    /// A diff that follows items by their keys.
    pub fn diff(&self, path: &FieldPath<'a>, before: Option<&Json<'a>>, after: Option<&Json<'a>>) -> Vec<Change<'a>> {
        diff(path, before, after, &|list, versions| self.list_key(list, self.schema.at(list), versions))
    }

    /// The owners of a field in the observed object.
    pub fn owners(&self, path: &FieldPath<'a>) -> Owners<'a> {
        let read = || Fields::of(self.entries.iter().map(Entry::observed_set).enumerate());
        self.observed.at(path, &self.write.observed.body, &self.schema, &read)
    }

    pub fn owners_in_write(&self, path: &FieldPath<'a>) -> Owners<'a> {
        let read = || Fields::of(self.entries.iter().map(Entry::written_set).enumerate());
        self.written.at(path, &self.write.desired.body, &self.schema, &read)
    }

    pub fn is_syncer_among(&self, owners: &Owners<'a>) -> bool {
        owners.entries().any(|entry| self.is_syncer(entry))
    }

    pub fn is_local_manager_among(&self, owners: &Owners<'a>) -> bool {
        owners.entries().any(|entry| !self.is_syncer(entry))
    }

    pub fn are_only_local(&self, owners: &Owners<'a>) -> bool {
        !owners.are_none() && !self.is_syncer_among(owners)
    }

    /// Who set an observed value, going by `managedFields` alone. This is for a field that no baseline covers.
    pub fn origin(&self, path: &FieldPath<'a>, value: Option<&Json<'a>>) -> Origin {
        let karmada_keys = self.karmada_keys.get_or_init(|| KarmadaKeys::of(self.write.observed));
        if karmada_keys.as_ref().is_some_and(|keys| keys.include(path)) {
            return Origin::Hub;
        }
        let owners = self.owners(path);
        if self.is_syncer_among(&owners) {
            Origin::Hub
        } else if !owners.are_none() || self.is_untracked() || is_scaled_to_zero(path, value) {
            Origin::Local
        } else if self.writers().has_syncer_in_another_version {
            // The syncer's entry is in another API version, where it may own this very value under another path.
            Origin::Hub
        } else {
            Origin::Unowned
        }
    }

    /// Who made the observed object differ from the baseline at this field.
    pub fn origin_of_change(&self, path: &FieldPath<'a>, value: Option<&Json<'a>>, is_in_baseline: bool) -> Origin {
        let owners = self.owners(path);
        if self.is_local_manager_among(&owners) {
            Origin::Local
        } else if !owners.are_none() {
            // Another webhook rewrote the hub's value, or put one of its own into the hub's atomic list.
            let is_added_inside = !is_in_baseline && owners.are_atomic() && !owners.are_atomic_at(path);
            if is_added_inside { Origin::Unowned } else { Origin::Hub }
        } else if is_in_baseline || value.is_none() || path.is(REPLICAS) || self.may_hide_a_local_owner() {
            // A value that nobody owns is local if it replaced the hub's. `kubectl scale` leaves a count unowned once
            // it has been zero.
            Origin::Local
        } else {
            Origin::Unowned
        }
    }

    /// Whether someone here set this very field. Whoever adds a probe also comes to own its defaults, and that does not
    /// count.
    pub fn was_set_by_itself(&self, path: &FieldPath<'a>) -> bool {
        let parent = self.owners(path.parent().unwrap_or(path));
        let made_the_parent = |number: usize| {
            parent.fields.owners().contains(&number) || self.entries.get(number).is_some_and(Entry::is_the_creator)
        };
        self.is_untracked()
            || self.owners(path).entries().any(|number| !self.is_syncer(number) && !made_the_parent(number))
    }

    /// Whether anyone but the object's creator has set this field here.
    pub fn is_set_after_creation(&self, path: &FieldPath<'a>) -> bool {
        let owners = self.owners(path);
        owners.are_none() || owners.entries().any(|number| !self.entries.get(number).is_some_and(Entry::is_the_creator))
    }

    /// Whether a controller sets the replica count, and not a person.
    pub fn is_autoscaled(&self) -> bool {
        let owners = self.owners(&FieldPath::of(REPLICAS));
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
            || self.is_syncer_among(&self.owners_in_write(path))
    }

    /// Whether one of these managers owns anything at a field. To own only an item's key does not count if the item has
    /// other fields.
    pub fn is_set_by(&self, managers: &Globs, path: &FieldPath<'a>) -> bool {
        let owners = self.owners(path);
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
        self.owners(path).entries().filter_map(|entry| self.entries.get(entry)?.observed_time()).max()
    }

    pub fn author(&self, path: &FieldPath<'a>) -> Option<Author> {
        let owners = self.owners(path);
        let entries = owners.entries().filter_map(|number| Some((number, self.entries.get(number)?)));
        let (_, entry) = entries.max_by_key(|(number, entry)| (!self.is_syncer(*number), entry.observed_time()))?;
        Some(Author { manager: entry.manager().to_owned(), time: entry.observed_time() })
    }
}

/// The `scale` subresource leaves a count of zero without an owner.
fn is_scaled_to_zero(path: &FieldPath<'_>, value: Option<&Json<'_>>) -> bool {
    path.is(REPLICAS) && value == Some(&Json::Number(0.into()))
}
