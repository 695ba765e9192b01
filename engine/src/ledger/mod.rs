//! The one true state of the cluster. Only the committer changes it.
//!
//! Commands come in through [`Ledger::execute`], proposals through [`Ledger::commit`], and changes go out through
//! [`Ledger::publish`]. Each submodule holds one kind of record and the commands that change it.

mod activation;
mod admission;
mod apps;
mod ask_list;
mod asks;
mod census;
mod commit;
mod containers;
mod evictions;
mod gangs;
mod gathering;
mod ids;
mod locations;
mod monitors;
mod moving;
mod nodes;
mod outside;
mod parallel;
mod partitions;
mod protocol;
mod publish;
mod queues;
mod readings;
mod recovery;
mod reenactment;
mod reservations;
mod resize;
mod scrutiny;
mod status;
mod timers;
mod waits;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;

use crate::api::delivery::{Delivery, Record};
use crate::places::{Places, RowScratch, Topology};
use crate::preemption::Mark;
use crate::rules::{Measure, ROOT, Vector};
use crate::slab::{Slab, SlotSet};
use crate::{AppId, Command, Config, ContainerId, Event, NodeChoice, NodeId, Policy, QueueTree, Refusal, Ticket};

pub struct Ledger<const N: usize> {
    /// That of `tree`.
    config: Arc<Config>,
    tree: Arc<QueueTree>,
    /// For the cluster as a whole.
    measure: Measure<N>,
    /// Both are set before the first command.
    pub epoch: u16,
    pub policy: Policy,
    partitions: Vec<partitions::Partition<N>>,
    nodes: Slab<nodes::NodeRecord<N>>,
    node_slots: HashMap<NodeId, u32>,
    cluster: nodes::Cluster,
    topology: Topology<N>,
    locations: locations::Locations,
    apps: Slab<apps::AppRecord>,
    app_slots: HashMap<AppId, u32>,
    /// Numbers apps and increases in the order that they came.
    arrivals: u64,
    users: Slab<admission::UserRecord<N>>,
    /// Those that wait to be activated.
    waiting_apps: u32,
    parallel: parallel::Parallel,
    /// By queue index: the most unfinished apps. It is emptied whenever that may have changed.
    application_limits: Vec<u32>,
    /// By queue index; those of parents are unused.
    leaves: Vec<admission::LeafRecord<N>>,
    asks: Slab<ask_list::AskRecord<N>>,
    /// By app: node and rack rows whose `*` row is spent, or has yet to come.
    dormant_rows: BTreeMap<(u32, ask_list::AskName), Box<Places>>,
    row_scratch: RowScratch,
    /// Containers asked for and not yet placed, under each child of root.
    pending: Vec<u64>,
    /// How many asks with places, blacklists, reservations and gatherings there are. Each ties a decision to particular nodes.
    ties_to_nodes: usize,
    /// Reserved nodes that may have room for their asks.
    ripening: SlotSet,
    sizes: Vec<Vector<N>>,
    size_indices: HashMap<Vector<N>, u32>,
    containers: containers::Containers,
    inherited: ids::Inherited,
    gangs: gangs::Gangs,
    /// By container slot. Only preemption reads these, so they stay out of the cache lines that a release touches.
    origins: Vec<containers::Origin>,
    /// Numbers containers and reservations in the order that they were made. It wraps.
    serial: u32,
    /// By node, for those that are reserved: since when.
    reserved_since: Vec<Duration>,
    /// By container slot, for those few that have been launched or resized.
    container_notes: HashMap<u32, containers::Notes>,
    pub timers: timers::Timers,
    pub monitors: monitors::Monitors,
    /// The containers that preemption has chosen. Some may have ended since.
    marks: HashMap<ContainerId, Mark>,
    changed: publish::Changed,
    questions: waits::Questions,
    open_calls: Vec<protocol::OpenCall>,
    /// Whether a node has changed in a way that a policy's filter may see, and accept does not.
    pub has_outdated_filter: bool,
    held: bool,
    /// Events that the committer has yet to hand over.
    pub outbox: Delivery,
}

impl<const N: usize> Ledger<N> {
    pub fn new(tree: Arc<QueueTree>) -> Self {
        let mut ledger = Self {
            config: Arc::clone(tree.config()),
            measure: Measure::new(tree.config()),
            epoch: 0,
            policy: Policy::default(),
            partitions: Vec::new(),
            nodes: Slab::default(),
            node_slots: HashMap::default(),
            cluster: nodes::Cluster::default(),
            topology: Topology::default(),
            locations: locations::Locations::default(),
            apps: Slab::default(),
            app_slots: HashMap::default(),
            arrivals: 0,
            waiting_apps: 0,
            users: Slab::default(),
            parallel: parallel::Parallel::new(&tree),
            application_limits: Vec::new(),
            leaves: queues::arranged_leaves(&tree, Vec::new(), &[]),
            asks: Slab::default(),
            dormant_rows: BTreeMap::new(),
            row_scratch: RowScratch::default(),
            pending: vec![0; tree[0].children.len()],
            ties_to_nodes: 0,
            ripening: SlotSet::default(),
            sizes: Vec::new(),
            size_indices: HashMap::default(),
            containers: Slab::default(),
            inherited: ids::Inherited::default(),
            gangs: gangs::Gangs::default(),
            origins: Vec::new(),
            serial: 0,
            reserved_since: Vec::new(),
            container_notes: HashMap::default(),
            timers: timers::Timers::default(),
            monitors: monitors::Monitors::default(),
            marks: HashMap::default(),
            changed: publish::Changed::default(),
            questions: waits::Questions::default(),
            open_calls: Vec::new(),
            has_outdated_filter: false,
            held: false,
            outbox: Delivery::default(),
            tree,
        };
        ledger.open_partition("".into(), false);
        // Planners keep index 0 for the asks that they do not group by size.
        ledger.size_index(Vector::ZERO);
        ledger
    }

    /// Carries out a whole batch, in order.
    pub fn execute(&mut self, ticket: Ticket, commands: Vec<Command>) {
        self.execute_next(ticket, commands);
        self.end_batches();
    }

    /// The same for one of several in a row. [`Ledger::end_batches`] must follow the last.
    pub fn execute_next(&mut self, ticket: Ticket, commands: Vec<Command>) {
        for (index, command) in commands.into_iter().enumerate() {
            use Command::{Explain, Hold, Inspect, Resume, SetTime, SkipDelay};
            self.monitors.changes +=
                u64::from(!matches!(command, Explain(_) | Hold | Inspect | Resume | SetTime(_) | SkipDelay));
            if let Err(reason) = self.execute_one(ticket, index, command) {
                self.outbox.push_whole(Event::Refused { ticket, index, reason });
            }
        }
        // Unless new nodes may start an app, nothing shows whether the limits have followed them yet.
        if self.waiting_apps > 0 {
            self.absorb_cluster_change();
        }
        self.forget_unused_locations();
        self.schedule_monitors();
        self.outbox.records.push(Record::Applied(ticket));
        self.outbox.batches_applied += 1;
    }

    pub fn end_batches(&mut self) {
        self.absorb_cluster_change();
        self.reserve_containers();
    }

    fn execute_one(&mut self, ticket: Ticket, index: usize, command: Command) -> Result<(), Refusal> {
        match command {
            Command::AddPartition { name, exclusive } => self.add_partition(name, exclusive)?,
            Command::AddNode(node) => self.add_node(node)?,
            Command::UpdateNode(update) => self.update_node(&update)?,
            Command::SetAttributes(node, attributes) => self.set_attributes(node, attributes)?,
            Command::RemoveNode(node) => self.remove_node(node)?,
            Command::SetSchedulable(node, schedulable) => self.set_schedulable(node, schedulable)?,
            Command::Reload(tree) => self.reload(&tree)?,
            Command::Submit(app) => self.submit(app)?,
            Command::Move(app, queue) => self.move_app(app, &queue)?,
            Command::SetPriority(app, priority) => self.set_priority(app, priority)?,
            Command::Finish(app) => self.finish(app)?,
            Command::Ask(app, ask) => self.ask(app, &ask)?,
            Command::Blacklist(app, names) => self.replace_blacklist(app, &names)?,
            Command::Allocate(call) => self.allocate(ticket, index, &call)?,
            Command::Launch(containers) => self.launch(&containers),
            Command::Release(containers) => self.release(&containers),
            Command::Recover(containers) => self.recover(&containers)?,
            Command::Commit(request) => self.commit_outside(ticket, index, &request)?,
            Command::Inspect => {
                let status = self.status();
                self.outbox.push_whole(Event::Inspected(Arc::new(status)));
            }
            Command::Explain(apps) => self.questions.apps.extend(apps),
            Command::SetTime(_) | Command::SkipDelay if !self.timers.is_manual => return Err(Refusal::ClockNotManual),
            Command::SetTime(now) => _ = self.advance_time(now),
            Command::SkipDelay => self.skip_delay(),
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

    /// Whether any node with room is as good as any other, so that lanes can each keep to their own.
    pub fn nodes_are_interchangeable(&self) -> bool {
        let is_overbooked = |&node: &u32| !Vector::ZERO.fits(self.nodes[node].free);
        self.ties_to_nodes == 0
            && self.partitions.len() == 1
            && self.config.node_choice == NodeChoice::Spread
            && !self.cluster.shrunk.iter().any(is_overbooked)
    }

    /// The dominant share of the cluster that is in use.
    pub fn fullness(&self) -> f64 {
        let used = self.partitions.iter().map(|partition| partition.usage.queues[ROOT as usize].used);
        self.measure.dominant_share(used.sum())
    }
}
