//! NumPy, and the memory of its arrays.

use std::ffi::{c_char, c_int, c_void};

use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyTuple, PyType};

use crate::callback::call_python;
use crate::error::{Result, value_error};
use crate::once::{Once, intern};

/// The parts of NumPy that are used on hot paths.
pub struct NumPy {
    pub module: Py<PyModule>,
    pub dtype: Py<PyType>,
    /// The base class of its scalars.
    pub generic: Py<PyType>,
    pub ndarray: Py<PyType>,
    pub asarray: Py<PyAny>,
    zeros: Py<PyAny>,
}

pub fn numpy(py: Python<'_>) -> PyResult<&'static NumPy> {
    static NUMPY: Once<NumPy> = Once::new();
    NUMPY.get_or_try_init(py, || {
        let module = py.import("numpy")?;
        let class = |name| Ok::<_, PyErr>(module.getattr(name)?.cast_into::<PyType>()?.unbind());
        Ok(NumPy {
            dtype: class("dtype")?,
            generic: class("generic")?,
            ndarray: class("ndarray")?,
            asarray: module.getattr("asarray")?.unbind(),
            zeros: module.getattr("zeros")?.unbind(),
            module: module.unbind(),
        })
    })
}

/// The method `__array__` of something whose elements NumPy can only have by `read`, which copies them.
pub fn copy_for_numpy<'py>(
    dtype: Option<Bound<'py, PyAny>>,
    copy: Option<bool>,
    read: impl FnOnce() -> Result<Bound<'py, PyAny>>,
) -> Result<Bound<'py, PyAny>> {
    if copy == Some(false) {
        return Err(value_error(
            "copy=False, but NumPy can only have a copy of wycl's data",
        ));
    }
    let array = read()?;
    let py = array.py();
    Ok(call_python(numpy(py)?.asarray.bind(py), (array, dtype))?)
}

/// NumPy's `PyArrayInterface`. The stable ABI of Python 3.10 has no buffer protocol.
#[repr(C)]
struct Interface {
    two: c_int,
    rank: c_int,
    kind: c_char,
    item_size: c_int,
    flags: c_int,
    shape: *const usize,
    strides: *const isize,
    data: *mut u8,
    description: *mut c_void,
}

const C_CONTIGUOUS: c_int = 1;

/// A C-contiguous NumPy array.
pub struct HostArray<'py> {
    pub object: Bound<'py, PyAny>,
    /// Holds a reference to the array, which keeps it from being resized.
    _capsule: Bound<'py, PyCapsule>,
    interface: *const Interface,
}

impl<'py> HostArray<'py> {
    /// `object` as elements of `dtype` in row-major order, copied only if need be.
    pub fn converted(object: &Bound<'py, PyAny>, dtype: &Bound<'py, PyAny>) -> Result<Self> {
        let py = object.py();
        let asarray = numpy(py)?.asarray.bind(py);
        Self::of(call_python(asarray, (object, dtype, intern!(py, "C")))?)
    }

    /// A new array of zeros, which `fill` is given before anybody else can see it.
    pub fn filled(
        shape: &[usize],
        dtype: &Bound<'py, PyAny>,
        fill: impl FnOnce(&mut [u8]) -> Result<()>,
    ) -> Result<Bound<'py, PyAny>> {
        let py = dtype.py();
        let zeros = numpy(py)?.zeros.bind(py);
        let array = Self::of(call_python(zeros, (PyTuple::new(py, shape)?, dtype))?)?;
        // SAFETY: the array is new, writable and ours alone.
        fill(unsafe { &mut *array.memory() })?;
        Ok(array.object)
    }

    fn of(object: Bound<'py, PyAny>) -> Result<Self> {
        let capsule = object.getattr(intern!(object.py(), "__array_struct__"))?;
        let capsule = capsule.cast_into::<PyCapsule>()?;
        let array = Self {
            interface: capsule.pointer_checked(None)?.as_ptr().cast(),
            _capsule: capsule,
            object,
        };
        let Interface { two, flags, .. } = *array.interface();
        // For a structured dtype, NumPy leaves the flags of the struct empty.
        let says_so = || (array.object.getattr("flags")?.getattr("c_contiguous")?).is_truthy();
        if two != 2 || flags & C_CONTIGUOUS == 0 && !says_so()? {
            return Err(value_error("NumPy did not return a contiguous array"));
        }
        Ok(array)
    }

    fn interface(&self) -> &Interface {
        // SAFETY: the capsule of an ndarray owns such a struct, and we hold the capsule.
        unsafe { &*self.interface }
    }

    pub fn shape(&self) -> &[usize] {
        match *self.interface() {
            Interface { rank: 0, .. } => &[],
            // SAFETY: the struct owns `rank` lengths, none of them negative.
            Interface { rank, shape, .. } => unsafe {
                std::slice::from_raw_parts(shape, rank as usize)
            },
        }
    }

    fn memory(&self) -> *mut [u8] {
        let interface = self.interface();
        match self.shape().iter().product::<usize>() * interface.item_size as usize {
            0 => std::ptr::slice_from_raw_parts_mut(std::ptr::dangling_mut(), 0),
            len => std::ptr::slice_from_raw_parts_mut(interface.data, len),
        }
    }

    /// As in NumPy's own functions, a thread that writes the array meanwhile spoils the values.
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: a contiguous array owns these bytes, and we keep it alive.
        unsafe { &*self.memory() }
    }
}
