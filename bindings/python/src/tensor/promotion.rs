//! Questions about type promotion.

use pyo3::types::PyTuple;

use super::operand::dtype_of_number;
use crate::arguments::number;
use crate::tensor::prelude::*;

fn dtype_of(object: &Bound<'_, PyAny>) -> Result<DType> {
    match object.cast::<Array>() {
        Ok(array) => Ok(array.get().dtype()),
        Err(_) => Ok(object.extract::<DTypeArg>()?.0),
    }
}

/// The dtype of an operation on these arrays, dtypes and numbers.
///
/// It holds on the device of the first array, or else on the default device.
#[pyfunction]
#[pyo3(signature = (*arrays_and_dtypes))]
fn result_type(py: Python<'_>, arrays_and_dtypes: &Bound<'_, PyTuple>) -> Result<DTypeArg> {
    let first = (arrays_and_dtypes.iter()).find_map(|item| item.cast_into::<Array>().ok());
    let place = Place::new(py, None, None, None, first.as_ref().map(|x| &x.get().0))?;
    let (mut dtypes, mut scalars) = (Vec::new(), Vec::new());
    for item in arrays_and_dtypes {
        let own = dtype_of_number(&item)?.filter(|&dtype| place.queue.device().supports(dtype));
        match (number(&item)?, own) {
            (_, Some(dtype)) => dtypes.push(dtype),
            (Some(scalar), None) => scalars.push(scalar),
            (None, None) => dtypes.push(dtype_of(&item)?),
        }
    }
    Ok(DTypeArg(
        place.queue.device().result_type(&dtypes, &scalars)?,
    ))
}

/// Whether a dtype, or that of an array, can become `to` by one of NumPy's rules of `casting`.
/// The default, "safe", asks whether promotion leads there.
#[pyfunction]
#[pyo3(signature = (from_, to, /, *, casting="safe"))]
pub fn can_cast(from_: &Bound<'_, PyAny>, to: DTypeArg, casting: &str) -> Result<bool> {
    let like = from_.cast::<Array>().ok().map(|x| &x.get().0);
    let place = Place::new(from_.py(), None, None, None, like)?;
    let (from, to) = (dtype_of(from_)?, to.0);
    match casting {
        "no" | "equiv" => Ok(from == to),
        "safe" => Ok(place.queue.device().can_cast(from, to)),
        "same_kind" => {
            Ok((from.kind(), from.is_signed_integer()) <= (to.kind(), to.is_signed_integer()))
        }
        "unsafe" => Ok(true),
        _ => Err(value_error(format!(
            "casting is 'no', 'equiv', 'safe', 'same_kind' or 'unsafe', not {casting:?}"
        ))),
    }
}

/// The dtype object that an array has, or that anything which names a dtype stands for.
#[pyfunction(name = "_as_dtype")]
fn as_dtype(object: &Bound<'_, PyAny>) -> Result<DTypeArg> {
    dtype_of(object).map(DTypeArg)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.setattr("_as_dtype", wrap_pyfunction!(as_dtype, module)?)?;
    add_functions!(module: result_type, can_cast)
}
