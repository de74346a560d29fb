//! Waits that something outside, such as Ctrl-C in an interpreter, can cut short.

use std::cell::Cell;
use std::time::{Duration, Instant};

use super::Engine;
use super::wait::Haste;
use crate::error::{ErrorCode, Result, ensure};
use crate::schedule::NodeId;

/// The time between two questions.
const PERIOD: Duration = Duration::from_millis(100);

thread_local! {
    static IS_INTERRUPTED: Cell<Option<fn() -> bool>> = const { Cell::new(None) };
}

/// Runs `work`, whose waits ask `is_interrupted` several times a second. Once it says yes they end
/// with `Cancelled`, which cancels no command and leaves no claim behind.
pub fn interruptible<R>(is_interrupted: fn() -> bool, work: impl FnOnce() -> R) -> R {
    struct Restore(Option<fn() -> bool>);
    impl Drop for Restore {
        fn drop(&mut self) {
            IS_INTERRUPTED.set(self.0);
        }
    }
    let _restore = Restore(IS_INTERRUPTED.replace(Some(is_interrupted)));
    work()
}

pub(super) fn is_interruptible() -> bool {
    IS_INTERRUPTED.get().is_some()
}

impl Engine {
    pub(super) fn block_interruptibly(
        &'static self,
        id: NodeId,
        deadline: Option<Instant>,
        haste: Haste,
    ) -> Result<()> {
        let Some(is_interrupted) = IS_INTERRUPTED.get() else {
            return self.block_on(id, deadline, haste);
        };
        loop {
            let next = Instant::now() + PERIOD;
            if deadline.is_some_and(|deadline| deadline <= next) {
                return self.block_on(id, deadline, haste);
            }
            match self.block_on(id, Some(next), haste) {
                Err(error) if error.code() == ErrorCode::Timeout => {
                    ensure!(!is_interrupted(), Cancelled, "the wait was interrupted");
                }
                outcome => return outcome,
            }
        }
    }
}
