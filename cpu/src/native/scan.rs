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
    let rows_per_task = TASK_BYTES / 2 / dst.width / panels.lines;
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

    /// Reduces each stretch, scans those totals, and then scans each stretch from its total.
    unsafe fn in_stretches(&self, rows: usize) {
        let stretches = self.panels.along.len.div_ceil(rows);
        let stretch = |task: usize| {
            let panel = self.panels.get(task / stretches);
            let (first, along) = panel.along.piece(panel.first, task % stretches, rows);
            Panel {
                first,
                along,
                ..panel
            }
        };
        let tasks = self.panels.count * stretches;
        let totals = vec![OnceLock::new(); tasks];
        self.engine.pool.for_each(tasks, &|task| {
            let panel = stretch(task);
            let mut total = vec![self.sweeps.neutral; panel.across.len];
            // SAFETY: this pass only reads.
            unsafe { self.sweep(&panel, Output::Nothing, &mut total) };
            totals[task].get_or_init(|| total);
        });
        let mut starts: Vec<_> = totals
            .into_iter()
            .filter_map(OnceLock::into_inner)
            .collect();
        for panel in starts.chunks_mut(stretches) {
            let mut running = [self.seed; MAX_LINES];
            for stretch in panel {
                for (total, running) in stretch.iter_mut().zip(&mut running) {
                    (*total, *running) = (*running, (self.sweeps.combine)(*running, *total));
                }
            }
        }
        self.engine.pool.for_each(tasks, &|task| {
            // Going backwards starts with what the first pass left in the cache.
            let task = tasks - 1 - task;
            // SAFETY: each stretch goes to one task.
            unsafe { self.sweep(&stretch(task), self.output, &mut starts[task].clone()) };
        });
    }
}
