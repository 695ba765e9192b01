//! What [`Command::Inspect`](crate::Command::Inspect) reports.

use foldhash::{HashMap, HashSet};

use super::Ledger;
use crate::rules::{Loan, Vector};
use crate::{AppStatus, Status};

impl<const N: usize> Ledger<N> {
    pub(super) fn status(&mut self) -> Status {
        self.absorb_cluster_change();
        let apps = self.apps_by_arrival();
        let (free, stranded) = self.free_and_stranded(&apps);
        Status {
            apps: apps.into_iter().map(|app| self.app_status(app)).collect(),
            free: self.measure.amounts(free),
            stranded: self.measure.amounts(stranded),
        }
    }

    fn app_status(&self, app: u32) -> AppStatus {
        let (record, asks) = (&self.apps[app], || self.asks_of(app).map(|ask| &self.asks[ask].row));
        let session = record.extras.as_ref().and_then(|extras| extras.session.as_ref());
        AppStatus {
            id: record.id,
            queue: self.queue_of(app).path.clone(),
            priority: record.row.priority,
            running: record.row.activated && !record.awaits_master(),
            pending: asks().map(|ask| u64::from(ask.count)).sum(),
            reserved: asks().map(|ask| u64::from(ask.reserved)).sum(),
            progress: session.map_or(0.0, |session| session.progress),
        }
    }

    fn free_and_stranded(&self, apps: &[u32]) -> (Vector<N>, Vector<N>) {
        let mut wanted = vec![HashSet::default(); self.partitions.len()];
        let mut would_borrow = HashSet::default();
        for ask in apps.iter().filter(|&&app| self.apps[app].row.activated).flat_map(|&app| self.asks_of(app)) {
            let ask = &self.asks[ask];
            wanted[ask.row.partition as usize].insert(ask.size);
            would_borrow.extend((ask.row.patience.loan != Loan::Never).then_some(ask.size));
        }
        for (wanted, _) in wanted.iter_mut().zip(&self.partitions).filter(|(_, partition)| partition.lent.is_some()) {
            wanted.extend(&would_borrow);
        }
        // Many nodes have the same hole.
        let (mut free, mut stranded, mut verdicts) = (Vector::ZERO, Vector::ZERO, HashMap::default());
        for node in (0..self.nodes.slots()).map(|node| &self.nodes[node]).filter(|node| node.schedulable) {
            let (room, wanted) = (node.free.each_max(Vector::ZERO), &wanted[node.partition as usize]);
            let fits_none = || !wanted.is_empty() && !wanted.iter().any(|size| size.fits(node.free));
            free += room;
            if *verdicts.entry((node.partition, node.free)).or_insert_with(fits_none) {
                stranded += room;
            }
        }
        (free, stranded)
    }
}
