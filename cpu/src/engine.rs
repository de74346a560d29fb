//! The entry points.

use std::fmt;
use std::panic::{self, AssertUnwindSafe};

use wycl_shaders::{Aspect, DType, Elementwise, Reduce, ScanSpec, Target, Vendor, View};

use crate::lanes::{MAX_LANES, SUBGROUP};
use crate::machine::{self, MAX_BINDING_BYTES};
use crate::native::{self, Array};
use crate::pool::Pool;
use crate::simd::Simd;
use crate::{Error, Kernel};

/// The capabilities and limits of the CPU device.
pub fn target() -> Target {
    Target {
        vendor: Vendor::Software,
        aspects: Aspect::ALL.iter().copied().collect(),
        min_subgroup_size: SUBGROUP as u32,
        max_subgroup_size: SUBGROUP as u32,
        max_invocations: MAX_LANES as u32,
        max_workgroup_size: [MAX_LANES as u32; 3],
        max_workgroups: 1 << 30,
        max_workgroup_bytes: 64 << 10,
        max_bindings: 64,
        max_binding_bytes: MAX_BINDING_BYTES as u64,
        binding_alignment: 16,
        drops_stray_accesses: true,
        has_subgroup_barrier: true,
        shares_memory: true,
        ..Target::baseline()
    }
}

/// Host memory that a command works on, aligned to 16 bytes or more.
#[derive(Clone, Copy, Debug)]
pub struct Bytes {
    /// The first byte.
    pub start: *mut u8,
    /// The number of bytes.
    pub len: usize,
}

/// Runs kernels and native loops, on the calling thread and on workers of its own.
///
/// The workers start with the first big job, sleep when idle and are joined on drop. An engine
/// shares nothing with any other, so a forked child can leak its parent's and make a new one.
///
/// The native loops have the semantics of the planners of the same names in [`wycl_shaders`], with
/// `Memory::Operand(i)` standing for `operands[i]`. They touch only the elements of their views.
pub struct Engine {
    pub(crate) pool: Pool,
    pub(crate) simd: Simd,
}

impl Engine {
    /// An engine that uses every core and the widest vector instructions.
    pub fn new() -> Self {
        Self {
            pool: Pool::new(None),
            simd: Simd::detect(u32::MAX),
        }
    }

    /// An engine with `threads` threads, whose own loops use vectors of at most `vector_bits` bits
    /// where there is a choice.
    pub fn with_limits(threads: usize, vector_bits: u32) -> Self {
        Self {
            pool: Pool::new(Some(threads)),
            simd: Simd::detect(vector_bits),
        }
    }

    /// How many threads work on a big job, the caller's included.
    pub fn threads(&self) -> usize {
        self.pool.threads()
    }

    /// Runs `groups` workgroups of `kernel`, with `bindings[i]` at `@binding(i)` and `params` as its
    /// `var<immediate>`. Bindings may overlap.
    ///
    /// # Safety
    /// Each binding must be initialised and readable, and writable if the kernel declares it so.
    /// No other thread may write what the kernel reads, or use what it writes.
    pub unsafe fn dispatch(
        &self,
        kernel: &Kernel,
        bindings: &[Bytes],
        params: &[u32],
        groups: [u32; 3],
    ) -> Result<(), Error> {
        // SAFETY: the caller's promise.
        contain(|| unsafe { machine::dispatch(self, &kernel.0, bindings, params, groups) })
    }

    /// Sets each element of `dst` to the first `dst.width` bytes of `pattern`.
    ///
    /// # Safety
    /// The elements of `dst` must be writable, and no other thread may use them.
    pub unsafe fn fill(
        &self,
        operands: &[Bytes],
        dst: &View,
        pattern: [u8; 16],
    ) -> Result<(), Error> {
        let dst = Array::new(operands, dst)?;
        contain(|| {
            // SAFETY: the caller's promise.
            unsafe { native::fill(self, &dst, pattern) };
            Ok(())
        })
    }

    /// Copies between views of one shape and width, as if `src` were read in full first.
    ///
    /// # Safety
    /// As for [`Self::fill`]; and the elements of `src` must be initialised, with no other writer.
    pub unsafe fn copy(&self, operands: &[Bytes], dst: &View, src: &View) -> Result<(), Error> {
        let (dst, src) = (Array::new(operands, dst)?, Array::new(operands, src)?);
        // SAFETY: the caller's promise.
        contain(|| unsafe { native::copy(self, &dst, &src) })
    }

    /// Scans between views of one shape, as if `src` were read in full first.
    ///
    /// # Safety
    /// As for [`Self::copy`].
    pub unsafe fn scan(
        &self,
        operands: &[Bytes],
        dst: &View,
        src: &View,
        spec: ScanSpec,
    ) -> Result<(), Error> {
        let (dst, src) = (Array::new(operands, dst)?, Array::new(operands, src)?);
        // SAFETY: the caller's promise.
        contain(|| unsafe { native::scan(self, &dst, &src, spec) })
    }

    /// Computes `dst[.., m, n] = a[.., m, k] @ b[.., k, n]`; all three have the same batch axes.
    ///
    /// # Safety
    /// As for [`Self::copy`], with two sources.
    pub unsafe fn matmul(
        &self,
        operands: &[Bytes],
        dst: &View,
        a: &View,
        b: &View,
        dtype: DType,
    ) -> Result<(), Error> {
        let dst = Array::new(operands, dst)?;
        let (a, b) = (Array::new(operands, a)?, Array::new(operands, b)?);
        // SAFETY: the caller's promise.
        contain(|| unsafe { native::matmul(self, &dst, &a, &b, dtype) })
    }

    /// Whether [`Engine::elementwise`] takes `operation`. Any other must run as WGSL.
    pub fn has_elementwise(operation: &Elementwise<View>) -> bool {
        native::is_native(&operation.expression)
    }

    /// Whether [`Engine::reduce`] takes `operation`. Any other must run as WGSL.
    pub fn has_reduction(operation: &Reduce<View>) -> bool {
        native::is_native_reduction(operation)
    }

    /// Reduces along axes.
    ///
    /// # Safety
    /// As for [`Engine::copy`].
    pub unsafe fn reduce(&self, operands: &[Bytes], operation: &Reduce<View>) -> Result<(), Error> {
        // SAFETY: the caller's promise.
        contain(|| unsafe { native::reduce(self, operands, operation) })
    }

    /// Evaluates a formula.
    ///
    /// # Safety
    /// As for [`Engine::copy`].
    pub unsafe fn elementwise(
        &self,
        operands: &[Bytes],
        operation: &Elementwise<View>,
    ) -> Result<(), Error> {
        // SAFETY: the caller's promise.
        contain(|| unsafe { native::elementwise(self, operands, operation) })
    }
}

impl Default for Engine {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut engine = f.debug_struct("Engine");
        engine.field("simd", &self.simd).finish_non_exhaustive()
    }
}

/// Turns a fault of ours into an error.
pub(crate) fn contain<T>(job: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    panic::catch_unwind(AssertUnwindSafe(job))
        .unwrap_or_else(|panic| Err(Error::Internal(wycl_thread::panic_text(&*panic).into())))
}
