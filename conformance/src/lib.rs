//! The behavioural contract of wycl as tests, run through the public API on every device found.

mod harness;
mod programs;
mod rules;
mod support;
mod tensor;

pub use harness::main;
