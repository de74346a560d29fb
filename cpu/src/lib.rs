//! The engine of wycl's built-in CPU device: a WGSL interpreter and native loops.
