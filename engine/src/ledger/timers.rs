//! The timers that end locality delays and waits to borrow. Time is an input: nothing here reads a clock.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use super::Ledger;
use super::ask_list::AskRecord;
use crate::rules::{Loan, Thresholds};
use crate::snapshot::{Action, Key};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Timer {
    due: Duration,
    serial: u32,
    ask: (u32, u32),
    /// The missed offers that it stands for. `None` grants a loan.
    missed: Option<u32>,
}

#[derive(Default)]
pub struct Timers {
    /// Whether only [`Command::SetTime`](crate::Command::SetTime) moves the time.
    pub is_manual: bool,
    /// The time as delays have it: ahead of the clock by what has been skipped.
    now: Duration,
    skipped: Duration,
    serial: u32,
    /// A timer that has been overtaken stays until it comes first.
    running: BinaryHeap<Reverse<Timer>>,
}

impl<const N: usize> Ledger<N> {
    /// How long the wait would be and what it would lead to, unless the ask is waiting already or has no need to.
    pub(super) fn delay_of(&self, ask: &AskRecord<N>, action: Action) -> Option<(Duration, Option<u32>)> {
        let (delay, patience) = (&self.config.locality_delay, ask.row.patience);
        if action == Action::AwaitLoan {
            return (patience.loan == Loan::NotAsked).then_some((delay.offer_interval, None));
        }
        let table = &ask.places.as_ref().filter(|_| !patience.is_waiting)?.table;
        let next = Thresholds::new(delay, table, ask.row.count, self.node_slots.len() as u32).next(patience.missed)?;
        // In each interval, every node with room would be offered once.
        Some((delay.offer_interval * (next - patience.missed) / self.cluster.open_nodes.max(1), Some(next)))
    }

    #[inline(never)]
    pub(super) fn start_timer(&mut self, Key { slot, generation }: Key, action: Action) {
        let (delay, missed) = self.delay_of(&self.asks[slot], action).expect("the wait was accepted");
        let (ask, timers) = (&mut self.asks[slot], &mut self.timers);
        match missed {
            Some(_) => ask.row.patience.is_waiting = true,
            None => ask.row.patience.loan = Loan::Awaited,
        }
        timers.serial = timers.serial.wrapping_add(1);
        ask.timers[usize::from(missed.is_none())] = timers.serial;
        let due = timers.now.saturating_add(delay);
        timers.running.push(Reverse(Timer { due, serial: timers.serial, ask: (slot, generation), missed }));
        self.changed.asks.insert(slot);
    }

    /// When, by the clock, the next wait ends.
    #[inline]
    pub fn next_deadline(&mut self) -> Option<Duration> {
        self.next_due().map(|due| due.saturating_sub(self.timers.skipped))
    }

    #[inline]
    fn next_due(&mut self) -> Option<Duration> {
        while let Some(&Reverse(Timer { due, serial, ask: (slot, generation), missed })) = self.timers.running.peek() {
            let still_waits = |ask: &AskRecord<N>| match missed {
                Some(_) => ask.row.patience.is_waiting && ask.timers[0] == serial,
                None => ask.row.patience.loan == Loan::Awaited && ask.timers[1] == serial,
            };
            if self.asks.get(Key { slot, generation }).is_some_and(still_waits) {
                return Some(due);
            }
            self.timers.running.pop();
        }
        None
    }

    /// Ends the next wait, without moving the clock.
    pub fn skip_delay(&mut self) {
        if let Some(due) = self.next_due() {
            self.timers.skipped += due.saturating_sub(self.timers.now);
            self.end_waits(due);
        }
    }

    /// Moves the clock. Returns whether any wait has ended.
    #[inline]
    pub fn advance_time(&mut self, now: Duration) -> bool {
        self.monitors.now = self.monitors.now.max(now);
        self.end_waits(now.saturating_add(self.timers.skipped))
    }

    #[inline]
    fn end_waits(&mut self, now: Duration) -> bool {
        self.timers.now = self.timers.now.max(now);
        let mut any_ended = false;
        while self.next_due().is_some_and(|due| due <= self.timers.now)
            && let Some(Reverse(Timer { ask: (slot, _), missed, .. })) = self.timers.running.pop()
        {
            let patience = &mut self.asks[slot].row.patience;
            match missed {
                Some(missed) => (patience.missed, patience.is_waiting) = (missed, false),
                None => patience.loan = Loan::Granted,
            }
            self.changed.asks.insert(slot);
            any_ended = true;
        }
        any_ended
    }
}
