//! The layers of neural networks, forwards and backwards.
//!
//! Images have the axes batch, channels, and one to three of space. Operands have any strides and one
//! float type; `F16` and `BF16` are computed in `F32`. Results are new tensors, and the same on every run.
//!
//! ```
//! use wycl::nn::{Activation, linear};
//! use wycl::{Device, Tensor};
//!
//! let device = Device::select_default()?;
//! let x = Tensor::from_slice(&device, &[1.0f32, 2.0], &[1, 2])?;
//! let weight = Tensor::from_slice(&device, &[1.0f32, 1.0, 1.0, -1.0], &[2, 2])?;
//! let y = Activation::Relu.forward(&linear(&x, &weight, None)?)?;
//! assert_eq!(y.to_vec::<f32>()?, [3.0, 0.0]);
//! # Ok::<(), wycl::Error>(())
//! ```

mod activation;
mod arithmetic;
mod attention;
mod convolution;
mod embedding;
mod likelihood;
mod linear;
mod loss;
mod norm;
mod operands;
mod patches;
mod pool;
mod resize;
mod softmax;

pub use activation::{Activation, dropout, dropout_gradient};
pub use attention::Attention;
pub use convolution::Convolution;
pub use embedding::{embedding, embedding_gradient, gather_gradient};
pub use likelihood::Likelihood;
pub use linear::linear;
pub use loss::{Loss, Total};
pub use norm::{Moments, Norm, Running};
pub use pool::Pool;
pub use resize::{Interpolation, Resize};
pub use softmax::Softmax;
pub use wycl_shaders::network::Divisor;
