//! Variables, addresses, loads, stores and atomics.

use naga::{AtomicFunction, BinaryOperator as Binary, Scalar};
use smallvec::smallvec;

use super::Compiler;
use super::arithmetic::{maximum, minimum, operator, typed};
use super::builder::{ONE, Role, Variable, ZERO};
use super::value::{Address, Pointer, Scalars, Value};
use crate::Error;
use crate::lanes::{Op, op};
use crate::machine::MAX_MACHINE_BYTES;
use crate::program::{Instr, KERNEL_SCOPE, Location, Place, Reg, Region, STRAY, Site};
use crate::shape::Shape;

const U32: Scalar = Scalar::U32;

impl<'m> Compiler<'m> {
    pub fn new_region(
        &mut self,
        place: Place,
        size: u32,
        shape: Shape<'m>,
        name: Option<&str>,
    ) -> Address<'m> {
        let name = name.filter(|_| self.options.check).map(str::to_owned);
        self.regions.push(Region {
            place,
            size,
            name,
            ty: None,
        });
        Address::start_of(self.code.word(self.regions.len() as u32 - 1), shape)
    }

    /// The region of an address, unless it depends on the caller.
    pub fn region_of(&self, at: Address<'_>) -> Option<&Region> {
        Some(&self.regions[self.code.as_constant(at.region)? as usize])
    }

    /// Takes private memory until the enclosing statement or call ends.
    pub fn new_private(
        &mut self,
        shape: Shape<'m>,
        name: Option<&str>,
    ) -> Result<Address<'m>, Error> {
        let start = self.private_top;
        if start as usize + shape.size() as usize > MAX_MACHINE_BYTES {
            return Err(Error::lacks(format!(
                "a variable or value of {} bytes in each invocation; keep it in a storage buffer",
                shape.size()
            )));
        }
        self.private_top += shape.size();
        self.private_bytes = self.private_bytes.max(self.private_top);
        Ok(self.new_region(Place::Private(start), shape.size(), shape, name))
    }

    /// Makes a variable, in registers with the given role and scope if it can be.
    pub fn new_variable(
        &mut self,
        shape: Shape<'m>,
        name: Option<&str>,
        registers: Option<(Role, u32)>,
    ) -> Result<Pointer<'m>, Error> {
        let Some((role, scope)) = registers.filter(|_| self.is_small(shape)) else {
            return Ok(Pointer::Memory(self.new_private(shape, name)?));
        };
        let variables = self.leaves(shape)?.into_iter().map(|(_, leaf)| Variable {
            reg: self.code.register(role),
            wide: leaf.size() == 8,
            scope,
        });
        Ok(Pointer::Registers(variables.collect(), shape))
    }

    /// Gives a variable that is starting its life a value, or zeros.
    pub fn initialize(
        &mut self,
        variable: &Pointer<'m>,
        value: Option<Value<'m>>,
    ) -> Result<(), Error> {
        match (variable, value) {
            (Pointer::Registers(variables, shape), value) => {
                let scalars = value.unwrap_or_else(|| self.zero(*shape)).into_scalars()?;
                for (&variable, src) in variables.iter().zip(scalars) {
                    self.code.overwrite(variable, src);
                }
            }
            (Pointer::Memory(_), Some(value)) => self.store(variable, &value)?,
            (Pointer::Memory(at), None) => {
                let region = self
                    .code
                    .as_constant(at.region)
                    .expect("a variable's region is fixed");
                self.code.code.push(Instr::Clear {
                    region: region as u32,
                });
            }
        }
        self.check_size()
    }

    pub fn address_of_part(
        &mut self,
        whole: Address<'m>,
        index: u32,
    ) -> Result<Address<'m>, Error> {
        if whole.shape.len().is_none_or(|len| index >= len) {
            let index = self.code.word(index);
            return self.address_of_element(whole, index, U32);
        }
        let (shape, start) = whole.shape.part(&self.module.types, index)?;
        Ok(Address {
            shape,
            plus: whole.plus + start,
            ..whole
        })
    }

    /// The address of an element, whose offset is [`STRAY`] if the index is out of range.
    pub fn address_of_element(
        &mut self,
        whole: Address<'m>,
        index: Reg,
        scalar: Scalar,
    ) -> Result<Address<'m>, Error> {
        let mut element = whole;
        element.shape = whole.shape.part(&self.module.types, 0)?.0;
        let len = self.length(whole);
        if self.options.check {
            let strayed = self.code.by_word(Binary::Equal, U32, whole.offset, STRAY);
            let index = self.code.convert(index, scalar, Scalar::I64);
            element.origin.index =
                self.code
                    .select(Scalar::I64, strayed, whole.origin.index, index);
            element.origin.len = self.code.select(U32, strayed, whole.origin.len, len);
        }
        // A negative index becomes too large.
        let index = match scalar.width {
            8 => self.code.compute(
                op!(|i: u64| -> u32 { i.min(STRAY.into()) as u32 }),
                &[index],
            ),
            _ => self.code.widen(scalar, index),
        };
        let scale = op!(Offset |i: u32, len: u32, stride: u32| -> u32 {
            if i < len {
                i.wrapping_mul(stride)
            } else {
                STRAY
            }
        });
        let stride = self.code.word(whole.shape.stride());
        element.offset = self.code.compute(scale, &[index, len, stride]);
        if whole.offset != ZERO {
            element.offset = self.add_offsets(whole.offset, element.offset);
        }
        Ok(element)
    }

    pub fn add_offsets(&mut self, a: Reg, b: Reg) -> Reg {
        self.code.compute(
            op!(Offset |a: u32, b: u32| -> u32 { a.saturating_add(b) }),
            &[a, b],
        )
    }

    /// The number of elements of the array, vector or matrix at an address.
    pub fn length(&mut self, array: Address<'m>) -> Reg {
        if let Some(len) = array.shape.len() {
            return self.code.word(len);
        }
        let (size, plus) = (
            self.code.region_size(array.region),
            self.code.word(array.plus),
        );
        let start = self.add_offsets(array.offset, plus);
        let stride = self.code.word(array.shape.stride());
        let fitting = op!(|size: u32, start: u32, stride: u32| -> u32 {
            size.saturating_sub(start) / stride.max(1)
        });
        self.code.compute(fitting, &[size, start, stride])
    }

    pub fn new_site(&mut self, writes: bool, atomic: bool) -> u32 {
        self.sites.push(Site {
            span: self.span,
            writes,
            atomic,
        });
        self.sites.len() as u32 - 1
    }

    /// The location of a scalar that is about to be accessed, which checking mode checks.
    fn access(
        &mut self,
        whole: Address<'m>,
        (offset, leaf): (u32, Shape<'m>),
        writes: bool,
    ) -> Location {
        let at = Location {
            region: whole.region,
            offset: whole.offset,
            plus: whole.plus + offset,
            width: leaf.size() as u8,
        };
        if self.options.check {
            let site = self.new_site(writes, matches!(leaf, Shape::Atomic(_)));
            self.code.code.push(Instr::Check {
                at,
                origin: whole.origin,
                site,
            });
        }
        at
    }

    /// The location of a vector that can be moved in one step.
    fn quad(&mut self, vector: Address<'m>) -> Option<Location> {
        let private = matches!(self.region_of(vector)?.place, Place::Private(_));
        let quad = matches!(vector.shape, Shape::Vector(4, Scalar { width: 4, .. }));
        (quad && !private && !self.options.check)
            .then(|| self.access(vector, (0, Shape::Scalar(U32)), false))
    }

    pub fn load(&mut self, pointer: &Pointer<'m>) -> Result<Value<'m>, Error> {
        let whole = match pointer {
            Pointer::Registers(variables, _) => {
                return Ok(Value::Scalars(
                    variables.iter().map(|&v| self.code.read(v)).collect(),
                ));
            }
            Pointer::Memory(whole) => *whole,
        };
        let place = self.region_of(whole).map(|region| region.place);
        let unchanging = matches!(place, Some(Place::Params | Place::Constant(_)));
        if !self.is_small(whole.shape) {
            if unchanging {
                return Ok(Value::Stored(whole));
            }
            let snapshot = self.new_private(whole.shape, None)?;
            self.copy(snapshot, whole)?;
            return Ok(Value::Stored(snapshot));
        }
        if let Some(at) = self.quad(whole).filter(|_| !unchanging) {
            let dst = [(); 4].map(|()| self.code.register(Role::Temporary));
            self.code.code.push(Instr::LoadQuad { dst, at });
            return Ok(Value::Scalars(dst.into()));
        }
        let mut scalars = Scalars::new();
        for leaf in self.leaves(whole.shape)? {
            let at = self.access(whole, leaf, false);
            scalars.push(match leaf.1 {
                Shape::Atomic(_) => self.update(at, None, [ZERO; 2]),
                _ if unchanging => self.code.load_unchanging(at),
                _ => self.code.define(|dst| Instr::Load { dst, at }),
            });
        }
        Ok(Value::Scalars(scalars))
    }

    pub fn store(&mut self, pointer: &Pointer<'m>, value: &Value<'m>) -> Result<(), Error> {
        match (pointer, value) {
            (Pointer::Memory(to), Value::Stored(from)) => self.copy(*to, *from)?,
            (Pointer::Memory(to), Value::Scalars(scalars)) if let Some(at) = self.quad(*to) => {
                let src = std::array::from_fn(|component| scalars[component]);
                self.code.code.push(Instr::StoreQuad { src, at });
            }
            (Pointer::Memory(to), Value::Scalars(scalars)) => {
                for (leaf, &src) in self.leaves(to.shape)?.into_iter().zip(scalars) {
                    let at = self.access(*to, leaf, true);
                    match leaf.1 {
                        Shape::Atomic(scalar) => {
                            _ = self.update(at, Some(exchange(scalar)), [src, ZERO])
                        }
                        _ => self.code.code.push(Instr::Store { src, at }),
                    }
                }
            }
            (Pointer::Registers(variables, _), Value::Scalars(scalars)) => {
                for (&variable, &src) in variables.iter().zip(scalars) {
                    self.code.assign(variable, src);
                }
            }
            _ => {
                return Err(Error::Internal(format!(
                    "{value:?} does not fit {pointer:?}"
                )));
            }
        }
        self.check_size()
    }

    /// Copies piece by piece, with a loop for each large array.
    fn copy(&mut self, to: Address<'m>, from: Address<'m>) -> Result<(), Error> {
        if self.is_small(to.shape) {
            let value = self.load(&Pointer::Memory(from))?;
            return self.store(&Pointer::Memory(to), &value);
        }
        if let Shape::Struct(members, _) = to.shape {
            return (0..members.len() as u32).try_for_each(|index| {
                let (to, from) = (
                    self.address_of_part(to, index)?,
                    self.address_of_part(from, index)?,
                );
                self.copy(to, from)
            });
        }
        let len = self.length(to);
        let counter = Variable {
            reg: self.code.register(Role::Local),
            wide: false,
            scope: KERNEL_SCOPE,
        };
        self.code.overwrite(counter, ZERO);
        let done = self.code.open_label();
        let (top, branch) = (self.code.top(), self.code.begin_branch());
        let index = self.code.read(counter);
        let (to, from) = (
            self.address_of_element(to, index, U32)?,
            self.address_of_element(from, index, U32)?,
        );
        self.copy(to, from)?;
        let next = self.code.binary(Binary::Add, U32, index, ONE);
        let more = self.code.binary(Binary::Less, U32, next, len);
        self.code.overwrite(counter, next);
        self.code.park_if(done, more, false);
        self.code.repeat(top);
        self.code.end_branch(branch);
        self.code.resume(done);
        Ok(())
    }

    fn update(&mut self, at: Location, op: Option<&'static Op>, args: [Reg; 2]) -> Reg {
        self.code.traits.atomics = true;
        self.code.define(|dst| Instr::Atomic { dst, at, op, args })
    }

    /// Returns the old value and, after a comparison, whether it was replaced.
    pub fn atomic(
        &mut self,
        target: Address<'m>,
        function: AtomicFunction,
        operand: Reg,
    ) -> Result<Scalars, Error> {
        let Shape::Atomic(scalar) = target.shape else {
            return Err(Error::Internal(format!("{target:?} is not atomic")));
        };
        let at = self.access(target, (0, target.shape), true);
        let op = match function {
            AtomicFunction::Add => operator(Binary::Add, scalar),
            AtomicFunction::Subtract => operator(Binary::Subtract, scalar),
            AtomicFunction::And => operator(Binary::And, scalar),
            AtomicFunction::ExclusiveOr => operator(Binary::ExclusiveOr, scalar),
            AtomicFunction::InclusiveOr => operator(Binary::InclusiveOr, scalar),
            AtomicFunction::Min => minimum(scalar),
            AtomicFunction::Max => maximum(scalar),
            AtomicFunction::Exchange { compare: None } => exchange(scalar),
            AtomicFunction::Exchange {
                compare: Some(expected),
            } => {
                let expected = self.scalar(expected)?;
                let op = typed!(bits scalar, T => op!(|old: T, new: T, expected: T| -> T {
                    if old == expected { new } else { old }
                }));
                let old = self.update(at, Some(op), [operand, expected]);
                return Ok(smallvec![
                    old,
                    self.code.binary(Binary::Equal, scalar, old, expected)
                ]);
            }
        };
        Ok(smallvec![self.update(at, Some(op), [operand, ZERO])])
    }
}

fn exchange(scalar: Scalar) -> &'static Op {
    typed!(bits scalar, T => op!(|_: T, new: T| -> T { new }))
}
