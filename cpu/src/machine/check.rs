//! Checking mode: finds accesses out of range, data races and barriers that invocations miss.

use std::ops::Range;

use naga::Barrier;

use super::batch::{Batch, Batching};
use super::mask::Mask;
use super::memory::Window;
use super::registers::Registers;
use super::report::{Invocation, Reporter};
use super::shadow::{Access, History, Order};
use crate::Error;
use crate::lanes::SUBGROUP;
use crate::program::{Instr, Location, Origin, Place, Program, STRAY, Symbols};
use crate::scratch::Scratch;

/// Histories are allocated this many at a time, when first touched.
const PAGE: usize = 1024;

/// The histories of one stretch of memory. Bindings that overlap share a stretch.
struct Shadow {
    addresses: Range<usize>,
    pages: Vec<Option<Scratch>>,
}

impl Shadow {
    #[inline(always)]
    fn history(&mut self, word: usize) -> Result<&mut History, Error> {
        let page = match &mut self.pages[word / PAGE] {
            Some(page) => page,
            empty => empty.insert(Scratch::new(PAGE * size_of::<History>(), "checking mode")?),
        };
        // SAFETY: a page is ours, aligned, and holds that many histories, which start as zeros.
        Ok(unsafe { &mut *page.start().cast::<History>().add(word % PAGE) })
    }
}

pub(super) struct Checker<'a> {
    reporter: Reporter<'a>,
    windows: Vec<Window>,
    shadows: Vec<Shadow>,
    /// For each region, its shadow, if it can have races.
    shadow_of: Vec<Option<usize>>,
    /// The log of the bytes that a history stands for.
    word_shift: u32,
    phase: u32,
    /// The first phase of each workgroup so far.
    group_phases: Vec<u32>,
    storage: Order,
    workgroup: Order,
    first_local: usize,
}

impl<'a> Checker<'a> {
    pub fn new(
        program: &'a Program,
        symbols: &'a Symbols,
        batching: &'a Batching,
        windows: &[Window],
    ) -> Self {
        let widths = program.code.iter().map(|instr| match instr {
            Instr::Check { at, .. } => at.width,
            _ => u8::MAX,
        });
        let word_shift = widths.fold(8, u8::min).ilog2();
        let addresses = |window: &Window| window.start.addr()..window.start.addr() + window.len;
        let is_written = |place| {
            matches!(
                place,
                Place::Workgroup(_) | Place::Binding { writable: true, .. }
            )
        };
        let regions = || {
            program
                .regions
                .iter()
                .map(|region| region.place)
                .zip(windows)
        };
        let shared = regions()
            .filter(|(place, _)| matches!(place, Place::Workgroup(_) | Place::Binding { .. }));
        let mut stretches: Vec<_> = shared
            .map(|(place, window)| (addresses(window), is_written(place)))
            .collect();
        stretches.sort_by_key(|(addresses, _)| addresses.start);
        stretches.dedup_by(|(later, later_written), (earlier, written)| {
            let overlaps = later.start < earlier.end;
            if overlaps {
                earlier.end = earlier.end.max(later.end);
                *written |= *later_written;
            }
            overlaps
        });
        stretches.retain(|&(_, written)| written);
        let shadow_of = windows.iter().map(|window| {
            let index =
                stretches.partition_point(|(addresses, _)| addresses.end <= window.start.addr());
            stretches
                .get(index)?
                .0
                .contains(&window.start.addr())
                .then_some(index)
        });
        let shadow_of = shadow_of.collect();
        let shadows = stretches.into_iter().map(|(addresses, _)| Shadow {
            pages: (0..=(addresses.len() >> word_shift) / PAGE)
                .map(|_| None)
                .collect(),
            addresses,
        });
        let order = Order {
            forgotten: 0,
            group: 0,
            subgroups: [0; _],
            barrier: 0,
        };
        Self {
            reporter: Reporter {
                program,
                symbols,
                batching,
            },
            windows: windows.into(),
            shadows: shadows.collect(),
            shadow_of,
            word_shift,
            phase: 0,
            group_phases: Vec::new(),
            storage: order.clone(),
            workgroup: order,
            first_local: 0,
        }
    }

    fn next_phase(&mut self) -> Result<u32, Error> {
        let too_long = || Error::lacks("checking a dispatch with 2^32 workgroups and barriers");
        self.phase = self.phase.checked_add(1).ok_or_else(too_long)?;
        Ok(self.phase)
    }

    /// Starts a batch. They must come in order, with at most one workgroup in each.
    pub fn begin(&mut self, batch: Batch) -> Result<(), Error> {
        self.first_local = batch.first_local;
        if batch.first_local == 0 {
            let phase = self.next_phase()?;
            self.group_phases.push(phase);
            (self.storage.group, self.workgroup.group) = (phase, phase);
            self.workgroup.forgotten = phase - 1;
        }
        Ok(())
    }

    fn invocation(&self, access: Access) -> Invocation {
        let started = self
            .group_phases
            .partition_point(|&first| first <= access.phase());
        Invocation {
            group: started as u64 - 1,
            local: access.local(),
            site: access.site(),
        }
    }

    pub fn barrier(&mut self, active: &Mask, orders: Barrier, site: u32) -> Result<(), Error> {
        let phase = self.next_phase()?;
        if orders == Barrier::SUB_GROUP {
            for subgroup in active.lanes().map(|lane| lane / SUBGROUP) {
                (
                    self.storage.subgroups[subgroup],
                    self.workgroup.subgroups[subgroup],
                ) = (phase, phase);
            }
            return Ok(());
        }
        if active.count() as usize != self.reporter.program.invocations() {
            let absent = (0..)
                .zip(active.lanes())
                .take_while(|(index, lane)| index == lane)
                .count();
            let present = active.lanes().next().unwrap_or(0);
            let [present, absent] =
                [present, absent].map(|lane| self.invocation(Access::new(phase, site, lane)));
            return Err(self.reporter.missed_barrier(present, absent));
        }
        if orders.contains(Barrier::STORAGE) {
            self.storage.barrier = phase;
        }
        if orders.contains(Barrier::WORK_GROUP) {
            self.workgroup.barrier = phase;
        }
        Ok(())
    }

    pub fn access(
        &mut self,
        registers: &Registers,
        active: &Mask,
        at: Location,
        Origin { index, len, shift }: Origin,
        site: u32,
    ) -> Result<(), Error> {
        let region = registers[at.region].value as usize;
        let (window, place) = (
            self.windows[region],
            self.reporter.program.regions[region].place,
        );
        let sites = &self.reporter.symbols.sites[..];
        let kind = sites[site as usize];
        let order = if matches!(place, Place::Workgroup(_)) {
            &self.workgroup
        } else {
            &self.storage
        };
        for lane in active.lanes() {
            let access = Access::new(self.phase, site, self.first_local + lane);
            let offset = registers.lane::<u32>(at.offset, lane);
            if offset == STRAY {
                let (index, len) = (registers.lane(index, lane), registers.lane(len, lane));
                return Err(self
                    .reporter
                    .stray_index(self.invocation(access), region, index, len));
            }
            let start = offset as usize + at.plus as usize;
            let end = start + usize::from(at.width);
            if end > window.len && matches!(place, Place::Binding { .. } | Place::Params) {
                return Err(self.reporter.short_binding(
                    self.invocation(access),
                    region,
                    start,
                    window.len,
                ));
            }
            let Some(shadow) = self.shadow_of[region] else {
                continue;
            };
            let shadow = &mut self.shadows[shadow];
            let base = window.start.addr() - shadow.addresses.start;
            for word in (base + start) >> self.word_shift..=(base + end - 1) >> self.word_shift {
                if let Some(earlier) = shadow.history(word)?.record(access, kind, order, sites) {
                    let parties = [earlier, access].map(|party| self.invocation(party));
                    return Err(self.reporter.race(
                        parties,
                        region,
                        start,
                        registers.lane(shift, lane),
                    ));
                }
            }
        }
        Ok(())
    }
}
