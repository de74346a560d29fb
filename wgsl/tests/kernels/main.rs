//! Checking, planning and translating kernels. The conformance suite runs them on devices.

mod arguments;
mod launches;
mod limits;
mod parsing;
mod snippets;
mod support;
mod translation;
