//! From a traced formula and the arguments of a call to a typed expression.

use smallvec::SmallVec;
use wycl::internal::{Calculation, Expression, Function, Leaf, ScalarExt, Step};
use wycl::{Binary, Unary};

use super::Aten;
use super::dlpack::{CPU, Torch};
use super::promotion::{converted, filling};
use crate::once::intern;
use crate::tensor::prelude::*;

/// A step of a formula with no types. Operands are the positions of earlier steps.
pub enum Instruction {
    Argument(usize),
    Constant(Scalar),
    Unary(Unary, usize),
    Binary(Binary, [usize; 2]),
    Where([usize; 3]),
}

impl<'py> FromPyObject<'_, 'py> for Instruction {
    type Error = Error;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> Result<Self> {
        let (name, operands): (String, Bound<'_, PyAny>) = object.extract()?;
        let unary = Unary::ALL.iter().find(|function| function.name() == name);
        let binary = Binary::ALL.iter().find(|function| function.name() == name);
        Ok(match (&*name, unary, binary) {
            ("argument", ..) => Self::Argument(operands.extract()?),
            ("constant", ..) => Self::Constant(operands.extract::<ScalarArg>()?.0),
            ("where", ..) => Self::Where(operands.extract()?),
            (_, Some(&function), _) => Self::Unary(function, operands.get_item(0)?.extract()?),
            (.., Some(&function)) => Self::Binary(function, operands.extract()?),
            _ => return Err(value_error(format!("there is no function {name}"))),
        })
    }
}

/// What an argument is to a formula.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// It takes part in the promotion.
    Operand,
    /// Likewise, but a number that the promoted type cannot hold is an error.
    Bound,
    /// It is converted to the promoted type.
    Value,
    /// Likewise, but an integer type must hold it exactly.
    Factor,
    /// It holds truth values.
    Mask,
}

#[derive(Clone)]
pub enum Argument {
    Tensor(Tensor),
    /// With its type, if it is a tensor of the CPU.
    Number(Scalar, Option<DType>),
}

impl<'py> FromPyObject<'_, 'py> for Argument {
    type Error = Error;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> Result<Self> {
        let Some(described) = Torch::get(object.py()).describe(&object)? else {
            return Ok(Self::Number(object.extract::<ScalarArg>()?.0, None));
        };
        if described.device_type == CPU && described.rank == 0 {
            let dtype = described.element.dtype();
            let value = object.call_method0(intern!(object.py(), "item"))?;
            return Ok(Self::Number(value.extract::<ScalarArg>()?.0, dtype));
        }
        Ok(Self::Tensor(Aten::new(&object, &described)?.0))
    }
}

/// A calculation being built. Its methods give `None` for what it cannot express.
struct Builder {
    calculation: Calculation,
    has_fp64: bool,
}

impl Builder {
    fn dtype(&self, term: u8) -> DType {
        self.calculation.expression.dtype(term)
    }

    fn has_room(&self) -> bool {
        self.calculation.expression.nodes().len() + 1 < Expression::MAX_NODES
    }

    fn push(&mut self, step: Step, dtype: DType) -> Option<u8> {
        (self.has_room()).then(|| self.calculation.expression.push(step, dtype))
    }

    fn cast(&mut self, term: u8, dtype: DType) -> Option<u8> {
        match self.dtype(term) == dtype {
            true => Some(term),
            false => self.push(Step::Cast(term), dtype),
        }
    }

    fn input(&mut self, leaf: Leaf<Tensor>, dtype: DType) -> Option<u8> {
        let has_room = self.has_room();
        let Calculation {
            expression, inputs, ..
        } = &mut self.calculation;
        inputs.push(leaf);
        let views = inputs.iter().filter(|leaf| matches!(leaf, Leaf::View(_)));
        (has_room
            && views.count() <= Expression::MAX_VIEWS
            && inputs.len() <= Expression::MAX_INPUTS)
            .then(|| expression.input(dtype))
    }

    /// The type of the later kind.
    fn common(&self, terms: [u8; 2]) -> DType {
        let [a, b] = terms.map(|term| self.dtype(term));
        if a.kind() < b.kind() { b } else { a }
    }

    fn function(&mut self, instruction: &Instruction, terms: &[u8]) -> Option<u8> {
        let term = |position: usize| terms.get(position).copied();
        match *instruction {
            Instruction::Unary(function, x) => {
                let signature = function.signature(self.dtype(term(x)?), self.has_fp64)?;
                let x = self.cast(term(x)?, signature.input)?;
                self.push(Step::Unary(function, x), signature.output)
            }
            Instruction::Binary(function, [a, b]) => {
                let (a, b) = (term(a)?, term(b)?);
                let signature = function.signature(self.common([a, b]), self.has_fp64)?;
                let (a, b) = (
                    self.cast(a, signature.input)?,
                    self.cast(b, signature.input)?,
                );
                self.push(Step::Binary(function, a, b), signature.output)
            }
            Instruction::Where([condition, a, b]) => {
                let dtype = self.common([term(a)?, term(b)?]);
                let condition = self.cast(term(condition)?, DType::Bool)?;
                let (a, b) = (self.cast(term(a)?, dtype)?, self.cast(term(b)?, dtype)?);
                self.push(Step::Select(condition, a, b), dtype)
            }
            Instruction::Argument(_) | Instruction::Constant(_) => None,
        }
    }
}

/// `instructions` on `arguments`, computed in `working`. The result has the type `promoted`, unless
/// it is of an earlier kind, as a comparison or a magnitude is.
pub fn calculation(
    instructions: &[Instruction],
    arguments: &[(Argument, Role)],
    [promoted, working]: [DType; 2],
) -> Result<Option<Calculation>> {
    let has_fp64 = arguments.iter().any(|(argument, _)| match argument {
        Argument::Tensor(tensor) => tensor.device().supports(DType::F64),
        Argument::Number(..) => false,
    });
    let mut builder = Builder {
        calculation: Calculation::default(),
        has_fp64,
    };
    let mut terms = SmallVec::<[u8; 32]>::new();
    for instruction in instructions {
        let term = match *instruction {
            Instruction::Constant(value) => {
                builder.input(Leaf::Scalar(converted(value, working)?), working)
            }
            Instruction::Argument(position) => match &arguments[position] {
                (Argument::Tensor(mask), Role::Mask) => {
                    if !matches!(mask.dtype(), DType::Bool | DType::U8) {
                        let dtype = crate::dtype::name(mask.dtype());
                        return Err(type_error(format!("a mask holds bool, not {dtype}")));
                    }
                    builder.input(Leaf::View(mask.clone()), mask.dtype())
                }
                (Argument::Tensor(tensor), _) => builder
                    .input(Leaf::View(tensor.clone()), tensor.dtype())
                    .and_then(|term| builder.cast(term, working)),
                (Argument::Number(value, _), Role::Factor) => {
                    builder.input(Leaf::Scalar(value.to_bytes(working)?), working)
                }
                (Argument::Number(value, _), Role::Value)
                | (Argument::Number(value, None), Role::Bound) => {
                    builder.input(Leaf::Scalar(filling(*value, working)?), working)
                }
                (Argument::Number(value, _), _) => {
                    builder.input(Leaf::Scalar(converted(*value, working)?), working)
                }
            },
            _ => builder.function(instruction, &terms),
        };
        let Some(term) = term else { return Ok(None) };
        terms.push(term);
    }
    let result = builder.calculation.expression.result();
    let is_narrowed = builder.dtype(result) != working || builder.cast(result, promoted).is_some();
    Ok(is_narrowed.then_some(builder.calculation))
}
