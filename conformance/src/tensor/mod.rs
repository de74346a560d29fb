//! Fill, copy, scan and matmul on tensors.
