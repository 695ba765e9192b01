//! Partitions: their accounts, and which of them an ask is for.

use std::sync::Arc;

use super::Ledger;
use super::gathering::Gathering;
use crate::rules::{Usage, Vector};
use crate::snapshot::{DEFAULT_PARTITION, SEVERAL_PARTITIONS};
use crate::{ClusterSize, Name, Queue, Refusal};

const MAX_PARTITIONS: u8 = 250;
const MAX_NAME_BYTES: usize = 255;

pub struct Partition<const N: usize> {
    pub usage: Usage<N>,
    /// If it is not exclusive: the same use, under the limits that borrowers have.
    pub lent: Option<Box<Usage<N>>>,
    /// Its nodes' capacities together. The accounts follow it only at certain points.
    pub capacity: Vector<N>,
    /// The part of its use that is reservations, and its gathering.
    pub reserved: Vector<N>,
    pub gathering: Option<Gathering<N>>,
}

impl<const N: usize> Partition<N> {
    #[inline(always)]
    pub fn charge(&mut self, user: u32, amount: Vector<N>) {
        self.usage.charge(user, amount);
        if let Some(lent) = &mut self.lent {
            charge_lent(lent, user, amount);
        }
    }

    pub fn accounts(&mut self) -> impl Iterator<Item = &mut Usage<N>> {
        std::iter::once(&mut self.usage).chain(self.lent.as_deref_mut())
    }
}

#[inline(never)]
fn charge_lent<const N: usize>(lent: &mut Usage<N>, user: u32, amount: Vector<N>) {
    lent.charge(user, amount);
}

impl<const N: usize> Ledger<N> {
    pub(super) fn add_partition(&mut self, name: Name, exclusive: bool) -> Result<(), Refusal> {
        let is_valid = name.starts_with(|first: char| first.is_ascii_alphanumeric())
            && name.len() <= MAX_NAME_BYTES
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        match self.find_partition(&name) {
            Err(Refusal::PartitionsOff) => Err(Refusal::PartitionsOff),
            _ if !is_valid => Err(Refusal::InvalidPartitionName),
            Ok(known) if self.partitions[known as usize].lent.is_none() == exclusive => Ok(()),
            Ok(_) => Err(Refusal::DuplicatePartition),
            Err(_) if self.partitions.len() > MAX_PARTITIONS.into() => Err(Refusal::TooManyPartitions(MAX_PARTITIONS)),
            Err(_) => {
                self.open_partition(name, !exclusive);
                Ok(())
            }
        }
    }

    pub(super) fn open_partition(&mut self, name: Name, lends: bool) {
        let accounts = |lent| {
            let mut usage = Usage::new(Arc::clone(&self.tree), name.clone(), lent);
            for (user, account) in (0..).zip(self.partitions.first().iter().flat_map(|default| &default.usage.users)) {
                usage.open_user(user, account.leaf, account.weight);
                usage.set_asking_apps(user, account.asking_apps);
            }
            usage
        };
        let (usage, lent) = (accounts(false), lends.then(|| Box::new(accounts(true))));
        self.partitions.push(Partition {
            usage,
            lent,
            capacity: Vector::ZERO,
            reserved: Vector::ZERO,
            gathering: None,
        });
        self.cluster.resized = true;
        self.republish_demand();
    }

    pub(super) fn find_partition(&self, name: &str) -> Result<u8, Refusal> {
        if name.is_empty() {
            return Ok(DEFAULT_PARTITION);
        }
        let found = self.partitions.iter().position(|partition| partition.usage.partition == name);
        let missing = if self.config.partitions.enabled { Refusal::UnknownPartition } else { Refusal::PartitionsOff };
        found.map(|index| index as u8).ok_or(missing)
    }

    pub(super) fn partition_name(&self, partition: u8) -> &str {
        &self.partitions[partition as usize].usage.partition
    }

    /// The partition of an ask that names `asked`, from an app submitted to `of_app`.
    pub(super) fn partition_for(&self, queue: &Queue, of_app: Option<u8>, asked: Option<&str>) -> Result<u8, Refusal> {
        let of_app = of_app.map(|partition| self.partition_name(partition));
        let is_enforced = |name: Option<&str>| name.is_some_and(|name| self.config.partitions.enforced.contains(name));
        let named = if is_enforced(of_app) || is_enforced(asked) { of_app } else { asked.or(of_app) };
        let name = named.unwrap_or(&queue.default_partition);
        let partition = self.find_partition(name)?;
        if queue.access.includes(name) { Ok(partition) } else { Err(Refusal::PartitionNotAccessible) }
    }

    /// The partition that a leaf must ask in to get room on this node: the node's own, or else by borrowing.
    pub(super) fn partition_towards(&self, leaf: u32, node: u32) -> u8 {
        let partition = self.nodes[node].partition;
        let has_a_share = self.partitions[partition as usize].usage.queues[leaf as usize].maximum != Vector::ZERO;
        if has_a_share { partition } else { DEFAULT_PARTITION }
    }

    /// The partitions that an app has asked in.
    pub(super) fn partitions_of(&self, app: u32) -> impl Iterator<Item = u8> {
        let record = &self.apps[app];
        let sole = Some(record.row.partition).filter(|&partition| partition != SEVERAL_PARTITIONS);
        record.extras.iter().flat_map(|extras| &extras.partitions).copied().chain(sole)
    }

    pub(super) fn cluster_size(&self) -> ClusterSize {
        let total =
            |partition: &Partition<N>| (partition.usage.partition.clone(), self.measure.amounts(partition.capacity));
        ClusterSize(self.partitions.iter().map(total).collect())
    }

    /// The accounts of the default partition. What does not depend on the partition is read from these.
    pub(super) fn usage(&self) -> &Usage<N> {
        &self.partitions[DEFAULT_PARTITION as usize].usage
    }

    pub(super) fn all_accounts(&mut self) -> impl Iterator<Item = &mut Usage<N>> {
        self.partitions.iter_mut().flat_map(Partition::accounts)
    }
}
