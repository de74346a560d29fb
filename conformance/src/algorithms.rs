//! Programmable scans and the codec in each of their forms. The Python tests cover the interface.

use fastrand::Rng;
use wycl::algorithms::{Elementwise, GenericScan, Predicate, Reduction, copy_if, radix_sort_pairs};
use wycl::codecs::byte_offset::{decode, decode_as, encode};
use wycl::internal::LogicalDeviceExt;
use wycl::testing::counters;
use wycl::{Aspect, DType, Device, ErrorCode, Input, Tensor};

use crate::cases;
use crate::support::{Outcome, assert_error, limited, twin, vector};
use crate::tensor::running_kernels;

cases!(
    field_a_generic_scan_restarts_its_segments,
    algorithms_a_scan_keeps_its_order_in_every_form,
    algorithms_access_modes_come_from_the_snippets,
    algorithms_select_and_sort_in_a_graph,
    algorithms_name_the_limit_that_they_pass,
    algorithms_the_codec_passes_every_vector,
    algorithms_fuzzed_streams_decode_or_name_the_byte,
);

fn field_a_generic_scan_restarts_its_segments(device: &Device) -> Outcome {
    let scan = GenericScan::builder("i32")
        .arguments("x: array<i32>, starts: array<u8>, through: array<i32>, before: array<i32>")
        .input_expr("x[i]")
        .scan_expr("a + b")
        .neutral("0")
        .is_segment_start_expr("starts[i]")
        .output_statement("through[i] = item; before[i] = prev_item;")
        .build()?;
    // Repeated, segments lie across the edges of tiles. Index zero needs no flag.
    for (repeats, first_flag) in [(1, 1), (1, 0), (13108, 1)] {
        let x = vector(device, &[6, 1, 4, 2, 8].repeat(repeats))?;
        let starts = vector::<u8>(device, &[first_flag, 0, 1, 0, 0].repeat(repeats))?;
        let (through, before) = (x.copy()?, x.copy()?);
        scan.run([&x, &starts, &through, &before])?;
        assert!(through.to_vec::<i32>()? == [6, 7, 4, 6, 14].repeat(repeats));
        assert!(before.to_vec::<i32>()? == [0, 6, 0, 4, 6].repeat(repeats));
    }
    Ok(())
}

/// Items are the maps `x -> scale * x + shift`, whose composition does not commute.
fn algorithms_a_scan_keeps_its_order_in_every_form(device: &Device) -> Outcome {
    let scan = GenericScan::builder("vec2u")
        .arguments("shifts: array<u32>, out: array<u32>")
        .input_expr("vec2(31, shifts[i])")
        .scan_expr("vec2(a.x * b.x, a.y * b.x + b.y)")
        .neutral("vec2(1, 0)")
        .output_statement("out[i] = prev_item.y;")
        .build()?;
    let mut rng = Rng::with_seed(6);
    for form in [
        running_kernels(device).withhold_scan_tiles(2),
        running_kernels(device)
            .withhold_scan_tiles(3)
            .without(&[Aspect::Atomic64]),
        running_kernels(device)
            .without(&[Aspect::Subgroups])
            .limits("workgroups=3")?,
    ] {
        let device = &form.build();
        for len in [1, 511, 513, 4607, 4608, 4609, 70_001] {
            let shifts: Vec<u32> = (0..len).map(|_| rng.u32(..)).collect();
            let expected = shifts.iter().scan(0u32, |x, shift| {
                Some(std::mem::replace(
                    x,
                    x.wrapping_mul(31).wrapping_add(*shift),
                ))
            });
            let out = Tensor::zeros(device, DType::U32, &[len])?;
            scan.run([&vector(device, &shifts)?, &out])?;
            assert!(out.to_vec::<u32>()?.into_iter().eq(expected), "{len} items");
        }
    }
    Ok(())
}

fn algorithms_access_modes_come_from_the_snippets(device: &Device) -> Outcome {
    let device = &twin(device);
    let step = Elementwise::builder()
        .arguments("read: array<i32>, whole: array<i32>, part: array<i32>, unused: array<i32>")
        .operation("whole[i] = read[i]; if i > 0 { return; } part[i] = 5;")
        .build()?;
    let [read, whole, part, unused] = [1, 2, 3, 4].map(|value| vector(device, &[value; 64]));
    let (read, whole, part, unused) = (read?, whole?, part?, unused?);
    // These accessors would hold up a command that wrote to the one, or touched the other.
    let held = (
        read.buffer::<i32>()?.host_read()?,
        unused.buffer::<i32>()?.host_read_write()?,
    );
    step.run([&read, &whole, &part, &unused])?.wait()?;
    drop(held);
    assert!(
        counters(device)?.uploaded_bytes <= 2 * 256,
        "only `read` and `part` are needed"
    );
    assert_eq!(whole.to_vec::<i32>()?, [1; 64]);
    assert_eq!(part.to_vec::<i32>()?[..2], [5, 3]);
    Ok(())
}

fn algorithms_select_and_sort_in_a_graph(device: &Device) -> Outcome {
    let x = vector(device, &[0; 5])?;
    let weights = vector(device, &[0.5f32, 1.5, 2.5, 3.5, 4.5])?;
    let dot = Reduction::builder("f32")
        .arguments("x: array<i32>, weights: array<f32>, scale: f32")
        .map_expr("scale * f32(x[i]) * weights[i]")
        .reduce_expr("a + b")
        .neutral("0")
        .build()?;
    let mut results = None;
    let graph = x.queue().record(|| {
        let kept = copy_if(&x, Predicate::new("ary[i] > least").argument("least", -3))?;
        let total = dot.run([Input::from(&x), Input::from(&weights), Input::from(2)])?;
        results = Some((kept, radix_sort_pairs(&x, &weights, false)?.1, total));
        Ok(())
    })?;
    let ((kept, count), moved, total) = results.expect("it was recorded");
    vector(device, &[7, -3, 2, -9, 2])?.copy_to(&x)?;
    x.queue().replay(&graph)?;
    assert_eq!(
        (count.to_vec::<i32>()?, &kept.to_vec::<i32>()?[..3]),
        (vec![3], &[7, 2, 2][..])
    );
    assert_eq!(moved.to_vec::<f32>()?, [3.5, 1.5, 2.5, 4.5, 0.5]);
    assert_eq!(total.to_vec::<f32>()?, [-37.0]);
    Ok(())
}

fn algorithms_name_the_limit_that_they_pass(device: &Device) -> Outcome {
    let device = &limited(device, "binding=4K,allocation=4K,bindings=8")?;
    let count = Elementwise::builder()
        .arguments("x: array<u32>")
        .operation("x[i] += i;")
        .build()?;
    let x = Tensor::zeros(device, DType::U32, &[2000])?;
    assert_error(
        count.run([&x]),
        ErrorCode::FeatureNotSupported,
        &["`x`", "8000", "4096"],
    );
    // It lies across two allocations.
    count.run([&x.slice(0, 500..1524)?])?;
    let expected = [0; 500].into_iter().chain(0..1024).chain([0; 476]);
    assert!(x.to_vec::<u32>()?.into_iter().eq(expected));

    let each = |text: &str| {
        (0..9)
            .map(|k| text.replace('#', &k.to_string()))
            .collect::<String>()
    };
    let wide = Elementwise::builder()
        .arguments(each("x#: array<u32>,"))
        .operation(each("_ = x#[i];"));
    let part = x.slice(0, ..4)?;
    assert_error(
        wide.build()?.run([&part; 9]),
        ErrorCode::FeatureNotSupported,
        &["9 bindings", "8"],
    );
    Ok(())
}

fn algorithms_the_codec_passes_every_vector(device: &Device) -> Outcome {
    let device = &running_kernels(device).build();
    let text = include_str!("../../bindings/python/tests/byte_offset.json");
    let cases: Vec<serde_json::Value> = serde_json::from_str(text)?;
    assert_eq!(cases.len(), 45);
    for case in cases {
        let (name, hex) = (&case["name"], case["hex"].as_str().expect("it is text"));
        let bytes = (0..hex.len())
            .step_by(2)
            .map(|at| u8::from_str_radix(&hex[at..at + 2], 16));
        let bytes = bytes.collect::<Result<Vec<_>, _>>()?;
        let wide: Vec<i64> = serde_json::from_value(case["values"].clone())?;
        let narrow: Vec<i32> = wide.iter().map(|&value| value as i32).collect();
        let stream = vector(device, &bytes)?;
        assert_eq!(
            decode(&stream, wide.len())?.to_vec::<i32>()?,
            narrow,
            "{name}"
        );
        let values = if name.as_str().is_some_and(|name| name.starts_with("i32/")) {
            vector(device, &narrow)?
        } else {
            assert_eq!(
                decode_as(&stream, wide.len(), DType::I64)?.to_vec::<i64>()?,
                wide,
                "{name}"
            );
            vector(device, &wide)?
        };
        assert_eq!(encode(&values)?.to_vec::<u8>()?, bytes, "{name}");
    }
    Ok(())
}

/// The whole values of a stream, wrapped to 32 bits, and the byte at which they end.
fn decode_serially(bytes: &[u8]) -> (Vec<i32>, usize) {
    let (mut values, mut end, mut at, mut width) = (Vec::new(), 0, 0, 1);
    while let Some(field) = bytes.get(at..at + width) {
        let bits = field
            .iter()
            .rev()
            .fold(0, |bits, &byte| bits << 8 | i64::from(byte));
        let top_aligned = bits << (64 - 8 * width);
        at += width;
        if top_aligned == i64::MIN && width < 8 {
            width *= 2;
            continue;
        }
        let difference = (top_aligned >> (64 - 8 * width)) as i32;
        values.push(difference.wrapping_add(*values.last().unwrap_or(&0)));
        (end, width) = (at, 1);
    }
    (values, end)
}

fn algorithms_fuzzed_streams_decode_or_name_the_byte(device: &Device) -> Outcome {
    let device = &running_kernels(device).build();
    let pieces: [&[u8]; 6] = [
        &[0x80],
        &[0],
        &[0x80, 0, 0x80],
        &[0, 0, 0, 0x80],
        &[1],
        &[0xff; 9],
    ];
    let (mut rng, mut cut_off) = (Rng::with_seed(6), 0);
    for _ in 0..40 {
        let (kinds, len) = (
            rng.usize(1..=6),
            rng.choice([4, 31, 9000]).expect("there are some"),
        );
        let bytes: Vec<u8> = (0..len)
            .flat_map(|_| pieces[rng.usize(..kinds)])
            .copied()
            .collect();
        let ((values, end), stream) = (decode_serially(&bytes), vector(device, &bytes)?);
        let found = decode(&stream.slice(0, ..end)?, values.len())?;
        assert!(found.to_vec::<i32>()? == values, "{bytes:02x?}");
        assert_error(
            decode(&stream, values.len() + 1),
            ErrorCode::Invalid,
            &[&format!("at byte {end}")],
        );
        cut_off += usize::from(end < bytes.len());
    }
    assert!(cut_off >= 5, "only {cut_off} streams were cut off");
    Ok(())
}
