//! Gathers and scatters.

use minijinja::context;
use smallvec::SmallVec;

use super::{THREADS, walk, whole_window};
use crate::builtin::launch::{Launch, Params};
use crate::builtin::nest::{Nest, count};
use crate::builtin::{Kernel, template};
use crate::{PlanError, Planner, View};

/// Moves elements between `items` and `table`. The entry for an index of `items` lies at `start`,
/// plus that index times `strides`, plus the element of `distances`. The operands do not overlap.
#[derive(Clone, Debug)]
pub struct Indexed<V> {
    /// Whether it writes to the table, rather than to the items.
    pub scatters: bool,
    /// It must fit one binding.
    pub table: V,
    /// A byte position in the buffer of the table.
    pub start: u64,
    /// In elements, for each axis of `items`.
    pub strides: SmallVec<[i64; 4]>,
    /// `I32` elements in the shape of `items`. An item with a negative one is skipped.
    pub distances: V,
    /// Not empty.
    pub items: V,
}

impl<V> Indexed<V> {
    /// Converts the operands, the inputs first.
    pub fn map<U>(&self, mut f: impl FnMut(&V) -> U) -> Indexed<U> {
        let distances = f(&self.distances);
        let (table, items) = if self.scatters {
            let items = f(&self.items);
            (f(&self.table), items)
        } else {
            (f(&self.table), f(&self.items))
        };
        Indexed {
            scatters: self.scatters,
            table,
            start: self.start,
            strides: self.strides.clone(),
            distances,
            items,
        }
    }
}

/// A specialisation of `array/indexed.wgsl`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::builtin) struct Lookup {
    pub scatters: bool,
    width: u8,
    rank: u8,
}

impl Lookup {
    pub fn source(self) -> Result<String, PlanError> {
        let Self {
            scatters,
            width,
            rank,
        } = self;
        template::render(
            "array/indexed.wgsl",
            context! { scatters, width, rank, threads => THREADS },
        )
    }
}

/// Plans `operation`.
pub fn indexed(planner: &mut Planner<'_>, operation: &Indexed<View>) -> Result<(), PlanError> {
    let Indexed {
        scatters,
        ref table,
        ref items,
        ..
    } = *operation;
    let whole = whole_window(planner, "indexing by an array", table, scatters)?.binding;
    let in_table = |position: u64| ((position - whole.offset) / u64::from(table.width)) as u32;
    let entries = View {
        offset: operation.start,
        shape: items.shape.clone(),
        strides: operation.strides.clone(),
        ..*table
    };
    Nest::elementwise([items, &entries, &operation.distances]).split(
        planner,
        &mut |planner, piece| {
            let (items, distances) = (
                piece.window(planner, 0, !scatters),
                piece.window(planner, 2, false),
            );
            let slots = count(&piece.axes);
            let rank = walk::rank(piece.axes.len(), slots);
            let mut params = Params::new(&[slots as u32, in_table(table.bounds().end)]);
            let origins = [
                items.origin,
                in_table(piece.places[1].offset),
                distances.origin,
            ];
            params.walk(&origins, &piece.axes, rank);
            Launch {
                kernel: Kernel::Lookup(Lookup {
                    scatters,
                    width: table.width as u8,
                    rank,
                }),
                bindings: &match scatters {
                    true => [whole, items.binding, distances.binding],
                    false => [items.binding, whole, distances.binding],
                },
                params,
                groups: slots.div_ceil(THREADS),
                // Each access may take a sector of its own.
                cost: slots * 48,
            }
            .plan(planner)
        },
    )
}
