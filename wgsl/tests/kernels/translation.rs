//! Adapted modules have the form that a backend expects, validate, and translate for every API.

use naga::back::spv;
use naga::valid::{Capabilities, ValidationFlags, Validator};
use naga::{AddressSpace, Expression, StorageAccess};
use wycl_shaders::translation::{Api, Refusal};
use wycl_shaders::{Aspect, DType::*, Dispatch, Memory, Plan, Program, Target, View};
use wycl_wgsl::Constant::Int;
use wycl_wgsl::{Argument, Combiner, Error, Grid, Launch, Specialized, prebuild};

use crate::parsing::MIXED;
use crate::support::*;

fn capabilities(target: &Target) -> Capabilities {
    let granted = target.aspects.iter().map(|aspect| match aspect {
        Aspect::Fp16 => Capabilities::SHADER_FLOAT16,
        Aspect::Fp64 => Capabilities::FLOAT64,
        Aspect::Int16 => Capabilities::SHADER_INT16,
        Aspect::Int64 => Capabilities::SHADER_INT64,
        Aspect::Atomic64 => {
            Capabilities::SHADER_INT64_ATOMIC_ALL_OPS | Capabilities::SHADER_INT64_ATOMIC_MIN_MAX
        }
        Aspect::AtomicF32 => Capabilities::SHADER_FLOAT32_ATOMIC,
        Aspect::Subgroups => Capabilities::SUBGROUP,
        _ => Capabilities::empty(),
    });
    granted.fold(Capabilities::IMMEDIATES, Capabilities::union)
}

fn check_form(module: &naga::Module, dispatch: &Dispatch) {
    assert!(module.entry_points.len() == 1 && module.overrides.is_empty());
    let (mut bindings, mut params) = (Vec::new(), Vec::new());
    for (_, variable) in module.global_variables.iter() {
        match variable.space {
            AddressSpace::Storage { access } => {
                let binding = variable.binding.unwrap();
                assert_eq!(binding.group, 0);
                bindings.push((
                    binding.binding as usize,
                    access.contains(StorageAccess::STORE),
                ));
            }
            AddressSpace::Immediate => {
                params.push(module.types[variable.ty].inner.size(module.to_ctx()))
            }
            space => assert!(matches!(
                space,
                AddressSpace::Private | AddressSpace::WorkGroup
            )),
        }
    }
    bindings.sort_unstable();
    assert_eq!(
        bindings,
        dispatch
            .bindings
            .iter()
            .map(|b| b.writable)
            .enumerate()
            .collect::<Vec<_>>()
    );
    assert_eq!(params, [4 * dispatch.params.len() as u32]);
}

/// Returns how many of the three APIs have what the module needs.
fn translate_one(target: &Target, program: &dyn Program, dispatch: &Dispatch) -> usize {
    let module = program.module(target).unwrap();
    check_form(&module, dispatch);
    let mut validator = Validator::new(ValidationFlags::all(), capabilities(target));
    let info = validator.validate(&module).unwrap();
    spv::write_vec(&module, &info, &spv::Options::default(), None).unwrap();
    let takes = |api: &&Api| match api.translate(&module, false) {
        Err(Refusal::Fault(cause)) => panic!("{api:?}: {cause}"),
        outcome => outcome.is_ok(),
    };
    1 + Api::ALL.iter().filter(takes).count()
}

/// Translates each custom program of a plan, and returns the fewest APIs that took one.
pub fn translate(target: &Target, plan: &Plan) -> usize {
    let mut seen = std::collections::HashSet::new();
    let programs = plan
        .dispatches
        .iter()
        .filter_map(|dispatch| Some((program(dispatch)?, dispatch)));
    let all = || {
        let new = programs.filter(|(program, _)| seen.insert(program.id()));
        new.map(|(program, dispatch)| translate_one(target, program, dispatch))
            .min()
            .unwrap()
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(64 << 20);
        thread.spawn_scoped(scope, all).unwrap().join().unwrap()
    })
}

fn translate_everywhere(launch: &Launch) -> usize {
    let targets = [false, true].map(|drops_stray_accesses| Target {
        drops_stray_accesses,
        max_bindings: 32,
        ..capable()
    });
    targets
        .iter()
        .map(|target| translate(target, &plan_on(target, launch).unwrap()))
        .min()
        .unwrap()
}

#[test]
fn each_kernel_validates_with_its_own_aspects_alone() {
    let kernel = kernel(MIXED, &[]);
    for entry in 0..kernel.module.kernel_names().count() {
        let target = Target {
            aspects: kernel.module.required_aspects(entry),
            ..Target::baseline()
        };
        let mut plan = Plan::default();
        plan.dispatches.push(
            prebuild(
                &target,
                &Specialized {
                    entry,
                    ..kernel.clone()
                },
            )
            .unwrap(),
        );
        translate(&target, &plan);
    }
}

const EVERY_ACCESS: &str = "
    override shift = 1;
    struct Item { grid: array<vec2f, 2>, turn: mat2x2f }
    struct List { len: atomic<u32>, bins: array<i32, 3>, items: array<atomic<i32>> }
    struct Ids { @builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32 }
    @group(0) @binding(0) var<storage, read_write> items: array<Item>;
    @group(0) @binding(1) var<storage, read_write> list: List;
    @group(0) @binding(2) var<storage, read_write> fixed: array<vec3u, 2>;
    @group(0) @binding(3) var<storage> measured: array<f32>;
    fn bump(p: ptr<function, i32>) -> i32 { *p += 1; return atomicAdd(&list.items[*p + shift], 1); }
    @compute @workgroup_size(4, 2)
    fn main(ids: Ids, @builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
        var i = i32(id.x);
        var start = vec2(1.0, 2.0);
        let item = &items[i];
        (*item).grid[bump(&i)][ids.lane] += item.turn[i].y + start.x;
        items[shift] = items[arrayLength(&measured)];
        loop {
            let swap = atomicCompareExchangeWeak(&list.items[i], atomicLoad(&list.items[0]), 3);
            if swap.exchanged { return; }
            continuing { list.bins[i] = i32(item.grid[0].x); break if items[i].turn[0][i] > 0.0; }
        }
        switch i {
            case 0, 1: { atomicStore(&list.len, arrayLength(&list.items)); }
            default: { fixed[i] = ids.group + groups; let all = fixed; fixed = all; }
        }
    }";

#[test]
fn every_access_translates_in_every_form() {
    let mut kernel = kernel(EVERY_ACCESS, &[("shift", Int(2))]);
    let strided = |shape: &[u64], strides: &[i64]| Argument::Buffer {
        view: View {
            memory: Memory::Operand(0),
            offset: 1 << 20,
            width: 16,
            shape: shape.into(),
            strides: strides.into(),
        },
        element: opaque(32),
        writable: true,
    };
    let huge = 9 << 20;
    for (items, list_len, elementwise) in [
        (buffer(0, opaque(32), 3, 9), 9, false),
        (buffer(0, opaque(32), 3, 0), 4, false),
        (strided(&[3, 4], &[10, 1]), 9, false),
        (strided(&[2, 3, 4], &[-100, 10, 1]), 9, false),
        (buffer(0, opaque(32), 3, huge), 4 * huge, false),
        (buffer(0, opaque(32), 3, huge), 9, true),
    ] {
        kernel.elementwise = elementwise;
        let arguments = [
            items,
            buffer(1, scalar(I32), 1, list_len),
            buffer(2, numbers(U32, 4), 1, 2),
            floats(3, 0, 5),
        ];
        assert_eq!(
            translate_everywhere(&launch(&kernel, range(huge), &arguments)),
            3
        );
    }
}

#[test]
fn values_of_every_type_translate() {
    for (ty, size, read, apis) in [
        ("vec3f", 12, "v[i] + v.y", 3),
        ("mat3x3f", 48, "v[i][1] + v[2][i] + determinant(v)", 3),
        ("array<vec4i, 3>", 48, "v[i].x + v[2][1]", 3),
        ("array<vec4u, 200>", 3200, "v[i].x", 3),
        ("Mixed", 24, "f32(v.a) + f32(v.b[i]) + f32(v.c)", 3),
        ("vec2<i16>", 4, "v.y", 3),
        ("f64", 8, "v", 1),
    ] {
        let source = format!(
            "enable f16, wgpu_f64, wgpu_int16;
            struct Mixed {{ a: f16, b: vec3h, c: i64 }}
            @group(0) @binding(0) var<uniform> v: {ty};
            @group(0) @binding(1) var<storage, read_write> out: array<f32>;
            @compute @workgroup_size(2) fn main(@builtin(local_invocation_index) i: u32) {{ out[i] = f32({read}); }}"
        );
        for argument in [value(opaque(size)), buffer(1, opaque(size), 1, 1)] {
            assert_eq!(
                translate_everywhere(&launch(
                    &kernel(&source, &[]),
                    range(2),
                    &[argument, floats(0, 0, 2)]
                )),
                apis,
                "{ty}"
            );
        }
    }
}

#[test]
fn reductions_and_local_memory_translate() {
    let source = "
        enable f16;
        override width: u32; override len = width * 2; override tie = 0u;
        struct Best { value: vec3f, index: u32 }
        var<workgroup> tile: array<u32, len>; var<workgroup> twin: array<u32, len + 0>;
        var<workgroup> count: atomic<u32>;
        var<private> best: Best; var<private> low: f16; var<private> bits = vec3(width);
        fn better(a: Best, b: Best) -> Best { if a.index > b.index + tie { return a; } return b; }
        @compute @workgroup_size(width) fn main(@builtin(local_invocation_index) lane: u32) {
            tile[lane] = atomicAdd(&count, 1u) + subgroupShuffleXor(lane, 1u) + subgroupBallot(lane > 1).x;
            if workgroupUniformLoad(&twin[0]) > 0 { return; }
            bits.x |= tile[lane];
        }";
    for (width, len) in [(1, 2), (96, 192), (256, 2000)] {
        let mut launch = launch(
            &kernel(source, &[("len", Int(len))]),
            nd_range(width << 22, width),
            &[],
        );
        let better = Combiner::Function {
            name: "better".into(),
            identity: [0; 16].into(),
        };
        launch.reductions = vec![
            reduction("low", Combiner::Min, scalar(F16)),
            reduction("best", better, opaque(16)),
            reduction("bits", Combiner::Or, numbers(U32, 3)),
        ];
        assert_eq!(translate_everywhere(&launch), 3);
    }
}

#[test]
fn a_subgroup_barrier_is_refused_where_the_device_has_none() {
    let source =
        "fn meet() { subgroupBarrier(); } @compute @workgroup_size(8) fn main() { meet(); }";
    let plan = |has_subgroup_barrier| {
        let target = Target {
            has_subgroup_barrier,
            ..capable()
        };
        plan_on(&target, &launch(&kernel(source, &[]), nd_range(8, 8), &[]))
    };
    assert!(plan(true).is_ok());
    assert!(matches!(
        plan(false),
        Err(Error::KernelNotSupported(message)) if message.contains("`subgroupBarrier`")
    ));
}

#[test]
fn the_deepest_expressions_translate() {
    for (ty, step) in [("i32", " - x"), ("i32", " / x"), ("f32", " * x")] {
        let source = format!(
            "@group(0) @binding(0) var<storage, read_write> out: array<f32>;
            @compute @workgroup_size(1) fn main() {{ let x = {ty}(out[0]); out[1] = f32(x{}); }}",
            step.repeat(1000)
        );
        let launch = launch(&kernel(&source, &[]), range(1), &[floats(0, 0, 2)]);
        assert_eq!(translate_everywhere(&launch), 3);
    }
}

#[test]
fn a_dot_product_of_bytes_is_unsigned_in_msl() {
    let source = "@group(0) @binding(0) var<storage, read_write> out: array<f32>;
        @compute @workgroup_size(1) fn main() { let x = u32(out[0]); out[1] = f32(dot4U8Packed(x, x) % 3); }";
    let launch = launch(&kernel(source, &[]), range(1), &[floats(0, 0, 2)]);
    let plan = plan_on(&capable(), &launch).unwrap();
    let module = program(&plan.dispatches[0]).unwrap().module(&capable());
    let text = Api::Metal.translate(&module.unwrap(), false).unwrap();
    assert!(text.contains("uint packed"), "{text}");
}

#[test]
fn accesses_keep_their_place_in_the_source() {
    let target = Target {
        drops_stray_accesses: true,
        ..capable()
    };
    let arguments = [value(scalar(F32)), floats(0, 0, 1), floats(1, 0, 1)];
    let plan = plan_on(
        &target,
        &launch(&kernel(SAXPY, &[]), Grid::Single, &arguments),
    )
    .unwrap();
    let program = program(&plan.dispatches[0]).unwrap();
    let module = program.module(&target).unwrap();
    let (_, body) = module.functions.iter().next().unwrap();
    let text = |span: naga::Span| &program.source()[span];
    let loads = body
        .expressions
        .iter()
        .filter(|(_, e)| matches!(e, Expression::Load { .. }));
    assert!(
        loads
            .map(|(load, _)| text(body.expressions.get_span(load)))
            .any(|text| text == "x[id.x]")
    );
    let mut stores = body
        .body
        .span_iter()
        .filter(|(s, _)| matches!(s, naga::Statement::Store { .. }));
    assert!(text(*stores.next().unwrap().1).starts_with("y[id.x] += a * x[id.x]"));
}
