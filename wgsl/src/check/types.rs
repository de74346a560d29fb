//! What each type of a module holds and needs.

use naga::proc::TypeResolution;
use naga::{Handle, Scalar, ScalarKind, Type, TypeInner};
use wycl_shaders::{Aspect, Aspects, DType};

use super::report::error_at;
use crate::{Error, limits};

/// A set of number types.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Scalars(u32);

impl Scalars {
    pub const fn of(dtype: DType) -> Self {
        Self(1 << dtype as u32)
    }

    pub const fn with(self, dtype: DType) -> Self {
        Self(self.0 | Self::of(dtype).0)
    }

    pub const fn has(self, dtype: DType) -> bool {
        self.0 & Self::of(dtype).0 != 0
    }
}

/// Properties of a type, its members included.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct TypeFacts {
    pub aspects: Aspects,
    pub scalars: Scalars,
    pub has_atomics: bool,
    /// The bytes that are not padding, with one element for an array of unknown length.
    pub data_bytes: u64,
    depth: u32,
}

pub(crate) fn union(a: Aspects, b: Aspects) -> Aspects {
    if a == b {
        return a;
    }
    a.iter().chain(b.iter()).collect()
}

pub(crate) fn dtype_of(scalar: Scalar) -> Option<DType> {
    Some(match scalar {
        Scalar::I16 => DType::I16,
        Scalar::U16 => DType::U16,
        Scalar::I32 => DType::I32,
        Scalar::U32 => DType::U32,
        Scalar::I64 => DType::I64,
        Scalar::U64 => DType::U64,
        Scalar::F16 => DType::F16,
        Scalar::F32 => DType::F32,
        Scalar::F64 => DType::F64,
        _ => return None,
    })
}

pub(crate) fn scalar_aspect(scalar: Scalar) -> Option<Aspect> {
    match dtype_of(scalar)? {
        DType::F16 => Some(Aspect::Fp16),
        DType::F64 => Some(Aspect::Fp64),
        DType::I16 | DType::U16 => Some(Aspect::Int16),
        DType::I64 | DType::U64 => Some(Aspect::Int64),
        _ => None,
    }
}

pub(crate) fn atomic_aspect(scalar: Scalar) -> Option<Aspect> {
    match (scalar.kind, scalar.width) {
        (ScalarKind::Float, _) => Some(Aspect::AtomicF32),
        (_, 8) => Some(Aspect::Atomic64),
        _ => None,
    }
}

impl TypeFacts {
    fn numbers(scalar: Scalar, count: u64) -> Self {
        Self {
            aspects: scalar_aspect(scalar).into_iter().collect(),
            scalars: dtype_of(scalar).map(Scalars::of).unwrap_or_default(),
            data_bytes: count * u64::from(scalar.width),
            ..Self::default()
        }
    }
}

/// The [`TypeFacts`] of every type of a module.
pub(crate) struct TypeTable(Vec<TypeFacts>);

impl TypeTable {
    /// Refuses types that are too deep or that kernels cannot use.
    pub fn new(source: &str, module: &naga::Module) -> Result<Self, Error> {
        let mut table = Self(Vec::with_capacity(module.types.len()));
        for (handle, ty) in module.types.iter() {
            let refuse = |message| Err(error_at(source, place_of(module, handle), message));
            let Some(facts) = table.describe(&ty.inner) else {
                return refuse(
                    "kernels work on buffers and values only: textures, samplers, binding arrays, \
                     ray tracing and cooperative matrices are not supported"
                        .to_owned(),
                );
            };
            if facts.depth > limits::TYPE_DEPTH {
                return refuse(format!(
                    "arrays and structs nest deeper than the limit of {}",
                    limits::TYPE_DEPTH
                ));
            }
            table.0.push(facts);
        }
        Ok(table)
    }

    fn describe(&self, inner: &TypeInner) -> Option<TypeFacts> {
        Some(match *inner {
            TypeInner::Scalar(scalar) | TypeInner::ValuePointer { scalar, .. } => {
                TypeFacts::numbers(scalar, 1)
            }
            TypeInner::Vector { size, scalar } => TypeFacts::numbers(scalar, size as u64),
            TypeInner::Matrix {
                columns,
                rows,
                scalar,
            } => TypeFacts::numbers(scalar, columns as u64 * rows as u64),
            TypeInner::Atomic(scalar) => TypeFacts {
                aspects: (scalar_aspect(scalar).into_iter())
                    .chain(atomic_aspect(scalar))
                    .collect(),
                has_atomics: true,
                ..TypeFacts::numbers(scalar, 1)
            },
            TypeInner::Pointer { base, .. } => self[base],
            TypeInner::Array { base, size, .. } => {
                let len = match size {
                    naga::ArraySize::Constant(len) => len.get(),
                    _ => 1,
                };
                TypeFacts {
                    data_bytes: self[base].data_bytes.saturating_mul(len.into()),
                    depth: self[base].depth + 1,
                    ..self[base]
                }
            }
            TypeInner::Struct { ref members, .. } => {
                let members = members.iter().map(|member| self[member.ty]);
                members.fold(TypeFacts::default(), |all, member| TypeFacts {
                    aspects: union(all.aspects, member.aspects),
                    scalars: Scalars(all.scalars.0 | member.scalars.0),
                    has_atomics: all.has_atomics || member.has_atomics,
                    data_bytes: all.data_bytes.saturating_add(member.data_bytes),
                    depth: all.depth.max(member.depth + 1),
                })
            }
            _ => return None,
        })
    }

    /// The aspects that an expression of this type needs.
    pub fn aspects(&self, ty: &TypeResolution) -> Aspects {
        match *ty {
            TypeResolution::Handle(handle) => self[handle].aspects,
            TypeResolution::Value(ref inner) => self.describe(inner).unwrap_or_default().aspects,
        }
    }
}

impl std::ops::Index<Handle<Type>> for TypeTable {
    type Output = TypeFacts;

    fn index(&self, ty: Handle<Type>) -> &TypeFacts {
        &self.0[ty.index()]
    }
}

/// Where a type is declared, or else a variable that has it.
fn place_of(module: &naga::Module, ty: Handle<Type>) -> naga::Span {
    let variables = &module.global_variables;
    let users = variables.iter().filter(|(_, variable)| variable.ty == ty);
    std::iter::once(module.types.get_span(ty))
        .chain(users.map(|(handle, _)| variables.get_span(handle)))
        .find(naga::Span::is_defined)
        .unwrap_or_default()
}
