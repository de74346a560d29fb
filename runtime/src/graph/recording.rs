//! Recording: submissions to a queue become nodes.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::{Graph, WeakGraph};
use crate::device::Device;
use crate::engine::Work;
use crate::error::{Error, Result, ensure, error};
use crate::queue::{CommandGroup, Event, Queue, Source, WeakQueue};
use crate::schedule::QueueOrder;

/// The queues that record into a graph.
#[derive(Default)]
pub(super) struct Recording {
    queues: FxHashMap<u64, QueueOrder<u32>>,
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

thread_local! {
    /// The queues on which this thread began a recording. Some may have ended since.
    static BEGUN: RefCell<Vec<WeakQueue>> = const { RefCell::new(Vec::new()) };
}

/// The queue that records this thread's tensor operations on the device of `home`, if any.
pub(crate) fn recording_queue(home: &Queue) -> Option<Queue> {
    let mut begun = BEGUN
        .try_with(RefCell::take)
        .ok()
        .filter(|begun| !begun.is_empty())?;
    let queues: Vec<_> = begun
        .iter()
        .filter_map(WeakQueue::upgrade)
        .filter(Queue::is_recording)
        .collect();
    begun = queues.iter().map(Queue::downgrade).collect();
    BEGUN.with_borrow_mut(|later| later.splice(..0, begun).for_each(drop));
    let on_device = |device: &Device| queues.iter().rfind(|queue| queue.device() == device);
    queues
        .iter()
        .find(|&queue| queue == home)
        .or_else(|| on_device(home.device()))
        .cloned()
}

impl Graph {
    /// Turns what is submitted to `queue` into nodes, until the recording ends or the graph is
    /// dropped. The tensor operations of this thread on the graph's device are recorded too.
    ///
    /// A queue that is given a recorded event as a dependency joins the recording.
    pub fn begin_recording(&self, queue: &Queue) -> Result<()> {
        queue.start_recording(self, || {
            self.check_device(queue)?;
            self.state()?
                .recording
                .queues
                .insert(queue.id(), QueueOrder::new(queue.is_in_order()));
            Ok(())
        })?;
        let _ = BEGUN.try_with(|begun| {
            let mut begun = begun.borrow_mut();
            begun.retain(|other| other.is_alive_and_not(queue));
            begun.push(queue.downgrade());
        });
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
        let order = state
            .recording
            .queues
            .entry(queue.id())
            .or_insert_with(|| QueueOrder::new(queue.is_in_order()));
        let mut implied = Vec::new();
        order.admit(
            index,
            group.draft.placement,
            |_| true,
            |earlier| implied.push(earlier),
        );
        let node = self.push(state, &group.draft, work, named, implied)?;
        let recorded = Recorded {
            graph: self.downgrade(),
            number: state.recording.ended,
        };
        Ok(Some(Event(Source::Node(node, Some(recorded)))))
    }
}
