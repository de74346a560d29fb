//! Captured functions.

use std::cell::{Cell, RefCell};

use wycl::Binary::{Add, Multiply};
use wycl::testing::counters;
use wycl::{Captured, DType, Device, ErrorCode, Kernel, Queue, Random, Result, Tensor};

use super::AFFINE;
use super::fusion::op;
use crate::support::{Outcome, assert_error, twin};

crate::cases!(
    graph_19_a_function_is_recorded_once_for_each_kind,
    graph_19_calls_copy_and_compile_nothing,
    graph_19_slices_of_one_array_share_a_recording,
    graph_19_held_tensors_are_used_as_they_are,
    graph_19_arguments_may_alias_anything,
    graph_19_new_tensors_start_afresh_in_each_call,
    graph_19_kernels_and_other_queues_are_recorded,
    graph_19_what_cannot_be_replayed_is_called,
    graph_19_a_failing_function_has_its_plain_effects,
    graph_19_captures_nest_and_enter_graphs,
);

fn vector(queue: &Queue, values: &[u32]) -> Result<Tensor> {
    Tensor::from_slice(queue, values, &[values.len()])
}

/// Captures a function with one result, and counts its calls in `calls`.
fn counted<'a>(
    calls: &'a Cell<u32>,
    function: impl Fn(&[Tensor]) -> Result<Tensor> + 'a,
) -> impl Fn(&[&Tensor]) -> Result<Tensor> + 'a {
    let captured = Captured::new(move |arguments: &[Tensor]| {
        calls.set(calls.get() + 1);
        Ok(vec![function(arguments)?])
    });
    move |arguments| Ok(captured.call(arguments)?.remove(0))
}

fn values(tensor: Result<Tensor>) -> Result<Vec<u32>> {
    tensor?.to_vec()
}

fn odd(x: &[Tensor]) -> Result<Tensor> {
    op(Add, &op(Multiply, &x[0], 2)?, 1)
}

fn graph_19_a_function_is_recorded_once_for_each_kind(device: &Device) -> Outcome {
    let (queue, calls) = (Queue::new(device)?, Cell::new(0));
    let call = counted(&calls, odd);
    let results: Vec<_> = (0..5)
        .map(|i| call(&[&vector(&queue, &[i, 10])?]))
        .collect();
    for (i, result) in (0..).zip(results) {
        assert_eq!(values(result)?, [2 * i + 1, 21]);
    }
    assert_eq!(calls.get(), 1);

    let longer = vector(&queue, &[1, 2, 3])?;
    assert_eq!(values(call(&[&longer]))?, [3, 5, 7]);
    assert_eq!(values(call(&[&longer.step_by(0, -2)?]))?, [7, 3]);
    assert_eq!(
        call(&[&longer.cast(DType::F32)?])?.to_vec::<f32>()?,
        [3.0, 5.0, 7.0]
    );
    assert!(values(call(&[&vector(&queue, &[])?]))?.is_empty());
    assert_eq!(calls.get(), 5);
    Ok(())
}

fn graph_19_calls_copy_and_compile_nothing(device: &Device) -> Outcome {
    let own = twin(device);
    let (queue, calls) = (Queue::new(&own)?, Cell::new(0));
    let call = counted(&calls, |x| {
        Tensor::binary_into(Add, &x[0], 1, &x[0])?;
        x[0].slice(0, 1..)
    });
    call(&[&vector(&queue, &[0, 0])?])?;
    let (before, x) = (counters(&own)?.compilations, vector(&queue, &[5, 6])?);
    let tail = call(&[&x])?;
    assert_eq!(
        (
            x.to_vec::<u32>()?,
            counters(&own)?.compilations,
            calls.get()
        ),
        (vec![6, 7], before, 1)
    );
    tail.fill(0)?;
    assert_eq!(x.to_vec::<u32>()?, [6, 0]);
    Ok(())
}

fn graph_19_slices_of_one_array_share_a_recording(device: &Device) -> Outcome {
    let (queue, calls) = (Queue::new(device)?, Cell::new(0));
    let (call, all) = (
        counted(&calls, odd),
        vector(&queue, &Vec::from_iter(0..300))?,
    );
    for start in [7, 0, 298, 64, 65] {
        let expected = [2 * start as u32 + 1, 2 * start as u32 + 3];
        assert_eq!(values(call(&[&all.slice(0, start..start + 2)?]))?, expected);
    }
    assert_eq!(calls.get(), 1);
    Ok(())
}

fn graph_19_held_tensors_are_used_as_they_are(device: &Device) -> Outcome {
    let (queue, calls) = (Queue::new(device)?, Cell::new(0));
    let (weight, total) = (vector(&queue, &[2])?, vector(&queue, &[0])?);
    let call = counted(&calls, |x| {
        Tensor::binary_into(Add, &total, &op(Multiply, &x[0], &weight)?, &total)?;
        total.copy()
    });
    assert_eq!(values(call(&[&vector(&queue, &[5])?]))?, [10]);
    weight.fill(100)?;
    assert_eq!(values(call(&[&vector(&queue, &[3])?]))?, [310]);
    assert_eq!((total.to_vec::<u32>()?, calls.get()), (vec![310], 1));
    Ok(())
}

fn graph_19_arguments_may_alias_anything(device: &Device) -> Outcome {
    let (queue, calls) = (Queue::new(device)?, Cell::new(0));
    let held = vector(&queue, &[1])?;
    let call = counted(&calls, |x| {
        let before = op(Add, &held, &x[1])?;
        Tensor::binary_into(Multiply, &x[0], 10, &x[0])?;
        op(Add, &op(Add, &before, &held)?, &x[1])
    });
    let new = |value| vector(&queue, &[value]);
    // The first call must not take the held tensor for its argument.
    assert_eq!(values(call(&[&held, &new(100)?]))?, [211]);
    assert_eq!(values(call(&[&new(7)?, &new(100)?]))?, [220]);
    assert_eq!(values(call(&[&held, &new(100)?]))?, [310]);
    let both = new(3)?;
    assert_eq!(values(call(&[&both, &both]))?, [233]);
    assert_eq!((both.to_vec::<u32>()?, calls.get()), (vec![30], 3));
    Ok(())
}

fn graph_19_new_tensors_start_afresh_in_each_call(device: &Device) -> Outcome {
    let (queue, calls) = (Queue::new(device)?, Cell::new(0));
    let call = counted(&calls, |x| {
        let (zeros, given) = (
            Tensor::zeros(&queue, DType::U32, &[2])?,
            vector(&queue, &[10, 20])?,
        );
        Tensor::binary_into(Add, &zeros, &x[0], &zeros)?;
        Tensor::binary_into(Add, &given, &zeros, &given).map(|_| given)
    });
    let constant = counted(&calls, |_| vector(&queue, &[4]));
    for i in 0..3 {
        assert_eq!(values(call(&[&vector(&queue, &[i, 1])?]))?, [10 + i, 21]);
        let result = constant(&[])?;
        assert_eq!(result.to_vec::<u32>()?, [4]);
        result.fill(9)?;
    }
    assert_eq!(calls.get(), 2);
    Ok(())
}

fn graph_19_kernels_and_other_queues_are_recorded(device: &Device) -> Outcome {
    let (queue, other, calls) = (Queue::new(device)?, Queue::new(device)?, Cell::new(0));
    let affine = Kernel::new(AFFINE)?;
    let call = counted(&calls, |x| {
        let y = odd(x)?;
        other.parallel_for(y.len(), &affine, (y.read_write()?, 10u32, 4u32))?;
        op(Add, &y, &x[0])
    });
    for i in 0..3 {
        assert_eq!(
            values(call(&[&vector(&queue, &[i, 0])?]))?,
            [21 * i + 14, 14]
        );
    }
    assert_eq!(calls.get(), 1);
    Ok(())
}

fn graph_19_what_cannot_be_replayed_is_called(device: &Device) -> Outcome {
    let (queue, kept, random) = (
        Queue::new(device)?,
        RefCell::new(Vec::new()),
        RefCell::new(Random::new(1)),
    );
    let functions: [&dyn Fn(&Tensor) -> Result<Tensor>; 5] = [
        &|y| vector(&queue, &y.to_vec()?),
        &|y| y.copy().inspect(|y| kept.borrow_mut().push(y.clone())),
        &|y| {
            op(
                Add,
                y,
                &random
                    .borrow_mut()
                    .integers(&queue, DType::U32, &[1], 0..1)?,
            )
        },
        &|y| {
            queue
                .submit(|group| group.host_task(|_| Ok(())))
                .map(|_| y.clone())
        },
        &|y| std::thread::scope(|scope| scope.spawn(|| y.copy()).join().unwrap()),
    ];
    for function in functions {
        let calls = Cell::new(0);
        let call = counted(&calls, |x| {
            Tensor::binary_into(Add, &x[0], 1, &x[0])?;
            op(Add, &function(&odd(x)?)?, 100)
        });
        let x = vector(&queue, &[0])?;
        for i in 1..4 {
            assert_eq!((values(call(&[&x]))?, calls.get()), (vec![2 * i + 101], i));
        }
    }
    let kept: Vec<_> = kept
        .take()
        .iter()
        .map(Tensor::to_vec::<u32>)
        .collect::<Result<_>>()?;
    assert_eq!(kept, [[3], [5], [7]]);

    // A function that sets itself up in its first call is recorded in its second.
    let (cache, calls) = (RefCell::new(None), Cell::new(0));
    let call = counted(&calls, |x| {
        let cached = cache
            .take()
            .map_or_else(|| Tensor::full(&queue, DType::U32, &[1], 5), Ok)?;
        op(Add, &x[0], &*cache.borrow_mut().insert(cached))
    });
    for i in 0..4 {
        assert_eq!(values(call(&[&vector(&queue, &[i])?]))?, [i + 5]);
    }
    assert_eq!(calls.get(), 2);
    Ok(())
}

fn graph_19_a_failing_function_has_its_plain_effects(device: &Device) -> Outcome {
    let (queue, calls) = (Queue::new(device)?, Cell::new(0));
    let call = counted(&calls, |x| {
        Tensor::binary_into(Add, &x[0], 1, &x[0])?;
        x[0].reshape(&[5])
    });
    let x = vector(&queue, &[0])?;
    for i in 1..3 {
        assert_error(call(&[&x]), ErrorCode::Invalid, &["reshape"]);
        assert_eq!(x.to_vec::<u32>()?, [i]);
    }
    Ok(())
}

fn graph_19_captures_nest_and_enter_graphs(device: &Device) -> Outcome {
    let (queue, calls, outer_calls) = (Queue::new(device)?, Cell::new(0), Cell::new(0));
    let inner = counted(&calls, odd);
    let outer = counted(&outer_calls, |x| inner(&[&inner(&[&x[0]])?]));
    let x = vector(&queue, &[1])?;
    assert_eq!(
        [
            values(inner(&[&x]))?,
            values(outer(&[&x]))?,
            values(outer(&[&x]))?
        ],
        [[3], [7], [7]]
    );
    assert_eq!((calls.get(), outer_calls.get()), (3, 1));

    let graph = queue.record(|| outer(&[&x])?.copy_to(&x).map(drop))?;
    assert_eq!(x.to_vec::<u32>()?, [1]);
    (0..2).try_for_each(|_| queue.replay(&graph).map(drop))?;
    assert_eq!((x.to_vec::<u32>()?, graph.command_count()), (vec![31], 1));
    Ok(())
}
