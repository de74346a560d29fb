//! Arguments, constants and modules.

use wycl::testing::{LogicalDevice, counters};
use wycl::{
    Aspect, Buffer, Device, ErrorCode, Kernel, Module, NdRange, Parameter, Queue, UserEvent,
};

use crate::support::{Outcome, assert_error, limited, twin};

crate::cases!(
    ker_06_wrong_arguments_are_refused_at_submit,
    ker_06_values_are_captured_at_submit,
    ker_06_values_of_any_layout_arrive_whole,
    ker_07_constants_are_set_or_take_their_default,
    ker_07_bad_constants_are_invalid,
    ker_08_equal_kernels_compile_once,
    ker_08_source_at_the_limits_runs,
    ker_08_bad_source_names_its_place,
    ker_08_an_absent_aspect_stops_only_the_kernel_that_needs_it,
);

const SCALE: &str = "
    @group(1) @binding(0) var<storage, read_write> y: array<f32>;
    @group(0) @binding(5) var<storage, read_write> x: array<f32>;
    @group(0) @binding(1) var<uniform> factor: f32;
    @compute @workgroup_size(64)
    fn main(@builtin(global_invocation_id) id: vec3u) { y[id.x] = factor * x[id.x]; }";

fn ker_06_wrong_arguments_are_refused_at_submit(device: &Device) -> Outcome {
    let queue = &Queue::new(device)?;
    let kernel = Kernel::new(SCALE)?;
    let (x, y, ints) = (
        Buffer::from_slice(&[1f32, 2.0])?,
        Buffer::<f32>::new(2)?,
        Buffer::<i32>::new(2)?,
    );
    for (launch, why) in [
        (
            queue.parallel_for(2, &kernel, (2f32, x.read())),
            "takes 3 arguments",
        ),
        (
            queue.parallel_for(2, &kernel, (2f32, x.read(), y.write(), 1u32)),
            "takes 3 arguments",
        ),
        (
            queue.parallel_for(2, &kernel, (2f64, x.read(), y.write())),
            "f64",
        ),
        (
            queue.parallel_for(2, &kernel, (2f32, ints.read(), y.write())),
            "i32",
        ),
        (
            queue.parallel_for(2, &kernel, (2f32, 1f32, y.write())),
            "takes an accessor",
        ),
        (
            queue.parallel_for(2, &kernel, (2f32, x.read(), y.read())),
            "read-only",
        ),
    ] {
        assert_error(launch, ErrorCode::KernelArgument, &[why]);
    }
    assert_eq!(y.to_vec()?, [0.0; 2]);
    Ok(())
}

fn ker_06_values_are_captured_at_submit(device: &Device) -> Outcome {
    let queue = &Queue::new(device)?;
    let (kernel, gate, factor) = (Kernel::new(SCALE)?, UserEvent::new(), Parameter::new(3f32));
    let (x, y) = (Buffer::from_slice(&[1f32, 2.0])?, Buffer::<f32>::new(2)?);
    queue.submit(|group| {
        group.depends_on(gate.event());
        group.parallel_for(2, &kernel, (&factor, x.read(), y.write()))
    })?;
    factor.set(100f32);
    gate.signal();
    assert_eq!(y.to_vec()?, [3.0, 6.0]);

    queue.parallel_for(2, &kernel, (f32::NEG_INFINITY, x.read(), y.write()))?;
    assert_eq!(y.to_vec()?, [f32::NEG_INFINITY; 2]);
    queue.parallel_for(2, &kernel, (x.read().range(1, 1)?, x.read(), y.write()))?;
    assert_eq!(y.to_vec()?, [2.0, 4.0]);
    Ok(())
}

fn ker_06_values_of_any_layout_arrive_whole(device: &Device) -> Outcome {
    let queue = &Queue::new(device)?;
    let kernel = Kernel::new(
        "struct Small { scale: f32, turn: mat2x2f, rows: array<vec4f, 2>, shift: vec3f }
        @group(0) @binding(0) var<uniform> small: Small;
        @group(0) @binding(1) var<uniform> table: array<vec4f, 128>;
        @group(0) @binding(2) var<storage, read_write> out: array<array<f32, 6>>;
        var<immediate> step: vec2i;
        @compute @workgroup_size(2) fn main(@builtin(local_invocation_index) i: u32) {
            let far = table[i32(i) * step.x][3 + step.y];
            out[i] = array(small.scale, small.turn[i].y, small.rows[i][i], small.rows[1].w, small.shift[i], far);
        }",
    )?;
    let small: [f32; 20] = std::array::from_fn(|word| word as f32);
    let table: [f32; 512] = std::array::from_fn(|word| -(word as f32));
    let out = Buffer::<[f32; 6]>::new(2)?;
    let without_immediates = Queue::new(&limited(device, "immediates=0")?)?;
    for queue in [queue, &without_immediates] {
        queue.memset(out.write(), 0xff)?;
        queue.parallel_for(2, &kernel, (small, table, out.write(), [127, -1]))?;
        assert_eq!(
            out.to_vec()?,
            [
                [0.0, 3.0, 8.0, 15.0, 16.0, -2.0],
                [0.0, 5.0, 13.0, 15.0, 17.0, -510.0]
            ]
        );
    }
    Ok(())
}

const CONSTANTS: &str = "
    override required: i32;
    @id(4) override scale = 0.5;
    override negate = false;
    override derived = required * 2;
    @group(0) @binding(0) var<storage, read_write> out: vec3i;
    @compute @workgroup_size(1) fn main() {
        out = vec3(select(required, -required, negate), bitcast<i32>(scale), derived);
    }";

fn ker_07_constants_are_set_or_take_their_default(device: &Device) -> Outcome {
    let queue = &Queue::new(device)?;
    let out = Buffer::<i32>::new(3)?;
    let run = |kernel: &Kernel| {
        queue
            .single_task(kernel, out.write())
            .and_then(|_| out.to_vec())
    };
    let bits = |value: f32| value.to_bits() as i32;
    let kernel = Module::new(CONSTANTS)?
        .with_constant("required", 16_777_217)?
        .kernel("main")?;
    let changed = kernel
        .with_constant("negate", true)?
        .with_constant("scale", 0.1)?
        .with_constant("derived", i32::MIN)?;
    assert_eq!(run(&changed)?, [-16_777_217, bits(0.1), i32::MIN]);
    assert_eq!(run(&kernel)?, [16_777_217, bits(0.5), 33_554_434]);
    Ok(())
}

fn ker_07_bad_constants_are_invalid(device: &Device) -> Outcome {
    let queue = &Queue::new(device)?;
    let (kernel, out) = (Kernel::new(CONSTANTS)?, Buffer::<i32>::new(3)?);
    assert_error(
        kernel.with_constant("unknown", 1),
        ErrorCode::Invalid,
        &["unknown"],
    );
    assert_error(
        kernel.with_constant("required", 1u64 << 31),
        ErrorCode::Invalid,
        &["2147483648"],
    );
    assert_error(
        kernel.with_constant("required", 1.5),
        ErrorCode::Invalid,
        &["1.5"],
    );
    assert_error(
        kernel.with_constant("scale", 1e300),
        ErrorCode::Invalid,
        &["scale"],
    );
    assert_error(
        queue.single_task(&kernel, out.write()),
        ErrorCode::Invalid,
        &["required"],
    );
    assert_error(kernel.build(device), ErrorCode::Invalid, &["required"]);
    Ok(())
}

const TWO_KERNELS: &str = "
    override step = 1u;
    @group(0) @binding(0) var<storage, read_write> data: array<u32>;
    @group(0) @binding(1) var<uniform> factor: u32;
    @compute @workgroup_size(64) fn add(@builtin(global_invocation_id) id: vec3u) { data[id.x] += step; }
    @compute @workgroup_size(64) fn multiply(@builtin(global_invocation_id) id: vec3u) { data[id.x] *= factor; }";

fn ker_08_equal_kernels_compile_once(device: &Device) -> Outcome {
    let device = twin(device);
    let (queue, module) = (Queue::new(&device)?, Module::new(TWO_KERNELS)?);
    assert_eq!(module.kernel_names(), ["add", "multiply"]);
    assert_error(module.kernel("divide"), ErrorCode::Invalid, &["divide"]);
    let compilations = || counters(&device).map(|counters| counters.compilations);
    let data = Buffer::from_slice(&[1u32; 1000])?;
    let before = compilations()?;
    module.build(&device)?;
    assert_eq!(compilations()?, before + 2);

    let twin = Module::new(TWO_KERNELS)?;
    queue.parallel_for(1000, &twin.kernel("add")?, data.read_write())?;
    queue.parallel_for(
        NdRange::new(64, 64),
        &twin.kernel("multiply")?,
        (data.read_write().range(999, 1)?, 5u32),
    )?;
    queue.wait()?;
    assert_eq!(compilations()?, before + 2);
    for module in [module, twin] {
        queue
            .parallel_for(
                1,
                &module.with_constant("step", 10)?.kernel("add")?,
                data.read_write(),
            )?
            .wait()?;
    }
    assert_eq!(compilations()?, before + 3);
    assert_eq!(data.to_vec()?, [&[22][..], &[2; 998], &[10]].concat());
    Ok(())
}

fn ker_08_source_at_the_limits_runs(device: &Device) -> Outcome {
    // llvmpipe skips blocks past 80 levels, and takes minutes to compile a long array.
    let (last, table) = if device.name().contains("llvmpipe") {
        (70, 200)
    } else {
        (194, 2048)
    };
    let arms: String = (1..=last)
        .map(|arm| format!("else if x == {arm} {{ data[1] = {arm}; }}"))
        .collect();
    let source = format!(
        "@group(0) @binding(0) var<storage, read_write> data: array<u32>;
        @compute @workgroup_size(1) fn main() {{
            let x = data[0];
            data[0] = x{};
            if x == 0 {{}} {arms}
            var table: array<u32, {table}>;
            table[x] = 5;
            data[2] = table[data[2]] + table[{table} - 1];
        }}",
        " + x".repeat(999)
    );
    let data = Buffer::from_slice(&[last, 0u32, last])?;
    Queue::new(device)?.single_task(&Kernel::new(&source)?, data.read_write())?;
    assert_eq!(data.to_vec()?, [last * 1000, last, 5]);
    Ok(())
}

fn ker_08_bad_source_names_its_place(_: &Device) -> Outcome {
    let source = "@compute @workgroup_size(1)\r\nfn main() {\r\n    let a = missing;\r\n}";
    assert_error(
        Module::new(source),
        ErrorCode::Build,
        &["line 3, column 13"],
    );
    let sum = format!("fn f(x: f32) -> f32 {{ return x{}; }}", " + x".repeat(5000));
    assert_error(Module::new(&sum), ErrorCode::Build, &["limit"]);
    Ok(())
}

fn ker_08_an_absent_aspect_stops_only_the_kernel_that_needs_it(device: &Device) -> Outcome {
    let wide = "@compute @workgroup_size(1) fn wide() { data[0] = u32(f64(data[0])); }";
    let module = Module::new(&format!("enable wgpu_f64; {TWO_KERNELS} {wide}"))?;
    let queue = Queue::new(&LogicalDevice::like(device).without(&[Aspect::Fp64]).build())?;
    let (wide, data) = (module.kernel("wide")?, Buffer::from_slice(&[1u32])?);
    assert_error(
        wide.build(queue.device()),
        ErrorCode::KernelNotSupported,
        &["fp64"],
    );
    assert_error(
        queue.single_task(&wide, data.read_write()),
        ErrorCode::KernelNotSupported,
        &["fp64"],
    );
    queue.single_task(&module.kernel("add")?, data.read_write())?;
    assert_eq!(data.to_vec()?, [2]);
    Ok(())
}
