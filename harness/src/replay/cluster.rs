//! The engine under a script, and the ops on its nodes and its time.

use std::borrow::Cow;
use std::time::Duration;

use foldhash::HashMap;
use heddle_engine::{
    Allocate, AppId, Clock, Command, Config, Driver, Engine, Event, Name, Node, NodeId, NodeUpdate, Options, Resource,
};

use super::apps::Apps;
use super::script::{Amounts, NewNodes};
use super::{Failure, refuse};
use crate::event_file::{AppNames, EventFile, Names};
use crate::text;
use crate::trace::MAX_NODES;

/// The most rounds of preemption in one `wait`, not counting those that could find nothing new.
const MAX_ROUNDS: u64 = 100_000;

pub struct Cluster {
    pub engine: Engine,
    pub partitions: Vec<Name>,
    /// The nodes that are present.
    pub nodes: HashMap<NodeId, Node>,
    pub node_ids: HashMap<Name, NodeId>,
    nodes_added: u64,
    pub apps: Apps,
    /// The script's clock.
    now: Duration,
    /// When the next round of preemption is due, if it could find anything.
    next_round: Option<Duration>,
    pub event_file: Option<EventFile>,
}

struct ScriptNames<'a>(&'a Apps, &'a HashMap<NodeId, Node>);

impl Names for ScriptNames<'_> {
    fn app(&self, id: AppId) -> AppNames<'_> {
        let app = &self.0.all[id.0 as usize];
        AppNames { app: app.name.as_str().into(), user: &app.user }
    }

    fn node(&self, id: NodeId) -> Cow<'_, str> {
        self.1[&id].name.as_deref().unwrap_or_default().into()
    }
}

impl Cluster {
    pub fn start(config: &Config, driver: Driver, event_file: Option<EventFile>) -> Result<Self, Failure> {
        let mut options = Options::new(driver);
        options.clock = Clock::Manual;
        let (engine, (partitions, nodes, node_ids, apps, now)) = (Engine::start(config, &options)?, Default::default());
        let mut cluster =
            Self { engine, partitions, nodes, node_ids, nodes_added: 0, apps, now, next_round: None, event_file };
        cluster.run(vec![Command::Hold])?;
        Ok(cluster)
    }

    pub fn config(&self) -> &Config {
        self.engine.queues().config()
    }

    /// Sends a batch and follows its events. Returns those that answer a command, or the first refusal.
    pub fn run(&mut self, commands: Vec<Command>) -> Result<Vec<Event>, Failure> {
        self.engine.send(commands)?;
        let (mut answers, mut refusal, now_ms) = (Vec::new(), None, self.now.as_millis() as u64);
        self.next_round = None;
        while let Some(events) = self.engine.recv()? {
            for event in events {
                self.apps.follow(&event);
                if let Some(file) = &mut self.event_file {
                    file.write(now_ms, &event, &ScriptNames(&self.apps, &self.nodes)).map_err(Failure::Fatal)?;
                }
                match event {
                    Event::Refused { reason, .. } => refusal = refusal.or(Some(reason)),
                    Event::Replied { .. } | Event::Inspected(_) | Event::Reloaded(_) | Event::Delayed(_) => {
                        answers.push(event)
                    }
                    Event::Due(due) => self.next_round = Some(due),
                    _ => {}
                }
            }
        }
        refusal.map_or(Ok(answers), |reason| refuse(text::refusal(&reason, self.config())))
    }

    pub fn resource(&self, amounts: &Amounts) -> Result<Resource, Failure> {
        let mut resource = Resource::ZERO;
        for (name, &amount) in amounts {
            let Some(index) = self.config().resource_names().position(|known| known == name) else {
                let known: Vec<&str> = self.config().resource_names().collect();
                return refuse(format!("{name:?} is not a resource type; there are {}", known.join(", ")));
            };
            resource[index] = amount;
        }
        Ok(resource)
    }

    pub fn add_partition(&mut self, name: &Name, exclusive: bool) -> Result<(), Failure> {
        self.run(vec![Command::AddPartition { name: name.clone(), exclusive }])?;
        if !self.partitions.contains(name) {
            self.partitions.push(name.clone());
        }
        Ok(())
    }

    pub fn add_nodes(&mut self, new: &NewNodes) -> Result<(), Failure> {
        let (capacity, count) = (self.resource(&new.resource)?, new.count.unwrap_or(1));
        if self.nodes.len() + count as usize > MAX_NODES as usize {
            return refuse(format!("a cluster has at most {} nodes", text::count(MAX_NODES.into())));
        }
        // One at a time, since each new node may let waiting apps start.
        for index in 0..count {
            let name = new.count.map_or_else(|| new.node.clone(), |_| format!("{}-{index}", new.node).into());
            let node = Node::new(NodeId(self.nodes_added), capacity)
                .at(name.clone(), new.rack.clone().unwrap_or(Node::DEFAULT_RACK))
                .partition(new.partition.clone().unwrap_or_default());
            self.run(vec![Command::AddNode(node.clone())])?;
            self.nodes_added += 1;
            self.node_ids.insert(name, node.id);
            self.nodes.insert(node.id, node);
        }
        Ok(())
    }

    pub fn update_node(
        &mut self,
        name: &Name,
        capacity: Option<&Amounts>,
        partition: &Option<Name>,
    ) -> Result<(), Failure> {
        let (id, capacity) = (self.node_id(name)?, capacity.map(|amounts| self.resource(amounts)).transpose()?);
        self.run(vec![Command::UpdateNode(NodeUpdate { id, capacity, partition: partition.clone() })])?;
        if let Some((node, partition)) = self.nodes.get_mut(&id).zip(partition.clone()) {
            node.partition = partition;
        }
        Ok(())
    }

    pub fn remove_node(&mut self, name: &Name) -> Result<(), Failure> {
        let id = self.node_id(name)?;
        self.run(vec![Command::RemoveNode(id)])?;
        self.node_ids.remove(name);
        self.nodes.remove(&id);
        Ok(())
    }

    fn node_id(&self, name: &Name) -> Result<NodeId, Failure> {
        self.node_ids.get(name).map_or_else(|| refuse(format!("no node is named {name:?}")), |&id| Ok(id))
    }

    /// Places all that can be, letting delays run out, and has the apps collect what they got.
    pub fn settle(&mut self) -> Result<(), Failure> {
        let mut next = Command::Resume;
        while let Some(Event::Delayed(_)) = self.run(vec![next])?.pop() {
            next = Command::SkipDelay;
        }
        let mut apps = std::mem::take(&mut self.apps.to_collect);
        apps.sort_unstable();
        apps.dedup();
        let collect = |app| Command::Allocate(Allocate::new(app, self.apps.get(app).response_id));
        let commands = std::iter::once(Command::Hold).chain(apps.into_iter().map(collect)).collect();
        self.run(commands).map(drop)
    }

    /// Settles, and again after each round of preemption on the way.
    pub fn wait(&mut self, time: Duration) -> Result<(), Failure> {
        let end = self.now.saturating_add(time);
        self.settle()?;
        for _ in 0..=MAX_ROUNDS {
            let round = self.next_round.filter(|&due| due <= end);
            self.now = round.unwrap_or(end);
            self.run(vec![Command::SetTime(self.now)])?;
            if round.is_none() {
                return Ok(());
            }
            self.settle()?;
        }
        let (rounds, now) = (text::count(MAX_ROUNDS), text::count(self.now.as_millis() as u64));
        Err(Failure::Fatal(anyhow::anyhow!(
            "preemption is still at work after {rounds} rounds, at {now} ms; wait less"
        )))
    }
}
