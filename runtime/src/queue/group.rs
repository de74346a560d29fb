//! Command groups: one command, with its accessors and dependencies.

use smallvec::SmallVec;
use wycl_wgsl::Grid;

use super::draft::{Action, CommandKind, Draft};
use super::event::Event;
use crate::dims::Range;
use crate::error::{Result, ensure};
use crate::graph::Executable;
use crate::kernel::{Arguments, Kernel};
use crate::schedule::Placement;
use crate::sync::unique_id;

/// SYCL's `handler`: collects at most one command and what it depends on.
///
/// [`Queue::submit`](crate::Queue::submit) and [`Graph::add`](crate::Graph::add) lend one to a
/// closure. Nothing is submitted unless the closure succeeds.
///
/// ```
/// # let queue = wycl::Queue::new(&wycl::Device::select_default()?)?;
/// let (data, start) = (wycl::Buffer::<u8>::new(4)?, wycl::UserEvent::new());
/// let fill = queue.submit(|group| {
///     group.depends_on(&start);
///     group.fill(data.write(), 1)
/// })?;
/// assert_eq!(fill.status(), wycl::Status::Submitted);
/// start.signal();
/// fill.wait()?;
/// # Ok::<(), wycl::Error>(())
/// ```
pub struct CommandGroup {
    pub(crate) draft: Draft,
    pub(crate) after: SmallVec<[Event; 1]>,
    pub(crate) after_leaves: bool,
    id: Option<u64>,
}

impl CommandGroup {
    /// The group that `fill` describes.
    pub(crate) fn collect(fill: impl FnOnce(&mut Self) -> Result<()>) -> Result<Self> {
        let mut group = Self {
            draft: Draft::empty(),
            after: SmallVec::new(),
            after_leaves: false,
            id: None,
        };
        fill(&mut group)?;
        Ok(group)
    }

    /// Ties accessors to the host task of this group.
    pub(super) fn id(&mut self) -> u64 {
        *self.id.get_or_insert_with(unique_id)
    }

    pub(crate) fn set(&mut self, kind: CommandKind, action: Action) -> Result<()> {
        let first = self.draft.kind;
        ensure!(
            first == CommandKind::Empty,
            Invalid,
            "a command group holds one command, and this one has a {first} already"
        );
        (self.draft.kind, self.draft.action) = (kind, action);
        Ok(())
    }

    /// Makes the command follow an [`Event`] of any queue, or a [`Node`](crate::Node) of the graph
    /// that it is added to. If that fails, the command fails with `DependencyFailed`.
    pub fn depends_on(&mut self, dependency: impl Into<Event>) {
        self.after.push(dependency.into());
    }

    /// In a graph, makes the node follow every node that has no successor so far.
    pub fn depends_on_all_leaves(&mut self) {
        self.after_leaves = true;
    }

    /// Names the command in traces and in a graph's DOT text.
    pub fn set_name(&mut self, name: impl Into<String>) {
        self.draft.name = Some(name.into());
    }

    /// Runs `kernel` once for each index of `range`.
    pub fn parallel_for(
        &mut self,
        range: impl Into<Range>,
        kernel: &Kernel,
        args: impl Arguments,
    ) -> Result<()> {
        self.launch(range.into().grid()?, kernel, args)
    }

    /// Runs `kernel` once.
    pub fn single_task(&mut self, kernel: &Kernel, args: impl Arguments) -> Result<()> {
        self.launch(Grid::Single, kernel, args)
    }

    fn launch(&mut self, grid: Grid, kernel: &Kernel, args: impl Arguments) -> Result<()> {
        let (kernel, args) = (kernel.clone(), args.into_list());
        self.set(CommandKind::Kernel, Action::Launch { kernel, grid, args })
    }

    /// Follows all earlier commands of the queue, and precedes all later ones.
    pub fn barrier(&mut self) -> Result<()> {
        self.set(CommandKind::Barrier, Action::Nothing)?;
        self.draft.placement = Placement::Barrier;
        Ok(())
    }

    /// Follows only `events`, and precedes all later commands of the queue.
    pub fn barrier_after(&mut self, events: &[Event]) -> Result<()> {
        self.set(CommandKind::Barrier, Action::Nothing)?;
        self.draft.placement = Placement::Gate;
        self.after.extend(events.iter().cloned());
        Ok(())
    }

    /// Replays a graph. In another graph, this adds a snapshot of it as a sub-graph.
    pub fn replay(&mut self, executable: &Executable) -> Result<()> {
        self.set(CommandKind::Graph, Action::Replay(executable.clone()))
    }
}

impl std::fmt::Debug for CommandGroup {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "CommandGroup({})", self.draft.kind)
    }
}
