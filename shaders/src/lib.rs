//! The tuned WGSL kernels of wycl and the planners that choose among them.
//!
//! A planner turns one operation on [`View`]s into a [`Plan`]: dispatches and scratch memory that
//! fit a [`Target`]. Nothing here needs a device. This crate is a part of `wycl` and makes no
//! promise of stability of its own.

mod builtin;
mod dtype;
mod expression;
mod plan;
pub mod scalar;
mod target;
mod view;

pub use builtin::{
    Builtin, Indexed, Reduce, ScanOp, ScanSpec, Sort, copy, elementwise, fill, indexed, matmul,
    reduce, scan, sort,
};
pub use dtype::{DType, Kind};
pub use expression::{Elementwise, Expression, Leaf, Node, Step};
pub use plan::{Binding, Dispatch, Memory, Plan, PlanError, Planner, Program, Shader};
pub use scalar::{Binary, Signature, Unary};
pub use target::{Aspect, Aspects, Target, Vendor};
pub use view::{Extent, View};
