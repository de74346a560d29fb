//! Writing functions in naga's IR.

use naga::{
    BinaryOperator, Binding, Block, BuiltIn, Expression, Function, GlobalVariable, Handle, Literal,
    MathFunction, Scalar, Span, Statement, Type, TypeInner, VectorSize,
};

use super::declarations::{Interface, add_type};

/// An expression of the function being built.
pub(super) type Value = Handle<Expression>;

/// A function under construction.
pub(super) struct Builder<'a> {
    pub module: &'a mut naga::Module,
    pub function: Function,
    /// The place in the source that new code is attributed to.
    pub span: Span,
    /// Absent once compaction has renumbered the variables.
    interface: Option<&'a Interface>,
}

impl<'a> Builder<'a> {
    pub fn new(module: &'a mut naga::Module, interface: &'a Interface) -> Self {
        Self {
            interface: Some(interface),
            ..Self::resume(module, Function::default())
        }
    }

    /// Adds to a finished function, with code that reads no params.
    pub fn resume(module: &'a mut naga::Module, function: Function) -> Self {
        Self {
            module,
            function,
            span: Span::UNDEFINED,
            interface: None,
        }
    }

    fn interface(&self) -> &'a Interface {
        self.interface
            .expect("a resumed function does not use the interface")
    }

    /// Makes the function the module's only entry point.
    pub fn finish_entry_point(mut self, name: &str, workgroup_size: [u32; 3]) {
        // Naming a variable counts as using it, so the module keeps the layout that was planned.
        let Interface { params, bindings } = self.interface();
        for &variable in bindings.iter().chain([params]) {
            let pointer = self.variable(variable);
            self.function
                .named_expressions
                .insert(pointer, "phony".into());
        }
        self.push(Statement::Return { value: None });
        self.function.name = Some(name.to_owned());
        self.module.entry_points = vec![naga::EntryPoint {
            name: name.to_owned(),
            stage: naga::ShaderStage::Compute,
            early_depth_test: None,
            workgroup_size,
            workgroup_size_overrides: None,
            function: self.function,
            mesh_info: None,
            task_payload: None,
            incoming_ray_payload: None,
        }];
    }

    /// Adds an expression that needs no `Emit`: a leaf, or the result of a statement.
    pub fn declare(&mut self, expression: Expression) -> Value {
        self.function.expressions.append(expression, self.span)
    }

    /// Evaluates an expression here.
    pub fn emit(&mut self, expression: Expression) -> Value {
        let value = self.declare(expression);
        if let Some(Statement::Emit(range)) = self.function.body.last_mut()
            && let Some((first, last)) = range.first_and_last()
            && last.index() + 1 == value.index()
        {
            *range = naga::Range::new_from_bounds(first, value);
        } else {
            self.push(Statement::Emit(naga::Range::new_from_bounds(value, value)));
        }
        value
    }

    pub fn push(&mut self, statement: Statement) {
        self.function.body.push(statement, self.span);
    }

    /// Collects what `build` writes in a block of its own.
    pub fn block(&mut self, build: impl FnOnce(&mut Self)) -> Block {
        let outer = std::mem::take(&mut self.function.body);
        build(self);
        std::mem::replace(&mut self.function.body, outer)
    }

    pub fn if_else(
        &mut self,
        condition: Value,
        accept: impl FnOnce(&mut Self),
        reject: impl FnOnce(&mut Self),
    ) {
        let (accept, reject) = (self.block(accept), self.block(reject));
        self.push(Statement::If {
            condition,
            accept,
            reject,
        });
    }

    pub fn when(&mut self, condition: Value, build: impl FnOnce(&mut Self)) {
        self.if_else(condition, build, |_| {});
    }

    /// Runs `build` for `counter` = `start`, `start + step` and so on below `end`, and at least once.
    pub fn repeat(
        &mut self,
        start: u32,
        step: u32,
        end: u32,
        build: impl FnOnce(&mut Self, Value),
    ) {
        let start_value = self.u32(start);
        if start + step >= end {
            return build(self, start_value);
        }
        let word = add_type(self.module, TypeInner::Scalar(Scalar::U32));
        let counter = self.local(word, start_value);
        let body = self.block(|b| {
            let value = b.load(counter);
            build(b, value);
        });
        let mut break_if = None;
        let continuing = self.block(|b| {
            let value = b.load(counter);
            let next = b.with_u32(value, BinaryOperator::Add, step);
            b.store(counter, next);
            break_if = Some(b.with_u32(next, BinaryOperator::GreaterEqual, end));
        });
        self.push(Statement::Loop {
            body,
            continuing,
            break_if,
        });
    }

    pub fn u32(&mut self, value: u32) -> Value {
        self.declare(Expression::Literal(Literal::U32(value)))
    }

    pub fn variable(&mut self, variable: Handle<GlobalVariable>) -> Value {
        self.declare(Expression::GlobalVariable(variable))
    }

    /// A pointer to a new variable, which is set to `value` here.
    pub fn local(&mut self, ty: Handle<Type>, value: Value) -> Value {
        let local = naga::LocalVariable {
            name: None,
            ty,
            init: None,
        };
        let local = self.function.local_variables.append(local, Span::UNDEFINED);
        let pointer = self.declare(Expression::LocalVariable(local));
        self.store(pointer, value);
        pointer
    }

    /// The value of a built-in input, which becomes an argument of the function.
    pub fn builtin(&mut self, builtin: BuiltIn) -> Value {
        let binding = Some(Binding::BuiltIn(builtin));
        let arguments = &mut self.function.arguments;
        let index = arguments
            .iter()
            .position(|argument| argument.binding == binding);
        let index = index.unwrap_or_else(|| {
            let inner = match builtin {
                BuiltIn::GlobalInvocationId
                | BuiltIn::LocalInvocationId
                | BuiltIn::WorkGroupId
                | BuiltIn::NumWorkGroups => Scalar::U32.to_inner_vector(VectorSize::Tri),
                _ => Scalar::U32.to_inner_scalar(),
            };
            let ty = add_type(self.module, inner);
            let name = Some(format!("input{}", arguments.len()));
            arguments.push(naga::FunctionArgument { name, ty, binding });
            arguments.len() - 1
        });
        self.declare(Expression::FunctionArgument(index as u32))
    }

    /// The components of a built-in vector.
    pub fn builtin_axes(&mut self, builtin: BuiltIn) -> [Value; 3] {
        let vector = self.builtin(builtin);
        [0, 1, 2].map(|axis| self.member(vector, axis))
    }

    /// One word of the params.
    pub fn param(&mut self, word: u32) -> Value {
        let params = self.variable(self.interface().params);
        let pointer = self.member(params, word);
        self.load(pointer)
    }

    pub fn member(&mut self, base: Value, index: u32) -> Value {
        self.emit(Expression::AccessIndex { base, index })
    }

    pub fn element(&mut self, base: Value, index: Value) -> Value {
        self.emit(Expression::Access { base, index })
    }

    pub fn load(&mut self, pointer: Value) -> Value {
        self.emit(Expression::Load { pointer })
    }

    pub fn store(&mut self, pointer: Value, value: Value) {
        self.push(Statement::Store { pointer, value });
    }

    pub fn binary(&mut self, left: Value, op: BinaryOperator, right: Value) -> Value {
        self.emit(Expression::Binary { op, left, right })
    }

    pub fn with_u32(&mut self, left: Value, op: BinaryOperator, right: u32) -> Value {
        let right = self.u32(right);
        self.binary(left, op, right)
    }

    pub fn with_param(&mut self, left: Value, op: BinaryOperator, word: u32) -> Value {
        let right = self.param(word);
        self.binary(left, op, right)
    }

    pub fn math(&mut self, fun: MathFunction, left: Value, right: Value) -> Value {
        self.emit(Expression::Math {
            fun,
            arg: left,
            arg1: Some(right),
            arg2: None,
            arg3: None,
        })
    }

    pub fn min_u32(&mut self, value: Value, most: u32) -> Value {
        let most = self.u32(most);
        self.math(MathFunction::Min, value, most)
    }

    /// `condition`, and `earlier` if there is one.
    pub fn and(&mut self, earlier: Option<Value>, condition: Value) -> Value {
        earlier.map_or(condition, |earlier| {
            self.binary(earlier, BinaryOperator::LogicalAnd, condition)
        })
    }

    pub fn compose(&mut self, ty: Handle<Type>, components: Vec<Value>) -> Value {
        self.emit(Expression::Compose { ty, components })
    }

    pub fn vector(&mut self, axes: [Value; 3]) -> Value {
        let ty = add_type(self.module, Scalar::U32.to_inner_vector(VectorSize::Tri));
        self.compose(ty, axes.into())
    }
}
