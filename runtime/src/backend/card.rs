//! A GPU that can be opened, again after a loss and also in a forked child.

use std::sync::Mutex;

use serde::{Deserialize, Serialize};

use super::driver::Opened;
use super::{BackendKind, Description, Profile, gpu, proxy};
use crate::error::{Result, ensure, error};
use crate::process::Process;
use crate::sync::lock;

/// What finds a card again, in this process or in another.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Listing {
    pub description: Description,
    pub profile: Profile,
    /// How many cards of the same name its backend lists before it.
    pub namesakes: usize,
}

pub(crate) struct Card {
    pub listing: Listing,
    /// Only used by the process that loaded the driver.
    adapter: Mutex<Option<gpu::Adapter>>,
    /// The application's device, which is used in place of opening one.
    adopted: Option<gpu::Adopted>,
}

impl Card {
    /// Fails if this process can have no card of `backend`, whatever the machine has.
    pub fn check_reachable(backend: BackendKind) -> Result<()> {
        gpu::backends_of(backend)?;
        match Process::current().begin_driver_use() {
            true => Ok(()),
            false => proxy::command().map(drop),
        }
    }

    /// The cards of `backend`. The error says why there are none.
    pub fn all(backend: BackendKind) -> Result<Vec<Self>> {
        let process = Process::current();
        if !process.begin_driver_use() {
            return Ok(proxy::list(backend)?.into_iter().map(Self::of).collect());
        }
        let mut cards: Vec<Self> = Vec::new();
        for adapter in adapters_of(backend)? {
            let name = &adapter.description.name;
            let is_namesake = |card: &&Self| card.listing.description.name == *name;
            cards.push(Self {
                listing: Listing {
                    description: adapter.description.clone(),
                    profile: adapter.profile.clone(),
                    namesakes: cards.iter().filter(is_namesake).count(),
                },
                adapter: Mutex::new(Some(adapter)),
                adopted: None,
            });
        }
        Ok(cards)
    }

    /// A card that is looked for when it is opened.
    pub fn of(listing: Listing) -> Self {
        Self {
            listing,
            adapter: Mutex::default(),
            adopted: None,
        }
    }

    /// The card behind an application's device.
    pub fn adopt(adopt: impl FnOnce(&'static gpu::Gate) -> Result<gpu::Adopted>) -> Result<Self> {
        let process = Process::current();
        check_not_forked(process)?;
        let adopted = adopt(&process.gate)?;
        process.prepare_for_exit();
        let listing = Listing {
            description: adopted.description.clone(),
            profile: adopted.profile.clone(),
            namesakes: 0,
        };
        Ok(Self {
            adopted: Some(adopted),
            ..Self::of(listing)
        })
    }

    pub fn adopted(&self) -> Option<&gpu::Adopted> {
        self.adopted.as_ref()
    }

    /// Opens a new device with no more features than `profile` uses, and at most `limit` bytes.
    pub fn open(&self, profile: &Profile, limit: u64) -> Result<Opened> {
        let process = Process::current();
        if let Some(adopted) = &self.adopted {
            check_not_forked(process)?;
            return adopted.open(profile, limit);
        }
        if !process.begin_driver_use() {
            return proxy::open(&self.listing, profile, limit);
        }
        let mut slot = lock(&self.adapter);
        let known = slot.as_ref().map(|adapter| adapter.open(profile, limit));
        let opened = match known {
            Some(Ok(opened)) => opened,
            // Direct3D keeps a removed device for as long as its adapter lives.
            _ => {
                *slot = None;
                slot.insert(self.find()?).open(profile, limit)?
            }
        };
        process.prepare_for_exit();
        Ok(opened)
    }

    fn find(&self) -> Result<gpu::Adapter> {
        let Description { backend, name, .. } = &self.listing.description;
        let adapters = adapters_of(*backend)?.into_iter();
        (adapters.filter(|adapter| adapter.description.name == *name))
            .nth(self.listing.namesakes)
            .ok_or_else(|| error!(NoDevice, "{backend} no longer offers {name}"))
    }
}

fn adapters_of(backend: BackendKind) -> Result<Vec<gpu::Adapter>> {
    let process = Process::current();
    // The process may exit meanwhile, and a driver with no usable card has exit handlers too.
    process.prepare_for_exit();
    let adapters = gpu::enumerate(&process.gate, backend);
    process.prepare_for_exit();
    adapters
}

fn check_not_forked(process: &Process) -> Result<()> {
    ensure!(
        process.begin_driver_use(),
        Forked,
        "an application's wgpu device does not work in a forked child; select another device there"
    );
    Ok(())
}
