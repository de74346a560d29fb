//! Commands: an action, and the ranges of buffers that it reads and writes.

use std::any::Any;
use std::fmt::Display;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};

use smallvec::SmallVec;
use wycl_shaders::Aspect;

use super::{Engine, StreamHandle};
use crate::backend::{Access, Lowered};
use crate::error::{Error, Result};
use crate::fork::ForkLock;
use crate::memory::Memory;
use crate::region::Footprint;
use crate::schedule::{Lane, NodeId, Role, Tracker};
use crate::sync::unique_id;
use crate::trace::Label;

/// What sets an allocation apart from a buffer.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Usm {
    pub context: u64,
    pub allows_host: bool,
}

/// The storage behind a buffer, its sub-buffers and its tensors.
pub(crate) struct Resource {
    pub id: u64,
    pub memory: Memory,
    pub usm: Option<Usm>,
    /// The buffer that commands and the host use in its place. It has the same id and size.
    pub stands_for: Option<Arc<Resource>>,
    /// The graphs that have a node which writes to it.
    pub authors: ForkLock<Vec<Weak<dyn Any + Send + Sync>>>,
    pub has_warned_of_unwritten: AtomicBool,
    /// What a binding has noted about it.
    pub label: AtomicU8,
    pub(super) engine: AtomicPtr<Engine>,
    /// Only locked under the engine's lock.
    pub(super) tracker: Mutex<Tracker<NodeId>>,
    /// The size of the contents that it was made with, until a command has been charged for them.
    fresh_bytes: AtomicU64,
}

impl Resource {
    pub fn new(engine: &'static Engine, memory: Memory, usm: Option<Usm>) -> Arc<Self> {
        Arc::new(Self::plain(engine, memory, usm))
    }

    /// Another name for `real`.
    pub fn stand_in(engine: &'static Engine, real: &Arc<Self>) -> Arc<Self> {
        let memory = Memory::new(real.memory.len, real.memory.element_size);
        Arc::new(Self {
            id: real.id,
            stands_for: Some(real.clone()),
            label: real.label.load(Ordering::Relaxed).into(),
            ..Self::plain(engine, memory, real.usm)
        })
    }

    /// The buffer that it stands for, or else itself.
    #[inline]
    pub fn real(self: &Arc<Self>) -> &Arc<Self> {
        self.stands_for.as_ref().unwrap_or(self)
    }

    #[inline]
    fn plain(engine: &'static Engine, mut memory: Memory, usm: Option<Usm>) -> Self {
        Self {
            id: unique_id(),
            usm,
            stands_for: None,
            authors: ForkLock::default(),
            has_warned_of_unwritten: AtomicBool::new(false),
            label: AtomicU8::new(0),
            engine: AtomicPtr::new(std::ptr::from_ref(engine).cast_mut()),
            tracker: Mutex::new(Tracker::new(memory.len)),
            fresh_bytes: AtomicU64::new(memory.host_len()),
            memory,
        }
    }

    pub(super) fn take_fresh_bytes(&self) -> u64 {
        match self.fresh_bytes.load(Ordering::Relaxed) {
            0 => 0,
            _ => self.fresh_bytes.swap(0, Ordering::Relaxed),
        }
    }
}

/// An access as a tracker sees it.
#[derive(Clone)]
pub(crate) struct Use {
    pub resource: Arc<Resource>,
    pub footprint: Footprint,
    pub role: Role,
}

/// The body of a host task. It is given its command, and whether this is a preview.
pub(crate) type HostFn = Arc<dyn Fn(&Command, bool) -> Result<()> + Send + Sync>;

#[derive(Clone)]
pub(crate) enum Body {
    /// Only takes its place in the order, and brings its buffers to the device.
    Empty,
    Device {
        op: Lowered,
        /// Handing it to another thread would take longer than starting it.
        is_tiny: bool,
    },
    Host {
        run: HostFn,
        is_preview: bool,
    },
}

#[derive(Clone)]
pub(crate) struct Command {
    pub stream: Arc<StreamHandle>,
    /// Each buffer once.
    pub buffers: SmallVec<[Arc<Resource>; 3]>,
    pub accesses: SmallVec<[Access; 3]>,
    pub body: Body,
    pub label: Option<Label>,
}

impl Command {
    pub fn empty(stream: Arc<StreamHandle>) -> Self {
        Self {
            stream,
            buffers: SmallVec::new(),
            accesses: SmallVec::new(),
            body: Body::Empty,
            label: None,
        }
    }

    pub fn lane(&self) -> Lane {
        match self.body {
            Body::Host { .. } => Lane::Host,
            _ => Lane::Stream(self.stream.id),
        }
    }

    pub fn uses(&self) -> impl Iterator<Item = (&Arc<Resource>, &Footprint, Role)> {
        self.accesses.iter().map(|access| {
            let resource = &self.buffers[access.buffer];
            // A host task gets Rust references, so it is kept apart from others even on allocations.
            let is_loose = resource.usm.is_some() && self.lane() != Lane::Host;
            // An access that neither needs nor writes its bytes reserves them.
            let role = match (is_loose, access.writes || !access.keep) {
                (false, false) => Role::Read,
                (false, true) => Role::Write,
                (true, false) => Role::LooseRead,
                (true, true) => Role::LooseWrite,
            };
            (resource, &access.footprint, role)
        })
    }

    /// Whether it is tiny, and needs no large transfer first.
    pub(super) fn is_quick(&self) -> bool {
        matches!(self.body, Body::Device { is_tiny: true, .. })
            && self.accesses.iter().all(|access| {
                let memory = &self.buffers[access.buffer].memory;
                !access.keep || memory.is_near(&access.footprint, &self.stream.backend)
            })
    }

    /// Marks the bytes that it should have written.
    pub(super) fn fail(&self, cause: &Error) {
        for access in self.accesses.iter().filter(|access| access.writes) {
            self.buffers[access.buffer]
                .memory
                .fail(&access.footprint, cause, &self.stream.backend);
        }
    }
}

#[derive(Clone)]
pub(crate) struct SequenceStep {
    pub command: Arc<Command>,
    /// The earlier steps that it follows.
    pub after: SmallVec<[u32; 2]>,
    /// Those of them whose failure it shares.
    pub named: SmallVec<[u32; 2]>,
}

/// Commands that look like one from outside.
pub(crate) struct Sequence {
    pub stream: Arc<StreamHandle>,
    pub steps: Vec<SequenceStep>,
    /// The union of what the steps use, as far as others can see it.
    pub uses: Vec<Use>,
    /// Whether each step becomes a command of its own. Otherwise all run back to back in `stream`.
    pub is_expanded: bool,
    pub times_steps: bool,
    /// All the steps as one command, for when none can fail by itself.
    pub joined: Option<Arc<Command>>,
}

impl StreamHandle {
    /// The name of a command on this stream, if somebody is looking.
    #[inline]
    pub fn label(&self, kind: impl Display, name: Option<&str>) -> Option<Label> {
        let has_timestamps = || self.backend.profile().target.aspects.has(Aspect::Profiling);
        Label::new(self.id, kind, name, has_timestamps)
    }
}
