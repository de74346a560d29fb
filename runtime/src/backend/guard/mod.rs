//! The backend of a GPU. It outlives its driver, and holds more than its memory does.
//!
//! A buffer's memory here is a [`Slot`]: a block of the driver's, a saved copy on the host, or
//! both. When memory is short, the least recently used slots keep only the copy. With recovery on,
//! a [`Journal`](journal::Journal) leads from the copies to the present, and is run again after a loss.

mod encoder;
mod faults;
mod janitor;
mod journal;
mod kernels;
mod ledger;
mod machine;
mod policy;
mod recovery;
mod registry;
mod room;
mod sharing;
mod slot;

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, RwLock};

use smallvec::SmallVec;
use wycl_shaders::{Dispatch, Extent, Plan, Target};

use self::encoder::GuardEncoder;
pub(crate) use self::faults::Faults;
use self::kernels::{Kernels, Prepared};
use self::ledger::Ledger;
use self::machine::Machine;
pub(crate) use self::policy::{MIN_MEMORY_LIMIT, Policy};
use self::slot::Slot;
use super::driver::{Activity, Driver};
use super::{Allocation, Backend, Card, Counters, Encoder, Lowered, Profile, count, downcast};
use crate::error::{ErrorCode, Result, ensure};
use crate::op::Op;
use crate::region::Footprint;
use crate::sync::{lock, read_lock};

const QUICK_DISPATCHES: usize = 16;

pub(crate) struct Guard {
    profile: Profile,
    /// The target while recovery is on: what runs again must give the same bits.
    repeatable: Target,
    shared: Arc<Shared>,
    /// Held for the whole of a recovery.
    machine: Mutex<Machine>,
}

/// What is used both with and without the lock of the machine.
struct Shared {
    policy: Arc<Policy>,
    counters: Counters,
    faults: Faults,
    kernels: Kernels,
    ledger: Ledger,
    /// The driver with its generation, unless it is being replaced.
    driver: Mutex<Option<(u64, Arc<dyn Driver>)>>,
    /// Read-locked by those who copy from a block of the driver's, and so keep it from being freed.
    readers: RwLock<()>,
    tally: Arc<slot::Tally>,
}

/// The memory of a device.
pub(crate) struct Usage {
    pub activity: Activity,
    pub saved_bytes: u64,
}

pub(crate) fn open(
    card: Arc<Card>,
    profile: Profile,
    policy: Arc<Policy>,
) -> Result<(Arc<dyn Backend>, Box<dyn Encoder>)> {
    let opened = card.open(&profile, policy.memory_limit())?;
    let shared = Arc::new(Shared {
        policy,
        counters: Counters::default(),
        faults: Faults::default(),
        kernels: Kernels::new(),
        ledger: Ledger::default(),
        driver: Mutex::new(Some((0, opened.0.clone()))),
        readers: RwLock::default(),
        tally: Arc::default(),
    });
    let guard = Arc::new(Guard {
        repeatable: Target {
            deterministic: true,
            ..profile.target.clone()
        },
        machine: Mutex::new(Machine::new(card, profile.clone(), shared.clone(), opened)),
        profile,
        shared,
    });
    janitor::hire(&guard)?;
    Ok((guard.clone(), Box::new(GuardEncoder::new(guard))))
}

impl Guard {
    /// Does `work` with the driver. If that has failed, and can be replaced, does it again.
    fn with_driver<T>(&self, mut work: impl FnMut(u64, &dyn Driver) -> Result<T>) -> Result<T> {
        let mut losses = 0;
        loop {
            let Some((generation, driver)) = lock(&self.shared.driver).clone() else {
                self.heal()?;
                continue;
            };
            match work(generation, &*driver) {
                Err(error) if driver.status().is_err() => {
                    drop(driver);
                    losses += 1;
                    self.heal()?;
                    recovery::check_losses(losses, "a transfer or compilation", &error)?;
                }
                outcome => return outcome,
            }
        }
    }

    /// Waits for a recovery under way, or starts the one that is due.
    fn heal(&self) -> Result<()> {
        lock(&self.machine).heal()
    }

    /// As [`Backend::status`], but it also asks the driver.
    pub fn probe(&self) -> Result<()> {
        self.with_driver(|_, driver| driver.status())
    }

    /// Replaces a driver that has failed.
    pub fn recover(&self) -> Result<()> {
        lock(&self.machine).recover()
    }

    pub fn set_recovery(&self, recovers: bool) -> Result<()> {
        let mut machine = lock(&self.machine);
        // A loss that nothing has noticed yet came while recovery was on.
        if machine.journal.is_some() && self.shared.ledger.status().is_ok() {
            machine.heal()?;
        }
        machine.attempt("a checkpoint", |machine| machine.set_journaling(recovers))
    }

    pub fn set_memory_limit(&self, limit: u64) -> Result<()> {
        lock(&self.machine).attempt("moving data to the host", |machine| {
            machine.set_limit(limit)
        })
    }

    pub fn lose(&self) {
        let driver = lock(&self.shared.driver).clone();
        if let Some((_, driver)) = driver {
            driver.lose(faults::REASON);
            // With recovery on, it is found by whoever comes next, as a real loss is.
            if !self.shared.policy.recovers() {
                drop((driver, self.heal()));
            }
        }
    }

    pub fn faults(&self) -> &Faults {
        &self.shared.faults
    }

    pub fn usage(&self) -> Usage {
        let driver = lock(&self.shared.driver).clone();
        let now = driver.map_or_else(Activity::default, |(_, driver)| driver.activity());
        Usage {
            activity: self.shared.ledger.with_past(now),
            saved_bytes: self.shared.tally.saved_bytes.load(Ordering::Relaxed),
        }
    }

    pub fn live_allocations(&self) -> u64 {
        self.shared.tally.slots.load(Ordering::Relaxed)
    }

    fn kernel(&self, dispatch: &Dispatch, operands: &[Extent]) -> Result<Arc<kernels::Kernel>> {
        let kernel = (self.shared.kernels).get(dispatch, operands, self.profile.max_allocation);
        if kernel.is_new() {
            self.with_driver(|generation, driver| {
                kernel.pipeline(generation, driver, &self.profile, &self.shared.counters)
            })?;
        }
        Ok(kernel)
    }

    fn plan(&self, op: &Op, operands: &[Extent]) -> Result<Plan> {
        let target = match self.shared.policy.recovers() {
            true => &self.repeatable,
            false => &self.profile.target,
        };
        let plan = op.plan(target, operands, self.profile.max_allocation)?;
        let limit = self.shared.policy.memory_limit();
        if limit != u64::MAX {
            let lens = operands.iter().map(|extent| &extent.len);
            let needed = room::total(lens.chain(&plan.scratch).copied());
            ensure!(
                needed <= limit,
                MemoryAllocation,
                "the command needs {needed} bytes on the device at once, and the memory limit is \
                 {limit}; use smaller buffers or raise WYCL_MEMORY_LIMIT"
            );
        }
        Ok(plan)
    }
}

impl Backend for Guard {
    fn profile(&self) -> &Profile {
        &self.profile
    }

    fn counters(&self) -> &Counters {
        &self.shared.counters
    }

    fn is_host(&self) -> bool {
        false
    }

    fn status(&self) -> Result<()> {
        self.shared.ledger.status()
    }

    fn lower(&self, op: &Op, operands: &[Extent]) -> Result<Lowered> {
        let plan = self.plan(op, operands)?;
        let kernels = (plan.dispatches.iter())
            .map(|dispatch| self.kernel(dispatch, operands))
            .collect::<Result<_>>()?;
        Ok(Arc::new(Prepared { plan, kernels }))
    }

    fn join(&self, parts: &[(&Lowered, SmallVec<[u32; 4]>)], room: u64) -> Option<Lowered> {
        let mut whole = Prepared {
            plan: Plan::default(),
            kernels: SmallVec::new(),
        };
        for (part, operands) in parts {
            whole.append(downcast(part).ok()?, operands);
        }
        (room::total(whole.plan.scratch.iter().copied()) <= room).then(|| Arc::new(whole) as _)
    }

    /// A recovery blames single commands, and a limit may leave room only for those.
    fn runs_joined(&self) -> bool {
        !self.shared.policy.recovers() && self.memory_limit() == u64::MAX
    }

    fn memory_limit(&self) -> u64 {
        self.shared.policy.memory_limit()
    }

    fn suits(&self, op: &Op, operands: &[Extent]) -> bool {
        self.plan(op, operands).is_ok()
    }

    fn starts_quickly(&self, op: &Lowered) -> bool {
        !self.profile.runs_when_submitted
            && downcast(op).is_ok_and(|op: &Prepared| op.kernels.len() <= QUICK_DISPATCHES)
    }

    fn compile(&self, dispatch: &Dispatch) -> Result<()> {
        self.kernel(dispatch, &[]).map(drop)
    }

    fn read(
        &self,
        allocation: &Allocation,
        pieces: &[Footprint],
        sink: &mut dyn FnMut(u64, &[u8]),
    ) -> Result<()> {
        let (slot, shared): (&Slot, _) = (downcast(allocation)?, &self.shared);
        self.with_driver(|generation, driver| {
            let _reading = read_lock(&shared.readers);
            let state = slot.state();
            // During a recovery, a slot holds what it did at some earlier time.
            if shared.ledger.generation() != generation {
                return driver.status();
            }
            let Some(block) = state.block.clone() else {
                state.read_saved(pieces, sink);
                return Ok(());
            };
            drop(state);
            let bytes = pieces.iter().map(Footprint::size).sum();
            count(&shared.counters.downloaded_bytes, bytes);
            shared.faults.before_submission(driver);
            driver.read(&block, pieces, sink)
        })
    }

    fn take_losses(&self, allocation: &Allocation) -> Vec<Footprint> {
        downcast(allocation).map_or(Vec::new(), Slot::take_losses)
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        self.shared.tally.alarm.ring();
    }
}

fn is_out_of_memory(error: &crate::Error) -> bool {
    error.code() == ErrorCode::MemoryAllocation
}
