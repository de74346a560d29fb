//! The arguments of a launch.

use std::sync::Mutex;

use pyo3::types::{PyFloat, PyTuple};
use smallvec::{SmallVec, smallvec};
use wycl::internal::{self, Combiner, ElementType, Expectation, Mode, ScalarExt};
use wycl::{Arg, Kind};

use super::accessor::Accessor;
use super::buffer::Buffer;
use super::element::Element;
use super::lock;
use crate::arguments::{is_sequence, number};
use crate::numpy::numpy;
use crate::prelude::*;

/// An argument before the kernel is known, which decides some types and modes.
#[derive(Clone)]
enum Value {
    Fixed(Arg),
    Numbers(SmallVec<[Scalar; 1]>),
    Shared { read: Arg, write: wycl::Result<Arg> },
}

fn mismatch(message: String) -> Error {
    Error::Named("KernelArgumentError", message)
}

fn unfit(object: &Bound<'_, PyAny>) -> Error {
    match object.get_type().fully_qualified_name() {
        Ok(name) => mismatch(format!(
            "a kernel takes accessors, buffers, wycl arrays, numbers, tuples of numbers and NumPy \
             values, not {name}"
        )),
        Err(error) => error.into(),
    }
}

/// Whether `object` brings a dtype. NumPy's float64 is a Python float, and counts as one.
fn is_typed(object: &Bound<'_, PyAny>) -> PyResult<bool> {
    let (py, numpy) = (object.py(), numpy(object.py())?);
    Ok(!object.is_instance_of::<PyFloat>()
        && (object.is_instance(numpy.generic.bind(py))?
            || object.is_instance(numpy.ndarray.bind(py))?))
}

impl Value {
    fn new(object: &Bound<'_, PyAny>) -> Result<Self> {
        Ok(if let Ok(accessor) = object.cast::<Accessor>() {
            Self::Fixed(accessor.get().range.argument())
        } else if let Ok(array) = object.cast::<Array>() {
            Self::Shared {
                read: array.get().0.read(),
                write: array.get().0.read_write(),
            }
        } else if let Ok(buffer) = object.cast::<Buffer>() {
            let whole = |mode| buffer.get().whole(mode).range.argument();
            Self::Shared {
                read: whole(Mode::Read),
                write: Ok(whole(Mode::ReadWrite)),
            }
        } else if is_typed(object)? {
            let (element, array, _) = Element::of_data(object, None)?;
            let layout = ElementType {
                size: array.bytes().len() as u64,
                ..element.layout
            };
            Self::Fixed(internal::value(array.bytes(), layout))
        } else if is_sequence(object) {
            let items = object.try_iter()?.map(|item| {
                let item = item?;
                number(&item)?.ok_or_else(|| unfit(&item))
            });
            Self::Numbers(items.collect::<Result<_>>()?)
        } else {
            Self::Numbers(smallvec![number(object)?.ok_or_else(|| unfit(object))?])
        })
    }

    /// With no expectation the argument is one too many, which the launch reports.
    fn resolved(self, expectation: Option<Expectation>) -> Result<Arg> {
        match self {
            Self::Fixed(argument) => Ok(argument),
            Self::Shared { write, .. } if expectation.is_some_and(|it| it.written) => Ok(write?),
            Self::Shared { read, .. } => Ok(read),
            Self::Numbers(numbers) => match expectation.map(|it| it.scalar) {
                Some(Some(dtype)) => typed(&numbers, dtype),
                Some(None) => Err(mismatch(
                    "a struct of several number types takes a NumPy value of a structured dtype"
                        .into(),
                )),
                None => Ok(0u32.into()),
            },
        }
    }
}

fn typed(numbers: &[Scalar], dtype: DType) -> Result<Arg> {
    let mut bytes = SmallVec::<[u8; 16]>::new();
    for number in numbers {
        if number.kind() == Kind::Complex || number.kind() == Kind::Float && dtype.is_integer() {
            return Err(mismatch(format!("the kernel takes {dtype}, not {number}")));
        }
        let converted = (number.to_bytes(dtype)).map_err(|error| mismatch(error.to_string()))?;
        bytes.extend_from_slice(&converted[..dtype.size()]);
    }
    let layout = ElementType {
        size: bytes.len() as u64,
        scalar: Some(dtype),
        name: dtype.name(),
    };
    Ok(internal::value(&bytes, layout))
}

pub fn arguments(kernel: &wycl::Kernel, given: &Bound<'_, PyTuple>) -> Result<Vec<Arg>> {
    let (mut arguments, mut position) = (Vec::with_capacity(given.len()), 0);
    for object in given {
        if let Ok(reduction) = object.cast::<Reduction>() {
            arguments.push(reduction.get().0.clone().into());
            continue;
        }
        let expectation = internal::expectation(kernel, position);
        position += 1;
        arguments.push(match object.cast::<Parameter>() {
            Ok(parameter) => parameter.get().argument(object.py(), expectation)?,
            Err(_) => Value::new(&object)?.resolved(expectation)?,
        });
    }
    Ok(arguments)
}

/// A kernel argument that can be changed later, for `Graph.update`.
///
/// `value` is any argument but a `Reduction`. A launch reads it when it is submitted, and a graph
/// when its recording ends and at each update.
#[pyclass(frozen, module = "wycl")]
pub struct Parameter(Mutex<Current>);

struct Current {
    value: Value,
    /// A Python number has no type of its own, so there is one parameter for each way it is used.
    uses: Vec<(Option<Expectation>, wycl::Parameter)>,
}

impl Parameter {
    fn argument(&self, py: Python<'_>, expectation: Option<Expectation>) -> Result<Arg> {
        let Current { value, uses } = &mut *lock(py, &self.0);
        if let Some((_, known)) = uses.iter().find(|(known, _)| *known == expectation) {
            return Ok(known.into());
        }
        let parameter = wycl::Parameter::new(value.clone().resolved(expectation)?);
        uses.push((expectation, parameter.clone()));
        Ok((&parameter).into())
    }
}

#[pymethods]
impl Parameter {
    #[new]
    fn new(value: &Bound<'_, PyAny>) -> Result<Self> {
        Ok(Self(Mutex::new(Current {
            value: Value::new(value)?,
            uses: Vec::new(),
        })))
    }

    /// Changes the value. No submitted command and no graph changes by this alone.
    fn set(&self, py: Python<'_>, value: &Bound<'_, PyAny>) -> Result<()> {
        let value = Value::new(value)?;
        let mut current = lock(py, &self.0);
        let resolved = (current.uses.iter()).map(|(expected, _)| value.clone().resolved(*expected));
        let resolved = resolved.collect::<Result<Vec<_>>>()?;
        for ((_, parameter), argument) in current.uses.iter().zip(resolved) {
            parameter.set(argument);
        }
        current.value = value;
        Ok(())
    }

    fn __repr__(&self, py: Python<'_>) -> String {
        let value = match &lock(py, &self.0).value {
            Value::Fixed(argument) | Value::Shared { read: argument, .. } => {
                format!("{argument:?}")
            }
            Value::Numbers(numbers) => {
                let numbers: Vec<_> = numbers.iter().map(Scalar::to_string).collect();
                numbers.join(", ")
            }
        };
        format!("<wycl.Parameter {value}>")
    }
}

/// A kernel argument that combines the `var<private>` called `variable` of all invocations into
/// `result`, an accessor or a buffer of one element. Its place among the arguments is free.
///
/// `operator` is "sum", "product", "min", "max", "and", "or" or "xor". With an `identity`, it names
/// an associative and commutative `fn(a: T, b: T) -> T` of the kernel instead. The old value of
/// the result takes part, unless `initialize_to_identity` is set.
#[pyclass(frozen, module = "wycl")]
pub struct Reduction(wycl::Reduction);

#[pymethods]
impl Reduction {
    #[new]
    #[pyo3(signature = (variable, result, operator="sum", *, identity=None, initialize_to_identity=false))]
    fn new(
        variable: &str,
        result: &Bound<'_, PyAny>,
        operator: &str,
        identity: Option<Bound<'_, PyAny>>,
        initialize_to_identity: bool,
    ) -> Result<Self> {
        let result = Accessor::required(result, Mode::ReadWrite)?;
        let combiner = match (operator, identity) {
            (name, Some(identity)) => Combiner::Function {
                name: name.into(),
                identity: result.element.bytes_of(&identity)?.into(),
            },
            ("sum", _) => Combiner::Sum,
            ("product", _) => Combiner::Product,
            ("min", _) => Combiner::Min,
            ("max", _) => Combiner::Max,
            ("and", _) => Combiner::And,
            ("or", _) => Combiner::Or,
            ("xor", _) => Combiner::Xor,
            _ => {
                return Err(value_error(format!(
                    "{operator:?} is none of sum, product, min, max, and, or and xor; a function \
                     of the kernel needs identity="
                )));
            }
        };
        let reduction = result.range.reduction(variable, combiner)?;
        Ok(Self(match initialize_to_identity {
            true => reduction.initialize_to_identity(),
            false => reduction,
        }))
    }

    fn __repr__(&self) -> String {
        format!("<wycl.{:?}>", self.0)
    }
}
