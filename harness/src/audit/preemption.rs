//! What preemption may take, and when. Whether it takes all that it should is for the comparisons with Hadoop.

use std::time::Duration;

use heddle_engine::{AppId, ContainerId, NodeId, PreemptionMode};

use super::books::{Books, Placed, Reservation};
use super::{Effects, Violation};

impl Books {
    /// Whether the settings and the state of its leaf allow preemption to take from an app on a node.
    fn may_take_from(&self, app: AppId, node: NodeId) -> bool {
        let (settings, leaf) = (&self.config.preemption, self.apps[&app].leaf);
        let account = &self.queues[leaf].accounts[self.nodes[&node].partition];
        let needs_no_excess = settings.mode == PreemptionMode::Lazy
            || self.nodes[&node].is_kept
            || settings.by_priority.is_some()
            || (settings.within_queue.is_some() && self.tree[leaf].preemptable_within);
        let has_excess = !self.math.fits(&account.used, &account.guarantee);
        !self.held && self.tree[leaf].preemptable && (has_excess || needs_no_excess)
    }

    fn kills(&self) -> bool {
        matches!(self.config.preemption.mode, PreemptionMode::Kill | PreemptionMode::Lazy)
    }

    fn check_victim(&self, id: ContainerId, owner: AppId, is_allowed: bool) -> Result<(), Violation> {
        let is_victim = |&Placed { app, node, .. }: &Placed| app == owner && self.may_take_from(app, node);
        if is_allowed && self.containers.get(&id).is_some_and(is_victim) {
            Ok(())
        } else {
            Err(Violation::WrongVictim(id))
        }
    }

    pub fn note_observed(&self, id: ContainerId, app: AppId) -> Result<(), Violation> {
        self.check_victim(id, app, self.config.preemption.mode == PreemptionMode::Observe)
    }

    /// `since` is the earliest that the choice can have been made.
    pub fn warn(&mut self, id: ContainerId, app: AppId, since: Duration) -> Result<(), Violation> {
        self.check_victim(id, app, self.kills())?;
        let settings = &self.config.preemption;
        let wait = settings.balancing_wait.map_or(settings.wait, |wait| wait.min(settings.wait));
        self.notes.entry(id).or_default().safe_until = Some(since.saturating_add(wait));
        Ok(())
    }

    /// A container that goes with its gang may take its leaf below the guarantee.
    pub(super) fn kill(
        &mut self,
        id: ContainerId,
        app: AppId,
        with_its_gang: bool,
        effects: &mut Effects,
    ) -> Result<(), Violation> {
        if !with_its_gang {
            self.check_victim(id, app, self.kills())?;
        }
        if self.gangs.contains_key(&id) {
            self.rest_after_kill(app);
        }
        let safe_until = self.notes.get(&id).and_then(|notes| notes.safe_until);
        safe_until.filter(|&until| self.now.is_none_or(|now| until <= now)).ok_or(Violation::KilledEarly(id))?;
        self.end_container(id, false, effects).into_iter().for_each(|orphan| self.restart(orphan, effects));
        Ok(())
    }

    pub fn take_reservation(&mut self, id: ContainerId, owner: AppId) -> Result<(), Violation> {
        let is_victim = |&Reservation { app, node, .. }: &Reservation| app == owner && self.may_take_from(app, node);
        let is_allowed = self.kills() && self.reservations.get(&id).is_some_and(is_victim);
        is_allowed.then(|| _ = self.unreserve(id)).ok_or(Violation::WrongVictim(id))
    }

    /// A reload may shorten the wait of containers that have been warned.
    pub fn forget_waits(&mut self) {
        self.notes.values_mut().flat_map(|notes| &mut notes.safe_until).for_each(|until| *until = Duration::ZERO);
    }
}
