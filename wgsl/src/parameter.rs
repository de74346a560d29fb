//! The resource variables of a kernel, and which host types fit them.

use naga::common::wgsl::TypeContext;
use naga::valid::GlobalUse;
use naga::{AddressSpace, ArraySize, GlobalVariable, Handle, Type, TypeInner};
use wycl_shaders::DType;

use crate::ElementType;
use crate::check::{Scalars, TypeTable};

/// How a variable's type is seen as an array of elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    /// A type of fixed size: one element.
    Fixed,
    /// A runtime-sized array.
    Array,
    /// A struct whose member at this position is a runtime-sized array.
    Tail(u32),
}

/// A type, as far as matching it with a host type goes.
#[derive(Debug)]
pub(crate) struct HostLayout {
    /// How WGSL spells it.
    pub name: String,
    pub size: u64,
    /// The size rounded up to the alignment.
    pub stride: u64,
    scalars: Scalars,
    /// The strides of the elements of nested arrays, outermost first.
    inner_strides: Vec<u64>,
    has_padding: bool,
    is_array: bool,
}

/// The size of a type, rounded up to its alignment.
pub(crate) fn stride_of(module: &naga::Module, ty: Handle<Type>) -> u32 {
    match module.types[ty].inner {
        TypeInner::Vector { size, scalar } => {
            (size as u32).next_power_of_two() * u32::from(scalar.width)
        }
        ref inner => inner.size(module.to_ctx()),
    }
}

impl HostLayout {
    pub fn new(module: &naga::Module, types: &TypeTable, ty: Handle<Type>) -> Self {
        let mut inner_strides = Vec::new();
        let mut inner = ty;
        while let TypeInner::Array { base, stride, .. } = module.types[inner].inner {
            inner_strides.push(stride.into());
            inner = base;
        }
        let stride = stride_of(module, ty).into();
        Self {
            name: module.to_ctx().type_to_string(ty),
            size: module.types[ty].inner.size(module.to_ctx()).into(),
            stride,
            scalars: types[ty].scalars,
            is_array: !inner_strides.is_empty(),
            inner_strides,
            has_padding: types[ty].data_bytes != stride,
        }
    }

    /// Whether the host's numbers are narrow integers that the kernel sees packed into words.
    fn packs(&self, host: &ElementType) -> bool {
        self.scalars == Scalars::of(DType::U32)
            && matches!(
                host.scalar,
                Some(DType::I8 | DType::U8 | DType::I16 | DType::U16)
            )
    }

    fn check_scalar(&self, host: &ElementType) -> Result<(), String> {
        match host.scalar {
            Some(scalar) if !self.scalars.has(scalar) && !self.packs(host) => {
                Err(format!("`{}` holds no {scalar}", self.name))
            }
            _ => Ok(()),
        }
    }

    fn size_mismatch(&self, host: &ElementType, wanted: u64) -> String {
        let hint = if self.has_padding {
            " (WGSL aligns a `vec3` like a `vec4`, and pads a struct to its alignment; \
             pad the host type to match)"
        } else {
            ""
        };
        format!(
            "`{}` takes {wanted} bytes and `{}` takes {}{hint}",
            self.name, host.name, host.size
        )
    }

    /// Checks that one host value is one value of this type.
    pub fn check_value(&self, host: &ElementType) -> Result<(), String> {
        self.check_scalar(host)?;
        if host.size == self.size || host.size == self.stride {
            return Ok(());
        }
        Err(self.size_mismatch(host, self.size))
    }

    /// Checks that a row of host elements is laid out like a row of this type.
    fn check_elements(&self, host: &ElementType) -> Result<(), String> {
        self.check_scalar(host)?;
        if host.size == self.stride || self.inner_strides.contains(&host.size) {
            return Ok(());
        }
        let regroups =
            self.stride.is_multiple_of(host.size) || host.size.is_multiple_of(self.stride);
        if host.scalar.is_some()
            && (regroups && !self.has_padding || self.packs(host) && self.stride == 4)
        {
            return Ok(());
        }
        Err(self.size_mismatch(host, self.stride))
    }
}

/// What a caller that has no types must know to make an argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Expectation {
    /// Whether the kernel writes it.
    pub written: bool,
    /// Its number type, if it has only one.
    pub scalar: Option<DType>,
}

/// A variable that an argument is bound to.
#[derive(Debug)]
pub(crate) struct Parameter {
    pub variable: Handle<GlobalVariable>,
    pub name: String,
    pub space: AddressSpace,
    pub shape: Shape,
    /// The type of an element.
    pub element: Handle<Type>,
    pub layout: HostLayout,
    /// The bytes between elements.
    pub stride: u64,
    /// The bytes before the first element.
    pub header: u64,
    /// The smallest binding that wgpu accepts for the variable.
    pub min_binding: u64,
    pub used: bool,
    pub written: bool,
    /// Whether the adapted module declares it `read_write`, as WGSL demands for atomics.
    pub writable: bool,
    /// The number types of the whole variable.
    scalars: Scalars,
}

impl Parameter {
    pub fn new(
        module: &naga::Module,
        types: &TypeTable,
        handle: Handle<GlobalVariable>,
        usage: GlobalUse,
    ) -> Self {
        let variable = &module.global_variables[handle];
        let element_of = |ty: Handle<Type>| match module.types[ty].inner {
            TypeInner::Array {
                base,
                size: ArraySize::Dynamic,
                ..
            } => Some(base),
            _ => None,
        };
        let unsized_part = match &module.types[variable.ty].inner {
            TypeInner::Struct { members, .. } => members.last().and_then(|last| {
                let shape = Shape::Tail(members.len() as u32 - 1);
                Some((shape, element_of(last.ty)?, last.offset))
            }),
            _ => element_of(variable.ty).map(|element| (Shape::Array, element, 0)),
        };
        let (shape, element, header) = unsized_part.unwrap_or((Shape::Fixed, variable.ty, 0));
        let layout = HostLayout::new(module, types, element);
        let written = usage.intersects(GlobalUse::WRITE | GlobalUse::ATOMIC);
        Self {
            variable: handle,
            name: variable.name.clone().unwrap_or_default(),
            space: variable.space,
            shape,
            element,
            stride: layout.stride,
            layout,
            header: header.into(),
            min_binding: stride_of(module, variable.ty).into(),
            used: !usage.is_empty(),
            written,
            writable: written || types[variable.ty].has_atomics,
            scalars: types[variable.ty].scalars,
        }
    }

    pub fn expectation(&self) -> Expectation {
        let mut all = DType::ALL.iter().copied();
        Expectation {
            written: self.written,
            scalar: all.find(|&dtype| self.scalars == Scalars::of(dtype)),
        }
    }

    /// Checks `bytes` of `host` elements against the variable, and counts the kernel's elements.
    #[inline]
    pub fn count_elements(&self, host: &ElementType, bytes: u64) -> Result<u64, String> {
        let layout = &self.layout;
        if self.shape == Shape::Fixed {
            if layout.is_array || host.scalar.is_none() {
                (layout.check_elements(host)).or_else(|_| layout.check_value(host))?;
            } else {
                layout.check_scalar(host)?;
            }
            let packed = layout.packs(host);
            return match if packed {
                bytes.next_multiple_of(4)
            } else {
                bytes
            } {
                bytes if bytes >= layout.size => Ok(1),
                _ => Err(format!(
                    "`{}` takes {} bytes and the accessor has {bytes}",
                    layout.name, layout.size
                )),
            };
        }
        if self.header > 0 {
            return self.count_after_header(host, bytes);
        }
        layout.check_elements(host)?;
        let count = bytes.div_ceil(self.stride);
        if count * self.stride == bytes || layout.packs(host) && self.stride == 4 {
            return Ok(count);
        }
        Err(format!(
            "the accessor's {bytes} bytes are not a whole number of `{}`, which takes {}",
            layout.name, self.stride
        ))
    }

    /// No host element type describes a header and an array, so raw numbers and whole structs fit too.
    fn count_after_header(&self, host: &ElementType, bytes: u64) -> Result<u64, String> {
        let is_raw = |scalar: DType| self.scalars.has(scalar) && host.size == scalar.size() as u64;
        if !host.scalar.map_or(host.size == bytes, is_raw) {
            self.layout.check_elements(host)?;
        }
        match bytes.checked_sub(self.header) {
            Some(rest) => Ok(rest / self.stride),
            None => Err(format!(
                "the members before its array take {} bytes and the accessor has {bytes}",
                self.header
            )),
        }
    }
}
