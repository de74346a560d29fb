//! What a module reports about itself, and about bad source.

use wycl_shaders::{Aspect, Target};
use wycl_wgsl::{Module, Specialized, prebuild};

use crate::support::*;

const EMPTY: &str = "@compute @workgroup_size(1) fn main() {}";

pub const MIXED: &str = "
    enable f16, subgroups, wgpu_f64, wgpu_int16;
    const tenth = 0.1lf;
    @group(0) @binding(0) var<storage, read_write> words: array<u32>;
    @group(0) @binding(1) var<storage, read_write> wide: atomic<u64>;
    @group(0) @binding(2) var<storage, read_write> sum: atomic<f32>;
    fn spin() -> u32 { var n = 0u; while n < words[1] { n++; } return n; }
    @compute @workgroup_size(1) fn plain() { words[0] = u32(frexp(f32(words[1])).exp); }
    @fragment fn paint() -> @location(0) vec4f { return dpdx(vec4f(f32(words[0]))); }
    @compute @workgroup_size(1) fn halves() { words[0] = u32(modf(f16(spin())).whole); }
    @compute @workgroup_size(1) fn doubles() { words[0] = u32(f64(words[1]) * tenth); }
    @compute @workgroup_size(1) fn shorts() { words[0] = u32(u16(words[1])); }
    @compute @workgroup_size(1) fn longs() { words[0] = u32(u64(words[1]) >> 3); }
    @compute @workgroup_size(1) fn swaps() { _ = atomicCompareExchangeWeak(&wide, 0lu, 1lu); }
    @compute @workgroup_size(1) fn adds() { atomicAdd(&sum, 1.0); }
    @compute @workgroup_size(8) fn votes() { words[0] = subgroupAdd(1u); }
    @compute @workgroup_size(8) fn sizes(@builtin(subgroup_size) n: u32) { words[0] = n; }";

#[test]
fn each_kernel_needs_only_what_it_uses() {
    use Aspect::*;
    let expected: [(&str, &[Aspect]); 9] = [
        ("plain", &[]),
        ("halves", &[Fp16]),
        ("doubles", &[Fp64]),
        ("shorts", &[Int16]),
        ("longs", &[Int64]),
        ("swaps", &[Int64, Atomic64]),
        ("adds", &[AtomicF32]),
        ("votes", &[Subgroups]),
        ("sizes", &[Subgroups]),
    ];
    let kernel = kernel(MIXED, &[]);
    assert!(
        kernel
            .module
            .kernel_names()
            .eq(expected.map(|(name, _)| name))
    );
    for (entry, (name, aspects)) in expected.into_iter().enumerate() {
        assert_eq!(
            kernel
                .module
                .required_aspects(entry)
                .iter()
                .collect::<Vec<_>>(),
            aspects,
            "{name}"
        );
        assert_eq!(kernel.module.has_loops(entry), name == "halves");
        let built = prebuild(
            &Target::baseline(),
            &Specialized {
                entry,
                ..kernel.clone()
            },
        );
        match aspects.first() {
            Some(aspect) => assert_error!(built, KernelNotSupported, name, aspect.name()),
            None => assert!(built.is_ok()),
        }
    }
    assert_error!(
        prebuild(&capable(), &Specialized { entry: 9, ..kernel }),
        Invalid,
        "no kernel 9"
    );
}

#[test]
fn errors_show_line_column_and_text() {
    let lines = [
        "enable subgroups; // é",
        "fn f() {",
        "\t/* ü */ let a = missing;",
        "}",
    ];
    let clean = lines.join("\n");
    for source in [
        clean.clone(),
        lines.join("\r\n"),
        format!("\u{feff}{clean}"),
    ] {
        let excerpt = "/* ü */ let a = missing;\n                     ^^^^^^^";
        assert_error!(Module::parse(&source), Build, "line 3, column 18", excerpt);
    }
    let invalid = "var<private> a: f32;\nfn f(x: u32) -> f32 {\n  return a + x;\n}";
    assert_error!(Module::parse(invalid), Build, "line 3", "return a + x;");
    assert_error!(Module::parse("fn f() {"), Build, "line 1, column 9");
    assert_error!(Module::parse("override n: u64;"), Build, "64-bit", "line 1");
}

#[test]
fn an_error_in_a_long_line_is_short() {
    let source = format!("{0} ? {0}", " ".repeat(100_000));
    let message = Module::parse(&source).unwrap_err().to_string();
    assert!(
        message.contains("column 100002") && message.len() < 1000,
        "{message}"
    );
}

#[test]
fn subgroups_may_be_enabled_in_any_way() {
    for directives in [
        "enable subgroups;",
        "enable subgroups,;",
        "enable /* a /* b */ */ subgroups // c\n ;",
        "enable f16, subgroups;",
        "enable subgroups, f16;",
        "enable subgroups, subgroups;",
        "diagnostic(off, derivative_uniformity); enable f16; enable subgroups;",
    ] {
        let source = format!("{directives} const subgroups = 1; {EMPTY}");
        assert_eq!(Module::parse(&source).unwrap().source(), source);
    }
    for directives in [
        "enable;",
        "enable subgroups f16;",
        "enable subgroups",
        "enable subgroupz;",
    ] {
        assert_error!(
            Module::parse(&format!("{directives} {EMPTY}")),
            Build,
            "line 1"
        );
    }
}

#[test]
fn only_buffers_and_values_are_resources() {
    for ty in [
        "texture_2d<f32>",
        "sampler",
        "texture_storage_2d<r32float, write>",
    ] {
        let source = format!("{EMPTY}\n@group(0) @binding(0) var image: {ty};");
        assert_error!(
            Module::parse(&source),
            Build,
            "line 2",
            "textures, samplers"
        );
    }
    for extension in [
        "wgpu_ray_query",
        "wgpu_cooperative_matrix",
        "wgpu_debug_printf",
    ] {
        assert_error!(
            Module::parse(&format!("enable {extension};")),
            Build,
            extension
        );
    }
}

#[test]
fn no_prefix_of_a_module_panics() {
    for end in (0..MIXED.len()).step_by(7) {
        if let Err(error) = Module::parse(&MIXED[..end]) {
            assert!(error.to_string().starts_with("line "), "{error}");
        }
    }
}
