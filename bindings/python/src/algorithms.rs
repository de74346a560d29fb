//! `wycl.algorithms`.

use pyo3::types::{PyDict, PyString, PyTuple};
use wycl::Input;
use wycl::algorithms::{self, Predicate};

use crate::error::expected;
use crate::runtime::Event;
use crate::tensor::operand::dtype_of_number;
use crate::tensor::prelude::*;

/// The type of an item: WGSL text, or a dtype.
struct ItemType(String);

impl<'py> FromPyObject<'_, 'py> for ItemType {
    type Error = Error;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> Result<Self> {
        if object.is_instance_of::<PyString>() {
            return Ok(Self(object.extract()?));
        }
        Ok(Self(match object.extract::<DTypeArg>()?.0 {
            dtype if dtype.is_complex() => format!("vec2<{}>", dtype.real()),
            dtype => dtype.name().into(),
        }))
    }
}

/// Calls `work` without the GIL on the positional arguments and `size` of a call.
fn call<T: Send>(
    arguments: &Bound<'_, PyTuple>,
    size: Option<isize>,
    work: impl FnOnce(Vec<Input<'_>>, Option<usize>) -> wycl::Result<T> + Send,
) -> Result<T> {
    let size = size.map(|size| count("size", size)).transpose()?;
    let inputs = (arguments.iter_borrowed()).map(|item| Ok(ArrayOrScalar::extract(item)?.input()));
    let inputs = inputs.collect::<Result<_>>()?;
    run(arguments.py(), || work(inputs, size))
}

/// A scan that is programmed with snippets of WGSL, like pyopencl's `GenericScanKernel`.
///
/// `input_expr` gives the item of type `dtype` for the index `i` of `N`; it may run more than once and
/// must not write. `scan_expr` combines the earlier `a` with the later `b`, and must be associative.
/// `output_statement` sees `item`, `prev_item` and `last_item`. Where `is_segment_start_expr` holds,
/// the scan starts again. `arguments` has the form `"x: array<f32>, scale: f32"`.
#[pyclass(frozen, module = "wycl.algorithms")]
struct GenericScan(algorithms::GenericScan);

#[pymethods]
impl GenericScan {
    #[new]
    #[pyo3(signature = (dtype, arguments, input_expr, scan_expr, neutral, output_statement, is_segment_start_expr=None, *, preamble=""))]
    #[expect(clippy::too_many_arguments, reason = "they are pyopencl's")]
    fn new(
        py: Python<'_>,
        dtype: ItemType,
        arguments: &str,
        input_expr: &str,
        scan_expr: &str,
        neutral: &str,
        output_statement: &str,
        is_segment_start_expr: Option<&str>,
        preamble: &str,
    ) -> Result<Self> {
        let mut builder = algorithms::GenericScan::builder(dtype.0)
            .arguments(arguments)
            .preamble(preamble)
            .input_expr(input_expr)
            .scan_expr(scan_expr)
            .neutral(neutral)
            .output_statement(output_statement);
        if let Some(text) = is_segment_start_expr {
            builder = builder.is_segment_start_expr(text);
        }
        run(py, || builder.build()).map(Self)
    }

    /// Submits the scan for `size` indices, or for each element of the first array.
    #[pyo3(signature = (*arguments, size=None))]
    fn __call__(&self, arguments: &Bound<'_, PyTuple>, size: Option<isize>) -> Result<Event> {
        let event = call(arguments, size, |inputs, size| match size {
            Some(size) => self.0.run_sized(size, inputs),
            None => self.0.run(inputs),
        });
        event.map(Event)
    }

    fn __repr__(&self) -> String {
        format!("<{:?}>", self.0)
    }
}

/// Statements of WGSL that run for each index `i` of `n`, like pyopencl's `ElementwiseKernel`.
///
/// `arguments` has the form `"x: array<f32>, scale: f32"`. `return` goes on to the next index.
#[pyclass(frozen, module = "wycl.algorithms")]
struct Elementwise(algorithms::Elementwise);

#[pymethods]
impl Elementwise {
    #[new]
    #[pyo3(signature = (arguments, operation, *, preamble=""))]
    fn new(py: Python<'_>, arguments: &str, operation: &str, preamble: &str) -> Result<Self> {
        let builder = algorithms::Elementwise::builder()
            .arguments(arguments)
            .preamble(preamble)
            .operation(operation);
        run(py, || builder.build()).map(Self)
    }

    /// Submits the statements for `size` indices, or for each element of the first array.
    #[pyo3(signature = (*arguments, size=None))]
    fn __call__(&self, arguments: &Bound<'_, PyTuple>, size: Option<isize>) -> Result<Event> {
        let event = call(arguments, size, |inputs, size| match size {
            Some(size) => self.0.run_sized(size, inputs),
            None => self.0.run(inputs),
        });
        event.map(Event)
    }

    fn __repr__(&self) -> String {
        format!("<{:?}>", self.0)
    }
}

/// A reduction that is programmed with snippets of WGSL, like pyopencl's `ReductionKernel`.
///
/// `map_expr` gives the item of type `dtype` for the index `i` of `N`, and `reduce_expr` combines the
/// earlier `a` with the later `b`. It must be associative, and need not commute.
#[pyclass(frozen, module = "wycl.algorithms")]
struct Reduction(algorithms::Reduction);

#[pymethods]
impl Reduction {
    #[new]
    #[pyo3(signature = (dtype, neutral, reduce_expr, map_expr, arguments, *, preamble=""))]
    fn new(
        py: Python<'_>,
        dtype: ItemType,
        neutral: &str,
        reduce_expr: &str,
        map_expr: &str,
        arguments: &str,
        preamble: &str,
    ) -> Result<Self> {
        let builder = algorithms::Reduction::builder(dtype.0)
            .arguments(arguments)
            .preamble(preamble)
            .map_expr(map_expr)
            .reduce_expr(reduce_expr)
            .neutral(neutral);
        run(py, || builder.build()).map(Self)
    }

    /// The result as a new array: with no axes for a scalar, else a vector of the item's scalars.
    #[pyo3(signature = (*arguments, size=None))]
    fn __call__(&self, arguments: &Bound<'_, PyTuple>, size: Option<isize>) -> Result<Array> {
        let result = call(arguments, size, |inputs, size| match size {
            Some(size) => self.0.run_sized(size, inputs),
            None => self.0.run(inputs),
        });
        result.map(Array)
    }

    fn __repr__(&self) -> String {
        format!("<{:?}>", self.0)
    }
}

/// `extra_args`: pairs of a name and a value, or a dict.
#[derive(Default)]
struct ExtraArguments<'py>(Vec<(String, Bound<'py, PyAny>)>);

impl<'py> FromPyObject<'_, 'py> for ExtraArguments<'py> {
    type Error = Error;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> Result<Self> {
        let pairs = match object.cast::<PyDict>() {
            Ok(dict) => dict.items().into_any(),
            Err(_) => object.to_owned(),
        };
        let pair = |item: Bound<'py, PyAny>| {
            let (mut name, value): (String, Bound<'py, PyAny>) =
                (item.extract()).map_err(|_| expected("a name and a value", &item))?;
            // A NumPy number keeps its type.
            if !name.contains(':')
                && let Some(dtype) = dtype_of_number(&value)?.filter(|dtype| dtype.size() >= 4)
            {
                name = format!("{name}: {dtype}");
            }
            Ok((name, value))
        };
        pairs
            .try_iter()?
            .map(|item| pair(item?))
            .collect::<Result<_>>()
            .map(Self)
    }
}

fn predicate_of<'a>(
    expression: &str,
    extra_args: &'a Option<ExtraArguments<'_>>,
    preamble: &str,
) -> Result<Predicate<'a>> {
    let mut predicate = Predicate::new(expression).preamble(preamble);
    for (name, value) in extra_args.iter().flat_map(|extra| &extra.0) {
        predicate = predicate.argument(name, ArrayOrScalar::extract(value.as_borrowed())?.input());
    }
    Ok(predicate)
}

/// The elements of `ary` for which the WGSL `predicate` on `ary[i]` holds, and their count.
///
/// The result is a vector as long as `ary`, unspecified past the count, which stays on the device.
/// `extra_args` has pairs of a name and an array or a number that the predicate may use.
#[pyfunction]
#[pyo3(signature = (ary, predicate, extra_args=None, preamble=""))]
fn copy_if(
    py: Python<'_>,
    ary: &Array,
    predicate: &str,
    extra_args: Option<ExtraArguments<'_>>,
    preamble: &str,
) -> Result<(Array, Array)> {
    let predicate = predicate_of(predicate, &extra_args, preamble)?;
    let (kept, count) = run(py, || algorithms::copy_if(ary, predicate))?;
    Ok((Array(kept), Array(count)))
}

/// As `copy_if`, for the elements for which `predicate` does not hold.
#[pyfunction]
#[pyo3(signature = (ary, predicate, extra_args=None, preamble=""))]
fn remove_if(
    py: Python<'_>,
    ary: &Array,
    predicate: &str,
    extra_args: Option<ExtraArguments<'_>>,
    preamble: &str,
) -> Result<(Array, Array)> {
    let predicate = predicate_of(predicate, &extra_args, preamble)?;
    let (kept, count) = run(py, || algorithms::remove_if(ary, predicate))?;
    Ok((Array(kept), Array(count)))
}

/// The vectors of `copy_if` and of `remove_if`, and the count of the first.
#[pyfunction]
#[pyo3(signature = (ary, predicate, extra_args=None, preamble=""))]
fn partition(
    py: Python<'_>,
    ary: &Array,
    predicate: &str,
    extra_args: Option<ExtraArguments<'_>>,
    preamble: &str,
) -> Result<(Array, Array, Array)> {
    let predicate = predicate_of(predicate, &extra_args, preamble)?;
    let (kept, rest, count) = run(py, || algorithms::partition(ary, predicate))?;
    Ok((Array(kept), Array(rest), Array(count)))
}

/// As `copy_if`, for each element `b` but those that equal the element `a` before them.
#[pyfunction]
#[pyo3(signature = (ary, is_equal_expr="a == b", extra_args=None, preamble=""))]
fn unique(
    py: Python<'_>,
    ary: &Array,
    is_equal_expr: &str,
    extra_args: Option<ExtraArguments<'_>>,
    preamble: &str,
) -> Result<(Array, Array)> {
    let is_equal = predicate_of(is_equal_expr, &extra_args, preamble)?;
    let (kept, count) = run(py, || algorithms::unique(ary, is_equal))?;
    Ok((Array(kept), Array(count)))
}

#[derive(IntoPyObject)]
enum Sorted {
    Keys(Array),
    Pairs(Array, Array),
}

/// A vector of keys in order; or with `values`, a pair of that and the values in the same order.
///
/// Equal keys keep their order, both zeros are equal, and NaN is the greatest.
#[pyfunction]
#[pyo3(signature = (keys, values=None, *, descending=false))]
fn radix_sort(
    py: Python<'_>,
    keys: &Array,
    values: Option<&Array>,
    descending: bool,
) -> Result<Sorted> {
    run(py, || match values {
        None => algorithms::radix_sort(keys, descending).map(|keys| Sorted::Keys(Array(keys))),
        Some(values) => algorithms::radix_sort_pairs(keys, values, descending)
            .map(|(keys, values)| Sorted::Pairs(Array(keys), Array(values))),
    })
}

/// Fills the module `wycl.algorithms`.
#[pyfunction]
pub fn define_algorithms(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Elementwise>()?;
    module.add_class::<GenericScan>()?;
    module.add_class::<Reduction>()?;
    add_functions!(module: copy_if, partition, radix_sort, remove_if, unique)
}
