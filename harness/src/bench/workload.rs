//! A benchmark's workload: who asks for what.

use std::ops::Range;
use std::path::PathBuf;

use heddle_engine::{App, AppId, Ask, Command, Config, ConfigErrors, CreationStyle, Gang, Policy, Queue, Resource};

use super::preferences::Replicas;
use super::shape::{Scenario, Shape};
use super::variety::{NODE_SIZE, PARENTS};

const TASK_PRIORITY: i32 = 1;
/// In `churn`, each app asks for this many times its part.
const CHURN_BACKLOG: u32 = 10;
/// In `blocked`, the older apps ask for this many tasks together.
const BLOCKED_TASKS: u32 = 1_000_000;
const BLOCKED_WEIGHT: f32 = 0.1;
/// The containers that fill a node, among those that make a cluster as full as is asked.
const BALLAST_PER_NODE: u32 = 16;
/// In `lopsided`, the part of the nodes that older apps hold, and what they take of each in turn.
const LOPSIDED_PART: f64 = 0.9;
const LOPSIDED_SIZES: [Resource; 2] =
    [Resource::new(NODE_SIZE.memory_mb(), 1), Resource::new(1024, NODE_SIZE.vcores())];
/// Of the app that `kill` ends.
const DOOMED_SIZE: Resource = Resource::new(1024, 1);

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
                ((0..leaves).map(|k| format!("root.p{}.q{k}", k % PARENTS)).collect(), shape.variety.config(leaves))
            }
        };
        let part = shape.tasks / shape.apps * if shape.scenario.churns() { CHURN_BACKLOG } else { 1 };
        let mut random = fastrand::Rng::with_seed(shape.seed);
        let (mut apps, mut older, users) = (Vec::new(), Vec::new(), shape.variety.users as usize);
        for a in 0..shape.apps as usize {
            let (leaf, user, memory, vcores) = match shape.seed {
                0 => (a % leaves.len(), a % users, a / 7 % 4, a / 3 % 4),
                _ => (random.usize(..leaves.len()), random.usize(..users), random.usize(..4), random.usize(..4)),
            };
            let is_skewed = ((a + 1) as f64 * shape.skew) as usize > (a as f64 * shape.skew) as usize;
            let leaf = if (shape.scenario == Scenario::Hotspot && a % 2 == 0) || is_skewed { 0 } else { leaf };
            let size = shape.variety.task_size(a, memory, vcores);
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
        let mut workload = Self { shape, config, apps, policy: Policy::default(), recording: None };
        let (nodes, size) = (f64::from(shape.nodes), Resource::from_fn(|i| NODE_SIZE[i] / i64::from(BALLAST_PER_NODE)));
        match shape.scenario {
            Scenario::Kill => workload.add_ballast(&leaves[..1], shape.tasks as usize, &[DOOMED_SIZE]),
            Scenario::Lopsided => {
                workload.config.maximum_allocation[Resource::MEMORY] = NODE_SIZE.memory_mb();
                workload.add_ballast(&leaves, (LOPSIDED_PART * nodes) as usize, &LOPSIDED_SIZES);
            }
            _ => {}
        }
        workload.add_ballast(&leaves, (shape.fullness * nodes * f64::from(BALLAST_PER_NODE)) as usize, &[size]);
        Ok(workload)
    }

    /// Adds an older app to each of these leaves. They share the containers, and take the sizes in turn.
    fn add_ballast(&mut self, leaves: &[String], containers: usize, sizes: &[Resource]) {
        for (leaf, queue) in leaves.iter().enumerate().take(containers) {
            self.apps.push(WorkloadApp {
                id: AppId(self.apps.len() as u64),
                queue: queue.clone(),
                user: format!("b{leaf}"),
                size: sizes[leaf % sizes.len()],
                tasks: ((containers + leaves.len() - 1 - leaf) / leaves.len()) as u32,
                replicas: Vec::new(),
            });
        }
    }

    /// The apps whose containers are counted.
    pub fn measured_apps(&self) -> &[WorkloadApp] {
        &self.apps[..self.shape.apps as usize]
    }

    pub fn older_apps(&self) -> &[WorkloadApp] {
        &self.apps[self.shape.apps as usize..]
    }

    /// How many nodes are there from the start. With none, no app could be activated.
    pub fn first_nodes(&self) -> u32 {
        if self.shape.scenario == Scenario::Joining { 1 } else { self.shape.nodes }
    }

    pub fn nodes(&self, numbers: Range<u32>) -> impl Iterator<Item = Command> {
        numbers.map(|number| Command::AddNode(self.shape.variety.node(number)))
    }

    /// Adds the partitions and the first nodes, and submits the apps.
    pub fn registration(&self) -> Vec<Command> {
        let partitions =
            self.shape.variety.partition_names().map(|name| Command::AddPartition { name, exclusive: true });
        let nodes = partitions.chain(self.nodes(0..self.first_nodes()));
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

    /// Each measured app's ask, less what it has been granted.
    pub fn asks_again(&self, granted: &[u32]) -> impl Iterator<Item = Command> {
        let again = |(app, &granted): (&WorkloadApp, _)| {
            Command::Ask(app.id, self.ask(app, app.tasks.saturating_sub(granted), &[]))
        };
        self.measured_apps().iter().zip(granted).map(again)
    }

    fn ask(&self, app: &WorkloadApp, tasks: u32, replicas: &[Replicas]) -> Ask {
        let mut ask =
            if replicas.is_empty() { Ask::new(app.size, tasks) } else { self.shape.requests.ask(app.size, replicas) };
        // Each leaf has apps in every partition.
        ask.partition =
            self.shape.variety.partition(app.id.0 as usize + app.id.0 as usize / self.shape.leaves as usize);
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
