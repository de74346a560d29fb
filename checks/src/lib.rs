//! The Rust code of the README and the manual, as documentation tests.
//!
//! They live here because a packaged crate cannot include files from outside its folder.

#[cfg(doctest)]
mod pages {
    #[doc = include_str!("../../README.md")]
    struct Readme;
    #[doc = include_str!("../../docs/algorithms.md")]
    struct Algorithms;
    #[doc = include_str!("../../docs/desktop.md")]
    struct Desktop;
    #[doc = include_str!("../../docs/failures.md")]
    struct Failures;
    #[doc = include_str!("../../docs/graphs.md")]
    struct Graphs;
    #[doc = include_str!("../../docs/kernels.md")]
    struct Kernels;
    #[doc = include_str!("../../docs/level-zero.md")]
    struct LevelZero;
    #[doc = include_str!("../../docs/model.md")]
    struct Model;
    #[doc = include_str!("../../docs/nn.md")]
    struct Nn;
    #[doc = include_str!("../../docs/porting.md")]
    struct Porting;
    #[doc = include_str!("../../docs/tensors.md")]
    struct Tensors;
}
