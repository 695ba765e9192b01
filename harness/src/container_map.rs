//! A map by container id that keeps neighbours near in memory.
//!
//! The lowest 28 bits of the engine's live ids are distinct and dense, so they index a vector. A hash table of a million
//! containers would miss the cache for each. Any other id goes to one all the same, so no answer rests on that layout.

use foldhash::HashMap;
use heddle_engine::ContainerId;

/// How far past its end the vector grows for one id.
const REACH: usize = 1 << 16;

pub struct ContainerMap<V> {
    near: Vec<Option<(ContainerId, V)>>,
    far: HashMap<ContainerId, V>,
}

impl<V> Default for ContainerMap<V> {
    fn default() -> Self {
        Self { near: Vec::new(), far: HashMap::default() }
    }
}

pub fn slot(id: ContainerId) -> usize {
    id.0 as usize % (1 << 28)
}

impl<V> ContainerMap<V> {
    #[inline]
    pub fn get(&self, id: &ContainerId) -> Option<&V> {
        match self.near.get(slot(*id)) {
            Some(Some((own, value))) if own == id => Some(value),
            _ => self.far.get(id),
        }
    }

    #[inline]
    pub fn contains_key(&self, id: &ContainerId) -> bool {
        self.get(id).is_some()
    }

    #[inline]
    pub fn insert(&mut self, id: ContainerId, value: V) {
        if (self.near.len()..self.near.len() + REACH).contains(&slot(id)) {
            self.near.resize_with(slot(id) + 1, || None);
        }
        match self.near.get_mut(slot(id)) {
            Some(entry) if entry.as_ref().is_none_or(|(own, _)| *own == id) && !self.far.contains_key(&id) => {
                *entry = Some((id, value));
            }
            _ => _ = self.far.insert(id, value),
        }
    }

    #[inline]
    pub fn remove(&mut self, id: &ContainerId) -> Option<V> {
        let near = self.near.get_mut(slot(*id)).and_then(|entry| entry.take_if(|(own, _)| own == id));
        near.map(|(_, value)| value).or_else(|| self.far.remove(id))
    }
}

impl<V> std::ops::Index<&ContainerId> for ContainerMap<V> {
    type Output = V;

    fn index(&self, id: &ContainerId) -> &V {
        self.get(id).expect("the container is live")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_answers_as_a_hash_table_does_for_any_ids() {
        let (mut random, mut map, mut plain) =
            (fastrand::Rng::with_seed(1), ContainerMap::default(), HashMap::default());
        for value in 0..20_000 {
            let id = ContainerId(random.u64(..3) << 32 | random.u64(..4) << (8 * random.u32(..4)));
            match random.bool() {
                true => _ = (map.insert(id, value), plain.insert(id, value)),
                false => assert_eq!(map.remove(&id), plain.remove(&id)),
            }
            assert_eq!(map.get(&id), plain.get(&id));
        }
    }
}
