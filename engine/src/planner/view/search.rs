//! Finding a node for an ask: among its own nodes, then in its racks, then anywhere, as far as its delays allow.

use super::View;
use crate::places::{Brief, Claim, Places};
use crate::planner::closeness::{Closeness, FITS, room_for};
use crate::rules::{Thresholds, Vector};
use crate::snapshot::entry;
use crate::{Candidate, Locality};

/// A node, and what a container there would use up.
#[derive(Clone, Copy)]
pub struct Spot {
    pub node: u32,
    pub claim: Claim,
}

/// An ask's places, and how far the searches for a fit have got in them at each level.
pub struct Sought {
    pub places: Places,
    cursors: [u32; 3],
    /// The cursors hold in this epoch and partition.
    valid_in: (u64, u8),
}

impl Sought {
    pub fn new(places: Places) -> Box<Self> {
        Box::new(Self { places, cursors: [0; 3], valid_in: (0, 0) })
    }
}

#[derive(Default)]
pub struct RackSearch<const N: usize> {
    /// Where among its nodes the next search starts, which spreads containers.
    cursor: usize,
    /// No node of it has more than this free, in this epoch and partition.
    most_free: Vector<N>,
    valid_in: (u64, u8),
}

/// A search on behalf of an ask that is particular about its nodes.
#[derive(Clone, Copy)]
pub struct Query<'a> {
    pub ask: u32,
    pub partition: u8,
    /// The app's earlier asks that still wait, and leave it only the racks in which they do not relax.
    pub behind: &'a [u32],
}

impl<const N: usize> View<N> {
    /// Any node that is at least this close to holding `size`, and could hold it when empty.
    #[inline(always)]
    pub fn find_any(&mut self, partition: u8, size: Vector<N>, closeness: Closeness) -> Option<u32> {
        let room = &mut self.partitions[partition as usize].room;
        match closeness {
            FITS => room.find(size.each_max(self.minimum), &self.home, self.cursor),
            _ => room.find_where(room_for(size, closeness, self.minimum), size, &self.home, self.cursor, |_, _| true),
        }
    }

    /// Whether Hadoop would offer any node of the partition.
    #[inline]
    pub fn has_open_node(&mut self, partition: u8) -> bool {
        self.partitions[partition as usize].room.find(self.minimum, &self.home, self.cursor).is_some()
    }

    pub fn thresholds(&self, ask: u32) -> Option<Thresholds> {
        let (table, count) = (&self.places(ask)?.table, self.asks[ask as usize].count);
        Some(Thresholds::new(&self.config.locality_delay, table, count, self.node_count))
    }

    /// As [`View::find_any`], among the nodes that the ask may have now, and at the nearest level that has one.
    pub fn find_for(&mut self, query: Query<'_>, closeness: Closeness) -> Option<Spot> {
        let Some(sought) = self.places.get(query.ask as usize).and_then(Option::as_deref) else {
            return Some(Spot { node: self.find_anywhere(query, closeness)?, claim: Claim::default() });
        };
        // Only the usual search is worth resuming, and only it finds less and less within an epoch.
        let (resumes, valid_in) = (closeness == FITS && query.behind.is_empty(), (self.epoch, query.partition));
        let mut cursors = if resumes && sought.valid_in == valid_in { sought.cursors } else { [0; 3] };
        let spot = self.find_on_own_nodes(query, closeness, &mut cursors[0]).or_else(|| {
            let (thresholds, missed) = (self.thresholds(query.ask)?, self.asks[query.ask as usize].patience.missed);
            let widest = self.places(query.ask)?.table.widest;
            let is_open = |level| level <= widest && thresholds.is_open(level, missed);
            let in_racks = is_open(Locality::Rack).then(|| self.find_in_racks(query, closeness, &mut cursors[1]));
            in_racks.flatten().or_else(|| {
                let node = is_open(Locality::Any).then(|| self.find_anywhere(query, closeness))??;
                let places = self.places(query.ask)?;
                cursors[2] = if places.table.per_task { places.next_task(cursors[2])? } else { 0 };
                Some(Spot { node, claim: Claim { locality: Locality::Any, entry: cursors[2], rack_row: 0 } })
            })
        });
        if let Some(sought) = self.places[query.ask as usize].as_mut().filter(|_| resumes) {
            (sought.cursors, sought.valid_in) = (cursors, valid_in);
        }
        spot
    }

    /// The free room that a node needs, and the capacity.
    fn needs(&self, query: Query<'_>, closeness: Closeness) -> (Vector<N>, Vector<N>) {
        let size = self.sizes[self.asks[query.ask as usize].size as usize];
        (room_for(size, closeness, self.minimum), size)
    }

    fn find_on_own_nodes(&self, query: Query<'_>, closeness: Closeness, cursor: &mut u32) -> Option<Spot> {
        let ((need, size), places) = (self.needs(query, closeness), self.places(query.ask)?);
        let (room, filter) = (&self.partitions[query.partition as usize].room, self.filter(query));
        places.search(cursor, query.ask, |host, entry| {
            let (node, address) = self.topology.find(host).filter(|&(node, _)| room.has(node, need))?;
            let rack_row = if places.table.per_task { 0 } else { places.wanted_rack_row(entry, address.rack)? };
            let suits =
                (closeness == FITS || size.fits(self.topology.sites[node as usize].capacity)) && filter.allows(node);
            suits.then_some(Spot { node, claim: Claim { locality: Locality::Node, entry, rack_row } })
        })
    }

    fn find_in_racks(&mut self, query: Query<'_>, closeness: Closeness, cursor: &mut u32) -> Option<Spot> {
        let (racks, mut searches) =
            (self.racks.take().unwrap_or_else(|| self.list_racks()), std::mem::take(&mut self.rack_searches));
        let ((need, size), filter) = (self.needs(query, closeness), self.filter(query));
        let (room, valid_in) = (&self.partitions[query.partition as usize].room, (self.epoch, query.partition));
        let spot = self.places(query.ask).and_then(|places| {
            places.search(cursor, query.ask, |location, position| {
                let rack = if places.table.per_task { self.topology.rack_of(location)? } else { location };
                let nodes = Some(racks.entries(rack)).filter(|nodes| !nodes.is_empty())?;
                let search = entry(&mut searches, rack);
                if (search.valid_in == valid_in && !need.fits(search.most_free))
                    || !(places.table.per_task || places.relaxes_at(position))
                {
                    return None;
                }
                let mut most_free = Vector::ZERO;
                for index in (search.cursor..nodes.len()).chain(0..search.cursor.min(nodes.len())) {
                    let (node, free) = (nodes[index].1, room.free(nodes[index].1));
                    let suits = |site: &crate::places::Site<N>| size.fits(site.capacity) && filter.allows(node);
                    if need.fits(free) && suits(&self.topology.sites[node as usize]) {
                        search.cursor = if self.config.node_choice == crate::NodeChoice::Pack { 0 } else { index + 1 };
                        return Some(Spot {
                            node,
                            claim: Claim { locality: Locality::Rack, entry: position, rack_row: position },
                        });
                    }
                    most_free = most_free.each_max(free);
                }
                (search.most_free, search.valid_in) = (most_free, valid_in);
                None
            })
        });
        (self.racks, self.rack_searches) = (Some(racks), searches);
        spot
    }

    fn find_anywhere(&mut self, query: Query<'_>, closeness: Closeness) -> Option<u32> {
        let mut partitions = std::mem::take(&mut self.partitions);
        let ((need, size), filter, places) = (self.needs(query, closeness), self.filter(query), self.places(query.ask));
        let scores = self.policy.scorer.is_some() && closeness == FITS;
        let (mut best, mut candidates_left) = (None, if scores { self.policy.candidates } else { 1 });
        partitions[query.partition as usize].room.find_where(need, size, &self.home, self.cursor, |node, room| {
            if filter.allows(node) && places.is_none_or(|own| !own.is_strict_in(self.topology.address(node).rack)) {
                let rank = if scores { self.rank(query.ask, node, room.free(node), 0) } else { 0 };
                best = best.filter(|&(best, _)| best >= rank).or(Some((rank, node)));
                candidates_left -= 1;
            }
            candidates_left == 0
        });
        self.partitions = partitions;
        best.map(|(_, node)| node)
    }

    /// What the policy's scorer makes of a node for an ask. Higher is better.
    pub(super) fn rank(&self, ask: u32, node: u32, free: Vector<N>, members: u32) -> i64 {
        self.brief(ask).zip(self.topology.description(node)).map_or(0, |(brief, node)| {
            self.policy.rank(&brief.request, &Candidate { node, free: free.into(), members })
        })
    }

    pub(super) fn filter<'a>(&'a self, query: Query<'a>) -> Filter<'a, N> {
        let app = self.asks[query.ask as usize].app as usize;
        Filter {
            view: self,
            blacklist: self.apps[app].has_blacklist.then(|| &self.blacklists[app]),
            brief: self.brief(query.ask),
            behind: query.behind,
        }
    }
}

/// What keeps an app off a node, whichever level the node is found at.
pub(super) struct Filter<'a, const N: usize> {
    view: &'a View<N>,
    blacklist: Option<&'a crate::snapshot::Blacklist>,
    brief: Option<&'a Brief>,
    behind: &'a [u32],
}

impl<const N: usize> Filter<'_, N> {
    #[inline]
    pub fn allows(&self, node: u32) -> bool {
        let (view, address) = (self.view, || self.view.topology.address(node));
        let passes = |&earlier: &u32| view.places(earlier).is_some_and(|places| places.is_strict_in(address().rack));
        self.blacklist.is_none_or(|blacklist| !blacklist.bars(address()))
            && self.behind.iter().all(passes)
            && self.brief.is_none_or(|brief| brief.allows(node, &view.topology, &view.policy))
    }
}
