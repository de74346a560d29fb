//! Checks and adapts the WGSL kernels that users give to wycl.
