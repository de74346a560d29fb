//! The tuned WGSL kernels of wycl and the planners that choose among them.
//!
//! A planner turns one operation on [`View`]s into a [`Plan`]: dispatches and scratch memory that
//! fit a [`Target`]. Nothing here needs a device. This crate is a part of `wycl` and makes no
//! promise of stability of its own.

mod aliases;
mod builtin;
mod dtype;
mod expression;
mod plan;
pub mod scalar;
mod target;
#[cfg(any(test, feature = "translation"))]
pub mod translation;
mod view;

pub use aliases::merge_aliases;
pub use builtin::snippets;
pub use builtin::{
    Builtin, Choice, Indexed, Knob, Reduce, ScanOp, ScanSpec, Sort, Tuned, copy, each, elementwise,
    fill, fused, indexed, matmul, network, reduce, scan, sort,
};
pub use dtype::{DType, Kind};
pub use expression::{Elementwise, Expression, Leaf, Node, Step};
pub use plan::{Binding, Dispatch, Memory, Plan, PlanError, Planner, Program, Shader};
pub use scalar::{Binary, Function, Signature, Unary};
pub use target::{Aspect, Aspects, Target, Vendor};
pub use view::{Extent, View};
