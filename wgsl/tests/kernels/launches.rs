//! The shape of plans: how many dispatches, which programs, and what is refused.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::collections::HashSet;

use wycl_shaders::{Binding, DType::*, Extent, Planner, Target};
use wycl_wgsl::Constant::{Float, Int};
use wycl_wgsl::{Grid, Launch, Specialized, limits, prebuild};

use crate::support::*;

fn saxpy(kernel: &Specialized, start: u64, len: u64) -> Launch {
    launch(
        kernel,
        range(len),
        &[
            value(scalar(F32)),
            floats(0, start, len),
            floats(1, 2 * start, len),
        ],
    )
}

#[test]
fn ordinary_launches_share_the_prebuilt_program() {
    let prebuilt = prebuild(&capable(), &kernel(SAXPY, &[])).unwrap();
    let kernel = kernel(SAXPY, &[]);
    for (start, len) in [(0, 1), (1, 64), (63, 1000), (1 << 30, 1 << 24)] {
        let plan = plan(&saxpy(&kernel, start, len)).unwrap();
        assert_eq!(only_id(&plan), program(&prebuilt).unwrap().id());
        let dispatch = &plan.dispatches[0];
        assert_eq!(
            (
                dispatch.params.len(),
                prebuilt.params.len(),
                plan.scratch.len()
            ),
            (12, 12, 0)
        );
        assert!(
            dispatch
                .bindings
                .iter()
                .map(|b| b.writable)
                .eq(prebuilt.bindings.iter().map(|b| b.writable))
        );
        let Binding { offset, size, .. } = dispatch.bindings[0];
        assert!(offset <= 4 * start && 4 * (start + len) <= offset + size);
    }
    assert!(plan(&saxpy(&kernel, 5, 0)).unwrap().dispatches.is_empty());
}

#[test]
fn nearby_ranges_share_their_bindings_unless_the_device_sees_strays() {
    let kernel = kernel(SAXPY, &[]);
    let bindings = |target: &Target, start| {
        let plan = plan_on(target, &saxpy(&kernel, start, 9)).unwrap();
        plan.dispatches[0].bindings.clone()
    };
    for start in [0, SEGMENT / 4, SEGMENT / 8] {
        assert_eq!(
            bindings(&capable(), start),
            bindings(&capable(), start + 100_001)
        );
    }
    let watchful = Target {
        drops_stray_accesses: true,
        ..capable()
    };
    let Binding { offset, size, .. } = bindings(&watchful, 100_001)[0];
    assert_eq!(offset + size, 4 * 100_010);
}

#[test]
fn a_hundred_thousand_ranges_need_few_bindings_whatever_the_stride() {
    for words in [1, 3, 5, 96] {
        let source = format!(
            "@group(0) @binding(0) var<storage, read_write> data: array<array<u32, {words}>>;
            @compute @workgroup_size(1) fn main() {{ data[0][0] = 1; }}"
        );
        let (kernel, element) = (kernel(&source, &[]), numbers(U32, words));
        // No window of this allocation starts at a whole element, unless that has one word.
        let first = (SEGMENT + SEGMENT / 4) / element.size + 1000;
        let mut seen = HashSet::new();
        for start in first..first + 100_000 {
            let plan = plan(&launch(&kernel, range(1), &[buffer(0, element, start, 1)])).unwrap();
            let Binding { offset, size, .. } = plan.dispatches[0].bindings[0];
            let position = start * element.size;
            assert!(offset <= position && position + element.size <= offset + size);
            assert_eq!((position - offset) % element.size, 0);
            seen.insert((offset, size));
        }
        assert_eq!(seen.len(), 1, "{words} words");
    }
}

#[test]
fn ids_follow_the_source_and_the_values_of_constants() {
    let source = "override width = 8u; override scale = 0f; @compute @workgroup_size(width) fn main() { _ = scale; }";
    let id = |source, constants: &[_], grid| {
        only_id(&plan(&launch(&kernel(source, constants), grid, &[])).unwrap())
    };
    let default = id(source, &[], range(1));
    assert_eq!(
        default,
        id(
            source,
            &[("scale", Float(0.0)), ("width", Int(8))],
            range(99)
        )
    );
    assert_eq!(default, id(source, &[], nd_range(16, 8)));
    assert_eq!(
        id(source, &[("width", Int(4))], range(1)),
        id(source, &[], nd_range(16, 4))
    );
    assert_ne!(default, id(source, &[("width", Int(4))], range(1)));
    assert_ne!(default, id(source, &[("scale", Float(-0.0))], range(1)));
    assert_ne!(default, id(&source.replace("0f", "1f"), &[], range(1)));
}

#[test]
fn grids_must_suit_the_kernel_and_the_device() {
    let source = "override width = 8u; @compute @workgroup_size(width, 2) fn main() {}";
    let run = |constants: &[_], global, local| {
        plan(&launch(
            &kernel(source, constants),
            Grid::NdRange { global, local },
            &[],
        ))
    };
    assert!(run(&[], [256, 2, 1], [128, 2, 1]).is_ok());
    assert_error!(
        run(&[], [129, 2, 1], [129, 2, 1]),
        NdRange,
        "limit of 256 work-items"
    );
    assert_error!(
        run(&[], [8, 2, 65], [1, 1, 65]),
        NdRange,
        "limit of 64 along z"
    );
    assert_error!(
        run(&[], [8, 2, 1], [1 << 40, 2, 1]),
        NdRange,
        "limit of 256 along x"
    );
    assert_error!(run(&[], [8, 2, 1], [0, 2, 1]), NdRange, "is empty");
    assert_error!(
        run(&[], [9, 2, 1], [8, 2, 1]),
        NdRange,
        "8 does not divide the global size 9"
    );
    assert_error!(
        run(&[], [8, 4, 1], [8, 4, 1]),
        NdRange,
        "is 4 along y",
        "is 2"
    );
    assert_error!(
        run(&[("width", Int(4))], [8, 2, 1], [8, 2, 1]),
        NdRange,
        "is 8 along x",
        "is 4"
    );

    let run = |grid| plan(&launch(&kernel(source, &[]), grid, &[]));
    assert!(run(range(u32::MAX.into())).unwrap().dispatches.len() <= 4);
    assert_error!(run(range(1 << 32)), NdRange, "32-bit ids");
    assert_error!(
        run(Grid::Range([u32::MAX.into(); 3])),
        NdRange,
        &limits::DISPATCHES.to_string()
    );
}

#[test]
fn cooperation_needs_an_nd_range() {
    for (body, what) in [("storageBarrier();", "a barrier"), ("tile = 1;", "`tile`")] {
        let source = format!(
            "var<workgroup> tile: u32; fn f() {{ {body} }} @compute @workgroup_size(4) fn main() {{ f(); }}"
        );
        let run = |grid| plan(&launch(&kernel(&source, &[]), grid, &[]));
        assert!(run(nd_range(8, 4)).is_ok());
        assert_error!(run(range(8)), KernelArgument, what, "nd_range");
        assert_error!(run(Grid::Single), KernelArgument, what, "nd_range");
    }
}

#[test]
fn oversized_views_are_split_or_name_the_limit() {
    let limit = Target::baseline().max_binding_bytes;
    let mut kernel = kernel(SAXPY, &[]);
    let pieces = plan(&saxpy(&kernel, 0, limit)).unwrap();
    assert_eq!(
        (pieces.dispatches[0].bindings.len(), pieces.scratch.len()),
        (8, 0)
    );
    assert_error!(
        plan(&saxpy(&kernel, 0, limit + 1)),
        KernelArgument,
        &limit.to_string(),
        "element-wise"
    );

    kernel.elementwise = true;
    let parts = plan(&saxpy(&kernel, 0, 20 * limit)).unwrap();
    assert_eq!((parts.dispatches.len(), parts.scratch.len()), (80, 0));
    // Only the workgroups that straddle allocations go through scratch memory.
    let shifted = plan(&saxpy(&kernel, 5, 20 * limit)).unwrap();
    assert!(shifted.scratch.iter().all(|&bytes| bytes == 4 * 64));
}

#[test]
fn a_staged_view_may_not_overlap_a_write_in_part() {
    let source = "
        @group(0) @binding(0) var<storage> a: array<u32>;
        @group(0) @binding(1) var<storage, read_write> b: array<u32>;
        @compute @workgroup_size(1) fn main() { b[0] = a[0]; }";
    let run = |a, b| {
        plan(&launch(
            &kernel(source, &[]),
            Grid::Single,
            &[a, b].map(|(start, len)| buffer(0, scalar(U8), start, len)),
        ))
    };
    assert_eq!(run((0, 8), (4, 8)).unwrap().scratch.len(), 0);
    assert_eq!(run((0, 7), (0, 7)).unwrap().scratch.len(), 1);
    assert_eq!(run((1, 4), (5, 4)).unwrap().scratch.len(), 2);
    assert_error!(run((1, 5), (5, 4)), KernelArgument, "`a` and `b` overlap");
}

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: both methods pass their arguments to `System` and return what it returns.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller upholds the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller upholds the same contract, and `System` made the allocation.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn a_repeated_launch_allocates_nothing() {
    let source = format!("override width = 64u; {}", SAXPY.replace("(64)", "(width)"));
    let (target, operands) = (
        capable(),
        [Extent {
            len: 1 << 20,
            segment: SEGMENT,
        }; 2],
    );
    for kernel in [kernel(SAXPY, &[]), kernel(&source, &[("width", Int(32))])] {
        let allocations = [saxpy(&kernel, 0, 8), saxpy(&kernel, 3, 999)].map(|launch| {
            let before = ALLOCATIONS.get();
            wycl_wgsl::plan(&mut Planner::new(&target, &operands, SEGMENT), &launch).unwrap();
            ALLOCATIONS.get() - before
        });
        assert!(allocations[0] > 0 && allocations[1] == 0, "{allocations:?}");
    }
}
