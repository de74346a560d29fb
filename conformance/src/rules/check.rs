//! The checking mode of the CPU device.

use wycl::testing::{LogicalDevice, counters};
use wycl::{
    Backend, Buffer, Device, ErrorCode, Kernel, NdRange, Queue, Result, Scan, ScanOp, Tensor,
};

use crate::support::{Outcome, Stop, assert_error, device_under_test, run_probe};

crate::cases!(
    check_a_stray_index_is_reported_as_the_kernel_wrote_it,
    check_stray_indices_in_local_and_private_memory_are_reported,
    check_a_missing_barrier_is_a_race,
    check_work_groups_race_unless_they_use_atomics,
    check_overlapping_arguments_race_only_where_they_meet,
    check_a_report_fails_only_its_own_command,
    check_the_environment_turns_it_on,
    check_the_environment_puts_the_built_in_kernels_under_it,
);
crate::cases!(probes: print_the_outcome_of_a_race, print_the_kernels_of_each_operation);

fn need_host(device: &Device) -> Outcome {
    match device.backend() {
        Backend::Host => Ok(()),
        _ => Err(Stop::Skip("not the CPU device".into())),
    }
}

fn checking_queue(device: &Device) -> std::result::Result<Queue, Stop> {
    need_host(device)?;
    let checking = LogicalDevice::like(device).check(true).build();
    // The cases take each error from its event.
    Ok(Queue::builder(&checking).error_handler(drop).build()?)
}

/// A kernel with `body` from line 5 on, which sees `data`, its global id `i` and its local id `l`.
fn kernel(declarations: &str, element: &str, body: &str) -> Result<Kernel> {
    Kernel::new(&format!(
        "@group(0) @binding(0) var<storage, read_write> data: array<{element}>; {declarations}
        @compute @workgroup_size(8)
        fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) l: u32) {{
        let i = id.x;
        {body}
        }}"
    ))
}

/// Runs two work-groups on 16 elements from the middle of a buffer.
fn launch(queue: &Queue, kernel: &Kernel) -> Result<()> {
    let buffer = Buffer::<u32>::new(40)?;
    queue
        .parallel_for(
            NdRange::new(16, 8),
            kernel,
            buffer.read_write().range(7, 16)?,
        )?
        .wait()
}

fn check_a_stray_index_is_reported_as_the_kernel_wrote_it(device: &Device) -> Outcome {
    let queue = &checking_queue(device)?;
    for (element, body, index, access) in [
        (
            "u32",
            "data[i + 1] = 1;",
            "index 16 ",
            "write by invocation (15, 0, 0)",
        ),
        (
            "u32",
            "_ = data[i32(i) - 1];",
            "index -1 ",
            "read by invocation (0, 0, 0)",
        ),
        (
            "atomic<u32>",
            "atomicAdd(&data[i * 2], 1);",
            "index 16 ",
            "atomic write by invocation (8, 0, 0)",
        ),
    ] {
        let words = [
            index,
            "length of 16 in `data`",
            access,
            &format!("line 5: {body}"),
        ];
        assert_error(
            launch(queue, &kernel("", element, body)?),
            ErrorCode::OutOfRange,
            &words,
        );
    }
    // Invocations beyond the range do not run, so they stray nowhere.
    let buffer = Buffer::<u32>::new(13)?;
    queue
        .parallel_for(13, &kernel("", "u32", "data[i] = i;")?, buffer.write())?
        .wait()?;
    assert_eq!(buffer.to_vec()?, (0..13).collect::<Vec<_>>());
    Ok(())
}

fn check_stray_indices_in_local_and_private_memory_are_reported(device: &Device) -> Outcome {
    let queue = &checking_queue(device)?;
    for (declarations, body) in [
        ("var<workgroup> few: array<u32, 5>;", "few[l] = 1;"),
        ("var<private> few: array<u32, 5>;", "data[i] = few[l];"),
        ("", "var few: array<u32, 5>; few[l] = 1;"),
    ] {
        let words = [
            "index 5 ",
            "length of 5 in `few`",
            "invocation (5, 0, 0)",
            "line 5",
        ];
        assert_error(
            launch(queue, &kernel(declarations, "u32", body)?),
            ErrorCode::OutOfRange,
            &words,
        );
    }
    Ok(())
}

fn check_a_missing_barrier_is_a_race(device: &Device) -> Outcome {
    let queue = &checking_queue(device)?;
    let reverse = |barrier| {
        let body = format!("tile[l] = i;\n{barrier}\ndata[i] = tile[7 - l];");
        launch(
            queue,
            &kernel("var<workgroup> tile: array<u32, 8>;", "u32", &body)?,
        )
    };
    reverse("workgroupBarrier();")?;
    for wrong in ["", "storageBarrier();"] {
        let words = [
            "data race on `tile[7]`",
            "write by invocation (7, 0, 0)",
            "line 5: tile[l] = i;",
            "read by invocation (0, 0, 0)",
            "line 7: data[i] = tile[7 - l];",
            "workgroupBarrier()",
        ];
        assert_error(reverse(wrong), ErrorCode::Runtime, &words);
    }
    Ok(())
}

fn check_work_groups_race_unless_they_use_atomics(device: &Device) -> Outcome {
    let queue = &checking_queue(device)?;
    let plain = kernel("", "u32", "if l == 0 { data[2] += 1; }")?;
    let words = [
        "data race on `data[2]`",
        "workgroup (0, 0, 0)",
        "workgroup (1, 0, 0)",
        "atomics",
    ];
    assert_error(launch(queue, &plain), ErrorCode::Runtime, &words);
    Ok(launch(
        queue,
        &kernel("", "atomic<u32>", "atomicAdd(&data[2], 1);")?,
    )?)
}

fn check_overlapping_arguments_race_only_where_they_meet(device: &Device) -> Outcome {
    let queue = &checking_queue(device)?;
    let copy = kernel(
        "@group(0) @binding(1) var<storage> source: array<u32>;",
        "u32",
        "data[i] = source[i];",
    )?;
    let buffer = Buffer::<u32>::new(20)?;
    let shift = |by| {
        let arguments = (
            buffer.read_write().range(0, 9)?,
            buffer.read().range(by, 9)?,
        );
        queue.parallel_for(9, &copy, arguments)?.wait()
    };
    shift(0)?;
    shift(9)?;
    assert_error(shift(1), ErrorCode::Runtime, &["data race"]);
    Ok(())
}

fn check_a_report_fails_only_its_own_command(device: &Device) -> Outcome {
    let queue = &checking_queue(device)?;
    let (spoiled, other) = (Buffer::<u32>::new(8)?, Buffer::<u32>::new(8)?);
    let racing = queue.parallel_for(8, &kernel("", "u32", "data[0] = i;")?, spoiled.write())?;
    queue.parallel_for(8, &kernel("", "u32", "data[i] = 3;")?, other.write())?;
    assert_eq!(other.to_vec()?, [3; 8]);
    assert_error(racing.wait(), ErrorCode::Runtime, &["data race"]);
    Ok(())
}

fn print_the_outcome_of_a_race() -> Outcome {
    let queue = Queue::new(&device_under_test()?)?;
    println!("{:?}", launch(&queue, &kernel("", "u32", "data[0] = i;")?));
    Ok(())
}

fn check_the_environment_turns_it_on(device: &Device) -> Outcome {
    need_host(device)?;
    let printed = |value| {
        run_probe(
            "print_the_outcome_of_a_race",
            device,
            &[("WYCL_CHECK", value)],
        )
    };
    assert!(printed("1")?.stdout.contains("data race on `data[0]`"));
    assert_eq!(printed("0")?.stdout.trim(), "Ok(())");
    Ok(())
}

fn print_the_kernels_of_each_operation() -> Outcome {
    let device = device_under_test()?;
    let x = Tensor::from_slice(&device, &[1, 2, 3, 4], &[2, 2])?;
    let y = Tensor::from_slice(&device, &[0; 4], &[2, 2])?;
    let operations: [&dyn Fn() -> Result<_>; 4] = [
        &|| y.fill(1),
        &|| x.copy_to(&y),
        &|| x.scan_into(Scan::inclusive(ScanOp::Sum), &y),
        &|| x.matmul_into(&x, &y),
    ];
    for operation in operations {
        operation()?.wait()?;
        print!("{} ", counters(&device)?.compilations);
    }
    Ok(())
}

/// The native loops compile nothing, so the count shows which of the two ran.
fn check_the_environment_puts_the_built_in_kernels_under_it(device: &Device) -> Outcome {
    need_host(device)?;
    for (value, compiled) in [("1", "1 2 3 4"), ("0", "0 0 0 0")] {
        let settings = [("WYCL_CHECK", value)];
        let printed = run_probe("print_the_kernels_of_each_operation", device, &settings)?;
        assert_eq!(printed.stdout.trim(), compiled);
    }
    Ok(())
}
