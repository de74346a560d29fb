//! What the host sees of bytes that a graph would write.
//!
//! While a recording has nodes that write them, a reader gets a *preview*: those nodes and their
//! ancestors run on scratch copies. Old contents would be a silently wrong answer, and running the
//! nodes for real would apply them twice once the graph is replayed.

use std::any::Any;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::link::{self, Blueprint};
use super::{Graph, Inner, executable};
use crate::buffer::{RawAccess, new_resource};
use crate::engine::{
    Body, Command, Request, Resource, Sequence, SequenceStep, StreamHandle, Ticket, Work,
};
use crate::error::Result;
use crate::log;
use crate::memory::Memory;
use crate::queue::draft::{Action, Draft};
use crate::queue::{copy_op, is_in_host_task};
use crate::region::{Footprint, RegionMap};
use crate::schedule::Role;
use crate::sync::lock;

/// Lets the buffers that `work` writes find `author`, a graph or an executable.
pub(super) fn note_author(work: &Work, author: Weak<dyn Any + Send + Sync>) {
    for (resource, ..) in work.uses().filter(|(.., role)| role.writes()) {
        let mut authors = resource.authors.lock();
        if !authors.iter().rev().any(|known| known.ptr_eq(&author)) {
            authors.retain(|known| known.strong_count() > 0);
            authors.push(author.clone());
        }
    }
}

fn authors<T: Send + Sync + 'static>(resource: &Resource) -> Vec<Arc<T>> {
    let resource = resource.stands_for.as_deref().unwrap_or(resource);
    resource.attach(&crate::process::Process::current().engine);
    let authors = resource.authors.lock().clone();
    authors
        .iter()
        .filter_map(|author| author.upgrade()?.downcast().ok())
        .collect()
}

/// Warns, once per buffer, of reading bytes that only a graph that has not run would write.
pub(crate) fn warn_if_only_planned(resource: &Resource, footprint: &Footprint) {
    if resource.has_warned_of_unwritten.load(Ordering::Relaxed)
        || resource.authors.lock().is_empty()
    {
        return;
    }
    let pieces = resource.memory.unwritten(footprint);
    if pieces.is_empty() {
        return;
    }
    let mut unwritten = RegionMap::new(resource.memory.len, false);
    for piece in &pieces {
        unwritten.update(piece, |is_unwritten| *is_unwritten = true);
    }
    let by_recording = |graph: &Arc<Inner>| {
        let state = &mut *lock(&graph.state);
        state.recording.ended > 0
            && (pieces.iter()).any(|piece| !state.nodes.writers(resource, piece).is_empty())
    };
    let by_executable = |executable: &Arc<executable::Inner>| {
        let sequence = lock(&executable.sequence).clone();
        // The uses are sorted by buffer.
        let first = (sequence.uses).partition_point(|used| used.resource.id < resource.id);
        let uses = sequence.uses[first..].iter();
        let mut is_planned = false;
        for used in uses.take_while(|used| used.resource.id == resource.id) {
            unwritten.visit(&used.footprint, |_, &is_unwritten| {
                is_planned |= is_unwritten && used.role.writes();
            });
        }
        is_planned
    };
    if (authors(resource).iter().any(by_recording) || authors(resource).iter().any(by_executable))
        && !resource
            .has_warned_of_unwritten
            .swap(true, Ordering::Relaxed)
    {
        log::warn(format_args!(
            "buffer {} reads as zeros, since the graph that writes it has not been replayed",
            resource.id
        ));
    }
}

/// The recorded nodes that some bytes depend on, by graph.
pub(crate) struct Writers(Vec<(Graph, Vec<Blueprint>)>);

/// `None` unless a queue is recording nodes that write to `footprint`.
pub(crate) fn recorded_writers(resource: &Resource, footprint: &Footprint) -> Option<Writers> {
    // A host task is part of the work, and sees what the commands before it have done.
    if is_in_host_task() {
        return None;
    }
    let mut found = Vec::new();
    for graph in authors::<Inner>(resource).into_iter().map(Graph) {
        let mut state = lock(&graph.0.state);
        let writers = if state.recording.is_on() {
            state.nodes.writers(resource, footprint)
        } else {
            Vec::new()
        };
        if !writers.is_empty() {
            let nodes = state.nodes.with_ancestors(writers);
            drop(state);
            found.push((graph, nodes));
        }
    }
    (!found.is_empty()).then_some(Writers(found))
}

/// A preview on its way. Dropping it before it has started cancels it.
pub(crate) struct Preview {
    /// Stands in for the buffer. Only the footprint that was asked for is meaningful.
    pub result: Arc<Resource>,
    ticket: Ticket,
}

impl Drop for Preview {
    fn drop(&mut self) {
        self.ticket.engine.withdraw(&self.ticket);
    }
}

/// What a preview first does with a byte.
#[derive(Clone, Copy, PartialEq)]
enum FirstUse {
    None,
    Reads,
    Overwrites,
}

/// A buffer that the preview writes, its stand-in, and which of its bytes that needs.
struct Scratch {
    real: Arc<Resource>,
    copy: Arc<Resource>,
    first_uses: RegionMap<FirstUse>,
}

impl Scratch {
    fn of(real: &Arc<Resource>) -> Self {
        let Memory {
            len, element_size, ..
        } = real.memory;
        Self {
            real: real.clone(),
            copy: new_resource(Memory::new(len, element_size), None),
            first_uses: RegionMap::new(len, FirstUse::None),
        }
    }

    fn note(&mut self, footprint: &Footprint, usage: FirstUse) {
        self.first_uses.update(footprint, |first| {
            if *first == FirstUse::None {
                *first = usage;
            }
        });
    }

    /// Commands that bring the committed contents of the bytes that are read into the stand-in.
    fn copies(&self, stream: &Arc<StreamHandle>) -> Result<Vec<SequenceStep>> {
        let mut pieces = Vec::new();
        self.first_uses
            .visit(&self.first_uses.all(), |piece, &first| {
                pieces.extend((first == FirstUse::Reads).then_some(piece))
            });
        let mut steps = Vec::new();
        for footprint in pieces {
            let access = |resource: &Arc<Resource>, writes| RawAccess {
                resource: resource.clone(),
                footprint,
                writes,
                keep: true,
            };
            let action = Action::Builtin(copy_op(
                &access(&self.copy, true),
                access(&self.real, false),
                4,
            ));
            if let Work::Command(command) = (Draft {
                action,
                ..Draft::empty()
            })
            .build(stream)?
            {
                steps.push(SequenceStep {
                    command,
                    after: SmallVec::new(),
                    named: SmallVec::new(),
                });
            }
        }
        Ok(steps)
    }
}

/// A stand-in for each buffer that `commands` write.
fn scratch_for<'a>(commands: impl Iterator<Item = &'a Command> + Clone) -> FxHashMap<u64, Scratch> {
    let mut scratch = FxHashMap::default();
    let uses = commands.clone().flat_map(Command::uses);
    for (resource, ..) in uses.filter(|(.., role)| role.writes()) {
        (scratch.entry(resource.id)).or_insert_with(|| Scratch::of(resource));
    }
    for command in commands {
        let reads = command.accesses.iter().filter(|access| access.keep);
        let writes = command.accesses.iter().filter(|access| access.writes);
        let reads = reads.map(|access| (access, FirstUse::Reads));
        for (access, usage) in reads.chain(writes.map(|access| (access, FirstUse::Overwrites))) {
            if let Some(scratch) = scratch.get_mut(&command.buffers[access.buffer].id) {
                scratch.note(&access.footprint, usage);
            }
        }
    }
    scratch
}

impl Writers {
    /// Submits the preview of `footprint`. It takes its place in the order as a reader of the real buffers.
    pub fn start(mut self, resource: &Arc<Resource>, footprint: &Footprint) -> Result<Preview> {
        let (resource, mut recorded) = (resource.real(), Vec::new());
        for (graph, nodes) in &mut self.0 {
            // A replay would have the values that the parameters have now.
            (nodes.iter_mut()).try_for_each(|node| node.refresh(&graph.0.stream))?;
            if !std::mem::replace(
                &mut lock(&graph.0.state).recording.has_warned_of_preview,
                true,
            ) {
                log::warn(format_args!(
                    "buffer {} is read while a queue records commands that write it: it shows a \
                     preview of their result, and what the host does with that is not recorded",
                    resource.id
                ));
            }
            recorded.push(link::flatten(nodes)?.0);
        }
        let mut scratch = scratch_for(recorded.iter().flatten().map(|step| &*step.command));
        (scratch.entry(resource.id))
            .or_insert_with(|| Scratch::of(resource))
            .note(footprint, FirstUse::Reads);

        let stream = &self.0[0].0.0.stream;
        let mut steps = Vec::new();
        for scratch in scratch.values() {
            steps.append(&mut scratch.copies(stream)?);
        }
        for graph in recorded {
            let base = steps.len() as u32;
            steps.extend(graph.into_iter().map(|step| SequenceStep {
                command: Arc::new(redirect(&step.command, &scratch)),
                after: SmallVec::new(),
                named: step.named.iter().map(|earlier| base + earlier).collect(),
            }));
        }
        (0..)
            .zip(&mut steps[1..])
            .for_each(|(previous, step)| step.after.push(previous));
        let mut uses = link::union_of_uses(steps.iter().map(|step| &*step.command));
        // The preview acts for the host, which waits for the commands on an allocation too.
        for used in uses.iter_mut().filter(|used| used.role == Role::LooseRead) {
            used.role = Role::Read;
        }
        let sequence = Sequence {
            stream: stream.clone(),
            uses,
            steps,
            is_expanded: true,
            times_steps: false,
            joined: None,
        };
        let ticket = stream
            .engine
            .submit(Work::Sequence(Arc::new(sequence)), Request::default())?
            .settle();
        Ok(Preview {
            result: scratch[&resource.id].copy.clone(),
            ticket,
        })
    }
}

fn redirect(command: &Command, scratch: &FxHashMap<u64, Scratch>) -> Command {
    let mut command = command.clone();
    for buffer in &mut command.buffers {
        if let Some(scratch) = scratch.get(&buffer.id) {
            *buffer = scratch.copy.clone();
        }
    }
    if let Body::Host { is_preview, .. } = &mut command.body {
        *is_preview = true;
    }
    command
}
