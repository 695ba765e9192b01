//! Which apps a leaf takes, and the records of leaves and of their users.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;

use super::Ledger;
use super::activation::{Line, Masters};
use super::apps::AppRecord;
use super::parallel::Blocker;
use crate::rules::ROOT;
use crate::snapshot::{AppRow, DEFAULT_PARTITION, NONE};
use crate::{App, Event, Name, Origin, QueueChange, QueueTree, Refusal, Resource};

/// One user in one leaf, for as long as the user has apps there.
#[derive(Default)]
pub struct UserRecord<const N: usize> {
    pub name: Arc<str>,
    apps: u32,
    pub waiting_apps: u32,
    pub activated_apps: u32,
    pub masters: Masters<N>,
    /// The apps that a limit on parallel apps holds back, by turn.
    pub held: BTreeSet<(u64, u32)>,
    /// With any of those: what the first is filed under, and its turn.
    pub blocked_by: Option<(Blocker, u64)>,
}

#[derive(Default)]
pub struct LeafRecord<const N: usize> {
    /// The position among root's children of the queue that it is under.
    pub branch: u32,
    pub users: HashMap<Arc<str>, u32>,
    pub apps: u32,
    pub line: Line<N>,
}

pub fn branch_of(tree: &QueueTree, queue: usize) -> u32 {
    let top = tree.lineage(queue).find(|&queue| tree[queue].parent == Some(ROOT as usize));
    top.map_or(0, |top| top - tree[ROOT as usize].children.start) as u32
}

/// The leaf that an app would go to.
struct Destination {
    leaf: usize,
    /// If it has yet to be created: the tree that has it, and the changes that lead there.
    creation: Option<(QueueTree, Vec<QueueChange>)>,
}

impl<const N: usize> Ledger<N> {
    pub(super) fn submit(&mut self, mut app: App) -> Result<(), Refusal> {
        if self.app_slots.contains_key(&app.id) {
            return Err(Refusal::DuplicateApp);
        }
        if !self.config.mapping.keeps_tag_case {
            app.tags.iter_mut().for_each(|tag| *tag = tag.to_lowercase().into());
        }
        let Destination { leaf, creation } = self.destination(&app)?;
        let existing = creation.is_none().then_some(leaf);
        let limit = match &creation {
            Some((tree, _)) => tree.application_limits(&self.cluster_size())[leaf],
            None => self.application_limit(leaf),
        };
        let tree = creation.as_ref().map_or(&*self.tree, |(tree, _)| tree);
        let partition = app.partition.as_ref().map(|name| self.find_partition(name)).transpose()?;
        let (master, master_partition) = match &app.master {
            Some(size) => (
                match app.is_recovered {
                    // The node that holds it may have yet to come back.
                    true => self.check_capacity(size).map(|()| self.round_up(size, &Resource::UNBOUNDED))?,
                    false => self.normalise(&tree[leaf], size, Some(tree[leaf].maximum_allocation))?,
                },
                self.partition_for(&tree[leaf], partition, self.config.partitions.of_masters.as_deref())?,
            ),
            None => (self.measure.minimum, DEFAULT_PARTITION),
        };
        let priority = match app.is_recovered {
            true => (app.priority.unwrap_or(tree[leaf].settings.default_app_priority))
                .min(self.config.admission.maximum_priority),
            false => self.admit(&app, tree, leaf, existing, limit)?,
        };

        if let Some((tree, changes)) = creation {
            self.change_queues(tree, changes);
        }
        self.absorb_cluster_change();
        let lifetime =
            self.tree[leaf].lifetimes.granted(app.lifetime).filter(|_| self.config.admission.enforce_lifetimes);
        self.arrivals += 1;
        let record = AppRecord {
            row: AppRow {
                arrival: self.arrivals,
                priority,
                user: self.enrol(leaf as u32, &app.user),
                ..AppRow::default()
            },
            id: app.id,
            extras: None,
            first_container: NONE,
            master_container: NONE,
            has_master: app.master.is_some(),
            has_asked: false,
            partition,
            master_partition,
            master_size: self.size_index(master),
            later_asks: BTreeMap::new(),
            held: None,
            deadline: lifetime.and_then(|lifetime| self.monitors.now.checked_add(lifetime)),
            groups: app.groups,
        };
        let slot = self.apps.insert(record).slot;
        self.app_slots.insert(app.id, slot);
        self.monitors.deadlines.extend(self.apps[slot].deadline.map(|deadline| (deadline, slot)));
        self.announce_leaf(slot);
        self.start_attempt(slot);
        Ok(())
    }

    /// Returns the priority of a new app that its leaf takes.
    fn admit(
        &self,
        app: &App,
        tree: &QueueTree,
        leaf: usize,
        existing: Option<usize>,
        limit: u32,
    ) -> Result<i32, Refusal> {
        let mut priority = self.tree.priority_for(existing, app.priority, &app.user, &app.groups)?;
        if let Some(mapped) = tree.workflow_priority(leaf, &app.tags) {
            priority = self.tree.priority_for(existing, Some(mapped), &app.user, &app.groups)?;
        }
        self.check_admission(tree, leaf, existing.is_some(), limit, &app.user, &app.groups)?;
        let in_cluster = self.config.admission.maximum_applications;
        if self.app_slots.len() >= in_cluster as usize {
            Err(Refusal::TooManyAppsInCluster(in_cluster))
        } else {
            Ok(priority)
        }
    }

    fn destination(&self, app: &App) -> Result<Destination, Refusal> {
        let mapped = if app.is_recovered { Some(app.queue.as_str().into()) } else { self.tree.map(app)? };
        let name = mapped.as_deref().unwrap_or(&app.queue);
        let (leaf, creation) = match self.tree.find_leaf(name) {
            Err(Refusal::UnknownQueue) => match self.tree.creation_of(name, &self.cluster_size())? {
                (path, changes) if changes.is_empty() => (self.tree.find_leaf(&path)?, None),
                (path, changes) => {
                    let tree = self.tree.changed(&changes);
                    (tree.find_leaf(&path)?, Some((tree, changes)))
                }
            },
            found => (found?, None),
        };
        let origin = creation.as_ref().map_or(&*self.tree, |(tree, _)| tree)[leaf].origin;
        if origin == Origin::Managed && mapped.is_none() {
            return Err(Refusal::NeedsPlacementRule);
        }
        Ok(Destination { leaf, creation })
    }

    pub(super) fn application_limit(&mut self, leaf: usize) -> u32 {
        if self.application_limits.is_empty() {
            self.application_limits = self.tree.application_limits(&self.cluster_size());
        }
        self.application_limits[leaf]
    }

    /// What a submission and a move both have to pass. `limit` is the leaf's on its apps.
    pub(super) fn check_admission(
        &self,
        tree: &QueueTree,
        leaf: usize,
        exists: bool,
        limit: u32,
        user: &str,
        groups: &[Name],
    ) -> Result<(), Refusal> {
        let (record, user_limit) = (exists.then(|| &self.leaves[leaf]), tree[leaf].applications_per_user(limit));
        let own = record.and_then(|record| record.users.get(user)).map(|&user| &self.users[user]);
        if !tree.admits(leaf, user, groups, true) {
            Err(Refusal::NotInAcl)
        } else if tree.lineage(leaf).any(|queue| tree[queue].stopped) {
            Err(Refusal::QueueStopped)
        } else if tree[leaf].origin == Origin::Managed {
            // It may have no capacity for now, and so no share of the apps.
            Ok(())
        } else if record.map_or(0, |record| record.apps) >= limit {
            Err(Refusal::TooManyAppsInQueue(limit))
        } else if own.map_or(0, |own| own.waiting_apps + own.activated_apps) >= user_limit {
            Err(Refusal::TooManyAppsOfUser(user_limit))
        } else {
            Ok(())
        }
    }

    pub(super) fn announce_leaf(&mut self, app: u32) {
        let (record, queue) = (&self.apps[app], self.queue_of(app).path.clone());
        self.outbox.push_whole(Event::Accepted { app: record.id, queue, priority: record.row.priority });
    }

    /// Counts a new app in the leaf, and returns its user's slot.
    pub(super) fn enrol(&mut self, leaf: u32, name: &str) -> u32 {
        self.leaves[leaf as usize].apps += 1;
        let user = self.leaves[leaf as usize].users.get(name).copied().unwrap_or_else(|| {
            let (weight, name) = (self.tree[leaf as usize].user_weight(name), Arc::<str>::from(name));
            let user = self.users.insert(UserRecord { name: Arc::clone(&name), ..UserRecord::default() }).slot;
            self.leaves[leaf as usize].users.insert(name, user);
            self.all_accounts().for_each(|usage| usage.open_user(user, leaf, weight));
            user
        });
        self.users[user].apps += 1;
        user
    }

    /// Counts one of the user's apps out.
    pub(super) fn withdraw(&mut self, user: u32) {
        let index = self.usage().users[user as usize].leaf as usize;
        let leaf = &mut self.leaves[index];
        leaf.apps -= 1;
        self.monitors.has_drained |= leaf.apps == 0 && self.tree[index].origin == Origin::Retired;
        self.users[user].apps -= 1;
        if self.users[user].apps == 0 {
            leaf.users.remove(&self.users[user].name);
            self.users.remove(user);
        }
    }
}
