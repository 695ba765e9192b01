//! One trip down the queue tree, which yields at most one container.

use super::demand::Front;
use super::queues::Block;
use super::{Halt, Planner};
use crate::AppOrder;
use crate::rules::{ROOT, Room, Vector};
use crate::snapshot::{Key, NONE, Proposal};

/// A container that an offer has found, and booked.
type Placed = (Key, Key);

/// Why an offer to a queue came back empty.
enum Declined<const N: usize> {
    Blocked(Block<N>),
    /// The whole offer ends here.
    Halted(Halt),
}

impl<const N: usize> Planner<N> {
    #[inline]
    pub(super) fn propose(&mut self) -> Result<Proposal, Halt> {
        if self.demand.nothing_fits() {
            return Err(Halt::Exhausted);
        }
        match self.offer_to_parent(ROOT, self.usage.root_room(self.root_limit)) {
            Ok(proposal) => Ok(proposal),
            Err(Declined::Blocked(_)) => Err(Halt::Exhausted),
            Err(Declined::Halted(halt)) => Err(halt),
        }
    }

    fn offer_to_parent(&mut self, parent: u32, room: Room<N>) -> Result<Proposal, Declined<N>> {
        if self.usage.is_at_limit(parent, room) {
            return Err(self.short_of_headroom(parent, room, Vector::ZERO));
        }
        if self.queues.has_terms(parent) && !self.terms_hold(parent, room) {
            self.queues.reopen(&self.usage, parent);
        }
        while let Some((child, order)) = self.queues.first(parent) {
            let child_room = self.usage.child_room(parent, room, self.queues.terms(parent).withheld, child);
            let answer = match self.queues.is_leaf(child) {
                true => self.offer_to_leaf(child, child_room).map(|(ask, node)| Proposal { ask, node, order }),
                false => self.offer_to_parent(child, child_room).map(|proposal| Proposal { order, ..proposal }),
            };
            match answer {
                Ok(_) => self.queues.rekey(&self.usage, parent, child),
                Err(Declined::Halted(_)) => {}
                Err(Declined::Blocked(block)) => {
                    self.queues.pass(parent, child, order, block);
                    if self.has_nothing_to_spare(parent, room) {
                        return Err(self.short_of_headroom(parent, room, self.queues.terms(parent).withheld));
                    }
                    continue;
                }
            }
            return answer;
        }
        let terms = self.queues.terms(parent);
        if self.queues.has_terms(parent) && !self.terms_hold(parent, room) {
            return Err(self.short_of_headroom(parent, room, terms.withheld));
        }
        Err(Declined::Blocked(terms))
    }

    fn terms_hold(&self, parent: u32, room: Room<N>) -> bool {
        self.queues.terms_hold(parent, self.usage.headroom(parent, room), self.usage.measure.minimum)
    }

    /// Whether what is withheld leaves less than one step of every resource, so that no later child need be asked.
    fn has_nothing_to_spare(&self, parent: u32, room: Room<N>) -> bool {
        let spare = room.limit - self.usage.queues[parent as usize].used - self.queues.terms(parent).withheld;
        spare.fits(self.usage.measure.step().map(|step| step - 1))
    }

    /// The answer of a queue that takes nothing because of how much headroom it has.
    #[cold]
    fn short_of_headroom(&self, queue: u32, room: Room<N>, withheld: Vector<N>) -> Declined<N> {
        let own_maximum = queue != ROOT && self.usage.is_bound_by_own_maximum(queue, room);
        if own_maximum && self.usage.is_at_limit(queue, room) {
            Declined::Blocked(Block::OUTRIGHT)
        } else if self.divided {
            Declined::Halted(Halt::Contended)
        } else if own_maximum {
            // It keeps this headroom, and so this answer, for as long as its parent can spare all of it.
            let needs = (self.usage.headroom(queue, room) - withheld).each_max(Vector::ZERO);
            Declined::Blocked(Block { withheld, needs })
        } else {
            Declined::Blocked(Block::for_now(withheld))
        }
    }

    #[inline]
    fn offer_to_leaf(&mut self, leaf: u32, room: Room<N>) -> Result<Placed, Declined<N>> {
        if self.usage.is_at_limit(leaf, room) {
            return Err(self.short_of_headroom(leaf, room, Vector::ZERO));
        }
        let headroom = self.usage.headroom(leaf, room);
        if !self.leaves[leaf as usize].largest_roomless.fits(headroom) {
            // An ask that was passed for want of a node holds up the whole leaf once it exceeds the headroom too.
            self.demand.restore_roomless(leaf);
            self.leaves[leaf as usize].largest_roomless = Vector::ZERO;
            self.leaves[leaf as usize].front = None;
        }
        while let Some(front) = self.front(leaf) {
            let app = &self.apps[front.app as usize];
            let (user, size_index) = (app.user, self.asks[app.first_ask as usize].size);
            let size = self.sizes[size_index as usize];
            if let Some(limit) = self.usage.exceeded_user_limit(user) {
                self.block_user(leaf, user, front, limit);
            } else if !size.fits(headroom) {
                return Err(self.short_of_headroom(leaf, room, headroom.each_max(Vector::ZERO)));
            } else if !self.demand.is_roomless(size_index)
                && let Some(node) = self.nodes.find(size, &self.home, self.cursor)
            {
                return Ok(self.book(leaf, front.app, size, node));
            } else {
                self.block_size(leaf, front, size_index).map_err(Declined::Halted)?;
            }
        }
        let state = &mut self.leaves[leaf as usize];
        if !self.demand.has_roomless(leaf) {
            state.largest_roomless = Vector::ZERO;
        }
        Err(Declined::Blocked(Block { withheld: Vector::ZERO, needs: state.largest_roomless }))
    }

    #[inline]
    fn front(&mut self, leaf: u32) -> Option<Front> {
        let front = &mut self.leaves[leaf as usize].front;
        if front.is_none() {
            *front = self.demand.front(leaf);
        }
        *front
    }

    fn block_size(&mut self, leaf: u32, front: Front, size: u32) -> Result<(), Halt> {
        if !self.demand.is_roomless(size) {
            if self.divided {
                return Err(Halt::Contended);
            }
            // In a full cluster, this spares a visit to every leaf.
            self.nodes.find(self.usage.measure.minimum, &self.home, self.cursor).ok_or(Halt::Exhausted)?;
        }
        self.demand.block_size(front);
        let state = &mut self.leaves[leaf as usize];
        state.largest_roomless = state.largest_roomless.each_max(self.sizes[size as usize]);
        state.front = None;
        if self.demand.nothing_fits() { Err(Halt::Exhausted) } else { Ok(()) }
    }

    #[inline]
    fn book(&mut self, leaf: u32, app: u32, size: Vector<N>, node: u32) -> Placed {
        let row = &mut self.apps[app as usize];
        let ask = &mut self.asks[row.first_ask as usize];
        let placed = (Key { slot: row.first_ask, generation: ask.generation }, self.nodes.take(node, size));
        self.cursor = node + 1;
        row.grant(size.memory_mb());
        self.usage.charge(row.user, size);
        ask.count -= 1;
        if ask.count == 0 {
            row.first_ask = ask.next;
            if row.first_ask == NONE {
                row.set_asking(false, &mut self.usage);
            }
        }
        if ask.count == 0 || self.leaves[leaf as usize].order != AppOrder::Fifo {
            self.file(app);
            self.leaves[leaf as usize].front = None;
        }
        self.wake_users(leaf);
        placed
    }
}
