//! The layout of WGSL types, in one form for values and for what pointers point at.

use naga::{ArraySize, Handle, Scalar, StructMember, Type, TypeInner, UniqueArena};

use crate::Error;

pub(crate) type Types = UniqueArena<Type>;

/// A type that a kernel can keep in memory.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Shape<'m> {
    Scalar(Scalar),
    Atomic(Scalar),
    Vector(u32, Scalar),
    Matrix {
        columns: u32,
        rows: u32,
        scalar: Scalar,
    },
    Array {
        element: Handle<Type>,
        /// `None` if the array fills the rest of its binding.
        len: Option<u32>,
        stride: u32,
    },
    Struct(&'m [StructMember], u32),
}

impl<'m> Shape<'m> {
    pub fn of(inner: &'m TypeInner) -> Result<Self, Error> {
        let unsupported = |what| Err(Error::lacks(what));
        Ok(match *inner {
            TypeInner::Scalar(scalar) => Self::Scalar(scalar),
            TypeInner::Atomic(scalar) => Self::Atomic(scalar),
            TypeInner::Vector { size, scalar } => Self::Vector(size.into(), scalar),
            TypeInner::Matrix {
                columns,
                rows,
                scalar,
            } => Self::Matrix {
                columns: columns.into(),
                rows: rows.into(),
                scalar,
            },
            TypeInner::Array { base, size, stride } => Self::Array {
                element: base,
                len: match size {
                    ArraySize::Constant(len) => Some(len.get()),
                    ArraySize::Dynamic => None,
                    ArraySize::Pending(_) => return unsupported("overrides without a value"),
                },
                stride,
            },
            TypeInner::Struct { ref members, span } => Self::Struct(members, span),
            TypeInner::Image { .. } => return unsupported("textures"),
            TypeInner::Sampler { .. } => return unsupported("samplers"),
            TypeInner::CooperativeMatrix { .. } => return unsupported("cooperative matrices"),
            TypeInner::BindingArray { .. } => return unsupported("binding arrays"),
            TypeInner::Pointer { .. } | TypeInner::ValuePointer { .. } => {
                return unsupported("pointers as values");
            }
            _ => return unsupported("ray tracing"),
        })
    }

    /// The size in bytes, with one element for an array that has no fixed length.
    pub fn size(self) -> u32 {
        match self {
            Self::Scalar(scalar) | Self::Atomic(scalar) => scalar.width.into(),
            Self::Struct(_, span) => span,
            _ => self.len().unwrap_or(1) * self.stride(),
        }
    }

    /// The number of parts: components, columns, elements or members.
    pub fn len(self) -> Option<u32> {
        match self {
            Self::Scalar(_) | Self::Atomic(_) => Some(0),
            Self::Vector(len, _) | Self::Matrix { columns: len, .. } => Some(len),
            Self::Array { len, .. } => len,
            Self::Struct(members, _) => Some(members.len() as u32),
        }
    }

    /// The bytes from one part to the next, if all parts are alike.
    pub fn stride(self) -> u32 {
        match self {
            Self::Vector(_, scalar) => scalar.width.into(),
            Self::Matrix { rows, scalar, .. } => rows.next_power_of_two() * u32::from(scalar.width),
            Self::Array { stride, .. } => stride,
            Self::Scalar(_) | Self::Atomic(_) | Self::Struct(..) => 0,
        }
    }

    /// Part `index`, and its offset in bytes.
    pub fn part(self, types: &'m Types, index: u32) -> Result<(Self, u32), Error> {
        let part = match self {
            Self::Scalar(_) | Self::Atomic(_) => self,
            Self::Vector(_, scalar) => Self::Scalar(scalar),
            Self::Matrix { rows, scalar, .. } => Self::Vector(rows, scalar),
            Self::Array { element, .. } => Self::of(&types[element].inner)?,
            Self::Struct(members, _) => {
                let member = &members[index as usize];
                return Ok((Self::of(&types[member.ty].inner)?, member.offset));
            }
        };
        Ok((part, index * self.stride()))
    }
}

/// The path, such as `[3].mass`, to the scalar that holds byte `offset` of a `ty`.
/// `shift` is taken off the index into an array that has no fixed length.
pub(crate) fn path(
    types: &Types,
    ty: Handle<Type>,
    mut offset: u32,
    shift: u32,
) -> Result<String, Error> {
    let (mut shape, mut path) = (Shape::of(&types[ty].inner)?, String::new());
    loop {
        let index = match shape {
            Shape::Scalar(_) | Shape::Atomic(_) => return Ok(path),
            Shape::Struct(members, _) => {
                let index = members.partition_point(|m| m.offset <= offset).max(1) - 1;
                path += &format!(".{}", members[index].name.as_deref().unwrap_or("_"));
                index as u32
            }
            _ => {
                let index = offset / shape.stride();
                let shift = if shape.len().is_none() { shift } else { 0 };
                path += &format!("[{}]", index.wrapping_sub(shift));
                index
            }
        };
        let (part, start) = shape.part(types, index)?;
        (shape, offset) = (part, offset.saturating_sub(start));
    }
}
