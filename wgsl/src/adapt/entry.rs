//! The entry point that wraps a user's kernel: it restores ids, ends invocations beyond the range
//! and reduces the accumulators.

use naga::BinaryOperator::{Add, LessEqual, Multiply, Subtract};
use naga::{Binding, BuiltIn, Function, GlobalVariable, Handle, Statement, Type, TypeInner};

use super::builder::{Builder, Value};
use super::reduce;
use crate::check::Kernel;
use crate::program::{Accumulator, word};

pub(super) struct Wrapper<'a> {
    pub kernel: &'a Kernel,
    /// The user's entry point as an ordinary function.
    pub body: Handle<Function>,
    /// Its arguments as the user declared them.
    pub inputs: &'a [naga::FunctionArgument],
    pub workgroup_size: [u32; 3],
    pub drops_stray_accesses: bool,
    pub accumulators: &'a [Accumulator],
    /// The binding for each workgroup's totals, if there are accumulators.
    pub totals: Option<Handle<GlobalVariable>>,
    pub slots: u32,
}

impl Wrapper<'_> {
    pub fn build(&self, mut b: Builder<'_>) {
        let mut identity = word::identities(self.kernel);
        for &accumulator in self.accumulators {
            reduce::reset(&mut b, accumulator, identity);
            identity += accumulator.words(b.module);
        }

        let invocation = self.unfolded(&mut b, BuiltIn::GlobalInvocationId, self.workgroup_size);
        let call = |b: &mut Builder<'_>| {
            let inputs = self.inputs.iter();
            let arguments = inputs
                .map(|input| self.input(b, input.ty, &input.binding, invocation))
                .collect();
            b.push(Statement::Call {
                function: self.body,
                arguments,
                result: None,
            });
        };
        // A kernel that cooperates gets whole workgroups, and its barriers must stay uniform.
        let axes = if self.kernel.cooperation.is_some() {
            0..0
        } else {
            0..3
        };
        let in_range = axes.fold(None, |earlier, axis| {
            let in_range = b.with_param(invocation[axis as usize], LessEqual, word::LAST + axis);
            Some(b.and(earlier, in_range))
        });
        match in_range {
            Some(in_range) => b.when(in_range, call),
            None => call(&mut b),
        }

        if let Some(totals) = self.totals {
            self.store_totals(&mut b, totals);
        }
        b.finish_entry_point(&self.kernel.name, self.workgroup_size);
    }

    /// An id counted from the dispatch's first, in units of which a workgroup has `scale`.
    fn unfolded(&self, b: &mut Builder<'_>, id: BuiltIn, scale: [u32; 3]) -> [Value; 3] {
        let [x, y, z] = b.builtin_axes(id);
        if self.drops_stray_accesses {
            return [x, y, z];
        }
        let [.., row] = b.builtin_axes(BuiltIn::WorkGroupId);
        let width = b.param(word::FOLD);
        let is_folded = b.min_u32(width, 1);
        let mut shift = |id, op, groups_per_row, scale| {
            let groups = b.binary(row, Multiply, groups_per_row);
            let distance = b.with_u32(groups, Multiply, scale);
            b.binary(id, op, distance)
        };
        [
            shift(x, Add, width, scale[0]),
            y,
            shift(z, Subtract, is_folded, scale[2]),
        ]
    }

    /// Such an id counted from the launch's first.
    fn absolute(b: &mut Builder<'_>, id: [Value; 3], scale: [u32; 3]) -> Value {
        let axes = [0, 1, 2].map(|axis| {
            let origin = b.param(word::ORIGIN + axis as u32);
            let origin = b.with_u32(origin, Multiply, scale[axis]);
            b.binary(id[axis], Add, origin)
        });
        b.vector(axes)
    }

    /// What the kernel gets for one argument, or for one member of an argument.
    fn input(
        &self,
        b: &mut Builder<'_>,
        ty: Handle<Type>,
        binding: &Option<Binding>,
        invocation: [Value; 3],
    ) -> Value {
        match binding.as_ref().and_then(Binding::to_built_in) {
            Some(BuiltIn::GlobalInvocationId) => Self::absolute(b, invocation, self.workgroup_size),
            Some(BuiltIn::WorkGroupId) => {
                let group = self.unfolded(b, BuiltIn::WorkGroupId, [1; 3]);
                Self::absolute(b, group, [1; 3])
            }
            Some(BuiltIn::NumWorkGroups) => {
                let axes = [0, 1, 2].map(|axis| b.param(word::GROUPS + axis));
                b.vector(axes)
            }
            Some(builtin) => b.builtin(builtin),
            None => {
                let TypeInner::Struct { members, .. } = b.module.types[ty].inner.clone() else {
                    unreachable!("a valid kernel takes built-ins and structs of them");
                };
                let members = members.iter();
                let members = members
                    .map(|member| self.input(b, member.ty, &member.binding, invocation))
                    .collect();
                b.compose(ty, members)
            }
        }
    }

    fn store_totals(&self, b: &mut Builder<'_>, totals: Handle<GlobalVariable>) {
        let lanes = self.workgroup_size.iter().product();
        reduce::reduce_workgroup(b, self.accumulators, (lanes, self.slots), |b, values| {
            let group = b.builtin_axes(BuiltIn::WorkGroupId);
            let groups = b.builtin_axes(BuiltIn::NumWorkGroups);
            let index = [1, 0].into_iter().fold(group[2], |outer, axis| {
                let before = b.binary(outer, Multiply, groups[axis]);
                b.binary(before, Add, group[axis])
            });
            for (accumulator, &value) in values.iter().enumerate() {
                let pointer = reduce::total(b, totals, index, accumulator);
                b.store(pointer, value);
            }
        });
    }
}
