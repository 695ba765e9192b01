//! The one true state of the cluster. Only the committer changes it.
//!
//! Commands come in through [`Ledger::execute`], proposals through [`Ledger::commit`], and changes go out through
//! [`Ledger::publish`]. Each submodule holds one kind of record and the commands that change it.

mod admission;
mod apps;
mod asks;
mod commit;
mod containers;
mod nodes;
mod publish;

use std::sync::Arc;

use foldhash::HashMap;

use crate::event::{Delivery, Record};
use crate::rules::{Usage, Vector};
use crate::slab::Slab;
use crate::{AppId, Command, Config, NodeId, QueueTree, Refusal, Resource, Ticket};

pub struct Ledger<const N: usize> {
    resource_types: usize,
    maximum_allocation: Resource,
    maximum_app_priority: i32,
    usage: Usage<N>,
    nodes: Slab<nodes::NodeRecord<N>>,
    node_slots: HashMap<NodeId, u32>,
    cluster: nodes::Cluster,
    apps: Slab<apps::AppRecord>,
    app_slots: HashMap<AppId, u32>,
    arrivals: u64,
    users: Slab<admission::UserRecord<N>>,
    /// By queue index; those of parents are unused.
    leaves: Vec<admission::LeafRecord<N>>,
    asks: Slab<asks::AskRecord<N>>,
    /// Containers asked for and not yet placed, under each child of root.
    pending: Vec<u64>,
    sizes: Vec<Vector<N>>,
    size_indices: HashMap<Vector<N>, u32>,
    containers: Slab<containers::ContainerRecord>,
    changed: publish::Changed,
    held: bool,
    /// Events that the committer has yet to hand over.
    pub outbox: Delivery,
}

impl<const N: usize> Ledger<N> {
    pub fn new(config: &Config, tree: Arc<QueueTree>) -> Self {
        Self {
            resource_types: config.resource_types(),
            maximum_allocation: config.maximum_allocation,
            maximum_app_priority: config.maximum_app_priority,
            nodes: Slab::default(),
            node_slots: HashMap::default(),
            cluster: nodes::Cluster::default(),
            apps: Slab::default(),
            app_slots: HashMap::default(),
            arrivals: 0,
            users: Slab::default(),
            leaves: (0..tree.queues().len()).map(|queue| admission::LeafRecord::new(&tree, queue)).collect(),
            asks: Slab::default(),
            pending: vec![0; tree[0].children.len()],
            sizes: Vec::new(),
            size_indices: HashMap::default(),
            containers: Slab::default(),
            changed: publish::Changed::default(),
            held: false,
            outbox: Delivery::default(),
            usage: Usage::new(config, tree),
        }
    }

    /// Carries out a whole batch, in order.
    pub fn execute(&mut self, ticket: Ticket, commands: Vec<Command>) {
        for (index, command) in commands.into_iter().enumerate() {
            if let Err(reason) = self.execute_one(command) {
                self.outbox.records.push(Record::Refused { ticket, index, reason });
            }
        }
        self.absorb_cluster_change();
        self.outbox.records.push(Record::Applied(ticket));
        self.outbox.batches_applied += 1;
    }

    fn execute_one(&mut self, command: Command) -> Result<(), Refusal> {
        match command {
            Command::AddNode(node) => self.add_node(&node)?,
            Command::RemoveNode(node) => self.remove_node(node)?,
            Command::SetSchedulable(node, schedulable) => self.set_schedulable(node, schedulable)?,
            Command::Submit(app) => self.submit(app)?,
            Command::Finish(app) => self.finish(app)?,
            Command::Ask(app, ask) => self.ask(app, &ask)?,
            Command::Release(containers) => self.release(&containers),
            Command::Hold => self.held = true,
            Command::Resume => self.held = false,
        }
        Ok(())
    }

    /// Whether the caller has stopped placement.
    pub fn is_held(&self) -> bool {
        self.held
    }

    /// The containers waiting under each child of root.
    pub fn pending(&self) -> &[u64] {
        &self.pending
    }

    pub fn has_backlog(&self) -> bool {
        self.pending.iter().any(|&pending| pending > 0)
    }

    pub fn node_slots(&self) -> u32 {
        self.nodes.slots()
    }

    /// The dominant share of the cluster that is in use.
    pub fn fullness(&self) -> f64 {
        self.usage.measure.dominant_share(self.usage.queues[crate::rules::ROOT as usize].used)
    }
}
