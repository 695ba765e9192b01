//! Chooses victims only where they make room for a waiting ask: on one node, and under every maximum above its leaf.
//!
//! Of the nodes where that can be done, it takes the one that needs no new warning, and then the one that loses least
//! work. It takes no master, and takes nobody below their floor.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::HashMap;

use super::stock::{Cost, Purse, Stock, Victim, Victims, total};
use super::{AskEntry, Round, Terms};
use crate::rules::Vector;

/// Containers of one ask that room is to be made for.
pub struct Claim {
    pub ask: usize,
    pub count: u32,
}

/// A node, and the cost of making room on it when it was last looked at.
type Ranked = Reverse<(Cost, usize)>;

struct Ranking {
    nodes: BinaryHeap<Ranked>,
    /// Those that the present ask may not have, and a later one might.
    barred: Vec<Ranked>,
}

struct Fitter<'r, 'a, const N: usize> {
    round: &'r mut Round<'a, N>,
    partition: u8,
    stock: Stock<'a, N>,
    /// By queue: what the room that has been made will add to its use.
    growth: HashMap<usize, Vector<N>>,
    is_first_group: bool,
}

impl<const N: usize> Round<'_, N> {
    /// Whether an ask may have a node, were there room.
    pub(super) fn permits(&self, ask: &AskEntry<N>, node: usize) -> bool {
        let (entry, topology) = (&self.nodes[node], &self.detail.topology);
        let (blacklist, address) = (&self.census.apps[ask.app as usize].blacklist, topology.address(node as u32));
        entry.schedulable
            && entry.partition == ask.partition
            && blacklist.as_ref().is_none_or(|blacklist| !blacklist.bars(address))
            && ask.brief.as_ref().is_none_or(|brief| brief.allows(node as u32, topology, &self.census.policy))
            && ask.places.as_ref().is_none_or(|places| places.best_claim(address, topology).is_some())
    }

    pub(super) fn make_room(&mut self, partition: u8, claims: &[Claim], purses: Vec<Purse<N>>, terms: Terms) {
        if !claims.is_empty() {
            let (stock, is_first_group) = (Stock::new(self, partition, purses), !self.is_chosen.contains(&true));
            Fitter { round: self, partition, stock, growth: HashMap::default(), is_first_group }.serve(claims, terms);
        }
    }
}

impl<const N: usize> Fitter<'_, '_, N> {
    fn serve(&mut self, claims: &[Claim], terms: Terms) {
        let (census, mut shared, mut stuck_app) = (self.round.census, HashMap::default(), None);
        let mut reserved_by = HashMap::<_, Vec<_>>::default();
        for (node, entry) in self.round.nodes.iter().enumerate() {
            entry.reservation.into_iter().for_each(|(ask, ..)| reserved_by.entry(ask as usize).or_default().push(node));
        }
        for &Claim { ask: index, count } in claims {
            let ask = &census.asks[index];
            if self.stock.is_spent() {
                return;
            } else if stuck_app == Some(ask.app) {
                continue;
            }
            let keeps_to_its_own = ask.reserved == ask.count && !census.tree.config().continue_looking;
            let is_short = self.short_of_headroom(index, &[]).is_some();
            // Asks of one size that any node will do for share a ranking.
            let kind = (ask.places.is_none() && !keeps_to_its_own).then_some((ask.size, is_short));
            let mut ranking = kind.and_then(|kind| shared.remove(&kind)).unwrap_or_else(|| {
                // Unless a maximum stands in its way, an ask that fitted a node as it is would be running there.
                let is_of_use = |&node: &usize| {
                    (is_short || self.stock.has_any_on(node)) && (kind.is_some() || self.round.permits(ask, node))
                };
                let nodes = (0..if keeps_to_its_own { 0 } else { self.round.nodes.len() }).filter(is_of_use);
                Ranking { nodes: nodes.filter_map(|node| self.ranked(node, index)).collect(), barred: Vec::new() }
            });
            let own = reserved_by.get(&index).into_iter().flatten();
            ranking.nodes.extend(own.filter_map(|&node| self.ranked(node, index)));
            let mut place = |served| self.place(index, served < ask.reserved, &mut ranking, terms).is_some();
            if !(0..count).all(&mut place) {
                stuck_app = Some(ask.app);
            }
            ranking.nodes.extend(ranking.barred.drain(..));
            shared.extend(kind.map(|kind| (kind, ranking)));
        }
    }

    fn ranked(&self, node: usize, ask: usize) -> Option<Ranked> {
        Some(Reverse((self.stock.cost(&self.victims_on(node, ask)?), node)))
    }

    /// The fewest that make room for an ask on a node, if there are enough.
    fn victims_on(&self, node: usize, ask: usize) -> Option<Victims<N>> {
        let entry =
            Some(&self.round.nodes[node]).filter(|node| node.schedulable && node.partition == self.partition)?;
        let is_reserved = entry.reservation.is_some_and(|(holder, ..)| holder as usize != ask);
        self.stock.enough_on(node, self.round.census.asks[ask].size - entry.free, is_reserved)
    }

    fn cheapest(&self, ask: usize, ranking: &mut Ranking) -> Option<(usize, Victims<N>)> {
        loop {
            let ranked @ Reverse((ranked_at, node)) = ranking.nodes.pop()?;
            if !self.round.permits(&self.round.census.asks[ask], node) {
                ranking.barred.push(ranked);
            } else if let Some(victims) = self.victims_on(node, ask) {
                // It stays in the ranking, since it may have room for more.
                let cost = self.stock.cost(&victims);
                ranking.nodes.push(Reverse((cost, node)));
                if cost <= ranked_at {
                    return Some((node, victims));
                }
            }
        }
    }

    /// Books one container of an ask on its cheapest node, and chooses the victims. With `is_charged`, a reservation
    /// has paid for it already.
    fn place(&mut self, index: usize, is_charged: bool, ranking: &mut Ranking, terms: Terms) -> Option<()> {
        let (node, mut victims) = self.cheapest(index, ranking)?;
        while let Some(queue) = self.short_of_headroom(index, &victims).filter(|_| !is_charged) {
            victims.push(self.stock.next_beneath(queue, &victims)?);
        }
        let (round, census, taken) = (&mut *self.round, self.stock.census, total(&victims));
        // The first group of a round may exceed the budget, or a large ask on a small cluster would never be served.
        (round.is_positive(round.budget) && (self.is_first_group || taken.fits(round.budget))).then_some(())?;
        round.budget -= taken;
        self.is_first_group &= victims.is_empty();
        for victim in &victims {
            let container = round.container(victim.index as usize);
            let node = &mut round.nodes[container.node as usize];
            if victim.is_reservation {
                node.reservation = None
            } else {
                node.free += victim.size
            }
            let lineage = census.tree.lineage(container.leaf as usize);
            lineage.for_each(|queue| *self.growth.entry(queue).or_default() -= victim.size);
            self.stock.take(victim);
            // The rest of its gang goes too, though that room is not counted on until the next round.
            let others = round.with_its_gang(&(victim.index as usize)).to_vec();
            others.into_iter().for_each(|other| self.stock.take_along(victim, other, round.container(other).size));
        }
        let (ask, node) = (&census.asks[index], &mut round.nodes[node]);
        (node.free, node.reservation) = (node.free - ask.size, None);
        let lineage = census.tree.lineage(census.apps[ask.app as usize].leaf as usize).filter(|_| !is_charged);
        lineage.for_each(|queue| *self.growth.entry(queue).or_default() += ask.size);
        round.choose(&victims.iter().map(|victim| victim.index as usize).collect::<Vec<_>>(), terms);
        Some(())
    }

    /// The lowest queue above an ask that would pass its maximum, even without these victims.
    fn short_of_headroom(&self, ask: usize, victims: &[Victim<N>]) -> Option<usize> {
        let (census, accounts) = (self.round.census, &self.round.accounts[self.partition as usize]);
        let ask = &census.asks[ask];
        census.tree.lineage(census.apps[ask.app as usize].leaf as usize).find(|&queue| {
            let freed = total(victims.iter().filter(|victim| self.stock.is_beneath(victim, queue)));
            let (account, growth) = (&accounts.usage.queues[queue], self.growth.get(&queue));
            !(account.used + growth.copied().unwrap_or_default() + ask.size - freed).fits(account.maximum)
        })
    }
}
