//! Generates docs/cli.md from the commands' own definitions.

use std::fmt::Write;

use clap::{Arg, Args, Command};

use super::chooser::ObjectOptions;
use super::connection::ClusterOptions;
use super::installation::InstallationOptions;
use super::options::RuleOptions;

const INTRODUCTION: &str = "\
# Command line

<!-- Generated from the code: UPDATE_GENERATED=1 tests/run --lib -->

Exit codes: 0 if all is well, 1 for a denial, a failed check or a result that is incomplete, 2 for bad input.
Output is coloured on a terminal unless `NO_COLOR` is set. Linked as `kubectl-retain` on `PATH`, the program is `kubectl retain`.

As with kubectl, `--context`, `--kubeconfig` and `-n` may also stand before the command. In a diff, `-` is the hub's value and `+` is this cluster's.

Every flag of `serve` is also a variable: `--log-level` is `KUBE_RETAIN_LOG_LEVEL`. Where the flag repeats, the variable takes commas.
";

fn row(argument: &Arg) -> String {
    let takes_value = argument.get_action().takes_values();
    let value =
        argument.get_value_names().and_then(|names| names.first()).filter(|_| takes_value).map(ToString::to_string);
    let flag = [
        argument.get_short().map(|short| format!("-{short},")),
        argument.get_long().map(|long| format!("--{long}")),
        value,
    ];
    let quoted = |values: Vec<String>| values.iter().map(|value| format!("`{value}`")).collect::<Vec<_>>().join(", ");
    let choices = quoted(argument.get_possible_values().iter().map(|choice| choice.get_name().into()).collect());
    let choices = if takes_value && !choices.is_empty() { format!(" One of {choices}.") } else { String::new() };
    let default = quoted(argument.get_default_values().iter().map(|value| value.display().to_string()).collect());
    let default = if default.is_empty() { default } else { format!(" Default: {default}.") };
    format!(
        "| `{}` | {}.{choices}{default} |",
        Vec::from_iter(flag.into_iter().flatten()).join(" "),
        argument.get_help().unwrap()
    )
}

fn table<'a>(arguments: impl Iterator<Item = &'a Arg>) -> String {
    let (positional, flags): (Vec<_>, Vec<_>) = arguments.partition(|argument| argument.is_positional());
    let rows = Vec::from_iter(positional.into_iter().chain(flags).map(row));
    if rows.is_empty() { String::new() } else { format!("| Argument | Meaning |\n|---|---|\n{}\n", rows.join("\n")) }
}

#[test]
fn the_reference_is_up_to_date() {
    let shared = [
        ObjectOptions::augment_args(Command::new("Objects")),
        RuleOptions::augment_args(Command::new("Rules")),
        InstallationOptions::augment_args(ClusterOptions::augment_args(Command::new("Cluster"))),
    ];
    let mut page = INTRODUCTION.to_owned();
    for command in <super::Cli as clap::CommandFactory>::command().get_subcommands() {
        let has = |group: &Command, argument: &Arg| group.get_arguments().any(|one| row(one) == row(argument));
        let groups = Vec::from_iter(shared.iter().filter(|group| group.get_arguments().all(|one| has(command, one))));
        let links =
            groups.iter().map(|group| format!(" [{0}](#{1})", group.get_name(), group.get_name().to_lowercase()));
        let also = if groups.is_empty() {
            String::new()
        } else {
            format!(" Shared flags:{}.", Vec::from_iter(links).join(","))
        };
        let own = command.get_arguments().filter(|argument| !groups.iter().any(|group| has(group, argument)));
        write!(page, "\n## {}\n\n{}.{also}\n\n{}", command.get_name(), command.get_about().unwrap(), table(own))
            .unwrap();
    }
    for group in &shared {
        write!(page, "\n## {}\n\n{}", group.get_name(), table(group.get_arguments())).unwrap();
    }
    crate::files::generated::assert_current("docs/cli.md", &page);
}
