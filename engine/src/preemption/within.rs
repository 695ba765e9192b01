//! Preemption among one leaf's apps: its use is dealt out afresh, and apps above their deal give to those below.

use foldhash::HashMap;

use super::fit::Claim;
use super::in_order::Targets;
use super::stock::Purse;
use super::{AppEntry, Role, Round, Terms};
use crate::rules::Vector;
use crate::{AppOrder, VictimChoice, WithinQueue};

/// Masters are left out of `used` and `limit`.
#[derive(Default)]
struct User<const N: usize> {
    used: Vector<N>,
    limit: Vector<N>,
    dealt: Vector<N>,
    chosen: Vector<N>,
    /// Whether apps of its own priority have taken all that it has above its limit.
    has_given_excess: bool,
}

struct Hand<'a, const N: usize> {
    app: &'a AppEntry<N>,
    /// Without its master, and without what is chosen already.
    used: Vector<N>,
    chosen: Vector<N>,
    dealt: Vector<N>,
    /// What it lacks of its deal, what it could give, and what it is to give.
    lacks: Vector<N>,
    spare: Vector<N>,
    gives: Vector<N>,
}

/// One leaf in one partition.
struct Table<'a, const N: usize> {
    leaf: usize,
    partition: u8,
    /// The first to be dealt to comes first.
    hands: Vec<Hand<'a, N>>,
    users: HashMap<u32, User<N>>,
}

impl<'a, const N: usize> Round<'a, N> {
    pub(super) fn select_within_queues(&mut self, settings: &WithinQueue) {
        let (mut tables, terms) = (Vec::new(), Terms { wait: self.settings.wait, is_of_excess: false });
        for (partition, accounts) in (0..).zip(&self.accounts) {
            for leaf in (0..self.apps_of.len()).filter(|&leaf| accounts.may_preempt_within(leaf, settings)) {
                let mut table = self.lay_table(leaf, partition, settings);
                self.deal(&mut table, settings);
                let lacking: Vec<_> = table.hands.iter().map(|hand| hand.lacks).collect();
                self.match_givers(&mut table, settings);
                tables.push((table, lacking));
            }
        }
        for (mut table, lacking) in tables {
            self.deduct_chosen_from(&mut table);
            match self.settings.victim_choice {
                VictimChoice::Order => self.take_within(&mut table, settings, terms),
                VictimChoice::Fit => self.fit_within(&mut table, &lacking, settings, terms),
            }
        }
    }

    fn lay_table(&self, leaf: usize, partition: u8, settings: &WithinQueue) -> Table<'a, N> {
        let (usage, apps) = (self.accounts[partition as usize].usage, &self.apps_of[leaf]);
        let mut users: HashMap<u32, User<N>> = apps.iter().map(|app| (app.row.user, User::default())).collect();
        let weights: f64 = users.keys().map(|&user| f64::from(usage.users[user as usize].weight)).sum();
        for (&slot, user) in &mut users {
            (user.used, user.limit) =
                (usage.users[slot as usize].used, usage.user_limit_among_all(slot, weights as f32));
        }
        let mut hands = Vec::new();
        for &app in apps.iter().filter(|app| !app.is_held) {
            let master = if app.master.0 == partition { app.master.1 } else { Vector::ZERO };
            let here = || app.containers.clone().filter(|&index| self.container(index).partition == partition);
            let size = |index| self.container(index).size;
            let running: Vector<N> =
                here().filter(|&index| self.container(index).role != Role::Reservation).map(size).sum();
            let chosen = here().filter(|&index| self.is_chosen[index]).map(size).sum();
            let used = running - chosen - if app.awaits_master { Vector::ZERO } else { master };
            if let Some(user) = users.get_mut(&app.row.user).filter(|_| app.row.activated) {
                (user.used, user.limit) = (user.used - master, user.limit - master);
            }
            let (dealt, lacks, spare, gives) = Default::default();
            hands.push(Hand { app, used, chosen, dealt, lacks, spare, gives });
        }
        if settings.user_limit_first && self.census.tree[leaf].settings.app_order != AppOrder::Fifo {
            hands.sort_by(|a, b| self.cluster.compare(users[&a.app.row.user].used, users[&b.app.row.user].used));
        } else {
            hands.sort_by_key(|hand| (std::cmp::Reverse(hand.app.row.priority), hand.app.row.arrival));
        }
        Table { leaf, partition, hands, users }
    }

    fn deal(&self, table: &mut Table<'_, N>, settings: &WithinQueue) {
        let (cluster, account) = (self.cluster, &self.accounts[table.partition as usize].queues[table.leaf]);
        let masters = table.hands.iter().filter(|hand| hand.app.row.activated && hand.app.master.0 == table.partition);
        let mut left = account.used - account.target - masters.map(|hand| hand.app.master.1).sum();
        for hand in &mut table.hands {
            if !self.is_positive(left) || (settings.conservative && cluster.counted(left).any(|amount| amount <= 0)) {
                break;
            }
            let user = table.users.get_mut(&hand.app.row.user).expect("every app's user is at the table");
            user.chosen += hand.chosen;
            if cluster.compare(user.dealt, user.limit).is_lt() {
                let wanted = hand.used + self.census.demand_of(hand.app, table.partition).0;
                hand.dealt = cluster.min(left, cluster.min(wanted, user.limit - user.dealt));
                user.dealt += hand.dealt;
                hand.lacks =
                    if cluster.compare(hand.dealt, hand.used).is_gt() { hand.dealt - hand.used } else { Vector::ZERO };
                left = (left - hand.dealt).each_max(Vector::ZERO);
            }
        }
        let of_round = account.guarantee.scaled(settings.per_round);
        let of_round =
            if cluster.compare(of_round, account.target).is_gt() { of_round - account.target } else { Vector::ZERO };
        let mut allowed = cluster.min(of_round, self.budget);
        // The margin keeps a user who is just at the limit from losing and regaining one container for ever.
        let margin = if settings.user_limit_first { cluster.minimum } else { Vector::ZERO };
        for hand in table.hands.iter_mut().rev() {
            if self.is_positive(allowed) {
                hand.spare = cluster.min((hand.used - hand.dealt - margin).each_max(Vector::ZERO), allowed);
                allowed = (allowed - hand.spare).each_max(Vector::ZERO);
            }
        }
    }

    /// Has apps give only as far as others lack, and within one user only to a higher priority.
    fn match_givers(&self, Table { hands, users, .. }: &mut Table<'_, N>, settings: &WithinQueue) {
        let cluster = self.cluster;
        let givers: Vec<usize> = (0..hands.len()).rev().filter(|&hand| self.is_positive(hands[hand].spare)).collect();
        for taker in 0..hands.len() {
            let (wanting, mut lacks) = (hands[taker].app.row, hands[taker].lacks);
            for &giver in if self.is_positive(lacks) { &givers[..] } else { &[] } {
                let giver = &mut hands[giver];
                let (row, is_own) = (giver.app.row, giver.app.row.user == wanting.user);
                if lacks == Vector::ZERO {
                    break;
                } else if (is_own && row.priority >= wanting.priority)
                    || cluster.compare(giver.spare, giver.gives).is_le()
                {
                    continue;
                }
                let user = users.get_mut(&row.user).expect("every app's user is at the table");
                let (is_over, mut offered) =
                    (cluster.compare(user.used, user.limit).is_gt(), giver.spare - giver.gives);
                if !is_own && !is_over && settings.user_limit_first {
                    continue;
                }
                if !is_own && is_over && row.priority == wanting.priority {
                    let excess =
                        if user.has_given_excess { Vector::ZERO } else { user.used - user.chosen - user.limit };
                    if cluster.compare(excess, offered).is_lt() {
                        (user.has_given_excess, offered) = (true, excess);
                    }
                }
                if self.is_positive(offered) {
                    let given = cluster.min(lacks, offered);
                    (lacks, giver.gives) = (lacks - given, giver.gives + given);
                }
            }
            hands[taker].lacks = lacks;
        }
    }

    /// As in Hadoop, each container that is chosen already in the leaf counts for every app that gives more than it.
    fn deduct_chosen_from(&self, table: &mut Table<'_, N>) {
        let containers = table.hands.iter().flat_map(|hand| hand.app.containers.clone());
        let chosen =
            containers.filter(|&index| self.is_chosen[index] && self.container(index).partition == table.partition);
        let sizes: Vec<_> = chosen.map(|index| self.container(index).size).collect();
        let measure = &self.accounts[table.partition as usize].usage.measure;
        for hand in table.hands.iter_mut().filter(|hand| hand.gives != Vector::ZERO) {
            for &size in &sizes {
                hand.gives -= if measure.compare(hand.gives, size).is_gt() { size } else { Vector::ZERO };
            }
        }
    }

    fn take_within(&mut self, table: &mut Table<'_, N>, settings: &WithinQueue, terms: Terms) {
        let mut targets =
            Targets { by_partition: vec![None; self.accounts.len()], is_conservative: settings.conservative };
        targets.by_partition[table.partition as usize] = Some(table.hands.iter().map(|hand| hand.gives).sum());
        for hand in table.hands.iter().rev().filter(|hand| hand.gives != Vector::ZERO) {
            let user = table.users.get_mut(&hand.app.row.user).expect("every app's user is at the table");
            for index in self.tasks_and_master(hand.app) {
                let container = self.container(index);
                if container.role == Role::Master
                    || container.partition != table.partition
                    || self.is_chosen[index]
                    || container.is_killable()
                {
                    continue;
                } else if settings.user_limit_first
                    && self.cluster.compare(user.used - container.size, user.limit).is_le()
                {
                    break;
                } else if self.try_to_take(index, &mut targets, terms) {
                    user.used -= container.size;
                }
            }
        }
    }

    /// `lacking` is what each app lacked before any was given to it.
    fn fit_within(&mut self, table: &mut Table<'_, N>, lacking: &[Vector<N>], settings: &WithinQueue, terms: Terms) {
        let (mut purses, mut claims) = (Vec::new(), Vec::<Claim>::new());
        for hand in table.hands.iter().rev().filter(|hand| self.is_positive(hand.gives)) {
            let user = table.users.get_mut(&hand.app.row.user).expect("every app's user is at the table");
            let above_limit = if settings.user_limit_first { user.used - user.limit } else { Vector::VAST };
            let spare = (hand.used - hand.dealt).each_min(above_limit).each_max(Vector::ZERO);
            user.used -= spare;
            purses.push(Purse {
                pace: hand.gives,
                holds: hand.used,
                floor: hand.used - spare,
                containers: hand.app.containers.clone().collect(),
            });
        }
        for (hand, &lacked) in
            table.hands.iter().zip(lacking).filter(|(hand, lacked)| hand.lacks != **lacked && hand.app.row.activated)
        {
            self.add_claims(hand.app, table.partition, &mut [lacked, lacked], &mut claims);
        }
        self.make_room(table.partition, &claims, purses, terms);
    }
}
