//! Chooses victims only where they make room for a waiting ask: on one node, and under every maximum above its leaf.
//!
//! Of the nodes where that can be done, it takes the one that needs no new warning, then the one that loses least, and
//! then the one whose victims are youngest. It takes no master, and takes nobody below their floor.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::HashMap;

use super::{AskEntry, Purpose, Role, Round, Terms};
use crate::rules::Vector;

/// Containers of one ask that room is to be made for.
pub struct Claim {
    pub ask: usize,
    pub count: u32,
}

/// Containers that may be taken.
pub struct Purse<const N: usize> {
    /// Room is made out of it for as long as any of this is left, so the last group may overshoot it.
    pub pace: Vector<N>,
    pub holds: Vector<N>,
    pub floor: Vector<N>,
    pub containers: Vec<usize>,
}

/// A container, and its purse.
type Victim = (usize, usize);
/// Whether any victim needs a warning, the bits of their share of the cluster, and the age of the oldest.
type Cost = (bool, u64, u32);
type Ranking = BinaryHeap<Reverse<(Cost, usize)>>;

struct Fitter<'r, 'a, const N: usize> {
    round: &'r mut Round<'a, N>,
    partition: u8,
    purses: Vec<Purse<N>>,
    /// Reservations first, then those that are warned, and then the youngest.
    candidates: Vec<Victim>,
    by_node: HashMap<usize, Vec<Victim>>,
    /// By queue: what room that has been made will add to its use, and the candidates that are of no more use beneath it.
    growth: HashMap<usize, Vector<N>>,
    passed: HashMap<usize, usize>,
}

impl<const N: usize> Round<'_, N> {
    /// Whether an ask may have a node, were there room.
    pub(super) fn permits(&self, ask: &AskEntry<N>, node: usize) -> bool {
        let (entry, topology) = (&self.nodes[node], &self.detail.topology);
        let (blacklist, address) = (&self.census.apps[ask.app as usize].blacklist, topology.address(node as u32));
        entry.schedulable
            && entry.partition == ask.partition
            && blacklist.as_ref().is_none_or(|blacklist| !blacklist.bars(address))
            && ask.places.as_ref().is_none_or(|places| places.best_claim(address, topology).is_some())
    }

    pub(super) fn make_room(&mut self, partition: u8, claims: &[Claim], purses: Vec<Purse<N>>, terms: Terms) {
        let is_candidate = |&(index, _): &Victim| {
            let (container, reaps) = (self.container(index), self.census.purpose == Purpose::Reap);
            container.partition == partition && (reaps || (container.role != Role::Master && !container.is_killable()))
        };
        let all =
            purses.iter().enumerate().flat_map(|(purse, own)| own.containers.iter().map(move |&index| (index, purse)));
        let mut candidates: Vec<Victim> = all.filter(|_| !claims.is_empty()).filter(is_candidate).collect();
        candidates.sort_by_cached_key(|&(index, _)| {
            let container = self.container(index);
            (container.role != Role::Reservation, container.mark.is_none(), container.age)
        });
        let mut by_node = HashMap::<_, Vec<_>>::default();
        candidates
            .iter()
            .for_each(|&victim| by_node.entry(self.container(victim.0).node as usize).or_default().push(victim));
        let (growth, passed) = Default::default();
        Fitter { round: self, partition, purses, candidates, by_node, growth, passed }.serve(claims, terms);
    }
}

impl<const N: usize> Fitter<'_, '_, N> {
    fn serve(&mut self, claims: &[Claim], terms: Terms) {
        let (census, mut by_size, mut stuck_app) = (self.round.census, HashMap::default(), None);
        let mut open_purses = self.purses.len();
        for &Claim { ask: index, count } in claims {
            let ask = &census.asks[index];
            if self.candidates.is_empty() || open_purses == 0 {
                return;
            } else if stuck_app == Some(ask.app) {
                continue;
            }
            // Asks that any node will do for, and that have reserved none, rank the nodes alike.
            let is_plain =
                ask.places.is_none() && ask.reserved == 0 && census.apps[ask.app as usize].blacklist.is_none();
            let mut ranking = is_plain.then(|| by_size.remove(&ask.size)).flatten().unwrap_or_else(|| self.rank(index));
            for served in 0..count {
                let Some(victims) = self.place(index, served < ask.reserved, &mut ranking) else {
                    stuck_app = Some(ask.app);
                    break;
                };
                for &(index, purse) in &victims {
                    let (size, purse) = (self.round.container(index).size, &mut self.purses[purse]);
                    open_purses -=
                        usize::from(self.round.is_positive(purse.pace) && !self.round.is_positive(purse.pace - size));
                    (purse.pace, purse.holds) = (purse.pace - size, purse.holds - size);
                }
                self.round.choose(&victims.iter().map(|&(index, _)| index).collect::<Vec<_>>(), terms);
            }
            by_size.extend(is_plain.then_some((ask.size, ranking)));
        }
    }

    fn rank(&self, ask: usize) -> Ranking {
        let ranked = |node| Some(Reverse((self.cost(&self.victims_on(node, ask)?), node)));
        // Unless a maximum stands in its way, an ask that fitted a node as it is would be running there.
        match self.short_of_headroom(ask, &[]) {
            Some(_) => (0..self.round.nodes.len()).filter_map(ranked).collect(),
            None => self.by_node.keys().copied().filter_map(ranked).collect(),
        }
    }

    /// Books one container of an ask on its cheapest node, and returns the victims.
    fn place(&mut self, index: usize, is_charged: bool, ranking: &mut Ranking) -> Option<Vec<Victim>> {
        let (node, mut victims) = loop {
            let Reverse((ranked_at, node)) = ranking.pop()?;
            let Some(victims) = self.victims_on(node, index) else { continue };
            // It stays in the ranking, since it may have room for more.
            ranking.push(Reverse((self.cost(&victims), node)));
            if self.cost(&victims) <= ranked_at {
                break (node, victims);
            }
        };
        while let Some(queue) = self.short_of_headroom(index, &victims).filter(|_| !is_charged) {
            victims.push(self.next_beneath(queue, &victims)?);
        }
        let (census, taken) =
            (self.round.census, victims.iter().map(|&(index, _)| self.round.container(index).size).sum());
        // The first group of a round may exceed the budget, or a large ask on a small cluster would never be served.
        if !Vector::fits(taken, self.round.budget) && self.round.is_chosen.contains(&true)
            || !self.round.is_positive(self.round.budget)
        {
            return None;
        }
        self.round.budget -= taken;
        for container in victims.iter().map(|&(index, _)| &self.round.detail.containers[index]) {
            let node = &mut self.round.nodes[container.node as usize];
            if container.role == Role::Reservation {
                node.reservation = None
            } else {
                node.free += container.size
            }
            census
                .tree
                .lineage(container.leaf as usize)
                .for_each(|queue| *self.growth.entry(queue).or_default() -= container.size);
        }
        let (ask, node) = (&census.asks[index], &mut self.round.nodes[node]);
        (node.free, node.reservation) = (node.free - ask.size, None);
        let lineage = census.tree.lineage(census.apps[ask.app as usize].leaf as usize).filter(|_| !is_charged);
        lineage.for_each(|queue| *self.growth.entry(queue).or_default() += ask.size);
        Some(victims)
    }

    /// The fewest that make room for an ask on a node, if there are enough.
    fn victims_on(&self, node: usize, index: usize) -> Option<Vec<Victim>> {
        let (round, ask, entry) = (&*self.round, &self.round.census.asks[index], &self.round.nodes[node]);
        let holder = entry.reservation.map(|(holder, ..)| holder as usize);
        let keeps_to_its_own = ask.reserved == ask.count && !round.census.tree.config().continue_looking;
        (round.permits(ask, node) && (holder == Some(index) || !keeps_to_its_own)).then_some(())?;
        let (mut free, mut is_reserved, mut victims) =
            (entry.free, holder.is_some_and(|holder| holder != index), Vec::new());
        for &victim in self.by_node.get(&node).into_iter().flatten() {
            let container = round.container(victim.0);
            let is_needed = if container.role == Role::Reservation { is_reserved } else { !ask.size.fits(free) };
            if is_needed && self.may_take(victim, &victims) {
                victims.push(victim);
                if container.role == Role::Reservation { is_reserved = false } else { free += container.size }
            }
        }
        (ask.size.fits(free) && !is_reserved).then_some(())?;
        // A large one that came late may have made earlier ones needless.
        victims.retain(|&(index, _)| {
            let container = round.container(index);
            let is_needless = container.role != Role::Reservation && ask.size.fits(free - container.size);
            free -= if is_needless { container.size } else { Vector::ZERO };
            !is_needless
        });
        Some(victims)
    }

    fn may_take(&self, (index, purse): Victim, along_with: &[Victim]) -> bool {
        let (round, own) = (&*self.round, &self.purses[purse]);
        let same_purse = along_with.iter().filter(|(_, other)| *other == purse).map(|&(other, _)| other);
        let taken: Vector<N> = same_purse.chain([index]).map(|index| round.container(index).size).sum();
        !round.is_chosen[index]
            && round.is_positive(own.pace)
            && round.cluster.compare(own.holds - taken, own.floor).is_ge()
    }

    fn cost(&self, victims: &[Victim]) -> Cost {
        let containers = victims.iter().map(|&(index, _)| self.round.container(index));
        let running = containers.filter(|container| container.role != Role::Reservation);
        let lost = self.round.cluster.dominant_share(running.clone().map(|container| container.size).sum());
        (
            running.clone().any(|container| container.mark.is_none()),
            lost.to_bits(),
            running.map(|container| container.age).max().unwrap_or(0),
        )
    }

    /// The lowest queue above an ask that would pass its maximum, even without these victims.
    fn short_of_headroom(&self, ask: usize, victims: &[Victim]) -> Option<usize> {
        let (census, accounts) = (self.round.census, &self.round.accounts[self.partition as usize]);
        let ask = &census.asks[ask];
        census.tree.lineage(census.apps[ask.app as usize].leaf as usize).find(|&queue| {
            let beneath = victims.iter().filter(|victim| self.is_beneath(**victim, queue));
            let freed: Vector<N> = beneath.map(|&(index, _)| self.round.container(index).size).sum();
            let (account, growth) =
                (&accounts.usage.queues[queue], self.growth.get(&queue).copied().unwrap_or_default());
            !(account.used + growth + ask.size - freed).fits(account.maximum)
        })
    }

    fn is_beneath(&self, (index, _): Victim, queue: usize) -> bool {
        self.round.census.tree.lineage(self.round.container(index).leaf as usize).any(|above| above == queue)
    }

    fn next_beneath(&mut self, queue: usize, victims: &[Victim]) -> Option<Victim> {
        let from = self.passed.get(&queue).copied().unwrap_or(0);
        let useless = self.candidates[from..]
            .iter()
            .take_while(|&&victim| !self.is_beneath(victim, queue) || !self.may_take(victim, &[]));
        let from = from + useless.count();
        self.passed.insert(queue, from);
        let is_of_use = |&victim: &Victim| {
            self.is_beneath(victim, queue) && !victims.contains(&victim) && self.may_take(victim, victims)
        };
        self.candidates[from..].iter().copied().find(is_of_use)
    }
}
