//! Scan: cuts lines into windows, carries totals between them, and picks a kernel for each.
//!
//! In the nests here axis 0 is the scanned one and the others number the lines. The operands are
//! the destination, the source, and a seed for each line.

pub(super) mod chained;
pub(super) mod element;
pub(super) mod lines;

use super::copy::copy;
use super::nest::{Axis, Nest, Place, VECTOR_BYTES, count};
use super::overlap::{access_bytes, disjoint, identical, scratch_like};
use crate::{DType, Memory, PlanError, Planner, View};
use element::Element;

/// How a scan combines two elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ScanOp {
    /// Addition; integers wrap.
    Sum,
    /// Multiplication; integers wrap.
    Product,
    /// The smaller; NaN wins.
    Min,
    /// The larger; NaN wins.
    Max,
}

/// The parameters of a scan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ScanSpec {
    /// The type of both operands.
    pub dtype: DType,
    /// The operator.
    pub op: ScanOp,
    /// Whether an element is left out of its own result.
    pub exclusive: bool,
    /// The axis to scan along.
    pub axis: usize,
}

const DST: usize = 0;
const SRC: usize = 1;
const SEEDS: usize = 2;

/// What to do with the lines of a nest.
#[derive(Clone, Copy, Debug)]
struct Pass {
    element: Element,
    exclusive: bool,
    in_place: bool,
    /// Whether reading whole vectors of the source touches nothing that others write.
    vectors_apart: bool,
    /// Whether each line starts from its seed.
    seeded: bool,
    /// Whether each line's total replaces its seed.
    keeps_total: bool,
}

impl Pass {
    /// The field `flags` of `scan/quad.wgsl`.
    fn flags(self) -> u32 {
        u32::from(self.exclusive) | u32::from(self.seeded) << 1 | u32::from(self.keeps_total) << 2
    }

    /// Whether an operand of `nest` can move in aligned vectors.
    fn has_vectors(self, nest: &Nest<3>, operand: usize) -> bool {
        let width = u64::from(self.element.width());
        self.vectors_apart && width >= 4 && nest.is_aligned(operand, 0, VECTOR_BYTES / width)
    }
}

/// Plans a scan between views of one shape, as if `src` were read in full first.
pub fn scan(
    planner: &mut Planner<'_>,
    dst: &View,
    src: &View,
    spec: ScanSpec,
) -> Result<(), PlanError> {
    let element = Element::new(spec.dtype, spec.op);
    element.check(planner.target)?;
    if dst.shape.contains(&0) {
        return Ok(());
    }
    let in_place = identical(dst, src);
    let vectors_apart = in_place || disjoint(dst, src, VECTOR_BYTES);
    if !vectors_apart && !disjoint(dst, src, access_bytes(dst)) {
        let staged = scratch_like(planner, dst, dst.width);
        copy(planner, &staged, src)?;
        return scan(planner, dst, &staged, spec);
    }
    let pass = Pass {
        element,
        exclusive: spec.exclusive,
        in_place,
        vectors_apart,
        seeded: false,
        keeps_total: false,
    };
    let axis = |index| Axis::of([dst, src], index);
    let lines = (0..dst.shape.len())
        .filter(|&index| index != spec.axis)
        .map(axis);
    let nest = Nest::new([Place::of(dst), Place::of(src)], &[axis(spec.axis)], lines);

    let mut carries = None;
    nest.split_sparing(planner, Some(0), &mut |planner, slab| {
        if slab.fits(planner) {
            return scan_window(planner, &slab.with_operand(slab.places[DST]), pass);
        }
        scan_in_windows(planner, slab, pass, &mut carries)
    })
}

/// Scans lines that no one window holds. `carries` is scratch memory that such calls share.
fn scan_in_windows(
    planner: &mut Planner<'_>,
    slab: &Nest<2>,
    pass: Pass,
    carries: &mut Option<Memory>,
) -> Result<(), PlanError> {
    let bytes = count(&slab.axes[1..]) * u64::from(pass.element.item_width());
    let carries = Place::start(
        planner.reuse_scratch(carries, bytes),
        pass.element.item_width(),
    );
    let mut nest = slab.with_operand(carries);
    nest.pack(SEEDS, 1..);
    nest.split(planner, &mut |planner, piece| {
        let Axis { start, len, .. } = piece.axes[0];
        let pass = Pass {
            seeded: start > 0,
            keeps_total: start + len < slab.axes[0].len,
            ..pass
        };
        scan_window(planner, piece, pass)
    })
}

fn scan_window(planner: &mut Planner<'_>, nest: &Nest<3>, pass: Pass) -> Result<(), PlanError> {
    let layout = lines::Layout::new(planner.target, nest);
    if chained::suits(planner.target, nest, pass, layout) {
        chained::scan(planner, nest, pass)
    } else {
        lines::scan(planner, nest, pass, layout)
    }
}
