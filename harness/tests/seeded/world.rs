//! Random configurations, and random commands for them.

use fastrand::Rng;
use heddle_engine::*;

pub struct World {
    pub config: Config,
    random: Rng,
    leaves: Vec<String>,
    sizes: Vec<Resource>,
    users: u64,
    most_tasks: u32,
    nodes: Vec<NodeId>,
    apps: Vec<AppId>,
    pub containers: Vec<ContainerId>,
    next_id: u64,
}

fn pick<T: Clone>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())].clone()
}

fn queues(random: &mut Rng, depth: u32, most: usize, capped: u8) -> Vec<QueueConfig> {
    let count = random.usize(1..=most);
    let mut cuts: Vec<u32> = (1..count).map(|_| random.u32(0..=20) * 5).chain([0, 100]).collect();
    cuts.sort_unstable();
    let weighted = count > 8 || random.u8(..4) == 0;
    let mut siblings = Vec::new();
    for (index, cut) in cuts.windows(2).enumerate() {
        let capacity = match weighted {
            true => Capacity::Weight(random.u8(1..4).into()),
            false => Capacity::Percent((cut[1] - cut[0]) as f32),
        };
        let mut queue = QueueConfig::new(format!("q{index}"), capacity);
        if random.u8(..10) < capped {
            queue.maximum_percent = random.u8(5..100).into();
        }
        queue.allow_zero_capacity_sum = true;
        queue.priority = random.i32(0..3);
        queue.queue_order =
            pick(random, &[QueueOrder::Utilization, QueueOrder::Utilization, QueueOrder::PriorityUtilization]);
        queue.app_order = pick(random, &[AppOrder::Fifo, AppOrder::Fifo, AppOrder::Fair, AppOrder::FairBySize]);
        queue.minimum_user_limit_percent = pick(random, &[100.0, 50.0, 25.0, 12.5, 1.0]);
        queue.user_limit_factor = pick(random, &[None, None, Some(0.5), Some(1.0), Some(2.5), Some(100.0)]);
        queue.master_fraction = pick(random, &[None, Some(1.0), Some(0.3), Some(0.02)]);
        if random.u8(..3) == 0 {
            queue.user_weights.insert(format!("u{}", random.u8(..3)), pick(random, &[0.0, 0.1, 0.5, 0.9]));
        }
        if depth > 0 && random.u8(..3) == 0 {
            queue.children = queues(random, depth - 1, 4, capped);
        }
        siblings.push(queue);
    }
    siblings
}

impl World {
    pub fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let (width, capped) = (pick(&mut random, &[2, 4, 8, 20]), pick(&mut random, &[0, 0, 2, 6]));
        let mut config = Config::new(queues(&mut random, 3, width, capped));
        config.root.queue_order = pick(&mut random, &[QueueOrder::Utilization, QueueOrder::PriorityUtilization]);
        config.maximum_app_priority = 2;
        config.minimum_allocation =
            Resource::new(pick(&mut random, &[1024, 1024, 512, 700]), pick(&mut random, &[1, 1, 1, 2]));
        config.maximum_allocation = Resource::UNBOUNDED;
        if random.u8(..3) > 0 {
            config.calculator = Calculator::Dominant;
            config.extra_resources =
                (0..pick(&mut random, &[0, 0, 0, 1, 4])).map(|index| format!("extra{index}")).collect();
        }
        let tree = config.resolve().unwrap();
        let leaves = tree.queues().iter().filter(|queue| queue.is_leaf()).map(|leaf| leaf.path.clone()).collect();
        let (users, most_tasks) = (pick(&mut random, &[1, 3, 12]), pick(&mut random, &[5, 60, 400]));
        let (nodes, apps, containers) = (Vec::new(), Vec::new(), Vec::new());
        let mut world =
            Self { config, random, leaves, sizes: Vec::new(), users, most_tasks, nodes, apps, containers, next_id: 0 };
        world.sizes = (0..pick(&mut world.random, &[1, 3, 12])).map(|_| world.resource(1..6000, 1..5, 2)).collect();
        world
    }

    fn resource(&mut self, memory: std::ops::Range<i64>, vcores: std::ops::Range<i64>, extra: i64) -> Resource {
        let mut resource = Resource::new(self.random.i64(memory), self.random.i64(vcores));
        for index in 2..self.config.resource_types() {
            resource[index] = self.random.i64(0..extra) * i64::from(self.random.bool() || extra > 2);
        }
        resource
    }

    fn add_node(&mut self) -> Command {
        self.next_id += 1;
        self.nodes.push(NodeId(self.next_id));
        Command::AddNode(Node::new(NodeId(self.next_id), self.resource(8192..40_000, 6..24, 6)))
    }

    fn ask(&mut self, app: AppId) -> Command {
        let count = if self.random.u8(..8) == 0 { 0 } else { self.random.u32(1..=self.most_tasks) };
        let ask = Ask::new(pick(&mut self.random, &self.sizes), count);
        Command::Ask(app, ask.priority(self.random.i32(0..2)).request_id(self.random.u64(0..2)))
    }

    fn submit(&mut self, commands: &mut Vec<Command>) {
        self.next_id += 1;
        let (id, user) = (AppId(self.next_id), format!("u{}", self.random.u64(..self.users)));
        let mut app = App::new(id, pick(&mut self.random, &self.leaves), user).priority(self.random.i32(-1..4));
        app.master = (self.random.u8(..4) == 0).then(|| pick(&mut self.random, &self.sizes));
        self.apps.push(id);
        commands.extend([Command::Submit(app), self.ask(id)]);
    }

    pub fn first_batch(&mut self) -> Vec<Command> {
        let mut commands: Vec<Command> =
            (0..pick(&mut self.random, &[0, 3, 20, 70, 280])).map(|_| self.add_node()).collect();
        (0..self.random.u8(..60)).for_each(|_| self.submit(&mut commands));
        commands
    }

    pub fn next_batch(&mut self) -> Vec<Command> {
        let mut commands = Vec::new();
        for _ in 0..pick(&mut self.random, &[1, 1, 3, 25]) {
            let (app, node) =
                (self.random.choice(self.apps.iter().copied()), self.random.choice(self.nodes.iter().copied()));
            match (self.random.u8(..100), app, node) {
                (..25, Some(app), _) => commands.push(self.ask(app)),
                (25..33, Some(app), _) => {
                    self.apps.retain(|&other| other != app);
                    commands.push(Command::Finish(app));
                }
                (33..39, _, Some(node)) => {
                    self.nodes.retain(|&other| other != node);
                    commands.push(Command::RemoveNode(node));
                }
                (39..43, _, Some(node)) => commands.push(Command::SetSchedulable(node, self.random.bool())),
                (43..49, ..) => commands.push(self.add_node()),
                (49..50, ..) => commands.push(Command::Hold),
                (50..56, ..) => commands.push(Command::Resume),
                (56..80, ..) => {
                    self.random.shuffle(&mut self.containers);
                    let kept = self.containers.len().saturating_sub(pick(&mut self.random, &[1, 4, 30, 500]));
                    commands.push(Command::Release(self.containers.split_off(kept)));
                }
                _ => self.submit(&mut commands),
            }
        }
        commands
    }

    /// Ends every app.
    pub fn last_batch(&mut self) -> Vec<Command> {
        self.apps.drain(..).map(Command::Finish).collect()
    }
}
