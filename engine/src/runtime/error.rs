//! Why a call fails.

use std::any::Any;

use crate::pipeline::CommandPort;
use crate::{ConfigErrors, RecordingError, Refusal};

/// Why an engine could not start or cannot go on, or why it has refused a call.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The configuration is invalid.
    #[error(transparent)]
    Config(#[from] ConfigErrors),
    /// The options are invalid.
    #[error("{0}")]
    Options(String),
    /// The system would not start a thread.
    #[error("cannot start a thread: {0}")]
    Spawn(#[from] std::io::Error),
    /// A recording cannot be started, read or reproduced.
    #[error(transparent)]
    Recording(#[from] RecordingError),
    /// The call changed nothing, and the engine goes on.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// The engine or its [`Policy`](crate::Policy) panicked, with this message. Every later call fails with it too.
    #[error("a thread of the engine died: {0}")]
    Died(String),
    /// The engine has been shut down or dropped.
    #[error("the engine has stopped")]
    Stopped,
}

impl Error {
    /// Why the engine behind a port takes nothing more.
    pub(super) fn of(port: &CommandPort) -> Self {
        port.failure.get().cloned().map_or(Self::Stopped, Self::Died)
    }
}

pub(super) fn message_of(panic: &(dyn Any + Send)) -> String {
    let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    text.unwrap_or("it panicked").to_owned()
}
