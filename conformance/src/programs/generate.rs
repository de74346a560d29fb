//! Makes a valid program from a seed. It never blocks while it holds anything up.

use std::ops::Range;

use fastrand::Rng;

use super::program::{
    Access, BYTES, Command, Errand, Mode, Operation, Program, Region, Route, Step, Write,
};

pub const QUEUES: usize = 4;
/// Sub-graphs can multiply the size of a graph with each new one.
const MAX_GRAPHS: usize = 4;
const MAX_NODES: usize = 5;

const OPERATIONS: [Operation; 8] = {
    use Operation::{Copy, Fill, HostTask, Mix, Scan, Set, Upload, Xor};
    [Fill, Copy, Upload, Xor, Mix, Set, Scan, HostTask]
};

#[derive(Clone, Copy, Default)]
struct Queue {
    device: usize,
    in_order: bool,
}

struct Graph {
    device: usize,
    nodes: Vec<Command>,
    /// Whether all its nodes are ordered, so that an update may give one any footprint.
    is_chain: bool,
    is_dropped: bool,
}

struct Generator {
    random: Rng,
    steps: Vec<Step>,
    buffers: Vec<usize>,
    next_buffer: usize,
    queues: [Queue; QUEUES],
    graphs: Vec<Graph>,
    recording: Option<(Vec<usize>, Graph)>,
    events: usize,
    observations: usize,
    /// Whether a user event or a host accessor may be holding commands up.
    is_holding: bool,
    /// The bytes of each buffer that new regions keep to.
    window: Range<usize>,
}

impl Generator {
    fn one_in(&mut self, count: usize) -> bool {
        self.random.usize(..count) == 0
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn id(&mut self) -> usize {
        self.observations += 1;
        self.observations
    }

    fn region_of(&mut self, width: usize, rank: usize) -> Region {
        let first = self.window.start.div_ceil(width);
        let room = self.window.end / width - first;
        let mut shape = vec![1; rank];
        for axis in 0..rank {
            let most = room / shape.iter().product::<usize>();
            let is_last = axis + 1 == rank;
            shape[axis] = self.random.usize(if is_last {
                most.div_ceil(2)..=most
            } else {
                1..=most.min(4)
            });
        }
        let slack = room - shape.iter().product::<usize>();
        let extent: Vec<_> = (shape.iter())
            .map(|&len| self.random.usize(1..=len).max(self.random.usize(1..=len)))
            .collect();
        let spare = shape.iter().zip(&extent).map(|(len, extent)| len - extent);
        Region {
            buffer: self.buffers[self.random.usize(..self.buffers.len())],
            base: (first + self.random.usize(..=slack)) * width,
            offset: spare.map(|spare| self.random.usize(..=spare)).collect(),
            width,
            shape,
            extent,
        }
    }

    fn words(&mut self) -> Region {
        let rank = self.random.usize(1..=3);
        self.region_of(4, rank)
    }

    fn region(&mut self) -> Region {
        let (width, rank) = (self.pick(&[1, 1, 2, 4]), self.random.usize(1..=3));
        let mut region = self.region_of(width, rank);
        if self.one_in(30) {
            region.extent[0] = 0;
        }
        region
    }

    fn write_by(&mut self, operation: Operation) -> Write {
        let (src, dst) = match operation {
            Operation::Fill | Operation::Upload | Operation::Xor => {
                let dst = self.region();
                (dst.clone(), dst)
            }
            Operation::HostTask => (self.region(), self.region()),
            Operation::Copy => match (self.region(), self.region()) {
                (long, short) if long.size() > short.size() => (short, long),
                pair => pair,
            },
            Operation::Mix | Operation::Set => loop {
                let (src, dst) = (self.words(), self.words());
                let read = src.bytes();
                if src.buffer != dst.buffer || !dst.bytes().iter().any(|at| read.contains(at)) {
                    break (src, dst);
                }
            },
            Operation::Scan => {
                let (mut src, mut dst) = (self.region_of(4, 1), self.region_of(4, 1));
                let len = src.len().min(dst.len());
                (src.extent[0], dst.extent[0]) = (len, len);
                (src, dst)
            }
        };
        let key = self.random.u32(..);
        Write {
            operation,
            src,
            dst,
            key,
        }
    }

    fn write(&mut self) -> Write {
        let operation = self.pick(&OPERATIONS);
        self.write_by(operation)
    }

    fn live_graph(&mut self, is_wanted: impl Fn(&Graph) -> bool) -> Option<usize> {
        let graphs = self.graphs.iter().enumerate();
        let graphs = graphs.filter(|(_, graph)| !graph.is_dropped && is_wanted(graph));
        self.random
            .choice(graphs.map(|(index, _)| index).collect::<Vec<_>>())
    }

    fn command(&mut self, device: usize) -> Command {
        match self.live_graph(|graph| graph.device == device) {
            Some(graph) if self.random.bool() => Command::Replay { graph },
            _ if self.one_in(12) => Command::Barrier,
            _ => Command::Write(self.write()),
        }
    }

    fn access(&mut self) -> Access {
        use Mode::{NoInit, Read, ReadWrite, Write};
        Access {
            id: self.id(),
            region: self.region(),
            mode: self.pick(&[Read, Read, Read, ReadWrite, ReadWrite, Write, NoInit]),
            key: self.random.u8(..),
        }
    }

    fn release(&mut self) {
        if std::mem::take(&mut self.is_holding) {
            self.steps.push(Step::Release);
        }
    }

    fn blocking(&mut self, step: Step) {
        self.release();
        self.steps.push(step);
    }

    fn holding(&mut self, step: Step) {
        self.is_holding = true;
        self.steps.push(step);
    }

    fn new_buffer(&mut self) {
        let key = (!self.one_in(3)).then(|| self.random.u32(..));
        self.steps.push(Step::NewBuffer { key });
        self.buffers.push(self.next_buffer);
        self.next_buffer += 1;
    }

    fn drop_buffer(&mut self, writes_back: bool) {
        let buffer = self
            .buffers
            .swap_remove(self.random.usize(..self.buffers.len()));
        if writes_back {
            let id = Some(self.id());
            self.blocking(Step::DropBuffer { buffer, id });
        } else {
            self.steps.push(Step::DropBuffer { buffer, id: None });
        }
    }

    fn new_queue(&mut self, queue: usize) {
        let (device, in_order) = (self.pick(&[0, 0, 0, 1, 2]), self.one_in(3));
        self.queues[queue] = Queue { device, in_order };
        self.steps.push(Step::NewQueue {
            queue,
            device,
            in_order,
        });
    }

    fn submit(&mut self, queue: usize) {
        let command = self.command(self.queues[queue].device);
        let count = self.pick(&[0, 0, 0, 1, 2]).min(self.events);
        let after = (0..count)
            .map(|_| self.random.usize(..self.events))
            .collect();
        let is_gated = self.one_in(6);
        self.is_holding |= is_gated;
        self.events += 1;
        self.steps.push(Step::Submit {
            queue,
            command,
            after,
            is_gated,
        });
    }

    /// The borders between the threads' bytes can lie inside a word.
    fn threads(&mut self) {
        let borders = [
            0,
            self.random.usize(24..40),
            self.random.usize(56..72),
            BYTES,
        ];
        let mut threads = Vec::new();
        for window in borders.windows(2) {
            self.window = window[0]..window[1];
            let errands =
                (0..self.random.usize(1..4)).map(|_| match self.random.usize(..=QUEUES) {
                    QUEUES => Errand::Access(self.access()),
                    queue => Errand::Submit {
                        queue,
                        write: self.write(),
                    },
                });
            threads.push(errands.collect());
        }
        self.window = 0..BYTES;
        self.blocking(Step::Threads(threads));
    }

    fn build(&mut self, device: usize) {
        let count = self.random.usize(..MAX_NODES);
        let nodes: Vec<_> = (0..count).map(|_| self.command(device)).collect();
        let is_chain = self.random.bool();
        self.steps.push(Step::Build {
            device,
            nodes: nodes.clone(),
            is_chain,
        });
        self.graphs.push(Graph {
            device,
            nodes,
            is_chain,
            is_dropped: false,
        });
    }

    fn begin_recording(&mut self, queue: usize) {
        let Queue { device, in_order } = self.queues[queue];
        let (other, mut queues) = (self.random.usize(..QUEUES), vec![queue]);
        if other != queue && self.queues[other].device == device {
            queues.push(other);
        }
        let is_chain = in_order && queues.len() == 1;
        self.steps.push(Step::BeginRecording {
            queues: queues.clone(),
        });
        let graph = Graph {
            device,
            nodes: Vec::new(),
            is_chain,
            is_dropped: false,
        };
        self.recording = Some((queues, graph));
        self.record(queue);
    }

    fn record(&mut self, queue: usize) {
        let command = self.command(self.queues[queue].device);
        let (_, graph) = self.recording.as_mut().expect("the queue records");
        graph.nodes.push(command.clone());
        let is_full = graph.nodes.len() == MAX_NODES;
        self.steps.push(Step::Record { queue, command });
        if self.random.bool() {
            let access = self.access();
            self.holding(Step::Request(access));
        }
        if is_full || self.one_in(3) {
            self.end_recording();
        }
    }

    fn end_recording(&mut self) {
        if let Some((_, graph)) = self.recording.take() {
            self.graphs.push(graph);
            self.steps.push(Step::EndRecording);
        }
    }

    fn update(&mut self) {
        let Some(graph) = self.live_graph(|graph| !graph.nodes.is_empty()) else {
            return;
        };
        let node = self.random.usize(..self.graphs[graph].nodes.len());
        let Command::Write(mut write) = self.graphs[graph].nodes[node].clone() else {
            return;
        };
        let mut route = self.pick(&[Route::Replace, Route::WholeGraph]);
        write.key = self.random.u32(..);
        if write.operation.is_kernel() && self.random.bool() {
            route = Route::Parameter;
        } else if self.graphs[graph].is_chain {
            write = self.write_by(write.operation);
        } else if ![&write.src, &write.dst]
            .iter()
            .all(|region| self.buffers.contains(&region.buffer))
        {
            return;
        }
        self.graphs[graph].nodes[node] = Command::Write(write.clone());
        self.steps.push(Step::Update {
            graph,
            node,
            write,
            route,
        });
    }

    fn step(&mut self) {
        let queue = self.random.usize(..QUEUES);
        if (self.recording.as_ref()).is_some_and(|(queues, _)| queues.contains(&queue)) {
            return self.record(queue);
        }
        let is_recording = self.recording.is_some();
        let may_add_graph = !is_recording && self.graphs.len() < MAX_GRAPHS;
        match self.random.usize(..50) {
            0..3 => {
                let step = Step::Access(self.access());
                self.blocking(step);
            }
            3..5 => {
                let step = Step::Hold(self.access());
                self.release();
                self.holding(step);
            }
            5..8 => {
                let step = Step::Request(self.access());
                self.holding(step);
            }
            8..10 => {
                let (region, id) = (self.region(), self.id());
                self.steps.push(Step::Download { queue, region, id });
            }
            10 => self.release(),
            11 if self.events > 0 => {
                let step = Step::WaitForEvent(self.random.usize(..self.events));
                self.blocking(step);
            }
            12 => self.blocking(Step::WaitForQueue(queue)),
            13 if !is_recording => self.threads(),
            14..17 if may_add_graph => self.build(self.queues[queue].device),
            17..20 if may_add_graph => self.begin_recording(queue),
            20..25 => self.update(),
            25 => {
                let writes_back = self.random.bool();
                self.drop_buffer(writes_back);
                self.new_buffer();
            }
            26 => self.new_queue(queue),
            27 => {
                if let Some(graph) = self.live_graph(|_| true) {
                    self.graphs[graph].is_dropped = true;
                    self.steps.push(Step::DropGraph(graph));
                }
            }
            _ => self.submit(queue),
        }
    }
}

pub fn program(seed: u64) -> Program {
    let mut generator = Generator {
        random: Rng::with_seed(seed),
        steps: Vec::new(),
        buffers: Vec::new(),
        next_buffer: 0,
        queues: Default::default(),
        graphs: Vec::new(),
        recording: None,
        events: 0,
        observations: 0,
        is_holding: false,
        window: 0..BYTES,
    };
    (0..generator.random.usize(1..=3)).for_each(|_| generator.new_buffer());
    (0..QUEUES).for_each(|queue| generator.new_queue(queue));
    (0..generator.random.usize(4..32)).for_each(|_| generator.step());
    generator.end_recording();
    while !generator.buffers.is_empty() {
        generator.drop_buffer(true);
    }
    Program(generator.steps)
}
