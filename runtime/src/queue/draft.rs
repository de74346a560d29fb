//! What a command group asks for, and how that becomes a command for one device.

use std::fmt;
use std::sync::Arc;

use smallvec::SmallVec;
use wycl_shaders::{Extent, Memory, View};
use wycl_wgsl::{Argument, Grid, Launch};

use crate::buffer::{Operand, RawAccess};
use crate::engine::{Access, Body, Command, HostFn, StreamHandle, Work};
use crate::error::{Result, ensure};
use crate::graph::Executable;
use crate::kernel::{Arg, ArgList, Kernel, Passed};
use crate::op::{Builtin, Op};
use crate::schedule::Placement;

/// On the CPU device, a built-in operation on this many bytes runs on the submitting thread.
const TINY_BYTES: u64 = 64 << 10;

/// What a command or a graph node does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CommandKind {
    /// Nothing; it only has dependencies.
    Empty,
    /// Orders the commands of a queue.
    Barrier,
    /// A user's kernel.
    Kernel,
    /// A fill or a memset.
    Fill,
    /// A copy, also from or to the host.
    Copy,
    /// A scan.
    Scan,
    /// A matrix product.
    Matmul,
    /// An elementwise function, a conversion or new values.
    Elementwise,
    /// A reduction of a tensor.
    Reduce,
    /// A gather or a scatter.
    Index,
    /// A sort.
    Sort,
    /// A kernel of [`nn`](crate::nn).
    Network,
    /// Brings data to the device or the host and changes no value.
    Prefetch,
    /// A closure on the host.
    HostTask,
    /// A replay; in a graph, a sub-graph.
    Graph,
}

impl fmt::Display for CommandKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

#[derive(Clone)]
#[expect(
    clippy::large_enum_variant,
    reason = "a box would cost each small operation an allocation"
)]
pub(crate) enum Action {
    Nothing,
    Builtin(Builtin<Operand>),
    Launch {
        kernel: Kernel,
        grid: Grid,
        args: ArgList,
    },
    Host(HostFn),
    Replay(Executable),
}

/// A command that belongs to no device yet.
#[derive(Clone)]
pub(crate) struct Draft {
    pub kind: CommandKind,
    pub name: Option<String>,
    pub placement: Placement,
    /// They become the first accesses of the command, in this order.
    pub required: Vec<RawAccess>,
    pub action: Action,
}

impl Draft {
    pub fn empty() -> Self {
        Self {
            kind: CommandKind::Empty,
            name: None,
            placement: Placement::Free,
            required: Vec::new(),
            action: Action::Nothing,
        }
    }

    pub fn kernel(&self) -> Option<&Kernel> {
        match &self.action {
            Action::Launch { kernel, .. } => Some(kernel),
            _ => None,
        }
    }

    /// The name that the user gave it, or that of its kernel.
    pub fn label(&self) -> Option<&str> {
        self.name.as_deref().or(self.kernel().map(Kernel::name))
    }

    /// Whether building it again can give another command.
    pub fn is_dynamic(&self) -> bool {
        matches!(&self.action, Action::Launch { args, .. } if args.iter().any(|arg| arg.is_dynamic()))
    }

    /// Calls `f` for each access that it holds itself, which those of a [`Parameter`] are not.
    ///
    /// [`Parameter`]: crate::Parameter
    pub fn for_each_access(&self, mut f: impl FnMut(&RawAccess)) {
        self.required.iter().for_each(&mut f);
        match &self.action {
            Action::Builtin(builtin) => drop(builtin.map(|operand| f(&operand.access))),
            Action::Launch { args, .. } => {
                (args.iter().filter_map(Arg::operand)).for_each(|operand| f(&operand.access))
            }
            _ => {}
        }
    }

    /// The same command on other buffers.
    pub fn map_accesses(&self, mut f: impl FnMut(&RawAccess) -> RawAccess) -> Self {
        self.map_operands(|access, _| f(access))
    }

    /// The same command on other bytes. `f` is also told the width of the elements, and may move a
    /// footprint by a multiple of that.
    pub fn map_operands(&self, mut f: impl FnMut(&RawAccess, u64) -> RawAccess) -> Self {
        let required = self.required.iter().map(|access| f(access, 1)).collect();
        let mut moved =
            |operand: &Operand| operand.moved_to(f(&operand.access, operand.view.width.into()));
        let mut action = match &self.action {
            Action::Builtin(builtin) => Action::Builtin(builtin.map(&mut moved)),
            other => other.clone(),
        };
        if let Action::Launch { args, .. } = &mut action {
            (args.iter_mut().filter_map(Arg::operand_mut))
                .for_each(|operand| *operand = moved(operand));
        }
        Self {
            required,
            action,
            name: self.name.clone(),
            ..*self
        }
    }

    /// Whether it is a built-in operation that the device of `stream` [suits](Backend::suits).
    ///
    /// [`Backend::suits`]: crate::backend::Backend::suits
    pub fn suits(&self, stream: &Arc<StreamHandle>) -> bool {
        let (Action::Builtin(builtin), mut command) =
            (&self.action, Command::empty(stream.clone()))
        else {
            return false;
        };
        let op = Op::Builtin(builtin.map(|operand| bind(&mut command, operand)));
        stream.backend.suits(&op, &extents(&command))
    }

    /// Checks it against the device of `stream` and compiles what it needs.
    pub fn build(&self, stream: &Arc<StreamHandle>) -> Result<Work> {
        stream.engine.check_not_inherited()?;
        let mut command = Command::empty(stream.clone());
        command.label = stream.label(self.kind, self.label());
        for access in &self.required {
            declare(&mut command, access);
        }
        command.body = match &self.action {
            Action::Nothing => Body::Empty,
            Action::Builtin(builtin) => {
                let mut bytes = 0u64;
                let op = Op::Builtin(builtin.map(|operand| {
                    bytes =
                        bytes.saturating_add(operand.view.count() * u64::from(operand.view.width));
                    bind(&mut command, operand)
                }));
                // The size of their arrays says nothing of how long snippets take.
                let is_tiny = bytes <= TINY_BYTES && !matches!(builtin, Builtin::Snippets(_));
                lower(&command, &op, stream.backend.is_host() && is_tiny)?
            }
            Action::Launch { kernel, grid, args } => {
                let op = Op::Kernel(launch(&mut command, kernel, *grid, args)?);
                lower(&command, &op, false)?
            }
            Action::Host(run) => Body::Host {
                run: run.clone(),
                is_preview: false,
            },
            Action::Replay(executable) => {
                ensure!(
                    self.required.is_empty(),
                    Invalid,
                    "a replay takes its accessors from its graph and no others"
                );
                return executable.sequence_for(stream).map(Work::Sequence);
            }
        };
        if !matches!(command.body, Body::Device { .. }) {
            check_buffers(&command)?;
        }
        Ok(Work::Command(Arc::new(command)))
    }
}

fn check_buffers(command: &Command) -> Result<()> {
    command.buffers.iter().try_for_each(|buffer| {
        buffer.attach(command.stream.engine);
        match command.body {
            Body::Host { .. } => buffer.memory.check_fits_host(),
            _ => buffer.memory.check_fits(&*command.stream.backend),
        }
    })
}

/// Adds an access to `command`, and returns the position of its buffer.
fn declare(command: &mut Command, access: &RawAccess) -> usize {
    let resource = access.resource.real();
    let known = command
        .buffers
        .iter()
        .position(|buffer| Arc::ptr_eq(buffer, resource));
    let buffer = known.unwrap_or_else(|| {
        command.buffers.push(resource.clone());
        command.buffers.len() - 1
    });
    let RawAccess {
        footprint,
        writes,
        keep,
        ..
    } = *access;
    command.accesses.push(Access {
        buffer,
        footprint,
        writes,
        keep,
    });
    buffer
}

fn bind(command: &mut Command, Operand { access, view }: &Operand) -> View {
    View {
        memory: Memory::Operand(declare(command, access) as u32),
        offset: view.offset,
        width: view.width,
        shape: SmallVec::from_slice(&view.shape),
        strides: SmallVec::from_slice(&view.strides),
    }
}

fn launch(command: &mut Command, kernel: &Kernel, grid: Grid, args: &ArgList) -> Result<Launch> {
    let mut launch = Launch {
        kernel: kernel.0.clone(),
        grid,
        arguments: SmallVec::new(),
        reductions: Vec::new(),
    };
    for arg in args {
        arg.with_current(|passed| {
            match passed {
                Passed::Buffer(operand, element) => launch.arguments.push(Argument::Buffer {
                    view: bind(command, operand),
                    element: *element,
                    writable: operand.access.writes,
                }),
                Passed::Value(bytes, element) => launch.arguments.push(Argument::Value {
                    bytes: SmallVec::from_slice(bytes),
                    element: *element,
                }),
                Passed::Reduction(reduction) => launch
                    .reductions
                    .push(reduction.lower(|result| bind(command, result))?),
            }
            Result::<()>::Ok(())
        })?;
    }
    Ok(launch)
}

fn lower(command: &Command, op: &Op, is_tiny: bool) -> Result<Body> {
    check_buffers(command)?;
    let backend = &command.stream.backend;
    let op = backend.lower(op, &extents(command))?;
    let is_tiny = is_tiny || backend.starts_quickly(&op);
    Ok(Body::Device { op, is_tiny })
}

fn extents(command: &Command) -> SmallVec<[Extent; 4]> {
    let profile = command.stream.backend.profile();
    let memories = command.buffers.iter().map(|buffer| &buffer.memory);
    memories
        .map(|memory| profile.extent(memory.len, memory.element_size))
        .collect()
}
