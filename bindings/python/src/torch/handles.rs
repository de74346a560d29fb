//! The addresses that torch sees. One is the number of a storage and a byte position in it.
//!
//! torch frees storages on any thread, with or without the GIL, and a `DataLoader` forks at any
//! moment, so the table has no lock.

use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use super::dlpack::{DlTensor, EXTERNAL, Element, ManagedTensor, Torch};
use crate::tensor::prelude::*;

/// A storage has up to 2^40 bytes.
const POSITION_BITS: u32 = 40;
const PAGE: usize = 1 << 11;
/// The numbers end at 2^23, so that an address is positive as a signed integer too.
const PAGES: usize = 1 << 12;

#[derive(Default)]
struct Slot {
    storage: AtomicPtr<Storage>,
    next_free: AtomicUsize,
}

static TABLE: [OnceLock<Box<[Slot]>>; PAGES] = [const { OnceLock::new() }; PAGES];
/// The top of a stack of free numbers, or zero. Only a holder of the GIL takes from it.
static FREE: AtomicUsize = AtomicUsize::new(0);
/// The numbers from here on have never been used.
static UNUSED: AtomicUsize = AtomicUsize::new(1);

#[repr(C)]
struct Storage {
    managed: ManagedTensor,
    tensor: Tensor,
    /// What `managed` points into: the shape, then the strides.
    axes: smallvec::SmallVec<[i64; 8]>,
}

fn slot(number: usize) -> Option<&'static Slot> {
    Some(&TABLE.get(number / PAGE)?.get()?[number % PAGE])
}

fn take_number(_: Python<'_>) -> Result<(usize, &'static Slot)> {
    let next = |number| {
        slot(number)
            .filter(|_| number != 0)
            .map(|top| top.next_free.load(Relaxed))
    };
    let number =
        (FREE.fetch_update(AcqRel, Acquire, next)).unwrap_or_else(|_| UNUSED.fetch_add(1, Relaxed));
    let page = TABLE.get(number / PAGE).ok_or_else(|| {
        let message = format!("at most {} storages can be alive", PAGE * PAGES - 1);
        Error::Named("MemoryAllocationError", message)
    })?;
    let page = page.get_or_init(|| (0..PAGE).map(|_| Slot::default()).collect());
    Ok((number, &page[number % PAGE]))
}

unsafe extern "C" fn delete(managed: *mut ManagedTensor) {
    // SAFETY: torch passes, once, the pointer that `export` took from a box.
    let storage = unsafe { Box::from_raw(managed.cast::<Storage>()) };
    let number = storage.managed.tensor.address() >> POSITION_BITS;
    if let Some(slot) = slot(number) {
        slot.storage.store(null_mut(), Release);
        let _ = FREE.fetch_update(AcqRel, Acquire, |top| {
            slot.next_free.store(top, Relaxed);
            Some(number)
        });
    }
    // A panic may not unwind into torch.
    let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| drop(storage)));
}

/// A new torch tensor on `wycl:index` that starts where `tensor` does. `axes` are its shape and strides.
pub fn export<'py>(
    py: Python<'py>,
    (tensor, index): (Tensor, i32),
    element: Element,
    axes: smallvec::SmallVec<[i64; 8]>,
) -> Result<Bound<'py, PyAny>> {
    let size = tensor.dtype().size();
    let reaches = tensor.shape().iter().zip(tensor.strides());
    let reach: usize =
        (reaches.map(|(len, &stride)| len.saturating_sub(1) * stride as usize)).sum();
    if (tensor.offset() + reach + 1).saturating_mul(size) >> POSITION_BITS != 0 {
        let message = "a torch tensor on wycl is limited to 1 TiB".into();
        return Err(Error::Named("MemoryAllocationError", message));
    }
    let (number, slot) = take_number(py)?;
    let (address, rank) = (
        number << POSITION_BITS | (tensor.offset() * size),
        axes.len() / 2,
    );
    let storage = Box::into_raw(Box::new(Storage {
        managed: ManagedTensor {
            version: [1, 1],
            context: null_mut(),
            deleter: delete,
            flags: 0,
            tensor: DlTensor {
                data: std::ptr::without_provenance_mut(address),
                device_type: EXTERNAL,
                device_id: index,
                rank: rank as i32,
                element,
                shape: std::ptr::null(),
                strides: std::ptr::null(),
                byte_offset: 0,
            },
        },
        tensor,
        axes,
    }));
    // SAFETY: nobody else has the storage yet, and it stays where it is until `delete`.
    unsafe {
        let axes = (*storage).axes.as_ptr();
        (*storage).managed.tensor.shape = axes;
        (*storage).managed.tensor.strides = axes.add(rank);
        slot.storage.store(storage, Release);
        Ok(Torch::get(py).import(py, storage.cast())?)
    }
}

/// Calls `view` with a tensor on the storage at `address`, and the byte position in that storage.
///
/// # Safety
/// The caller must hold a torch tensor that has this address.
pub unsafe fn resolve<T>(address: usize, view: impl FnOnce(&Tensor, usize) -> T) -> Option<T> {
    let storage = slot(address >> POSITION_BITS)?.storage.load(Acquire);
    // SAFETY: the caller's tensor keeps its storage alive.
    let storage = unsafe { storage.as_ref()? };
    Some(view(&storage.tensor, address & ((1 << POSITION_BITS) - 1)))
}
