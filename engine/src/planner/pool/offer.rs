//! One trip down the queue tree, which yields at most one proposal.
//!
//! The offer carries `sure`, a cheap lower bound on each queue's headroom. Only when something does not fit the bound
//! does it work out the queue's real limit.

use super::decision::{AnyNode, Decision};
use super::demand::Position;
use super::queues::Block;
use super::{CHOOSY, Pool};
use crate::planner::Halt;
use crate::planner::booking::Subject;
use crate::planner::closeness::{FULL, room_for};
use crate::planner::view::View;
use crate::rules::{ROOT, Room, Vector};
use crate::snapshot::NONE;

/// A leaf's first app, with what an offer needs of it in one place.
#[derive(Clone, Copy)]
pub struct Front<const N: usize> {
    pub subject: Subject<N>,
    /// That of its group.
    size_index: u32,
    pub position: Position,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Answer {
    Proposed,
    /// The queue takes nothing, and has left its parent's order.
    Passed,
    /// The whole offer ends here.
    Halted(Halt),
}

impl<const N: usize> Pool<N> {
    #[inline(always)]
    pub fn offer(&mut self, view: &mut View<N>) -> Result<(), Halt> {
        if self.is_hopeless() {
            return Err(Halt::Exhausted);
        }
        let sure = self.usage.headroom(ROOT, self.room(ROOT));
        match self.offer_to_parent(view, ROOT, sure) {
            Answer::Proposed => Ok(()),
            Answer::Passed => Err(Halt::Exhausted),
            Answer::Halted(halt) => Err(halt),
        }
    }

    fn offer_to_parent(&mut self, view: &mut View<N>, parent: u32, sure: Vector<N>) -> Answer {
        if self.is_at_limit(parent, sure) {
            return self.short_of_headroom(view, parent, Vector::ZERO);
        }
        if self.queues.has_terms(parent) && !self.terms_hold(parent, sure) {
            self.queues.reopen(&self.usage, parent);
        }
        while let Some((child, key)) = self.queues.first(parent) {
            let child_sure = self.usage.sure_headroom(sure - self.queues.terms(parent).withheld, child);
            let answer = match self.queues.is_leaf(child) {
                true => self.offer_to_leaf(view, child, child_sure),
                false => self.offer_to_parent(view, child, child_sure),
            };
            match answer {
                Answer::Proposed => {
                    // Root's child writes last.
                    view.proposal.order = key;
                    return answer;
                }
                Answer::Halted(_) => return answer,
                Answer::Passed if self.has_nothing_to_spare(parent, sure) => {
                    return self.short_of_headroom(view, parent, self.queues.terms(parent).withheld);
                }
                Answer::Passed => {}
            }
        }
        let terms = self.queues.terms(parent);
        if self.queues.has_terms(parent) && !self.terms_hold(parent, sure) {
            return self.short_of_headroom(view, parent, terms.withheld);
        }
        self.pass(parent, terms)
    }

    #[inline(always)]
    fn offer_to_leaf(&mut self, view: &mut View<N>, leaf: u32, sure: Vector<N>) -> Answer {
        if self.is_at_limit(leaf, sure) {
            return self.short_of_headroom(view, leaf, Vector::ZERO);
        }
        if !self.fits_headroom(leaf, sure, self.leaves[leaf as usize].largest_passed) {
            // An ask that was skipped for want of a node holds up the whole leaf once it exceeds the headroom too.
            self.unskip(view, leaf);
        }
        while let Some(front) = self.leaves[leaf as usize].front.or_else(|| self.find_front(view, leaf, sure)) {
            if let Some(limit) = self.usage.exceeded_user_limit(front.subject.user) {
                self.block_user(leaf, &front, limit);
                continue;
            }
            let has_headroom = self.fits_headroom(leaf, sure, front.subject.size);
            let decision = match front.size_index {
                CHOOSY if !view.divided && !view.has_open_node(self.partition) => {
                    return Answer::Halted(Halt::Exhausted);
                }
                CHOOSY => self.offer_to_choosy(view, sure, &front.subject),
                size => self.decide(view, &front.subject, has_headroom, AnyNode { size }),
            };
            match decision {
                Decision::Proposed => return Answer::Proposed,
                // Another lane's home may have a node for it.
                _ if front.size_index == CHOOSY && view.divided => return Answer::Halted(Halt::Contended),
                Decision::Barrier => {
                    let withheld = self.usage.headroom(leaf, self.room(leaf)).each_max(Vector::ZERO);
                    // The barrier may be a later ask, and then falls as soon as an earlier one finds a node.
                    if front.size_index == CHOOSY && view.asks[front.subject.ask as usize].next != NONE {
                        return self.pass(leaf, Block::for_now(withheld));
                    }
                    return self.short_of_headroom(view, leaf, withheld);
                }
                Decision::Waits(_) if front.size_index == CHOOSY => {}
                Decision::Waits(closeness) => {
                    let needs = room_for(front.subject.size, closeness, view.minimum);
                    if let Err(halt) = self.pass_over(view, leaf, &front, has_headroom, needs) {
                        return Answer::Halted(halt);
                    }
                }
            }
        }
        self.pass(leaf, Block { withheld: Vector::ZERO, needs: self.leaves[leaf as usize].largest_passed })
    }

    /// Whether it is known, without a walk, that no app can do anything.
    #[inline]
    fn is_hopeless(&self) -> bool {
        self.demand.sizes.nothing_fits() && self.parked.is_empty()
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
    pub(super) fn fits_headroom(&self, queue: u32, sure: Vector<N>, amount: Vector<N>) -> bool {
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

    /// Whether a leaf that an offer has reached has as little.
    pub(super) fn has_only_scraps(&self, leaf: u32) -> bool {
        self.usage.headroom(leaf, self.room(leaf)).fits(self.usage.measure.step().map(|step| step - 1))
    }

    /// The answer of a queue that takes nothing because of how much headroom it has.
    #[cold]
    fn short_of_headroom(&mut self, view: &View<N>, queue: u32, withheld: Vector<N>) -> Answer {
        let room = self.room(queue);
        let own_maximum = queue != ROOT && self.usage.is_bound_by_own_maximum(queue, room);
        if own_maximum && self.usage.is_at_limit(queue, room) {
            self.pass(queue, Block::OUTRIGHT)
        } else if view.divided {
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
    fn find_front(&mut self, view: &View<N>, leaf: u32, sure: Vector<N>) -> Option<Front<N>> {
        self.skip_roomless(leaf, sure);
        let (position, size_index) = self.demand.first(leaf)?;
        let ask = view.asks_from(view.apps[position.app as usize].first_ask, self.serves).next();
        let front =
            Front { subject: self.subject(view, ask.expect("only apps with asks are filed")), size_index, position };
        self.leaves[leaf as usize].front = Some(front);
        Some(front)
    }

    fn skip_roomless(&mut self, leaf: u32, headroom: Vector<N>) {
        let state = &mut self.leaves[leaf as usize];
        state.largest_passed = state.largest_passed.each_max(self.demand.skip_roomless(leaf, headroom));
        state.front = None;
    }

    /// Sets aside a front that has found no node: with all of its size if none can, or else by itself.
    #[inline(never)]
    fn pass_over(
        &mut self,
        view: &mut View<N>,
        leaf: u32,
        front: &Front<N>,
        has_headroom: bool,
        needs: Vector<N>,
    ) -> Result<(), Halt> {
        if view.divided {
            return Err(Halt::Contended);
        }
        // In a full cluster, this spares a visit to every leaf.
        if !view.has_open_node(self.partition) {
            return Err(Halt::Exhausted);
        }
        if self.usage.lent {
            // A borrower reserves nothing, so a size that does not fit is of no use.
            self.demand.sizes.lower(front.size_index, FULL);
        }
        if has_headroom && self.demand.sizes.is_roomless(front.size_index) {
            self.skip_roomless(leaf, front.subject.size);
        } else {
            // One that is short of headroom must be asked again whenever the leaf is.
            self.park(leaf, front.position.app, if has_headroom { front.subject.size } else { Vector::VAST }, needs);
        }
        if self.is_hopeless() { Err(Halt::Exhausted) } else { Ok(()) }
    }
}
