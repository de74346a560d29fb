//! Queues, and what is submitted to them.

pub(crate) mod draft;
mod event;
mod group;
mod host_task;
mod memory_commands;
mod shortcuts;

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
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

use self::draft::Action;
use crate::device::{Context, Device, ErrorHandler};
use crate::engine::{Body, Command, ErrorSink, Patience, Request, StreamHandle, Work};
use crate::error::{Error, Result, ensure, error, panic_text};
use crate::graph::{Graph, Recorded, WeakGraph};
use crate::handle::shared_handle;
use crate::log;
use crate::schedule::{NodeId, Placement, QueueOrder};
use crate::sync::{lock, unique_id};

/// Submits commands to one device.
///
/// Commands run as soon as their accessors and events allow, without a flush, and also after the
/// queue is dropped. A clone names the same queue.
#[derive(Clone)]
pub struct Queue(Arc<Inner>);

struct Inner {
    id: u64,
    options: QueueBuilder,
    context: Context,
    stream: Arc<StreamHandle>,
    errors: Arc<ErrorSink>,
    state: Mutex<State>,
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
        let state = State {
            order: QueueOrder::new(self.in_order),
            graph: WeakGraph::default(),
        };
        Ok(Queue(Arc::new(Inner {
            id: unique_id(),
            context,
            stream: device.stream()?,
            errors: Arc::default(),
            state: Mutex::new(state),
            options: self,
        })))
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
        let work = group.draft.build(&self.0.stream)?;
        self.device().warn_of_loop_cap(group.draft.kernel());
        for usm in work.uses().filter_map(|(resource, ..)| resource.usm) {
            ensure!(
                usm.context == self.0.context.id(),
                Invalid,
                "an allocation belongs to another context than the queue"
            );
        }
        // Dropping a graph can run user code, so these outlive the lock.
        let joined = Recorded::among(&group.after)?;
        let current;
        let mut state = lock(&self.0.state);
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

        let mut request = Request {
            orders: smallvec![(&mut state.order, group.draft.placement)],
            sink: Some(self.0.errors.clone()),
            is_timed: self.is_profiling(),
            ..Request::default()
        };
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
            (_, work) => (self.0.stream.engine.submit(work, request)?, None),
        };
        drop(state);
        Ok(Event(Source::Submitted(submitted.settle(), steps)))
    }

    /// Makes `graph` the one that it records into, if `begin` succeeds and there is no other.
    pub(crate) fn start_recording(
        &self,
        graph: &Graph,
        begin: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        self.0.stream.engine.check_not_inherited()?;
        let current;
        let mut state = lock(&self.0.state);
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
        let graph = self.with_state(|state| state.graph.upgrade());
        graph
            .ok()
            .flatten()
            .is_some_and(|graph| graph.is_recorded_by(self))
    }

    fn with_state<T>(&self, read: impl FnOnce(&State) -> T) -> Result<T> {
        self.0.stream.engine.check_not_inherited()?;
        Ok(read(&lock(&self.0.state)))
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
        let open = self.with_state(|state| state.order.open().to_vec())?;
        self.0.stream.engine.wait(&open, Patience::Forever)?;
        self.throw_asynchronous()
    }

    /// Whether every submitted command has ended. Never blocks.
    pub fn is_empty(&self) -> bool {
        let open = self.with_state(|state| state.order.open().to_vec());
        open.map_or(true, |open| self.0.stream.engine.all_finished(&open))
    }

    /// Delivers the errors of the commands that have failed since the last delivery: to the queue's
    /// handler, else to the context's, else as the result, with [`Error::others`] if there are several.
    ///
    /// Up to 1024 are kept between deliveries. One more error then says how many were not.
    pub fn throw_asynchronous(&self) -> Result<()> {
        self.0.stream.engine.check_not_inherited()?;
        let mut errors = self.0.errors.take().into_iter();
        if let Some(handler) = self.0.handler() {
            errors.by_ref().for_each(&**handler);
        }
        errors
            .next()
            .map_or(Ok(()), |first| Err(first.with_others(errors.collect())))
    }
}

impl Inner {
    fn handler(&self) -> Option<&ErrorHandler> {
        self.options.handler.as_ref().or(self.context.handler())
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        if self.stream.engine.check_not_inherited().is_err() {
            // The parent delivers its own errors.
            return std::mem::forget(self.errors.clone());
        }
        let Some(handler) = self.handler().cloned() else {
            return self.errors.log();
        };
        let (engine, errors) = (self.stream.engine, self.errors.clone());
        let order = &mut lock(&self.state).order;
        // Asked first, so that no error falls between the delivery and the answer.
        let is_idle = engine.all_finished(order.open());
        deliver_last(&errors, &handler);
        if is_idle {
            return;
        }
        // The errors still to come are delivered by a host task behind all other commands.
        let mut farewell = Command::empty(self.stream.clone());
        farewell.body = Body::Host {
            run: Arc::new(move |_, _| {
                deliver_last(&errors, &handler);
                Ok(())
            }),
            is_preview: false,
        };
        let request = Request {
            orders: smallvec![(order, Placement::Barrier)],
            ..Request::default()
        };
        if let Ok(submitted) = engine.submit(Work::Command(Arc::new(farewell)), request) {
            submitted.settle();
        }
    }
}

/// Delivers where there is no caller for a panic of `handler` to reach.
fn deliver_last(errors: &ErrorSink, handler: &ErrorHandler) {
    for error in errors.take() {
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| handler(error.clone()))) {
            let text = panic_text(&*panic);
            log::warn(format_args!(
                "an error handler panicked ({text}) on: {error}"
            ));
        }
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
