//! Every function links for every type that it takes, with the types that its signature gives.
//! Their values are tested from Python.

use std::fmt::Write;

use naga::back::spv;
use naga::valid::{Capabilities, ValidationFlags, Validator};

use super::*;
use crate::translation::Api;
use crate::{Aspect, PlanError, Target};

fn target(aspects: &[Aspect]) -> Target {
    Target {
        aspects: aspects.iter().copied().collect(),
        ..Target::baseline()
    }
}

fn kernel(statements: &str) -> String {
    format!(
        "@group(0) @binding(0) var<storage, read_write> data: array<u32>;\n\
         fn opaque_zero() -> u32 {{ return data[0]; }}\n\
         @compute @workgroup_size(1) fn main() {{\n{statements}}}\n"
    )
}

/// Statements that use all that there is for `dtype`, except conversions to types that need `fp64`.
fn uses(dtype: DType, fp64: bool) -> String {
    let bits = bits_type(dtype);
    let mut text = format!("let x = from_bits_{dtype}({bits}(data[1]));\n");
    let mut call = |output: DType, call: String| {
        let value = value_type(output);
        writeln!(
            text,
            "{{ let y: {value} = {call}; _ = to_bits_{output}(y); }}"
        )
        .unwrap();
    };
    let unary = (Unary::ALL.iter()).map(|f| (f.name(), f.signature(dtype, fp64), "x"));
    let binary = (Binary::ALL.iter()).map(|f| (f.name(), f.signature(dtype, fp64), "x, x"));
    for (name, signature, arguments) in unary.chain(binary) {
        if let Some(Signature { input, output }) = signature.filter(|s| s.input == dtype) {
            call(output, format!("{name}_{input}({arguments})"));
        }
    }
    for name in ["zero", "one", "lowest", "highest"] {
        call(dtype, format!("{name}_{dtype}()"));
    }
    call(dtype, format!("clip_{dtype}(x, x, x)"));
    for &to in DType::ALL.iter().filter(|to| fp64 || !to.needs_fp64()) {
        call(to, format!("{to}_from_{dtype}(x)"));
    }
    text
}

#[test]
fn every_function_validates_and_translates() {
    for fp64 in [false, true] {
        let (target, capabilities) = match fp64 {
            true => (
                target(&[Aspect::Fp64, Aspect::Int64]),
                Capabilities::FLOAT64 | Capabilities::SHADER_INT64,
            ),
            false => (target(&[]), Capabilities::empty()),
        };
        let types = DType::ALL.iter().filter(|t| fp64 || !t.needs_fp64());
        let blocks: Vec<_> = types.map(|&t| format!("{{ {} }}", uses(t, fp64))).collect();
        let source = link(&kernel(&blocks.concat()), &target).unwrap();
        let module =
            parse(&source).unwrap_or_else(|error| panic!("{}", error.emit_to_string(&source)));
        let info = Validator::new(ValidationFlags::all(), capabilities)
            .validate(&module)
            .unwrap_or_else(|error| panic!("{}", error.emit_to_string(&source)));
        spv::write_vec(&module, &info, &Default::default(), None).unwrap();
        // Only Vulkan has f64.
        if !fp64 {
            for api in Api::ALL {
                api.translate(&module, true).unwrap();
            }
        }
    }
}

#[test]
fn only_what_is_used_and_undeclared_is_linked() {
    let own = "// exp_f32 and f64\nfn one_i32() -> i32 { return 2; }\n";
    let source = own.to_owned() + &kernel("_ = square_i32(one_i32());");
    let linked = link(&source, &target(&[])).unwrap();
    let added = linked.strip_prefix(&source).unwrap();
    assert_eq!(
        added.lines().filter(|l| !l.is_empty()).collect::<Vec<_>>(),
        [
            "fn square_i32(x: i32) -> i32 { return multiply_i32(x, x); }",
            "fn multiply_i32(a: i32, b: i32) -> i32 { return a * b; }",
        ]
    );
}

#[test]
fn f64_is_refused_without_the_aspect() {
    let error = link(&kernel("_ = one_c128();"), &target(&[])).unwrap_err();
    assert!(matches!(
        error,
        PlanError::MissingAspect {
            aspect: Aspect::Fp64,
            ..
        }
    ));
}
