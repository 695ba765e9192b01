//! A planner's copy of the nodes, apps and asks, which all its pools share.

mod gangs;
mod nodes;
mod reservations;
mod search;

use std::ops::Range;
use std::sync::Arc;

pub use nodes::{NodeSnapshot, SHARD_NODES};
pub use search::{Query, Spot};

use super::Lane;
use super::booking::Subject;
use crate::heaps::Heaps;
use crate::places::{Brief, Places, Site, Topology};
use crate::rules::{Measure, Vector};
use crate::snapshot::{
    Action, AppRow, AskRow, Blacklist, CLOSED, Key, NONE, NodeRow, Proposal, Snapshot, entry, linked,
};
use crate::{Config, NodeChoice, Policy};

/// The most of each resource among the nodes that have gained room: free, and when empty.
#[derive(Clone, Copy)]
pub struct Freed<const N: usize> {
    pub room: Vector<N>,
    pub capacity: Vector<N>,
}

pub struct PartitionView<const N: usize> {
    /// Only its own nodes that are schedulable and not reserved have room here.
    pub room: NodeSnapshot<N>,
    pub total: Vector<N>,
    /// Since the pools were last woken.
    pub freed: Option<Freed<N>>,
    largest_capacity: Vector<N>,
}

#[derive(Clone, Copy, Default)]
pub struct NodeTag {
    generation: u32,
    pub partition: u8,
    present: bool,
    is_schedulable: bool,
}

#[derive(Default)]
struct Briefed {
    brief: Brief,
    /// For a gang: whether its nodes would hold it when empty, as of a revision.
    could_hold: Option<(u64, bool)>,
}

pub struct View<const N: usize> {
    pub config: Arc<Config>,
    pub policy: Policy,
    pub minimum: Vector<N>,
    pub sizes: Vec<Vector<N>>,
    pub apps: Vec<AppRow>,
    pub asks: Vec<AskRow>,
    /// By ask, for those that have places.
    places: Vec<Option<Box<search::Sought>>>,
    /// By ask. Only those of asks that have one are current.
    briefs: Vec<Briefed>,
    pub gangs: gangs::Gangs<N>,
    /// By app. Only those of apps that have one are current.
    blacklists: Vec<Blacklist>,
    pub partitions: Vec<PartitionView<N>>,
    pub nodes: Vec<NodeTag>,
    pub node_count: u32,
    topology: Topology<N>,
    /// The nodes of each rack, from the first time that a rack is searched.
    racks: Option<Heaps<()>>,
    rack_searches: Vec<search::RackSearch<N>>,
    pub reservations: reservations::Reservations<N>,
    /// It moves on whenever room may have been freed or asks changed. Until then, a search that failed would fail again.
    pub epoch: u64,
    /// Whether other lanes run beside this one.
    pub divided: bool,
    pub home: Range<u32>,
    cursor: u32,
    /// The latest proposal. It is written and read in place, since a copy so soon after would stall on the writes.
    pub proposal: Proposal,
    pub subject: Subject<N>,
}

fn list_in_rack<const N: usize>(racks: &mut Heaps<()>, node: u32, site: &Site<N>) {
    racks.remove(node);
    if site.present {
        racks.set(site.address.rack, node, ());
    }
}

impl<const N: usize> View<N> {
    pub fn new(config: Arc<Config>) -> Self {
        Self {
            minimum: Measure::new(&config).minimum,
            config,
            sizes: Vec::new(),
            apps: Vec::new(),
            asks: Vec::new(),
            places: Vec::new(),
            policy: Policy::default(),
            briefs: Vec::new(),
            gangs: gangs::Gangs::default(),
            blacklists: Vec::new(),
            partitions: Vec::new(),
            nodes: Vec::new(),
            node_count: 0,
            topology: Topology::default(),
            racks: None,
            rack_searches: Vec::new(),
            reservations: reservations::Reservations::default(),
            epoch: 0,
            divided: false,
            home: 0..0,
            cursor: 0,
            proposal: Proposal::default(),
            subject: Subject::default(),
        }
    }

    /// Returns its index.
    pub fn open_partition(&mut self) -> u8 {
        let room = NodeSnapshot::new(self.minimum);
        self.partitions.push(PartitionView { room, total: Vector::ZERO, freed: None, largest_capacity: Vector::ZERO });
        (self.partitions.len() - 1) as u8
    }

    pub fn take_lane(&mut self, lane: &Lane) {
        self.divided = lane.home.is_some();
        self.home = lane.home.clone().unwrap_or(0..self.nodes.len() as u32);
        self.move_cursor(lane.cursor.clamp(self.home.start, self.home.end));
    }

    /// `next` follows the last node used. A scorer gets to see that one again, so that it can fill it.
    #[inline]
    fn move_cursor(&mut self, next: u32) {
        self.cursor = match self.config.node_choice {
            NodeChoice::Pack => 0,
            NodeChoice::Spread => next - u32::from(self.policy.scorer.is_some() && next > self.home.start),
        };
    }

    pub fn set_site(&mut self, Key { slot, generation }: Key, site: Site<N>) {
        *entry(&mut self.nodes, slot) =
            NodeTag { generation, partition: site.partition, present: site.present, is_schedulable: true };
        self.gangs.revision += 1;
        self.topology.describe(slot, None);
        let old = self.topology.set(slot, site);
        // The node's own row follows, and will then count as freed room.
        self.partitions[old.partition as usize].room.hide(slot);
        self.racks.iter_mut().for_each(|racks| list_in_rack(racks, slot, &site));
        if site.present {
            let partition = &mut self.partitions[site.partition as usize];
            partition.room.set_capacity(slot, site.capacity);
            partition.largest_capacity = partition.largest_capacity.each_max(site.capacity);
        }
    }

    fn list_racks(&self) -> Heaps<()> {
        let mut racks = Heaps::default();
        (0..).zip(&self.topology.sites).for_each(|(node, site)| list_in_rack(&mut racks, node, site));
        racks
    }

    #[inline]
    pub fn set_node(&mut self, row: &NodeRow<N>) {
        let (NodeRow { slot, reserved_for, .. }, free) = (*row, Vector(row.free.map(i64::from)));
        let NodeTag { partition, present, is_schedulable, .. } = self.nodes[slot as usize];
        if is_schedulable == (reserved_for == CLOSED) {
            self.nodes[slot as usize].is_schedulable = !is_schedulable;
            self.gangs.revision += 1;
        }
        self.set_reservation(slot, if reserved_for == CLOSED { NONE } else { reserved_for }, free);
        // The row may be older than the node's removal.
        if present && reserved_for == NONE {
            self.open_node(partition, slot, free);
        } else {
            self.partitions[partition as usize].room.hide(slot);
            self.gangs.kept.get_mut(&slot).into_iter().for_each(|room| *room = Vector([-1; N]));
        }
    }

    #[inline]
    fn open_node(&mut self, partition: u8, node: u32, free: Vector<N>) {
        let partition = &mut self.partitions[partition as usize];
        if let Some(kept) = self.gangs.kept.get_mut(&node) {
            *kept = free;
            partition.room.hide(node);
        } else if partition.room.set(node, free) {
            let room = partition.freed.map_or(free, |freed| freed.room.each_max(free));
            partition.freed = Some(Freed { room, capacity: partition.largest_capacity });
        }
    }

    #[inline]
    pub fn set_ask(&mut self, slot: u32, row: AskRow) {
        if std::mem::replace(entry(&mut self.asks, slot), row).has_places && !row.has_places {
            *entry(&mut self.places, slot) = None;
        }
        self.reservations.set_holder(slot, &row);
    }

    /// Takes what is attached to a snapshot whose rows are all in.
    pub fn attach(&mut self, snapshot: &Snapshot<N>) {
        for (ask, table, range) in &snapshot.places {
            let left = &snapshot.left[range.start as usize..range.end as usize];
            let fresh = || search::Sought::new(Places { table: table.clone(), left: Vec::new() });
            let places = &mut entry(&mut self.places, *ask).get_or_insert_with(fresh).places;
            places.table.clone_from(table);
            left.clone_into(&mut places.left);
        }
        for (app, blacklist) in &snapshot.blacklists {
            entry(&mut self.blacklists, *app).clone_from(blacklist);
        }
        for (ask, brief) in &snapshot.briefs {
            self.gangs.have_been_asked_for |= brief.gang().is_some();
            *entry(&mut self.briefs, *ask) = Briefed { brief: brief.clone(), could_hold: None };
        }
        snapshot.descriptions.iter().for_each(|(slot, node)| self.topology.describe(*slot, Some(Arc::clone(node))));
    }

    #[inline]
    pub fn brief(&self, ask: u32) -> Option<&Brief> {
        self.asks[ask as usize].has_brief.then(|| &self.briefs[ask as usize].brief)
    }

    /// Follows the booking of a gang with a member on this node.
    pub fn note_gang_started(&mut self, ask: u32, node: u32) {
        let (needs, is_spent) = (&mut self.briefs[ask as usize].brief.needs, self.asks[ask as usize].count == 0);
        *needs = needs.as_ref().filter(|_| !is_spent).map(|needs| needs.after_start(self.topology.address(node).rack));
    }

    #[inline(always)]
    pub fn node_key(&self, slot: u32) -> Key {
        Key { slot, generation: self.nodes[slot as usize].generation }
    }

    #[inline]
    pub fn places(&self, ask: u32) -> Option<&Places> {
        Some(&self.places.get(ask as usize)?.as_ref()?.places)
    }

    /// An app's asks for a partition from `first` on, in order.
    #[inline]
    pub fn asks_from(&self, first: u32, partition: u8) -> impl Iterator<Item = u32> {
        let asks = linked(first, |ask| self.asks[ask as usize].next);
        asks.filter(move |&ask| self.asks[ask as usize].count > 0 && self.asks[ask as usize].partition == partition)
    }

    #[inline(always)]
    pub fn propose(&mut self, subject: &Subject<N>, action: Action, spot: Option<Spot>, gives_up: u32) {
        let claim = spot.map(|spot| spot.claim).unwrap_or_default();
        self.subject = *subject;
        let node_key = |Spot { node, .. }| self.node_key(node);
        self.proposal = Proposal {
            ask: Key { slot: subject.ask, generation: self.asks[subject.ask as usize].generation },
            node: spot.map_or(Key { slot: NONE, generation: 0 }, node_key),
            order: 0,
            gives_up,
            claim,
            action,
        };
    }

    /// Books the proposal, which is for a container on a node of this partition.
    #[inline(always)]
    pub fn allocate(&mut self, partition: u8) {
        let (node, Subject { size, ask: slot, app, .. }) = (self.proposal.node.slot, self.subject);
        self.partitions[partition as usize].room.take(node, size);
        if self.proposal.moves_cursor() {
            self.move_cursor(node + 1);
        }
        let ask = &mut self.asks[slot as usize];
        ask.count -= 1;
        if ask.has_places
            && let Some(sought) = &mut self.places[slot as usize]
        {
            sought.places.take(self.proposal.claim);
        }
        self.apps[app as usize].grant(size.memory_mb());
    }

    /// Moves an app on to its first ask that is not spent; a later one that is stays linked until the next snapshot.
    /// Returns whether the app thereby stops asking.
    pub fn pass_spent_asks(&mut self, app: u32) -> bool {
        let app = &mut self.apps[app as usize];
        while app.first_ask != NONE && self.asks[app.first_ask as usize].count == 0 {
            app.first_ask = self.asks[app.first_ask as usize].next;
        }
        app.first_ask == NONE && std::mem::take(&mut app.asking)
    }
}
