//! DLPack's C structures, and torch's functions that read and make tensors with them.

use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;

use pyo3::exceptions::{PyImportError, PyRuntimeError};
use pyo3::ffi;
use pyo3::types::{PyCapsule, PyType};
use wycl::Kind;

use crate::dtype;
use crate::once::{Once, intern};
use crate::tensor::prelude::*;

pub const CPU: i32 = 1;
/// The type of device that torch takes for its `PrivateUse1`.
pub const EXTERNAL: i32 = 12;

#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Element {
    code: u8,
    bits: u8,
    lanes: u16,
}

impl Element {
    pub fn of(dtype: DType) -> Self {
        let code = match dtype.kind() {
            Kind::Bool => 6,
            Kind::Integer => u8::from(!dtype.is_signed_integer()),
            Kind::Float if dtype == DType::BF16 => 4,
            Kind::Float => 2,
            Kind::Complex => 5,
            kind => unreachable!("DLPack has no code for {kind:?}"),
        };
        Self {
            code,
            bits: 8 * dtype.size() as u8,
            lanes: 1,
        }
    }

    pub fn dtype(self) -> Option<DType> {
        if self == Self::of(DType::F32) {
            return Some(DType::F32);
        }
        (DType::ALL.iter().copied()).find(|&dtype| Self::of(dtype) == self)
    }

    /// Its type, or for one that wycl lacks, an integer type that can hold its bits.
    pub fn stored_as(self) -> DType {
        self.dtype().unwrap_or(match self.size() {
            1 => DType::U8,
            2 => DType::U16,
            _ => DType::U32,
        })
    }

    pub fn size(self) -> usize {
        (usize::from(self.bits) * usize::from(self.lanes)).div_ceil(8)
    }
}

#[repr(C)]
pub struct DlTensor {
    pub data: *mut c_void,
    pub device_type: i32,
    pub device_id: i32,
    pub rank: i32,
    pub element: Element,
    pub shape: *const i64,
    pub strides: *const i64,
    pub byte_offset: u64,
}

#[repr(C)]
pub struct ManagedTensor {
    pub version: [u32; 2],
    pub context: *mut c_void,
    pub deleter: unsafe extern "C" fn(*mut ManagedTensor),
    pub flags: u64,
    pub tensor: DlTensor,
}

type Import = unsafe extern "C" fn(*mut ManagedTensor, *mut *mut ffi::PyObject) -> c_int;
type Describe = unsafe extern "C" fn(*mut ffi::PyObject, *mut DlTensor) -> c_int;

#[repr(C)]
struct ExchangeApi {
    version: [u32; 2],
    previous: *const c_void,
    allocate: *const c_void,
    export: *const c_void,
    import: Option<Import>,
    describe: Option<Describe>,
}

/// What is used of torch.
pub struct Torch {
    pub module: Py<PyModule>,
    tensor_type: Py<PyType>,
    import: Import,
    describe: Describe,
}

static TORCH: Once<Torch> = Once::new();

impl Torch {
    pub fn bind(module: &Bound<'_, PyModule>) -> PyResult<()> {
        let too_old = || PyImportError::new_err("wycl.torch needs torch 2.11 or later");
        let class = module.getattr("Tensor")?;
        let capsule = (class.getattr("__dlpack_c_exchange_api__")).map_err(|_| too_old())?;
        let table = (capsule.cast::<PyCapsule>()?).pointer_checked(Some(c"dlpack_exchange_api"))?;
        // SAFETY: a capsule of this name holds such a table, which lasts as long as the process.
        let table = unsafe { table.cast::<ExchangeApi>().as_ref() };
        let (1, Some(import), Some(describe)) = (table.version[0], table.import, table.describe)
        else {
            return Err(too_old());
        };
        let torch = Self {
            module: module.clone().unbind(),
            tensor_type: class.cast_into::<PyType>()?.unbind(),
            import,
            describe,
        };
        TORCH.get_or_init(module.py(), || torch);
        Ok(())
    }

    pub fn get(_: Python<'_>) -> &'static Self {
        (TORCH.get()).expect("the kernels are defined after torch is bound")
    }

    /// What `object` is, if it is a tensor. The pointers last until Python code runs.
    pub fn describe(&self, object: &Bound<'_, PyAny>) -> PyResult<Option<DlTensor>> {
        let class = self.tensor_type.as_ptr().cast();
        // SAFETY: both are live objects. Unlike `isinstance`, this asks no Python code, which could lie.
        if unsafe { ffi::PyObject_TypeCheck(object.as_ptr(), class) } == 0 {
            return Ok(None);
        }
        let mut tensor = MaybeUninit::uninit();
        // SAFETY: the object is a tensor and the GIL is held; on success the description is complete.
        unsafe {
            match (self.describe)(object.as_ptr(), tensor.as_mut_ptr()) {
                0 => Ok(Some(tensor.assume_init())),
                _ => Err(failure(object.py())),
            }
        }
    }

    /// A tensor that owns `managed`.
    ///
    /// # Safety
    /// It must stay valid until its deleter is called.
    pub unsafe fn import<'py>(
        &self,
        py: Python<'py>,
        managed: *mut ManagedTensor,
    ) -> PyResult<Bound<'py, PyAny>> {
        let mut object = std::ptr::null_mut();
        // SAFETY: the caller's promise; on success we get a new reference.
        unsafe {
            match (self.import)(managed, &raw mut object) {
                0 => Ok(Bound::from_owned_ptr(py, object)),
                _ => Err(failure(py)),
            }
        }
    }

    /// What `torch.get_default_dtype` says.
    pub fn default_float(&self, py: Python<'_>) -> PyResult<DType> {
        let module = self.module.bind(py);
        let found = module.call_method0(intern!(py, "get_default_dtype"))?;
        for dtype in [DType::F32, DType::F64, DType::F16] {
            if module.getattr(dtype::name(dtype))?.is(&found) {
                return Ok(dtype);
            }
        }
        Ok(DType::BF16)
    }
}

fn failure(py: Python<'_>) -> PyErr {
    PyErr::take(py).unwrap_or_else(|| PyRuntimeError::new_err("torch refused a DLPack tensor"))
}

impl DlTensor {
    fn axes(&self, values: *const i64) -> &[i64] {
        match self.rank {
            ..=0 => &[],
            // SAFETY: torch gives both arrays, with a value for each axis.
            rank => unsafe { std::slice::from_raw_parts(values, rank as usize) },
        }
    }

    pub fn shape(&self) -> &[i64] {
        self.axes(self.shape)
    }

    pub fn strides(&self) -> &[i64] {
        self.axes(self.strides)
    }

    pub fn address(&self) -> usize {
        self.data.addr().wrapping_add(self.byte_offset as usize)
    }

    /// Its bytes, if they are adjacent and in row-major order in the host's memory.
    pub fn host_bytes(&self) -> Option<*mut [u8]> {
        let mut len = 1;
        let is_empty = self.shape().contains(&0);
        for (&size, &stride) in self.shape().iter().zip(self.strides()).rev() {
            if size > 1 && stride != len && !is_empty {
                return None;
            }
            len = len.wrapping_mul(size);
        }
        let start = match is_empty {
            true => std::ptr::dangling_mut(),
            false => (self.data.cast::<u8>()).wrapping_add(self.byte_offset as usize),
        };
        (self.device_type == CPU && !start.is_null())
            .then(|| std::ptr::slice_from_raw_parts_mut(start, len as usize * self.element.size()))
    }
}
