//! The standard cluster, queues and sizes, and the ways in which a benchmark can depart from them.

use clap::value_parser;
use heddle_engine::{
    AppOrder, Calculator, Capacity, Config, Name, Node, NodeId, PartitionConfig, QueueConfig, Resource,
};

use super::preferences::{node_name, rack_name};

pub const NODE_SIZE: Resource = Resource::new(131_072, 48);
pub const PARENTS: usize = 20;
/// Of each resource beyond memory and vcores.
const EXTRAS_PER_NODE: i64 = 48;
/// Mixed nodes have these eighths of the standard memory and vcores in turn, which come to the same in all.
const MIXED_EIGHTHS: [(i64, i64); 5] = [(2, 4), (16, 8), (4, 12), (6, 2), (12, 14)];
/// Tasks take from 1 GB to this much more.
const MEMORY_RANGE_MB: u32 = 7168;

#[derive(Clone, Copy, Debug, PartialEq, clap::Args)]
pub struct Variety {
    /// Users, among whom the apps are dealt
    #[arg(long, value_name = "N", default_value_t = Self::STANDARD.users, value_parser = value_parser!(u32).range(1..))]
    pub users: u32,
    /// Order each leaf's apps by use instead of by arrival
    #[arg(long, conflicts_with = "conf")]
    pub fair: bool,
    /// Resource types, memory and vcores included
    #[arg(long, value_name = "N", default_value_t = Self::STANDARD.resources, value_parser = value_parser!(u8).range(2..=Resource::MAX_TYPES as i64), conflicts_with = "conf")]
    pub resources: u8,
    /// Give the nodes five different sizes
    #[arg(long)]
    pub mixed_nodes: bool,
    /// Sizes of task, to the MB [default: 16, in whole GB]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=i64::from(MEMORY_RANGE_MB)), conflicts_with = "conf")]
    pub sizes: Option<u32>,
    /// Exclusive partitions beside the default one, among which the nodes and the apps are dealt
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = value_parser!(u8).range(0..=100), conflicts_with = "conf")]
    pub partitions: u8,
}

impl Variety {
    pub const STANDARD: Self =
        Self { users: 1000, fair: false, resources: 2, mixed_nodes: false, sizes: None, partitions: 0 };

    /// `leaves` is 1, or a multiple of [`PARENTS`].
    pub(super) fn config(&self, leaves: usize) -> Config {
        let parents = leaves.min(PARENTS);
        let queue = |name: String, siblings: usize| {
            let mut queue = QueueConfig::new(name, Capacity::Percent(100.0 / siblings as f32));
            queue.partitions.extend(self.partition_names().map(|name| (name, PartitionConfig::new(queue.capacity))));
            queue
        };
        let leaf = |k| {
            let mut leaf = queue(format!("q{k}"), leaves / parents);
            leaf.minimum_user_limit_percent = 25.0;
            leaf.user_limit_factor = Some(2.0);
            leaf.master_fraction = Some(1.0);
            leaf.app_order = if self.fair { AppOrder::Fair } else { AppOrder::Fifo };
            leaf
        };
        let parent = |p| queue(format!("p{p}"), parents).with_children((p..leaves).step_by(parents).map(leaf));
        let mut config = Config::new((0..parents).map(parent));
        config.calculator = Calculator::Dominant;
        config.extra_resources = (2..self.resources).map(|index| format!("r{index}")).collect();
        config.maximum_allocation[Resource::VCORES] = NODE_SIZE.vcores();
        config.admission.maximum_applications = 1_000_000;
        config.partitions.enabled = self.partitions > 0;
        if self.sizes.is_some() {
            config.minimum_allocation[Resource::MEMORY] = 1;
        }
        config
    }

    pub(super) fn partition_names(&self) -> impl Iterator<Item = Name> {
        (1..=self.partitions).map(|index| format!("x{index}").into())
    }

    /// That of the node or the app with this number, unless it is the default one.
    pub(super) fn partition(&self, number: usize) -> Option<Name> {
        self.partition_names().nth((number % (usize::from(self.partitions) + 1)).checked_sub(1)?)
    }

    pub(super) fn node(&self, number: u32) -> Node {
        let (memory, vcores) =
            if self.mixed_nodes { MIXED_EIGHTHS[number as usize % MIXED_EIGHTHS.len()] } else { (8, 8) };
        let size = self.size(NODE_SIZE.memory_mb() * memory / 8, NODE_SIZE.vcores() * vcores / 8, |_| EXTRAS_PER_NODE);
        let mut node = Node::new(NodeId(number.into()), size).at(node_name(number), rack_name(number));
        node.partition = self.partition(number as usize).unwrap_or_default();
        node
    }

    /// The size of an app's tasks. `memory` and `vcores` pick among four each.
    pub(super) fn task_size(&self, app: usize, memory: usize, vcores: usize) -> Resource {
        let extra = |resource| ((app + resource) % 2) as i64;
        let Some(sizes) = self.sizes else { return self.size(1024 << memory, 1 + vcores as i64, extra) };
        // A prime step keeps the sizes from following the queues.
        let kind = (app / 3 * 7919 + app % 3) % sizes as usize;
        self.size(1024 + (kind * MEMORY_RANGE_MB as usize / sizes as usize) as i64, 1 + kind as i64 % 4, extra)
    }

    fn size(&self, memory_mb: i64, vcores: i64, extra: impl Fn(usize) -> i64) -> Resource {
        let mut size = Resource::new(memory_mb, vcores);
        (2..self.resources.into()).for_each(|resource| size[resource] = extra(resource));
        size
    }
}
