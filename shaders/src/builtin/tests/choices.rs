//! Common cases get the kernels that are meant for them.

use super::{builtin_of, nvidia};
use crate::network::{self, Layer, Network, Slide};
use crate::{
    Aspect, DType, Extent, Memory, Plan, PlanError, Planner, ScanOp, ScanSpec, Target, Vendor,
    View, copy, fill, matmul, scan,
};

const GIB: u64 = 1 << 30;

fn try_plan(
    target: &Target,
    add: impl FnOnce(&mut Planner<'_>) -> Result<(), PlanError>,
) -> Result<Plan, PlanError> {
    let extents = [Extent {
        len: 10 * GIB,
        segment: GIB,
    }; 3];
    let mut planner = Planner::new(target, &extents, 2 * GIB);
    add(&mut planner).map(|()| planner.plan)
}

fn plan(add: impl FnOnce(&mut Planner<'_>) -> Result<(), PlanError>) -> Plan {
    try_plan(&nvidia(), add).unwrap()
}

fn names(plan: &Plan) -> Vec<&'static str> {
    plan.dispatches
        .iter()
        .map(|dispatch| builtin_of(dispatch).name())
        .collect()
}

fn words(buffer: u32, shape: &[u64]) -> View {
    View::contiguous(Memory::Operand(buffer), 0, 4, shape)
}

fn transposed(mut view: View) -> View {
    view.shape.swap(0, 1);
    view.strides.swap(0, 1);
    view
}

fn sum(axis: usize) -> ScanSpec {
    ScanSpec {
        dtype: DType::F32,
        op: ScanOp::Sum,
        exclusive: false,
        axis,
    }
}

fn product(m: u64, n: u64, k: u64) -> impl FnOnce(&mut Planner<'_>) -> Result<(), PlanError> {
    move |planner| {
        matmul(
            planner,
            &words(0, &[m, n]),
            &words(1, &[m, k]),
            &words(2, &[k, n]),
            DType::F32,
        )
    }
}

#[test]
fn small_contiguous_operations_are_one_dispatch_off_the_heap() {
    let (dst, src) = (words(0, &[1024]), words(1, &[1024]));
    for plan in [
        plan(|planner| fill(planner, &dst, [0; 16])),
        plan(|planner| copy(planner, &dst, &src)),
        plan(|planner| scan(planner, &dst, &src, sum(0))),
        plan(product(64, 64, 64)),
    ] {
        assert_eq!((plan.dispatches.len(), plan.scratch.len()), (1, 0));
        assert!(!plan.dispatches[0].params.spilled() && !plan.dispatches[0].bindings.spilled());
    }
}

#[test]
fn ranges_of_one_allocation_share_their_bindings() {
    let dispatches = |offset| {
        let [dst, a, b] =
            [0, 1, 2].map(|buffer| View::contiguous(Memory::Operand(buffer), offset, 4, &[16, 16]));
        let plan = plan(|planner| {
            fill(planner, &dst, [0; 16])?;
            copy(planner, &dst, &a)?;
            copy(planner, &dst, &transposed(a.clone()))?;
            scan(planner, &dst, &a, sum(1))?;
            matmul(planner, &dst, &a, &b, DType::F32)
        });
        let dispatches = plan.dispatches.into_iter();
        Vec::from_iter(dispatches.map(|dispatch| (dispatch.bindings, dispatch.groups)))
    };
    assert_eq!(dispatches(GIB), dispatches(GIB + 4096 * 100_001 + 1024));
    assert_ne!(dispatches(GIB), dispatches(2 * GIB));
}

#[test]
fn forty_contiguous_axes_merge_into_one() {
    let shape = [[2; 20], [1; 20]].concat();
    assert_eq!(
        names(&plan(|planner| copy(
            planner,
            &words(0, &shape),
            &words(1, &shape)
        ))),
        ["copy"]
    );
}

#[test]
fn only_overlapping_views_of_one_buffer_go_through_scratch() {
    let from = |offset, view: &View| View {
        offset,
        ..view.clone()
    };
    let run = words(0, &[1001]);
    let even = View {
        strides: [2][..].into(),
        ..run.clone()
    };
    let left = View {
        shape: [100, 3][..].into(),
        ..words(0, &[100, 8])
    };
    for (dst, offset, scratch) in [
        (&run, 4004, 0),
        (&run, 4000, 1),
        (&even, 4, 0),
        (&even, 8, 1),
        (&left, 12, 0),
        (&left, 24, 1),
    ] {
        let plan = plan(|planner| copy(planner, dst, &from(offset, dst)));
        assert_eq!(plan.scratch.len(), scratch, "{dst:?} from {offset}");
    }
}

#[test]
fn copies_move_vectors_and_tiles_where_they_can() {
    let bytes = |buffer, offset| View::contiguous(Memory::Operand(buffer), offset, 1, &[100_001]);
    assert_eq!(
        names(&plan(|planner| copy(planner, &bytes(0, 1), &bytes(1, 6)))),
        ["copy"]
    );
    let (dst, src) = (words(0, &[500, 300]), transposed(words(1, &[300, 500])));
    assert_eq!(
        names(&plan(|planner| copy(planner, &dst, &src))),
        ["copy_transposed"]
    );
}

#[test]
fn scans_take_one_pass_where_they_can() {
    let names = |target: &Target, shape: &[u64], src, axis| {
        names(
            &try_plan(target, |planner| {
                scan(planner, &words(0, shape), &words(src, shape), sum(axis))
            })
            .unwrap(),
        )
    };
    let three_passes = ["scan_reduce", "scan_lines", "scan_lines"];
    assert_eq!(
        names(&nvidia(), &[1 << 24], 1, 0),
        ["scan_reset", "scan_chained"]
    );
    // The conformance suite forces the fallback at these lengths.
    let software = Target {
        vendor: Vendor::Software,
        ..nvidia()
    };
    for (target, len) in [(nvidia(), 70 * 12288 + 5), (software, 36 * 1024 + 5)] {
        assert_eq!(names(&target, &[len], 1, 0), ["scan_reset", "scan_chained"]);
    }
    assert_eq!(names(&nvidia(), &[1 << 24], 0, 0), three_passes);
    assert_eq!(names(&Target::baseline(), &[1 << 24], 1, 0), three_passes);
    assert_eq!(names(&nvidia(), &[1 << 20, 10], 1, 1), ["scan_lines"]);
    assert_eq!(names(&nvidia(), &[10, 1 << 20], 1, 0), ["scan_lines"]);
}

#[test]
fn a_buffer_of_ten_allocations_takes_ten_windows() {
    let (dst, src) = (words(0, &[10 * GIB / 4]), words(1, &[10 * GIB / 4]));
    assert_eq!(
        names(&plan(|planner| fill(planner, &dst, [0; 16]))),
        ["fill"; 10]
    );
    assert_eq!(
        names(&plan(|planner| copy(planner, &dst, &src))),
        ["copy"; 10]
    );
    assert_eq!(
        names(&plan(|planner| scan(planner, &dst, &src, sum(0)))),
        ["scan_reset", "scan_chained"].repeat(10)
    );
}

#[test]
fn products_take_the_form_of_their_shape() {
    assert_eq!(names(&plan(product(4096, 4096, 4096))), ["matmul"]);
    assert_eq!(
        names(&plan(product(64, 64, 65536))),
        ["matmul", "matmul_sum"]
    );
    assert_eq!(names(&plan(product(4096, 1, 4096))), ["matmul_dot"]);
    assert_eq!(names(&plan(product(5, 5, 0))), ["fill"]);
    let square = |buffer| transposed(words(buffer, &[2048, 2048]));
    let plan = plan(|planner| matmul(planner, &square(0), &square(1), &square(2), DType::F32));
    assert_eq!((names(&plan), plan.scratch.len()), (vec!["matmul"], 0));
}

#[test]
fn only_halves_go_to_the_matrix_units() {
    let names = |target: &Target, [m, n, k]: [u64; 3]| {
        let [dst, a, b] = [(0, [m, n]), (1, [m, k]), (2, [k, n])]
            .map(|(buffer, shape)| View::contiguous(Memory::Operand(buffer), 0, 2, &shape));
        names(&try_plan(target, |planner| matmul(planner, &dst, &a, &b, DType::F16)).unwrap())
    };
    let (ours, copy) = ("matmul_cooperative", "copy_strided");
    assert_eq!(names(&nvidia(), [4096; 3]), [ours]);
    assert_eq!(names(&nvidia(), [4097; 3]), [copy, copy, ours, copy]);
    assert_eq!(
        names(&nvidia(), [64, 64, 65536]),
        [ours, "matmul_sum", copy]
    );
    assert_eq!(names(&nvidia(), [33; 3]), ["matmul", copy]);
    let unmeasured = Target {
        vendor: Vendor::Amd,
        ..nvidia()
    };
    assert_eq!(names(&unmeasured, [1024; 3]), ["matmul", copy]);
}

#[test]
fn only_large_convolutions_of_halves_go_to_the_matrix_units() {
    let names = |dtype: DType, [batch, channels, side]: [u64; 3]| {
        let image = [batch, 1, channels, side, side];
        let operand = |(buffer, shape): (u32, [u64; 5])| {
            let view = View::contiguous(Memory::Operand(buffer), 0, dtype.size() as u32, &shape);
            Some((view, dtype))
        };
        let shapes = [image, image, [1, channels, channels, 3, 3]];
        let slide = Slide {
            start: -1,
            stride: 1,
            dilation: 1,
        };
        let operation = Network {
            layer: Layer::Correlate([slide; 2][..].into()),
            operands: (0..).zip(shapes).map(operand).chain([None]).collect(),
            outputs: 1,
        };
        names(&plan(|planner| network::plan(planner, &operation)))
    };
    let (units, ours) = ("convolution_units", "convolution_cooperative");
    assert_eq!(names(DType::F16, [32, 64, 56]), [units, units, ours]);
    assert_eq!(names(DType::F16, [1, 16, 16]), ["convolution"]);
    for dtype in [DType::F32, DType::BF16] {
        assert_eq!(names(dtype, [32, 64, 56]), ["convolution"]);
    }
}

#[test]
fn a_large_product_is_cut_for_the_watchdog() {
    let target = Target {
        max_binding_bytes: GIB,
        ..Target::baseline()
    };
    let plan = try_plan(&target, product(16384, 16384, 16384)).unwrap();
    // Half a second at 100 GFLOP/s.
    assert!(plan.dispatches.len() as u64 >= 2 * 16384u64.pow(3) / 50_000_000_000);
    let costs = || plan.dispatches.iter().map(|dispatch| dispatch.cost);
    assert!(costs().max().unwrap() <= 2 * costs().min().unwrap());
}

#[test]
fn a_product_that_would_never_end_is_refused() {
    let broadcast = |buffer, shape: &[u64]| View {
        strides: [0, 0][..].into(),
        ..words(buffer, shape)
    };
    let (a, b) = (broadcast(1, &[64, 1 << 56]), broadcast(2, &[1 << 56, 64]));
    let result = try_plan(&nvidia(), |planner| {
        matmul(planner, &words(0, &[64, 64]), &a, &b, DType::F32)
    });
    assert!(matches!(result, Err(PlanError::Limit(_))));
}

#[test]
fn wide_arithmetic_names_the_missing_aspect() {
    let [dst, a, b] =
        [0, 1, 2].map(|buffer| View::contiguous(Memory::Operand(buffer), 0, 8, &[2, 2]));
    let missing = |result: Result<Plan, _>| match result {
        Err(PlanError::MissingAspect { aspect, .. }) => Some(aspect),
        other => other.map(|_| None).unwrap(),
    };
    let target = Target::baseline();
    let multiply = |dtype| {
        missing(try_plan(&target, |planner| {
            matmul(planner, &dst, &a, &b, dtype)
        }))
    };
    let scan = |dtype, op| {
        missing(try_plan(&target, |planner| {
            scan(
                planner,
                &dst,
                &a,
                ScanSpec {
                    dtype,
                    op,
                    ..sum(0)
                },
            )
        }))
    };
    assert_eq!(multiply(DType::F64), Some(Aspect::Fp64));
    assert_eq!(multiply(DType::I64), Some(Aspect::Int64));
    assert_eq!(scan(DType::F64, ScanOp::Sum), Some(Aspect::Fp64));
    assert_eq!(scan(DType::F64, ScanOp::Max), None);
    assert_eq!(scan(DType::I64, ScanOp::Product), None);
}

#[test]
fn in_shared_memory_no_kernel_writes_past_the_ends_of_a_run() {
    let shared = Target {
        shares_memory: true,
        ..nvidia()
    };
    let is_dense = |offset, len| {
        let dst = View::contiguous(Memory::Operand(0), offset, 4, &[len]);
        let plans = [
            try_plan(&shared, |planner| fill(planner, &dst, [0; 16])),
            try_plan(&shared, |planner| copy(planner, &dst, &words(1, &[len]))),
        ];
        plans.map(|plan| {
            let plan = plan.unwrap();
            format!("{:?}", builtin_of(&plan.dispatches[0])).contains("Dense")
        })
    };
    assert_eq!(is_dense(16, 64), [true; 2]);
    assert_eq!(is_dense(16, 63), [false; 2]);
    assert_eq!(is_dense(20, 63), [false; 2]);
}
