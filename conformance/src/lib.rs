//! The behavioural contract of wycl as tests.
