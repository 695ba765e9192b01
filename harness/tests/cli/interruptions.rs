//! Ctrl-C, a full disk and a closed pipe.

use std::collections::BTreeMap;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};

use super::Folder;

const SIMULATE: &str = "simulate --trace examples/day.csv --nodes 20 --out out --events out/events.csv";

impl Folder {
    /// Runs the command after some lines of shell.
    fn after(&self, shell: &str, arguments: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", &format!("{shell}\nexec \"$0\" {arguments}"), env!("CARGO_BIN_EXE_heddle")]);
        command.current_dir(self.0.path());
        command
    }

    /// Hidden files too. One that has just gone is empty.
    fn outputs(&self) -> BTreeMap<std::path::PathBuf, Vec<u8>> {
        let paths = self.0.path().join("out").read_dir().unwrap().map(|entry| entry.unwrap().path());
        paths.map(|path| (path.clone(), std::fs::read(path).unwrap_or_default())).collect()
    }
}

fn with_older_results() -> Folder {
    let folder = Folder::new().with_examples();
    folder.json(SIMULATE);
    folder
}

#[test]
fn a_signal_leaves_the_older_results_and_no_draft() {
    for (name, number) in [("INT", 2), ("TERM", 15)] {
        let folder = with_older_results();
        let older = folder.outputs();
        let mut run = folder.after("", "bench --runs 10000 --workers 0 --events out/events.csv").spawn().unwrap();
        while folder.outputs().len() == older.len() {
            assert_eq!(run.try_wait().unwrap(), None);
            std::thread::sleep(std::time::Duration::from_millis(5));
        }
        assert!(Command::new("sh").args(["-c", &format!("kill -{name} {}", run.id())]).status().unwrap().success());
        assert_eq!(run.wait().unwrap().signal(), Some(number));
        assert!(folder.outputs() == older);
    }
}

#[test]
fn a_full_disk_is_named_and_replaces_no_result() {
    let folder = with_older_results();
    let older = folder.outputs();
    let recording = "bench --scenario churn --nodes 200 --apps 100 --runs 1 --record out/recording.jsonl";
    for arguments in [&format!("{SIMULATE} --load 2"), recording] {
        // Writes past 100 KB fail.
        let outcome = folder.after("trap '' XFSZ; ulimit -f 200", arguments).output().unwrap();
        let message = String::from_utf8(outcome.stderr).unwrap();
        assert!(outcome.status.code() == Some(1) && message.contains("cannot write it"), "{arguments}: {message}");
        assert!(folder.outputs() == older);
    }
}

#[test]
fn a_closed_pipe_is_no_error_and_loses_no_file() {
    let (folder, (reader, writer)) = (with_older_results(), std::io::pipe().unwrap());
    let older = folder.outputs();
    drop(reader);
    assert!(folder.after("rm -r out", SIMULATE).stdout(writer).stderr(Stdio::null()).status().unwrap().success());
    assert!(folder.outputs() == older);
}
