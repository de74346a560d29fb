//! Worker threads that help whoever has a big job.
//!
//! The thread that owns a job always works on it, so a job ends even if no worker ever joins.

use std::any::Any;
use std::num::NonZero;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread;

use wycl_thread::{Builder, JoinHandle};

type Work<'a> = &'a (dyn Fn() + Sync);

pub(crate) struct Pool {
    threads: OnceLock<usize>,
    max_threads: usize,
    workers: OnceLock<Vec<JoinHandle>>,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    job_posted: Condvar,
    helper_left: Condvar,
}

#[derive(Default)]
struct State {
    jobs: Vec<Job>,
    jobs_posted: u64,
    stopping: bool,
}

struct Job {
    id: u64,
    work: Work<'static>,
    /// How many more workers may join.
    seats: usize,
    helping: usize,
    panic: Option<Box<dyn Any + Send>>,
}

/// The workers that may help with one job.
pub(crate) struct Crew<'a> {
    pool: &'a Pool,
    work: Work<'a>,
    max_helpers: usize,
    job: Option<u64>,
}

impl Pool {
    /// A pool of `threads`, the caller included; `None` is one for each core.
    pub fn new(threads: Option<usize>) -> Self {
        Self {
            threads: threads.map_or_else(OnceLock::new, |count| count.max(1).into()),
            max_threads: usize::MAX,
            workers: OnceLock::new(),
            shared: Arc::default(),
        }
    }

    /// A pool of one thread for each core, up to `max_threads`.
    pub fn at_most(max_threads: usize) -> Self {
        let mut pool = Self::new(None);
        pool.max_threads = max_threads;
        pool
    }

    pub fn threads(&self) -> usize {
        let cores = || thread::available_parallelism().map_or(1, NonZero::get);
        *self.threads.get_or_init(|| cores().min(self.max_threads))
    }

    /// Calls `lead`, which may summon workers to call `help` beside it, and waits for those that came.
    pub fn share<R>(
        &self,
        max_helpers: usize,
        help: Work<'_>,
        lead: impl FnOnce(&mut Crew<'_>) -> R,
    ) -> R {
        lead(&mut Crew {
            pool: self,
            work: help,
            max_helpers,
            job: None,
        })
    }

    /// Calls `task` with each number below `tasks`, on all threads if there are several.
    /// Tasks are claimed in order.
    #[inline]
    pub fn for_each(&self, tasks: usize, task: &(dyn Fn(usize) + Sync)) {
        if tasks == 1 {
            return task(0);
        }
        let next = AtomicUsize::new(0);
        let drain = || {
            let claims = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            claims.take_while(|&index| index < tasks).for_each(task);
        };
        self.share(tasks.saturating_sub(1), &drain, |crew| {
            crew.summon();
            drain();
        });
    }

    fn start_workers(&self) {
        let spawn = |index| {
            let shared = Arc::clone(&self.shared);
            let builder = Builder::new(format!("wycl-cpu-{index}"));
            // A system that is out of threads leaves more of each job to its owner.
            builder.spawn(move || shared.serve()).ok()
        };
        self.workers
            .get_or_init(|| (1..self.threads()).map_while(spawn).collect());
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.shared.lock().stopping = true;
        self.shared.job_posted.notify_all();
        for worker in self.workers.take().into_iter().flatten() {
            // Workers pass their panics to the owner of the job.
            worker.join();
        }
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn serve(&self) {
        let mut state = self.lock();
        while !state.stopping {
            let Some(job) = state.jobs.iter_mut().find(|job| job.seats > 0) else {
                state = wait(&self.job_posted, state);
                continue;
            };
            job.seats -= 1;
            job.helping += 1;
            let (id, work) = (job.id, job.work);
            drop(state);
            let outcome = panic::catch_unwind(AssertUnwindSafe(work));
            state = self.lock();
            let job = state.job(id);
            job.helping -= 1;
            job.panic = job.panic.take().or(outcome.err());
            self.helper_left.notify_all();
        }
    }
}

fn wait<'a>(condition: &Condvar, state: MutexGuard<'a, State>) -> MutexGuard<'a, State> {
    condition
        .wait(state)
        .unwrap_or_else(PoisonError::into_inner)
}

impl State {
    fn job(&mut self, id: u64) -> &mut Job {
        let job = self.jobs.iter_mut().find(|job| job.id == id);
        job.expect("a job stays listed until its helpers have left")
    }
}

impl Crew<'_> {
    /// Wakes the workers, unless that has been done.
    pub fn summon(&mut self) {
        if self.job.is_some() || self.max_helpers == 0 || self.pool.threads() == 1 {
            return;
        }
        self.pool.start_workers();
        // SAFETY: `share` drops the crew before the borrow ends, and dropping it waits until no
        // worker holds the reference.
        let work = unsafe { std::mem::transmute::<Work<'_>, Work<'static>>(self.work) };
        let shared = &self.pool.shared;
        let mut state = shared.lock();
        state.jobs_posted += 1;
        let id = state.jobs_posted;
        state.jobs.push(Job {
            id,
            work,
            seats: self.max_helpers,
            helping: 0,
            panic: None,
        });
        self.job = Some(id);
        drop(state);
        if self.max_helpers >= self.pool.threads() - 1 {
            shared.job_posted.notify_all();
        } else {
            (0..self.max_helpers).for_each(|_| shared.job_posted.notify_one());
        }
    }
}

impl Drop for Crew<'_> {
    fn drop(&mut self) {
        let Some(id) = self.job else { return };
        let shared = &self.pool.shared;
        let mut state = shared.lock();
        state.job(id).seats = 0;
        while state.job(id).helping > 0 {
            state = wait(&shared.helper_left, state);
        }
        let panic = state.job(id).panic.take();
        state.jobs.retain(|job| job.id != id);
        drop(state);
        if let Some(panic) = panic.filter(|_| !thread::panicking()) {
            panic::resume_unwind(panic);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn a_single_task_starts_no_thread() {
        let pool = Pool::new(Some(4));
        pool.for_each(1, &|_| {});
        assert!(pool.workers.get().is_none());
    }

    #[test]
    fn jobs_from_several_threads_run_each_task_once() {
        let pool = Pool::new(Some(3));
        let job = || {
            for tasks in 0..100 {
                let runs: Vec<_> = (0..tasks).map(|_| AtomicUsize::new(0)).collect();
                pool.for_each(tasks, &|i| _ = runs[i].fetch_add(1, Ordering::Relaxed));
                assert!(runs.into_iter().all(|count| count.into_inner() == 1));
            }
        };
        thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(job)));
    }

    #[test]
    fn a_panic_in_a_worker_reaches_the_owner_and_the_worker_lives_on() {
        let pool = Pool::new(Some(2));
        let both = Barrier::new(2);
        let help = || {
            both.wait();
            panic::resume_unwind(Box::new(7));
        };
        for _ in 0..2 {
            let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
                pool.share(1, &help, |crew| {
                    crew.summon();
                    both.wait();
                });
            }));
            assert_eq!(outcome.unwrap_err().downcast_ref(), Some(&7));
        }
    }
}
