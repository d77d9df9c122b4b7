//! The command line, one file a command.

mod batch;
mod chooser;
mod clusters;
mod connection;
mod doctor;
mod explain;
mod export;
mod given_path;
mod hold;
mod installation;
mod logging;
mod options;
#[cfg(test)]
mod reference;
mod release;
mod serve;
mod status;
mod suggest;
mod survey;
mod terminal;
mod test;
mod values;
mod version;
mod wait;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::builder::BoolishValueParser;
use clap::{Arg, ArgAction, CommandFactory, FromArgMatches, Parser, Subcommand};

use self::terminal::BAD;
use crate::lua::STACK_BYTES;

/// Each worker costs memory, and this many answer far more writes than an API server takes.
const MAX_WORKERS: usize = 4;
const BAD_INPUT: u8 = 2;

/// Keeps local changes in a Kubernetes cluster when Karmada, Argo CD, Flux or another syncer writes over them.
#[derive(Parser)]
#[command(name = "kube-retain", version, max_term_width = 120)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the admission webhook
    Serve(Box<serve::Serve>),
    /// Show what a syncer's write would become, and by which rule
    Explain(Box<explain::Explain>),
    /// Show what differs from the hub now, and what is on hold
    Status(Box<status::Status>),
    /// Wait until the hub's current manifest has arrived in every member
    Wait(Box<wait::Wait>),
    /// Print policies that keep what was overwritten, or differs with no rule
    Suggest(Box<suggest::Suggest>),
    /// Stop syncers from changing or deleting objects for a while
    Hold(hold::Hold),
    /// Print what makes local changes the hub's own
    Export(Box<export::Export>),
    /// Hand local changes back to the hub, and end a hold
    Release(Box<release::Release>),
    /// Run policy test cases
    Test(test::Test),
    /// Check an installation
    Doctor(doctor::Doctor),
    /// Print this program's version. With --context or --kubeconfig, also the image that is installed there
    Version(version::Version),
    /// Print a shell's completion script
    Completions {
        /// The shell to complete in
        shell: clap_complete::Shell,
    },
}

/// Runs the command that the process's arguments name.
pub fn run() -> ExitCode {
    let mut command = command();
    let program = std::env::args_os().next().unwrap_or_default();
    if Path::new(&program).file_stem().is_some_and(|name| name == "kubectl-retain") {
        command = command.bin_name("kubectl retain");
    }
    let matches = command.get_matches_from(with_subcommand_first(std::env::args_os().collect()));
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    match execute(cli.command) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error)
            if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::FAILURE
        }
        Err(error) => {
            let _ = writeln!(anstream::stderr(), "{BAD}error:{BAD:#} {}", terminal::plain(&format!("{error:#}")));
            ExitCode::from(BAD_INPUT)
        }
    }
}

/// kubectl takes `--context`, `--kubeconfig` and `-n` before its subcommand too, and aliases rely on that.
fn with_subcommand_first(mut arguments: Vec<OsString>) -> Vec<OsString> {
    const FLAGS: [&str; 4] = ["--context", "--kubeconfig", "--namespace", "-n"];
    let mut position = 1;
    while let Some(word) = arguments.get(position).map(|word| word.to_string_lossy()) {
        if FLAGS.contains(&&*word) {
            position += 2;
        } else if word.starts_with("-n") || word.split_once('=').is_some_and(|(flag, _)| FLAGS.contains(&flag)) {
            position += 1;
        } else {
            break;
        }
    }
    if let Some(up_to_the_subcommand) = arguments.get_mut(1..=position) {
        up_to_the_subcommand.rotate_right(1);
    }
    arguments
}

fn command() -> clap::Command {
    Cli::command().mut_subcommand("serve", |serve| serve.mut_args(with_variable))
}

/// Lets `KUBE_RETAIN_SOME_FLAG` stand in for `--some-flag`.
fn with_variable(flag: Arg) -> Arg {
    let Some(long) = flag.get_long() else { return flag };
    let variable = values::variable_for(long);
    let flag = match flag.get_action() {
        ArgAction::SetTrue => flag.value_parser(BoolishValueParser::new()),
        // A variable cannot repeat. A flag can, and so may hold a comma, as some user names do.
        ArgAction::Append if std::env::var_os(&variable).is_some() => flag.value_delimiter(','),
        _ => flag,
    };
    flag.env(variable).hide_env_values(true)
}

/// Whether the command found all to be well.
fn execute(command: Command) -> Result<bool> {
    let workers = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_WORKERS);
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(workers)
        .thread_stack_size(STACK_BYTES)
        .enable_all()
        .build()?;
    let out = &mut anstream::stdout();
    let result = match command {
        Command::Serve(serve) => runtime.block_on(serve.run()).map(|()| true),
        Command::Explain(explain) => runtime.block_on(explain.run(out)),
        Command::Hold(hold) => runtime.block_on(hold.run(out)).map(|()| true),
        Command::Export(export) => runtime.block_on(export.run(out)),
        Command::Status(status) => runtime.block_on(status.run(out)),
        Command::Wait(wait) => runtime.block_on(wait.run(out)),
        Command::Suggest(suggest) => runtime.block_on(suggest.run(out)),
        Command::Release(release) => runtime.block_on(release.run(out)),
        Command::Test(test) => test.run(out),
        Command::Doctor(doctor) => runtime.block_on(doctor.run(out)),
        Command::Version(version) => runtime.block_on(version.run(out)).map(|()| true),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut self::command(), "kube-retain", &mut script);
            Ok(out.write_all(&script).map(|()| true)?)
        }
    };
    runtime.shutdown_background();
    result
}
