//! An interpreter with Karmada's libraries, no way out, and limits on time and memory.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use mlua::chunk::ChunkMode;
use mlua::{HookTriggers, IntoLuaMulti, Lua, LuaOptions, LuaString, MultiValue, StdLib, Value, VmState};

use super::pattern::{self, Capture};
use super::{clock, kube};

const TIME_LIMIT: Duration = Duration::from_secs(1);
const MEMORY_LIMIT: usize = 128 << 20;
pub const OUT_OF_MEMORY: &str = "the script needs more than its 128 MiB";
pub const PRELUDE_CHUNK: &str = "library";
/// Few, because one instruction may copy a string of many megabytes.
const INSTRUCTIONS_PER_CHECK: u32 = 32;

static PRELUDE: LazyLock<Result<Vec<u8>, String>> = LazyLock::new(|| {
    let compile = |lua: Lua| {
        Ok(lua.load(include_str!("prelude.lua")).set_name(format!("={PRELUDE_CHUNK}")).into_function()?.dump(false))
    };
    Lua::new_with(StdLib::NONE, LuaOptions::new()).and_then(compile).map_err(|error| error.to_string())
});

#[derive(Clone, Copy)]
pub struct Deadline(Instant);

impl Deadline {
    pub fn check(self) -> mlua::Result<()> {
        if Instant::now() < self.0 { Ok(()) } else { Err(mlua::Error::runtime("the script ran for more than its 1 s")) }
    }
}

pub struct Sandbox {
    pub lua: Lua,
    pub deadline: Deadline,
}

impl Sandbox {
    pub fn new() -> mlua::Result<Self> {
        // Opening the `jit` library is what turns the compiler on, and compiled code would run no hook.
        let lua = Lua::new_with(StdLib::TABLE | StdLib::STRING | StdLib::MATH, LuaOptions::new())?;
        let deadline = Deadline(Instant::now() + TIME_LIMIT);
        let host = lua.create_function(move |lua, name: LuaString| host_function(lua, &name.to_str()?, deadline))?;
        let prelude = PRELUDE.as_ref().map_err(mlua::Error::runtime)?;
        lua.load(&prelude[..]).set_mode(ChunkMode::Binary).call::<()>(host)?;
        lua.set_memory_limit(MEMORY_LIMIT)?;
        let often = HookTriggers::new().every_nth_instruction(INSTRUCTIONS_PER_CHECK);
        lua.set_global_hook(often, move |_, _| deadline.check().map(|()| VmState::Continue))?;
        Ok(Self { lua, deadline })
    }
}

/// What the prelude asks for by name. Most scripts use none of these, so each is made on first use.
fn host_function(lua: &Lua, name: &str, deadline: Deadline) -> mlua::Result<mlua::Function> {
    match name {
        "checkDeadline" => lua.create_function(move |_, ()| deadline.check()),
        "search" => lua.create_function(move |lua, arguments| search(lua, arguments, deadline)),
        "log" => lua.create_function(|_, line: LuaString| {
            tracing::debug!(text = ?String::from_utf8_lossy(line.as_bytes().get(..4096).unwrap_or(&line.as_bytes())), "script printed");
            Ok(())
        }),
        "time" => lua.create_function(|_, date| clock::time(date)),
        "date" => lua.create_function(clock::date),
        _ => kube::function(lua, name, deadline),
    }
}

/// As `string.find`, from a position that is already in range.
fn search(lua: &Lua, arguments: (LuaString, LuaString, usize, bool), deadline: Deadline) -> mlua::Result<MultiValue> {
    let (text, pattern, from, plain) = (arguments.0.as_bytes(), arguments.1.as_bytes(), arguments.2, arguments.3);
    let Some(found) = pattern::find(&text, &pattern, from.saturating_sub(1), plain, deadline)? else {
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
