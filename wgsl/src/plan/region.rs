//! Finding the binding through which a kernel can reach some bytes as an array.

use wycl_shaders::{Binding, Memory, Planner};

use super::runs::Runs;
use crate::parameter::Parameter;

/// A binding, and the index in it of a region's first element.
#[derive(Clone, Copy, Debug)]
pub(super) struct Window {
    pub binding: Binding,
    pub offset: u32,
}

/// Bytes that one binding is to hold.
#[derive(Clone, Debug)]
pub(super) struct Region<'a> {
    pub parameter: &'a Parameter,
    pub runs: Runs,
    /// The number of elements.
    pub count: u64,
    /// If this is a piece of an argument: its first element, and the number in the argument.
    pub piece: Option<(u64, u64)>,
    /// None if the bytes cannot be bound where they are.
    pub window: Option<Window>,
}

impl<'a> Region<'a> {
    #[inline]
    pub fn new(planner: &Planner<'_>, parameter: &'a Parameter, runs: Runs, count: u64) -> Self {
        let mut region = Self {
            parameter,
            runs,
            count,
            piece: None,
            window: None,
        };
        region.locate(planner);
        region
    }

    /// `count` elements from `first` of a contiguous region. The first piece keeps the header.
    pub fn piece(&self, planner: &Planner<'_>, first: u64, count: u64) -> Self {
        let Parameter { header, stride, .. } = *self.parameter;
        let start = self.start_of_piece(first);
        let end = self.runs.offset + self.runs.run.min(header + (first + count) * stride);
        let mut piece = Self {
            runs: Runs::contiguous(self.runs.memory, start, end - start),
            count,
            piece: Some((first, self.count)),
            ..*self
        };
        piece.locate(planner);
        piece
    }

    fn start_of_piece(&self, first: u64) -> u64 {
        self.runs.offset + self.parameter.header + first * self.parameter.stride
            - self.header_at(first)
    }

    fn header_at(&self, first: u64) -> u64 {
        if first == 0 { self.parameter.header } else { 0 }
    }

    fn header(&self) -> u64 {
        self.header_at(self.piece.map_or(0, |(first, _)| first))
    }

    /// The bytes that a binding needs to hold the elements packed.
    pub fn packed_size(&self) -> u64 {
        let bytes = self.header() + self.count * self.parameter.stride;
        bytes.max(self.parameter.min_binding)
    }

    /// The most elements that a piece from `first` should have: those that can be bound in place,
    /// or if there are none, those that a binding of scratch memory holds.
    pub fn reach(&self, planner: &Planner<'_>, first: u64) -> u64 {
        let (position, header) = (self.start_of_piece(first), self.header_at(first));
        let limit = planner.target.max_binding_bytes;
        let elements = |bytes: u64| bytes.saturating_sub(header) / self.parameter.stride;
        let allocation = planner.extent(self.runs.memory).allocation_at(position);
        let in_place = binding_start(planner, position, header, self.parameter.stride)
            .filter(|&start| start >= allocation.start)
            .map_or(0, |start| {
                elements((start + limit).min(allocation.end).saturating_sub(position))
            });
        if in_place > 0 {
            in_place
        } else {
            elements(limit)
        }
        .min(self.count - first)
    }

    /// Sets `window` for where the bytes are now.
    #[inline]
    pub fn locate(&mut self, planner: &Planner<'_>) {
        self.window = self.find_window(planner);
    }

    #[inline]
    fn find_window(&self, planner: &Planner<'_>) -> Option<Window> {
        let Self {
            parameter, runs, ..
        } = self;
        let (header, stride) = (self.header(), parameter.stride);
        let bounds = if runs.axes.is_empty() {
            if self.would_write_neighbours(planner)
                || runs.run == 0 && matches!(runs.memory, Memory::Operand(_))
            {
                return None;
            }
            runs.offset..runs.offset + self.packed_size()
        } else {
            let whole_elements = runs.axes.iter().all(|axis| axis.pitch % stride as i64 == 0);
            if header > 0 || !whole_elements || runs.run % stride != 0 {
                return None;
            }
            let bounds = runs.bounds();
            bounds.start..bounds.end.max(bounds.start + parameter.min_binding)
        };
        let start = binding_start(planner, bounds.start, header, stride)?;
        let size = (bounds.end - start).next_multiple_of(4);
        let allocation = planner.extent(runs.memory).allocation_at(bounds.start);
        let fits = start >= allocation.start && start + size <= allocation.end;
        (fits && size <= planner.target.max_binding_bytes).then(|| Window {
            binding: Binding {
                memory: runs.memory,
                offset: start,
                size,
                writable: parameter.writable,
            },
            // A binding cannot be empty, so an empty array starts after the binding's one element.
            offset: match runs.run {
                0 => 1,
                _ => (runs.offset - start) as u32 / stride as u32,
            },
        })
    }

    /// `window`, grown to as much of the [shared binding](Planner::shared_binding) as starts a whole
    /// number of elements earlier. A header has to stay at the start.
    #[inline]
    pub fn shared(&self, planner: &Planner<'_>, window: Window) -> Window {
        let mut binding = planner.shared_binding(window.binding);
        let mut gained = (window.binding.offset - binding.offset) as u32;
        let stride = self.parameter.stride as u32;
        if gained > 0 && self.header() > 0 {
            return window;
        }
        if !gained.is_multiple_of(stride) {
            let alignment = planner.target.binding_alignment;
            let period =
                u64::from(stride >> stride.trailing_zeros().min(alignment.ilog2())) * alignment;
            let skipped = u64::from(gained) % period;
            binding.offset += skipped;
            binding.size -= skipped;
            gained -= skipped as u32;
        }
        Window {
            binding,
            offset: window.offset + gained / stride,
        }
    }

    /// Whether the last element is a word that reaches past the region, into bytes that matter.
    fn would_write_neighbours(&self, planner: &Planner<'_>) -> bool {
        let Self {
            parameter, runs, ..
        } = self;
        let padding = parameter.stride - parameter.layout.size;
        parameter.written
            && runs.run + padding < self.header() + self.count * parameter.stride
            && matches!(runs.memory, Memory::Operand(_))
            && runs.offset + runs.run < planner.extent(runs.memory).len
    }
}

/// The last aligned position that is a whole number of elements before `position`.
#[inline]
fn binding_start(planner: &Planner<'_>, position: u64, header: u64, stride: u64) -> Option<u64> {
    let alignment = planner.target.binding_alignment;
    let slack = position & (alignment - 1);
    if slack == 0 {
        Some(position)
    } else if header > 0 {
        None
    } else if stride.is_power_of_two() {
        (slack & (stride - 1) == 0).then_some(position - slack)
    } else {
        let mut starts =
            (1..alignment).map_while(|elements| position.checked_sub(elements * stride));
        starts.find(|start| start & (alignment - 1) == 0)
    }
}
