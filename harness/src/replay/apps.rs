//! What a script's apps know of themselves, from the engine's events.

use std::collections::BTreeMap;

use foldhash::HashMap;
use heddle_engine::{AppId, Container, ContainerId, Event, Locality, ReleaseCause, Resource};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Life {
    Live,
    Rejected,
    Finished,
}

pub struct Held {
    pub container: Container,
    pub version: u32,
}

pub struct ScriptApp {
    pub name: String,
    pub user: String,
    pub life: Life,
    pub response_id: u32,
    /// By the order in which they were granted.
    pub containers: BTreeMap<u64, Held>,
    /// This attempt's containers, by locality.
    pub granted: [u64; 3],
    pub preempted: u64,
}

/// An app's id is its index.
#[derive(Default)]
pub struct Apps {
    pub all: Vec<ScriptApp>,
    pub by_name: HashMap<String, AppId>,
    /// Each live container's place in the order of granting.
    sequence: HashMap<ContainerId, u64>,
    granted: u64,
    /// Those that have containers to collect.
    pub to_collect: Vec<AppId>,
}

impl Apps {
    pub fn add(&mut self, name: &str, user: String) -> AppId {
        let (id, name, containers) = (AppId(self.all.len() as u64), name.to_owned(), BTreeMap::new());
        self.by_name.insert(name.clone(), id);
        self.all.push(ScriptApp {
            name,
            user,
            life: Life::Rejected,
            response_id: 0,
            containers,
            granted: [0; 3],
            preempted: 0,
        });
        id
    }

    pub fn get(&mut self, id: AppId) -> &mut ScriptApp {
        &mut self.all[id.0 as usize]
    }

    pub fn follow(&mut self, event: &Event) {
        match *event {
            Event::Allocated(container) => {
                self.granted += 1;
                let sequence = self.granted;
                self.sequence.insert(container.id, sequence);
                self.to_collect.push(container.app);
                let app = self.get(container.app);
                app.containers.insert(sequence, Held { container, version: 0 });
                app.granted[container.locality as usize] += 1;
            }
            Event::Released { container, app, cause } => {
                let sequence = self.sequence.remove(&container);
                let app = self.get(app);
                app.preempted += u64::from(cause == ReleaseCause::Preempted);
                if sequence
                    .and_then(|sequence| app.containers.remove(&sequence))
                    .is_some_and(|held| held.container.is_master)
                {
                    (app.response_id, app.granted) = (0, [0; 3]);
                }
            }
            Event::Resized(resized) => {
                let sequence = self.sequence[&resized.container];
                let app = self.get(resized.app);
                let Some(held) = app.containers.get_mut(&sequence) else { return };
                let old = std::mem::replace(&mut held.container.size, resized.size);
                held.version = resized.version;
                // Hadoop grants an increase as a container on the same node, and counts it.
                let grew = (0..Resource::MAX_TYPES).any(|i| resized.size[i] > old[i]);
                app.granted[Locality::Node as usize] += u64::from(grew);
            }
            Event::Replied { ref reply, .. } => self.get(reply.app).response_id = reply.response_id,
            _ => {}
        }
    }
}
