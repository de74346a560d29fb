//! What the planner and the templates know of a user's snippets.

use crate::DType;

/// What is made of the snippets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pattern {
    /// `wycl_output` for each index.
    Elementwise,
    /// `wycl_finish` of all the inputs combined.
    Reduction,
    /// `wycl_output` of each prefix of the inputs.
    Scan,
}

/// How the elements of an array are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// One or two bytes, which snippets see as `u32`, `i32` or `f32`.
    Narrow(DType),
    /// Four bytes, as a `u32`. The array may end inside one.
    PackedBytes,
    /// A scalar, or a vector of eight bytes or more.
    Numeric,
    /// A struct, an array, a matrix or a shorter vector.
    Composite,
    /// A type that holds an atomic.
    Atomic,
}

/// What the snippets do with an array.
#[derive(Clone, Debug)]
pub struct ArrayUse {
    /// For messages.
    pub name: String,
    /// Its type is `wycl_Element` with this number.
    pub number: usize,
    /// The form of its elements.
    pub format: Format,
    /// The bytes from one element to the next.
    pub stride: u64,
    /// Whether any snippet other than the output reads it.
    pub is_read_by_input: bool,
    /// Whether the output reads it.
    pub is_read_by_output: bool,
    /// Whether the output may write it.
    pub is_written: bool,
    /// Whether the output for `i` is sure to write all bytes of element `i`.
    pub is_always_written: bool,
    /// Whether the snippets for `i` only read element `i` and assign to the whole of it.
    pub is_own: bool,
}

impl ArrayUse {
    /// Whether a call with `len` indices has no use for the old contents of its `bytes`.
    pub fn is_overwritten(&self, bytes: u64, len: u64) -> bool {
        self.is_always_written
            && !(self.is_read_by_input || self.is_read_by_output)
            && bytes.div_ceil(self.stride) <= len
    }
}

/// A scalar: part of an item, or an argument.
#[derive(Clone, Debug)]
pub struct Member {
    /// The way to it from the item, such as `.low[1]`; or the name of the argument.
    pub path: String,
    /// Its WGSL type.
    pub scalar: &'static str,
}

/// How many words hold the WGSL type `scalar`.
pub fn words_of(scalar: &str) -> u64 {
    1 + u64::from(scalar.ends_with("64"))
}

/// About how many operations each part runs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Weights {
    /// Of the input and the test for the start of a segment.
    pub input: u64,
    /// Of the operator.
    pub combine: u64,
    /// Of the output.
    pub output: u64,
}

/// Checked snippets.
#[derive(Clone, Debug)]
pub struct Outline {
    /// For messages and traces.
    pub name: &'static str,
    /// What is made of them.
    pub pattern: Pattern,
    /// The arrays that they mention.
    pub arrays: Vec<ArrayUse>,
    /// Their other arguments.
    pub values: Vec<Member>,
    /// The scalars of an item.
    pub members: Vec<Member>,
    /// Whether there is a `wycl_starts`.
    pub is_segmented: bool,
    /// Whether the output needs the total.
    pub uses_last_item: bool,
    /// Whether any has a loop.
    pub has_loops: bool,
    /// Their sizes.
    pub weights: Weights,
}

impl Outline {
    /// The words of an item as the kernels hold it.
    pub(super) fn words(&self) -> u64 {
        let members = self.members.iter().map(|member| words_of(member.scalar));
        members.sum::<u64>() + u64::from(self.is_segmented)
    }

    /// Whether an item holds a float, so that results depend on how the operations are grouped.
    pub(super) fn rounds(&self) -> bool {
        (self.members.iter()).any(|member| member.scalar.starts_with('f'))
    }

    /// About how many operations an index takes.
    pub(super) fn weight(&self) -> u64 {
        (self.weights.input + 3 * self.weights.combine + self.weights.output).max(1)
    }

    /// The [`cost`](crate::Dispatch::cost) of an index. A scattered access moves 32 bytes or more.
    pub(super) fn cost_of_index(&self) -> u64 {
        let moved = |array: &ArrayUse| array.stride.max(if array.is_own { 1 } else { 32 });
        let bytes: u64 = self.arrays.iter().map(moved).sum();
        bytes.min(1 << 20) + self.weight().div_ceil(16)
    }
}
