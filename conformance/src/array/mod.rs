//! The functions of the Array API standard on tensors.

mod dtypes;
mod functions;
mod values;
