//! The order in which one partition's nodes serve asks: either its own, or those of the default partition that borrow.

mod choosy;
mod decision;
mod demand;
mod gang;
mod offer;
mod parked;
mod queues;
mod sizes;
mod trades;
mod users;

use std::sync::Arc;

use demand::Want;

use super::Lane;
use super::booking::{Booking, Subject};
use super::view::View;
use crate::heaps::Heaps;
use crate::rules::{Loan, ROOT, Usage, Vector, app_key};
use crate::slab::SlotSet;
use crate::snapshot::{DEFAULT_PARTITION, SEVERAL_PARTITIONS, UserRow};
use crate::{AppOrder, QueueTree};

/// In place of a size: apps that one search for their size does not answer, such as those that name nodes.
const CHOOSY: u32 = 0;

#[derive(Clone, Default)]
struct LeafState<const N: usize> {
    /// The leaf's first app, while nothing has changed the leaf's order.
    front: Option<offer::Front<N>>,
    order: AppOrder,
    /// The most of each resource among the asks passed over for want of a node.
    largest_passed: Vector<N>,
    /// The least threshold among the users over the limit, or infinity.
    next_threshold: f64,
    /// The user limit that those users were last found to be over.
    checked_limit: Option<Vector<N>>,
}

pub struct Pool<const N: usize> {
    /// That of its nodes.
    pub partition: u8,
    /// That of its asks.
    serves: u8,
    usage: Usage<N>,
    queues: queues::QueueOrder<N>,
    demand: demand::Demand<N>,
    /// By queue index; those of parents are unused.
    leaves: Vec<LeafState<N>>,
    /// For each leaf, its users who are over the limit, by the bits of their thresholds.
    users_over_limit: Heaps<u64>,
    parked: parked::Parked<N>,
    /// By app.
    resumptions: Vec<choosy::Resumption<N>>,
    trades: trades::Trades,
    changed_leaves: SlotSet,
    scratch: Vec<u32>,
    root_limit: Vector<N>,
    excluded_branches: Vec<u32>,
}

impl<const N: usize> Pool<N> {
    pub fn new(usage: Usage<N>, partition: u8) -> Self {
        let leaf = |queue: &crate::Queue| LeafState {
            order: queue.settings.app_order,
            next_threshold: f64::INFINITY,
            ..LeafState::default()
        };
        Self {
            partition,
            serves: if usage.lent { DEFAULT_PARTITION } else { partition },
            queues: queues::QueueOrder::new(&usage),
            demand: demand::Demand::new(usage.queues.len()),
            leaves: usage.tree.queues().iter().map(leaf).collect(),
            usage,
            users_over_limit: Heaps::default(),
            parked: parked::Parked::default(),
            resumptions: Vec::new(),
            trades: trades::Trades::default(),
            changed_leaves: SlotSet::default(),
            scratch: Vec::new(),
            root_limit: Vector::ZERO,
            excluded_branches: Vec::new(),
        }
    }

    pub fn emptied_for(&self, tree: Arc<QueueTree>) -> Self {
        Self::new(Usage::new(tree, self.usage.partition.clone(), self.usage.lent), self.partition)
    }

    pub fn take_lane(&mut self, view: &View<N>, lane: &Lane) {
        self.trades.forget();
        while let Some(branch) = self.excluded_branches.pop() {
            self.queues.wake(&self.usage, branch);
        }
        self.root_limit = self.usage.measure.total;
        if view.divided {
            // The cluster has at least the home's room to spare, whatever the other lanes take.
            let at_home = view.partitions[self.partition as usize].room.free_in(view.home.clone());
            self.root_limit = self.usage.queues[ROOT as usize].used + at_home;
            self.queues.reopen(&self.usage, ROOT);
            let branches = self.usage.tree[ROOT as usize].children.clone();
            for (branch, _) in branches.zip(&lane.branches).filter(|(_, own)| !**own) {
                self.queues.exclude(ROOT, branch as u32);
                self.excluded_branches.push(branch as u32);
            }
        }
    }

    pub fn define_size(&mut self, index: u32, size: Vector<N>) {
        self.demand.sizes.define(index, size);
    }

    pub fn set_user(&mut self, &UserRow { slot, leaf, weight, asking_apps, used }: &UserRow<N>) {
        let known = self.usage.users.get(slot as usize).map(|account| (account.leaf, account.weight));
        if known != Some((leaf, weight)) {
            if let Some((leaf, weight)) = known {
                self.set_user(&UserRow { slot, leaf, weight, asking_apps: 0, used: Vector::ZERO });
            }
            self.usage.open_user(slot, leaf, weight);
        }
        let account = &self.usage.users[slot as usize];
        if (account.used, account.asking_apps) != (used, asking_apps) {
            self.credit(slot, account.used - used);
            self.usage.set_asking_apps(slot, asking_apps);
        }
    }

    /// Takes `amount` off a user's account. [`Pool::wake`] must follow.
    pub fn credit(&mut self, user: u32, amount: Vector<N>) {
        self.usage.charge(user, -amount);
        self.wake_user(user);
        self.changed_leaves.insert(self.usage.users[user as usize].leaf);
    }

    /// Every limit, key and delay depends on the cluster's size.
    pub fn resize(&mut self, view: &View<N>, cluster: Vector<N>) {
        let fractions = std::mem::take(&mut self.usage.fractions);
        self.usage.set_total(view.partitions[self.partition as usize].total, cluster);
        if fractions != self.usage.fractions {
            self.queues = queues::QueueOrder::new(&self.usage);
        }
        for user in 0..self.usage.users.len() as u32 {
            self.wake_user(user);
        }
        self.wake_leaves(view);
    }

    /// Has every app that was passed over asked again. [`Pool::wake`] must follow.
    pub fn wake_leaves(&mut self, view: &View<N>) {
        for leaf in 0..self.leaves.len() as u32 {
            if self.queues.is_leaf(leaf) {
                self.unskip(view, leaf);
                self.changed_leaves.insert(leaf);
            }
        }
    }

    /// Follows any change to an app or its asks. [`Pool::wake`] must follow.
    pub fn refile(&mut self, view: &View<N>, app: u32) {
        let before = self.demand.want_of(app);
        let (moved, was_choosy) = (self.file(view, app), before.is_some_and(|want| want.size == CHOOSY));
        for Want { leaf, .. } in before.into_iter().chain(self.demand.want_of(app)) {
            // Even in the same place, its first ask may be another.
            let first = || view.asks_from(view.apps[app as usize].first_ask, self.serves).next();
            let is_current = |front: &Subject<N>| front.app != app || (!was_choosy && Some(front.ask) == first());
            self.leaves[leaf as usize].front.take_if(|front| moved || !is_current(&front.subject));
            // Unless it is plain, an app that has not moved may still answer an offer otherwise.
            if moved || was_choosy || !view.reservations.is_unused() {
                self.changed_leaves.insert(leaf);
            }
        }
    }

    /// Lets back in all that freed room and changed accounts may have unblocked.
    pub fn wake(&mut self, view: &View<N>) {
        if let Some(freed) = view.partitions[self.partition as usize].freed {
            self.demand.sizes.wake(freed, view.minimum, |leaf| self.scratch.push(leaf));
            while let Some(leaf) = self.scratch.pop() {
                self.unskip(view, leaf);
                self.changed_leaves.insert(leaf);
            }
            self.parked.woken_by(freed.room, &mut self.scratch);
            while let Some(app) = self.scratch.pop() {
                self.refile(view, app);
            }
        }
        while let Some(leaf) = self.changed_leaves.pop() {
            self.wake_leaf(leaf);
        }
    }

    #[inline(always)]
    fn wake_leaf(&mut self, leaf: u32) {
        self.wake_users(leaf);
        self.queues.wake(&self.usage, leaf);
    }

    /// Follows a proposal of this pool's or of another's.
    #[inline(always)]
    pub fn follow(&mut self, view: &View<N>, booking: &Booking<N>) {
        let (Subject { size, app, user, leaf, .. }, is_charged) =
            (booking.subject, booking.partition == Some(self.partition));
        if is_charged {
            self.usage.charge_in(leaf, user, size);
        }
        if booking.stops_asking {
            self.usage.count_asking_app(user, true, false);
        }
        // A container in the default partition ends a loan.
        if booking.refiles || self.leaves[leaf as usize].order != AppOrder::Fifo || self.usage.lent || !is_charged {
            self.leaves[leaf as usize].front = None;
            self.file(view, app);
        }
        self.wake_leaf(leaf);
    }

    #[inline]
    fn subject(&self, view: &View<N>, ask: u32) -> Subject<N> {
        let row = &view.asks[ask as usize];
        let (size, app, user) = (view.sizes[row.size as usize], row.app, view.apps[row.app as usize].user);
        Subject { size, ask, app, user, leaf: self.usage.users[user as usize].leaf }
    }

    /// Puts an app in its place in its leaf. Returns whether it moved.
    fn file(&mut self, view: &View<N>, app: u32) -> bool {
        self.parked.remove(app);
        let row = &view.apps[app as usize];
        let may_want = row.activated && [self.serves, SEVERAL_PARTITIONS].contains(&row.partition);
        let first = if may_want { view.asks_from(row.first_ask, self.serves).next() } else { None };
        let place = first.map(|first| {
            let (ask, leaf) = (&view.asks[first as usize], self.usage.users[row.user as usize].leaf);
            let is_choosy = ask.has_places
                || ask.has_brief
                || row.has_blacklist
                || (self.usage.lent && ask.patience.loan != Loan::Granted)
                || (ask.reserved == ask.count && !view.config.continue_looking);
            let want = Want { leaf, size: if is_choosy { CHOOSY } else { ask.size }, user: row.user };
            (want, app_key(self.leaves[leaf as usize].order, row.priority, row.arrival, row.used_mb, row.pending_mb))
        });
        self.demand.file(app, place)
    }
}
