//! Brings a trace, a cluster and a configuration together, and fills in what they leave out.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result};
use foldhash::HashSet;
use heddle_engine::hadoop::Properties;
use heddle_engine::{AppId, Config, Name, Node, NodeId, QueueTree, Resource};

use super::open_config::open_config;
use crate::bench::workload::NODE_SIZE;
use crate::event_file::{AppNames, Names};
use crate::text::count;
use crate::trace::{Amounts, Job, NamedNode, Nodes, TaskRun, ensure_defined, extra_names, sls_jobs};

/// SLS's size for a task or a master whose size is not given.
const CONTAINER_SIZE: Resource = Resource::new(1024, 1);

/// The sizes of what a trace or a node file gives no size for.
pub struct DefaultSizes {
    pub node: Option<Resource>,
    pub task: Resource,
    pub master: Resource,
}

impl DefaultSizes {
    /// SLS's own defaults, or those of the `sls-runner.xml` in a configuration folder.
    pub fn beside(conf: Option<&Path>) -> Result<Self> {
        let mut properties = Properties::default();
        if let Some(runner) = conf.map(|folder| folder.join("sls-runner.xml")).filter(|runner| runner.is_file()) {
            properties.read_file(&runner)?;
        }
        let amount = |text: &str| {
            text.trim().parse::<i32>().ok().filter(|&amount| amount >= 0).ok_or("a whole number".to_owned())
        };
        let size = |memory: &str, vcores: &str, default: Resource| -> Result<Option<Resource>> {
            let given = [properties.parse(memory, amount)?, properties.parse(vcores, amount)?];
            let of = |i: usize| given[i].map_or(default[i], i64::from);
            Ok((given != [None, None]).then(|| Resource::new(of(Resource::MEMORY), of(Resource::VCORES))))
        };
        Ok(Self {
            node: size("yarn.sls.nm.memory.mb", "yarn.sls.nm.vcores", NODE_SIZE)?,
            task: size("yarn.sls.container.memory.mb", "yarn.sls.container.vcores", CONTAINER_SIZE)?
                .unwrap_or(CONTAINER_SIZE),
            master: size("yarn.sls.am.container.memory", "yarn.sls.am.container.vcores", CONTAINER_SIZE)?
                .unwrap_or(CONTAINER_SIZE),
        })
    }
}

/// All that a simulation runs on. An app's id is its job's index, and a node's id its index.
pub struct Setup {
    pub config: Config,
    pub tree: QueueTree,
    pub jobs: Vec<Job>,
    pub nodes: Vec<Node>,
    /// Those of the hosts that tasks prefer that are in the cluster.
    pub hosts: HashSet<Name>,
    pub defaults: DefaultSizes,
    /// The longest that an app goes without completing a task, if it gets what it asks for at once.
    pub longest_step_ms: u64,
    /// Without a configuration, the leaf that each of the trace's queue names stands for.
    paths: BTreeMap<String, String>,
    /// What was left out or assumed. Show these to the user.
    pub notes: Vec<String>,
}

impl Setup {
    pub fn read(
        config: Option<Config>,
        defaults: DefaultSizes,
        trace_path: &Path,
        nodes: &Nodes,
        node_size: &Amounts,
    ) -> Result<Self> {
        let known = config.as_ref().map_or_else(|| extra_names([node_size]), |config| config.extra_resources.clone());
        let trace = sls_jobs::read(trace_path, &known)?;
        let mut notes: Vec<String> =
            trace.notes.iter().map(|note| format!("{}: {note}", trace_path.display())).collect();
        let mut cluster = nodes.read(&known)?;
        notes.append(&mut cluster.notes);

        let mut absent: HashSet<&Name> = trace.hosts().collect();
        let hosts: HashSet<Name> = cluster.nodes.iter().filter_map(|node| absent.take(&node.name)).cloned().collect();
        if let Some(example) = absent.iter().min() {
            notes.push(format!(
                "{}: preferred hosts that are not among the nodes: {}, such as {example}; their tasks run anywhere",
                trace_path.display(),
                count(absent.len() as u64)
            ));
        }

        let named = [
            ("--node-size".to_owned(), extra_names([node_size])),
            (nodes.to_string(), extra_names(cluster.nodes.iter().map(|node| &node.size))),
            (trace_path.display().to_string(), extra_names(trace.sizes())),
        ];
        let (config, paths) = config.map(|config| (config, BTreeMap::new())).unwrap_or_else(|| {
            let extras: BTreeSet<&String> = named.iter().flat_map(|(_, names)| names).collect();
            let queues = trace.jobs.iter().map(|job| job.plan.queue.as_str()).collect();
            let open = open_config(&queues, extras.into_iter().cloned().collect());
            (open.config, open.paths)
        });
        let tree = config
            .resolve()
            .with_context(|| format!("{}: its queues and resources make no configuration", trace_path.display()))?;
        named.iter().try_for_each(|(source, names)| ensure_defined(names, source, &config))?;
        if !config.mapping.rules.is_empty() || config.admission.check_acls {
            notes.push(
                "a trace gives users no groups, so placement rules and ACLs that name groups match nobody".into(),
            );
        }

        let holding_any_task = || {
            let sizes = trace.sizes().map(|size| size.over(defaults.task, &config));
            sizes.fold(NODE_SIZE, |node, size| Resource::from_fn(|i| node[i].max(size[i])))
        };
        let default_node = node_size.over(defaults.node.unwrap_or_else(holding_any_task), &config);
        let node = |(id, node): (u64, NamedNode)| {
            Node::new(NodeId(id), node.size.over(default_node, &config)).at(node.name, node.rack)
        };
        let nodes = (0..).zip(cluster.nodes).map(node).collect();
        let longest_step_ms = trace.longest_step_ms();
        Ok(Self { config, tree, jobs: trace.jobs, nodes, hosts, defaults, longest_step_ms, paths, notes })
    }

    /// The queue that a job is submitted to.
    pub fn queue_of<'a>(&'a self, job: &'a Job) -> &'a str {
        self.paths.get(&job.plan.queue).unwrap_or(&job.plan.queue)
    }

    /// Its leaf's full path, or the name as given if there is no such leaf.
    pub fn path_of<'a>(&'a self, job: &'a Job) -> &'a str {
        let queue = self.queue_of(job);
        self.tree.find_leaf(queue).map_or(queue, |leaf| &self.tree[leaf].path)
    }

    /// The node that these tasks prefer, if it is in the cluster.
    pub fn host_of<'a>(&self, run: &'a TaskRun) -> Option<&'a Name> {
        run.host.as_ref().filter(|&host| self.hosts.contains(host))
    }

    pub fn capacity(&self) -> Resource {
        self.nodes.iter().fold(Resource::ZERO, |total, node| total + node.capacity)
    }
}

impl Names for Setup {
    fn app(&self, id: AppId) -> AppNames<'_> {
        let job = &self.jobs[id.0 as usize];
        AppNames { app: job.name.as_str().into(), user: &job.plan.user }
    }

    fn node(&self, id: NodeId) -> Cow<'_, str> {
        self.nodes[id.0 as usize].name.as_deref().unwrap_or_default().into()
    }
}
