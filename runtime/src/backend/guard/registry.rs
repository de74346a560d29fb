//! A list of things that it does not keep alive.

use std::sync::{Arc, Weak};

pub(super) struct Registry<T>(Vec<Weak<T>>);

impl<T> Registry<T> {
    pub fn new() -> Self {
        Self(Vec::with_capacity(16))
    }

    pub fn add(&mut self, new: &Arc<T>) {
        if self.0.len() == self.0.capacity() {
            self.prune();
            self.0.reserve(self.0.len());
        }
        self.0.push(Arc::downgrade(new));
    }

    fn prune(&mut self) {
        self.0.retain(|known| known.strong_count() > 0);
    }

    pub fn alive(&mut self) -> impl Iterator<Item = Arc<T>> {
        self.prune();
        self.0.iter().filter_map(Weak::upgrade)
    }
}
