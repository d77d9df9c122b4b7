//! Reads a script's result back as JSON, and refuses what JSON cannot hold.

use mlua::{Error, LuaString, Result, Table, Value};

use super::restore::{self, ANY_ITEM, Address, Empties, Inputs};
use crate::lua::limits;
use crate::lua::reach::Reach;
use crate::object::{Json, Text};

const MAX_DEPTH: usize = 256;
/// About twice what the API server stores. Tables can share their parts, so Lua's own limit does not bound this.
const MAX_RESULT_BYTES: usize = 8 << 20;
const BYTES_PER_VALUE: usize = 4;
const TABLES_PER_TIME_CHECK: usize = 256;

/// A value as it comes back. `None` is an empty table that is left out.
type Received<'a> = Option<Json<'a>>;

pub struct Receiver<'i, 'a> {
    inputs: &'i Inputs<'a>,
    reach: &'i Reach,
    /// Found when first needed, which is seldom.
    empties: Option<Empties<'a>>,
    /// The keys and the tables that lead to the value being read.
    keys: Vec<Text<'a>>,
    ancestors: Vec<Address>,
    tables_read: usize,
    bytes_read: usize,
}

/// What one table holds. For JSON, one of the two must be empty.
struct Members<'a> {
    entries: Vec<(Text<'a>, Received<'a>)>,
    items: Vec<(i64, Received<'a>)>,
}

impl<'i, 'a> Receiver<'i, 'a> {
    pub fn new(inputs: &'i Inputs<'a>, reach: &'i Reach) -> Self {
        Self { inputs, reach, empties: None, keys: Vec::new(), ancestors: Vec::new(), tables_read: 0, bytes_read: 0 }
    }

    pub fn table(&mut self, table: &Table) -> Result<Received<'a>> {
        let origin = self.inputs.origins.get(&table.to_pointer());
        let was = origin.unwrap_or(&Json::Null);
        self.enter(table)?;
        let Members { entries, items } = self.members(table, was)?;
        self.ancestors.pop();

        if entries.is_empty() && items.is_empty() {
            return Ok(self.empty_table(origin));
        }
        let is_as_it_was = |(key, value): &(Text<'a>, Received<'a>)| value.is_some() && was.get(key) == value.as_ref();
        if items.is_empty() && entries.len() == was.entries().len() && entries.iter().all(is_as_it_was) {
            return Ok(Some(was.clone()));
        }
        let json = if items.is_empty() {
            let entries = entries.into_iter().filter_map(|(key, value)| Some((key, value?)));
            restore::map_with_nulls(entries, was)
        } else if entries.is_empty() {
            self.list(items, was)?
        } else {
            return Err(self.error("mixes text keys and list items"));
        };
        // What is unchanged shares the origin's memory, which makes comparing it quick from here on.
        Ok(Some(if json == *was { was.clone() } else { json }))
    }

    fn enter(&mut self, table: &Table) -> Result<()> {
        if self.ancestors.contains(&table.to_pointer()) {
            return Err(self.error("contains itself"));
        }
        if self.ancestors.len() == MAX_DEPTH {
            return Err(Error::runtime(format!("the result is nested more than {MAX_DEPTH} deep")));
        }
        self.ancestors.push(table.to_pointer());
        self.tables_read += 1;
        if self.tables_read.is_multiple_of(TABLES_PER_TIME_CHECK) {
            limits::check_time()?;
        }
        Ok(())
    }

    fn members(&mut self, table: &Table, origin: &Json<'a>) -> Result<Members<'a>> {
        let old_items: Vec<_> = restore::without_nulls(origin).collect();
        let mut members = Members { entries: Vec::with_capacity(origin.entries().len()), items: Vec::new() };
        for (key, value) in
            origin.entries().iter().filter(|(key, value)| !self.reach.has_field(key) && *value != Json::Null)
        {
            self.charge(value.size() * BYTES_PER_VALUE + (key.len() + value.bytes()) / 4)?;
            members.entries.push((key.clone(), Some(value.clone())));
        }
        table.for_each(|key: Value, value: Value| {
            match key {
                Value::String(key) => members.entries.push(self.entry(&key, value, origin)?),
                Value::Integer(index @ 1..) => {
                    let was = usize::try_from(index - 1).ok().and_then(|index| old_items.get(index));
                    self.keys.push(ANY_ITEM);
                    members.items.push((index, self.value(value, was.copied())?));
                    self.keys.pop();
                }
                _ => return Err(self.error("has a key that is neither text nor an index from 1")),
            }
            Ok(())
        })?;
        Ok(members)
    }

    fn entry(&mut self, key: &LuaString, value: Value, origin: &Json<'a>) -> Result<(Text<'a>, Received<'a>)> {
        let position = str::from_utf8(&key.as_bytes()).ok().and_then(|key| origin.position(key));
        let (key, was) = match position.and_then(|position| origin.entries().get(position)) {
            Some((old_key, was)) => (self.unchanged_text(old_key)?, Some(was)),
            None => (self.new_text(key)?, None),
        };
        self.keys.push(key.clone());
        let value = self.value(value, was)?;
        self.keys.pop();
        Ok((key, value))
    }

    /// `was` is what stood here when the enclosing table went in.
    fn value(&mut self, value: Value, was: Option<&Json<'a>>) -> Result<Received<'a>> {
        self.charge(BYTES_PER_VALUE)?;
        Ok(Some(match value {
            Value::Table(table) => return self.table(&table),
            Value::Boolean(value) => Json::Bool(value),
            Value::Integer(integer) => self.number(integer as f64, was)?,
            Value::Number(double) => self.number(double, was)?,
            Value::String(text) => match was {
                Some(Json::String(old)) if text == old.as_bytes() => Json::String(self.unchanged_text(old)?),
                _ => Json::String(self.new_text(&text)?),
            },
            other => return Err(self.error(&format!("is a {}, which JSON cannot hold", other.type_name()))),
        }))
    }

    fn list(&self, mut items: Vec<(i64, Received<'a>)>, origin: &Json<'a>) -> Result<Json<'a>> {
        items.sort_by_key(|(index, _)| *index);
        let last_index = items.last().map_or(0, |(index, _)| *index);
        if usize::try_from(last_index) != Ok(items.len()) {
            return Err(self.error("is a list with a hole in it"));
        }
        Ok(restore::list_with_nulls(items.into_iter().filter_map(|(_, item)| item), origin))
    }

    /// As in Karmada, a table that the script made or emptied stays only if an input is empty there too.
    fn empty_table(&mut self, origin: Option<&Json<'a>>) -> Received<'a> {
        if origin.is_some_and(restore::looks_empty) {
            return origin.cloned();
        }
        self.empties.get_or_insert_with(|| self.inputs.empties()).get(&self.keys).cloned()
    }

    fn number(&self, double: f64, was: Option<&Json<'a>>) -> Result<Json<'a>> {
        self.inputs.number(double, was).map(Json::Number).ok_or_else(|| self.error("is not a finite number"))
    }

    /// Even this counts a little, or a table shared many times over would be free.
    fn unchanged_text(&mut self, text: &Text<'a>) -> Result<Text<'a>> {
        self.charge(text.len() / 4)?;
        Ok(text.clone())
    }

    fn new_text(&mut self, text: &LuaString) -> Result<Text<'a>> {
        self.charge(text.as_bytes().len())?;
        Ok(text.to_string_lossy().into())
    }

    fn charge(&mut self, bytes: usize) -> Result<()> {
        self.bytes_read += bytes;
        if self.bytes_read > MAX_RESULT_BYTES {
            return Err(Error::runtime("the result is too large to store"));
        }
        Ok(())
    }

    fn error(&self, problem: &str) -> Error {
        let place = if self.keys.is_empty() { "the result".to_owned() } else { self.keys.join(".") };
        Error::runtime(format!("{place} {problem}"))
    }
}
