//! An answer on its way.

use std::pin::Pin;

use super::{Error, Handle};
use crate::pipeline::Answer;

/// The answer to a call on a [`Handle`]: [wait](Pending::wait) for it, or `.await` it under any runtime.
///
/// The call takes effect even if this is dropped. If the engine stops or dies first, the answer is that error.
///
/// ```
/// use heddle_engine::*;
///
/// let config = Config::new([QueueConfig::new("default", Capacity::Percent(100.0))]);
/// let heddle = Engine::start(&config, &Options::default())?.into_handle();
/// let leaf = pollster::block_on(async { heddle.submit(App::new(AppId(1), "default", "alice")).await })?;
/// assert_eq!(leaf, "root.default");
/// # Ok::<(), Error>(())
/// ```
#[must_use = "the call is on its way, but only its answer says whether it was refused"]
pub struct Pending<T>(Result<Call<T>, Error>);

struct Call<T> {
    handle: Handle,
    answer: oneshot::Receiver<Answer>,
    read: fn(Answer) -> Option<T>,
}

impl<T> Pending<T> {
    pub(super) fn new(handle: Handle, answer: oneshot::Receiver<Answer>, read: fn(Answer) -> Option<T>) -> Self {
        Self(Ok(Call { handle, answer, read }))
    }

    pub(super) fn failed(error: Error) -> Self {
        Self(Err(error))
    }

    /// Blocks this thread until the answer is there.
    pub fn wait(self) -> Result<T, Error> {
        let Call { handle, answer, read } = self.0?.stepped();
        interpret(answer.recv(), &handle, read)
    }
}

impl<T> Call<T> {
    /// An engine without threads runs on those of its callers.
    fn stepped(self) -> Self {
        if let Some(stepper) = &self.handle.stepper {
            while !self.answer.has_message() && !self.answer.is_closed() && stepper.step_for_call().is_ok() {}
        }
        self
    }
}

fn interpret<T>(
    answer: Result<Answer, oneshot::RecvError>,
    handle: &Handle,
    read: fn(Answer) -> Option<T>,
) -> Result<T, Error> {
    match answer {
        Ok(Answer::Refused(reason)) => Err(reason.into()),
        Ok(answer) => Ok(read(answer).expect("each call has one kind of answer")),
        Err(_) => Err(Error::of(&handle.port)),
    }
}

impl<T: 'static> IntoFuture for Pending<T> {
    type Output = Result<T, Error>;
    type IntoFuture = Pin<Box<dyn Future<Output = Self::Output> + Send>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            let Call { handle, answer, read } = self.0?.stepped();
            interpret(answer.await, &handle, read)
        })
    }
}

impl<T> std::fmt::Debug for Pending<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Pending").finish_non_exhaustive()
    }
}
