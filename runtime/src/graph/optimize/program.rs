//! Commands that run in turn, and who reads what whom has written.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::buffer::Operand;
use crate::engine::StreamHandle;
use crate::op::Builtin;
use crate::queue::CommandKind;
use crate::queue::draft::{Action, Draft};
use crate::region::RegionMap;

/// All that one step does with one buffer.
#[derive(Clone, Copy)]
pub(super) struct Usage {
    pub buffer: u64,
    pub len: u64,
    pub reads: bool,
    pub writes: bool,
    /// Whether it writes every byte.
    pub covers: bool,
}

pub(super) struct Step {
    pub draft: Arc<Draft>,
    pub usages: SmallVec<[Usage; 4]>,
}

impl Step {
    pub fn new(draft: Arc<Draft>) -> Self {
        let mut usages = SmallVec::<[Usage; 4]>::new();
        draft.for_each_access(|access| {
            let (buffer, len) = (access.resource.id, access.resource.memory.len);
            let known = usages.iter().position(|usage| usage.buffer == buffer);
            let position = known.unwrap_or_else(|| {
                usages.push(Usage {
                    buffer,
                    len,
                    reads: false,
                    writes: false,
                    covers: false,
                });
                usages.len() - 1
            });
            let usage = &mut usages[position];
            usage.reads |= access.keep;
            usage.writes |= access.writes;
            usage.covers |= access.writes && !access.keep && access.footprint.size() == len;
        });
        Self { draft, usages }
    }

    fn usage(&self, buffer: u64) -> Option<&Usage> {
        self.usages.iter().find(|usage| usage.buffer == buffer)
    }
}

/// The steps that use one buffer.
#[derive(Default)]
struct Users {
    all: BTreeSet<usize>,
    writers: BTreeSet<usize>,
}

pub(super) struct Program<'a> {
    steps: Vec<Option<Step>>,
    users: FxHashMap<u64, Users>,
    /// The hidden buffers of which each byte is written before it is read.
    temporaries: FxHashSet<u64>,
    hidden: FxHashSet<u64>,
    stream: &'a Arc<StreamHandle>,
}

fn temporaries(drafts: &[Arc<Draft>], hidden: &FxHashSet<u64>) -> FxHashSet<u64> {
    let (mut written, mut found) = (FxHashMap::<u64, RegionMap<bool>>::default(), hidden.clone());
    for draft in drafts {
        for is_writing in [false, true] {
            draft.for_each_access(|access| {
                let (buffer, len) = (access.resource.id, access.resource.memory.len);
                if !found.contains(&buffer) {
                    return;
                }
                let map = written
                    .entry(buffer)
                    .or_insert_with(|| RegionMap::new(len, false));
                if is_writing && access.writes {
                    map.update(&access.footprint, |is_written| *is_written = true);
                } else if !is_writing && access.keep {
                    map.visit(&access.footprint, |_, is_written| {
                        if !is_written {
                            found.remove(&buffer);
                        }
                    });
                }
            });
        }
    }
    found
}

fn draft_of(kind: CommandKind, builtin: Builtin<Operand>) -> Draft {
    Draft {
        kind,
        action: Action::Builtin(builtin),
        ..Draft::empty()
    }
}

impl<'a> Program<'a> {
    pub fn new(
        drafts: &[Arc<Draft>],
        is_hidden: impl Fn(u64) -> bool,
        stream: &'a Arc<StreamHandle>,
    ) -> Self {
        let mut program = Self {
            steps: drafts.iter().map(|_| None).collect(),
            users: FxHashMap::default(),
            temporaries: FxHashSet::default(),
            hidden: FxHashSet::default(),
            stream,
        };
        for (index, draft) in drafts.iter().enumerate() {
            program.put(index, Step::new(draft.clone()));
        }
        program.hidden = program
            .users
            .keys()
            .copied()
            .filter(|&id| is_hidden(id))
            .collect();
        program.temporaries = temporaries(drafts, &program.hidden);
        program
    }

    pub fn finish(self) -> (Vec<Step>, FxHashSet<u64>) {
        (self.steps.into_iter().flatten().collect(), self.temporaries)
    }

    /// The number of places for steps. Those that were removed leave theirs empty.
    pub fn len(&self) -> usize {
        self.steps.len()
    }

    pub fn is_present(&self, index: usize) -> bool {
        self.steps[index].is_some()
    }

    /// The operation of a step that may be taken apart.
    pub fn builtin(&self, index: usize) -> Option<&Builtin<Operand>> {
        let draft = &self.steps.get(index)?.as_ref()?.draft;
        match &draft.action {
            Action::Builtin(builtin) if draft.required.is_empty() => Some(builtin),
            _ => None,
        }
    }

    fn put(&mut self, index: usize, step: Step) {
        for usage in &step.usages {
            let users = self.users.entry(usage.buffer).or_default();
            users.all.insert(index);
            users.writers.extend(usage.writes.then_some(index));
        }
        self.steps[index] = Some(step);
    }

    pub fn remove(&mut self, index: usize) {
        for usage in self.steps[index]
            .take()
            .into_iter()
            .flat_map(|step| step.usages)
        {
            let users = self.users.entry(usage.buffer).or_default();
            users.all.remove(&index);
            users.writers.remove(&index);
        }
    }

    /// The step that does `builtin`, if the device can do it well.
    pub fn try_step(&self, kind: CommandKind, builtin: Builtin<Operand>) -> Option<Step> {
        let draft = draft_of(kind, builtin);
        draft.suits(self.stream).then(|| Step::new(Arc::new(draft)))
    }

    pub fn replace(&mut self, index: usize, step: Step) {
        self.remove(index);
        self.put(index, step);
    }

    fn users_after(&self, buffer: u64, index: usize) -> impl Iterator<Item = (usize, &Usage)> {
        let later = (self.users.get(&buffer).into_iter())
            .flat_map(move |users| users.all.range(index + 1..));
        later.filter_map(move |&user| Some((user, self.steps[user].as_ref()?.usage(buffer)?)))
    }

    /// Whether nothing depends on what `buffer` holds after the step `index`.
    pub fn is_dead_after(&self, buffer: u64, index: usize) -> bool {
        match self.users_after(buffer, index).next() {
            Some((_, usage)) => usage.covers && !usage.reads,
            None => self.temporaries.contains(&buffer),
        }
    }

    /// The steps that read what `buffer` holds after the step `index`, if they are at most `most`
    /// and nothing else can see it.
    pub fn only_readers(
        &self,
        buffer: u64,
        index: usize,
        most: usize,
    ) -> Option<SmallVec<[usize; 4]>> {
        let mut readers = SmallVec::new();
        for (user, usage) in self.users_after(buffer, index) {
            readers.extend(usage.reads.then_some(user));
            if readers.len() > most || usage.writes && !usage.covers {
                return None;
            }
            if usage.covers {
                return Some(readers);
            }
        }
        self.temporaries.contains(&buffer).then_some(readers)
    }

    /// Whether the step `from` would read the same if it were done as a part of the step `to`.
    pub fn can_postpone(&self, from: usize, to: usize) -> bool {
        let usages = self.steps[from].iter().flat_map(|step| &step.usages);
        (usages.filter(|usage| usage.reads)).all(|usage| {
            self.users[&usage.buffer]
                .writers
                .range(from + 1..to)
                .next()
                .is_none()
        })
    }

    pub fn drop_dead_steps(&mut self) {
        // In checking mode a kernel also reports its mistakes.
        if self.stream.backend.profile().check {
            return;
        }
        for index in (0..self.len()).rev() {
            let usages = self.steps[index].iter().flat_map(|step| &step.usages);
            let mut written = usages
                .filter(|usage| usage.writes)
                .map(|usage| usage.buffer)
                .peekable();
            let is_private =
                |buffer| self.hidden.contains(&buffer) && self.users[&buffer].all.len() == 1;
            if written.peek().is_some()
                && written.all(|buffer| is_private(buffer) || self.is_dead_after(buffer, index))
            {
                self.remove(index);
            }
        }
    }
}
