//! Submissions and host accessors from several threads.

use std::sync::Mutex;

use wycl::{Buffer, Device, Kernel, Queue, Result, testing};

use crate::support::{Outcome, twin};

crate::cases!(dep_07_racing_threads_lose_no_update);
crate::cases!(isolated: dep_07_every_schedule_keeps_the_order_of_the_calls);

const THREADS: u32 = 4;
const TURNS: u32 = 24;

/// A buffer that lists who wrote to it. Its first element is the count.
struct Journal {
    entries: Buffer<u32>,
    append: Kernel,
    queues: [Queue; 2],
}

fn append_on_host(entries: &mut [u32], entry: u32) {
    entries[0] += 1;
    entries[entries[0] as usize] = entry;
}

impl Journal {
    fn new(device: &Device) -> Result<Self> {
        Ok(Self {
            entries: Buffer::new((THREADS * TURNS + 1) as usize)?,
            append: Kernel::new(
                "@group(0) @binding(0) var<storage, read_write> entries: array<u32>;
                 @group(0) @binding(1) var<uniform> entry: u32;
                 @compute @workgroup_size(1)
                 fn main() { entries[0] += 1; entries[entries[0]] = entry; }",
            )?,
            queues: [Queue::new(device)?, Queue::new(&twin(device))?],
        })
    }

    /// Appends by a kernel on either device, a host task or a host accessor.
    fn append(&self, entry: u32) -> Result<()> {
        let entries = self.entries.read_write();
        match (entry + entry / TURNS) as usize % 4 {
            2 => self.queues[0].submit(|group| {
                let entries = group.require(entries);
                group.host_task(move |task| {
                    append_on_host(&mut task.access(entries)?, entry);
                    Ok(())
                })
            }),
            3 => return (entries.host()).map(|mut entries| append_on_host(&mut entries, entry)),
            queue => self.queues[queue].single_task(&self.append, (entries, entry)),
        }
        .map(drop)
    }

    /// Lets each thread hand `append` its own entries in rising order, and returns the journal.
    fn race(&self, append: impl Fn(u32) -> Result<()> + Sync) -> Result<Vec<u32>> {
        self.queues[0].fill(self.entries.write(), 0)?;
        let append = &append;
        std::thread::scope(|scope| {
            let run = |thread| {
                scope.spawn(move || (thread * TURNS..(thread + 1) * TURNS).try_for_each(append))
            };
            let threads: Vec<_> = (0..THREADS).map(run).collect();
            (threads.into_iter()).try_for_each(|thread| thread.join().expect("it does not panic"))
        })?;
        let mut entries = self.entries.to_vec()?;
        assert_eq!(entries.remove(0), THREADS * TURNS);
        Ok(entries)
    }
}

fn dep_07_racing_threads_lose_no_update(device: &Device) -> Outcome {
    let journal = Journal::new(device)?;
    let mut entries = journal.race(|entry| journal.append(entry))?;
    // The sort is stable, so each thread's entries stay in the order in which they landed.
    entries.sort_by_key(|entry| entry / TURNS);
    assert_eq!(entries, (0..THREADS * TURNS).collect::<Vec<_>>());
    Ok(())
}

fn dep_07_every_schedule_keeps_the_order_of_the_calls(device: &Device) -> Outcome {
    let journal = Journal::new(device)?;
    for seed in [None, Some(1), Some(2), Some(3)] {
        testing::shuffle(seed);
        let calls = Mutex::new(Vec::new());
        let entries = journal.race(|entry| {
            let mut calls = calls.lock().expect("no holder panics");
            calls.push(entry);
            journal.append(entry)
        })?;
        assert_eq!(entries, calls.into_inner()?, "seed {seed:?}");
    }
    Ok(())
}
