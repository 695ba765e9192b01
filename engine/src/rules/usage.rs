//! What each queue and user holds, and how much more a queue may take.

use std::sync::Arc;

use super::Vector;
use super::measure::{Measure, largest};
use super::user_limit::{LeafAccount, UserAccount};
use crate::{Config, QueueTree};

/// The index of the root queue.
pub const ROOT: u32 = 0;

#[derive(Clone, Debug)]
pub struct QueueAccount<const N: usize> {
    pub used: Vector<N>,
    pub maximum: Vector<N>,
    utilisation_scale: [f64; N],
    pub parent: u32,
}

/// The bounds that an offer carries down to a queue.
#[derive(Clone, Copy, Debug)]
pub struct Room<const N: usize> {
    /// Hadoop's limit: the queue's maximum or what its parent can spare, whichever compares lower.
    pub limit: Vector<N>,
    /// What the maximums from here up leave of each resource. Accept demands it, and the limit alone can miss it.
    pub under_maximums: Vector<N>,
}

/// The accounts of all queues and users. The ledger has the true ones, and each planner a copy that runs ahead.
#[derive(Clone, Debug)]
pub struct Usage<const N: usize> {
    pub tree: Arc<QueueTree>,
    pub measure: Measure<N>,
    pub queues: Vec<QueueAccount<N>>,
    /// By queue index; those of parents are unused.
    pub(super) leaves: Vec<LeafAccount<N>>,
    /// One for each user in each leaf.
    pub users: Vec<UserAccount<N>>,
}

impl<const N: usize> Usage<N> {
    pub fn new(config: &Config, tree: Arc<QueueTree>) -> Self {
        let account = |queue: &crate::Queue| QueueAccount {
            used: Vector::ZERO,
            maximum: Vector::ZERO,
            utilisation_scale: [0.0; N],
            parent: queue.parent.unwrap_or(0) as u32,
        };
        Self {
            measure: Measure::new(config),
            queues: tree.queues().iter().map(account).collect(),
            leaves: vec![LeafAccount::default(); tree.queues().len()],
            users: Vec::new(),
            tree,
        }
    }

    /// Works out everything that depends on the cluster's size. It walks all queues and users.
    pub fn set_total(&mut self, total: Vector<N>) {
        self.measure.set_total(total);
        let measure = &self.measure;
        let cluster = measure.granted(total);
        for ((queue, account), leaf) in self.tree.queues().iter().zip(&mut self.queues).zip(&mut self.leaves) {
            let guarantee = measure.project(&queue.guarantee(&cluster));
            account.maximum = measure.project(&queue.maximum(&cluster));
            let yardstick = if queue.absolute_capacity > 0.0 { measure.max(guarantee, measure.minimum) } else { total };
            account.utilisation_scale = measure.utilisation_scale(yardstick);
            leaf.resize(measure, &queue.settings, guarantee, account.maximum);
        }
        for user in &mut self.users {
            user.resize(measure, &mut self.leaves[user.leaf as usize]);
        }
    }

    /// Adds `amount`, which may be negative, to a user and to every queue from its leaf up.
    #[inline(always)]
    pub fn charge(&mut self, user: u32, amount: Vector<N>) {
        let account = &mut self.users[user as usize];
        let mut queue = account.leaf;
        account.charge(&self.measure, &mut self.leaves[queue as usize], amount);
        loop {
            let account = &mut self.queues[queue as usize];
            account.used += amount;
            if queue == ROOT {
                break;
            }
            queue = account.parent;
        }
    }

    /// Whether one more container keeps the leaf and all above it within their maximums.
    #[inline]
    pub fn fits_maximums(&self, leaf: u32, size: Vector<N>) -> bool {
        let (mut queue, mut fits) = (leaf, true);
        loop {
            fits &= size.fits(self.under_maximum(queue));
            if queue == ROOT {
                return fits;
            }
            queue = self.queues[queue as usize].parent;
        }
    }

    #[inline]
    fn under_maximum(&self, queue: u32) -> Vector<N> {
        let account = &self.queues[queue as usize];
        account.maximum - account.used
    }

    /// Use relative to the guarantee, or to the cluster for a queue with no guarantee.
    #[inline]
    pub fn utilisation(&self, queue: u32) -> f32 {
        let account = &self.queues[queue as usize];
        largest((0..N).map(|i| account.used.0[i] as f64 * account.utilisation_scale[i])) as f32
    }

    /// A queue's room, given root's limit and what each parent's blocked children ahead of the path withhold.
    #[inline]
    pub fn room(&self, queue: u32, root_limit: Vector<N>, withheld: &impl Fn(u32) -> Vector<N>) -> Room<N> {
        // Root's maximum is the cluster, which the fit on a node already enforces.
        let of_root = Room { limit: root_limit, under_maximums: Vector::VAST };
        if queue == ROOT { of_root } else { self.child_room(queue, root_limit, withheld) }
    }

    #[inline(never)]
    fn child_room(&self, child: u32, root_limit: Vector<N>, withheld: &impl Fn(u32) -> Vector<N>) -> Room<N> {
        let account = &self.queues[child as usize];
        let above = self.room(account.parent, root_limit, withheld);
        let spared = above.limit - withheld(account.parent) - self.queues[account.parent as usize].used + account.used;
        Room {
            limit: self.measure.min(account.maximum, self.measure.round_down(spared)),
            under_maximums: above.under_maximums.each_min(self.under_maximum(child)),
        }
    }

    /// A lower bound on a child's headroom, given one on what its parent can spare.
    #[inline]
    pub fn sure_headroom(&self, spare: Vector<N>, child: u32) -> Vector<N> {
        // Rounding the child's limit down takes off less than the minimum.
        (spare - self.measure.minimum).each_min(self.under_maximum(child))
    }

    /// The largest container that the queue may take now.
    #[inline]
    pub fn headroom(&self, queue: u32, room: Room<N>) -> Vector<N> {
        (room.limit - self.queues[queue as usize].used).each_min(room.under_maximums)
    }

    #[inline(never)]
    pub fn is_at_limit(&self, queue: u32, room: Room<N>) -> bool {
        self.measure.compare(self.queues[queue as usize].used, room.limit).is_ge()
    }

    /// Whether the room comes from the queue's own maximum, and so does not depend on what other queues use.
    pub fn is_bound_by_own_maximum(&self, queue: u32, room: Room<N>) -> bool {
        room.limit == self.queues[queue as usize].maximum && room.under_maximums == self.under_maximum(queue)
    }
}
