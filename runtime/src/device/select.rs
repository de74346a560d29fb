//! Listing and choosing devices.

use super::catalog::{SELECTOR_VARIABLE, devices_of};
use super::filter::Filter;
use super::rank::rank;
use super::{Backend, Device, DeviceType};
use crate::error::{Error, ErrorCode, Result};
use crate::process::Process;
use crate::{log, settings};

/// The visible devices of `backends`, the best first, each with whether it repeats a card.
fn ranked(backends: impl Iterator<Item = Backend>) -> Result<Vec<(Device, bool)>> {
    let mut devices = Vec::new();
    for backend in backends {
        devices.extend(devices_of(backend)?.iter().flatten().cloned());
    }
    Ok(rank(devices, |device: &Device| &device.0.description))
}

/// The device that `filter` names. Loads no driver that could not change the answer.
fn find(filter: &Filter) -> Result<Option<Device>> {
    let pick = |backends: &[Backend]| {
        let devices = ranked(
            backends
                .iter()
                .copied()
                .filter(|&backend| filter.takes_backend(backend)),
        )?;
        let mut matching = devices
            .into_iter()
            .filter(|&(_, is_repeat)| !is_repeat || filter.is_gpu.is_none())
            .map(|(device, _)| device)
            .filter(|device| filter.takes_type(device.device_type().is_gpu()));
        Ok(matching.nth(filter.index.unwrap_or(0)))
    };
    if filter.index.unwrap_or(0) == 0 {
        // No software driver outranks the built-in device, and no GPU on GL outranks one elsewhere.
        let (likely, best): (&[_], _) = match filter.is_gpu {
            Some(false) => (&[Backend::Host], DeviceType::Cpu),
            _ => (
                &[Backend::Vulkan, Backend::Metal, Backend::Dx12],
                DeviceType::IntegratedGpu,
            ),
        };
        if let Some(device) = pick(likely)?.filter(|device| device.device_type() <= best) {
            return Ok(Some(device));
        }
    }
    pick(Backend::ALL)
}

/// Why each backend has no GPU.
fn why_no_gpu() -> Result<String> {
    let mut reasons = Vec::new();
    for &backend in Backend::ALL
        .iter()
        .filter(|&&backend| backend != Backend::Host)
    {
        reasons.push(match devices_of(backend)? {
            Ok(_) => format!("{backend}: only a software driver"),
            Err(reason) => format!("{backend}: {reason}"),
        });
    }
    Ok(reasons.join("; "))
}

/// `is_wanted` tells the backends that were searched.
fn no_device(wanted: &str, is_wanted: impl Fn(Backend) -> bool) -> Result<Error> {
    let devices = Device::all()?;
    let names: Vec<_> = devices.iter().map(Device::to_string).collect();
    let existing = if names.is_empty() {
        "none".into()
    } else {
        names.join(", ")
    };
    let selector = settings::variable(SELECTOR_VARIABLE)
        .map_or(" is not set".into(), |text| format!("={text}"));
    let mut message =
        format!("no device matches {wanted}. Devices: {existing}. {SELECTOR_VARIABLE}{selector}");
    if !devices.iter().any(|device| device.device_type().is_gpu()) {
        message += &format!(". No GPU was found ({})", why_no_gpu()?);
    }
    let is_forked = |&backend: &Backend| {
        is_wanted(backend)
            && matches!(devices_of(backend), Ok(Err(why)) if why.code() == ErrorCode::Forked)
    };
    let code = match Backend::ALL.iter().any(is_forked) {
        true => ErrorCode::Forked,
        false => ErrorCode::NoDevice,
    };
    Ok(Error::new(code, message))
}

impl Device {
    /// Every device that `WYCL_DEVICE_SELECTOR` leaves visible, the default one first. A card that
    /// several backends offer is listed for each, but only once before all other cards have been.
    pub fn all() -> Result<Vec<Self>> {
        let devices = ranked(Backend::ALL.iter().copied())?;
        Ok(devices.into_iter().map(|(device, _)| device).collect())
    }

    /// The default device: a discrete, integrated or virtual GPU, else the built-in CPU device,
    /// else a software driver.
    pub fn select_default() -> Result<Self> {
        let Some(device) = find(&Filter::default())? else {
            return Err(no_device("the default selector", |_| true)?);
        };
        let catalog = &Process::current().catalog;
        if !device.device_type().is_gpu() && catalog.wants_any_gpu()? {
            let reasons = why_no_gpu()?;
            catalog.has_explained_cpu_default.get_or_init(|| {
                log::warn(format_args!(
                    "running on {device}, as no GPU was found ({reasons})"
                ));
            });
        }
        Ok(device)
    }

    /// The device named by a filter `backend:type:index`, each part optional: `"gpu"`, `"cpu"`,
    /// `"vulkan:0"`, `"1"`. Filters after commas are tried in turn, as in `"gpu,cpu"`.
    ///
    /// `"gpu:1"` is the second card, never the first one again through another backend. An index
    /// alone is a position in [`Device::all`].
    pub fn select(filter: &str) -> Result<Self> {
        let alternatives = Filter::parse_list(filter)?;
        for alternative in &alternatives {
            if let Some(device) = find(alternative)? {
                return Ok(device);
            }
        }
        let is_wanted = |backend| alternatives.iter().any(|it| it.takes_backend(backend));
        Err(no_device(&format!("{filter:?}"), is_wanted)?)
    }

    /// The device with the highest score. A negative score excludes, and a tie goes to the first.
    pub fn select_by(mut score: impl FnMut(&Self) -> i32) -> Result<Self> {
        let scored = Self::all()?
            .into_iter()
            .map(|device| (score(&device), device));
        match scored
            .filter(|(score, _)| *score >= 0)
            .min_by_key(|(score, _)| -score)
        {
            Some((_, device)) => Ok(device),
            None => Err(no_device("the selector", |_| true)?),
        }
    }
}
