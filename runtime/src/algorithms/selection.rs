//! Keeping some elements of an array, in their order.

use half::{bf16, f16};
use wycl_shaders::{DType, Kind};
use wycl_wgsl::snippets::{Algorithm, Selection, element_type_name};

use super::programs::check;
use crate::error::{Result, ensure};
use crate::scalar::Scalar;
use crate::tensor::{Input, Tensor};

/// A WGSL expression that tests an element, with what else it needs. A `&str` converts to one.
#[derive(Clone, Debug)]
#[must_use]
pub struct Predicate<'a> {
    expression: String,
    arguments: Vec<(String, Input<'a>)>,
    preamble: String,
}

impl<'a> Predicate<'a> {
    /// An expression that sees `ary`, `i` and `N`; or for [`unique`], the neighbours `a` and `b` too.
    pub fn new(expression: impl Into<String>) -> Self {
        Self {
            expression: expression.into(),
            arguments: Vec::new(),
            preamble: String::new(),
        }
    }

    /// Adds an argument. A number has the type of the elements if it is of their kind, and is
    /// otherwise a `bool`, an `i32` or an `f32`. Write `name: type` for any other type.
    pub fn argument(mut self, name: impl Into<String>, value: impl Into<Input<'a>>) -> Self {
        self.arguments.push((name.into(), value.into()));
        self
    }

    /// Functions, types and constants for the expression.
    pub fn preamble(mut self, text: impl Into<String>) -> Self {
        self.preamble = text.into();
        self
    }
}

impl From<&str> for Predicate<'_> {
    fn from(expression: &str) -> Self {
        Self::new(expression)
    }
}

fn declaration((name, value): &(String, Input<'_>), elements: DType) -> String {
    let kind = match value {
        _ if name.contains(':') => return name.clone(),
        Input::Tensor(tensor) => {
            return format!("{name}: array<{}>", element_type_name(tensor.dtype()));
        }
        Input::Scalar(number) => number.kind(),
    };
    let dtype = match (kind, elements.real()) {
        (Kind::Bool, _) => DType::Bool,
        (Kind::Integer, DType::Bool | DType::U8 | DType::U16) => DType::U32,
        (_, real) if real.kind() == kind && real.size() >= 4 => real,
        (Kind::Integer, _) => DType::I32,
        _ => DType::F32,
    };
    format!("{name}: {dtype}")
}

/// Snippets see narrow floats as `f32`, so a number of their type must be rounded as they were.
fn rounded<'a>((name, value): &(String, Input<'a>), elements: DType) -> Input<'a> {
    match (*value, elements) {
        _ if name.contains(':') => *value,
        (Input::Scalar(Scalar::Float(x)), DType::F16) => f16::from_f64(x).to_f64().into(),
        (Input::Scalar(Scalar::Float(x)), DType::BF16) => bf16::from_f64(x).to_f64().into(),
        _ => *value,
    }
}

/// The vectors that `selection` fills, and the count of the first.
fn select<const OUTPUTS: usize>(
    selection: Selection,
    ary: &Tensor,
    predicate: Predicate<'_>,
) -> Result<([Tensor; OUTPUTS], Tensor)> {
    let (dtype, given) = (ary.dtype(), &predicate.arguments);
    let declarations: Vec<_> = given
        .iter()
        .map(|argument| declaration(argument, dtype))
        .collect();
    let test = predicate.expression;
    let algorithm = Algorithm::Select {
        selection,
        dtype,
        test,
    };
    let snippets = check(algorithm, &declarations.join(", "), &predicate.preamble)?;
    ensure!(
        snippets.declared().len() == given.len(),
        Invalid,
        "each of the extra arguments {declarations:?} must have one name"
    );
    let outputs = (0..OUTPUTS).map(|_| Tensor::zeros(ary.queue(), dtype, &[ary.len()]));
    let outputs = outputs.collect::<Result<Vec<_>>>()?;
    let count = Tensor::zeros(ary.queue(), DType::I32, &[])?;
    let ours = [ary]
        .into_iter()
        .chain(&outputs)
        .chain([&count])
        .map(Input::Tensor);
    let inputs: Vec<_> = given
        .iter()
        .map(|argument| rounded(argument, dtype))
        .chain(ours)
        .collect();
    ary.run_snippets(&snippets, &inputs, Some(ary.len()))?;
    Ok((outputs.try_into().expect("there are that many"), count))
}

/// The elements of `ary`, in row-major order, for which `predicate` holds, and their count.
///
/// The vector is as long as `ary`, and unspecified past the count, which is an `I32` on the device.
pub fn copy_if<'a>(ary: &Tensor, predicate: impl Into<Predicate<'a>>) -> Result<(Tensor, Tensor)> {
    select(Selection::Passing, ary, predicate.into()).map(|([kept], count)| (kept, count))
}

/// As [`copy_if`], for the elements for which `predicate` does not hold.
pub fn remove_if<'a>(
    ary: &Tensor,
    predicate: impl Into<Predicate<'a>>,
) -> Result<(Tensor, Tensor)> {
    select(Selection::Failing, ary, predicate.into()).map(|([kept], count)| (kept, count))
}

/// The vectors of [`copy_if`] and of [`remove_if`], and the count of the first.
pub fn partition<'a>(
    ary: &Tensor,
    predicate: impl Into<Predicate<'a>>,
) -> Result<(Tensor, Tensor, Tensor)> {
    select(Selection::Both, ary, predicate.into()).map(|([kept, rest], count)| (kept, rest, count))
}

/// As [`copy_if`], for each element `b` but those that `is_equal` to the element `a` before them.
pub fn unique<'a>(ary: &Tensor, is_equal: impl Into<Predicate<'a>>) -> Result<(Tensor, Tensor)> {
    select(Selection::Changes, ary, is_equal.into()).map(|([kept], count)| (kept, count))
}
