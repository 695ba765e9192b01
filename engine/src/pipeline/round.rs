//! A round: the lanes that are being planned on one state of the cluster, merged into strict order.
//!
//! Each lane holds some of root's children, and arrives in their strict order. Root serves the child with the lowest
//! key, so committing the lane whose next proposal has the lowest key gives just what one thread would. A lane that
//! cannot go on alone ends the round, and whatever the others had planned beyond that point is void.

use std::time::Duration;

use super::crew::{Crew, Next};
use super::link::{End, Pace};
use crate::ledger::Ledger;
use crate::planner::{Halt, Lane};
use crate::rules::QueueKey;

/// Stands for a next key that is not known yet. Being lowest, it gets its lane looked at first.
const UNSEEN: QueueKey = 0;

struct Running {
    lane: Lane,
    owner: usize,
    /// A second seat that is redoing a silent owner's work. The first of the two to speak keeps the lane.
    rival: Option<usize>,
}

/// Where a round has got to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    /// It has committed as much as it was allowed to.
    Paused,
    /// It needs this lane's next batch.
    Awaiting(usize),
    /// Nothing more can be placed.
    Exhausted,
    /// It is over, and another is needed.
    Cut,
}

#[derive(Default)]
pub struct Round {
    lanes: Vec<Running>,
    next_keys: Vec<QueueKey>,
    pace: Pace,
    /// Whether a command has taken effect since the lanes were given out.
    stale: bool,
    /// The node after the last one used.
    pub cursor: u32,
}

impl Round {
    pub fn is_open(&self) -> bool {
        !self.lanes.is_empty()
    }

    pub fn add_lane<const N: usize>(
        &mut self,
        (owner, lane): (usize, Lane),
        pace: Pace,
        crew: &mut Crew<N>,
        ledger: &mut Ledger<N>,
        now: Duration,
    ) {
        crew.start(owner, ledger, &lane, pace, now);
        crew.author = self.lanes.is_empty().then_some(owner);
        self.lanes.push(Running { lane, owner, rival: None });
        self.next_keys.push(UNSEEN);
        (self.pace, self.stale) = (pace, false);
    }

    /// Winds the round down after a command. What is already planned is still committed where it fits.
    pub fn mark_stale<const N: usize>(&mut self, crew: &mut Crew<N>) {
        if !std::mem::replace(&mut self.stale, true) && self.is_open() {
            // A proposal may now be committed otherwise than it was booked.
            crew.author = None;
            self.seats().for_each(|seat| crew.seats[seat].stop());
        }
    }

    /// Voids all that is planned and not yet committed.
    pub fn close<const N: usize>(&mut self, crew: &mut Crew<N>) {
        self.seats().for_each(|seat| crew.seats[seat].dismiss());
        self.lanes.clear();
        self.next_keys.clear();
    }

    fn seats(&self) -> impl Iterator<Item = usize> {
        self.lanes.iter().flat_map(|running| [Some(running.owner), running.rival]).flatten()
    }

    /// Commits up to `quota` proposals, and what remains of the batch in hand.
    pub fn advance<const N: usize>(
        &mut self,
        crew: &mut Crew<N>,
        ledger: &mut Ledger<N>,
        mut quota: usize,
    ) -> Progress {
        while quota > 0 {
            let Some((index, runner_up)) = self.lowest() else {
                return if self.stale { Progress::Cut } else { Progress::Exhausted };
            };
            let running = &mut self.lanes[index];
            if let Some(rival) = running.rival {
                let Some(first) = [running.owner, rival].into_iter().find(|&seat| crew.seats[seat].has_spoken()) else {
                    return Progress::Awaiting(index);
                };
                crew.seats[if first == rival { running.owner } else { rival }].dismiss();
                (running.owner, running.rival) = (first, None);
            }
            let seat = &mut crew.seats[running.owner];
            let proposals = match seat.peek() {
                Next::Proposals(proposals) => proposals,
                Next::NothingYet => return Progress::Awaiting(index),
                Next::Ended(end) => {
                    self.lanes.swap_remove(index);
                    self.next_keys.swap_remove(index);
                    if end == End::Halted(Halt::Exhausted) {
                        continue;
                    }
                    return Progress::Cut;
                }
            };
            let mut accepted = 0;
            let verdict =
                proposals.iter().take_while(|proposal| proposal.order <= runner_up).try_for_each(|proposal| {
                    ledger.commit(proposal).inspect_err(|_| ledger.touch(proposal))?;
                    accepted += 1;
                    Ok(())
                });
            self.next_keys[index] = proposals.get(accepted).map_or(UNSEEN, |next| next.order);
            if let Some(last) = proposals[..accepted].iter().rfind(|proposal| proposal.moves_cursor()) {
                self.cursor = last.node.slot + 1;
                running.lane.cursor = self.cursor;
            }
            seat.consume(accepted + usize::from(verdict.is_err()));
            ledger.outbox.stats.accepted += accepted as u64;
            quota = quota.saturating_sub(accepted);
            if let Err(reason) = verdict {
                // Planned again on the same state, it would be rejected again for ever.
                assert!(self.stale, "a proposal planned on the present state was rejected: {reason:?}");
                ledger.outbox.stats.reject(reason, 1);
                return Progress::Cut;
            }
        }
        Progress::Paused
    }

    /// The lane with the lowest next key, and the lowest key among the others.
    #[inline]
    fn lowest(&self) -> Option<(usize, QueueKey)> {
        let (mut index, mut lowest, mut runner_up) = (0, *self.next_keys.first()?, QueueKey::MAX);
        for (other, &key) in self.next_keys.iter().enumerate().skip(1) {
            runner_up = runner_up.min(key.max(lowest));
            index = if key < lowest { other } else { index };
            lowest = lowest.min(key);
        }
        Some((index, runner_up))
    }

    /// Has a free thread redo a silent lane from the ledger as it is now. Returns false if the round should end instead.
    pub fn take_over<const N: usize>(
        &mut self,
        index: usize,
        standby_budget: u64,
        crew: &mut Crew<N>,
        ledger: &mut Ledger<N>,
        now: Duration,
    ) -> bool {
        let running = &mut self.lanes[index];
        crew.seats[running.owner].give_up_on();
        if let Some(rival) = running.rival.take() {
            crew.seats[rival].give_up_on();
            crew.seats[rival].dismiss();
        }
        ledger.outbox.stats.takeovers += 1;
        let Some(rival) = crew.first_free().filter(|_| !self.stale) else {
            return false;
        };
        let alone = rival == crew.workers() && running.lane.home.is_none();
        let budget = if alone { standby_budget } else { self.pace.budget };
        crew.start(rival, ledger, &running.lane, Pace { budget, ..self.pace }, now);
        (running.rival, crew.author) = (Some(rival), None);
        true
    }
}
