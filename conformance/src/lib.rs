//! The behavioural contract of wycl as tests, run through the public API on every device found.

// The macro of `inventory` names a system that older compilers do not know.
#![allow(unexpected_cfgs)]

mod algorithms;
mod application;
mod array;
mod harness;
mod kernels;
mod network;
mod programs;
mod rules;
mod support;
mod tensor;
mod with_type;

pub use harness::main;
