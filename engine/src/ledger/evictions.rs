//! Accept, then apply, for what preemption has planned.

use std::sync::Arc;
use std::time::Duration;

use super::Ledger;
use crate::preemption::{Eviction, Findings, Inquiry, Mark, Purpose, Step};
use crate::{ContainerId, Event, PreemptionMode, ReleaseCause, UnreserveCause};

/// Findings that are older than this and than a round's interval describe another cluster.
const LEAST_SHELF_LIFE: Duration = Duration::from_secs(1);

impl<const N: usize> Ledger<N> {
    /// Returns the inquiry that must follow, if any.
    pub fn act_on(&mut self, findings: Findings) -> Option<Inquiry> {
        let (purpose, as_of, config, evictions, is_unfinished) = match findings {
            Findings::NeedsContainers(leaves) => {
                return Some(Inquiry { purpose: Purpose::Round, leaves: Some(leaves) });
            }
            Findings::Planned { purpose, as_of, config, evictions, is_unfinished } => {
                (purpose, as_of, config, evictions, is_unfinished)
            }
        };
        let settings = self.config.preemption;
        let is_stale = self.monitors.now - as_of > settings.interval.max(LEAST_SHELF_LIFE);
        if self.held || is_stale || !Arc::ptr_eq(&config, &self.config) {
            return Some(Inquiry { purpose, leaves: (purpose == Purpose::Reap).then(|| self.leaves_with_killable()) });
        }
        for eviction in &evictions {
            match self.accept_eviction(eviction) {
                true => self.apply_eviction(eviction, as_of),
                false => self.outbox.stats.spared += 1,
            }
        }
        if purpose == Purpose::Round {
            self.outbox.stats.preemption_rounds += 1;
            let mut marks = std::mem::take(&mut self.marks);
            let is_fresh = |mark: &Mark| mark.since.saturating_add(settings.wait.saturating_mul(2)) >= as_of;
            marks.retain(|&id, mark| self.live_slot(id).is_some() && (mark.is_killable || is_fresh(mark)));
            let awaits_a_kill =
                settings.mode != PreemptionMode::Observe && marks.values().any(|mark| !mark.is_killable);
            self.marks = marks;
            if is_unfinished || awaits_a_kill {
                self.monitors.preemption.run_again();
            }
        }
        self.schedule_monitors();
        None
    }

    /// Judges an eviction by the present state, however old the census that it was planned on.
    fn accept_eviction(&self, eviction: &Eviction) -> bool {
        let (slot, mode) = (eviction.container.slot, self.config.preemption.mode);
        let Some(record) = self.containers.get(eviction.container).filter(|_| !self.is_stopping(slot)) else {
            return false;
        };
        let (leaf, usage) =
            (self.leaf_of(record.app), &self.partitions[self.nodes[record.node].partition as usize].usage);
        let is_within_guarantee = usage.queues[leaf as usize].used.fits(usage.guarantee(leaf));
        let (mark, acts) = (self.marks.get(&eviction.container.into()), mode != PreemptionMode::Observe);
        let is_in_order = match eviction.step {
            Step::Warn => mark.is_none(),
            Step::Kill { wait } => {
                acts && mark.is_some_and(|mark| mark.since.saturating_add(wait) <= self.monitors.now)
            }
            Step::Reap => mark.is_some_and(|mark| mark.is_killable),
            Step::Unreserve => acts,
        };
        let may_be_taken = self.tree[leaf as usize].preemptable && !(eviction.is_of_excess && is_within_guarantee);
        self.config.preemption.runs() && is_in_order && may_be_taken
    }

    fn apply_eviction(&mut self, eviction: &Eviction, as_of: Duration) {
        let (slot, container) = (eviction.container.slot, ContainerId::from(eviction.container));
        let (owner, mode) = (self.containers[slot].app, self.config.preemption.mode);
        match eviction.step {
            Step::Warn => {
                self.marks.insert(container, Mark { since: as_of, is_killable: false });
                let app = self.apps[owner].id;
                if mode == PreemptionMode::Observe {
                    return self.outbox.push_whole(Event::WouldPreempt { container, app });
                }
                self.apps[owner].session().into_iter().for_each(|session| session.warned.push(container));
                return self.outbox.push_whole(Event::Warned { container, app });
            }
            Step::Unreserve => self.unreserve(self.containers[slot].node, UnreserveCause::Preempted),
            Step::Kill { .. } if mode == PreemptionMode::Lazy => {
                self.marks.entry(container).and_modify(|mark| mark.is_killable = true);
            }
            Step::Kill { .. } | Step::Reap => {
                self.marks.remove(&container);
                self.outbox.stats.preempted += 1;
                let was_master = self.apps[owner].master_container == slot;
                self.end_container(slot, ReleaseCause::Preempted);
                if was_master {
                    self.restart(owner);
                }
            }
        }
        self.monitors.changes += 1;
    }
}
