//! YARN's allocate call: response ids, and what waits for an app to collect it.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;

use super::Ledger;
use super::ask_list::AskName;
use crate::api::delivery::{Grant, Tag};
use crate::places::{Needs, Places};
use crate::rules::Vector;
use crate::snapshot::{Blacklist, NONE};
use crate::{
    Allocate, AppId, Ask, ContainerId, Event, Gang, PreemptionNotice, Refusal, ReleaseCause, Reply, Resized, Ticket,
    Want,
};

/// Response ids wrap to 0 after this.
const LAST_RESPONSE_ID: u32 = i32::MAX as u32;

fn next_response_id(id: u32) -> u32 {
    id.wrapping_add(1) & LAST_RESPONSE_ID
}

/// The ask with each count lowered.
fn lowered(ask: &Ask, by: u32) -> Ask {
    let mut ask = ask.clone();
    if let Want::Counted { count, rows, .. } = &mut ask.want {
        count
            .iter_mut()
            .chain(rows.iter_mut().map(|row| &mut row.count))
            .for_each(|count| *count = count.saturating_sub(by));
    }
    // A gang's members are the first to come.
    ask.gang = ask.gang.filter(|gang| gang.minimum > by).map(|gang| Gang { minimum: gang.minimum - by, ..gang });
    ask
}

struct Uncollected {
    sequence: u64,
    grant: Grant,
    /// Its ask's partition and needs, and the rows or the task that it used up.
    partition: u8,
    needs: Option<Arc<Needs>>,
    receipt: Option<Box<Places>>,
}

/// A call whose reply waits.
#[derive(Clone, Copy, PartialEq)]
pub struct OpenCall {
    ticket: Ticket,
    index: usize,
    app: AppId,
}

/// It opens with an attempt's first allocate call. An app that makes none just reads events, and costs nothing here.
#[derive(Default)]
pub struct Session {
    last_reply: Option<Arc<Reply>>,
    /// With as much of its reply as is known.
    open_call: Option<(OpenCall, Reply)>,
    pub progress: f32,
    granted: u64,
    uncollected: HashMap<ContainerId, Uncollected>,
    pub resized: Vec<Resized>,
    pub warned: Vec<ContainerId>,
    finished: Vec<(ContainerId, ReleaseCause)>,
}

impl Session {
    pub fn receipts(&self) -> impl Iterator<Item = &Places> {
        self.uncollected.values().filter_map(|uncollected| uncollected.receipt.as_deref())
    }
}

impl<const N: usize> Ledger<N> {
    pub(super) fn allocate(&mut self, ticket: Ticket, index: usize, call: &Allocate) -> Result<(), Refusal> {
        let app = self.asking_app_slot(call.app)?;
        let session = self.apps[app].session();
        if session.as_ref().is_some_and(|session| session.open_call.is_some()) {
            return Err(Refusal::CallInProgress);
        }
        let last = session.and_then(|session| session.last_reply.as_ref());
        let expected = last.map_or(0, |last| last.response_id);
        if call.response_id != expected {
            let is_repeat = call.response_id <= LAST_RESPONSE_ID && next_response_id(call.response_id) == expected;
            let reply = last.filter(|_| is_repeat).cloned().ok_or(Refusal::WrongResponseId(expected))?;
            self.outbox.push_whole(Event::Replied { ticket, index, reply });
            return Ok(());
        }
        let checked: Vec<_> = call.asks.iter().map(|ask| self.check_ask(app, ask)).collect::<Result<_, _>>()?;
        if call.blacklist_add.iter().any(|name| name == "*") {
            return Err(Refusal::AnywhereAsName);
        }
        let is_foreign = |slot: u32| {
            let is_own_task = self.owner_of(slot) == Some(app) && slot != self.apps[app].master_container;
            !is_own_task && !self.is_stopping(slot)
        };
        if call.release.iter().filter_map(|&id| self.container_slot(id)).any(is_foreign) {
            return Err(Refusal::NotOwnContainer);
        }

        let session = self.apps[app].extras.get_or_insert_default().session.get_or_insert_default();
        // As in Hadoop, nonsense is brought into range and not refused.
        session.progress = if call.progress.is_nan() { 0.0 } else { call.progress.clamp(0.0, 1.0) };
        let errors = self.resize_all(app, &call.resize);
        for &id in &call.release {
            if let Some(slot) = self.live_slot(id) {
                self.end_container(slot, ReleaseCause::Released);
            }
        }
        let uncollected = if self.config.correct_asks { self.count_uncollected(app) } else { Default::default() };
        for (ask, checked) in call.asks.iter().zip(checked) {
            let on_their_way = uncollected.get(&(ask.priority, ask.request_id, checked.0));
            self.change_ask(app, on_their_way.map(|&count| lowered(ask, count)).as_ref().unwrap_or(ask), checked);
        }
        self.change_blacklist(app, call);
        let reply = Reply { app: call.app, response_id: next_response_id(expected), errors, ..Reply::default() };
        let open = OpenCall { ticket, index, app: call.app };
        match self.apps[app].session().filter(|_| call.waits) {
            Some(session) => {
                session.open_call = Some((open, reply));
                self.open_calls.push(open);
            }
            None => self.reply(app, open, reply),
        }
        Ok(())
    }

    #[inline]
    pub fn open_calls(&self) -> usize {
        self.open_calls.len()
    }

    /// Between batches, answers the open calls that `is_due` picks by their place and by whether their apps have all
    /// that they ask for. One whose attempt has ended is refused.
    pub fn close_calls(&mut self, is_due: impl Fn((Ticket, usize), bool) -> bool) {
        let mut calls = std::mem::take(&mut self.open_calls);
        calls.retain(|&call| {
            let OpenCall { ticket, index, app } = call;
            let app = self.app_slot(app).ok();
            let is_own = |&app: &u32| {
                let session = self.apps[app].extras.as_ref().and_then(|extras| extras.session.as_ref());
                session.and_then(|session| session.open_call.as_ref()).is_some_and(|(own, _)| *own == call)
            };
            let own = app.filter(is_own);
            if !is_due((ticket, index), own.is_none_or(|app| self.apps[app].row.first_ask == NONE)) {
                return true;
            }
            match own.and_then(|app| Some((app, self.apps[app].session()?.open_call.take()?))) {
                Some((app, (_, reply))) => self.reply(app, call, reply),
                None => {
                    let reason = if app.is_some() { Refusal::AwaitingMaster } else { Refusal::UnknownApp };
                    self.outbox.push_whole(Event::Refused { ticket, index, reason });
                }
            }
            false
        });
        self.open_calls = calls;
    }

    fn reply(&mut self, app: u32, OpenCall { ticket, index, .. }: OpenCall, reply: Reply) {
        let reply = self.collect(app, reply);
        self.outbox.push_whole(Event::Replied { ticket, index, reply });
    }

    /// By priority, request id and size.
    fn count_uncollected(&mut self, app: u32) -> HashMap<(i32, u64, Vector<N>), u32> {
        let mut counts = HashMap::default();
        for Uncollected { grant, .. } in
            self.apps[app].session().iter().flat_map(|session| session.uncollected.values())
        {
            *counts.entry((grant.priority, grant.request_id, self.sizes[grant.size as usize])).or_default() += 1;
        }
        counts
    }

    fn change_blacklist(&mut self, app: u32, call: &Allocate) {
        if call.blacklist_add.is_empty() && call.blacklist_remove.is_empty() {
            return;
        }
        let mut barred: BTreeSet<u32> = self.apps[app].blacklist().iter().flat_map(|list| &*list.0).copied().collect();
        barred.extend(call.blacklist_add.iter().map(|name| self.locations.intern(name)));
        for location in call.blacklist_remove.iter().filter_map(|name| self.locations.get(name)) {
            barred.remove(&location);
        }
        self.set_blacklist(app, Blacklist(barred.into_iter().collect()));
    }

    #[inline(never)]
    pub(super) fn await_collection(&mut self, ask: u32, grant: Grant, receipt: Option<Box<Places>>) {
        let (ask, partition) = (&self.asks[ask], self.asks[ask].row.partition);
        let (Some(session), needs) = (self.apps[ask.row.app].session(), ask.needs.clone()) else { return };
        session.granted += 1;
        session
            .uncollected
            .insert(grant.id, Uncollected { sequence: session.granted, grant, partition, needs, receipt });
    }

    fn collect(&mut self, app: u32, reply: Reply) -> Arc<Reply> {
        self.absorb_cluster_change();
        let (headroom, preemption) = (self.measure.amounts(self.headroom(app)), self.take_notice(app));
        let session = self.apps[app].session().expect("the call has opened the session");
        let mut new: Vec<_> = session.uncollected.drain().map(|(_, uncollected)| uncollected).collect();
        // An app's next reply is as a rule like its last.
        session.uncollected.shrink_to(new.len());
        new.sort_unstable_by_key(|uncollected| uncollected.sequence);
        let container = |grant: Grant| grant.container(self.measure.granted(self.sizes[grant.size as usize]));
        let reply = Reply {
            allocated: new.into_iter().map(|uncollected| container(uncollected.grant)).collect(),
            resized: std::mem::take(&mut session.resized),
            finished: std::mem::take(&mut session.finished),
            headroom,
            preemption,
            ..reply
        };
        Arc::clone(session.last_reply.insert(Arc::new(reply)))
    }

    /// Summed over the partitions that the app has asked in.
    fn headroom(&self, app: u32) -> Vector<N> {
        let user = self.apps[app].row.user;
        self.partitions_of(app).map(|partition| self.partitions[partition as usize].usage.headroom_of_user(user)).sum()
    }

    fn take_notice(&mut self, app: u32) -> Option<PreemptionNotice> {
        let mut containers = std::mem::take(&mut self.apps[app].session()?.warned);
        containers.retain(|&id| self.live_slot(id).is_some());
        containers.sort_unstable();
        containers.dedup();
        let total = containers
            .iter()
            .filter_map(|&id| self.live_slot(id))
            .map(|slot| self.sizes[self.containers[slot].size as usize]);
        let count = self.measure.divide(total.sum(), self.measure.minimum).ceil() as u64;
        let size = self.measure.granted(self.measure.minimum);
        (!containers.is_empty()).then_some(PreemptionNotice { containers, size, count })
    }

    /// Notes for the next reply that a container has ended. If the app never collected it, it is wanted again.
    #[inline(never)]
    pub(super) fn report_finished(&mut self, app: u32, container: ContainerId, cause: ReleaseCause) {
        let Some(session) = self.apps[app].session() else { return };
        session.finished.push((container, cause));
        let Some(Uncollected { grant, partition, needs, receipt, .. }) = session.uncollected.remove(&container) else {
            return;
        };
        let (name, size) = (AskName::new(grant.priority, grant.request_id), self.sizes[grant.size as usize]);
        let has_task = grant.tag == Tag::Task;
        let is_restyled = |ask: u32| self.asks[ask].places.as_ref().is_some_and(|now| now.table.per_task) != has_task;
        if self.find_ask(app, name).is_some_and(is_restyled) {
            return;
        }
        let mut demand = self.take_demand(app, name, has_task, (size, partition));
        let waiting = demand.needs.as_ref().and_then(|needs| needs.gang);
        if let Some(gang) = needs.as_ref().and_then(|needs| needs.gang) {
            // Members that are wanted again start together.
            let minimum = (waiting.map_or(0, |own| own.minimum) + 1).min(Gang::MAX_MEMBERS);
            let known = demand.needs.or(needs).map(Arc::unwrap_or_clone).unwrap_or_default();
            demand.needs = Needs { gang: Some(Gang { minimum, ..gang }), keeps_to_partition: true, ..known }.shared();
        } else if demand.count == 0 {
            demand.needs = needs;
        }
        match receipt {
            // Only an ask that is gone takes the receipt's word on relaxing.
            Some(receipt) if demand.count == 0 && demand.places.is_none() => demand.places = Some(receipt),
            Some(receipt) => {
                let places = demand.places.get_or_insert_with(|| Box::new(Places::new(false)));
                places.restore(&receipt, &mut self.row_scratch, &self.topology);
            }
            None => {}
        }
        demand.count = demand.count.saturating_add(1);
        self.put_ask(app, name, demand);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn response_ids_wrap_as_a_java_int_does() {
        assert_eq!([0, LAST_RESPONSE_ID - 1, LAST_RESPONSE_ID].map(next_response_id), [1, LAST_RESPONSE_ID, 0]);
    }
}
