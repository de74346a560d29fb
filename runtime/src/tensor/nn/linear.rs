//! A matrix product with a bias.

use wycl_shaders::network::Layer;
use wycl_shaders::scalar::carrier;
use wycl_shaders::{Binary, DType};

use super::operands::{check_floats, check_shape, submit};
use crate::error::{Result, ensure};
use crate::tensor::Tensor;
use crate::tensor::layout::Shape;

/// `x @ weight.T + bias`, for `weight` of outputs by inputs. The last axis of `x` has the inputs.
pub fn linear(x: &Tensor, weight: &Tensor, bias: Option<&Tensor>) -> Result<Tensor> {
    check_floats("a linear layer", x, &[Some(weight), bias])?;
    ensure!(
        weight.shape().len() == 2 && x.shape().last() == weight.shape().last(),
        Invalid,
        "weights of the shape {:?} do not suit an input of the shape {:?}",
        weight.shape(),
        x.shape()
    );
    let (outputs, inputs) = (weight.shape()[0], weight.shape()[1]);
    let mut shape = Shape::from_slice(&x.shape()[..x.shape().len() - 1]);
    let rows = x.reshape_or_copy(&[shape.iter().product(), inputs])?;
    let columns = weight.transpose()?;
    shape.push(outputs);
    let Some(bias) = bias else {
        return rows.matmul(&columns)?.reshape(&shape);
    };
    check_shape("the bias", bias, &[outputs])?;
    let (device, wide) = (x.device(), carrier(x.dtype));
    let bias_end = (bias.offset() + outputs) * wide.size();
    let is_fused = !device.has_native_loops()
        && x.dtype != DType::BF16
        && inputs > 0
        && bias_end as u64 <= device.target().max_binding_bytes;
    if !is_fused {
        let y = rows.matmul(&columns)?;
        Tensor::binary_into(Binary::Add, &y, bias, &y)?;
        return y.reshape(&shape);
    }
    let y = x.blank(x.dtype, &[rows.shape()[0], outputs])?;
    let bias = bias.in_dtype(wide)?.contiguous()?;
    submit(
        Layer::Linear,
        &[Some(&y)],
        &[Some(&rows), Some(&columns), Some(&bias)],
    )?;
    y.reshape(&shape)
}
