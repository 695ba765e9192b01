//! What [`Command::Explain`](crate::Command::Explain) reports.
//!
//! It is asked only when nothing more can be placed. So an ask that no limit bars, and that has a node, must be behind
//! another.

use foldhash::HashMap;

use super::Ledger;
use super::ask_list::AskRecord;
use super::parallel::Blocker;
use crate::places::{Brief, Muster, Rest};
use crate::rules::{Loan, MasterLimits, ROOT, Vector};
use crate::{AppId, Event, Refusal, Wait, WaitCause};

/// A partition counts as full with one part in this many free. The rest is scraps that any busy cluster has.
const SCRAPS: i64 = 20;

#[derive(Default)]
pub struct Questions {
    pub apps: Vec<AppId>,
    /// By partition and size, for those that fit no node: how many of `changed_nodes` have been looked at since.
    roomless: HashMap<(u8, u32), usize>,
    changed_nodes: Vec<u32>,
}

impl Questions {
    pub fn note_changed(&mut self, nodes: impl Iterator<Item = u32>, node_slots: u32) {
        if !self.roomless.is_empty() {
            self.changed_nodes.extend(nodes);
            if self.changed_nodes.len() > node_slots as usize {
                self.roomless.clear();
                self.changed_nodes.clear();
            }
        }
    }
}

/// A cause, the queue that it lies in, and the use and the limit.
type Finding<const N: usize> = (WaitCause, u32, Vector<N>, Vector<N>);

impl<const N: usize> Ledger<N> {
    /// Answers the questions that have been put since the last answer.
    #[inline]
    pub fn explain(&mut self) {
        if !self.questions.apps.is_empty() {
            let mut apps = std::mem::take(&mut self.questions.apps);
            let waits = apps.drain(..).filter_map(|app| self.why(app).ok()?).collect();
            self.outbox.push_whole(Event::Explained(waits));
            self.questions.apps = apps;
        }
    }

    pub fn why(&mut self, id: AppId) -> Result<Option<Wait>, Refusal> {
        let Some(slot) = self.asks_of(self.app_slot(id)?).next() else { return Ok(None) };
        let (ask, brief) = (&self.asks[slot], self.brief(slot));
        let (size, name) = (ask.size.times(self.gang_of(slot).map_or(1, |gang| gang.minimum)), ask.name);
        let finding = (self.limit_on_app(ask))
            .or_else(|| Some(self.of_partition(self.unmet_need(slot, brief.as_ref()?)?, ask)))
            .or_else(|| self.limit_on(ask, size));
        let (cause, queue, used, limit) = finding.unwrap_or_else(|| self.lack_of_node(slot, brief.as_ref()));
        let [size, used, limit] = [size, used, limit].map(|vector| self.measure.amounts(vector));
        let partition = self.partitions[self.asks[slot].row.partition as usize].usage.partition.clone();
        let (queue, priority, request_id) = (self.tree[queue as usize].path.clone(), name.priority, name.request_id);
        Ok(Some(Wait { app: id, priority, request_id, cause, queue, partition, size, used, limit }))
    }

    /// The nodes that an ask's partition, blacklist, needs and policy leave it.
    fn nodes_for(&self, slot: u32, brief: &Brief) -> impl Iterator<Item = u32> {
        let ask = &self.asks[slot];
        (0..self.nodes.slots()).filter(move |&node| {
            let record = &self.nodes[node];
            record.schedulable
                && record.partition == ask.row.partition
                && self.accept_site(ask, node).is_ok()
                && brief.allows(node, &self.topology, &self.policy)
        })
    }

    /// Whether a gang would start if all else had ended.
    pub(super) fn could_ever_start(&self, slot: u32, brief: &Brief) -> bool {
        let (ask, members) = (&self.asks[slot], brief.gang().map_or(1, |gang| gang.minimum));
        self.partitions[ask.row.partition as usize].usage.could_ever_take(ask.leaf, ask.size.times(members))
            && Muster::default().when_empty(brief, (ask.size, &self.sizes), &self.topology, self.nodes_for(slot, brief))
    }

    fn unmet_need(&self, slot: u32, brief: &Brief) -> Option<WaitCause> {
        if self.nodes_for(slot, brief).next().is_none() {
            return (self.measure.total != Vector::ZERO).then_some(WaitCause::NoNodeMatches);
        }
        let members = brief.gang()?.minimum;
        match () {
            () if self.gathering_for(slot).is_some() => Some(WaitCause::GangGathering(members)),
            () if !self.could_ever_start(slot, brief) => Some(WaitCause::GangTooLarge(members)),
            () => (brief.rest != Rest::None).then_some(WaitCause::GangResting(members)),
        }
    }

    /// What binds whatever the app asks for.
    fn limit_on_app(&self, ask: &AskRecord<N>) -> Option<Finding<N>> {
        let (app, usage) = (&self.apps[ask.row.app], &self.partitions[ask.row.partition as usize].usage);
        let (total, of_partition) = (usage.measure.total, |cause| Some(self.of_partition(cause, ask)));
        if self.held {
            return of_partition(WaitCause::Held);
        }
        if let Some((blocker, _)) = app.held.and(self.users[ask.user].blocked_by.as_ref()) {
            let (cause, queue) = match blocker {
                &Blocker::Queue(queue) => {
                    (WaitCause::QueueParallelLimit(self.tree[queue].settings.parallel_apps), queue as u32)
                }
                Blocker::User(name) => {
                    (WaitCause::UserParallelLimit(self.config.admission.parallel_apps_of(name)), ask.leaf)
                }
            };
            return Some((cause, queue, self.running_in(ask.row.partition), total));
        }
        if !app.row.activated && self.measure.total != Vector::ZERO {
            return self.master_limit_on(ask);
        }
        let (is_closed, is_apart) =
            (usage.queues[ask.leaf as usize].maximum == Vector::ZERO, !usage.partition.is_empty());
        let is_shut_out = (is_closed && is_apart) || (total == Vector::ZERO && self.measure.total != Vector::ZERO);
        of_partition(WaitCause::PartitionClosed).filter(|_| is_shut_out)
    }

    fn limit_on(&self, ask: &AskRecord<N>, size: Vector<N>) -> Option<Finding<N>> {
        let usage = &self.partitions[ask.row.partition as usize].usage;
        let is_all_taken = !size.fits(usage.measure.total - usage.queues[ROOT as usize].used);
        if (is_all_taken && self.is_full_for(ask)) || ask.row.reserved == ask.row.count {
            return None;
        }
        if let Some(queue) = usage.binding_maximum(ask.leaf, size) {
            let own = &usage.queues[queue as usize];
            return Some((WaitCause::QueueMaximum, queue, own.used, own.maximum));
        }
        let limit = usage.exceeded_user_limit(ask.user)?;
        let cause = usage.users_sharing(ask.leaf, limit).map_or(WaitCause::UserLimitFactor, WaitCause::UserShare);
        let used = usage.users[ask.user as usize].used;
        Some((cause, ask.leaf, used, used + usage.under_user_limit(ask.user)))
    }

    fn master_limit_on(&self, ask: &AskRecord<N>) -> Option<Finding<N>> {
        let (app, line) = (&self.apps[ask.row.app], &self.leaves[ask.leaf as usize].line);
        let usage = &self.partitions[app.master_partition as usize].usage;
        let (limits, size) = (MasterLimits::new(usage, ask.leaf)?, self.sizes[app.master_size as usize]);
        let of_user = limits.of_user(usage, ask.user, line.users_only_waiting);
        let [all, own] = [&line.masters, &self.users[ask.user].masters].map(|held| held.within(app.master_partition));
        // If neither binds now, the leaf's did when its apps were last tried.
        Some(match (all + size).fits(limits.of_queue) && !(own + size).fits(of_user) {
            true => (WaitCause::UserMasterLimit, ask.leaf, own, of_user),
            false => (WaitCause::QueueMasterLimit, ask.leaf, all, limits.of_queue),
        })
    }

    fn lack_of_node(&mut self, slot: u32, brief: Option<&Brief>) -> Finding<N> {
        let (ask, partitions) = (&self.asks[slot], 0..self.partitions.len() as u8);
        let (row, size) = (ask.row, ask.size);
        let is_another_gathering = self.partitions[row.partition as usize].gathering.is_some();
        let members = self.gang_of(slot).map(|gang| gang.minimum).filter(|_| is_another_gathering);
        let cause = match () {
            () if members.is_some() => WaitCause::GangAwaitsTurn(members.unwrap_or_default()),
            () if row.patience.is_waiting => WaitCause::LocalityDelay,
            () if row.patience.loan == Loan::Awaited => WaitCause::PartitionFull,
            () if self.is_full_for(ask) => match partitions.into_iter().all(|other| self.is_full(other, size)) {
                true => WaitCause::ClusterFull,
                false => WaitCause::PartitionFull,
            },
            () if row.reserved > 0 => WaitCause::NoNodeFits,
            () if self.are_open_nodes_reserved() || self.has_node_for(slot, brief) => WaitCause::BehindAnotherAsk,
            () => WaitCause::NoNodeFits,
        };
        self.of_partition(cause, &self.asks[slot])
    }

    fn of_partition(&self, cause: WaitCause, ask: &AskRecord<N>) -> Finding<N> {
        let partition = ask.row.partition;
        (cause, ask.leaf, self.running_in(partition), self.partitions[partition as usize].usage.measure.total)
    }

    /// What containers hold, without the reservations.
    fn running_in(&self, partition: u8) -> Vector<N> {
        let partition = &self.partitions[partition as usize];
        partition.usage.queues[ROOT as usize].used - partition.reserved
    }

    fn is_full_for(&self, ask: &AskRecord<N>) -> bool {
        self.is_full(ask.row.partition, ask.size)
    }

    fn is_full(&self, partition: u8, size: Vector<N>) -> bool {
        let total = self.partitions[partition as usize].usage.measure.total;
        let free = total - self.running_in(partition);
        (0..N).any(|i| size.0[i] > 0 && (free.0[i] < size.0[i] || free.0[i] <= total.0[i] / SCRAPS))
    }

    fn are_open_nodes_reserved(&self) -> bool {
        (1..=self.cluster.reserved_nodes).contains(&self.cluster.open_nodes)
    }

    /// Whether a node that it may use has room, reserved or not. A size that had none looks only at what has changed.
    fn has_node_for(&mut self, slot: u32, brief: Option<&Brief>) -> bool {
        let AskRecord { row, size, places, .. } = &self.asks[slot];
        let blacklist = self.apps[row.app].blacklist();
        let has_room = |&slot: &u32| {
            let node = &self.nodes[slot];
            node.schedulable && node.partition == row.partition && size.fits(node.free)
        };
        let (key, Questions { roomless, changed_nodes, .. }) = ((row.partition, row.size), &mut self.questions);
        let has_any = match roomless.remove(&key) {
            Some(seen) => changed_nodes[seen..].iter().chain(self.changed.nodes.slots()).any(has_room),
            None => (0..self.nodes.slots()).any(|node| has_room(&node)),
        };
        roomless.extend((!has_any).then_some((key, changed_nodes.len())));
        let is_allowed = |node| {
            let address = self.topology.address(node);
            blacklist.is_none_or(|blacklist| !blacklist.bars(address))
                && brief.is_none_or(|brief| brief.allows(node, &self.topology, &self.policy))
                && places.as_ref().is_none_or(|places| places.best_claim(address, &self.topology).is_some())
        };
        has_any && (0..self.nodes.slots()).filter(has_room).any(is_allowed)
    }
}
