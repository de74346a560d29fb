//! Failures that come from the driver itself, to which wgpu reacts otherwise than to injected ones.

use std::ffi::{CStr, CString};
use std::process::Command;
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};

use wycl::internal::LogicalDeviceExt;
use wycl::testing::LogicalDevice;
use wycl::{Backend, Buffer, Device, ErrorCode, UserEvent};

use super::Rig;
use super::memory::churn;
use crate::application::App;
use crate::support::{Outcome, Stop, assert_error, eventually, run_probe, twin};

crate::cases!(
    app_06_a_loss_that_the_driver_reports,
    ctx_03_the_driver_opens_or_closes_one_device_at_a_time,
    err_04_the_driver_runs_out_of_memory,
    err_05_the_driver_reports_a_loss,
    err_05_the_driver_hides_a_failure,
    err_06_a_command_that_loses_the_device_three_times_is_reported,
);
crate::cases!(probes: adopted_loss, open_and_close, out_of_memory, reported_loss, hidden_failure, fatal_command);

/// What a device's name or driver has in it, and the name of that driver's library.
const LIBRARIES: [(&str, &str); 5] = [
    ("llvmpipe", "libvulkan_lvp.so"),
    ("SwiftShader", "libvk_swiftshader.so"),
    ("NVIDIA", "libGLX_nvidia.so"),
    ("radv", "libvulkan_radeon.so"),
    ("Intel", "libvulkan_intel.so"),
];

/// Builds the forwarding driver around that of `device`, and runs `probe` on it.
fn run_on_lossy_driver(probe: &str, device: &Device) -> Outcome {
    if device.backend() != Backend::Vulkan {
        return Err(Stop::Skip("not Vulkan".into()));
    }
    let names = format!("{} {}", device.name(), device.driver());
    let Some((_, library)) = LIBRARIES.iter().find(|known| names.contains(known.0)) else {
        return Err(Stop::Skip("an unknown driver".into()));
    };
    let maps = std::fs::read_to_string("/proc/self/maps")?;
    let real = maps
        .lines()
        .filter_map(|line| Some(&line[line.find('/')?..]))
        .find(|path| path.contains(library));
    let real = real.ok_or_else(|| Stop::Fail(format!("{library} is not loaded")))?;

    let folder = tempfile::tempdir()?;
    let path = |name| folder.path().join(name).display().to_string();
    let (source, lossy, manifest) = (path("lossy.c"), path("lossy.so"), path("lossy.json"));
    std::fs::write(&source, include_str!("lossy_driver.c"))?;
    let built = Command::new("cc")
        .args(["-shared", "-fPIC", "-o", &lossy, &source, "-ldl"])
        .output()?;
    assert!(
        built.status.success(),
        "{}",
        String::from_utf8_lossy(&built.stderr)
    );
    let icd = serde_json::json!({"library_path": lossy, "api_version": "1.3.0"});
    std::fs::write(
        &manifest,
        serde_json::json!({"file_format_version": "1.0.0", "ICD": icd}).to_string(),
    )?;
    let variables = [
        ("VK_DRIVER_FILES", &manifest[..]),
        ("VK_ICD_FILENAMES", &manifest),
        // Layers take a failure that the driver did not cause for a misuse.
        ("VK_INSTANCE_LAYERS", ""),
        ("WYCL_DEVICE_SELECTOR", "vulkan"),
        ("REAL_DRIVER", real),
        ("LOSSY_DRIVER", &lossy),
    ];
    run_probe(probe, device, &variables).map(drop)
}

/// One of the variables of `lossy_driver.c`.
fn knob(name: &CStr) -> &'static AtomicI64 {
    let path = CString::new(std::env::var("LOSSY_DRIVER").expect("the case sets it"));
    // SAFETY: the library stays loaded, and each such variable is an atomic of 64 bits.
    unsafe {
        let library = libc::dlopen(path.expect("a path").as_ptr(), libc::RTLD_NOW);
        libc::dlsym(library, name.as_ptr())
            .cast::<AtomicI64>()
            .as_ref()
            .expect("it exists")
    }
}

fn rig() -> wycl::Result<Rig> {
    Rig::on(Device::select("vulkan")?)
}

fn adopted_loss() -> Outcome {
    for way in [c"refuse_submission", c"lose_submission"] {
        let app = App::beside(&Device::select("vulkan")?)?;
        let rig = Rig::on(app.adopt()?)?;
        let data = rig.computed(1)?;
        knob(way).store(1, SeqCst);
        for outcome in [rig.increment(&data)?.wait(), rig.device.recover()] {
            assert_error(outcome, ErrorCode::DeviceLost, &["adopt"]);
        }
        assert_eq!(app.heard(), ["Unknown"]);
    }
    Ok(())
}

fn app_06_a_loss_that_the_driver_reports(device: &Device) -> Outcome {
    run_on_lossy_driver("adopted_loss", device)
}

fn open_and_close() -> Outcome {
    let device = Device::select("vulkan")?;
    knob(c"dawdle").store(20_000, SeqCst);
    let use_a_twin = |value| -> wycl::Result<()> {
        assert_eq!(
            Rig::on(twin(&device))?.computed(value)?.to_vec()?,
            [value; 8]
        );
        Ok(())
    };
    std::thread::scope(|scope| {
        let threads = [(); 4].map(|()| scope.spawn(|| (1..=3).try_for_each(use_a_twin)));
        (threads.into_iter()).try_for_each(|thread| thread.join().expect("it does not panic"))
    })?;
    eventually("all devices are closed", || {
        knob(c"open_devices").load(SeqCst) == 0
    });
    assert_eq!(knob(c"overlaps").load(SeqCst), 0);
    Ok(())
}

fn ctx_03_the_driver_opens_or_closes_one_device_at_a_time(device: &Device) -> Outcome {
    run_on_lossy_driver("open_and_close", device)
}

fn reported_loss() -> Outcome {
    // Too much to come along with its command, so reading it takes a submission.
    const LEN: usize = 1 << 13;
    let rig = rig()?;
    let large = || {
        let data = Buffer::from_slice(&[0u32; LEN])?;
        rig.increment(&data)?.wait().map(|()| data)
    };
    for way in [c"refuse_submission", c"lose_submission"] {
        rig.device.set_recovery(false)?;
        let data = rig.computed(1)?;
        knob(way).store(1, SeqCst);
        assert_error(
            rig.increment(&data)?.wait(),
            ErrorCode::DeviceLost,
            &["recover()"],
        );
        rig.device.recover()?;
        assert_error(data.to_vec(), ErrorCode::DataLost, &[]);
        let data = large()?;
        knob(way).store(1, SeqCst);
        assert_error(data.to_vec(), ErrorCode::DeviceLost, &["recover()"]);
        rig.device.recover()?;

        rig.device.set_recovery(true)?;
        let data = large()?;
        // The system takes a moment to bring the card back.
        knob(c"refuse_openings").store(3, SeqCst);
        for nth in 1..=2 {
            knob(way).store(nth, SeqCst);
            rig.increment(&data)?.wait()?;
            assert_eq!(data.to_vec()?, [1 + nth as u32; LEN]);
        }
    }
    assert_eq!(knob(c"losses").load(SeqCst), 8);
    eventually("lost devices are closed", || {
        knob(c"open_devices").load(SeqCst) == 1
    });
    // The process ends with a loss that nothing has noticed.
    knob(c"lose_submission").store(1, SeqCst);
    Ok(rig.increment(&Buffer::from_slice(&[1])?).map(drop)?)
}

fn err_05_the_driver_reports_a_loss(device: &Device) -> Outcome {
    run_on_lossy_driver("reported_loss", device)
}

fn hidden_failure() -> Outcome {
    let rig = Rig::on(
        LogicalDevice::like(&Device::select("vulkan")?)
            .with_sentinel()
            .build(),
    )?;
    churn(&rig, 1 << 16, 40, 1)?;
    let data = rig.computed(1)?;
    knob(c"skip_submission").store(1, SeqCst);
    assert_error(
        rig.increment(&data)?.wait(),
        ErrorCode::DeviceLost,
        &["skipped"],
    );
    rig.device.recover()?;
    // The first read leaves right-looking bytes in the staging buffer.
    let data = rig.computed(2)?;
    assert_eq!(data.to_vec()?, [2; 8]);
    knob(c"skip_submission").store(1, SeqCst);
    assert_error(data.to_vec(), ErrorCode::DeviceLost, &["skipped"]);
    rig.device.recover()?;

    rig.device.set_recovery(true)?;
    knob(c"skip_submission").store(9, SeqCst);
    churn(&rig, 1 << 16, 40, 2)?;
    assert_eq!(rig.counters().recoveries, 3);
    Ok(())
}

fn err_05_the_driver_hides_a_failure(device: &Device) -> Outcome {
    run_on_lossy_driver("hidden_failure", device)
}

fn fatal_command() -> Outcome {
    let rig = rig()?;
    rig.device.set_recovery(true)?;
    let (model, fatal, derived) = (
        rig.computed(1)?,
        Buffer::<u32>::new(77 * 64)?,
        Buffer::<u32>::new(8)?,
    );
    knob(c"fatal_groups").store(77, SeqCst);
    // The gate sends them all to the device together.
    let gate = UserEvent::new();
    rig.queue
        .submit(|group| group.barrier_after(&[gate.event()]))?;
    let before = rig.increment(&model)?;
    let culprit = rig.increment(&fatal)?;
    let dependent = rig.queue.copy(fatal.read().range(0, 8)?, derived.write())?;
    let after = rig.increment(&model)?;
    gate.signal();

    assert_error(
        culprit.wait(),
        ErrorCode::DeviceLost,
        &["3 times", "`main`"],
    );
    assert!(dependent.wait().is_err() && derived.to_vec().is_err());
    assert_error(fatal.to_vec(), ErrorCode::DataLost, &[]);
    before.wait()?;
    after.wait()?;
    assert_eq!(
        (model.to_vec()?, knob(c"losses").load(SeqCst)),
        (vec![3; 8], 3)
    );
    rig.lose()?;
    assert_eq!(
        (model.to_vec()?, knob(c"losses").load(SeqCst)),
        (vec![3; 8], 3)
    );
    Ok(())
}

fn err_06_a_command_that_loses_the_device_three_times_is_reported(device: &Device) -> Outcome {
    run_on_lossy_driver("fatal_command", device)
}

fn out_of_memory() -> Outcome {
    // The staging buffers count too, as on an integrated GPU.
    const MEMORY: u64 = 96 << 20;
    let device = Device::select("vulkan")?;
    let rig = Rig::on(device)?;
    knob(c"memory_left").store(MEMORY as i64, SeqCst);
    churn(&rig, 2 * MEMORY, 12, 1)?;
    let (small, evictions) = (rig.computed(1)?, rig.counters().evictions);
    assert!(evictions > 0);
    let huge = Buffer::<u32>::new(MEMORY as usize / 2)?;
    assert_error(
        rig.queue.fill(huge.write(), 1)?.wait(),
        ErrorCode::MemoryAllocation,
        &["bytes"],
    );
    rig.increment(&small)?;
    assert_eq!(small.to_vec()?, [2; 8]);
    Ok(())
}

fn err_04_the_driver_runs_out_of_memory(device: &Device) -> Outcome {
    run_on_lossy_driver("out_of_memory", device)
}
