//! What expressions evaluate to while compiling, and how composites are built and taken apart.

use std::ops::Range;
use std::rc::Rc;

use naga::{BinaryOperator, Scalar};
use smallvec::{SmallVec, smallvec};

use super::Compiler;
use super::builder::{Variable, ZERO};
use crate::Error;
use crate::program::{Origin, Place, Reg};
use crate::shape::Shape;

/// A value or variable with more scalars than this lives in memory, and is copied by a loop.
const MAX_SCALARS: usize = 256;
/// The most bytes in a kernel's constant arrays.
const MAX_CONSTANT_BYTES: usize = 256 << 20;

/// The scalars of a value in the order of their addresses.
pub(super) type Scalars = SmallVec<[Reg; 4]>;

/// Component `index` of a vector, where a scalar stands for all components.
pub(super) fn component(scalars: &[Reg], index: usize) -> Reg {
    scalars[index.min(scalars.len() - 1)]
}

#[derive(Clone, Debug)]
pub(super) enum Value<'m> {
    Scalars(Scalars),
    /// A large value, in memory that does not change while the value is in scope.
    Stored(Address<'m>),
    Pointer(Pointer<'m>),
}

#[derive(Clone, Debug)]
pub(super) enum Pointer<'m> {
    Registers(Rc<[Variable]>, Shape<'m>),
    Memory(Address<'m>),
}

/// Something of a known shape at `offset + plus` in a region.
#[derive(Clone, Copy, Debug)]
pub(super) struct Address<'m> {
    pub region: Reg,
    pub offset: Reg,
    pub plus: u32,
    pub shape: Shape<'m>,
    pub origin: Origin,
}

impl<'m> Address<'m> {
    pub fn start_of(region: Reg, shape: Shape<'m>) -> Self {
        Self {
            region,
            offset: ZERO,
            plus: 0,
            shape,
            origin: Origin {
                index: ZERO,
                len: ZERO,
                shift: ZERO,
            },
        }
    }
}

impl Value<'_> {
    pub fn into_scalars(self) -> Result<Scalars, Error> {
        match self {
            Self::Scalars(scalars) => Ok(scalars),
            _ => Err(Error::Internal(format!("{self:?} is not a small value"))),
        }
    }
}

impl<'m> Compiler<'m> {
    /// The number of scalars, which saturates.
    pub fn count(&self, shape: Shape<'_>) -> usize {
        let of = |ty: naga::Handle<naga::Type>| self.scalar_counts[ty.index()];
        match shape {
            Shape::Scalar(_) | Shape::Atomic(_) => 1,
            Shape::Vector(len, _) => len as usize,
            Shape::Matrix { columns, rows, .. } => (columns * rows) as usize,
            Shape::Array { element, len, .. } => {
                of(element).saturating_mul(len.unwrap_or(u32::MAX) as usize)
            }
            Shape::Struct(members, _) => members
                .iter()
                .fold(0, |sum, m| of(m.ty).saturating_add(sum)),
        }
    }

    pub fn is_small(&self, shape: Shape<'_>) -> bool {
        self.count(shape) <= MAX_SCALARS
    }

    /// Each scalar of a small shape: its offset, and its own shape.
    pub fn leaves(&self, shape: Shape<'m>) -> Result<Vec<(u32, Shape<'m>)>, Error> {
        let (mut leaves, mut pending) = (Vec::new(), vec![(0, shape)]);
        while let Some((offset, shape)) = pending.pop() {
            let parts = shape.len().unwrap_or(0);
            if parts == 0 {
                leaves.push((offset, shape));
            }
            for index in (0..parts).rev() {
                let (part, start) = shape.part(&self.module.types, index)?;
                pending.push((offset + start, part));
            }
        }
        Ok(leaves)
    }

    /// Part `index` of a small shape, and which of the scalars are its.
    pub fn scalar_range(
        &self,
        shape: Shape<'m>,
        index: u32,
    ) -> Result<(Shape<'m>, Range<usize>), Error> {
        let (part, _) = shape.part(&self.module.types, index)?;
        let start = match shape {
            Shape::Struct(members, span) => {
                self.count(Shape::Struct(&members[..index as usize], span))
            }
            _ => index as usize * self.count(part),
        };
        Ok((part, start..start + self.count(part)))
    }

    pub fn zero(&mut self, shape: Shape<'m>) -> Value<'m> {
        if self.is_small(shape) {
            return Value::Scalars(smallvec![ZERO; self.count(shape)]);
        }
        // Every read of an empty region gives zero.
        Value::Stored(self.new_region(Place::Constant(0), 0, shape, None))
    }

    pub fn compose(&mut self, shape: Shape<'m>, parts: Vec<Value<'m>>) -> Result<Value<'m>, Error> {
        if self.is_small(shape) {
            let mut scalars = Scalars::new();
            for part in parts {
                scalars.extend(part.into_scalars()?);
            }
            return Ok(Value::Scalars(scalars));
        }
        let constant = parts.iter().all(|part| self.is_constant(part));
        let whole = if constant {
            self.new_constant(shape)?
        } else {
            self.new_private(shape, None)?
        };
        for (index, part) in (0..).zip(&parts) {
            let at = self.address_of_part(whole, index)?;
            if constant {
                self.write_constant(at, part)?;
            } else {
                self.store(&Pointer::Memory(at), part)?;
            }
        }
        Ok(Value::Stored(whole))
    }

    /// Part `index` of a value of `shape`, or a pointer to it.
    pub fn part(
        &mut self,
        base: Value<'m>,
        shape: Shape<'m>,
        index: u32,
    ) -> Result<Value<'m>, Error> {
        Ok(match base {
            Value::Scalars(scalars) => {
                Value::Scalars(scalars[self.scalar_range(shape, index)?.1].into())
            }
            Value::Stored(whole) => {
                let at = self.address_of_part(whole, index)?;
                self.view(at)?
            }
            Value::Pointer(Pointer::Memory(whole)) => {
                Value::Pointer(Pointer::Memory(self.address_of_part(whole, index)?))
            }
            Value::Pointer(Pointer::Registers(variables, shape)) => {
                let (part, range) = self.scalar_range(shape, index)?;
                Value::Pointer(Pointer::Registers(variables[range].into(), part))
            }
        })
    }

    /// Like [`Self::part`] with an index of type `scalar` that is known only at run time.
    pub fn element(
        &mut self,
        base: Value<'m>,
        shape: Shape<'m>,
        index: Reg,
        scalar: Scalar,
    ) -> Result<Value<'m>, Error> {
        let whole = match &base {
            Value::Stored(whole) | Value::Pointer(Pointer::Memory(whole)) => *whole,
            Value::Pointer(Pointer::Registers(..)) => {
                return Err(Error::Internal("a variable in registers is indexed".into()));
            }
            Value::Scalars(scalars) if self.is_constant(&base) => self.table(shape, scalars)?,
            Value::Scalars(scalars) => match shape {
                Shape::Vector(_, element) if !self.options.check => {
                    let chosen = (0..).zip(scalars).fold(ZERO, |others, (position, &value)| {
                        let hit = self
                            .code
                            .by_word(BinaryOperator::Equal, scalar, index, position);
                        self.code.select(element, hit, value, others)
                    });
                    return Ok(Value::Scalars(smallvec![chosen]));
                }
                _ => {
                    let spilled = self.new_private(shape, None)?;
                    self.store(&Pointer::Memory(spilled), &base)?;
                    spilled
                }
            },
        };
        let at = self.address_of_element(whole, index, scalar)?;
        match base {
            Value::Pointer(_) => Ok(Value::Pointer(Pointer::Memory(at))),
            _ => self.view(at),
        }
    }

    /// The value at an address inside another value.
    fn view(&mut self, at: Address<'m>) -> Result<Value<'m>, Error> {
        match self.is_small(at.shape) {
            true => self.load(&Pointer::Memory(at)),
            false => Ok(Value::Stored(at)),
        }
    }

    /// The bytes in the constant pool of what is at a fixed address there. Zeros have none.
    fn constant_bytes(&self, at: Address<'_>) -> Option<Range<usize>> {
        let region = self.region_of(at).filter(|_| at.offset == ZERO)?;
        let Place::Constant(start) = region.place else {
            return None;
        };
        let within = |offset: u32| (start + offset.min(region.size)) as usize;
        Some(within(at.plus)..within(at.plus + at.shape.size()))
    }

    fn is_constant(&self, value: &Value<'_>) -> bool {
        match value {
            Value::Scalars(scalars) => scalars
                .iter()
                .all(|&reg| self.code.as_constant(reg).is_some()),
            Value::Stored(at) => self.constant_bytes(*at).is_some(),
            Value::Pointer(_) => false,
        }
    }

    fn new_constant(&mut self, shape: Shape<'m>) -> Result<Address<'m>, Error> {
        let start = self.constants.len();
        let end = start + shape.size() as usize;
        if end > MAX_CONSTANT_BYTES {
            return Err(Error::lacks(format!(
                "more than {MAX_CONSTANT_BYTES} bytes of constants"
            )));
        }
        self.constants.resize(end, 0);
        Ok(self.new_region(Place::Constant(start as u32), shape.size(), shape, None))
    }

    fn write_constant(&mut self, at: Address<'m>, value: &Value<'m>) -> Result<(), Error> {
        let not_constant = || Error::Internal(format!("{value:?} is not a constant"));
        let start = self.constant_bytes(at).ok_or_else(not_constant)?.start;
        if let Value::Stored(from) = value {
            let from = self.constant_bytes(*from).ok_or_else(not_constant)?;
            self.constants.copy_within(from, start);
            return Ok(());
        }
        for ((offset, leaf), reg) in self
            .leaves(at.shape)?
            .into_iter()
            .zip(value.clone().into_scalars()?)
        {
            let bytes = self
                .code
                .as_constant(reg)
                .ok_or_else(not_constant)?
                .to_le_bytes();
            let bytes = &bytes[..leaf.size() as usize];
            self.constants[start + offset as usize..][..bytes.len()].copy_from_slice(bytes);
        }
        Ok(())
    }

    /// Puts a small constant in memory, once, so that it can be indexed.
    fn table(&mut self, shape: Shape<'m>, scalars: &Scalars) -> Result<Address<'m>, Error> {
        let layout = self
            .leaves(shape)?
            .into_iter()
            .map(|(offset, leaf)| [offset, leaf.size()]);
        let key = (shape.size(), layout.zip(scalars.iter().copied()).collect());
        if let Some(&region) = self.tables.get(&key) {
            return Ok(Address::start_of(region, shape));
        }
        let table = self.new_constant(shape)?;
        self.write_constant(table, &Value::Scalars(scalars.clone()))?;
        self.tables.insert(key, table.region);
        Ok(table)
    }
}

/// A small constant's size, and the offset, size and value of each scalar.
pub(super) type TableKey = (u32, Vec<([u32; 2], Reg)>);
