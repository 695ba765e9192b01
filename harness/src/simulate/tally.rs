//! What each leaf waited, used and lost.

use foldhash::HashMap;
use hdrhistogram::Histogram;
use heddle_engine::{ClusterSize, Name, QueueTree, Resource};

/// Waits in milliseconds. The histogram is made at the first one, since most leaves of a large tree see none.
#[derive(Clone, Default)]
pub struct Waits {
    pub histogram: Option<Histogram<u64>>,
    pub total_ms: u128,
    pub longest_ms: u64,
}

impl Waits {
    fn add(&mut self, wait_ms: u64) {
        let histogram = self.histogram.get_or_insert_with(|| Histogram::new(3).expect("3 digits is a valid precision"));
        histogram.record(wait_ms).expect("the histogram grows to fit");
        self.total_ms += u128::from(wait_ms);
        self.longest_ms = self.longest_ms.max(wait_ms);
    }

    pub fn count(&self) -> u64 {
        self.histogram.as_ref().map_or(0, Histogram::len)
    }
}

#[derive(Clone, Default)]
pub struct LeafTally {
    pub path: Name,
    /// For a created leaf, as it was at first.
    pub guarantee: Resource,
    pub preempted: u64,
    /// Like `use_ms`, for the containers that were preempted or lost with their masters.
    pub lost_ms: [f64; Resource::MAX_TYPES],
    pub master_waits: Waits,
    pub task_waits: Waits,
    used: Resource,
    used_since_ms: u64,
    /// Each resource's use, multiplied by how long it lasted.
    pub use_ms: [f64; Resource::MAX_TYPES],
    pub peak: Resource,
}

impl LeafTally {
    /// Accounts for the time up to now. What is held for no time is no peak.
    pub fn advance(&mut self, now_ms: u64) {
        let elapsed = now_ms - std::mem::replace(&mut self.used_since_ms, now_ms);
        if elapsed > 0 {
            for (i, use_ms) in self.use_ms.iter_mut().enumerate() {
                *use_ms += self.used[i] as f64 * elapsed as f64;
                self.peak[i] = self.peak[i].max(self.used[i]);
            }
        }
    }
}

pub struct Tally {
    pub leaves: Vec<LeafTally>,
    by_path: HashMap<Name, usize>,
    /// How many leaves have had their guarantees noted.
    noted: usize,
    cluster: ClusterSize,
    pub start_ms: u64,
    /// When a container last started or ended.
    pub end_ms: u64,
    /// The tasks that prefer a node of the cluster, by how near to it they ran.
    pub by_locality: [u64; 3],
    /// Stranded capacity as last seen, and each resource's multiplied by how long it lasted.
    pub stranded: Resource,
    pub stranded_ms: [f64; Resource::MAX_TYPES],
}

impl Tally {
    pub fn new(tree: &QueueTree, capacity: Resource, start_ms: u64) -> Self {
        let (leaves, by_path, noted, by_locality, stranded, stranded_ms) = Default::default();
        let (cluster, end_ms) = (ClusterSize::new(capacity), start_ms);
        let mut tally = Self { leaves, by_path, noted, cluster, start_ms, end_ms, by_locality, stranded, stranded_ms };
        tree.queues().iter().filter(|queue| queue.is_leaf()).for_each(|leaf| _ = tally.leaf(&leaf.path));
        tally.note_guarantees(tree);
        tally
    }

    /// A leaf's index. One that is new is added.
    pub fn leaf(&mut self, path: &Name) -> usize {
        *self.by_path.entry(path.clone()).or_insert_with(|| {
            self.leaves.push(LeafTally { path: path.clone(), ..LeafTally::default() });
            self.leaves.len() - 1
        })
    }

    pub fn note_guarantees(&mut self, tree: &QueueTree) {
        if self.noted < self.leaves.len() {
            let shares = tree.shares("", &self.cluster);
            for leaf in &mut self.leaves[self.noted..] {
                leaf.guarantee = tree.find(&leaf.path).map_or(Resource::ZERO, |index| shares[index].guarantee);
            }
            self.noted = self.leaves.len();
        }
    }

    pub fn lose(&mut self, leaf: usize, size: Resource, ran_ms: u64, was_preempted: bool) {
        let leaf = &mut self.leaves[leaf];
        leaf.preempted += u64::from(was_preempted);
        leaf.lost_ms.iter_mut().enumerate().for_each(|(i, lost_ms)| *lost_ms += size[i] as f64 * ran_ms as f64);
    }

    pub fn pass_time(&mut self, elapsed_ms: u64) {
        for (i, stranded_ms) in self.stranded_ms.iter_mut().enumerate() {
            *stranded_ms += self.stranded[i] as f64 * elapsed_ms as f64;
        }
    }

    pub fn charge(&mut self, leaf: usize, amount: Resource, now_ms: u64) {
        self.leaves[leaf].advance(now_ms);
        self.leaves[leaf].used += amount;
        self.end_ms = now_ms;
    }

    pub fn master_started(&mut self, leaf: usize, wait_ms: u64) {
        self.leaves[leaf].master_waits.add(wait_ms);
    }

    pub fn task_started(&mut self, leaf: usize, wait_ms: u64) {
        self.leaves[leaf].task_waits.add(wait_ms);
    }
}
