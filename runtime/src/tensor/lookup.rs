//! Gathering and scattering at indices that the device holds.

use std::sync::Arc;

use smallvec::SmallVec;
use wycl_shaders::{Binary, DType, Indexed};

use super::formula::{Formula, Input, Terms, broadcast_shape};
use super::layout::Layout;
use super::{Statistic, Tensor};
use crate::engine::Command;
use crate::error::{Result, ensure, error, type_error};
use crate::op::Builtin;
use crate::queue::CommandKind;
use crate::queue::draft::Action;

/// Indices along one axis of a table.
pub(super) struct Picks {
    pub indices: Tensor,
    pub len: usize,
    pub stride: isize,
    /// Whether they are known to be in range.
    pub are_trusted: bool,
}

impl Picks {
    pub fn along(table: &Tensor, axis: usize, indices: &Tensor, are_trusted: bool) -> Self {
        Self {
            indices: indices.clone(),
            len: table.shape()[axis],
            stride: table.strides()[axis],
            are_trusted,
        }
    }

    /// `so_far` plus the distance that each index goes, or minus one if either is out of range.
    fn advance(&self, so_far: Input<'_>, table: &Tensor) -> Result<Tensor> {
        let indices = &self.indices.on(&table.queue)?;
        let mut formula = Formula::default();
        let mut index = formula.input(indices, DType::I64)?;
        let len = formula.scalar(self.len, DType::I64)?;
        let zero = formula.scalar(0, DType::I32)?;
        if indices.dtype.is_signed_integer() {
            let wide_zero = formula.cast(zero, DType::I64);
            let is_negative = formula.binary(Binary::Less, index, wide_zero);
            let from_end = formula.binary(Binary::Add, index, len);
            index = formula.select(is_negative, from_end, index);
        }
        let [unsigned, len] = [index, len].map(|term| formula.cast(term, DType::U64));
        let is_inside = formula.binary(Binary::Less, unsigned, len);
        let so_far = formula.input(so_far, DType::I32)?;
        let was_inside = formula.binary(Binary::GreaterEqual, so_far, zero);
        let is_inside = formula.binary(Binary::LogicalAnd, is_inside, was_inside);
        let index = formula.cast(index, DType::I32);
        let stride = if self.len > 1 { self.stride } else { 0 };
        let step = formula.with(Binary::Multiply, index, stride as i64)?;
        let distance = formula.binary(Binary::Add, so_far, step);
        let outside = formula.scalar(-1, DType::I32)?;
        formula.select(is_inside, distance, outside);
        formula.evaluate()
    }

    /// Waits for the indices, and names one that is out of range.
    fn check(&self) -> Result<()> {
        for statistic in [Statistic::Min, Statistic::Max] {
            let index = self.indices.reduce_all(statistic)?.whole_number()?;
            let len = self.len as i128;
            ensure!(
                (-len..len).contains(&index),
                OutOfRange,
                "the index {index} is outside an axis of length {len}"
            );
        }
        Ok(())
    }
}

/// Some elements of a table, in the shape of `entries`.
pub(super) struct Lookup {
    table: Tensor,
    /// Where the entries would be if all distances were zero.
    entries: Layout,
    distances: Tensor,
    /// While recording: bytes that fail if an index turns out to be out of range.
    verdict: Option<Tensor>,
}

impl Lookup {
    /// The entries at `distances` elements from those of `entries`. Negative ones are skipped.
    pub fn at(table: &Tensor, entries: Layout, distances: &Tensor) -> Result<Self> {
        Ok(Self {
            table: table.clone(),
            distances: distances.broadcast_to(&entries.shape)?,
            entries,
            verdict: None,
        })
    }

    /// The entries that `picks` choose. Their common shape is aligned with `entries`, but for its last
    /// `trailing` axes.
    pub fn new(
        table: &Tensor,
        mut entries: Layout,
        picks: &[Picks],
        trailing: usize,
    ) -> Result<Self> {
        if let Some(odd) = picks.iter().find(|picks| !picks.indices.dtype.is_integer()) {
            return Err(error!(
                OutOfRange,
                "an index holds integers or Bool, not {}", odd.indices.dtype
            ));
        }
        let bytes = table.layout.view(table.dtype).bounds();
        ensure!(
            bytes.end - bytes.start < 1 << 31,
            Invalid,
            "indexing by an array reaches 2 GiB at most, the binding limit, but {table:?} spans more"
        );
        // Distances count from the lowest address, which leaves the negative ones as marks.
        let backwards = picks
            .iter()
            .filter(|picks| picks.stride < 0 && !table.is_empty());
        let lead: usize = backwards
            .map(|picks| (picks.len - 1) * picks.stride.unsigned_abs())
            .sum();
        entries.offset -= lead;
        let mut distances = picks[0].advance(lead.into(), table)?;
        for next in &picks[1..] {
            distances = next.advance((&distances).into(), table)?;
        }
        let mut verdict = None;
        if !distances.is_empty() && picks.iter().any(|picks| !picks.are_trusted) {
            let least = distances.reduce_all(Statistic::Min)?;
            if table.is_recorded() {
                least.fail_if_negative()?;
                verdict = Some(least);
            } else if least.whole_number()? < 0 {
                picks.iter().try_for_each(Picks::check)?;
            }
        }
        for _ in 0..trailing {
            distances = distances.insert_axis(distances.shape().len())?;
        }
        Ok(Self {
            verdict,
            ..Self::at(table, entries, &distances)?
        })
    }

    fn submit(&self, items: &Tensor, scatters: bool) -> Result<()> {
        if items.is_empty() || self.table.is_empty() {
            return Ok(());
        }
        let mut table = if scatters {
            self.table.output()?
        } else {
            self.table.operand(false)
        };
        table.access.keep = true;
        let entries = self.entries.view(self.table.dtype);
        let operation = Builtin::Indexed(Indexed {
            scatters,
            table,
            start: entries.offset,
            strides: entries.strides,
            distances: self.distances.operand(false),
            items: items.operand(!scatters),
        });
        let submitted = self.table.submit(|group| {
            let verdict = self.verdict.iter().filter(|_| !scatters);
            group
                .draft
                .required
                .extend(verdict.map(|verdict| verdict.operand(false).access));
            group.set(CommandKind::Index, Action::Builtin(operation))
        });
        submitted.map(drop)
    }

    pub fn gather(&self) -> Result<Tensor> {
        let out = self.table.blank(self.table.dtype, &self.entries.shape)?;
        self.submit(&out, false).map(|()| out)
    }

    /// Sets the entries as [`Tensor::assign`] would.
    pub fn scatter(&self, value: Input<'_>) -> Result<()> {
        let (table, shape) = (&self.table, &self.entries.shape);
        let values = match value {
            Input::Tensor(values)
                if values.dtype == table.dtype && values.resource.id != table.resource.id =>
            {
                values.clone()
            }
            Input::Tensor(values) => values.cast(table.dtype)?,
            Input::Scalar(value) => Tensor::full(
                &table.queue,
                table.dtype,
                &[],
                value.truncated_for(table.dtype),
            )?,
        };
        self.submit(
            &values.with_rank_at_most(shape.len()).broadcast_to(shape)?,
            true,
        )
    }
}

impl Tensor {
    /// Waits for its only element, an integer.
    pub(super) fn whole_number(&self) -> Result<i128> {
        self.item()?
            .whole()
            .ok_or_else(|| type_error!("{} is not an integer type", self.dtype))
    }

    /// Adds a check on the host of its only element, an `I32`. Readers of that fail with the check.
    pub(super) fn fail_if_negative(&self) -> Result<()> {
        let check = |command: &Command, _| {
            let mut bytes = [0; 4];
            command.buffers[0].memory.read_into(0, &mut bytes)?;
            ensure!(
                i32::from_ne_bytes(bytes) >= 0,
                OutOfRange,
                "an index in a graph is outside its axis"
            );
            Ok(())
        };
        let mut access = self.operand(true).access;
        access.keep = true;
        let submitted = self.submit(|group| {
            group.draft.required.push(access);
            group.set(CommandKind::HostTask, Action::Host(Arc::new(check)))
        });
        submitted.map(drop)
    }

    /// The lookup of `indices` along `axis`, which otherwise broadcast against the tensor.
    pub(super) fn along_axis(
        &self,
        indices: &Self,
        axis: usize,
        are_trusted: bool,
    ) -> Result<Lookup> {
        let picks = Picks::along(self, self.layout.check_axis(axis)?, indices, are_trusted);
        ensure!(
            indices.shape().len() == self.shape().len(),
            Invalid,
            "indices of the shape {:?} lack the number of axes of {:?}",
            indices.shape(),
            self.shape()
        );
        let mut others = self.layout.clone();
        others.shape[axis] = 1;
        let shape = broadcast_shape([&others.shape, indices.shape()]);
        let shape = shape
            .map_err(|cause| error!(OutOfRange, "the indices do not suit the array: {cause}"))?;
        let mut entries = others.broadcast_to(&shape, self.dtype)?;
        entries.strides[axis] = 0;
        Lookup::new(self, entries, &[picks], 0)
    }

    /// The elements of a contiguous vector at `positions`, which are `I32` and in range or negative.
    pub(super) fn at_positions(&self, positions: &Self) -> Result<Lookup> {
        let entries = Layout {
            offset: self.offset(),
            shape: positions.shape().into(),
            strides: SmallVec::from_elem(0, positions.shape().len()),
        };
        Lookup::at(self, entries, positions)
    }

    /// For each element of `indices`, the element at that index along `axis`. The other axes broadcast.
    /// Indices are checked as by [`Tensor::index`].
    pub fn take_along_axis(&self, indices: &Self, axis: usize) -> Result<Self> {
        self.along_axis(indices, axis, false)?.gather()
    }

    /// Sets the elements that [`Tensor::take_along_axis`] reads.
    pub fn put_along_axis<'a>(
        &self,
        indices: &Self,
        axis: usize,
        value: impl Into<Input<'a>>,
    ) -> Result<()> {
        self.along_axis(indices, axis, false)?.scatter(value.into())
    }
}
