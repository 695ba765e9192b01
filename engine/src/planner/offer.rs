//! One trip down the queue tree, which yields at most one container.
//!
//! The offer carries `sure`, a cheap lower bound on each queue's headroom. Only when something does not fit the bound
//! does it work out the queue's real limit.

use super::demand::Position;
use super::queues::Block;
use super::{Halt, Planner};
use crate::AppOrder;
use crate::rules::{ROOT, Room, Vector};
use crate::snapshot::{Key, NONE, Proposal};

/// A leaf's first app, with what an offer needs of it in one place.
#[derive(Clone, Copy)]
pub struct Front<const N: usize> {
    size: Vector<N>,
    size_index: u32,
    ask: u32,
    pub user: u32,
    pub position: Position,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Answer {
    Placed,
    /// The queue takes nothing, and has left its parent's order.
    Passed,
    /// The whole offer ends here.
    Halted(Halt),
}

impl<const N: usize> Planner<N> {
    /// Adds the next proposal, and books it.
    #[inline]
    pub(super) fn propose(&mut self, proposals: &mut Vec<Proposal>) -> Result<(), Halt> {
        if self.demand.sizes.nothing_fits() {
            return Err(Halt::Exhausted);
        }
        let sure = self.usage.headroom(ROOT, self.room(ROOT));
        match self.offer_to_parent(ROOT, sure) {
            Answer::Placed => {
                proposals.push(self.proposal);
                Ok(())
            }
            Answer::Passed => Err(Halt::Exhausted),
            Answer::Halted(halt) => Err(halt),
        }
    }

    fn offer_to_parent(&mut self, parent: u32, sure: Vector<N>) -> Answer {
        if self.is_at_limit(parent, sure) {
            return self.short_of_headroom(parent, Vector::ZERO);
        }
        if self.queues.has_terms(parent) && !self.terms_hold(parent, sure) {
            self.queues.reopen(&self.usage, parent);
        }
        while let Some((child, key)) = self.queues.first(parent) {
            let child_sure = self.usage.sure_headroom(sure - self.queues.terms(parent).withheld, child);
            let answer = match self.queues.is_leaf(child) {
                true => self.offer_to_leaf(child, child_sure),
                false => self.offer_to_parent(child, child_sure),
            };
            match answer {
                Answer::Placed => {
                    self.queues.rekey(&self.usage, parent, child);
                    // Root's child writes last.
                    self.proposal.order = key;
                    return answer;
                }
                Answer::Halted(_) => return answer,
                Answer::Passed if self.has_nothing_to_spare(parent, sure) => {
                    return self.short_of_headroom(parent, self.queues.terms(parent).withheld);
                }
                Answer::Passed => {}
            }
        }
        let terms = self.queues.terms(parent);
        if self.queues.has_terms(parent) && !self.terms_hold(parent, sure) {
            return self.short_of_headroom(parent, terms.withheld);
        }
        self.pass(parent, terms)
    }

    #[inline(always)]
    fn offer_to_leaf(&mut self, leaf: u32, sure: Vector<N>) -> Answer {
        if self.is_at_limit(leaf, sure) {
            return self.short_of_headroom(leaf, Vector::ZERO);
        }
        if !self.fits_headroom(leaf, sure, self.leaves[leaf as usize].largest_roomless) {
            // An ask that was skipped for want of a node holds up the whole leaf once it exceeds the headroom too.
            self.unskip(leaf);
        }
        while let Some(front) = self.leaves[leaf as usize].front.or_else(|| self.find_front(leaf, sure)) {
            if let Some(limit) = self.usage.exceeded_user_limit(front.user) {
                self.block_user(leaf, &front, limit);
            } else if !self.fits_headroom(leaf, sure, front.size) {
                let headroom = self.usage.headroom(leaf, self.room(leaf));
                return self.short_of_headroom(leaf, headroom.each_max(Vector::ZERO));
            } else if !self.demand.sizes.is_roomless(front.size_index)
                && let Some(node) = self.nodes.find(front.size, &self.home, self.cursor)
            {
                self.book(leaf, &front, node);
                return Answer::Placed;
            } else if let Err(halt) = self.block_size(leaf, &front) {
                return Answer::Halted(halt);
            }
        }
        self.pass(leaf, Block { withheld: Vector::ZERO, needs: self.leaves[leaf as usize].largest_roomless })
    }

    /// The real bounds of a queue that the offer has reached.
    #[inline]
    fn room(&self, queue: u32) -> Room<N> {
        self.usage.room(queue, self.root_limit, &|parent| self.queues.terms(parent).withheld)
    }

    #[inline(always)]
    fn is_at_limit(&self, queue: u32, sure: Vector<N>) -> bool {
        !self.usage.measure.minimum.fits(sure) && self.usage.is_at_limit(queue, self.room(queue))
    }

    #[inline(always)]
    fn fits_headroom(&self, queue: u32, sure: Vector<N>, amount: Vector<N>) -> bool {
        amount.fits(sure) || amount.fits(self.usage.headroom(queue, self.room(queue)))
    }

    /// Whether the children passed on terms would all answer as they did.
    fn terms_hold(&self, parent: u32, sure: Vector<N>) -> bool {
        let Block { withheld, needs } = self.queues.terms(parent);
        // The minimum covers the rounding of a child's limit.
        self.queues.barriers_come_first(parent)
            && self.fits_headroom(parent, sure, needs + withheld + self.usage.measure.minimum)
    }

    /// Whether what is withheld leaves less than one step of every resource, so that no later child need be asked.
    fn has_nothing_to_spare(&self, parent: u32, sure: Vector<N>) -> bool {
        let scraps = self.queues.terms(parent).withheld + self.usage.measure.step().map(|step| step - 1);
        sure.fits(scraps) && (self.room(parent).limit - self.usage.queues[parent as usize].used).fits(scraps)
    }

    /// The answer of a queue that takes nothing because of how much headroom it has.
    #[cold]
    fn short_of_headroom(&mut self, queue: u32, withheld: Vector<N>) -> Answer {
        let room = self.room(queue);
        let own_maximum = queue != ROOT && self.usage.is_bound_by_own_maximum(queue, room);
        if own_maximum && self.usage.is_at_limit(queue, room) {
            self.pass(queue, Block::OUTRIGHT)
        } else if self.divided {
            Answer::Halted(Halt::Contended)
        } else if own_maximum {
            // It keeps this headroom, and so this answer, for as long as its parent can spare all of it.
            let needs = (self.usage.headroom(queue, room) - withheld).each_max(Vector::ZERO);
            self.pass(queue, Block { withheld, needs })
        } else {
            self.pass(queue, Block::for_now(withheld))
        }
    }

    fn pass(&mut self, queue: u32, block: Block<N>) -> Answer {
        if queue != ROOT {
            self.queues.pass_first(self.usage.queues[queue as usize].parent, block);
        }
        Answer::Passed
    }

    #[inline(never)]
    fn find_front(&mut self, leaf: u32, sure: Vector<N>) -> Option<Front<N>> {
        self.skip_roomless(leaf, sure);
        let (position, size_index) = self.demand.first(leaf)?;
        let (app, size) = (&self.apps[position.app as usize], self.demand.sizes.amounts(size_index));
        let front = Front { size, size_index, ask: app.first_ask, user: app.user, position };
        self.leaves[leaf as usize].front = Some(front);
        Some(front)
    }

    fn skip_roomless(&mut self, leaf: u32, headroom: Vector<N>) {
        let state = &mut self.leaves[leaf as usize];
        state.largest_roomless = state.largest_roomless.each_max(self.demand.skip_roomless(leaf, headroom));
        state.front = None;
    }

    pub(super) fn unskip(&mut self, leaf: u32) {
        self.demand.unskip(leaf);
        let state = &mut self.leaves[leaf as usize];
        (state.largest_roomless, state.front) = (Vector::ZERO, None);
    }

    /// Skips a front that fits the headroom and no node.
    #[inline(never)]
    fn block_size(&mut self, leaf: u32, front: &Front<N>) -> Result<(), Halt> {
        if !self.demand.sizes.is_roomless(front.size_index) {
            if self.divided {
                return Err(Halt::Contended);
            }
            // In a full cluster, this spares a visit to every leaf.
            self.nodes.find(self.usage.measure.minimum, &self.home, self.cursor).ok_or(Halt::Exhausted)?;
            self.demand.sizes.mark_roomless(front.size_index);
        }
        self.skip_roomless(leaf, front.size);
        if self.demand.sizes.nothing_fits() { Err(Halt::Exhausted) } else { Ok(()) }
    }

    #[inline(always)]
    fn book(&mut self, leaf: u32, front: &Front<N>, node: u32) {
        let (app, ask) = (&mut self.apps[front.position.app as usize], &mut self.asks[front.ask as usize]);
        self.proposal.ask = Key { slot: front.ask, generation: ask.generation };
        self.proposal.node = self.nodes.take(node, front.size);
        self.cursor = node + 1;
        app.grant(front.size.memory_mb());
        self.usage.charge(front.user, front.size);
        ask.count -= 1;
        if ask.count == 0 {
            app.first_ask = ask.next;
            if app.first_ask == NONE {
                app.set_asking(false, &mut self.usage);
            }
        }
        let state = &mut self.leaves[leaf as usize];
        if ask.count == 0 || state.order != AppOrder::Fifo {
            state.front = None;
            self.file(front.position.app);
        }
        self.wake_users(leaf);
    }
}
