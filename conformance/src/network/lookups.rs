//! Embeddings and the negative log-likelihood.

use fastrand::Rng;
use wycl::nn::{self, Likelihood, Total};
use wycl::{DType, Device, ErrorCode};

use super::values::{Place, Values, indices};
use super::{in_both_layouts, in_other_types, in_small_bindings};
use crate::cases;
use crate::support::Outcome;

cases!(
    nn_embeddings_pick_rows,
    nn_gradients_of_gathers_add_up,
    nn_likelihoods_follow_labels
);

fn labels(shape: &[usize], classes: usize) -> Values {
    let mut rng = Rng::with_seed(1);
    Values::from_fn(shape, || rng.usize(..classes) as f64)
}

fn check_embedding(place: &Place, [rows, columns, count]: [usize; 3]) -> Outcome {
    let (table, picks) = (
        Values::random(1, &[rows, columns]),
        labels(&[2, count], rows),
    );
    let dy = Values::random(2, &[2, count, columns]);
    let (mut y, mut gradient) = (dy.clone(), Values::zeros(&table.shape));
    for index in indices(&dy.shape) {
        let entry = [picks[&index[..2]] as usize, index[2]];
        y[&index] = table[&entry];
        gradient[&entry] += if entry[0] == 1 { 0.0 } else { dy[&index] };
    }
    let picks = place.put_as(
        if count % 2 == 0 {
            DType::I64
        } else {
            DType::I32
        },
        &picks,
    )?;
    place.expect("the rows", &nn::embedding(&place.put(&table)?, &picks)?, &y)?;
    place.expect(
        "the gradient",
        &nn::embedding_gradient(&place.put(&dy)?, &picks, rows, Some(1))?,
        &gradient,
    )
}

fn nn_embeddings_pick_rows(device: &Device) -> Outcome {
    in_both_layouts(device, |place| {
        ([[7, 5, 30], [1, 257, 1], [3, 2, 0]].iter())
            .try_for_each(|&size| check_embedding(place, size))
    })?;
    check_embedding(&Place::new(device, DType::F32, false), [1, 2, 40_000])?;
    in_other_types(device, |place| check_embedding(place, [7, 5, 30]))?;
    in_small_bindings(device, |place| check_embedding(place, [300, 19, 150]))
}

fn check_gather(place: &Place, shape: [usize; 3], picked: [usize; 3]) -> Outcome {
    let len = shape[1] as f64;
    let picks = labels(&picked, 2 * shape[1]).map(|index| index - len);
    let dy = Values::random(1, &[picked[0], picked[1], shape[2]]);
    let mut dx = Values::zeros(&shape);
    for index in indices(&dy.shape) {
        let pick = picks[&[index[0], index[1], index[2] % picked[2]]].rem_euclid(len);
        dx[&[index[0] % shape[0], pick as usize, index[2]]] += dy[&index];
    }
    let (dy, picks) = (place.put(&dy)?, place.put_as(DType::I64, &picks)?);
    place.expect("dx", &nn::gather_gradient(&dy, &picks, 1, &shape)?, &dx)
}

fn nn_gradients_of_gathers_add_up(device: &Device) -> Outcome {
    in_both_layouts(device, |place| {
        check_gather(place, [2, 3, 4], [2, 9, 4])?;
        check_gather(place, [1, 5, 3], [4, 2, 1])?;
        check_gather(place, [2, 3, 4], [2, 0, 4])
    })?;
    let place = Place::new(device, DType::F32, false);
    let fours = Values::from_fn(&[3], || 4.0);
    let (dy, picks) = (place.put(&fours)?, place.put_as(DType::I64, &fours)?);
    let code = |dy, len| {
        nn::gather_gradient(dy, &picks, 0, &[len])
            .err()
            .map(|error| error.code())
    };
    assert_eq!(code(&dy, 4), Some(ErrorCode::OutOfRange));
    assert_eq!(code(&dy.slice(0, 1..)?, 5), Some(ErrorCode::Invalid));
    Ok(())
}

fn check_likelihood(place: &Place, shape: [usize; 3]) -> Outcome {
    let (x, weights) = (
        Values::random(1, &shape),
        Values::random(2, &shape[1..2]).map(f64::abs),
    );
    let samples = [shape[0], shape[2]];
    for (ignored, has_weights) in [(-100.0, false), (1.0, true)] {
        let labels =
            labels(&samples, shape[1]).map(|label| if label == 1.0 { ignored } else { label });
        let weight_of = |label: f64| match has_weights {
            _ if label == ignored => 0.0,
            true => weights.data[label as usize],
            false => 1.0,
        };
        let weight: f64 = labels.data.iter().map(|&label| weight_of(label)).sum();
        for total in [Total::Each, Total::Mean, Total::Sum] {
            let dy = Values::random(3, if total == Total::Each { &samples } else { &[] });
            let (mut y, mut dx) = (Values::zeros(&dy.shape), Values::zeros(&shape));
            let divisor = if total == Total::Mean { weight } else { 1.0 };
            for index in indices(&samples).filter(|index| labels[index] != ignored) {
                let (entry, out) = (
                    [index[0], labels[&index] as usize, index[1]],
                    dy.position(&index),
                );
                y.data[out] -= weight_of(labels[&index]) * x[&entry];
                dx[&entry] = -weight_of(labels[&index]) * dy.data[out] / divisor;
            }
            let mut layer = Likelihood::new(total).ignore(ignored as i64);
            if has_weights {
                layer = layer.weights(&place.put(&weights)?);
            }
            let (labels, what) = (place.put_as(DType::I64, &labels)?, format!("{layer:?}"));
            let [loss, weight] = layer.forward(&place.put(&x)?, &labels)?;
            place.expect(&what, &loss, &y.map(|sum| sum / divisor))?;
            place.expect(
                &what,
                &layer.gradient(&place.put(&dy)?, &labels, &weight, &shape)?,
                &dx,
            )?;
        }
    }
    Ok(())
}

fn nn_likelihoods_follow_labels(device: &Device) -> Outcome {
    in_both_layouts(device, |place| {
        let shapes = [[9, 4, 1], [0, 4, 1], [3, 5, 86], [2049, 3, 2]];
        shapes
            .iter()
            .try_for_each(|&shape| check_likelihood(place, shape))
    })?;
    in_other_types(device, |place| check_likelihood(place, [9, 4, 2]))?;
    in_small_bindings(device, |place| check_likelihood(place, [3, 10, 300]))
}
