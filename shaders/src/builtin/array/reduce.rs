//! Reductions: cuts lines into windows and chunks, and combines their partial results.
//!
//! In the nests here the reduced axes come first. The operands are the destination, the source and
//! the extra input.

use minijinja::context;
use smallvec::{SmallVec, smallvec};

use super::elementwise::elementwise;
use super::formula::formula;
use super::{THREADS, walk};
use crate::builtin::lanes::{Lanes, Walk};
use crate::builtin::launch::{Launch, Params};
use crate::builtin::nest::{Axes, Axis, Nest, Place, Window, count};
use crate::builtin::overlap::scratch_like;
use crate::builtin::{Kernel, template, tuning};
use crate::scalar::{link, value_type};
use crate::{DType, Elementwise, Expression, Leaf, PlanError, Planner, ScanOp, Target, View};

const DST: usize = 0;
const SRC: usize = 1;

/// A lane's share of a chunk is at most this many rounds, which bounds the rounding error of a sum.
const MAX_ROUNDS: u64 = 64;
/// More than a window holds: only broadcast inputs come near it.
const MAX_LEN: u64 = 1 << 31;

/// Sets each element of `dst` to the combination of `expression` over a line of `src`.
#[derive(Clone, Debug)]
pub struct Reduce<V> {
    /// It takes an element of `src`, and then `extra` if there is one. Its type, which has at least
    /// four bytes, is the one that totals are kept in. Its position is the index along the line,
    /// which must then have one axis.
    pub expression: Expression,
    /// How values combine.
    pub op: ScanOp,
    /// The type of `dst`, to which each total is converted.
    pub dtype: DType,
    /// Not empty.
    pub src: V,
    /// One value for each line, in the shape of `dst`.
    pub extra: Option<V>,
    /// The shape of `src`, with the length one along the reduced axes. It overlaps no input.
    pub dst: V,
}

impl<V> Reduce<V> {
    /// Converts the operands, the inputs first.
    pub fn map<U>(&self, mut f: impl FnMut(&V) -> U) -> Reduce<U> {
        Reduce {
            expression: self.expression,
            op: self.op,
            dtype: self.dtype,
            src: f(&self.src),
            extra: self.extra.as_ref().map(&mut f),
            dst: f(&self.dst),
        }
    }
}

/// What one dispatch computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Pass {
    expression: Expression,
    op: ScanOp,
    dtype: DType,
}

impl Pass {
    fn item(&self) -> DType {
        self.expression.dtype(self.expression.result())
    }
}

/// The functions that combine two of `item` by `op`, and that give the identity.
pub(super) fn combination(op: ScanOp, item: DType) -> [String; 2] {
    let (combine, identity) = match op {
        ScanOp::Sum if item == DType::F32 => ("quick_add", "zero"),
        ScanOp::Sum => ("add", "zero"),
        ScanOp::Product => ("multiply", "one"),
        ScanOp::Min => ("minimum", "highest"),
        ScanOp::Max => ("maximum", "lowest"),
    };
    [combine, identity].map(|name| format!("{name}_{item}"))
}

/// A specialisation of `array/reduce.wgsl`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::builtin) struct Fold {
    pass: Pass,
    across_rank: u8,
    along_rank: u8,
    items: u8,
}

impl Fold {
    pub fn source(&self, target: &Target) -> Result<String, PlanError> {
        let (
            Pass {
                expression,
                op,
                dtype,
            },
            item,
        ) = (self.pass, self.pass.item());
        let [combine, identity] = combination(op, item);
        let dtypes = std::iter::once(dtype).chain(expression.input_dtypes());
        let context = context! {
            widths => dtypes.map(DType::size).collect::<Vec<_>>(),
            dtype => dtype.name(),
            item => item.name(),
            item_type => value_type(item),
            combine,
            identity,
            formula => formula(&expression),
            has_position => expression.has_position(),
            across_rank => self.across_rank,
            along_rank => self.along_rank,
            items => self.items,
            threads => THREADS,
        };
        link(&template::render("array/reduce.wgsl", context)?, target)
    }
}

/// Plans `operation`.
pub fn reduce(planner: &mut Planner<'_>, operation: &Reduce<View>) -> Result<(), PlanError> {
    let Reduce {
        expression,
        op,
        dtype,
        ..
    } = *operation;
    let pass = Pass {
        expression,
        op,
        dtype,
    };
    let (nest, along) = arrange(operation, &operation.dst);
    if nest.fits(planner) {
        return fold(planner, &nest, along, pass, false);
    }
    let item = pass.item();
    let totals = scratch_like(planner, &operation.dst, item.size() as u32);
    let (nest, along) = arrange(operation, &totals);
    nest.split(planner, &mut |planner, piece| {
        let accumulates = piece.axes[..along].iter().any(|axis| axis.start > 0);
        fold(
            planner,
            piece,
            along,
            Pass {
                dtype: item,
                ..pass
            },
            accumulates,
        )
    })?;
    let conversion = Elementwise {
        expression: Expression::conversion(item, dtype),
        inputs: smallvec![Leaf::View(totals)],
        dst: operation.dst.clone(),
    };
    elementwise(planner, &conversion)
}

/// The nest that reduces into `dst`, and how many of its axes are reduced.
fn arrange(operation: &Reduce<View>, dst: &View) -> (Nest<3>, usize) {
    let src = &operation.src;
    let views = [dst, src, operation.extra.as_ref().unwrap_or(dst)];
    let axes = |is_kept| (0..src.shape.len()).filter(move |&axis| (dst.shape[axis] > 1) == is_kept);
    let reduced = axes(false).map(|axis| Axis::of([src], axis));
    let line = if operation.expression.has_position() {
        let moving: Axes<1> = reduced.filter(|axis| axis.len > 1).collect();
        Nest::new([Place::of(src)], &moving, [])
    } else {
        Nest::new([Place::of(src)], &[], reduced)
    };
    let in_source = |axis: &Axis<1>| Axis::new(axis.len, [0, axis.strides[0], 0]);
    let along: Axes<3> = line.axes.iter().map(in_source).collect();
    let mut places = views.map(Place::of);
    places[SRC] = line.places[0];
    let across = axes(true).map(|axis| Axis::of(views, axis));
    (Nest::new(places, &along, across), along.len())
}

/// How the lines of a nest are shared among workgroups.
struct Shares {
    lanes: Lanes,
    /// The workgroups that take one chunk of every line.
    blocks: u64,
    chunks: u64,
    rounds: u64,
}

impl Shares {
    /// Each lane makes `items` loads in a round, and there is `room` for that many chunks.
    fn new(
        target: &Target,
        (along, across): (&[Axis<3>], &[Axis<3>]),
        items: u64,
        room: u64,
    ) -> Self {
        let nearest = |axes: &[Axis<3>]| {
            let moving = axes.iter().find(|axis| axis.len > 1);
            moving.map_or(u64::MAX, |axis| axis.strides[SRC].unsigned_abs())
        };
        let walk = Walk {
            lines: count(across),
            steps: count(along).div_ceil(items),
            is_along_memory: nearest(along) <= nearest(across),
        };
        let busy = tuning::of(target).busy_groups;
        let lanes = walk.lanes(THREADS as u16, busy);
        let (blocks, all_rounds) = (
            walk.lines.div_ceil(lanes.teams),
            walk.steps.div_ceil(lanes.count),
        );
        let wanted = match all_rounds {
            // A few rounds take less time than a second dispatch.
            ..=16 => 1,
            _ => (all_rounds.div_ceil(MAX_ROUNDS)).max((2 * busy / blocks).min(all_rounds / 4)),
        };
        let rounds = all_rounds.div_ceil(wanted.min(room).max(1));
        Self {
            lanes,
            blocks,
            chunks: all_rounds.div_ceil(rounds),
            rounds,
        }
    }
}

/// Reduces a nest that fits. If it `accumulates`, its totals join those in the destination.
fn fold(
    planner: &mut Planner<'_>,
    nest: &Nest<3>,
    along: usize,
    pass: Pass,
    accumulates: bool,
) -> Result<(), PlanError> {
    let (len, lines) = (count(&nest.axes[..along]), count(&nest.axes[along..]));
    if len > MAX_LEN || len.saturating_mul(lines) > MAX_LEN << 8 {
        return Err(PlanError::Limit(format!(
            "a reduction of a broadcast array takes lines of {MAX_LEN} elements, and {} in all",
            MAX_LEN << 8
        )));
    }
    let item = pass.item();
    // On an H200, loads of four elements are no faster than these of one.
    let items = u64::from(tuning::of(planner.target).dot.items);
    let layer = lines * item.size() as u64;
    let room = planner.target.max_binding_bytes / layer;
    let shares = Shares::new(planner.target, nest.axes.split_at(along), items, room);
    let is_last = shares.chunks == 1;

    let mut first = nest.clone();
    let mut dst = first.window(planner, DST, true);
    if !is_last {
        first.places[DST] =
            Place::start(planner.scratch(shares.chunks * layer), item.size() as u32);
        first.pack(DST, along..);
        dst = Window::new(planner, first.places[DST], 0..shares.chunks * layer, true);
    }
    let (line, across) = first.axes.split_at(along);
    let inputs = (1..=pass.expression.input_dtypes().count())
        .map(|input| first.window(planner, input, false));
    let windows: SmallVec<[_; 3]> = std::iter::once(dst).chain(inputs).collect();
    let kernel = Fold {
        pass: Pass {
            dtype: if is_last { pass.dtype } else { item },
            ..pass
        },
        across_rank: walk::rank(across.len(), 0),
        along_rank: walk::rank(along, len * lines),
        items: items as u8,
    };
    let mut params =
        Params::new(&[lines, len, shares.chunks, shares.rounds].map(|field| field as u32));
    params.extend(shares.lanes.params());
    params.extend([u32::from(accumulates && is_last)]);
    if pass.expression.has_position() {
        let start = line.first().map_or(0, |axis| axis.start);
        params.extend([start as u32, (start >> 32) as u32]);
    }
    let origins: SmallVec<[_; 3]> = windows.iter().map(|window| window.origin).collect();
    params.walk(&origins, across, kernel.across_rank);
    let line: Axes<1> = line
        .iter()
        .map(|axis| Axis::new(axis.len, [axis.strides[SRC]]))
        .collect();
    params.walk(&[0], &line, kernel.along_rank);
    let bindings: SmallVec<[_; 3]> = windows.iter().map(|window| window.binding).collect();
    Launch {
        kernel: Kernel::Fold(kernel),
        bindings: &bindings,
        params,
        groups: shares.blocks * shares.chunks,
        cost: len * lines * u64::from(nest.places[SRC].width + pass.expression.operations() / 16),
    }
    .plan(planner)?;
    if is_last {
        return Ok(());
    }

    let across = nest.axes.iter().zip(&first.axes).skip(along);
    let across = across
        .map(|(whole, packed)| Axis::new(whole.len, [whole.strides[DST], packed.strides[DST], 0]));
    let places = [nest.places[DST], first.places[DST], nest.places[DST]];
    let partials = Nest::new(
        places,
        &[Axis::new(shares.chunks, [0, lines as i64, 0])],
        across,
    );
    let expression = Expression::conversion(item, item);
    fold(
        planner,
        &partials,
        1,
        Pass { expression, ..pass },
        accumulates,
    )
}
