//! Faults that users of other runtimes have met, inside a graph and its preview.

use std::sync::mpsc;

use wycl::{Buffer, Device, Graph, Queue, Scan, ScanOp, Tensor};

use super::{affine, affine_graph, cells, recording, values};
use crate::rules::ordering::{Log, eventually};
use crate::support::{Outcome, limited};

crate::cases!(
    field_replays_and_direct_commands_keep_their_order,
    field_a_later_node_does_not_stand_in_for_an_earlier_reader,
    field_a_replayed_scan_starts_afresh,
    field_a_graph_leaves_the_bytes_beside_narrow_elements_alone,
    field_a_graph_passes_the_limits_of_its_device,
);

fn field_replays_and_direct_commands_keep_their_order(device: &Device) -> Outcome {
    let queues = [Queue::new(device)?, Queue::new(device)?];
    for on_host in [false, true] {
        let [b] = cells([0]);
        let double = affine_graph(&queues[0], b.read_write(), [2, 0], on_host)?;
        for round in 0..32 {
            let queue = |bit: usize| &queues[(round >> bit) & 1];
            b.host_read_write()?[0] = 1;
            queue(0).replay(&double)?;
            queue(1).submit(affine(b.read_write(), 1, 3))?;
            queue(2).replay(&double)?;
            assert_eq!(values([&b]), [10]);
        }
    }
    Ok(())
}

fn field_a_later_node_does_not_stand_in_for_an_earlier_reader(device: &Device) -> Outcome {
    let (queue, graph, [b, c, d]) = (Queue::new(device)?, Graph::new(device)?, cells([7, 0, 0]));
    let ((release, released), copied) = (mpsc::channel(), Log::new());
    graph.add(|group| {
        let (b, c) = (group.require(b.read()), group.require(c.write()));
        group.host_task(move |task| {
            released.recv()?;
            task.access(c)?.copy_from_slice(&task.access(b)?);
            Ok(())
        })
    })?;
    let quick = graph.add(|group| group.copy(b.read(), d.write()))?;
    graph.add(|group| group.fill(b.write(), 0))?;
    graph.make_edge(quick, graph.add(copied.task(()))?)?;
    queue.replay(&graph.finalize()?)?;
    eventually(|| copied.take().len() == 1);
    release.send(())?;
    assert_eq!(values([&b, &c, &d]), [0, 7, 7]);
    Ok(())
}

fn field_a_replayed_scan_starts_afresh(device: &Device) -> Outcome {
    let queue = Queue::new(device)?;
    for len in [65535, 65536, 65537, 66049] {
        let (input, sums) = (Buffer::<i32>::new(len)?, Buffer::<i32>::new(len)?);
        let (src, dst) = (
            Tensor::from_buffer(&queue, &input)?,
            Tensor::from_buffer(&queue, &sums)?,
        );
        let scan = queue.record(|| src.scan_into(Scan::inclusive(ScanOp::Sum), &dst).map(drop))?;
        for item in 1..=4 {
            input.host_read_write()?.fill(item);
            queue.replay(&scan)?;
            let expected = (1..=len as i32).map(|count| count * item);
            assert!(
                sums.to_vec()?.into_iter().eq(expected),
                "{len} times {item}"
            );
        }
    }
    Ok(())
}

fn field_a_graph_leaves_the_bytes_beside_narrow_elements_alone(device: &Device) -> Outcome {
    let queue = Queue::new(device)?;
    let x = Buffer::from_slice(&[0u8, 1, 2, 3, 4, 5, 6])?;
    let y = Tensor::from_slice(&queue, &[1i16, 2, 3, 4, 5], &[5])?;
    let graph = recording(&queue)?;
    queue.fill(x.write().range(1, 2)?, 255)?;
    queue.copy(x.read().range(2, 2)?, x.write().range(5, 2)?)?;
    y.slice(0, 1..)?.step_by(0, 2)?.fill(-1)?;
    assert_eq!(x.to_vec()?, [0, 255, 255, 3, 4, 255, 3]);
    assert_eq!(y.to_vec::<i16>()?, [1, -1, 3, -1, 5]);
    graph.end_recording();
    // The host holds a byte of a word that the replay writes.
    let mut beside = x.write().range(4, 1)?.host()?;
    queue.replay(&graph.finalize()?)?.wait()?;
    beside[0] = 44;
    drop(beside);
    assert_eq!(x.to_vec()?, [0, 255, 255, 3, 44, 255, 3]);
    assert_eq!(y.to_vec::<i16>()?, [1, -1, 3, -1, 5]);
    Ok(())
}

fn field_a_graph_passes_the_limits_of_its_device(device: &Device) -> Outcome {
    let queue = Queue::new(&limited(device, "binding=4K,allocation=16K,workgroups=7")?)?;
    let x = Buffer::from_slice(&[1u32; 5000])?;
    let (graph, tensor) = (recording(&queue)?, Tensor::from_buffer(&queue, &x)?);
    queue.submit(affine(x.read_write().range(3500, 1000)?, 1, 1))?;
    tensor.scan_into(Scan::inclusive(ScanOp::Sum), &tensor)?;
    let sum = |count: u32| count + count.clamp(3500, 4500) - 3500;
    let expected: Vec<_> = (1..=5000).map(sum).collect();
    assert!(x.to_vec()? == expected, "the preview");
    graph.end_recording();
    queue.replay(&graph.finalize()?)?;
    assert!(x.to_vec()? == expected, "the replay");
    Ok(())
}
