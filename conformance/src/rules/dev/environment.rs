//! The environment variables that hide devices and make them weaker, each in a new process.

use wycl::{Aspect, Buffer, Device, ErrorCode, Kernel, Platform, Queue};

use crate::rules::ker::INCREMENT;
use crate::support::{Outcome, Stop, assert_error, device_under_test, run_probe};

crate::cases!(
    dev_01_the_cpu_device_needs_no_driver,
    dev_04_the_selector_shows_and_hides,
    dev_04_malformed_settings_are_invalid,
    dev_05_asking_for_a_missing_gpu_lists_what_exists,
    dev_07_the_environment_makes_a_device_weaker,
);
crate::cases!(
    probes: print_the_visible_devices,
    print_the_default_device_twice,
    print_why_there_is_no_gpu,
    print_what_is_wrong_with_the_settings,
    use_a_weakened_device,
);

const SELECTOR: &str = "WYCL_DEVICE_SELECTOR";

fn print_the_visible_devices() -> Outcome {
    for platform in Platform::all()? {
        for device in platform.devices()? {
            let kind = if device.device_type().is_gpu() {
                "gpu"
            } else {
                "cpu"
            };
            println!("device\t{}\t{kind}\t{}", device.backend(), device.name());
        }
    }
    if Device::all()?.is_empty() {
        let words = ["none", &std::env::var(SELECTOR)?];
        assert_error(Device::select_default(), ErrorCode::NoDevice, &words);
    }
    Ok(())
}

/// The backend, the type and the name of each device that `selector` leaves.
fn visible(device: &Device, selector: &str) -> Result<Vec<Vec<String>>, Stop> {
    let printed = run_probe("print_the_visible_devices", device, &[(SELECTOR, selector)])?;
    let lines = printed.stdout.lines();
    let devices = lines.filter_map(|line| line.strip_prefix("device\t"));
    Ok(devices
        .map(|line| line.split('\t').map(String::from).collect())
        .collect())
}

fn dev_04_the_selector_shows_and_hides(device: &Device) -> Outcome {
    let all = visible(device, "")?;
    assert!(all.iter().any(|fields| fields[0] == "host"));
    let own = device.backend().name();
    // `shows` is given a device's backend, type and index in its backend.
    let check = |selector: String, shows: &dyn Fn(&str, &str, usize) -> bool| {
        let shown = all.iter().enumerate().filter(|&(position, fields)| {
            let index = all[..position].iter().filter(|other| other[0] == fields[0]);
            shows(&fields[0], &fields[1], index.count())
        });
        let expected: Vec<_> = shown.map(|(_, fields)| fields.clone()).collect();
        assert_eq!(visible(device, &selector)?, expected, "{selector}");
        Outcome::Ok(())
    };
    check(format!("{own}:0,2").to_uppercase(), &|backend, _, index| {
        backend == own && [0, 2].contains(&index)
    })?;
    check(format!(" {own}:1 ; host:* ;"), &|backend, _, index| {
        backend == own && index == 1 || backend == "host"
    })?;
    check(format!("!{own}:*"), &|backend, _, _| backend != own)?;
    check(format!("*:Cpu;!{own}:0"), &|backend, kind, index| {
        kind == "cpu" && (backend, index) != (own, 0)
    })?;
    check(format!("{own}:gpu"), &|backend, kind, _| {
        (backend, kind) == (own, "gpu")
    })?;
    check(format!("!{own}:*;{own}:0"), &|_, _, _| false)
}

fn print_what_is_wrong_with_the_settings() -> Outcome {
    let error = assert_error(Device::select("cpu"), ErrorCode::Invalid, &[]).to_string();
    assert_error(Device::select_default(), ErrorCode::Invalid, &[&error]);
    assert_error(Device::select_by(|_| 0), ErrorCode::Invalid, &[&error]);
    assert_error(Device::all(), ErrorCode::Invalid, &[&error]);
    assert_error(Platform::all(), ErrorCode::Invalid, &[&error]);
    println!("{error}");
    Ok(())
}

fn dev_04_malformed_settings_are_invalid(device: &Device) -> Outcome {
    for (name, value, hint) in [
        (SELECTOR, "cuda:0", "vulkan"),
        (SELECTOR, "vulkan:", "index"),
        (SELECTOR, "vulkan:first", "index"),
        (SELECTOR, "vulkan:0,-1", "index"),
        (SELECTOR, "host:*;!", "backend:devices"),
        (SELECTOR, "0", "backend:devices"),
        ("WYCL_DISABLE_ASPECTS", "fp64,fp128", "subgroups"),
        ("WYCL_LIMITS", "speed=1", "allocation"),
        ("WYCL_LIMITS", "binding", "whole number"),
        ("WYCL_LIMITS", "binding=-4K", "whole number"),
        ("WYCL_LIMITS", "binding=99999999999999G", "whole number"),
        ("WYCL_LIMITS", "allocation=0", "4096"),
        ("WYCL_CHECK", "maybe", "1 or 0"),
    ] {
        let said = run_probe(
            "print_what_is_wrong_with_the_settings",
            device,
            &[(name, value)],
        )?
        .stdout;
        assert!(
            said.contains(&format!("{name}={value}")) && said.contains(hint),
            "{said}"
        );
    }
    Ok(())
}

fn print_why_there_is_no_gpu() -> Outcome {
    let names: Vec<_> = Device::all()?.iter().map(Device::to_string).collect();
    let words: Vec<_> = names.iter().map(String::as_str).collect();
    println!(
        "{}",
        assert_error(Device::select("gpu"), ErrorCode::NoDevice, &words)
    );
    assert_eq!(Device::select("gpu,cpu")?, Device::select("host")?);
    Ok(())
}

fn dev_05_asking_for_a_missing_gpu_lists_what_exists(device: &Device) -> Outcome {
    let selector = format!("host:*;{}:cpu", device.backend());
    let said = run_probe(
        "print_why_there_is_no_gpu",
        device,
        &[(SELECTOR, &selector)],
    )?
    .stdout;
    for word in [
        "[host:cpu:0]",
        &format!("{SELECTOR}={selector}"),
        "filtered out",
    ] {
        assert!(said.contains(word), "{said}");
    }
    Ok(())
}

fn print_the_default_device_twice() -> Outcome {
    for _ in 0..2 {
        let device = Device::select_default()?;
        let data = Buffer::from_slice(&[1u32, 2])?;
        Queue::new(&device)?.parallel_for(2, &Kernel::new(INCREMENT)?, data.read_write())?;
        println!("{} {:?}", device.filter_string(), data.to_vec()?);
    }
    Ok(())
}

fn dev_01_the_cpu_device_needs_no_driver(device: &Device) -> Outcome {
    if !cfg!(target_os = "linux") {
        return Err(Stop::Skip("drivers can be hidden on Linux only".into()));
    }
    // Whoever asked for the CPU needs no warning.
    for (selector, warnings) in [
        ("", 1),
        ("!gl:*", 1),
        ("host", 0),
        ("*:cpu", 0),
        ("!*:gpu", 0),
    ] {
        let variables = [
            (SELECTOR, selector),
            ("WYCL_LOG", ""),
            ("VK_DRIVER_FILES", "/dev/null"),
            ("VK_ICD_FILENAMES", "/dev/null"),
            ("__EGL_VENDOR_LIBRARY_FILENAMES", "/dev/null"),
        ];
        let printed = run_probe("print_the_default_device_twice", device, &variables)?;
        assert_eq!(printed.stdout, "host:cpu:0 [2, 3]\n".repeat(2));
        let said = printed.stderr;
        assert_eq!(
            said.matches("no GPU was found").count(),
            warnings,
            "{selector}: {said}"
        );
    }
    Ok(())
}

fn use_a_weakened_device() -> Outcome {
    let device = device_under_test()?;
    for aspect in [
        Aspect::Fp64,
        Aspect::Int64,
        Aspect::Atomic64,
        Aspect::Subgroups,
        Aspect::Profiling,
    ] {
        assert!(
            !device.has(aspect) && !device.aspects().contains(&aspect),
            "{aspect}"
        );
    }
    let limits = device.limits();
    assert_eq!(
        (limits.max_binding_bytes, limits.max_allocation_bytes),
        (4096, 16 << 10)
    );
    assert_eq!((limits.max_bindings, limits.max_work_groups), (8, 3));
    assert_eq!(
        (limits.max_work_group_size, limits.max_work_group_extent[0]),
        (256, 256)
    );
    assert!(
        limits.local_memory_bytes < 1 << 30,
        "a setting cannot raise a limit"
    );

    let queue = Queue::new(&device)?;
    let wide = Kernel::new(
        "@group(0) @binding(0) var<storage, read_write> x: i64;
        @compute @workgroup_size(1) fn main() { x += 1; }",
    )?;
    let launch = queue.single_task(&wide, Buffer::<i64>::new(1)?.read_write());
    assert_error(launch, ErrorCode::KernelNotSupported, &["int64"]);
    let data = Buffer::from_slice(&Vec::from_iter(0..10_000u32))?;
    queue.parallel_for(
        data.len(),
        &Kernel::new(INCREMENT)?.elementwise(),
        data.read_write(),
    )?;
    assert!(data.to_vec()?.into_iter().eq(1..=10_000));
    Ok(())
}

fn dev_07_the_environment_makes_a_device_weaker(device: &Device) -> Outcome {
    let limits = "binding=4K, allocation=16KiB,bindings=8,Workgroups=3,invocations=256,local_memory=1G,immediates=0";
    let variables = [
        ("WYCL_DISABLE_ASPECTS", "FP64, int64,subgroups,profiling,"),
        ("WYCL_LIMITS", limits),
    ];
    run_probe("use_a_weakened_device", device, &variables).map(drop)
}
