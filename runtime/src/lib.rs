#![doc = include_str!("../README.md")]

pub mod algorithms;
mod backend;
mod buffer;
#[cfg(feature = "cli")]
mod cli;
mod clock;
pub mod codecs;
mod device;
mod dims;
mod element;
mod engine;
mod error;
mod fork;
mod graph;
mod handle;
#[doc(hidden)]
pub mod internal;
pub mod interop;
mod kernel;
pub mod level_zero;
mod log;
mod memory;
mod op;
mod process;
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
pub use device::{Context, Device, Limits, MemoryUsage, Platform};
pub use dims::{Dims, NdRange, Range};
pub use element::{Element, Number, Value};
pub use error::{Error, ErrorCode, Result};
pub use graph::{Executable, FinalizeOptions, Graph, Node};
pub use half::{bf16, f16};
pub use kernel::{Arg, Arguments, Constant, Kernel, Module, Parameter, Reduction};
pub use process::serve_forked_children;
pub use queue::{
    CommandGroup, CommandKind, Download, Event, HostTask, Profile, Queue, QueueBuilder, Required,
    Status, TaskResult, UserEvent,
};
pub use scalar::{Bool, Complex, Scalar};
pub use tensor::{Captured, Home, Index, Input, Random, Scan, Statistic, Tensor, Unique, nn};
pub use wycl_shaders::{Aspect, Binary, DType, Kind, ScanOp, Unary};
