//! Device operations as plain data.

use smallvec::SmallVec;
use wycl_shaders::fused::{self, Ported, Rows};
use wycl_shaders::network::{self, Network};
use wycl_shaders::{
    DType, Elementwise, Extent, Indexed, Memory, Plan, Planner, Reduce, ScanSpec, Sort, Target,
    View,
};

use crate::error::{Result, from_plan, from_wgsl};

/// A built-in operation on operands of type `V`.
#[derive(Clone, Debug)]
pub(crate) enum Builtin<V> {
    Fill {
        dst: V,
        pattern: [u8; 16],
    },
    Copy {
        dst: V,
        src: V,
    },
    /// A copy between different shapes: the elements of `src` fill each `dst` in turn.
    Repack {
        dst: Vec<V>,
        src: V,
    },
    Scan {
        dst: V,
        src: V,
        spec: ScanSpec,
    },
    Matmul {
        dst: V,
        a: V,
        b: V,
        dtype: DType,
    },
    Elementwise(Elementwise<V>),
    /// Operations with one expression, in turn.
    Each(Vec<Elementwise<V>>),
    Reduce(Reduce<V>),
    Indexed(Indexed<V>),
    Sort(Sort<V>),
    Network(Network<V>),
    /// This and the next come only from optimising a graph.
    Ported(Box<Ported<V>>),
    Rows(Rows<V>),
    /// One of our kernels around a user's code.
    Snippets(wycl_wgsl::snippets::Run<V>),
}

impl<V> Builtin<V> {
    /// Converts the operands, the inputs first.
    pub fn map<U>(&self, mut f: impl FnMut(&V) -> U) -> Builtin<U> {
        match self {
            Self::Fill { dst, pattern } => Builtin::Fill {
                dst: f(dst),
                pattern: *pattern,
            },
            Self::Copy { dst, src } => Builtin::Copy {
                src: f(src),
                dst: f(dst),
            },
            Self::Repack { dst, src } => Builtin::Repack {
                src: f(src),
                dst: dst.iter().map(f).collect(),
            },
            Self::Scan { dst, src, spec } => Builtin::Scan {
                src: f(src),
                dst: f(dst),
                spec: *spec,
            },
            Self::Matmul { dst, a, b, dtype } => Builtin::Matmul {
                a: f(a),
                b: f(b),
                dst: f(dst),
                dtype: *dtype,
            },
            Self::Elementwise(operation) => Builtin::Elementwise(operation.map(f)),
            Self::Each(all) => Builtin::Each(all.iter().map(|one| one.map(&mut f)).collect()),
            Self::Reduce(operation) => Builtin::Reduce(operation.map(f)),
            Self::Indexed(operation) => Builtin::Indexed(operation.map(f)),
            Self::Sort(operation) => Builtin::Sort(operation.map(f)),
            Self::Network(operation) => Builtin::Network(operation.map(f)),
            Self::Ported(operation) => Builtin::Ported(Box::new(operation.map(f))),
            Self::Rows(operation) => Builtin::Rows(operation.map(f)),
            Self::Snippets(run) => Builtin::Snippets(run.map(f)),
        }
    }
}

/// What a device is asked to do. Views name the command's buffers by position, never an allocation.
#[derive(Clone, Debug)]
pub(crate) enum Op {
    Builtin(Builtin<View>),
    Kernel(wycl_wgsl::Launch),
}

impl Op {
    /// Checks the operation against a device and cuts it into dispatches.
    pub fn plan(&self, target: &Target, operands: &[Extent], max_allocation: u64) -> Result<Plan> {
        let mut planner = Planner::new(target, operands, max_allocation);
        match self {
            Self::Kernel(launch) => wycl_wgsl::plan(&mut planner, launch).map_err(from_wgsl)?,
            Self::Builtin(builtin) => plan_builtin(&mut planner, builtin)?,
        }
        Ok(planner.plan)
    }
}

fn plan_builtin(planner: &mut Planner<'_>, builtin: &Builtin<View>) -> Result<()> {
    let planned = match builtin {
        Builtin::Snippets(run) => return run.plan(planner).map_err(from_wgsl),
        Builtin::Fill { dst, pattern } => wycl_shaders::fill(planner, dst, *pattern),
        Builtin::Copy { dst, src } => wycl_shaders::copy(planner, dst, src),
        Builtin::Repack { dst, src } => {
            let packed = planner.scratch(src.count() * u64::from(src.width));
            (repack_copies(dst, src, packed).iter())
                .try_for_each(|(dst, src)| wycl_shaders::copy(planner, dst, src))
        }
        Builtin::Scan { dst, src, spec } => wycl_shaders::scan(planner, dst, src, *spec),
        Builtin::Matmul { dst, a, b, dtype } => wycl_shaders::matmul(planner, dst, a, b, *dtype),
        Builtin::Elementwise(operation) => wycl_shaders::elementwise(planner, operation),
        Builtin::Each(operations) => wycl_shaders::each(planner, operations),
        Builtin::Reduce(operation) => wycl_shaders::reduce(planner, operation),
        Builtin::Indexed(operation) => wycl_shaders::indexed(planner, operation),
        Builtin::Sort(operation) => wycl_shaders::sort(planner, operation),
        Builtin::Network(operation) => network::plan(planner, operation),
        Builtin::Ported(operation) => fused::ported(planner, operation),
        Builtin::Rows(operation) => fused::rows(planner, operation),
    };
    planned.map_err(from_plan)
}

/// The copies (destination, source) that carry out [`Builtin::Repack`] by way of `packed`.
pub(crate) fn repack_copies(
    dst: &[View],
    src: &View,
    packed: Memory,
) -> SmallVec<[(View, View); 4]> {
    let like = |view: &View, offset| View::contiguous(packed, offset, view.width, &view.shape);
    let mut copies = SmallVec::new();
    copies.push((like(src, 0), src.clone()));
    let mut offset = 0;
    for piece in dst {
        copies.push((piece.clone(), like(piece, offset)));
        offset += piece.count() * u64::from(piece.width);
    }
    copies
}
