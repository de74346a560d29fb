//! Graphs: recorded once, and replayed many times.

use std::sync::Mutex;

use pyo3::types::PyTuple;
use wycl::{CommandKind, Executable, FinalizeOptions};

use super::event::{Event, Events};
use super::{Device, Queue, interpreter, lock};
use crate::error::expected;
use crate::prelude::*;

/// Commands and the edges between them, from `with queue.record() as graph`.
///
/// Nothing in it runs until it is replayed, which it can be once the block has ended. It keeps its
/// buffers alive, and never keeps the host from them.
#[pyclass(frozen, weakref, module = "wycl")]
pub struct Graph {
    queue: Queue,
    graph: wycl::Graph,
    options: FinalizeOptions,
    stage: Mutex<Stage>,
}

#[derive(Clone)]
enum Stage {
    New,
    Recording,
    /// Its block or its finalizing raised an exception.
    Abandoned,
    Ready(Ready),
}

#[derive(Clone)]
struct Ready {
    executable: Executable,
    /// The graph whose arguments it has: its own, or that of the last update.
    source: wycl::Graph,
    may_call_python: bool,
}

impl Graph {
    fn ready(&self, py: Python<'_>) -> Result<Ready> {
        Err(value_error(match &*lock(py, &self.stage) {
            Stage::Ready(ready) => return Ok(ready.clone()),
            Stage::New => "the graph has recorded nothing; write `with queue.record() as graph`",
            Stage::Recording => "the graph is still recording; end its `with` block first",
            Stage::Abandoned => "the recording of the graph ended with an exception",
        }))
    }

    fn set_stage(&self, py: Python<'_>, stage: Stage) {
        let _dropped_after_unlocking = std::mem::replace(&mut *lock(py, &self.stage), stage);
    }

    fn finalized(&self) -> wycl::Result<Ready> {
        let may_call_python = self.graph.nodes().into_iter().any(|node| {
            let kind = self.graph.kind(node);
            matches!(kind, Ok(CommandKind::HostTask | CommandKind::Graph))
        });
        Ok(Ready {
            executable: self.graph.finalize_with(self.options)?,
            source: self.graph.clone(),
            may_call_python,
        })
    }
}

#[pymethods]
impl Queue {
    /// A `Graph` that, as a context manager, records this queue's commands in place of running them.
    ///
    /// It also takes this thread's array operations on the device, and the commands of any queue
    /// that depends on a recorded event. `updatable` allows `Graph.update`, and `profiling` times
    /// each node of each replay. Unless one of those is on or `optimize` is off, operations are
    /// fused, and those whose results nobody can see are dropped.
    #[pyo3(signature = (*, updatable=false, profiling=false, optimize=true))]
    fn record(
        &self,
        py: Python<'_>,
        updatable: bool,
        profiling: bool,
        optimize: bool,
    ) -> Result<Graph> {
        Ok(Graph {
            queue: Self(self.0.clone()),
            graph: run(py, || wycl::Graph::new(self.0.device()))?,
            options: (FinalizeOptions::default().updatable(updatable))
                .profiling(profiling)
                .optimize(optimize),
            stage: Mutex::new(Stage::New),
        })
    }
}

#[pymethods]
impl Graph {
    fn __enter__(this: Bound<'_, Self>) -> Result<Bound<'_, Self>> {
        let (py, graph) = (this.py(), this.get());
        if !matches!(*lock(py, &graph.stage), Stage::New) {
            return Err(value_error(
                "a graph records once; a new one can hold a replay of it",
            ));
        }
        graph.set_stage(py, Stage::Recording);
        run(py, || graph.graph.begin_recording(&graph.queue.0))
            .inspect_err(|_| graph.set_stage(py, Stage::New))?;
        Ok(this)
    }

    #[pyo3(signature = (kind, /, *_exception))]
    fn __exit__(&self, kind: &Bound<'_, PyAny>, _exception: &Bound<'_, PyTuple>) -> Result<()> {
        let py = kind.py();
        if !matches!(*lock(py, &self.stage), Stage::Recording) {
            return Err(value_error("the graph is not recording"));
        }
        self.set_stage(py, Stage::Abandoned);
        py.detach(|| self.graph.end_recording());
        if kind.is_none() {
            self.set_stage(py, Stage::Ready(run(py, || self.finalized())?));
        }
        Ok(())
    }

    /// The device that can replay it.
    #[getter]
    fn device(&self) -> Device {
        Device(self.graph.device().clone())
    }

    /// Its nodes, in the order in which they were recorded.
    #[getter]
    fn nodes(&self, py: Python<'_>) -> Result<Vec<Node>> {
        Node::list(py, &self.graph, |graph| Ok(graph.nodes()))
    }

    /// How many commands a replay runs, which fusing may have made fewer than its nodes.
    #[getter]
    fn command_count(&self, py: Python<'_>) -> Result<usize> {
        Ok(self.ready(py)?.executable.command_count())
    }

    /// Submits all its nodes as one command, to `queue` or else to the one that recorded it.
    ///
    /// They act on the buffers as those are then. A queue that records gets a copy as one node.
    #[pyo3(signature = (queue=None, *, depends_on=None))]
    fn replay(
        &self,
        py: Python<'_>,
        queue: Option<&Queue>,
        depends_on: Option<Events>,
    ) -> Result<Event> {
        let (ready, queue) = (self.ready(py)?, queue.unwrap_or(&self.queue));
        let event = queue.submit(py, depends_on, |group| group.replay(&ready.executable))?;
        if ready.may_call_python {
            interpreter::finish_before_exit(py, &event.0);
        }
        Ok(event)
    }

    /// Takes over the values that its `Parameter`s have now. With `source`, a graph of the same
    /// kinds of node, kernels and edges, it takes all arguments and ranges from that.
    ///
    /// It must be `updatable`. An update is all or nothing, and changes only later replays.
    #[pyo3(signature = (source=None))]
    fn update(&self, py: Python<'_>, source: Option<&Self>) -> Result<()> {
        let mut ready = self.ready(py)?;
        if let Some(source) = source {
            ready.source = source.ready(py)?.source;
        }
        run(py, || ready.executable.update_from(&ready.source))?;
        self.set_stage(py, Stage::Ready(ready));
        Ok(())
    }

    /// Its nodes and edges in Graphviz's DOT language. `verbose` adds arguments and ranges.
    #[pyo3(signature = (*, verbose=false))]
    fn to_dot(&self, py: Python<'_>, verbose: bool) -> Result<String> {
        let graph = (self.ready(py)).map_or_else(|_| self.graph.clone(), |ready| ready.source);
        run(py, || graph.to_dot(verbose))
    }

    fn __repr__(&self, py: Python<'_>) -> Result<String> {
        let count = run(py, || Ok(self.graph.nodes().len()))?;
        let stage = match *lock(py, &self.stage) {
            Stage::New => ", not entered",
            Stage::Recording => ", recording",
            Stage::Abandoned => ", abandoned",
            Stage::Ready(_) => "",
        };
        let (plural, device) = (if count == 1 { "" } else { "s" }, self.graph.device());
        Ok(format!(
            "<wycl.Graph of {count} node{plural} on {device}{stage}>"
        ))
    }
}

/// One command of a `Graph`.
#[pyclass(frozen, eq, hash, module = "wycl")]
#[derive(PartialEq, Hash)]
pub struct Node {
    graph: wycl::Graph,
    node: wycl::Node,
}

impl Node {
    fn list(
        py: Python<'_>,
        graph: &wycl::Graph,
        find: impl FnOnce(&wycl::Graph) -> wycl::Result<Vec<wycl::Node>> + Send,
    ) -> Result<Vec<Self>> {
        let wrap = |node| Self {
            graph: graph.clone(),
            node,
        };
        Ok(run(py, || find(graph))?.into_iter().map(wrap).collect())
    }

    /// The node that `object` is, or whose recording returned it.
    pub fn named_by(object: &Bound<'_, PyAny>) -> Result<wycl::Node> {
        let of_event = || object.cast::<Event>().ok()?.get().0.node();
        let found = (object.cast::<Self>().ok()).map(|node| node.get().node);
        (found.or_else(of_event)).ok_or_else(|| expected("a Node or a recorded Event", object))
    }
}

#[pymethods]
impl Node {
    /// Its position in `Graph.nodes`.
    #[getter]
    fn index(&self) -> usize {
        self.node.index()
    }

    /// What it does, such as "kernel", "fill", "copy", "host_task", "barrier" or "graph".
    #[getter]
    fn kind(&self, py: Python<'_>) -> Result<String> {
        Ok(match run(py, || self.graph.kind(self.node))? {
            CommandKind::HostTask => "host_task".into(),
            kind => kind.to_string().to_lowercase(),
        })
    }

    /// The nodes that it follows directly.
    #[getter]
    fn predecessors(&self, py: Python<'_>) -> Result<Vec<Self>> {
        Self::list(py, &self.graph, |graph| graph.predecessors(self.node))
    }

    /// The nodes that follow it directly.
    #[getter]
    fn successors(&self, py: Python<'_>) -> Result<Vec<Self>> {
        Self::list(py, &self.graph, |graph| graph.successors(self.node))
    }

    fn __repr__(&self, py: Python<'_>) -> Result<String> {
        Ok(format!("<wycl.Node {}: {}>", self.index(), self.kind(py)?))
    }
}
