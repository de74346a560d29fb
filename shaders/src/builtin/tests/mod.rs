//! What can be checked without a device. The kernels' results are tested in `conformance`.

mod arrays;
mod choices;
mod limits;
mod translation;
mod tuning;
mod variants;

use super::Builtin;
use crate::{Aspect, DType, Dispatch, ScanOp, Shader, Target, Vendor};

const DTYPES: [DType; 11] = {
    use DType::*;
    [I8, U8, I16, U16, I32, U32, I64, U64, F16, F32, F64]
};

const OPS: [ScanOp; 4] = [ScanOp::Sum, ScanOp::Product, ScanOp::Min, ScanOp::Max];

/// Like an H100 under Vulkan.
fn nvidia() -> Target {
    Target {
        vendor: Vendor::Nvidia,
        aspects: Aspect::ALL.iter().copied().collect(),
        has_subgroup_barrier: true,
        matrix_side: 16,
        min_subgroup_size: 32,
        max_subgroup_size: 32,
        max_invocations: 1024,
        max_workgroup_size: [1024, 1024, 64],
        max_workgroup_bytes: 48 << 10,
        max_binding_bytes: (2 << 30) - 256,
        binding_alignment: 32,
        ..Target::baseline()
    }
}

/// Between them these use every tuning table and every optional path.
fn targets() -> [Target; 4] {
    let with = |vendor, aspects: &[Aspect]| Target {
        vendor,
        aspects: aspects.iter().copied().collect(),
        ..Target::baseline()
    };
    [
        Target::baseline(),
        with(
            Vendor::Other,
            &[Aspect::Subgroups, Aspect::Int64, Aspect::Fp64],
        ),
        with(Vendor::Software, Aspect::ALL),
        nvidia(),
    ]
}

fn builtin_of(dispatch: &Dispatch) -> Builtin {
    match dispatch.shader {
        Shader::Builtin(builtin) => builtin,
        _ => panic!("a plain planner chose {}", dispatch.shader.name()),
    }
}
