//! Element types, scalars and promotion.

use wycl::DType::*;
use wycl::internal::{DeviceExt, ErrorExt, Mistake, ScalarExt};
use wycl::{Aspect, DType, Device, ErrorCode, Kind, Scalar, Tensor};

use super::values::{download, reals, upload};
use crate::cases;
use crate::support::{Outcome, assert_error};
use crate::tensor::running_kernels;

cases!(
    array_every_dtype_fills_and_copies,
    array_scalars_round_once_or_are_refused,
    array_promotion_follows_numpy_within_the_aspects,
);

fn array_every_dtype_fills_and_copies(device: &Device) -> Outcome {
    for device in [device, &running_kernels(device).build()] {
        for &dtype in DType::ALL {
            let tensor = upload(device, dtype, [0, 1, 0, 0, 0], &[5])?;
            tensor.slice(0, 2..)?.step_by(0, 2)?.fill(true)?;
            let reversed = tensor.step_by(0, -1)?.copy()?;
            assert_eq!(reals(&reversed)?, [1.0, 0.0, 1.0, 1.0, 0.0], "{dtype}");
        }
        let tensor = Tensor::zeros(device, C64, &[2])?;
        tensor.fill(Scalar::Complex(1.5, -2.0))?;
        assert_eq!(download(&tensor)?, [Scalar::Complex(1.5, -2.0); 2]);
    }
    Ok(())
}

fn array_scalars_round_once_or_are_refused(_: &Device) -> Outcome {
    let through = |value: Scalar, dtype| Ok(Scalar::from_bytes(dtype, value.to_bytes(dtype)?));
    let above_a_tie = |step: f64| Scalar::Float(1.0 + step / 2.0 + f64::EPSILON);
    for (dtype, step) in [(F16, 1.0 / 1024.0), (BF16, 1.0 / 128.0)] {
        assert_eq!(through(above_a_tie(step), dtype)?, (1.0 + step).into());
    }
    assert_eq!(through((-128).into(), I8)?, (-128).into());
    assert_eq!(through(u64::MAX.into(), U64)?, u64::MAX.into());
    for (value, dtype, mistake) in [
        (Scalar::Int(128), I8, Mistake::Overflow),
        (Scalar::Int(-1), U64, Mistake::Overflow),
        (Scalar::Float(0.5), I32, Mistake::Value),
        (Scalar::Float(f64::NAN), I32, Mistake::Value),
        (Scalar::Complex(1.0, 0.0), F32, Mistake::Type),
    ] {
        let error = assert_error(through(value, dtype), ErrorCode::Invalid, &[dtype.name()]);
        assert_eq!(error.mistake(), mistake, "{error}");
    }
    Ok(())
}

fn array_promotion_follows_numpy_within_the_aspects(device: &Device) -> Outcome {
    let weak = running_kernels(device).without(&[Aspect::Fp64]).build();
    for device in [device, &weak] {
        let (float, complex) = match device.has(Aspect::Fp64) {
            true => (F64, C128),
            false => (F32, C64),
        };
        assert_eq!(device.default_dtype(Kind::Float), float);
        for (a, b, common) in [
            (Bool, U8, U8),
            (I8, U8, I16),
            (I64, U32, I64),
            (U16, U64, U64),
            (I8, U64, float),
            (U8, F16, F16),
            (I8, BF16, BF16),
            (I16, F16, F32),
            (I32, F32, float),
            (F16, BF16, F32),
            (F32, F64, F64),
            (I16, C64, C64),
            (I64, C64, complex),
            (F64, C64, C128),
        ] {
            assert_eq!(device.result_type(&[a, b], &[])?, common, "{a} {b}");
            assert_eq!(device.result_type(&[b, a], &[])?, common, "{b} {a}");
        }
        for (dtype, scalar, common) in [
            (U8, Scalar::Int(1000), U8),
            (Bool, Scalar::Int(1), I64),
            (I8, Scalar::Float(1.0), float),
            (F16, Scalar::Float(1e300), F16),
            (F16, Scalar::Complex(0.0, 1.0), C64),
            (F64, Scalar::Complex(0.0, 1.0), C128),
            (I8, Scalar::Complex(0.0, 1.0), complex),
        ] {
            assert_eq!(device.result_type(&[dtype], &[scalar])?, common);
        }
        assert!(device.can_cast(U8, I16) && !device.can_cast(I8, U64));
    }
    assert_error(
        weak.check_dtype(C128),
        ErrorCode::FeatureNotSupported,
        &["c128", "fp64"],
    );
    Ok(())
}
