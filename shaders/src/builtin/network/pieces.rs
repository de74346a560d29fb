//! Cuts the operands of a layer into pieces that fit a binding each.

use smallvec::SmallVec;

use super::Network;
use crate::builtin::copy::copy;
use crate::builtin::nest::fits;
use crate::builtin::overlap::scratch_like;
use crate::{DType, PlanError, Planner, View};

#[derive(Clone, Debug)]
pub(super) struct Operand {
    pub view: View,
    pub dtype: DType,
    pub is_written: bool,
}

/// Some or all of the work of a layer.
#[derive(Clone, Debug)]
pub(super) struct Piece {
    pub operands: Vec<Option<Operand>>,
    /// Each cut that took something off the start of an axis: its letter, and how much.
    cuts: SmallVec<[(u8, u64); 2]>,
}

/// What may be cut. Each operand has a letter for each of its leading axes: those with one letter
/// are cut together, and those with `.` never.
#[derive(Clone, Copy)]
pub(super) struct Axes {
    pub layer: &'static str,
    pub letters: &'static [&'static str],
}

type Visitor<'a> = dyn FnMut(&mut Planner<'_>, Piece) -> Result<(), PlanError> + 'a;

impl Piece {
    pub fn whole(operation: &Network<View>) -> Self {
        let operands = operation.operands.iter().enumerate();
        Self::of(operands.map(|(number, operand)| {
            operand.as_ref().map(|(view, dtype)| Operand {
                view: view.clone(),
                dtype: *dtype,
                is_written: number < operation.outputs,
            })
        }))
    }

    pub fn of(operands: impl IntoIterator<Item = Option<Operand>>) -> Self {
        Self {
            operands: operands.into_iter().collect(),
            cuts: SmallVec::new(),
        }
    }

    pub fn operand(&self, number: usize) -> &Operand {
        let operand = self.operands[number].as_ref();
        operand.expect("the layer always has this operand")
    }

    pub fn view(&self, operand: usize) -> &View {
        &self.operand(operand).view
    }

    pub fn dtype(&self, operand: usize) -> DType {
        self.operand(operand).dtype
    }

    /// The index in the whole layer at which the axis with `letter` starts.
    pub fn start(&self, letter: u8) -> u64 {
        let cuts = self.cuts.iter().filter(|cut| cut.0 == letter);
        cuts.map(|cut| cut.1).sum()
    }

    /// Visits pieces that fit and cover this one, in ascending order along every axis.
    pub fn split(
        mut self,
        planner: &mut Planner<'_>,
        axes: Axes,
        visit: &mut Visitor<'_>,
    ) -> Result<(), PlanError> {
        // Broadcast operands count in full, so that any operand can be packed.
        let limit = planner.target.max_binding_bytes;
        let packed_bytes = |view: &View| view.count() * u64::from(view.width);
        let is_too_large = |operand: &Option<Operand>| {
            operand.as_ref().is_some_and(|Operand { view, .. }| {
                packed_bytes(view) > limit || !fits(planner, view.memory, view.bounds())
            })
        };
        let Some(number) = self.operands.iter().position(is_too_large) else {
            return visit(planner, self);
        };
        let Operand {
            view, is_written, ..
        } = self.operand(number).clone();
        let letter = |axis: usize| {
            let letter = axes.letters[number].as_bytes().get(axis).copied();
            letter.filter(|&letter| letter != b'.')
        };
        let reach = |&axis: &usize| (view.shape[axis] - 1) * view.strides[axis].unsigned_abs();
        let moving = (0..view.shape.len()).filter(|&axis| view.shape[axis] > 1);
        let bytes = packed_bytes(&view);
        let axis = if bytes > limit {
            moving
                .filter(|&axis| letter(axis).is_some())
                .max_by_key(reach)
        } else {
            moving.max_by_key(reach)
        };
        if let Some((axis, letter)) = axis.and_then(|axis| Some((axis, letter(axis)?))) {
            let len = view.shape[axis];
            for (start, end) in [(0, len / 2), (len / 2, len)] {
                (self.slice(axes, letter, start, end)).split(planner, axes, visit)?;
            }
            return Ok(());
        }
        if bytes > limit {
            return Err(PlanError::Limit(format!(
                "{} needs {bytes} bytes of the shape {:?} in one binding, but the device's binding \
                 limit is {limit} bytes; work on smaller parts",
                axes.layer, view.shape,
            )));
        }
        // Its elements lie too far apart, or on both sides of a seam between allocations.
        let staged = scratch_like(planner, &view, view.width);
        copy(planner, &staged, &view)?;
        self.replace(number, staged.clone());
        self.split(planner, axes, visit)?;
        match is_written {
            true => copy(planner, &view, &staged),
            false => Ok(()),
        }
    }

    /// Puts `view` in the place of an operand that is present.
    pub fn replace(&mut self, operand: usize, view: View) {
        if let Some(operand) = &mut self.operands[operand] {
            operand.view = view;
        }
    }

    fn slice(&self, axes: Axes, letter: u8, start: u64, end: u64) -> Self {
        let mut piece = self.clone();
        piece.cuts.extend((start > 0).then_some((letter, start)));
        for (operand, letters) in piece.operands.iter_mut().zip(axes.letters) {
            let axis = letters.bytes().position(|other| other == letter);
            if let Some((Operand { view, .. }, axis)) = operand.as_mut().zip(axis) {
                let skipped = start as i64 * view.strides[axis] * i64::from(view.width);
                view.offset = view.offset.wrapping_add_signed(skipped);
                view.shape[axis] = end - start;
            }
        }
        piece
    }
}
