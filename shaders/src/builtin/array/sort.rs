//! Stable sorting of rows: by counting if they are short, else by radix, a byte at a time.

use minijinja::context;

use super::{THREADS, whole_window};
use crate::builtin::launch::{Launch, Params};
use crate::builtin::nest::Window;
use crate::builtin::overlap::scratch_like;
use crate::builtin::scan::scan;
use crate::builtin::tuning::{self, Block};
use crate::builtin::{Kernel, template};
use crate::{Aspect, Binding, DType, PlanError, Planner, ScanOp, ScanSpec, Target, View};

/// Up to this length, comparing all pairs takes less than the passes of a radix sort.
const SHORT_ROW: u64 = 256;
const DIGITS: u64 = 256;

/// Sorts each row of `src`. All views are contiguous, have the same two axes and do not overlap.
#[derive(Clone, Debug)]
pub struct Sort<V> {
    /// An integer type, `F32` or `F64`. Narrow integers are held in the low bytes of words.
    pub dtype: DType,
    /// Whether the greatest comes first. Equal elements keep their order either way.
    pub descending: bool,
    /// Not empty.
    pub src: V,
    /// The sorted elements.
    pub dst: V,
    /// Where in its row each came from, as `U32`.
    pub indices: Option<V>,
    /// A word for each element, which goes to `indices` in place of its index.
    pub payload: Option<V>,
}

impl<V> Sort<V> {
    /// Converts the operands, the input first.
    pub fn map<U>(&self, mut f: impl FnMut(&V) -> U) -> Sort<U> {
        Sort {
            dtype: self.dtype,
            descending: self.descending,
            src: f(&self.src),
            payload: self.payload.as_ref().map(&mut f),
            dst: f(&self.dst),
            indices: self.indices.as_ref().map(f),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Stage {
    Short,
    Count,
    Move,
}

/// A specialisation of one of `array/sort_*.wgsl`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::builtin) struct Order {
    stage: Stage,
    dtype: DType,
    has_indices: bool,
}

fn teams_are_subgroups(target: &Target) -> bool {
    target.aspects.has(Aspect::Subgroups)
        && target.has_subgroup_barrier
        && (target.min_subgroup_size, target.max_subgroup_size) == (32, 32)
}

impl Order {
    pub fn name(self) -> &'static str {
        match self.stage {
            Stage::Short => "sort_short",
            Stage::Count => "sort_count",
            Stage::Move => "sort_move",
        }
    }

    pub fn source(self, target: &Target) -> Result<String, PlanError> {
        let Block { threads, items } = tuning::of(target).sort;
        let context = context! {
            size => self.dtype.size(),
            is_float => self.dtype.is_float(),
            is_signed => self.dtype.is_signed_integer(),
            has_indices => self.has_indices,
            teams_are_subgroups => teams_are_subgroups(target),
            threads => if self.stage == Stage::Short { THREADS } else { threads.into() },
            items,
        };
        template::render(&format!("array/{}.wgsl", self.name()), context)
    }
}

/// Elements, and their indices if those are wanted.
#[derive(Clone, Copy)]
struct Side {
    values: Window,
    indices: Window,
}

fn to_read(window: Window) -> Binding {
    Binding {
        writable: false,
        ..window.binding
    }
}

/// Plans `operation`.
pub fn sort(planner: &mut Planner<'_>, operation: &Sort<View>) -> Result<(), PlanError> {
    let Sort {
        dtype,
        descending,
        src,
        dst,
        indices,
        payload,
    } = operation;
    let (rows, len, has_indices) = (src.shape[0], src.shape[1], indices.is_some());
    let side = |planner: &Planner<'_>, values: &View, indices: Option<&View>| {
        let window = |view| whole_window(planner, "sorting", view, true);
        Ok(Side {
            values: window(values)?,
            indices: window(indices.unwrap_or(values))?,
        })
    };
    let (mut from, result) = (
        side(planner, src, payload.as_ref())?,
        side(planner, dst, indices.as_ref())?,
    );
    let tiles = len.div_ceil(tuning::of(planner.target).sort.span());
    let launch = |planner: &mut Planner<'_>,
                  stage,
                  (from, to): (Side, Side),
                  counts,
                  byte: u64,
                  bindings: &[_]| {
        let origins =
            [to.values, from.values, to.indices, from.indices].map(|window| window.origin);
        let mut params = Params::new(&origins);
        params.extend([
            counts,
            rows as u32,
            len as u32,
            tiles as u32,
            8 * byte as u32,
        ]);
        let flip = if *descending { u32::MAX } else { 0 };
        params.extend([flip, u32::from(byte > 0 || payload.is_some())]);
        let is_short = stage == Stage::Short;
        Launch {
            kernel: Kernel::Order(Order {
                stage,
                dtype: *dtype,
                has_indices: has_indices && stage != Stage::Count,
            }),
            bindings,
            params,
            groups: if is_short {
                (rows * len).div_ceil(THREADS)
            } else {
                rows * tiles
            },
            cost: rows * len * if is_short { len } else { 16 },
        }
        .plan(planner)
    };
    if len <= SHORT_ROW && payload.is_none() {
        let bindings = [
            result.values.binding,
            to_read(from.values),
            result.indices.binding,
        ];
        let bindings = &bindings[..2 + usize::from(has_indices)];
        return launch(planner, Stage::Short, (from, result), 0, 0, bindings);
    }

    let spare_values = scratch_like(planner, dst, dst.width);
    let spare_indices = has_indices.then(|| scratch_like(planner, dst, 4));
    let spare = side(planner, &spare_values, spare_indices.as_ref())?;
    let shape = [rows, DIGITS * tiles];
    let counts = View::contiguous(planner.scratch(shape[0] * shape[1] * 4), 0, 4, &shape);
    let table = whole_window(planner, "sorting", &counts, true)?;
    let spec = ScanSpec {
        dtype: DType::U32,
        op: ScanOp::Sum,
        exclusive: true,
        axis: 1,
    };
    let passes = dtype.size() as u64;
    for byte in 0..passes {
        let to = if (passes - byte) % 2 == 1 {
            result
        } else {
            spare
        };
        let bindings = [table.binding, to_read(from.values)];
        launch(
            planner,
            Stage::Count,
            (from, to),
            table.origin,
            byte,
            &bindings,
        )?;
        scan(planner, &counts, &counts, spec)?;
        let bindings = [
            to.values.binding,
            to_read(from.values),
            to_read(table),
            to.indices.binding,
            to_read(from.indices),
        ];
        let bindings = &bindings[..if has_indices { 5 } else { 3 }];
        launch(
            planner,
            Stage::Move,
            (from, to),
            table.origin,
            byte,
            bindings,
        )?;
        from = to;
    }
    Ok(())
}
