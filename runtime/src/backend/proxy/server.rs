//! The process that holds a GPU for a forked child.
//!
//! One thread only reads requests, so that it sees the client go whatever the driver is doing.

use std::fs::File;
use std::io::{self, BufReader, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use memmap2::MmapRaw;
use rustc_hash::FxHashMap;
use serde::Serialize;
use smallvec::SmallVec;

use super::protocol::{self, AREA, GREETING, Order, Refusal, Reply, Request};
use crate::backend::compile::{COMPILER_STACK, on_large_stack};
use crate::backend::driver::{Driver, Gather, Opened, Step, Stream};
use crate::backend::{Allocation, Batch, Card, GPU_SPIN};
use crate::error::{Result, ensure, error};
use crate::process::Process;
use crate::sync::lock;

/// Serves the parent of this process until that closes the socket or dies.
pub(crate) fn serve() -> ! {
    // A panic leaves a request unanswered. As the end of the server, it is a loss of the device.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        leave(1)
    }));
    // Reading a shader recurses over its blocks.
    let builder = wycl_thread::Builder::new("wycl server").stack_size(COMPILER_STACK);
    leave(i32::from(
        builder.run(|| Client::attach().and_then(converse)).is_err(),
    ))
}

/// The system frees the device, and no handler of a driver gets the chance to hang or crash.
fn leave(status: i32) -> ! {
    // SAFETY: it only ends the process.
    unsafe { libc::_exit(status) }
}

struct Client {
    socket: UnixStream,
    writing: Mutex<()>,
    memory: MmapRaw,
}

impl Client {
    fn attach() -> io::Result<&'static Self> {
        let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
        let memory = MmapRaw::map_raw(&File::from(io::stdout().as_fd().try_clone_to_owned()?))?;
        // SAFETY: both are open. What a driver prints must not land in the shared memory.
        unsafe { libc::dup2(libc::STDERR_FILENO, libc::STDOUT_FILENO) };
        if memory.len() as u64 != 2 * AREA {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        (&socket).write_all(GREETING.as_bytes())?;
        Ok(Box::leak(Box::new(Self {
            socket,
            writing: Mutex::default(),
            memory,
        })))
    }

    fn reply(&self, request: u64, outcome: Result<impl Serialize>, is_fatal: bool) {
        let outcome = (outcome.and_then(|value| protocol::encode(&value)))
            .map_err(|error| Refusal::new(&error, is_fatal));
        let mut frame = Vec::new();
        let message = protocol::encode(&Reply { request, outcome }).unwrap_or_else(|_| leave(1));
        protocol::append_frame(&mut frame, &message);
        let _writing = lock(&self.writing);
        (&self.socket)
            .write_all(&frame)
            .unwrap_or_else(|_| leave(0));
    }
}

/// A thread that does `work` for each item that it is sent, in order.
fn worker<T: Send + 'static>(mut work: impl FnMut(T) + Send + 'static) -> Sender<T> {
    let (sender, items) = channel();
    std::thread::spawn(move || items.into_iter().for_each(&mut work));
    sender
}

fn converse(client: &'static Client) -> io::Result<()> {
    let mut socket = BufReader::new(&client.socket);
    let mut next = || -> io::Result<(u64, Request)> {
        protocol::decode(&protocol::read_frame(&mut socket)?).map_err(io::Error::other)
    };
    let (driver, mut stream): Opened = loop {
        match next()? {
            (number, Request::List(backend)) => {
                let listings = |cards: Vec<Card>| cards.into_iter().map(|card| card.listing);
                let cards = Card::all(backend).map(|cards| listings(cards).collect::<Vec<_>>());
                client.reply(number, cards, false);
            }
            (number, Request::Open(card, limit)) => match Card::of(card.0).open(&card.1, limit) {
                Ok(opened) => {
                    client.reply(number, Ok(()), false);
                    break opened;
                }
                Err(error) => client.reply(number, Err::<(), _>(error), true),
            },
            _ => return Err(io::ErrorKind::InvalidInput.into()),
        }
    };
    let device: &'static _ = Box::leak(Box::new(Device {
        client,
        driver,
        objects: Mutex::default(),
    }));
    let batches = worker(|(number, batch): (u64, Arc<dyn Batch>)| {
        device.reply(number, wait_for(&*batch).and_then(|()| batch.stamps()));
    });
    let orders = worker(move |(number, order)| device.obey(number, order, &mut *stream, &batches));
    let reads = worker(|(number, from, pieces): (_, _, Vec<_>)| {
        device.reply(number, device.read(from, &pieces));
    });
    loop {
        match next()? {
            (number, Request::Activity) => device.reply(number, Ok(device.driver.activity())),
            (number, Request::Compile(code)) => drop(std::thread::spawn(move || {
                device.keep(number, on_large_stack(|| device.driver.compile(*code)));
            })),
            (number, Request::Read(from, pieces)) => drop(reads.send((number, from, pieces))),
            (number, Request::Ordered(order)) => drop(orders.send((number, order))),
            _ => return Err(io::ErrorKind::InvalidInput.into()),
        }
    }
}

fn wait_for(batch: &dyn Batch) -> Result<()> {
    let start = Instant::now();
    let timeout = || match start.elapsed() < GPU_SPIN {
        true => Duration::ZERO,
        false => Duration::MAX,
    };
    while !batch.wait(timeout())? {
        // The driver may run on these same cores.
        std::thread::yield_now();
    }
    Ok(())
}

struct Device {
    client: &'static Client,
    driver: Arc<dyn Driver>,
    /// Allocations and pipelines.
    objects: Mutex<FxHashMap<u64, Allocation>>,
}

impl Device {
    fn reply(&self, number: u64, outcome: Result<impl Serialize>) {
        (self.client).reply(number, outcome, self.driver.status().is_err());
    }

    fn keep(&self, number: u64, made: Result<Allocation>) {
        self.reply(
            number,
            made.map(|made| drop(lock(&self.objects).insert(number, made))),
        );
    }

    fn object(&self, number: u64) -> Result<Allocation> {
        (lock(&self.objects).get(&number).cloned())
            .ok_or_else(|| error!(Runtime, "the GPU server has no object {number}"))
    }

    fn read(&self, from: u64, pieces: &[crate::region::Footprint]) -> Result<()> {
        let len: u64 = pieces.iter().map(|piece| piece.size()).sum();
        ensure!(
            len <= AREA,
            Runtime,
            "a download of {len} bytes is too large"
        );
        let mut position = AREA as usize;
        self.driver
            .read(&self.object(from)?, pieces, &mut |_, bytes| {
                // SAFETY: all the bytes fit the area, which the client leaves alone until we reply.
                unsafe {
                    let dst = self.client.memory.as_mut_ptr().add(position);
                    Process::current().copier.copy_to_raw(bytes, dst);
                }
                position += bytes.len();
            })
    }

    fn obey(
        &self,
        number: u64,
        order: Order,
        stream: &mut dyn Stream,
        batches: &Sender<(u64, Arc<dyn Batch>)>,
    ) {
        match order {
            Order::Allocate(extent) => self.keep(number, stream.allocate(extent)),
            Order::Upload(to, position, len) => {
                let area = self.client.memory.as_ptr();
                // SAFETY: they lie in the upload area, which the client leaves alone until we reply.
                let bytes = unsafe { std::slice::from_raw_parts(area, len.min(AREA) as usize) };
                let upload = |to| stream.upload(&to, position, Gather::of_slice(bytes));
                self.reply(number, self.object(to).and_then(upload));
            }
            Order::Dispatch {
                pipeline,
                bindings,
                params,
                groups,
                cost,
            } => {
                let mut dispatch = || {
                    let bound = bindings.iter().map(|binding| self.object(binding.0));
                    let bound: SmallVec<[_; 4]> = bound.collect::<Result<_>>()?;
                    let windows = (bound.iter().zip(&bindings))
                        .map(|(allocation, &(_, offset, size))| (allocation, offset, size));
                    stream.dispatch(&Step {
                        pipeline: &self.object(pipeline)?,
                        bindings: &windows.collect::<SmallVec<[_; 4]>>(),
                        params: &params,
                        groups,
                        cost,
                    })
                };
                self.must(dispatch());
            }
            Order::Release(object) => drop(lock(&self.objects).remove(&object)),
            Order::Stamp => self.reply(number, stream.stamp()),
            Order::Flush => drop(batches.send((number, self.must(stream.flush())))),
            Order::Start => self.reply(number, stream.start()),
            Order::Drain => self.reply(number, stream.drain()),
            Order::Trim(limit) => self.reply(number, stream.trim(limit)),
        }
    }

    /// The client has gone on as if this had succeeded, so nothing after a failure may.
    fn must<T>(&self, outcome: Result<T>) -> T {
        outcome.unwrap_or_else(|error| {
            self.client.reply(0, Err::<(), _>(error), true);
            leave(1)
        })
    }
}
