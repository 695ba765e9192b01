//! A round: the lanes that are being planned on one state of the cluster, merged into strict order.
//!
//! Each lane holds some of root's children, and arrives in their strict order. Root serves the child with the lowest
//! key, so committing the lane whose next proposal has the lowest key gives just what one thread would. A lane that
//! cannot go on alone ends the round, and whatever the others had planned beyond that point is void.

use std::sync::Arc;
use std::time::Duration;

use super::crew::Crew;
use super::link::{End, Pace};
use super::referee::{Referee, Source};
use super::seat::{Next, Seat};
use crate::ledger::Ledger;
use crate::metrics::{Probe, Tallies};
use crate::planner::{Halt, Lane};
use crate::rules::QueueKey;
use crate::snapshot::{Action, Proposal};
use crate::{Profiling, Rejection, Series, Work};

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
    /// Whether its lanes may want the same things, as only an experiment has it. Each then goes on past a rejection.
    pub is_race: bool,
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
    pub fn advance<const N: usize>(&mut self, crew: &mut Crew<N>, ledger: &mut Ledger<N>, quota: usize) -> Progress {
        let meters = (crew.probe.meters.level == Profiling::Full).then(|| Arc::clone(&crew.probe.meters));
        // While a monitor is taking the tallies, these proposals are left out of them.
        let (mut tallies, mut uncharged) = (meters.as_ref().and_then(|meters| meters.contention.try_lock()), 0);
        let progress = self.merge(crew, ledger, quota, tallies.as_deref_mut(), &mut uncharged);
        if uncharged > 0 {
            crew.probe.did(Work::Commit, uncharged);
        }
        progress
    }

    /// `uncharged` counts the proposals whose time the probe has yet to hear of.
    #[inline]
    fn merge<const N: usize>(
        &mut self,
        crew: &mut Crew<N>,
        ledger: &mut Ledger<N>,
        mut quota: usize,
        mut tallies: Option<&mut Tallies>,
        uncharged: &mut usize,
    ) -> Progress {
        while quota > 0 {
            let Some((index, runner_up)) = self.lowest() else {
                return if self.stale || self.is_race { Progress::Cut } else { Progress::Exhausted };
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
            let (source, probe) = (seat.source, &mut crew.probe);
            let proposals = match seat.peek() {
                Next::Proposals(proposals) => proposals,
                Next::Batch => {
                    probe.did(Work::Commit, std::mem::take(uncharged));
                    seat.note_arrival(probe);
                    // The trial of a batch may fail a sound one, which on an unchanged state would come back for ever.
                    let may_conflict = self.stale || self.is_race;
                    let referee = crew.referee.as_deref().filter(|own| own.experiments.all_or_nothing && may_conflict);
                    if referee.is_some_and(|referee| fails_whole(referee, seat, ledger, probe, tallies.as_deref_mut()))
                        && !self.is_race
                    {
                        return Progress::Cut;
                    }
                    continue;
                }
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
            let (accepted, verdict) = match crew.referee.as_deref_mut() {
                referee if proposals[0].action.is_of_gang() => {
                    let referee = referee.map(|referee| (referee, source, &mut *probe, tallies.as_deref_mut()));
                    commit_gang(runner_up, proposals, ledger, referee)
                }
                None => commit_unwatched(runner_up, proposals, ledger),
                Some(referee) => {
                    let commit =
                        |proposal: &Proposal| referee.commit(ledger, proposal, source, probe, tallies.as_deref_mut());
                    let (accepted, verdict) = commit_up_to(runner_up, proposals, commit);
                    probe.record(Series::AgeAccepted, probe.since(source.cut_ns), accepted);
                    probe.record(Series::AgeRejected, probe.since(source.cut_ns), verdict.is_err().into());
                    (accepted, verdict)
                }
            };
            let taken = accepted + if verdict.is_err() { request_length(&proposals[accepted..]) } else { 0 };
            proposals[accepted..taken].iter().for_each(|rejected| ledger.touch(rejected));
            self.next_keys[index] = proposals.get(taken).map_or(UNSEEN, |next| next.order);
            if let Some(last) = proposals[..accepted].iter().rfind(|proposal| proposal.moves_cursor()) {
                self.cursor = last.node.slot + 1;
                running.lane.cursor = self.cursor;
            }
            seat.consume(taken);
            crew.credit(running.owner, accepted);
            ledger.outbox.stats.accepted += accepted as u64;
            (quota, *uncharged) = (quota.saturating_sub(taken), *uncharged + taken);
            if let Err(reason) = verdict {
                // Planned again on the same state, it would be rejected again for ever.
                let is_outdated = self.stale || self.is_race || reason == Rejection::NodeChanged;
                assert!(is_outdated, "a proposal planned on the present state was rejected: {reason:?}");
                ledger.outbox.stats.reject(reason, taken - accepted);
                if !self.is_race {
                    return Progress::Cut;
                }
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

/// Commits in order, up to a key, a gang or the first rejection. Returns how many were accepted.
#[inline(always)]
fn commit_up_to(
    last: QueueKey,
    proposals: &[Proposal],
    mut commit: impl FnMut(&Proposal) -> Result<(), Rejection>,
) -> (usize, Result<(), Rejection>) {
    let (mut due, mut accepted) = (proposals.iter().take_while(|own| own.order <= last && !own.action.is_of_gang()), 0);
    let verdict = due.try_for_each(|proposal| commit(proposal).map(|()| accepted += 1));
    (accepted, verdict)
}

/// How many proposals the first commit request has.
fn request_length(proposals: &[Proposal]) -> usize {
    1 + proposals[1..].iter().take_while(|proposal| proposal.action == Action::Member).count()
}

/// Commits the gang that comes first, if it is due.
#[inline(never)]
fn commit_gang<const N: usize>(
    last: QueueKey,
    proposals: &[Proposal],
    ledger: &mut Ledger<N>,
    referee: Option<(&mut Referee, Source, &mut Probe, Option<&mut Tallies>)>,
) -> (usize, Result<(), Rejection>) {
    let group = &proposals[..request_length(proposals)];
    let verdict = match referee {
        _ if group[0].order > last => return (0, Ok(())),
        Some((referee, source, probe, tallies)) => referee.commit_gang(ledger, group, source, probe, tallies),
        None => ledger.commit_gang(group),
    };
    (if verdict.is_ok() { group.len() } else { 0 }, verdict)
}

/// The hottest loop, kept apart so that the referee's code costs it no registers.
#[inline(never)]
fn commit_unwatched<const N: usize>(
    last: QueueKey,
    proposals: &[Proposal],
    ledger: &mut Ledger<N>,
) -> (usize, Result<(), Rejection>) {
    commit_up_to(last, proposals, |proposal| ledger.commit(proposal))
}

/// Rejects the seat's new batch if any of it would be rejected, and returns whether it has.
#[cold]
fn fails_whole<const N: usize>(
    referee: &Referee,
    seat: &mut Seat<N>,
    ledger: &mut Ledger<N>,
    probe: &Probe,
    tallies: Option<&mut Tallies>,
) -> bool {
    let reason = referee.check_batch(ledger, seat.rest(), seat.source, tallies);
    reason.into_iter().for_each(|reason| {
        ledger.outbox.stats.reject(reason, 1);
        seat.void(Rejection::BatchFailed, 1, ledger, probe);
    });
    reason.is_some()
}
