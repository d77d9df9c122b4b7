//! An interpreter with Karmada's libraries, no way out, and limits on time and memory.
//!
//! A thread keeps its interpreter, because making one costs more than a usual script. Each run gets
//! globals and libraries of its own, and can reach nothing else, so nothing carries over.

use std::cell::Cell;

use mlua::{
    Function, HookTriggers, IntoLuaMulti, Lua, LuaOptions, LuaString, MultiValue, StdLib, Table, Value, VmState,
};

use super::limits::{self, Limits};
use super::pattern::{self, Capture};
use super::{clock, kube};

pub const PRELUDE_CHUNK: &str = "library";
/// An interpreter that has grown past this is not kept, so that its garbage counts against no other script.
const MAX_IDLE_MEMORY: usize = 2 << 20;
/// Few, because one instruction may copy a string of many megabytes.
const INSTRUCTIONS_PER_CHECK: u32 = 32;

thread_local! {
    static IDLE: Cell<Option<Sandbox>> = const { Cell::new(None) };
}

pub struct Sandbox {
    pub lua: Lua,
    new_globals: Function,
}

impl Sandbox {
    /// Starts the clock, and gives `work` an interpreter with new globals: all, or those that are named.
    pub fn with<T>(
        limits: Limits,
        names: Option<&[String]>,
        work: impl FnOnce(&Self, Table) -> mlua::Result<T>,
    ) -> mlua::Result<T> {
        let sandbox = IDLE.take().map_or_else(Self::new, Ok)?;
        limits::start(limits);
        let result = work(&sandbox, sandbox.new_globals.call(names)?)?;
        if sandbox.lua.used_memory() <= MAX_IDLE_MEMORY {
            IDLE.set(Some(sandbox));
        }
        Ok(result)
    }

    /// Runs users' code under the memory limit. Having one set makes every call into Lua slower.
    pub fn call<T: mlua::FromLuaMulti>(&self, function: &Function, arguments: impl IntoLuaMulti) -> mlua::Result<T> {
        self.lua.set_memory_limit(limits::memory())?;
        let result = function.call(arguments)?;
        self.lua.set_memory_limit(0)?;
        Ok(result)
    }

    fn new() -> mlua::Result<Self> {
        // Opening the `jit` library is what turns the compiler on, and compiled code would run no hook.
        let lua = Lua::new_with(StdLib::TABLE | StdLib::STRING | StdLib::MATH, LuaOptions::new())?;
        let prelude = lua.load(include_str!("prelude.lua")).set_name(format!("={PRELUDE_CHUNK}"));
        let new_globals = prelude.call(host_functions(&lua)?)?;
        let often = HookTriggers::new().every_nth_instruction(INSTRUCTIONS_PER_CHECK);
        lua.set_global_hook(often, |_, _| limits::check_time().map(|()| VmState::Continue))?;
        Ok(Self { lua, new_globals })
    }
}

/// What the prelude builds on.
fn host_functions(lua: &Lua) -> mlua::Result<Table> {
    let host = kube::functions(lua)?;
    host.set("checkDeadline", lua.create_function(|_, ()| limits::check_time())?)?;
    host.set("checkCaught", lua.create_function(|_, ()| limits::check_caught())?)?;
    host.set("search", lua.create_function(search)?)?;
    host.set("log", lua.create_function(log)?)?;
    host.set("time", lua.create_function(|_, date| clock::time(date))?)?;
    host.set("date", lua.create_function(clock::date)?)?;
    Ok(host)
}

fn log(_: &Lua, line: LuaString) -> mlua::Result<()> {
    let line = line.as_bytes();
    tracing::debug!(text = ?String::from_utf8_lossy(line.get(..4096).unwrap_or(&line)), "script printed");
    Ok(())
}

/// As `string.find`, from a position that is already in range.
fn search(lua: &Lua, (text, pattern, from, plain): (LuaString, LuaString, usize, bool)) -> mlua::Result<MultiValue> {
    let text = text.as_bytes();
    let pattern = pattern.as_bytes();
    let Some(found) = pattern::find(&text, &pattern, from.saturating_sub(1), plain)? else {
        return Value::Nil.into_lua_multi(lua);
    };
    let mut values = (found.range.start + 1, found.range.end).into_lua_multi(lua)?;
    for capture in found.captures {
        values.push_back(match capture {
            Capture::Text(range) => Value::String(lua.create_string(text.get(range).unwrap_or_default())?),
            Capture::Position(at) => lua.pack(at + 1)?,
            Capture::Open(_) => return Err(mlua::Error::runtime("unfinished capture")),
        });
    }
    Ok(values)
}
