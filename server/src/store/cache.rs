//! One byte budget for all that a server remembers of the database.

use std::any::Any;
use std::sync::Mutex;

use hashlink::LinkedHashMap;

use super::{Generation, ServiceId, lock};

/// An entry can be behind the database but never wrong: ids are used again only after a restore or a
/// failover, which clears the cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Key {
    Dictionary(ServiceId, Generation),
    Interner(ServiceId, Generation),
    LateNames(ServiceId, Generation),
    Catalog(ServiceId),
    /// These two go by a hash of the service's name.
    RunningBuilds(u128),
    EarlierBuildsRecorded(u128),
}

pub struct Cache {
    budget_bytes: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Least recently used first.
    entries: LinkedHashMap<Key, (usize, Box<dyn Any + Send>)>,
    bytes: usize,
}

impl Cache {
    pub fn new(budget_bytes: usize) -> Self {
        Self { budget_bytes, state: Mutex::default() }
    }

    pub fn get<T: Clone + 'static>(&self, key: Key) -> Option<T> {
        lock(&self.state).entries.to_back(&key)?.1.downcast_ref().cloned()
    }

    pub fn take<T: 'static>(&self, key: Key) -> Option<T> {
        let mut state = lock(&self.state);
        let (bytes, value) = state.entries.remove(&key)?;
        state.bytes -= bytes;
        value.downcast().ok().map(|value| *value)
    }

    pub fn put<T: Send + 'static>(&self, key: Key, bytes: usize, value: T) {
        // No upload or query of a service goes without its catalog, so one that outgrows its half is kept anyway.
        let bytes = if matches!(key, Key::Catalog(_)) { bytes.min(self.budget_bytes / 2 + 1) } else { bytes };
        if bytes > self.budget_bytes {
            // It would push out all others, and then itself.
            return drop(self.take::<T>(key));
        }
        // Declared before the guard, so that they are freed after the lock is released.
        let mut evicted = Vec::new();
        let mut state = lock(&self.state);
        state.bytes += bytes;
        let mut victim = state.entries.insert(key, (bytes, Box::new(value)));
        loop {
            if let Some((bytes, value)) = victim {
                state.bytes -= bytes;
                evicted.push(value);
            }
            if state.bytes <= self.budget_bytes {
                return;
            }
            victim = state.entries.pop_front().map(|(_, entry)| entry);
        }
    }

    pub fn clear(&self) {
        let _entries = std::mem::take(&mut *lock(&self.state));
    }

    pub fn bytes(&self) -> usize {
        lock(&self.state).bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_recently_used_entry_makes_room() {
        let cache = Cache::new(100);
        let key = |id| Key::Catalog(ServiceId(id));
        cache.put(key(1), 40, 'a');
        cache.put(key(2), 40, 'b');
        assert_eq!(cache.get(key(1)), Some('a'));
        cache.put(key(3), 40, 'c');
        assert_eq!([1, 2, 3].map(|id| cache.get(key(id))), [Some('a'), None, Some('c')]);
        assert_eq!(cache.bytes(), 80);
    }

    #[test]
    fn an_entry_beyond_the_budget_leaves_the_others() {
        let cache = Cache::new(100);
        let dictionary = |id| Key::Dictionary(ServiceId(id), Generation(1));
        let keys = [dictionary(1), dictionary(2), Key::Catalog(ServiceId(3))];
        keys.into_iter().zip([40, 500, 500]).for_each(|(key, bytes)| cache.put(key, bytes, bytes));
        assert_eq!(keys.map(|key| cache.get::<usize>(key)), [Some(40), None, Some(500)]);
    }
}
