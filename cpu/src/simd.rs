//! Runs portable loops with the widest vector instructions that the processor has.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64 as x86;

/// A set of vector instructions that this processor is known to have.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Simd(Level);

#[derive(Clone, Copy, Debug)]
enum Level {
    /// What every processor of the build target has, such as SSE2 or Neon.
    Baseline,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

impl Simd {
    /// The best instructions whose vectors have at most `max_bits` bits.
    pub fn detect(max_bits: u32) -> Self {
        #[cfg(target_arch = "x86_64")]
        {
            macro_rules! has {
                ($($feature:tt),*) => { $(is_x86_feature_detected!($feature))&&* };
            }
            if max_bits >= 256 && has!("avx2", "fma", "bmi1", "bmi2", "lzcnt", "popcnt", "f16c") {
                let wide = has!("avx512f", "avx512vl", "avx512bw", "avx512dq", "avx512cd");
                if max_bits >= 512 && wide {
                    return Self(Level::Avx512);
                }
                return Self(Level::Avx2);
            }
        }
        let _ = max_bits;
        Self(Level::Baseline)
    }

    /// Calls a copy of `body` that is compiled for these instructions.
    ///
    /// `body`, and whatever it calls in its loops, must be `#[inline(always)]`.
    #[inline(always)]
    pub fn run<R>(self, body: impl FnOnce() -> R) -> R {
        self.specialize(
            #[inline(always)]
            |_| body(),
        )
    }

    /// Like [`Self::run`], passing `self` as a constant so that its other methods cost no branch.
    #[inline(always)]
    pub fn specialize<R>(self, body: impl FnOnce(Self) -> R) -> R {
        match self.0 {
            Level::Baseline => baseline(body),
            // SAFETY: `detect` alone makes this level, after finding its features.
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => unsafe { avx2(body) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => unsafe { avx512(body) },
        }
    }

    /// A bit for each lane whose value is `first + lane * step`, with wrapping.
    ///
    /// LLVM does not vectorise loops that pack or unpack bits well, hence this method and the next.
    #[inline(always)]
    pub fn in_sequence(self, values: &[u32; 16], first: u32, step: u32) -> u16 {
        let mut steps = [0; 16];
        for (lane, total) in (0u32..).zip(&mut steps) {
            *total = lane.wrapping_mul(step);
        }
        match self.0 {
            Level::Baseline => (0..16).fold(0, |bits, lane| {
                bits | u16::from(values[lane] == first.wrapping_add(steps[lane])) << lane
            }),
            // SAFETY: the processor has the instructions, and each half of the arrays is 32 bytes.
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => unsafe {
                let mut bits = 0;
                for half in [0, 8] {
                    let steps = x86::_mm256_loadu_si256(steps[half..].as_ptr().cast());
                    let expected =
                        x86::_mm256_add_epi32(x86::_mm256_set1_epi32(first as i32), steps);
                    let values = x86::_mm256_loadu_si256(values[half..].as_ptr().cast());
                    let equal = x86::_mm256_castsi256_ps(x86::_mm256_cmpeq_epi32(values, expected));
                    bits |= (x86::_mm256_movemask_ps(equal) as u16) << half;
                }
                bits
            },
            // SAFETY: the processor has the instructions, and the arrays are 64 bytes.
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => unsafe {
                let steps = x86::_mm512_loadu_si512(steps.as_ptr().cast());
                let expected = x86::_mm512_add_epi32(x86::_mm512_set1_epi32(first as i32), steps);
                x86::_mm512_cmpeq_epi32_mask(
                    x86::_mm512_loadu_si512(values.as_ptr().cast()),
                    expected,
                )
            },
        }
    }

    /// Copies whole `T`s in order, and fetches into the cache what follows as many `T`s at `stream`.
    ///
    /// A `memcpy` this short may run backwards, which hides the stream from the processor.
    ///
    /// # Safety
    /// As for [`std::ptr::copy_nonoverlapping`], but with any alignment.
    #[inline(always)]
    pub unsafe fn copy_stream<T>(self, to: *mut T, from: *const T, count: usize, stream: *const T) {
        self.run(
            #[inline(always)]
            move || {
                for index in 0..count {
                    one_vector_per_iteration();
                    prefetch(stream.wrapping_add(count + index));
                    // SAFETY: the caller's promise.
                    unsafe {
                        to.add(index)
                            .write_unaligned(from.add(index).read_unaligned())
                    };
                }
            },
        );
    }

    /// Copies the elements whose bits are set in `lanes`, and touches no others.
    ///
    /// # Safety
    /// Those elements must be readable at `from` and writable at `to`; the rest need not exist.
    #[inline(always)]
    pub unsafe fn copy_lanes<T>(self, to: *mut T, from: *const T, lanes: u16) {
        // SAFETY: the processor has the instructions, which skip the other lanes.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            if let (Level::Avx512, 4) = (self.0, size_of::<T>()) {
                let values = x86::_mm512_maskz_loadu_epi32(lanes, from.cast());
                return x86::_mm512_mask_storeu_epi32(to.cast(), lanes, values);
            }
            for lane in set_bits(lanes.into()) {
                to.wrapping_add(lane)
                    .write_unaligned(from.wrapping_add(lane).read_unaligned());
            }
        }
    }
}

#[inline(never)]
fn baseline<R>(body: impl FnOnce(Simd) -> R) -> R {
    body(Simd(Level::Baseline))
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt,f16c")]
fn avx2<R>(body: impl FnOnce(Simd) -> R) -> R {
    body(Simd(Level::Avx2))
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt,f16c")]
#[target_feature(enable = "avx512f,avx512vl,avx512bw,avx512dq,avx512cd")]
fn avx512<R>(body: impl FnOnce(Simd) -> R) -> R {
    body(Simd(Level::Avx512))
}

/// Hints that a `T` will be needed soon. Any address will do.
#[inline(always)]
pub(crate) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    for line in (0..size_of::<T>()).step_by(64) {
        // SAFETY: a prefetch never faults, and every x86-64 processor has it.
        unsafe {
            x86::_mm_prefetch::<{ x86::_MM_HINT_T0 }>(address.wrapping_byte_add(line).cast())
        };
    }
    let _ = address;
}

/// Marks a loop whose body is one vector's worth of work.
///
/// Without it LLVM vectorises across the iterations, with gathers, instead of within each.
#[inline(always)]
pub(crate) fn one_vector_per_iteration() {
    std::hint::black_box(());
}

/// The positions of the ones in `bits`, from the lowest.
#[inline(always)]
pub(crate) fn set_bits(mut bits: u32) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        lowest
    })
}
