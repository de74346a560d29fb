//! Every variant that can be chosen fits the devices that it is offered to.

use std::collections::HashSet;

use super::{builtin_of, nvidia, targets, translation};
use crate::builtin::matmul::check;
use crate::builtin::tuning;
use crate::{
    DType, Extent, Knob, Memory, Planner, ScanOp, ScanSpec, Target, Vendor, View, copy, fill,
    matmul, scan,
};

/// Those of the other tests, and the other families with the limits and subgroups that they have.
fn families() -> impl Iterator<Item = Target> {
    let like = |vendor, kib: u32, lanes: [u32; 2], matrix_side| Target {
        vendor,
        max_workgroup_bytes: kib << 10,
        min_subgroup_size: lanes[0],
        max_subgroup_size: lanes[1],
        matrix_side,
        ..nvidia()
    };
    let on_vulkan = [
        like(Vendor::Amd, 64, [32, 64], 16),
        like(Vendor::Intel, 32, [8, 32], 8),
        like(Vendor::Nvidia, 16, [32, 32], 16),
    ];
    (translation::devices_beyond_vulkan().into_iter())
        .chain(targets())
        .chain(on_vulkan)
}

fn plan_work(planner: &mut Planner<'_>, knob: Knob) {
    let views = |dtype: DType, shape: &[u64]| {
        [0, 1, 2].map(|at| View::contiguous(Memory::Operand(at), 0, dtype.size() as u32, shape))
    };
    let [dst, src, _] = &views(DType::U32, &[1 << 24]);
    let sum = ScanSpec {
        dtype: DType::U32,
        op: ScanOp::Sum,
        exclusive: false,
        axis: 0,
    };
    let mut products = |dtypes: &[DType]| {
        for (&dtype, side) in dtypes
            .iter()
            .flat_map(|it| [64, 1024, 2048].map(|side| (it, side)))
        {
            // With k fastest in both inputs, the panels take the most memory.
            let [dst, a, mut b] = views(dtype, &[side; 2]);
            b.strides.reverse();
            if check(planner.target, dtype).is_ok() {
                matmul(planner, &dst, &a, &b, dtype)?;
            }
        }
        Ok(())
    };
    let planned = match knob {
        Knob::Matmul | Knob::Cores => products(&[DType::F32, DType::F64]),
        Knob::MatmulF16 => products(&[DType::F16]),
        Knob::Fill => fill(planner, dst, [0; 16]),
        Knob::Copy => copy(planner, dst, src),
        Knob::Scan => scan(planner, dst, src, sum),
    };
    planned.unwrap();
}

#[test]
fn every_variant_on_offer_compiles_within_the_limits() {
    let extents = [Extent {
        len: 1 << 26,
        segment: 1 << 26,
    }; 3];
    let mut seen = HashSet::new();
    for (family, knob) in families().flat_map(|it| Knob::ALL.map(|knob| (it.clone(), knob))) {
        let limits = (family.max_workgroup_bytes, family.max_invocations);
        for (index, variant) in knob.variants(&family).into_iter().enumerate() {
            let mut target = family.clone();
            target.choose(&[(knob, variant.to_uppercase())]);
            assert_eq!(target.choices(), [(knob, variant)]);
            let is_default = tuning::of(&target) == tuning::of(&family);
            assert_eq!(is_default, index == 0, "{target:?}");
            let mut planner = Planner::new(&target, &extents, 1 << 31);
            plan_work(&mut planner, knob);
            for builtin in planner.plan.dispatches.iter().map(builtin_of) {
                if seen.insert((builtin, limits, target.max_subgroup_size)) {
                    translation::check(builtin, &target, &builtin.source(&target).unwrap());
                }
            }
        }
    }
}

#[test]
fn a_choice_that_does_not_fit_is_dropped() {
    let choices = [(Knob::Fill, "1024x2".into()), (Knob::Cores, "84".into())];
    let mut target = Target::baseline();
    target.choose(&choices);
    assert_eq!(target.choices(), &choices[1..]);
    assert_eq!(tuning::of(&target).cores, 84);

    let mut target = nvidia();
    assert!(target.uses_matrices());
    target.choose(&[(Knob::MatmulF16, "off".into())]);
    assert!(!target.uses_matrices());
}
