//! Slots whose blocks an application uses too.

use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use super::Guard;
use super::machine::Machine;
use super::slot::Slot;
use crate::backend::{Allocation, Loan, Native};
use crate::error::Result;
use crate::sync::lock;

/// Keeps a slot, and its block on the device.
struct Pin(Arc<Slot>);

impl Pin {
    fn new(slot: &Arc<Slot>) -> Self {
        slot.loans.fetch_add(1, AcqRel);
        Self(slot.clone())
    }
}

impl Drop for Pin {
    fn drop(&mut self) {
        self.0.loans.fetch_sub(1, AcqRel);
    }
}

impl Slot {
    /// Whether its block must not be moved to the host.
    pub fn is_shared(&self) -> bool {
        self.home.get().is_some() || self.loans.load(Acquire) > 0
    }
}

impl Guard {
    /// An allocation whose memory is `native`, which has `len` bytes.
    pub fn wrap(&self, native: &Native, len: u64) -> Result<Allocation> {
        lock(&self.machine).attempt("wrapping a buffer", |machine| {
            let slot = machine.new_slot(self.profile.extent(len, 1));
            slot.home.get_or_init(|| native.clone());
            machine.place(&slot, true, &[], 0)?;
            machine.note_change(&slot, &slot.all());
            Ok(slot as Allocation)
        })
    }
}

impl Machine {
    /// See [`Encoder::lend`](crate::backend::Encoder::lend).
    pub fn lend(&mut self, slot: &Arc<Slot>, writes: bool) -> Result<Loan> {
        let block = self.place(slot, true, std::slice::from_ref(slot), 0)?;
        let link = self.before_submission()?;
        let native = link.driver.lend(&block)?;
        link.stream.start()?;
        if writes {
            self.note_change(slot, &slot.all());
        }
        Ok(Loan {
            native,
            _pin: Box::new(Pin::new(slot)),
        })
    }
}
