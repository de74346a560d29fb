//! Inside a desktop app: on its wgpu device, and with a thread that must not block.
//!
//! The cases are isolated: an application opens its device past the lock under which wycl loads drivers.

mod adoption;
mod awaiting;
mod endings;
mod leases;
mod wrapping;

use std::ops::Deref;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use wycl::{Device, Result};

use super::workbench::Workbench;
use crate::application::App;
use crate::support::{Outcome, Stop};

/// An application, and wycl on its device.
struct Rig {
    app: App,
    ours: Workbench,
}

impl Deref for Rig {
    type Target = Workbench;

    fn deref(&self) -> &Workbench {
        &self.ours
    }
}

impl Rig {
    fn new(base: &Device) -> Result<Self, Stop> {
        Ok(Self::of(App::beside(base)?)?)
    }

    fn of(app: App) -> Result<Self> {
        let ours = Workbench::on(app.adopt()?)?;
        Ok(Self { app, ours })
    }

    /// Waits until no thread of wycl's polls the device. Unlike a blocking wait, this one leaves all
    /// polls to one thread, which has made its last when it reports the end.
    fn settle(&self) -> Result<()> {
        pollster::block_on(self.queue.barrier()?.into_future())
    }

    /// Checks that both sides still work, and that the application has heard of no error.
    fn finish(&self) -> Outcome {
        self.device.status()?;
        assert_eq!(self.computed(5)?.to_vec()?, [5; 8]);
        assert_eq!(self.app.read(self.app.buffer_of(&[6]).slice(..))?, [6]);
        assert_eq!(self.app.heard(), [""; 0]);
        Ok(())
    }
}

fn poll_once<F: Future>(future: &mut Pin<Box<F>>) -> Poll<F::Output> {
    (future.as_mut()).poll(&mut Context::from_waker(Waker::noop()))
}
