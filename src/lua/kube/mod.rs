//! What `require("kube")` gives.

mod pod;
mod quantity;

use mlua::{Error, Function, Lua, Result, Table, Value};

use self::quantity::Quantity;
use super::convert::Bridge;
use super::sandbox::Deadline;
use crate::retain::Json;

pub fn function(lua: &Lua, name: &str, deadline: Deadline) -> Result<Function> {
    match name {
        "add" => lua.create_function(|_, (quantities, count): (Table, usize)| {
            let add = |sum: Quantity, index| sum.plus(quantity(&quantities.raw_get(index)?)?).map_err(Error::runtime);
            (1..=count).try_fold(Quantity::default(), add).map(|sum| sum.to_string())
        }),
        "getResourceQuantity" => lua.create_function(|_, value: Value| match quantity(&value)?.to_f64() {
            ..0.0 => Err(Error::runtime("getResourceQuantity takes no negative quantity")),
            number => Ok(number),
        }),
        "accuratePodRequirements" => lua.create_function(move |lua, template: Table| {
            on_pod(lua, deadline, &template, |spec| pod::requirements(spec).map_err(Error::runtime))
        }),
        "getPodDependencies" => lua.create_function(move |lua, (template, namespace): (Table, Option<String>)| {
            let namespace = namespace.as_deref().unwrap_or("default");
            if namespace.len() > 253 {
                return Err(Error::runtime("the namespace is too long"));
            }
            on_pod(lua, deadline, &template, |spec| Ok(pod::dependencies(spec, namespace)))
        }),
        _ => Err(Error::runtime(format!("no function {name}"))),
    }
}

fn quantity(value: &Value) -> Result<Quantity> {
    match value {
        Value::Nil => Ok(Quantity::default()),
        Value::String(text) => text.to_str()?.parse().map_err(Error::runtime),
        other => Err(Error::runtime(format!("a quantity must be a string, not {}", other.type_name()))),
    }
}

fn on_pod(
    lua: &Lua,
    deadline: Deadline,
    template: &Table,
    answer: impl Fn(&Json<'static>) -> Result<Json<'static>>,
) -> Result<Value> {
    let mut bridge = Bridge::new(lua, deadline)?;
    let template = bridge.receive(template)?;
    bridge.send(&answer(template.get("spec").unwrap_or(&Json::Null))?)
}
