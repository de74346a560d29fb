//! Closures that run on the host, ordered like kernels.

use std::cell::RefCell;
use std::fmt;
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, Weak};

use super::CommandGroup;
use super::draft::{Action, CommandKind};
use crate::buffer::mode::{Mode, Read};
use crate::buffer::{Accessor, HostAccessor, Release, owner};
use crate::dims::Dims;
use crate::element::Element;
use crate::engine::{Access, Command};
use crate::error::{Result, ensure, error, panic_text};
use crate::memory::HostView;
use crate::region::Footprint;
use crate::sync::lock;

/// What a host task returns. Any error fails its event with `HostTask`.
pub type TaskResult = Result<(), Box<dyn std::error::Error + Send + Sync>>;

/// An accessor that a command group has required. Its host task opens it with [`HostTask::access`].
pub struct Required<T, M> {
    group: u64,
    index: usize,
    dims: Dims,
    types: PhantomData<fn() -> (T, M)>,
}

impl<T, M> Clone for Required<T, M> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, M> Copy for Required<T, M> {}

impl<T, M> fmt::Debug for Required<T, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Required({:?})", self.dims)
    }
}

/// What a running host task can ask for.
pub struct HostTask<'a> {
    group: u64,
    command: &'a Command,
    is_preview: bool,
    /// The accesses that have been opened, each alive for as long as its host accessor.
    loans: RefCell<Vec<(Access, Weak<()>)>>,
}

thread_local! {
    /// While a user's task runs here: the bytes that it reads, by buffer, of buffers that it does not write.
    static TASK_READS: RefCell<Option<Vec<(u64, Footprint)>>> = const { RefCell::new(None) };
}

pub(crate) fn is_in_host_task() -> bool {
    let found = TASK_READS.try_with(|reads| reads.borrow().is_some());
    found.unwrap_or(false)
}

/// Whether this thread runs a host task that keeps these bytes current and unchanged.
pub(crate) fn is_read_by_this_task(buffer: u64, wanted: &Footprint) -> bool {
    let covers = |(id, held): &(u64, Footprint)| {
        let is_within =
            held.is_contiguous() && held.start <= wanted.start && wanted.end() <= held.end();
        *id == buffer && (held == wanted || is_within)
    };
    let found = TASK_READS.try_with(|reads| reads.borrow().iter().flatten().any(covers));
    found.unwrap_or(false)
}

fn reads_of(command: &Command) -> Vec<(u64, Footprint)> {
    let accesses = &command.accesses;
    let is_written = |buffer| {
        accesses
            .iter()
            .any(|access| access.buffer == buffer && access.writes)
    };
    let reads = accesses.iter().filter(|access| !is_written(access.buffer));
    reads
        .map(|access| (command.buffers[access.buffer].id, access.footprint))
        .collect()
}

impl HostTask<'_> {
    /// The elements of an accessor of this task's group. It never waits.
    ///
    /// # Errors
    /// `Invalid` while another open accessor of the task overlaps it and either one writes.
    pub fn access<T: Element, M: Mode>(
        &self,
        required: Required<T, M>,
    ) -> Result<HostAccessor<T, M, owner::Task<'_>>> {
        ensure!(
            required.group == self.group,
            Invalid,
            "the accessor was required by another command group"
        );
        let access = self.command.accesses[required.index];
        let resource = &self.command.buffers[access.buffer];
        let mut loans = self.loans.borrow_mut();
        loans.retain(|(_, loan)| loan.strong_count() > 0);
        for (open, _) in loans
            .iter()
            .filter(|(open, _)| open.buffer == access.buffer && (open.writes || access.writes))
        {
            ensure!(
                !open.footprint.intersects(&access.footprint),
                Invalid,
                "the task has buffer {} ({}) open already; drop that accessor first",
                resource.id,
                open.footprint
            );
        }
        let loan = Arc::new(());
        loans.push((access, Arc::downgrade(&loan)));
        // SAFETY: the task holds these bytes while it runs, which the accessor cannot outlive, and
        // the loans keep its own accessors apart. The access was made from an `Accessor<T, M>`.
        unsafe {
            let view = HostView::new(
                &resource.memory,
                access.footprint,
                access.keep,
                access.writes,
            )?;
            Ok(HostAccessor::new(view, Release::Loan(loan), required.dims))
        }
    }

    /// Whether this run is part of a preview: a host accessor is reading what a recording would
    /// produce, and the task's accessors lead to scratch copies.
    pub fn is_preview(&self) -> bool {
        self.is_preview
    }
}

impl fmt::Debug for HostTask<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HostTask")
            .field("is_preview", &self.is_preview)
            .finish_non_exhaustive()
    }
}

impl CommandGroup {
    /// Makes `accessor` count towards the dependencies of the command, whether it is used or not.
    pub fn require<T: Element, M: Mode>(&mut self, accessor: Accessor<T, M>) -> Required<T, M> {
        let (index, dims) = (self.draft.required.len(), accessor.dims());
        self.draft.required.push(accessor.raw());
        Required {
            group: self.id(),
            index,
            dims,
            types: PhantomData,
        }
    }

    /// Runs `task` on a thread of the runtime, once its accessors and events allow. It may block.
    /// In a graph it runs once per replay.
    pub fn host_task(
        &mut self,
        task: impl FnMut(&HostTask<'_>) -> TaskResult + Send + 'static,
    ) -> Result<()> {
        let task = Mutex::new(task);
        self.on_host(CommandKind::HostTask, move |context| {
            TASK_READS.set(Some(reads_of(context.command)));
            let outcome = catch_unwind(AssertUnwindSafe(|| lock(&task)(context)));
            TASK_READS.set(None);
            match outcome {
                Ok(result) => {
                    result.map_err(|cause| error!(HostTask, "a host task failed: {cause}"))
                }
                Err(panic) => Err(error!(
                    HostTask,
                    "a host task panicked: {}",
                    panic_text(&*panic)
                )),
            }
        })
    }

    fn on_host(
        &mut self,
        kind: CommandKind,
        run: impl Fn(&HostTask<'_>) -> Result<()> + Send + Sync + 'static,
    ) -> Result<()> {
        let group = self.id();
        let run = move |command: &Command, is_preview| {
            run(&HostTask {
                group,
                command,
                is_preview,
                loans: RefCell::default(),
            })
        };
        self.set(kind, Action::Host(Arc::new(run)))
    }

    /// A command that hands `run` the elements of `src`, and whether it is part of a preview.
    pub(super) fn on_host_with<T: Element>(
        &mut self,
        kind: CommandKind,
        src: Accessor<T, Read>,
        run: impl Fn(&[T], bool) -> Result<()> + Send + Sync + 'static,
    ) -> Result<()> {
        let src = self.require(src);
        let outcome = self.on_host(kind, move |task| run(&task.access(src)?, task.is_preview));
        outcome.inspect_err(|_| self.draft.required.truncate(src.index))
    }
}
