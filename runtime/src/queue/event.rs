//! Events: the state of a submitted command.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use crate::engine::{Outcome, Patience, Signal, Ticket};
use crate::error::{Result, ensure, error};
use crate::graph::{Node, NodeSteps, Recorded};
use crate::handle::shared_handle;
use crate::process::Process;

/// How far a command has come. It only moves forward.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Status {
    /// Waiting for its dependencies or for the device. A recorded command stays here.
    Submitted,
    /// Given to the device, or running on the host.
    Running,
    /// Ended well.
    Complete,
    /// Ended with the error that [`Event::wait`] returns.
    Failed,
}

/// The times of a command, in nanoseconds on one clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Profile {
    /// When it was submitted.
    pub submit: u64,
    /// When it started.
    pub start: u64,
    /// When it ended.
    pub end: u64,
}

/// The state of one command. Dropping it cancels nothing; the default one is complete.
///
/// It can be awaited on any executor.
///
/// ```
/// # let queue = wycl::Queue::new(&wycl::Device::select_default()?)?;
/// let data = wycl::Buffer::<u8>::new(4)?;
/// let event = queue.fill(data.write(), 1)?;
/// event.wait()?;
/// assert_eq!(event.status(), wycl::Status::Complete);
/// # Ok::<(), wycl::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Event(pub(crate) Source);

#[derive(Clone, Default)]
pub(crate) enum Source {
    #[default]
    Nothing,
    /// With the steps of each node, if it is a replay that times them.
    Submitted(Ticket, Option<Arc<NodeSteps>>),
    /// A node, and the recording that made it unless it was named directly.
    Node(Node, Option<Recorded>),
}

impl Event {
    /// The command, or `None` for the default event.
    fn ticket(&self) -> Result<Option<&Ticket>> {
        match &self.0 {
            Source::Nothing => Ok(None),
            Source::Submitted(ticket, _) => Ok(Some(ticket)),
            Source::Node(..) => Err(error!(
                Invalid,
                "the event stands for a recorded node, which does not run; wait for a replay of its graph"
            )),
        }
    }

    /// Never blocks.
    pub fn status(&self) -> Status {
        match &self.0 {
            Source::Nothing => Status::Complete,
            Source::Node(..) => Status::Submitted,
            Source::Submitted(
                Ticket {
                    engine, outcome, ..
                },
                _,
            ) => {
                if !outcome.is_done() {
                    engine.nudge();
                }
                match (outcome.is_done(), outcome.result()) {
                    (true, Ok(())) => Status::Complete,
                    (true, Err(_)) => Status::Failed,
                    // In a forked child nothing will ever run it.
                    _ if engine.check_not_inherited().is_err() => Status::Failed,
                    _ if outcome.has_started() => Status::Running,
                    _ => Status::Submitted,
                }
            }
        }
    }

    /// Blocks until the command has ended, and returns its outcome.
    ///
    /// # Errors
    /// `WouldDeadlock` at once if the command depends on a host accessor of this thread.
    pub fn wait(&self) -> Result<()> {
        self.wait_within(Patience::Forever)
    }

    /// As [`Event::wait`], but `Timeout` if the command has not ended in time.
    pub fn wait_timeout(&self, timeout: Duration) -> Result<()> {
        self.wait_within(Patience::of(timeout))
    }

    fn wait_within(&self, patience: Patience) -> Result<()> {
        let Some(ticket) = self.ticket()? else {
            return Ok(());
        };
        ticket.wait(patience)?;
        ticket.outcome.result()
    }

    /// Blocks until all have ended, and returns the first failure among them.
    pub fn wait_all<'a>(events: impl IntoIterator<Item = &'a Self>) -> Result<()> {
        let tickets = events
            .into_iter()
            .filter_map(|event| event.ticket().transpose());
        let tickets = tickets.collect::<Result<Vec<_>>>()?;
        tickets
            .iter()
            .try_for_each(|ticket| ticket.engine.check_not_inherited())?;
        let nodes: Vec<_> = tickets.iter().map(|ticket| ticket.node).collect();
        Process::current().engine.wait(&nodes, Patience::Forever)?;
        tickets
            .iter()
            .try_for_each(|ticket| ticket.outcome.result())
    }

    /// The unfinished commands that this one follows directly, by accessors, events or its queue.
    pub fn wait_list(&self) -> Vec<Self> {
        match &self.0 {
            Source::Submitted(ticket, _) if ticket.engine.check_not_inherited().is_ok() => ticket
                .engine
                .predecessors(ticket)
                .into_iter()
                .map(Self::of)
                .collect(),
            _ => Vec::new(),
        }
    }

    /// The graph node, if the command was recorded.
    pub fn node(&self) -> Option<Node> {
        match self.0 {
            Source::Node(node, _) => Some(node),
            _ => None,
        }
    }

    /// Blocks until the times are known. `Invalid` unless the queue or the graph has profiling on.
    pub fn profile(&self) -> Result<Profile> {
        let ticket = self.ticket()?.filter(|ticket| ticket.outcome.has_profile());
        let ticket = ticket
            .ok_or_else(|| error!(Invalid, "the event is not from a queue with profiling on"))?;
        self.wait()?;
        profile(&ticket.outcome, &ticket.outcome)
    }

    /// Blocks until the times of `node` in this replay are known. `Invalid` unless the graph was
    /// finalized with profiling on.
    pub fn node_profile(&self, node: Node) -> Result<Profile> {
        let Source::Submitted(ticket, Some(steps)) = &self.0 else {
            return Err(error!(
                Invalid,
                "the event is not a replay of a graph with profiling on"
            ));
        };
        let [first, last] = steps.of(node)?.map(|step| ticket.outcome.steps().get(step));
        self.wait()?;
        ensure!(
            first.is_some() && last.is_some(),
            Runtime,
            "the replay did not time {node:?}"
        );
        profile(first.expect("checked above"), last.expect("checked above"))
    }

    pub(crate) fn of(ticket: Ticket) -> Self {
        Self(Source::Submitted(ticket, None))
    }

    fn identity(&self) -> (Option<*const Outcome>, Option<Node>) {
        let ticket = self.ticket().ok().flatten();
        (
            ticket.map(|ticket| Arc::as_ptr(&ticket.outcome)),
            self.node(),
        )
    }
}

fn profile(first: &Outcome, last: &Outcome) -> Result<Profile> {
    let times = first.times().zip(last.times());
    let ([submit, start, _], [.., end]) =
        times.ok_or_else(|| error!(Runtime, "the device reported no times"))?;
    Ok(Profile { submit, start, end })
}

impl IntoFuture for Event {
    type Output = Result<()>;
    type IntoFuture = Pin<Box<dyn Future<Output = Result<()>> + Send>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            let Some(ticket) = self.ticket()? else {
                return Ok(());
            };
            ticket.clone().ended().await?;
            ticket.outcome.result()
        })
    }
}

impl From<&Event> for Event {
    fn from(event: &Self) -> Self {
        event.clone()
    }
}

impl From<Node> for Event {
    fn from(node: Node) -> Self {
        Self(Source::Node(node, None))
    }
}

impl PartialEq for Event {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Event {}

impl Hash for Event {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.node() {
            Some(node) => write!(f, "Event({node:?})"),
            None => write!(f, "Event({:?})", self.status()),
        }
    }
}

/// An event that the host ends. Commands that depend on it are held until then.
///
/// Dropping its last clone before that fails it with `Cancelled`.
#[derive(Clone)]
pub struct UserEvent(Arc<Pending>);

struct Pending(Signal);

shared_handle!(UserEvent);

impl UserEvent {
    /// An event that has not ended.
    pub fn new() -> Self {
        Self(Arc::new(Pending(Signal::new(&Process::current().engine))))
    }

    /// The event, to wait for or depend on.
    pub fn event(&self) -> Event {
        Event::of(self.0.0.ticket.clone())
    }

    /// Completes it, unless it has ended.
    pub fn signal(&self) {
        self.0.0.end(Ok(()));
    }

    /// Fails it with `Cancelled` and `reason`, unless it has ended.
    pub fn fail(&self, reason: &str) {
        self.0
            .0
            .end(Err(error!(Cancelled, "a user event was failed: {reason}")));
    }
}

impl Default for UserEvent {
    fn default() -> Self {
        Self::new()
    }
}

impl From<&UserEvent> for Event {
    fn from(event: &UserEvent) -> Self {
        event.event()
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        if !self.0.ticket.outcome.is_done() {
            self.0.end(Err(error!(
                Cancelled,
                "a user event was dropped without a signal"
            )));
        }
    }
}

impl fmt::Debug for UserEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "UserEvent({:?})", self.event().status())
    }
}
