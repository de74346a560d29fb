//! Matrix products: cuts them into windows and stretches of k, and picks a kernel for each.
//!
//! In the nests here the axes are n, m, k and then the batch, and the operands `dst`, `a` and `b`.

pub(super) mod cooperative;
pub(super) mod dot;
mod shape;
pub(super) mod tiled;

use minijinja::{Value, context};
use smallvec::SmallVec;

use super::copy::{copy, strided};
use super::fill::fill;
use super::launch::Params;
use super::nest::{Axis, Nest, Place, Window, count};
use super::overlap::{access_bytes, disjoint, scratch_like};
use crate::{Aspect, Binding, DType, Memory, PlanError, Planner, Target, View};
use shape::{Form, Method};

/// More than any buffer holds: only broadcast inputs come near it.
const MAX_K: u64 = 1 << 40;

const N: usize = 0;
const M: usize = 1;
const K: usize = 2;
const BATCH: usize = 3;

const DST: usize = 0;
const A: usize = 1;
const B: usize = 2;

/// Plans `dst[.., m, n] = a[.., m, k] @ b[.., k, n]`; all three have the same batch axes.
pub fn matmul(
    planner: &mut Planner<'_>,
    dst: &View,
    a: &View,
    b: &View,
    dtype: DType,
) -> Result<(), PlanError> {
    biased_matmul(planner, [dst, a, b], dtype, None)
}

/// As [`matmul`]. A `bias` is a contiguous row of the sum type that fits one binding, to be added
/// to each row of `dst`; then `dst` is contiguous, and no operand is empty.
pub(super) fn biased_matmul(
    planner: &mut Planner<'_>,
    [dst, a, b]: [&View; 3],
    dtype: DType,
    bias: Option<&View>,
) -> Result<(), PlanError> {
    check(planner.target, dtype)?;
    if dst.shape.contains(&0) || a.shape.contains(&0) {
        return fill(planner, dst, [0; 16]);
    }
    if let Some(k) = a.shape.last().filter(|&&k| k > MAX_K) {
        return Err(PlanError::Limit(format!(
            "matmul sums over {k} elements, but the most is {MAX_K}"
        )));
    }
    let dtype = dtype.unsigned();
    let has_matrices = dtype == DType::F16 && !cooperative::tiles(planner.target).is_empty();
    let copies = match has_matrices {
        true => Some(cooperative::in_units(planner, [a, b])?),
        false => None,
    };
    let [a, b] = copies.as_ref().map_or([a, b], <[_; 2]>::each_ref);
    let is_apart = |input| disjoint(dst, input, access_bytes(dst));
    if (dst.width >= 4 || has_matrices && rounds_as_it_stores(planner, [dst, a, b]))
        && is_apart(a)
        && is_apart(b)
    {
        return multiply(planner, [dst, a, b], dtype, bias);
    }
    let mut sums = scratch_like(planner, dst, sum_type(dtype).size() as u32);
    multiply(planner, [&sums, a, b], dtype, bias)?;
    if dtype == DType::F16 {
        let round = &mut |planner: &mut Planner<'_>, piece: &_| {
            strided::copy(planner, piece, strided::Source::Rounded)
        };
        return Nest::elementwise([dst, &sums]).split(planner, round);
    }
    // Narrow integers wrap to the low bytes of their sums.
    let ratio = i64::from(sums.width / dst.width);
    sums.width = dst.width;
    sums.strides.iter_mut().for_each(|stride| *stride *= ratio);
    copy(planner, dst, &sums)
}

/// Only the 64-bit types need an aspect.
pub(super) fn check(target: &Target, dtype: DType) -> Result<(), PlanError> {
    let aspect = if dtype.is_float() {
        Aspect::Fp64
    } else {
        Aspect::Int64
    };
    if dtype.size() == 8 && !target.aspects.has(aspect) {
        return Err(PlanError::MissingAspect {
            what: format!("matmul of {dtype}"),
            aspect,
        });
    }
    Ok(())
}

/// The type in which products of `dtype` are summed.
pub(super) fn sum_type(dtype: DType) -> DType {
    match dtype {
        DType::F16 => DType::F32,
        DType::U8 | DType::U16 => DType::U32,
        _ => dtype,
    }
}

/// What `matmul/operands.wgsl` needs to know of `dtype`.
fn operands_context(dtype: DType) -> Value {
    context! { item => sum_type(dtype).name(), width => dtype.size(), is_half => dtype == DType::F16 }
}

fn nest_of([dst, a, b]: [&View; 3]) -> Nest<3> {
    let (row, column) = (dst.shape.len() - 2, dst.shape.len() - 1);
    let n = Axis::new(
        dst.shape[column],
        [dst.strides[column], 0, b.strides[column]],
    );
    let m = Axis::new(dst.shape[row], [dst.strides[row], a.strides[row], 0]);
    let k = Axis::new(a.shape[column], [0, a.strides[column], b.strides[row]]);
    let batch = (0..row).map(|index| Axis::of([dst, a, b], index));
    let mut nest = Nest::new([dst, a, b].map(Place::of), &[n, m, k], batch);
    // The kernels write along n, and the transposed product is the product of the transposes.
    if m.len > 1 && m.strides[DST].unsigned_abs() < n.strides[DST].unsigned_abs() {
        nest.axes.swap(N, M);
        nest.places.swap(A, B);
        nest.axes
            .iter_mut()
            .for_each(|axis| axis.strides.swap(A, B));
    }
    nest
}

/// Whether a product of `f16` is one launch on cooperative matrices, which then needs no scratch.
fn rounds_as_it_stores(planner: &Planner<'_>, views: [&View; 3]) -> bool {
    let nest = nest_of(views);
    nest.fits(planner) && tiled::has_vectors(&nest, DST, N) && {
        let form = shape::choose(planner.target, &nest, DType::F16);
        matches!(form.method, Method::Cooperative(_)) && form.chunk_len >= nest.axes[K].len
    }
}

/// Multiplies into a destination that is apart from the inputs, and has the sum type unless the
/// product [`rounds_as_it_stores`].
fn multiply(
    planner: &mut Planner<'_>,
    [dst, a, b]: [&View; 3],
    dtype: DType,
    bias: Option<&View>,
) -> Result<(), PlanError> {
    let bias = bias.map(|bias| Bias {
        window: Window::new(planner, Place::of(bias), bias.bounds(), false),
        len: bias.count(),
        dst_offset: dst.offset,
    });
    let nest = nest_of([dst, a, b]);
    let mut partials = None;
    nest.split(planner, &mut |planner, piece| {
        let form = shape::choose(planner.target, piece, dtype);
        let (k, stretch) = (piece.axes[K].len, form.chunks * form.chunk_len);
        let mut start = 0;
        while start < k {
            let end = k.min(start + stretch);
            multiply_stretch(
                planner,
                &piece.slice(K, start..end),
                dtype,
                form,
                bias,
                &mut partials,
            )?;
            start = end;
        }
        Ok(())
    })
}

/// Adds one stretch of k to the result. `partials` is scratch memory that such calls share.
fn multiply_stretch(
    planner: &mut Planner<'_>,
    nest: &Nest<3>,
    dtype: DType,
    form: Form,
    bias: Option<Bias>,
    partials: &mut Option<Memory>,
) -> Result<(), PlanError> {
    let launch = |planner: &mut Planner<'_>, product: &Product<'_>| match form.method {
        Method::Tiled(tile) => tiled::launch(planner, product, tile),
        Method::Cooperative(tile) => cooperative::launch(planner, product, tile),
        Method::Dot(lanes) => dot::launch(planner, product, lanes, dot::Inputs::Two),
    };
    let accumulates = nest.axes[K].start > 0;
    let chunks = nest.axes[K].len.div_ceil(form.chunk_len);
    if chunks == 1 {
        return launch(
            planner,
            &Product {
                nest,
                dtype,
                chunk_len: form.chunk_len,
                accumulates,
                bias,
            },
        );
    }

    // Each chunk of k gives a dense matrix of its own. Summing those in a fixed order, rather than
    // with atomics, keeps the result the same on every run.
    let width = nest.places[DST].width;
    let mut split = nest.clone();
    split.axes[K].len = chunks;
    let bytes = count(&split.axes) * u64::from(width);
    split.places[DST] = Place::start(planner.reuse_scratch(partials, bytes), width);
    split.pack(DST, 0..);
    let mut sum = nest.clone();
    sum.places = [nest.places[DST], split.places[DST], split.places[DST]];
    for (axis, partial) in sum.axes.iter_mut().zip(&split.axes) {
        axis.strides = [axis.strides[DST], partial.strides[DST], 0];
    }
    sum.axes[K].len = chunks;
    split.axes[K].len = nest.axes[K].len;

    launch(
        planner,
        &Product {
            nest: &split,
            dtype,
            chunk_len: form.chunk_len,
            accumulates: false,
            bias: None,
        },
    )?;
    let lanes = dot::lanes(planner.target, &sum);
    let sum = Product {
        nest: &sum,
        dtype: sum_type(dtype),
        chunk_len: chunks,
        accumulates,
        bias,
    };
    dot::launch(planner, &sum, lanes, dot::Inputs::One)
}

/// A row that is added to each row of a contiguous result.
#[derive(Clone, Copy)]
struct Bias {
    window: Window,
    len: u64,
    /// Where the whole result starts, in bytes.
    dst_offset: u64,
}

/// The work of one launch.
struct Product<'a> {
    /// The stride of `dst` along k is that between the results of neighbouring chunks.
    nest: &'a Nest<3>,
    dtype: DType,
    chunk_len: u64,
    /// Whether the results are added to `dst`.
    accumulates: bool,
    /// It counts unless the product accumulates.
    bias: Option<Bias>,
}

impl Product<'_> {
    /// The bindings of `windows` and the parameters `fields`, each followed by those of the bias.
    fn arguments(&self, windows: &[Window], fields: &[u32]) -> (SmallVec<[Binding; 4]>, Params) {
        let mut bindings: SmallVec<_> = windows.iter().map(|window| window.binding).collect();
        let mut params = Params::new(fields);
        if let Some(bias) = self.bias {
            let start = windows[DST].binding.offset as i64 - bias.dst_offset as i64;
            let phase =
                (start / i64::from(self.nest.places[DST].width)).rem_euclid(bias.len as i64);
            bindings.push(bias.window.binding);
            params.extend([bias.window.origin, bias.len as u32, phase as u32]);
        }
        (bindings, params)
    }

    fn chunks(&self) -> u64 {
        self.nest.axes[K].len.div_ceil(self.chunk_len)
    }

    fn windows(&self, planner: &Planner<'_>) -> [Window; 3] {
        let dst = self
            .nest
            .slice(K, 0..self.chunks())
            .window(planner, DST, true);
        [
            dst,
            self.nest.window(planner, A, false),
            self.nest.window(planner, B, false),
        ]
    }
}
