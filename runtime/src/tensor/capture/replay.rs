//! Running a recording on the buffers of one call.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::arguments::{Arguments, Placement};
use super::recording::{Recording, Slot, blank_like};
use crate::buffer::{RawAccess, new_resource};
use crate::engine::{Command, Resource, Sequence, SequenceStep, Use, Work};
use crate::error::Result;
use crate::graph::{tape, union_of_uses};
use crate::memory::Memory;
use crate::process::Process;
use crate::queue::Queue;
use crate::queue::draft::Draft;
use crate::region::Footprint;
use crate::sync::lock;
use crate::tensor::Tensor;

/// The commands of a recording, planned for arguments that lie in one way in their storages.
pub(super) struct Built {
    placements: SmallVec<[Placement; 4]>,
    /// Each with the slot of each of its buffers.
    commands: Vec<(Arc<Command>, SmallVec<[Option<Slot>; 4]>)>,
    uses: Vec<(Use, Option<Slot>)>,
    results: Vec<(Tensor, Option<Slot>)>,
}

impl Recording {
    /// `None` if its views do not fit such arguments, or the device cannot plan them so.
    fn build(&self, placements: &[Placement]) -> Option<Built> {
        let blank =
            |place: &Placement| new_resource(Memory::new(place.len, place.element_size), None);
        let blanks: Vec<_> = placements.iter().map(blank).collect();
        let homes: FxHashMap<_, _> = blanks.iter().map(|blank| blank.id).zip(0..).collect();
        let slot_of = |resource: &Arc<Resource>| {
            let argument = homes.get(&resource.id).copied().map(Slot::Argument);
            argument.or_else(|| self.slots.get(&resource.id).copied())
        };
        // The blank and the new start of bytes that lie at `start` to `end` in the recording.
        let moved = |resource: &Arc<Resource>, start: u64, end: u64, width: u64| {
            let Some(&Slot::Argument(home)) = self.slots.get(&resource.id) else {
                return Some((resource.clone(), start));
            };
            let (old, new) = (self.placements[home].offset, placements[home].offset);
            let fits = (end + new).checked_sub(old)? <= placements[home].len
                && new.abs_diff(old).is_multiple_of(width);
            fits.then_some((blanks[home].clone(), (start + new).checked_sub(old)?))
        };

        let mut commands = Vec::with_capacity(self.drafts.len());
        for draft in &self.drafts {
            let mut fits = true;
            let draft = draft.map_operands(|access, width| {
                let footprint = access.footprint;
                let found = moved(&access.resource, footprint.start, footprint.end(), width);
                fits &= found.is_some();
                let (resource, start) = found.unwrap_or((access.resource.clone(), footprint.start));
                RawAccess {
                    resource,
                    footprint: Footprint { start, ..footprint },
                    ..*access
                }
            });
            let Work::Command(command) =
                fits.then(|| draft.build(self.stream.as_ref()?).ok())??
            else {
                return None;
            };
            let slots = command.buffers.iter().map(slot_of).collect();
            commands.push((command, slots));
        }

        let mut results = Vec::with_capacity(self.results.len());
        for result in &self.results {
            let (bounds, size) = (
                result.layout.view(result.dtype).bounds(),
                result.dtype.size() as u64,
            );
            let (resource, start) = moved(&result.resource, bounds.start, bounds.end, size)?;
            let (mut result, slot) = (result.clone(), slot_of(&resource));
            result.layout.offset =
                ((result.offset() as u64 * size + start - bounds.start) / size) as usize;
            results.push((result, slot));
        }
        let mut is_returned = vec![false; self.locals.len()];
        for (_, slot) in &results {
            if let &Some(Slot::Local(local)) = slot {
                is_returned[local] = true;
            }
        }
        let uses = union_of_uses(commands.iter().map(|command| &*command.0)).into_iter();
        let uses = uses
            .map(|used| (slot_of(&used.resource), used))
            .map(|(slot, used)| (used, slot));
        let uses = uses
            .filter(|used| !matches!(used.1, Some(Slot::Local(local)) if !is_returned[local]))
            .collect();
        Some(Built {
            placements: placements.into(),
            commands,
            uses,
            results,
        })
    }

    fn built_for(&self, placements: &[Placement]) -> Option<Arc<Built>> {
        let last = lock(&self.built).clone();
        last.filter(|built| built.placements[..] == *placements)
            .or_else(|| {
                let built = Arc::new(self.build(placements)?);
                *lock(&self.built) = Some(built.clone());
                Some(built)
            })
    }

    /// As [`Recording::run`], unless a graph would have to see the commands one by one.
    pub fn replay(
        &self,
        arguments: &Arguments,
        tensors: &[&Tensor],
    ) -> Result<Option<Vec<Tensor>>> {
        if self.queues.iter().any(Queue::is_recording) {
            return Ok(None);
        }
        let built = self.prepare(arguments);
        for tensor in tensors {
            tape::before_use(&tensor.resource, false);
        }
        let submit = |built: Arc<Built>| self.submit(&built, arguments, tape::before_use);
        built.map(submit).transpose()
    }

    /// Submits it and returns its results, or `None` if the function must be called for these.
    pub fn run(&self, arguments: &Arguments) -> Result<Option<Vec<Tensor>>> {
        (self
            .prepare(arguments)
            .map(|built| self.submit(&built, arguments, |_, _| {})))
        .transpose()
    }

    fn prepare(&self, arguments: &Arguments) -> Option<Arc<Built>> {
        let is_constant = |storage: &Arc<Resource>| self.constants.contains(&storage.id);
        (!arguments.storages.iter().any(is_constant))
            .then(|| self.built_for(&arguments.placements))?
    }

    fn submit(
        &self,
        built: &Built,
        arguments: &Arguments,
        before_use: impl Fn(&Resource, bool),
    ) -> Result<Vec<Tensor>> {
        let engine = &Process::current().engine;
        arguments
            .storages
            .iter()
            .for_each(|storage| storage.attach(engine));
        let locals: SmallVec<[_; 4]> = self.locals.iter().map(|local| blank_like(local)).collect();
        let fill = |resource: &Arc<Resource>, slot: Option<Slot>| match slot {
            Some(Slot::Argument(position)) => arguments.storages[position].clone(),
            Some(Slot::Local(position)) => locals[position].clone(),
            None => resource.clone(),
        };
        let mut commands = built.commands.iter().map(|(command, slots)| {
            Arc::new(Command {
                stream: command.stream.clone(),
                buffers: command
                    .buffers
                    .iter()
                    .zip(slots)
                    .map(|(buffer, &slot)| fill(buffer, slot))
                    .collect(),
                accesses: command.accesses.clone(),
                body: command.body.clone(),
                label: command.label.clone(),
            })
        });
        let work = match (&self.stream, built.commands.len()) {
            (Some(stream), 2..) => Some(Work::Sequence(Arc::new(Sequence {
                stream: stream.clone(),
                steps: commands
                    .map(|command| SequenceStep {
                        command,
                        after: SmallVec::new(),
                        named: SmallVec::new(),
                    })
                    .collect(),
                uses: (built.uses.iter())
                    .map(|(used, slot)| Use {
                        resource: fill(&used.resource, *slot),
                        ..*used
                    })
                    .collect(),
                is_expanded: false,
                times_steps: false,
                joined: None,
            }))),
            _ => commands.next().map(Work::Command),
        };
        let results = (built.results.iter()).map(|(result, slot)| Tensor {
            resource: fill(&result.resource, *slot),
            dtype: result.dtype,
            layout: result.layout.clone(),
            queue: result.queue.clone(),
        });
        let results = results.collect();
        drop(locals);
        if let (Some(work), [first, others @ ..]) = (work, &self.queues[..]) {
            work.uses()
                .for_each(|(resource, _, role)| before_use(resource, role.writes()));
            let event = first.run(work, None)?;
            for queue in others {
                queue.run(
                    Draft::empty().build(&queue.device().stream()?)?,
                    Some(&event),
                )?;
            }
        }
        Ok(results)
    }
}
