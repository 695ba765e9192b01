//! What one ask does with an offer: allocate, reserve, trade or pass.

use super::Pool;
use crate::planner::booking::Subject;
use crate::planner::closeness::{Closeness, FITS};
use crate::planner::view::{Spot, View};
use crate::snapshot::{Action, NONE};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Decision {
    /// The view's proposal is set.
    Proposed,
    /// It exceeds the leaf's headroom, and so holds up every later app.
    Barrier,
    /// It can do nothing until a node comes this close to holding it.
    Waits(Closeness),
}

/// The nodes that an ask may have.
pub trait Finder<const N: usize> {
    /// One that is at least this close to holding it.
    fn find(&mut self, pool: &mut Pool<N>, view: &mut View<N>, closeness: Closeness) -> Option<Spot>;

    /// The one that lacks least among those that do not fit, if any is at least as close as `floor`.
    fn find_closest(&mut self, pool: &mut Pool<N>, view: &mut View<N>, floor: Closeness) -> Option<Spot> {
        (floor..FITS).rev().find_map(|closeness| self.find(pool, view, closeness))
    }
}

/// For an ask that any node will do for. What one such search finds out holds for all asks of the size.
pub struct AnyNode {
    pub size: u32,
}

impl<const N: usize> Finder<N> for AnyNode {
    #[inline(always)]
    fn find(&mut self, pool: &mut Pool<N>, view: &mut View<N>, closeness: Closeness) -> Option<Spot> {
        let sizes = &mut pool.demand.sizes;
        if sizes.ceiling(self.size) < closeness {
            return None;
        }
        let node = view.find_any(pool.partition, sizes.amounts(self.size), closeness);
        // A lane sees only its home.
        if node.is_none() && !view.divided {
            sizes.lower(self.size, closeness - 1);
        }
        Some(Spot { node: node?, claim: Default::default() })
    }
}

impl<const N: usize> Pool<N> {
    /// For an ask whose user is within the limit.
    #[inline(always)]
    pub(super) fn decide(
        &mut self,
        view: &mut View<N>,
        subject: &Subject<N>,
        has_headroom: bool,
        mut finder: impl Finder<N>,
    ) -> Decision {
        let ask = subject.ask;
        let (count, reserved) = (view.asks[ask as usize].count, view.asks[ask as usize].reserved);
        // A reservation is charged already, so trading it needs no headroom, unless that changes the partition.
        if !has_headroom && (reserved == 0 || !view.config.continue_looking || self.usage.lent) {
            return Decision::Barrier;
        }
        let may_add = has_headroom && reserved < count;
        if !may_add && !view.config.continue_looking {
            return Decision::Waits(FITS);
        }
        let worst = (!may_add).then(|| view.reservations.worst_of(ask));
        let gives_up = worst.map_or(NONE, |(_, node)| node);
        if let Some(spot) = finder.find(self, view, FITS) {
            return propose(view, subject, Action::Allocate, Some(spot), gives_up);
        }
        // With all the reservations that it may have, it moves the worst to any node that lacks less.
        let floor = worst.map_or(0, |(closeness, _)| closeness + 1);
        if self.usage.lent || view.divided || (!may_add && reserved < count) {
            return Decision::Waits(FITS);
        }
        match finder.find_closest(self, view, floor) {
            Some(spot) => propose(view, subject, Action::Reserve, Some(spot), gives_up),
            None => Decision::Waits(floor.min(FITS)),
        }
    }
}

#[inline(always)]
pub fn propose<const N: usize>(
    view: &mut View<N>,
    subject: &Subject<N>,
    action: Action,
    spot: Option<Spot>,
    gives_up: u32,
) -> Decision {
    view.propose(subject, action, spot, gives_up);
    Decision::Proposed
}
