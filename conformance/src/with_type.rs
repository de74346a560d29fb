//! From a type as a value to a type parameter.

/// Calls a generic function with the Rust type of `dtype`.
macro_rules! with_type {
    ($dtype:expr, $function:ident $arguments:tt) => {
        match $dtype {
            wycl::DType::Bool => $function::<wycl::Bool> $arguments,
            wycl::DType::I8 => $function::<i8> $arguments,
            wycl::DType::U8 => $function::<u8> $arguments,
            wycl::DType::I16 => $function::<i16> $arguments,
            wycl::DType::U16 => $function::<u16> $arguments,
            wycl::DType::I32 => $function::<i32> $arguments,
            wycl::DType::U32 => $function::<u32> $arguments,
            wycl::DType::I64 => $function::<i64> $arguments,
            wycl::DType::U64 => $function::<u64> $arguments,
            wycl::DType::F16 => $function::<wycl::f16> $arguments,
            wycl::DType::BF16 => $function::<wycl::bf16> $arguments,
            wycl::DType::F32 => $function::<f32> $arguments,
            wycl::DType::F64 => $function::<f64> $arguments,
            wycl::DType::C64 => $function::<wycl::Complex<f32>> $arguments,
            wycl::DType::C128 => $function::<wycl::Complex<f64>> $arguments,
            other => unreachable!("{other} has no Rust type here"),
        }
    };
}

pub(crate) use with_type;
