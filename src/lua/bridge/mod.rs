//! JSON into Lua and back, losing nothing that the script did not touch.
//!
//! Lua has no null, one kind of table and only doubles. So each table that goes in is remembered with
//! the JSON that it came from, its origin, and on the way back that supplies what Lua cannot hold, and the
//! fields that were left out because the script cannot reach them.

mod receive;
mod restore;

use std::collections::{BTreeMap, HashMap};

use mlua::{Error, Lua, Result, Table, Value};
use serde_json::Number;

use self::receive::Receiver;
use self::restore::Inputs;
use super::limits;
use super::reach::Reach;
use crate::object::Json;

const TABLES_PER_MEMORY_CHECK: usize = 256;

pub struct Bridge<'l, 'a> {
    lua: &'l Lua,
    reach: &'l Reach,
    inputs: Inputs<'a>,
    /// Keeps every table that went in alive, so that no new one gets its address.
    sent_tables: Table,
}

impl<'l, 'a> Bridge<'l, 'a> {
    pub fn new(lua: &'l Lua, reach: &'l Reach) -> Result<Self> {
        let inputs = Inputs { roots: Vec::new(), origins: BTreeMap::new(), large_numbers: HashMap::new() };
        Ok(Self { lua, reach, inputs, sent_tables: lua.create_table_with_capacity(64, 0)? })
    }

    pub fn send(&mut self, json: &Json<'a>) -> Result<Value> {
        self.inputs.roots.push(json.clone());
        self.send_value(json)
    }

    pub fn receive(&self, table: &Table) -> Result<Json<'a>> {
        Ok(Receiver::new(&self.inputs, self.reach).table(table)?.unwrap_or_else(Json::empty_map))
    }

    fn send_value(&mut self, json: &Json<'a>) -> Result<Value> {
        Ok(match json {
            Json::Null => Value::Nil,
            Json::Bool(value) => Value::Boolean(*value),
            Json::String(text) => Value::String(self.lua.create_string(text.as_bytes())?),
            Json::Number(number) => Value::Number(self.send_number(number)),
            Json::Map(_) | Json::List(_) | Json::Raw(_) => Value::Table(self.send_table(json)?),
        })
    }

    fn send_number(&mut self, number: &Number) -> f64 {
        /// From here on, doubles skip integers.
        const INEXACT: f64 = (1_u64 << 53) as f64;
        let double = number.as_f64().unwrap_or_default();
        if double.abs() >= INEXACT {
            self.inputs.large_numbers.insert(double.to_bits(), number.clone());
        }
        double
    }

    fn send_table(&mut self, json: &Json<'a>) -> Result<Table> {
        let entries = Vec::from_iter(json.entries().iter().filter(|(key, _)| self.reach.has_field(key)));
        let table = self.lua.create_table_with_capacity(json.items().len(), entries.len())?;
        self.inputs.origins.insert(table.to_pointer(), json.clone());
        let tables_sent = self.inputs.origins.len();
        self.sent_tables.raw_set(tables_sent, &table)?;
        if tables_sent.is_multiple_of(TABLES_PER_MEMORY_CHECK) && self.lua.used_memory() > limits::memory() {
            return Err(Error::MemoryError(String::new()));
        }
        for (key, value) in entries {
            match value {
                // Most values are text, and this way it needs no handle on the Rust side.
                Json::String(text) => table.raw_set(&**key, &**text)?,
                other => table.raw_set(&**key, self.send_value(other)?)?,
            }
        }
        for (index, item) in restore::without_nulls(json).enumerate() {
            table.raw_set(index + 1, self.send_value(item)?)?;
        }
        Ok(table)
    }
}
