//! The elementwise functions, and the types that they take and give.

use crate::{DType, Kind};

/// The types of one use of a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Signature {
    /// What the operands are converted to.
    pub input: DType,
    /// The type of the result.
    pub output: DType,
}

/// What planners know of a [`Unary`] or a [`Binary`]. As a trait it stays out of the API of `wycl`.
#[doc(hidden)]
pub trait Function {
    /// The types for operands that promote to `dtype`, on a device with or without `fp64`; `None`
    /// if the function does not take them.
    fn signature(self, dtype: DType, fp64: bool) -> Option<Signature>;

    /// Roughly how many arithmetic operations an element takes.
    fn operations(self, input: DType) -> u32;
}

/// The operands that a function takes, and what it converts them to.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Domain {
    /// Any type, as it is.
    Any,
    /// Any but `Bool`.
    Numbers,
    /// Any but the complex ones.
    Reals,
    /// `Bool` and the integers.
    Bits,
    /// Any, as `Bool`.
    Truths,
    /// Any, with `Bool` as `I8`.
    Counts,
    /// `Counts` without the complex types.
    RealCounts,
    /// `Counts` with nothing but integers.
    WholeCounts,
    /// Any, with integers as the smallest float that holds them.
    Floats,
    /// `Floats` without the complex types.
    RealFloats,
    /// Any, with integers as the default float.
    Ratios,
    /// Any, as a complex type.
    Complexes,
}

/// The type of a result, from that of the converted operands.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Range {
    Same,
    Truth,
    Real,
}

/// How much arithmetic a function is, on floats.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Effort {
    Light = 4,
    Medium = 40,
    Heavy = 120,
}

struct Facts {
    name: &'static str,
    domain: Domain,
    range: Range,
    effort: Effort,
}

impl Facts {
    fn signature(&self, dtype: DType, fp64: bool) -> Option<Signature> {
        use Domain::*;
        let kind = dtype.kind();
        let default = if fp64 { DType::F64 } else { DType::F32 };
        let float = match dtype.size() {
            _ if kind >= Kind::Float => dtype,
            1 => DType::F16,
            2 => DType::F32,
            _ => default,
        };
        let input = match (self.domain, kind) {
            (Numbers, Kind::Bool)
            | (Reals | RealCounts | RealFloats, Kind::Complex)
            | (Bits | WholeCounts, Kind::Float | Kind::Complex) => return None,
            (Truths, _) => DType::Bool,
            (Counts | RealCounts | WholeCounts, Kind::Bool) => DType::I8,
            (Floats | RealFloats, _) => float,
            (Ratios, Kind::Bool | Kind::Integer) => default,
            (Complexes, _) if float.needs_fp64() => DType::C128,
            (Complexes, _) => DType::C64,
            _ => dtype,
        };
        let output = match self.range {
            Range::Same => input,
            Range::Truth => DType::Bool,
            Range::Real => input.real(),
        };
        Some(Signature { input, output })
    }

    fn operations(&self, input: DType) -> u32 {
        let factor = match input {
            DType::I64 | DType::U64 | DType::C64 => 4,
            // Most GPUs have one unit for f64 to dozens for f32.
            DType::F64 => 16,
            DType::C128 => 64,
            _ => 1,
        };
        self.effort as u32 * factor
    }
}

macro_rules! functions {
    (
        $(#[$doc:meta])* $enum:ident {
            $($variant:ident $name:literal: $domain:ident -> $range:ident, $effort:ident;)*
        }
    ) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $enum {
            $(#[doc = concat!("`", $name, "`.")] $variant,)*
        }

        impl $enum {
            /// Every function.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            const fn facts(self) -> Facts {
                match self {
                    $(Self::$variant => Facts {
                        name: $name,
                        domain: Domain::$domain,
                        range: Range::$range,
                        effort: Effort::$effort,
                    },)*
                }
            }

            /// Its name in Python.
            pub const fn name(self) -> &'static str {
                self.facts().name
            }
        }

        impl Function for $enum {
            fn signature(self, dtype: DType, fp64: bool) -> Option<Signature> {
                self.facts().signature(dtype, fp64)
            }

            fn operations(self, input: DType) -> u32 {
                self.facts().operations(input)
            }
        }
    };
}

functions! {
    /// An elementwise function of one operand, as the Array API standard, dpctl or C defines it.
    Unary {
        Abs "abs": Any -> Real, Light;
        Acos "acos": Floats -> Same, Medium;
        Acosh "acosh": Floats -> Same, Heavy;
        Angle "angle": Floats -> Real, Heavy;
        Asin "asin": Floats -> Same, Medium;
        Asinh "asinh": Floats -> Same, Heavy;
        Atan "atan": Floats -> Same, Heavy;
        Atanh "atanh": Floats -> Same, Heavy;
        BitwiseInvert "bitwise_invert": Bits -> Same, Light;
        Cbrt "cbrt": RealFloats -> Same, Heavy;
        Ceil "ceil": Reals -> Same, Light;
        Conj "conj": Any -> Same, Light;
        Cos "cos": Floats -> Same, Heavy;
        Cosh "cosh": Floats -> Same, Medium;
        Erf "erf": RealFloats -> Same, Heavy;
        Erfc "erfc": RealFloats -> Same, Heavy;
        Exp "exp": Floats -> Same, Medium;
        Exp2 "exp2": Floats -> Same, Medium;
        Expm1 "expm1": Floats -> Same, Medium;
        Floor "floor": Reals -> Same, Light;
        Imag "imag": Any -> Real, Light;
        IsFinite "isfinite": Any -> Truth, Light;
        IsInf "isinf": Any -> Truth, Light;
        IsNan "isnan": Any -> Truth, Light;
        Log "log": Floats -> Same, Medium;
        Log1p "log1p": Floats -> Same, Medium;
        Log2 "log2": Floats -> Same, Medium;
        Log10 "log10": Floats -> Same, Medium;
        LogicalNot "logical_not": Truths -> Same, Light;
        Negative "negative": Numbers -> Same, Light;
        Positive "positive": Numbers -> Same, Light;
        Proj "proj": Complexes -> Same, Light;
        Real "real": Any -> Real, Light;
        Reciprocal "reciprocal": Ratios -> Same, Medium;
        Round "round": Any -> Same, Light;
        Rsqrt "rsqrt": RealFloats -> Same, Medium;
        Sign "sign": Numbers -> Same, Light;
        SignBit "signbit": RealFloats -> Truth, Light;
        Sin "sin": Floats -> Same, Heavy;
        Sinh "sinh": Floats -> Same, Medium;
        Sqrt "sqrt": Floats -> Same, Medium;
        Square "square": Counts -> Same, Light;
        Tan "tan": Floats -> Same, Heavy;
        Tanh "tanh": Floats -> Same, Medium;
        Trunc "trunc": Reals -> Same, Light;
    }
}

functions! {
    /// An elementwise function of two operands, as the Array API standard defines it.
    Binary {
        Add "add": Any -> Same, Light;
        Atan2 "atan2": RealFloats -> Same, Heavy;
        BitwiseAnd "bitwise_and": Bits -> Same, Light;
        BitwiseLeftShift "bitwise_left_shift": WholeCounts -> Same, Light;
        BitwiseOr "bitwise_or": Bits -> Same, Light;
        BitwiseRightShift "bitwise_right_shift": WholeCounts -> Same, Light;
        BitwiseXor "bitwise_xor": Bits -> Same, Light;
        CopySign "copysign": RealFloats -> Same, Light;
        Divide "divide": Ratios -> Same, Medium;
        Equal "equal": Any -> Truth, Light;
        FloorDivide "floor_divide": RealCounts -> Same, Heavy;
        Greater "greater": Any -> Truth, Light;
        GreaterEqual "greater_equal": Any -> Truth, Light;
        Hypot "hypot": RealFloats -> Same, Heavy;
        Less "less": Any -> Truth, Light;
        LessEqual "less_equal": Any -> Truth, Light;
        LogAddExp "logaddexp": RealFloats -> Same, Heavy;
        LogicalAnd "logical_and": Truths -> Same, Light;
        LogicalOr "logical_or": Truths -> Same, Light;
        LogicalXor "logical_xor": Truths -> Same, Light;
        Maximum "maximum": Any -> Same, Light;
        Minimum "minimum": Any -> Same, Light;
        Multiply "multiply": Any -> Same, Light;
        NextAfter "nextafter": RealFloats -> Same, Light;
        NotEqual "not_equal": Any -> Truth, Light;
        Pow "pow": Counts -> Same, Heavy;
        Remainder "remainder": RealCounts -> Same, Heavy;
        Subtract "subtract": Numbers -> Same, Light;
    }
}
