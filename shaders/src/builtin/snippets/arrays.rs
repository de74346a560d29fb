//! Binding the arrays of a call, each as one dense run: in place, or else by way of a copy.

use super::{ArrayUse, Call, Format, Outline, Pattern};
use crate::builtin::copy::copy;
use crate::builtin::nest::{Nest, Place, VECTOR_BYTES, Window};
use crate::builtin::overlap::disjoint;
use crate::{Binding, PlanError, Planner, View};

/// How a kernel reaches an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Access {
    /// Four own elements move at once, and need no test of their own.
    pub in_quads: bool,
    /// Its bytes may be written during the dispatch.
    pub changes: bool,
    /// The input reads a copy.
    pub has_snapshot: bool,
}

struct Bound<'a> {
    array: &'a ArrayUse,
    view: &'a View,
    /// The copy that is bound in its stead.
    staged: Option<View>,
    window: Window,
    snapshot: Option<Binding>,
    changes: bool,
}

pub(super) struct Arrays<'a> {
    bound: Vec<Bound<'a>>,
    len: u64,
    /// Whether the output for an index may change the input for that index.
    pub is_in_place: bool,
}

fn bytes_of(view: &View) -> u64 {
    view.count() * u64::from(view.width)
}

fn touch(a: &View, b: &View, granule: u64) -> bool {
    a.count() > 0 && b.count() > 0 && !disjoint(a, b, granule)
}

/// Two arrays that are both written and may share bytes.
pub fn overlapping_outputs<'a>(outline: &'a Outline, call: &Call<View>) -> Option<[&'a str; 2]> {
    let all = outline.arrays.iter().zip(&call.arrays);
    let written = all.filter(|(array, _)| array.is_written);
    written
        .clone()
        .enumerate()
        .find_map(|(index, (later, view))| {
            let mut earlier = written.clone().take(index);
            let (earlier, _) = earlier.find(|(_, other)| touch(view, other, 1))?;
            Some([earlier.name.as_str(), later.name.as_str()])
        })
}

/// The window of a view that can be bound as it is, with its origin in elements of `array`.
fn window_in_place(planner: &Planner<'_>, array: &ArrayUse, view: &View) -> Option<Window> {
    let dense = View::contiguous(view.memory, view.offset, view.width, &view.shape);
    let is_dense = (0..view.shape.len())
        .all(|axis| view.shape[axis] == 1 || view.strides[axis] == dense.strides[axis]);
    let bytes = bytes_of(view);
    let writes_past_its_end = array.is_written && !bytes.is_multiple_of(array.stride);
    if bytes == 0 || !is_dense || writes_past_its_end || !Nest::elementwise([view]).fits(planner) {
        return None;
    }
    let Window { binding, .. } =
        Window::new(planner, Place::of(view), view.bounds(), array.is_written);
    let lead = view.offset - binding.offset;
    lead.is_multiple_of(array.stride).then_some(Window {
        binding,
        origin: (lead / array.stride) as u32,
    })
}

/// Dense scratch memory like `view`, which gets its elements if it `is_filled`.
fn stage(
    planner: &mut Planner<'_>,
    array: &ArrayUse,
    view: &View,
    is_filled: bool,
) -> Result<(View, Window), PlanError> {
    // A binding holds at least one element.
    let (bytes, limit) = (
        bytes_of(view).max(array.stride),
        planner.target.max_binding_bytes,
    );
    if bytes > limit {
        return Err(PlanError::Limit(format!(
            "the array `{}` needs {bytes} bytes in one binding, but the device's binding limit is \
             {limit} bytes; work on parts of it",
            array.name
        )));
    }
    let staged = View::contiguous(planner.scratch(bytes), 0, view.width, &view.shape);
    if is_filled {
        copy(planner, &staged, view)?;
    }
    let window = Window::new(planner, Place::of(&staged), 0..bytes, array.is_written);
    Ok((staged, window))
}

impl<'a> Arrays<'a> {
    /// Plans the copies that must come before the kernels.
    pub fn bind(
        planner: &mut Planner<'_>,
        outline: &'a Outline,
        call: &'a Call<View>,
    ) -> Result<Self, PlanError> {
        let all = outline.arrays.iter().zip(&call.arrays);
        let all: Vec<_> = all
            .map(|(array, view)| (array, view, window_in_place(planner, array, view)))
            .collect();
        let mut arrays = Self {
            bound: Vec::new(),
            len: call.len,
            is_in_place: false,
        };
        for &(array, view, mut window) in &all {
            let mut changes = array.is_written;
            for &(other, other_view, other_window) in &all {
                let is_clobbered = !array.is_written
                    && other.is_written
                    && other_window.is_some()
                    && touch(view, other_view, VECTOR_BYTES);
                // Each invocation then reads its own words before it writes them.
                let is_in_step = array.is_own
                    && other.is_own
                    && array.stride >= 4
                    && (view.offset, array.stride) == (other_view.offset, other.stride);
                changes |= is_clobbered;
                window = window.filter(|_| !is_clobbered || is_in_step);
            }
            changes &= array.is_written || window.is_some();
            let (staged, window) = match window {
                Some(window) => (None, window),
                None => {
                    let is_filled = !array.is_overwritten(bytes_of(view), call.len);
                    let (staged, window) = stage(planner, array, view, is_filled)?;
                    (Some(staged), window)
                }
            };
            let mut snapshot = None;
            if changes && array.is_read_by_input && outline.pattern == Pattern::Scan {
                if array.is_own || array.format == Format::Atomic {
                    arrays.is_in_place = true;
                } else {
                    snapshot = Some(Binding {
                        writable: false,
                        ..stage(planner, array, view, true)?.1.binding
                    });
                }
            }
            arrays.bound.push(Bound {
                array,
                view,
                staged,
                window,
                snapshot,
                changes,
            });
        }
        Ok(arrays)
    }

    fn has_quads(&self, bound: &Bound<'_>) -> bool {
        let Bound { array, view, .. } = bound;
        array.is_own
            && matches!(array.format, Format::Narrow(_) | Format::Numeric)
            && array.stride <= 4
            && bound.window.origin.is_multiple_of(4)
            && bytes_of(view) / array.stride >= self.len
    }

    /// Whether it pays to give each invocation four indices.
    pub fn suit_quads(&self) -> bool {
        let spares_atomics = |bound: &Bound<'_>| {
            bound.array.is_written && bound.array.stride < 4 && self.has_quads(bound)
        };
        let mut own = self.bound.iter().filter(|bound| bound.array.is_own);
        self.bound.iter().any(spares_atomics)
            || own.clone().count() == self.bound.len() && own.all(|bound| self.has_quads(bound))
    }

    pub fn accesses(&self, lanes: u16) -> Vec<Access> {
        let access = |bound: &Bound<'_>| Access {
            in_quads: lanes == 4 && self.has_quads(bound),
            changes: bound.changes,
            has_snapshot: bound.snapshot.is_some(),
        };
        self.bound.iter().map(access).collect()
    }

    pub fn bindings(&self) -> impl Iterator<Item = Binding> {
        let of = |bound: &Bound<'_>| [Some(bound.window.binding), bound.snapshot];
        self.bound.iter().flat_map(of).flatten()
    }

    /// Their fields in `snippets/params.wgsl`.
    pub fn params(&self) -> impl Iterator<Item = u32> {
        self.bound.iter().flat_map(|bound| {
            let bytes = bytes_of(bound.view);
            let tail = u32::MAX >> (8 * (bytes.wrapping_neg() % 4));
            let fields = [
                bound.window.origin,
                bytes.div_ceil(bound.array.stride) as u32,
            ];
            let is_packed = bound.array.format == Format::PackedBytes;
            fields.into_iter().chain(is_packed.then_some(tail))
        })
    }

    /// Plans the copies that must come after the kernels.
    pub fn write_back(&self, planner: &mut Planner<'_>) -> Result<(), PlanError> {
        for bound in self.bound.iter().filter(|bound| bound.array.is_written) {
            if let Some(staged) = &bound.staged {
                copy(planner, bound.view, staged)?;
            }
        }
        Ok(())
    }
}
