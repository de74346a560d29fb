//! Reported aspects and limits are true.

use wycl::testing::LogicalDevice;
use wycl::{
    Aspect, Backend, Buffer, Device, DeviceType, ErrorCode, Kernel, NdRange, Number, Queue, f16,
};

use super::ker::INCREMENT;
use crate::support::{Outcome, assert_error, need};

crate::cases!(
    dev_06_fp16,
    dev_06_fp64,
    dev_06_int16,
    dev_06_int64,
    dev_06_atomic64,
    dev_06_atomic_f32,
    dev_06_subgroups,
    dev_06_profiling,
    dev_07_a_device_describes_itself,
    dev_07_a_launch_at_the_limits_succeeds,
);

/// Runs `body` in eight invocations, with a value `a` and an array `data` that starts at an odd
/// element of its buffer. Each case is an element before and after. `header` names the two types.
fn check<T: Number + PartialEq>(
    device: &Device,
    aspect: Aspect,
    [header, body]: [&str; 2],
    a: T,
    cases: &[(T, T)],
) -> Outcome {
    let kernel = Kernel::new(&format!(
        "{header}
        @group(0) @binding(0) var<uniform> a: Value;
        @group(0) @binding(1) var<storage, read_write> data: array<Element>;
        @compute @workgroup_size(8) fn main(@builtin(local_invocation_index) i: u32) {{ {body} }}"
    ))?;
    assert!(kernel.required_aspects().contains(&aspect));
    let framed = |pick: fn(&(T, T)) -> T| {
        [a].into_iter()
            .chain(cases.iter().map(pick))
            .chain([a])
            .collect::<Vec<T>>()
    };
    let data = Buffer::from_slice(&framed(|case| case.0))?;
    let range = data.read_write().range(1, cases.len())?;
    let launch = |device: &Device| Queue::new(device)?.parallel_for(8, &kernel, (a, range.clone()));

    let lacking = LogicalDevice::like(device)
        .without(&[aspect])
        .check(false)
        .build();
    assert!(!lacking.has(aspect));
    assert_error(launch(&lacking), ErrorCode::KernelNotSupported, &["aspect"]);
    need(device, aspect)?;
    launch(&LogicalDevice::like(device).check(false).build())?;
    assert_eq!(data.to_vec()?, framed(|case| case.1));
    Ok(())
}

fn dev_06_fp16(device: &Device) -> Outcome {
    let code = [
        "enable f16; alias Value = f16; alias Element = f16;",
        "data[i] += a;",
    ];
    let cases = [(1.0, 1.5), (-0.25, 0.25), (1000.0, 1000.5), (2.0, 2.5)];
    let cases = cases.map(|(before, after)| (f16::from_f32(before), f16::from_f32(after)));
    check(device, Aspect::Fp16, code, f16::from_f32(0.5), &cases)
}

fn dev_06_fp64(device: &Device) -> Outcome {
    let code = [
        "enable wgpu_f64; alias Value = f64; alias Element = f64;",
        "data[i] += a;",
    ];
    check(
        device,
        Aspect::Fp64,
        code,
        0.1f64,
        &[(0.2, 0.1 + 0.2), (1e15, 1e15 + 0.1)],
    )
}

fn dev_06_int16(device: &Device) -> Outcome {
    let code = [
        "enable wgpu_int16; alias Value = i16; alias Element = i16;",
        "data[i] *= a;",
    ];
    check(
        device,
        Aspect::Int16,
        code,
        -300i16,
        &[(2, -600), (-100, 30000)],
    )
}

fn dev_06_int64(device: &Device) -> Outcome {
    let code = ["alias Value = i64; alias Element = i64;", "data[i] *= a;"];
    let a = -(1i64 << 53) - 1;
    check(
        device,
        Aspect::Int64,
        code,
        a,
        &[(1, a), (-1023, -1023 * a)],
    )
}

fn dev_06_atomic64(device: &Device) -> Outcome {
    let code = [
        "alias Value = u64; alias Element = atomic<u64>;",
        "atomicAdd(&data[0], a); atomicMax(&data[1], a + u64(i));
        if i == 0 { while !atomicCompareExchangeWeak(&data[2], 3lu, a).exchanged {} }",
    ];
    let a = (1u64 << 40) - 1;
    check(
        device,
        Aspect::Atomic64,
        code,
        a,
        &[(1, 1 + 8 * a), (2, a + 7), (3, a)],
    )
}

fn dev_06_atomic_f32(device: &Device) -> Outcome {
    let code = [
        "alias Value = f32; alias Element = atomic<f32>;",
        "atomicAdd(&data[i % 2], a);",
    ];
    check(
        device,
        Aspect::AtomicF32,
        code,
        0.25f32,
        &[(1.0, 2.0), (-3.5, -2.5)],
    )
}

fn dev_06_subgroups(device: &Device) -> Outcome {
    let code = [
        "enable subgroups; alias Value = u32; alias Element = u32;",
        "data[i] = subgroupMax(a) + subgroupShuffleXor(i, 1u);",
    ];
    check(
        device,
        Aspect::Subgroups,
        code,
        10u32,
        &[(0, 11), (0, 10), (0, 13)],
    )
}

fn dev_06_profiling(device: &Device) -> Outcome {
    need(device, Aspect::Profiling)?;
    let (queue, data) = (
        Queue::builder(device).profiling(true).build()?,
        Buffer::<u32>::new(1 << 16)?,
    );
    let profile = queue
        .parallel_for(data.len(), &Kernel::new(INCREMENT)?, data.read_write())?
        .profile()?;
    assert!(profile.start < profile.end, "{profile:?}");
    Ok(())
}

fn dev_07_a_device_describes_itself(device: &Device) -> Outcome {
    assert!(
        [device.name(), device.vendor(), device.driver()]
            .iter()
            .all(|text| !text.is_empty())
    );
    assert_eq!(
        device.backend() == Backend::Host,
        device.device_type() == DeviceType::Cpu
    );
    let limits = device.limits();
    assert!(
        limits.max_binding_bytes <= limits.max_allocation_bytes,
        "{limits:?}"
    );
    assert!(
        limits
            .max_work_group_extent
            .iter()
            .all(|len| (1..=limits.max_work_group_size).contains(len))
    );
    assert_error(device.partition(2), ErrorCode::FeatureNotSupported, &[]);
    Ok(())
}

fn dev_07_a_launch_at_the_limits_succeeds(device: &Device) -> Outcome {
    let kernel = Kernel::new(
        "override x: u32; override y: u32; override z: u32; override len: u32;
        var<workgroup> tile: array<u32, len>;
        @group(0) @binding(0) var<storage, read_write> out: array<u32>;
        @compute @workgroup_size(x, y, z) fn main(@builtin(local_invocation_index) lane: u32) {
            tile[len - 1 - lane] = lane;
            workgroupBarrier();
            out[lane] = tile[len - x * y * z + lane];
        }",
    )?;
    let (queue, limits) = (Queue::new(device)?, device.limits());
    let kernel = kernel.with_constant("len", limits.local_memory_bytes / 4)?;
    for axis in 0..3 {
        let mut local = [1; 3];
        local[2 - axis] = limits.max_work_group_extent[axis];
        local[(3 - axis) % 3] = limits.max_work_group_size / local[2 - axis];
        let out = Buffer::<u32>::new(local)?;
        queue.parallel_for(NdRange::new(local, local), &kernel, out.write())?;
        assert!(
            out.to_vec()?.into_iter().eq((0..out.len() as u32).rev()),
            "{local:?}"
        );
    }
    Ok(())
}
