//! Tensors: strided views of a buffer, with the tuned operations.

mod calculation;
mod capture;
mod creation;
mod cumulative;
mod download;
mod elementwise;
mod formula;
mod index;
mod joining;
mod layout;
mod lookup;
pub mod nn;
mod ops;
mod products;
mod promotion;
mod random;
mod raw;
mod sets;
mod snippets;
mod sorting;
mod statistics;
mod views;

use std::fmt;
use std::sync::Arc;

use wycl_shaders::DType;
use wycl_wgsl::ElementType;

pub use calculation::Calculation;
pub use capture::{Call, Captured, Recordings, Take};
pub use formula::Input;
pub use index::Index;
pub use ops::Scan;
pub use random::Random;
pub use sets::Unique;
pub use statistics::Statistic;

use self::layout::Layout;
use crate::buffer::{Buffer, Operand, new_resource, resource_with};
use crate::device::Device;
use crate::dims::{Dims, byte_size};
use crate::element::Number;
use crate::engine::Resource;
use crate::error::{Result, ensure};
use crate::graph::{begun_queues, preview, recording_queue};
use crate::kernel::{Arg, Passed};
use crate::memory::Memory;
use crate::op::Builtin;
use crate::queue::draft::Action;
use crate::queue::{CommandGroup, Event, Queue};

/// Where a new tensor's operations run: a [`Queue`], or a [`Device`] for its default queue.
pub trait Home: sealed::Home {}

mod sealed {
    pub trait Home {
        #[doc(hidden)]
        fn queue(&self) -> crate::Result<crate::Queue>;
    }
}

impl Home for Queue {}

impl sealed::Home for Queue {
    fn queue(&self) -> Result<Queue> {
        Ok(self.clone())
    }
}

impl Home for Device {}

impl sealed::Home for Device {
    fn queue(&self) -> Result<Queue> {
        Queue::default_of(self)
    }
}

/// An array of up to 32 dimensions: a type, a shape, strides and an offset over a buffer.
///
/// Views and clones share their elements. An operation is submitted to the queue of its first
/// tensor and ordered by the bytes that it uses, like any command; only those that say so wait.
/// A thread that is recording a graph for the device records its tensor operations too.
///
/// ```
/// use wycl::{Binary, Device, Statistic, Tensor};
///
/// let x = Tensor::from_slice(&Device::select_default()?, &[1.0f32, 2.0, 3.0, 4.0], &[2, 2])?;
/// let squares = Tensor::binary(Binary::Multiply, &x, &x)?;
/// assert_eq!(squares.reduce(Statistic::Mean, &[1])?.to_vec::<f32>()?, [2.5, 12.5]);
/// assert_eq!(x.matmul(&x.transpose()?)?.to_vec::<f32>()?, [5.0, 11.0, 11.0, 25.0]);
/// # Ok::<(), wycl::Error>(())
/// ```
#[derive(Clone)]
pub struct Tensor {
    resource: Arc<Resource>,
    dtype: DType,
    layout: Layout,
    queue: Queue,
}

impl Tensor {
    /// A contiguous tensor of zeros. An operation that overwrites it never pays for them.
    pub fn zeros(home: &impl Home, dtype: DType, shape: &[usize]) -> Result<Self> {
        let layout = Layout::contiguous(shape, 0, dtype)?;
        let memory = Memory::new(byte_size(shape, dtype.size())?, dtype.size() as u64);
        Ok(Self {
            resource: new_resource(memory, None),
            dtype,
            layout,
            queue: home.queue()?,
        })
    }

    /// Zeros for the result of an operation on this tensor.
    fn blank(&self, dtype: DType, shape: &[usize]) -> Result<Self> {
        Self::zeros(&self.queue, dtype, shape).inspect(|new| new.set_label(self.label()))
    }

    /// A contiguous tensor with a copy of `data`, which lists its elements in row-major order.
    pub fn from_slice<T: Number>(home: &impl Home, data: &[T], shape: &[usize]) -> Result<Self> {
        let layout = Layout::contiguous(shape, 0, T::DTYPE)?;
        Ok(Self {
            resource: resource_with(data, shape)?,
            dtype: T::DTYPE,
            layout,
            queue: home.queue()?,
        })
    }

    /// A tensor over the elements of `buffer`, with its dimensions.
    pub fn from_buffer<T: Number>(home: &impl Home, buffer: &Buffer<T>) -> Result<Self> {
        let (resource, start) = buffer.storage();
        let size = size_of::<T>() as u64;
        ensure!(
            start.is_multiple_of(size),
            Invalid,
            "byte {start} of a buffer is not aligned for {}",
            T::DTYPE
        );
        let layout = Layout::contiguous(&buffer.dims(), (start / size) as usize, T::DTYPE)?;
        Ok(Self {
            resource: resource.clone(),
            dtype: T::DTYPE,
            layout,
            queue: home.queue()?,
        })
    }

    /// A buffer over the elements of a contiguous tensor, for accessors. It has the tensor's
    /// dimensions if there are one to three, and is flat otherwise.
    pub fn buffer<T: Number>(&self) -> Result<Buffer<T>> {
        self.check_dtype::<T>()?;
        ensure!(
            self.is_contiguous(),
            Invalid,
            "{self:?} is not contiguous; use contiguous() first"
        );
        let dims = Dims::new(self.shape()).unwrap_or(self.len().into());
        Buffer::over(
            self.resource.clone(),
            (self.offset() * size_of::<T>()) as u64,
            dims,
        )
    }

    fn check_dtype<T: Number>(&self) -> Result<()> {
        ensure!(
            T::DTYPE == self.dtype,
            Invalid,
            "the tensor holds {}, not {}",
            self.dtype,
            T::DTYPE
        );
        Ok(())
    }

    /// The type of its elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The size along each axis.
    pub fn shape(&self) -> &[usize] {
        &self.layout.shape
    }

    /// The distance in elements between neighbours along each axis.
    pub fn strides(&self) -> &[isize] {
        &self.layout.strides
    }

    /// The position of its first element in its storage, in elements.
    pub fn offset(&self) -> usize {
        self.layout.offset
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.shape().iter().product()
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.shape().contains(&0)
    }

    /// Whether its elements are adjacent and in row-major order.
    pub fn is_contiguous(&self) -> bool {
        self.layout.is_contiguous()
    }

    /// The queue that runs its operations.
    pub fn queue(&self) -> &Queue {
        &self.queue
    }

    /// The device of its queue.
    pub fn device(&self) -> &Device {
        self.queue.device()
    }

    /// The same elements, with operations that run on `home`. The data follows when it is needed.
    pub fn on(&self, home: &impl Home) -> Result<Self> {
        Ok(Self {
            queue: home.queue()?,
            ..self.clone()
        })
    }

    /// A kernel argument that reads the elements as an array in row-major order.
    pub fn read(&self) -> Arg {
        self.argument(self.operand(false))
    }

    /// A kernel argument that reads and writes them. `Invalid` if elements share a position.
    pub fn read_write(&self) -> Result<Arg> {
        let mut operand = self.output()?;
        operand.access.keep = true;
        Ok(self.argument(operand))
    }

    fn argument(&self, operand: Operand) -> Arg {
        let (size, name) = (self.dtype.size() as u64, self.dtype.name());
        Arg::fixed(Passed::Buffer(
            operand,
            ElementType {
                size,
                scalar: Some(self.dtype.real()),
                name,
            },
        ))
    }

    fn operand(&self, overwritten: bool) -> Operand {
        Operand::of_view(
            self.resource.clone(),
            self.layout.view(self.dtype),
            overwritten,
        )
    }

    fn output(&self) -> Result<Operand> {
        ensure!(
            !self.layout.may_repeat(),
            Invalid,
            "cannot write to {self:?}, whose elements may share positions"
        );
        Ok(self.operand(true))
    }

    fn submit(&self, group: impl FnOnce(&mut CommandGroup) -> Result<()>) -> Result<Event> {
        let group = CommandGroup::collect(group)?;
        let begun = begun_queues();
        match recording_queue(&begun, &self.queue) {
            Some(queue) => queue.enqueue(&group, true),
            None => {
                if let Action::Builtin(builtin) = &group.draft.action
                    && !begun.is_empty()
                {
                    self.check_inputs_exist(builtin)?;
                }
                self.queue.enqueue(&group, false)
            }
        }
    }

    /// Refuses to run at once on values that a recording for another device has yet to compute.
    fn check_inputs_exist(&self, builtin: &Builtin<Operand>) -> Result<()> {
        let mut is_planned = false;
        builtin.map(|Operand { access, .. }| {
            is_planned |= access.keep
                && preview::recorded_writers(&access.resource, &access.footprint).is_some();
        });
        ensure!(
            !is_planned,
            Invalid,
            "an operation on {} cannot take a result that is being recorded for another device; \
             move its operands to that device, or run it after the replay",
            self.device()
        );
        Ok(())
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Tensor({}, shape {:?}, strides {:?})",
            self.dtype,
            self.shape(),
            self.strides()
        )
    }
}
