//! Private methods of public types, as traits that a caller has to import from here.

use crate::error::Mistake;
use crate::testing::LogicalDevice;
use crate::{Binary, DType, Device, Error, Event, Queue, Random, Result, Scalar, ScanOp, Tensor};

macro_rules! expose {
    ($($extension:ident for $target:ty {
        $(fn $name:ident($($argument:ident: $type:ty),* $(,)?) $(-> $result:ty)?;)*
    })*) => {$(
        #[doc(hidden)]
        #[doc = concat!("Each calls the private method of `", stringify!($target), "` of its name.")]
        pub trait $extension: Sized {
            $(fn $name($($argument: $type),*) $(-> $result)?;)*
        }

        impl $extension for $target {
            $(#[inline]
            fn $name($($argument: $type),*) $(-> $result)? {
                Self::$name($($argument),*)
            })*
        }
    )*};
}

expose! {
    DeviceExt for Device {
        fn check_dtype(self: &Self, dtype: DType) -> Result<()>;
    }

    ErrorExt for Error {
        fn mistake(self: &Self) -> Mistake;
    }

    LogicalDeviceExt for LogicalDevice {
        fn variants(self: &Self, name: &str) -> Vec<(String, Self)>;
        fn with_sentinel(self: Self) -> Self;
        fn withhold_scan_tiles(self: Self, period: u32) -> Self;
    }

    RandomExt for Random {
        fn at(seed: u64, counter: u64) -> Self;
        fn state(self: &Self) -> (u64, u64);
    }

    ScalarExt for Scalar {
        fn from_bytes(dtype: DType, bytes: [u8; 16]) -> Self;
        fn to_bytes(self: Self, dtype: DType) -> Result<[u8; 16]>;
    }

    TensorExt for Tensor {
        fn accumulate(self: &Self, function: Binary, axis: usize) -> Result<()>;
        fn cumulative_into(
            self: &Self,
            op: ScanOp,
            axis: usize,
            dtype: Option<DType>,
            include_initial: bool,
            dst: &Self,
        ) -> Result<()>;
        fn deliver(self: &Self, name: &str, dst: &Self) -> Result<Event>;
        fn from_bytes(queue: &Queue, dtype: DType, shape: &[usize], bytes: &[u8]) -> Result<Self>;
        fn is_recorded(self: &Self) -> bool;
        fn is_writable(self: &Self) -> bool;
        fn label(self: &Self) -> u8;
        fn read_into_zeros(self: &Self, out: &mut [u8]) -> Result<()>;
        fn retyped(
            self: &Self,
            dtype: DType,
            shape: &[usize],
            strides: &[isize],
            offset: usize,
        ) -> Result<Self>;
        fn set_label(self: &Self, label: u8);
        fn storage(self: &Self) -> Result<Self>;
    }
}
