//! Running one command whose turn has come.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use smallvec::SmallVec;

use super::outcome::now;
use super::primitives::thread;
use super::{Body, Command, Engine, Outcome, Sequence, StreamHandle};
use crate::backend::{Allocations, Encoder};
use crate::error::{Result, error, panic_text};
use crate::schedule::NodeId;
use crate::sync::prefetch;
use crate::trace::Label;

pub(super) struct Job {
    pub task: Task,
    /// The commands whose failure it shares. Each has ended or been encoded before its turn.
    pub named: SmallVec<[Arc<Outcome>; 1]>,
}

pub(super) enum Task {
    Command(Arc<Command>),
    Sequence(Arc<Sequence>),
    /// Does nothing, and fails as the first failed one of `parts` did.
    Join {
        parts: Vec<Arc<Outcome>>,
        _keeps_open: Arc<StreamHandle>,
    },
    /// See [`StreamHandle::errand`]. It is told if the device is down.
    Errand {
        run: Cell<Option<Box<dyn FnOnce(Result<&mut dyn Encoder>) + Send>>>,
        _keeps_open: Arc<StreamHandle>,
    },
}

/// Runs `command` unless `allowed` is an error. If either fails, so do the bytes it should write.
fn attempt(command: &Command, allowed: Result<()>, run: impl FnOnce() -> Result<()>) -> Result<()> {
    let guarded = || {
        let _span = command.label.as_ref().map(Label::span);
        catch_unwind(AssertUnwindSafe(run))
            .unwrap_or_else(|panic| Err(error!(Runtime, "internal error: {}", panic_text(&*panic))))
    };
    allowed
        .and_then(|()| guarded())
        .inspect_err(|cause| command.fail(cause))
}

impl Job {
    /// Its name on the track of its device, if a timeline is written.
    pub fn device_label(&self) -> Option<Label> {
        let label = match &self.task {
            Task::Command(command) if !matches!(command.body, Body::Host { .. }) => {
                command.label.clone()
            }
            Task::Sequence(sequence) => sequence.stream.label("Graph", None),
            _ => None,
        };
        label.filter(Label::wants_device_times)
    }

    /// Lets its buffers serve the next command. Returns what is left of a command that no graph holds.
    pub fn release_buffers(self) -> Option<Arc<Command>> {
        let Task::Command(mut command) = self.task else {
            return None;
        };
        Arc::get_mut(&mut command)?.buffers.retain(|buffer| {
            // The count spares the others an atomic write.
            let last = (Arc::strong_count(buffer) == 1).then(|| Arc::get_mut(buffer));
            last.flatten().map(|last| last.memory.release()).is_some()
        });
        Some(command)
    }

    pub fn command(&self) -> Option<&Arc<Command>> {
        match &self.task {
            Task::Command(command) => Some(command),
            _ => None,
        }
    }

    /// Not the buffers of the job `before` it, which a submitter may be using over and over.
    pub fn prefetch_buffers(&self, before: &Self) {
        if let Some((command, before)) = self.command().zip(before.command()) {
            let is_new = |buffer: &&_| !before.buffers.iter().any(|old| Arc::ptr_eq(old, buffer));
            command.buffers.iter().filter(is_new).for_each(prefetch);
        }
    }

    fn check_named(&self) -> Result<()> {
        (self.named.iter().try_for_each(|earlier| earlier.result()))
            .map_err(|cause| cause.of_dependent())
    }

    /// `allowed` is an error if the job cannot be run for a reason of the stream's own.
    pub fn encode(&self, allowed: Result<()>, encoder: &mut dyn Encoder) -> Result<()> {
        let allowed = allowed.and_then(|()| self.check_named());
        match &self.task {
            Task::Command(command) => attempt(command, allowed, || encode(command, encoder)),
            Task::Sequence(sequence) => encode_sequence(sequence, allowed, encoder),
            Task::Join { parts, .. } => {
                allowed.and(parts.iter().try_for_each(|part| part.result()))
            }
            Task::Errand { run, .. } => {
                if let Some(run) = run.take() {
                    run(allowed.and(Ok(encoder)));
                }
                Ok(())
            }
        }
    }
}

fn encode(command: &Command, encoder: &mut dyn Encoder) -> Result<()> {
    let backend = &command.stream.backend;
    let mut residents = SmallVec::<[_; 3]>::new();
    let mut operands = Allocations::new();
    for access in &command.accesses {
        let memory = &command.buffers[access.buffer].memory;
        let (allocation, resident) =
            memory.on_device(&access.footprint, access.keep, backend, encoder)?;
        // Buffers are numbered in the order of their first access.
        if access.buffer == operands.len() {
            operands.push(allocation);
        }
        residents.push(resident);
    }
    if let Body::Device { op, .. } = &command.body {
        encoder.run(op, operands, &command.accesses)?;
    }
    for (access, resident) in command
        .accesses
        .iter()
        .zip(&residents)
        .filter(|(access, _)| access.writes)
    {
        command.buffers[access.buffer]
            .memory
            .written_on(&access.footprint, resident, backend);
    }
    Ok(())
}

fn encode_sequence(
    sequence: &Sequence,
    allowed: Result<()>,
    encoder: &mut dyn Encoder,
) -> Result<()> {
    let is_sound = |joined: &&Arc<Command>| {
        let kept = joined.accesses.iter().filter(|access| access.keep);
        sequence.stream.backend.runs_joined() && { kept }.all(|access| {
            joined.buffers[access.buffer]
                .memory
                .is_intact(&access.footprint)
        })
    };
    if let Some(joined) = sequence.joined.as_ref().filter(is_sound) {
        return attempt(joined, allowed, || encode(joined, encoder));
    }
    let mut failures = std::collections::BTreeMap::<u32, crate::Error>::new();
    for (index, step) in (0..).zip(&sequence.steps) {
        let failed = step.named.iter().find_map(|earlier| failures.get(earlier));
        let allowed = failed.map_or(allowed.clone(), |cause| Err(cause.of_dependent()));
        if let Err(error) = attempt(&step.command, allowed, || encode(&step.command, encoder)) {
            failures.insert(index, error);
        }
    }
    failures.into_values().next().map_or(allowed, Err)
}

fn run_host_task(command: &Command) -> Result<()> {
    let memories = || {
        command
            .accesses
            .iter()
            .map(|access| (&command.buffers[access.buffer].memory, access))
    };
    for (memory, access) in memories() {
        memory.on_host(&access.footprint, access.keep)?;
    }
    for (memory, access) in memories().filter(|(_, access)| access.writes) {
        memory.written_on_host(&access.footprint);
    }
    match &command.body {
        Body::Host { run, is_preview } => run(command, *is_preview),
        _ => Ok(()),
    }
}

impl Engine {
    /// `allowed` is an error if no thread could be started for the task.
    pub(super) fn run_on_host(&'static self, id: NodeId, allowed: Result<()>) {
        let taken = self.change(|state, _| {
            state.own(id, thread::current().id());
            state.schedule.work_mut(id)?.take_job()
        });
        let Some((job, outcome)) = taken else { return };
        let start = outcome.is_timed().then(now);
        outcome.mark_running();
        if let Task::Command(command) = &job.task
            && let Err(error) = attempt(command, job.check_named().and(allowed), || {
                run_host_task(command)
            })
        {
            outcome.fail(&error);
        }
        // What the task captured goes before its event completes, and may panic as it does.
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| drop(job))) {
            outcome.fail(&error!(
                HostTask,
                "dropping a host task panicked: {}",
                panic_text(&*panic)
            ));
        }
        if let Some(start) = start {
            outcome.set_times(start, now());
        }
        self.change(|state, effects| state.finish(id, effects));
    }
}
