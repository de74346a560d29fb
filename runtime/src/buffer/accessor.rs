//! Accessors: declarations that a range of a buffer is read or written.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use wycl_shaders::{Memory, View};

use self::mode::Mode;
use crate::dims::Dims;
use crate::element::Element;
use crate::engine::Resource;
use crate::error::{Result, ensure};
use crate::region::{Footprint, Step};

/// What an accessor may do.
pub mod mode {
    mod sealed {
        pub trait Sealed: Send + Sync + 'static {
            #[doc(hidden)]
            const READS: bool;
            #[doc(hidden)]
            const WRITES: bool;
        }
    }

    /// [`Read`], [`Write`] or [`ReadWrite`].
    pub trait Mode: sealed::Sealed {}

    /// [`Write`] or [`ReadWrite`].
    pub trait Writable: Mode {}

    macro_rules! modes {
        ($($(#[$doc:meta])* $mode:ident: $reads:literal, $writes:literal;)*) => {$(
            $(#[$doc])*
            #[derive(Clone, Copy, Debug)]
            pub enum $mode {}

            impl Mode for $mode {}

            impl sealed::Sealed for $mode {
                const READS: bool = $reads;
                const WRITES: bool = $writes;
            }
        )*};
    }

    modes! {
        /// Reads only. Readers do not wait for each other.
        Read: true, false;
        /// Writes. Elements that are left alone keep their values.
        Write: false, true;
        /// Reads and writes.
        ReadWrite: true, true;
    }

    impl Writable for Write {}
    impl Writable for ReadWrite {}
}

/// An accessor without its types.
#[derive(Clone)]
pub(crate) struct RawAccess {
    pub resource: Arc<Resource>,
    pub footprint: Footprint,
    pub writes: bool,
    /// Whether the old contents are needed. An access that neither needs nor writes its bytes
    /// reserves them: it is ordered as a writer, and moves nothing.
    pub keep: bool,
}

/// An access, with the elements in it that an operation works on.
#[derive(Clone)]
pub(crate) struct Operand {
    pub access: RawAccess,
    /// Its `memory` is set when the command numbers its buffers.
    pub view: View,
}

impl Operand {
    /// The elements of `view`, to be read or else to be overwritten.
    #[inline]
    pub fn of_view(resource: Arc<Resource>, view: View, overwritten: bool) -> Self {
        // A view with more runs than this declares its bounding range, which is cheaper to track.
        const MAX_TRACKED_RUNS: u64 = 4096;
        let exact =
            Footprint::of_view(&view).filter(|footprint| footprint.run_count() <= MAX_TRACKED_RUNS);
        let access = RawAccess {
            resource,
            footprint: exact.unwrap_or_else(|| Footprint::range(view.bounds())),
            writes: overwritten,
            keep: !overwritten || exact.is_none(),
        };
        Self { access, view }
    }

    /// The same elements of `access`, which is its own access moved.
    pub fn moved_to(&self, access: RawAccess) -> Self {
        let offset = self.view.offset + access.footprint.start - self.access.footprint.start;
        Self {
            access,
            view: View {
                offset,
                ..self.view.clone()
            },
        }
    }
}

impl RawAccess {
    /// The footprint as elements of `width` bytes.
    pub fn into_operand(self, width: u64) -> Operand {
        let view = self.footprint.view(Memory::Operand(0), width);
        Operand { access: self, view }
    }
}

/// A range of a buffer and a [`mode`] of using it. It does nothing until a command takes it, or
/// [`Accessor::host`] does.
///
/// Whoever takes it sees the range as an array of its own, indexed from zero in row-major order.
///
/// ```
/// let matrix = wycl::Buffer::with_data([2, 3], &[1, 2, 3, 4, 5, 6])?;
/// let last_column = matrix.read().range([0, 2], [2, 1])?;
/// assert_eq!(*last_column.host()?, [3, 6]);
/// # Ok::<(), wycl::Error>(())
/// ```
#[must_use]
pub struct Accessor<T, M> {
    resource: Arc<Resource>,
    start: u64,
    dims: Dims,
    /// The bytes between rows, and between planes.
    pitches: [u64; 2],
    no_init: bool,
    types: PhantomData<fn() -> (T, M)>,
}

impl<T, M> Clone for Accessor<T, M> {
    fn clone(&self) -> Self {
        Self {
            resource: self.resource.clone(),
            ..*self
        }
    }
}

impl<T: Element, M: Mode> Accessor<T, M> {
    pub(super) fn new(resource: Arc<Resource>, start: u64, dims: Dims) -> Self {
        let [x, y, _] = dims.fastest_first(1);
        let row = x * size_of::<T>() as u64;
        Self {
            resource,
            start,
            dims,
            pitches: [row, row * y],
            no_init: false,
            types: PhantomData,
        }
    }

    /// Narrows it to `extent` elements from `offset` along each dimension.
    pub fn range(mut self, offset: impl Into<Dims>, extent: impl Into<Dims>) -> Result<Self> {
        let (offset, extent) = (offset.into(), extent.into());
        self.dims.check_holds(offset, extent)?;
        // An empty range may start past the end, where no pointer should go.
        if !extent.contains(&0) {
            let [x, y, z] = offset.fastest_first(0);
            self.start += x * size_of::<T>() as u64 + y * self.pitches[0] + z * self.pitches[1];
        }
        self.dims = extent;
        Ok(self)
    }

    /// Declares that the old contents of the range are not needed, so they are not brought in.
    /// Elements that are then not written have unspecified values. `Invalid` for a reader.
    pub fn no_init(mut self) -> Result<Self> {
        ensure!(
            M::WRITES,
            Invalid,
            "no_init discards the contents, so it cannot go with a read accessor"
        );
        self.no_init = true;
        Ok(self)
    }

    /// The size of the range along each dimension.
    pub fn dims(&self) -> Dims {
        self.dims
    }

    /// The number of elements in the range.
    pub fn len(&self) -> usize {
        self.dims.iter().product()
    }

    /// Whether the range has no elements.
    pub fn is_empty(&self) -> bool {
        self.dims.contains(&0)
    }

    pub(super) fn into_reader(self) -> Accessor<T, mode::Read> {
        Accessor {
            resource: self.resource,
            start: self.start,
            dims: self.dims,
            pitches: self.pitches,
            no_init: false,
            types: PhantomData,
        }
    }

    pub(crate) fn raw(self) -> RawAccess {
        let [x, y, z] = self.dims.fastest_first(1);
        let steps = [
            Step {
                pitch: self.pitches[0],
                count: y,
            },
            Step {
                pitch: self.pitches[1],
                count: z,
            },
        ];
        let footprint = match self.is_empty() {
            true => Some(Footprint::range(self.start..self.start)),
            false => Footprint::nested(self.start, x * size_of::<T>() as u64, steps),
        };
        RawAccess {
            resource: self.resource,
            footprint: footprint.expect("a box within a buffer has two pitches at most"),
            writes: M::WRITES,
            keep: !self.no_init,
        }
    }
}

impl<T, M> fmt::Debug for Accessor<T, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Accessor(buffer {}, {:?} from byte {})",
            self.resource.id, self.dims, self.start
        )
    }
}
