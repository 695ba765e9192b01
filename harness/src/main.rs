//! The `heddle` command.

mod cli;
mod commands;

use std::process::ExitCode;

use clap::Parser;
use heddle_engine::hadoop;
use heddle_harness::allocator;
use heddle_harness::replay::script;

use cli::Command;
use commands::{Status, say, simulate, warn};

#[global_allocator]
static ALLOCATOR: allocator::Allocator = allocator::Allocator;

fn main() -> ExitCode {
    allocator::keep_freed_memory();
    let (status, on_error) = match cli::Cli::parse().command {
        Command::Bench(arguments) => (commands::bench::bench(&arguments), Status::Failed),
        Command::Profile(arguments) => (commands::profile::profile(&arguments), Status::Failed),
        Command::Simulate(arguments) => (simulate::simulate(&arguments), Status::Failed),
        Command::Explain(arguments) => (simulate::explain(&arguments), Status::Failed),
        Command::Compare(arguments) => (simulate::compare(&arguments), Status::Failed),
        Command::Size(arguments) => (simulate::size(&arguments), Status::Failed),
        Command::Reproduce(arguments) => (commands::reproduce(&arguments), Status::Failed),
        Command::Replay(arguments) => match script::read(&arguments.file) {
            Ok(ops) => (commands::replay(&arguments, &ops), Status::Failed),
            Err(error) => (Err(error), Status::BadUsage),
        },
        Command::Completions { shell } => (commands::completions(shell), Status::Failed),
        Command::Check(arguments) => (commands::check(&arguments), Status::BadUsage),
    };
    ExitCode::from(status.inspect_err(report).unwrap_or(on_error) as u8)
}

/// An invalid configuration has an error for each of its faults.
fn report(error: &anyhow::Error) {
    let Some(invalid) = error.downcast_ref::<hadoop::Invalid>() else { return say("error", format_args!("{error:#}")) };
    let contexts = error.chain().take_while(|cause| !cause.is::<hadoop::Invalid>());
    let context: String = contexts.map(|cause| format!("{cause}: ")).collect();
    invalid.warnings.iter().for_each(warn);
    invalid.errors.iter().for_each(|error| say("error", format_args!("{context}{error}")));
}
