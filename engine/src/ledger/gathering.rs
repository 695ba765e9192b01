//! Keeping room for a gang that does not fit, and letting go of it when that leads nowhere.
//!
//! The charge keeps the amount free, wherever that is, and the kept nodes keep it in pieces that are large enough. A
//! container that never ends could make both useless, so a gathering that gains nothing for too long times out.

use std::sync::Arc;
use std::time::Duration;

use super::Ledger;
use crate::places::Rest;
use crate::rules::Vector;
use crate::snapshot::NONE;
use crate::{Event, UnreserveCause};

/// Patience doubles with each time-out, up to this many times.
const MOST_DOUBLINGS: u32 = 16;

pub struct Gathering<const N: usize> {
    pub ask: u32,
    /// In order of slot.
    pub nodes: Arc<[u32]>,
    pub total: Vector<N>,
    /// When it times out, unless its nodes then have more free than this.
    pub due: Duration,
    free: Vector<N>,
}

/// How an app's gangs have fared.
#[derive(Default)]
pub struct GangHistory {
    pub rest: Rest,
    rest_until: Duration,
    /// Since one last started.
    pub timeouts: u32,
    /// The nodes that were kept in vain, in order of slot.
    pub shunned: Option<Arc<[u32]>>,
}

impl<const N: usize> Ledger<N> {
    pub(super) fn gathering_for(&self, ask: u32) -> Option<&Gathering<N>> {
        self.partitions[self.asks[ask].row.partition as usize].gathering.as_ref().filter(|own| own.ask == ask)
    }

    pub(super) fn start_gathering(&mut self, slot: u32, mut nodes: Vec<u32>) {
        let (ask, members) = (&self.asks[slot], self.gang_of(slot).map_or(0, |gang| gang.minimum));
        let (app, priority, request_id) = (self.apps[ask.row.app].id, ask.name.priority, ask.name.request_id);
        let ids = nodes.iter().map(|&node| self.nodes[node].id).collect();
        self.outbox.push_whole(Event::Gathering(Arc::new(crate::Gathering { app, priority, request_id, nodes: ids })));
        nodes.sort_unstable();
        let (partition, total, free) = (ask.row.partition, ask.size.times(members), self.free_on(&nodes));
        let due = self.monitors.now.saturating_add(self.gang_patience(ask.row.app));
        let gathering = Gathering { ask: slot, nodes: nodes.into(), total, due, free };
        self.keep(&gathering, true);
        self.partitions[partition as usize].gathering = Some(gathering);
    }

    pub(super) fn end_gathering(&mut self, partition: u8, cause: UnreserveCause) {
        let Some(gathering) = self.partitions[partition as usize].gathering.take() else { return };
        self.keep(&gathering, false);
        let (app, name) = (self.asks[gathering.ask].row.app, self.asks[gathering.ask].name);
        let (priority, request_id) = (name.priority, name.request_id);
        self.outbox.push_whole(Event::GatheringEnded { app: self.apps[app].id, priority, request_id, cause });
        if matches!(cause, UnreserveCause::TimedOut | UnreserveCause::Preempted) {
            self.rest(app, Rest::FromGathering, self.gang_patience(app));
        }
        if cause == UnreserveCause::TimedOut {
            let busy = gathering.nodes.iter().filter(|&&node| self.nodes[node].first_container != NONE);
            let history = &mut self.apps[app].extras.get_or_insert_default().gangs;
            let mut shunned = Vec::from_iter(busy.chain(history.shunned.iter().flat_map(|own| &**own)).copied());
            shunned.sort_unstable();
            shunned.dedup();
            (history.timeouts, history.shunned) = (history.timeouts.saturating_add(1), Some(shunned.into()));
        }
    }

    /// Ends an ask's gathering, if it has one.
    pub(super) fn drop_gathering_for(&mut self, ask: u32) {
        if self.gathering_for(ask).is_some() {
            self.end_gathering(self.asks[ask].row.partition, UnreserveCause::Dropped);
        }
    }

    fn keep(&mut self, gathering: &Gathering<N>, is_kept: bool) {
        for &node in &*gathering.nodes {
            self.nodes[node].is_kept = is_kept;
            self.changed.nodes.insert(node);
        }
        let (ask, charge) = (&self.asks[gathering.ask], if is_kept { gathering.total } else { -gathering.total });
        let partition = &mut self.partitions[ask.row.partition as usize];
        partition.charge(ask.user, charge);
        partition.reserved += charge;
        self.ties_to_nodes = if is_kept { self.ties_to_nodes + 1 } else { self.ties_to_nodes - 1 };
        self.changed.asks.insert(gathering.ask);
    }

    fn free_on(&self, nodes: &[u32]) -> Vector<N> {
        nodes.iter().map(|&node| self.nodes[node].free).sum()
    }

    fn gang_patience(&self, app: u32) -> Duration {
        let timeouts = self.apps[app].extras.as_ref().map_or(0, |extras| extras.gangs.timeouts);
        self.config.gang_patience.saturating_mul(1 << timeouts.min(MOST_DOUBLINGS))
    }

    pub(super) fn rest(&mut self, app: u32, rest: Rest, time: Duration) {
        let until = self.monitors.now.saturating_add(time);
        let history = &mut self.apps[app].extras.get_or_insert_default().gangs;
        (history.rest, history.rest_until) = (rest, until);
        self.gangs.rests.extend((rest != Rest::None).then_some((until, app)));
        self.republish_asks(app);
    }

    /// When a gathering may time out, or a rest ends.
    #[inline]
    pub(super) fn next_gang_deadline(&self) -> Option<Duration> {
        let gatherings = self.partitions.iter().filter_map(|partition| Some(partition.gathering.as_ref()?.due));
        gatherings.chain(self.gangs.rests.first().map(|&(until, _)| until)).min()
    }

    pub(super) fn time_gatherings_out(&mut self) {
        let now = self.monitors.now;
        for partition in 0..self.partitions.len() {
            let Some(own) = self.partitions[partition].gathering.as_ref().filter(|own| own.due <= now) else {
                continue;
            };
            let (free, due) =
                (self.free_on(&own.nodes), now.saturating_add(self.gang_patience(self.asks[own.ask].row.app)));
            match self.partitions[partition].gathering.as_mut().filter(|own| !free.fits(own.free)) {
                Some(gaining) => (gaining.free, gaining.due) = (free, due),
                None => self.end_gathering(partition as u8, UnreserveCause::TimedOut),
            }
        }
    }

    /// Returns whether any has ended.
    pub(super) fn end_rests(&mut self) -> bool {
        let (now, mut has_woken) = (self.monitors.now, false);
        while let Some(&(until, app)) = self.gangs.rests.first().filter(|(until, _)| *until <= now) {
            self.gangs.rests.pop_first();
            // The app may have ended, or have been given another rest.
            if self.apps[app].extras.as_ref().is_some_and(|extras| extras.gangs.rest_until == until) {
                self.rest(app, Rest::None, Duration::ZERO);
                has_woken = true;
            }
        }
        has_woken
    }
}
