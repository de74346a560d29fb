//! Pointwise operators: a formula traced in Python, which runs as one kernel with no Python between.

use pyo3::types::{PyDict, PyList, PyString, PyTuple};
use smallvec::SmallVec;
use wycl::Kind;
use wycl::internal::{Calculation, carrier};

use super::dlpack::Torch;
use super::promotion::{Promotion, can_cast};
use super::typing::{Argument, Instruction, Role, calculation};
use super::{Aten, OrElse};
use crate::dtype;
use crate::once::intern;
use crate::tensor::prelude::*;

type Arguments = SmallVec<[(Argument, Role); 4]>;

struct Parameter {
    name: Py<PyString>,
    role: Role,
    default: Py<PyAny>,
}

#[pyclass(frozen, module = "wycl.torch")]
struct Formula {
    /// For each [`Kind`] of promoted type, unless it is not taken.
    instructions: [Option<Vec<Instruction>>; 4],
    parameters: Vec<Parameter>,
    /// Whether integers are promoted to the default float type.
    needs_floats: bool,
    /// Whether narrow types are computed in wider ones. A comparison must round its operands first.
    widens: bool,
}

impl Formula {
    /// The object that the call has for each parameter.
    fn bind<'py>(
        &self,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<SmallVec<[Bound<'py, PyAny>; 4]>> {
        let (py, mut given) = (args.py(), args.iter());
        let object = |parameter: &Parameter| {
            let found = match (given.next(), kwargs) {
                (None, Some(kwargs)) => kwargs.get_item(&parameter.name)?,
                (positional, _) => positional,
            };
            Ok((found.filter(|found| !found.is_none()))
                .unwrap_or_else(|| parameter.default.bind(py).clone()))
        };
        self.parameters.iter().map(object).collect()
    }

    fn calculation(
        &self,
        py: Python<'_>,
        objects: impl Iterator<Item = Result<Argument>>,
        is_in_place: bool,
    ) -> Result<Option<Calculation>> {
        let (mut arguments, mut promotion) = (Arguments::new(), Promotion::default());
        for (argument, parameter) in objects.zip(&self.parameters) {
            let argument = argument?;
            match &argument {
                _ if !matches!(parameter.role, Role::Operand | Role::Bound) => {}
                Argument::Tensor(x) => promotion.tensor(x.dtype(), !x.shape().is_empty()),
                Argument::Number(_, Some(dtype)) => promotion.tensor(*dtype, false),
                Argument::Number(value, None) => promotion.number(value.kind()),
            }
            arguments.push((argument, parameter.role));
        }
        let Some(mut promoted) = promotion.result(py)? else {
            return Ok(None);
        };
        if self.needs_floats && promoted.kind() < Kind::Float {
            promoted = Torch::get(py).default_float(py)?;
        }
        let Some(instructions) = &self.instructions[promoted.kind() as usize] else {
            return Ok(None);
        };
        let working = match self.widens && promoted.is_float() {
            true => carrier(promoted),
            false => promoted,
        };
        let mut built = calculation(instructions, &arguments, [promoted, working])?;
        if let Some(built) = built.as_mut().filter(|_| is_in_place) {
            let Argument::Tensor(output) = arguments.swap_remove(0).0 else {
                let message = "cannot write a result on wycl to a tensor of the CPU".into();
                return Err(Error::Named("RuntimeError", message));
            };
            let result = built.expression.dtype(built.expression.result());
            if !can_cast(result, output.dtype()) {
                let [result, output] = [result, output.dtype()].map(dtype::name);
                return Err(type_error(format!(
                    "result type {result} can't be cast to the desired output type {output}"
                )));
            }
            built.output = Some(output);
        }
        Ok(built)
    }

    fn single(
        &self,
        args: &Bound<'_, PyTuple>,
        kwargs: Option<&Bound<'_, PyDict>>,
        is_in_place: bool,
    ) -> Result<Option<Option<Tensor>>> {
        let (py, objects) = (args.py(), self.bind(args, kwargs)?);
        let arguments = objects.iter().map(|object| object.extract());
        (self.calculation(py, arguments, is_in_place)?)
            .map(|calculation| run(py, || calculation.run()))
            .transpose()
    }

    /// Runs the formula for each position of the arguments that are lists.
    fn several(
        &self,
        args: &Bound<'_, PyTuple>,
        kwargs: Option<&Bound<'_, PyDict>>,
        is_in_place: bool,
    ) -> Result<Option<Vec<Tensor>>> {
        let (py, objects) = (args.py(), self.bind(args, kwargs)?);
        let lists = objects.iter().map(|object| object.cast::<PyList>().ok());
        let lists: SmallVec<[_; 4]> = lists.collect();
        let mut lengths = lists.iter().flatten().map(|list| list.len());
        let count = lengths.next().unwrap_or(0);
        if count == 0 || lengths.any(|len| len != count) {
            return Ok(None);
        }
        let mut all = Vec::with_capacity(count);
        for position in 0..count {
            let arguments = lists.iter().zip(&objects).map(|(list, object)| match list {
                Some(list) => list.get_item(position)?.extract(),
                None => object.extract(),
            });
            match self.calculation(py, arguments, is_in_place)? {
                Some(calculation) => all.push(calculation),
                None => return Ok(None),
            }
        }
        run(py, || Calculation::run_each(&all)).map(Some)
    }
}

#[pymethods]
impl Formula {
    #[new]
    fn new(
        instructions: [Option<Vec<Instruction>>; 4],
        parameters: Vec<(Py<PyString>, String, Py<PyAny>)>,
        needs_floats: bool,
        widens: bool,
    ) -> Self {
        let parameter = |(name, role, default): (_, String, _)| Parameter {
            name,
            role: match &*role {
                "bound" => Role::Bound,
                "value" => Role::Value,
                "factor" => Role::Factor,
                "mask" => Role::Mask,
                _ => Role::Operand,
            },
            default,
        };
        Self {
            instructions,
            parameters: parameters.into_iter().map(parameter).collect(),
            needs_floats,
            widens,
        }
    }

    /// A new tensor with the result.
    #[pyo3(signature = (*args, **kwargs))]
    fn __call__(
        &self,
        args: &Bound<'_, PyTuple>,
        kwargs: Option<&Bound<'_, PyDict>>,
    ) -> Result<OrElse<Aten>> {
        Ok(OrElse(
            self.single(args, kwargs, false)?.flatten().map(Aten),
        ))
    }

    /// Writes the result to the first argument, and returns that.
    #[pyo3(signature = (*args, **kwargs))]
    fn in_place<'py>(
        &self,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> Result<OrElse<Bound<'py, PyAny>>> {
        let done = self.single(args, kwargs, true)?;
        Ok(OrElse(done.map(|_| args.get_item(0)).transpose()?))
    }

    /// A list of results, one for each position of the arguments that are lists.
    #[pyo3(signature = (*args, **kwargs))]
    fn each(
        &self,
        args: &Bound<'_, PyTuple>,
        kwargs: Option<&Bound<'_, PyDict>>,
    ) -> Result<OrElse<Vec<Aten>>> {
        let results = self.several(args, kwargs, false)?;
        Ok(OrElse(
            results.map(|all| all.into_iter().map(Aten).collect()),
        ))
    }

    /// As `each`, into the tensors of the first argument.
    #[pyo3(signature = (*args, **kwargs))]
    fn each_in_place(
        &self,
        args: &Bound<'_, PyTuple>,
        kwargs: Option<&Bound<'_, PyDict>>,
    ) -> Result<OrElse<Option<bool>>> {
        let py = args.py();
        if self.several(args, kwargs, true)?.is_none() {
            return Ok(OrElse(None));
        }
        // For lists, telling autograd of a write is left to the kernel.
        let core = (Torch::get(py).module.bind(py)).getattr(intern!(py, "_C"))?;
        core.call_method1(intern!(py, "_increment_version"), (args.get_item(0)?,))?;
        Ok(OrElse(Some(None)))
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Formula>()
}
