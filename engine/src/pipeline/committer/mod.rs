//! The committer: carries out commands, opens rounds, commits their proposals and delivers events.

mod commands;
mod rounds;

use std::sync::Arc;
use std::time::Duration;

use super::crew::Crew;
use super::desk::Desk;
use super::division::Division;
use super::port::CommitterPort;
use super::round::Round;
use super::survey::Survey;
use super::trickle::Trickle;
use super::{Layout, Timing};
use crate::api::delivery::Record;
use crate::ledger::Ledger;
use crate::metrics::{Probe, State};
use crate::recording::Recorder;
use crate::sync::Doorbell;
use crate::{Event, Work};

/// In the middle of a round, events wait until there are this many or the first is this old. Each delivery may cost
/// a wake-up, and the woken reader may take a core from a worker.
const DELIVERY_EVENTS: usize = 2048;
const DELIVERY_DELAY: Duration = Duration::from_micros(200);

pub struct Committer<const N: usize> {
    ledger: Ledger<N>,
    crew: Crew<N>,
    port: CommitterPort,
    desk: Desk,
    recorder: Option<Recorder>,
    round: Round,
    survey: Survey,
    division: Division,
    divided: bool,
    trickle: Trickle,
    /// Whether nothing more can be placed until a command comes or a delay ends.
    settled: bool,
    /// Whether the caller has yet to be told so.
    owes_settled: bool,
    timing: Timing,
    /// When the next delay ends, if the engine is settled but for that and has not said so.
    wake_at: Option<Duration>,
    /// When the outbox must be handed over, if it holds anything.
    delivery_due: Option<Duration>,
    /// With timings: when the first event in it came about.
    first_event_ns: u64,
}

impl<const N: usize> Committer<N> {
    pub(super) fn new(
        mut ledger: Ledger<N>,
        crew: Crew<N>,
        port: CommitterPort,
        recorder: Option<Recorder>,
        layout: Layout,
    ) -> Self {
        ledger.timers.is_manual = layout.timing == Timing::Manual;
        (ledger.epoch, ledger.policy) = (layout.epoch, layout.policy.clone());
        Self {
            ledger,
            crew,
            port,
            desk: Desk::default(),
            recorder,
            round: Round::default(),
            survey: Survey::default(),
            division: Division::new(&layout),
            divided: false,
            trickle: Trickle::new(layout.trickle_after.filter(|_| layout.workers > 0)),
            settled: true,
            owes_settled: false,
            timing: layout.timing,
            wake_at: None,
            delivery_due: None,
            first_event_ns: 0,
        }
    }

    /// What rings when a step may have work again.
    pub fn bell(&self) -> Arc<Doorbell> {
        Arc::clone(&self.port.bell)
    }

    /// Moves the monitors' clock, under [`Timing::Skipping`].
    pub fn tell_time(&mut self, now: impl FnOnce() -> Duration) {
        if self.timing == Timing::Skipping {
            self.ledger.monitors.now = now();
        }
    }

    /// Does a bounded amount of work. Returns false if there was none.
    pub fn step(&mut self, now: Duration) -> bool {
        self.crew.probe.begin();
        if self.delivery_due.is_none() {
            self.first_event_ns = self.crew.probe.now_ns;
        }
        let delay_ended = self.timing == Timing::Driven && self.ledger.advance_time(now) && !self.ledger.is_held();
        let (has_batches, has_questions) = self.take_messages();
        let mut busy = delay_ended | has_batches | self.ledger.run_monitors();
        if busy {
            self.unsettle();
        }
        busy |= has_questions | self.crew.tend(&mut self.ledger);
        busy |= self.tend_survey(now);
        if !self.settled && self.has_room_for_events() {
            busy |= if self.round.is_open() { self.advance_round(now) } else { self.open_round(now) };
        }
        busy |= self.tend_desk(now) | self.announce_settled() | self.deliver(now);
        if busy {
            self.crew.probe.meters.publish(self.ledger.outbox.stats);
            self.crew.probe.did(Work::Other, 0);
        }
        busy
    }

    /// Why a step has found nothing to do, unless it is for want of commands.
    pub(crate) fn idleness(&self) -> Option<State> {
        match () {
            () if !self.has_room_for_events() || (self.settled && self.delivery_due.is_some()) => Some(State::Blocked),
            () => (!self.settled).then_some(State::Starved),
        }
    }

    pub(crate) fn probe(&mut self) -> &mut Probe {
        &mut self.crew.probe
    }

    pub(crate) fn now_ns(&self) -> u64 {
        self.crew.probe.now_ns
    }

    /// When it first gave a modelled worker a job or room, since this was last asked.
    pub(crate) fn take_stirring(&mut self, worker: usize) -> Option<u64> {
        self.crew.seats[worker].stirred_ns.take()
    }

    /// After a step that found no work: how long it may be until the next, if nothing rings.
    pub fn timeout(&self, now: Duration) -> Option<Duration> {
        let monitors = self.ledger.next_monitor().filter(|_| self.timing == Timing::Driven);
        let deadlines =
            [self.delivery_due, self.wake_at, self.desk.due(), monitors, (!self.settled).then(|| self.crew.deadline())];
        if self.wake_at.is_some_and(|wake_at| wake_at <= now) {
            return Some(Duration::ZERO);
        }
        // Any other deadline that has passed without effect is waiting for the reader, who will ring.
        let next = deadlines.into_iter().flatten().filter(|&deadline| deadline > now).min();
        let outwaiting = (!self.crew.is_at_rest()).then(|| self.crew.patience());
        next.map(|deadline| deadline - now).into_iter().chain(outwaiting).min()
    }

    fn has_room_for_events(&self) -> bool {
        self.ledger.outbox.records.len() < DELIVERY_EVENTS
    }

    fn tend_survey(&mut self, now: Duration) -> bool {
        // Under a manual clock, what a round of preemption sees must not depend on how placement was divided.
        let is_a_pause = if self.timing == Timing::Manual { self.settled } else { !self.round.is_open() };
        let (may_start, events) = (is_a_pause && self.has_room_for_events(), self.ledger.outbox.records.len());
        let busy = self.survey.tend(&mut self.crew, &mut self.ledger, may_start, now);
        if self.ledger.outbox.records.len() > events {
            self.unsettle();
        }
        busy
    }

    /// Follows a change to the ledger that no proposal made.
    fn unsettle(&mut self) {
        (self.settled, self.owes_settled, self.wake_at) = (false, false, None);
        self.crew.wanted_ns.get_or_insert(self.crew.probe.now_ns);
        if std::mem::take(&mut self.ledger.has_outdated_filter) || self.ledger.is_held() {
            self.round.close(&mut self.crew);
        } else {
            self.round.mark_stale(&mut self.crew);
        }
    }

    fn settle(&mut self, now: Duration) {
        match (self.ledger.next_deadline().filter(|_| !self.ledger.is_held()), self.timing) {
            (Some(_), Timing::Skipping) => return self.ledger.skip_delay(),
            (Some(deadline), Timing::Driven) => self.wake_at = Some(deadline),
            _ => self.owes_settled = true,
        }
        (self.settled, self.crew.wanted_ns) = (true, None);
        self.ledger.schedule_monitors();
        self.tend_desk(now);
        self.announce_settled();
        self.division.note_settled(self.ledger.outbox.stats.accepted);
        self.deliver(now);
        if !self.trickle.is_on() {
            // With a backlog, the next round is likely to be small and to need one worker.
            let wanted = if self.ledger.has_backlog() { 1 } else { usize::MAX };
            self.crew.sharing_snapshots(|crew| crew.catch_up(wanted, &mut self.ledger, now));
        }
    }

    /// Under a manual clock, preemption that is due comes first. Under a running one, some might always be due.
    fn announce_settled(&mut self) -> bool {
        if !self.settled || (self.timing == Timing::Manual && self.survey.is_pending(&self.ledger)) {
            return false;
        }
        self.ledger.explain();
        if !std::mem::take(&mut self.owes_settled) {
            return false;
        }
        if self.timing == Timing::Manual {
            let delayed = self.ledger.next_deadline().filter(|_| !self.ledger.is_held()).map(Event::Delayed);
            let due = self.ledger.next_monitor().filter(|&due| due > self.ledger.monitors.now).map(Event::Due);
            due.into_iter().chain(delayed).for_each(|event| self.ledger.outbox.push_whole(event));
        }
        self.ledger.outbox.records.push(Record::Settled);
        true
    }

    fn deliver(&mut self, now: Duration) -> bool {
        let outbox = &mut self.ledger.outbox;
        if outbox.records.is_empty() {
            return false;
        }
        self.recorder.iter_mut().for_each(|recorder| recorder.note_events(outbox, self.ledger.monitors.now));
        let due = *self.delivery_due.get_or_insert(now + DELIVERY_DELAY);
        let (count, probe) = (outbox.records.len(), &mut self.crew.probe);
        // A trickle of commands may never let it settle.
        let is_a_pause = self.settled || (self.trickle.is_on() && !self.round.is_open());
        let delivered = (is_a_pause || now >= due || count >= DELIVERY_EVENTS) && self.port.has_room();
        if delivered {
            // So that a caller who has the events finds them in the metrics too.
            probe.meters.publish(outbox.stats);
            self.port.deliver(outbox, || {
                probe.did(Work::Deliver, count);
                [self.first_event_ns, probe.now_ns]
            });
            self.recorder.iter_mut().for_each(Recorder::note_delivered);
            (self.delivery_due, self.first_event_ns) = (None, probe.now_ns);
        }
        delivered
    }
}
