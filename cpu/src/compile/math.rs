//! WGSL's numeric built-in functions, and products of matrices.

use libm::Libm;
use naga::{BinaryOperator as Binary, MathFunction as Math, Scalar, ScalarKind, UnaryOperator};
use smallvec::smallvec;

use super::arithmetic::{is_float, maximum, minimum, typed};
use super::builder::{Builder, ONE, ZERO};
use super::value::{Scalars, component};
use crate::exponential;
use crate::lanes::{Op, op};
use crate::program::Reg;

/// The operation for a function whose operands and result are all of one float type.
fn float_function(function: Math, scalar: Scalar) -> Option<&'static Op> {
    macro_rules! float {
        ($T:ident, |$($arg:ident),*| $body:expr) => {
            typed!(floats scalar, $T => op!(|$($arg: $T),*| -> $T { $body }))
        };
    }
    let single = scalar.width < 8;
    Some(match function {
        Math::Exp if single => op!(|x: f32| -> f32 { exponential::exp(x) }),
        Math::Exp2 if single => op!(|x: f32| -> f32 { exponential::exp2(x) }),
        Math::Log if single => op!(|x: f32| -> f32 { exponential::log(x) }),
        Math::Log2 if single => op!(|x: f32| -> f32 { exponential::log2(x) }),
        Math::Tanh if single => op!(|x: f32| -> f32 { exponential::tanh(x) }),
        Math::Abs => float!(T, |x| x.abs()),
        Math::Sign => float!(T, |x| if x.abs() > 0.0 { x.signum() } else { x }),
        Math::Ceil => float!(T, |x| x.ceil()),
        Math::Floor => float!(T, |x| x.floor()),
        Math::Round => float!(T, |x| x.round_ties_even()),
        Math::Trunc => float!(T, |x| x.trunc()),
        Math::Fract => float!(T, |x| x - x.floor()),
        Math::Sqrt => float!(T, |x| x.sqrt()),
        Math::InverseSqrt => float!(T, |x| 1.0 / x.sqrt()),
        Math::Radians => float!(T, |x| x.to_radians()),
        Math::Degrees => float!(T, |x| x.to_degrees()),
        Math::Sin => float!(T, |x| x.sin()),
        Math::Cos => float!(T, |x| x.cos()),
        Math::Tan => float!(T, |x| x.tan()),
        Math::Asin => float!(T, |x| x.asin()),
        Math::Acos => float!(T, |x| x.acos()),
        Math::Atan => float!(T, |x| x.atan()),
        Math::Atan2 => float!(T, |y, x| y.atan2(x)),
        Math::Sinh => float!(T, |x| x.sinh()),
        Math::Cosh => float!(T, |x| x.cosh()),
        Math::Tanh => op!(|x: f64| -> f64 { x.tanh() }),
        Math::Asinh => float!(T, |x| Libm::<T>::asinh(x)),
        Math::Acosh => float!(T, |x| Libm::<T>::acosh(x)),
        Math::Atanh => float!(T, |x| Libm::<T>::atanh(x)),
        Math::Exp => op!(|x: f64| -> f64 { x.exp() }),
        Math::Exp2 => op!(|x: f64| -> f64 { x.exp2() }),
        Math::Log => op!(|x: f64| -> f64 { x.ln() }),
        Math::Log2 => op!(|x: f64| -> f64 { x.log2() }),
        Math::Pow => float!(T, |x, y| x.powf(y)),
        Math::Fma => float!(T, |a, b, c| a.mul_add(b, c)),
        Math::Mix => float!(T, |a, b, t| a * (1.0 - t) + b * t),
        Math::Step => float!(T, |edge, x| if edge <= x { 1.0 } else { 0.0 }),
        Math::SmoothStep => float!(T, |low, high, x| {
            let t = ((x - low) / (high - low)).clamp(0.0, 1.0);
            t * t * (3.0 - 2.0 * t)
        }),
        _ => return None,
    })
}

impl Builder {
    /// Applies a function whose first argument is made of `scalar` and, if a matrix, has `rows`.
    pub fn math(
        &mut self,
        function: Math,
        scalar: Scalar,
        rows: usize,
        args: &[Scalars],
    ) -> Option<Scalars> {
        let x = &args[0];
        let length = |this: &mut Self, vector: &[Reg]| smallvec![this.length(scalar, vector)];
        Some(match function {
            Math::Dot => smallvec![self.dot(scalar, x, &args[1])],
            Math::Dot4I8Packed | Math::Dot4U8Packed => {
                let signed = function == Math::Dot4I8Packed;
                let unpack = if signed {
                    Math::Unpack4xI8
                } else {
                    Math::Unpack4xU8
                };
                let (a, b) = (self.unpack(unpack, x[0])?, self.unpack(unpack, args[1][0])?);
                smallvec![self.dot(Scalar::U32, &a, &b)]
            }
            Math::Length => length(self, x),
            Math::Distance => {
                let difference = self.zip(Binary::Subtract, scalar, x, &args[1]);
                length(self, &difference)
            }
            Math::Normalize => {
                let length = length(self, x);
                self.zip(Binary::Divide, scalar, x, &length)
            }
            Math::Cross => {
                let turn = |v: &[Reg], by: usize| [0, 1, 2].map(|i| v[(i + by) % 3]);
                let forward = self.zip(Binary::Multiply, scalar, &turn(x, 1), &turn(&args[1], 2));
                let backward = self.zip(Binary::Multiply, scalar, &turn(x, 2), &turn(&args[1], 1));
                self.zip(Binary::Subtract, scalar, &forward, &backward)
            }
            Math::FaceForward => {
                let facing = self.dot(scalar, &args[1], &args[2]);
                let keep = self.binary(Binary::Less, scalar, facing, ZERO);
                let choose = |&kept| {
                    let flipped = self.unary(UnaryOperator::Negate, scalar, kept);
                    self.select(scalar, keep, kept, flipped)
                };
                x.iter().map(choose).collect()
            }
            Math::Reflect => {
                let along = self.dot(scalar, &args[1], x);
                let twice = self.binary(Binary::Add, scalar, along, along);
                let bounce = self.zip(Binary::Multiply, scalar, &[twice], &args[1]);
                self.zip(Binary::Subtract, scalar, x, &bounce)
            }
            Math::Refract => self.refract(scalar, x, &args[1], args[2][0]),
            Math::Transpose => (0..rows).flat_map(|row| matrix_row(x, rows, row)).collect(),
            Math::Determinant => smallvec![self.determinant(scalar, x, rows)],
            Math::Modf => {
                let whole = self.math(Math::Trunc, scalar, rows, args)?;
                let fraction = self.zip(Binary::Subtract, scalar, x, &whole);
                fraction.into_iter().chain(whole).collect()
            }
            Math::Frexp => {
                let fraction =
                    typed!(floats scalar, T => op!(|x: T| -> T { Libm::<T>::frexp(x).0 }));
                let exponent =
                    typed!(floats scalar, T => op!(|x: T| -> i32 { Libm::<T>::frexp(x).1 }));
                let mut parts: Scalars = x
                    .iter()
                    .map(|&x| self.apply(fraction, scalar, [x]))
                    .collect();
                for &x in x {
                    let wide = self.widen(scalar, x);
                    parts.push(self.compute(exponent, &[wide]));
                }
                parts
            }
            _ => {
                if let Some(packed) = self.pack(function, x) {
                    return Some(smallvec![packed]);
                }
                if let Some(unpacked) = self.unpack(function, x[0]) {
                    return Some(unpacked);
                }
                let at =
                    |i| std::array::from_fn(|n| args.get(n).map_or(ZERO, |arg| component(arg, i)));
                let results = (0..x.len()).map(|i| self.componentwise(function, scalar, at(i)));
                results.collect::<Option<_>>()?
            }
        })
    }

    fn componentwise(&mut self, function: Math, scalar: Scalar, args: [Reg; 4]) -> Option<Reg> {
        let [x, y, z, _] = args;
        if let Some(op) = float_function(function, scalar).filter(|_| is_float(scalar)) {
            return Some(self.apply(op, scalar, [x, y, z]));
        }
        Some(match function {
            Math::Min => self.apply(minimum(scalar), scalar, [x, y]),
            Math::Max => self.apply(maximum(scalar), scalar, [x, y]),
            Math::Clamp => self.clamp(scalar, x, y, z),
            Math::Saturate => {
                let one = self.float(scalar, 1.0);
                self.clamp(scalar, x, ZERO, one)
            }
            Math::Abs if scalar.kind == ScalarKind::Uint => x,
            Math::Abs => {
                let negated = self.unary(UnaryOperator::Negate, scalar, x);
                self.apply(maximum(scalar), scalar, [x, negated])
            }
            Math::Sign => {
                let minus_one = self.integer(scalar, -1);
                self.clamp(scalar, x, minus_one, ONE)
            }
            Math::Ldexp => {
                let op =
                    typed!(floats scalar, T => op!(|x: T, e: i32| -> T { Libm::<T>::ldexp(x, e) }));
                let wide = self.widen(scalar, x);
                let scaled = self.compute(op, &[wide, y]);
                self.narrow(scalar, scaled)
            }
            Math::QuantizeToF16 => {
                let half = self.narrow(Scalar::F16, x);
                self.widen(Scalar::F16, half)
            }
            _ => return self.bit_function(function, scalar, args),
        })
    }

    /// Applies an operator to each pair of components. A single scalar pairs with all.
    pub fn zip(&mut self, op: Binary, scalar: Scalar, left: &[Reg], right: &[Reg]) -> Scalars {
        (0..left.len().max(right.len()))
            .map(|i| self.binary(op, scalar, component(left, i), component(right, i)))
            .collect()
    }

    /// Combines components from left to right.
    pub fn fold(&mut self, op: Binary, scalar: Scalar, components: &[Reg]) -> Reg {
        let rest = components[1..].iter();
        rest.fold(components[0], |total, &next| {
            self.binary(op, scalar, total, next)
        })
    }

    fn dot(&mut self, scalar: Scalar, a: &[Reg], b: &[Reg]) -> Reg {
        let products = self.zip(Binary::Multiply, scalar, a, b);
        self.fold(Binary::Add, scalar, &products)
    }

    /// Multiplies column-major matrices, where `left` has `depth` columns.
    pub fn matrix_product(
        &mut self,
        scalar: Scalar,
        left: &[Reg],
        right: &[Reg],
        depth: usize,
    ) -> Scalars {
        let rows = left.len() / depth;
        let cells = right
            .chunks(depth)
            .flat_map(|column| (0..rows).map(move |row| (row, column)));
        cells
            .map(|(row, column)| self.dot(scalar, &matrix_row(left, rows, row), column))
            .collect()
    }

    fn length(&mut self, scalar: Scalar, vector: &[Reg]) -> Reg {
        match *vector {
            [only] => self.call_on_float(Math::Abs, scalar, only),
            _ => {
                let square = self.dot(scalar, vector, vector);
                self.call_on_float(Math::Sqrt, scalar, square)
            }
        }
    }

    fn call_on_float(&mut self, function: Math, scalar: Scalar, x: Reg) -> Reg {
        let op = float_function(function, scalar).expect("a function of one float");
        self.apply(op, scalar, [x])
    }

    fn refract(&mut self, scalar: Scalar, incident: &[Reg], normal: &[Reg], ratio: Reg) -> Scalars {
        let cosine = self.dot(scalar, normal, incident);
        let op = typed!(floats scalar, T => op!(|ratio: T, cosine: T| -> T {
            1.0 - ratio * ratio * (1.0 - cosine * cosine)
        }));
        let k = self.apply(op, scalar, [ratio, cosine]);
        let root = self.call_on_float(Math::Sqrt, scalar, k);
        let scaled = self.binary(Binary::Multiply, scalar, ratio, cosine);
        let bend = self.binary(Binary::Add, scalar, scaled, root);
        let straight = self.zip(Binary::Multiply, scalar, &[ratio], incident);
        let bent = self.zip(Binary::Multiply, scalar, &[bend], normal);
        let ray = self.zip(Binary::Subtract, scalar, &straight, &bent);
        let reflected = self.binary(Binary::Less, scalar, k, ZERO);
        ray.iter()
            .map(|&x| self.select(scalar, reflected, ZERO, x))
            .collect()
    }

    /// Expands along the first column.
    fn determinant(&mut self, scalar: Scalar, matrix: &[Reg], side: usize) -> Reg {
        if side == 1 {
            return matrix[0];
        }
        let mut total = ZERO;
        for row in 0..side {
            let others = (side..matrix.len()).filter(|cell| cell % side != row);
            let minor: Scalars = others.map(|cell| matrix[cell]).collect();
            let minor = self.determinant(scalar, &minor, side - 1);
            let term = self.binary(Binary::Multiply, scalar, matrix[row], minor);
            let sign = [Binary::Add, Binary::Subtract][row % 2];
            total = self.binary(sign, scalar, total, term);
        }
        total
    }
}

fn matrix_row(matrix: &[Reg], rows: usize, row: usize) -> Scalars {
    matrix.iter().skip(row).step_by(rows).copied().collect()
}
