//! Submitting one command with no dependencies but its accessors.

use super::{Event, Queue};
use crate::buffer::Accessor;
use crate::buffer::mode::{Read, Writable};
use crate::dims::Range;
use crate::element::Element;
use crate::error::Result;
use crate::graph::{Executable, Graph};
use crate::kernel::{Arguments, Kernel};

impl Queue {
    /// Submits [`CommandGroup::parallel_for`](super::CommandGroup::parallel_for).
    pub fn parallel_for(
        &self,
        range: impl Into<Range>,
        kernel: &Kernel,
        args: impl Arguments,
    ) -> Result<Event> {
        self.submit(|group| group.parallel_for(range, kernel, args))
    }

    /// Submits [`CommandGroup::single_task`](super::CommandGroup::single_task).
    pub fn single_task(&self, kernel: &Kernel, args: impl Arguments) -> Result<Event> {
        self.submit(|group| group.single_task(kernel, args))
    }

    /// Submits [`CommandGroup::fill`](super::CommandGroup::fill).
    pub fn fill<T: Element>(&self, dst: Accessor<T, impl Writable>, value: T) -> Result<Event> {
        self.submit(|group| group.fill(dst, value))
    }

    /// Submits [`CommandGroup::memset`](super::CommandGroup::memset).
    pub fn memset<T: Element>(&self, dst: Accessor<T, impl Writable>, byte: u8) -> Result<Event> {
        self.submit(|group| group.memset(dst, byte))
    }

    /// Submits [`CommandGroup::copy`](super::CommandGroup::copy).
    pub fn copy<T: Element, U: Element>(
        &self,
        src: Accessor<T, Read>,
        dst: Accessor<U, impl Writable>,
    ) -> Result<Event> {
        self.submit(|group| group.copy(src, dst))
    }

    /// Submits [`CommandGroup::copy_from_host`](super::CommandGroup::copy_from_host).
    pub fn copy_from_host<T: Element>(
        &self,
        data: &[T],
        dst: Accessor<T, impl Writable>,
    ) -> Result<Event> {
        self.submit(|group| group.copy_from_host(data, dst))
    }

    /// Submits [`CommandGroup::barrier`](super::CommandGroup::barrier).
    pub fn barrier(&self) -> Result<Event> {
        self.submit(|group| group.barrier())
    }

    /// Submits [`CommandGroup::replay`](super::CommandGroup::replay).
    pub fn replay(&self, executable: &Executable) -> Result<Event> {
        self.submit(|group| group.replay(executable))
    }

    /// Records what `commands` submits to this queue, and the tensor operations that it makes on
    /// this device, into a new graph, and finalizes that. Nothing runs until it is replayed.
    pub fn record(&self, commands: impl FnOnce() -> Result<()>) -> Result<Executable> {
        let graph = Graph::new(self.device())?;
        graph.begin_recording(self)?;
        commands()?;
        graph.end_recording();
        graph.finalize()
    }
}
