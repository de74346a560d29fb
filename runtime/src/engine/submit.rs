//! Entering commands into the schedule.

use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::execute::{Job, Task};
use super::outcome::Parts;
use super::stream::Turn;
use super::{
    Command, Content, Effects, Engine, Entry, ErrorSink, Outcome, Resource, Sequence, State, Ticket,
};
use crate::error::{Result, error};
use crate::region::Footprint;
use crate::schedule::{Lane, NodeId, Placement, QueueOrder, Role};
use crate::sync::lock;

/// Host data that waits to be uploaded weighs on a stream as one command per this many bytes.
const BYTES_PER_WEIGHT: u64 = 128 << 10;

/// The longest replay that a submitter starts by itself.
const QUICK_STEPS: usize = 8;

pub(super) type Edges = SmallVec<[NodeId; 2]>;

#[derive(Clone)]
pub(crate) enum Work {
    Command(Arc<Command>),
    Sequence(Arc<Sequence>),
}

impl Work {
    pub fn uses(&self) -> impl Iterator<Item = (&Arc<Resource>, &Footprint, Role)> {
        let (command, union) = match self {
            Self::Command(command) => (Some(command), &[][..]),
            Self::Sequence(sequence) => (None, &sequence.uses[..]),
        };
        let union = union
            .iter()
            .map(|used| (&used.resource, &used.footprint, used.role));
        command
            .into_iter()
            .flat_map(|command| command.uses())
            .chain(union)
    }

    /// Whether handing it to another thread would take longer than starting it.
    fn is_quick(&self) -> bool {
        match self {
            Self::Command(command) => command.is_quick(),
            Self::Sequence(sequence) => {
                let steps = &sequence.steps;
                !sequence.is_expanded
                    && steps.len() <= QUICK_STEPS
                    && steps.iter().all(|step| step.command.is_quick())
            }
        }
    }

    pub fn uses_same_bytes_as(&self, other: &Self) -> bool {
        let key = |(resource, footprint, role): (&Arc<Resource>, &Footprint, Role)| {
            (resource.id, *footprint, role)
        };
        self.uses().map(key).eq(other.uses().map(key))
    }
}

/// How some work is to be submitted.
#[derive(Default)]
pub(crate) struct Request<'a> {
    /// Commands that it follows, and whose failure it shares.
    pub after: SmallVec<[Ticket; 1]>,
    pub orders: SmallVec<[(&'a mut QueueOrder<NodeId>, Placement); 2]>,
    pub sink: Option<Arc<ErrorSink>>,
    pub is_timed: bool,
}

/// A submitted command. The submitter releases its own locks and then calls [`Self::settle`].
#[must_use]
pub(crate) struct Submitted {
    ticket: Ticket,
    duty: Duty,
}

enum Duty {
    None,
    Run(Turn),
    /// The stream has too much to do.
    Yield(u64),
}

impl Submitted {
    pub fn settle(self) -> Ticket {
        match self.duty {
            Duty::None => {}
            Duty::Run(turn) => self.ticket.engine.drive(turn),
            Duty::Yield(stream) => self.ticket.engine.wait_for_room(stream, self.ticket.node),
        }
        self.ticket
    }
}

impl Engine {
    pub fn submit(&'static self, work: Work, mut request: Request<'_>) -> Result<Submitted> {
        self.check_not_inherited()?;
        request
            .after
            .iter()
            .try_for_each(|ticket| ticket.engine.check_not_inherited())?;
        let fresh_bytes: u64 = work
            .uses()
            .map(|(resource, ..)| resource.take_fresh_bytes())
            .sum();
        let named = request
            .after
            .iter()
            .map(|ticket| ticket.outcome.clone())
            .collect();
        let mut edges: Edges = request.after.iter().map(|ticket| ticket.node).collect();

        Ok(self.change(|state, effects| {
            state.end_quiet();
            let (first, last, outcome) = match &work {
                Work::Sequence(sequence) if sequence.is_expanded => {
                    state.expand(sequence, named, &mut request)
                }
                whole => {
                    let (lane, task) = match whole.clone() {
                        Work::Command(command) => (command.lane(), Task::Command(command)),
                        Work::Sequence(steps) => {
                            (Lane::Stream(steps.stream.id), Task::Sequence(steps))
                        }
                    };
                    let outcome = Outcome::new(request.sink.take(), request.is_timed, None);
                    let id = state.reserve_job(lane, Job { task, named }, &outcome);
                    (id, id, outcome)
                }
            };
            for (resource, footprint, role) in work.uses() {
                state.track(last, resource, footprint, role, &mut edges);
            }
            for (order, placement) in &mut request.orders {
                order.admit(
                    last,
                    *placement,
                    |id| state.schedule.is_live(id),
                    |id| edges.push(id),
                );
            }
            state
                .schedule
                .work_mut(first)
                .expect("reserved above")
                .weight += fresh_bytes / BYTES_PER_WEIGHT;
            state.schedule.arm(first, edges);
            state.issue_ready(effects, false);
            let duty = state.duty_of_submitter(last, &work, effects);
            let ticket = Ticket {
                engine: self,
                node: last,
                outcome,
            };
            Submitted { ticket, duty }
        }))
    }

    /// Cancels an expanded sequence that has not started. It must write nothing that others see.
    pub fn withdraw(&'static self, ticket: &Ticket) {
        let Some(entry) = ticket.outcome.entry_node() else {
            return;
        };
        if self.check_not_inherited().is_ok() {
            self.change(|state, effects| {
                let outcome = state.schedule.work(entry)?.outcome.as_ref()?;
                if state.schedule.is_issued(entry) {
                    return None;
                }
                outcome.fail(&error!(Cancelled, "the work was withdrawn"));
                state.finish(entry, effects)
            });
        }
    }
}

impl State {
    pub(super) fn reserve_job(&mut self, lane: Lane, job: Job, outcome: &Arc<Outcome>) -> NodeId {
        self.schedule.reserve(
            lane,
            Entry::new(Content::Job(Some(job)), Some(outcome.clone())),
        )
    }

    pub(super) fn track(
        &self,
        id: NodeId,
        resource: &Resource,
        footprint: &Footprint,
        role: Role,
        edges: &mut Edges,
    ) {
        let is_live = |id| self.schedule.is_live(id);
        lock(&resource.tracker).record(id, footprint, role, is_live, |earlier, hazard| {
            if self.dropped_hazard != Some(hazard) {
                edges.push(earlier);
            }
        });
    }

    /// Enters each step between an entry, which is left to be armed, and an exit.
    fn expand(
        &mut self,
        sequence: &Sequence,
        named: SmallVec<[Arc<Outcome>; 1]>,
        request: &mut Request<'_>,
    ) -> (NodeId, NodeId, Arc<Outcome>) {
        let lane = Lane::Stream(sequence.stream.id);
        let is_timed = request.is_timed || sequence.times_steps;
        let join = |parts, named| {
            let task = Task::Join {
                parts,
                _keeps_open: sequence.stream.clone(),
            };
            Job { task, named }
        };
        let entry = Outcome::new(None, is_timed, None);
        let entry_node = self.reserve_job(lane, join(Vec::new(), named), &entry);

        let mut nodes = Vec::with_capacity(sequence.steps.len());
        let mut outcomes: Vec<Arc<Outcome>> = Vec::with_capacity(sequence.steps.len());
        for step in &sequence.steps {
            let named = step.named.iter().map(|&index| &outcomes[index as usize]);
            let job = Job {
                task: Task::Command(step.command.clone()),
                named: named.chain([&entry]).cloned().collect(),
            };
            let outcome = Outcome::new(None, sequence.times_steps, None);
            let id = self.reserve_job(step.command.lane(), job, &outcome);
            let mut edges: Edges = smallvec![entry_node];
            edges.extend(step.after.iter().map(|&index| nodes[index as usize]));
            self.schedule.arm(id, edges);
            nodes.push(id);
            outcomes.push(outcome);
        }

        let steps = if sequence.times_steps {
            outcomes.clone()
        } else {
            Vec::new()
        };
        let job = join(outcomes, smallvec![entry.clone()]);
        let exit = Outcome::new(
            request.sink.take(),
            is_timed,
            Some(Parts {
                entry_node,
                entry,
                steps,
            }),
        );
        let exit_node = self.reserve_job(lane, job, &exit);
        nodes.push(entry_node);
        self.schedule.arm(exit_node, nodes.into());
        (entry_node, exit_node, exit)
    }

    fn duty_of_submitter(&mut self, id: NodeId, work: &Work, effects: &mut Effects) -> Duty {
        let Some(Lane::Stream(stream_id)) = self
            .schedule
            .lane(id)
            .filter(|_| self.schedule.is_issued(id))
        else {
            return Duty::None;
        };
        let stream = self
            .stream(stream_id)
            .expect("a command keeps its stream open");
        effects.spent.extend(stream.spent.pop());
        if stream.is_overloaded() {
            Duty::Yield(stream_id)
        } else if stream.waits_for(id) && work.is_quick() {
            self.take_quiet_turn(stream_id, id)
                .map_or(Duty::None, Duty::Run)
        } else {
            Duty::None
        }
    }
}
