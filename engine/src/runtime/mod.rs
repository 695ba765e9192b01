//! The engine as callers hold it, and the drivers that step it.

mod error;
mod handle;
mod modelled;
mod options;
mod pending;
mod stepped;
mod threads;

use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use crossbeam::queue::SegQueue;
use parking_lot::Mutex;

pub use error::Error;
pub use handle::Handle;
pub use options::{Clock, Driver, Options};
pub use pending::Pending;
use stepped::Stepper;
pub use threads::Pinning;

use crate::metrics::{Probe, State};
use crate::pipeline::{CallerPort, Pipeline, Timing};
use crate::recording::Recorder;
use crate::{Command, Config, Event, Events, Monitor, QueueTree, Series, Stats, Ticket, Work};

enum Runner {
    Threads(threads::Threads),
    Stepped(Arc<Stepper>),
    /// A send must step it too.
    Modelled(Arc<Stepper>),
}

impl Drop for Runner {
    fn drop(&mut self) {
        if let Self::Stepped(stepper) | Self::Modelled(stepper) = self {
            stepper.stop();
        }
    }
}

/// A running scheduler. It takes batches of [`Command`]s and gives batches of [`Event`]s.
///
/// It is the one reader of the events. Other threads make their calls through [handles](Engine::handle).
///
/// Dropping it stops its threads at once. [`Engine::shutdown`] first finishes the work that was sent.
pub struct Engine {
    runner: Runner,
    port: CallerPort,
    /// The caller's, with the events whose time it has yet to hear of.
    probe: Mutex<(Probe, usize)>,
    event_cost: Duration,
    recording_failure: Arc<SegQueue<Arc<str>>>,
}

fn start<const N: usize>(config: &Config, options: &Options) -> Result<Engine, Error> {
    let (tree, layout) = (Arc::new(config.resolve()?), options.layout()?);
    let record = |path| Recorder::start(path, &tree, options.epoch, layout.timing == Timing::Manual);
    let recorder = options.record_to.as_deref().map(record).transpose()?;
    let recording_failure = recorder.as_ref().map(|own| Arc::clone(&own.failure)).unwrap_or_default();
    let Pipeline { committer, workers, caller } = Pipeline::<N>::recorded(&tree, layout, recorder);
    let stepper = |steps| Arc::new(Stepper::new(steps, Arc::clone(&caller.commands)));
    let runner = match options.driver {
        Driver::Threads { .. } => Runner::Threads(threads::Threads::spawn(committer, workers, &caller, options.pin)?),
        Driver::Inline => Runner::Stepped(stepper(stepped::inline(committer))),
        Driver::Virtual { seed, .. } => {
            Runner::Stepped(stepper(stepped::interleaved(committer, workers, options.patience, seed)))
        }
        Driver::Modelled { .. } => Runner::Modelled(stepper(Box::new(modelled::Cores::new(committer, workers)))),
    };
    let (mut probe, event_cost) = (Probe::new(&caller.commands.meters, 0), options.experiments.event_cost);
    probe.enter(State::Busy, None, 0);
    Ok(Engine { runner, port: caller, probe: Mutex::new((probe, 0)), event_cost, recording_failure })
}

impl Engine {
    /// Starts an engine with no nodes and no apps.
    pub fn start(config: &Config, options: &Options) -> Result<Self, Error> {
        for_width!(config, start(config, options))
    }

    /// Sends a batch. Its commands take effect together and in order, before anything more is placed.
    ///
    /// It waits while the command queue is full. That never depends on events being read.
    pub fn send(&self, commands: Vec<Command>) -> Result<Ticket, Error> {
        if let Runner::Modelled(model) = &self.runner {
            self.catch_up();
            model.run(|model| model.ring(self.port.commands.meters.now_ns()))?;
        }
        self.port.commands.send(commands).ok_or_else(|| Error::of(&self.port.commands))
    }

    /// Sends a [`Command::Reload`], after checking the configuration on the caller's thread.
    pub fn reload(&self, config: &Config) -> Result<Ticket, Error> {
        self.send(vec![Command::Reload(Arc::new(config.resolve()?))])
    }

    /// A handle for calls from any thread. This engine's events must still be read, or placement pauses.
    pub fn handle(&self) -> Handle {
        let stepper = match &self.runner {
            Runner::Threads(_) => None,
            Runner::Stepped(stepper) | Runner::Modelled(stepper) => Some(Arc::clone(stepper)),
        };
        Handle { port: Arc::clone(&self.port.commands), stepper, owner: None }
    }

    /// Gives up the events, for a caller that learns all that it needs from the replies to its calls. The engine runs
    /// until this handle and its clones are dropped.
    pub fn into_handle(self) -> Handle {
        self.port.commands.stop_reading();
        let mut handle = self.handle();
        handle.owner = Some(Arc::new(Mutex::new(self)));
        handle
    }

    /// The next batch of events, or `None` once all that was sent has taken effect and nothing more can be placed.
    ///
    /// The answer is exact: it involves no timeout.
    pub fn recv(&mut self) -> Result<Option<Events<'_>>, Error> {
        self.check()?;
        self.catch_up();
        while !self.port.has_events() && !self.port.is_settled() {
            self.work_or_wait(None)?;
        }
        Ok(self.receive())
    }

    /// The next batch of events, if there is one by the timeout. Unlike [`Engine::recv`], it also waits for batches
    /// that other threads have yet to send, and it may return early. Without threads, it takes one step instead.
    pub fn poll(&mut self, timeout: Duration) -> Result<Option<Events<'_>>, Error> {
        self.check()?;
        self.catch_up();
        if !self.port.has_events() {
            self.work_or_wait(Some(timeout))?;
        }
        Ok(self.receive())
    }

    /// Awaits the next batch of events, under any async runtime. If the future is dropped, no event is lost.
    ///
    /// ```
    /// use heddle_engine::*;
    ///
    /// let config = Config::new([QueueConfig::new("default", Capacity::Percent(100.0))]);
    /// let mut engine = Engine::start(&config, &Options::default())?;
    /// pollster::block_on(async {
    ///     engine.handle().submit(App::new(AppId(1), "default", "alice")).await?;
    ///     let first = engine.next_events().await?.next();
    ///     assert!(matches!(first, Some(Event::Accepted { app: AppId(1), .. })));
    ///     Ok::<(), Error>(())
    /// })?;
    /// # Ok::<(), Error>(())
    /// ```
    pub async fn next_events(&mut self) -> Result<Events<'_>, Error> {
        std::future::poll_fn(|context| {
            self.port.commands.reader.register(context.waker());
            self.check()?;
            while !matches!(self.runner, Runner::Threads(_)) && !self.port.has_events() && !self.port.is_settled() {
                self.work_or_wait(None)?;
            }
            if self.port.has_events() { Poll::Ready(Ok::<_, Error>(())) } else { Poll::Pending }
        })
        .await?;
        Ok(self.receive().expect("only this engine takes its events"))
    }

    /// Sends a batch, and returns all events until nothing more can be placed.
    pub fn run(&mut self, commands: Vec<Command>) -> Result<Vec<Event>, Error> {
        self.send(commands)?;
        self.drain()
    }

    /// Refuses further batches, carries out those already sent, stops the threads and returns the unread events.
    pub fn shutdown(mut self) -> Result<Vec<Event>, Error> {
        self.port.commands.close();
        let (mut events, failure) = (self.drain()?, Arc::clone(&self.recording_failure));
        // The last lines of a recording are written as the committer goes.
        drop(self);
        events.extend(failure.pop().map(Event::RecordingStopped));
        Ok(events)
    }

    /// The counters as of the last batch of events.
    pub fn stats(&self) -> Stats {
        self.port.stats()
    }

    /// A handle through which any thread can read the counters and histograms as they are now.
    pub fn monitor(&self) -> Monitor {
        Monitor(Arc::clone(&self.port.commands.meters))
    }

    /// The time since the engine started, by the clock of its metrics.
    pub fn now(&self) -> Duration {
        if matches!(self.runner, Runner::Modelled(_)) {
            self.catch_up();
        }
        Duration::from_nanos(self.port.commands.meters.now_ns())
    }

    /// The queues and the configuration, as of the last batch of events.
    pub fn queues(&self) -> &Arc<QueueTree> {
        &self.port.tree
    }

    /// Where the threads run.
    pub fn pinning(&self) -> &Pinning {
        match &self.runner {
            Runner::Threads(threads) => &threads.pinning,
            _ => &Pinning::NoThreads,
        }
    }

    fn drain(&mut self) -> Result<Vec<Event>, Error> {
        let mut all = Vec::new();
        while let Some(events) = self.recv()? {
            all.extend(events);
        }
        Ok(all)
    }

    /// Charges the caller for its time since it last called. Modelled threads then run until as late.
    #[inline]
    fn catch_up(&self) {
        if self.port.commands.meters.level >= crate::Profiling::Timings {
            let (probe, events) = &mut *self.probe.lock();
            probe.did(Work::Caller, std::mem::take(events));
            if let Runner::Modelled(model) = &self.runner {
                // A failure is the next call's to report.
                _ = model.run(|model| while model.step(probe.now_ns) {});
                probe.meters.modelled_ns.set(probe.now_ns);
                probe.begin();
            }
        }
    }

    fn receive(&mut self) -> Option<Events<'_>> {
        let (probe, uncharged) = self.probe.get_mut();
        probe.begin();
        let [first_ns, sent_ns] = self.port.take_delivery()?;
        let events = self.port.events();
        probe.received(sent_ns, None);
        probe.record(Series::Delivery, probe.since(first_ns), events.len());
        probe.spend(self.event_cost, events.len());
        *uncharged = events.len();
        if let Runner::Modelled(model) = &self.runner {
            _ = model.run(|model| model.ring(probe.now_ns));
        }
        Some(events)
    }

    fn work_or_wait(&mut self, timeout: Option<Duration>) -> Result<(), Error> {
        self.check()?;
        let (probe, _) = self.probe.get_mut();
        match &mut self.runner {
            Runner::Threads(threads) => threads.await_events(&mut self.port, probe, timeout),
            Runner::Stepped(stepper) => _ = stepper.run(|steps| steps.step(u64::MAX))?,
            Runner::Modelled(model) => {
                let after = |time: Duration| u64::try_from(time.as_nanos()).ok()?.checked_add(probe.now_ns);
                let until_ns = timeout.and_then(after);
                model.run(|model| {
                    // Another thread may have sent something.
                    model.ring(probe.now_ns);
                    while !self.port.has_events() && model.step(until_ns.unwrap_or(u64::MAX)) {}
                })?;
                probe.idle_until(until_ns.filter(|_| !self.port.has_events()).unwrap_or(0), None);
            }
        }
        Ok(())
    }

    fn check(&self) -> Result<(), Error> {
        self.port.commands.failure.get().map_or(Ok(()), |_| Err(Error::of(&self.port.commands)))
    }
}

impl std::fmt::Debug for Engine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Engine").field("pinning", self.pinning()).finish_non_exhaustive()
    }
}
