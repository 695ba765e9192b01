//! A configuration for a cluster whose nodes are all in the default partition.

use heddle_engine::Config;

/// Takes away the default labels, which would send asks to partitions that have no nodes. Returns whether the
/// configuration has any setting for another partition.
pub fn confine(config: &mut Config) -> bool {
    let mut has_others = config.partitions.of_masters.take().is_some();
    let mut unvisited = vec![&mut config.root];
    while let Some(queue) = unvisited.pop() {
        has_others |=
            queue.default_partition.take().is_some_and(|name| !name.is_empty()) | !queue.partitions.is_empty();
        unvisited.extend(&mut queue.children);
    }
    has_others
}
