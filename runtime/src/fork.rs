//! State that stays sound when another thread is using it as the process forks.

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::ptr;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering};
use std::sync::{Mutex, MutexGuard};

use crate::error::{Result, ensure};
use crate::sync::lock;

static FORKS: AtomicU32 = AtomicU32::new(0);

/// Tells the process that made something from the children that inherit it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Origin(u32);

impl Default for Origin {
    fn default() -> Self {
        Self(FORKS.load(Ordering::Relaxed))
    }
}

impl Origin {
    pub fn is_here(self) -> bool {
        self == Self::default()
    }

    pub fn check(self) -> Result<()> {
        ensure!(
            self.is_here(),
            Forked,
            "this object was made before the process forked; make a new one in the child"
        );
        Ok(())
    }
}

#[cfg(unix)]
pub(crate) fn note_child() {
    FORKS.fetch_add(1, Ordering::Relaxed);
}

/// A value of which each process has its own. A child leaks its parent's, and never looks at it.
pub(crate) struct PerProcess<T>(AtomicPtr<(Origin, T)>, PhantomData<Mutex<T>>);

impl<T> Default for PerProcess<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> PerProcess<T> {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()), PhantomData)
    }
}

impl<T: Sync> PerProcess<T> {
    #[inline]
    pub fn get(&self) -> Option<&T> {
        // SAFETY: a stored box is freed only when `self` is.
        let (origin, value) = unsafe { self.0.load(Ordering::Acquire).as_ref() }?;
        origin.is_here().then_some(value)
    }

    /// Threads that come together may each call `make`. One value is kept.
    #[inline]
    pub fn get_or_try_make(&self, make: impl FnOnce() -> Result<T>) -> Result<&T> {
        match self.get() {
            Some(value) => Ok(value),
            None => make().map(|value| self.offer(value)),
        }
    }

    pub fn get_or_default(&self) -> &T
    where
        T: Default,
    {
        self.get().unwrap_or_else(|| self.offer(T::default()))
    }

    #[cold]
    fn offer(&self, value: T) -> &T {
        let old = self.0.load(Ordering::Acquire);
        let new = Box::into_raw(Box::new((Origin::default(), value)));
        let store = || (self.0).compare_exchange(old, new, Ordering::AcqRel, Ordering::Acquire);
        if self.get().is_some() || store().is_err() {
            // SAFETY: another thread came first, so nobody has seen this box.
            drop(unsafe { Box::from_raw(new) });
        }
        self.get().expect("one thread has stored its value")
    }
}

impl<T> Drop for PerProcess<T> {
    fn drop(&mut self) {
        let stored = *self.0.get_mut();
        // SAFETY: it is null or came from a box, and nothing borrows from `self`.
        unsafe {
            if stored.as_ref().is_some_and(|(origin, _)| origin.is_here()) {
                drop(Box::from_raw(stored));
            }
        }
    }
}

#[repr(align(128))]
struct Stripe(Mutex<()>);

const STRIPE_BITS: u32 = 6;
static STRIPES: [Stripe; 1 << STRIPE_BITS] = [const { Stripe(Mutex::new(())) }; _];

/// A mutex that is never held in a new child, as a fork waits for all of them.
///
/// They share a few real locks. So a holder must not wait, run user code, or take another of them
/// or the engine's lock.
#[derive(Default)]
pub(crate) struct ForkLock<T>(UnsafeCell<T>);

// SAFETY: the value is reached only under the stripe of its address.
unsafe impl<T: Send> Sync for ForkLock<T> {}
impl<T> std::panic::RefUnwindSafe for ForkLock<T> {}

pub(crate) struct ForkGuard<'a, T> {
    value: &'a mut T,
    _stripe: MutexGuard<'static, ()>,
}

impl<T> ForkLock<T> {
    pub const fn new(value: T) -> Self {
        Self(UnsafeCell::new(value))
    }

    #[inline]
    pub fn lock(&self) -> ForkGuard<'_, T> {
        let hash = (ptr::from_ref(self).addr() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let stripe = lock(&STRIPES[(hash >> (u64::BITS - STRIPE_BITS)) as usize].0);
        ForkGuard {
            // SAFETY: the stripe is held, and a borrowed lock keeps its address.
            value: unsafe { &mut *self.0.get() },
            _stripe: stripe,
        }
    }

    pub fn get_mut(&mut self) -> &mut T {
        self.0.get_mut()
    }
}

impl<T> Deref for ForkGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.value
    }
}

impl<T> DerefMut for ForkGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.value
    }
}

/// Holds every [`ForkLock`].
#[cfg(unix)]
pub(crate) fn lock_all() -> Vec<MutexGuard<'static, ()>> {
    STRIPES.iter().map(|stripe| lock(&stripe.0)).collect()
}

/// Keeps the process from forking. It is taken before the engine's lock and any [`ForkLock`].
pub(crate) fn postpone() -> MutexGuard<'static, ()> {
    static FORKING: Mutex<()> = Mutex::new(());
    lock(&FORKING)
}
