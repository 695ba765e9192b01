//! The caller's own say in which node a container gets.

use std::num::NonZeroUsize;
use std::sync::Arc;

use crate::{AppId, Node, Resource};

type Filter = dyn Fn(&Request, &Node) -> bool + Send + Sync;
type Scorer = dyn Fn(&Request, &Candidate<'_>) -> f64 + Send + Sync;

/// A node filter and a node scorer, which run on the workers. Set it in [`Options::policy`](crate::Options::policy).
///
/// It picks nodes and nothing else: order and limits stay the engine's. Both functions are called from several threads,
/// and for proposals that are never committed. If one panics, the engine [dies](crate::Error::Died) with its message.
///
/// ```
/// use heddle_engine::*;
///
/// let mut options = Options::default();
/// options.policy = Policy::default()
///     .filter(|_, node| !node.attributes.contains_key("draining"))
///     .scorer(|_, candidate| -candidate.free.memory_mb() as f64); // The fullest node that fits.
///
/// let config = Config::new([QueueConfig::new("default", Capacity::Percent(100.0))]);
/// let heddle = Engine::start(&config, &options)?.into_handle();
/// heddle.add_node(Node::new(NodeId(1), Resource::new(16384, 8))).wait()?;
/// heddle.add_node(Node::new(NodeId(2), Resource::new(8192, 8))).wait()?;
/// heddle.add_node(Node::new(NodeId(3), Resource::new(4096, 8)).attribute("draining", "yes")).wait()?;
/// heddle.submit(App::new(AppId(1), "default", "alice")).wait()?;
/// let reply = heddle.allocate(Allocate::new(AppId(1), 0).ask(Ask::new(Resource::new(2048, 1), 3))).wait()?;
/// assert!(reply.allocated.len() == 3 && reply.allocated.iter().all(|container| container.node == NodeId(2)));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone)]
pub struct Policy {
    filter: Option<Arc<Filter>>,
    pub(crate) scorer: Option<Arc<Scorer>>,
    pub(crate) candidates: usize,
}

/// What a [`Policy`] is asked about: one container of an ask.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Request {
    /// Its owner.
    pub app: AppId,
    /// The priority of its ask.
    pub priority: i32,
    /// The request id of its ask.
    pub request_id: u64,
    /// Its size, after rounding.
    pub size: Resource,
    /// Whether it is its app's master.
    pub is_master: bool,
}

/// A node that has room for a [`Request`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Candidate<'a> {
    /// The node, with its capacity and attributes.
    pub node: &'a Node,
    /// Its free room before this container, in the resources that the calculator counts.
    pub free: Resource,
    /// The members of the same gang that are already planned there.
    pub members: u32,
}

impl Default for Policy {
    /// Allows every node, and leaves the choice to [`NodeChoice`](crate::NodeChoice).
    fn default() -> Self {
        Self { filter: None, scorer: None, candidates: 100 }
    }
}

impl Policy {
    /// Keeps a request off the nodes for which `allows` is false, for containers and reservations alike.
    ///
    /// The answer must follow from its arguments alone, since the engine asks again only when they change. To close
    /// a node for a while, update its attributes or send [`Command::SetSchedulable`](crate::Command::SetSchedulable).
    #[must_use]
    pub fn filter(self, allows: impl Fn(&Request, &Node) -> bool + Send + Sync + 'static) -> Self {
        Self { filter: Some(Arc::new(allows)), ..self }
    }

    /// Gives each container the candidate with the highest score, and of equals the first. NaN is the lowest.
    ///
    /// An ask's preferred nodes and racks go first, unscored.
    #[must_use]
    pub fn scorer(self, score: impl Fn(&Request, &Candidate<'_>) -> f64 + Send + Sync + 'static) -> Self {
        Self { scorer: Some(Arc::new(score)), ..self }
    }

    /// Scores this many nodes with room, from the last one used onwards. It is 100 by default.
    #[must_use]
    pub fn candidates(self, count: NonZeroUsize) -> Self {
        Self { candidates: count.get(), ..self }
    }

    pub(crate) fn is_set(&self) -> bool {
        self.filter.is_some() || self.scorer.is_some()
    }

    #[inline]
    pub(crate) fn allows(&self, request: &Request, node: &Node) -> bool {
        self.filter.as_ref().is_none_or(|allows| allows(request, node))
    }

    /// As an integer that orders as the score does.
    #[inline]
    pub(crate) fn rank(&self, request: &Request, candidate: &Candidate<'_>) -> i64 {
        // Adding 0 makes both zeros one.
        let score = self.scorer.as_ref().map_or(0.0, |score| score(request, candidate)) + 0.0;
        let bits = score.to_bits() as i64;
        if score.is_nan() { i64::MIN } else { bits ^ ((bits >> 63) as u64 >> 1) as i64 }
    }
}

impl std::fmt::Debug for Policy {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut fields = f.debug_struct("Policy");
        fields.field("filters", &self.filter.is_some()).field("scores", &self.scorer.is_some());
        fields.field("candidates", &self.candidates).finish()
    }
}
