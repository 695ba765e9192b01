//! What follows the clock: lifetimes, gangs' patience, the queue monitors, and when preemption is due.
//!
//! A periodic monitor runs at multiples of its interval, but only if it could find something new. So an idle engine
//! sleeps, and a simulation skips its quiet hours.

use std::collections::BTreeSet;
use std::time::Duration;

use super::Ledger;
use crate::preemption::{Inquiry, Purpose};
use crate::{Event, Name, Origin, PreemptionMode, QueueChange};

/// How often, in real time, lazy preemption looks for asks that need the room of killable containers.
const REAP_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Periodic {
    due: Option<Duration>,
    /// The ledger's revision when it last ran, unless it must run again in any case.
    seen: Option<u64>,
}

impl Periodic {
    /// With an interval of zero, it is due as soon as anything changes.
    fn schedule(&mut self, interval: Option<Duration>, revision: u64, now: Duration) {
        if let Some(interval) = interval.filter(|_| self.due.is_none() && self.seen != Some(revision)) {
            let past = now.as_nanos().checked_rem(interval.as_nanos()).unwrap_or(0);
            self.due = now.checked_add(interval - Duration::from_nanos(past as u64));
        }
    }

    fn is_due(&self, now: Duration) -> bool {
        self.due.is_some_and(|due| due <= now)
    }

    /// Returns whether it was due.
    fn start(&mut self, revision: u64, now: Duration) -> bool {
        self.due.take_if(|due| *due <= now).inspect(|_| self.seen = Some(revision)).is_some()
    }

    pub fn run_again(&mut self) {
        self.seen = None;
    }
}

#[derive(Default)]
pub struct Monitors {
    pub now: Duration,
    /// Counts the changes that no proposal made.
    pub(super) changes: u64,
    /// Of apps, by slot.
    pub(super) deadlines: BTreeSet<(Duration, u32)>,
    /// Whether a retired leaf has lost its last app.
    pub(super) has_drained: bool,
    pub(super) preemption: Periodic,
    reaping: Periodic,
    redistribution: Periodic,
    removal: Periodic,
    /// The created queues that the last check found empty.
    found_empty: BTreeSet<Name>,
}

impl Monitors {
    /// For new intervals.
    pub(super) fn reschedule(&mut self) {
        (self.preemption, self.reaping, self.redistribution, self.removal) = Default::default();
    }
}

impl<const N: usize> Ledger<N> {
    fn revision(&self) -> u64 {
        self.monitors.changes + self.outbox.stats.accepted
    }

    /// Follows any change.
    #[inline]
    pub fn schedule_monitors(&mut self) {
        let (revision, config, monitors) = (self.revision(), &self.config, &mut self.monitors);
        let may_reap = config.preemption.mode == PreemptionMode::Lazy && !self.marks.is_empty();
        let reap_interval = if self.timers.is_manual { Duration::ZERO } else { REAP_INTERVAL };
        let now = monitors.now;
        monitors.preemption.schedule(config.preemption.runs().then_some(config.preemption.interval), revision, now);
        monitors.reaping.schedule(may_reap.then_some(reap_interval), revision, now);
        monitors.redistribution.schedule(config.redistribution_interval, revision, now);
        monitors.removal.schedule(config.removal_interval, revision, now);
    }

    /// When the next of them is due.
    pub fn next_monitor(&self) -> Option<Duration> {
        let Monitors { now, preemption, reaping, redistribution, removal, deadlines, .. } = &self.monitors;
        let periodic = [preemption, reaping, redistribution, removal].into_iter().filter_map(|monitor| monitor.due);
        let deadlines = deadlines.first().map(|&(deadline, _)| deadline).into_iter().chain(self.next_gang_deadline());
        periodic.chain(deadlines).filter(|due| due > now).min()
    }

    #[inline]
    pub fn has_inquiry(&self) -> bool {
        self.monitors.preemption.is_due(self.monitors.now) || self.monitors.reaping.is_due(self.monitors.now)
    }

    /// For when [`Ledger::has_inquiry`].
    pub fn take_inquiry(&mut self) -> Inquiry {
        let (revision, now) = (self.revision(), self.monitors.now);
        if self.monitors.reaping.start(revision, now) {
            return Inquiry { purpose: Purpose::Reap, leaves: Some(self.leaves_with_killable()) };
        }
        self.monitors.preemption.start(revision, now);
        Inquiry { purpose: Purpose::Round, leaves: None }
    }

    /// Ends the apps whose time is over, and runs the queue monitors that are due. Returns whether that changed anything.
    #[inline]
    pub fn run_monitors(&mut self) -> bool {
        let Monitors { now, deadlines, has_drained, redistribution, removal, .. } = &self.monitors;
        let has_work = *has_drained || redistribution.is_due(*now) || removal.is_due(*now);
        let deadlines = deadlines.first().map(|&(deadline, _)| deadline).into_iter().chain(self.next_gang_deadline());
        (has_work || deadlines.min().is_some_and(|deadline| deadline <= *now)) && self.run_due_monitors()
    }

    #[cold]
    fn run_due_monitors(&mut self) -> bool {
        let (now, events) = (self.monitors.now, self.outbox.records.len());
        while let Some(&(_, app)) = self.monitors.deadlines.first().filter(|(deadline, _)| *deadline <= now) {
            self.expire(app);
        }
        self.time_gatherings_out();
        let has_woken_gangs = self.end_rests();
        self.monitors.changes += u64::from(has_woken_gangs);
        if std::mem::take(&mut self.monitors.has_drained) {
            let queues = self.tree.queues().iter().zip(self.oldest_apps());
            let drained = queues.filter(|(queue, oldest)| queue.origin == Origin::Retired && oldest.is_none());
            self.make_changes(drained.map(|(queue, _)| QueueChange::Removed(queue.path.clone())).collect());
        }
        if self.monitors.redistribution.start(self.revision(), now) {
            let oldest = self.oldest_apps();
            self.make_changes(self.tree.redistribution(&self.cluster_size(), &|leaf| oldest[leaf], false));
        }
        if self.monitors.removal.start(self.revision(), now) {
            self.remove_empty_queues();
        }
        self.schedule_monitors();
        has_woken_gangs || self.outbox.records.len() > events
    }

    pub(super) fn expire(&mut self, app: u32) {
        self.outbox.push_whole(Event::Expired(self.apps[app].id));
        self.finish(self.apps[app].id).expect("only unfinished apps have deadlines");
        self.monitors.changes += 1;
    }

    fn remove_empty_queues(&mut self) {
        let empty = self.tree.queues().iter().zip(&self.leaves).filter(|(queue, record)| {
            let is_removable = queue.origin == Origin::Flexible && queue.settings.creation.removable;
            is_removable && queue.children.is_empty() && record.apps == 0
        });
        let was_empty = |path: &Name| self.monitors.found_empty.contains(path);
        let (again, first_time): (BTreeSet<_>, _) = empty.map(|(queue, _)| queue.path.clone()).partition(was_empty);
        self.monitors.found_empty = first_time;
        if !self.monitors.found_empty.is_empty() {
            self.monitors.removal.run_again();
        }
        self.make_changes(again.into_iter().map(QueueChange::Removed).collect());
    }

    pub(super) fn make_changes(&mut self, changes: Vec<QueueChange>) {
        if !changes.is_empty() {
            self.monitors.changes += 1;
            self.change_queues(self.tree.changed(&changes), changes);
        }
    }
}
