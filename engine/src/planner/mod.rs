//! Works out the next containers in strict order, on a private copy of the published state.
//!
//! A planner books its own proposals at once and so runs ahead of the ledger. It never undoes one: the committer
//! publishes the rows of every proposal, accepted or not, and the next snapshot overwrites them.

mod demand;
mod heaps;
mod nodes;
mod offer;
mod queues;
mod refresh;
mod sizes;
mod users;

use std::ops::Range;
use std::sync::Arc;

pub use nodes::SHARD_NODES;

use crate::rules::{ROOT, Usage, Vector};
use crate::slab::SlotSet;
use crate::snapshot::{AppRow, AskRow, Proposal, Row};
use crate::{AppOrder, Config, QueueTree};

/// The part of the work that one planner does.
#[derive(Clone, Debug, Default)]
pub struct Lane {
    /// The node that the next search starts at. It moves on with each container, which spreads them.
    pub cursor: u32,
    /// Its home: the only nodes that it places on. `None` is the whole cluster, and every queue.
    pub home: Option<Range<u32>>,
    /// With a home, which of root's children it serves.
    pub branches: Vec<bool>,
}

/// Why a planner has no next proposal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Halt {
    /// The rules allow nothing more in its lane.
    Exhausted,
    /// The next decision depends on other lanes: its home is full, or a queue is short of headroom.
    Contended,
}

#[derive(Clone, Default)]
struct LeafState<const N: usize> {
    /// The leaf's first app, while nothing has changed the leaf's order.
    front: Option<offer::Front<N>>,
    order: AppOrder,
    /// The most of each resource among the sizes skipped for want of a node.
    largest_roomless: Vector<N>,
    /// The least threshold among the users over the limit, or infinity.
    next_threshold: f64,
    /// The user limit that those users were last found to be over.
    checked_limit: Option<Vector<N>>,
}

pub struct Planner<const N: usize> {
    usage: Usage<N>,
    nodes: nodes::NodeSnapshot<N>,

    apps: Vec<AppRow>,
    asks: Vec<AskRow>,
    queues: queues::QueueOrder<N>,
    demand: demand::Demand<N>,
    /// By queue index; those of parents are unused.
    leaves: Vec<LeafState<N>>,
    /// For each leaf, its users who are over the limit, by the bits of their thresholds.
    users_over_limit: heaps::Heaps<u64>,
    changed_apps: SlotSet,
    changed_leaves: SlotSet,
    scratch: Vec<u32>,
    /// Whether other lanes run beside this one.
    divided: bool,
    home: Range<u32>,
    cursor: u32,
    root_limit: Vector<N>,
    excluded_branches: Vec<u32>,
    /// What the offer under way has found.
    proposal: Proposal,
}

impl<const N: usize> Planner<N> {
    pub fn new(config: &Config, tree: Arc<QueueTree>) -> Self {
        let leaf = |queue: &crate::Queue| LeafState {
            order: queue.settings.app_order,
            next_threshold: f64::INFINITY,
            ..LeafState::default()
        };
        let usage = Usage::new(config, Arc::clone(&tree));
        Self {
            nodes: nodes::NodeSnapshot::new(usage.measure.minimum),
            usage,

            apps: Vec::new(),
            asks: Vec::new(),
            queues: queues::QueueOrder::new(&tree),
            demand: demand::Demand::new(tree.queues().len()),
            leaves: tree.queues().iter().map(leaf).collect(),
            users_over_limit: heaps::Heaps::default(),
            changed_apps: SlotSet::default(),
            changed_leaves: SlotSet::default(),
            scratch: Vec::new(),
            divided: false,
            home: 0..0,
            cursor: 0,
            root_limit: Vector::ZERO,
            excluded_branches: Vec::new(),
            proposal: Proposal::default(),
        }
    }

    /// Catches up with a snapshot and takes on a lane.
    pub fn begin(&mut self, snapshot: &[Row<N>], lane: &Lane) {
        self.refresh(snapshot);
        while let Some(branch) = self.excluded_branches.pop() {
            self.queues.wake(&self.usage, branch);
        }
        self.divided = lane.home.is_some();
        self.home = lane.home.clone().unwrap_or(0..self.nodes.slots());
        self.cursor = lane.cursor.clamp(self.home.start, self.home.end);
        self.root_limit = self.usage.measure.total;
        if self.divided {
            // The cluster has at least the home's room to spare, whatever the other lanes take.
            self.root_limit = self.usage.queues[ROOT as usize].used + self.nodes.free_in(self.home.clone());
            self.queues.reopen(&self.usage, ROOT);
            let branches = self.usage.tree[ROOT as usize].children.clone();
            for (branch, _) in branches.zip(&lane.branches).filter(|(_, own)| !**own) {
                self.queues.exclude(ROOT, branch as u32);
                self.excluded_branches.push(branch as u32);
            }
        }
    }

    /// Adds proposals until there are `limit`, or says why there are no more.
    pub fn plan(&mut self, proposals: &mut Vec<Proposal>, limit: usize) -> Result<(), Halt> {
        while proposals.len() < limit {
            self.propose(proposals)?;
        }
        Ok(())
    }
}
