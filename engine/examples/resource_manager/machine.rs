//! A pretend node, which runs each container's task as a process of this machine. It outlives any manager.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::Duration;

use heddle_engine::{Container, ContainerId, Node};

use crate::Result;

const TASK_FLAG: &str = "--task";

pub struct Machine {
    pub node: Node,
    /// Where a task leaves a file as its last act.
    folder: PathBuf,
    running: Vec<Process>,
}

struct Process {
    container: Container,
    child: Child,
    receipt: PathBuf,
}

/// A container whose process has gone, and whether it had done its work.
pub type Exit = (Container, bool);

impl Machine {
    pub fn new(node: Node, folder: &Path) -> Self {
        Self { node, folder: folder.to_owned(), running: Vec::new() }
    }

    pub fn launch(&mut self, container: Container, task: &str, time: Duration) -> Result {
        let receipt = self.folder.join(format!("{task}.{}", container.id.0));
        let mut command = Command::new(std::env::current_exe()?);
        let child = command.arg(TASK_FLAG).arg(&receipt).arg(time.as_millis().to_string()).spawn()?;
        self.running.push(Process { container, child, receipt });
        Ok(())
    }

    /// Its next heartbeat reports the end.
    pub fn kill(&mut self, id: ContainerId) -> Result {
        for process in self.running.iter_mut().filter(|process| process.container.id == id) {
            process.child.kill()?;
            process.child.wait()?;
        }
        Ok(())
    }

    /// What it tells a manager that it registers with.
    pub fn containers(&self) -> Vec<Container> {
        self.running.iter().map(|process| process.container).collect()
    }

    /// The processes that have ended since the last. One that was killed just after its last act has done its work.
    pub fn heartbeat(&mut self) -> Vec<Exit> {
        let ended = self.running.extract_if(.., |process| !matches!(process.child.try_wait(), Ok(None)));
        ended.map(|process| (process.container, process.receipt.exists())).collect()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

/// This program is its own task too.
pub fn run_if_task() -> Option<Result> {
    let [flag, receipt, milliseconds] = <[_; 3]>::try_from(Vec::from_iter(std::env::args_os().skip(1))).ok()?;
    let work = || {
        std::thread::sleep(Duration::from_millis(milliseconds.to_string_lossy().parse()?));
        Ok(std::fs::write(receipt, "")?)
    };
    (flag == TASK_FLAG).then(work)
}

/// By task, from what the processes themselves have left.
pub fn count_finishes(folder: &Path) -> Result<HashMap<String, u32>> {
    let mut finishes = HashMap::new();
    for entry in folder.read_dir()? {
        let path = entry?.path();
        *finishes.entry(path.file_stem().unwrap_or_default().to_string_lossy().into_owned()).or_default() += 1;
    }
    Ok(finishes)
}
