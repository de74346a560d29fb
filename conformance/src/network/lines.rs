//! The softmax, attention and normalisations.

use wycl::nn::{Attention, Norm, Running, Softmax};
use wycl::{DType, Device, Tensor};

use super::values::{Place, Values, indices};
use super::{in_both_layouts, in_other_types, in_small_bindings};
use crate::cases;
use crate::support::{Outcome, Stop};
use crate::tensor::compiles_slowly;

cases!(
    nn_a_softmax_is_right_at_every_length,
    nn_a_softmax_takes_infinities_and_nan,
    nn_attention_takes_masks,
    nn_attention_goes_in_blocks,
    nn_normalisations_match_their_definitions,
    nn_a_batch_normalisation_keeps_running_statistics,
    nn_lines_take_every_type_and_small_bindings,
);

const EPSILON: f64 = 0.125;

fn softmax(kind: Softmax, x: &Values, axis: usize) -> Values {
    let (len, inner) = (x.shape[axis], x.shape[axis + 1..].iter().product::<usize>());
    let mut y = x.clone();
    for first in (0..x.data.len()).filter(|at| at / inner % len == 0) {
        let line = (0..len).map(|i| first + i * inner);
        let greatest = line
            .clone()
            .map(|at| x.data[at])
            .fold(f64::NEG_INFINITY, f64::max);
        let sum: f64 = line.clone().map(|at| (x.data[at] - greatest).exp()).sum();
        let is_masked = line.clone().all(|at| x.data[at] == f64::NEG_INFINITY);
        for at in line {
            y.data[at] = match (kind, x.data[at] - greatest - sum.ln()) {
                (Softmax::Safe, _) if is_masked => 0.0,
                (Softmax::Log, logarithm) => logarithm,
                (_, logarithm) => logarithm.exp(),
            };
        }
    }
    y
}

fn check_softmax(place: &Place, shape: &[usize], axis: usize) -> Outcome {
    let (x, dy) = (Values::random(1, shape), Values::random(2, shape));
    for kind in [Softmax::Plain, Softmax::Log] {
        let y = kind.forward(&place.put(&x)?, axis)?;
        place.expect(&format!("{kind:?}"), &y, &softmax(kind, &x, axis))?;
        if x.data.len() <= 100 {
            let dx = x.gradient(&dy, |x| softmax(kind, x, axis));
            place.expect(
                &format!("dx of {kind:?}"),
                &kind.gradient(&place.put(&dy)?, &y, axis)?,
                &dx,
            )?;
        }
    }
    Ok(())
}

fn nn_a_softmax_is_right_at_every_length(device: &Device) -> Outcome {
    in_both_layouts(device, |place| {
        (0..3).try_for_each(|axis| check_softmax(place, &[3, 5, 6], axis))?;
        ([0, 1, 127, 129, 1025].iter()).try_for_each(|&len| check_softmax(place, &[3, len], 1))?;
        check_softmax(place, &[130, 70], 0)
    })?;
    let place = Place::new(device, DType::F32, false);
    check_softmax(&place, &[1 << 18, 2], 0)?;
    check_softmax(&place, &[2, (1 << 18) + 1], 1)
}

fn nn_a_softmax_takes_infinities_and_nan(device: &Device) -> Outcome {
    let (place, low) = (Place::new(device, DType::F32, false), f64::NEG_INFINITY);
    let lines = [
        [low, 1.0],
        [low, low],
        [-low, 0.0],
        [f64::NAN, 0.0],
        [1024.0, 900.0],
    ];
    for len in [2, (1 << 18) + 2] {
        let mut x = Values::from_fn(&[lines.len(), len], || low);
        (x.data.chunks_mut(len).zip(lines)).for_each(|(row, line)| row[..2].copy_from_slice(&line));
        for kind in [Softmax::Plain, Softmax::Safe, Softmax::Log] {
            place.expect(
                &format!("{kind:?}"),
                &kind.forward(&place.put(&x)?, 1)?,
                &softmax(kind, &x, 1),
            )?;
        }
    }
    Ok(())
}

/// `bias` takes the indices of a query and a key.
fn attention([q, k, v]: [&Values; 3], bias: &dyn Fn(usize, usize) -> f64) -> Values {
    let mut scores = Values::zeros(&[q.shape[0], q.shape[1], q.shape[2], k.shape[2]]);
    for i in indices(&scores.shape) {
        let product = |f| q[&[i[0], i[1], i[2], f]] * k[&[i[0], i[1], i[3], f]];
        scores[&i] = (0..q.shape[3]).map(product).sum::<f64>() / (q.shape[3] as f64).sqrt()
            + bias(i[2], i[3]);
    }
    let weights = softmax(Softmax::Safe, &scores, 3);
    let mut y = Values::zeros(&[q.shape[0], q.shape[1], q.shape[2], v.shape[3]]);
    for i in indices(&y.shape) {
        y[&i] = (0..k.shape[2])
            .map(|j| weights[&[i[0], i[1], i[2], j]] * v[&[i[0], i[1], j, i[3]]])
            .sum();
    }
    y
}

fn check_attention(place: &Place, [queries, keys]: [usize; 2]) -> Outcome {
    let shapes = [
        (1, [queries, 3]),
        (2, [keys, 3]),
        (3, [keys, 2]),
        (4, [queries, 2]),
    ];
    let [q, k, v, dy] =
        &shapes.map(|(seed, [len, features])| Values::random(seed, &[2, 2, len, features]));
    let added = Values::random(5, &[queries, keys]);
    let mut kept = added.map(|value| f64::from(value > -1.0));
    kept.data[..keys].fill(0.0);
    let layers: [(Attention, &dyn Fn(usize, usize) -> f64); 3] = [
        (Attention::new().causal(true), &|i, j| {
            f64::from(j <= i).ln()
        }),
        (Attention::new().mask(&place.put(&added)?), &|i, j| {
            added[&[i, j]]
        }),
        (
            Attention::new().mask(&place.put_as(DType::Bool, &kept)?),
            &|i, j| kept[&[i, j]].ln(),
        ),
    ];
    let [query, key, value] = &[place.put(q)?, place.put(k)?, place.put(v)?];
    for (layer, bias) in layers {
        let what = format!("{layer:?}");
        place.expect(
            &what,
            &layer.forward(query, key, value)?,
            &attention([q, k, v], bias),
        )?;
        if queries * keys > 50 {
            continue;
        }
        let expected = [
            q.gradient(dy, |q| attention([q, k, v], bias)),
            k.gradient(dy, |k| attention([q, k, v], bias)),
            v.gradient(dy, |v| attention([q, k, v], bias)),
        ];
        for (result, expected) in layer
            .gradients(&place.put(dy)?, query, key, value)?
            .iter()
            .zip(expected)
        {
            place.expect(&format!("a gradient of {what}"), result, &expected)?;
        }
    }
    Ok(())
}

fn nn_attention_takes_masks(device: &Device) -> Outcome {
    in_both_layouts(device, |place| {
        ([[4, 6], [5, 3], [2, 0], [33, 40]].iter())
            .try_for_each(|&lens| check_attention(place, lens))
    })
}

/// With equal scores, a causal query takes the mean of the values so far.
fn nn_attention_goes_in_blocks(device: &Device) -> Outcome {
    if compiles_slowly(device) {
        return Err(Stop::Skip("too slow for a software driver".into()));
    }
    let (place, len) = (Place::new(device, DType::F32, false), 5800);
    let (shape, layer) = ([1, 1, len, 1], Attention::new().causal(true));
    let (zeros, v) = (
        Tensor::zeros(device, DType::F32, &shape)?,
        Values::random(1, &shape),
    );
    let (mut y, mut dv, mut sums) = (v.clone(), v.clone(), [0.0; 2]);
    for (i, back) in (0..len).zip((0..len).rev()) {
        sums = [
            sums[0] + v.data[i],
            sums[1] + v.data[back] / (back + 1) as f64,
        ];
        (y.data[i], dv.data[back]) = (sums[0] / (i + 1) as f64, sums[1]);
    }
    let v = place.put(&v)?;
    place.expect("the means", &layer.forward(&zeros, &zeros, &v)?, &y)?;
    place.expect("dv", &layer.gradients(&v, &zeros, &zeros, &v)?[2], &dv)
}

/// Which statistic, and which weight and bias, belong to an index.
type Membership<'a> = &'a dyn Fn(&[usize]) -> [usize; 2];

/// The mean and the variance of each statistic.
fn moments(x: &Values, of: Membership<'_>) -> Vec<[f64; 2]> {
    let mut members: Vec<Vec<f64>> = Vec::new();
    for index in indices(&x.shape) {
        members.resize(members.len().max(of(&index)[0] + 1), Vec::new());
        members[of(&index)[0]].push(x[&index]);
    }
    let of_members = |values: &Vec<f64>| {
        let mean = values.iter().sum::<f64>() / values.len() as f64;
        [
            mean,
            values
                .iter()
                .map(|value| (value - mean).powi(2))
                .sum::<f64>()
                / values.len() as f64,
        ]
    };
    members.iter().map(of_members).collect()
}

fn normalised([x, weight, bias]: [&Values; 3], moments: &[[f64; 2]], of: Membership<'_>) -> Values {
    let mut y = x.clone();
    for index in indices(&x.shape) {
        let [statistic, parameter] = of(&index);
        let [mean, variance] = moments[statistic];
        y[&index] = (x[&index] - mean) / (variance + EPSILON).sqrt() * weight.data[parameter]
            + bias.data[parameter];
    }
    y
}

fn expect_gradients(
    place: &Place,
    results: [Option<Tensor>; 3],
    [x, w, b, dy]: [&Values; 4],
    function: impl Fn([&Values; 3]) -> Values,
) -> Outcome {
    let expected = [
        x.gradient(dy, |x| function([x, w, b])),
        w.gradient(dy, |w| function([x, w, b])),
        b.gradient(dy, |b| function([x, w, b])),
    ];
    for ((what, result), expected) in ["dx", "dw", "db"].iter().zip(results).zip(expected) {
        place.expect(what, &result.expect("it was wanted"), &expected)?;
    }
    Ok(())
}

fn check_norms(place: &Place, shape: [usize; 3]) -> Outcome {
    let [_, channels, len] = shape;
    let norms: [(Norm, &[usize], Membership<'_>); 3] = [
        (Norm::batch(EPSILON), &[channels], &|i| [i[1], i[1]]),
        (Norm::group(2, EPSILON), &[channels], &|i| {
            [2 * i[0] + 2 * i[1] / channels, i[1]]
        }),
        (Norm::layer(2, EPSILON), &[channels, len], &|i| {
            [i[0], i[1] * len + i[2]]
        }),
    ];
    for (norm, parameters, of) in norms {
        let [x, w, b, dy] = &[
            (1, &shape[..]),
            (2, parameters),
            (3, parameters),
            (4, &shape),
        ]
        .map(|(seed, shape)| Values::random(seed, shape));
        let function = |operands: [&Values; 3]| normalised(operands, &moments(operands[0], of), of);
        let (input, weight, what) = (place.put(x)?, place.put(w)?, format!("{norm:?}"));
        let bare = function([x, &w.map(|_| 1.0), &b.map(|_| 0.0)]);
        place.expect(&what, &norm.forward(&input, None, None)?.0, &bare)?;
        let (y, kept) = norm.forward(&input, Some(&weight), Some(&place.put(b)?))?;
        place.expect(&what, &y, &function([x, w, b]))?;
        if x.data.len() <= 100 {
            let results =
                norm.gradients(&place.put(dy)?, &input, Some(&weight), &kept, [true; 3])?;
            expect_gradients(place, results, [x, w, b, dy], function)?;
        }
    }
    Ok(())
}

fn nn_normalisations_match_their_definitions(device: &Device) -> Outcome {
    in_both_layouts(device, |place| {
        ([[3, 4, 5], [1, 2, 1], [5, 6, 129]].iter())
            .try_for_each(|&shape| check_norms(place, shape))
    })
}

fn nn_a_batch_normalisation_keeps_running_statistics(device: &Device) -> Outcome {
    in_both_layouts(device, |place| {
        let [x, w, b, dy] = &[(1, &[4, 3, 5][..]), (2, &[3]), (3, &[3]), (4, &[4, 3, 5])]
            .map(|(seed, shape)| Values::random(seed, shape));
        let (norm, of): (_, Membership<'_>) = (Norm::batch(EPSILON), &|i| [i[1], i[1]]);
        let (input, weight, bias) = (place.put(x)?, place.put(w)?, place.put(b)?);
        let (mean, variance) = (&place.put(&w.map(|_| 1.0))?, &place.put(&w.map(|_| 2.0))?);
        let running = Running::new(mean, variance);
        let (y, _) = norm.train(&input, Some(&weight), Some(&bias), running, 0.25)?;
        place.expect("training", &y, &normalised([x, w, b], &moments(x, of), of))?;

        let moved =
            |[mean, variance]: [f64; 2]| [0.75 + 0.25 * mean, 1.5 + 0.25 * variance * 20.0 / 19.0];
        let kept: Vec<_> = moments(x, of).into_iter().map(moved).collect();
        let function = |operands: [&Values; 3]| normalised(operands, &kept, of);
        let y = norm.infer(&input, Some(&weight), Some(&bias), running)?;
        place.expect("inference", &y, &function([x, w, b]))?;
        let results =
            norm.inference_gradients(&place.put(dy)?, &input, Some(&weight), running, [true; 3])?;
        expect_gradients(place, results, [x, w, b, dy], function)
    })
}

fn nn_lines_take_every_type_and_small_bindings(device: &Device) -> Outcome {
    in_other_types(device, |place| {
        check_softmax(place, &[3, 7], 1)?;
        check_attention(place, [4, 6])?;
        check_norms(place, [3, 4, 5])
    })?;
    in_small_bindings(device, |place| {
        check_softmax(place, &[9, 100, 7], 1)?;
        check_attention(place, [50, 40])?;
        check_norms(place, [20, 6, 50])?;
        check_norms(place, [2, 2, 600])
    })
}
