//! `Retain` scripts in Karmada's dialect of Lua.

mod bridge;
mod clock;
mod kube;
mod limits;
mod pace;
mod pattern;
mod reach;
mod sandbox;
#[cfg(test)]
mod tests;

use mlua::chunk::ChunkMode;
use mlua::{Function, Table, Value};

use self::bridge::Bridge;
use self::limits::Limits;
use self::pace::Stopwatch;
use self::reach::Reach;
use self::sandbox::Sandbox;
use crate::object::Json;
use crate::retain::rule::effort::Effort;
use crate::retain::rule::policy::{Pace, Script, ScriptError};

/// The stack that a thread needs in order to read back the deepest result, even in a debug build.
pub const STACK_BYTES: usize = 8 << 20;
/// What Lua calls the script in its messages.
const CHUNK: &str = "script";
const MAX_CAUSE_CHARS: usize = 160;

/// A script that is known to load.
pub struct LuaScript {
    bytecode: Vec<u8>,
    reach: Reach,
    names_managed_fields: bool,
    stopwatch: Stopwatch,
}

impl LuaScript {
    pub fn compile(source: &str) -> Result<Self, ScriptError> {
        let compiled = Sandbox::with(Limits::CpuTime, None, |sandbox, globals| {
            let chunk = sandbox.lua.load(source).set_name(format!("={CHUNK}")).set_mode(ChunkMode::Text);
            let script = Self {
                bytecode: chunk.into_function()?.dump(false),
                reach: Reach::of(source, |name| globals.contains_key(name).unwrap_or(true)),
                names_managed_fields: source.contains("managedFields"),
                stopwatch: Stopwatch::default(),
            };
            script.load(sandbox, globals).map(|_| script)
        });
        compiled.map_err(describe)
    }

    /// Runs the script's top level, and returns the `Retain` that it defined.
    fn load(&self, sandbox: &Sandbox, globals: Table) -> mlua::Result<Function> {
        let chunk = sandbox.lua.load(&self.bytecode[..]).set_name(CHUNK).set_mode(ChunkMode::Binary);
        sandbox.call::<()>(&chunk.set_environment(globals.clone()).into_function()?, ())?;
        match globals.raw_get("Retain")? {
            Value::Function(retain) => Ok(retain),
            _ => Err(mlua::Error::runtime("the script defines no global function Retain(desiredObj, observedObj)")),
        }
    }
}

impl Script for LuaScript {
    fn run<'a>(&self, desired: &Json<'a>, observed: &Json<'a>, effort: Effort<'_>) -> Result<Json<'a>, ScriptError> {
        let call_retain = |sandbox: &Sandbox, globals| {
            let retain = self.load(sandbox, globals)?;
            let mut bridge = Bridge::new(&sandbox.lua, &self.reach)?;
            match sandbox.call(&retain, (bridge.send(desired)?, bridge.send(observed)?))? {
                Value::Table(result) => bridge.receive(&result),
                other => Err(mlua::Error::runtime(format!("Retain must return the object, not {}", other.type_name()))),
            }
        };
        let result = match effort {
            Effort::Full => {
                self.stopwatch.measure(|| Sandbox::with(Limits::WallTime, self.reach.globals.as_deref(), call_retain))
            }
            Effort::Brief { ran_out } => Sandbox::with(Limits::Brief, self.reach.globals.as_deref(), call_retain)
                .inspect_err(|_| {
                    self.stopwatch.note_failed_brief_run();
                    ran_out.set(true);
                }),
        };
        result.map_err(describe)
    }

    fn names_managed_fields(&self) -> bool {
        self.names_managed_fields
    }

    fn may_read_status(&self) -> bool {
        self.reach.has_field("status")
    }

    fn pace(&self) -> Pace {
        self.stopwatch.pace()
    }
}

/// Boils an error with its traceback down to the script's line and one line of cause.
fn describe(error: mlua::Error) -> ScriptError {
    let message = root_message(&error);
    let without_traceback = message.split("\nstack traceback:").next().unwrap_or_default();
    let cause = without_position(without_traceback).chars().take(MAX_CAUSE_CHARS);
    ScriptError {
        line: first_script_line(&error.to_string()),
        cause: cause.map(|character| if character.is_control() { ' ' } else { character }).collect(),
    }
}

fn root_message(error: &mlua::Error) -> String {
    match error {
        mlua::Error::CallbackError { cause, .. } => root_message(cause),
        mlua::Error::MemoryError(_) => limits::OUT_OF_MEMORY.to_owned(),
        mlua::Error::RuntimeError(message) | mlua::Error::SyntaxError { message, .. } => message.clone(),
        other => other.to_string(),
    }
}

/// Lua begins a message with a position such as `script:3: `.
fn without_position(message: &str) -> &str {
    let has_position = message.starts_with(CHUNK) || message.starts_with(sandbox::PRELUDE_CHUNK);
    match message.split_once(": ") {
        Some((_, cause)) if has_position => cause,
        _ => message,
    }
}

/// The 3 of the first `script:3:` in a message or its traceback.
fn first_script_line(text: &str) -> Option<usize> {
    let marker = format!("{CHUNK}:");
    text.split(&marker).skip(1).find_map(|rest| {
        let (line, _) = rest.split_once(':')?;
        line.parse().ok()
    })
}
