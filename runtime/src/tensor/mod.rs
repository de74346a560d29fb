//! Tensors: strided views of a buffer, with the tuned operations.

mod creation;
mod elementwise;
mod formula;
mod index;
mod joining;
mod layout;
mod lookup;
mod ops;
mod products;
mod random;
mod raw;
mod sets;
mod sorting;
mod statistics;
mod views;

use std::fmt;
use std::sync::Arc;

use wycl_shaders::DType;
use wycl_wgsl::ElementType;

pub use formula::Input;
pub use index::Index;
pub use ops::Scan;
pub use random::Random;
pub use sets::Unique;
pub use statistics::Statistic;

use self::layout::Layout;
use crate::buffer::{Buffer, Operand, RawAccess, new_resource, resource_with};
use crate::device::Device;
use crate::dims::{Dims, byte_size};
use crate::element::{Element, Number, zeroed_vec};
use crate::engine::Resource;
use crate::error::{Result, ensure};
use crate::graph::{is_any_recording_begun, preview, recording_queue};
use crate::kernel::{Arg, Passed};
use crate::memory::Memory;
use crate::op::Builtin;
use crate::queue::draft::Action;
use crate::queue::{CommandGroup, Event, Queue};
use crate::region::Footprint;
use crate::scalar::Scalar;

/// A view with more runs than this declares its bounding range, which is cheaper to track.
const MAX_TRACKED_RUNS: u64 = 4096;

/// Where a new tensor's operations run: a [`Queue`], or a [`Device`] for its default queue.
pub trait Home: sealed::Home {}

mod sealed {
    pub trait Home {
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

    /// Waits for its writers and copies the elements in row-major order. It is a host accessor in
    /// all other respects, so it previews what is being recorded.
    pub fn to_vec<T: Number>(&self) -> Result<Vec<T>> {
        self.check_dtype::<T>()?;
        let mut values: Vec<T> = zeroed_vec(self.len())?;
        self.read_into_zeros(bytemuck::cast_slice_mut(&mut values))?;
        Ok(values)
    }

    /// Waits for its only element.
    pub fn item(&self) -> Result<Scalar> {
        ensure!(
            self.len() == 1,
            Invalid,
            "the shape {:?} is not one number",
            self.shape()
        );
        let mut bytes = [0; 16];
        self.read_into_zeros(&mut bytes[..self.dtype.size()])?;
        Ok(Scalar::from_bytes(self.dtype, bytes))
    }

    /// As [`Tensor::to_vec`], into `out`, which holds as many zero bytes.
    #[doc(hidden)]
    pub fn read_into_zeros(&self, out: &mut [u8]) -> Result<()> {
        let (len, room) = (self.len() * self.dtype.size(), out.len());
        ensure!(len == room, Invalid, "{len} bytes do not fill {room}");
        if self.is_contiguous() {
            return self.operand(false).access.read_into(true, out);
        }
        // The device gathers the elements at once, also from a preview and while this thread records.
        let RawAccess {
            resource,
            footprint,
            ..
        } = self.operand(false).access;
        let writers = preview::recorded_writers(&resource, &footprint);
        let preview = writers
            .map(|writers| writers.start(&resource, &footprint))
            .transpose()?;
        let resource = preview
            .as_ref()
            .map_or(resource, |preview| preview.result.clone());
        // Its own queue keeps it out of the order and the errors of the user's.
        let queue = Queue::builder(self.device()).error_handler(drop).build()?;
        let gathered = Self::zeros(&queue, self.dtype, self.shape())?;
        queue.submit(|group| {
            group.copy_tensor(
                &Self {
                    resource,
                    ..self.clone()
                },
                &gathered,
            )
        })?;
        gathered.operand(false).access.read_into(false, out)
    }

    fn check_dtype<T: Number + Element>(&self) -> Result<()> {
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
        let view = self.layout.view(self.dtype);
        let exact =
            Footprint::of_view(&view).filter(|footprint| footprint.run_count() <= MAX_TRACKED_RUNS);
        let access = RawAccess {
            resource: self.resource.clone(),
            footprint: exact.unwrap_or_else(|| Footprint::range(view.bounds())),
            writes: overwritten,
            keep: !overwritten || exact.is_none(),
        };
        Operand { access, view }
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
        match recording_queue(&self.queue) {
            Some(queue) => queue.enqueue(&group, true),
            None => {
                if let Action::Builtin(builtin) = &group.draft.action
                    && is_any_recording_begun()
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
