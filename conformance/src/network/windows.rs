//! Pooling and resizing.

use wycl::nn::{Divisor, Interpolation, Pool, Resize};
use wycl::{DType, Device, Result, Tensor};

use super::values::{Place, Values, indices};
use super::{in_both_layouts, in_other_types, in_small_bindings};
use crate::cases;
use crate::support::Outcome;

cases!(
    nn_pools_take_maxima_and_averages,
    nn_a_maximum_is_the_first_or_the_last_nan,
    nn_resizing_interpolates,
    nn_windows_take_every_type_and_small_bindings,
);

/// For each output along an axis, its inputs and their weights.
type Taps = Vec<Vec<(usize, f64)>>;

/// The position in the input, and the weight, of each term of each output.
fn terms(input: &Values, axes: &[Taps]) -> (Vec<usize>, Vec<Vec<(usize, f64)>>) {
    let shape: Vec<_> = (input.shape[..2].iter().copied())
        .chain(axes.iter().map(Vec::len))
        .collect();
    let of_output = |out: Vec<usize>| {
        let mut terms = vec![(out[0] * shape[1] + out[1], 1.0)];
        for (axis, taps) in (2..).zip(axes) {
            let extend = |&(at, weight): &(usize, f64)| {
                (taps[out[axis]].iter())
                    .map(move |tap| (at * input.shape[axis] + tap.0, weight * tap.1))
            };
            terms = terms.iter().flat_map(extend).collect();
        }
        terms
    };
    let terms = indices(&shape).map(of_output).collect();
    (shape, terms)
}

/// Checks a layer whose outputs are weighted sums.
fn check_sums(
    place: &Place,
    (what, shape, axes): (&str, &[usize], &[Taps]),
    forward: impl Fn(&Tensor) -> Result<Tensor>,
    backward: impl Fn(&Tensor) -> Result<Tensor>,
) -> Outcome {
    let x = Values::random(1, shape);
    let (output, terms) = terms(&x, axes);
    let (dy, mut y, mut dx) = (
        Values::random(2, &output),
        Values::zeros(&output),
        Values::zeros(shape),
    );
    for (out, terms) in terms.iter().enumerate() {
        for &(at, weight) in terms {
            y.data[out] += weight * x.data[at];
            dx.data[at] += weight * dy.data[out];
        }
    }
    place.expect(what, &forward(&place.put(&x)?)?, &y)?;
    place.expect(&format!("dx of {what}"), &backward(&place.put(&dy)?)?, &dx)
}

fn check_max(place: &Place, pool: &Pool, x: &Values, axes: &[Taps]) -> Outcome {
    let (output, terms) = terms(x, axes);
    let (dy, mut dx) = (Values::random(2, &output), Values::zeros(&x.shape));
    let (mut y, mut picks) = (Values::zeros(&output), Vec::new());
    for (out, terms) in terms.iter().enumerate() {
        let later_wins = |best: usize, at: usize| x.data[at] > x.data[best] || x.data[at].is_nan();
        let best = (terms.iter().map(|term| term.0))
            .reduce(|best, at| if later_wins(best, at) { at } else { best });
        let best = best.expect("no window is empty");
        y.data[out] = x.data[best];
        dx.data[best] += dy.data[out];
        picks.push((best % x.shape[2..].iter().product::<usize>()) as i64);
    }
    let (input, what) = (place.put(x)?, format!("the maxima of {pool:?}"));
    let [values, indices] = pool.max_with_indices(&input)?;
    place.expect(&what, &values, &y)?;
    place.expect(&what, &pool.max(&input)?, &y)?;
    assert_eq!(indices.to_vec::<i64>()?, picks, "{what}");
    place.expect(
        &what,
        &pool.max_gradient(&place.put(&dy)?, &indices, &x.shape)?,
        &dx,
    )
}

/// Windows of `[size, stride, padding, dilation]`, weighted for an average.
fn sliding(
    len: usize,
    outputs: usize,
    [size, stride, padding, dilation]: [usize; 4],
    divisor: Divisor,
) -> Taps {
    let window = |out: usize| {
        let padded = (0..size).map(|tap| out * stride + tap * dilation);
        let inside: Vec<_> = padded
            .clone()
            .map(|i| i.wrapping_sub(padding))
            .filter(|&i| i < len)
            .collect();
        let count = match divisor {
            Divisor::Padded => padded.filter(|&i| i < len + 2 * padding).count() as f64,
            // It is shared between the two axes.
            Divisor::Fixed(divisor) => f64::from(divisor).sqrt(),
            _ => inside.len() as f64,
        };
        inside.into_iter().map(|i| (i, 1.0 / count)).collect()
    };
    (0..outputs).map(window).collect()
}

fn check_pool(place: &Place, pool: &Pool, shape: &[usize], axes: &[Taps]) -> Outcome {
    check_max(place, pool, &Values::random(1, shape), axes)?;
    let case = (&*format!("{pool:?}"), shape, axes);
    check_sums(
        place,
        case,
        |x| pool.average(x),
        |dy| pool.average_gradient(dy, shape),
    )
}

fn check_uneven_pool(place: &Place, shape: [usize; 2], divisor: Divisor) -> Outcome {
    // Rounding up adds a window along the first axis. Along the second it would start in the padding.
    let pool = Pool::new(&[3, 2])
        .stride(&[2])
        .padding(&[1])
        .round_up(true)
        .divisor(divisor);
    let axes = [
        sliding(10, 6, [3, 2, 1, 1], divisor),
        sliding(7, 4, [2, 2, 1, 1], divisor),
    ];
    check_pool(place, &pool, &[shape[0], shape[1], 10, 7], &axes)
}

fn check_adaptive_pool(place: &Place, shape: &[usize], size: &[usize]) -> Outcome {
    let of_axis = |(&len, &outputs): (&usize, &usize)| -> Taps {
        let spans =
            (0..outputs).map(|out| out * len / outputs..((out + 1) * len).div_ceil(outputs));
        spans
            .map(|span| span.clone().map(|i| (i, 1.0 / span.len() as f64)).collect())
            .collect()
    };
    let axes: Vec<_> = shape[2..].iter().zip(size).map(of_axis).collect();
    check_pool(place, &Pool::adaptive(size), shape, &axes)
}

fn nn_pools_take_maxima_and_averages(device: &Device) -> Outcome {
    in_both_layouts(device, |place| {
        for divisor in [Divisor::Padded, Divisor::Inside, Divisor::Fixed(4)] {
            check_uneven_pool(place, [2, 7], divisor)?;
        }
        let dilated = Pool::new(&[3]).stride(&[1]).padding(&[1]).dilation(&[2]);
        let axes = [sliding(9, 7, [3, 1, 1, 2], Divisor::Inside)];
        check_max(place, &dilated, &Values::random(1, &[2, 3, 9]), &axes)?;
        let wide = [(); 2].map(|()| sliding(25, 3, [23, 1, 0, 1], Divisor::Inside));
        check_pool(
            place,
            &Pool::new(&[23]).stride(&[1]),
            &[1, 2, 25, 25],
            &wide,
        )?;
        check_adaptive_pool(place, &[2, 2, 7, 3, 5], &[3, 4, 5])?;
        check_adaptive_pool(place, &[0, 2, 7, 3, 5], &[3, 4, 5])
    })?;
    check_adaptive_pool(
        &Place::new(device, DType::F32, false),
        &[1, 1, 300, 300],
        &[1, 1],
    )
}

fn nn_a_maximum_is_the_first_or_the_last_nan(device: &Device) -> Outcome {
    let (nan, low) = (f64::NAN, f64::NEG_INFINITY);
    let x = Values {
        shape: vec![1, 1, 15],
        data: vec![
            1.0, 2.0, 2.0, nan, 9.0, nan, low, low, low, 0.0, -0.0, -1.0, 3.0, nan, -low,
        ],
    };
    let axes = [sliding(15, 5, [3, 3, 0, 1], Divisor::Inside)];
    check_max(
        &Place::new(device, DType::F32, false),
        &Pool::new(&[3]),
        &x,
        &axes,
    )
}

fn interpolated(
    mode: Interpolation,
    [len, outputs]: [usize; 2],
    aligns: bool,
    factor: Option<f64>,
) -> Taps {
    let scale = factor.map_or(len as f64 / outputs as f64, f64::recip);
    let clamped = |i: f64| i.clamp(0.0, len as f64 - 1.0) as usize;
    let filter = |distance: f64| {
        let a = if mode == Interpolation::Cubic {
            -0.75
        } else {
            -0.5
        };
        match (mode, distance.abs()) {
            (Interpolation::SmoothLinear, d) => (1.0 - d).max(0.0),
            (_, d @ ..=1.0) => (a + 2.0) * d.powi(3) - (a + 3.0) * d * d + 1.0,
            (_, d @ ..=2.0) => a * (d.powi(3) - 5.0 * d * d + 8.0 * d - 4.0),
            _ => 0.0,
        }
    };
    let taps = |out: usize| {
        let out = out as f64;
        let at = match aligns {
            true => out * (len - 1) as f64 / (outputs - 1).max(1) as f64,
            false => (out + 0.5) * scale - 0.5,
        };
        let near =
            |steps: std::ops::Range<i32>| steps.map(move |step| at.floor() + f64::from(step));
        match mode {
            Interpolation::Nearest => vec![(clamped(out * scale), 1.0)],
            Interpolation::NearestExact => vec![(clamped(at + 0.5), 1.0)],
            Interpolation::Linear => near(0..2)
                .map(|i| (clamped(i), 1.0 - (at - i).abs()))
                .collect(),
            Interpolation::Cubic => near(-1..3).map(|i| (clamped(i), filter(at - i))).collect(),
            _ => {
                let weight = |i: usize| filter((at - i as f64) / scale.max(1.0));
                let sum: f64 = (0..len).map(weight).sum();
                (0..len).map(|i| (i, weight(i) / sum)).collect()
            }
        }
    };
    (0..outputs).map(taps).collect()
}

fn check_resize(
    place: &Place,
    mode: Interpolation,
    [shape, size]: [&[usize]; 2],
    aligns: bool,
    factor: Option<f64>,
) -> Outcome {
    let resize = Resize::new(mode, size)
        .align_corners(aligns)
        .factors(&vec![factor; size.len()]);
    let of_axis = |(&len, &outputs)| interpolated(mode, [len, outputs], aligns, factor);
    let axes: Vec<_> = shape[2..].iter().zip(size).map(of_axis).collect();
    let case = (&*format!("{resize:?}"), shape, &axes[..]);
    check_sums(
        place,
        case,
        |x| resize.forward(x),
        |dy| resize.gradient(dy, shape),
    )
}

fn nn_resizing_interpolates(device: &Device) -> Outcome {
    use Interpolation::*;
    in_both_layouts(device, |place| {
        for mode in [
            Nearest,
            NearestExact,
            Linear,
            Cubic,
            SmoothLinear,
            SmoothCubic,
        ] {
            check_resize(place, mode, [&[2, 3, 5, 9], &[16, 4]], false, None)?;
            check_resize(place, mode, [&[1, 2, 5, 3], &[8, 4]], false, Some(1.6))?;
        }
        for mode in [Linear, Cubic] {
            check_resize(place, mode, [&[2, 1, 5, 4], &[11, 1]], true, None)?;
            check_resize(place, mode, [&[2, 1, 1, 4], &[3, 3]], true, None)?;
        }
        check_resize(place, SmoothLinear, [&[1, 2, 60, 45], &[3, 2]], false, None)?;
        check_resize(place, Linear, [&[1, 2, 2, 1], &[40, 30]], false, None)?;
        check_resize(place, Linear, [&[1, 2, 3, 4, 2], &[5, 3, 4]], false, None)
    })
}

fn nn_windows_take_every_type_and_small_bindings(device: &Device) -> Outcome {
    let check = |place: &Place| {
        check_uneven_pool(place, [3, 30], Divisor::Padded)?;
        check_resize(
            place,
            Interpolation::Linear,
            [&[3, 30, 5, 9], &[7, 4]],
            false,
            None,
        )
    };
    in_other_types(device, check)?;
    in_small_bindings(device, check)
}
