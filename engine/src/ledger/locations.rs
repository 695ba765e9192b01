//! The names of nodes and racks, as small integers.
//!
//! Asks may name nodes that never come, so names that nothing refers to are swept out whenever the table has doubled.

use foldhash::HashMap;

use super::Ledger;
use crate::Name;

/// No sweep is worth its walk for fewer new names than this.
const SWEEP_SLACK: usize = 1 << 16;

#[derive(Default)]
pub struct Locations {
    by_name: HashMap<Name, u32>,
    /// The number of ids ever used.
    ids: u32,
    free: Vec<u32>,
    kept_by_last_sweep: usize,
}

impl Locations {
    #[inline(always)]
    pub fn get(&self, name: &Name) -> Option<u32> {
        self.by_name.get(name).copied()
    }

    #[inline(always)]
    pub fn intern(&mut self, name: &Name) -> u32 {
        self.get(name).unwrap_or_else(|| self.add(name))
    }

    #[cold]
    fn add(&mut self, name: &Name) -> u32 {
        let id = self.anonymous();
        self.by_name.insert(name.clone(), id);
        id
    }

    /// A location that no name leads to.
    pub fn anonymous(&mut self) -> u32 {
        self.free.pop().unwrap_or_else(|| {
            self.ids += 1;
            self.ids - 1
        })
    }

    fn in_use(&self) -> usize {
        self.ids as usize - self.free.len()
    }
}

impl<const N: usize> Ledger<N> {
    pub(super) fn forget_unused_locations(&mut self) {
        if self.locations.in_use() <= 2 * self.locations.kept_by_last_sweep + SWEEP_SLACK {
            return;
        }
        let mut used = vec![false; self.locations.ids as usize];
        let mut keep = |location: u32| used[location as usize] = true;
        let sites = self.topology.sites.iter().filter(|site| site.present);
        sites.flat_map(|site| [site.address.host, site.address.rack]).for_each(&mut keep);
        let extras = || self.app_slots.values().filter_map(|&app| self.apps[app].extras.as_deref());
        extras().flat_map(|extras| extras.blacklist.0.iter().copied()).for_each(&mut keep);
        let of_asks = (0..self.asks.slots()).filter_map(|ask| self.asks[ask].places.as_deref());
        let receipts = extras().filter_map(|extras| extras.session.as_ref()).flat_map(|session| session.receipts());
        for places in of_asks.chain(self.dormant_rows.values().map(|places| &**places)).chain(receipts) {
            places.visit_locations(&mut keep);
        }
        (0..self.asks.slots()).filter_map(|ask| self.asks[ask].needs.as_ref()?.rack).for_each(&mut keep);
        let locations = &mut self.locations;
        locations.by_name.retain(|_, &mut id| used[id as usize]);
        locations.free = (0..locations.ids).filter(|&id| !used[id as usize]).collect();
        locations.kept_by_last_sweep = locations.in_use();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::*;

    #[test]
    fn names_that_nothing_refers_to_are_forgotten_and_the_others_stay() {
        let config = Config::new([QueueConfig::new("a", Capacity::Percent(100.0))]);
        let mut ledger = Ledger::<2>::new(Arc::new(config.resolve().unwrap()));
        let ask = |id, rows| Command::Ask(AppId(1), Ask::preferring(Resource::new(1, 1), 1, rows).request_id(id));
        let first = vec![Command::Submit(App::new(AppId(1), "a", "u")), ask(0, vec![Preference::new("kept", 1)])];
        ledger.execute(Ticket(0), first);
        let kept = ledger.locations.get(&"kept".into());
        for round in 0..40 {
            let rows = (0..10_000).map(|n| Preference::new(format!("{round}-{n}"), 1)).collect();
            let cancel = Command::Ask(AppId(1), Ask::new(Resource::ZERO, 0).request_id(1));
            ledger.execute(Ticket(0), vec![ask(1, rows), cancel]);
        }
        assert!(ledger.locations.ids < 2 * SWEEP_SLACK as u32);
        assert!(kept.is_some() && ledger.locations.get(&"kept".into()) == kept);
    }
}
