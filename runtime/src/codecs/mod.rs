//! Compression formats, encoded and decoded on the device.

pub mod byte_offset;
