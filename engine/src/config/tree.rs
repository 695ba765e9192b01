//! The queue tree, flattened.

use std::cmp::Reverse;
use std::ops::Index;
use std::sync::Arc;

use foldhash::{HashMap, HashMapExt, HashSet};

use super::{ClusterSize, Config, ConfigError, Origin, Queue, QueueConfig, queue_key};
use crate::{Name, Refusal, Resource};

/// A valid [`Config`], with every queue resolved. Root is at index 0, and parents come before their children.
///
/// Indices hold for one tree only. A reload, and each queue that is created or removed, makes another tree.
#[derive(Clone, Debug, PartialEq)]
pub struct QueueTree {
    pub(super) config: Arc<Config>,
    pub(super) queues: Vec<Queue>,
    /// Each parent's range holds its children's indices in the order that they were listed or created.
    listed: Vec<u32>,
    /// Full paths and short names. A short name that several queues have maps to `None`.
    by_name: HashMap<Name, Option<u32>>,
}

impl QueueTree {
    /// The most levels beneath root.
    pub const MAX_DEPTH: usize = 200;
    /// The most children of one parent.
    pub const MAX_CHILDREN: usize = 1 << 15;
    /// The most queues in all.
    pub const MAX_QUEUES: usize = 100_000;
    /// The longest name of a queue.
    pub const MAX_NAME_BYTES: usize = 255;
    /// The longest full path of a parent.
    pub const MAX_PATH_BYTES: usize = 2048;

    /// Fails only if the tree is too large to go on with. All other faults go to `errors`.
    pub(super) fn new(mut config: Config, errors: &mut Vec<ConfigError>) -> Result<Self, ConfigError> {
        let mut root = std::mem::replace(&mut config.root, QueueConfig::new("root", Default::default()));
        root.take_all_partitions();
        let (above_root, mut queues) = (Queue::above_root(&config), Vec::<Queue>::new());
        let (mut unvisited, mut paths) = (vec![(root, None, 0)], HashSet::default());
        while let Some((mut source, parent, depth)) = unvisited.pop() {
            let (is_leaf, children) = (source.is_leaf(), std::mem::take(&mut source.children));
            let above = parent.map(|parent: usize| &queues[parent]);
            let queue = above.unwrap_or(&above_root).child(parent, Arc::new(source), is_leaf, Origin::Configured);
            queue.check(above, &config, errors);
            let name = &queue.settings.name;
            errors.extend(match above {
                None if is_leaf => Some(queue.error("queues", "root needs at least one queue beneath it", "list some")),
                Some(above) if !paths.insert(queue.path.clone()) => {
                    Some(above.error("queues", format!("{name} is listed twice"), "list it once"))
                }
                above => above.and_then(|above| Self::check_name(&above.path, name).err()),
            });
            if !children.is_empty() {
                let count = queues.len() + unvisited.len() + children.len();
                Self::check_size(&queue.path, depth + 1, children.len(), count)?;
            }
            unvisited.extend(children.into_iter().rev().map(|child| (child, Some(queues.len()), depth + 1)));
            queues.push(queue);
        }
        let tree = Self::arrange(Arc::new(config), queues);
        tree.check_families(&ClusterSize::default(), errors);
        Ok(tree)
    }

    /// Lays out queues that name their parents by index, with root first and siblings in their listed order. One that
    /// names no parent is left out, with all beneath it.
    pub(super) fn arrange(config: Arc<Config>, source: Vec<Queue>) -> Self {
        let mut families = vec![Vec::new(); source.len()];
        for (index, queue) in source.iter().enumerate() {
            queue.parent.into_iter().for_each(|parent| families[parent].push(index));
        }
        let (mut order, mut listed, mut links) = (vec![(0, None)], vec![0], Vec::with_capacity(source.len()));
        while let Some(&(old, _)) = order.get(links.len()) {
            let mut family: Vec<_> = std::mem::take(&mut families[old]).into_iter().enumerate().collect();
            // As a rule this is the order of ties, which spares each offer a lookup.
            family.sort_by_cached_key(|&(_, child)| {
                let capacity = &source[child].settings.capacity;
                let amounts = capacity.amounts().unwrap_or(Resource::ZERO);
                Reverse((amounts.memory_mb(), amounts.vcores(), capacity.fraction().max(capacity.weight()).to_bits()))
            });
            let children = order.len()..order.len() + family.len();
            listed.resize(children.end, 0);
            for (new, &(position, _)) in children.clone().zip(&family) {
                listed[children.start + position] = new as u32;
            }
            order.extend(family.into_iter().map(|(_, child)| (child, Some(links.len()))));
            links.push(children);
        }
        let mut source: Vec<_> = source.into_iter().map(Some).collect();
        let place =
            |((old, parent), children): ((usize, _), _)| Some(Queue { parent, children, ..source[old].take()? });
        let queues: Vec<Queue> = order.into_iter().zip(links).filter_map(place).collect();
        let mut by_name = HashMap::with_capacity(2 * queues.len());
        for (index, queue) in (0..).zip(&queues) {
            let short_name = queue.path.rsplit('.').next().unwrap_or_default();
            by_name.entry(short_name.into()).and_modify(|found| *found = None).or_insert(Some(index));
        }
        by_name.extend((0..).zip(&queues).map(|(index, queue)| (queue.path.clone(), Some(index))));
        Self { config, queues, listed, by_name }
    }

    /// The queues as [`QueueTree::arrange`] takes them, and where each has gone among those.
    pub(super) fn unarranged(&self) -> (Vec<Queue>, Vec<usize>) {
        let mut places = vec![0; self.queues.len()];
        self.listed.iter().enumerate().for_each(|(place, &queue)| places[queue as usize] = place);
        let moved = |queue: &Queue| Queue { parent: queue.parent.map(|parent| places[parent]), ..queue.clone() };
        (self.listed.iter().map(|&queue| moved(&self.queues[queue as usize])).collect(), places)
    }

    /// Refuses a parent whose children would pass a limit of the tree's size.
    pub(super) fn check_size(parent: &str, depth: usize, children: usize, queues: usize) -> Result<(), ConfigError> {
        let limits = [
            (depth, Self::MAX_DEPTH, "levels beneath root"),
            (children, Self::MAX_CHILDREN, "children of one queue"),
            (queues, Self::MAX_QUEUES, "queues"),
            (parent.len(), Self::MAX_PATH_BYTES, "bytes in a parent's path"),
        ];
        limits.into_iter().find(|&(found, most, _)| found > most).map_or(Ok(()), |(_, most, what)| {
            let cause = format!("at most {most} {what} are supported");
            Err(ConfigError::new(queue_key(parent, "queues"), cause, "make the tree smaller"))
        })
    }

    pub(super) fn check_name(parent: &str, name: &str) -> Result<(), ConfigError> {
        let cause = || format!("a name has more than {} bytes", Self::MAX_NAME_BYTES);
        let fault = || ConfigError::new(queue_key(parent, "queues"), cause(), "shorten it");
        if name.len() > Self::MAX_NAME_BYTES { Err(fault()) } else { Ok(()) }
    }

    /// The settings that are not a queue's. Its `root` is empty.
    pub fn config(&self) -> &Arc<Config> {
        &self.config
    }

    /// All queues, by index.
    pub fn queues(&self) -> &[Queue] {
        &self.queues
    }

    /// A parent's children, in the order that they were listed or created.
    pub fn children_as_listed(&self, parent: usize) -> impl DoubleEndedIterator<Item = usize> + Clone {
        self.listed[self.queues[parent].children.clone()].iter().map(|&child| child as usize)
    }

    /// The index of the queue with this full path or unambiguous short name.
    pub fn find(&self, name: &str) -> Result<usize, Refusal> {
        match self.by_name.get(name) {
            Some(&Some(index)) => Ok(index as usize),
            Some(None) => Err(Refusal::AmbiguousQueue),
            None => Err(Refusal::UnknownQueue),
        }
    }

    /// The same for a leaf.
    pub fn find_leaf(&self, name: &str) -> Result<usize, Refusal> {
        let index = self.find(name)?;
        let queue = &self.queues[index];
        match queue.is_leaf() {
            true => Ok(index),
            false if queue.settings.forwards_apps => {
                self.find_leaf(&format!("{}.{}-default", queue.path, queue.settings.name))
            }
            false => Err(Refusal::NotALeaf),
        }
    }

    /// A queue's index, then its parent's, and so on up to root's.
    pub fn lineage(&self, index: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(index), |&queue| self.queues[queue].parent)
    }
}

impl Index<usize> for QueueTree {
    type Output = Queue;

    fn index(&self, index: usize) -> &Queue {
        &self.queues[index]
    }
}
