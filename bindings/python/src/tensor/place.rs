//! Where a new array goes, and how it is laid out.

use smallvec::SmallVec;
use wycl::internal::{DeviceExt, TensorExt};
use wycl::{Kind, Queue};

use crate::runtime::default_queue;
use crate::tensor::prelude::*;

/// The argument `order=`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    C,
    F,
    A,
    K,
}

impl<'py> FromPyObject<'_, 'py> for Order {
    type Error = Error;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> Result<Self> {
        match object.extract()? {
            "C" | "c" => Ok(Self::C),
            "F" | "f" => Ok(Self::F),
            "A" | "a" => Ok(Self::A),
            "K" | "k" => Ok(Self::K),
            text => Err(value_error(format!(
                "order is 'C', 'F', 'A' or 'K', not {text:?}"
            ))),
        }
    }
}

pub fn with_axes_reversed(x: &Tensor) -> wycl::Result<Tensor> {
    x.permute(&(0..x.shape().len()).rev().collect::<SmallVec<[_; 4]>>())
}

pub fn is_column_major(x: &Tensor) -> bool {
    with_axes_reversed(x).is_ok_and(|reversed| reversed.is_contiguous())
}

impl Order {
    /// `C` or `F`, for an array that is made from `x`.
    pub fn like(self, x: &Tensor) -> Self {
        match self {
            Self::A | Self::K if !x.is_contiguous() && is_column_major(x) => Self::F,
            Self::A | Self::K => Self::C,
            _ => self,
        }
    }

    /// A tensor of `shape` in this order, from a function that makes them in row-major order.
    pub fn build(
        self,
        shape: &[usize],
        make: impl FnOnce(&[usize]) -> wycl::Result<Tensor>,
    ) -> wycl::Result<Tensor> {
        if self != Self::F {
            return make(shape);
        }
        let reversed: SmallVec<[_; 4]> = shape.iter().rev().copied().collect();
        with_axes_reversed(&make(&reversed)?)
    }

    pub fn describes(self, x: &Tensor) -> bool {
        match self {
            Self::C => x.is_contiguous(),
            Self::F => is_column_major(x),
            Self::A => x.is_contiguous() || is_column_major(x),
            Self::K => true,
        }
    }

    /// `x` itself if it is laid out in this order, else a copy that is.
    pub fn apply(self, x: &Tensor) -> wycl::Result<Tensor> {
        match self {
            _ if self.describes(x) => Ok(x.clone()),
            Self::F => with_axes_reversed(&with_axes_reversed(x)?.copy()?),
            _ => x.copy(),
        }
    }
}

/// What the arguments `device`, `sycl_queue` and `usm_type` of a constructor ask for.
pub struct Place {
    pub queue: Queue,
    pub usm_type: UsmType,
}

impl Place {
    pub fn new(
        py: Python<'_>,
        device: Option<QueueArg>,
        sycl_queue: Option<QueueArg>,
        usm_type: Option<UsmType>,
        like: Option<&Tensor>,
    ) -> Result<Self> {
        if let (Some(device), Some(queue)) = (&device, &sycl_queue)
            && device.0.device() != queue.0.device()
        {
            let (asked, other) = (device.0.device(), queue.0.device());
            return Err(value_error(format!(
                "device is {asked}, but sycl_queue is on {other}"
            )));
        }
        let queue = match (sycl_queue.or(device), like) {
            (Some(QueueArg(queue)), _) => queue,
            (None, Some(like)) => like.queue().clone(),
            (None, None) => default_queue(&py.None().into_bound(py))?,
        };
        let usm_type = usm_type.or(like.map(UsmType::of));
        Ok(Self {
            queue,
            usm_type: usm_type.unwrap_or(UsmType::Device),
        })
    }

    /// The type that was `asked` for if the device has it, else the device's `default` of a kind.
    pub fn dtype(&self, asked: Option<DTypeArg>, default: Kind) -> Result<DType> {
        let device = self.queue.device();
        let dtype = asked.map_or_else(|| device.default_dtype(default), |asked| asked.0);
        device.check_dtype(dtype)?;
        Ok(dtype)
    }

    /// The array of a new tensor, which `make` is to put on the queue that it is given.
    pub fn array(
        &self,
        py: Python<'_>,
        make: impl FnOnce(&Queue) -> wycl::Result<Tensor> + Send,
    ) -> Result<Array> {
        run(py, || make(&self.queue)).map(|tensor| self.labelled(tensor))
    }

    pub fn labelled(&self, new: Tensor) -> Array {
        new.set_label(self.usm_type as u8);
        Array(new)
    }
}
