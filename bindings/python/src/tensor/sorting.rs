//! Sorting, searching and set functions.

use wycl::internal::ScalarExt;

use crate::tensor::prelude::*;

fn check_kind(kind: Option<&str>) -> Result<()> {
    match kind {
        None | Some("stable" | "radixsort" | "mergesort") => Ok(()),
        Some(kind) => Err(value_error(format!(
            "kind is 'stable', 'radixsort' or 'mergesort', not {kind:?}"
        ))),
    }
}

/// The array, or one with no axes that compares with the elements of `other` as the number does.
fn beside(value: ArrayOrScalar<'_>, other: &Tensor) -> wycl::Result<Tensor> {
    let value = match value {
        ArrayOrScalar::Array(tensor) => return Ok(tensor.clone()),
        ArrayOrScalar::Scalar(value) => value,
    };
    let dtype = other.device().result_type(&[other.dtype()], &[value])?;
    match value {
        // An integer that the type cannot hold lies beyond all its elements.
        Scalar::Int(beyond) if dtype.is_integer() && value.to_bytes(dtype).is_err() => {
            Tensor::full(
                other.queue(),
                DType::F32,
                &[],
                f64::INFINITY.copysign(beyond as f64),
            )
        }
        _ => Tensor::full(other.queue(), dtype, &[], value),
    }
}

macro_rules! sorts {
    ($($name:ident $doc:literal;)*) => {$(
        #[doc = concat!($doc, " NaN is the greatest. The sort is always stable, whatever `stable` and `kind` say.")]
        #[pyfunction]
        #[pyo3(
            signature = (x, /, *, axis=-1, descending=false, stable=true, kind=None),
            text_signature = "(x, /, *, axis=-1, descending=False, stable=True, kind=None)"
        )]
        fn $name(py: Python<'_>, x: &Array, axis: isize, descending: bool, stable: Option<bool>, kind: Option<&str>) -> Result<Array> {
            let _ = stable;
            check_kind(kind)?;
            let axis = axis_of(axis, x.shape().len().max(1))?;
            new_array(py, || match x.shape() {
                [] => x.insert_axis(0)?.$name(0, descending)?.reshape(&[]),
                _ => x.$name(axis, descending),
            })
        }
    )*};
}

sorts! {
    sort "The elements in order along `axis`.";
    argsort "The indices that would sort the array along `axis`.";
}

/// The `values` and `indices` of the `k` "largest" or "smallest" elements along `axis`, in order;
/// for None, of the flattened array.
#[pyfunction]
#[pyo3(signature = (x, k, /, *, axis=None, mode="largest"))]
fn top_k<'py>(
    py: Python<'py>,
    x: &Array,
    k: isize,
    axis: Option<isize>,
    mode: &str,
) -> Result<Bound<'py, PyAny>> {
    if !["largest", "smallest"].contains(&mode) {
        return Err(value_error(format!(
            "mode is 'largest' or 'smallest', not {mode:?}"
        )));
    }
    let (k, axis) = (
        count("k", k)?,
        axis.map(|axis| axis_of(axis, x.shape().len()))
            .transpose()?,
    );
    let (values, indices) = run(py, || {
        let (x, axis) = axis.map_or_else(
            || flattened(x).map(|flat| (flat, 0)),
            |axis| Ok((x.0.clone(), axis)),
        )?;
        let indices = x
            .argsort(axis, mode == "largest")?
            .slice(axis, ..k)?
            .copy()?;
        Ok((x.take_along_axis(&indices, axis)?, indices))
    })?;
    named_tuple(py, "TopKResult", [("values", values), ("indices", indices)])
}

/// Where each of `x2` would go in the ascending vector `x1`: on the "left" or "right" of equal
/// elements. `sorter` holds the indices that put `x1` in order, if it is not.
#[pyfunction]
#[pyo3(signature = (x1, x2, /, *, side="left", sorter=None))]
fn searchsorted(
    py: Python<'_>,
    x1: &Array,
    x2: ArrayOrScalar<'_>,
    side: &str,
    sorter: Option<&Array>,
) -> Result<Array> {
    if !["left", "right"].contains(&side) {
        return Err(value_error(format!(
            "side is 'left' or 'right', not {side:?}"
        )));
    }
    if sorter.is_some_and(|sorter| sorter.shape() != x1.shape()) {
        return Err(value_error("sorter lacks the shape of the array"));
    }
    new_array(py, || {
        let sorted = sorter.map_or_else(|| Ok(x1.0.clone()), |sorter| x1.take(sorter, 0))?;
        sorted.searchsorted(&beside(x2, x1)?, side == "right")
    })
}

/// Whether each element of `x` equals one of `test_elements`; or with `invert`, none.
#[pyfunction]
#[pyo3(signature = (x, test_elements, /, *, invert=false))]
fn isin(
    py: Python<'_>,
    x: ArrayOrScalar<'_>,
    test_elements: ArrayOrScalar<'_>,
    invert: bool,
) -> Result<Array> {
    let ((ArrayOrScalar::Array(like), _) | (_, ArrayOrScalar::Array(like))) = (x, test_elements)
    else {
        return Err(type_error("isin needs at least one array"));
    };
    new_array(py, || {
        let found = beside(x, like)?.isin(&beside(test_elements, like)?)?;
        if invert {
            found.unary(wycl::Unary::LogicalNot)
        } else {
            Ok(found)
        }
    })
}

/// The distinct elements in ascending order. Each NaN is distinct. It waits for their count.
#[pyfunction]
#[pyo3(signature = (x, /))]
fn unique_values(py: Python<'_>, x: &Array) -> Result<Array> {
    new_array(py, || x.unique_values())
}

macro_rules! uniques {
    ($($name:ident $class:literal $doc:literal: $($field:ident),*;)*) => {$(
        #[doc = concat!("The `values` of `unique_values`, and ", $doc, ".")]
        #[pyfunction]
        #[pyo3(signature = (x, /))]
        fn $name<'py>(py: Python<'py>, x: &Array) -> Result<Bound<'py, PyAny>> {
            let unique = run(py, || x.unique())?;
            named_tuple(py, $class, [$((stringify!($field), unique.$field)),*])
        }
    )*};
}

uniques! {
    unique_counts "UniqueCountsResult" "the `counts` of each": values, counts;
    unique_inverse "UniqueInverseResult" "the `inverse_indices` that give `x` from them": values, inverse_indices;
    unique_all "UniqueAllResult" "their first `indices`, the `inverse_indices` and the `counts`":
        values, indices, inverse_indices, counts;
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    add_functions!(module: sort, argsort, top_k, searchsorted, isin)?;
    add_functions!(module: unique_values, unique_counts, unique_inverse, unique_all)
}
