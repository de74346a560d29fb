//! Replacing a driver that has failed, and running again what it took with it.

use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::journal::{Entry, Operands};
use super::machine::{Link, Machine};
use super::slot::{Ranges, Slot};
use crate::backend::count;
use crate::error::{Error, Result, ensure, error};
use crate::log;
use crate::process::Process;
use crate::sync::lock;

/// What has lost the device this often is not tried again.
const MAX_LOSSES: u8 = 3;
/// One recovery opens no more drivers than this.
const MAX_ROUNDS: usize = 32;
/// A system takes some seconds to bring a card back. The pauses double, and add up to 13 s.
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const PAUSES: u32 = 7;

pub(super) fn check_losses(losses: u8, what: &str, last: &Error) -> Result<()> {
    ensure!(
        losses < MAX_LOSSES,
        DeviceLost,
        "the device was lost {MAX_LOSSES} times during {what}, which is not tried again; \
         if it runs for seconds, cut it into shorter commands. The last time: {}",
        first_sentence(last)
    );
    Ok(())
}

/// Without the advice to turn recovery on.
fn first_sentence(error: &Error) -> String {
    let text = error.to_string();
    text.split(". ").next().unwrap_or_default().into()
}

impl Machine {
    fn failure(&mut self) -> Option<Error> {
        self.link().and_then(|link| link.driver.status()).err()
    }

    /// Does `work`. If the driver fails, and can be replaced, does it again.
    #[inline]
    pub fn attempt<T>(
        &mut self,
        what: &str,
        mut work: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let mut losses = 0;
        loop {
            self.shared.ledger.status()?;
            match work(self) {
                Err(error) if self.failure().is_some() => {
                    losses += 1;
                    self.heal()?;
                    check_losses(losses, what, &error)?;
                }
                outcome => return outcome,
            }
        }
    }

    /// If the driver has failed, replaces it, or without recovery takes the device down.
    pub fn heal(&mut self) -> Result<()> {
        self.shared.ledger.status()?;
        let Some(failure) = self.failure() else {
            return Ok(());
        };
        if self.journal.is_none() || Process::current().gate.is_shut() {
            return Err(self.go_down(failure));
        }
        let name = &self.card.listing.description.name;
        let cause = first_sentence(&failure);
        log::warn_directly(format_args!("recovering {name}: {cause}"));
        self.restore().map_err(|error| self.go_down(error))
    }

    fn go_down(&mut self, error: Error) -> Error {
        let ledger = &self.shared.ledger;
        ledger.add_casualties(0..=self.command, error.clone());
        ledger.set_outage(Some(error.clone()));
        error
    }

    /// As [`Self::heal`], and brings up a device that is down.
    pub fn recover(&mut self) -> Result<()> {
        let was_down = self.shared.ledger.status().is_err();
        match self.heal() {
            Err(_) if was_down || self.journal.is_none() => self.restore()?,
            outcome => return outcome,
        }
        self.shared.ledger.set_outage(None);
        Ok(())
    }

    fn restore(&mut self) -> Result<()> {
        let mut suspects_all = false;
        for _ in 0..MAX_ROUNDS {
            let generation = self.rewind();
            self.reopen(generation)?;
            if self.replay(&mut suspects_all).is_ok() {
                let driver = self.link()?.driver.clone();
                self.shared.ledger.settle();
                *lock(&self.shared.driver) = Some((generation, driver));
                count(&self.shared.counters.recoveries, 1);
                if let Some(journal) = &mut self.journal {
                    journal.is_replayed = !journal.is_empty();
                }
                return Ok(());
            }
        }
        Err(error!(
            DeviceLost,
            "the device was lost {MAX_ROUNDS} times in one recovery; call recover() on it to try again"
        ))
    }

    /// Lets go of the driver, and takes each slot back to its saved copy. Returns the next generation.
    fn rewind(&mut self) -> u64 {
        *lock(&self.shared.driver) = None;
        let link = self.link.take();
        let activity = link.as_ref().map(|link| link.driver.activity());
        let generation = (self.shared.ledger).retire_driver(activity.unwrap_or_default());
        for slot in self.slots.alive() {
            let mut state = slot.state();
            let (_block, changed) = (state.block.take(), std::mem::take(&mut state.changed));
            drop(state);
            if self.journal.is_none() {
                slot.note_losses(&changed, generation);
            }
        }
        if let Some(journal) = &mut self.journal {
            journal.reopen(&mut self.agenda, |extent| {
                let slot = Slot::new(extent, &self.shared.tally);
                self.slots.add(&slot);
                slot
            });
        }
        self.shared.kernels.release_pipelines();
        generation
    }

    fn reopen(&mut self, generation: u64) -> Result<()> {
        let open = || (self.card).open(&self.profile, self.shared.policy.memory_limit());
        let mut opened = open();
        if self.card.adopted().is_some() {
            // An application's device never comes back.
            self.link = Some(Link::new(generation, opened?));
            return Ok(());
        }
        for pause in (0..PAUSES).map(|doublings| FIRST_PAUSE * (1 << doublings)) {
            if opened.is_ok() || Process::current().gate.is_shut() {
                break;
            }
            std::thread::sleep(pause);
            opened = open();
        }
        let opened = opened.map_err(|cause| {
            error!(
                DeviceLost,
                "the device was lost and cannot be opened again ({cause}); call recover() on it later"
            )
        })?;
        self.link = Some(Link::new(generation, opened));
        Ok(())
    }

    /// Runs the agenda. An error is another loss.
    ///
    /// What had not ended may have caused the loss, so it runs alone, where it can be blamed. So
    /// does everything, once a loss has come among the rest.
    fn replay(&mut self, suspects_all: &mut bool) -> Result<()> {
        let mut is_drained = true;
        while let Some(mut entry) = self.agenda.pop_front() {
            let is_open = entry.strikes.is_some() && !self.shared.ledger.has_ended(entry.command);
            let is_alone = is_open || *suspects_all;
            if is_alone
                && !is_drained
                && let Err(loss) = self.drain()
            {
                self.agenda.push_front(entry);
                *suspects_all = true;
                return Err(loss);
            }
            is_drained = is_alone;
            let mut outcome = self.redo(&entry);
            if is_alone {
                outcome = outcome.and_then(|()| self.drain());
            }
            match (outcome, self.failure()) {
                (Ok(()), _) => {
                    entry.strikes.take_if(|_| is_alone);
                    if let Some(journal) = &mut self.journal {
                        journal.push(entry);
                    }
                }
                (Err(error), None) => self.abandon(entry, error),
                (Err(_), Some(loss)) => {
                    *suspects_all |= !is_alone;
                    let strikes = entry.strikes.unwrap_or(0) + u8::from(is_alone);
                    entry.strikes = Some(strikes);
                    // The loss that began the recovery counts too.
                    match check_losses(strikes + 1, &format!("`{}`", entry.name()), &loss) {
                        Ok(()) => self.agenda.push_front(entry),
                        Err(verdict) => self.abandon(entry, verdict),
                    }
                    return Err(loss);
                }
            }
        }
        self.drain().inspect_err(|_| *suspects_all = true)
    }

    /// Fails `first`, and all of the agenda that needs what it should have written.
    fn abandon(&mut self, first: Entry<Operands>, error: Error) {
        log::warn_directly(format_args!("{error}"));
        let ledger = &self.shared.ledger;
        let mut spoiled = FxHashMap::<*const Slot, (Arc<Slot>, Ranges)>::default();
        let mut cause = Some(error.clone());
        self.agenda.push_front(first);
        self.agenda.retain(|entry| {
            let used = (entry.accesses.iter()).map(|it| (it, &entry.operands[it.buffer]));
            let needs_spoiled = used.clone().any(|(access, slot)| {
                let known = spoiled.get(&Arc::as_ptr(slot)).filter(|_| access.keep);
                known.is_some_and(|(_, ranges)| !ranges.within(&access.footprint).is_empty())
            });
            let failure = (cause.take()).or_else(|| needs_spoiled.then(|| error.of_dependent()));
            for (access, slot) in used.filter(|(access, _)| access.writes) {
                let known = spoiled.entry(Arc::as_ptr(slot));
                let (_, ranges) = known.or_insert_with(|| (slot.clone(), Ranges::None));
                ranges.set(slot.extent.len, &access.footprint, failure.is_some());
            }
            let command = entry.command..=entry.command;
            (failure.map(|failure| ledger.add_casualties(command, failure))).is_none()
        });
        for (slot, ranges) in spoiled.values() {
            slot.note_losses(ranges, ledger.generation());
        }
    }
}
