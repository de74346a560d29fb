//! Runs portable loops with the widest vector instructions that the processor has.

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
}

#[inline(never)]
fn baseline<R>(body: impl FnOnce() -> R) -> R {
    body()
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt,f16c")]
fn avx2<R>(body: impl FnOnce() -> R) -> R {
    body()
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt,f16c")]
#[target_feature(enable = "avx512f,avx512vl,avx512bw,avx512dq,avx512cd")]
fn avx512<R>(body: impl FnOnce() -> R) -> R {
    body()
}

/// Marks a loop whose body is one vector's worth of work.
///
/// Without it LLVM vectorises across the iterations, with gathers, instead of within each.
#[inline(always)]
pub(crate) fn one_vector_per_iteration() {
    std::hint::black_box(());
}
