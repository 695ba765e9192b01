//! Lets an old reservation of a queue under its guarantee take containers from queues of lower priority.

use std::cmp::Reverse;

use foldhash::HashSet;

use super::{AskEntry, Role, Round, Terms};
use crate::PriorityPreemption;

impl<const N: usize> Round<'_, N> {
    pub(super) fn select_by_priority(&mut self, settings: &PriorityPreemption) {
        let (census, terms) = (self.census, Terms { wait: self.settings.wait, is_of_excess: false });
        let mut by_node = self.containers_by_node(|container| container.role == Role::Task);
        by_node.iter_mut().for_each(|containers| containers.sort_by_key(|&index| Reverse(self.container(index).age)));
        let leaf_of = |ask: u32| census.apps[census.asks[ask as usize].app as usize].leaf as usize;
        let reserved =
            self.detail.nodes.iter().enumerate().filter_map(|(node, entry)| Some((node, entry.reservation?)));
        let mut reservations: Vec<_> = reserved.collect();
        reservations.sort_by_cached_key(|&(_, (ask, since, _))| (Reverse(self.priorities(leaf_of(ask))), since));
        let mut has_no_other_node = HashSet::default();
        for (own, (index, since, key)) in reservations {
            let (ask, leaf) = (&census.asks[index as usize], leaf_of(index));
            let account = &self.accounts[ask.partition as usize].queues[leaf];
            if self.cluster.compare(account.used - account.reserved, account.guarantee).is_ge() {
                continue;
            } else if census.now - since < settings.delay {
                self.is_unfinished = true;
                continue;
            }
            let may_move = settings.moves_reservations && !has_no_other_node.contains(&index);
            let is_open = |&node: &usize| self.nodes[node].reservation.is_none() && self.permits(ask, node);
            let mut nodes =
                std::iter::once(own).chain((0..if may_move { self.nodes.len() } else { 0 }).filter(is_open));
            let Some((node, victims)) =
                nodes.find_map(|node| Some((node, self.outranked(ask, leaf, node, &by_node[node])?)))
            else {
                has_no_other_node.insert(index);
                continue;
            };
            self.nodes[node].reservation = Some((index, since, key));
            // From here on it counts as served.
            self.accounts[ask.partition as usize].queues[leaf].reserved -= ask.size;
            self.budget -= victims.iter().map(|&victim| self.container(victim).size).sum();
            // Placement would move the reservation straight back, so it is given up only as the other node is freed.
            if !victims.is_empty()
                && self.choose(&victims, terms)
                && node != own
                && !census.tree.config().continue_looking
            {
                self.unreserve(key, false);
            }
        }
    }

    /// The priorities on the way from root to a leaf.
    fn priorities(&self, leaf: usize) -> Vec<i32> {
        let mut priorities: Vec<_> =
            self.census.tree.lineage(leaf).map(|queue| self.accounts[0].priority(queue)).collect();
        priorities.reverse();
        priorities
    }

    /// Whether one leaf has the higher priority where its path and another's fork.
    fn outranks(&self, leaf: usize, other: usize) -> bool {
        let tree = &self.census.tree;
        let fork = tree
            .lineage(leaf)
            .find_map(|own| Some((own, tree.lineage(other).find(|&theirs| tree[theirs].parent == tree[own].parent)?)));
        fork.is_some_and(|(own, theirs)| self.accounts[0].priority(own) > self.accounts[0].priority(theirs))
    }

    /// The containers of lower queues that make room for an ask on a node, if there are enough.
    fn outranked(&self, ask: &AskEntry<N>, leaf: usize, node: usize, containers: &[usize]) -> Option<Vec<usize>> {
        let (mut free, mut budget, mut victims) = (self.nodes[node].free, self.budget, Vec::new());
        for &index in containers {
            let container = self.container(index);
            let is_fair_game =
                self.census.tree[container.leaf as usize].preemptable && self.outranks(leaf, container.leaf as usize);
            if !ask.size.fits(free) && is_fair_game && self.cluster.compare(budget, container.size).is_ge() {
                (free, budget) = (free + container.size, budget - container.size);
                victims.push(index);
            }
        }
        ask.size.fits(free).then_some(victims)
    }
}
