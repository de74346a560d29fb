//! Queues, and what is submitted to them.

mod delivery;
pub(crate) mod draft;
mod event;
mod group;
mod host_task;
mod memory_commands;
mod repeats;
mod shortcuts;

use std::fmt;
use std::sync::{Arc, Mutex, Weak};

use smallvec::smallvec;
use wycl_shaders::Aspect;

pub use draft::CommandKind;
pub(crate) use event::Source;
pub use event::{Event, Profile, Status, UserEvent};
pub use group::CommandGroup;
pub use host_task::{HostTask, Required, TaskResult};
pub(crate) use host_task::{is_in_host_task, is_read_by_this_task};
pub use memory_commands::Download;
pub(crate) use memory_commands::copy_op;
pub(crate) use repeats::Pattern;

use self::draft::Action;
use self::repeats::Repeats;
use crate::device::{Context, Device, ErrorHandler};
use crate::engine::{ErrorSink, Patience, Request, StreamHandle, Work};
use crate::error::{Error, Result, ensure, error};
use crate::fork::PerProcess;
use crate::graph::{Graph, Recorded, WeakGraph, tape};
use crate::handle::shared_handle;
use crate::schedule::{NodeId, Placement, QueueOrder};
use crate::sync::{lock, unique_id};

/// Submits commands to one device.
///
/// Commands run as soon as their accessors and events allow, without a flush, and also after the
/// queue is dropped. A clone names the same queue.
///
/// ```
/// use wycl::{Buffer, Device, Queue};
///
/// let queue = Queue::new(&Device::select_default()?)?;
/// let (a, b) = (Buffer::<f32>::new(2)?, Buffer::<f32>::new(2)?);
/// queue.fill(a.write(), 0.5)?;
/// queue.copy(a.read(), b.write())?; // follows the fill, since it reads `a`
/// queue.wait()?;
/// assert_eq!(b.to_vec()?, [0.5, 0.5]);
/// # Ok::<(), wycl::Error>(())
/// ```
#[derive(Clone)]
pub struct Queue(Arc<Inner>);

struct Inner {
    id: u64,
    options: QueueBuilder,
    context: Context,
    line: PerProcess<Line>,
}

/// What a queue has submitted. In a forked child it starts empty.
struct Line {
    stream: Arc<StreamHandle>,
    errors: Arc<ErrorSink>,
    state: Mutex<State>,
    repeats: Mutex<Repeats>,
}

struct State {
    order: QueueOrder<NodeId>,
    /// The graph that it last recorded into. The graph knows whether it still does.
    graph: WeakGraph,
}

shared_handle!(Queue);

pub(crate) struct WeakQueue(Weak<Inner>);

impl WeakQueue {
    pub fn upgrade(&self) -> Option<Queue> {
        self.0.upgrade().map(Queue)
    }
}

/// The properties of a new [`Queue`].
#[derive(Clone)]
#[must_use]
pub struct QueueBuilder {
    device: Device,
    context: Option<Context>,
    in_order: bool,
    profiling: bool,
    handler: Option<ErrorHandler>,
}

impl QueueBuilder {
    /// Each command starts after the one before it has ended.
    pub fn in_order(self, in_order: bool) -> Self {
        Self { in_order, ..self }
    }

    /// Events answer [`Event::profile`]. The device needs [`Aspect::Profiling`].
    pub fn profiling(self, profiling: bool) -> Self {
        Self { profiling, ..self }
    }

    /// Uses `context`, which must hold the device, in place of the platform's default one.
    pub fn context(self, context: &Context) -> Self {
        Self {
            context: Some(context.clone()),
            ..self
        }
    }

    /// `handler` gets each asynchronous error once: at [`Queue::wait`], at
    /// [`Queue::throw_asynchronous`], or when the queue is dropped. Errors after the drop come on
    /// a thread of the runtime, once the queue's last command has ended.
    pub fn error_handler(self, handler: impl Fn(Error) + Send + Sync + 'static) -> Self {
        Self {
            handler: Some(Arc::new(handler)),
            ..self
        }
    }

    /// Makes the queue, and opens the device if it is the first.
    pub fn build(self) -> Result<Queue> {
        let device = &self.device;
        let context = self
            .context
            .clone()
            .unwrap_or_else(|| device.platform().default_context());
        ensure!(
            context.contains(device),
            Invalid,
            "{device} is not in {context:?}"
        );
        ensure!(
            !self.profiling || device.has(Aspect::Profiling),
            FeatureNotSupported,
            "{device} lacks the aspect profiling"
        );
        let queue = Queue(Arc::new(Inner {
            id: unique_id(),
            context,
            line: PerProcess::default(),
            options: self,
        }));
        queue.line()?;
        Ok(queue)
    }
}

impl Queue {
    /// An out-of-order queue on `device`.
    pub fn new(device: &Device) -> Result<Self> {
        Self::builder(device).build()
    }

    /// A queue on `device` with other properties.
    pub fn builder(device: &Device) -> QueueBuilder {
        QueueBuilder {
            device: device.clone(),
            context: None,
            in_order: false,
            profiling: false,
            handler: None,
        }
    }

    /// The queue of the tensors that were given only `device`.
    pub(crate) fn default_of(device: &Device) -> Result<Self> {
        device
            .default_queue(|| Self::new(device).map(|queue| queue.0))
            .map(Self)
    }

    #[inline]
    fn line(&self) -> Result<&Line> {
        self.0.line.get_or_try_make(|| {
            Ok(Line {
                stream: self.device().stream()?,
                errors: Arc::default(),
                repeats: Mutex::default(),
                state: Mutex::new(State {
                    order: QueueOrder::new(self.is_in_order()),
                    graph: WeakGraph::default(),
                }),
            })
        })
    }

    /// The device that runs its commands.
    pub fn device(&self) -> &Device {
        &self.0.options.device
    }

    /// Its context.
    pub fn context(&self) -> &Context {
        &self.0.context
    }

    /// Whether each command follows the one before it.
    pub fn is_in_order(&self) -> bool {
        self.0.options.in_order
    }

    /// Whether its events have times.
    pub fn is_profiling(&self) -> bool {
        self.0.options.profiling
    }

    pub(crate) fn downgrade(&self) -> WeakQueue {
        WeakQueue(Arc::downgrade(&self.0))
    }

    pub(crate) fn id(&self) -> u64 {
        self.0.id
    }

    /// Runs `group` once, on this thread, and submits the command that it describes. It does not
    /// wait for the command's dependencies. While the queue records, the command becomes a node.
    ///
    /// # Errors
    /// Misuse is reported here, and then nothing has changed. A kernel is compiled at its first
    /// launch, so errors of the compiler come from here too.
    pub fn submit(&self, group: impl FnOnce(&mut CommandGroup) -> Result<()>) -> Result<Event> {
        self.enqueue(&CommandGroup::collect(group)?, true)
    }

    /// With `may_record` off, the command runs even while the queue records.
    pub(crate) fn enqueue(&self, group: &CommandGroup, may_record: bool) -> Result<Event> {
        let line = self.line()?;
        line.stream.backend.status()?;
        let work = group.draft.build(&line.stream)?;
        self.device().warn_of_loop_cap(group.draft.kernel());
        for usm in work.uses().filter_map(|(resource, ..)| resource.usm) {
            ensure!(
                usm.context == self.0.context.id(),
                Invalid,
                "an allocation belongs to another context than the queue"
            );
        }
        if tape::takes(self, group, &work) {
            return Ok(Event::default());
        }
        // Dropping a graph can run user code, so these outlive the lock.
        let joined = Recorded::among(&group.after)?;
        let current;
        let mut state = lock(&line.state);
        current = if may_record {
            state.graph.upgrade()
        } else {
            None
        };
        let recording = current.as_ref().filter(|graph| graph.is_recorded_by(self));
        if let Some(graph) = recording.or(joined.as_ref())
            && let Some(event) = graph.record(self, group, &work, recording.is_none())?
        {
            state.graph = graph.downgrade();
            return Ok(event);
        }
        ensure!(
            !group.after_leaves,
            Invalid,
            "only a graph node can depend on all leaves"
        );

        let mut request = self.request(line, (&mut state.order, group.draft.placement));
        for event in &group.after {
            match &event.0 {
                Source::Nothing => {}
                Source::Submitted(ticket, _) => request.after.push(ticket.clone()),
                Source::Node(..) => {
                    return Err(error!(
                        Invalid,
                        "a command that runs cannot depend on a graph node"
                    ));
                }
            }
        }
        let (submitted, steps) = match (&group.draft.action, work) {
            (Action::Replay(executable), Work::Sequence(sequence)) => {
                executable.submit(sequence, request)?
            }
            (_, work) => (line.stream.engine.submit(work, request)?, None),
        };
        drop(state);
        Ok(Event(Source::Submitted(submitted.settle(), steps)))
    }

    #[inline]
    fn request<'a>(
        &self,
        line: &Line,
        order: (&'a mut QueueOrder<NodeId>, Placement),
    ) -> Request<'a> {
        Request {
            orders: smallvec![order],
            sink: Some(line.errors.clone()),
            is_timed: self.is_profiling(),
            ..Request::default()
        }
    }

    /// Submits work that is built and checked, past any recording.
    pub(crate) fn run(&self, work: Work, after: Option<&Event>) -> Result<Event> {
        let line = self.line()?;
        line.stream.backend.status()?;
        let mut state = lock(&line.state);
        let mut request = self.request(line, (&mut state.order, Placement::Free));
        if let Some(Event(Source::Submitted(ticket, _))) = after {
            request.after.push(ticket.clone());
        }
        let submitted = line.stream.engine.submit(work, request)?;
        drop(state);
        Ok(Event::of(submitted.settle()))
    }

    /// Makes `graph` the one that it records into, if `begin` succeeds and there is no other.
    pub(crate) fn start_recording(
        &self,
        graph: &Graph,
        begin: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let line = self.line()?;
        let current;
        let mut state = lock(&line.state);
        current = state.graph.upgrade();
        ensure!(
            !current
                .as_ref()
                .is_some_and(|graph| graph.is_recorded_by(self)),
            Invalid,
            "the queue is recording already"
        );
        begin()?;
        state.graph = graph.downgrade();
        Ok(())
    }

    /// Whether submissions become nodes of a graph.
    pub fn is_recording(&self) -> bool {
        let graph = (self.0.line.get()).and_then(|line| lock(&line.state).graph.upgrade());
        graph.is_some_and(|graph| graph.is_recorded_by(self))
    }

    /// Blocks until the commands submitted so far have ended, then does [`Queue::throw_asynchronous`].
    ///
    /// # Errors
    /// `WouldDeadlock` at once if one of them depends on a host accessor of this thread.
    pub fn wait(&self) -> Result<()> {
        ensure!(
            !self.is_recording(),
            Invalid,
            "cannot wait on a queue while it records"
        );
        if let Some(line) = self.0.line.get() {
            line.stream.engine.wait(&line.open(), Patience::Forever)?;
        }
        self.throw_asynchronous()
    }

    /// Whether every submitted command has ended. Never blocks.
    pub fn is_empty(&self) -> bool {
        self.0.line.get().is_none_or(Line::is_empty)
    }
}

impl Line {
    fn is_empty(&self) -> bool {
        // Outside the lock, since it can run wakers.
        self.stream.engine.nudge();
        self.stream.engine.is_empty(&mut lock(&self.state).order)
    }

    fn open(&self) -> Vec<NodeId> {
        (self.stream.engine).open_commands(&mut lock(&self.state).order)
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Queue({})", self.device())
    }
}

impl fmt::Debug for QueueBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "QueueBuilder({})", self.device)
    }
}
