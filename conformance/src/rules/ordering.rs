//! What the cases about the order of commands share.

use std::collections::HashSet;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use wycl::mode::Mode;
use wycl::{
    Accessor, Buffer, CommandGroup, Device, Element, ErrorCode, Event, Kernel, Queue, Result,
    Status,
};

use crate::support::twin;

/// Long enough for anything that is not held.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// `y += x`, for `(x, y)`.
pub fn add_kernel() -> Result<Kernel> {
    Kernel::new(
        "@group(0) @binding(0) var<storage> x: array<u32>;
         @group(0) @binding(1) var<storage, read_write> y: array<u32>;
         @compute @workgroup_size(64)
         fn main(@builtin(global_invocation_id) id: vec3u) { y[id.x] += x[id.x]; }",
    )
}

/// `y = value`, for `(y, value)`.
pub fn set_kernel() -> Result<Kernel> {
    Kernel::new(
        "@group(0) @binding(0) var<storage, read_write> y: array<u32>;
         @group(0) @binding(1) var<uniform> value: u32;
         @compute @workgroup_size(64)
         fn main(@builtin(global_invocation_id) id: vec3u) { y[id.x] = value; }",
    )
}

/// A twin of `device`, and every other device of the machine.
pub fn partners(device: &Device) -> Result<Vec<Device>> {
    let others = Device::all()?.into_iter().filter(|other| other != device);
    Ok(std::iter::once(twin(device)).chain(others).collect())
}

/// Submits `command` with one explicit dependency.
pub fn after(
    queue: &Queue,
    dependency: impl Into<Event>,
    command: impl FnOnce(&mut CommandGroup) -> Result<()>,
) -> Result<Event> {
    queue.submit(|group| {
        group.depends_on(dependency);
        command(group)
    })
}

/// A command that does nothing but declare `accessor`.
pub fn touch<T: Element, M: Mode>(
    accessor: Accessor<T, M>,
) -> impl FnOnce(&mut CommandGroup) -> Result<()> {
    |group| {
        group.require(accessor);
        Ok(())
    }
}

/// A host task that fails with `message`.
pub fn failing(message: impl Into<String>) -> impl FnOnce(&mut CommandGroup) -> Result<()> {
    |group| {
        let message = message.into();
        group.host_task(move |_| Err(message.clone().into()))
    }
}

#[track_caller]
pub fn assert_follows_exactly(event: &Event, expected: &[&Event]) {
    let found = event.wait_list();
    assert_eq!(found.len(), expected.len(), "the number of edges");
    assert_eq!(
        found.iter().collect::<HashSet<_>>(),
        expected.iter().copied().collect()
    );
}

/// Asserts that `events` have not started, although a later command and a later host task have ended.
#[track_caller]
pub fn assert_held(device: &Device, events: &[&Event]) -> Result<()> {
    let queue = Queue::new(device)?;
    queue.fill(Buffer::<u32>::new(1)?.write(), 1)?;
    queue.submit(|group| group.host_task(|_| Ok(())))?;
    queue.wait()?;
    for (position, event) in events.iter().enumerate() {
        assert_eq!(event.status(), Status::Submitted, "event {position}");
    }
    Ok(())
}

/// Polls for something that another thread is bound to bring about.
#[track_caller]
pub fn eventually(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "it never happened");
        std::thread::sleep(Duration::from_micros(200));
    }
}

/// Whether an unfinished command or request conflicts with `accessor`.
pub fn is_taken<T: Element, M: Mode>(accessor: Accessor<T, M>) -> bool {
    (accessor.try_host()).is_err_and(|error| error.code() == ErrorCode::NotReady)
}

pub fn poll_once<F: Future + ?Sized>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

/// What happened on any thread, in order.
pub struct Log<T>(Arc<Mutex<Vec<T>>>);

impl<T: Send + 'static> Log<T> {
    pub fn new() -> Self {
        Self(Arc::default())
    }

    pub fn writer(&self) -> impl Fn(T) + Send + Sync + use<T> {
        let entries = self.0.clone();
        move |entry| entries.lock().expect("no writer panics").push(entry)
    }

    pub fn take(&self) -> Vec<T> {
        std::mem::take(&mut self.0.lock().expect("no writer panics"))
    }

    /// A host task that notes `entry`.
    pub fn task(&self, entry: T) -> impl FnOnce(&mut CommandGroup) -> Result<()> + use<T>
    where
        T: Clone,
    {
        let write = self.writer();
        |group| {
            group.host_task(move |_| {
                write(entry.clone());
                Ok(())
            })
        }
    }
}
