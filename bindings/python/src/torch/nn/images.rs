//! Convolution, pooling and resizing.

use wycl::Statistic;
use wycl::nn::{Convolution, Divisor, Interpolation, Pool, Resize};

use super::{Aten, Counts, OrElse, for_floats, triple};
use crate::tensor::prelude::*;

type Gradients = (Option<Aten>, Option<Aten>, Option<Aten>);

fn layer_of(
    [stride, padding, dilation, extra]: [Counts; 4],
    transposed: bool,
    groups: i64,
) -> Convolution {
    let layer = (Convolution::new().stride(&stride.0).padding(&padding.0))
        .dilation(&dilation.0)
        .groups(groups.max(0) as usize);
    if transposed {
        layer.transposed(&extra.0)
    } else {
        layer
    }
}

#[pyfunction]
#[expect(clippy::too_many_arguments, reason = "it has torch's signature")]
fn convolution(
    py: Python<'_>,
    x: Aten,
    weight: Aten,
    bias: Option<Aten>,
    stride: Counts,
    padding: Counts,
    dilation: Counts,
    transposed: bool,
    output_padding: Counts,
    groups: i64,
) -> Result<OrElse<Aten>> {
    let layer = layer_of(
        [stride, padding, dilation, output_padding],
        transposed,
        groups,
    );
    for_floats(py, &x, || {
        layer.forward(&x, &weight, bias.as_deref()).map(Aten)
    })
}

#[pyfunction]
#[expect(clippy::too_many_arguments, reason = "it has torch's signature")]
fn convolution_backward(
    py: Python<'_>,
    dy: Aten,
    x: Aten,
    weight: Aten,
    _bias_sizes: &Bound<'_, PyAny>,
    stride: Counts,
    padding: Counts,
    dilation: Counts,
    transposed: bool,
    output_padding: Counts,
    groups: i64,
    wanted: [bool; 3],
) -> Result<OrElse<Gradients>> {
    let layer = layer_of(
        [stride, padding, dilation, output_padding],
        transposed,
        groups,
    );
    let all_but_channels: Vec<_> = (0..dy.shape().len()).filter(|&axis| axis != 1).collect();
    for_floats(py, &x, || {
        Ok(triple([
            (wanted[0].then(|| layer.input_gradient(&dy, &weight, x.shape()))).transpose()?,
            (wanted[1].then(|| layer.weight_gradient(&dy, &x, weight.shape()))).transpose()?,
            (wanted[2].then(|| dy.reduce(Statistic::Sum(None), &all_but_channels))).transpose()?,
        ]))
    })
}

/// The windows of a pooling operator, over images with or without a batch axis.
#[pyclass(frozen, module = "wycl.torch")]
struct Windows {
    pool: Pool,
    axes: usize,
}

impl Windows {
    /// Runs `work` with a function that adds a batch axis if `x` lacks one, and one that removes it.
    fn with_batch<T: Send>(
        &self,
        py: Python<'_>,
        x: &Tensor,
        work: impl FnOnce(
            &dyn Fn(&Tensor) -> wycl::Result<Tensor>,
            &dyn Fn(Tensor) -> wycl::Result<Aten>,
        ) -> wycl::Result<T>
        + Send,
    ) -> Result<OrElse<T>> {
        let rank = x.shape().len();
        if !(self.axes + 1..=self.axes + 2).contains(&rank) {
            return Ok(OrElse(None));
        }
        for_floats(py, x, || match rank == self.axes + 2 {
            true => work(&|x| Ok(x.clone()), &|y| Ok(Aten(y))),
            false => work(&|x| x.insert_axis(0), &|y| y.remove_axes(&[0]).map(Aten)),
        })
    }
}

#[pymethods]
impl Windows {
    #[staticmethod]
    #[pyo3(signature = (axes, size, stride, padding, dilation, ceil_mode, counts_padding=true, divisor=None))]
    #[expect(clippy::too_many_arguments, reason = "they are torch's")]
    fn sliding(
        axes: usize,
        size: Counts,
        stride: Counts,
        padding: Counts,
        dilation: Counts,
        ceil_mode: bool,
        counts_padding: bool,
        divisor: Option<i32>,
    ) -> Self {
        let stride = if stride.0.is_empty() {
            &size.0
        } else {
            &stride.0
        };
        let by_size = if counts_padding {
            Divisor::Padded
        } else {
            Divisor::Inside
        };
        let pool = (Pool::new(&size.0).stride(stride).padding(&padding.0))
            .dilation(&dilation.0)
            .round_up(ceil_mode)
            .divisor(divisor.map_or(by_size, Divisor::Fixed));
        Self { pool, axes }
    }

    #[staticmethod]
    fn adaptive(axes: usize, size: Counts) -> Self {
        let pool = Pool::adaptive(&size.0);
        Self { pool, axes }
    }

    fn max(&self, py: Python<'_>, x: Aten) -> Result<OrElse<(Aten, Aten)>> {
        self.with_batch(py, &x, |add, remove| {
            let [y, indices] = self.pool.max_with_indices(&add(&x)?)?;
            Ok((remove(y)?, remove(indices)?))
        })
    }

    fn max_backward(
        &self,
        py: Python<'_>,
        dy: Aten,
        x: Aten,
        indices: Aten,
    ) -> Result<OrElse<Aten>> {
        self.with_batch(py, &x, |add, remove| {
            remove((self.pool).max_gradient(&add(&dy)?, &add(&indices)?, add(&x)?.shape())?)
        })
    }

    fn average(&self, py: Python<'_>, x: Aten) -> Result<OrElse<Aten>> {
        self.with_batch(py, &x, |add, remove| remove(self.pool.average(&add(&x)?)?))
    }

    fn average_backward(&self, py: Python<'_>, dy: Aten, x: Aten) -> Result<OrElse<Aten>> {
        self.with_batch(py, &x, |add, remove| {
            remove(self.pool.average_gradient(&add(&dy)?, add(&x)?.shape())?)
        })
    }
}

/// Resizes `x` to `size`. With an `input` shape, `x` is the gradient of that instead.
#[pyfunction]
fn resize(
    py: Python<'_>,
    mode: &str,
    x: Aten,
    size: Counts,
    input: Option<Counts>,
    align_corners: bool,
    mut factors: Vec<Option<f64>>,
) -> Result<OrElse<Aten>> {
    let interpolation = match mode {
        "nearest" => Interpolation::Nearest,
        "nearest_exact" => Interpolation::NearestExact,
        "linear" => Interpolation::Linear,
        "cubic" => Interpolation::Cubic,
        "smooth_linear" => Interpolation::SmoothLinear,
        "smooth_cubic" => Interpolation::SmoothCubic,
        _ => return Err(value_error(format!("{mode} is no mode of interpolation"))),
    };
    let shape = input.as_ref().map_or(x.shape(), |input| &input.0);
    if shape.len() != size.0.len() + 2 {
        return Ok(OrElse(None));
    }
    factors.resize(size.0.len(), None);
    for ((factor, from), to) in factors.iter_mut().zip(&shape[2..]).zip(&size.0) {
        // torch's linear kernels copy an axis that keeps its length.
        let is_copied = from == to && interpolation == Interpolation::Linear;
        *factor = factor.filter(|&factor| factor > 0.0 && !is_copied);
    }
    let resize =
        (Resize::new(interpolation, &size.0).align_corners(align_corners)).factors(&factors);
    for_floats(py, &x, || match input {
        Some(_) => resize.gradient(&x, shape).map(Aten),
        None => resize.forward(&x).map(Aten),
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Windows>()?;
    add_functions!(module: convolution, convolution_backward, resize)
}
