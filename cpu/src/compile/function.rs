//! Functions and calls.
//!
//! WGSL has no recursion, so a function that is not inlined has fixed registers and memory.

use std::rc::Rc;

use naga::valid::FunctionInfo;
use naga::{Arena, Expression, Function, Handle, Statement, TypeInner};

use super::Compiler;
use super::builder::{Role, Variable};
use super::survey::{Facts, Root};
use super::value::{Address, Pointer, Value};
use crate::Error;
use crate::program::{EXIT, Instr, KERNEL_SCOPE, Origin};
use crate::shape::Shape;

/// The state of one function, or of the module's own expressions, while it is being compiled.
pub(super) struct Frame<'m> {
    pub expressions: &'m Arena<Expression>,
    pub info: Option<&'m FunctionInfo>,
    pub values: Vec<Option<Value<'m>>>,
    pub arguments: Vec<Value<'m>>,
    pub locals: Vec<Pointer<'m>>,
    pub result: Option<Pointer<'m>>,
    pub break_label: u32,
    pub continue_label: u32,
    pub return_label: u32,
}

impl<'m> Frame<'m> {
    pub fn new(expressions: &'m Arena<Expression>, info: Option<&'m FunctionInfo>) -> Self {
        Self {
            expressions,
            info,
            values: vec![None; expressions.len()],
            arguments: Vec::new(),
            locals: Vec::new(),
            result: None,
            break_label: EXIT,
            continue_label: EXIT,
            return_label: EXIT,
        }
    }
}

/// How to call a function that is not inlined.
pub(super) struct Callee<'m> {
    top: u32,
    parameters: Vec<Parameter<'m>>,
    result: Option<Pointer<'m>>,
}

enum Parameter<'m> {
    Value(Pointer<'m>),
    /// The region, offset and origin of an [`Address`].
    Pointer([Variable; 5], Shape<'m>),
}

impl<'m> Compiler<'m> {
    /// Compiles the body of the function that `self.frame` is for, whose variables are in `scope`.
    ///
    /// A last `return` is left out, and its expression returned.
    pub fn body(
        &mut self,
        function: &'m Function,
        facts: &Facts,
        scope: u32,
    ) -> Result<Option<Handle<Expression>>, Error> {
        for (handle, local) in function.local_variables.iter() {
            let shape = Shape::of(&self.module.types[local.ty].inner)?;
            let registers =
                (!facts.addressed.contains(&Root::Local(handle))).then_some((Role::Local, scope));
            let variable = self.new_variable(shape, local.name.as_deref(), registers)?;
            let value = local.init.map(|init| self.value(init)).transpose()?;
            self.initialize(&variable, value)?;
            self.frame.locals.push(variable);
        }
        let (count, last) = match function.body.last() {
            Some(&Statement::Return { value }) => (function.body.len() - 1, value),
            _ => (function.body.len(), None),
        };
        self.statements(&function.body, count)?;
        Ok(last)
    }

    pub fn give_result(&mut self, value: Option<Handle<Expression>>) -> Result<(), Error> {
        let (Some(result), Some(value)) = (self.frame.result.clone(), value) else {
            return Ok(());
        };
        let value = self.value(value)?;
        self.store(&result, &value)
    }

    fn new_scope(&mut self) -> u32 {
        self.scopes += 1;
        self.scopes - 1
    }

    fn new_result(
        &mut self,
        function: &'m Function,
        role: Role,
        scope: u32,
    ) -> Result<Option<Pointer<'m>>, Error> {
        let Some(result) = &function.result else {
            return Ok(None);
        };
        let shape = Shape::of(&self.module.types[result.ty].inner)?;
        self.new_variable(shape, None, Some((role, scope)))
            .map(Some)
    }

    /// Compiles a function at this point in the code. Returns its value if that is at hand, and
    /// otherwise leaves it in `result`.
    fn expand(
        &mut self,
        handle: Handle<Function>,
        arguments: Vec<Value<'m>>,
        result: Option<Pointer<'m>>,
        scope: u32,
    ) -> Result<Option<Value<'m>>, Error> {
        let (function, facts) = (
            &self.module.functions[handle],
            &self.survey.functions[handle.index()],
        );
        self.code.code.push(Instr::Enter { scope });
        let return_label = self.code.open_label();
        let frame = Frame {
            arguments,
            result,
            return_label,
            ..Frame::new(&function.expressions, Some(&self.info[handle]))
        };
        let caller = std::mem::replace(&mut self.frame, frame);
        let (mark, private_top, span) = (self.code.begin_branch(), self.private_top, self.span);
        let last = self.body(function, facts, scope)?;
        let straight = facts.inlined && !self.code.is_parked_at(return_label);
        let at_hand = last.map(|value| self.value(value)).transpose()?;
        let at_hand = at_hand.filter(|value| straight && matches!(value, Value::Scalars(_)));
        if at_hand.is_none() {
            self.give_result(last)?;
        }
        if !straight {
            self.code.end_branch(mark);
        }
        self.code.resume(return_label);
        (self.frame, self.private_top, self.span) = (caller, private_top, span);
        Ok(at_hand)
    }

    /// Compiles a function that is not inlined.
    pub fn define_function(&mut self, handle: Handle<Function>) -> Result<(), Error> {
        let function = &self.module.functions[handle];
        let (top, mark, scope) = (self.code.top(), self.code.begin_branch(), self.new_scope());
        let (mut parameters, mut arguments) = (Vec::new(), Vec::new());
        for argument in &function.arguments {
            let inner = &self.module.types[argument.ty].inner;
            let shape = self.shape_through(inner)?;
            let parameter = match inner {
                TypeInner::Pointer { .. } | TypeInner::ValuePointer { .. } => {
                    let field = |wide| Variable {
                        reg: self.code.register(Role::Shared),
                        wide,
                        scope: KERNEL_SCOPE,
                    };
                    Parameter::Pointer([false, false, true, false, false].map(field), shape)
                }
                _ => {
                    Parameter::Value(self.new_variable(shape, None, Some((Role::Shared, scope)))?)
                }
            };
            arguments.push(self.receive(&parameter)?);
            parameters.push(parameter);
        }
        let result = self.new_result(function, Role::Shared, scope)?;
        self.expand(handle, arguments, result.clone(), scope)?;
        self.code.code.push(Instr::Return);
        self.code.end_branch(mark);
        self.private_top = self.private_bytes;
        self.callees.insert(
            handle,
            Rc::new(Callee {
                top,
                parameters,
                result,
            }),
        );
        Ok(())
    }

    fn receive(&mut self, parameter: &Parameter<'m>) -> Result<Value<'m>, Error> {
        match *parameter {
            Parameter::Value(Pointer::Memory(at)) => Ok(Value::Stored(at)),
            Parameter::Value(ref variable) => self.load(variable),
            Parameter::Pointer(fields, shape) => {
                let [region, offset, index, len, shift] = fields.map(|field| self.code.read(field));
                Ok(Value::Pointer(Pointer::Memory(Address {
                    region,
                    offset,
                    plus: 0,
                    shape,
                    origin: Origin { index, len, shift },
                })))
            }
        }
    }

    fn pass(
        &mut self,
        parameter: &Parameter<'m>,
        argument: Handle<Expression>,
    ) -> Result<(), Error> {
        match parameter {
            Parameter::Value(variable) => {
                let value = self.value(argument)?;
                self.initialize(variable, Some(value))
            }
            Parameter::Pointer(fields, _) => {
                let at = self.address(argument)?;
                let plus = self.code.word(at.plus);
                let offset = self.add_offsets(at.offset, plus);
                let Origin { index, len, shift } = at.origin;
                for (&field, value) in fields.iter().zip([at.region, offset, index, len, shift]) {
                    self.code.overwrite(field, value);
                }
                Ok(())
            }
        }
    }

    pub fn call(
        &mut self,
        handle: Handle<Function>,
        arguments: &[Handle<Expression>],
    ) -> Result<Option<Value<'m>>, Error> {
        if let Some(callee) = self.callees.get(&handle).cloned() {
            for (parameter, &argument) in callee.parameters.iter().zip(arguments) {
                self.pass(parameter, argument)?;
            }
            self.code.call(callee.top);
            return callee
                .result
                .as_ref()
                .map(|result| self.load(result))
                .transpose();
        }
        let arguments = arguments.iter().map(|&argument| self.value(argument));
        let arguments = arguments.collect::<Result<_, _>>()?;
        let scope = self.new_scope();
        let result = self.new_result(&self.module.functions[handle], Role::Local, scope)?;
        // A `return` inside a loop must find the result alive from before the loop.
        if let Some(registers @ Pointer::Registers(..)) = &result {
            self.initialize(registers, None)?;
        }
        match (
            self.expand(handle, arguments, result.clone(), scope)?,
            result,
        ) {
            (Some(value), _) => Ok(Some(value)),
            (None, Some(Pointer::Memory(at))) => Ok(Some(Value::Stored(at))),
            (None, result) => result.map(|registers| self.load(&registers)).transpose(),
        }
    }
}
