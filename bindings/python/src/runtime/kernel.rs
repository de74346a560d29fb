//! Users' WGSL kernels.

use pyo3::types::PyDict;
use wycl::{Aspect, Constant};

use super::select::DeviceArg;
use crate::prelude::*;

/// Values for `override`s, by name.
#[derive(Default)]
struct Constants(Vec<(String, Constant)>);

fn constant(name: &str, value: Scalar) -> Result<Constant> {
    let fitting = match value {
        Scalar::Bool(value) => Some(value.into()),
        Scalar::Int(value) => (i64::try_from(value).map(Constant::from))
            .or(u64::try_from(value).map(Constant::from))
            .ok(),
        Scalar::Float(value) => Some(value.into()),
        _ => None,
    };
    fitting.ok_or_else(|| value_error(format!("the override {name:?} cannot be {value}")))
}

impl Constants {
    fn new(given: Option<&Bound<'_, PyDict>>) -> Result<Self> {
        let mut constants = Self::default();
        // A list, since reading a value can run code that changes the dictionary.
        for item in given.map(|given| given.items()).into_iter().flatten() {
            let (name, ScalarArg(value)): (String, ScalarArg) = item.extract()?;
            let value = constant(&name, value)?;
            constants.0.push((name, value));
        }
        Ok(constants)
    }

    fn applied_to(&self, kernel: wycl::Kernel, elementwise: bool) -> wycl::Result<Kernel> {
        let kernel = if elementwise {
            kernel.elementwise()
        } else {
            kernel
        };
        (self.0.iter())
            .try_fold(kernel, |kernel, (name, value)| {
                kernel.with_constant(name, *value)
            })
            .map(Kernel)
    }
}

/// The one compute entry point of WGSL `source`. It needs no bounds checks of its own.
///
/// `constants` sets `override`s by name. `elementwise` promises that invocation `i` touches only
/// element `i` of each array as long as the range, so that it can run on arrays of any size.
#[pyclass(frozen, weakref, module = "wycl")]
pub struct Kernel(pub wycl::Kernel);

#[pymethods]
impl Kernel {
    #[new]
    #[pyo3(signature = (source, *, constants=None, elementwise=false))]
    fn new(
        py: Python<'_>,
        source: &str,
        constants: Option<&Bound<'_, PyDict>>,
        elementwise: bool,
    ) -> Result<Self> {
        let constants = Constants::new(constants)?;
        run(py, || {
            constants.applied_to(wycl::Kernel::new(source)?, elementwise)
        })
    }

    /// The name of the entry point.
    #[getter]
    fn name(&self) -> &str {
        self.0.name()
    }

    /// The aspects that a device needs to run it.
    #[getter]
    fn required_aspects(&self) -> Vec<&'static str> {
        let aspects = self.0.required_aspects();
        aspects.into_iter().map(Aspect::name).collect()
    }

    /// The same kernel with these `override`s set. Each set of values compiles once.
    #[pyo3(signature = (**constants))]
    fn with_constants(
        &self,
        py: Python<'_>,
        constants: Option<&Bound<'_, PyDict>>,
    ) -> Result<Self> {
        let constants = Constants::new(constants)?;
        run(py, || constants.applied_to(self.0.clone(), false))
    }

    /// Compiles it for `device` now rather than at its first launch.
    #[pyo3(signature = (device=None))]
    fn build(&self, py: Python<'_>, device: Option<DeviceArg>) -> Result<()> {
        let device = DeviceArg::or_default(py, device)?;
        run(py, || self.0.build(&device))
    }

    fn __repr__(&self) -> String {
        format!("<wycl.Kernel {}>", self.name())
    }
}

/// WGSL `source` with any number of kernels. `constants` sets `override`s for all of them.
#[pyclass(frozen, weakref, module = "wycl")]
pub struct Module(wycl::Module);

#[pymethods]
impl Module {
    #[new]
    #[pyo3(signature = (source, *, constants=None))]
    fn new(py: Python<'_>, source: &str, constants: Option<&Bound<'_, PyDict>>) -> Result<Self> {
        let Constants(constants) = Constants::new(constants)?;
        run(py, || {
            (constants.iter())
                .try_fold(wycl::Module::new(source)?, |module, (name, value)| {
                    module.with_constant(name, *value)
                })
                .map(Self)
        })
    }

    /// The names of its kernels.
    #[getter]
    fn kernel_names(&self) -> Vec<&str> {
        self.0.kernel_names()
    }

    /// The kernel called `name`, which takes only the variables that it uses as arguments.
    #[pyo3(signature = (name, *, elementwise=false))]
    fn kernel(&self, py: Python<'_>, name: &str, elementwise: bool) -> Result<Kernel> {
        run(py, || {
            Constants::default().applied_to(self.0.kernel(name)?, elementwise)
        })
    }

    /// Compiles all its kernels for `device` now rather than at their first launch.
    #[pyo3(signature = (device=None))]
    fn build(&self, py: Python<'_>, device: Option<DeviceArg>) -> Result<()> {
        let device = DeviceArg::or_default(py, device)?;
        run(py, || self.0.build(&device))
    }

    fn __repr__(&self) -> String {
        format!("<wycl.Module with {:?}>", self.kernel_names())
    }
}
