//! What each queue should have in one partition, and how much a leaf must therefore give back this round.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use super::{Census, ContainerEntry};
use crate::rules::{Measure, Usage, Vector};
use crate::{QueueOrder, WithinQueue};

/// What the ideal shares are worked out for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Aim {
    Reservations,
    /// A leaf cannot take from others to grow past its guarantee.
    Guarantees,
    /// The same, with reserved amounts left in the demand and the whole excess taken at once.
    GuaranteesWithReserved,
    /// Use above the guarantees is evened out too, after this wait.
    Balance(Duration),
}

#[derive(Clone, Copy, Default)]
pub struct Account<const N: usize> {
    pub used: Vector<N>,
    pub guarantee: Vector<N>,
    pub maximum: Vector<N>,
    pub reserved: Vector<N>,
    /// What its activated apps wait for, as far as their users' limits allow; and the same without what is reserved.
    pending: Vector<N>,
    unreserved_pending: Vector<N>,
    killable: Vector<N>,
    /// What this round has chosen in and beneath it.
    leaving: Vector<N>,
    /// Its use above the guarantee that cannot be taken, and that can.
    untouchable: Vector<N>,
    preemptable: Vector<N>,
    pub ideal: Vector<N>,
    pub target: Vector<N>,
    /// Whether it has wanted more than it had, under any aim so far.
    is_hungry: bool,
    apps: u32,
    has_asks: bool,
}

pub struct Accounts<'a, const N: usize> {
    census: &'a Census<N>,
    pub usage: &'a Usage<N>,
    /// By queue index.
    pub queues: Vec<Account<N>>,
}

/// Sums over the siblings that are still hungry, from which each one's part of an offer follows.
struct Hungry<const N: usize> {
    count: i64,
    guarantees: Vector<N>,
    fractions: f64,
    /// For each resource, those whose guarantee of it has been rounded away.
    rounded_away: Vector<N>,
}

impl<const N: usize> Hungry<N> {
    fn count(&mut self, guarantee: Vector<N>, fraction: f32, sign: i64) {
        self.count += sign;
        self.guarantees += guarantee.map(|amount| amount * sign);
        self.fractions += f64::from(fraction) * sign as f64;
        self.rounded_away += guarantee.map(|amount| i64::from(amount == 0 && fraction != 0.0) * sign);
    }

    fn part(&self, resource: usize, guarantee: Vector<N>, fraction: f32) -> f32 {
        match self.guarantees.0[resource] {
            0 => 1.0 / self.count as f32,
            _ if self.rounded_away.0[resource] > 0 => fraction / self.fractions as f32,
            _ if self.fractions < 1e-30 => 1.0 / self.count as f32,
            all => guarantee.0[resource] as f32 / all as f32,
        }
    }
}

impl<'a, const N: usize> Accounts<'a, N> {
    pub fn new(census: &'a Census<N>, partition: u8) -> Self {
        let (usage, lends) = &census.partitions[partition as usize];
        let account = |(index, queue): (u32, &crate::rules::QueueAccount<N>)| {
            let maximum = if *lends && queue.maximum == Vector::ZERO { usage.measure.total } else { queue.maximum };
            Account { used: queue.used, guarantee: usage.guarantee(index), maximum, ..Account::default() }
        };
        let mut accounts = Self { census, usage, queues: (0..).zip(&usage.queues).map(account).collect() };
        accounts.add_demand(partition);
        for container in census.killable.iter().filter(|container| container.partition == partition) {
            accounts.queues[container.leaf as usize].killable += container.size;
        }
        (0..accounts.queues.len()).rev().for_each(|queue| accounts.pass_up(queue));
        accounts
    }

    fn add_demand(&mut self, partition: u8) {
        let mut rooms = vec![None; self.usage.users.len()];
        for app in self.census.apps.iter().filter(|app| !app.is_held) {
            let (account, (pending, reserved)) =
                (&mut self.queues[app.leaf as usize], self.census.demand_of(app, partition));
            account.apps += 1;
            account.reserved += reserved;
            account.has_asks |= pending != Vector::ZERO;
            if app.row.activated && pending != Vector::ZERO {
                let room = || {
                    [self.usage
                        .under_user_limit(app.row.user)
                        .each_max(Vector::ZERO)
                        .each_min(self.usage.cluster.total); 2]
                };
                let rooms = rooms[app.row.user as usize].get_or_insert_with(room);
                let sums = [(&mut account.pending, pending), (&mut account.unreserved_pending, pending - reserved)];
                for ((sum, wanted), room) in sums.into_iter().zip(rooms) {
                    let allowed = wanted.each_min(*room);
                    *sum += allowed;
                    *room -= allowed;
                }
            }
        }
    }

    /// Completes a queue whose children have been added to it, and adds it to its parent.
    fn pass_up(&mut self, index: usize) {
        let (queue, measure, account) = (&self.census.tree[index], &self.usage.measure, &mut self.queues[index]);
        let extra = measure.max(account.used - account.guarantee, Vector::ZERO);
        (account.untouchable, account.preemptable) = match account.preemptable {
            _ if queue.children.is_empty() && queue.preemptable => (Vector::ZERO, extra),
            _ if queue.children.is_empty() => (extra, Vector::ZERO),
            beneath if measure.compare(beneath, extra).is_ge() => (Vector::ZERO, measure.min(beneath, extra)),
            beneath => (extra - beneath, beneath),
        };
        let own = *account;
        if let Some(parent) = queue.parent.map(|parent| &mut self.queues[parent]) {
            parent.pending += own.pending;
            parent.unreserved_pending += own.unreserved_pending;
            parent.preemptable += own.preemptable;
        }
    }

    /// Works out every queue's ideal and target, from root down.
    pub fn assign(&mut self, aim: Aim, budget: Vector<N>) {
        self.queues[0].ideal = self.queues[0].guarantee;
        let tree = &self.census.tree;
        for parent in (0..self.queues.len()).filter(|&queue| !tree[queue].children.is_empty()) {
            let (mut measure, mut unassigned) = (self.usage.measure.clone(), self.queues[parent].ideal);
            measure.set_total(unassigned);
            let is_positive = |amount| measure.compare(amount, Vector::ZERO).is_gt();
            let (guaranteed, others): (Vec<_>, Vec<_>) =
                tree.children_as_listed(parent).partition(|&child| is_positive(self.queues[child].guarantee));
            self.share_out(&guaranteed, &mut unassigned, &measure, aim);
            if is_positive(unassigned) {
                self.share_out(&others, &mut unassigned, &measure, aim);
            }
            let children = &self.queues[tree[parent].children.clone()];
            let above_ideal = children.iter().filter(|child| measure.compare(child.used, child.ideal).is_gt());
            let needed = above_ideal.map(|child| child.used - child.ideal).sum();
            let scale = if measure.compare(needed, budget).is_gt() { measure.divide(budget, needed) } else { 1.0 };
            for leaf in tree[parent].children.clone().filter(|&child| tree[child].is_leaf() && tree[child].preemptable)
            {
                self.queues[leaf].target = self.target_of(&self.queues[leaf], scale, &measure, aim);
            }
        }
    }

    fn target_of(&self, leaf: &Account<N>, scale: f32, measure: &Measure<N>, aim: Aim) -> Vector<N> {
        let (settings, cluster) = (&self.census.tree.config().preemption, &self.usage.cluster);
        let kept = measure.max(measure.min(leaf.used + leaf.pending, leaf.guarantee), leaf.ideal);
        let is_past_dead_zone = cluster.compare(leaf.used, leaf.guarantee.scaled(1.0 + settings.dead_zone)).is_gt();
        if !is_past_dead_zone || measure.compare(leaf.used - leaf.killable, kept).is_le() {
            return Vector::ZERO;
        }
        let excess = (leaf.used - leaf.killable - kept).scaled(scale);
        let is_paced =
            matches!(aim, Aim::Guarantees | Aim::Balance(_)) && cluster.compare(excess, Vector::ZERO).is_gt();
        if is_paced { excess.map(|amount| cluster.whole_product(amount, settings.pace)) } else { excess }
    }

    /// Offers what is unassigned to the neediest of some siblings, again and again.
    fn share_out(&mut self, siblings: &[usize], unassigned: &mut Vector<N>, measure: &Measure<N>, aim: Aim) {
        let mut hungry = Hungry { count: 0, guarantees: Vector::ZERO, fractions: 0.0, rounded_away: Vector::ZERO };
        let (mut by_need, fractions) = (BinaryHeap::new(), &self.usage.fractions);
        for &queue in siblings {
            let account = &mut self.queues[queue];
            let is_over = measure.compare(account.used, account.guarantee).is_gt();
            account.ideal =
                if is_over { account.guarantee.each_min(account.used) + account.untouchable } else { account.used };
            *unassigned -= account.ideal;
            if measure.compare(account.ideal, account.used + account.pending).is_lt() {
                account.is_hungry = true;
                hungry.count(account.guarantee, fractions[queue], 1);
                by_need.push(Reverse((self.need(queue, self.queues[queue].ideal, measure), queue)));
            }
        }
        let (mut neediest, mut offers) = (Vec::new(), Vec::new());
        while let Some(&Reverse((need, _))) =
            by_need.peek().filter(|_| measure.compare(*unassigned, Vector::ZERO).is_gt())
        {
            while let Some(&Reverse((_, queue))) = by_need.peek().filter(|next| next.0.0 == need) {
                by_need.pop();
                neediest.push(queue);
            }
            offers.extend(neediest.drain(..).map(|queue| {
                let part = |i| hungry.part(i, self.queues[queue].guarantee, fractions[queue]).into();
                (queue, Vector::from_fn(|i| measure.whole_product(unassigned.0[i], part(i))))
            }));
            for (queue, offer) in offers.drain(..) {
                let taken = self.take(queue, offer.each_min(*unassigned), measure, aim);
                if measure.compare(taken, Vector::ZERO).is_gt() {
                    by_need.push(Reverse((self.need(queue, self.queues[queue].ideal, measure), queue)));
                } else {
                    hungry.count(self.queues[queue].guarantee, fractions[queue], -1);
                }
                *unassigned = (*unassigned - taken).each_max(Vector::ZERO);
            }
        }
    }

    /// The lowest goes first: under its guarantee, then of higher priority, then further below its guarantee.
    fn need(&self, queue: usize, holds: Vector<N>, measure: &Measure<N>) -> (bool, Reverse<i32>, u32) {
        let account = &self.queues[queue];
        let has_guarantee = measure.compare(account.guarantee, Vector::ZERO).is_gt();
        let served = if has_guarantee { measure.divide(holds, account.guarantee).max(0.0) } else { f32::MAX };
        (served >= 1.0, Reverse(self.priority(queue)), served.to_bits())
    }

    /// Its priority among its siblings, if their parent goes by it.
    pub fn priority(&self, queue: usize) -> i32 {
        let tree = &self.census.tree;
        let counts = tree[queue]
            .parent
            .is_some_and(|parent| tree[parent].settings.queue_order == QueueOrder::PriorityUtilization);
        if counts { tree[queue].settings.priority } else { 0 }
    }

    /// Adds to a queue's ideal what it takes of an offer, and returns that.
    fn take(&mut self, queue: usize, offer: Vector<N>, measure: &Measure<N>, aim: Aim) -> Vector<N> {
        let account = &mut self.queues[queue];
        let counts_reserved = matches!(aim, Aim::Reservations | Aim::GuaranteesWithReserved);
        let wanted = account.used + if counts_reserved { account.pending } else { account.unreserved_pending };
        let under_maximum = (account.maximum - account.ideal).each_max(Vector::ZERO);
        let mut taken = under_maximum.each_min(measure.min(offer, wanted - account.ideal));
        if !matches!(aim, Aim::Balance(_)) && self.census.tree[queue].children.is_empty() {
            let kept = measure.max(account.used, account.guarantee);
            taken = measure.min(taken, measure.max(kept - account.ideal, Vector::ZERO));
        }
        let taken = taken.each_max(Vector::ZERO).each_min(offer);
        account.ideal += taken;
        taken
    }

    /// What a leaf must give back this round, if anything.
    pub fn target(&self, leaf: usize) -> Option<Vector<N>> {
        Some(self.queues[leaf].target).filter(|&target| self.usage.cluster.compare(target, Vector::ZERO).is_gt())
    }

    /// Counts a container that is chosen already. As in Hadoop, one that would use up the target does not count.
    pub fn deduct(&mut self, leaf: usize, size: Vector<N>) {
        let (target, measure) = (&mut self.queues[leaf].target, &self.usage.measure);
        if measure.compare(*target, size).is_gt() {
            *target = measure.max(*target - size, Vector::ZERO);
        }
    }

    /// Whether a leaf is under its guarantee, and wants more.
    pub fn is_starved(&self, leaf: usize) -> bool {
        let account = &self.queues[leaf];
        account.pending != Vector::ZERO && self.usage.cluster.compare(account.used, account.guarantee).is_lt()
    }

    /// Takes what is provided for out of a leaf's demand.
    pub fn forget_demand(&mut self, leaf: usize, amount: Vector<N>) {
        let own = &self.queues[leaf];
        let (pending, unreserved) = (amount.each_min(own.pending), amount.each_min(own.unreserved_pending));
        for queue in self.census.tree.lineage(leaf) {
            self.queues[queue].pending -= pending;
            self.queues[queue].unreserved_pending -= unreserved;
        }
    }

    pub fn note_chosen(&mut self, leaf: usize, size: Vector<N>) {
        self.census.tree.lineage(leaf).for_each(|queue| self.queues[queue].leaving += size);
    }

    /// Whether losing this would take a leaf that wants more below its guarantee, and leave it first in line for the room.
    pub fn would_win_back(&self, &ContainerEntry { app, leaf, size, .. }: &ContainerEntry<N>) -> bool {
        let leaf = leaf as usize;
        let (tree, measure, own) = (&self.census.tree, &self.usage.measure, &self.queues[leaf]);
        let left = |queue: usize| self.queues[queue].used - self.queues[queue].leaving - size;
        let has_a_rival = |queue: usize| {
            let need = self.need(queue, left(queue), measure);
            let mut siblings = tree[queue].parent.into_iter().flat_map(|parent| tree[parent].children.clone());
            siblings.any(|other| {
                let account = &self.queues[other];
                other != queue && account.pending != Vector::ZERO && self.need(other, account.used, measure) < need
            })
        };
        let overshoots = measure.compare(left(leaf), own.guarantee).is_lt();
        let wants_more = own.pending != Vector::ZERO || !self.census.apps[app as usize].asks.is_empty();
        overshoots && wants_more && !tree.lineage(leaf).any(has_a_rival)
    }

    /// Whether a leaf's apps may take from each other now.
    pub fn may_preempt_within(&self, leaf: usize, settings: &WithinQueue) -> bool {
        let (account, measure) = (&self.queues[leaf], &self.usage.measure);
        let is_busy =
            || measure.divide(account.used, measure.max(account.guarantee, measure.minimum)) >= settings.threshold;
        account.is_hungry
            && account.has_asks
            && account.apps > 1
            && self.census.tree[leaf].preemptable_within
            && is_busy()
    }
}
