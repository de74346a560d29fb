//! Many small steps as one command, whose buffers a replay then looks at once and not at each step.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::backend::Access;
use crate::engine::{Body, Command, SequenceStep, StreamHandle};
use crate::region::RegionMap;

const MIN_STEPS: usize = 16;
/// All the buffers must be on the device at once.
const MAX_BUFFERS: usize = 64;
const MAX_BYTES: u64 = 64 << 20;
const MAX_ACCESSES: usize = 256;

/// What the steps do with a byte.
#[derive(Clone, Copy, PartialEq)]
struct Fate {
    keep: bool,
    writes: bool,
}

/// A command with the effect of `steps` if none of them fails.
pub(super) fn joined(stream: &Arc<StreamHandle>, steps: &[SequenceStep]) -> Option<Arc<Command>> {
    (steps.len() >= MIN_STEPS).then_some(())?;
    let mut whole = Command::empty(stream.clone());
    let (mut fates, mut parts) = (Vec::<RegionMap<Option<Fate>>>::new(), Vec::new());
    for SequenceStep { command, .. } in steps {
        let mut positions = SmallVec::<[u32; 4]>::new();
        for buffer in &command.buffers {
            let known = whole
                .buffers
                .iter()
                .position(|known| Arc::ptr_eq(known, buffer));
            positions.push(known.unwrap_or(fates.len()) as u32);
            if known.is_none() {
                whole.buffers.push(buffer.clone());
                fates.push(RegionMap::new(buffer.memory.len, None));
            }
        }
        // A command reads before it writes.
        for keep in [true, false] {
            for access in command.accesses.iter().filter(|access| access.keep == keep) {
                (keep || access.writes).then_some(())?;
                fates[positions[access.buffer] as usize].update(&access.footprint, |fate| {
                    fate.get_or_insert(Fate {
                        keep,
                        writes: false,
                    })
                    .writes |= access.writes;
                });
            }
        }
        match &command.body {
            _ if command.label.is_some() || fates.len() > MAX_BUFFERS => return None,
            Body::Host { .. } => return None,
            Body::Device { op, .. } => parts.push((op, positions)),
            Body::Empty => {}
        }
    }

    for (buffer, fates) in fates.iter().enumerate() {
        fates.visit(&fates.all(), |footprint, fate| {
            let access = |Fate { keep, writes }| Access {
                buffer,
                footprint,
                writes,
                keep,
            };
            whole.accesses.extend(fate.map(access));
        });
        (whole.accesses.last()?.buffer == buffer && whole.accesses.len() <= MAX_ACCESSES)
            .then_some(())?;
    }
    let room = (whole.buffers.iter()).try_fold(MAX_BYTES, |room, buffer| {
        room.checked_sub(buffer.memory.len)
    })?;
    whole.body = Body::Device {
        op: stream.backend.join(&parts, room)?,
        is_tiny: false,
    };
    Some(Arc::new(whole))
}
