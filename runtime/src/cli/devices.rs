//! `wycl devices`.

use serde_json::{Value, json};

use super::output::Output;
use crate::{Device, DeviceType, Result};

pub(super) fn run(output: &mut Output, is_verbose: bool) -> Result<()> {
    let devices = all()?;
    output.field("devices", Value::from_iter(devices.iter().map(to_json)));
    for (index, device) in devices.iter().enumerate() {
        if is_verbose && index > 0 {
            output.line("");
        }
        output.line(headline(device));
        if is_verbose {
            print_details(output, device);
        }
    }
    Ok(())
}

/// The visible devices, or an error that says why there are none.
pub(super) fn all() -> Result<Vec<Device>> {
    match Device::all()? {
        devices if devices.is_empty() => Device::select_default().map(|device| vec![device]),
        devices => Ok(devices),
    }
}

fn type_name(device: &Device) -> &'static str {
    match device.device_type() {
        DeviceType::DiscreteGpu => "discrete GPU",
        DeviceType::IntegratedGpu => "integrated GPU",
        DeviceType::VirtualGpu => "virtual GPU",
        DeviceType::Cpu => "CPU",
        DeviceType::Software => "software driver",
    }
}

fn aspect_names(device: &Device) -> Vec<&'static str> {
    device.aspects().iter().map(|it| it.name()).collect()
}

pub(super) fn headline(device: &Device) -> String {
    let (filter, name, driver) = (device.filter_string(), device.name(), device.driver());
    format!("{filter:<14} {:<16} {name}; {driver}", type_name(device))
}

/// A number of bytes in the largest unit that keeps it whole.
fn bytes(count: u64) -> String {
    let units = ["bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    let power = count.max(1).trailing_zeros() / 10;
    format!("{} {}", count >> (10 * power), units[power as usize])
}

fn print_details(output: &mut Output, device: &Device) {
    let limits = device.limits();
    output.row("vendor", device.vendor());
    match aspect_names(device).join(" ").as_str() {
        "" => output.row("aspects", "none"),
        names => output.row("aspects", names),
    }
    let (size, [x, y, z]) = (limits.max_work_group_size, limits.max_work_group_extent);
    output.row("work-group size", format!("{size}, within {x} x {y} x {z}"));
    output.row("work-groups per axis", limits.max_work_groups);
    output.row("local memory", bytes(limits.local_memory_bytes as u64));
    match subgroup_sizes(device) {
        Some([least, most]) if least == most => output.row("subgroup size", least),
        Some([least, most]) => output.row("subgroup size", format!("{least} to {most}")),
        None => {}
    }
    output.row("bindings", limits.max_bindings);
    output.row("largest binding", bytes(limits.max_binding_bytes));
    output.row("largest allocation", bytes(limits.max_allocation_bytes));
    for (knob, variant) in device.target().choices() {
        output.row(&format!("tuned {}", knob.name()), variant);
    }
}

fn subgroup_sizes(device: &Device) -> Option<[usize; 2]> {
    let sizes = device.limits().subgroup_sizes;
    (device.has(crate::Aspect::Subgroups)).then(|| [*sizes.start(), *sizes.end()])
}

pub(super) fn to_json(device: &Device) -> Value {
    let limits = device.limits();
    let choices = device.target().choices().iter();
    json!({
        "filter": device.filter_string(),
        "name": device.name(),
        "vendor": device.vendor(),
        "driver": device.driver(),
        "backend": device.backend().name(),
        "type": type_name(device),
        "aspects": aspect_names(device),
        "tuning": Value::from_iter(choices.map(|(knob, variant)| (knob.name(), &**variant))),
        "limits": {
            "max_work_group_size": limits.max_work_group_size,
            "max_work_group_extent": limits.max_work_group_extent,
            "max_work_groups": limits.max_work_groups,
            "local_memory_bytes": limits.local_memory_bytes,
            "subgroup_sizes": subgroup_sizes(device),
            "max_bindings": limits.max_bindings,
            "max_binding_bytes": limits.max_binding_bytes,
            "max_allocation_bytes": limits.max_allocation_bytes,
        },
    })
}
