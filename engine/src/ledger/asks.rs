//! What an [`Ask`] means: its validation, its rounding, and how it changes the ask that is there.

use std::sync::Arc;

use super::Ledger;
use super::ask_list::AskName;
use crate::places::{CountedRow, Needs, Places};
use crate::rules::Vector;
use crate::{AppId, Ask, Gang, Locality, Preference, Queue, Refusal, Resource, Task, TaskId, Want};

/// All that an ask wants.
pub struct Demand<const N: usize> {
    pub size: Vector<N>,
    pub partition: u8,
    pub count: u32,
    pub places: Option<Box<Places>>,
    pub needs: Option<Arc<Needs>>,
}

impl<const N: usize> Demand<N> {
    /// One container, on any node.
    pub fn one(size: Vector<N>, partition: u8) -> Self {
        Self { size, partition, count: 1, places: None, needs: None }
    }
}

fn is_valid_gang(gang: Gang, want: &Want) -> bool {
    match want {
        // It cancels the ask.
        Want::Counted { count: Some(0), .. } => true,
        Want::Counted { count: Some(count), relax_locality: true, rows } => {
            rows.is_empty() && (1..=Gang::MAX_MEMBERS.min(*count)).contains(&gang.minimum)
        }
        _ => false,
    }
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
        let (leaf, name) = (self.queue_of(app), AskName::new(ask.priority, ask.request_id));
        let is_gang = || self.find_ask(app, name).is_some_and(|known| self.gang_of(known).is_some());
        let adds_rows_to_gang = matches!(ask.want, Want::Counted { count: None, .. }) && is_gang();
        if adds_rows_to_gang || ask.gang.is_some_and(|gang| !is_valid_gang(gang, &ask.want)) {
            return Err(Refusal::InvalidGang);
        }
        let only_lowers = match &ask.want {
            Want::Counted { rows, .. } if rows.iter().any(|row| row.location == "*") => {
                return Err(Refusal::AnywhereAsName);
            }
            Want::Counted { count, rows, .. } => count.unwrap_or(0) == 0 && rows.iter().all(|row| row.count == 0),
            Want::Tasks { add, .. } => add.is_empty(),
        };
        let size = match only_lowers {
            _ if ask.is_exact => self.exact_size(&ask.size, only_lowers)?,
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
        Ok(self.round_up(asked, &on_a_node(&cap.unwrap_or(self.config.maximum_allocation))))
    }

    fn exact_size(&self, asked: &Resource, may_be_empty: bool) -> Result<Vector<N>, Refusal> {
        self.check_size(asked, &Resource::from_fn(|_| Resource::MAX_AMOUNT))?;
        Some(self.measure.project(asked)).filter(|&size| may_be_empty || size != Vector::ZERO).ok_or(Refusal::EmptySize)
    }

    pub(super) fn round_up(&self, size: &Resource, cap: &Resource) -> Vector<N> {
        let cap = self.measure.project(cap).each_min(Vector([Resource::MAX_AMOUNT; N]));
        self.measure.normalise(self.measure.project(size), cap)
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
        // The containers that follow a gang keep to its rack, however often their count is sent again.
        let rack = demand.needs.as_ref().and_then(|needs| needs.rack).filter(|_| ask.gang.is_none());
        let keeps_to_partition = ask.gang.is_some() || rack.is_some() || !ask.borrows;
        let needs =
            || Needs { attributes: ask.requirements.clone(), gang: ask.gang, rack, keeps_to_partition }.shared();
        match &ask.want {
            Want::Counted { count: Some(0), .. } => (demand.count, demand.places) = (0, None),
            &Want::Counted { count, relax_locality, ref rows } => {
                if let Some(count) = count {
                    (demand.size, demand.partition, demand.count) = (checked.0, checked.1, count);
                    demand.needs = needs();
                }
                self.change_rows(&mut demand.places, count.map(|_| relax_locality), rows);
            }
            Want::Tasks { add, cancel, widest } => {
                if !add.is_empty() {
                    ((demand.size, demand.partition), demand.needs) = (checked, needs());
                }
                self.change_tasks(&mut demand, add, cancel, *widest);
            }
        }
        self.put_ask(app, name, demand);
    }

    /// What the app wants under this name and in this style, taken out to be changed and then put back.
    pub(super) fn take_demand(&mut self, app: u32, name: AskName, per_task: bool, new: Checked<N>) -> Demand<N> {
        let blank = || Demand { count: 0, ..Demand::one(new.0, new.1) };
        let (known, places) = match self.find_ask(app, name) {
            Some(ask) => {
                let (size, row, needs) = (self.asks[ask].size, self.asks[ask].row, self.asks[ask].needs.clone());
                (Demand { count: row.count, needs, ..Demand::one(size, row.partition) }, self.set_places(ask, None))
            }
            None => (blank(), self.dormant_rows.remove(&(app, name))),
        };
        let is_same_style = places.as_ref().is_some_and(|places| places.table.per_task) == per_task;
        if is_same_style { Demand { places, ..known } } else { blank() }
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
        let is_gang = demand.count > 0 && demand.needs.as_ref().is_some_and(|needs| needs.gang.is_some());
        demand.places.take_if(|places| is_gang || places.says_nothing());
        if let Some(places) = demand.places.as_mut().filter(|places| !places.table.per_task) {
            self.narrow(places);
        }
        let is_same = |ask: u32| {
            let known = &self.asks[ask];
            (known.size, known.row.partition, &known.needs) == (demand.size, demand.partition, &demand.needs)
        };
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
