//! Plans a round of preemption on a census. It changes nothing: the committer accepts and applies what it finds.
//!
//! A round works out what each queue should have ([`ideal`]), and then lets the selectors share its budget.

mod by_priority;
mod census;
mod claims;
mod fit;
mod gangs;
mod ideal;
mod in_order;
mod reserved;
mod stock;
mod within;

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

pub use census::*;
use ideal::{Accounts, Aim};

use crate::rules::{Measure, Vector, app_key};
use crate::snapshot::Key;
use crate::{Preemption, PreemptionMode, VictimChoice};

/// Why containers are chosen, and how long they then have.
#[derive(Clone, Copy)]
struct Terms {
    wait: Duration,
    is_of_excess: bool,
}

struct Round<'a, const N: usize> {
    census: &'a Census<N>,
    detail: &'a Detail<N>,
    settings: &'a Preemption,
    cluster: &'a Measure<N>,
    /// By partition.
    accounts: Vec<Accounts<'a, N>>,
    /// By leaf, in the order that they are served. Held apps come last, and before them those that are not activated.
    apps_of: Vec<Vec<&'a AppEntry<N>>>,
    budget: Vector<N>,
    /// By container.
    is_chosen: Vec<bool>,
    rosters: gangs::Rosters,
    /// The nodes as they will be, as far as room has been made for particular asks.
    nodes: Vec<NodeEntry<N>>,
    evictions: Vec<Eviction>,
    is_unfinished: bool,
}

impl<const N: usize> Census<N> {
    pub fn plan(&self) -> Findings {
        let settings = &self.tree.config().preemption;
        let mut accounts: Vec<_> =
            (0..self.partitions.len()).map(|partition| Accounts::new(self, partition as u8)).collect();
        let cluster = &self.partitions[0].0.cluster;
        let budget = cluster.total.scaled(settings.per_round);
        let planned = |evictions, is_unfinished| Findings::Planned {
            purpose: self.purpose,
            as_of: self.now,
            config: Arc::clone(self.tree.config()),
            evictions,
            is_unfinished,
        };
        let evictions = if self.purpose == Purpose::Round { self.dispersals(&accounts) } else { Vec::new() };
        let Some(detail) = &self.detail else {
            let leaves = self.possible_victims(&mut accounts, budget);
            return if leaves.is_empty() { planned(evictions, false) } else { Findings::NeedsContainers(leaves) };
        };
        let mut round = Round {
            census: self,
            detail,
            settings,
            cluster,
            accounts,
            apps_of: self.apps_by_leaf(),
            budget,
            is_chosen: vec![false; detail.containers.len()],
            nodes: detail.nodes.clone(),
            rosters: gangs::rosters(&detail.containers),
            evictions,
            is_unfinished: false,
        };
        match self.purpose {
            Purpose::Round => round.select(),
            Purpose::Reap => round.reap(),
        }
        planned(round.evictions, round.is_unfinished)
    }

    /// The leaves that any selector could take from.
    fn possible_victims(&self, accounts: &mut [Accounts<'_, N>], budget: Vector<N>) -> Vec<crate::Name> {
        let (settings, queues) = (&self.tree.config().preemption, self.tree.queues());
        let by_priority = settings.by_priority.is_some() && self.asks.iter().any(|ask| ask.reserved > 0);
        let mut is_wanted = vec![by_priority || self.claiming_gatherings().next().is_some(); queues.len()];
        for accounts in accounts {
            for aim in aims(settings) {
                accounts.assign(aim, budget);
                (0..queues.len()).for_each(|leaf| is_wanted[leaf] |= accounts.target(leaf).is_some());
            }
            let may_act = |leaf| settings.within_queue.is_some_and(|within| accounts.may_preempt_within(leaf, &within));
            (0..queues.len()).for_each(|leaf| is_wanted[leaf] |= may_act(leaf));
        }
        let wanted = queues
            .iter()
            .zip(is_wanted)
            .filter(|(queue, is_wanted)| *is_wanted && queue.is_leaf() && queue.preemptable);
        wanted.map(|(queue, _)| queue.path.clone()).collect()
    }

    fn apps_by_leaf(&self) -> Vec<Vec<&AppEntry<N>>> {
        let mut apps_of = vec![Vec::new(); self.tree.queues().len()];
        self.apps.iter().for_each(|app| apps_of[app.leaf as usize].push(app));
        for (apps, leaf) in apps_of.iter_mut().zip(self.tree.queues()) {
            apps.sort_by_cached_key(|AppEntry { row, is_held, .. }| {
                let key = app_key(leaf.settings.app_order, row.priority, row.arrival, row.used_mb, row.pending_mb);
                (*is_held, !row.activated, key)
            });
        }
        apps_of
    }
}

/// The selectors that go by the queues' ideal shares, in their order.
fn aims(settings: &Preemption) -> impl Iterator<Item = Aim> {
    let guarantees = if settings.counts_reserved { Aim::GuaranteesWithReserved } else { Aim::Guarantees };
    let (reservations, balance) =
        (settings.for_reservations.then_some(Aim::Reservations), settings.balancing_wait.map(Aim::Balance));
    reservations.into_iter().chain([guarantees]).chain(balance)
}

impl<'a, const N: usize> Round<'a, N> {
    fn select(&mut self) {
        self.select_for_gatherings();
        if let Some(settings) = &self.settings.by_priority {
            self.select_by_priority(settings);
        }
        for aim in aims(self.settings) {
            self.accounts.iter_mut().for_each(|accounts| accounts.assign(aim, self.budget));
            let terms = Terms {
                wait: if let Aim::Balance(wait) = aim { wait } else { self.settings.wait },
                is_of_excess: true,
            };
            if aim == Aim::Reservations {
                self.select_for_reservations(terms);
                continue;
            }
            self.deduct_chosen();
            match self.settings.victim_choice {
                VictimChoice::Order => self.select_in_order(terms),
                VictimChoice::Fit => self.select_to_fit(terms),
            }
        }
        if let Some(settings) = &self.settings.within_queue {
            self.select_within_queues(settings);
        }
    }

    fn container(&self, index: usize) -> &'a ContainerEntry<N> {
        &self.detail.containers[index]
    }

    fn is_positive(&self, amount: Vector<N>) -> bool {
        self.cluster.compare(amount, Vector::ZERO).is_gt()
    }

    /// Counts what earlier selectors have chosen towards the queues' targets.
    fn deduct_chosen(&mut self) {
        for (container, _) in self.detail.containers.iter().zip(&self.is_chosen).filter(|(_, is_chosen)| **is_chosen) {
            self.accounts[container.partition as usize].deduct(container.leaf as usize, container.size);
        }
    }

    /// An app's containers in the order that they are taken: of its last ask first, and of that the latest first.
    fn tasks_and_master(&self, app: &AppEntry<N>) -> Vec<usize> {
        let mut containers: Vec<_> =
            app.containers.clone().filter(|&index| self.container(index).role != Role::Reservation).collect();
        containers.sort_by_key(|&index| Reverse(self.container(index).ask));
        containers
    }

    /// The containers on each node.
    fn containers_by_node(&self, is_wanted: impl Fn(&ContainerEntry<N>) -> bool) -> Vec<Vec<usize>> {
        let mut by_node = vec![Vec::new(); self.nodes.len()];
        let wanted = self.detail.containers.iter().enumerate().filter(|(_, container)| is_wanted(container));
        wanted.for_each(|(index, container)| by_node[container.node as usize].push(index));
        by_node
    }

    /// Chooses containers and reservations that go together: none ends before all have had their warning and their wait.
    /// Returns whether they end now.
    fn choose(&mut self, group: &[usize], Terms { wait, is_of_excess }: Terms) -> bool {
        let mut gangs = foldhash::HashSet::default();
        // One eviction stands for a whole gang.
        let is_first = |&&index: &&usize| {
            let container = self.container(index);
            container.gang.is_none_or(|gang| !self.is_chosen[index] && gangs.insert((container.app, gang)))
        };
        let firsts = Vec::from_iter(group.iter().filter(is_first).copied());
        let group = Vec::from_iter(firsts.iter().flat_map(|index| self.with_its_gang(index)).copied());
        let (containers, now) = (|| group.iter().map(|&index| &self.detail.containers[index]), self.census.now);
        let has_waited = |mark: Mark| mark.since.saturating_add(wait) <= now;
        let is_ripe = self.settings.mode != PreemptionMode::Observe
            && containers()
                .all(|container| container.role == Role::Reservation || container.mark.is_some_and(has_waited));
        for index in &firsts {
            let container = self.container(*index);
            let lacks_warning = self.with_its_gang(index).iter().any(|&own| self.container(own).mark.is_none());
            let step = match (container.role, is_ripe) {
                (Role::Reservation, true) => Step::Unreserve,
                (_, true) if self.census.purpose == Purpose::Reap => Step::Reap,
                (_, true) => Step::Kill { wait },
                (Role::Task | Role::Master, false) if lacks_warning => Step::Warn,
                _ => continue,
            };
            self.evictions.push(Eviction { container: container.key, step, is_of_excess });
        }
        for &index in &group {
            let container = self.container(index);
            self.accounts[container.partition as usize].note_chosen(container.leaf as usize, container.size);
            self.is_chosen[index] = true;
        }
        is_ripe
    }

    fn unreserve(&mut self, reservation: Key, is_of_excess: bool) {
        if self.settings.mode != PreemptionMode::Observe {
            self.evictions.push(Eviction { container: reservation, step: Step::Unreserve, is_of_excess });
        }
    }
}
