//! Products as separate dot products: matrix by vector, tiny matrices, and the sums of split ones.

use minijinja::context;

use super::{A, B, K, M, N, Product, operands_context};
use crate::builtin::lanes::{Lanes, Walk};
use crate::builtin::launch::{Launch, Rank};
use crate::builtin::nest::{Axes, Nest, count};
use crate::builtin::tuning::{self, Block};
use crate::builtin::{Kernel, template};
use crate::{DType, PlanError, Planner, Target};

/// The factors in each term.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::builtin) enum Inputs {
    One = 1,
    Two = 2,
}

/// A specialisation of `matmul/dot.wgsl`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::builtin) struct Dot {
    pub dtype: DType,
    pub inputs: Inputs,
    pub has_bias: bool,
    pub rank: Rank,
    pub block: Block,
}

impl Dot {
    pub fn source(self) -> Result<String, PlanError> {
        let context = context! {
            inputs => ["a", "b"][..self.inputs as usize].to_vec(),
            is_vector => false,
            stores_vectors => false,
            has_bias => self.has_bias,
            rank => self.rank.axes(),
            threads => self.block.threads,
            items => self.block.items,
            ..operands_context(self.dtype)
        };
        template::render("matmul/dot.wgsl", context)
    }
}

/// The input that has the most elements to read.
fn main_input(nest: &Nest<3>) -> usize {
    let steps_along = |axis: usize| nest.axes[axis].strides[B] != 0;
    if steps_along(N) && nest.axes[N].len >= nest.axes[M].len {
        B
    } else {
        A
    }
}

/// The axes that number the results, the main input's fastest first.
fn result_axes(nest: &Nest<3>) -> Axes<3> {
    let mut axes = nest.axes.clone();
    axes.remove(K);
    axes.retain(|axis| axis.len > 1);
    let main = main_input(nest);
    axes.sort_unstable_by_key(|axis| axis.strides[main].unsigned_abs());
    axes
}

pub(super) fn lanes(target: &Target, nest: &Nest<3>) -> Lanes {
    let tuning = tuning::of(target);
    let (axes, main) = (result_axes(nest), main_input(nest));
    let step = nest.axes[K].strides[main].unsigned_abs();
    let walk = Walk {
        lines: count(&axes),
        steps: nest.axes[K].len.div_ceil(4),
        is_along_memory: axes
            .iter()
            .all(|axis| !(1..step).contains(&axis.strides[main].unsigned_abs())),
    };
    walk.lanes(tuning.dot.threads, tuning.busy_groups)
}

pub(super) fn launch(
    planner: &mut Planner<'_>,
    product: &Product<'_>,
    lanes: Lanes,
    inputs: Inputs,
) -> Result<(), PlanError> {
    let (axes, k) = (result_axes(product.nest), product.nest.axes[K]);
    let kernel = Dot {
        dtype: product.dtype,
        inputs,
        has_bias: product.bias.is_some(),
        rank: Rank::of(&axes),
        block: tuning::of(planner.target).dot,
    };
    let windows = product.windows(planner);
    let results = count(&axes);
    let [dst_origin, a_origin, b_origin] = windows.map(|window| window.origin);
    let [dst_step, a_step, b_step] = k.strides.map(|stride| stride as u32);
    let [lane_bits, lanes_adjacent] = lanes.params();
    let fields = [
        dst_origin,
        a_origin,
        b_origin,
        dst_step,
        a_step,
        b_step,
        k.len as u32,
        product.chunk_len as u32,
        results as u32,
        lane_bits,
        lanes_adjacent,
        product.accumulates.into(),
    ];
    let (bindings, params) = product.arguments(&windows[..1 + inputs as usize], &fields);
    Launch {
        kernel: Kernel::Dot(kernel),
        bindings: &bindings,
        params: params.axes(&axes, kernel.rank),
        groups: results.div_ceil(lanes.teams) * product.chunks(),
        cost: results * (k.len + 1) * product.dtype.size().max(4) as u64,
    }
    .plan(planner)
}
