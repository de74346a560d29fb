//! Plans for random operands stay within their target, and match the kernels that they name.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use naga::{AddressSpace, StorageAccess};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::{DTYPES, OPS, builtin_of, targets, variants};
use crate::builtin::overlap::disjoint;
use crate::{
    Builtin, Extent, Memory, PlanError, Planner, ScanSpec, Target, View, copy, fill, matmul, scan,
};

const MAX_RANK: usize = 9;

/// How one axis of a view lies in memory.
#[derive(Clone, Copy, Debug)]
struct Spacing {
    /// Axes are nested in this order.
    order: u8,
    gap: u64,
    is_reversed: bool,
    is_broadcast: bool,
}

#[derive(Clone, Debug)]
struct Layout {
    buffer: u32,
    offset: u64,
    axes: Vec<Spacing>,
}

impl Layout {
    fn view(&self, shape: &[u64], width: u32, is_output: bool) -> View {
        let mut view = View::contiguous(
            Memory::Operand(self.buffer),
            self.offset * u64::from(width),
            width,
            shape,
        );
        let mut order: Vec<_> = (0..shape.len()).rev().collect();
        order.sort_by_key(|&axis| self.axes[axis].order);
        let mut run = 1;
        for axis in order {
            let Spacing {
                gap,
                is_reversed,
                is_broadcast,
                ..
            } = self.axes[axis];
            let stride = if is_broadcast && !is_output {
                0
            } else {
                run + gap
            };
            view.strides[axis] = if is_reversed {
                -(stride as i64)
            } else {
                stride as i64
            };
            if is_reversed {
                view.offset += shape[axis].saturating_sub(1) * stride * u64::from(width);
            }
            run = run.max(stride * shape[axis]);
        }
        view
    }
}

fn layouts() -> impl Strategy<Value = Layout> {
    let rarely = || prop::bool::weighted(0.1);
    let spacing = (
        select(&[0, 0, 0, 1, 2][..]),
        select(&[0, 0, 0, 0, 0, 1, 4][..]),
        rarely(),
        rarely(),
    )
        .prop_map(|(order, gap, is_reversed, is_broadcast)| Spacing {
            order,
            gap,
            is_reversed,
            is_broadcast,
        });
    (
        0..3u32,
        select(&[0, 0, 1, 3, 64, 1021][..]),
        vec(spacing, MAX_RANK),
    )
        .prop_map(|(buffer, offset, axes)| Layout {
            buffer,
            offset,
            axes,
        })
}

fn shapes() -> impl Strategy<Value = Vec<u64>> {
    let len = prop_oneof![1 => Just(0), 15 => 1..5u64, 10 => 1..300u64, 15 => (2..34u32, 0..3u64).prop_map(|(bits, near)| (1 << bits) + near - 1)];
    prop_oneof![9 => vec(len, 1..5), 1 => vec(2..4u64, 5..=MAX_RANK)]
}

/// Halves the longest axis until there are no more than `most` elements.
fn shrink(mut shape: Vec<u64>, most: u64) -> Vec<u64> {
    while shape
        .iter()
        .fold(1u64, |count, &len| count.saturating_mul(len.max(1)))
        > most
    {
        *shape.iter_mut().max().unwrap() /= 2;
    }
    shape
}

fn runner(cases: u32) -> TestRunner {
    TestRunner::new(Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })
}

/// What a dispatch must supply: the bytes of parameters, and whether each binding is writable.
fn interface(builtin: Builtin, target: &Target) -> (usize, Vec<bool>) {
    let module = naga::front::wgsl::parse_str(&builtin.source(target).unwrap()).unwrap();
    let (mut bytes, mut bindings) = (0, Vec::new());
    for (_, global) in module.global_variables.iter() {
        match global.space {
            AddressSpace::Immediate => bytes = module.types[global.ty].inner.size(module.to_ctx()),
            AddressSpace::Storage { access } => bindings.push((
                global.binding.unwrap().binding,
                access.contains(StorageAccess::STORE),
            )),
            _ => {}
        }
    }
    bindings.sort_unstable();
    assert!(
        bindings
            .iter()
            .zip(0..)
            .all(|(binding, index)| binding.0 == index),
        "{builtin:?}"
    );
    (
        bytes as usize,
        bindings.into_iter().map(|binding| binding.1).collect(),
    )
}

fn check_limits(planner: &Planner<'_>) {
    let target = planner.target;
    for dispatch in &planner.plan.dispatches {
        assert!(
            dispatch
                .groups
                .iter()
                .all(|groups| (1..=target.max_workgroups).contains(groups))
        );
        assert!(dispatch.bindings.len() <= target.max_bindings as usize);
        for binding in &dispatch.bindings {
            let Extent { len, segment } = planner.extent(binding.memory);
            let end = binding.offset + binding.size;
            assert!(
                binding.offset.is_multiple_of(target.binding_alignment),
                "{binding:?}"
            );
            assert!(binding.size.is_multiple_of(4), "{binding:?}");
            assert!(
                (1..=target.max_binding_bytes).contains(&binding.size),
                "{binding:?}"
            );
            assert!(
                end <= len.next_multiple_of(256),
                "{binding:?} leaves its buffer"
            );
            assert_eq!(
                binding.offset / segment,
                (end - 1) / segment,
                "{binding:?} spans allocations"
            );
        }
    }
}

/// Plans random operations on `operands` views, for each target with its own limits and with tiny ones.
fn check_plans(
    operands: impl Fn(&[u64], u32, &[Layout; 3]) -> Vec<View>,
    plan: impl Fn(&mut Planner<'_>, &[View], ScanSpec) -> Result<(), PlanError>,
) {
    for full in targets() {
        let known: HashSet<_> = variants::all(&full);
        let interfaces = RefCell::new(HashMap::new());
        let tiny = Target {
            max_binding_bytes: 4 << 10,
            max_workgroups: 7,
            ..full.clone()
        };
        let specs = (
            select(&DTYPES[..]),
            select(&OPS[..]),
            any::<bool>(),
            0..MAX_RANK,
        );
        let cases = (
            any::<bool>(),
            shapes(),
            [layouts(), layouts(), layouts()],
            specs,
        );
        let result = runner(150).run(
            &cases,
            |(is_tiny, shape, layouts, (dtype, op, exclusive, axis))| {
                let (target, segment) = if is_tiny {
                    (&tiny, (16 << 10) + 256)
                } else {
                    (&full, 1 << 30)
                };
                let shape = shrink(shape, 16 * target.max_binding_bytes / dtype.size() as u64);
                let views = operands(&shape, dtype.size() as u32, &layouts);
                let extents = [0, 1, 2].map(|buffer| {
                    let here = views
                        .iter()
                        .filter(|view| view.memory == Memory::Operand(buffer));
                    Extent {
                        len: here.map(|view| view.bounds().end).max().unwrap_or(0),
                        segment,
                    }
                });
                let mut planner =
                    Planner::new(target, &extents, segment.max(target.max_binding_bytes));
                match plan(
                    &mut planner,
                    &views,
                    ScanSpec {
                        dtype,
                        op,
                        exclusive,
                        axis: axis % shape.len(),
                    },
                ) {
                    Err(PlanError::MissingAspect { aspect, .. }) => {
                        assert!(!target.aspects.has(aspect))
                    }
                    result => result.unwrap(),
                }
                check_limits(&planner);
                for dispatch in &planner.plan.dispatches {
                    let builtin = builtin_of(dispatch);
                    assert!(
                        known.contains(&builtin),
                        "{builtin:?} is missing from the list of variants"
                    );
                    let mut interfaces = interfaces.borrow_mut();
                    let expected = interfaces
                        .entry(builtin)
                        .or_insert_with(|| interface(builtin, target));
                    let writable = dispatch
                        .bindings
                        .iter()
                        .map(|binding| binding.writable)
                        .collect();
                    assert_eq!(
                        &(4 * dispatch.params.len(), writable),
                        expected,
                        "{builtin:?}"
                    );
                }
                Ok(())
            },
        );
        result.unwrap();
    }
}

fn elementwise(shape: &[u64], width: u32, layouts: &[Layout; 3]) -> Vec<View> {
    vec![
        layouts[0].view(shape, width, true),
        layouts[1].view(shape, width, false),
    ]
}

#[test]
fn fills_stay_within_the_target() {
    check_plans(elementwise, |planner, views, _| {
        fill(planner, &views[0], [7; 16])
    });
}

#[test]
fn copies_stay_within_the_target() {
    // Twice the width of a type, to reach 16 bytes.
    let wide = |shape: &[u64], width, layouts: &_| elementwise(shape, 2 * width, layouts);
    check_plans(elementwise, |planner, views, _| {
        copy(planner, &views[0], &views[1])
    });
    check_plans(wide, |planner, views, _| {
        copy(planner, &views[0], &views[1])
    });
}

#[test]
fn scans_stay_within_the_target() {
    check_plans(elementwise, |planner, views, spec| {
        scan(planner, &views[0], &views[1], spec)
    });
}

#[test]
fn scans_in_place_stay_within_the_target() {
    check_plans(elementwise, |planner, views, spec| {
        scan(planner, &views[0], &views[0], spec)
    });
}

#[test]
fn products_stay_within_the_target() {
    let operands = |shape: &[u64], width, layouts: &[Layout; 3]| {
        let len = |axis: usize| shape.get(axis).copied().unwrap_or(1);
        let (batch, [m, n, k]) = (shape.get(3..).unwrap_or_default(), [0, 1, 2].map(len));
        let matrices = [[m, n], [m, k], [k, n]];
        (0..3)
            .map(|i| layouts[i].view(&[batch, &matrices[i]].concat(), width, i == 0))
            .collect()
    };
    check_plans(operands, |planner, views, spec| {
        matmul(planner, &views[0], &views[1], &views[2], spec.dtype)
    });
}

#[test]
fn views_called_disjoint_share_no_block() {
    let blocks = |view: &View, granule: u64| {
        let mut starts = vec![view.offset as i64];
        for (&len, &stride) in view.shape.iter().zip(&view.strides) {
            let step = stride * i64::from(view.width);
            starts = starts
                .iter()
                .flat_map(|start| (0..len as i64).map(move |i| start + i * step))
                .collect();
        }
        let bytes = starts
            .into_iter()
            .flat_map(|start| start as u64..start as u64 + u64::from(view.width));
        bytes.map(|byte| byte / granule).collect::<HashSet<_>>()
    };
    let views = || {
        (
            100..130u64,
            1..4u64,
            1..4u64,
            select(&[-12, -8, 0, 6, 8, 12, 24][..]),
            -2..3i64,
        )
    };
    let result = runner(5000).run(
        &(
            views(),
            views(),
            select(&[1u32, 2, 4, 8][..]),
            select(&[4, 16][..]),
        ),
        |(a, b, width, granule)| {
            let [a, b] = [a, b].map(|(offset, rows, columns, pitch, step)| View {
                strides: [pitch, step][..].into(),
                ..View::contiguous(
                    Memory::Operand(0),
                    offset * u64::from(width),
                    width,
                    &[rows, columns],
                )
            });
            prop_assert!(
                !disjoint(&a, &b, granule) || blocks(&a, granule).is_disjoint(&blocks(&b, granule))
            );
            Ok(())
        },
    );
    result.unwrap();
}
