//! Activations, losses and dropout.

use std::f64::consts::PI;

use wycl::nn::{self, Activation, Loss, Total};
use wycl::{DType, Device, Random, Tensor};

use super::values::{Place, Values};
use crate::cases;
use crate::support::Outcome;
use crate::tensor::compiles_slowly;

cases!(
    nn_activations_match_their_definitions,
    nn_losses_match_their_definitions,
    nn_dropout_keeps_the_expected_share,
);

fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

/// The integral of the standard normal density up to `x`, by its series.
fn normal_share(x: f64) -> f64 {
    let x = x.clamp(-9.0, 9.0);
    let terms = (1..200).scan(x, |term, n| {
        Some(std::mem::replace(
            term,
            *term * x * x / f64::from(2 * n + 1),
        ))
    });
    0.5 + terms.sum::<f64>() * (-0.5 * x * x).exp() / (2.0 * PI).sqrt()
}

fn nn_activations_match_their_definitions(device: &Device) -> Outcome {
    let activations: [(Activation, fn(f64) -> f64); 9] = [
        (Activation::Relu, |x| x.max(0.0)),
        (Activation::LeakyRelu(0.25), |x| x.max(0.25 * x)),
        (Activation::Elu(0.5), |x| {
            if x > 0.0 { x } else { 0.5 * x.exp_m1() }
        }),
        (Activation::Sigmoid, sigmoid),
        (Activation::Tanh, f64::tanh),
        (Activation::Silu, |x| x * sigmoid(x)),
        (Activation::Softplus, |x| x.exp().ln_1p()),
        (Activation::Gelu, |x| x * normal_share(x)),
        (Activation::GeluTanh, |x| {
            0.5 * x * (1.0 + ((2.0 / PI).sqrt() * (x + 0.044715 * x.powi(3))).tanh())
        }),
    ];
    let forms = [(DType::F32, 2.0), (DType::F32, 128.0), (DType::F16, 2.0)];
    for &(dtype, scale) in &forms[..if compiles_slowly(device) { 2 } else { 3 }] {
        let place = Place::new(device, dtype, true);
        let (x, dy) = (
            Values::random(1, &[5, 9]).map(|x| scale * x),
            Values::random(2, &[5, 9]),
        );
        let (input, slopes) = (place.put(&x)?, place.put(&dy)?);
        for (activation, function) in activations {
            let what = format!("{activation:?}");
            place.expect(&what, &activation.forward(&input)?, &x.map(function))?;
            let dx = x.gradient(&dy, |x| x.map(function));
            place.expect(
                &format!("dx of {what}"),
                &activation.gradient(&slopes, &input)?,
                &dx,
            )?;
        }
    }
    Ok(())
}

fn nn_losses_match_their_definitions(device: &Device) -> Outcome {
    fn entropy(p: f64, target: f64) -> f64 {
        -target * p.ln() - (1.0 - target) * (1.0 - p).ln()
    }
    let losses: [(Loss, fn(f64, f64) -> f64); 5] = [
        (Loss::Squared, |x, t| (x - t).powi(2)),
        (Loss::Absolute, |x, t| (x - t).abs()),
        (Loss::Huber(0.25), |x, t| match (x - t).abs() {
            d @ ..0.25 => 0.5 * d * d,
            d => 0.25 * (d - 0.125),
        }),
        (Loss::BinaryCrossEntropy, entropy),
        (Loss::BinaryCrossEntropyWithLogits, |x, t| {
            entropy(sigmoid(x), t)
        }),
    ];
    let place = Place::new(device, DType::F32, true);
    let x = Values::random(1, &[4, 7]).map(|x| x / 4.0 + 0.5);
    let target = Values::random(2, &[4, 7]).map(|t| (t * 2.0).round() / 8.0 + 0.5);
    let operands = [place.put(&x)?, place.put(&target)?];
    for (loss, function) in losses {
        for total in [Total::Each, Total::Mean, Total::Sum] {
            let totalled = |x: &Values| {
                let mut each = x
                    .data
                    .iter()
                    .zip(&target.data)
                    .map(|(&x, &t)| function(x, t));
                match total {
                    Total::Each => {
                        Values::from_fn(&x.shape, || each.next().expect("it has this shape"))
                    }
                    Total::Mean => Values::from_fn(&[], || each.clone().sum::<f64>() / 28.0),
                    _ => Values::from_fn(&[], || each.clone().sum()),
                }
            };
            let (y, what) = (totalled(&x), format!("{loss:?}, {total:?}"));
            let dy = Values::random(3, &y.shape);
            place.expect(&what, &loss.forward(&operands[0], &operands[1], total)?, &y)?;
            let dx = loss.gradient(&place.put(&dy)?, &operands[0], &operands[1], total)?;
            place.expect(&what, &dx, &x.gradient(&dy, totalled))?;
        }
    }
    Ok(())
}

fn nn_dropout_keeps_the_expected_share(device: &Device) -> Outcome {
    let (x, mut random) = (
        Tensor::full(device, DType::F32, &[100, 100], 3)?,
        Random::new(1),
    );
    for (probability, value, expected) in [
        (0.0, 3.0, 10_000..10_001),
        (0.75, 12.0, 2300..2700),
        (1.0, 0.0, 0..1),
    ] {
        let [y, kept] = nn::dropout(&x, probability, &mut random)?;
        let (y, flags) = (y.to_vec::<f32>()?, kept.cast(DType::F32)?.to_vec::<f32>()?);
        assert!(expected.contains(&(flags.iter().sum::<f32>() as usize)));
        assert!(y.iter().zip(flags).all(|(&y, flag)| y == flag * value));
        assert_eq!(
            nn::dropout_gradient(&x, &kept, probability)?.to_vec::<f32>()?,
            y
        );
    }
    let draw = |random: &mut Random| nn::dropout(&x, 0.5, random)?[0].to_vec::<f32>();
    let first = draw(&mut random.clone())?;
    assert_eq!(draw(&mut random)?, first);
    assert_ne!(draw(&mut random)?, first);
    Ok(())
}
