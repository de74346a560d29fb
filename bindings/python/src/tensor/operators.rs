//! Python's operators on arrays.
#![allow(
    unsafe_op_in_unsafe_fn,
    reason = "pyo3's code for these slots, when a macro names them"
)]

use pyo3::basic::CompareOp;
use wycl::{Binary, Input, Unary};

use super::operand::{Operand, with_operands};
use crate::numpy::numpy;
use crate::tensor::prelude::*;

fn apply(py: Python<'_>, function: Binary, a: Operand<'_>, b: Operand<'_>) -> Result<Array> {
    new_array(py, || {
        with_operands(function, [a, b], |f, a, b| Tensor::binary(f, a, b))
    })
}

impl Array {
    fn update(&self, py: Python<'_>, function: Binary, other: &Bound<'_, PyAny>) -> Result<()> {
        let uploaded;
        let other = match other.extract::<Operand<'_>>() {
            Ok(other) => other,
            Err(_) if other.is_exact_instance(numpy(py)?.ndarray.bind(py)) => {
                uploaded = to_tensor(other, None, self.queue())?;
                Operand::of(&uploaded)
            }
            Err(error) => return Err(error),
        };
        run(py, || {
            let update =
                |f, a: Input<'_>, b: Input<'_>| Tensor::binary_into(f, a, b, self).map(drop);
            with_operands(function, [Operand::of(self), other], update)
        })
    }
}

// An operand that cannot be extracted gives `NotImplemented`. NumPy's then call `__array_ufunc__`.
macro_rules! operators {
    ($($forward:ident $reflected:ident $in_place:ident: $function:ident;)*) => {
        #[pymethods]
        impl Array {
            $(
                fn $forward(&self, py: Python<'_>, other: Operand<'_>) -> Result<Self> {
                    apply(py, Binary::$function, Operand::of(self), other)
                }

                fn $reflected(&self, py: Python<'_>, other: Operand<'_>) -> Result<Self> {
                    apply(py, Binary::$function, other, Operand::of(self))
                }

                fn $in_place(&self, py: Python<'_>, other: &Bound<'_, PyAny>) -> PyResult<()> {
                    Ok(self.update(py, Binary::$function, other)?)
                }
            )*
        }
    };
}

operators! {
    __add__ __radd__ __iadd__: Add;
    __sub__ __rsub__ __isub__: Subtract;
    __mul__ __rmul__ __imul__: Multiply;
    __truediv__ __rtruediv__ __itruediv__: Divide;
    __floordiv__ __rfloordiv__ __ifloordiv__: FloorDivide;
    __mod__ __rmod__ __imod__: Remainder;
    __and__ __rand__ __iand__: BitwiseAnd;
    __or__ __ror__ __ior__: BitwiseOr;
    __xor__ __rxor__ __ixor__: BitwiseXor;
    __lshift__ __rlshift__ __ilshift__: BitwiseLeftShift;
    __rshift__ __rrshift__ __irshift__: BitwiseRightShift;
}

fn refuse_modulus(modulus: Option<&Bound<'_, PyAny>>) -> Result<()> {
    modulus.map_or(Ok(()), |_| {
        Err(type_error("a power of arrays takes no modulus"))
    })
}

fn power(py: Python<'_>, base: &Array, exponent: Operand<'_>) -> Result<Array> {
    match (exponent.value, exponent.dtype) {
        (ArrayOrScalar::Scalar(Scalar::Int(2)), None) if base.dtype() != DType::Bool => {
            new_array(py, || base.unary(Unary::Square))
        }
        _ => apply(py, Binary::Pow, Operand::of(base), exponent),
    }
}

#[pymethods]
impl Array {
    fn __pow__(
        &self,
        py: Python<'_>,
        other: Operand<'_>,
        modulus: Option<&Bound<'_, PyAny>>,
    ) -> Result<Self> {
        refuse_modulus(modulus)?;
        power(py, self, other)
    }

    fn __rpow__(
        &self,
        py: Python<'_>,
        other: Operand<'_>,
        modulus: Option<&Bound<'_, PyAny>>,
    ) -> Result<Self> {
        refuse_modulus(modulus)?;
        apply(py, Binary::Pow, other, Operand::of(self))
    }

    fn __ipow__(
        &self,
        py: Python<'_>,
        other: &Bound<'_, PyAny>,
        _modulus: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<()> {
        Ok(self.update(py, Binary::Pow, other)?)
    }

    fn __matmul__(&self, py: Python<'_>, other: &Self) -> Result<Self> {
        new_array(py, || self.matmul(other))
    }

    fn __rmatmul__(&self, py: Python<'_>, other: &Self) -> Result<Self> {
        new_array(py, || other.matmul(self))
    }

    fn __imatmul__(&self, py: Python<'_>, other: &Bound<'_, PyAny>) -> PyResult<()> {
        let other = match other.cast::<Self>() {
            Ok(other) => other.get().0.clone(),
            Err(_) => to_tensor(other, None, self.queue())?,
        };
        Ok(run(py, || self.matmul_into(&other, self).map(drop))?)
    }

    fn __richcmp__(
        &self,
        py: Python<'_>,
        other: &Bound<'_, PyAny>,
        op: CompareOp,
    ) -> Result<Py<PyAny>> {
        let function = match op {
            CompareOp::Lt => Binary::Less,
            CompareOp::Le => Binary::LessEqual,
            CompareOp::Eq => Binary::Equal,
            CompareOp::Ne => Binary::NotEqual,
            CompareOp::Gt => Binary::Greater,
            CompareOp::Ge => Binary::GreaterEqual,
        };
        match other.extract::<Operand<'_>>() {
            Ok(other) => {
                Ok(Py::new(py, apply(py, function, Operand::of(self), other)?)?.into_any())
            }
            Err(_) if other.is_exact_instance(numpy(py)?.ndarray.bind(py)) => {
                Ok(py.NotImplemented())
            }
            // Python would go on to compare identities, and answer a question about values with False.
            Err(error) if is_sequence(other) || other.hasattr("__array__")? => Err(error),
            Err(_) => Ok(py.NotImplemented()),
        }
    }

    fn __contains__(&self, py: Python<'_>, value: Operand<'_>) -> Result<bool> {
        let is_equal = apply(py, Binary::Equal, Operand::of(self), value)?;
        let found = run(py, || {
            flattened(&is_equal)?
                .reduce(wycl::Statistic::Any, &[0])?
                .item()
        });
        Ok(found? == Scalar::Bool(true))
    }

    fn __neg__(&self, py: Python<'_>) -> Result<Self> {
        new_array(py, || self.unary(Unary::Negative))
    }

    fn __pos__(&self, py: Python<'_>) -> Result<Self> {
        new_array(py, || self.unary(Unary::Positive))
    }

    fn __abs__(&self, py: Python<'_>) -> Result<Self> {
        new_array(py, || self.unary(Unary::Abs))
    }

    fn __invert__(&self, py: Python<'_>) -> Result<Self> {
        new_array(py, || self.unary(Unary::BitwiseInvert))
    }
}
