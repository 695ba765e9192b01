//! Works out the next containers in strict order, on a private copy of the published state.
//!
//! A planner books its own proposals at once and so runs ahead of the ledger. It never undoes one: the committer
//! publishes the rows of every proposal that it does not commit, and the next snapshot overwrites them.
//!
//! The [`View`] is the copy. Each [`Pool`] orders the asks that one partition's nodes may serve.

mod booking;
mod closeness;
mod gangs;
mod pool;
mod refresh;
mod view;

use std::ops::Range;
use std::sync::Arc;

use pool::Pool;
pub use view::SHARD_NODES;
use view::View;

use crate::slab::SlotSet;
use crate::snapshot::{Proposal, Snapshot};
use crate::{Policy, QueueTree};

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
    /// The next decision depends on other lanes: its home is full, or a queue is short of headroom. Or else on
    /// what the committer makes of a gathering.
    Contended,
}

pub struct Planner<const N: usize> {
    tree: Arc<QueueTree>,
    view: View<N>,
    /// In the order that they are served: the default partition's, and then each other's own asks before its borrowers.
    pools: Vec<Pool<N>>,
    changed_apps: SlotSet,
}

impl<const N: usize> Planner<N> {
    pub fn new(tree: Arc<QueueTree>) -> Self {
        let view = View::new(Arc::clone(tree.config()));
        let mut planner = Self { tree, view, pools: Vec::new(), changed_apps: SlotSet::default() };
        planner.open_partition("".into(), false);
        planner
    }

    #[must_use]
    pub fn with_policy(mut self, policy: Policy) -> Self {
        self.view.policy = policy;
        self
    }

    /// Catches up with a snapshot and takes on a lane.
    pub fn begin(&mut self, snapshot: &Snapshot<N>, lane: &Lane) {
        self.refresh(snapshot);
        self.view.take_lane(lane);
        self.pools.iter_mut().for_each(|pool| pool.take_lane(&self.view, lane));
    }

    /// Adds proposals until there are `limit`, or more to complete a gang; or says why there are no more.
    pub fn plan(&mut self, proposals: &mut Vec<Proposal>, limit: usize) -> Result<(), Halt> {
        if limit > 0 {
            self.propose_gathered(proposals)?;
        }
        while proposals.len() < limit {
            if let Err(halt) = self.find_proposal() {
                // A trade may have freed a node since.
                return self.propose_gathered(proposals).and(Err(halt));
            }
            if self.view.proposal.action.is_of_gang() {
                self.propose_gang(proposals)?;
            } else {
                self.book();
                proposals.push(self.view.proposal);
            }
        }
        Ok(())
    }

    /// In each pool, first the offer, and then the trades of reservations that no offer reaches.
    #[inline(always)]
    fn find_proposal(&mut self) -> Result<(), Halt> {
        for pool in &mut self.pools {
            match pool.offer(&mut self.view) {
                Err(Halt::Exhausted) if pool.propose_trade(&mut self.view) => return Ok(()),
                Err(Halt::Exhausted) => {}
                answer => return answer,
            }
        }
        Err(Halt::Exhausted)
    }
}
