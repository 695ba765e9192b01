//! How many tasks run on a node that holds their data.
//!
//! That is not what a node-local grant says. Counted rows do not tell which task wanted a node, so once a task runs,
//! the rows of its other two nodes are stale, and a container granted on one of them is node-local in name only.

use foldhash::HashMap;
use heddle_engine::Container;

use super::workload::WorkloadApp;

/// Gives an app's containers to its tasks. Returns how many tasks are on their own data.
///
/// A container that names no task goes to any task that wants its node, as MapReduce's master has it. Containers that
/// no task wants take what is left at the end, which is the best that the master could hope for.
pub fn tasks_on_own_data(app: &WorkloadApp, containers: &[Container]) -> usize {
    let mut wanting = HashMap::<u64, Vec<usize>>::default();
    for (task, nodes) in app.replicas.iter().enumerate().rev() {
        nodes.iter().for_each(|&node| wanting.entry(node.into()).or_default().push(task));
    }
    let mut is_placed = vec![false; app.replicas.len()];
    let mut is_on_own_data = |container: &&Container| match container.task {
        Some(task) => app.replicas[task.0 as usize].iter().any(|&node| u64::from(node) == container.node.0),
        None => wanting.get_mut(&container.node.0).is_some_and(|tasks| {
            std::iter::from_fn(|| tasks.pop()).any(|task| !std::mem::replace(&mut is_placed[task], true))
        }),
    };
    containers.iter().filter(&mut is_on_own_data).count()
}
