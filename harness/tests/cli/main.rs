//! The `heddle` command, run as users run it.

mod bench;
mod check;
mod interruptions;
mod operations;
mod profile;
mod replay;
mod simulate;
mod stress;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

/// A row of an events file, by column.
type Row = BTreeMap<String, String>;

struct Outcome {
    status: i32,
    stdout: String,
    stderr: String,
}

/// A folder to run in.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn with(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        std::fs::write(self.0.path().join(name), contents).unwrap();
        self
    }

    /// Adds `conf.xml`, with these settings. Those of `yarn.scheduler.capacity` go by their short names.
    fn with_conf(self, settings: &[(&str, &str)]) -> Self {
        let property = |(key, value): &(&str, &str)| {
            let prefix = if key.starts_with("yarn.") { "" } else { "yarn.scheduler.capacity." };
            format!("<property><name>{prefix}{key}</name><value>{value}</value></property>\n")
        };
        self.with(
            "conf.xml",
            format!("<configuration>\n{}</configuration>", settings.iter().map(property).collect::<String>()),
        )
    }

    fn with_examples(self) -> Self {
        std::os::unix::fs::symlink(checkout().join("examples"), self.0.path().join("examples")).unwrap();
        self
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn rows(&self, name: &str) -> Vec<Row> {
        csv::Reader::from_reader(self.read(name).as_bytes()).deserialize().map(Result::unwrap).collect()
    }

    fn run(&self, arguments: &str) -> Outcome {
        run_in(self.0.path(), arguments)
    }

    /// The report of a run that passes its audit.
    fn json(&self, arguments: &str) -> Value {
        let outcome = self.run(&format!("{arguments} --json"));
        assert_eq!(outcome.status, 0, "{arguments}: {}", outcome.stderr);
        let report: Value = serde_json::from_str(&outcome.stdout).unwrap();
        assert_eq!(report["audit"], "passed");
        report
    }

    fn events(&self, arguments: &str) -> (Value, Vec<Row>) {
        let report = self.json(&format!("{arguments} --events events.csv"));
        (report, self.rows("events.csv"))
    }
}

fn run_in(folder: &Path, arguments: &str) -> Outcome {
    run_words(folder, arguments.split_whitespace().map(String::from).collect())
}

fn run_words(folder: &Path, words: Vec<String>) -> Outcome {
    let output = Command::new(env!("CARGO_BIN_EXE_heddle")).args(words).current_dir(folder).output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Outcome { status: output.status.code().unwrap(), stdout, stderr }
}

fn checkout() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

/// Runs one of the scripts that compare a command with Hadoop's recorded answers, if they are beside the checkout.
fn assert_agreement(script: &str, arguments: &[&str]) {
    let script = checkout().join("../shared/hadoop").join(script);
    if !script.exists() {
        return eprintln!("skipped: {} is absent", script.display());
    }
    let mut command = Command::new("python3");
    let output = command.arg(script).args(["--", env!("CARGO_BIN_EXE_heddle")]).args(arguments).output().unwrap();
    let report = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success() && !report.starts_with("0 of"), "{report}");
    println!("{report}");
}

/// Runs a page's commands, each of which must print the `text` block that follows it. Returns how many there were.
fn follow_guide(page: &str) -> usize {
    let (guide, folder) =
        (std::fs::read_to_string(checkout().join("docs").join(page)).unwrap(), Folder::new().with_examples());
    let (mut printed, mut commands) = (String::new(), 0);
    for block in guide.split("```").skip(1).step_by(2) {
        if let Some(shown) = block.strip_prefix("text\n") {
            assert!(printed.contains(shown), "the guide shows\n{shown}\nand the command prints\n{printed}");
        }
        for command in block.replace("\\\n", "").lines().filter_map(|line| line.strip_prefix("heddle ")) {
            let outcome = run_words(folder.0.path(), shlex::split(command).unwrap());
            assert_eq!(
                outcome.status,
                if command.ends_with("exits with 3") { 3 } else { 0 },
                "{command}: {}",
                outcome.stderr
            );
            (printed, commands) = (outcome.stdout, commands + 1);
        }
    }
    commands
}

#[test]
fn the_readmes_commands_run() {
    let readme = std::fs::read_to_string(checkout().join("README.md")).unwrap().replace("\\\n", "");
    let commands: Vec<&str> = readme.lines().filter_map(|line| line.strip_prefix("cargo run --release -- ")).collect();
    assert_eq!(commands.len(), 4);
    for command in commands {
        let outcome = Folder::new().with_examples().run(command);
        assert!(
            outcome.status == 0
                && ["passed\n", "valid, with 0 warnings\n"].iter().any(|end| outcome.stdout.ends_with(end))
                && outcome.stderr.is_empty(),
            "{command}: {}",
            outcome.stderr
        );
    }
}

#[test]
fn bad_usage_exits_with_2() {
    for arguments in [
        "",
        "bench --nodes 0",
        "bench --workers 65",
        "bench --scenario none",
        "bench --node-choice best",
        "bench --leaves 30",
        "check",
        "replay",
        "simulate --nodes 1",
        "simulate --trace t --nodes 1 --node-size 8G",
    ] {
        assert_eq!(Folder::new().run(arguments).status, 2, "{arguments}");
    }
}

#[test]
fn completions_name_the_commands_and_their_options() {
    for shell in ["bash", "zsh", "fish"] {
        let script = Folder::new().run(&format!("completions {shell}")).stdout;
        assert!(script.contains("simulate") && script.contains("node-size"), "{shell}");
    }
}
