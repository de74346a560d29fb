//! Finalized graphs, and updates to them.

use std::fmt;
use std::sync::{Arc, Mutex};

use wycl_shaders::Aspect;

use super::link::{self, Blueprint, NodeSteps, Outline};
use super::optimize::optimized;
use super::{Graph, Node, preview};
use crate::device::Device;
use crate::engine::{Body, Request, Sequence, StreamHandle, Submitted, Work};
use crate::error::{ErrorCode, Result, ensure, error};
use crate::handle::shared_handle;
use crate::log;
use crate::schedule::{NodeId, Placement, QueueOrder};
use crate::sync::lock;

/// The properties of an [`Executable`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[must_use]
pub struct FinalizeOptions {
    updatable: bool,
    profiling: bool,
    is_verbatim: bool,
}

impl FinalizeOptions {
    /// Allows [`Executable::update`] and [`Executable::update_from`].
    pub fn updatable(self, updatable: bool) -> Self {
        Self { updatable, ..self }
    }

    /// Times each node of each replay, for [`Event::node_profile`](crate::Event::node_profile).
    pub fn profiling(self, profiling: bool) -> Self {
        Self { profiling, ..self }
    }

    /// Lets operations be fused, reordered and dropped where nobody can see it. This is on by default,
    /// and has no effect on an executable that is updatable or has profiling on.
    pub fn optimize(self, optimize: bool) -> Self {
        Self {
            is_verbatim: !optimize,
            ..self
        }
    }
}

/// A snapshot of a [`Graph`] with everything compiled, for [`Queue::replay`](crate::Queue::replay).
///
/// To other commands a replay is one command that uses all that its nodes use. Replays of one
/// executable never overlap. Dropping it cancels nothing. A clone names the same executable.
#[derive(Clone)]
pub struct Executable(Arc<Inner>);

pub(super) struct Inner {
    graph: u64,
    device: Device,
    stream: Arc<StreamHandle>,
    /// What updates start from, if they are allowed. Held throughout one.
    nodes: Option<Mutex<Vec<Blueprint>>>,
    /// Present if nodes are timed. An update keeps the kinds and edges, and so the steps.
    steps: Option<Arc<NodeSteps>>,
    pub sequence: Mutex<Arc<Sequence>>,
    outline: Mutex<Outline>,
    replays: Mutex<QueueOrder<NodeId>>,
}

shared_handle!(Executable);

impl Graph {
    /// A snapshot that can be replayed. The graph can go on growing.
    pub fn finalize(&self) -> Result<Executable> {
        self.finalize_with(FinalizeOptions::default())
    }

    /// As [`Graph::finalize`], with other properties.
    pub fn finalize_with(&self, options: FinalizeOptions) -> Result<Executable> {
        let (device, stream) = (self.device().clone(), self.0.stream.clone());
        ensure!(
            !options.profiling || device.has(Aspect::Profiling),
            FeatureNotSupported,
            "{device} lacks the aspect profiling"
        );
        let nodes = self.snapshot()?;
        let keeps_nodes = options.is_verbatim || options.updatable || options.profiling;
        let better = if keeps_nodes {
            Ok(None)
        } else {
            optimized(&nodes, &stream)
        };
        // The nodes as they are have been compiled, so they can run whatever became of the others.
        let better = better.inspect_err(|cause| {
            debug_assert_ne!(cause.code(), ErrorCode::Runtime, "{cause}");
            log::warn(format_args!("a graph was not optimised: {cause}"));
        });
        let (steps, spans) = link::flatten(better.ok().flatten().as_ref().unwrap_or(&nodes))?;
        let sequence = link::sequence(&stream, steps, options.profiling);
        let executable = Executable(Arc::new(Inner {
            graph: self.0.id,
            device,
            stream,
            outline: Mutex::new(Outline::of(&nodes)),
            nodes: options.updatable.then(|| Mutex::new(nodes)),
            steps: options.profiling.then(|| {
                Arc::new(NodeSteps {
                    graph: self.0.id,
                    steps: spans,
                })
            }),
            sequence: Mutex::new(sequence.clone()),
            replays: Mutex::new(QueueOrder::new(true)),
        }));
        executable.note_writes(sequence);
        Ok(executable)
    }

    /// The nodes, with the values that their parameters have now.
    fn snapshot(&self) -> Result<Vec<Blueprint>> {
        let state = self.state()?;
        let (mut nodes, mut may_race) = (state.nodes.all().to_vec(), state.nodes.may_race);
        drop(state);
        for node in nodes.iter_mut().filter(|node| node.draft.is_dynamic()) {
            let old = node.work.clone();
            node.refresh(&self.0.stream)?;
            may_race |= !old.uses_same_bytes_as(&node.work);
        }
        if may_race {
            link::check_conflicts_are_ordered(&nodes)?;
        }
        Ok(nodes)
    }
}

/// Why `new` cannot take the place of `old`, if so.
fn mismatch(old: &Blueprint, new: &Blueprint) -> Option<String> {
    let edges = |node: &Blueprint| {
        node.after
            .iter()
            .copied()
            .collect::<std::collections::BTreeSet<_>>()
    };
    let kernels = old.draft.kernel().zip(new.draft.kernel());
    if old.draft.kind != new.draft.kind {
        Some(format!(
            "it is a {} in place of a {}",
            new.draft.kind, old.draft.kind
        ))
    } else if kernels.is_some_and(|(old, new)| !old.has_same_code(new)) {
        Some("it has another kernel".into())
    } else if old.sub_graph != new.sub_graph {
        Some("its sub-graph has other nodes, kernels or edges".into())
    } else if edges(old) != edges(new) {
        Some(format!(
            "it follows the nodes {:?} in place of {:?}",
            edges(new),
            edges(old)
        ))
    } else {
        None
    }
}

impl Executable {
    /// The device that can replay it.
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// How many commands that do something a replay runs, with those of its sub-graphs.
    pub fn command_count(&self) -> usize {
        let sequence = lock(&self.0.sequence).clone();
        (sequence.steps.iter())
            .filter(|step| !matches!(step.command.body, Body::Empty))
            .count()
    }

    pub(super) fn outline(&self) -> Outline {
        lock(&self.0.outline).clone()
    }

    fn note_writes(&self, sequence: Arc<Sequence>) {
        preview::note_author(&Work::Sequence(sequence), Arc::downgrade(&self.0) as _);
    }

    /// What a replay on `stream` runs as of now.
    pub(crate) fn sequence_for(&self, stream: &StreamHandle) -> Result<Arc<Sequence>> {
        self.0.stream.engine.check_not_inherited()?;
        ensure!(
            stream.id == self.0.stream.id,
            Invalid,
            "the graph was made for another device: {}",
            self.device()
        );
        Ok(lock(&self.0.sequence).clone())
    }

    pub(crate) fn submit(
        &self,
        sequence: Arc<Sequence>,
        request: Request<'_>,
    ) -> Result<(Submitted, Option<Arc<NodeSteps>>)> {
        let mut replays = lock(&self.0.replays);
        #[expect(
            clippy::map_identity,
            reason = "it shortens the borrows to that of `replays`"
        )]
        let orders = request
            .orders
            .into_iter()
            .map(|(order, placement)| (order, placement));
        let request = Request {
            orders: orders.chain([(&mut *replays, Placement::Free)]).collect(),
            after: request.after,
            sink: request.sink,
            is_timed: request.is_timed,
        };
        Ok((
            self.0
                .stream
                .engine
                .submit(Work::Sequence(sequence), request)?,
            self.0.steps.clone(),
        ))
    }

    /// Takes over what `nodes` of `graph`, the graph that it was finalized from, do now: the values
    /// of their [`Parameter`](crate::Parameter)s, their ranges and their replacements.
    ///
    /// An update is all or nothing, never waits, and changes only later replays.
    ///
    /// # Errors
    /// `Invalid` unless it is updatable, and if two conflicting nodes would be left unordered.
    pub fn update(&self, graph: &Graph, nodes: &[Node]) -> Result<()> {
        ensure!(
            graph.0.id == self.0.graph,
            Invalid,
            "the executable was finalized from another graph; use update_from"
        );
        self.change(|blueprints| {
            for &node in nodes {
                let index = node.index_in(self.0.graph, blueprints.len())?;
                let blueprint = &mut blueprints[index];
                (blueprint.draft, blueprint.sub_graph, blueprint.work) = graph
                    .read(node, |now| {
                        (now.draft.clone(), now.sub_graph.clone(), now.work.clone())
                    })?;
                blueprint.refresh(&self.0.stream)?;
            }
            Ok(())
        })
    }

    /// Takes all arguments and ranges from `graph`, whose nodes must have the same order, kinds,
    /// kernels and edges. Otherwise as [`Executable::update`].
    pub fn update_from(&self, graph: &Graph) -> Result<()> {
        ensure!(
            graph.0.stream.id == self.0.stream.id,
            Invalid,
            "the graph is for another device: {}",
            graph.device()
        );
        let nodes = graph.snapshot()?;
        self.change(|blueprints| {
            let (old, new) = (blueprints.len(), nodes.len());
            ensure!(
                old == new,
                Invalid,
                "the graph has {new} nodes and the executable {old}"
            );
            for (index, (old, new)) in blueprints.iter_mut().zip(&nodes).enumerate() {
                if let Some(reason) = mismatch(old, new) {
                    return Err(error!(Invalid, "node {index} does not match: {reason}"));
                }
                old.clone_from(new);
            }
            Ok(())
        })
    }

    fn change(&self, edit: impl FnOnce(&mut [Blueprint]) -> Result<()>) -> Result<()> {
        self.0.stream.engine.check_not_inherited()?;
        let current = (self.0.nodes.as_ref())
            .ok_or_else(|| error!(Invalid, "the graph was not finalized as updatable"))?;
        // What is replaced may hold user code, so these two outlive the locks.
        let (mut nodes, mut sequence);
        let mut current = lock(current);
        nodes = current.clone();
        edit(&mut nodes)?;
        if !nodes
            .iter()
            .zip(&*current)
            .all(|(new, old)| new.work.uses_same_bytes_as(&old.work))
        {
            link::check_conflicts_are_ordered(&nodes)?;
        }
        let (steps, spans) = link::flatten(&nodes)?;
        let is_same_shape = self
            .0
            .steps
            .as_ref()
            .is_none_or(|timed| timed.steps == spans);
        ensure!(
            is_same_shape,
            Invalid,
            "an update cannot change the size of a sub-graph whose graph is profiled"
        );
        sequence = link::sequence(&self.0.stream, steps, self.0.steps.is_some());
        self.note_writes(sequence.clone());
        std::mem::swap(&mut *lock(&self.0.sequence), &mut sequence);
        *lock(&self.0.outline) = Outline::of(&nodes);
        std::mem::swap(&mut *current, &mut nodes);
        Ok(())
    }
}

impl fmt::Debug for Executable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Executable({})", self.device())
    }
}
