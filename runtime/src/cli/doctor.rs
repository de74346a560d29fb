//! `wycl doctor`.

use serde_json::{Value, json};

use super::output::Output;
use super::workload::{Operation, Sizes, Workload};
use super::{devices, system};
use crate::device::describe_loop_cap;
use crate::{Backend, Device, Queue};

/// Several tiles of each kernel, and a ragged last one.
const TEST_SIZES: Sizes = Sizes {
    elements: 100_003,
    side: 131,
};

/// The release series in the workspace's manifest. wgpu does not tell its own version.
const WGPU_VERSION: &str = "31";

/// Whether there are devices and all of them pass.
pub(super) fn run(output: &mut Output) -> bool {
    let versions = [("wycl", env!("CARGO_PKG_VERSION")), ("wgpu", WGPU_VERSION)];
    section(output, "Versions", versions);
    section(output, "System", system::facts());
    section(output, "Settings", system::settings());
    // Settings that cannot be read are no fault of a backend.
    if let Ok(devices) = Device::all() {
        backends(output, &devices);
    }
    let (has_passed, verdict) = match devices::all() {
        Ok(devices) => {
            let reports: Vec<_> = devices.iter().map(|it| examine(output, it)).collect();
            let passes = reports.iter().filter(|it| it["passed"] == true).count();
            output.field("devices", reports);
            let verdict = format!("{passes} of {} device(s) passed", devices.len());
            (passes == devices.len(), verdict)
        }
        Err(error) => (false, format!("nothing was tested: {error}")),
    };
    output.line(format_args!("Result: {verdict}"));
    output.field("result", verdict);
    output.field("passed", has_passed);
    has_passed
}

fn section(
    output: &mut Output,
    title: &str,
    rows: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
) {
    output.line(title);
    let mut object = serde_json::Map::new();
    for (name, value) in rows {
        let (name, value): (String, String) = (name.into(), value.into());
        output.row(&name, &value);
        object.insert(name, value.into());
    }
    if object.is_empty() {
        output.line("  none");
    }
    output.line("");
    output.field(&title.to_lowercase(), object);
}

fn backends(output: &mut Output, devices: &[Device]) {
    output.line("Backends");
    let mut object = json!({});
    for &backend in Backend::ALL {
        let (status, detail) = system::diagnose(backend);
        output.row(backend.name(), format_args!("{status}: {detail}"));
        object[backend.name()] = json!({"status": status, "detail": detail});
    }
    if !devices.iter().any(|device| device.device_type().is_gpu())
        && crate::settings::variable("WYCL_DEVICE_SELECTOR").is_none()
        && let Some(hint) = system::hint_for_unseen_gpu()
    {
        output.row("hint", hint);
        output.field("hint", hint);
    }
    output.line("");
    output.field("backends", object);
}

fn examine(output: &mut Output, device: &Device) -> Value {
    output.line(devices::headline(device));
    let mut report = devices::to_json(device);
    let mut has_passed = true;
    let mut record = |output: &mut Output, name: &str, result: crate::Result<()>| {
        let failure = result.err().map(|error| error.to_string());
        match &failure {
            None => output.row(name, "passed"),
            Some(failure) => output.row(name, format_args!("FAILED: {failure}")),
        }
        has_passed &= failure.is_none();
        report["tests"][name] = json!({"passed": failure.is_none(), "error": failure});
    };
    for operation in Operation::ALL {
        record(output, operation.name(), self_test(device, operation));
    }
    // The built-in kernels stay below the cap, so a device that has it still passes.
    let cap = device.probe_loop_cap().unwrap_or_else(|error| {
        record(output, "loop probe", Err(error));
        None
    });
    if let Some(cap) = cap {
        output.row("known fault", describe_loop_cap(cap));
    }
    output.line("");
    report["loop_cap"] = cap.into();
    report["passed"] = has_passed.into();
    report
}

fn self_test(device: &Device, operation: Operation) -> crate::Result<()> {
    let workload = Workload::new(&Queue::new(device)?, operation, TEST_SIZES)?;
    workload.run(1)?;
    workload.verify()
}
