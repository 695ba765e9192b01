//! What each queue and user holds in one partition, and how much more a queue may take.

use std::sync::Arc;

use super::Vector;
use super::measure::{Measure, largest};
use super::user_limit::{LeafAccount, UserAccount};
use crate::{Name, QueueTree};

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
    pub partition: Name,
    /// Whether these are the limits on asks that borrow the partition, which only its size sets.
    pub lent: bool,
    /// By shares of the partition: for utilisation and the user-limit formula.
    pub measure: Measure<N>,
    /// By shares of the whole cluster: for comparing use with a limit.
    pub cluster: Measure<N>,
    /// How far the two can disagree: the least of the partition's shares of the cluster, over the greatest.
    pub(super) likeness: f64,
    pub queues: Vec<QueueAccount<N>>,
    /// Each queue's guarantee as a fraction of the partition.
    pub fractions: Vec<f32>,
    /// By queue index; of those of parents, only the guarantee is used.
    pub(super) leaves: Vec<LeafAccount<N>>,
    /// One for each user in each leaf.
    pub users: Vec<UserAccount<N>>,
}

impl<const N: usize> Usage<N> {
    pub fn new(tree: Arc<QueueTree>, partition: Name, lent: bool) -> Self {
        let account = |queue: &crate::Queue| QueueAccount {
            used: Vector::ZERO,
            maximum: Vector::ZERO,
            utilisation_scale: [0.0; N],
            parent: queue.parent.unwrap_or(0) as u32,
        };
        Self {
            partition,
            lent,
            measure: Measure::new(tree.config()),
            cluster: Measure::new(tree.config()),
            likeness: 1.0,
            queues: tree.queues().iter().map(account).collect(),
            fractions: vec![0.0; tree.queues().len()],
            leaves: vec![LeafAccount::default(); tree.queues().len()],
            users: Vec::new(),
            tree,
        }
    }

    /// Works out everything that depends on the sizes of the partition and the cluster. It walks all queues and users.
    pub fn set_total(&mut self, total: Vector<N>, cluster: Vector<N>) {
        self.measure.set_total(total);
        self.cluster.set_total(cluster);
        let shares = (0..N).filter(|&i| total.0[i] > 0).map(|i| total.0[i] as f64 / cluster.0[i] as f64);
        self.likeness = shares.clone().reduce(f64::min).map_or(1.0, |least| least / largest(shares));
        let measure = &self.measure;
        let shares = self.tree.divide(&self.partition, measure.amounts(total), measure.amounts(cluster));
        self.fractions = shares.iter().map(|share| share.fraction).collect();
        let accounts = self.queues.iter_mut().zip(&mut self.leaves);
        for ((queue, share), (account, leaf)) in self.tree.queues().iter().zip(&shares).zip(accounts) {
            let guarantee = measure.project(&share.guarantee);
            account.maximum = match queue.access.includes(&self.partition) {
                _ if self.lent => total,
                true => measure.project(&share.maximum),
                false => Vector::ZERO,
            };
            let yardstick = if share.fraction > 0.0 { measure.max(guarantee, measure.minimum) } else { total };
            account.utilisation_scale = measure.utilisation_scale(yardstick);
            leaf.resize(measure, &queue.settings, guarantee, account.maximum, self.lent);
        }
        for user in &mut self.users {
            user.resize(measure, &mut self.leaves[user.leaf as usize], self.likeness);
        }
    }

    pub fn guarantee(&self, queue: u32) -> Vector<N> {
        self.leaves[queue as usize].guarantee
    }

    /// Adds `amount`, which may be negative, to a user and to every queue from its leaf up.
    #[inline(always)]
    pub fn charge(&mut self, user: u32, amount: Vector<N>) {
        self.charge_in(self.users[user as usize].leaf, user, amount);
    }

    /// The same for a caller that knows the user's leaf, and so need not wait for it to be loaded.
    #[inline(always)]
    pub fn charge_in(&mut self, leaf: u32, user: u32, amount: Vector<N>) {
        self.users[user as usize].charge(&self.measure, &mut self.leaves[leaf as usize], amount);
        let (queues, mut queue) = (&mut self.queues[..], leaf);
        loop {
            let account = &mut queues[queue as usize];
            account.used += amount;
            if queue == ROOT {
                break;
            }
            queue = account.parent;
        }
    }

    /// Whether one more container keeps the leaf and all above it within their maximums.
    #[inline(always)]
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

    /// The lowest queue from the leaf up that `amount` would take past a maximum of its own. One as large as the
    /// partition says nothing of its own.
    pub fn binding_maximum(&self, leaf: u32, amount: Vector<N>) -> Option<u32> {
        let passes = |own: &QueueAccount<N>| {
            (0..N).any(|i| own.maximum.0[i] < self.measure.total.0[i].min(own.used.0[i] + amount.0[i]))
        };
        self.tree.lineage(leaf as usize).find(|&queue| passes(&self.queues[queue])).map(|queue| queue as u32)
    }

    /// Whether the maximums would let the leaf have this much if nothing else ran.
    pub fn could_ever_take(&self, leaf: u32, amount: Vector<N>) -> bool {
        self.tree.lineage(leaf as usize).all(|queue| amount.fits(self.queues[queue].maximum))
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
        let of_root = Room { limit: root_limit, under_maximums: self.under_maximum(ROOT) };
        if queue == ROOT { of_root } else { self.child_room(queue, root_limit, withheld) }
    }

    #[inline(never)]
    fn child_room(&self, child: u32, root_limit: Vector<N>, withheld: &impl Fn(u32) -> Vector<N>) -> Room<N> {
        let account = &self.queues[child as usize];
        let above = self.room(account.parent, root_limit, withheld);
        let spared = above.limit - withheld(account.parent) - self.queues[account.parent as usize].used + account.used;
        Room {
            limit: self.cluster.min(account.maximum, self.measure.round_down(spared)),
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
        self.cluster.compare(self.queues[queue as usize].used, room.limit).is_ge()
    }

    /// The leaf's limit when no other queue withholds anything.
    pub fn leaf_limit(&self, leaf: u32) -> Vector<N> {
        let maximum = self.measure.round_down(self.queues[leaf as usize].maximum);
        // Hadoop follows what the parent can spare only in the default partition.
        match self.partition.is_empty() {
            true => self.cluster.min(maximum, self.room(leaf, self.measure.total, &|_| Vector::ZERO).limit),
            false => maximum,
        }
    }

    /// What the user's and the leaf's limits leave, as an app is told it.
    pub fn headroom_of_user(&self, user: u32) -> Vector<N> {
        let account = &self.users[user as usize];
        let of_user = self.under_user_limit(user);
        let of_leaf = self.leaf_limit(account.leaf) - self.queues[account.leaf as usize].used;
        let headroom = self.measure.round_down(of_user.each_min(of_leaf).each_max(Vector::ZERO));
        self.cluster.min(self.under_maximum(ROOT).each_max(Vector::ZERO), headroom)
    }

    /// Whether the room comes from the queue's own maximum, and so does not depend on what other queues use.
    pub fn is_bound_by_own_maximum(&self, queue: u32, room: Room<N>) -> bool {
        room.limit == self.queues[queue as usize].maximum && room.under_maximums == self.under_maximum(queue)
    }
}
