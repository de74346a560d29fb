//! Elementwise functions and conversions.

use smallvec::SmallVec;
use wycl_shaders::{Binary, DType, Function, Kind, Unary};

use super::Tensor;
use super::formula::{Formula, Input, Term, Terms};
use crate::error::{Result, ensure, type_error};
use crate::queue::Event;
use crate::scalar::{Scalar, integer_range};

/// The first tensor among `inputs`, and the type that all of them promote to on its device.
pub(super) fn promote<'a>(name: &str, inputs: &[Input<'a>]) -> Result<(&'a Tensor, DType)> {
    let (mut first, mut dtypes, mut scalars) =
        (None, SmallVec::<[_; 4]>::new(), SmallVec::<[_; 2]>::new());
    for input in inputs {
        match *input {
            Input::Tensor(tensor) => {
                first = first.or(Some(tensor));
                dtypes.push(tensor.dtype);
            }
            Input::Scalar(value) => scalars.push(value),
        }
    }
    let first = first.ok_or_else(|| type_error!("{name} needs at least one tensor"))?;
    Ok((first, first.device().result_type(&dtypes, &scalars)?))
}

/// Refuses an output that would lose the sign, the fraction or the imaginary part of `result`.
pub(super) fn check_same_kind(name: &str, result: DType, out: &Tensor) -> Result<()> {
    let rank = |dtype: DType| (dtype.kind(), dtype.is_signed_integer());
    if rank(result) > rank(out.dtype) {
        return Err(type_error!(
            "{name} gives {result}, which an output of {} cannot take",
            out.dtype
        ));
    }
    Ok(())
}

fn write(name: &str, formula: Formula<'_>, out: &Tensor) -> Result<Event> {
    check_same_kind(name, formula.result_dtype(), out)?;
    formula.write(out)
}

fn unary(function: Unary, x: &Tensor) -> Result<Formula<'_>> {
    let signature = function.signature(x.dtype, x.device().supports(DType::F64));
    let signature =
        signature.ok_or_else(|| type_error!("{} does not take {}", function.name(), x.dtype))?;
    let mut formula = Formula::default();
    let x = formula.input(x, signature.input)?;
    formula.unary(function, x);
    Ok(formula)
}

/// On which side of all values of `dtype` an integer lies, if it is outside them.
fn beyond(input: Input<'_>, dtype: DType) -> Option<std::cmp::Ordering> {
    let (Input::Scalar(Scalar::Int(value)), Kind::Integer) = (input, dtype.kind()) else {
        return None;
    };
    let (least, greatest) = integer_range(dtype);
    (!(least..=greatest).contains(&value)).then(|| value.cmp(&0))
}

/// Whether one type is `U64` and the other signed, so that no integer type holds both.
pub(super) fn lack_a_common_integer(a: DType, b: DType) -> bool {
    a == DType::U64 && b.is_signed_integer() || b == DType::U64 && a.is_signed_integer()
}

/// `U64` terms that compare as such a pair of tensors does.
fn comparable<'a>(formula: &mut Formula<'a>, pair: [&'a Tensor; 2]) -> Result<[Term; 2]> {
    let (terms, signed) = (
        pair.map(|x| formula.tensor(x)),
        usize::from(pair[1].dtype.is_signed_integer()),
    );
    let is_negative = formula.with(Binary::Less, terms[signed], 0)?;
    let mut operand = |side: usize| {
        let (value, stand_in) = (
            formula.cast(terms[side], DType::U64),
            formula.scalar(side != signed, DType::U64)?,
        );
        Result::<_>::Ok(formula.select(is_negative, stand_in, value))
    };
    Ok([operand(0)?, operand(1)?])
}

fn binary<'a>(function: Binary, a: Input<'a>, b: Input<'a>) -> Result<Formula<'a>> {
    let (first, dtype) = promote(function.name(), &[a, b])?;
    let signature = function.signature(dtype, first.device().supports(DType::F64));
    let signature =
        signature.ok_or_else(|| type_error!("{} does not take {dtype}", function.name()))?;
    let is_negative = matches!(b, Input::Scalar(Scalar::Int(..0)));
    ensure!(
        !(function == Binary::Pow && signature.input.is_integer() && is_negative),
        Invalid,
        "an integer cannot be raised to a negative integer power"
    );
    let mut formula = Formula::default();
    if let (Input::Tensor(a), Input::Tensor(b)) = (a, b)
        && signature.output == DType::Bool
        && signature.input.is_float()
        && lack_a_common_integer(a.dtype, b.dtype)
    {
        let [a, b] = comparable(&mut formula, [a, b])?;
        formula.binary(function, a, b);
        return Ok(formula);
    }
    let order =
        beyond(a, signature.input).or(beyond(b, signature.input).map(|side| side.reverse()));
    let (a, b) = match order.filter(|_| signature.output == DType::Bool) {
        // All elements compare with such a number alike. The tensor still gives the shape.
        Some(order) => {
            formula.tensor(first);
            (
                formula.scalar(order as i8, DType::I8)?,
                formula.scalar(0, DType::I8)?,
            )
        }
        None => (
            formula.input(a, signature.input)?,
            formula.input(b, signature.input)?,
        ),
    };
    formula.binary(function, a, b);
    Ok(formula)
}

fn select<'a>(condition: &'a Tensor, a: Input<'a>, b: Input<'a>) -> Result<Formula<'a>> {
    let dtype = match (a, b) {
        (Input::Scalar(a), Input::Scalar(b)) => condition.device().result_type(&[], &[a, b])?,
        _ => promote("a selection", &[a, b])?.1,
    };
    let mut formula = Formula::default();
    let condition = formula.input(condition, DType::Bool)?;
    let (a, b) = (formula.input(a, dtype)?, formula.input(b, dtype)?);
    formula.select(condition, a, b);
    Ok(formula)
}

fn clip<'a>(x: &'a Tensor, bounds: [Option<Input<'a>>; 2]) -> Result<Formula<'a>> {
    // The bounds change the type only if they are of a later kind.
    let inputs: SmallVec<[_; 3]> = bounds.into_iter().flatten().chain([x.into()]).collect();
    let common = promote("clip", &inputs)?.1;
    let dtype = if common.kind() == x.dtype.kind() {
        x.dtype
    } else {
        common
    };
    let mut formula = Formula::default();
    let mut value = formula.input(x, dtype)?;
    let sides = [(Binary::Maximum, -1), (Binary::Minimum, 1)];
    for (bound, (function, outside)) in bounds.into_iter().zip(sides) {
        if let Some(bound) =
            bound.filter(|&bound| beyond(bound, dtype).map(|side| side as i8) != Some(outside))
        {
            let wide = if let Input::Tensor(_) = bound {
                common
            } else {
                dtype
            };
            let (x, bound) = (formula.cast(value, wide), formula.input(bound, wide)?);
            let mut limited = formula.binary(function, x, bound);
            if wide != dtype && dtype.is_integer() {
                // A bound beyond the type gives its nearest value.
                let (least, greatest) = integer_range(dtype);
                let (back, end) = if outside < 0 {
                    (Binary::Minimum, greatest)
                } else {
                    (Binary::Maximum, least)
                };
                limited = formula.with(back, limited, end)?;
            }
            value = formula.cast(limited, dtype);
        }
    }
    Ok(formula)
}

/// Operands broadcast against each other and are promoted by [`Device::result_type`]. The forms that
/// end in `_into` write to an output of the result's kind or a later one, which may overlap them.
///
/// [`Device::result_type`]: crate::Device::result_type
impl Tensor {
    /// `function` of each element.
    pub fn unary(&self, function: Unary) -> Result<Self> {
        unary(function, self)?.evaluate()
    }

    /// As [`Tensor::unary`], into `dst`.
    pub fn unary_into(&self, function: Unary, dst: &Self) -> Result<Event> {
        write(function.name(), unary(function, self)?, dst)
    }

    /// `function` of each pair of elements. At least one operand is a tensor.
    pub fn binary<'a>(
        function: Binary,
        a: impl Into<Input<'a>>,
        b: impl Into<Input<'a>>,
    ) -> Result<Self> {
        binary(function, a.into(), b.into())?.evaluate()
    }

    /// As [`Tensor::binary`], into `dst`.
    pub fn binary_into<'a>(
        function: Binary,
        a: impl Into<Input<'a>>,
        b: impl Into<Input<'a>>,
        dst: &Self,
    ) -> Result<Event> {
        write(function.name(), binary(function, a.into(), b.into())?, dst)
    }

    /// The element of `a` where this tensor's is not zero, and else that of `b`.
    pub fn select<'a>(&'a self, a: impl Into<Input<'a>>, b: impl Into<Input<'a>>) -> Result<Self> {
        select(self, a.into(), b.into())?.evaluate()
    }

    /// Each element, raised to `low` and then lowered to `high`. NaN wins.
    pub fn clip(&self, low: Option<Input<'_>>, high: Option<Input<'_>>) -> Result<Self> {
        clip(self, [low, high])?.evaluate()
    }

    /// A new tensor with the elements as `dtype`, which may be their own type.
    ///
    /// Integers wrap, floats round to nearest or, into integers, towards zero, and complex numbers
    /// lose their imaginary part.
    pub fn cast(&self, dtype: DType) -> Result<Self> {
        let mut out = self.blank(dtype, self.shape())?;
        out.layout.follow(&self.layout);
        out.assign(self).map(|_| out)
    }

    /// The tensor itself if it has the type `dtype`, else a converted copy.
    pub(super) fn in_dtype(&self, dtype: DType) -> Result<Self> {
        if self.dtype == dtype {
            Ok(self.clone())
        } else {
            self.cast(dtype)
        }
    }

    /// Sets the elements to `value`, which is broadcast, and converted as by [`Tensor::cast`].
    pub fn assign<'a>(&self, value: impl Into<Input<'a>>) -> Result<Event> {
        match value.into() {
            Input::Scalar(value) => self.fill(value.truncated_for(self.dtype)),
            Input::Tensor(src) => {
                let src = &src.with_rank_at_most(self.shape().len());
                if src.dtype == self.dtype {
                    return src.copy_to(self);
                }
                let mut formula = Formula::default();
                formula.tensor(src);
                formula.write(self)
            }
        }
    }

    /// Writes the elements to `dst`, which has their shape, and their kind or a later one.
    pub(crate) fn deliver(&self, name: &str, dst: &Self) -> Result<Event> {
        super::ops::check_output(name, dst, self.shape())?;
        check_same_kind(name, self.dtype, dst)?;
        dst.assign(self)
    }
}
