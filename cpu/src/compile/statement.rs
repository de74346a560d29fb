//! Statements and control flow.

use naga::{
    Barrier, BinaryOperator, Block, Expression, Handle, Scalar, Span, Statement, SwitchCase,
    SwitchValue,
};

use super::Compiler;
use super::value::Value;
use crate::Error;
use crate::program::Instr;

impl<'m> Compiler<'m> {
    /// Notes where in the source we are, unless this part was not written there.
    fn locate(&mut self, span: Span) {
        if span.is_defined() {
            self.span = span;
        }
    }

    pub fn statements(&mut self, block: &'m Block, count: usize) -> Result<(), Error> {
        block
            .span_iter()
            .take(count)
            .try_for_each(|(statement, &span)| {
                self.locate(span);
                self.statement(statement)
            })
    }

    fn block(&mut self, block: &'m Block) -> Result<(), Error> {
        self.statements(block, block.len())
    }

    /// Compiles a block that only some of the active lanes may run.
    fn branch(&mut self, block: &'m Block) -> Result<(), Error> {
        let mark = self.code.begin_branch();
        self.block(block)?;
        self.code.end_branch(mark);
        Ok(())
    }

    fn statement(&mut self, statement: &'m Statement) -> Result<(), Error> {
        let private_top = self.private_top;
        match *statement {
            Statement::Emit(ref range) => {
                for expression in range.clone() {
                    self.locate(self.frame.expressions.get_span(expression));
                    self.value(expression)?;
                }
            }
            Statement::Block(ref block) => {
                self.block(block)?;
                self.private_top = private_top;
            }
            Statement::If {
                condition,
                ref accept,
                ref reject,
            } => {
                self.choose(condition, accept, reject)?;
                self.private_top = private_top;
            }
            Statement::Switch {
                selector,
                ref cases,
            } => {
                self.switch(selector, cases)?;
                self.private_top = private_top;
            }
            Statement::Loop {
                ref body,
                ref continuing,
                break_if,
            } => {
                self.repeat(body, continuing, break_if)?;
                self.private_top = private_top;
            }
            Statement::Break => self.code.park(self.frame.break_label),
            Statement::Continue => self.code.park(self.frame.continue_label),
            Statement::Return { value } => {
                self.give_result(value)?;
                self.code.park(self.frame.return_label);
            }
            Statement::Call {
                function,
                ref arguments,
                result,
            } => {
                if let (Some(value), Some(result)) = (self.call(function, arguments)?, result) {
                    self.set(result, value);
                }
            }
            Statement::Store { pointer, value } => {
                let (pointer, value) = (self.pointer(pointer)?, self.value(value)?);
                self.store(&pointer, &value)?;
            }
            Statement::Atomic {
                pointer,
                fun,
                value,
                result,
            } => {
                let (target, operand) = (self.address(pointer)?, self.scalar(value)?);
                let old = self.atomic(target, fun, operand)?;
                if let Some(result) = result {
                    self.set(result, Value::Scalars(old));
                }
            }
            Statement::ControlBarrier(orders) => self.barrier(orders),
            // Alone, it makes no invocation wait for another.
            Statement::MemoryBarrier(_) => {}
            Statement::WorkGroupUniformLoad { pointer, result } => {
                let pointer = self.pointer(pointer)?;
                self.barrier(Barrier::WORK_GROUP);
                let value = self.load(&pointer)?;
                self.barrier(Barrier::WORK_GROUP);
                self.set(result, value);
            }
            Statement::SubgroupBallot { .. }
            | Statement::SubgroupGather { .. }
            | Statement::SubgroupCollectiveOperation { .. }
            | Statement::SubgroupBallotFindBit { .. } => self.subgroup_statement(statement)?,
            Statement::Kill => return Err(Error::lacks("discard")),
            Statement::DebugPrintf { .. } => return Err(Error::lacks("debugPrintf")),
            Statement::CooperativeStore { .. } => return Err(Error::lacks("cooperative matrices")),
            Statement::ImageStore { .. } | Statement::ImageAtomic { .. } => {
                return Err(Error::lacks("textures"));
            }
            _ => return Err(Error::lacks("ray tracing")),
        }
        self.check_size()
    }

    fn barrier(&mut self, orders: Barrier) {
        self.code.traits.barriers = true;
        if self.options.check {
            let site = self.new_site(false, false);
            self.code.code.push(Instr::Barrier { orders, site });
        }
    }

    /// Where a block goes, if it does nothing else.
    fn jump_target(&self, block: &Block) -> Option<u32> {
        match block[..] {
            [Statement::Break] => Some(self.frame.break_label),
            [Statement::Continue] => Some(self.frame.continue_label),
            [Statement::Return { value: None }] => Some(self.frame.return_label),
            _ => None,
        }
    }

    fn choose(
        &mut self,
        condition: Handle<Expression>,
        accept: &'m Block,
        reject: &'m Block,
    ) -> Result<(), Error> {
        let condition = self.scalar(condition)?;
        if let Some(known) = self.code.as_constant(condition) {
            return self.block(if known != 0 { accept } else { reject });
        }
        for (when, taken, other) in [(true, accept, reject), (false, reject, accept)] {
            if let Some(label) = self.jump_target(taken) {
                self.code.park_if(label, condition, when);
                return self.block(other);
            }
        }
        let (end, otherwise) = (self.code.open_label(), self.code.open_label());
        self.code.park_if(otherwise, condition, false);
        self.branch(accept)?;
        if !reject.is_empty() {
            self.code.park(end);
        }
        self.code.resume(otherwise);
        self.branch(reject)?;
        self.code.resume(end);
        Ok(())
    }

    fn switch(
        &mut self,
        selector: Handle<Expression>,
        cases: &'m [SwitchCase],
    ) -> Result<(), Error> {
        let (scalar, selector) = (self.scalar_type(selector)?, self.scalar(selector)?);
        let selector = self.code.convert(selector, scalar, Scalar::U32);
        let end = self.code.open_label();
        let labels: Vec<_> = cases.iter().map(|_| self.code.open_label()).collect();
        let (mark, mut default) = (self.code.begin_branch(), end);
        for (case, &label) in cases.iter().zip(&labels) {
            let value = match case.value {
                SwitchValue::I32(value) => value.cast_unsigned(),
                SwitchValue::U32(value) => value,
                SwitchValue::Default => {
                    default = label;
                    continue;
                }
            };
            let hit = self
                .code
                .by_word(BinaryOperator::Equal, Scalar::U32, selector, value);
            self.code.park_if(label, hit, true);
        }
        self.code.park(default);
        self.code.end_branch(mark);
        let outer = std::mem::replace(&mut self.frame.break_label, end);
        for (case, label) in cases.iter().zip(labels) {
            self.code.resume(label);
            self.branch(&case.body)?;
            if !case.fall_through {
                self.code.park(end);
            }
        }
        self.frame.break_label = outer;
        self.code.resume(end);
        Ok(())
    }

    fn repeat(
        &mut self,
        body: &'m Block,
        continuing: &'m Block,
        break_if: Option<Handle<Expression>>,
    ) -> Result<(), Error> {
        let outer = (self.frame.break_label, self.frame.continue_label);
        let (end, top, next) = (
            self.code.open_label(),
            self.code.top(),
            self.code.open_label(),
        );
        (self.frame.break_label, self.frame.continue_label) = (end, next);
        self.branch(body)?;
        self.code.resume(next);
        self.branch(continuing)?;
        if let Some(condition) = break_if {
            let condition = self.scalar(condition)?;
            self.code.park_if(end, condition, true);
        }
        self.code.repeat(top);
        self.code.resume(end);
        (self.frame.break_label, self.frame.continue_label) = outer;
        Ok(())
    }
}
