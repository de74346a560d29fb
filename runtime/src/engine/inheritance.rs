//! What a fork does to the schedule, and to the buffers that the child keeps.

use std::sync::atomic::Ordering;

use super::primitives::lock;
use super::{Engine, Resource};
use crate::error::error;
use crate::fork;
use crate::schedule::Tracker;

#[cfg(unix)]
impl Engine {
    /// Lets the CPU device finish what it has been given, so that a child inherits the results.
    pub fn finish_host_work(&'static self, patience: std::time::Duration) {
        let deadline = std::time::Instant::now() + patience;
        let last: Vec<_> = self.change(|state, _| {
            let on_host = state.streams.iter().filter(|stream| stream.is_synchronous);
            on_host.filter_map(|stream| stream.newest).collect()
        });
        for id in last {
            // What is still running then is marked as missing in the child.
            let _ = self.block_on(id, Some(deadline), super::wait::Haste::Polls);
        }
    }

    /// Keeps the schedule as it is while the result lives.
    pub fn pause(&'static self) -> impl Sized {
        lock(&self.state)
    }
}

impl Resource {
    /// Makes it a buffer of `engine`, the present one, if it was one of an ancestor's.
    #[inline]
    pub fn attach(&self, engine: &'static Engine) {
        if !std::ptr::eq(self.engine.load(Ordering::Acquire), engine) {
            self.adopt(engine);
        }
    }

    #[cold]
    fn adopt(&self, engine: &'static Engine) {
        let _one_at_a_time = fork::postpone();
        // SAFETY: only static references are stored there.
        let former = unsafe { &*self.engine.load(Ordering::Acquire) };
        if std::ptr::eq(former, engine) {
            return;
        }
        let missing = error!(
            Forked,
            "these bytes of buffer {} were not on the host when the process forked; open a host \
             accessor on them in the parent first, or pass them to the child",
            self.id
        );
        // The fork waited for this lock, and nothing has changed under it since.
        let state = lock(&former.state);
        let tracker = std::mem::replace(
            &mut *crate::sync::lock(&self.tracker),
            Tracker::new(self.memory.len),
        );
        let unfinished = tracker.written_by(|id| state.schedule.is_live(id));
        drop(state);
        self.memory.leave_parent(&unfinished, &missing);
        self.authors.lock().clear();
        (self.engine).store(std::ptr::from_ref(engine).cast_mut(), Ordering::Release);
    }
}
