//! Failures that a test has asked for.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::backend::driver::Driver;
use crate::sync::lock;

pub(super) const REASON: &str = "a test asked for it";

#[derive(Default)]
pub(crate) struct Faults {
    pub allocations: Countdowns,
    pub submissions: Countdowns,
}

impl Faults {
    #[inline]
    pub(super) fn before_submission(&self, driver: &dyn Driver) {
        if self.submissions.is_due() {
            driver.lose(REASON);
        }
    }
}

#[derive(Default)]
pub(crate) struct Countdowns {
    is_any: AtomicBool,
    left: Mutex<Vec<u64>>,
}

impl Countdowns {
    /// Makes the `nth` event from now fail. The next is the first.
    pub fn add(&self, nth: u64) {
        let mut left = lock(&self.left);
        left.push(nth);
        self.is_any.store(true, Relaxed);
    }

    pub fn clear(&self) {
        lock(&self.left).clear();
    }

    /// Counts one event, and says whether it must fail.
    #[inline]
    pub(super) fn is_due(&self) -> bool {
        self.is_any.load(Relaxed) && {
            let mut left = lock(&self.left);
            let is_due = left.contains(&1);
            left.retain(|&count| count > 1);
            left.iter_mut().for_each(|count| *count -= 1);
            self.is_any.store(!left.is_empty(), Relaxed);
            is_due
        }
    }
}
