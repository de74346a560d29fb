//! Every kernel is valid with no more than its target has, and translates for every backend.

use std::collections::HashSet;
use std::sync::Mutex;

use naga::back::{hlsl, msl, spv};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use naga::{AddressSpace, Module};

use super::{targets, variants};
use crate::{Aspect, Builtin, Target};

fn capabilities(target: &Target) -> Capabilities {
    let of = |aspect| match aspect {
        Aspect::Fp64 => Capabilities::FLOAT64,
        Aspect::Int64 => Capabilities::SHADER_INT64,
        Aspect::Atomic64 => Capabilities::SHADER_INT64_ATOMIC_ALL_OPS,
        Aspect::Subgroups => Capabilities::SUBGROUP | Capabilities::SUBGROUP_BARRIER,
        _ => Capabilities::empty(),
    };
    target
        .aspects
        .iter()
        .map(of)
        .fold(Capabilities::IMMEDIATES, Capabilities::union)
}

fn check_workgroup(module: &Module, target: &Target, builtin: Builtin) {
    let [entry] = &module.entry_points[..] else {
        panic!("{builtin:?} has several entry points")
    };
    let size = entry.workgroup_size;
    assert!(
        size.iter().product::<u32>() <= target.max_invocations,
        "{builtin:?}"
    );
    assert!(
        (0..3).all(|axis| size[axis] <= target.max_workgroup_size[axis]),
        "{builtin:?}"
    );
    let shared = module
        .global_variables
        .iter()
        .filter(|(_, global)| global.space == AddressSpace::WorkGroup);
    let bytes: u32 = shared
        .map(|(_, global)| {
            module.types[global.ty]
                .inner
                .size(module.to_ctx())
                .next_multiple_of(16)
        })
        .sum();
    assert!(
        bytes <= target.max_workgroup_bytes,
        "{builtin:?} has {bytes} bytes of workgroup memory"
    );
}

fn to_spirv(module: &Module, info: &ModuleInfo) -> Result<(), String> {
    let options = spv::Options {
        lang_version: (1, 3),
        ..Default::default()
    };
    spv::write_vec(module, info, &options, None)
        .map(drop)
        .map_err(|error| error.to_string())
}

fn to_msl(module: &Module, info: &ModuleInfo) -> Result<(), String> {
    let options = msl::Options {
        lang_version: (2, 4),
        ..Default::default()
    };
    let (_, report) = msl::write_string(module, info, &options, &Default::default())
        .map_err(|error| error.to_string())?;
    report.entry_point_names[0]
        .as_ref()
        .map(drop)
        .map_err(|error| error.to_string())
}

fn to_hlsl(module: &Module, info: &ModuleInfo) -> Result<(), String> {
    let options = hlsl::Options {
        shader_model: hlsl::ShaderModel::V6_6,
        immediates_target: Some(hlsl::BindTarget::default()),
        ..Default::default()
    };
    let pipeline = hlsl::PipelineOptions::default();
    let report = hlsl::Writer::new(String::new(), &options, &pipeline)
        .write(module, info, None)
        .map_err(|error| error.to_string())?;
    report.entry_point_names[0]
        .as_ref()
        .map(drop)
        .map_err(|error| error.to_string())
}

fn check(builtin: Builtin, target: &Target, source: &str) {
    let module = crate::scalar::parse(source)
        .unwrap_or_else(|error| panic!("{builtin:?}: {}", error.emit_to_string(source)));
    check_workgroup(&module, target, builtin);
    let validate =
        |capabilities| Validator::new(ValidationFlags::all(), capabilities).validate(&module);
    // What Direct3D and Metal both have is enough for most kernels, which saves validating again.
    let common = spv::supported_capabilities()
        & (hlsl::supported_capabilities() | Capabilities::SUBGROUP_BARRIER)
        & msl::supported_capabilities();
    let (info, runs_on_metal) = match validate(capabilities(target) & common) {
        Ok(info) => (info, true),
        Err(_) => {
            assert!(
                source.contains("enable wgpu_f64") || source.contains("atomic<u64>"),
                "{builtin:?} is invalid"
            );
            let elsewhere = spv::supported_capabilities() & hlsl::supported_capabilities();
            let info = validate(capabilities(target) & elsewhere);
            (
                info.unwrap_or_else(|error| {
                    panic!("{builtin:?}: {}", error.emit_to_string(source))
                }),
                false,
            )
        }
    };
    assert_eq!(to_spirv(&module, &info), Ok(()), "{builtin:?}");
    // Direct3D never gets a subgroup barrier, nor a cast between `f64` and words: it has no `f64`.
    if !source.contains("_bits_f64") && !source.contains("subgroupBarrier") {
        assert_eq!(to_hlsl(&module, &info), Ok(()), "{builtin:?}");
    }
    if runs_on_metal {
        assert_eq!(to_msl(&module, &info), Ok(()), "{builtin:?}");
    }
}

#[test]
fn every_variant_validates_and_translates() {
    // Each target has all that those before it have, so a text need pass only where it first occurs.
    let seen = Mutex::new(HashSet::new());
    for target in targets() {
        let queue = Mutex::new(
            variants::all(&target)
                .into_iter()
                .chain(super::arrays::samples(&target)),
        );
        let next = || queue.lock().unwrap().next();
        let work = || {
            while let Some(builtin) = next() {
                let source = builtin.source(&target).unwrap();
                if seen.lock().unwrap().insert(source.clone()) {
                    check(builtin, &target, &source);
                }
            }
        };
        std::thread::scope(|scope| {
            for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
                scope.spawn(work);
            }
        });
    }
}
