//! Subgroup and quad operations, built from a collective and a shuffle.

use naga::{
    BinaryOperator as Binary, CollectiveOperation, GatherMode, Scalar, ScalarKind, Statement,
    SubgroupOperation,
};
use smallvec::smallvec;

use super::Compiler;
use super::arithmetic::{is_float, maximum, minimum, operator, typed};
use super::builder::{ONE, ZERO};
use super::value::{Scalars, Value};
use crate::Error;
use crate::lanes::{Op, SUBGROUP, op};
use crate::program::{Instr, Reg};

const U32: Scalar = Scalar::U32;

impl Compiler<'_> {
    pub fn subgroup_lane(&mut self) -> Reg {
        self.code.traits.subgroups = true;
        let index = self.local_index();
        self.code
            .by_word(Binary::Modulo, U32, index, SUBGROUP as u32)
    }

    pub fn subgroup_statement(&mut self, statement: &Statement) -> Result<(), Error> {
        let lane = self.subgroup_lane();
        let (result, scalars) = match *statement {
            Statement::SubgroupBallot { result, predicate } => {
                let vote = predicate.map_or(Ok(ONE), |predicate| self.scalar(predicate))?;
                let bit = self.code.binary(Binary::ShiftLeft, U32, vote, lane);
                let votes = self.reduce(operator(Binary::InclusiveOr, U32), bit);
                (result, smallvec![votes, ZERO, ZERO, ZERO])
            }
            Statement::SubgroupGather {
                mode,
                argument,
                result,
            } => (result, self.gather(mode, lane, argument)?),
            Statement::SubgroupCollectiveOperation {
                op,
                collective_op: kind,
                argument,
                result,
            } => {
                let scalar = self.scalar_type(argument)?;
                let (op, empty) = self.combiner(op, scalar);
                let empty = self.code.widen(scalar, empty);
                let mut scalars = self.scalars(argument)?;
                for value in &mut scalars {
                    let src = self.code.widen(scalar, *value);
                    let total = self.code.define(|dst| Instr::Collective {
                        op,
                        kind,
                        dst,
                        src,
                        empty,
                    });
                    *value = self.code.narrow(scalar, total);
                }
                (result, scalars)
            }
            _ => return Err(Error::lacks("searching a subgroup ballot")),
        };
        self.set(result, Value::Scalars(scalars));
        Ok(())
    }

    fn reduce(&mut self, op: &'static Op, src: Reg) -> Reg {
        let kind = CollectiveOperation::Reduce;
        self.code.define(|dst| Instr::Collective {
            op,
            kind,
            dst,
            src,
            empty: ZERO,
        })
    }

    /// The operation, and the first result of its exclusive scan. Only sums and products have one.
    fn combiner(&mut self, operation: SubgroupOperation, scalar: Scalar) -> (&'static Op, Reg) {
        let binary = match operation {
            SubgroupOperation::Min => return (minimum(scalar), ZERO),
            SubgroupOperation::Max => return (maximum(scalar), ZERO),
            SubgroupOperation::Mul => {
                let one = if is_float(scalar) {
                    self.code.float(scalar, 1.0)
                } else {
                    ONE
                };
                return (operator(Binary::Multiply, scalar), one);
            }
            SubgroupOperation::Add => Binary::Add,
            SubgroupOperation::All | SubgroupOperation::And => Binary::And,
            SubgroupOperation::Any | SubgroupOperation::Or => Binary::InclusiveOr,
            SubgroupOperation::Xor => Binary::ExclusiveOr,
        };
        (operator(binary, scalar), ZERO)
    }

    fn gather(
        &mut self,
        mode: GatherMode,
        own: Reg,
        argument: naga::Handle<naga::Expression>,
    ) -> Result<Scalars, Error> {
        let (scalar, scalars) = (self.scalar_type(argument)?, self.scalars(argument)?);
        let mut relative = |op, base, operand| {
            let (from, operand) = (self.scalar_type(operand)?, self.scalar(operand)?);
            let from = Scalar {
                kind: ScalarKind::Uint,
                ..from
            };
            let operand = self.code.convert(operand, from, U32);
            let base = self.code.by_word(Binary::And, U32, own, base);
            Ok::<_, Error>(self.code.binary(op, U32, base, operand))
        };
        let lane = match mode {
            GatherMode::Broadcast(lane) | GatherMode::Shuffle(lane) => {
                relative(Binary::Add, 0, lane)?
            }
            GatherMode::ShuffleDown(delta) => relative(Binary::Add, !0, delta)?,
            GatherMode::ShuffleUp(delta) => relative(Binary::Subtract, !0, delta)?,
            GatherMode::ShuffleXor(mask) => relative(Binary::ExclusiveOr, !0, mask)?,
            GatherMode::QuadBroadcast(lane) => relative(Binary::Add, !3, lane)?,
            GatherMode::QuadSwap(direction) => {
                self.code
                    .by_word(Binary::ExclusiveOr, U32, own, direction as u32 + 1)
            }
            GatherMode::BroadcastFirst => {
                let first = typed!(bits scalar, T => op!(|first: T, _: T| -> T { first }));
                return Ok(scalars.iter().map(|&src| self.reduce(first, src)).collect());
            }
        };
        let wide = scalar.width == 8;
        let shuffle = |&src| {
            self.code.define(|dst| Instr::Shuffle {
                dst,
                src,
                lane,
                wide,
            })
        };
        Ok(scalars.iter().map(shuffle).collect())
    }
}
