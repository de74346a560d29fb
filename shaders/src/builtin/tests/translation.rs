//! Every kernel is valid with no more than its target has, and translates for every backend.

use std::collections::HashMap;
use std::sync::Mutex;

use naga::back::spv;
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use naga::{AddressSpace, Module};

use super::{builtin_of, nvidia, targets, variants};
use crate::translation::{Api, Refusal};
use crate::{Aspect, Builtin, Target, Vendor, network};

fn capabilities(target: &Target) -> Capabilities {
    let of = |aspect| match aspect {
        Aspect::Fp64 => Capabilities::FLOAT64,
        Aspect::Int64 => Capabilities::SHADER_INT64,
        Aspect::Atomic64 => Capabilities::SHADER_INT64_ATOMIC_ALL_OPS,
        Aspect::Subgroups if target.has_subgroup_barrier => {
            Capabilities::SUBGROUP | Capabilities::SUBGROUP_BARRIER
        }
        Aspect::Subgroups => Capabilities::SUBGROUP,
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

/// The device that wgpu makes of each vendor's GPU through Metal or Direct3D.
pub(super) fn devices_beyond_vulkan() -> [Target; 4] {
    let like = |api, vendor, lanes: [u32; 2]| {
        let lacking = match api {
            Api::Metal => [Aspect::Fp64, Aspect::Atomic64],
            Api::Direct3D => [Aspect::Fp64, Aspect::AtomicF32],
        };
        let aspects = Aspect::ALL.iter().copied();
        Target {
            vendor,
            aspects: aspects.filter(|aspect| !lacking.contains(aspect)).collect(),
            has_subgroup_barrier: api == Api::Metal,
            matrix_side: 0,
            min_subgroup_size: lanes[0],
            max_subgroup_size: lanes[1],
            max_workgroup_bytes: 32 << 10,
            max_bindings: if api == Api::Metal { 28 } else { 32 },
            ..nvidia()
        }
    };
    [
        like(Api::Metal, Vendor::Apple, [4, 64]),
        like(Api::Direct3D, Vendor::Nvidia, [32, 32]),
        like(Api::Direct3D, Vendor::Amd, [32, 64]),
        like(Api::Direct3D, Vendor::Intel, [8, 32]),
    ]
}

/// Whether a device of `api` could have all that `target` has.
fn could_be(api: Api, target: &Target) -> bool {
    let has = |aspect| target.aspects.has(aspect);
    let is_alien = match api {
        Api::Metal => has(Aspect::Atomic64),
        Api::Direct3D => has(Aspect::AtomicF32) || target.has_subgroup_barrier,
    };
    !(is_alien
        || has(Aspect::Fp64)
        || target.matrix_side > 0
        || target.max_workgroup_bytes > 32 << 10)
}

/// Returns the APIs that took the kernel, among which are all that could offer `target`.
fn translate(builtin: Builtin, target: &Target, source: &str) -> Vec<Api> {
    let module = crate::scalar::parse(source)
        .unwrap_or_else(|error| panic!("{builtin:?}: {}", error.emit_to_string(source)));
    check_workgroup(&module, target, builtin);
    let mut capabilities = capabilities(target);
    if target.matrix_side > 0 && source.contains("enable wgpu_cooperative_matrix") {
        capabilities |= Capabilities::COOPERATIVE_MATRIX | Capabilities::SHADER_FLOAT16;
    }
    let info = (Validator::new(ValidationFlags::all(), capabilities).validate(&module))
        .unwrap_or_else(|error| panic!("{builtin:?}: {}", error.emit_to_string(source)));
    assert_eq!(to_spirv(&module, &info), Ok(()), "{builtin:?}");
    let takes = |&api: &Api| match api.translate(&module, true) {
        Ok(_) => true,
        Err(Refusal::Lacks(_)) if !could_be(api, target) => false,
        Err(refusal) => panic!("{builtin:?} on {api:?}: {refusal:?}"),
    };
    Api::ALL.into_iter().filter(takes).collect()
}

pub(super) fn check(builtin: Builtin, target: &Target, source: &str) {
    translate(builtin, target, source);
}

#[test]
fn each_api_has_its_devices() {
    let offers = |api| devices_beyond_vulkan().map(|target| could_be(api, &target));
    assert_eq!(offers(Api::Metal), [true, false, false, false]);
    assert_eq!(offers(Api::Direct3D), [false, true, true, true]);
}

#[test]
fn every_variant_validates_and_translates() {
    // A text is translated where it first occurs. The baseline comes first, and has the least.
    let seen = Mutex::new(HashMap::new());
    for target in targets().into_iter().chain(devices_beyond_vulkan()) {
        let layers = network::samples::dispatches(&target);
        let queue = Mutex::new(
            variants::all(&target)
                .into_iter()
                .chain(super::arrays::samples(&target))
                .chain(layers.iter().map(builtin_of)),
        );
        let next = || queue.lock().unwrap().next();
        let work = || {
            while let Some(builtin) = next() {
                let source = builtin.source(&target).unwrap();
                let known: Option<Vec<Api>> = seen.lock().unwrap().get(&source).cloned();
                let takers = known.unwrap_or_else(|| translate(builtin, &target, &source));
                for api in Api::ALL.into_iter().filter(|&api| could_be(api, &target)) {
                    assert!(takers.contains(&api), "{builtin:?} on {api:?}");
                }
                seen.lock().unwrap().insert(source, takers);
            }
        };
        std::thread::scope(|scope| {
            for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
                scope.spawn(work);
            }
        });
    }
}
