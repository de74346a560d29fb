//! What layers refuse, and that they are commands like any other.

use wycl::nn::{
    self, Attention, Convolution, Interpolation, Likelihood, Norm, Pool, Resize, Softmax, Total,
};
use wycl::{DType, Device, ErrorCode, Queue, Random, Tensor};

use crate::cases;
use crate::support::{Outcome, assert_error};
use crate::tensor::running_kernels;

cases!(
    nn_layers_name_what_is_wrong,
    nn_an_index_out_of_range_is_an_error,
    nn_gradients_are_the_same_on_every_run,
    nn_layers_replay_in_a_graph,
);

fn nn_layers_name_what_is_wrong(device: &Device) -> Outcome {
    let zeros = |shape: &[usize]| Tensor::zeros(device, DType::F32, shape);
    let (x, w, plain) = (
        zeros(&[1, 4, 5, 5])?,
        zeros(&[6, 4, 3, 3])?,
        Convolution::new,
    );
    let resize = || Resize::new(Interpolation::Nearest, &[2]);
    for (result, word) in [
        (
            plain().forward(&zeros(&[4, 5])?, &w, None),
            "batch, channels",
        ),
        (
            plain().forward(&x.cast(DType::I32)?, &w, None),
            "float type",
        ),
        (plain().forward(&x, &w.cast(DType::F16)?, None), "one type"),
        (plain().forward(&x, &w, Some(&zeros(&[5])?)), "the bias"),
        (plain().groups(2).forward(&x, &w, None), "take 8 channels"),
        (plain().groups(0).forward(&x, &w, None), "0 groups"),
        (plain().stride(&[0]).forward(&x, &w, None), "stride"),
        (plain().padding(&[1, 2, 3]).forward(&x, &w, None), "2 axes"),
        (plain().padding(&[usize::MAX]).forward(&x, &w, None), "2^30"),
        (
            plain().dilation(&[3]).forward(&x, &w, None),
            "a window of 7",
        ),
        (
            plain()
                .transposed(&[1])
                .forward(&zeros(&[1, 6, 2, 2])?, &w, None),
            "output padding",
        ),
        (plain().input_gradient(&x, &w, x.shape()), "[1, 6, 3, 3]"),
        (Pool::new(&[6]).max(&x), "0 outputs"),
        (Pool::new(&[2]).padding(&[2]).max(&x), "half"),
        (Pool::new(&[2]).dilation(&[2]).average(&x), "dilation"),
        (Pool::adaptive(&[2]).stride(&[2]).max(&x), "adaptive"),
        (resize().align_corners(true).forward(&x), "corners"),
        (resize().factors(&[Some(f64::NAN); 2]).forward(&x), "NaN"),
        (Softmax::Plain.forward(&x, 4), "no axis 4"),
        (
            Norm::group(3, 0.0)
                .forward(&x, None, None)
                .map(|pair| pair.0),
            "Groups(3)",
        ),
        (
            Norm::layer(1, 0.0)
                .forward(&x, Some(&w), None)
                .map(|pair| pair.0),
            "the weight",
        ),
        (Attention::new().forward(&x, &w, &w), "one attention"),
        (Attention::new().mask(&w).forward(&x, &x, &x), "broadcast"),
        (nn::linear(&x, &zeros(&[2, 4])?, None), "do not suit"),
        (nn::embedding(&zeros(&[2, 4])?, &x), "integers"),
        (
            nn::dropout(&x, 1.5, &mut Random::new(0)).map(|[y, _]| y),
            "1.5",
        ),
    ] {
        assert_error(result, ErrorCode::Invalid, &[word]);
    }
    let small = running_kernels(device).limits("binding=4K")?.build();
    let plane = Tensor::zeros(&small, DType::F32, &[1, 1, 40, 40])?;
    let words = ["6400 bytes", "binding limit is 4096"];
    assert_error(
        Pool::new(&[2]).max(&plane),
        ErrorCode::FeatureNotSupported,
        &words,
    );
    Ok(())
}

fn nn_an_index_out_of_range_is_an_error(device: &Device) -> Outcome {
    let table = Tensor::zeros(device, DType::F32, &[3, 2])?;
    for (len, wrong) in [(2, 3), (2, -1), (2, 1 << 32), (20_000, 3), (20_000, -1)] {
        let mut labels = vec![1i64; len];
        labels[len - 1] = wrong;
        let (labels, words) = (
            Tensor::from_slice(device, &labels, &[len])?,
            format!("index {wrong} "),
        );
        assert_error(
            nn::embedding(&table, &labels),
            ErrorCode::OutOfRange,
            &[&words],
        );
        let (x, layer) = (
            Tensor::zeros(device, DType::F32, &[len, 3])?,
            Likelihood::new(Total::Sum),
        );
        assert_error(layer.forward(&x, &labels), ErrorCode::OutOfRange, &[&words]);
        let [_, weight] = layer.ignore(wrong).forward(&x, &labels)?;
        assert_eq!(weight.to_vec::<f32>()?, [len as f32 - 1.0]);
    }
    Ok(())
}

fn nn_gradients_are_the_same_on_every_run(device: &Device) -> Outcome {
    let mut random = Random::new(1);
    let mut normal = |shape: &[usize]| random.normal(device, DType::F32, shape, 0.0, 1.0);
    let (x, dy) = (normal(&[8, 5, 34, 34])?, normal(&[8, 6, 32, 32])?);
    let rows = random.integers(device, DType::I64, &[8, 6, 32], 0..3)?;
    let gradients = || -> wycl::Result<[Vec<f32>; 3]> {
        Ok([
            Convolution::new()
                .weight_gradient(&dy, &x, &[6, 5, 3, 3])?
                .to_vec()?,
            Resize::new(Interpolation::Linear, &[32])
                .gradient(&dy, &[8, 6, 5, 5])?
                .to_vec()?,
            nn::embedding_gradient(&dy, &rows, 3, None)?.to_vec()?,
        ])
    };
    assert!(gradients()? == gradients()?);
    Ok(())
}

fn nn_layers_replay_in_a_graph(device: &Device) -> Outcome {
    let queue = Queue::builder(device).error_handler(drop).build()?;
    let table = Tensor::from_slice(&queue, &[1f32, 2.0, 3.0, 4.0, 5.0, 6.0], &[2, 3])?;
    let (row, w) = (
        Tensor::zeros(&queue, DType::I64, &[1, 1])?,
        Tensor::full(&queue, DType::F32, &[1, 1, 2], 1)?,
    );
    let mut y = None;
    let graph = queue.record(|| {
        let sums = Convolution::new().forward(&nn::embedding(&table, &row)?, &w, None)?;
        y = Some(Pool::new(&[2]).max(&sums)?);
        Ok(())
    })?;
    let y = y.expect("the recording ran");
    for (index, expected) in [(0, 5.0), (1, 11.0)] {
        row.fill(index)?;
        queue.replay(&graph)?;
        assert_eq!(y.to_vec::<f32>()?, [expected]);
    }
    row.fill(2)?;
    queue.replay(&graph)?;
    assert_error(
        y.to_vec::<f32>(),
        ErrorCode::DependencyFailed,
        &["outside its axis"],
    );
    Ok(())
}
