//! Finding nodes for a gang: to start on now, or to keep until they are empty.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use foldhash::HashMap;

use super::{Query, View};
use crate::places::Muster;
use crate::rules::Vector;
use crate::snapshot::Snapshot;
use crate::{Gang, NodeChoice};

#[derive(Default)]
pub struct Gangs<const N: usize> {
    /// Each with its partition, its ask and its nodes.
    pub gatherings: Vec<(u8, u32, Arc<[u32]>)>,
    /// Their nodes, with the room that the gang may use. They have none in the partition's snapshot.
    pub kept: HashMap<u32, Vector<N>>,
    /// The view's epoch when they last failed to start.
    pub tried_in: u64,
    /// It moves on when a gathering or the nodes change. Either may change any gang's answer.
    pub revision: u64,
    pub have_been_asked_for: bool,
    /// The nodes of the latest proposal for a gang. To start, there is one for each member.
    pub chosen: Vec<u32>,
    muster: Muster,
    /// By position in the muster: the node's room, and its members so far.
    seats: Vec<(Vector<N>, u32)>,
    best: BinaryHeap<(i64, Reverse<usize>)>,
}

impl<const N: usize> View<N> {
    /// Comes before the snapshot's nodes, among which are all that this keeps or lets go.
    pub fn set_gatherings(&mut self, snapshot: &Snapshot<N>) {
        let gangs = &mut self.gangs;
        if gangs.gatherings != snapshot.gatherings {
            gangs.gatherings.clone_from(&snapshot.gatherings);
            let nodes = gangs.gatherings.iter().flat_map(|(_, _, nodes)| nodes.iter());
            gangs.kept = nodes.map(|node| (*node, gangs.kept.get(node).copied().unwrap_or(Vector([-1; N])))).collect();
            gangs.revision += 1;
        }
    }

    /// The ask that gathers in a partition.
    pub fn gatherer(&self, partition: u8) -> Option<u32> {
        self.gangs.gatherings.iter().find(|own| own.0 == partition).map(|own| own.1)
    }

    #[inline]
    pub fn gang_of(&self, ask: u32) -> Option<Gang> {
        self.brief(ask)?.gang()
    }

    /// Chooses a node for each member, if all have room now.
    pub fn find_members(&mut self, query: Query<'_>, gang: Gang) -> bool {
        let (mut muster, mut partitions) =
            (std::mem::take(&mut self.gangs.muster), std::mem::take(&mut self.partitions));
        let (size, filter) = (self.sizes[self.asks[query.ask as usize].size as usize], self.filter(query));
        muster.restart(gang);
        let own = self.gangs.gatherings.iter().find(|own| own.1 == query.ask).map(|own| &own.2[..]);
        own.into_iter().flatten().for_each(|&node| muster.add(node, size, self.gangs.kept[&node], &self.topology));
        let spreads = self.config.node_choice == NodeChoice::Spread && own.is_none() && !gang.in_one_rack;
        let wanted_nodes = match self.policy.scorer {
            Some(_) => self.policy.candidates,
            None => usize::from(spreads) * gang.minimum as usize,
        };
        let is_done = |muster: &Muster| muster.is_enough() && muster.nodes.len() >= wanted_nodes;
        if !is_done(&muster) {
            let room = &mut partitions[query.partition as usize].room;
            room.find_where(size.each_max(self.minimum), size, &self.home, self.cursor, |node, room| {
                filter.allows(node) && {
                    muster.add(node, size, room.free(node), &self.topology);
                    is_done(&muster)
                }
            });
        }
        self.partitions = partitions;
        let is_enough = muster.is_enough();
        if is_enough {
            self.keep_to_best_rack(query, &mut muster);
            self.seat_members(query, gang, &muster.nodes, spreads);
        }
        self.gangs.muster = muster;
        is_enough
    }

    fn room_for_members(&self, query: Query<'_>, node: u32) -> Vector<N> {
        let kept = self.gangs.kept.get(&node).copied();
        kept.unwrap_or_else(|| self.partitions[query.partition as usize].room.free(node))
    }

    /// Of the racks that hold the gang, that is the one with the best node.
    fn keep_to_best_rack(&self, query: Query<'_>, muster: &mut Muster) {
        let rack = |node: u32| self.topology.address(node).rack;
        let nodes = muster.nodes.iter().copied().filter(|&node| muster.racks.contains(&rack(node)));
        let best = nodes.min_by_key(|&node| Reverse(self.rank(query.ask, node, self.room_for_members(query, node), 0)));
        best.into_iter().for_each(|node| muster.keep_to(rack(node), &self.topology));
    }

    /// Gives each member in turn the best of some nodes, which have room for all.
    fn seat_members(&mut self, query: Query<'_>, gang: Gang, nodes: &[u32], spreads: bool) {
        let (mut seats, mut best) = (std::mem::take(&mut self.gangs.seats), std::mem::take(&mut self.gangs.best));
        let (size, mut chosen) =
            (self.sizes[self.asks[query.ask as usize].size as usize], std::mem::take(&mut self.gangs.chosen));
        let rank = |seat: usize, (room, members): (Vector<N>, u32)| match self.policy.scorer {
            Some(_) => (self.rank(query.ask, nodes[seat], room, members), Reverse(seat)),
            None => (-i64::from(spreads) * i64::from(members), Reverse(seat)),
        };
        seats.clear();
        seats.extend(nodes.iter().map(|&node| (self.room_for_members(query, node), 0)));
        best.clear();
        best.extend(seats.iter().enumerate().map(|(seat, &own)| rank(seat, own)));
        chosen.clear();
        while chosen.len() < gang.minimum as usize {
            let (_, Reverse(seat)) = best.pop().expect("the nodes have room for every member");
            chosen.push(nodes[seat]);
            seats[seat] = (seats[seat].0 - size, seats[seat].1 + 1);
            best.extend(size.fits(seats[seat].0).then(|| rank(seat, seats[seat])));
        }
        (self.gangs.seats, self.gangs.best, self.gangs.chosen) = (seats, best, chosen);
    }

    /// Whether the nodes that a gang may have would hold it when empty.
    pub fn could_hold(&mut self, query: Query<'_>) -> bool {
        let (revision, known) = (self.gangs.revision, self.briefs[query.ask as usize].could_hold);
        let verdict = known.filter(|&(then, _)| then == revision).map(|(_, verdict)| verdict);
        let verdict = verdict.unwrap_or_else(|| self.muster_when_empty(query, 0..self.nodes.len() as u32));
        self.briefs[query.ask as usize].could_hold = Some((revision, verdict));
        verdict
    }

    /// Chooses the nodes to keep for a gang that could be held: the emptiest, and last those that it has kept in vain.
    pub fn find_nodes_to_keep(&mut self, query: Query<'_>) {
        let (room, shunned) = (
            &self.partitions[query.partition as usize].room,
            self.briefs[query.ask as usize].brief.shunned.as_deref().unwrap_or_default(),
        );
        let size = self.sizes[self.asks[query.ask as usize].size as usize];
        let mut nodes = Vec::from_iter((self.cursor..self.nodes.len() as u32).chain(0..self.cursor));
        nodes.sort_by_cached_key(|&node| {
            let (capacity, free) = (self.topology.sites[node as usize].capacity, room.free(node));
            let taken = |i: usize| (capacity.0[i] - free.0[i]).max(0) as f32 / capacity.0[i].max(1) as f32;
            (shunned.binary_search(&node).is_ok(), (0..N).filter(|&i| size.0[i] > 0).map(|i| taken(i).to_bits()).max())
        });
        self.muster_when_empty(query, nodes.into_iter());
        self.gangs.chosen.clone_from(&self.gangs.muster.nodes);
    }

    fn muster_when_empty(&mut self, query: Query<'_>, nodes: impl Iterator<Item = u32>) -> bool {
        let (mut muster, filter) = (std::mem::take(&mut self.gangs.muster), self.filter(query));
        let (brief, size) =
            (&self.briefs[query.ask as usize].brief, self.sizes[self.asks[query.ask as usize].size as usize]);
        let may_have = |&node: &u32| {
            let tag = self.nodes[node as usize];
            tag.is_schedulable && tag.present && tag.partition == query.partition && filter.allows(node)
        };
        let is_enough = muster.when_empty(brief, (size, &self.sizes), &self.topology, nodes.filter(may_have));
        self.gangs.muster = muster;
        is_enough
    }
}
