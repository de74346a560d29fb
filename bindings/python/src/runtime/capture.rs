//! The native half of `wycl.capture`.

use std::sync::Arc;

use pyo3::types::PyTuple;
use wycl::internal::{Call, Recordings};

use crate::callback::call_python;
use crate::prelude::*;

/// The recordings of one function for one value of its arguments that are no arrays.
#[pyclass(frozen, module = "wycl._native", name = "Recordings")]
pub struct Calls(Recordings<Arc<Py<PyAny>>>);

/// The arrays and the outline of a result, or no arrays and the result itself; and a reason to warn.
type Ended = (Option<Vec<Array>>, Py<PyAny>, Option<String>);

fn arrays(tensors: Vec<Tensor>) -> Vec<Array> {
    tensors.into_iter().map(Array).collect()
}

#[pymethods]
impl Calls {
    #[new]
    fn new() -> Self {
        Self(Recordings::default())
    }

    /// None asks for a plain call. `record` is `_record` of `_capture.py`, but for the arrays.
    fn call(
        &self,
        given: Vec<Bound<'_, Array>>,
        record: &Bound<'_, PyAny>,
    ) -> Result<Option<Ended>> {
        let py = record.py();
        let tensors: Vec<_> = given.iter().map(|array| &array.get().0).collect();
        let (take, stand_ins) = match run(py, || self.0.start(&tensors))? {
            Call::Replayed(results, outline) => {
                return Ok(Some((Some(arrays(results)), outline.clone_ref(py), None)));
            }
            Call::Plain => return Ok(None),
            Call::Record(take, stand_ins) => (take, stand_ins),
        };
        // Python's handles end here, so any that are left have been kept by the function.
        let recorded = || {
            let returned = call_python(record, PyTuple::new(py, arrays(stand_ins))?)?;
            let (results, outline, reason): (Vec<Bound<'_, Array>>, Py<PyAny>, Option<String>) =
                returned.extract()?;
            let results: Vec<_> = results.iter().map(|array| array.get().0.clone()).collect();
            PyResult::Ok((results, outline, reason))
        };
        match recorded() {
            Ok((_, result, Some(reason))) => {
                run(py, || self.0.give_up(take))?;
                Ok(Some((None, result, Some(reason))))
            }
            Ok((results, outline, None)) => {
                let kept = Arc::new(outline.clone_ref(py));
                let (results, warning) = run(py, || self.0.finish(take, results, kept))?;
                Ok(Some((
                    Some(arrays(results)),
                    outline,
                    warning.map(String::from),
                )))
            }
            Err(raised) => {
                py.detach(|| drop(take));
                Err(raised.into())
            }
        }
    }
}
