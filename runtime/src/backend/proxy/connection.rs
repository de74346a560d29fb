//! A child's end of the line to its server: requests from any thread, each matched with its reply.

use std::io::{BufReader, Write};
use std::net::Shutdown;
use std::process::Child;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use memmap2::MmapRaw;
use rustc_hash::FxHashMap;
use serde::de::DeserializeOwned;

use super::protocol::{self, Reply, Request};
use super::spawn::{self, Socket, Started};
use crate::backend::driver::lost;
use crate::error::{Error, Result, error};
use crate::fork::Origin;
use crate::sync::lock;

/// Requests without a reply wait for one with, or until there are this many bytes.
const OUTBOX_BYTES: usize = 32 << 10;

/// Dropping it ends the server.
pub(super) struct Connection {
    line: Arc<Line>,
    pub memory: MmapRaw,
    pub origin: Origin,
    requests: AtomicU64,
    outbox: Mutex<Vec<u8>>,
}

/// What the listening thread shares.
struct Line {
    socket: Socket,
    failure: OnceLock<Error>,
    awaited: Mutex<FxHashMap<u64, Arc<Answer>>>,
}

/// A reply that is on its way.
#[derive(Default)]
pub(super) struct Answer {
    outcome: Mutex<Option<Result<Vec<u8>>>>,
    has_come: Condvar,
}

impl Answer {
    fn set(&self, outcome: Result<Vec<u8>>) {
        *lock(&self.outcome) = Some(outcome);
        self.has_come.notify_all();
    }

    pub fn wait<T: DeserializeOwned>(&self, timeout: Duration) -> Result<Option<T>> {
        let is_absent = |outcome: &mut Option<_>| outcome.is_none();
        let waited = (self.has_come).wait_timeout_while(lock(&self.outcome), timeout, is_absent);
        let (outcome, _) = waited.unwrap_or_else(PoisonError::into_inner);
        let decode =
            |bytes: &Result<Vec<u8>>| protocol::decode(bytes.as_ref().map_err(Error::clone)?);
        outcome.as_ref().map(decode).transpose()
    }
}

impl Line {
    fn fail(&self, error: Error) -> Error {
        let error = self.failure.get_or_init(|| error);
        let _ = self.socket.shutdown(Shutdown::Both);
        for (_, answer) in lock(&self.awaited).drain() {
            answer.set(Err(error.clone()));
        }
        error.clone()
    }

    fn listen(&self, mut server: Child) {
        let mut socket = BufReader::new(&*self.socket);
        while let Ok(frame) = protocol::read_frame(&mut socket)
            && let Ok(Reply { request, outcome }) = protocol::decode(&frame)
        {
            let outcome = outcome.map_err(|refusal| match refusal.is_fatal {
                true => self.fail(refusal.into_error()),
                false => refusal.into_error(),
            });
            if let Some(answer) = lock(&self.awaited).remove(&request) {
                answer.set(outcome);
            }
        }
        self.fail(ended());
        // It fails if the program reaps all its children itself.
        let _ = server.wait();
    }
}

fn ended() -> Error {
    lost("the process that serves it to this forked child has ended")
}

impl Connection {
    pub fn new() -> Result<Self> {
        let Started {
            server,
            socket,
            memory,
        } = spawn::start()?;
        let line = Arc::new(Line {
            socket,
            failure: OnceLock::new(),
            awaited: Mutex::default(),
        });
        let listener = line.clone();
        wycl_thread::Builder::new("wycl proxy")
            .spawn(move || listener.listen(server))
            .map_err(|cause| error!(Runtime, "cannot start a thread for the device: {cause}"))?;
        Ok(Self {
            line,
            memory,
            origin: Origin::default(),
            requests: AtomicU64::new(1),
            outbox: Mutex::default(),
        })
    }

    pub fn status(&self) -> Result<()> {
        self.line.failure.get().cloned().map_or(Ok(()), Err)
    }

    pub fn fail(&self, error: Error) {
        self.line.fail(error);
    }

    fn send(&self, number: u64, request: Request, is_urgent: bool) -> Result<()> {
        self.status()?;
        let message = protocol::encode(&(number, request))?;
        let mut outbox = lock(&self.outbox);
        protocol::append_frame(&mut outbox, &message);
        if is_urgent || outbox.len() >= OUTBOX_BYTES {
            let written = (&*self.line.socket).write_all(&outbox);
            outbox.clear();
            written.map_err(|_| self.line.fail(ended()))?;
        }
        Ok(())
    }

    /// Sends a request that has no reply.
    pub fn post(&self, request: Request) -> Result<()> {
        self.send(0, request, false)
    }

    /// Sends a request, and returns its number.
    pub fn ask(&self, request: Request) -> Result<(u64, Arc<Answer>)> {
        let number = self.requests.fetch_add(1, Ordering::Relaxed);
        let answer = Arc::<Answer>::default();
        // Entered first, so that a failure from here on answers it.
        lock(&self.line.awaited).insert(number, answer.clone());
        (self.send(number, request, true))
            .inspect_err(|_| drop(lock(&self.line.awaited).remove(&number)))?;
        Ok((number, answer))
    }

    pub fn call<T: DeserializeOwned>(&self, request: Request) -> Result<(u64, T)> {
        let (number, answer) = self.ask(request)?;
        loop {
            if let Some(value) = answer.wait(Duration::MAX)? {
                return Ok((number, value));
            }
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        if self.origin.is_here() {
            self.fail(ended());
        }
    }
}
