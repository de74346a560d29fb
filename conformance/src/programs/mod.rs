//! Random programs, compared with running their commands one by one.
