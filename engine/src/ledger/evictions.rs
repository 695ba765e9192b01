//! Accept, then apply, for what preemption has planned.

use std::sync::Arc;
use std::time::Duration;

use super::Ledger;
use super::gangs::Rosters;
use crate::places::Rest;
use crate::preemption::{Eviction, Findings, Inquiry, Mark, Purpose, Step};
use crate::{Event, PreemptionMode, ReleaseCause, UnreserveCause};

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
        let mut rosters = Rosters::default();
        for eviction in &evictions {
            self.outbox.stats.spared += u64::from(!self.evict(eviction, as_of, &mut rosters));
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

    /// Returns whether it was accepted. What it does to one member of a gang, it does to all.
    fn evict(&mut self, eviction: &Eviction, as_of: Duration, rosters: &mut Rosters) -> bool {
        let key = eviction.container;
        if eviction.step == Step::Disperse {
            let partition =
                self.asks.get(key).and(self.gathering_for(key.slot)).map(|_| self.asks[key.slot].row.partition);
            return partition.map(|own| self.end_gathering(own, UnreserveCause::Preempted)).is_some();
        }
        if self.containers.get(key).is_none() || self.is_stopping(key.slot) {
            return false;
        }
        let mut slots = self.with_its_gang(key, rosters);
        // A member that was recovered late may lack the warning that the others have.
        slots.retain(|&slot| eviction.step != Step::Warn || !self.marks.contains_key(&self.container_id(slot)));
        if slots.is_empty()
            || !self.may_take(key.slot, eviction)
            || !slots.iter().all(|&own| self.is_in_order(own, eviction.step))
        {
            return false;
        }
        slots.into_iter().for_each(|slot| self.apply_eviction(slot, eviction.step, as_of));
        true
    }

    /// Judges by the present state, however old the census that the eviction was planned on.
    fn may_take(&self, slot: u32, eviction: &Eviction) -> bool {
        let record = &self.containers[slot];
        let (leaf, usage) =
            (self.leaf_of(record.app), &self.partitions[self.nodes[record.node].partition as usize].usage);
        let is_within_guarantee = usage.queues[leaf as usize].used.fits(usage.guarantee(leaf));
        // What stands in a gang's way goes all at once, though that may leave its leaf short for a moment.
        let is_in_the_way = self.nodes[record.node].is_kept;
        self.config.preemption.runs()
            && self.tree[leaf as usize].preemptable
            && (!eviction.is_of_excess || !is_within_guarantee || is_in_the_way)
    }

    fn is_in_order(&self, slot: u32, step: Step) -> bool {
        let (mark, acts) =
            (self.marks.get(&self.container_id(slot)), self.config.preemption.mode != PreemptionMode::Observe);
        match step {
            Step::Warn => mark.is_none(),
            Step::Kill { wait } => {
                acts && mark.is_some_and(|mark| mark.since.saturating_add(wait) <= self.monitors.now)
            }
            Step::Reap => mark.is_some_and(|mark| mark.is_killable),
            Step::Unreserve | Step::Disperse => acts,
        }
    }

    pub(super) fn apply_eviction(&mut self, slot: u32, step: Step, as_of: Duration) {
        let (container, owner, mode) =
            (self.container_id(slot), self.containers[slot].app, self.config.preemption.mode);
        match step {
            Step::Warn => {
                self.marks.insert(container, Mark { since: as_of, is_killable: false });
                let app = self.apps[owner].id;
                if mode == PreemptionMode::Observe {
                    return self.outbox.push_whole(Event::WouldPreempt { container, app });
                }
                self.apps[owner].session().into_iter().for_each(|session| session.warned.push(container));
                return self.outbox.push_whole(Event::Warned { container, app });
            }
            Step::Unreserve | Step::Disperse => self.unreserve(self.containers[slot].node, UnreserveCause::Preempted),
            Step::Kill { .. } if mode == PreemptionMode::Lazy => {
                self.marks.entry(container).and_modify(|mark| mark.is_killable = true);
            }
            Step::Kill { .. } | Step::Reap => {
                self.marks.remove(&container);
                self.outbox.stats.preempted += 1;
                if self.gangs.of(self.containers.key(slot)).is_some() {
                    let settings = &self.config.preemption;
                    self.rest(owner, Rest::FromStarting, settings.wait.max(settings.interval));
                }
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
