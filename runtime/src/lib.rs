//! SYCL's programming model on every GPU, with tuned tensor kernels.
