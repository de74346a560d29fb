//! Indexing by NumPy's rules.

use smallvec::SmallVec;
use wycl_shaders::DType;

use super::Tensor;
use super::formula::{Formula, Input, Terms, broadcast_shape};
use super::layout::{Layout, check_shape};
use super::lookup::{Lookup, Picks};
use crate::error::{Result, ensure, error};

/// One entry of an index. Negative positions count from the end.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Index {
    /// One position; the result lacks the axis.
    At(isize),
    /// A start, a stop and a step, as in Python: the ends are clipped to the axis.
    Slice(Option<isize>, Option<isize>, isize),
    /// A new axis of length one.
    NewAxis,
    /// All the axes that no other entry takes.
    Ellipsis,
    /// Positions along one axis, or a `Bool` mask over as many axes as it has.
    Tensor(Tensor),
}

impl Index {
    /// A whole axis.
    pub const ALL: Self = Self::Slice(None, None, 1);

    fn axes_taken(&self) -> usize {
        match self {
            Self::NewAxis | Self::Ellipsis => 0,
            Self::Tensor(mask) if mask.dtype == DType::Bool => mask.shape().len(),
            _ => 1,
        }
    }
}

/// The first position and the number of positions of a slice of an axis.
fn resolve(start: Option<isize>, stop: Option<isize>, step: isize, len: isize) -> (isize, usize) {
    let (low, high) = if step > 0 { (0, len) } else { (-1, len - 1) };
    let place = |at: isize| if at < 0 { at + len } else { at }.clamp(low, high);
    let (from, to) = if step > 0 { (low, high) } else { (high, low) };
    let (first, end) = (start.map_or(from, place), stop.map_or(to, place));
    let distance = ((end - first) * step.signum()).max(0).unsigned_abs();
    (first, distance.div_ceil(step.unsigned_abs()))
}

enum Selection {
    View(Tensor),
    Lookup(Box<Lookup>),
}

/// An index as it is applied, entry by entry.
struct Cursor<'a> {
    x: &'a Tensor,
    axis: usize,
    kept: Layout,
    picks: Vec<Picks>,
}

impl Cursor<'_> {
    /// The length and the stride of the next axis.
    fn next_axis(&mut self) -> (usize, isize) {
        self.axis += 1;
        (
            self.x.shape()[self.axis - 1],
            self.x.strides()[self.axis - 1],
        )
    }

    fn skip(&mut self, count: isize, stride: isize) {
        if !self.x.is_empty() {
            self.kept.offset = self.kept.offset.wrapping_add_signed(count * stride);
        }
    }

    fn keep(&mut self, (len, stride): (usize, isize)) {
        self.kept.shape.push(len);
        self.kept.strides.push(stride);
    }

    fn apply(&mut self, entry: &Index, spare_axes: usize) -> Result<()> {
        match *entry {
            Index::At(at) => {
                let (len, stride) = self.next_axis();
                let position = if at < 0 { at + len as isize } else { at };
                ensure!(
                    (0..len as isize).contains(&position),
                    OutOfRange,
                    "the index {at} is outside axis {} of the shape {:?}",
                    self.axis - 1,
                    self.x.shape()
                );
                self.skip(position, stride);
            }
            Index::Slice(start, stop, step) => {
                ensure!(step != 0, Invalid, "the step of a slice is zero");
                let (len, stride) = self.next_axis();
                let (first, count) = resolve(start, stop, step, len as isize);
                self.skip(if count > 0 { first } else { 0 }, stride);
                self.keep((
                    count,
                    if count > 1 && !self.x.is_empty() {
                        stride * step
                    } else {
                        stride
                    },
                ));
            }
            Index::NewAxis => self.keep((1, 0)),
            Index::Ellipsis => {
                for _ in 0..spare_axes {
                    let axis = self.next_axis();
                    self.keep(axis);
                }
            }
            Index::Tensor(ref mask) if mask.dtype == DType::Bool => self.apply_mask(mask)?,
            Index::Tensor(ref indices) => {
                self.picks
                    .push(Picks::along(self.x, self.axis, indices, false));
                self.axis += 1;
            }
        }
        Ok(())
    }

    fn apply_mask(&mut self, mask: &Tensor) -> Result<()> {
        check_mask(mask, &self.x.shape()[self.axis..])?;
        let is_single = mask.shape().is_empty();
        let mask = if is_single {
            &mask.insert_axis(0)?
        } else {
            mask
        };
        for indices in mask.nonzero_as(DType::I32)? {
            let (len, stride) = if is_single { (1, 0) } else { self.next_axis() };
            self.picks.push(Picks {
                indices,
                len,
                stride,
                are_trusted: true,
            });
        }
        Ok(())
    }
}

fn check_mask(mask: &Tensor, axes: &[usize]) -> Result<()> {
    let suits = |(&len, &axis)| len == axis || len == 0;
    ensure!(
        mask.shape().len() <= axes.len() && mask.shape().iter().zip(axes).all(suits),
        OutOfRange,
        "a mask of the shape {:?} does not match the axes {axes:?}",
        mask.shape()
    );
    Ok(())
}

impl Tensor {
    fn selection(&self, index: &[Index]) -> Result<Selection> {
        let (rank, taken) = (
            self.shape().len(),
            index.iter().map(Index::axes_taken).sum::<usize>(),
        );
        ensure!(
            taken <= rank,
            OutOfRange,
            "an index takes {taken} axes, but the array has {rank}"
        );
        let ellipses = index
            .iter()
            .filter(|entry| matches!(entry, Index::Ellipsis))
            .count();
        ensure!(
            ellipses <= 1,
            OutOfRange,
            "an index has one ellipsis at most"
        );
        let kept = Layout {
            offset: self.offset(),
            shape: SmallVec::new(),
            strides: SmallVec::new(),
        };
        let mut cursor = Cursor {
            x: self,
            axis: 0,
            kept,
            picks: Vec::new(),
        };
        // The picked axes stand where their entries do, unless other entries lie between those.
        let (mut place, mut previous) = (None, 0);
        let rest = (ellipses == 0).then_some(&Index::Ellipsis);
        for (number, entry) in index.iter().chain(rest).enumerate() {
            if let Index::At(_) | Index::Tensor(_) = entry {
                place = Some(match place {
                    None => cursor.kept.shape.len(),
                    Some(place) if previous + 1 == number => place,
                    Some(_) => 0,
                });
                previous = number;
            }
            cursor.apply(entry, rank - taken)?;
        }
        let Cursor {
            mut kept, picks, ..
        } = cursor;
        let Some(place) = place.filter(|_| !picks.is_empty()) else {
            check_shape(&kept.shape, self.dtype)?;
            return Ok(Selection::View(self.with_layout(kept)));
        };
        let picked = broadcast_shape(picks.iter().map(|picks| picks.indices.shape()))
            .map_err(|cause| error!(OutOfRange, "the indices do not suit each other: {cause}"))?;
        let trailing = kept.shape.len() - place;
        kept.shape.insert_from_slice(place, &picked);
        kept.strides.insert_many(place, picked.iter().map(|_| 0));
        Ok(Selection::Lookup(Box::new(Lookup::new(
            self, kept, &picks, trailing,
        )?)))
    }

    /// The elements that `index` selects: a view, or a copy if it has a tensor.
    ///
    /// With a tensor it waits for that, to count a mask or to give `OutOfRange` for a bad index. In a
    /// recording a mask is `Invalid`, and a bad index fails the replay and the result.
    pub fn index(&self, index: &[Index]) -> Result<Self> {
        match self.selection(index)? {
            Selection::View(view) => Ok(view),
            Selection::Lookup(lookup) => lookup.gather(),
        }
    }

    /// Sets the elements that `index` selects, as [`Tensor::assign`] does. An element that is selected
    /// twice gets one of its values. A lone mask with one value neither waits nor has a size limit.
    pub fn assign_at<'a>(&self, index: &[Index], value: impl Into<Input<'a>>) -> Result<()> {
        self.output()?;
        let value = value.into();
        let is_single = !matches!(value, Input::Tensor(values) if !values.shape().is_empty());
        if let [Index::Tensor(mask)] = index
            && mask.dtype == DType::Bool
            && is_single
        {
            return self.assign_where(mask, value);
        }
        match self.selection(index)? {
            Selection::View(view) => view.assign(value).map(drop),
            Selection::Lookup(lookup) => lookup.scatter(value),
        }
    }

    fn assign_where(&self, mask: &Self, value: Input<'_>) -> Result<()> {
        check_mask(mask, self.shape())?;
        let mut mask = mask.clone();
        while mask.shape().len() < self.shape().len() {
            mask.layout.insert_axis(mask.shape().len());
        }
        let value = match value {
            Input::Scalar(value) => Input::Scalar(value.truncated_for(self.dtype)),
            tensor => tensor,
        };
        let mut formula = Formula::default();
        let (old, is_set) = (formula.tensor(self), formula.tensor(&mask));
        let new = formula.input(value, self.dtype)?;
        formula.select(is_set, new, old);
        if mask.is_empty() {
            Ok(())
        } else {
            formula.write(self).map(drop)
        }
    }
}
