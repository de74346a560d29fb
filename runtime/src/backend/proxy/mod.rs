//! The driver of a forked child: a GPU that a server process has opened.
//!
//! Drivers hang in a child whose parent has used them, or refuse it, but they accept a process that
//! the child starts. Requests go over a socket pair, and bulk data through shared memory.

#[cfg(unix)]
mod client;
#[cfg(unix)]
mod connection;
#[cfg(unix)]
mod protocol;
#[cfg(unix)]
mod server;
#[cfg(unix)]
mod spawn;

use std::ffi::OsString;

#[cfg(unix)]
pub(super) use client::{list, open};
#[cfg(unix)]
pub(crate) use spawn::close_inherited_sockets;

#[cfg(not(unix))]
pub(crate) use self::without_fork::*;
use crate::error::{Result, error};
use crate::fork::ForkLock;

/// The program, with its arguments, that calls [`serve_if_asked`].
static COMMAND: ForkLock<Option<Vec<OsString>>> = ForkLock::new(None);

pub(crate) fn set_command(command: Vec<OsString>) {
    *COMMAND.lock() = Some(command).filter(|command| !command.is_empty());
}

/// Does not return if a forked child has started this process as its server.
pub(crate) fn serve_if_asked() {
    #[cfg(unix)]
    if spawn::is_server() {
        server::serve();
    }
}

/// The command of the server, or why a child cannot reach a GPU.
pub(crate) fn command() -> Result<Vec<OsString>> {
    COMMAND.lock().clone().ok_or_else(|| {
        error!(
            Forked,
            "the parent of this forked process had loaded a GPU driver, which a child cannot use; \
             call wycl::serve_forked_children() at the start of main, or do not fork"
        )
    })
}

#[cfg(not(unix))]
mod without_fork {
    use crate::backend::card::Listing;
    use crate::backend::driver::Opened;
    use crate::backend::{BackendKind, Profile};
    use crate::error::{Result, error};

    pub fn list(_: BackendKind) -> Result<Vec<Listing>> {
        Err(error!(Runtime, "this system does not fork"))
    }

    pub fn open(_: &Listing, _: &Profile, _: u64) -> Result<Opened> {
        Err(error!(Runtime, "this system does not fork"))
    }
}
