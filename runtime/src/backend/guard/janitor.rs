//! The thread that tidies up once a device has fallen idle, and then sleeps until it is used again.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock, Weak};
use std::thread::{self, Thread};
use std::time::Duration;

use super::Guard;
use super::machine::Machine;
use super::slot::Tally;
use crate::backend::Spare;
use crate::error::{Result, error};
use crate::fork::Origin;
use crate::sync::lock;

const TICK: Duration = Duration::from_millis(250);
/// A second.
const CHECKPOINT_TICKS: u32 = 4;
/// Taking memory from the driver again costs milliseconds, so short pauses keep it.
const TRIM_TICKS: u32 = 20;

#[derive(Default)]
pub(super) struct Alarm {
    has_rung: AtomicBool,
    janitor: OnceLock<Thread>,
    origin: Origin,
}

impl Alarm {
    #[inline]
    pub fn ring(&self) {
        if !self.has_rung.load(SeqCst) && self.origin.is_here() {
            self.has_rung.store(true, SeqCst);
            self.janitor.get().map(Thread::unpark);
        }
    }
}

pub(super) fn hire(guard: &Arc<Guard>) -> Result<()> {
    let (guard, tally) = (Arc::downgrade(guard), guard.shared.tally.clone());
    wycl_thread::Builder::new("wycl idle")
        .spawn(move || work(&guard, &tally))
        .map(drop)
        .map_err(|cause| error!(Runtime, "cannot start a thread for the device: {cause}"))
}

fn work(guard: &Weak<Guard>, tally: &Tally) {
    let alarm = &tally.alarm;
    alarm.janitor.get_or_init(thread::current);
    let mut idle_ticks = None;
    loop {
        if alarm.has_rung.swap(false, SeqCst) {
            idle_ticks = Some(0);
        }
        if guard.strong_count() == 0 {
            return Spare::release();
        }
        let Some(ticks) = idle_ticks else {
            thread::park();
            continue;
        };
        thread::sleep(TICK);
        if !alarm.has_rung.load(SeqCst)
            && let Some(guard) = guard.upgrade()
        {
            // A failure is met again by the next command, which has someone to tell.
            let tended = lock(&guard.machine).attempt("a checkpoint", |it| tend(it, ticks + 1));
            idle_ticks = tended.unwrap_or(None);
        }
    }
}

/// Does what is due after `ticks`. Returns the new count, or `None` if nothing more will be.
fn tend(machine: &mut Machine, ticks: u32) -> Result<Option<u32>> {
    if !machine.link()?.stream.start()? {
        return Ok(Some(0));
    }
    let limit = machine.shared.policy.memory_limit();
    if ticks >= CHECKPOINT_TICKS {
        Spare::release();
        machine.checkpoint()?;
        // Whoever sets a limit shares the card.
        if ticks >= TRIM_TICKS || limit != u64::MAX {
            return machine.link()?.stream.trim(limit).map(|()| None);
        }
    }
    Ok(Some(ticks))
}
