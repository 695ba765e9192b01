//! What an [`Ask`] means: its validation, its rounding, and how it changes the ask that is there.

use super::Ledger;
use super::ask_list::AskName;
use crate::places::{CountedRow, Places};
use crate::rules::Vector;
use crate::{AppId, Ask, Locality, Preference, Queue, Refusal, Resource, Task, TaskId, Want};

/// All that an ask wants.
pub struct Demand<const N: usize> {
    pub size: Vector<N>,
    pub partition: u8,
    pub count: u32,
    pub places: Option<Box<Places>>,
}

/// A valid ask's rounded size, and its partition.
pub type Checked<const N: usize> = (Vector<N>, u8);

impl<const N: usize> Ledger<N> {
    pub(super) fn ask(&mut self, id: AppId, ask: &Ask) -> Result<(), Refusal> {
        let app = self.asking_app_slot(id)?;
        let checked = self.check_ask(app, ask)?;
        self.change_ask(app, ask, checked);
        Ok(())
    }

    pub(super) fn check_ask(&self, app: u32, ask: &Ask) -> Result<Checked<N>, Refusal> {
        let leaf = self.queue_of(app);
        let only_lowers = match &ask.want {
            Want::Counted { rows, .. } if rows.iter().any(|row| row.location == "*") => {
                return Err(Refusal::AnywhereAsName);
            }
            Want::Counted { count, rows, .. } => count.unwrap_or(0) == 0 && rows.iter().all(|row| row.count == 0),
            Want::Tasks { add, .. } => add.is_empty(),
        };
        let size = match only_lowers {
            // An ask that no node could hold any more must still be cancellable.
            true => self.check_size(&ask.size, &leaf.maximum_allocation).map(|()| Vector::ZERO)?,
            false => self.normalise(leaf, &ask.size, None)?,
        };
        Ok((size, self.partition_for(leaf, self.apps[app].partition, ask.partition.as_deref())?))
    }

    /// Checks a size against the leaf's maximum allocation and rounds it. Rounding stops at `cap`, or else at the
    /// cluster's maximum allocation; it stops at the largest node either way.
    pub(super) fn normalise(
        &self,
        leaf: &Queue,
        asked: &Resource,
        cap: Option<Resource>,
    ) -> Result<Vector<N>, Refusal> {
        let on_a_node = |maximum: &Resource| Resource::from_fn(|i| maximum[i].min(self.cluster.largest(i)));
        self.check_size(asked, &on_a_node(&leaf.maximum_allocation))?;
        let cap = on_a_node(&cap.unwrap_or(self.config.maximum_allocation));
        Ok(self.measure.normalise(self.measure.project(asked), self.measure.project(&cap)))
    }

    fn check_size(&self, asked: &Resource, maximum: &Resource) -> Result<(), Refusal> {
        let allowed = |i: usize| if i < self.config.resource_types() { maximum[i] } else { 0 };
        match (0..Resource::MAX_TYPES).find(|&i| !(0..=allowed(i)).contains(&asked[i])) {
            Some(i) => Err(Refusal::InvalidSize { resource: i as u8, asked: asked[i], maximum: allowed(i) }),
            None => Ok(()),
        }
    }

    pub(super) fn size_index(&mut self, size: Vector<N>) -> u32 {
        *self.size_indices.entry(size).or_insert_with(|| {
            self.outbox.new_sizes.push(self.measure.granted(size));
            self.sizes.push(size);
            self.sizes.len() as u32 - 1
        })
    }

    pub(super) fn change_ask(&mut self, app: u32, ask: &Ask, checked: Checked<N>) {
        // Whether the ask makes its user active depends on what a new node has let start.
        self.absorb_cluster_change();
        let name = AskName::new(ask.priority, ask.request_id);
        let mut demand = self.take_demand(app, name, matches!(ask.want, Want::Tasks { .. }), checked);
        match &ask.want {
            Want::Counted { count: Some(0), .. } => (demand.count, demand.places) = (0, None),
            &Want::Counted { count, relax_locality, ref rows } => {
                if let Some(count) = count {
                    (demand.size, demand.partition, demand.count) = (checked.0, checked.1, count);
                }
                self.change_rows(&mut demand.places, count.map(|_| relax_locality), rows);
            }
            Want::Tasks { add, cancel, widest } => {
                if !add.is_empty() {
                    (demand.size, demand.partition) = checked;
                }
                self.change_tasks(&mut demand, add, cancel, *widest);
            }
        }
        self.put_ask(app, name, demand);
    }

    /// What the app wants under this name and in this style, taken out to be changed and then put back.
    pub(super) fn take_demand(&mut self, app: u32, name: AskName, per_task: bool, new: Checked<N>) -> Demand<N> {
        let blank = Demand { size: new.0, partition: new.1, count: 0, places: None };
        let (known, places) = match self.find_ask(app, name) {
            Some(ask) => {
                let (size, row) = (self.asks[ask].size, self.asks[ask].row);
                (Demand { size, partition: row.partition, count: row.count, places: None }, self.set_places(ask, None))
            }
            None => (Demand { places: None, ..blank }, self.dormant_rows.remove(&(app, name))),
        };
        let is_same_style = places.as_ref().is_some_and(|places| places.table.per_task) == per_task;
        if is_same_style { Demand { places, ..known } } else { blank }
    }

    fn change_rows(&mut self, places: &mut Option<Box<Places>>, relax_locality: Option<bool>, rows: &[Preference]) {
        if places.is_none() && rows.is_empty() && relax_locality != Some(false) {
            return;
        }
        let places = places.get_or_insert_with(|| Box::new(Places::new(false)));
        let counted =
            |row: &Preference| CountedRow::new(self.locations.intern(&row.location), row.count, row.relax_locality);
        self.row_scratch.rows.extend(rows.iter().map(counted));
        places.set_rows(&mut self.row_scratch, &self.topology);
        if let Some(relax_locality) = relax_locality {
            places.table.widest = if relax_locality { Locality::Any } else { Locality::Rack };
        }
    }

    fn change_tasks(&mut self, demand: &mut Demand<N>, add: &[Task], cancel: &[TaskId], widest: Locality) {
        let places = demand.places.get_or_insert_with(|| Box::new(Places::new(true)));
        places.table.widest = widest;
        demand.count -= places.cancel_tasks(cancel);
        if !add.is_empty() {
            places.expect_tasks(demand.count, add.len(), add.iter().map(|task| task.nodes().len().max(1)).sum());
        }
        for task in add {
            places.add_task(task.id(), task.nodes().iter().map(|node| self.locations.intern(node)));
        }
        demand.count += add.len() as u32;
    }

    /// Makes this the app's ask of this name. Returns its slot, if it wants anything.
    pub(super) fn put_ask(&mut self, app: u32, name: AskName, mut demand: Demand<N>) -> Option<u32> {
        demand.places.take_if(|places| places.says_nothing());
        if let Some(places) = demand.places.as_mut().filter(|places| !places.table.per_task) {
            self.narrow(places);
        }
        let is_same = |ask: u32| (self.asks[ask].size, self.asks[ask].row.partition) == (demand.size, demand.partition);
        match self.find_ask(app, name) {
            known if demand.count == 0 => {
                known.map(|ask| self.remove_ask(ask));
                self.keep_dormant(app, name, demand.places);
                None
            }
            Some(ask) if is_same(ask) => {
                self.set_count(ask, demand.count);
                self.set_places(ask, demand.places);
                self.review_reservations(ask);
                Some(ask)
            }
            Some(ask) => {
                self.unlink_ask(ask);
                Some(self.insert_ask(app, name, demand))
            }
            None => {
                // As in Hadoop, only a new ask makes a user active, and only a user with an activated app.
                if self.users[self.apps[app].row.user].activated_apps > 0 {
                    self.set_asking(app, true);
                }
                Some(self.insert_ask(app, name, demand))
            }
        }
    }

    /// Spares a strict ask the wait for its racks if no rack's row relaxes.
    fn narrow(&self, places: &mut Places) {
        if places.table.widest != Locality::Any {
            let opens_a_rack = |row: CountedRow| row.relaxes() && self.topology.node_at(row.location()).is_none();
            places.table.widest = if places.rows().any(opens_a_rack) { Locality::Rack } else { Locality::Node };
        }
    }

    /// Keeps the rows of an ask that wants nothing now, since a later `*` row brings them back.
    pub(super) fn keep_dormant(&mut self, app: u32, name: AskName, places: Option<Box<Places>>) {
        if let Some(places) = places.filter(|places| !places.table.per_task && places.table.named > 0) {
            self.dormant_rows.insert((app, name), places);
        }
    }
}
