//! Commands that a queue has built before, to be submitted again on other buffers.
//!
//! Checking and planning a small operation takes longer than all the rest of its submission.

use std::hash::BuildHasher;
use std::sync::Arc;

use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use super::{CommandGroup, Event, Queue};
use crate::engine::{Command, Resource, Work};
use crate::error::Result;
use crate::graph::{is_any_recording_begun, tape};
use crate::sync::lock;

const PLACES: usize = 256;
/// Beside commands on larger buffers planning takes no time, and those need checks of their own.
const MAX_BYTES: u64 = 64 << 20;

/// All that shapes a command, but for which buffers it uses.
#[derive(Default)]
pub(crate) struct Pattern<'a> {
    words: SmallVec<[u64; 40]>,
    /// Each once, in the order in which the command first names them.
    buffers: SmallVec<[&'a Arc<Resource>; 4]>,
}

impl<'a> Pattern<'a> {
    #[inline]
    pub fn push(&mut self, word: u64) {
        self.words.push(word);
    }

    #[inline]
    pub fn push_buffer(&mut self, buffer: &'a Arc<Resource>) {
        let buffer = buffer.real();
        let known = self
            .buffers
            .iter()
            .position(|known| Arc::ptr_eq(known, buffer));
        self.push(known.unwrap_or(self.buffers.len()) as u64);
        self.push(buffer.memory.len);
        self.push(buffer.memory.element_size);
        self.buffers.extend(known.is_none().then_some(buffer));
    }
}

/// It is stored as words, by which an expression is told from all others.
impl std::hash::Hasher for Pattern<'_> {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.push(byte.into()));
    }

    #[inline]
    fn write_u64(&mut self, word: u64) {
        self.push(word);
    }

    fn finish(&self) -> u64 {
        FxBuildHasher.hash_one(&self.words[..])
    }
}

/// The hash that was last seen at a place, and a command without buffers if it came twice running.
type Place = (u64, Option<Box<(Box<[u64]>, Command)>>);

#[derive(Default)]
pub(super) struct Repeats(Vec<Place>);

impl Repeats {
    fn place(&mut self, hash: u64) -> &mut Place {
        self.0.resize_with(PLACES, Place::default);
        &mut self.0[hash as usize % PLACES]
    }
}

impl Queue {
    /// Submits the command of `pattern`, which `group` describes, as an operation on tensors that
    /// nothing records. `None` if it must take the usual way.
    pub(crate) fn repeat(
        &self,
        pattern: &mut Pattern<'_>,
        group: impl FnOnce(&mut CommandGroup) -> Result<()>,
    ) -> Result<Option<Event>> {
        let is_special =
            |buffer: &&Arc<Resource>| buffer.usm.is_some() || buffer.memory.len > MAX_BYTES;
        if tape::is_any_open() || pattern.buffers.iter().any(is_special) || is_any_recording_begun()
        {
            return Ok(None);
        }
        let line = self.line()?;
        pattern.push(line.stream.backend.memory_limit());
        let hash = std::hash::Hasher::finish(pattern);
        let mut repeats = lock(&line.repeats);
        let (seen, kept) = repeats.place(hash);
        let command = match kept.as_deref().filter(|kept| *kept.0 == *pattern.words) {
            Some((_, command)) => {
                let mut command = command.clone();
                drop(repeats);
                for &buffer in &pattern.buffers {
                    buffer.attach(line.stream.engine);
                    command.buffers.push(buffer.clone());
                }
                Arc::new(command)
            }
            None if std::mem::replace(seen, hash) != hash => return Ok(None),
            None => {
                drop(repeats);
                let Work::Command(command) =
                    CommandGroup::collect(group)?.draft.build(&line.stream)?
                else {
                    return Ok(None);
                };
                debug_assert!(
                    (command.buffers.iter().map(Arc::as_ptr)).eq(pattern
                        .buffers
                        .iter()
                        .copied()
                        .map(Arc::as_ptr))
                );
                let bare = Command {
                    buffers: SmallVec::new(),
                    ..Command::clone(&command)
                };
                lock(&line.repeats).place(hash).1 =
                    Some(Box::new((pattern.words[..].into(), bare)));
                command
            }
        };
        self.run(Work::Command(command), None).map(Some)
    }
}
