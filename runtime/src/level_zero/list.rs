//! Command lists: a graph, or for an immediate list a queue.

use std::fmt;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use smallvec::smallvec;

use super::event::Wait;
use super::{Fence, Kernel, PoolEvent};
use crate::engine::Request;
use crate::error::{Result, ensure, error};
use crate::queue::Source;
use crate::queue::draft::Action;
use crate::schedule::{Placement, QueueOrder};
use crate::{
    Aspect, Buffer, CommandGroup, CommandKind, Device, Dims, Event, Executable, FinalizeOptions,
    Graph, Node, Queue,
};

/// When an append to an immediate list returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Mode {
    /// Once the command is submitted.
    Asynchronous,
    /// Once the command has ended, with its outcome.
    Synchronous,
}

/// Commands that are appended, closed, and then [executed](execute) any number of times; or, in an
/// immediate list, submitted as they are appended.
///
/// Commands on allocations are ordered only by barriers, events and the in-order flag. Commands on
/// buffers are ordered by their accessors too. Executions outlive a reset and a drop.
pub struct CommandList(Target);

enum Target {
    Graph(Box<Deferred>),
    Queue(Queue, Mode),
}

struct Deferred {
    graph: Graph,
    in_order: bool,
    order: QueueOrder<u32>,
    /// Present once it is closed.
    executable: Option<Executable>,
    /// The waits that follow no other node.
    first_waits: Vec<Arc<Wait>>,
    signals: FxHashSet<PoolEvent>,
    timed: Vec<(PoolEvent, Node)>,
}

impl Deferred {
    fn new(device: &Device, in_order: bool) -> Result<Self> {
        Ok(Self {
            graph: Graph::new(device)?,
            in_order,
            order: QueueOrder::new(in_order),
            executable: None,
            first_waits: Vec::new(),
            signals: FxHashSet::default(),
            timed: Vec::new(),
        })
    }

    fn submit(&self, queue: &Queue, executable: &Executable) -> Result<Event> {
        self.timed.iter().for_each(|(event, _)| event.announce());
        let execution = queue.replay(executable);
        for (event, node) in &self.timed {
            event.time(execution.as_ref().ok(), Some(*node));
        }
        let execution = execution?;
        for wait in &self.first_waits {
            wait.note_submission(&execution);
        }
        for signal in &self.signals {
            signal.note_signaller(&execution);
        }
        Ok(execution)
    }
}

/// A host command that a preview leaves out, since a preview changes and awaits nothing outside.
fn on_host(
    name: String,
    placement: Placement,
    run: impl Fn() -> Result<()> + Send + Sync + 'static,
) -> Result<CommandGroup> {
    CommandGroup::collect(|group| {
        group.set_name(name);
        group.draft.placement = placement;
        let run = Arc::new(move |_: &_, is_preview| if is_preview { Ok(()) } else { run() });
        group.set(CommandKind::HostTask, Action::Host(run))
    })
}

fn changing(
    event: &PoolEvent,
    verb: &str,
    change: fn(&PoolEvent),
    placement: Placement,
) -> Result<CommandGroup> {
    let event = event.clone();
    on_host(format!("{verb} {event:?}"), placement, move || {
        change(&event);
        Ok(())
    })
}

impl CommandList {
    /// An open, empty list for `device`. With `in_order`, each command follows the one before it.
    pub fn new(device: &Device, in_order: bool) -> Result<Self> {
        Ok(Self(Target::Graph(Box::new(Deferred::new(
            device, in_order,
        )?))))
    }

    /// A list that submits to `queue`, and so has its order and profiling. While the queue records,
    /// the commands become nodes, waits for pool events included.
    pub fn immediate(queue: &Queue, mode: Mode) -> Self {
        Self(Target::Queue(queue.clone(), mode))
    }

    /// Appends the command of `group`, such as a copy or a fill. It starts after all of `waits`
    /// are signalled, and `signal` is signalled when it has ended, well or not.
    pub fn append(
        &mut self,
        signal: Option<&PoolEvent>,
        waits: &[&PoolEvent],
        group: impl FnOnce(&mut CommandGroup) -> Result<()>,
    ) -> Result<()> {
        self.check_takes(signal)?;
        let mut group = CommandGroup::collect(group)?;
        let wait = (!waits.is_empty()).then(|| Wait::new(waits));
        if let Some(wait) = &wait {
            group.depends_on(self.push_wait(wait, Placement::Free)?);
        }
        let command =
            (self.push(&group)).inspect_err(|_| wait.iter().for_each(|w| w.withdraw()))?;
        let signalled = signal.map(|signal| self.push_signal(signal, &command));
        self.finish(&[command, signalled.transpose()?.unwrap_or_default()])
    }

    /// Appends a launch of `groups` work-groups, with the arguments and the group size that
    /// `kernel` has now. The events are as for [`CommandList::append`].
    pub fn append_launch(
        &mut self,
        kernel: &Kernel,
        groups: impl Into<Dims>,
        signal: Option<&PoolEvent>,
        waits: &[&PoolEvent],
    ) -> Result<()> {
        self.append(signal, waits, |group| kernel.launch(group, groups.into()))
    }

    /// Makes all later commands follow all earlier ones.
    pub fn append_barrier(&mut self) -> Result<()> {
        self.append(None, &[], CommandGroup::barrier)
    }

    /// Appends a barrier that signals `event`.
    pub fn append_signal(&mut self, event: &PoolEvent) -> Result<()> {
        self.check_takes(None)?;
        let signal = changing(event, "signal", PoolEvent::signal, Placement::Barrier)?;
        let signal = self.push_signaller(event, &signal)?;
        self.finish(&[signal])
    }

    /// Appends a barrier that resets `event`.
    pub fn append_reset(&mut self, event: &PoolEvent) -> Result<()> {
        self.check_takes(None)?;
        let reset = self.push(&changing(
            event,
            "reset",
            PoolEvent::reset,
            Placement::Barrier,
        )?)?;
        self.finish(&[reset])
    }

    /// Holds all later commands until each of `events` is signalled.
    pub fn append_wait(&mut self, events: &[&PoolEvent]) -> Result<()> {
        self.check_takes(None)?;
        let wait = self.push_wait(&Wait::new(events), Placement::Gate)?;
        self.finish(&[wait])
    }

    /// Finalizes it. This does nothing to a closed or an immediate list.
    pub fn close(&mut self) -> Result<()> {
        if let Target::Graph(list) = &mut self.0
            && list.executable.is_none()
        {
            let options = FinalizeOptions::default().profiling(!list.timed.is_empty());
            list.executable = Some(list.graph.finalize_with(options)?);
        }
        Ok(())
    }

    /// Empties and reopens it. This does nothing to an immediate list.
    pub fn reset(&mut self) -> Result<()> {
        if let Target::Graph(list) = &mut self.0 {
            **list = Deferred::new(list.graph.device(), list.in_order)?;
        }
        Ok(())
    }

    fn check_takes(&self, signal: Option<&PoolEvent>) -> Result<()> {
        let is_timed = signal.is_some_and(PoolEvent::has_timestamps);
        match &self.0 {
            Target::Graph(list) => {
                let device = list.graph.device();
                ensure!(
                    list.executable.is_none(),
                    Invalid,
                    "the list is closed; reset it to append again"
                );
                ensure!(
                    !is_timed || device.has(Aspect::Profiling),
                    FeatureNotSupported,
                    "timestamp events need the aspect profiling, which {device} lacks"
                );
            }
            Target::Queue(queue, mode) => {
                ensure!(
                    !is_timed || queue.is_profiling() && !queue.is_recording(),
                    Invalid,
                    "a timestamp event needs a queue that has profiling on and is not recording"
                );
                ensure!(
                    *mode != Mode::Synchronous || !queue.is_recording(),
                    Invalid,
                    "a synchronous list cannot be used while its queue records"
                );
            }
        }
        Ok(())
    }

    fn push(&mut self, group: &CommandGroup) -> Result<Event> {
        match &mut self.0 {
            Target::Graph(list) => list.graph.add_in(&mut list.order, group).map(Event::from),
            Target::Queue(queue, _) => queue.enqueue(group, true),
        }
    }

    fn push_wait(&mut self, wait: &Arc<Wait>, placement: Placement) -> Result<Event> {
        let task = wait.clone();
        let name = "wait for pool events".into();
        let event = self.push(&on_host(name, placement, move || task.run())?)?;
        match (&mut self.0, event.node()) {
            (Target::Graph(list), Some(node)) if list.graph.predecessors(node)?.is_empty() => {
                list.first_waits.push(wait.clone());
            }
            _ => wait.note_submission(&event),
        }
        Ok(event)
    }

    fn push_signal(&mut self, signal: &PoolEvent, command: &Event) -> Result<Event> {
        match (&mut self.0, command.node()) {
            _ if !signal.has_timestamps() => {}
            (Target::Graph(list), Some(node)) => list.timed.push((signal.clone(), node)),
            _ => {
                signal.announce();
                signal.time(Some(command), None);
            }
        }
        // A signal that named the command would be skipped if that failed, and its waiters would
        // hang. So a relay names it, and the signal follows the relay by overwriting the same byte.
        let baton = Buffer::<u8>::new(1)?.write().no_init()?;
        let mut relay = on_host("relay".into(), Placement::Free, || Ok(()))?;
        relay.depends_on(command);
        relay.require(baton.clone());
        match (&self.0, &command.0) {
            // It goes past the queue, which would report the failure a second time.
            (Target::Queue(queue, _), Source::Submitted(ticket, _)) => {
                let request = Request {
                    after: smallvec![ticket.clone()],
                    ..Request::default()
                };
                let work = relay.draft.build(&queue.device().stream()?)?;
                ticket.engine.submit(work, request)?.settle();
            }
            _ => drop(self.push(&relay)?),
        }
        let mut group = changing(signal, "signal", PoolEvent::signal, Placement::Free)?;
        group.require(baton);
        self.push_signaller(signal, &group)
    }

    fn push_signaller(&mut self, signal: &PoolEvent, group: &CommandGroup) -> Result<Event> {
        let event = self.push(group)?;
        match &mut self.0 {
            Target::Graph(list) => list.signals.extend([signal.clone()]),
            Target::Queue(..) => signal.note_signaller(&event),
        }
        Ok(event)
    }

    fn finish(&self, appended: &[Event]) -> Result<()> {
        match self.0 {
            Target::Queue(_, Mode::Synchronous) => Event::wait_all(appended),
            _ => Ok(()),
        }
    }

    fn closed_for(&self, queue: &Queue) -> Result<(&Deferred, &Executable)> {
        let Target::Graph(list) = &self.0 else {
            return Err(error!(
                Invalid,
                "an immediate list submits as it is appended to, and cannot be executed"
            ));
        };
        let executable = (list.executable.as_ref())
            .ok_or_else(|| error!(Invalid, "the list is open; close it first"))?;
        let sequence = executable.sequence_for(&*queue.device().stream()?)?;
        ensure!(
            (sequence.uses.iter().filter_map(|used| used.resource.usm))
                .all(|usm| usm.context == queue.context().id()),
            Invalid,
            "the list uses an allocation of another context than the queue's"
        );
        Ok((list, executable))
    }
}

/// Submits a replay of each closed list to `queue`. `fence` is signalled once all have ended.
///
/// # Errors
/// `Invalid`, with nothing submitted, for an open or immediate list, a list of another device, and
/// a fence that belongs to another queue or has not been reset.
pub fn execute(queue: &Queue, lists: &[&CommandList], fence: Option<&Fence>) -> Result<()> {
    let lists = lists.iter().map(|list| list.closed_for(queue));
    let lists = lists.collect::<Result<Vec<_>>>()?;
    let submit = || {
        let submit = |(list, executable): (&Deferred, _)| list.submit(queue, executable);
        lists.into_iter().map(submit).collect()
    };
    match fence {
        Some(fence) => fence.attach(queue, submit),
        None => submit().map(drop),
    }
}

impl fmt::Debug for CommandList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Target::Graph(list) => write!(f, "CommandList({:?})", list.graph),
            Target::Queue(queue, mode) => write!(f, "CommandList({queue:?}, {mode:?})"),
        }
    }
}
