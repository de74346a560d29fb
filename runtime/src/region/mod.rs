//! Sets of bytes, and maps from bytes to values.

pub(crate) mod footprint;
mod map;
mod range_map;

pub(crate) use footprint::{Footprint, Step};
pub(crate) use map::RegionMap;
