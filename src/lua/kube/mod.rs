//! What `require("kube")` gives.

mod pod;

use mlua::{Error, Lua, Result, Table, Value};

use super::bridge::Bridge;
use super::reach::Reach;
use crate::object::Json;
use crate::object::quantity::Quantity;

pub fn functions(lua: &Lua) -> Result<Table> {
    lua.create_table_from([
        ("add", lua.create_function(add)?),
        ("getResourceQuantity", lua.create_function(to_number)?),
        ("accuratePodRequirements", lua.create_function(requirements)?),
        ("getPodDependencies", lua.create_function(dependencies)?),
    ])
}

fn add(_: &Lua, (quantities, count): (Table, usize)) -> Result<String> {
    let add = |sum: Quantity, index| sum.plus(quantity(&quantities.raw_get(index)?)?).map_err(Error::runtime);
    (1..=count).try_fold(Quantity::default(), add).map(|sum| sum.to_string())
}

fn to_number(_: &Lua, value: Value) -> Result<f64> {
    match quantity(&value)?.to_f64() {
        ..0.0 => Err(Error::runtime("getResourceQuantity takes no negative quantity")),
        number => Ok(number),
    }
}

fn requirements(lua: &Lua, template: Table) -> Result<Value> {
    on_pod(lua, &template, |spec| pod::requirements(spec).map_err(Error::runtime))
}

fn dependencies(lua: &Lua, (template, namespace): (Table, Option<String>)) -> Result<Value> {
    match namespace.as_deref().unwrap_or("default") {
        namespace if namespace.len() > 253 => Err(Error::runtime("the namespace is too long")),
        namespace => on_pod(lua, &template, |spec| Ok(pod::dependencies(spec, namespace))),
    }
}

fn quantity(value: &Value) -> Result<Quantity> {
    match value {
        Value::Nil => Ok(Quantity::default()),
        Value::String(text) => text.to_str()?.parse().map_err(Error::runtime),
        other => Err(Error::runtime(format!("a quantity must be a string, not {}", other.type_name()))),
    }
}

fn on_pod(lua: &Lua, template: &Table, answer: impl Fn(&Json<'static>) -> Result<Json<'static>>) -> Result<Value> {
    let all = Reach::ALL;
    let mut bridge = Bridge::new(lua, &all)?;
    let template = bridge.receive(template)?;
    bridge.send(&answer(template.get("spec").unwrap_or(&Json::Null))?)
}
