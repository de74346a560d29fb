#![doc = include_str!("../README.md")]

mod backend;
#[doc(hidden)]
pub mod binding;
mod buffer;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod clock;
mod device;
mod dims;
mod element;
mod engine;
mod error;
mod graph;
mod handle;
mod kernel;
pub mod level_zero;
mod log;
mod memory;
mod op;
mod process;
mod promotion;
mod queue;
mod region;
mod scalar;
mod schedule;
mod settings;
mod sync;
mod tensor;
pub mod testing;
mod trace;

pub use backend::{BackendKind as Backend, DeviceType};
pub use buffer::{Accessor, Allocation, AllocationKind, Buffer, HostAccessor, mode, owner};
pub use bytemuck::{self, Pod, Zeroable};
pub use device::{Context, Device, Limits, Platform};
pub use dims::{Dims, NdRange, Range};
pub use element::{Element, Number, Value};
pub use error::{Error, ErrorCode, Mistake, Result};
pub use graph::{Executable, FinalizeOptions, Graph, Node};
pub use half::{bf16, f16};
pub use kernel::{Arg, Arguments, Constant, Kernel, Module, Parameter, Reduction};
pub use queue::{
    CommandGroup, CommandKind, Download, Event, HostTask, Profile, Queue, QueueBuilder, Required,
    Status, TaskResult, UserEvent,
};
pub use scalar::{Bool, Complex, Scalar};
pub use tensor::{Home, Index, Input, Random, Scan, Statistic, Tensor, Unique};
pub use wycl_shaders::{Aspect, Binary, DType, Kind, ScanOp, Unary};

/// Runs the code of the README and the manual as tests.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../../README.md")]
    struct Readme;
    #[doc = include_str!("../../docs/model.md")]
    struct Model;
    #[doc = include_str!("../../docs/kernels.md")]
    struct Kernels;
    #[doc = include_str!("../../docs/graphs.md")]
    struct Graphs;
    #[doc = include_str!("../../docs/tensors.md")]
    struct Tensors;
    #[doc = include_str!("../../docs/sycl.md")]
    struct Sycl;
    #[doc = include_str!("../../docs/level-zero.md")]
    struct LevelZero;
}
