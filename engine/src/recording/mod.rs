//! Recordings: a live engine's commands and events, written as lines of JSON and read back.

mod format;
mod reader;
mod recorder;
mod reproduction;

use std::path::PathBuf;

pub(crate) use format::{progress, tree};
pub use reader::{Entry, Recording};
pub(crate) use recorder::Recorder;
pub use reproduction::Reproduction;

/// Why a recording cannot be started, read or reproduced.
#[derive(Debug, thiserror::Error)]
#[error("{}{}: {fault}", path.display(), line.map(|line| format!(":{line}")).unwrap_or_default())]
#[non_exhaustive]
pub struct RecordingError {
    /// The file.
    pub path: PathBuf,
    /// The line, from 1, if the fault lies in one.
    pub line: Option<u64>,
    /// What is wrong.
    pub fault: RecordingFault,
}

/// The cause in a [`RecordingError`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message is the variant's description")]
pub enum RecordingFault {
    #[error("cannot write it: {0}")]
    Write(std::io::Error),
    #[error("cannot read it: {0}")]
    Read(std::io::Error),
    #[error("it is not a recording, or was cut short within its first line")]
    NotARecording,
    #[error("it has format version {0}, and this release reads version {newest}", newest = Recording::VERSION)]
    UnknownVersion(u64),
    #[error("the line is damaged: {0}")]
    Damaged(String),
    #[error("the engine does not do what is recorded: {0}")]
    Diverges(String),
}
