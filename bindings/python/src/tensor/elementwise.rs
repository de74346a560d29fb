//! Elementwise functions.

use wycl::internal::TensorExt;
use wycl::{Binary, Unary};

use super::operand::{Operand, with_operands, with_pair};
use crate::tensor::prelude::*;

/// `new` in the order that was asked for, or else the work of `into` on `out`.
fn compute<'py>(
    py: Python<'py>,
    (out, order): (Out<'py>, Option<Order>),
    new: impl FnOnce() -> wycl::Result<Tensor> + Send,
    into: impl FnOnce(&Tensor) -> wycl::Result<wycl::Event> + Send,
) -> Result<Bound<'py, Array>> {
    with_out(py, out, |out| match (out, order) {
        (Some(out), _) => into(out).map(|_| None),
        (None, Some(order)) => order.apply(&new()?).map(Some),
        (None, None) => new().map(Some),
    })
}

macro_rules! unary_functions {
    ($($name:ident $variant:ident $doc:literal;)*) => {
        $(
            #[doc = concat!($doc, ", for each element.")]
            #[pyfunction]
            #[pyo3(signature = (x, /, *, out=None, order=None))]
            fn $name<'py>(py: Python<'py>, x: &Array, out: Out<'py>, order: Option<Order>) -> Result<Bound<'py, Array>> {
                compute(py, (out, order), || x.unary(Unary::$variant), |out| x.unary_into(Unary::$variant, out))
            }
        )*

        fn register_unary(module: &Bound<'_, PyModule>) -> PyResult<()> {
            add_functions!(module: $($name),*)
        }
    };
}

fn binary<'py>(
    py: Python<'py>,
    function: Binary,
    pair: [Operand<'_>; 2],
    options: (Out<'py>, Option<Order>),
) -> Result<Bound<'py, Array>> {
    compute(
        py,
        options,
        || with_operands(function, pair, |f, a, b| Tensor::binary(f, a, b)),
        |out| with_operands(function, pair, |f, a, b| Tensor::binary_into(f, a, b, out)),
    )
}

macro_rules! binary_functions {
    ($($name:ident $variant:ident $doc:literal;)*) => {
        $(
            #[doc = concat!($doc, ", for each pair of elements.")]
            #[pyfunction]
            #[pyo3(signature = (x1, x2, /, *, out=None, order=None))]
            fn $name<'py>(
                py: Python<'py>,
                x1: Operand<'_>,
                x2: Operand<'_>,
                out: Out<'py>,
                order: Option<Order>,
            ) -> Result<Bound<'py, Array>> {
                binary(py, Binary::$variant, [x1, x2], (out, order))
            }
        )*

        fn register_binary(module: &Bound<'_, PyModule>) -> PyResult<()> {
            add_functions!(module: $($name),*)
        }
    };
}

unary_functions! {
    abs Abs "The absolute value";
    acos Acos "The inverse cosine";
    acosh Acosh "The inverse hyperbolic cosine";
    angle Angle "The angle in the complex plane";
    asin Asin "The inverse sine";
    asinh Asinh "The inverse hyperbolic sine";
    atan Atan "The inverse tangent";
    atanh Atanh "The inverse hyperbolic tangent";
    bitwise_invert BitwiseInvert "The complement of the bits";
    cbrt Cbrt "The cube root";
    ceil Ceil "The least whole number that is not less";
    conj Conj "The complex conjugate";
    cos Cos "The cosine";
    cosh Cosh "The hyperbolic cosine";
    exp Exp "The exponential";
    exp2 Exp2 "Two to the power of `x`";
    expm1 Expm1 "`exp(x) - 1`, accurate near zero";
    floor Floor "The greatest whole number that is not greater";
    imag Imag "The imaginary part";
    isfinite IsFinite "Whether it is neither infinite nor NaN";
    isinf IsInf "Whether it is infinite";
    isnan IsNan "Whether it is NaN";
    log Log "The natural logarithm";
    log1p Log1p "`log(1 + x)`, accurate near zero";
    log2 Log2 "The logarithm to base two";
    log10 Log10 "The logarithm to base ten";
    logical_not LogicalNot "Whether it is zero";
    negative Negative "`-x`";
    positive Positive "`+x`";
    proj Proj "The projection onto the Riemann sphere";
    real Real "The real part";
    reciprocal Reciprocal "`1 / x`";
    round Round "The nearest whole number, the even one on a tie";
    rsqrt Rsqrt "`1 / sqrt(x)`";
    sign Sign "`x / abs(x)`, and zero for zero";
    signbit SignBit "Whether the sign bit is set";
    sin Sin "The sine";
    sinh Sinh "The hyperbolic sine";
    sqrt Sqrt "The square root";
    square Square "`x * x`";
    tan Tan "The tangent";
    tanh Tanh "The hyperbolic tangent";
    trunc Trunc "The whole part";
}

binary_functions! {
    add Add "`x1 + x2`";
    atan2 Atan2 "The angle of the point `(x2, x1)`";
    bitwise_and BitwiseAnd "`x1 & x2`";
    bitwise_left_shift BitwiseLeftShift "`x1 << x2`";
    bitwise_or BitwiseOr "`x1 | x2`";
    bitwise_right_shift BitwiseRightShift "`x1 >> x2`";
    bitwise_xor BitwiseXor "`x1 ^ x2`";
    copysign CopySign "`x1` with the sign of `x2`";
    divide Divide "`x1 / x2`";
    equal Equal "`x1 == x2`";
    floor_divide FloorDivide "`x1 // x2`";
    greater Greater "`x1 > x2`";
    greater_equal GreaterEqual "`x1 >= x2`";
    hypot Hypot "`sqrt(x1**2 + x2**2)` without overflow";
    less Less "`x1 < x2`";
    less_equal LessEqual "`x1 <= x2`";
    logaddexp LogAddExp "`log(exp(x1) + exp(x2))` without overflow";
    logical_and LogicalAnd "Whether both are nonzero";
    logical_or LogicalOr "Whether either is nonzero";
    logical_xor LogicalXor "Whether just one is nonzero";
    maximum Maximum "The greater, or NaN if either is";
    minimum Minimum "The lesser, or NaN if either is";
    multiply Multiply "`x1 * x2`";
    nextafter NextAfter "The float next to `x1` towards `x2`";
    not_equal NotEqual "`x1 != x2`";
    pow Pow "`x1 ** x2`";
    remainder Remainder "`x1 % x2`, with the sign of `x2`";
    subtract Subtract "`x1 - x2`";
}

/// The element of `x1` where `condition` is nonzero, and else that of `x2`.
#[pyfunction(name = "where")]
#[pyo3(signature = (condition, x1, x2, /, *, out=None, order=None))]
fn select<'py>(
    py: Python<'py>,
    condition: &Array,
    x1: Operand<'_>,
    x2: Operand<'_>,
    out: Out<'py>,
    order: Option<Order>,
) -> Result<Bound<'py, Array>> {
    let new = || with_pair([x1, x2], Some(condition), |a, b| condition.select(a, b));
    compute(py, (out, order), new, |out| new()?.deliver("where", out))
}

/// Each element, raised to `min` and then lowered to `max`.
#[pyfunction]
#[pyo3(signature = (x, /, min=None, max=None, *, out=None, order=None))]
fn clip<'py>(
    py: Python<'py>,
    x: &Array,
    min: Option<ArrayOrScalar<'_>>,
    max: Option<ArrayOrScalar<'_>>,
    out: Out<'py>,
    order: Option<Order>,
) -> Result<Bound<'py, Array>> {
    let new = || x.clip(min.map(ArrayOrScalar::input), max.map(ArrayOrScalar::input));
    compute(py, (out, order), new, |out| new()?.deliver("clip", out))
}

/// Whether `abs(x1 - x2) <= atol + rtol * abs(x2)` everywhere, as an array with no axes.
#[pyfunction]
#[pyo3(signature = (x1, x2, /, atol=1e-8, rtol=1e-5, equal_nan=false))]
fn allclose(
    py: Python<'_>,
    x1: &Array,
    x2: &Array,
    atol: f64,
    rtol: f64,
    equal_nan: bool,
) -> Result<Array> {
    new_array(py, || {
        let both = |function, a: &Tensor, b: &Tensor| Tensor::binary(function, a, b);
        let (a, b) = (
            Tensor::binary(Binary::Multiply, &x1.0, 1.0)?,
            Tensor::binary(Binary::Multiply, &x2.0, 1.0)?,
        );
        let relative = Tensor::binary(Binary::Multiply, &b.unary(Unary::Abs)?, rtol)?;
        let distance = both(Binary::Subtract, &a, &b)?.unary(Unary::Abs)?;
        let is_near = both(
            Binary::LessEqual,
            &distance,
            &Tensor::binary(Binary::Add, &relative, atol)?,
        )?;
        let mut is_close = b
            .unary(Unary::IsFinite)?
            .select(&is_near, &both(Binary::Equal, x1, x2)?)?;
        if equal_nan {
            let are_nan = both(
                Binary::LogicalAnd,
                &a.unary(Unary::IsNan)?,
                &b.unary(Unary::IsNan)?,
            )?;
            is_close = both(Binary::LogicalOr, &is_close, &are_nan)?;
        }
        flattened(&is_close)?.reduce(wycl::Statistic::All, &[0])
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    register_unary(module)?;
    register_binary(module)?;
    add_functions!(module: select, clip, allclose)
}
