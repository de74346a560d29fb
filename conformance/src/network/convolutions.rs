//! Convolutions and linear layers.

use wycl::nn::{self, Convolution};
use wycl::{Backend, DType, Device, Tensor};

use super::values::{Place, Values, indices};
use super::{in_both_layouts, in_other_types, in_small_bindings};
use crate::cases;
use crate::support::{Outcome, limited};
use crate::tensor::matrix_units::with_units;

cases!(
    nn_convolutions_are_right_around_the_tile,
    nn_convolutions_take_strides_padding_dilation_and_groups,
    nn_convolutions_take_one_and_three_axes,
    nn_convolutions_take_every_float_type,
    nn_convolutions_are_cut_to_fit_bindings,
    nn_large_convolutions_match_the_cpu_device,
    nn_large_half_convolutions_match_the_cpu_device,
    nn_matrix_units_convolve,
    nn_linear_layers_add_their_bias,
);

/// A convolution from the `large` image, whose transpose goes the other way.
#[derive(Clone, Copy, Debug)]
struct Case {
    large: &'static [usize],
    channels: usize,
    taps: &'static [usize],
    stride: &'static [usize],
    padding: &'static [usize],
    dilation: &'static [usize],
    groups: usize,
}

const fn plain(large: &'static [usize], channels: usize, taps: &'static [usize]) -> Case {
    Case {
        large,
        channels,
        taps,
        stride: &[1; 3],
        padding: &[0; 3],
        dilation: &[1; 3],
        groups: 1,
    }
}

impl Case {
    /// The layer, its transpose, and the shapes of the small image and of the weights.
    fn layers(&self) -> ([Convolution; 2], [Vec<usize>; 2]) {
        let axes = self.taps.len();
        let (mut small, mut left_over) = (vec![self.large[0], self.channels], Vec::new());
        for axis in 0..axes {
            let window = (self.taps[axis] - 1) * self.dilation[axis] + 1;
            let room = self.large[2 + axis] + 2 * self.padding[axis] - window;
            small.push(room / self.stride[axis] + 1);
            left_over.push(room % self.stride[axis]);
        }
        let layer = (Convolution::new().stride(&self.stride[..axes]))
            .padding(&self.padding[..axes])
            .dilation(&self.dilation[..axes])
            .groups(self.groups);
        let weights = [&[self.channels, self.large[1] / self.groups], self.taps].concat();
        (
            [layer.clone(), layer.transposed(&left_over)],
            [small, weights],
        )
    }

    /// The convolution of `x`, and the gradients of `x` and `w`.
    fn reference(&self, x: &Values, w: &Values, dy: &Values) -> [Values; 3] {
        let [mut y, mut dx, mut dw] = [dy, x, w].map(|like| Values::zeros(&like.shape));
        let taps: Vec<_> = indices(&w.shape[1..]).collect();
        for (at_y, out) in indices(&dy.shape).enumerate() {
            let group = out[1] / (self.channels / self.groups);
            'taps: for (number, tap) in taps.iter().enumerate() {
                let mut at_x = out[0] * x.shape[1] + group * w.shape[1] + tap[0];
                for axis in 0..self.taps.len() {
                    let padded =
                        out[2 + axis] * self.stride[axis] + tap[1 + axis] * self.dilation[axis];
                    let i = padded.wrapping_sub(self.padding[axis]);
                    if i >= x.shape[2 + axis] {
                        continue 'taps;
                    }
                    at_x = at_x * x.shape[2 + axis] + i;
                }
                let at_w = out[1] * taps.len() + number;
                y.data[at_y] += x.data[at_x] * w.data[at_w];
                dx.data[at_x] += dy.data[at_y] * w.data[at_w];
                dw.data[at_w] += dy.data[at_y] * x.data[at_x];
            }
        }
        [y, dx, dw]
    }

    fn check(&self, place: &Place) -> Outcome {
        let ([layer, transposed], [small, weights]) = self.layers();
        let host = [(1, self.large), (2, &weights), (3, &small)]
            .map(|(seed, shape)| Values::random(seed, shape));
        let [y, dx, dw] = self.reference(&host[0], &host[1], &host[2]);
        let [x, w, dy] = [
            place.put(&host[0])?,
            place.put(&host[1])?,
            place.put(&host[2])?,
        ];
        let expect = |what: &str, result: Tensor, expected| {
            place.expect(&format!("{what} of {self:?}"), &result, expected)
        };
        let with_bias = |image: &Values| {
            let (bias, mut sum) = (Values::random(4, &image.shape[1..2]), image.clone());
            indices(&image.shape).for_each(|index| sum[&index] += bias.data[index[1]]);
            place.put(&bias).map(|bias| (bias, sum))
        };
        let ((small_bias, biased_y), (large_bias, biased_dx)) = (with_bias(&y)?, with_bias(&dx)?);
        expect(
            "the output",
            layer.forward(&x, &w, Some(&small_bias))?,
            &biased_y,
        )?;
        expect("dx", layer.input_gradient(&dy, &w, self.large)?, &dx)?;
        expect("dw", layer.weight_gradient(&dy, &x, &weights)?, &dw)?;
        expect(
            "the transpose",
            transposed.forward(&dy, &w, Some(&large_bias))?,
            &biased_dx,
        )?;
        expect("its dx", transposed.input_gradient(&x, &w, &small)?, &y)?;
        expect(
            "its dw",
            transposed.weight_gradient(&x, &dy, &weights)?,
            &dw,
        )
    }
}

fn check_all(cases: &[Case]) -> impl Fn(&Place) -> Outcome {
    |place| cases.iter().try_for_each(|case| case.check(place))
}

fn nn_convolutions_are_right_around_the_tile(device: &Device) -> Outcome {
    let cases = [
        plain(&[1, 1, 1, 1], 1, &[1, 1]),
        plain(&[1, 8, 4, 8], 32, &[1, 1]),
        plain(&[1, 7, 3, 11], 31, &[1, 1]),
        plain(&[1, 9, 1, 31], 33, &[1, 1]),
        plain(&[3, 4, 6, 7], 9, &[3, 2]),
        plain(&[2, 150, 4, 4], 12, &[3, 3]),
        plain(&[0, 3, 4, 4], 2, &[3, 3]),
        plain(&[2, 0, 4, 4], 2, &[3, 3]),
    ];
    in_both_layouts(device, check_all(&cases))
}

const UNEVEN: Case = Case {
    stride: &[2, 3],
    padding: &[1, 2],
    dilation: &[2, 1],
    groups: 2,
    ..plain(&[2, 10, 9, 12], 14, &[3, 2])
};

fn nn_convolutions_take_strides_padding_dilation_and_groups(device: &Device) -> Outcome {
    let cases = [
        UNEVEN,
        Case {
            stride: &[4, 6],
            padding: &[7, 0],
            dilation: &[6, 4],
            ..plain(&[2, 5, 8, 23], 6, &[3, 4])
        },
        Case {
            padding: &[1, 1],
            groups: 6,
            ..plain(&[3, 6, 7, 9], 12, &[3, 3])
        },
        Case {
            stride: &[5, 5],
            padding: &[4, 4],
            ..plain(&[1, 2, 1, 2], 3, &[1, 2])
        },
    ];
    in_both_layouts(device, check_all(&cases))
}

fn nn_convolutions_take_one_and_three_axes(device: &Device) -> Outcome {
    let cases = [
        Case {
            padding: &[20],
            ..plain(&[2, 3, 50], 8, &[33])
        },
        Case {
            padding: &[9],
            ..plain(&[1, 1, 60], 8, &[32])
        },
        Case {
            stride: &[1, 2, 1],
            padding: &[1, 0, 1],
            dilation: &[2, 1, 1],
            ..plain(&[2, 3, 4, 5, 6], 7, &[2, 3, 3])
        },
    ];
    in_both_layouts(device, check_all(&cases))
}

fn nn_convolutions_take_every_float_type(device: &Device) -> Outcome {
    UNEVEN.check(&Place::new(device, DType::F16, true))?;
    in_other_types(device, check_all(&[UNEVEN]))
}

fn nn_convolutions_are_cut_to_fit_bindings(device: &Device) -> Outcome {
    let cases = [
        plain(&[3, 12, 12, 13], 10, &[3, 3]),
        Case {
            groups: 2,
            ..plain(&[2, 40, 4, 5], 30, &[3, 3])
        },
    ];
    in_small_bindings(device, check_all(&cases))
}

/// These fill a GPU, and so take each of its tiles. Their sums are exact in any order.
fn nn_large_convolutions_match_the_cpu_device(device: &Device) -> Outcome {
    let is_gpu = device.device_type().is_gpu();
    if device.backend() == Backend::Host {
        // Its patches are cut along the rows of an image.
        return plain(&[1, 30, 110, 90], 1, &[3, 3]).check(&Place::new(device, DType::F32, false));
    }
    let cases = [
        plain(&[1, 2, 200, 203], 1, &[3, 3]),
        plain(&[4, 15, 130, 131], 16, &[3, 3]),
        plain(&[4, 32, 130, 131], 31, &[3, 3]),
        plain(&[2, 64, 97, 99], 64, &[3, 3]),
        plain(&[9, 3, 115, 115], 63, &[7, 7]),
        plain(&[31, 127, 30, 30], 128, &[3, 3]),
        plain(&[31, 256, 9, 9], 257, &[3, 3]),
        plain(&[31, 64, 58, 58], 64, &[3, 3]),
    ];
    check_exactly(
        device,
        DType::F32,
        &cases[..if is_gpu { cases.len() } else { 1 }],
    )
}

/// These are large enough for cooperative matrices, where a GPU has them.
fn nn_large_half_convolutions_match_the_cpu_device(device: &Device) -> Outcome {
    let padded = |large, channels| Case {
        padding: &[1; 3],
        ..plain(large, channels, &[3, 3])
    };
    let cases = [
        padded(&[9, 23, 12, 14], 33),
        padded(&[8, 70, 5, 5], 31),
        Case {
            large: &[7, 34, 21, 30],
            channels: 44,
            ..UNEVEN
        },
        padded(&[9, 64, 56, 56], 64),
        padded(&[17, 127, 29, 27], 129),
        padded(&[31, 256, 7, 7], 257),
        padded(&[1, 40, 160, 162], 31),
        plain(&[16, 136, 32, 32], 256, &[1, 1]),
        plain(&[8, 3, 115, 115], 63, &[7, 7]),
        plain(&[8, 72, 2000], 96, &[35]),
        plain(&[3, 33, 18, 19, 20], 70, &[2, 3, 3]),
        Case {
            large: &[15, 130, 61, 90],
            channels: 140,
            ..UNEVEN
        },
    ];
    let count = if device.device_type().is_gpu() {
        cases.len()
    } else {
        1
    };
    check_exactly(device, DType::F16, &cases[..count])
}

/// One kernel only, as a software driver takes long to compile each. With half as many channels, it
/// would hardly repay its packing there, and might not be chosen.
fn nn_matrix_units_convolve(device: &Device) -> Outcome {
    let place = Place::new(&with_units(device)?.build(), DType::F16, false);
    let case = Case {
        large: &[7, 94, 21, 33],
        channels: 44,
        ..UNEVEN
    };
    let ([layer, _], [small, weights]) = case.layers();
    let (x, w) = (Values::random(1, case.large), Values::random(2, &weights));
    let [y, ..] = case.reference(&x, &w, &Values::zeros(&small));
    place.expect(
        "the output",
        &layer.forward(&place.put(&x)?, &place.put(&w)?, None)?,
        &y,
    )
}

/// Compares with `f32` on the CPU device, on small integers, so that only the last rounding is inexact.
fn check_exactly(device: &Device, dtype: DType, cases: &[Case]) -> Outcome {
    let places = [
        Place::new(&Device::select("host")?, DType::F32, false),
        Place::new(device, dtype, false),
        Place::new(
            &limited(device, "local_memory=16K")?,
            dtype,
            dtype == DType::F16,
        ),
    ];
    for case in cases {
        let ([layer, _], [small, weights]) = case.layers();
        let mut rng = fastrand::Rng::with_seed(1);
        let host = [case.large, &weights, &small, &small[1..2]]
            .map(|shape| Values::from_fn(shape, || rng.i32(-3..4).into()));
        let results = |place: &Place| -> wycl::Result<[Vec<f32>; 3]> {
            let put = |number: usize| place.put(&host[number]);
            let [x, w, dy, bias] = [put(0)?, put(1)?, put(2)?, put(3)?];
            let rounded = |result: Tensor| result.cast(dtype)?.cast(DType::F32)?.to_vec();
            Ok([
                rounded(layer.forward(&x, &w, Some(&bias))?)?,
                rounded(layer.input_gradient(&dy, &w, case.large)?)?,
                rounded(layer.weight_gradient(&dy, &x, &weights)?)?,
            ])
        };
        let expected = results(&places[0])?;
        for place in &places[1..] {
            assert!(results(place)? == expected, "{case:?}");
        }
    }
    Ok(())
}

fn check_linear(place: &Place, [rows, inputs, outputs]: [usize; 3]) -> Outcome {
    let [x, w, bias] = [
        (1, &[1, rows, inputs][..]),
        (2, &[outputs, inputs]),
        (3, &[outputs]),
    ]
    .map(|(seed, shape)| Values::random(seed, shape));
    let mut y = Values::zeros(&[1, rows, outputs]);
    for index in indices(&y.shape) {
        let product = |k| x[&[0, index[1], k]] * w[&[index[2], k]];
        y[&index] = bias.data[index[2]] + (0..inputs).map(product).sum::<f64>();
    }
    let result = nn::linear(&place.put(&x)?, &place.put(&w)?, Some(&place.put(&bias)?))?;
    place.expect("a linear layer", &result, &y)
}

fn nn_linear_layers_add_their_bias(device: &Device) -> Outcome {
    let sizes = [
        [36, 8, 40],
        [33, 7, 31],
        [33, 8, 31],
        [1, 75, 100],
        [5, 9000, 2],
        [16, 9000, 12],
        [3, 0, 2],
        [70, 3, 1],
    ];
    in_both_layouts(device, |place| {
        sizes.iter().try_for_each(|&size| check_linear(place, size))
    })?;
    in_other_types(device, |place| check_linear(place, sizes[0]))?;
    in_small_bindings(device, |place| {
        ([[70, 24, 100], [2, 1500, 3], [3, 2, 1100]].iter())
            .try_for_each(|&size| check_linear(place, size))
    })
}
