//! Recording: submissions to a queue become nodes.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::{Graph, WeakGraph, admit};
use crate::engine::Work;
use crate::error::{Error, Result, ensure, error};
use crate::queue::{CommandGroup, Event, Queue, Source, WeakQueue};
use crate::schedule::QueueOrder;
use crate::sync::unique_id;

/// The queues that record into a graph.
#[derive(Default)]
pub(super) struct Recording {
    /// Each with the number of its [`Begun`], unless it joined by an event.
    queues: FxHashMap<u64, Option<u64>>,
    /// Kept when a queue stops, so that what it records later follows on.
    orders: FxHashMap<u64, QueueOrder<u32>>,
    /// How many recordings have ended.
    pub ended: u64,
    pub has_warned_of_preview: bool,
}

/// The recording that an event came from.
#[derive(Clone)]
pub(crate) struct Recorded {
    graph: WeakGraph,
    number: u64,
}

fn recording_is_over() -> Error {
    error!(
        Invalid,
        "the event is from a recording that has ended; depend on a replay instead"
    )
}

impl Recording {
    pub fn is_on(&self) -> bool {
        !self.queues.is_empty()
    }

    pub fn check_is_current(&self, recorded: &Recorded) -> Result<()> {
        if recorded.number == self.ended {
            Ok(())
        } else {
            Err(recording_is_over())
        }
    }

    fn end(&mut self, is_ending: impl Fn(u64) -> bool) {
        let was_on = self.is_on();
        self.queues.retain(|&queue, _| !is_ending(queue));
        if was_on && !self.is_on() {
            self.ended += 1;
            self.has_warned_of_preview = false;
        }
    }
}

impl Recorded {
    /// The graph whose recording a queue joins by depending on `events`.
    pub fn among(events: &[Event]) -> Result<Option<Graph>> {
        let recorded = events.iter().find_map(|event| match &event.0 {
            Source::Node(_, recorded) => recorded.as_ref(),
            _ => None,
        });
        recorded
            .map(|recorded| recorded.graph.upgrade().ok_or_else(recording_is_over))
            .transpose()
    }
}

/// One call of [`Graph::begin_recording`].
struct Begun {
    number: u64,
    graph: WeakGraph,
    queue: WeakQueue,
}

impl Begun {
    /// Its queue, unless that has stopped since. Another thread may have started it again.
    fn queue(&self) -> Option<Queue> {
        let (graph, queue) = (self.graph.upgrade()?, self.queue.upgrade()?);
        let number = *graph.state().ok()?.recording.queues.get(&queue.id())?;
        (number == Some(self.number)).then_some(queue)
    }
}

thread_local! {
    /// The recordings that this thread began. Some may have ended since.
    static BEGUN: RefCell<Vec<Begun>> = const { RefCell::new(Vec::new()) };
}

/// The queues that record since this thread began it, oldest first. Forgets the others.
pub(crate) fn begun_queues() -> Vec<Queue> {
    // Looking at one can drop it and so run user code, which must not find the list borrowed.
    let mut begun = BEGUN.try_with(RefCell::take).unwrap_or_default();
    let mut queues = Vec::new();
    begun.retain(|begun| begun.queue().map(|queue| queues.push(queue)).is_some());
    if !begun.is_empty() {
        BEGUN.with_borrow_mut(|later| later.splice(..0, begun).for_each(drop));
    }
    queues
}

/// Which of `begun` records this thread's tensor operations on the device of `home`, if any.
pub(crate) fn recording_queue<'a>(begun: &'a [Queue], home: &Queue) -> Option<&'a Queue> {
    let on_device = || begun.iter().rfind(|queue| queue.device() == home.device());
    begun.iter().find(|&queue| queue == home).or_else(on_device)
}

pub(crate) fn is_any_recording_begun() -> bool {
    !begun_queues().is_empty()
}

impl Graph {
    /// Turns what is submitted to `queue` into nodes, until the recording ends or the graph is
    /// dropped. The tensor operations of this thread on the graph's device are recorded too.
    ///
    /// A queue that is given a recorded event as a dependency joins the recording.
    pub fn begin_recording(&self, queue: &Queue) -> Result<()> {
        let number = unique_id();
        queue.start_recording(self, || {
            self.check_device(queue)?;
            let queues = &mut self.state()?.recording.queues;
            queues.insert(queue.id(), Some(number));
            Ok(())
        })?;
        // This keeps the list as short as the recordings that are on.
        begun_queues();
        let begun = Begun {
            number,
            graph: self.downgrade(),
            queue: queue.downgrade(),
        };
        let _ = BEGUN.try_with(|all| all.borrow_mut().push(begun));
        Ok(())
    }

    /// Ends the recording on every queue.
    pub fn end_recording(&self) {
        if let Ok(mut state) = self.state() {
            state.recording.end(|_| true);
        }
    }

    /// Ends the recording on `queue` alone.
    pub fn end_recording_on(&self, queue: &Queue) {
        if let Ok(mut state) = self.state() {
            state.recording.end(|id| id == queue.id());
        }
    }

    fn check_device(&self, queue: &Queue) -> Result<()> {
        let (ours, theirs) = (self.device(), queue.device());
        ensure!(
            ours == theirs,
            Invalid,
            "the graph is for {ours}, and the queue for another device: {theirs}"
        );
        Ok(())
    }

    pub(crate) fn is_recorded_by(&self, queue: &Queue) -> bool {
        self.state()
            .is_ok_and(|state| state.recording.queues.contains_key(&queue.id()))
    }

    /// Adds a submission to `queue` as a node. `None` if its recording has just ended.
    pub(crate) fn record(
        &self,
        queue: &Queue,
        group: &CommandGroup,
        work: &Work,
        joins: bool,
    ) -> Result<Option<Event>> {
        self.check_device(queue)?;
        let state = &mut *self.state()?;
        let named = self.named_by(state, group)?;
        if !joins && !state.recording.queues.contains_key(&queue.id()) {
            return Ok(None);
        }
        let index = state.nodes.next_index()?;
        state.recording.queues.entry(queue.id()).or_default();
        let order = (state.recording.orders.entry(queue.id()))
            .or_insert_with(|| QueueOrder::new(queue.is_in_order()));
        let implied = admit(order, index, group);
        let node = self.push(state, &group.draft, work, named, implied)?;
        let recorded = Recorded {
            graph: self.downgrade(),
            number: state.recording.ended,
        };
        Ok(Some(Event(Source::Node(node, Some(recorded)))))
    }
}
