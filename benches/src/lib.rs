//! Benchmarks of wycl beside its peers.
