//! The auditor's asks: rows by name, and tasks as they were sent.

use foldhash::HashMap;
use heddle_engine::{
    self as engine, AppId, ContainerId, Gang, Locality, Name, Requirement, Resource, Task, TaskId, Want,
};

use super::Effects;
use super::books::{Books, Node};

/// In the order of service.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum AskKey {
    /// By priority and request id.
    Containers(i32, u64),
    /// In order of arrival.
    Increase(u64, ContainerId),
}

#[derive(Clone)]
pub enum Places {
    /// Each row's count, which is positive, and whether it relaxes.
    Rows { relaxes: bool, rows: HashMap<Name, (u32, bool)> },
    /// Tasks that share an id are all alike here, as callers that reuse ids make them.
    Tasks { widest: Locality, tasks: HashMap<TaskId, (Task, u32)> },
    /// For an increase.
    Pinned(engine::NodeId),
}

#[derive(Clone)]
pub struct Ask {
    pub size: Resource,
    pub partition: usize,
    pub may_borrow: bool,
    /// Whether it has had rows of 0, which allow nothing and yet lengthen its delay.
    pub has_empty_rows: bool,
    pub count: u32,
    /// The latest is last.
    pub reservations: Vec<ContainerId>,
    pub places: Places,
    pub requirements: Vec<Requirement>,
    /// Until it has started.
    pub gang: Option<Gang>,
    /// The rack that its gang has started in, if it keeps to one.
    pub rack: Option<Name>,
    /// Whether it is a gang, or has said that it does not borrow.
    pub keeps_to_partition: bool,
}

impl Ask {
    pub fn new(size: Resource, partition: usize, count: u32) -> Box<Self> {
        let (places, reservations) = (Places::Rows { relaxes: true, rows: HashMap::default() }, Vec::new());
        Box::new(Self {
            size,
            partition,
            may_borrow: partition == 0,
            has_empty_rows: false,
            count,
            reservations,
            places,
            requirements: Vec::new(),
            gang: None,
            rack: None,
            keeps_to_partition: false,
        })
    }

    /// Whether both want the same of a node. If not, one replaces the other, and what was kept for that goes.
    fn is_like(&self, other: &Self) -> bool {
        let needs = |ask: &Self| (ask.size, ask.partition, ask.gang, ask.keeps_to_partition);
        needs(self) == needs(other) && (&self.requirements, &self.rack) == (&other.requirements, &other.rack)
    }

    /// Whether any node will do, as far as its attributes and its rack go.
    pub fn needs_nothing(&self) -> bool {
        self.requirements.is_empty() && self.rack.is_none()
    }

    pub fn is_met_by(&self, node: &Node) -> bool {
        let has = |own: &Requirement| {
            node.attributes
                .iter()
                .any(|(key, value)| *key == own.key && (own.values.is_empty() || own.values.contains(value)))
        };
        self.requirements.iter().all(has) && self.rack.as_ref().is_none_or(|rack| *rack == node.rack)
    }

    pub fn forget_rows(&mut self) {
        (self.places, self.has_empty_rows) = (Places::Rows { relaxes: true, rows: HashMap::default() }, false);
    }

    /// Whether it has no preference that could make it wait.
    pub fn is_plain(&self) -> bool {
        !self.has_empty_rows && matches!(&self.places, Places::Rows { relaxes: true, rows } if rows.is_empty())
    }

    /// Whether an offer of this node that it does not use goes on to the app's next ask.
    pub fn refuses_to_relax(&self, node: Option<&Node>) -> bool {
        match &self.places {
            Places::Rows { relaxes, rows } => {
                !relaxes || node.and_then(|node| rows.get(&node.rack)).is_some_and(|&(_, relaxes)| !relaxes)
            }
            Places::Tasks { widest, .. } => *widest != Locality::Any,
            Places::Pinned(_) => true,
        }
    }

    /// Uses up a claim. Returns just what it used, as an ask for one container.
    pub fn take(&mut self, locality: Locality, task: Option<TaskId>, node: &Node) -> Places {
        self.count -= 1;
        match &mut self.places {
            Places::Rows { relaxes, rows } => {
                let names = [node.name.as_ref(), Some(&node.rack)].into_iter().skip(locality as usize).flatten();
                let mut used = HashMap::default();
                for (name, (count, relaxes)) in names.filter_map(|name| rows.remove_entry(name)).collect::<Vec<_>>() {
                    used.insert(name.clone(), (1, relaxes));
                    rows.extend((count > 1).then_some((name, (count - 1, relaxes))));
                }
                Places::Rows { relaxes: *relaxes, rows: used }
            }
            Places::Tasks { widest, tasks } => {
                let (id, (task, count)) = task.and_then(|id| tasks.remove_entry(&id)).expect("the claim was checked");
                tasks.extend((count > 1).then(|| (id, (task.clone(), count - 1))));
                Places::Tasks { widest: *widest, tasks: [(id, (task, 1))].into_iter().collect() }
            }
            pinned => pinned.clone(),
        }
    }

    /// Wants again what [`Ask::take`] returned. Returns false if the ask is of the other style by now.
    pub fn restore(&mut self, used: Places) -> bool {
        match (&mut self.places, used) {
            (Places::Rows { rows, .. }, Places::Rows { rows: used, .. }) => {
                used.into_iter().for_each(|(name, (_, relaxes))| rows.entry(name).or_insert((0, relaxes)).0 += 1);
            }
            (Places::Tasks { tasks, .. }, Places::Tasks { tasks: used, .. }) => {
                used.into_iter().for_each(|(id, (task, _))| tasks.entry(id).or_insert((task, 0)).1 += 1);
            }
            _ => return false,
        }
        self.count += 1;
        true
    }
}

impl Books {
    /// Whether the ask allows a container on the node at this level: for this task, or with `None` for any.
    pub fn permits(&self, ask: &Ask, locality: Locality, task: Option<TaskId>, id: engine::NodeId) -> bool {
        let node = &self.nodes[&id];
        match &ask.places {
            Places::Pinned(own) => *own == id && locality == Locality::Node,
            Places::Rows { relaxes, rows } => match (locality, rows.get(&node.rack)) {
                (Locality::Node, rack) => {
                    rack.is_some() && node.name.as_ref().is_some_and(|name| rows.contains_key(name))
                }
                (Locality::Rack, rack) => rack.is_some_and(|&(_, relaxes)| relaxes),
                (Locality::Any, rack) => *relaxes && rack.is_none_or(|&(_, relaxes)| relaxes),
            },
            Places::Tasks { widest, tasks } => {
                let in_rack =
                    |name: &Name| self.nodes_by_name.get(name).is_some_and(|id| self.nodes[id].rack == node.rack);
                let suits = |(task, _): &(Task, u32)| match locality {
                    Locality::Node => task.nodes().iter().any(|name| Some(name) == node.name.as_ref()),
                    Locality::Rack => task.nodes().iter().any(in_rack),
                    Locality::Any => true,
                };
                locality <= *widest
                    && task.map_or_else(|| tasks.values().any(suits), |id| tasks.get(&id).is_some_and(suits))
            }
        }
    }

    /// Whether the app may have the node for this ask at some level up to `widest`.
    pub fn allows(&self, app: AppId, ask: &Ask, widest: Locality, node: engine::NodeId) -> bool {
        let mut levels = [Locality::Any, Locality::Node, Locality::Rack].into_iter().filter(|&level| level <= widest);
        let own = &self.nodes[&node];
        !self.apps[&app].bars(own) && ask.is_met_by(own) && levels.any(|level| self.permits(ask, level, None, node))
    }

    /// The size that is granted, or `None` if it is invalid.
    pub fn rounded(&self, leaf: usize, asked: &Resource, is_master: bool) -> Option<Resource> {
        let (of_cluster, of_queue) = (self.config.maximum_allocation, self.tree[leaf].maximum_allocation);
        let largest = |i: usize| self.node_amounts[i].keys().next_back().copied().unwrap_or(Resource::MAX_AMOUNT);
        if (0..Resource::MAX_TYPES).any(|i| asked[i] < 0 || asked[i] > of_queue[i].min(largest(i))) {
            return None;
        }
        let cap = if is_master { of_queue } else { of_cluster };
        Some(self.rounded_to(asked, |i| cap[i].min(largest(i))))
    }

    pub fn rounded_to(&self, asked: &Resource, cap: impl Fn(usize) -> i64) -> Resource {
        self.as_granted(self.math.each(|i| self.math.up(*asked)[i].min(cap(i)).max(self.math.minimum[i])))
    }

    fn as_granted(&self, size: Resource) -> Resource {
        if self.math.dominant { size } else { Resource::new(size.memory_mb(), 1) }
    }

    pub fn size_of(&self, leaf: usize, ask: &engine::Ask) -> Option<Resource> {
        if ask.is_exact { Some(self.as_granted(ask.size)) } else { self.rounded(leaf, &ask.size, false) }
    }

    /// The partition of an ask that names `asked`, or `None` if it may not have it.
    pub fn partition_for(&self, leaf: usize, of_app: Option<&Name>, asked: Option<&Name>) -> Option<usize> {
        let is_enforced = [of_app, asked].iter().flatten().any(|&name| self.config.partitions.enforced.contains(name));
        let named = if is_enforced { of_app } else { asked.or(of_app) };
        let partition = self.partition(named.unwrap_or(&self.tree[leaf].default_partition))?;
        self.queues[leaf].accounts[partition].has_access.then_some(partition)
    }

    /// The partition that an app asks in when only this node will do.
    pub fn partition_towards(&self, app: AppId, node: engine::NodeId) -> usize {
        let partition = self.nodes[&node].partition;
        let account = &self.queues[self.apps[&app].leaf].accounts[partition];
        if account.maximum != Resource::ZERO { partition } else { 0 }
    }

    /// Returns `None` for an ask that is invalid.
    pub(super) fn change_ask(&mut self, id: AppId, change: &engine::Ask, effects: &mut Effects) -> Option<()> {
        let (key, app) = (AskKey::Containers(change.priority, change.request_id), &self.apps[&id]);
        let partition = self.partition_for(app.leaf, app.partition.as_ref(), change.partition.as_ref())?;
        let sets_size = match &change.want {
            Want::Counted { count, .. } => count.is_some_and(|count| count > 0),
            Want::Tasks { add, .. } => !add.is_empty(),
        };
        let size = if sets_size { self.size_of(app.leaf, change)? } else { Resource::ZERO };
        self.follow_cluster_size(effects);
        let app = self.app_mut(id);
        let mut ask = app.asks.get(&key).cloned().or_else(|| app.dormant.remove(&key)).unwrap_or(Ask::new(size, 0, 0));
        if sets_size {
            let is_restyled = matches!(ask.places, Places::Tasks { .. }) != matches!(change.want, Want::Tasks { .. });
            ask.rack.take_if(|_| change.gang.is_some() || is_restyled || ask.count == 0);
            ask.keeps_to_partition = change.gang.is_some() || ask.rack.is_some() || !change.borrows;
            (ask.size, ask.partition, ask.may_borrow) = (size, partition, partition == 0 && !ask.keeps_to_partition);
            (ask.requirements, ask.gang) = (change.requirements.clone(), change.gang);
        }
        ask.gang.take_if(|_| matches!(change.want, Want::Tasks { .. }) || ask.count == 0 && !sets_size);
        change_places(&mut ask, &change.want);
        if ask.gang.is_some() {
            ask.forget_rows();
        }
        self.put_ask(id, key, ask, effects);
        Some(())
    }

    /// Makes this the app's ask, and ends the reservations that it no longer allows.
    pub(super) fn put_ask(&mut self, id: AppId, key: AskKey, mut ask: Box<Ask>, effects: &mut Effects) {
        let mut kept = Vec::new();
        if let Some(old) = self.apps[&id].asks.get(&key) {
            let is_same = old.is_like(&ask);
            let is_allowed =
                |held: &ContainerId| is_same && self.allows(id, &ask, Locality::Any, self.reservations[held].node);
            kept = old.reservations.iter().copied().filter(is_allowed).take(ask.count as usize).collect();
            let dropped: Vec<_> = old.reservations.iter().copied().filter(|held| !kept.contains(held)).collect();
            dropped.into_iter().for_each(|reservation| self.drop_reservation(reservation, effects));
        }
        if let Some(partition) = self.gathering_of(id, key) {
            let mut nodes = self.partitions[partition].gathering.iter().flat_map(|own| &own.nodes);
            let stays = ask.count > 0 && self.apps[&id].asks[&key].is_like(&ask);
            if !stays || nodes.any(|node| self.apps[&id].bars(&self.nodes[node])) {
                self.drop_gathering(partition, effects);
            }
        }
        ask.reservations = kept;
        let (app, is_wanted) = (self.app_mut(id), ask.count > 0);
        let was_wanted = app.asks.remove(&key).is_some();
        if is_wanted {
            app.asks.insert(key, ask);
        } else if matches!(&ask.places, Places::Rows { rows, .. } if !rows.is_empty() || ask.has_empty_rows) {
            app.dormant.insert(key, ask);
        }
        if was_wanted != is_wanted {
            self.follow_demand(id, is_wanted);
        }
    }

    /// Follows a change to an app's blacklist.
    pub(super) fn review_asks(&mut self, id: AppId, effects: &mut Effects) {
        self.apps[&id].asks.clone().into_iter().for_each(|(key, ask)| self.put_ask(id, key, ask, effects));
    }

    pub(super) fn remove_ask(&mut self, id: AppId, key: AskKey, effects: &mut Effects) {
        self.put_ask(id, key, Ask::new(Resource::ZERO, 0, 0), effects);
    }

    /// After an app has gained an ask, or lost one.
    pub fn follow_demand(&mut self, id: AppId, has_gained: bool) {
        let app = &self.apps[&id];
        let user_has_started = self.queues[app.leaf].users[&app.user].activated_apps > 0;
        self.set_asking(id, !app.asks.is_empty() && (app.asking || (has_gained && user_has_started)));
    }

    pub fn set_asking(&mut self, id: AppId, asking: bool) {
        let was_asking = std::mem::replace(&mut self.app_mut(id).asking, asking);
        self.change_user(id, |user| user.asking_apps = user.asking_apps + u32::from(asking) - u32::from(was_asking));
        self.update_wanting(id);
    }

    pub fn update_wanting(&mut self, id: AppId) {
        let app = &self.apps[&id];
        let wanting = &mut self.queues[app.leaf].wanting;
        if app.activated && !app.asks.is_empty() {
            self.wanting += usize::from(wanting.insert(id));
        } else {
            self.wanting -= usize::from(wanting.remove(&id));
        }
    }
}

fn change_places(ask: &mut Ask, want: &Want) {
    match (want, &mut ask.places) {
        (Want::Counted { count: Some(0), .. }, _) => {
            ask.count = 0;
            ask.forget_rows();
        }
        (Want::Counted { count, relax_locality, rows: sent }, Places::Rows { relaxes, rows }) => {
            for row in sent {
                rows.remove(&row.location);
                ask.has_empty_rows |= row.count == 0;
                rows.extend((row.count > 0).then(|| (row.location.clone(), (row.count, row.relax_locality))));
            }
            if let Some(count) = count {
                (ask.count, *relaxes) = (*count, *relax_locality);
            }
        }
        (Want::Tasks { add, cancel, widest: sent }, Places::Tasks { widest, tasks }) => {
            ask.count -= cancel.iter().filter_map(|id| tasks.remove(id)).map(|(_, count)| count).sum::<u32>();
            add.iter().for_each(|task| tasks.entry(task.id()).or_insert_with(|| (task.clone(), 0)).1 += 1);
            (ask.count, *widest) = (ask.count + add.len() as u32, *sent);
        }
        (other_style, _) => {
            let no_tasks = Places::Tasks { widest: Locality::Any, tasks: HashMap::default() };
            let no_rows = Places::Rows { relaxes: true, rows: HashMap::default() };
            (ask.count, ask.places) = (0, if matches!(other_style, Want::Tasks { .. }) { no_tasks } else { no_rows });
            change_places(ask, other_style);
        }
    }
}
