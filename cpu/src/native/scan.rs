//! Prefix scans along one axis.
//!
//! How the work is cut depends on the layout alone, so floats give the same bits on any machine.

use std::sync::OnceLock;

use wycl_shaders::ScanSpec;

use super::copy::stage;
use super::layout::{Array, Axis, Nest, TASK_BYTES, for_each_range};
use super::sweeps::{Carry, MAX_LINES, Output, Panel, Sweeps};
use crate::{Engine, Error};

/// With fewer panels than this, long ones are cut into stretches to keep all threads busy.
const ENOUGH_PANELS: usize = 32;
/// Fewer neighbouring lines than this are scanned one by one.
const MIN_LINES: usize = 8;

/// Scans as if `src` were read in full first.
///
/// # Safety
/// No other thread may write the elements of `src` or use those of `dst`, which must be writable.
pub(crate) unsafe fn scan(
    engine: &Engine,
    dst: &Array<'_>,
    src: &Array<'_>,
    spec: ScanSpec,
) -> Result<(), Error> {
    dst.expect_like(src)?;
    if spec.axis >= dst.shape.len() || spec.dtype.size() != dst.width {
        return Err(Error::Internal(format!("{spec:?} does not fit {dst:?}")));
    }
    let sweeps = Sweeps::find(spec.dtype, spec.op).ok_or_else(|| {
        let (op, dtype) = (spec.op, spec.dtype);
        Error::Unsupported(format!("the CPU device has no {op:?} scan of {dtype}"))
    })?;
    if dst.count == 0 {
        return Ok(());
    }
    if dst.overlaps(src) && !dst.coincides(src) {
        // SAFETY: the caller's promise covers `src`, and the staged copy is ours alone.
        return unsafe {
            let (_memory, staged) = stage(engine, src)?;
            scan(engine, dst, &staged, spec)
        };
    }
    let (output, seed) = match spec.exclusive {
        true => (Output::Exclusive, sweeps.empty),
        false => (Output::Inclusive, sweeps.neutral),
    };
    let scan = Scan {
        engine,
        panels: Panels::new(dst, src, spec.axis),
        sweeps,
        output,
        seed,
    };
    let panels = &scan.panels;
    let rows_per_task = TASK_BYTES / 4 / dst.width / panels.lines;
    // SAFETY: the panels consist of the caller's elements, and each is read before it is written.
    unsafe {
        if panels.count < ENOUGH_PANELS && panels.along.len > 2 * rows_per_task {
            scan.in_stretches(rows_per_task);
        } else {
            scan.whole_panels(rows_per_task / panels.along.len);
        }
    }
    Ok(())
}

/// The lines of a scan, gathered into panels.
struct Panels {
    outer: Nest<2>,
    across: Axis<2>,
    along: Axis<2>,
    /// The most lines in a panel.
    lines: usize,
    count: usize,
}

impl Panels {
    fn new(dst: &Array<'_>, src: &Array<'_>, axis: usize) -> Self {
        let mut outer = Nest::new([dst, src], (0..dst.shape.len()).filter(|&a| a != axis));
        let adjacent = |a: &Axis<2>| a.len >= MIN_LINES && a.strides == [dst.width as isize; 2];
        let across = match outer.axes.last() {
            Some(inner) if adjacent(inner) => outer.pop(),
            _ => Axis::UNIT,
        };
        Self {
            count: outer.count() * across.len.div_ceil(MAX_LINES),
            lines: across.len.min(MAX_LINES),
            along: Axis::of([dst, src], axis),
            outer,
            across,
        }
    }

    fn get(&self, index: usize) -> Panel {
        let per_row = self.across.len.div_ceil(MAX_LINES);
        let row = self.outer.at(index / per_row);
        let (first, across) = self.across.piece(row, index % per_row, MAX_LINES);
        Panel {
            first,
            along: self.along,
            across,
        }
    }
}

struct Scan<'a> {
    engine: &'a Engine,
    panels: Panels,
    sweeps: Sweeps,
    output: Output,
    /// What each line's total starts from.
    seed: Carry,
}

impl Scan<'_> {
    unsafe fn sweep(&self, panel: &Panel, output: Output, carries: &mut [Carry]) {
        // SAFETY: the caller passes a part of one of our panels.
        unsafe { (self.sweeps.sweep)(self.engine.simd, panel, output, carries) }
    }

    unsafe fn whole_panels(&self, panels_per_task: usize) {
        let Panels { along, across, .. } = self.panels;
        for_each_range(
            &self.engine.pool,
            self.panels.count,
            panels_per_task,
            |range| {
                // SAFETY: each panel goes to one task.
                unsafe {
                    if across.len == 1 {
                        for first in self.panels.outer.walk(range) {
                            self.sweep(
                                &Panel {
                                    first,
                                    along,
                                    across,
                                },
                                self.output,
                                &mut [self.seed],
                            );
                        }
                    } else {
                        for panel in range.map(|index| self.panels.get(index)) {
                            let carries = &mut [self.seed; MAX_LINES][..panel.across.len];
                            self.sweep(&panel, self.output, carries);
                        }
                    }
                }
            },
        );
    }

    /// Reduces each stretch, passes the running totals on, and scans it while it is in the cache.
    unsafe fn in_stretches(&self, rows: usize) {
        let stretches = self.panels.along.len.div_ceil(rows);
        let passed_on = vec![OnceLock::<Vec<Carry>>::new(); self.panels.count * stretches];
        self.engine.pool.for_each(passed_on.len(), &|task| {
            let mut panel = self.panels.get(task / stretches);
            (panel.first, panel.along) = panel.along.piece(panel.first, task % stretches, rows);
            let mut totals = vec![self.sweeps.neutral; panel.across.len];
            // SAFETY: each stretch goes to one task.
            unsafe { self.sweep(&panel, Output::Nothing, &mut totals) };
            // Tasks start in order, so the one before is under way or done.
            let mut starts = match task % stretches {
                0 => vec![self.seed; totals.len()],
                _ => await_value(&passed_on[task - 1]).clone(),
            };
            for (total, &start) in totals.iter_mut().zip(&starts) {
                *total = (self.sweeps.combine)(start, *total);
            }
            passed_on[task].get_or_init(|| totals);
            // SAFETY: as above.
            unsafe { self.sweep(&panel, self.output, &mut starts) };
        });
    }
}

/// Spins for about as long as going to sleep and waking would take, and then sleeps.
fn await_value<T>(cell: &OnceLock<T>) -> &T {
    for _ in (0..1000).take_while(|_| cell.get().is_none()) {
        std::hint::spin_loop();
    }
    cell.wait()
}
