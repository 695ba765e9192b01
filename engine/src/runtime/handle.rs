//! Calls on an engine from any thread or task.

use std::sync::Arc;

use parking_lot::Mutex;

use super::pending::Pending;
use super::stepped::Stepper;
use super::{Engine, Error};
use crate::pipeline::{Answer, CommandPort, Question};
use crate::{
    Allocate, App, AppId, Command, Config, ContainerId, Monitor, Name, Node, NodeStatus, Reply, Ticket, Usage, Wait,
};

/// Makes calls on an [`Engine`]. It is cheap to clone, and any thread may have one.
///
/// Each call is sent at once, and returns a [`Pending`] answer to wait for or to await. A thread's calls take effect in
/// the order that it makes them. What they cause is in the engine's events too.
///
/// ```
/// use heddle_engine::*;
///
/// let config = Config::new([QueueConfig::unlimited("default", Capacity::Percent(100.0))]);
/// let heddle = Engine::start(&config, &Options::default())?.into_handle();
/// heddle.add_node(Node::new(NodeId(1), Resource::new(65536, 64))).wait()?;
///
/// let masters = (0..4).map(AppId).map(|app| {
///     let heddle = heddle.clone();
///     std::thread::spawn(move || {
///         heddle.submit(App::new(app, "default", "alice")).wait()?;
///         heddle.allocate(Allocate::new(app, 0).ask(Ask::new(Resource::new(1024, 1), 10))).wait()
///     })
/// });
/// for master in masters.collect::<Vec<_>>() {
///     master.join().unwrap()?;
/// }
/// assert_eq!(heddle.usage().wait()?.queue("root.default").unwrap().used.memory_mb(), 40 * 1024);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone)]
pub struct Handle {
    pub(super) port: Arc<CommandPort>,
    pub(super) stepper: Option<Arc<Stepper>>,
    /// After [`Engine::into_handle`].
    pub(super) owner: Option<Arc<Mutex<Engine>>>,
}

impl Handle {
    /// Adds a node.
    pub fn add_node(&self, node: Node) -> Pending<()> {
        self.call(Command::AddNode(node))
    }

    /// Submits an app. The answer is the full path of its leaf.
    pub fn submit(&self, app: App) -> Pending<Name> {
        self.request(Command::Submit(app), |answer| if let Answer::Accepted(leaf) = answer { Some(leaf) } else { None })
    }

    /// Makes an allocate call that [waits](Allocate::waits) for the containers that can be placed now.
    pub fn allocate(&self, call: Allocate) -> Pending<Arc<Reply>> {
        let command = Command::Allocate(Allocate { waits: true, ..call });
        self.request(command, |answer| if let Answer::Replied(reply) = answer { Some(reply) } else { None })
    }

    /// Says that containers have stopped.
    pub fn release(&self, containers: impl IntoIterator<Item = ContainerId>) -> Pending<()> {
        self.call(Command::Release(containers.into_iter().collect()))
    }

    /// Ends an app, with its containers and asks.
    pub fn finish(&self, app: AppId) -> Pending<()> {
        self.call(Command::Finish(app))
    }

    /// Replaces the configuration, whole or not at all.
    pub fn reload(&self, config: &Config) -> Pending<()> {
        config
            .resolve()
            .map_or_else(|errors| Pending::failed(errors.into()), |own| self.call(Command::Reload(own.into())))
    }

    /// Carries out any one command.
    ///
    /// ```
    /// use heddle_engine::*;
    ///
    /// let config = Config::new([QueueConfig::new("default", Capacity::Percent(100.0))]);
    /// let heddle = Engine::start(&config, &Options::default())?.into_handle();
    /// let answer = heddle.call(Command::RemoveNode(NodeId(7))).wait();
    /// assert!(matches!(answer, Err(Error::Refused(Refusal::UnknownNode))));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn call(&self, command: Command) -> Pending<()> {
        self.request(command, |_| Some(()))
    }

    /// As [`Engine::send`]. A batch that gets a ticket takes effect, unless the engine is dropped first.
    pub fn send(&self, commands: Vec<Command>) -> Result<Ticket, Error> {
        self.port.send(commands).inspect(|_| self.stir()).ok_or_else(|| Error::of(&self.port))
    }

    /// Every node with its free room, in order of id. It walks all nodes and containers.
    pub fn nodes(&self) -> Pending<Vec<NodeStatus>> {
        self.inquire(Question::Nodes, |answer| if let Answer::Nodes(nodes) = answer { Some(nodes) } else { None })
    }

    /// What each queue and app holds and wants. It walks all queues, apps and containers.
    pub fn usage(&self) -> Pending<Usage> {
        self.inquire(Question::Usage, |answer| if let Answer::Usage(usage) = answer { Some(usage) } else { None })
    }

    /// Why an app's first ask waits, or `None` if it has no ask. Its later asks wait behind that one.
    ///
    /// ```
    /// use heddle_engine::*;
    ///
    /// let config = Config::new([QueueConfig::new("default", Capacity::Percent(100.0))]);
    /// let heddle = Engine::start(&config, &Options::default())?.into_handle();
    /// heddle.add_node(Node::new(NodeId(1), Resource::new(8192, 8)).attribute("gpu", "a100")).wait()?;
    /// heddle.submit(App::new(AppId(1), "default", "alice")).wait()?;
    /// heddle.call(Command::Ask(AppId(1), Ask::new(Resource::new(1024, 1), 1).requires("gpu", ["h100"]))).wait()?;
    /// assert_eq!(heddle.why(AppId(1)).wait()?.unwrap().cause, WaitCause::NoNodeMatches);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn why(&self, app: AppId) -> Pending<Option<Wait>> {
        let read = |answer| if let Answer::Why(wait) = answer { Some(wait.map(|wait| *wait)) } else { None };
        self.inquire(Question::Why(app), read)
    }

    /// Reads the counters and histograms.
    pub fn monitor(&self) -> Monitor {
        Monitor(Arc::clone(&self.port.meters))
    }

    /// Without threads, a task that awaits events is what carries a batch out.
    fn stir(&self) {
        self.stepper.iter().for_each(|_| self.port.reader.wake());
    }

    fn request<T>(&self, command: Command, read: fn(Answer) -> Option<T>) -> Pending<T> {
        let (asker, answer) = oneshot::channel();
        self.port.send_for(vec![command], Some(asker));
        self.stir();
        Pending::new(self.clone(), answer, read)
    }

    fn inquire<T>(&self, question: Question, read: fn(Answer) -> Option<T>) -> Pending<T> {
        let (asker, answer) = oneshot::channel();
        self.port.ask(question, asker);
        Pending::new(self.clone(), answer, read)
    }
}

impl std::fmt::Debug for Handle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Handle").finish_non_exhaustive()
    }
}
