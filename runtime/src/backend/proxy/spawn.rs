//! Starting a server, with its socket as standard input and the shared memory as standard output.

use std::io::{self, Read};
use std::ops::Deref;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, parent_id};
use std::process::{Child, Command};
use std::time::Duration;

use memmap2::MmapRaw;

use super::protocol::{AREA, GREETING};
use crate::error::{Result, error};
use crate::fork::{self, ForkLock};

/// Holds the client's process id, so that a program that the server starts is not taken for one.
const VARIABLE: &str = "WYCL_SERVER_OF";
const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) fn is_server() -> bool {
    std::env::var(VARIABLE).is_ok_and(|client| client == parent_id().to_string())
}

static SOCKETS: ForkLock<Vec<RawFd>> = ForkLock::new(Vec::new());

/// A server ends when its socket is closed, so no child of its client may keep that open.
pub(crate) fn close_inherited_sockets() {
    for socket in SOCKETS.lock().drain(..) {
        // SAFETY: an inherited `Socket` is never used, and is not closed again.
        unsafe { libc::close(socket) };
    }
}

pub(super) struct Socket(std::mem::ManuallyDrop<UnixStream>, fork::Origin);

impl Deref for Socket {
    type Target = UnixStream;

    fn deref(&self) -> &UnixStream {
        &self.0
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        if self.1.is_here() {
            let mut sockets = SOCKETS.lock();
            sockets.retain(|&socket| socket != self.0.as_raw_fd());
            // SAFETY: this is its last use.
            unsafe { std::mem::ManuallyDrop::drop(&mut self.0) };
        }
    }
}

#[cfg(target_os = "linux")]
fn nameless_file() -> io::Result<std::fs::File> {
    use std::fs::File;
    use std::os::fd::FromRawFd;
    // SAFETY: the name is a C string, and a descriptor that it returns belongs to nobody else.
    unsafe {
        match libc::memfd_create(c"wycl".as_ptr(), libc::MFD_CLOEXEC) {
            -1 => Err(io::Error::last_os_error()),
            descriptor => Ok(File::from_raw_fd(descriptor)),
        }
    }
}

#[cfg(not(target_os = "linux"))]
use tempfile::tempfile as nameless_file;

pub(super) struct Started {
    pub server: Child,
    pub socket: Socket,
    pub memory: MmapRaw,
}

pub(super) fn start() -> Result<Started> {
    let line = super::command()?;
    let mut command = Command::new(&line[0]);
    command.args(&line[1..]);
    let failed = |cause| {
        error!(
            Runtime,
            "cannot start the GPU server {:?}: {cause}", line[0]
        )
    };
    let mut started = spawn(command).map_err(failed)?;
    greet(&started.socket).map_err(|cause| {
        let _ = (started.server.kill(), started.server.wait());
        failed(cause)
    })?;
    Ok(started)
}

fn spawn(mut command: Command) -> io::Result<Started> {
    let file = nameless_file()?;
    file.set_len(2 * AREA)?;
    let memory = MmapRaw::map_raw(&file)?;
    // A child forked now would hold the server's end, and hide its death from us.
    let _no_fork = fork::postpone();
    let (ours, theirs) = UnixStream::pair()?;
    SOCKETS.lock().push(ours.as_raw_fd());
    let socket = Socket(std::mem::ManuallyDrop::new(ours), fork::Origin::default());
    // With only these options, std uses `posix_spawn`, which runs no fork handlers. Its own group
    // keeps Ctrl-C from the server.
    (command.env(VARIABLE, std::process::id().to_string()))
        .stdin(OwnedFd::from(theirs))
        .stdout(file)
        .process_group(0);
    let server = command.spawn()?;
    drop(command);
    Ok(Started {
        server,
        socket,
        memory,
    })
}

fn greet(mut socket: &UnixStream) -> io::Result<()> {
    let mut greeting = [0; GREETING.len()];
    socket.set_read_timeout(Some(PATIENCE))?;
    (socket.read_exact(&mut greeting))
        .map_err(|cause| io::Error::other(format!("it did not answer ({cause})")))?;
    match greeting == GREETING.as_bytes() {
        true => socket.set_read_timeout(None),
        false => Err(io::Error::other("it is another version of wycl")),
    }
}
