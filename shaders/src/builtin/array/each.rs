//! One formula over many small sets of operands, several sets to a dispatch.

use minijinja::context;
use smallvec::SmallVec;

use super::THREADS;
use super::elementwise::elementwise;
use super::formula::formula;
use crate::builtin::launch::{Launch, Params};
use crate::builtin::nest::{Nest, Window};
use crate::builtin::overlap::{disjoint, identical};
use crate::builtin::{Kernel, template};
use crate::scalar::link;
use crate::{Elementwise, Expression, Leaf, PlanError, Planner, Target, View};

/// The elements of one invocation.
const ITEMS: u64 = 4;
/// The most sets in a dispatch.
const MAX_MEMBERS: usize = 8;
/// Metal has 31 slots for all buffers, those of the parameters included.
const MAX_BINDINGS: u32 = 24;
/// A set with more elements is better served by the kernel for one.
const MAX_ELEMENTS: u64 = 1 << 22;

/// How a kernel gets an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Access {
    /// From one parameter for all sets.
    Common,
    /// From a parameter of the set.
    Listed,
    /// From the very element that it writes.
    Own,
    /// From elements that lie as those of the destination do.
    Dense,
    /// From one element.
    Repeated,
}

type Accesses = [Access; Expression::MAX_INPUTS];

/// A specialisation of `array/each.wgsl`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::builtin) struct Each {
    expression: Expression,
    accesses: Accesses,
    members: u8,
}

impl Each {
    pub fn source(&self, target: &Target) -> Result<String, PlanError> {
        let (mut operands, mut leaves) = (1, Vec::new());
        for (number, access) in (0..self.expression.input_dtypes().count()).zip(self.accesses) {
            let is_bound = matches!(access, Access::Dense | Access::Repeated);
            let operand = if is_bound { operands } else { 0 };
            operands += usize::from(is_bound);
            leaves.push(context! { number, operand, access => format!("{access:?}") });
        }
        let context = context! {
            leaves,
            operands,
            members => self.members,
            dtype => self.expression.dtype(self.expression.result()).name(),
            formula => formula(&self.expression),
            threads => THREADS,
            items => ITEMS,
        };
        link(&template::render("array/each.wgsl", context)?, target)
    }
}

/// An operation that can share a dispatch.
struct Member<'a> {
    operation: &'a Elementwise<View>,
    accesses: Accesses,
    /// The destination, then the inputs that are bound.
    windows: SmallVec<[Window; 4]>,
}

fn views(operation: &Elementwise<View>) -> impl Iterator<Item = &View> {
    Leaf::views(&operation.inputs).chain([&operation.dst])
}

impl<'a> Member<'a> {
    fn new(planner: &Planner<'_>, operation: &'a Elementwise<View>) -> Option<Self> {
        let Elementwise {
            expression,
            inputs,
            dst,
        } = operation;
        let has_words = dst.width == 4 && expression.input_dtypes().all(|dtype| dtype.size() == 4);
        if !has_words || expression.has_position() || !(1..=MAX_ELEMENTS).contains(&dst.count()) {
            return None;
        }
        let place = |view: &View, writable| {
            let nest = Nest::elementwise([dst, view]);
            let access = match &nest.axes[..] {
                [] => Access::Dense,
                [axis] if axis.strides == [1, 1] => Access::Dense,
                [axis] if axis.strides == [1, 0] => Access::Repeated,
                _ => return None,
            };
            (nest.fits(planner)).then(|| (access, nest.window(planner, 1, writable)))
        };
        let mut member = Self {
            operation,
            accesses: [Access::Common; Expression::MAX_INPUTS],
            windows: SmallVec::from_iter([place(dst, true)?.1]),
        };
        for (access, leaf) in member.accesses.iter_mut().zip(inputs) {
            match leaf {
                Leaf::Scalar(_) => {}
                Leaf::View(view) if identical(dst, view) => *access = Access::Own,
                Leaf::View(view) if disjoint(dst, view, 4) => {
                    let window;
                    (*access, window) = place(view, false)?;
                    member.windows.push(window);
                }
                Leaf::View(_) => return None,
            }
        }
        Some(member)
    }

    fn may_run_beside(&self, other: &Self) -> bool {
        let spares =
            |a: &Self, b: &Self| views(b.operation).all(|view| disjoint(&a.operation.dst, view, 4));
        self.accesses == other.accesses && spares(self, other) && spares(other, self)
    }

    fn scalar(&self, number: usize) -> Option<u32> {
        match self.operation.inputs[number] {
            Leaf::Scalar([a, b, c, d, ..]) => Some(u32::from_le_bytes([a, b, c, d])),
            Leaf::View(_) => None,
        }
    }
}

fn launch(planner: &mut Planner<'_>, members: &[Member<'_>]) -> Result<(), PlanError> {
    let first = match members {
        [] => return Ok(()),
        [only] => return elementwise(planner, only.operation),
        [first, ..] => first,
    };
    let (expression, inputs) = (first.operation.expression, first.operation.inputs.len());
    let mut accesses = first.accesses;
    for (number, access) in accesses[..inputs].iter_mut().enumerate() {
        if (members.iter()).any(|member| member.scalar(number) != first.scalar(number)) {
            *access = Access::Listed;
        }
    }
    let with_access = |wanted| (0..inputs).filter(move |&number| accesses[number] == wanted);
    let (mut params, mut bindings) = (
        Params::new(&[]),
        SmallVec::<[_; MAX_BINDINGS as usize]>::new(),
    );
    let (mut groups, mut elements) = (0, 0);
    for member in members {
        let len = member.operation.dst.count();
        params.extend([len as u32]);
        params.extend(member.windows.iter().map(|window| window.origin));
        params.extend(with_access(Access::Listed).filter_map(|number| member.scalar(number)));
        bindings.extend(member.windows.iter().map(|window| window.binding));
        groups += len.div_ceil(THREADS * ITEMS);
        elements += len;
    }
    params.extend(with_access(Access::Common).filter_map(|number| first.scalar(number)));
    Launch {
        kernel: Kernel::Each(Each {
            expression,
            accesses,
            members: members.len() as u8,
        }),
        bindings: &bindings,
        params,
        groups,
        cost: elements * (4 * first.windows.len() as u64 + u64::from(expression.operations() / 16)),
    }
    .plan(planner)
}

/// Plans `operations`, which have one expression, as if they ran in turn.
pub fn each(planner: &mut Planner<'_>, operations: &[Elementwise<View>]) -> Result<(), PlanError> {
    let bindings = planner.target.max_bindings.min(MAX_BINDINGS) as usize;
    let mut members = Vec::with_capacity(MAX_MEMBERS);
    for operation in operations {
        let member = Member::new(planner, operation);
        let has_place = member.as_ref().is_some_and(|member| {
            members.len() < MAX_MEMBERS.min(bindings / member.windows.len())
                && members.iter().all(|other| member.may_run_beside(other))
        });
        if !has_place {
            launch(planner, &members)?;
            members.clear();
        }
        match member {
            Some(member) => members.push(member),
            None => elementwise(planner, operation)?,
        }
    }
    launch(planner, &members)
}
