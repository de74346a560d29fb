//! What a caller asks for: a kernel, a grid and arguments.

use std::sync::Arc;

use smallvec::SmallVec;
use wycl_shaders::{DType, View};

use crate::Module;

/// The value of a WGSL `override`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Constant {
    /// Fits `bool`.
    Bool(bool),
    /// Fits any number type that holds it exactly.
    Int(i64),
    /// Fits any number type that holds it exactly.
    Uint(u64),
    /// Fits a float type whose range holds it, rounded to the nearest value.
    Float(f64),
}

/// The host's type for the elements of a buffer, or for a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ElementType {
    /// Its size in bytes.
    pub size: u64,
    /// `T` for `T` and `[T; N]` where `T` is a known number type; `None` for other plain data.
    pub scalar: Option<DType>,
    /// Its name, for messages.
    pub name: &'static str,
}

/// The invocations of a launch, with extents in the order `x`, `y`, `z`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grid {
    /// One invocation.
    Single,
    /// One invocation for each index, in workgroups of whatever size the kernel declares.
    Range([u64; 3]),
    /// Whole workgroups, which may use barriers and workgroup memory.
    NdRange {
        /// The number of invocations.
        global: [u64; 3],
        /// The size of a workgroup.
        local: [u64; 3],
    },
}

/// What one resource variable of a kernel is bound to.
#[derive(Clone, Debug)]
pub enum Argument {
    /// Part of a buffer.
    Buffer {
        /// Its bytes, in row-major order, are the kernel's array. Its width divides `element.size`.
        view: View,
        /// The type of the buffer's elements.
        element: ElementType,
        /// Whether the kernel may write it.
        writable: bool,
    },
    /// A value, captured at submit.
    Value {
        /// Its bytes.
        bytes: SmallVec<[u8; 16]>,
        /// Its type.
        element: ElementType,
    },
}

/// The operator of a [`Reduction`].
#[derive(Clone, Debug)]
pub enum Combiner {
    /// Addition; integers wrap.
    Sum,
    /// Multiplication; integers wrap.
    Product,
    /// The smaller.
    Min,
    /// The larger.
    Max,
    /// Bitwise and.
    And,
    /// Bitwise or.
    Or,
    /// Bitwise exclusive or.
    Xor,
    /// An associative and commutative `fn(a: T, b: T) -> T` of the kernel's module.
    Function {
        /// The name of the function.
        name: String,
        /// The bytes of the `T` that leaves the other operand unchanged.
        identity: SmallVec<[u8; 16]>,
    },
}

/// A value that all invocations of a launch contribute to.
#[derive(Clone, Debug)]
pub struct Reduction {
    /// The name of the `var<private>` that each invocation accumulates into.
    pub variable: String,
    /// The operator.
    pub combiner: Combiner,
    /// The one element that receives the result.
    pub result: View,
    /// The type of that element.
    pub element: ElementType,
    /// Whether to ignore the old value of the result instead of folding it in.
    pub initialize_to_identity: bool,
}

/// An entry point with values for its overrides.
#[derive(Clone, Debug)]
pub struct Specialized {
    /// The module.
    pub module: Arc<Module>,
    /// The position of the entry point in [`Module::kernel_names`].
    pub entry: usize,
    /// Overrides by name, or by `@id` in decimal. Of two values for one override the later counts.
    pub constants: Vec<(String, Constant)>,
    /// The user's promise that invocation `i` touches only element `i` of each array that is as
    /// long as the range.
    pub elementwise: bool,
}

/// One launch of a kernel.
#[derive(Clone, Debug)]
pub struct Launch {
    /// The kernel.
    pub kernel: Arc<Specialized>,
    /// Its invocations.
    pub grid: Grid,
    /// One for each resource variable, in order of group and binding.
    pub arguments: SmallVec<[Argument; 2]>,
    /// Its reductions.
    pub reductions: Vec<Reduction>,
}
