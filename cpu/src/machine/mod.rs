//! Runs a [`Program`] over a grid of workgroups.
//!
//! Each thread has a machine that runs one batch of invocations after another. A value that all
//! lanes share stays a scalar, and lanes that access adjacent addresses do so with one vector.

mod atomic;
mod batch;
mod check;
mod ids;
mod mask;
mod memory;
mod ramp;
mod registers;
mod report;
mod run;
mod shadow;
mod subgroup;

use std::sync::atomic::{AtomicU64, Ordering};

use self::batch::Batching;
pub(crate) use self::batch::{MAX_MACHINE_BYTES, check_memory};
use self::run::{Alarm, Machine};
use crate::program::{Place, Program};
use crate::simd::Simd;
use crate::{Bytes, Engine, Error};

/// The work, in rough nanoseconds, that pays for waking other threads.
const BIG_WORK: isize = 60_000;
/// The most bytes of registers and private memory that all threads take together.
const MAX_DISPATCH_BYTES: usize = 1 << 30;
/// Offsets have 32 bits, and the largest marks an index out of range.
pub(crate) const MAX_BINDING_BYTES: usize = 2 << 30;

struct Dispatch<'a> {
    program: &'a Program,
    bindings: &'a [Bytes],
    params: &'a [u32],
    batching: Batching,
    simd: Simd,
    next_batch: AtomicU64,
}

// SAFETY: the caller of `dispatch` lends the bindings to all threads until it returns.
unsafe impl Sync for Dispatch<'_> {}

/// # Safety
/// As for [`Engine::dispatch`].
pub(crate) unsafe fn dispatch(
    engine: &Engine,
    program: &Program,
    bindings: &[Bytes],
    params: &[u32],
    groups: [u32; 3],
) -> Result<(), Error> {
    check_bindings(program, bindings)?;
    if groups.contains(&0) {
        return Ok(());
    }
    let batching = Batching::new(engine, program, groups)?;
    let next_batch = AtomicU64::new(0);
    let dispatch = Dispatch {
        program,
        bindings,
        params,
        batching,
        simd: engine.simd,
        next_batch,
    };
    let mut machine = Machine::new(&dispatch)?;

    let mut machines = MAX_DISPATCH_BYTES / (program.lane_bytes() * batching.lanes).max(1);
    machines = if program.options.check {
        1
    } else {
        batching.count.min(machines as u64) as usize
    };
    let threads = if machines > 1 { engine.threads() } else { 1 };
    let help = || {
        // Only checking mode fails while running. A helper with no memory leaves the work to the rest.
        if let Ok(mut machine) = Machine::new(&dispatch) {
            let _ = dispatch.drain(
                &mut machine,
                threads,
                &mut Alarm {
                    work_left: 0,
                    expired: &mut || {},
                },
            );
        }
    };
    engine
        .pool
        .share(machines.saturating_sub(1), &help, |crew| {
            let mut alarm = Alarm {
                work_left: BIG_WORK,
                expired: &mut || crew.summon(),
            };
            let batch_cost =
                (program.code.len() - program.entry as usize) * Alarm::step_cost(batching.lanes);
            alarm.spend(batch_cost.saturating_mul(batching.count.try_into().unwrap_or(usize::MAX)));
            dispatch.drain(&mut machine, threads, &mut alarm)
        })
}

fn check_bindings(program: &Program, bindings: &[Bytes]) -> Result<(), Error> {
    let name = &program.name;
    for region in &program.regions {
        let Place::Binding { number, .. } = region.place else {
            continue;
        };
        let missing = || Error::Internal(format!("kernel `{name}` was given no binding {number}"));
        let len = bindings.get(number as usize).ok_or_else(missing)?.len;
        if len > MAX_BINDING_BYTES {
            return Err(Error::lacks(format!(
                "a binding of {len} bytes: the most is {MAX_BINDING_BYTES}"
            )));
        }
    }
    Ok(())
}

impl Dispatch<'_> {
    /// Claims and runs batches until none is left. They start in order, so a workgroup that waits
    /// for an earlier one cannot keep it from running.
    fn drain(
        &self,
        machine: &mut Machine<'_>,
        threads: usize,
        alarm: &mut Alarm<'_>,
    ) -> Result<(), Error> {
        let count = self.batching.count;
        let claim = (count / (16 * threads as u64)).clamp(1, 256);
        loop {
            let first = self.next_batch.fetch_add(claim, Ordering::Relaxed);
            if first >= count {
                return Ok(());
            }
            for index in first..count.min(first + claim) {
                machine.run(self.batching.get(index), alarm)?;
            }
        }
    }
}
