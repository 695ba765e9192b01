//! Random commands, from a caller that remembers some of what it has been told.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use heddle_engine::*;

use crate::operations::{FLEXIBLE, operate, successor};
use crate::setup::{PARTITIONS, config, pick};

const RACKS: u64 = 4;

pub struct World {
    pub config: Config,
    pub clock: Clock,
    /// Whether it also uses locality, partitions, the allocate protocol and outside proposals.
    placement: bool,
    /// Whether it also reloads, moves apps, creates queues and preempts.
    operated: bool,
    /// Where it also has gangs and attributes. It is apart from `random`, so that they change no other world.
    ganged: Option<Rng>,
    random: Rng,
    leaves: Vec<String>,
    sizes: Vec<Resource>,
    users: u64,
    most_tasks: u32,
    nodes: Vec<NodeId>,
    /// Each with its next response id.
    apps: BTreeMap<AppId, u32>,
    /// Some have ended. Reservations are among them.
    containers: Vec<Container>,
    versions: BTreeMap<ContainerId, u32>,
    pub launched: Vec<ContainerId>,
    next_id: u64,
    now: Duration,
}

impl World {
    pub fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let placement = random.u8(..5) > 1;
        let (mut config, operated) = (config(&mut random, placement), seed % 7 < 3);
        if operated {
            operate(&mut random, &mut config);
        }
        let mut world = Self {
            leaves: leaves_of(&config.resolve().unwrap()),
            config,
            clock: pick(&mut random, &[Clock::Own, if operated { Clock::Manual } else { Clock::Own }, Clock::Manual]),
            operated,
            placement,
            ganged: None,
            sizes: Vec::new(),
            users: pick(&mut random, &[1, 3, 12]),
            most_tasks: pick(
                &mut random,
                if operated {
                    &[30, 200, 1000]
                } else if placement {
                    &[2, 10, 80]
                } else {
                    &[5, 60, 400]
                },
            ),
            random,
            nodes: Vec::new(),
            apps: BTreeMap::new(),
            containers: Vec::new(),
            versions: BTreeMap::new(),
            launched: Vec::new(),
            next_id: 0,
            now: Duration::ZERO,
        };
        world.sizes = (0..pick(&mut world.random, &[1, 3, 12])).map(|_| world.resource(1..6000, 1..5, 2)).collect();
        world
    }

    /// The same world, with gangs, attributes, and calls that wait.
    pub fn with_gangs(mut self) -> Self {
        let mut random = self.random.fork();
        // Without a manual clock, the auditor cannot tell when a rest ends.
        self.clock = if self.operated { Clock::Manual } else { self.clock };
        if self.clock == Clock::Manual {
            self.config.gang_patience = Duration::from_millis(pick(&mut random, &[1, 10, 1000]));
        }
        Self { ganged: Some(random), ..self }
    }

    fn attributes(&mut self) -> Attributes {
        let model = self.ganged.as_mut().and_then(|random| pick(random, &[None, Some("a"), Some("b")]));
        model.map(|model| ("gpu".into(), model.into())).into_iter().collect()
    }

    fn add_needs(&mut self, mut ask: Ask, count: u32) -> Ask {
        let Some(random) = &mut self.ganged else { return ask };
        if random.u8(..3) == 0 {
            let count = count.min(pick(random, &[4, 20, 200]));
            let mut gang = Gang::of(if random.bool() { count } else { random.u32(1..=count.max(1)) });
            gang.in_one_rack = random.u8(..4) == 0;
            (ask.want, ask.gang) = (Ask::new(ask.size, count).want, Some(gang));
        }
        (ask.borrows, ask.is_exact) = (random.u8(..10) > 0, random.u8(..20) == 0);
        if random.u8(..5) == 0 {
            ask.requires("gpu", pick(random, &[&[][..], &["a"], &["a", "b"], &["c"]]).iter().copied())
        } else {
            ask
        }
    }

    pub fn follow(&mut self, event: &Event) {
        match *event {
            Event::Allocated(container) | Event::Reserved(container) => self.containers.push(container),
            Event::Reloaded(ref reloaded) => self.leaves = leaves_of(&reloaded.tree),
            Event::Resized(resized) => _ = self.versions.insert(resized.container, resized.version),
            Event::Activated(app) => _ = self.apps.entry(app).and_modify(|id| *id = 0),
            Event::Replied { ref reply, .. } => _ = self.apps.entry(reply.app).and_modify(|id| *id = reply.response_id),
            _ => {}
        }
    }

    fn resource(&mut self, memory: std::ops::Range<i64>, vcores: std::ops::Range<i64>, extra: i64) -> Resource {
        let mut resource = Resource::new(self.random.i64(memory), self.random.i64(vcores));
        for index in 2..self.config.resource_types() {
            resource[index] = self.random.i64(0..extra) * i64::from(self.random.bool() || extra > 2);
        }
        resource
    }

    fn one_in(&mut self, odds: u8) -> bool {
        self.random.u8(..odds) == 0
    }

    fn some<T>(&mut self, most: usize, mut make: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.random.usize(..=most)).map(|_| make(self)).collect()
    }

    fn partition(&mut self) -> Option<Name> {
        (self.config.partitions.enabled && self.random.bool()).then(|| pick(&mut self.random, &["", "x", "y"]).into())
    }

    /// A node that is present, or one that may come.
    fn node(&mut self) -> NodeId {
        self.random.choice(self.nodes.iter().copied()).filter(|_| !self.one_in(10)).unwrap_or(NodeId(self.next_id + 1))
    }

    fn add_node(&mut self) -> Command {
        self.next_id += 1;
        let id = NodeId(self.next_id);
        self.nodes.push(id);
        let mut node = Node::new(id, self.resource(8192..40_000, 6..24, 6)).at(host(id), rack(id));
        node.attributes = self.attributes();
        Command::AddNode(node.partition(self.partition().unwrap_or_default()))
    }

    fn ask(&mut self) -> Ask {
        let count = if self.one_in(8) { 0 } else { self.random.u32(1..=self.most_tasks) };
        let want = match self.random.u8(..8) {
            0..3 if self.placement => self.rows(count),
            3..5 if self.placement => self.tasks(count),
            _ => Want::Counted { count: Some(count), relax_locality: true, rows: Vec::new() },
        };
        let mut ask = Ask::wanting(pick(&mut self.random, &self.sizes), want);
        ask.partition = self.partition();
        self.add_needs(ask, count).priority(self.random.i32(0..2)).request_id(self.random.u64(0..2))
    }

    fn rows(&mut self, count: u32) -> Want {
        let mut rows = Vec::new();
        for node in self.some(6, Self::node) {
            rows.extend((!self.one_in(4)).then(|| Preference::new(host(node), self.random.u32(..5))));
            let of_rack = Preference::new(rack(node), self.random.u32(..12));
            rows.extend((!self.one_in(8)).then(|| if self.one_in(3) { of_rack.strict() } else { of_rack }));
        }
        Want::Counted { count: Some(count).filter(|_| !self.one_in(6)), relax_locality: !self.one_in(3), rows }
    }

    fn tasks(&mut self, count: u32) -> Want {
        let task = |world: &mut Self| {
            world.next_id += 1;
            Task::new(TaskId(world.next_id as u32), world.some(3, Self::node).into_iter().map(host))
        };
        let cancel = self.some(30, |world| TaskId(world.random.u32(..=world.next_id as u32)));
        let widest = pick(&mut self.random, &[Locality::Node, Locality::Rack, Locality::Any, Locality::Any]);
        Want::Tasks { add: self.some(count as usize, task), cancel, widest }
    }

    fn allocate(&mut self, app: AppId) -> Command {
        let mut call = Allocate::new(app, self.apps[&app].wrapping_sub(self.one_in(12).into()));
        let own: Vec<Container> = self.containers.iter().filter(|held| held.app == app).copied().collect();
        let location = |world: &mut Self| if world.one_in(4) { rack(world.node()) } else { host(world.node()) };
        call.waits = self.ganged.as_mut().is_some_and(Rng::bool);
        call.asks = self.some(2, Self::ask);
        if self.one_in(3) {
            (call.blacklist_add, call.blacklist_remove) = (self.some(3, location), self.some(6, location));
        }
        if !own.is_empty() {
            call.release = self.some(1, |world| pick(&mut world.random, &own).id);
            call.resize = self.some(3, |world| {
                let held = pick(&mut world.random, &own);
                let size = held.size
                    + pick(
                        &mut world.random,
                        &[Resource::new(3000, 1), Resource::new(-1024, 0), Resource::new(-1024, 2)],
                    );
                Resize { container: held.id, version: world.versions.get(&held.id).copied().unwrap_or(0), size }
            });
        }
        Command::Allocate(call)
    }

    fn commit(&mut self, app: AppId) -> Command {
        let like = self.random.choice(self.containers.iter().copied());
        let mut placement = Placement::new(app, self.node(), pick(&mut self.random, &self.sizes));
        if let Some(like) = like.filter(|_| !self.one_in(3)) {
            placement = Placement::new(like.app, if self.one_in(3) { placement.node } else { like.node }, like.size);
            (placement.priority, placement.request_id) = (like.priority, like.request_id);
        }
        (placement.reserve, placement.update_pending) = (self.one_in(4), !self.one_in(3));
        let nearby = self.containers.iter().rev().filter(|held| held.node == placement.node).map(|held| held.id);
        Command::Commit(CommitRequest {
            release: nearby.take(self.random.usize(..3)).collect(),
            placement: (!self.one_in(8)).then_some(placement),
        })
    }

    fn submit(&mut self, commands: &mut Vec<Command>) {
        self.next_id += 1;
        let (id, user) = (AppId(self.next_id), format!("u{}", self.random.u64(..self.users)));
        let mut app = App::new(id, pick(&mut self.random, &self.leaves), user).priority(self.random.i32(-1..4));
        app.master = self.one_in(4).then(|| pick(&mut self.random, &self.sizes));
        app.partition = self.partition();
        self.apps.insert(id, 0);
        commands.extend([Command::Submit(app), Command::Ask(id, self.ask())]);
    }

    fn operate(&mut self, app: Option<AppId>, commands: &mut Vec<Command>) {
        match (self.random.u8(..8), app) {
            (0, _) => {
                self.config = successor(&mut self.random, &self.config);
                commands.push(Command::Reload(Arc::new(self.config.resolve().unwrap())));
            }
            (1..4, Some(app)) => commands.push(Command::Move(app, pick(&mut self.random, &self.leaves))),
            _ => self.submit(commands),
        }
    }

    fn pass_time(&mut self, most_us: u64) -> Command {
        self.now += Duration::from_micros(self.random.u64(..most_us));
        Command::SetTime(self.now)
    }

    pub fn add_partition(&self, index: usize) -> Option<Command> {
        let command = Command::AddPartition { name: PARTITIONS[index].into(), exclusive: index == 0 };
        self.config.partitions.enabled.then_some(command)
    }

    pub fn first_batch(&mut self) -> Vec<Command> {
        // A partition may also come later, when there are apps already.
        let mut commands: Vec<Command> =
            (0..2 - usize::from(self.one_in(4))).filter_map(|i| self.add_partition(i)).collect();
        let nodes = pick(&mut self.random, if self.placement { &[0, 3, 8, 20, 70] } else { &[0, 3, 20, 70, 280] });
        commands.extend((0..nodes).map(|_| self.add_node()));
        // Those who come later then find their room taken.
        (0..self.random.u8(..if self.operated { 12 } else { 60 })).for_each(|_| self.submit(&mut commands));
        commands
    }

    pub fn next_batch(&mut self) -> Vec<Command> {
        let mut commands = Vec::from_iter(self.operated.then(|| self.pass_time(4000)));
        // Preemption needs some quiet batches.
        for _ in 0..pick(&mut self.random, if self.operated { &[0, 0, 1, 3, 3, 15] } else { &[1, 1, 3, 25] }) {
            let (app, node) = (self.random.choice(self.apps.keys().copied()), self.node());
            if self.operated && self.one_in(4) {
                self.operate(app, &mut commands);
                continue;
            }
            match (self.ganged.as_mut().map(|random| random.u8(..40)), app) {
                (Some(0), _) => commands.push(Command::SetAttributes(node, self.attributes())),
                (Some(1), Some(app)) => {
                    commands.push(Command::Blacklist(app, self.some(3, |world| host(world.node()))))
                }
                _ => {}
            }
            match (self.random.u8(..if self.placement { 160 } else { 100 }), app) {
                (..25, Some(app)) => commands.push(Command::Ask(app, self.ask())),
                (25..33, Some(app)) => {
                    self.apps.remove(&app);
                    commands.push(Command::Finish(app));
                }
                (33..39, _) => {
                    self.nodes.retain(|&other| other != node);
                    commands.push(Command::RemoveNode(node));
                }
                (39..43, _) => commands.push(Command::SetSchedulable(node, self.random.bool())),
                (43..49, _) => commands.push(self.add_node()),
                (49..50, _) => commands.push(Command::Hold),
                (50..56, _) => commands.push(Command::Resume),
                (56..80, _) => {
                    self.random.shuffle(&mut self.containers);
                    let kept = self.containers.len().saturating_sub(pick(&mut self.random, &[1, 4, 30, 500]));
                    commands.push(Command::Release(self.containers.drain(kept..).map(|held| held.id).collect()));
                }
                (80..82, Some(app)) => commands.push(Command::SetPriority(app, self.random.i32(-1..4))),
                (82..85, _) => {
                    let capacity = self.random.bool().then(|| self.resource(2048..40_000, 2..24, 6));
                    commands.push(Command::UpdateNode(NodeUpdate { id: node, capacity, partition: self.partition() }));
                }
                (100..128, Some(app)) => commands.push(self.allocate(app)),
                (128..140, Some(app)) => commands.push(self.commit(app)),
                (140..144, _) => {
                    let launched: Vec<_> = self.containers.iter().rev().take(20).map(|held| held.id).collect();
                    self.launched.extend(&launched);
                    commands.push(Command::Launch(launched));
                }
                (144..148, _) => commands.extend(self.add_partition(1).into_iter().chain([Command::Inspect])),
                (148.., _) => commands.push(self.pass_time(40)),
                _ => self.submit(&mut commands),
            }
        }
        commands
    }

    /// Ends every app, and confirms that all their containers have stopped.
    pub fn last_batch(&mut self) -> Vec<Command> {
        self.apps.keys().copied().map(Command::Finish).chain([Command::Release(self.launched.clone())]).collect()
    }
}

/// The queues that apps may name. Placement rules apply to `default`.
fn leaves_of(tree: &QueueTree) -> Vec<String> {
    let names = |queue: &Queue| match queue.settings.creation.style {
        CreationStyle::Off => Vec::from_iter(queue.is_leaf().then(|| queue.path.to_string())),
        CreationStyle::Flexible => ["a", "b", "c.d"].map(|name| format!("root.{FLEXIBLE}.{name}")).into(),
        _ => vec!["default".into()],
    };
    tree.queues().iter().flat_map(names).collect()
}

fn host(node: NodeId) -> Name {
    format!("n{}", node.0).into()
}

fn rack(node: NodeId) -> Name {
    format!("/r{}", node.0 % RACKS).into()
}
