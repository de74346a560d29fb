//! A program as plain data.

use std::fmt;

/// The size of every buffer.
pub const BYTES: usize = 96;

/// A box of elements in a sub-buffer that is reinterpreted to have `shape`.
#[derive(Clone)]
pub struct Region {
    pub buffer: usize,
    /// The first byte of the sub-buffer.
    pub base: usize,
    /// The bytes in an element: 1, 2 or 4.
    pub width: usize,
    pub shape: Vec<usize>,
    pub offset: Vec<usize>,
    pub extent: Vec<usize>,
}

impl Region {
    /// The position of each of its bytes in the buffer, in row-major order.
    pub fn bytes(&self) -> Vec<usize> {
        let mut elements = vec![0];
        for axis in 0..self.shape.len() {
            let along = self.offset[axis]..self.offset[axis] + self.extent[axis];
            let row = |outer: usize| along.clone().map(move |i| outer * self.shape[axis] + i);
            elements = elements.into_iter().flat_map(row).collect();
        }
        let starts = elements.into_iter().map(|i| self.base + i * self.width);
        starts.flat_map(|start| start..start + self.width).collect()
    }

    pub fn len(&self) -> usize {
        self.extent.iter().product()
    }

    pub fn size(&self) -> usize {
        self.len() * self.width
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// Sets each element to the low bytes of the key.
    Fill,
    /// Copies to the start of the destination, which may be longer and may overlap.
    Copy,
    /// Copies bytes made from the key from the host.
    Upload,
    /// A kernel that xors the key into elements of any width.
    Xor,
    /// A kernel that combines its source with what the destination holds.
    Mix,
    /// A kernel that overwrites the destination, which is `no_init`.
    Set,
    /// A sum, which is exclusive for an odd key. Its operands may overlap.
    Scan,
    /// Like `Mix`, on bytes, and the operands may overlap.
    HostTask,
}

impl Operation {
    pub fn is_kernel(self) -> bool {
        matches!(self, Self::Xor | Self::Mix | Self::Set)
    }
}

#[derive(Clone, Debug)]
pub struct Write {
    pub operation: Operation,
    /// The same as `dst` if the operation has no source.
    pub src: Region,
    pub dst: Region,
    pub key: u32,
}

#[derive(Clone, Debug)]
pub enum Command {
    Write(Write),
    Barrier,
    Replay { graph: usize },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Read,
    ReadWrite,
    Write,
    NoInit,
}

/// A host accessor. Unless it is `NoInit`, what it shows is the observation `id`.
#[derive(Clone, Debug)]
pub struct Access {
    pub id: usize,
    pub region: Region,
    pub mode: Mode,
    pub key: u8,
}

/// What one of several threads does.
#[derive(Clone, Debug)]
pub enum Errand {
    Submit { queue: usize, write: Write },
    Access(Access),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    Parameter,
    Replace,
    WholeGraph,
}

/// Buffers, graphs and the events of `Submit` are numbered as they are made.
#[derive(Clone, Debug)]
pub enum Step {
    /// With a key, its bytes are made from that; otherwise they are zeros.
    NewBuffer {
        key: Option<u32>,
    },
    /// With an id, it is written back, as that observation.
    DropBuffer {
        buffer: usize,
        id: Option<usize>,
    },
    /// Takes the place of the queue with that number, which is dropped.
    NewQueue {
        queue: usize,
        device: usize,
        in_order: bool,
    },
    /// With `is_gated`, it depends on a user event that the next `Release` signals.
    Submit {
        queue: usize,
        command: Command,
        after: Vec<usize>,
        is_gated: bool,
    },
    Download {
        queue: usize,
        region: Region,
        id: usize,
    },
    Access(Access),
    /// An accessor that lives until the next `Release`, and is used only then.
    Hold(Access),
    /// An asynchronous request that takes its place now and is awaited at the next `Release`.
    Request(Access),
    Release,
    WaitForEvent(usize),
    WaitForQueue(usize),
    /// Threads that run at once, each on bytes of its own.
    Threads(Vec<Vec<Errand>>),
    /// With `is_chain`, each node depends on all leaves.
    Build {
        device: usize,
        nodes: Vec<Command>,
        is_chain: bool,
    },
    BeginRecording {
        queues: Vec<usize>,
    },
    Record {
        queue: usize,
        command: Command,
    },
    EndRecording,
    Update {
        graph: usize,
        node: usize,
        write: Write,
        route: Route,
    },
    DropGraph(usize),
}

pub struct Program(pub Vec<Step>);

/// `count` bytes that depend on `key`, none of them zero.
pub fn noise(key: u32, count: usize) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(key.into());
    (0..count).map(|_| random.u8(1..)).collect()
}

impl fmt::Debug for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (buffer, base, bits, shape) = (self.buffer, self.base, self.width * 8, &self.shape);
        let ranges = self.offset.iter().zip(&self.extent);
        let ranges: Vec<_> = ranges.map(|(&start, len)| start..start + len).collect();
        write!(f, "(b{buffer}+{base} as u{bits}{shape:?}){ranges:?}")
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (number, step) in self.0.iter().enumerate() {
            writeln!(f, "{number:3}  {step:?}")?;
        }
        Ok(())
    }
}
