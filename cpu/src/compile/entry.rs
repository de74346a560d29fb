//! The entry point: its built-in values and the module's variables.

use naga::{
    AddressSpace, BinaryOperator as Binary, Binding, BuiltIn, EntryPoint, GlobalVariable, Handle,
    Scalar, StorageAccess, Type,
};
use smallvec::smallvec;

use super::Compiler;
use super::builder::{Role, ZERO};
use super::function::Frame;
use super::value::{Pointer, Scalars, Value};
use crate::Error;
use crate::lanes::SUBGROUP;
use crate::program::{Instr, KERNEL_SCOPE, Place, Reg};
use crate::shape::Shape;

const U32: Scalar = Scalar::U32;
/// Far above the device's advertised limit, which is for kernels that must also fit GPUs.
const MAX_WORKGROUP_BYTES: u32 = 16 << 20;

impl<'m> Compiler<'m> {
    pub fn declare_global(&mut self, handle: Handle<GlobalVariable>) -> Result<(), Error> {
        let global = &self.module.global_variables[handle];
        let (shape, name) = (
            Shape::of(&self.module.types[global.ty].inner)?,
            global.name.as_deref(),
        );
        let binding = |writable| match global.binding {
            Some(ref binding) if binding.group == 0 => Ok(Place::Binding {
                number: binding.binding,
                writable,
            }),
            _ => Err(Error::lacks("bindings outside @group(0)")),
        };
        let place = match global.space {
            AddressSpace::Private => {
                let addressed = self.survey.addressed_globals.contains(&handle);
                let registers = (!addressed).then_some((Role::Shared, KERNEL_SCOPE));
                let variable = self.new_variable(shape, name, registers)?;
                self.globals.insert(handle, variable);
                return Ok(());
            }
            AddressSpace::Storage { access } => binding(access != StorageAccess::LOAD)?,
            AddressSpace::Uniform => binding(false)?,
            AddressSpace::Immediate => Place::Params,
            AddressSpace::WorkGroup => {
                let start = self.workgroup_bytes;
                self.workgroup_bytes += shape.size().next_multiple_of(16);
                if self.workgroup_bytes > MAX_WORKGROUP_BYTES {
                    let bytes = self.workgroup_bytes;
                    return Err(Error::lacks(format!("{bytes} bytes of workgroup memory")));
                }
                Place::Workgroup(start)
            }
            other => return Err(Error::lacks(format!("the address space {other:?}"))),
        };
        let region = self.regions.len();
        let address = self.new_region(place, shape.size(), shape, name);
        self.regions[region].ty = Some(global.ty);
        self.globals.insert(handle, Pointer::Memory(address));
        Ok(())
    }

    /// Compiles the entry point, and returns its label.
    pub fn define_entry(&mut self, entry: &'m EntryPoint) -> Result<u32, Error> {
        let top = self.code.top();
        for (handle, global) in self.module.global_variables.iter() {
            if let (AddressSpace::Private, Some(variable)) =
                (global.space, self.globals.get(&handle).cloned())
            {
                let value = global
                    .init
                    .map(|init| self.module_value(init))
                    .transpose()?;
                self.initialize(&variable, value)?;
            }
        }
        self.frame = Frame::new(
            &entry.function.expressions,
            Some(self.info.get_entry_point(0)),
        );
        for argument in &entry.function.arguments {
            let scalars = self.input(argument.ty, argument.binding.as_ref())?;
            self.frame.arguments.push(Value::Scalars(scalars));
        }
        self.body(&entry.function, &self.survey.entry, KERNEL_SCOPE)?;
        self.code.code.push(Instr::Return);
        Ok(top)
    }

    fn input(&mut self, ty: Handle<Type>, binding: Option<&Binding>) -> Result<Scalars, Error> {
        match (binding, Shape::of(&self.module.types[ty].inner)?) {
            (Some(&Binding::BuiltIn(built_in)), _) => self.built_in(built_in),
            (None, Shape::Struct(members, _)) => {
                let mut scalars = Scalars::new();
                for member in members {
                    scalars.extend(self.input(member.ty, member.binding.as_ref())?);
                }
                Ok(scalars)
            }
            _ => Err(Error::lacks(
                "kernel arguments that are not built-in values",
            )),
        }
    }

    pub fn local_index(&self) -> Reg {
        if self.workgroup_size == [1; 3] {
            ZERO
        } else {
            self.inputs.local_index
        }
    }

    fn built_in(&mut self, built_in: BuiltIn) -> Result<Scalars, Error> {
        let size = self.workgroup_size;
        let invocations: u32 = size.iter().product();
        let index = self.local_index();
        Ok(match built_in {
            BuiltIn::LocalInvocationIndex => smallvec![index],
            BuiltIn::LocalInvocationId => {
                let mut below = 1;
                let coordinate = |len| {
                    let quotient = self.code.by_word(Binary::Divide, U32, index, below);
                    below *= len;
                    match len > 1 && below == invocations {
                        true => quotient,
                        false => self.code.by_word(Binary::Modulo, U32, quotient, len),
                    }
                };
                size.into_iter().map(coordinate).collect()
            }
            BuiltIn::GlobalInvocationId if size[1..] == [1, 1] => {
                let [_, y, z] = self.inputs.group_id;
                smallvec![self.inputs.global_x, y, z]
            }
            BuiltIn::GlobalInvocationId => {
                let size = self.built_in(BuiltIn::WorkGroupSize)?;
                let origin = self
                    .code
                    .zip(Binary::Multiply, U32, &self.inputs.group_id, &size);
                let local = self.built_in(BuiltIn::LocalInvocationId)?;
                self.code.zip(Binary::Add, U32, &origin, &local)
            }
            BuiltIn::WorkGroupSize => size.iter().map(|&len| self.code.word(len)).collect(),
            BuiltIn::WorkGroupId => self.inputs.group_id[..].into(),
            BuiltIn::NumWorkGroups => self.inputs.group_count[..].into(),
            BuiltIn::SubgroupSize => smallvec![self.code.word(SUBGROUP as u32)],
            BuiltIn::NumSubgroups => {
                smallvec![self.code.word(invocations.div_ceil(SUBGROUP as u32))]
            }
            BuiltIn::SubgroupId => {
                smallvec![
                    self.code
                        .by_word(Binary::Divide, U32, index, SUBGROUP as u32)
                ]
            }
            BuiltIn::SubgroupInvocationId => smallvec![self.subgroup_lane()],
            other => return Err(Error::lacks(format!("the built-in value {other:?}"))),
        })
    }
}
