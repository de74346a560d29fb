//! Random functions of tensors give the same when they are called, optimised and captured.

use fastrand::Rng;
use wycl::{
    Binary, Captured, DType, Device, FinalizeOptions, Graph, Queue, Result, Scan, ScanOp,
    Statistic, Tensor, Unary,
};

use super::fusion::{along_rows, fusing, op};
use crate::support::{Outcome, report, setting, trials};

crate::cases!(
    graph_18_random_integer_graphs_agree_exactly,
    graph_18_random_float_graphs_agree_closely
);

const SIDES: [[usize; 2]; 6] = [[1, 5], [4, 4], [7, 7], [12, 8], [33, 33], [128, 132]];

/// Draws operations on matrices of one shape. Floats stay positive, so no sum cancels.
struct Writer<'a> {
    rng: Rng,
    pool: Vec<Tensor>,
    queue: &'a Queue,
}

impl Writer<'_> {
    /// Mostly a recent one, so that chains form.
    fn pick(&mut self) -> Tensor {
        let reach = if self.rng.u8(..4) == 0 {
            self.pool.len()
        } else {
            2
        };
        self.pool[self.pool.len() - 1 - self.rng.usize(..reach)].clone()
    }

    /// A view in the same shape, or one that broadcasts to it.
    fn view(&mut self) -> Result<Tensor> {
        let (x, axis) = (self.pick(), self.rng.usize(..2));
        let (shape, at) = (x.shape().to_vec(), self.rng.usize(..x.shape()[axis]));
        match self.rng.u8(..10) {
            0 => x.step_by(axis, -1),
            1 => x.slice(axis, at..=at),
            2 => x.reshape_or_copy(&[shape[1], shape[0]])?.transpose(),
            _ => Ok(x),
        }
    }

    fn step(&mut self) -> Result<()> {
        use Binary::{Add, BitwiseXor, Less, Maximum, Multiply, Subtract};
        let (x, y, axis) = (self.pick(), self.view()?, self.rng.usize(..2));
        let (dtype, is_float) = (x.dtype(), x.dtype().is_float());
        let functions = if is_float {
            [Add, Add, Maximum, Multiply]
        } else {
            [Add, Subtract, BitwiseXor, Multiply]
        };
        let function = functions[self.rng.usize(..4)];
        let sum = if is_float {
            Statistic::Mean
        } else {
            Statistic::Sum(Some(dtype))
        };
        let statistic = [sum, sum, Statistic::Max][self.rng.usize(..3)];
        // The root keeps the magnitudes and the relative errors of floats small.
        let tame = |x: Tensor| {
            if is_float {
                x.unary(Unary::Sqrt)
            } else {
                Ok(x)
            }
        };
        let new = match self.rng.u8(..16) {
            0..3 => tame(op(function, &x, &y)?)?,
            3 => op(Add, &x, self.rng.u8(1..4))?,
            4 if is_float => x.unary(Unary::Tanh)?,
            4 => op(Less, &x, &y)?.select(&x, 3)?,
            5 if !is_float => x
                .cast([DType::U8, DType::I16, DType::I64][self.rng.usize(..3)])?
                .cast(dtype)?,
            5 | 6 => tame(op(function, &x, &along_rows(&self.pick(), statistic)?)?)?,
            7 => tame(op(
                function,
                &x,
                &op(Add, &y, 1)?
                    .reduce(statistic, &[axis])?
                    .insert_axis(axis)?,
            )?)?,
            8 => tame(x.scan(
                Scan::inclusive([ScanOp::Sum, ScanOp::Max][axis]).axis(self.rng.usize(..2)),
            )?)?,
            9 => tame(tame(x.matmul(&self.pick().transpose()?.matmul(&x)?)?)?)?,
            10 => x.roll(axis, 1)?,
            11 => op(Add, &Tensor::full(self.queue, dtype, x.shape(), 2)?, &y)?,
            12 => op(
                Add,
                &Tensor::arange(self.queue, dtype, 0, x.len(), 1)?.reshape(x.shape())?,
                &x,
            )?,
            13 => return Tensor::binary_into(Add, &x, &y, &x).map(drop),
            14 => return x.assign(&y).map(drop),
            _ => return x.slice(axis, ..x.shape()[axis] / 2)?.fill(1).map(drop),
        };
        self.pool.push(new);
        Ok(())
    }
}

fn function(seed: u64, arguments: &[Tensor]) -> Result<Vec<Tensor>> {
    let mut writer = Writer {
        rng: Rng::with_seed(seed),
        pool: arguments.to_vec(),
        queue: arguments[0].queue(),
    };
    (0..writer.rng.usize(3..12)).try_for_each(|_| writer.step())?;
    Ok(vec![
        writer.pool[writer.pool.len() - 1].clone(),
        writer.view()?,
    ])
}

/// Two matrices. With an `offset` they lie within larger storage.
fn arguments(queue: &Queue, seed: u64, dtype: DType, offset: usize) -> Result<Vec<Tensor>> {
    let mut rng = Rng::with_seed(!seed);
    let shape = SIDES[rng.usize(..SIDES.len())];
    let len = shape[0] * shape[1];
    let mut matrix = || {
        let values: Vec<_> = std::iter::repeat_n(0, offset)
            .chain((0..len).map(|_| rng.i32(1..100)))
            .collect();
        Tensor::from_slice(queue, &values, &[len + offset])?
            .cast(dtype)?
            .slice(0, offset..)?
            .reshape(&shape)
    };
    Ok(vec![matrix()?, matrix()?])
}

fn check(device: &Device, dtype: DType, short: u64) -> Outcome {
    let queue = Queue::new(&fusing(device).build())?;
    let contents = |results: Vec<Tensor>, arguments: Vec<Tensor>| {
        let each = results
            .into_iter()
            .chain(arguments)
            .map(|x| match dtype.is_float() {
                true => Ok(x.to_vec::<f32>()?.into_iter().map(f64::from).collect()),
                false => Ok(x.to_vec::<i32>()?.into_iter().map(f64::from).collect()),
            });
        each.collect::<Result<Vec<Vec<_>>>>()
            .map(|all| all.concat())
    };
    let (first, count) = (setting("WYCL_FIRST_PROGRAM")?.unwrap_or(0), trials(short)?);
    let mut commands = [0, 0];
    for seed in first..first + count {
        let given = arguments(&queue, seed, dtype, 0)?;
        let expected = contents(function(seed, &given)?, given)?;
        let compare = |found: Vec<f64>, how: &str| {
            let tolerance = if dtype.is_float() { 1e-4 } else { 0.0 };
            let is_wrong = |at: &usize| {
                !(found[*at] - expected[*at])
                    .abs()
                    .le(&(tolerance * expected[*at].abs()))
            };
            assert_eq!(found.len(), expected.len());
            if let Some(at) = (0..found.len()).find(is_wrong) {
                panic!(
                    "seed {seed}, {how}: at {at}, {} is not {}",
                    found[at], expected[at]
                );
            }
        };

        let (graph, given) = (
            Graph::new(queue.device())?,
            arguments(&queue, seed, dtype, 0)?,
        );
        graph.begin_recording(&queue)?;
        let results = function(seed, &given)?;
        graph.end_recording();
        let optimised = graph.finalize()?;
        commands[0] += graph
            .finalize_with(FinalizeOptions::default().optimize(false))?
            .command_count();
        commands[1] += optimised.command_count();
        queue.replay(&optimised)?.wait()?;
        compare(contents(results, given)?, "as a graph");

        let captured = Captured::new(|arguments: &[Tensor]| function(seed, arguments));
        for offset in [0, 0, 4 + seed as usize % 2] {
            let given = arguments(&queue, seed, dtype, offset)?;
            compare(
                contents(captured.call(&[&given[0], &given[1]])?, given)?,
                "captured",
            );
        }
    }
    report(format_args!(
        "{count} graphs of {dtype} agree, with {} commands in place of {}",
        commands[1], commands[0]
    ));
    assert!(commands[1] < commands[0], "nothing was fused");
    Ok(())
}

fn graph_18_random_integer_graphs_agree_exactly(device: &Device) -> Outcome {
    check(device, DType::I32, 12)
}

fn graph_18_random_float_graphs_agree_closely(device: &Device) -> Outcome {
    check(device, DType::F32, 5)
}
