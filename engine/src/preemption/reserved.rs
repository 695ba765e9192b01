//! Takes containers on reserved nodes, from queues above their share, so that the reservations fit.

use std::cmp::Reverse;

use super::{Role, Round, Terms};
use crate::rules::Vector;

impl<const N: usize> Round<'_, N> {
    pub(super) fn select_for_reservations(&mut self, terms: Terms) {
        let (nodes, apps) = (&self.detail.nodes, &self.census.apps);
        let mut by_node = self.containers_by_node(|container| {
            container.role != Role::Reservation && nodes[container.node as usize].reservation.is_some()
        });
        let newest_first = |&index: &usize| (Reverse(apps[self.container(index).app as usize].row.arrival), index);
        by_node.iter_mut().for_each(|containers| containers.sort_by_key(newest_first));
        let cost = |node: usize| {
            let (victims, wanted) = self.victims_for_reservation(node, &by_node[node], false)?;
            let taken: Vector<N> =
                victims.iter().filter(|&&index| !self.is_chosen[index]).map(|&index| self.container(index).size).sum();
            let ratios = taken.0.into_iter().zip(wanted.0).filter(|&(_, wanted)| wanted > 0);
            Some((ratios.map(|(taken, wanted)| (taken as f32 / wanted as f32).to_bits()).max(), node))
        };
        let mut cheapest_first: Vec<_> = (0..by_node.len()).filter_map(cost).collect();
        cheapest_first.sort_unstable();
        for (_, node) in cheapest_first {
            for index in
                self.victims_for_reservation(node, &by_node[node], true).into_iter().flat_map(|(victims, _)| victims)
            {
                let container = self.container(index);
                self.accounts[container.partition as usize].queues[container.leaf as usize].target -= container.size;
                self.budget -= container.size;
                if !self.is_chosen[index] {
                    self.choose(&[index], terms);
                }
            }
        }
    }

    /// The containers that make a node's reservation fit, and its size. Each must fit its queue's target and the
    /// budget: what the others leave of those with `together`, and else by itself.
    fn victims_for_reservation(
        &self,
        node: usize,
        containers: &[usize],
        together: bool,
    ) -> Option<(Vec<usize>, Vector<N>)> {
        let (entry, mut victims) = (&self.detail.nodes[node], Vec::<usize>::new());
        let wanted = self.census.asks[entry.reservation?.0 as usize].size;
        let killable =
            containers.iter().map(|&index| self.container(index)).filter(|container| container.is_killable());
        let mut free = entry.free + killable.map(|container| container.size).sum();
        for &index in containers {
            let container = self.container(index);
            if wanted.fits(free) {
                break;
            } else if container.role == Role::Master || container.is_killable() {
                continue;
            }
            let earlier = || victims.iter().map(|&victim| self.container(victim)).filter(|_| together);
            let of_leaf: Vector<N> =
                earlier().filter(|other| other.leaf == container.leaf).map(|other| other.size).sum();
            let target = self.accounts[container.partition as usize].target(container.leaf as usize);
            if target.is_some_and(|target| (of_leaf + container.size).fits(target))
                && (earlier().map(|other| other.size).sum::<Vector<N>>() + container.size).fits(self.budget)
            {
                victims.push(index);
                free += container.size;
            }
        }
        (wanted.fits(free) && !victims.is_empty()).then_some((victims, wanted))
    }
}
