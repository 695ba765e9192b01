//! Turns the ledger's changes into rows.

use std::sync::Arc;

use super::Ledger;
use crate::Request;
use crate::places::Brief;
use crate::slab::SlotSet;
use crate::snapshot::{CLOSED, NONE, NodeRow, Row, Snapshot, UserRow};

/// What has changed since the last publication. An ask stands for its app too, and an app for its user.
#[derive(Default)]
pub struct Changed {
    pub totals: bool,
    published_partitions: usize,
    published_sizes: usize,
    pub sites: SlotSet,
    pub nodes: SlotSet,
    pub asks: SlotSet,
    pub apps: SlotSet,
    pub users: SlotSet,
    /// What only accepted proposals have changed. Their own planner has it already, so it waits until another needs it.
    pub booked_nodes: SlotSet,
    pub booked_asks: SlotSet,
}

impl<const N: usize> Ledger<N> {
    /// Adds one row for each slot that has changed, however often it did.
    pub fn publish(&mut self, rows: &mut Vec<Row<N>>, nodes: &mut Vec<NodeRow<N>>) {
        let mut changed = std::mem::take(&mut self.changed);
        rows.extend(self.partition_rows(std::mem::replace(&mut changed.published_partitions, self.partitions.len())));
        if std::mem::take(&mut changed.totals) {
            rows.extend(self.total_rows());
        }
        rows.extend(self.size_rows(std::mem::replace(&mut changed.published_sizes, self.sizes.len())));
        rows.extend(changed.sites.drain().map(|node| self.site_row(node)));
        self.questions.note_changed(changed.nodes.slots().iter().copied(), self.nodes.slots());
        nodes.extend(changed.nodes.drain().map(|node| self.node_row(node)));
        rows.extend(changed.asks.drain().map(|ask| {
            changed.apps.insert(self.asks[ask].row.app);
            Row::Ask(ask, self.asks[ask].row)
        }));
        rows.extend(changed.apps.drain().map(|app| {
            changed.users.insert(self.apps[app].row.user);
            Row::App(app, self.apps[app].row)
        }));
        changed.users.drain().for_each(|user| rows.extend(self.user_rows(user)));
        self.changed = changed;
    }

    /// Makes the next publication include what accepted proposals have changed.
    pub fn disclose_bookings(&mut self) {
        self.changed.nodes.absorb(&mut self.changed.booked_nodes);
        self.changed.asks.absorb(&mut self.changed.booked_asks);
    }

    /// A row for every slot, unused ones too, so that they overwrite whatever a planner last knew.
    pub fn snapshot_all(&self, snapshot: &mut Snapshot<N>) {
        snapshot.rows.clear();
        snapshot.rows.extend(self.partition_rows(0).chain(self.total_rows()).chain(self.size_rows(0)));
        snapshot.rows.extend((0..self.nodes.slots()).map(|node| self.site_row(node)));
        snapshot.rows.extend((0..self.asks.slots()).map(|ask| Row::Ask(ask, self.asks[ask].row)));
        snapshot.rows.extend((0..self.apps.slots()).map(|app| Row::App(app, self.apps[app].row)));
        snapshot.rows.extend((0..self.users.slots()).flat_map(|user| self.user_rows(user)));
        snapshot.nodes.clear();
        snapshot.nodes.extend((0..self.nodes.slots()).map(|node| self.node_row(node)));
        self.attach(snapshot);
    }

    /// The rows of a whole snapshot, those of nodes aside.
    pub fn row_count(&self) -> usize {
        let slots = self.nodes.slots() as usize + self.asks.slots() as usize + self.apps.slots() as usize;
        self.partitions.len() * (2 + self.users.slots() as usize) + self.sizes.len() + slots
    }

    /// Completes a snapshot with what its rows refer to, as it is now.
    pub fn attach(&self, snapshot: &mut Snapshot<N>) {
        let Snapshot { tree, rows, partitions, places, left, blacklists, briefs, descriptions, gatherings, .. } =
            snapshot;
        *tree = Some(Arc::clone(&self.tree));
        partitions.clear();
        places.clear();
        left.clear();
        blacklists.clear();
        briefs.clear();
        descriptions.clear();
        gatherings.clear();
        for (index, partition) in (0..=u8::MAX).zip(&self.partitions) {
            gatherings.extend(partition.gathering.as_ref().map(|own| (index, own.ask, Arc::clone(&own.nodes))));
        }
        for row in rows {
            match *row {
                Row::Partition(index) => {
                    let partition = &self.partitions[index as usize];
                    partitions.push((index, partition.usage.partition.clone(), partition.lent.is_some()));
                }
                Row::Site(key, _) => {
                    let matters = |node: &&Arc<crate::Node>| self.policy.is_set() || !node.attributes.is_empty();
                    let node = self.topology.description(key.slot).filter(matters);
                    descriptions.extend(node.map(|node| (key.slot, Arc::clone(node))));
                }
                Row::Ask(ask, row) if row.has_places || row.has_brief => {
                    briefs.extend(self.brief(ask).map(|brief| (ask, brief)));
                    if let Some(own) = &self.asks[ask].places {
                        let start = left.len() as u32;
                        left.extend_from_slice(&own.left);
                        places.push((ask, own.table.clone(), start..left.len() as u32));
                    }
                }
                Row::App(app, row) if row.has_blacklist => {
                    blacklists.extend(self.apps[app].blacklist().map(|blacklist| (app, blacklist.clone())));
                }
                _ => {}
            }
        }
    }

    pub(super) fn brief(&self, slot: u32) -> Option<Brief> {
        let ask = self.asks.get(self.asks.key(slot)).filter(|ask| ask.row.has_brief)?;
        let (app, priority, request_id) = (&self.apps[ask.row.app], ask.name.priority, ask.name.request_id);
        let (size, history) = (self.measure.granted(ask.size), app.extras.as_ref().map(|extras| &extras.gangs));
        let master = (app.master_container != NONE).then(|| &self.containers[app.master_container]);
        Some(Brief {
            request: Request { app: app.id, priority, request_id, size, is_master: app.awaits_master() },
            needs: ask.needs.clone(),
            rest: history.map(|history| history.rest).unwrap_or_default(),
            master: master.map(|master| (master.node, master.size)),
            shunned: history.and_then(|history| history.shunned.clone()),
        })
    }

    /// About how many rows the next publication will have.
    pub fn unpublished_rows(&self) -> usize {
        self.changed.nodes.len() + self.changed.asks.len() + self.changed.apps.len()
    }

    /// A planner starts a new partition or a new tree with nothing, so it needs every size, app and user again.
    pub(super) fn republish_demand(&mut self) {
        self.changed.published_sizes = 0;
        (0..self.apps.slots()).for_each(|app| self.changed.apps.insert(app));
        (0..self.users.slots()).for_each(|user| self.changed.users.insert(user));
    }

    fn partition_rows(&self, from: usize) -> impl Iterator<Item = Row<N>> + use<N> {
        (from..self.partitions.len()).map(|index| Row::Partition(index as u8))
    }

    fn total_rows(&self) -> impl Iterator<Item = Row<N>> {
        let nodes = self.node_slots.len() as u32;
        let totals = self.partitions.iter().map(|partition| partition.usage.measure.total);
        totals.zip(0..).map(move |(total, partition)| Row::Total { partition, nodes, total })
    }

    fn size_rows(&self, from: usize) -> impl Iterator<Item = Row<N>> {
        (from as u32..).zip(&self.sizes[from..]).map(|(index, &size)| Row::Size(index, size))
    }

    fn site_row(&self, slot: u32) -> Row<N> {
        Row::Site(self.nodes.key(slot), self.topology.sites[slot as usize])
    }

    #[inline]
    fn node_row(&self, slot: u32) -> NodeRow<N> {
        let node = &self.nodes[slot];
        let reserved_for = if node.schedulable { node.reserved_for } else { CLOSED };
        NodeRow { slot, reserved_for, free: node.free.0.map(|amount| amount.max(i32::MIN.into()) as i32) }
    }

    #[inline]
    fn user_rows(&self, slot: u32) -> impl Iterator<Item = Row<N>> {
        self.partitions.iter().zip(0..).map(move |(partition, index)| {
            let user = &partition.usage.users[slot as usize];
            let (leaf, weight, asking_apps, used) = (user.leaf, user.weight, user.asking_apps, user.used);
            Row::User(index, UserRow { slot, leaf, weight, asking_apps, used })
        })
    }
}
