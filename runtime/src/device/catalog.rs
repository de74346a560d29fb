//! The devices of this process. A backend's driver is loaded only when its devices are asked for.

use std::sync::{Arc, OnceLock};

use super::filter::Visibility;
use super::{Backend, Context, Device, environment};
use crate::backend::guard::Policy;
use crate::backend::{Card, Restrictions, cpu};
use crate::error::{Result, error};
use crate::process::Process;
use crate::{settings, trace};

pub(super) const SELECTOR_VARIABLE: &str = "WYCL_DEVICE_SELECTOR";

#[derive(Default)]
pub(crate) struct Catalog {
    /// That of the process that this one was forked from.
    parent: Option<&'static Self>,
    settings: OnceLock<Result<Settings>>,
    shelves: [Shelf; Backend::ALL.len()],
    pub(super) has_explained_cpu_default: OnceLock<()>,
}

struct Settings {
    visibility: Visibility,
    restrictions: Restrictions,
    policy: Policy,
    /// The variables that they were read from.
    text: Vec<Option<String>>,
}

#[derive(Default)]
struct Shelf {
    /// The error says why there are none.
    devices: OnceLock<Result<Vec<Device>>>,
    default_context: OnceLock<Context>,
}

impl Catalog {
    pub fn new(parent: Option<&'static Self>) -> Self {
        Self {
            parent,
            ..Self::default()
        }
    }

    fn ancestors(&self) -> impl Iterator<Item = &'static Self> {
        std::iter::successors(self.parent, |catalog| catalog.parent)
    }

    /// The devices that an ancestor has found under the same settings. They stay the same objects.
    fn inherited(&self, backend: Backend, settings: &Settings) -> Option<Vec<Device>> {
        self.ancestors().find_map(|catalog| {
            let devices = catalog.shelves[backend as usize]
                .devices
                .get()?
                .as_ref()
                .ok()?;
            let theirs = catalog.settings.get()?.as_ref().ok()?;
            (theirs.text == settings.text).then(|| devices.clone())
        })
    }

    fn settings(&self) -> Result<&Settings> {
        let read = || {
            Ok(Settings {
                visibility: settings::parse(SELECTOR_VARIABLE, Visibility::parse)?
                    .unwrap_or_default(),
                restrictions: environment::restrictions()?,
                policy: environment::policy()?,
                text: (environment::VARIABLES.iter().chain([&SELECTOR_VARIABLE]))
                    .map(|name| settings::variable(name))
                    .collect(),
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
        let inherited =
            |catalog: &'static Self| catalog.shelves[backend as usize].default_context.get();
        let make = || {
            (self.ancestors().find_map(inherited).cloned())
                .unwrap_or_else(|| Context::of_platform(backend))
        };
        self.shelves[backend as usize]
            .default_context
            .get_or_init(make)
            .clone()
    }
}

impl Device {
    /// The device of an adopted card. Of the settings, the selector and recovery do not concern it.
    pub(crate) fn of_application(card: Card) -> Result<Self> {
        let settings = Process::current().catalog.settings()?;
        let (description, mut profile) = (
            card.listing.description.clone(),
            card.listing.profile.clone(),
        );
        super::tuning::load(&description, &mut profile.target);
        let profile = settings.restrictions.apply(profile);
        let mut policy = settings.policy.clone();
        *policy.recovers.get_mut() = false;
        let filter = format!("{}:adopted", description.backend);
        Ok(Self::new(
            Some(Arc::new(card)),
            description,
            profile,
            policy,
            filter,
        ))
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
    if backend != Backend::Host {
        Card::check_reachable(backend)?;
    }
    if let Some(devices) = process.catalog.inherited(backend, settings) {
        return Ok(devices);
    }
    let _span = trace::span(trace::Kind::Open, format_args!("the backend {backend}"));
    let mut found = Vec::new();
    if backend == Backend::Host {
        found.push((cpu::describe(), None));
    } else {
        for card in Card::all(backend)? {
            let listing = card.listing.clone();
            found.push(((listing.description, listing.profile), Some(Arc::new(card))));
        }
    }
    found.sort_by_key(|((description, _), _)| description.device_type);

    // GPUs come first.
    let gpus = found
        .iter()
        .filter(|((description, _), _)| description.device_type.is_gpu())
        .count();
    let mut devices: Vec<Device> = Vec::new();
    for (index, ((description, mut profile), card)) in found.into_iter().enumerate() {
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
            if card.is_some() {
                super::tuning::load(&description, &mut profile.target);
            }
            let profile = settings.restrictions.apply(profile);
            let policy = settings.policy.clone();
            devices.push(Device::new(card, description, profile, policy, filter));
        }
    }
    if devices.is_empty() {
        Err(filtered_out())
    } else {
        Ok(devices)
    }
}
