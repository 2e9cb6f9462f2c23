//! One byte budget for all that a server remembers of the database.

use std::any::Any;
use std::sync::Mutex;

use hashlink::LinkedHashMap;

use super::{Generation, ServiceId, lock};

/// Ids are never used again, so an entry can be behind the database but never wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Key {
    Dictionary(ServiceId, Generation),
    Interner(ServiceId, Generation),
    Catalog(ServiceId),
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
}
