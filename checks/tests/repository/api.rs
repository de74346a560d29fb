//! Traits of the public types that a private field could take away unnoticed.

use std::fmt::Debug;
use std::hash::Hash;

use wycl::*;

const fn shared<T: Debug + Send + Sync + Unpin>() {}

const fn value<T: Clone + Debug + Send + Sync + Unpin>() {}

const fn key<T: Clone + Debug + Eq + Hash + Send + Sync + Unpin>() {}

const fn error<T: std::error::Error + 'static>() {}

macro_rules! check {
    ($($traits:ident: $($type:ty),*;)*) => {
        const _: () = { $($($traits::<$type>();)*)* };
    };
}

check! {
    key: Allocation<f32>, AllocationKind, Aspect, Backend, Binary, Buffer<f32>, CommandKind, Context,
        DType, Device, DeviceType, Dims, ErrorCode, Event, Executable, FinalizeOptions, Graph, Kernel,
        Kind, Module, NdRange, Node, Parameter, Platform, Queue, Random, Range, Scan, ScanOp, Status,
        Unary, UserEvent;
    key: level_zero::EventPool, level_zero::Fence, level_zero::Mode, level_zero::PoolEvent;
    key: nn::Divisor, nn::Interpolation, nn::Softmax, nn::Total;
    value: Accessor<f32, mode::Read>, Arg, Bool, Complex<f32>, Constant, Download<f32>, Error, Index,
        Input<'_>, Limits, MemoryUsage, Profile, QueueBuilder, Reduction, Required<f32, mode::Write>,
        Scalar, Statistic, Tensor, Unique;
    value: algorithms::Elementwise, algorithms::ElementwiseBuilder, algorithms::GenericScan,
        algorithms::GenericScanBuilder, algorithms::Predicate<'_>, algorithms::Reduction,
        algorithms::ReductionBuilder;
    value: level_zero::Kernel, level_zero::Module, testing::Counters, testing::LogicalDevice;
    value: nn::Activation, nn::Attention, nn::Convolution, nn::Likelihood, nn::Loss, nn::Moments,
        nn::Norm, nn::Pool, nn::Resize, nn::Running<'_>;
    shared: Captured<fn(&[Tensor]) -> Result<Vec<Tensor>>>, CommandGroup,
        HostAccessor<f32, mode::ReadWrite, owner::AnyThread>, interop::Lease<owner::AnyThread>,
        level_zero::CommandList;
    error: Error;
}
