//! From the commands of one call to those of any call.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use rustc_hash::{FxHashMap, FxHashSet};

use super::arguments::{Arguments, Placement};
use super::replay::Built;
use crate::buffer::{RawAccess, new_resource};
use crate::engine::{Resource, StreamHandle};
use crate::error::Result;
use crate::graph::optimize::optimize;
use crate::graph::tape::{Entry, Reason};
use crate::memory::Memory;
use crate::queue::draft::{Action, Draft};
use crate::queue::{CommandKind, Queue, copy_op};
use crate::region::Footprint;
use crate::tensor::Tensor;

pub(super) const ESCAPES: Reason = "keeps one of its arrays other than by returning it";

/// What a buffer of a recording is in each call.
#[derive(Clone, Copy)]
pub(super) enum Slot {
    /// The storage of some arguments, by its position.
    Argument(usize),
    /// A new buffer, by its position in [`Recording::locals`].
    Local(usize),
}

/// Commands on blanks: buffers that are never used, and only mark where those of a call go.
pub(super) struct Recording {
    pub drafts: Vec<Arc<Draft>>,
    /// By the id of its blank. Other buffers are the same in each call.
    pub slots: FxHashMap<u64, Slot>,
    pub locals: Vec<Arc<Resource>>,
    /// The ids of those other buffers.
    pub constants: FxHashSet<u64>,
    pub results: Vec<Tensor>,
    /// Those of the call that was recorded.
    pub placements: Vec<Placement>,
    /// All that were submitted to, each once, with the stream of their device.
    pub queues: Vec<Queue>,
    pub stream: Option<Arc<StreamHandle>>,
    /// That of the device, which has decided what was fused.
    memory_limit: Option<u64>,
    /// For the placements of the last call.
    pub built: Mutex<Option<Arc<Built>>>,
}

/// A buffer of zeros with the size and label of `model`.
pub(super) fn blank_like(model: &Resource) -> Arc<Resource> {
    let blank = new_resource(
        Memory::new(model.memory.len, model.memory.element_size),
        None,
    );
    blank
        .label
        .store(model.label.load(Ordering::Relaxed), Ordering::Relaxed);
    blank
}

/// What a call has done with one buffer.
#[derive(Default)]
struct Census {
    /// How many handles the recorder knows of, and how many there are.
    known: usize,
    all: usize,
    is_written: bool,
    is_returned: bool,
}

/// By the address of each buffer.
fn census(
    entries: &[Entry],
    results: &[Tensor],
    stand_ins: &[Arc<Resource>],
) -> FxHashMap<usize, Census> {
    let mut all = FxHashMap::<usize, Census>::default();
    let mut count = |resource: &Arc<Resource>| {
        let census = all.entry(address(resource)).or_default();
        (census.known, census.all) = (census.known + 1, Arc::strong_count(resource));
    };
    entries
        .iter()
        .for_each(|entry| entry.for_each_handle(&mut count));
    results
        .iter()
        .map(|result| &result.resource)
        .chain(stand_ins)
        .for_each(count);
    for entry in entries {
        (entry.draft).for_each_access(|access| {
            all.entry(address(&access.resource)).or_default().is_written |= access.writes
        });
    }
    for result in results {
        all.entry(address(&result.resource))
            .or_default()
            .is_returned = true;
    }
    all
}

fn address(resource: &Arc<Resource>) -> usize {
    Arc::as_ptr(resource).addr()
}

/// Gives `blank` the contents that `original` was made with, unless those are zeros.
fn initialisation(blank: &Arc<Resource>, original: &Arc<Resource>) -> Option<Arc<Draft>> {
    let footprint = Footprint::range(0..original.memory.len);
    let zeros: u64 = original
        .memory
        .unwritten(&footprint)
        .iter()
        .map(Footprint::size)
        .sum();
    let access = |resource: &Arc<Resource>, writes| RawAccess {
        resource: resource.clone(),
        footprint,
        writes,
        keep: true,
    };
    (zeros < footprint.size()).then(|| {
        let copy = copy_op(
            &access(blank, true),
            access(original, false),
            original.memory.element_size,
        );
        Arc::new(Draft {
            kind: CommandKind::Copy,
            action: Action::Builtin(copy),
            ..Draft::empty()
        })
    })
}

fn limit_of(stream: &Option<Arc<StreamHandle>>) -> Option<u64> {
    stream.as_ref().map(|stream| stream.backend.memory_limit())
}

impl Recording {
    pub fn is_current(&self) -> bool {
        self.memory_limit == limit_of(&self.stream)
    }

    /// `stand_ins` are those of `arguments`, and the buffers that the call made have ids past `start`.
    pub fn of(
        entries: &[Entry],
        results: &[Tensor],
        (arguments, stand_ins): (&Arguments, &[Arc<Resource>]),
        start: u64,
    ) -> Result<Result<Self, Reason>> {
        let census = census(entries, results, stand_ins);
        let mut blanks = FxHashMap::default();
        let mut slots = FxHashMap::default();
        for (position, stand_in) in stand_ins.iter().enumerate() {
            let blank = blank_like(stand_in);
            slots.insert(blank.id, Slot::Argument(position));
            blanks.insert(address(stand_in), blank);
        }
        let mut has_escaped =
            (blanks.keys()).any(|stand_in| census[stand_in].known < census[stand_in].all);

        let (mut drafts, mut hidden, mut made) =
            (Vec::new(), FxHashSet::default(), FxHashSet::default());
        let mut replace = |resource: &Arc<Resource>| {
            let Census {
                known,
                all,
                is_written,
                is_returned,
            } = census[&address(resource)];
            let is_new = resource.id > start && resource.stands_for.is_none();
            has_escaped |= is_new && known < all;
            let stand_for = || match is_new && known == all && (is_written || is_returned) {
                false => resource.real().clone(),
                true => {
                    let blank = blank_like(resource);
                    drafts.extend(initialisation(&blank, resource));
                    made.insert(blank.id);
                    hidden.extend((!is_returned).then_some(blank.id));
                    blank
                }
            };
            blanks
                .entry(address(resource))
                .or_insert_with(stand_for)
                .clone()
        };
        let body: Vec<_> = (entries.iter())
            .map(|entry| {
                entry.draft.map_accesses(|access| RawAccess {
                    resource: replace(&access.resource),
                    ..*access
                })
            })
            .collect();
        let results: Vec<_> = (results.iter())
            .map(|result| Tensor {
                resource: replace(&result.resource),
                ..result.clone()
            })
            .collect();
        if has_escaped {
            return Ok(Err(ESCAPES));
        }
        drafts.extend(body.into_iter().map(Arc::new));

        let mut queues = Vec::<Queue>::new();
        for queue in entries.iter().map(|entry| &entry.queue).chain(
            results
                .iter()
                .map(Tensor::queue)
                .take(usize::from(entries.is_empty())),
        ) {
            queues.extend((!queues.contains(queue)).then(|| queue.clone()));
        }
        let stream = queues
            .first()
            .map(|queue| queue.device().stream())
            .transpose()?;
        // The buffers that optimising adds are as private as those that it removes.
        let last_id = crate::sync::unique_id();
        if let Some(stream) = &stream {
            drafts = optimize(&drafts, |buffer| hidden.contains(&buffer), stream);
        }

        let (mut locals, mut constants) = (Vec::new(), FxHashSet::default());
        let mut classify = |resource: &Arc<Resource>| {
            if made.contains(&resource.id) || resource.id > last_id {
                slots.entry(resource.id).or_insert_with(|| {
                    locals.push(resource.clone());
                    Slot::Local(locals.len() - 1)
                });
            }
        };
        drafts
            .iter()
            .for_each(|draft| draft.for_each_access(|access| classify(&access.resource)));
        results.iter().for_each(|result| classify(&result.resource));
        // Also those that are no longer used, since the optimiser took them to be no arguments.
        constants.extend(
            blanks
                .values()
                .map(|resource| resource.id)
                .filter(|id| !slots.contains_key(id) && !made.contains(id)),
        );
        Ok(Ok(Self {
            drafts,
            slots,
            locals,
            constants,
            results,
            placements: arguments.placements.to_vec(),
            queues,
            memory_limit: limit_of(&stream),
            stream,
            built: Mutex::default(),
        }))
    }
}
