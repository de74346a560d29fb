//! Threads for host tasks. There are as many as it takes, so a blocked task stalls no other.

use std::collections::VecDeque;
use std::sync::PoisonError;
use std::time::Duration;

use super::primitives::{Condvar, Mutex, MutexGuard, lock, spawn};
use crate::error::{Result, error};

/// How long an idle worker stays.
const LINGER: Duration = Duration::from_secs(2);
/// As much as a main thread gets on Linux.
const STACK: usize = 8 << 20;

type Job = Box<dyn FnOnce(Result<()>) + Send>;

#[derive(Default)]
struct Crew {
    jobs: VecDeque<Job>,
    idle: usize,
    is_hiring: bool,
    is_dismissed: bool,
}

pub(super) struct Workers {
    crew: Mutex<Crew>,
    has_jobs: Condvar,
}

impl Workers {
    pub fn new() -> Self {
        Self {
            crew: Mutex::new(Crew::default()),
            has_jobs: Condvar::new(),
        }
    }

    pub fn run(&'static self, job: impl FnOnce(Result<()>) + Send + 'static) {
        let mut crew = lock(&self.crew);
        crew.jobs.push_back(Box::new(job));
        self.cover_waiting_jobs(crew);
    }

    /// Lets workers leave once they are idle, since shuttle has no clock.
    #[cfg(test)]
    pub fn dismiss(&self) {
        lock(&self.crew).is_dismissed = true;
        self.has_jobs.notify_all();
    }

    /// Hires one thread at a time, so a flood of short tasks is done before many have started.
    fn cover_waiting_jobs(&'static self, mut crew: MutexGuard<'_, Crew>) {
        if crew.jobs.is_empty() || crew.is_hiring {
            return;
        }
        if crew.idle > 0 {
            return self.has_jobs.notify_one();
        }
        crew.is_hiring = true;
        drop(crew);
        let work = || crate::process::may_call_exit(|| self.work());
        if let Err(cause) = spawn("wycl host task", STACK, work) {
            let mut crew = lock(&self.crew);
            crew.is_hiring = false;
            let refused = std::mem::take(&mut crew.jobs);
            drop(crew);
            for job in refused {
                job(Err(error!(
                    Runtime,
                    "cannot start a thread for a host task: {cause}"
                )));
            }
        }
    }

    fn work(&'static self) {
        let mut crew = lock(&self.crew);
        crew.is_hiring = false;
        let mut has_lingered = false;
        loop {
            if let Some(job) = crew.jobs.pop_front() {
                self.cover_waiting_jobs(crew);
                job(Ok(()));
                crew = lock(&self.crew);
                has_lingered = false;
            } else if has_lingered || crew.is_dismissed {
                return;
            } else {
                crew.idle += 1;
                let woken = self.has_jobs.wait_timeout(crew, LINGER);
                let (guard, timeout) = woken.unwrap_or_else(PoisonError::into_inner);
                crew = guard;
                crew.idle -= 1;
                has_lingered = timeout.timed_out();
            }
        }
    }
}
