//! What each leaf waited and used.

use hdrhistogram::Histogram;
use heddle_engine::Resource;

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
    /// By queue index.
    pub leaves: Vec<LeafTally>,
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
    pub fn new(queues: usize, start_ms: u64) -> Self {
        let (leaves, (by_locality, stranded, stranded_ms)) = (vec![LeafTally::default(); queues], Default::default());
        Self { leaves, start_ms, end_ms: start_ms, by_locality, stranded, stranded_ms }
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
