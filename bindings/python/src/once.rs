//! Values that are made at their first use, in a way that survives a fork.
//!
//! PyO3's `PyOnceLock`, which is behind its `intern!`, stays locked while its maker waits for the GIL.
//! The thread that has the GIL may fork just then, and the child would wait for ever.

use std::sync::OnceLock;

use pyo3::prelude::*;

pub struct Once<T>(OnceLock<T>);

impl<T> Once<T> {
    pub const fn new() -> Self {
        Self(OnceLock::new())
    }

    pub fn get(&self) -> Option<&T> {
        self.0.get()
    }

    /// Several threads may call their `make`, and the first to finish wins.
    pub fn get_or_init(&self, _: Python<'_>, make: impl FnOnce() -> T) -> &T {
        self.get().unwrap_or_else(|| {
            let mut made = Some(make());
            // A loser is dropped outside the lock.
            (self.0).get_or_init(|| made.take().expect("it is called at most once"))
        })
    }

    pub fn get_or_try_init<E>(
        &self,
        py: Python<'_>,
        make: impl FnOnce() -> Result<T, E>,
    ) -> Result<&T, E> {
        match self.get() {
            Some(value) => Ok(value),
            None => make().map(|made| self.get_or_init(py, || made)),
        }
    }
}

/// The interned Python string of a literal.
macro_rules! intern {
    ($py:expr, $text:literal) => {{
        use pyo3::types::PyString;
        static STRING: $crate::once::Once<pyo3::Py<PyString>> = $crate::once::Once::new();
        let py = $py;
        (STRING.get_or_init(py, || PyString::intern(py, $text).unbind())).bind(py)
    }};
}

pub(crate) use intern;
