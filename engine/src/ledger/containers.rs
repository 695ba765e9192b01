//! Live containers, each on a list of its node's and a list of its app's, so that ending either scans nothing else.

use super::Ledger;
use crate::event::Record;
use crate::slab::Slab;
use crate::snapshot::{Key, NONE};
use crate::{ContainerId, ReleaseCause};

const ON_NODE: usize = 0;
const OF_APP: usize = 1;

#[derive(Clone, Copy)]
struct Link {
    previous: u32,
    next: u32,
}

#[derive(Clone, Copy)]
pub struct ContainerRecord {
    node: u32,
    app: u32,
    size: u32,
    links: [Link; 2],
}

impl From<Key> for ContainerId {
    fn from(key: Key) -> Self {
        // Generations in use are odd. Halving them makes the first ids 0, 1, 2 and so on.
        Self(u64::from(key.generation >> 1) << 32 | u64::from(key.slot))
    }
}

impl ContainerId {
    fn key(self) -> Option<Key> {
        let generation = ((self.0 >> 32) << 1 | 1).try_into().ok()?;
        Some(Key { slot: self.0 as u32, generation })
    }
}

impl Slab<ContainerRecord> {
    #[inline]
    fn push_front(&mut self, list: usize, head: &mut u32, slot: u32) {
        if *head != NONE {
            self[*head].links[list].previous = slot;
        }
        *head = slot;
    }

    #[inline]
    fn unlink(&mut self, list: usize, head: &mut u32, slot: u32) {
        let Link { previous, next } = self[slot].links[list];
        *(if previous == NONE { head } else { &mut self[previous].links[list].next }) = next;
        if next != NONE {
            self[next].links[list].previous = previous;
        }
    }
}

impl<const N: usize> Ledger<N> {
    /// Makes room for as many containers as the cluster could hold, so that no commit waits for the table to be copied.
    /// Slots take memory only once they are used.
    pub(super) fn reserve_containers(&mut self) {
        const MOST_RESERVED: i64 = 1 << 22;
        let measure = &self.usage.measure;
        let most =
            (0..N).filter_map(|i| measure.total.0[i].checked_div(measure.minimum.0[i])).fold(MOST_RESERVED, i64::min);
        self.containers.reserve(most as usize);
    }

    /// Records a container. The caller does the accounting.
    #[inline]
    pub(super) fn record_container(&mut self, node: u32, app: u32, size: u32) -> Key {
        let (on_node, of_app) = (&mut self.nodes[node].first_container, &mut self.apps[app].first_container);
        let links = [Link { previous: NONE, next: *on_node }, Link { previous: NONE, next: *of_app }];
        let key = self.containers.insert(ContainerRecord { node, app, size, links });
        self.containers.push_front(ON_NODE, on_node, key.slot);
        self.containers.push_front(OF_APP, of_app, key.slot);
        key
    }

    pub(super) fn release(&mut self, containers: &[ContainerId]) {
        for key in containers.iter().filter_map(|id| id.key()) {
            if self.containers.get(key).is_some()
                && let Some(orphan) = self.end_container(key.slot, ReleaseCause::Released)
            {
                self.restart(orphan);
            }
        }
    }

    /// Ends a container and gives back its room. If it was a master, returns its app.
    #[inline]
    pub(super) fn end_container(&mut self, slot: u32, cause: ReleaseCause) -> Option<u32> {
        let record = self.containers[slot];
        let size = self.sizes[record.size as usize];
        let (node, app) = (&mut self.nodes[record.node], &mut self.apps[record.app]);
        self.outbox.records.push(Record::Released { container: self.containers.key(slot).into(), app: app.id, cause });
        self.containers.unlink(ON_NODE, &mut node.first_container, slot);
        self.containers.unlink(OF_APP, &mut app.first_container, slot);
        self.containers.remove(slot);
        node.free += size;
        app.row.used_mb -= size.memory_mb() as u64;
        self.usage.charge(app.row.user, -size);
        self.changed.nodes.insert(record.node);
        self.changed.apps.insert(record.app);
        (app.master_container == slot).then(|| {
            app.master_container = NONE;
            record.app
        })
    }
}
