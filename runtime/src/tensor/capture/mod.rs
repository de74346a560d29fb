//! Recording a function of tensors once, and replaying it on other tensors.

mod arguments;
mod recording;
mod recordings;
mod replay;

use std::fmt;

pub use recordings::{Call, Recordings, Take};

use super::Tensor;
use crate::error::Result;
use crate::log;

/// A function of tensors that is recorded once for each kind of arguments, optimised like a
/// [`Graph`](crate::Graph), and from then on replayed without being called.
///
/// Arguments are of one kind if they agree in type, shape, strides and queue, and in which of them
/// share storage. Each call gives new results, and copies neither those nor the arguments. Tensors
/// that the function holds are read and written as they are at each call; all else that it looks at
/// is fixed when it is recorded.
///
/// A function that cannot be replayed, such as one that reads a value to the host or draws random
/// numbers, is called each time, and one warning is logged.
///
/// ```
/// use wycl::{Binary, Captured, Device, Tensor, Unary};
///
/// let length = Captured::new(|arguments: &[Tensor]| {
///     let [x, y] = [0, 1].map(|i| arguments[i].unary(Unary::Square));
///     Ok(vec![Tensor::binary(Binary::Add, &x?, &y?)?.unary(Unary::Sqrt)?])
/// });
/// let device = Device::select_default()?;
/// let [x, y] = [3f32, 4.0].map(|value| Tensor::from_slice(&device, &[value], &[1]));
/// assert_eq!(length.call(&[&x?, &y?])?[0].to_vec::<f32>()?, [5.0]);
/// # Ok::<(), wycl::Error>(())
/// ```
pub struct Captured<F> {
    function: F,
    recordings: Recordings<()>,
}

impl<F: Fn(&[Tensor]) -> Result<Vec<Tensor>>> Captured<F> {
    /// Captures `function`, which is not called yet.
    pub fn new(function: F) -> Self {
        Self {
            function,
            recordings: Recordings::default(),
        }
    }

    /// Has the effects and the results of calling the function, and like it does not wait for them.
    pub fn call(&self, arguments: &[&Tensor]) -> Result<Vec<Tensor>> {
        match self.recordings.start(arguments)? {
            Call::Replayed(results, ()) => Ok(results),
            Call::Plain => (self.function)(&arguments.iter().copied().cloned().collect::<Vec<_>>()),
            Call::Record(take, stand_ins) => {
                let results = (self.function)(&stand_ins)?;
                drop(stand_ins);
                let (results, warning) = self.recordings.finish(take, results, ())?;
                if let Some(reason) = warning {
                    log::warn(format_args!(
                        "a captured function runs unrecorded, because it {reason}"
                    ));
                }
                Ok(results)
            }
        }
    }
}

impl<F> fmt::Debug for Captured<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Captured").finish_non_exhaustive()
    }
}
