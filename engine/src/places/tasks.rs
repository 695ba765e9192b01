//! Tasks. In the table each is its id and then its hosts, the last of which is marked: 16 bytes for three hosts.
//!
//! `left` has a bit for each word of the table, set where a waiting task starts. Placing a task clears that one bit,
//! and so retires all its preferences.

use std::sync::Arc;

use foldhash::HashSet;

use super::{Address, Claim, Places, Topology};
use crate::{Locality, TaskId};

const LAST: u32 = 1 << 31;
/// Stands for the hosts of a task that has none.
const NO_HOST: u32 = LAST - 1;

impl Places {
    /// Makes room for `tasks` more that name `hosts` in all, beside the `waiting` ones.
    pub fn expect_tasks(&mut self, waiting: u32, tasks: usize, hosts: usize) {
        let in_use = 2 * waiting as usize + self.table.named as usize;
        if self.table.words.len() > 2 * in_use {
            let mut compact = Self::new(true);
            compact.copy_tasks(self);
            (self.table.words, self.left) = (compact.table.words, compact.left);
        }
        Arc::make_mut(&mut self.table.words).reserve(tasks + hosts);
    }

    pub fn add_task(&mut self, id: TaskId, hosts: impl Iterator<Item = u32>) {
        let words = Arc::make_mut(&mut self.table.words);
        let start = words.len();
        words.push(id.0);
        words.extend(hosts);
        self.table.named += (words.len() - start - 1) as u32;
        if words.len() == start + 1 {
            words.push(NO_HOST);
        }
        let last = words.len() - 1;
        words[last] |= LAST;
        self.left.resize(start / 32 + 1, 0);
        self.left[start / 32] |= 1 << (start % 32);
    }

    pub(super) fn copy_tasks(&mut self, other: &Self) {
        other.waiting_tasks(0).for_each(|task| self.add_task(other.task_id(task), other.hosts_of(task)));
    }

    /// Returns how many waiting tasks had these ids.
    pub fn cancel_tasks(&mut self, ids: &[TaskId]) -> u32 {
        if ids.is_empty() {
            return 0;
        }
        let ids: HashSet<TaskId> = ids.iter().copied().collect();
        let doomed: Vec<u32> = self.waiting_tasks(0).filter(|&task| ids.contains(&self.task_id(task))).collect();
        doomed.iter().for_each(|&task| _ = self.retire_task(task));
        doomed.len() as u32
    }

    #[inline]
    pub(super) fn retire_task(&mut self, task: u32) -> TaskId {
        self.left[task as usize / 32] &= !(1 << (task % 32));
        self.table.named -= self.hosts_of(task).count() as u32;
        self.task_id(task)
    }

    #[inline]
    pub(super) fn task_id(&self, task: u32) -> TaskId {
        TaskId(self.table.words[task as usize])
    }

    #[inline]
    pub(super) fn hosts_of(&self, task: u32) -> impl Iterator<Item = u32> {
        let mut ended = false;
        let own = move |&&word: &&u32| !std::mem::replace(&mut ended, word & LAST != 0);
        let words = self.table.words[task as usize + 1..].iter().take_while(own);
        words.map(|word| word & !LAST).filter(|&host| host != NO_HOST)
    }

    /// The position of the first waiting task at or after `from`.
    #[inline]
    pub fn next_task(&self, from: u32) -> Option<u32> {
        let mut index = from as usize / 32;
        let mut bits = self.left.get(index)? & u32::MAX << (from % 32);
        while bits == 0 {
            index += 1;
            bits = *self.left.get(index)?;
        }
        Some(index as u32 * 32 + bits.trailing_zeros())
    }

    pub(super) fn waiting_tasks(&self, from: u32) -> impl Iterator<Item = u32> {
        std::iter::successors(self.next_task(from), |&task| self.next_task(task + 1))
    }

    #[inline]
    pub(super) fn task_permits<const N: usize>(&self, claim: Claim, address: Address, topology: &Topology<N>) -> bool {
        let Claim { locality, entry: task, .. } = claim;
        let is_waiting = self.left.get(task as usize / 32).is_some_and(|bits| bits >> (task % 32) & 1 == 1);
        is_waiting
            && locality <= self.table.widest
            && match locality {
                Locality::Node => self.hosts_of(task).any(|host| host == address.host),
                Locality::Rack => self.hosts_of(task).any(|host| topology.rack_of(host) == Some(address.rack)),
                Locality::Any => true,
            }
    }

    #[inline]
    pub(super) fn search_tasks<T>(&self, cursor: &mut u32, mut accept: impl FnMut(u32, u32) -> Option<T>) -> Option<T> {
        while let Some(task) = self.next_task(*cursor) {
            *cursor = task;
            if let Some(found) = self.hosts_of(task).find_map(|host| accept(host, task)) {
                return Some(found);
            }
            *cursor += 1;
        }
        None
    }
}
