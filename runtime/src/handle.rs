//! Handles that name a shared object.

/// Makes clones of a handle equal, with one hash. Its first field must be an `Arc`.
macro_rules! shared_handle {
    ($handle:ident $(<$element:ident>)?) => {
        impl$(<$element>)? PartialEq for $handle$(<$element>)? {
            fn eq(&self, other: &Self) -> bool {
                std::sync::Arc::ptr_eq(&self.0, &other.0)
            }
        }

        impl$(<$element>)? Eq for $handle$(<$element>)? {}

        impl$(<$element>)? std::hash::Hash for $handle$(<$element>)? {
            fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
                std::sync::Arc::as_ptr(&self.0).hash(state);
            }
        }
    };
}

pub(crate) use shared_handle;
