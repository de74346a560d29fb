//! The devices of this process. A backend's driver is loaded only when its devices are asked for.

use std::sync::{Arc, OnceLock};

use super::filter::Visibility;
use super::{Backend, Context, Device};
use crate::backend::{Restrictions, cpu, gpu};
use crate::error::{Result, ensure, error};
use crate::process::Process;
use crate::{settings, trace};

pub(super) const SELECTOR_VARIABLE: &str = "WYCL_DEVICE_SELECTOR";

#[derive(Default)]
pub(crate) struct Catalog {
    settings: OnceLock<Result<Settings>>,
    shelves: [Shelf; Backend::ALL.len()],
    pub(super) has_explained_cpu_default: OnceLock<()>,
}

struct Settings {
    visibility: Visibility,
    restrictions: Restrictions,
}

#[derive(Default)]
struct Shelf {
    /// The error says why there are none.
    devices: OnceLock<Result<Vec<Device>>>,
    default_context: OnceLock<Context>,
}

impl Catalog {
    fn settings(&self) -> Result<&Settings> {
        let read = || {
            Ok(Settings {
                visibility: settings::parse(SELECTOR_VARIABLE, Visibility::parse)?
                    .unwrap_or_default(),
                restrictions: settings::restrictions()?,
            })
        };
        self.settings
            .get_or_init(read)
            .as_ref()
            .map_err(Clone::clone)
    }

    pub(super) fn wants_any_gpu(&self) -> Result<bool> {
        Ok(self.settings()?.visibility.wants_any_gpu())
    }

    pub(super) fn default_context(&self, backend: Backend) -> Context {
        let shelf = &self.shelves[backend as usize];
        shelf
            .default_context
            .get_or_init(|| Context::of_platform(backend))
            .clone()
    }
}

/// The visible devices of `backend`, the best first, or why it has none. The outer error is for
/// settings that cannot be read.
pub(super) fn devices_of(backend: Backend) -> Result<&'static Result<Vec<Device>>> {
    let process = Process::current();
    let settings = process.catalog.settings()?;
    let shelf = &process.catalog.shelves[backend as usize];
    Ok(shelf.devices.get_or_init(|| {
        let found = find(process, backend, settings);
        match &found {
            Ok(devices) => crate::log::debug(format_args!("{backend}: {devices:?}")),
            Err(reason) => crate::log::debug(format_args!("{backend}: {reason}")),
        }
        found
    }))
}

fn find(process: &'static Process, backend: Backend, settings: &Settings) -> Result<Vec<Device>> {
    let filtered_out = || error!(NoDevice, "filtered out by {SELECTOR_VARIABLE}");
    if !settings.visibility.may_show(backend) {
        return Err(filtered_out());
    }
    let _span = trace::span(trace::Kind::Open, format_args!("the backend {backend}"));
    let mut found = Vec::new();
    if backend == Backend::Host {
        found.push((cpu::describe(), None));
    } else {
        ensure!(
            process.begin_driver_use(),
            Forked,
            "the parent of this forked process had loaded a GPU driver, which a child cannot use"
        );
        for adapter in gpu::enumerate(&process.gate, backend)? {
            found.push((
                (adapter.description.clone(), adapter.profile.clone()),
                Some(Arc::new(adapter)),
            ));
        }
        process.prepare_for_exit();
    }
    found.sort_by_key(|((description, _), _)| description.device_type);

    // GPUs come first.
    let gpus = found
        .iter()
        .filter(|((description, _), _)| description.device_type.is_gpu())
        .count();
    let mut devices: Vec<Device> = Vec::new();
    for (index, ((description, profile), adapter)) in found.into_iter().enumerate() {
        let is_gpu = description.device_type.is_gpu();
        if settings.visibility.shows(
            backend,
            is_gpu,
            index,
            if is_gpu { index } else { index - gpus },
        ) {
            let peers = devices
                .iter()
                .filter(|device| device.device_type().is_gpu() == is_gpu)
                .count();
            let filter = format!("{backend}:{}:{peers}", if is_gpu { "gpu" } else { "cpu" });
            let profile = settings.restrictions.apply(profile);
            devices.push(Device::new(process, adapter, description, profile, filter));
        }
    }
    if devices.is_empty() {
        Err(filtered_out())
    } else {
        Ok(devices)
    }
}
