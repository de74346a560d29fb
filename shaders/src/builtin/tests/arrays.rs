//! Operations that between them take every branch of the templates under `array/`.

use std::collections::HashSet;

use smallvec::smallvec;

use super::builtin_of;
use crate::scalar::carrier;
use crate::{
    Aspect, Binary, Builtin, DType, Elementwise, Expression, Extent, Indexed, Leaf, Memory,
    Planner, Reduce, ScanOp, Sort, Step, Target, View, each, elementwise, indexed, reduce, sort,
};

const EXTENTS: [Extent; 3] = [Extent {
    len: 1 << 24,
    segment: 1 << 24,
}; 3];

fn dense(buffer: u32, dtype: DType, shape: &[u64]) -> View {
    View::contiguous(Memory::Operand(buffer), 0, dtype.size() as u32, shape)
}

fn with_strides(view: View, strides: &[i64]) -> View {
    View {
        strides: strides.into(),
        ..view
    }
}

/// A sum of every kind of input.
fn formulas(planner: &mut Planner<'_>, dtype: DType, len: u64) {
    let view = |buffer| dense(buffer, dtype, &[3, len]);
    let views = [
        view(0),
        view(1),
        with_strides(view(2), &[1, 0]),
        with_strides(view(2), &[1, 3]),
    ];
    let inputs = views
        .map(Leaf::View)
        .into_iter()
        .chain([Leaf::Scalar([0; 16])])
        .collect();
    let mut expression = Expression::default();
    let position = expression.push(Step::Position, DType::I64);
    let random = expression.push(Step::Random(position, position, position), DType::U64);
    (0..5).fold(expression.cast(random, dtype), |sum, _| {
        let input = expression.input(dtype);
        expression.push(Step::Binary(Binary::Add, sum, input), dtype)
    });
    elementwise(
        planner,
        &Elementwise {
            expression,
            inputs,
            dst: view(0),
        },
    )
    .unwrap();
}

/// Sums in place of every kind of input, for sets of operands that lie `apart` bytes apart.
fn sums_in_place(sets: u64, apart: u64) -> Vec<Elementwise<View>> {
    let mut expression = Expression::default();
    (0..4).fold(expression.input(DType::F32), |sum, _| {
        let input = expression.input(DType::F32);
        expression.push(Step::Binary(Binary::Add, sum, input), DType::F32)
    });
    let operation = |set: u64| {
        let view = |buffer| View::contiguous(Memory::Operand(buffer), set * apart, 4, &[1500]);
        let views = [view(0), view(1), with_strides(view(2), &[0])].map(Leaf::View);
        let scalars = [[7; 16], [set as u8; 16]].map(Leaf::Scalar);
        Elementwise {
            expression,
            inputs: views.into_iter().chain(scalars).collect(),
            dst: view(0),
        }
    };
    (0..sets).map(operation).collect()
}

#[test]
fn sets_share_a_dispatch_within_the_limit_on_bindings_unless_they_overlap() {
    let dispatches = |max_bindings, apart| {
        let target = Target {
            max_bindings,
            ..Target::baseline()
        };
        let mut planner = Planner::new(&target, &EXTENTS, 1 << 30);
        each(&mut planner, &sums_in_place(11, apart)).unwrap();
        let bindings = planner.plan.dispatches.iter().map(|one| one.bindings.len());
        bindings.collect::<Vec<_>>()
    };
    assert_eq!(dispatches(1000, 6000), [24, 9]);
    assert_eq!(dispatches(8, 6000), [6, 6, 6, 6, 6, 3]);
    assert_eq!(dispatches(1000, 5996), [3; 11]);
}

fn reductions(planner: &mut Planner<'_>, dtype: DType) {
    let item = if dtype == DType::Bool {
        DType::U32
    } else {
        carrier(dtype)
    };
    for (op, has_extra) in [
        (ScanOp::Sum, false),
        (ScanOp::Product, true),
        (ScanOp::Max, false),
    ] {
        let mut expression = Expression::default();
        let mut value = expression.input(dtype);
        if has_extra {
            expression.input(dtype);
            value = expression.push(Step::Position, DType::I64);
        }
        expression.cast(value, item);
        let (src, dst) = (
            dense(1, dtype, &[3, 100_000]),
            dense(
                0,
                dtype,
                if op == ScanOp::Max {
                    &[1, 100_000]
                } else {
                    &[3, 1]
                },
            ),
        );
        let extra = has_extra.then(|| dense(2, dtype, &[3, 1]));
        reduce(
            planner,
            &Reduce {
                expression,
                op,
                dtype,
                src,
                extra,
                dst,
            },
        )
        .unwrap();
    }
}

fn lookups(planner: &mut Planner<'_>, dtype: DType) {
    for scatters in [false, true] {
        let operation = Indexed {
            scatters,
            table: dense(0, dtype, &[100]),
            start: 0,
            strides: smallvec![1, 0],
            distances: dense(1, DType::I32, &[5, 7]),
            items: dense(2, dtype, &[5, 7]),
        };
        indexed(planner, &operation).unwrap();
    }
}

fn sorts(planner: &mut Planner<'_>, dtype: DType) {
    for (len, has_indices) in [(9, false), (9, true), (9000, false), (9000, true)] {
        let [dst, src] = [0, 1].map(|buffer| dense(buffer, carrier(dtype), &[2, len]));
        let indices = has_indices.then(|| dense(2, DType::U32, &[2, len]));
        sort(
            planner,
            &Sort {
                dtype,
                descending: false,
                src,
                dst,
                indices,
                payload: None,
            },
        )
        .unwrap();
    }
}

pub(super) fn samples(target: &Target) -> HashSet<Builtin> {
    let mut planner = Planner::new(target, &EXTENTS, 1 << 30);
    each(&mut planner, &sums_in_place(2, 8192)).unwrap();
    let is_usable = |dtype: &DType| !dtype.needs_fp64() || target.aspects.has(Aspect::Fp64);
    for dtype in DType::ALL.iter().copied().filter(is_usable) {
        formulas(&mut planner, dtype, 5);
        formulas(&mut planner, dtype, 1 << 16);
        reductions(&mut planner, dtype);
        lookups(&mut planner, dtype);
        if dtype.is_integer() || matches!(dtype, DType::F32 | DType::F64) {
            sorts(&mut planner, dtype);
        }
    }
    planner.plan.dispatches.iter().map(builtin_of).collect()
}
