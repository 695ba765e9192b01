//! The fixed benchmark workloads: the cluster, its queues, and who asks for what.

use std::path::PathBuf;
use std::time::Duration;

use heddle_engine::{
    App, AppId, Ask, Calculator, Capacity, Command, Config, ConfigErrors, CreationStyle, Gang, Node, NodeId, Policy,
    Queue, QueueConfig, Resource,
};

use super::preferences::{Replicas, Requests, node_name, rack_name, standard_replicas};

pub const NODE_SIZE: Resource = Resource::new(131_072, 48);
pub const PARENTS: usize = 20;
const USERS: usize = 1000;
const TASK_PRIORITY: i32 = 1;
/// In `churn`, each app asks for this many times its part.
const CHURN_BACKLOG: u32 = 10;
/// In `blocked`, the older apps ask for this many tasks together.
const BLOCKED_TASKS: u32 = 1_000_000;
const BLOCKED_WEIGHT: f32 = 0.1;
/// The containers that fill a node, among those that make a cluster as full as is asked.
const BALLAST_PER_NODE: u32 = 16;
/// In `hotspot`, one node in this many is preferred.
const NODES_PER_HOT_NODE: u32 = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Scenario {
    /// Every app asks at once, on an empty cluster
    Burst,
    /// A full cluster with a backlog, whose oldest containers complete 1,000 at a time
    Churn,
    /// A burst behind a million older tasks that are held at their users' limits
    Blocked,
    /// A burst whose tasks each prefer three nodes
    Locality,
    /// The same, but all prefer one node in a hundred, and half are in one queue
    Hotspot,
}

/// The numbers that a workload is made from.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub scenario: Scenario,
    pub nodes: u32,
    /// Of the standard configuration.
    pub leaves: u32,
    pub apps: u32,
    pub tasks: u32,
    /// How tasks that prefer nodes are asked for.
    pub requests: Requests,
    /// 0 is the standard workload. Any other draws each app's queue, user and size, and each task's nodes, at random.
    pub seed: u64,
    /// Whether each of the measured apps asks for a gang.
    pub gangs: bool,
    /// The part of the cluster that other apps hold from the start.
    pub fullness: f64,
    /// The part of the apps that go to the first leaf.
    pub skew: f64,
    /// With this, the apps ask for so many single containers a second.
    pub rate: Option<f64>,
    /// With this, the work is renewed for so long.
    pub duration: Option<Duration>,
}

impl Shape {
    /// The standard size.
    pub const fn of(scenario: Scenario) -> Self {
        let (requests, fullness, skew, rate, duration) = (Requests::Counted, 0.0, 0.0, None, None);
        Self {
            scenario,
            nodes: 10_000,
            leaves: 200,
            apps: 2000,
            tasks: 100_000,
            requests,
            seed: 0,
            gangs: false,
            fullness,
            skew,
            rate,
            duration,
        }
    }

    pub fn has_preferences(&self) -> bool {
        matches!(self.scenario, Scenario::Locality | Scenario::Hotspot)
    }

    /// The first nodes, which in `hotspot` all tasks prefer.
    pub fn hot_nodes(&self) -> u32 {
        if self.scenario == Scenario::Hotspot { (self.nodes / NODES_PER_HOT_NODE).max(1) } else { 0 }
    }

    fn replicas(&self, task: u64, random: &mut fastrand::Rng) -> Replicas {
        let nodes = match self.seed {
            0 => standard_replicas(task, self.nodes),
            _ => std::array::from_fn(|_| random.u32(..self.nodes)),
        };
        nodes.map(|node| node.checked_rem(self.hot_nodes()).unwrap_or(node))
    }
}

pub struct WorkloadApp {
    pub id: AppId,
    /// A leaf's full path.
    pub queue: String,
    pub user: String,
    pub size: Resource,
    pub tasks: u32,
    /// Each task's nodes, if it prefers any.
    pub replicas: Vec<Replicas>,
}

pub struct Workload {
    pub shape: Shape,
    pub config: Config,
    /// By id. The measured apps come first, and the older apps of `blocked` and of a fullness after them.
    pub apps: Vec<WorkloadApp>,
    pub policy: Policy,
    /// Where each run is recorded, in place of the last.
    pub recording: Option<PathBuf>,
}

impl Workload {
    /// With a configuration, the apps are spread over its running leaves instead of the standard ones.
    pub fn new(shape: Shape, config: Option<Config>) -> Result<Self, ConfigErrors> {
        let (leaves, mut config) = match config {
            Some(config) => (leaves_of(&config)?, config),
            None => {
                let leaves = shape.leaves as usize;
                ((0..leaves).map(|k| format!("root.p{}.q{k}", k % PARENTS)).collect(), standard_config(leaves))
            }
        };
        let part = shape.tasks / shape.apps * if shape.scenario == Scenario::Churn { CHURN_BACKLOG } else { 1 };
        let mut random = fastrand::Rng::with_seed(shape.seed);
        let (mut apps, mut older) = (Vec::new(), Vec::new());
        for a in 0..shape.apps as usize {
            let (leaf, user, memory, vcores) = match shape.seed {
                0 => (a % leaves.len(), a % USERS, a / 7 % 4, a / 3 % 4),
                _ => (random.usize(..leaves.len()), random.usize(..USERS), random.usize(..4), random.usize(..4)),
            };
            let is_skewed = ((a + 1) as f64 * shape.skew) as usize > (a as f64 * shape.skew) as usize;
            let leaf = if (shape.scenario == Scenario::Hotspot && a % 2 == 0) || is_skewed { 0 } else { leaf };
            let size = Resource::new(1024 << memory, 1 + vcores as i64);
            let app = |id: usize, user, tasks| WorkloadApp {
                id: AppId(id as u64),
                queue: leaves[leaf].clone(),
                user,
                size,
                tasks,
                replicas: Vec::new(),
            };
            let tasks = (0..u64::from(part)).filter(|_| shape.has_preferences());
            let replicas = tasks.map(|task| shape.replicas(a as u64 * u64::from(part) + task, &mut random)).collect();
            apps.push(WorkloadApp { replicas, ..app(a, format!("u{user}"), part) });
            if shape.scenario == Scenario::Blocked {
                // One such user in each leaf, whichever leaf the app is drawn into.
                let user = format!("v{}", leaf % shape.leaves as usize);
                config.root.user_weights.insert(user.clone(), BLOCKED_WEIGHT);
                older.push(app(shape.apps as usize + a, user, (BLOCKED_TASKS / shape.apps).max(1)));
            }
        }
        apps.append(&mut older);
        // One app in each leaf.
        let ballast = (shape.fullness * f64::from(shape.nodes * BALLAST_PER_NODE)) as usize;
        for (leaf, queue) in leaves.iter().enumerate().take(ballast) {
            let (id, tasks) = (AppId(apps.len() as u64), (ballast + leaves.len() - 1 - leaf) / leaves.len());
            let size = Resource::from_fn(|i| NODE_SIZE[i] / i64::from(BALLAST_PER_NODE));
            apps.push(WorkloadApp {
                id,
                queue: queue.clone(),
                user: format!("b{leaf}"),
                size,
                tasks: tasks as u32,
                replicas: Vec::new(),
            });
        }
        Ok(Self { shape, config, apps, policy: Policy::default(), recording: None })
    }

    /// The apps whose containers are counted.
    pub fn measured_apps(&self) -> &[WorkloadApp] {
        &self.apps[..self.shape.apps as usize]
    }

    pub fn older_apps(&self) -> &[WorkloadApp] {
        &self.apps[self.shape.apps as usize..]
    }

    /// Adds the nodes and submits the apps.
    pub fn registration(&self) -> Vec<Command> {
        let nodes = (0..self.shape.nodes)
            .map(|n| Command::AddNode(Node::new(NodeId(n.into()), NODE_SIZE).at(node_name(n), rack_name(n))));
        let apps = self.older_apps().iter().chain(self.measured_apps());
        nodes.chain(apps.map(|app| Command::Submit(App::new(app.id, &app.queue, &app.user)))).collect()
    }

    /// Each app's one ask.
    pub fn asks(&self, apps: &[WorkloadApp]) -> Vec<Command> {
        apps.iter().map(|app| Command::Ask(app.id, self.ask(app, app.tasks, &app.replicas))).collect()
    }

    /// The apps ask for one container each in turn, under request ids that count up.
    pub fn single_ask(&self, number: u64) -> Command {
        let (app, turn) =
            (&self.apps[(number % u64::from(self.shape.apps)) as usize], number / u64::from(self.shape.apps));
        let replicas = app.replicas.get(turn as usize % app.replicas.len().max(1)).map(std::slice::from_ref);
        Command::Ask(app.id, self.ask(app, 1, replicas.unwrap_or_default()).request_id(number))
    }

    fn ask(&self, app: &WorkloadApp, tasks: u32, replicas: &[Replicas]) -> Ask {
        let ask =
            if replicas.is_empty() { Ask::new(app.size, tasks) } else { self.shape.requests.ask(app.size, replicas) };
        // In churn, the backlog beyond an app's part follows one by one.
        let members = tasks.min(self.shape.tasks / self.shape.apps);
        let is_gang = self.shape.gangs && app.id.0 < self.shape.apps.into();
        if is_gang { ask.gang(Gang::of(members)) } else { ask }.priority(TASK_PRIORITY)
    }

    /// How many of the measured apps' containers may run at once: their tasks, or what fills 80% of the room left.
    pub fn containers_that_fit(&self) -> usize {
        let vcores =
            self.measured_apps().iter().map(|app| app.size.vcores()).sum::<i64>() as f64 / f64::from(self.shape.apps);
        let room = f64::from(self.shape.nodes) * NODE_SIZE.vcores() as f64 * (1.0 - self.shape.fullness);
        ((0.8 * room / vcores) as usize).min(self.shape.tasks as usize)
    }
}

/// The leaves that take apps, or all of them if none does. A parent that has none and creates them gets one.
fn leaves_of(config: &Config) -> Result<Vec<String>, ConfigErrors> {
    let name = |queue: &Queue| match queue.settings.creation.style {
        CreationStyle::Off => Some(queue.path.to_string()),
        CreationStyle::Flexible => Some(format!("{}.q0", queue.path)),
        _ => None,
    };
    let tree = config.resolve()?;
    let leaves = || tree.queues().iter().filter(|queue| queue.children.is_empty() && name(queue).is_some());
    let any_running = leaves().any(|leaf| !leaf.stopped);
    let names: Vec<String> = leaves().filter(|leaf| !leaf.stopped || !any_running).filter_map(name).collect();
    // Placement rules may still find the apps a queue.
    Ok(if names.is_empty() { vec!["default".into()] } else { names })
}

/// `leaves` is a multiple of [`PARENTS`].
fn standard_config(leaves: usize) -> Config {
    let leaf = |k| {
        let mut leaf = QueueConfig::new(format!("q{k}"), Capacity::Percent(100.0 / (leaves / PARENTS) as f32));
        leaf.minimum_user_limit_percent = 25.0;
        leaf.user_limit_factor = Some(2.0);
        leaf.master_fraction = Some(1.0);
        leaf
    };
    let parent = |p| {
        QueueConfig::new(format!("p{p}"), Capacity::Percent(5.0)).with_children((p..leaves).step_by(PARENTS).map(leaf))
    };
    let mut config = Config::new((0..PARENTS).map(parent));
    config.calculator = Calculator::Dominant;
    config.maximum_allocation[Resource::VCORES] = NODE_SIZE.vcores();
    config.admission.maximum_applications = 1_000_000;
    config
}
