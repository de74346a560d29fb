//! Facts about the machine, and why a backend has no device on it.

use std::collections::BTreeMap;
use std::env::consts::{ARCH, OS};
use std::path::Path;

use crate::{Backend, Platform};

/// The variables of wycl, wgpu, the loaders and the drivers. No others are shown: a report is
/// meant to be published.
const SETTING_PREFIXES: [&str; 12] = [
    "WYCL_",
    "WGPU_",
    "VK_DRIVER_",
    "VK_ADD_",
    "VK_ICD_",
    "VK_INSTANCE_",
    "VK_LOADER_",
    "MESA_",
    "LP_NATIVE_",
    "__EGL_",
    "NVIDIA_DRIVER_CAPABILITIES",
    "NVIDIA_VISIBLE_DEVICES",
];

pub(super) fn settings() -> BTreeMap<String, String> {
    std::env::vars_os()
        .map(|(name, value)| (name.display().to_string(), value.display().to_string()))
        .filter(|(name, _)| SETTING_PREFIXES.iter().any(|it| name.starts_with(it)))
        .collect()
}

/// The value of the first line of `file` that starts with `key`.
fn look_up(file: &str, key: &str) -> Option<String> {
    let text = std::fs::read_to_string(file).ok()?;
    let value = text.lines().find_map(|line| line.strip_prefix(key))?;
    Some(value.trim_matches([' ', '\t', ':', '=', '"']).into())
}

/// Those facts that this system tells.
pub(super) fn facts() -> Vec<(&'static str, String)> {
    let threads = std::thread::available_parallelism().ok();
    let facts = [
        ("platform", Some(format!("{OS} {ARCH}"))),
        ("distribution", look_up("/etc/os-release", "PRETTY_NAME")),
        ("kernel", look_up("/proc/sys/kernel/osrelease", "")),
        ("processor", look_up("/proc/cpuinfo", "model name")),
        ("threads", threads.map(|count| count.to_string())),
        ("memory", look_up("/proc/meminfo", "MemTotal")),
    ];
    (facts.into_iter())
        .filter_map(|(name, value)| Some((name, value?)))
        .collect()
}

/// The library through which wgpu reaches the drivers of `backend`, where one must be installed.
fn loader(backend: Backend) -> Option<&'static str> {
    match (backend, OS) {
        (Backend::Vulkan, "windows") => Some("vulkan-1.dll"),
        (Backend::Vulkan, "android") => Some("libvulkan.so"),
        (Backend::Vulkan, _) => Some("libvulkan.so.1"),
        (Backend::Dx12, _) => Some("dxcompiler.dll"),
        (Backend::Gl, "linux" | "freebsd") => Some("libEGL.so.1"),
        _ => None,
    }
}

/// A short status of `backend`, and the details.
pub(super) fn diagnose(backend: Backend) -> (&'static str, String) {
    let reason = match Platform::of(backend).devices() {
        Ok(devices) => return ("found", format!("{} device(s)", devices.len())),
        Err(reason) => reason.to_string(),
    };
    if reason.starts_with("filtered out") {
        return ("filtered out", "by WYCL_DEVICE_SELECTOR".into());
    }
    if !reason.starts_with("no loader or no driver") {
        return ("unavailable", reason);
    }
    let Some(name) = loader(backend) else {
        return ("no driver", "the system offers no device".into());
    };
    // SAFETY: wgpu has just loaded or tried the same system library.
    match unsafe { libloading::Library::new(name) } {
        Ok(library) => {
            // Drivers do not all survive being unloaded.
            std::mem::forget(library);
            let detail = format!("{name} loads, but no driver offers a device");
            ("no driver", detail)
        }
        Err(cause) => ("no loader", format!("cannot load {name} ({cause})")),
    }
}

/// Advice for a machine that has a card, when no backend found a GPU.
pub(super) fn hint_for_unseen_gpu() -> Option<&'static str> {
    if Path::new("/dev/nvidiactl").exists() {
        Some(
            "there is an NVIDIA card; it needs the Vulkan loader and the graphics part of \
             NVIDIA's driver, which a container gets with NVIDIA_DRIVER_CAPABILITIES=all",
        )
    } else if Path::new("/dev/dri/renderD128").exists() {
        Some("there is a card at /dev/dri/renderD128; check its permissions and its Vulkan driver")
    } else {
        None
    }
}
