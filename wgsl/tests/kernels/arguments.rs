//! Which arguments, constants and reductions fit a kernel.

use wycl_shaders::{DType::*, Plan};
use wycl_wgsl::Constant::{Bool, Float, Int, Uint};
use wycl_wgsl::{Argument, Combiner, Error, Grid, Reduction, Specialized, check_constants};

use crate::support::*;

fn bind(declaration: &str, argument: Argument) -> Result<Plan, Error> {
    let source = format!(
        "struct Particle {{ position: vec3f, id: u32 }}
        struct Padded {{ position: vec3f }}
        struct List {{ len: atomic<u32>, items: array<vec2f> }}
        @group(0) @binding(0) {declaration};
        @compute @workgroup_size(1) fn main() {{ _ = &v; }}"
    );
    plan(&launch(&kernel(&source, &[]), Grid::Single, &[argument]))
}

#[test]
fn buffers_must_be_laid_out_like_the_variable() {
    let cases = [
        ("array<f32>", scalar(F32), 0, None),
        ("array<f32>", numbers(F32, 3), 5, None),
        ("array<f32>", opaque(4), 5, None),
        ("array<f32>", scalar(U32), 5, Some("holds no u32")),
        ("array<f32>", scalar(F64), 5, Some("holds no f64")),
        ("array<f32>", scalar(U8), 8, Some("holds no u8")),
        (
            "array<f32>",
            opaque(8),
            5,
            Some("takes 4 bytes and `Opaque` takes 8"),
        ),
        ("array<atomic<i32>>", scalar(I32), 5, None),
        ("array<atomic<i32>>", scalar(U32), 5, Some("holds no u32")),
        ("array<u32>", scalar(U8), 5, None),
        ("array<u32>", numbers(U8, 3), 5, None),
        ("array<u32>", scalar(I16), 5, None),
        ("array<vec4f>", scalar(F32), 8, None),
        (
            "array<vec4f>",
            scalar(F32),
            9,
            Some("36 bytes are not a whole number"),
        ),
        ("array<vec4f>", numbers(F32, 3), 4, Some("takes 16 bytes")),
        ("array<vec3f>", numbers(F32, 4), 3, None),
        ("array<vec3f>", numbers(F32, 3), 4, Some("aligns a `vec3`")),
        ("array<vec3f>", scalar(F32), 12, Some("aligns a `vec3`")),
        ("array<Particle>", opaque(16), 3, None),
        ("array<Padded>", opaque(12), 4, Some("aligns a `vec3`")),
        ("array<Particle, 4>", opaque(16), 4, None),
        (
            "array<Particle, 4>",
            opaque(16),
            3,
            Some("takes 64 bytes and the accessor has 48"),
        ),
        (
            "array<vec3f, 3>",
            numbers(F32, 3),
            4,
            Some("aligns a `vec3`"),
        ),
        ("vec3f", scalar(F32), 3, None),
        ("vec3f", numbers(F32, 3), 1, None),
        ("atomic<u32>", scalar(U32), 9, None),
        ("atomic<u32>", scalar(U32), 0, Some("the accessor has 0")),
        ("Particle", opaque(16), 1, None),
        ("Particle", opaque(8), 2, Some("takes 16 bytes")),
        ("List", scalar(U32), 2, None),
        ("List", scalar(F32), 9, None),
        ("List", opaque(88), 1, None),
        ("List", scalar(I32), 8, Some("holds no i32")),
        (
            "List",
            scalar(U32),
            1,
            Some("take 8 bytes and the accessor has 4"),
        ),
        ("array<f32>", scalar(F32), 1 << 32, Some("32-bit indices")),
    ];
    for (ty, element, len, refusal) in cases {
        let result = bind(
            &format!("var<storage, read_write> v: {ty}"),
            buffer(0, element, 3, len),
        );
        match refusal {
            Some(why) => assert_error!(result, KernelArgument, "argument 0", "`v`", why),
            None => assert!(result.is_ok(), "{ty}, {element:?}: {result:?}"),
        }
    }
}

#[test]
fn uniforms_take_values_or_buffers() {
    assert!(bind("var<uniform> v: vec3f", value(numbers(F32, 3))).is_ok());
    assert!(bind("var<uniform> v: vec3f", value(numbers(F32, 4))).is_ok());
    assert!(bind("var<uniform> v: Particle", value(opaque(16))).is_ok());
    assert!(bind("var<uniform> v: f32", floats(0, 1, 1)).is_ok());
    assert_error!(
        bind("var<uniform> v: f32", value(scalar(I32))),
        KernelArgument,
        "holds no i32"
    );
    assert_error!(
        bind("var<uniform> v: Padded", value(opaque(12))),
        KernelArgument,
        "vec3"
    );
    assert_error!(
        bind("var<storage> v: f32", value(scalar(F32))),
        KernelArgument,
        "takes an accessor"
    );
    let huge = value(numbers(F32, 4 * 4097));
    assert_error!(
        bind("var<uniform> v: array<vec4f, 4097>", huge),
        KernelArgument,
        "65536"
    );
}

#[test]
fn arguments_follow_group_and_binding() {
    let declarations = "
        var<immediate> last: i32;
        @group(1) @binding(0) var<storage, read_write> third: array<f32>;
        @group(0) @binding(7) var<storage, read_write> second: array<f32>;
        @group(0) @binding(2) var<uniform> unused: u32;
        fn put() { third[0] = second[last]; }
        @compute @workgroup_size(1) fn main() { put(); }";
    let arguments = [
        value(scalar(U32)),
        read_only(floats(0, 0, 1)),
        floats(1, 0, 1),
        value(scalar(I32)),
    ];
    let run = |kernel: &Specialized, arguments: &[Argument]| {
        plan(&launch(kernel, Grid::Single, arguments))
    };

    let alone = kernel(declarations, &[]);
    let bindings = &run(&alone, &arguments).unwrap().dispatches[0].bindings;
    assert_eq!(
        bindings.iter().map(|b| b.writable).collect::<Vec<_>>(),
        [false, true]
    );
    let signature = "4 arguments (`unused`, `second`, `third`, `last`), but the launch has 3";
    assert_error!(run(&alone, &arguments[1..]), KernelArgument, signature);

    let shared = kernel(
        &format!("{declarations} @compute @workgroup_size(1) fn other() {{}}"),
        &[],
    );
    assert!(run(&shared, &arguments[1..]).is_ok());
    assert_error!(
        run(&shared, &arguments),
        KernelArgument,
        "takes 3 arguments"
    );
    let wrong = [
        floats(0, 0, 1),
        read_only(floats(1, 0, 1)),
        value(scalar(I32)),
    ];
    assert_error!(run(&shared, &wrong), KernelArgument, "`third`", "read-only");
    assert_error!(
        run(&shared, &vec![floats(0, 0, 1); 3]),
        KernelArgument,
        "`last`",
        "takes a value"
    );
}

#[test]
fn constants_must_fit_exactly() {
    let source = "
        enable f16;
        override flag = true; @id(7) override count = 1u; override shift = 1i;
        override scale = 1f; override small = 1h;
        @compute @workgroup_size(1) fn main() {}";
    let check = |name, value| check_constants(&kernel(source, &[(name, value)]));
    for (name, value) in [
        ("flag", Bool(false)),
        ("count", Int(u32::MAX.into())),
        ("7", Uint(0)),
        ("shift", Int(i32::MIN.into())),
        ("scale", Float(0.1)),
        ("scale", Int(1 << 24)),
        ("small", Float(65504.0)),
    ] {
        assert!(check(name, value).is_ok(), "{name} = {value:?}");
    }
    for (name, value) in [
        ("flag", Int(1)),
        ("count", Bool(true)),
        ("count", Int(-1)),
        ("count", Uint(1 << 32)),
        ("count", Float(1.5)),
        ("shift", Uint(1 << 31)),
        ("scale", Int((1 << 24) + 1)),
        ("scale", Uint(u64::MAX)),
        ("scale", Float(1e39)),
        ("scale", Float(f64::NAN)),
        ("small", Float(1e5)),
    ] {
        assert_error!(check(name, value), Invalid, name, "does not fit");
    }
    assert_error!(check("cuont", Int(1)), Invalid, "`cuont`", "`count`");
}

#[test]
fn constants_must_leave_a_valid_kernel() {
    let source = "
        @id(3) override len: u32;
        override divisor = 1u;
        var<workgroup> tile: array<u32, len / divisor>;
        @compute @workgroup_size(1) fn main() { tile[1] = 0; }";
    let run = |constants: &[_]| plan(&launch(&kernel(source, constants), nd_range(1, 1), &[]));
    assert!(run(&[("len", Int(4096))]).is_ok());
    assert_error!(run(&[]), Invalid, "`len` has no default");
    assert_error!(run(&[("len", Int(0))]), Invalid, "these constants");
    assert_error!(run(&[("len", Int(1))]), Invalid, "index 1");
    assert_error!(
        run(&[("len", Int(2)), ("divisor", Int(0))]),
        Invalid,
        "zero"
    );
    assert_error!(run(&[("len", Int(4097))]), KernelArgument, "16400", "16384");
    assert_error!(
        run(&[("len", Int(u32::MAX.into()))]),
        KernelArgument,
        "local memory"
    );
}

#[test]
fn reductions_must_fit_their_variable() {
    let source = "
        override bias: f32;
        struct Pair { a: f32, b: u32 }
        var<private> sum: f32; var<private> pair: Pair; var<private> flag: bool;
        var<private> many: array<f32, 65>;
        fn unary(a: f32) -> f32 { return a; }
        fn impure(a: f32, b: f32) -> f32 { return a + b + sum; }
        fn biased(a: f32, b: f32) -> f32 { return a + b + bias; }
        @compute @workgroup_size(1) fn main() {}";
    let run = |reductions: &[Reduction]| {
        let mut launch = launch(&kernel(source, &[]), range(9), &[]);
        launch.reductions = reductions.into();
        plan(&launch)
    };
    let float = |combiner| reduction("sum", combiner, scalar(F32));
    let function = |name: &str, bytes| {
        float(Combiner::Function {
            name: name.into(),
            identity: vec![0; bytes].into(),
        })
    };
    let sum = float(Combiner::Sum);
    for (reduction, why) in [
        (
            reduction("sum; }", Combiner::Sum, scalar(F32)),
            "no `var<private>`",
        ),
        (reduction("sum", Combiner::Sum, scalar(U32)), "holds no u32"),
        (
            reduction("pair", Combiner::Sum, opaque(8)),
            "needs a combiner function",
        ),
        (reduction("flag", Combiner::Or, scalar(U32)), "`bool`"),
        (reduction("many", Combiner::Sum, opaque(260)), "256"),
        (
            Reduction {
                result: view(0, scalar(F32), 0, 2),
                ..sum.clone()
            },
            "has 2",
        ),
        (float(Combiner::Xor), "no bitwise"),
        (function("max", 4), "no function `max`"),
        (function("unary", 4), "fn unary(a: f32, b: f32) -> f32"),
        (function("impure", 4), "its arguments alone"),
        (function("biased", 8), "identity has 8 bytes"),
    ] {
        assert_error!(run(&[reduction]), KernelArgument, why);
    }
    assert_error!(
        run(&[function("biased", 4)]),
        Invalid,
        "`bias` has no default"
    );
    assert_error!(
        run(&[sum.clone(), sum]),
        KernelArgument,
        "another reduction"
    );
}
