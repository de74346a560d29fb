//! The arguments of a launch.

use std::fmt;
use std::sync::Arc;

use smallvec::SmallVec;
use wycl_wgsl::ElementType;

use super::Reduction;
use crate::buffer::mode::Mode;
use crate::buffer::{Accessor, Operand};
use crate::element::{Element, Number, element_type};
use crate::fork::ForkLock;
use crate::handle::shared_handle;

/// One argument of a kernel, made from an [`Accessor`], a number, an array of numbers, a
/// [`Reduction`] or a [`Parameter`].
#[derive(Clone)]
pub struct Arg(Source);

#[derive(Clone)]
enum Source {
    Fixed(Passed),
    Parameter(Parameter),
}

#[derive(Clone)]
pub(crate) enum Passed {
    Buffer(Operand, ElementType),
    Value(SmallVec<[u8; 16]>, ElementType),
    Reduction(Box<Reduction>),
}

impl Arg {
    /// Any plain data, such as a struct, for a `var<uniform>`. It is copied now.
    pub fn value<T: Element>(value: T) -> Self {
        Self::fixed(Passed::Value(
            SmallVec::from_slice(bytemuck::bytes_of(&value)),
            element_type::<T>(),
        ))
    }

    pub(crate) fn fixed(passed: Passed) -> Self {
        Self(Source::Fixed(passed))
    }

    pub(crate) fn is_dynamic(&self) -> bool {
        matches!(self.0, Source::Parameter(_))
    }

    /// The elements that it names, unless it is a value or a parameter.
    pub(crate) fn operand(&self) -> Option<&Operand> {
        match &self.0 {
            Source::Fixed(Passed::Buffer(operand, _)) => Some(operand),
            Source::Fixed(Passed::Reduction(reduction)) => Some(&reduction.result),
            _ => None,
        }
    }

    pub(crate) fn operand_mut(&mut self) -> Option<&mut Operand> {
        match &mut self.0 {
            Source::Fixed(Passed::Buffer(operand, _)) => Some(operand),
            Source::Fixed(Passed::Reduction(reduction)) => Some(&mut reduction.result),
            _ => None,
        }
    }

    /// Hands `f` the value that the argument has now.
    pub(crate) fn with_current<R>(&self, f: impl FnOnce(&Passed) -> R) -> R {
        match &self.0 {
            Source::Fixed(passed) => f(passed),
            Source::Parameter(parameter) => {
                let passed = parameter.0.lock().clone();
                f(&passed)
            }
        }
    }
}

impl<T: Element, M: Mode> From<Accessor<T, M>> for Arg {
    fn from(accessor: Accessor<T, M>) -> Self {
        let (access, element) = (accessor.raw(), element_type::<T>());
        let width = access.footprint.unit(element.size);
        Self::fixed(Passed::Buffer(access.into_operand(width), element))
    }
}

impl<T: Number> From<T> for Arg {
    fn from(value: T) -> Self {
        Self::value(value)
    }
}

impl<T: Number, const N: usize> From<[T; N]> for Arg {
    fn from(values: [T; N]) -> Self {
        Self::value(values)
    }
}

impl From<Reduction> for Arg {
    fn from(reduction: Reduction) -> Self {
        Self::fixed(Passed::Reduction(Box::new(reduction)))
    }
}

impl From<&Parameter> for Arg {
    fn from(parameter: &Parameter) -> Self {
        Self(Source::Parameter(parameter.clone()))
    }
}

impl fmt::Debug for Arg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.with_current(|passed| match passed {
            Passed::Buffer(_, element) => write!(f, "array<{}>", element.name),
            Passed::Value(bytes, element) => {
                write!(f, "{} {:02x?}", element.name, bytes.as_slice())
            }
            Passed::Reduction(reduction) => reduction.fmt(f),
        })
    }
}

/// A kernel argument whose value can be changed later, for updating a graph.
///
/// A launch reads it at submit, and a graph node at [`Graph::finalize`](crate::Graph::finalize)
/// and [`Executable::update`](crate::Executable::update).
#[derive(Clone)]
pub struct Parameter(Arc<ForkLock<Passed>>);

shared_handle!(Parameter);

impl Parameter {
    /// A parameter with a first value.
    pub fn new(value: impl Into<Arg>) -> Self {
        Self(Arc::new(ForkLock::new(
            value.into().with_current(Passed::clone),
        )))
    }

    /// Changes the value. No submitted command and no executable changes by this alone.
    pub fn set(&self, value: impl Into<Arg>) {
        let value = value.into().with_current(Passed::clone);
        let _dropped_after_unlocking = std::mem::replace(&mut *self.0.lock(), value);
    }
}

impl fmt::Debug for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Parameter({:?})", Arg::from(self))
    }
}

pub(crate) type ArgList = SmallVec<[Arg; 2]>;

/// The arguments of a launch: one [`Arg`], a tuple of up to 12, or a `Vec` of any number.
pub trait Arguments: sealed::List {}

mod sealed {
    pub trait List {
        #[doc(hidden)]
        fn into_list(self) -> super::ArgList;
    }
}

impl<A: sealed::List> Arguments for A {}

impl<A: Into<Arg>> sealed::List for A {
    fn into_list(self) -> ArgList {
        (self,).into_list()
    }
}

impl sealed::List for Vec<Arg> {
    fn into_list(self) -> ArgList {
        self.into()
    }
}

impl sealed::List for () {
    fn into_list(self) -> ArgList {
        ArgList::new()
    }
}

macro_rules! tuples {
    () => {};
    ($first:ident $first_value:ident $(, $rest:ident $rest_value:ident)*) => {
        impl<$first: Into<Arg> $(, $rest: Into<Arg>)*> sealed::List for ($first, $($rest),*) {
            fn into_list(self) -> ArgList {
                let ($first_value, $($rest_value),*) = self;
                smallvec::smallvec![$first_value.into() $(, $rest_value.into())*]
            }
        }
        tuples!($($rest $rest_value),*);
    };
}

tuples!(A a, B b, C c, D d, E e, F f, G g, H h, I i, J j, K k, L l);
