//! Runs a program on wycl.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::thread::{ScopedJoinHandle, scope};

use wycl::{
    Buffer, CommandGroup, Device, Event, Executable, FinalizeOptions, Graph, Node, Parameter,
    Queue, Result, UserEvent,
};

use super::commands::{Buffers, Downloaded, Held, Kernels, Requested};
use super::model::Observations;
use super::program::{Access, BYTES, Command, Errand, Mode, Program, Route, Step, Write, noise};

/// What all programs of a run share, so that kernels compile once.
pub struct Machine {
    pub devices: [Device; 3],
    pub kernels: Kernels,
}

/// A graph, and the key of each node.
struct Source {
    graph: Graph,
    nodes: Vec<(Node, Parameter)>,
}

impl Source {
    fn new(device: &Device) -> Result<Self> {
        let graph = Graph::new(device)?;
        Ok(Self {
            graph,
            nodes: Vec::new(),
        })
    }
}

#[derive(Clone, Default)]
struct Log(Arc<Mutex<Observations>>);

impl Log {
    fn note(&self, id: usize, bytes: Vec<u8>) {
        self.0.lock().expect("no holder panics").insert(id, bytes);
    }

    fn copy(&self) -> Observations {
        self.0.lock().expect("no holder panics").clone()
    }

    fn note_access(&self, access: &Access, shown: Vec<u8>) {
        if access.mode != Mode::NoInit {
            self.note(access.id, shown);
        }
    }
}

/// The part of a run that its threads share.
struct Shared<'a> {
    machine: &'a Machine,
    buffers: Buffers,
    queues: BTreeMap<usize, Queue>,
    graphs: Vec<Option<(Source, Executable)>>,
    log: Log,
}

impl Shared<'_> {
    fn write(&self, group: &mut CommandGroup, write: &Write, key: &Parameter) -> Result<()> {
        let Machine { devices, kernels } = self.machine;
        self.buffers
            .describe(group, write, key, (kernels, &devices[0]))
    }

    fn graph(&self, number: usize) -> &(Source, Executable) {
        self.graphs[number]
            .as_ref()
            .expect("a dropped graph is not used")
    }

    fn command(&self, group: &mut CommandGroup, command: &Command, key: &Parameter) -> Result<()> {
        match command {
            Command::Write(write) => self.write(group, write, key),
            Command::Barrier => group.barrier(),
            Command::Replay { graph } => group.replay(&self.graph(*graph).1),
        }
    }

    fn access(&self, access: &Access) -> Result<()> {
        self.log.note_access(access, self.buffers.hold(access)?());
        Ok(())
    }

    fn errand(&self, errand: &Errand) -> Result<Event> {
        match errand {
            Errand::Submit { queue, write } => {
                self.queues[queue].submit(|group| self.write(group, write, &new_key()))
            }
            Errand::Access(access) => self.access(access).map(|()| Event::default()),
        }
    }

    fn finalize(&mut self, source: Source) -> Result<()> {
        let options = FinalizeOptions::default().updatable(true);
        let executable = source.graph.finalize_with(options)?;
        self.graphs.push(Some((source, executable)));
        Ok(())
    }

    fn update(&self, graph: usize, node: usize, write: &Write, route: Route) -> Result<()> {
        let (Source { graph, nodes }, executable) = self.graph(graph);
        let (node, key) = &nodes[node];
        match route {
            Route::Parameter => key.set(write.key),
            _ => graph.replace(*node, |group| self.write(group, write, key))?,
        }
        match route {
            Route::WholeGraph => executable.update_from(graph),
            _ => executable.update(graph, &[*node]),
        }
    }
}

fn new_key() -> Parameter {
    Parameter::new(0u32)
}

fn join<T>(thread: ScopedJoinHandle<'_, T>) -> T {
    thread
        .join()
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

struct Run<'a> {
    // These come first, so that a run that stops early lets go before anything is dropped that waits.
    gates: Vec<UserEvent>,
    held: Option<(Access, Held)>,
    requests: Vec<(Access, Requested)>,
    shared: Shared<'a>,
    buffer_count: usize,
    recording: Option<Source>,
    /// Those of `Step::Submit`.
    events: Vec<Event>,
    other_events: Vec<Event>,
    downloads: Vec<(usize, Downloaded)>,
}

impl Run<'_> {
    /// Another thread awaits the requests while this one lets go.
    fn release(&mut self) -> Result<()> {
        let (requests, log) = (std::mem::take(&mut self.requests), &self.shared.log);
        scope(|scope| {
            let awaiting = (!requests.is_empty()).then(|| {
                scope.spawn(|| {
                    requests.into_iter().try_for_each(|(access, request)| {
                        pollster::block_on(request).map(|shown| log.note_access(&access, shown))
                    })
                })
            });
            self.gates.drain(..).rev().for_each(|gate| gate.signal());
            if let Some((access, held)) = self.held.take() {
                log.note_access(&access, held());
            }
            awaiting.map_or(Ok(()), join)
        })
    }

    fn step(&mut self, step: &Step) -> Result<()> {
        let shared = &mut self.shared;
        match step {
            Step::NewBuffer { key } => {
                let buffer = match *key {
                    Some(key) => Buffer::from_slice(&noise(key, BYTES))?,
                    None => Buffer::new(BYTES)?,
                };
                shared.buffers.0.insert(self.buffer_count, buffer);
                self.buffer_count += 1;
            }
            Step::DropBuffer { buffer, id } => {
                let (buffer, log) = (shared.buffers.0.remove(buffer), shared.log.clone());
                if let Some((buffer, id)) = buffer.zip(*id) {
                    buffer.set_write_back(move |bytes| log.note(id, bytes.to_vec()));
                }
            }
            Step::NewQueue {
                queue,
                device,
                in_order,
            } => {
                let builder = Queue::builder(&shared.machine.devices[*device]);
                shared
                    .queues
                    .insert(*queue, builder.in_order(*in_order).build()?);
            }
            Step::Submit {
                queue,
                command,
                after,
                is_gated,
            } => {
                let event = shared.queues[queue].submit(|group| {
                    after
                        .iter()
                        .for_each(|&event| group.depends_on(&self.events[event]));
                    if *is_gated {
                        let gate = UserEvent::new();
                        group.depends_on(&gate);
                        self.gates.push(gate);
                    }
                    shared.command(group, command, &new_key())
                })?;
                self.events.push(event);
            }
            Step::Download { queue, region, id } => {
                self.other_events.push(shared.queues[queue].submit(|group| {
                    self.downloads
                        .push((*id, shared.buffers.download(group, region)?));
                    Ok(())
                })?);
            }
            Step::Access(access) => shared.access(access)?,
            Step::Hold(access) => self.held = Some((access.clone(), shared.buffers.hold(access)?)),
            Step::Request(access) => {
                self.requests
                    .push((access.clone(), shared.buffers.request(access)?));
            }
            Step::Release => self.release()?,
            Step::WaitForEvent(event) => self.events[*event].wait()?,
            Step::WaitForQueue(queue) => shared.queues[queue].wait()?,
            Step::Threads(threads) => {
                let work = |errands: &[Errand]| errands.iter().map(|e| shared.errand(e)).collect();
                let events: Result<Vec<Vec<_>>> = scope(|scope| {
                    let threads = threads.iter().map(|errands| scope.spawn(|| work(errands)));
                    threads.collect::<Vec<_>>().into_iter().map(join).collect()
                });
                self.other_events.extend(events?.concat());
            }
            Step::Build {
                device,
                nodes,
                is_chain,
            } => {
                let mut source = Source::new(&shared.machine.devices[*device])?;
                for command in nodes {
                    let key = new_key();
                    let node = source.graph.add(|group| {
                        if *is_chain {
                            group.depends_on_all_leaves();
                        }
                        shared.command(group, command, &key)
                    })?;
                    source.nodes.push((node, key));
                }
                shared.finalize(source)?;
            }
            Step::BeginRecording { queues } => {
                let source = Source::new(shared.queues[&queues[0]].device())?;
                for queue in queues {
                    source.graph.begin_recording(&shared.queues[queue])?;
                }
                self.recording = Some(source);
            }
            Step::Record { queue, command } => {
                let key = new_key();
                let event =
                    shared.queues[queue].submit(|group| shared.command(group, command, &key))?;
                let (source, node) = self
                    .recording
                    .as_mut()
                    .zip(event.node())
                    .expect("it records");
                source.nodes.push((node, key));
            }
            Step::EndRecording => {
                let source = self.recording.take().expect("it records");
                source.graph.end_recording();
                shared.finalize(source)?;
            }
            Step::Update {
                graph,
                node,
                write,
                route,
            } => shared.update(*graph, *node, write, *route)?,
            Step::DropGraph(graph) => shared.graphs[*graph] = None,
        }
        Ok(())
    }

    fn finish(self) -> Result<Observations> {
        Event::wait_all(self.events.iter().chain(&self.other_events))?;
        let log = &self.shared.log;
        for (id, download) in self.downloads {
            log.note(id, download()?);
        }
        Ok(log.copy())
    }
}

fn begin(machine: &Machine) -> Run<'_> {
    Run {
        gates: Vec::new(),
        held: None,
        requests: Vec::new(),
        shared: Shared {
            machine,
            buffers: Buffers::default(),
            queues: BTreeMap::new(),
            graphs: Vec::new(),
            log: Log::default(),
        },
        buffer_count: 0,
        recording: None,
        events: Vec::new(),
        other_events: Vec::new(),
        downloads: Vec::new(),
    }
}

/// What the host saw, and the errors that it met. It goes on until a step that changes something fails.
pub fn run_despite_errors(
    machine: &Machine,
    program: &Program,
    mut before_step: impl FnMut(usize) -> Result<()>,
) -> (Observations, Vec<wycl::Error>) {
    let (mut run, mut errors) = (begin(machine), Vec::new());
    for (number, step) in program.0.iter().enumerate() {
        if let Err(error) = before_step(number).and_then(|()| run.step(step)) {
            errors.push(error);
            match step {
                Step::WaitForEvent(_) | Step::WaitForQueue(_) => {}
                Step::Access(access) if access.mode == Mode::Read => {}
                _ => return (run.shared.log.copy(), errors),
            }
        }
    }
    let events = run.events.iter().chain(&run.other_events);
    errors.extend(events.filter_map(|event| event.wait().err()));
    for (id, download) in run.downloads {
        download().map(|bytes| run.shared.log.note(id, bytes)).ok();
    }
    (run.shared.log.copy(), errors)
}

/// What the host saw, or the error that stopped the program.
pub fn run(machine: &Machine, program: &Program) -> Result<Observations, String> {
    let mut run = begin(machine);
    for (number, step) in program.0.iter().enumerate() {
        run.step(step)
            .map_err(|error| format!("step {number} failed: {error:?}"))?;
    }
    run.finish()
        .map_err(|error| format!("a command failed: {error:?}"))
}
