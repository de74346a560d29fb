//! The meaning of a program: its commands, one by one, on arrays of bytes.

use std::collections::BTreeMap;

use super::program::{
    Access, BYTES, Command, Errand, Mode, Operation, Program, Region, Step, Write, noise,
};

/// What the host saw, by id.
pub type Observations = BTreeMap<usize, Vec<u8>>;

#[derive(Clone, Default)]
struct Memory(Vec<Vec<u8>>);

/// What the host does with the bytes that an accessor shows.
pub fn touch(access: &Access, bytes: &mut [u8]) {
    match access.mode {
        Mode::Read => {}
        Mode::NoInit => bytes.fill(access.key),
        Mode::ReadWrite | Mode::Write => {
            let every_other = bytes.chunks_mut(access.region.width).step_by(2);
            every_other
                .flatten()
                .for_each(|byte| *byte ^= access.key | 1);
        }
    }
}

/// What a host task does.
pub fn mix_bytes(src: &[u8], dst: &mut [u8], key: u32) {
    for (byte, &term) in dst.iter_mut().zip(src.iter().cycle()) {
        *byte = byte.wrapping_mul(3).wrapping_add(term) ^ key as u8;
    }
}

fn words(bytes: &[u8]) -> Vec<u32> {
    bytemuck::pod_collect_to_vec(bytes)
}

impl Memory {
    fn load(&self, region: &Region) -> Vec<u8> {
        let buffer = &self.0[region.buffer];
        region.bytes().into_iter().map(|at| buffer[at]).collect()
    }

    /// Stores `bytes` at the start of `region`.
    fn store(&mut self, region: &Region, bytes: &[u8]) {
        for (at, &byte) in region.bytes().into_iter().zip(bytes) {
            self.0[region.buffer][at] = byte;
        }
    }

    fn apply(&mut self, write: &Write) {
        let (src, mut dst, key) = (self.load(&write.src), self.load(&write.dst), write.key);
        let by_word = |combine: &mut dyn FnMut(u32, u32) -> u32| {
            let pairs = words(&dst).into_iter().zip(words(&src).into_iter().cycle());
            let words = pairs.map(|(old, term)| combine(old, term));
            words.flat_map(u32::to_le_bytes).collect()
        };
        let result: Vec<u8> = match write.operation {
            Operation::Fill => key.to_le_bytes()[..write.dst.width].repeat(write.dst.len()),
            Operation::Copy => src,
            Operation::Upload => noise(key, dst.len()),
            Operation::Xor => {
                let key = key.to_le_bytes().into_iter().cycle();
                dst.iter().zip(key).map(|(byte, key)| byte ^ key).collect()
            }
            Operation::Mix => {
                by_word(&mut |old, term| old.wrapping_mul(3).wrapping_add(term) ^ key)
            }
            Operation::Set => by_word(&mut |_, term| term.wrapping_mul(5) ^ key),
            Operation::Scan => {
                let mut sum = 0u32;
                by_word(&mut |_, term| {
                    let before = sum;
                    sum = sum.wrapping_add(term);
                    if key % 2 == 1 { before } else { sum }
                })
            }
            Operation::HostTask => {
                mix_bytes(&src, &mut dst, key);
                dst
            }
        };
        self.store(&write.dst, &result);
    }
}

#[derive(Default)]
struct Model {
    memory: Memory,
    /// The writes of each node of each graph.
    graphs: Vec<Vec<Vec<Write>>>,
    recorded: Vec<Vec<Write>>,
    seen: Observations,
}

impl Model {
    fn writes(&self, command: &Command) -> Vec<Write> {
        match command {
            Command::Write(write) => vec![write.clone()],
            Command::Barrier => Vec::new(),
            Command::Replay { graph } => self.graphs[*graph].concat(),
        }
    }

    fn access(&mut self, access: &Access) {
        let mut source = self.memory.clone();
        if matches!(access.mode, Mode::Read | Mode::ReadWrite) {
            // A preview runs fewer nodes, but the others make no difference to the region.
            self.recorded
                .iter()
                .flatten()
                .for_each(|write| source.apply(write));
        }
        let shown = source.load(&access.region);
        let mut touched = shown.clone();
        touch(access, &mut touched);
        // `touch` changes all bytes of an element or none, so bytes can stand for elements.
        let mut committed = self.memory.load(&access.region);
        for ((byte, new), old) in committed.iter_mut().zip(touched).zip(&shown) {
            if new != *old {
                *byte = new;
            }
        }
        self.memory.store(&access.region, &committed);
        if access.mode != Mode::NoInit {
            self.seen.insert(access.id, shown);
        }
    }

    fn step(&mut self, step: &Step) {
        match step {
            Step::NewBuffer { key } => {
                let contents = key.map_or(vec![0; BYTES], |key| noise(key, BYTES));
                self.memory.0.push(contents);
            }
            Step::DropBuffer { buffer, id } => {
                self.seen
                    .extend(id.map(|id| (id, self.memory.0[*buffer].clone())));
            }
            Step::Submit { command, .. } => {
                self.writes(command)
                    .iter()
                    .for_each(|write| self.memory.apply(write));
            }
            Step::Download { region, id, .. } => {
                self.seen.insert(*id, self.memory.load(region));
            }
            Step::Access(access) | Step::Hold(access) | Step::Request(access) => {
                self.access(access)
            }
            Step::Threads(threads) => {
                for errand in threads.iter().flatten() {
                    match errand {
                        Errand::Submit { write, .. } => self.memory.apply(write),
                        Errand::Access(access) => self.access(access),
                    }
                }
            }
            Step::Build { nodes, .. } => {
                let nodes = nodes.iter().map(|node| self.writes(node)).collect();
                self.graphs.push(nodes);
            }
            Step::Record { command, .. } => self.recorded.push(self.writes(command)),
            Step::EndRecording => self.graphs.push(std::mem::take(&mut self.recorded)),
            Step::Update {
                graph, node, write, ..
            } => self.graphs[*graph][*node] = vec![write.clone()],
            Step::NewQueue { .. }
            | Step::Release
            | Step::WaitForEvent(_)
            | Step::WaitForQueue(_)
            | Step::BeginRecording { .. }
            | Step::DropGraph(_) => {}
        }
    }
}

pub fn run(program: &Program) -> Observations {
    let mut model = Model::default();
    program.0.iter().for_each(|step| model.step(step));
    model.seen
}
