//! Adding types and variables to a module of naga's IR.

use naga::{
    AddressSpace, ArraySize, GlobalVariable, Handle, Scalar, Span, StorageAccess, Type, TypeInner,
};

use crate::parameter::stride_of;

pub(super) fn add_type(module: &mut naga::Module, inner: TypeInner) -> Handle<Type> {
    module
        .types
        .insert(Type { name: None, inner }, Span::UNDEFINED)
}

/// An array of `len` elements, or a runtime-sized one.
pub(super) fn array_of(
    module: &mut naga::Module,
    base: Handle<Type>,
    len: Option<u32>,
) -> Handle<Type> {
    let len = len.and_then(std::num::NonZeroU32::new);
    let size = len.map_or(ArraySize::Dynamic, ArraySize::Constant);
    let stride = stride_of(module, base);
    add_type(module, TypeInner::Array { base, size, stride })
}

/// A struct with members of these types at these offsets.
pub(super) fn struct_of(
    module: &mut naga::Module,
    name: &str,
    members: impl Iterator<Item = (Handle<Type>, u32)>,
    span: u32,
) -> Handle<Type> {
    let members = members
        .enumerate()
        .map(|(index, (ty, offset))| naga::StructMember {
            name: Some(format!("m{index}")),
            ty,
            binding: None,
            offset,
        });
    let inner = TypeInner::Struct {
        members: members.collect(),
        span,
    };
    let name = Some(name.to_owned());
    module.types.insert(Type { name, inner }, Span::UNDEFINED)
}

pub(super) fn add_variable(
    module: &mut naga::Module,
    name: &str,
    space: AddressSpace,
    ty: Handle<Type>,
) -> Handle<GlobalVariable> {
    let variable = GlobalVariable {
        name: Some(name.to_owned()),
        space,
        binding: None,
        ty,
        init: None,
        memory_decorations: naga::MemoryDecorations::empty(),
    };
    module.global_variables.append(variable, Span::UNDEFINED)
}

/// The variables that a dispatch supplies.
pub(super) struct Interface {
    /// A struct of words. Immediates cannot hold arrays, or every type that a value may have.
    pub params: Handle<GlobalVariable>,
    pub bindings: Vec<Handle<GlobalVariable>>,
}

impl Interface {
    pub fn new(module: &mut naga::Module, words: u32) -> Self {
        let word = add_type(module, TypeInner::Scalar(Scalar::U32));
        let members = (0..words).map(|index| (word, 4 * index));
        let ty = struct_of(module, "wycl_Params", members, 4 * words);
        Self {
            params: add_variable(module, "wycl_params", AddressSpace::Immediate, ty),
            bindings: Vec::new(),
        }
    }

    /// Declares the next storage binding.
    pub fn bind(
        &mut self,
        module: &mut naga::Module,
        name: &str,
        ty: Handle<Type>,
        writable: bool,
    ) -> Handle<GlobalVariable> {
        let mut access = StorageAccess::LOAD;
        access.set(StorageAccess::STORE, writable);
        let variable = add_variable(module, name, AddressSpace::Storage { access }, ty);
        module.global_variables[variable].binding = Some(naga::ResourceBinding {
            group: 0,
            binding: self.bindings.len() as u32,
        });
        self.bindings.push(variable);
        variable
    }
}
