//! Evaluates expressions.

use naga::{BinaryOperator as Binary, Expression, Handle, RelationalFunction, Scalar, TypeInner};
use smallvec::smallvec;

use super::Compiler;
use super::function::Frame;
use super::value::{Address, Pointer, Scalars, Value, component};
use crate::Error;
use crate::program::Reg;
use crate::shape::Shape;

type Expr = Handle<Expression>;

impl<'m> Compiler<'m> {
    /// The value of an expression, which is computed here unless that has been done.
    pub fn value(&mut self, expression: Expr) -> Result<Value<'m>, Error> {
        if let Some(value) = &self.frame.values[expression.index()] {
            return Ok(value.clone());
        }
        let value = self.evaluate(expression)?;
        self.set(expression, value.clone());
        self.check_size()?;
        Ok(value)
    }

    pub fn set(&mut self, expression: Expr, value: Value<'m>) {
        self.frame.values[expression.index()] = Some(value);
    }

    /// The value of one of the module's own expressions.
    pub fn module_value(&mut self, expression: Expr) -> Result<Value<'m>, Error> {
        // While that frame is in use, it is `self.frame`.
        let Some(frame) = self.module_frame.take() else {
            return self.value(expression);
        };
        let caller: Frame<'m> = std::mem::replace(&mut self.frame, frame);
        let value = self.value(expression);
        self.module_frame = Some(std::mem::replace(&mut self.frame, caller));
        value
    }

    pub fn scalars(&mut self, expression: Expr) -> Result<Scalars, Error> {
        self.value(expression)?.into_scalars()
    }

    pub fn scalar(&mut self, expression: Expr) -> Result<Reg, Error> {
        Ok(self.scalars(expression)?[0])
    }

    pub fn pointer(&mut self, expression: Expr) -> Result<Pointer<'m>, Error> {
        match self.value(expression)? {
            Value::Pointer(pointer) => Ok(pointer),
            other => Err(Error::Internal(format!("{other:?} is not a pointer"))),
        }
    }

    pub fn address(&mut self, expression: Expr) -> Result<Address<'m>, Error> {
        match self.pointer(expression)? {
            Pointer::Memory(address) => Ok(address),
            other => Err(Error::Internal(format!("{other:?} is not in memory"))),
        }
    }

    fn type_of(&self, expression: Expr) -> &'m TypeInner {
        let resolution = match self.frame.info {
            Some(function) => &function[expression].ty,
            None => &self.info[expression],
        };
        resolution.inner_with(&self.module.types)
    }

    /// The shape of a value, or of what a pointer points at.
    pub fn shape_through(&self, inner: &'m TypeInner) -> Result<Shape<'m>, Error> {
        match *inner {
            TypeInner::Pointer { base, .. } => Shape::of(&self.module.types[base].inner),
            TypeInner::ValuePointer { size, scalar, .. } => Ok(size
                .map_or(Shape::Scalar(scalar), |size| {
                    Shape::Vector(size.into(), scalar)
                })),
            _ => Shape::of(inner),
        }
    }

    fn shape(&self, expression: Expr) -> Result<Shape<'m>, Error> {
        self.shape_through(self.type_of(expression))
    }

    /// The type of the components of a scalar, vector or matrix.
    pub fn scalar_type(&self, expression: Expr) -> Result<Scalar, Error> {
        match self.shape(expression)? {
            Shape::Scalar(scalar) | Shape::Vector(_, scalar) | Shape::Matrix { scalar, .. } => {
                Ok(scalar)
            }
            other => Err(Error::Internal(format!("{other:?} has no components"))),
        }
    }

    fn evaluate(&mut self, expression: Expr) -> Result<Value<'m>, Error> {
        let expressions = self.frame.expressions;
        match expressions[expression] {
            Expression::Constant(constant) => {
                self.module_value(self.module.constants[constant].init)
            }
            Expression::ZeroValue(_) => Ok(self.zero(self.shape(expression)?)),
            Expression::Compose { ref components, .. } => {
                let parts = components.iter().map(|&part| self.value(part));
                let parts = parts.collect::<Result<_, _>>()?;
                self.compose(self.shape(expression)?, parts)
            }
            Expression::AccessIndex { base, index } => {
                let whole = self.value(base)?;
                self.part(whole, self.shape(base)?, index)
            }
            Expression::Access { base, index } => {
                let (whole, position) = (self.value(base)?, self.scalar(index)?);
                let origin = match whole {
                    Value::Pointer(Pointer::Memory(array)) if self.options.check => {
                        self.origin(array, index)?
                    }
                    _ => None,
                };
                let mut element =
                    self.element(whole, self.shape(base)?, position, self.scalar_type(index)?)?;
                if let (Value::Pointer(Pointer::Memory(at)), Some(origin)) = (&mut element, origin)
                {
                    at.origin = origin;
                }
                Ok(element)
            }
            Expression::FunctionArgument(index) => Ok(self.frame.arguments[index as usize].clone()),
            Expression::LocalVariable(local) => {
                Ok(Value::Pointer(self.frame.locals[local.index()].clone()))
            }
            Expression::GlobalVariable(global) => Ok(Value::Pointer(self.globals[&global].clone())),
            Expression::Load { pointer } => {
                let pointer = self.pointer(pointer)?;
                self.load(&pointer)
            }
            _ => self.calculate(expression).map(Value::Scalars),
        }
    }

    /// Evaluates the expressions that give scalars, vectors and matrices.
    fn calculate(&mut self, expression: Expr) -> Result<Scalars, Error> {
        let expressions = self.frame.expressions;
        Ok(match expressions[expression] {
            Expression::Literal(literal) => smallvec![self.code.literal(literal)],
            Expression::Splat { size, value } => smallvec![self.scalar(value)?; size as usize],
            Expression::Swizzle {
                size,
                vector,
                pattern,
            } => {
                let vector = self.scalars(vector)?;
                pattern[..size as usize]
                    .iter()
                    .map(|&c| vector[c as usize])
                    .collect()
            }
            Expression::Unary { op, expr } => {
                let (scalar, operand) = (self.scalar_type(expr)?, self.scalars(expr)?);
                operand
                    .iter()
                    .map(|&x| self.code.unary(op, scalar, x))
                    .collect()
            }
            Expression::Binary { op, left, right } => self.binary(op, left, right)?,
            Expression::Select {
                condition,
                accept,
                reject,
            } => {
                let (scalar, condition) = (self.scalar_type(accept)?, self.scalars(condition)?);
                let (accept, reject) = (self.scalars(accept)?, self.scalars(reject)?);
                (0..accept.len())
                    .map(|i| {
                        self.code
                            .select(scalar, component(&condition, i), accept[i], reject[i])
                    })
                    .collect()
            }
            Expression::Relational { fun, argument } => {
                let op = match fun {
                    RelationalFunction::All => Binary::And,
                    RelationalFunction::Any => Binary::InclusiveOr,
                    _ => return Err(Error::lacks(format!("the function {fun:?}"))),
                };
                let components = self.scalars(argument)?;
                smallvec![self.code.fold(op, Scalar::BOOL, &components)]
            }
            Expression::Math {
                fun,
                arg,
                arg1,
                arg2,
                arg3,
            } => {
                let args = [Some(arg), arg1, arg2, arg3].into_iter().flatten();
                let args = args
                    .map(|arg| self.scalars(arg))
                    .collect::<Result<Vec<_>, _>>()?;
                let rows = match self.shape(arg)? {
                    Shape::Matrix { rows, .. } => rows as usize,
                    _ => 1,
                };
                let result = self.code.math(fun, self.scalar_type(arg)?, rows, &args);
                result.ok_or_else(|| Error::lacks(format!("the function {fun:?}")))?
            }
            Expression::As { expr, target } => {
                let (from, operand) = (self.scalar_type(expr)?, self.scalars(expr)?);
                operand
                    .iter()
                    .map(|&x| self.code.convert(x, from, target))
                    .collect()
            }
            Expression::Bitcast { expr, .. } => {
                let (from, to) = (self.scalar_type(expr)?, self.scalar_type(expression)?);
                let operand = self.scalars(expr)?;
                self.code.bitcast(&operand, from.width, to.width)
            }
            Expression::ArrayLength(array) => {
                let array = self.address(array)?;
                smallvec![self.length(array)]
            }
            Expression::Override(_) => return Err(Error::lacks("overrides without a value")),
            Expression::Derivative { .. } => return Err(Error::lacks("derivatives")),
            Expression::CooperativeLoad { .. } | Expression::CooperativeMultiplyAdd { .. } => {
                return Err(Error::lacks("cooperative matrices"));
            }
            // The variables of textures and ray queries are refused before any use of them.
            ref other => return Err(Error::lacks(format!("the expression {other:?}"))),
        })
    }

    fn binary(&mut self, op: Binary, left: Expr, right: Expr) -> Result<Scalars, Error> {
        let scalar = self.scalar_type(left)?;
        let (a, b) = (self.scalars(left)?, self.scalars(right)?);
        let depth = match (op, self.shape(left)?, self.shape(right)?) {
            (
                Binary::Multiply,
                Shape::Vector(..) | Shape::Matrix { .. },
                Shape::Matrix { rows, .. },
            )
            | (Binary::Multiply, Shape::Matrix { .. }, Shape::Vector(rows, _)) => rows,
            _ => return Ok(self.code.zip(op, scalar, &a, &b)),
        };
        Ok(self.code.matrix_product(scalar, &a, &b, depth as usize))
    }
}
