//! The messages between a forked child and its server.
//!
//! Each is a length and then postcard's encoding. An object has the number of the request that made it.

use std::io::{self, Read};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use wycl_shaders::Extent;

use crate::backend::Profile;
use crate::backend::card::Listing;
use crate::backend::driver::Code;
use crate::error::{Error, ErrorCode, Result, error};
use crate::region::Footprint;

/// What a server says first. A package that was upgraded under a running program differs.
pub(super) const GREETING: &str = concat!("wycl server ", env!("CARGO_PKG_VERSION"), "\n");

/// Shared memory has one area of this size for uploads, and behind it one for downloads.
pub(super) const AREA: u64 = 16 << 20;

#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    List(#[serde(with = "crate::backend::profile::BackendName")] crate::backend::BackendKind),
    Open(Box<(Listing, Profile)>, u64),
    Activity,
    Compile(Box<Code>),
    /// Packs the bytes into the download area.
    Read(u64, Vec<Footprint>),
    Ordered(Order),
}

/// What the stream does.
#[derive(Serialize, Deserialize)]
pub(super) enum Order {
    Allocate(Extent),
    /// The allocation, a position in it, and the number of bytes in the upload area.
    Upload(u64, u64, u64),
    /// It has no reply, and its failure ends the server.
    Dispatch {
        pipeline: u64,
        bindings: SmallVec<[(u64, u64, u64); 4]>,
        params: SmallVec<[u32; 16]>,
        groups: [u32; 3],
        cost: u64,
    },
    /// It has no reply.
    Release(u64),
    Stamp,
    /// The reply, with the stamps, comes when the batch has ended.
    Flush,
    Start,
    Drain,
    Trim(u64),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Reply {
    pub request: u64,
    /// The encoded value.
    pub outcome: Result<Vec<u8>, Refusal>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Refusal {
    code: u8,
    message: String,
    /// The device can do nothing more.
    pub is_fatal: bool,
}

const CODES: [ErrorCode; 4] = [
    ErrorCode::Runtime,
    ErrorCode::MemoryAllocation,
    ErrorCode::NoDevice,
    ErrorCode::DeviceLost,
];

impl Refusal {
    pub fn new(error: &Error, is_fatal: bool) -> Self {
        let code = CODES.iter().position(|&code| code == error.code());
        Self {
            code: code.unwrap_or(0) as u8,
            message: error.to_string(),
            is_fatal,
        }
    }

    pub fn into_error(self) -> Error {
        Error::new(CODES[usize::from(self.code) % CODES.len()], self.message)
    }
}

fn garbled(cause: postcard::Error) -> Error {
    error!(
        Runtime,
        "a message to or from the GPU server is garbled: {cause}"
    )
}

pub(super) fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_stdvec(value).map_err(garbled)
}

pub(super) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(garbled)
}

pub(super) fn append_frame(out: &mut Vec<u8>, message: &[u8]) {
    out.extend((message.len() as u32).to_le_bytes());
    out.extend(message);
}

pub(super) fn read_frame(from: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut len = [0; 4];
    from.read_exact(&mut len)?;
    let mut message = vec![0; u32::from_le_bytes(len) as usize];
    from.read_exact(&mut message).map(|()| message)
}
