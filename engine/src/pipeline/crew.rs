//! The committer's view of its workers: who is free, who is behind, and who has gone silent.

use std::time::Duration;

use super::Layout;
use super::journal::Journal;
use super::link::{CommitterEnd, Pace};
use super::referee::Referee;
use super::seat::{Duty, Next, Seat};
use super::worker::Hand;
use crate::ledger::Ledger;
use crate::metrics::{COMMITTER, Probe};
use crate::planner::Lane;
use crate::preemption::Census;
use crate::{Rejection, Rival, Series, Work};

/// Added to the patience for each row of a snapshot, so that a worker is not given up on while it reads a large one.
const TIME_PER_ROW: Duration = Duration::from_nanos(200);
/// How far an idle worker may fall behind before it is sent a snapshot with nothing to plan.
const IDLE_LAG_ROWS: u64 = 256;

pub struct Crew<const N: usize> {
    /// The workers' seats, and last the standby's.
    pub seats: Vec<Seat<N>>,
    /// A worker that the committer steps itself, when it has no other or they are all silent.
    standby: Hand<N>,
    /// The committer's.
    pub probe: Probe,
    pub referee: Option<Box<Referee>>,
    /// With timings: since when there has been something to place and no job for it.
    pub wanted_ns: Option<u64>,
    journal: Journal<N>,
    /// The seat whose planner has booked all the undisclosed proposals just as the ledger has, if one has.
    pub author: Option<usize>,
    patience: Duration,
    /// About what the standby would need to catch up. To wait as long first at most doubles the cost of a real stall.
    takeover_cost: Duration,
    activity: usize,
    /// When the workers that are being waited for count as silent.
    deadline: Duration,
}

impl<const N: usize> Crew<N> {
    pub fn new(links: Vec<CommitterEnd<N>>, standby: Hand<N>, layout: &Layout, probe: Probe) -> Self {
        let rivals = (0..layout.workers).map(Rival::Worker).chain([Rival::Standby]);
        let seats = links.into_iter().zip(rivals).map(|(link, rival)| Seat::new(link, rival)).collect();
        Self {
            seats,
            standby,
            referee: Referee::hire(layout.experiments, &probe.meters),
            probe,
            wanted_ns: None,
            journal: Journal::default(),
            author: None,
            patience: layout.patience,
            takeover_cost: Duration::ZERO,
            activity: 0,
            deadline: Duration::ZERO,
        }
    }

    pub fn workers(&self) -> usize {
        self.seats.len() - 1
    }

    /// Counts a seat's proposals that were committed. The standby's are the committer's.
    #[inline]
    pub fn credit(&self, seat: usize, accepted: usize) {
        let thread = COMMITTER + if seat < self.workers() { seat + 1 } else { 0 };
        self.probe.meters.threads[thread].accepted.add(accepted as u64);
    }

    pub fn free_workers(&self) -> impl Iterator<Item = usize> {
        (0..self.workers()).filter(|&seat| self.seats[seat].duty == Duty::Free)
    }

    /// A free worker, or else the standby if that is free.
    pub fn first_free(&self) -> Option<usize> {
        self.seats.iter().position(|seat| seat.duty == Duty::Free)
    }

    pub fn free_standby(&self) -> Option<usize> {
        Some(self.workers()).filter(|&seat| self.seats[seat].duty == Duty::Free)
    }

    /// Runs something that starts jobs and commits nothing, so that several workers cost one copy of the rows.
    pub fn sharing_snapshots(&mut self, start_jobs: impl FnOnce(&mut Self)) {
        self.journal.share(self.workers() > 1);
        start_jobs(self);
        self.journal.share(false);
    }

    /// Whether any of the first `wanted` workers that have not gone silent will be free in a moment.
    pub fn expects_a_worker(&self, wanted: usize) -> bool {
        let trusted = self.seats[..self.workers()].iter().filter(|seat| !seat.silent);
        trusted.take(wanted).any(Seat::is_finishing)
    }

    pub fn give_up_on_finishing(&mut self) {
        self.seats.iter_mut().filter(|seat| seat.is_finishing()).for_each(Seat::give_up_on);
    }

    /// Whether no worker can be in the middle of anything that the committer must outwait.
    pub fn is_at_rest(&self) -> bool {
        self.seats.iter().all(|seat| seat.duty == Duty::Free && !seat.link.is_ringing())
    }

    pub fn patience(&self) -> Duration {
        self.patience
    }

    pub fn deadline(&self) -> Duration {
        self.deadline
    }

    /// Gives a free seat a lane, with a snapshot of the ledger as it is now.
    pub fn start(&mut self, seat: usize, ledger: &mut Ledger<N>, lane: &Lane, pace: Pace, now: Duration) {
        if self.author != Some(seat) {
            ledger.disclose_bookings();
        }
        let standby = self.seats[self.workers()].version;
        let seat = &mut self.seats[seat];
        let copied = self.journal.cut(ledger, &mut seat.version, &mut seat.job.snapshot);
        let rows = seat.job.snapshot.rows.len() + seat.job.snapshot.nodes.len();
        self.takeover_cost = TIME_PER_ROW * self.journal.lag(standby).min(ledger.row_count() as u64) as u32;
        self.deadline = self.deadline.max(now + self.patience + self.takeover_cost + TIME_PER_ROW * rows as u32);
        seat.job.lane.clone_from(lane);
        let took_ns = self.probe.did(Work::Publish, copied);
        self.probe.record(Series::Publish, took_ns, 1);
        let (now_ns, tick) = (self.probe.now_ns, self.referee.as_ref().map_or(0, |referee| referee.tick));
        (seat.job.pace, seat.job.wanted_ns, seat.job.sent_ns) = (pace, self.wanted_ns.unwrap_or(now_ns), now_ns);
        (seat.source.tick, seat.source.cut_ns, seat.stirred_ns) = (tick, now_ns, Some(now_ns));
        seat.link.send(&mut seat.job);
        seat.duty = Duty::Serving;
    }

    /// Gives a free seat a census to plan preemption on.
    pub fn start_survey(&mut self, seat: usize, census: Census<N>, now: Duration) {
        self.deadline = self.deadline.max(now + self.patience);
        let seat = &mut self.seats[seat];
        self.probe.did(Work::Other, 0);
        (seat.job.census, seat.job.sent_ns, seat.stirred_ns) =
            (Some(Box::new(census)), self.probe.now_ns, Some(self.probe.now_ns));
        seat.link.send(&mut seat.job);
        seat.duty = Duty::Surveying;
    }

    /// Brings the first `wanted` workers up to date while they are idle, so that the next round starts sooner.
    pub fn catch_up(&mut self, wanted: usize, ledger: &mut Ledger<N>, now: Duration) {
        // With no workers, the standby does all the planning.
        for seat in 0..self.workers().clamp(1, wanted) {
            if self.author != Some(seat) {
                ledger.disclose_bookings();
            }
            let lag = self.journal.lag(self.seats[seat].version) + ledger.unpublished_rows() as u64;
            if self.seats[seat].duty == Duty::Free && lag >= IDLE_LAG_ROWS {
                self.start(seat, ledger, &Lane::default(), Pace { batch_size: 0, budget: 0 }, now);
                self.seats[seat].dismiss();
                self.tend(ledger);
            }
        }
    }

    /// Steps the standby, and throws away what dismissed workers have sent. Returns whether it did anything.
    pub fn tend(&mut self, ledger: &mut Ledger<N>) -> bool {
        let mut busy = self.seats[self.workers()].duty != Duty::Free && self.standby.step(&mut self.probe);
        for seat in &mut self.seats {
            while seat.duty == Duty::Dismissed {
                match seat.peek() {
                    Next::NothingYet => break,
                    Next::Ended(_) => {}
                    Next::Batch => seat.note_arrival(&mut self.probe),
                    Next::Proposals(_) => seat.void(Rejection::Voided, 0, ledger, &self.probe),
                }
                busy = true;
            }
        }
        busy
    }

    /// Whether no worker at all has sent anything for too long. While others speak, the awaited one may merely be
    /// queueing for a core; and they soon fill their rings and fall quiet too.
    pub fn has_lost_patience(&mut self, now: Duration) -> bool {
        let activity = self.seats.iter_mut().fold(0usize, |sum, seat| sum.wrapping_add(seat.link.activity()));
        if std::mem::replace(&mut self.activity, activity) != activity {
            self.deadline = self.deadline.max(now + self.patience + self.takeover_cost);
        }
        now >= self.deadline
    }
}
