//! Setting every element to one value.

use bytemuck::Pod;

use super::layout::{Array, Nest, TASK_BYTES};
use super::with_word;
use crate::Engine;

/// # Safety
/// The elements of `dst` must be writable, and not in use by another thread.
pub(crate) unsafe fn fill(engine: &Engine, dst: &Array<'_>, pattern: [u8; 16]) {
    if dst.count > 0 {
        let nest = Nest::new([dst], 0..dst.shape.len());
        let pattern = &pattern[..dst.width];
        // SAFETY: the nest walks the elements of `dst`.
        with_word!(dst.width, Word => unsafe { fill_words::<Word>(engine, nest, pattern) });
    }
}

unsafe fn fill_words<T: Pod + Sync>(engine: &Engine, nest: Nest<1>, pattern: &[u8]) {
    let value: T = bytemuck::pod_read_unaligned(pattern);
    let width = size_of::<T>() as isize;
    nest.for_each_run(&engine.pool, TASK_BYTES / size_of::<T>(), |[at], run| {
        let [stride] = run.strides;
        // SAFETY: a run consists of the caller's elements.
        unsafe {
            if stride == width && run.len >= 16 {
                engine.simd.run(
                    #[inline(always)]
                    move || {
                        (0..run.len).for_each(|i| at.step(i, size_of::<T>() as isize).write(value))
                    },
                );
            } else {
                (0..run.len).for_each(|i| at.step(i, stride).write(value));
            }
        }
    });
}
