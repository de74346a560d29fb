//! Accesses to a buffer argument: rebased to its view, and contained in it.
//!
//! Loads are not guarded on a GPU. A stray one reads elsewhere in the binding or is caught by
//! wgpu's bounds checks. Those checks may clamp an index, so writes cannot rely on them.
//!
//! The CPU device drops and reports an access that leaves its binding or any fixed-size array, so
//! there an index outside the view is only sent outside the binding.

use naga::BinaryOperator::{Add, Divide, Less, LogicalOr, Multiply, Subtract};
use naga::{AtomicFunction, Expression, GlobalVariable, Handle, Statement, Type};

use super::builder::{Builder, Value};
use super::declarations::{Interface, array_of};
use super::rewrite::Step;
use crate::parameter::{Parameter, Shape};
use crate::program::Form;

/// An index past the end of any binding, which does not wrap when an offset is added.
const STRAY: u32 = i32::MAX as u32;

/// What is done at a place.
#[derive(Clone, Copy)]
pub(super) enum Access {
    Load(Handle<Type>),
    Store(Value),
    Atomic {
        fun: AtomicFunction,
        value: Value,
        result: Option<Handle<Type>>,
    },
}

impl Access {
    /// The expected value, if this is a compare-and-exchange.
    fn comparand(self) -> Option<Value> {
        match self {
            Self::Atomic {
                fun: AtomicFunction::Exchange { compare },
                ..
            } => compare,
            _ => None,
        }
    }

    pub fn perform(self, b: &mut Builder<'_>, pointer: Value) -> Option<Value> {
        match self {
            Self::Load(_) => Some(b.load(pointer)),
            Self::Store(value) => {
                b.store(pointer, value);
                None
            }
            Self::Atomic { fun, value, result } => {
                let comparison = self.comparand().is_some();
                let result =
                    result.map(|ty| b.declare(Expression::AtomicResult { ty, comparison }));
                b.push(Statement::Atomic {
                    pointer,
                    fun,
                    value,
                    result,
                });
                result
            }
        }
    }

    /// A variable for the result, holding what a dropped access gives.
    pub fn result_variable(self, b: &mut Builder<'_>) -> Option<Value> {
        let (Self::Load(ty)
        | Self::Atomic {
            result: Some(ty), ..
        }) = self
        else {
            return None;
        };
        let dropped = match self.comparand() {
            // It reports success, or the usual retry loop would never end.
            Some(expected) => {
                let exchanged = b.declare(Expression::Literal(naga::Literal::Bool(true)));
                b.compose(ty, vec![expected, exchanged])
            }
            None => b.declare(Expression::ZeroValue(ty)),
        };
        Some(b.local(ty, dropped))
    }
}

/// One binding where an access may land.
#[derive(Clone, Copy)]
struct Candidate {
    piece: usize,
    /// The element's index in the binding; none for a member before the array.
    index: Option<Value>,
    /// Whether the access lands here; none if it always does.
    condition: Option<Value>,
}

/// The bindings behind one variable.
pub(super) struct Storage<'a> {
    parameter: &'a Parameter,
    form: Form,
    /// The first of the form's words in the params.
    word: u32,
    pieces: Vec<Handle<GlobalVariable>>,
    drops_stray_accesses: bool,
}

impl<'a> Storage<'a> {
    /// Declares the bindings. Only the first has the members that come before the array.
    pub fn new(
        module: &mut naga::Module,
        interface: &mut Interface,
        parameter: &'a Parameter,
        (form, word): (Form, u32),
        drops_stray_accesses: bool,
    ) -> Self {
        let pieces = (0..form.bindings()).map(|piece| {
            let ty = match parameter.shape {
                Shape::Tail(_) if piece == 0 => module.global_variables[parameter.variable].ty,
                _ => array_of(module, parameter.element, None),
            };
            interface.bind(module, &parameter.name, ty, parameter.writable)
        });
        Self {
            parameter,
            form,
            word,
            pieces: pieces.collect(),
            drops_stray_accesses,
        }
    }

    /// What `arrayLength` gives.
    pub fn length(&self, b: &mut Builder<'_>) -> Value {
        b.param(self.word)
    }

    /// Carries out `access` at the place that `steps` lead to from the variable.
    pub fn access(&self, b: &mut Builder<'_>, steps: &[Step], access: Access) -> Option<Value> {
        let (index, inner) = match (self.parameter.shape, steps) {
            (Shape::Array, [index, inner @ ..]) => (Some(index.value(b)), inner),
            (Shape::Tail(array), [Step::Constant(member), index, inner @ ..])
                if *member == array =>
            {
                (Some(index.value(b)), inner)
            }
            _ => (None, steps),
        };
        let is_write = !matches!(access, Access::Load(_));
        let is_guarded = is_write || self.drops_stray_accesses;
        // A dropped compare-and-exchange needs a result of our own on every device.
        let may_stray = self.drops_stray_accesses && access.comparand().is_none();
        let inner_in_range = (is_write && !may_stray)
            .then(|| Step::all_in_range(b, inner))
            .flatten();

        let candidates = match (index, self.form) {
            (Some(index), Form::Pieces { .. }) => self.search_pieces(b, index, inner_in_range),
            (Some(index), Form::Whole { pitches: 0 })
                if may_stray && self.ends_with_its_binding() =>
            {
                let index = b.min_u32(index, STRAY);
                let index = Some(self.position(b, index, 0));
                vec![Candidate {
                    piece: 0,
                    index,
                    condition: None,
                }]
            }
            (Some(index), Form::Whole { pitches }) => {
                let condition = is_guarded.then(|| {
                    let in_range = b.with_param(index, Less, self.word);
                    b.and(inner_in_range, in_range)
                });
                let index = Some(self.position(b, index, pitches));
                vec![Candidate {
                    piece: 0,
                    index,
                    condition,
                }]
            }
            _ => {
                let index = (self.parameter.shape == Shape::Fixed).then(|| b.param(self.word + 1));
                vec![Candidate {
                    piece: 0,
                    index,
                    condition: inner_in_range,
                }]
            }
        };

        let direct = match candidates[..] {
            [only] if only.condition.is_none() || !is_guarded => only,
            [
                Candidate {
                    piece,
                    index: Some(accept),
                    condition: Some(condition),
                },
            ] if may_stray => {
                let reject = b.u32(STRAY);
                let index = Some(b.emit(Expression::Select {
                    condition,
                    accept,
                    reject,
                }));
                Candidate {
                    piece,
                    index,
                    condition: None,
                }
            }
            _ => return self.branch(b, &candidates, inner, access),
        };
        let pointer = self.pointer(b, direct.piece, direct.index, inner);
        access.perform(b, pointer)
    }

    /// Whether every index past the view is past the binding too.
    fn ends_with_its_binding(&self) -> bool {
        let parameter = self.parameter;
        parameter.stride.is_multiple_of(4) && parameter.min_binding == parameter.stride
    }

    /// Where an element of a [`Form::Whole`] is in the binding.
    fn position(&self, b: &mut Builder<'_>, index: Value, pitches: u8) -> Value {
        let start = b.with_param(index, Add, self.word + 1);
        (0..u32::from(pitches)).fold(start, |position, pitch| {
            let rows = b.with_param(index, Divide, self.word + 2 + 2 * pitch);
            let gaps = b.with_param(rows, Multiply, self.word + 3 + 2 * pitch);
            b.binary(position, Add, gaps)
        })
    }

    fn search_pieces(
        &self,
        b: &mut Builder<'_>,
        index: Value,
        inner_in_range: Option<Value>,
    ) -> Vec<Candidate> {
        let candidate = |piece| {
            let word = self.word + 1 + 3 * piece as u32;
            let within = b.with_param(index, Subtract, word);
            let in_range = b.with_param(within, Less, word + 1);
            Candidate {
                piece,
                index: Some(b.with_param(within, Add, word + 2)),
                condition: Some(b.and(inner_in_range, in_range)),
            }
        };
        (0..self.pieces.len()).map(candidate).collect()
    }

    /// Carries out the access at the candidate whose condition holds, if any does.
    fn branch(
        &self,
        b: &mut Builder<'_>,
        candidates: &[Candidate],
        inner: &[Step],
        access: Access,
    ) -> Option<Value> {
        let result = access.result_variable(b);
        let conditions = || {
            candidates
                .iter()
                .filter_map(|candidate| candidate.condition)
        };
        for (candidate, condition) in candidates.iter().zip(conditions()) {
            b.when(condition, |b| {
                let pointer = self.pointer(b, candidate.piece, candidate.index, inner);
                if let Some((result, value)) = result.zip(access.perform(b, pointer)) {
                    b.store(result, value);
                }
            });
        }
        if self.drops_stray_accesses
            && candidates[0].index.is_some()
            && let Some(landed) = conditions().reduce(|one, other| b.binary(one, LogicalOr, other))
        {
            // The device drops this access, and can report it.
            let stray = |b: &mut Builder<'_>| {
                let index = Some(b.u32(STRAY));
                let pointer = self.pointer(b, 0, index, inner);
                if let (Some(value), Some(result), Access::Load(_)) =
                    (access.perform(b, pointer), result, access)
                {
                    b.store(result, value);
                }
            };
            b.if_else(landed, |_| {}, stray);
        }
        result.map(|result| b.load(result))
    }

    fn pointer(
        &self,
        b: &mut Builder<'_>,
        piece: usize,
        index: Option<Value>,
        inner: &[Step],
    ) -> Value {
        let mut pointer = b.variable(self.pieces[piece]);
        if let Some(index) = index {
            if let (Shape::Tail(array), 0) = (self.parameter.shape, piece) {
                pointer = b.member(pointer, array);
            }
            pointer = b.element(pointer, index);
        }
        Step::follow(b, pointer, inner)
    }
}
