//! Contexts, and the lives of handles.

#[cfg(unix)]
pub mod fork;
pub(super) mod process;
mod teardown;

use std::collections::HashSet;
use std::fmt::Debug;
use std::hash::Hash;

use wycl::level_zero::{EventPool, Fence};
use wycl::testing::counters;
use wycl::{
    Allocation, AllocationKind, Backend, Buffer, Context, Device, ErrorCode, Graph, Kernel, Module,
    Parameter, Queue, Result, Tensor, UserEvent,
};

use super::ker::INCREMENT;
use crate::support::{Outcome, assert_error, twin};

crate::cases!(
    ctx_01_queues_share_the_default_context,
    ctx_01_a_context_holds_devices_of_one_platform,
    ctx_02_a_clone_names_the_same_object,
    ctx_02_threads_share_handles,
    ctx_03_handles_drop_in_any_order,
    ctx_03_work_outlives_its_device_handle,
);

fn ctx_01_queues_share_the_default_context(device: &Device) -> Outcome {
    let default = device.platform().default_context();
    assert_eq!(Queue::new(device)?.context(), &default);
    assert_eq!(
        Queue::builder(device).in_order(true).build()?.context(),
        &default
    );
    assert_eq!(default.platform(), device.platform());
    assert_eq!(default.devices(), device.platform().devices()?);
    for other in Device::all()? {
        let is_same = other.platform().default_context() == default;
        assert_eq!(is_same, other.backend() == device.backend());
    }
    Ok(())
}

fn ctx_01_a_context_holds_devices_of_one_platform(device: &Device) -> Outcome {
    let pair = [device.clone(), twin(device)];
    let (both, first) = (Context::new(&pair)?, Context::new(&pair[..1])?);
    assert_eq!(
        (both.devices(), both.platform()),
        (pair.to_vec(), device.platform())
    );
    assert_ne!(first, device.platform().default_context());
    let on = |device: &Device, context: &Context| Queue::builder(device).context(context).build();
    for member in &pair {
        let queue = on(member, &both)?;
        assert_eq!((queue.device(), queue.context()), (member, &both));
    }
    assert_error(on(&pair[1], &first), ErrorCode::Invalid, &["not in"]);
    assert_error(Context::new(&[]), ErrorCode::Invalid, &["device"]);
    for foreign in Device::all()?
        .into_iter()
        .filter(|other| other.backend() != device.backend())
    {
        let default = device.platform().default_context();
        assert_error(on(&foreign, &default), ErrorCode::Invalid, &["not in"]);
        assert_error(
            Context::new(&[device.clone(), foreign]),
            ErrorCode::Invalid,
            &["platforms"],
        );
    }
    Ok(())
}

/// Two objects made alike differ, while each equals its clone, also as the key of a set.
#[track_caller]
fn check_identity<H: Clone + Debug + Eq + Hash + Send + Sync>(
    make: impl Fn() -> Result<H>,
) -> Outcome {
    let (a, b) = (make()?, make()?);
    assert_eq!(a, a.clone());
    assert_ne!(a, b);
    assert_eq!(HashSet::from([a.clone(), b.clone(), a, b]).len(), 2);
    Ok(())
}

fn ctx_02_a_clone_names_the_same_object(device: &Device) -> Outcome {
    let queue = Queue::new(device)?;
    check_identity(|| Ok(twin(device)))?;
    check_identity(|| Context::new(std::slice::from_ref(device)))?;
    check_identity(|| Queue::new(device))?;
    check_identity(|| Buffer::<u8>::new(0))?;
    check_identity(|| Allocation::<u8>::new(&queue, AllocationKind::Shared, 1))?;
    check_identity(|| queue.barrier())?;
    check_identity(|| Ok(UserEvent::new()))?;
    check_identity(|| Module::new(INCREMENT))?;
    check_identity(|| Kernel::new(INCREMENT))?;
    check_identity(|| Ok(Parameter::new(1)))?;
    check_identity(|| Graph::new(device))?;
    check_identity(|| Graph::new(device)?.finalize())?;
    check_identity(|| Ok(Fence::new(&queue)))?;
    check_identity(|| Ok(EventPool::new(1)))?;
    check_identity(|| EventPool::new(1).event(0))?;

    let buffer = Buffer::<u8>::new(1)?;
    let clone = buffer.clone();
    clone.host_read_write()?[0] = 5;
    assert_eq!(buffer.to_vec()?, [5]);
    Ok(())
}

fn ctx_02_threads_share_handles(device: &Device) -> Outcome {
    const THREADS: u32 = 4;
    const ROUNDS: u32 = 20;
    // The threads also race to open the device and to compile the kernel.
    let (device, kernel) = (twin(device), Kernel::new(INCREMENT)?);
    let (data, shared) = (Buffer::<u32>::new(70)?, std::sync::OnceLock::new());
    let work = || -> Result<()> {
        let own = Queue::new(&device)?;
        let graph = Graph::new(&device)?;
        graph.add(|group| group.parallel_for(70, &kernel, data.read_write()))?;
        let made = (own.clone(), graph.finalize()?, own.barrier()?);
        let (queue, executable, event) = shared.get_or_init(|| made);
        for _ in 0..ROUNDS {
            own.parallel_for(70, &kernel, data.read_write())?;
            queue.replay(executable)?;
            data.host_read_write()?
                .iter_mut()
                .for_each(|value| *value += 1);
            event.wait()?;
        }
        queue.wait()
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..THREADS).map(|_| scope.spawn(work)).collect();
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().expect("no thread panics"))
    })?;
    assert_eq!(data.to_vec()?, [3 * THREADS * ROUNDS; 70]);
    Ok(())
}

fn ctx_03_handles_drop_in_any_order(device: &Device) -> Outcome {
    let device = twin(device);
    let mut random = fastrand::Rng::with_seed(3);
    for round in 0..40 {
        let context = Context::new(std::slice::from_ref(&device))?;
        let queue = Queue::builder(&device)
            .context(&context)
            .in_order(true)
            .error_handler(drop)
            .build()?;
        let (kernel, data) = (Kernel::new(INCREMENT)?, Buffer::from_slice(&[1u32; 64])?);
        let allocation = Allocation::<u32>::new(&queue, AllocationKind::Device, 64)?;
        let (part, tensor) = (data.sub_buffer(8, 8)?, Tensor::from_buffer(&queue, &data)?);
        let graph = Graph::new(&device)?;
        graph.add(|group| group.parallel_for(8, &kernel, part.read_write()))?;
        let executable = graph.finalize()?;

        queue.copy(data.read(), allocation.write())?.wait()?;
        let expected = if device.backend() == Backend::Host {
            0
        } else {
            2
        };
        assert_eq!(counters(&device)?.live_allocations, expected);
        // Both hold the rest of the work until they are dropped.
        let (gate, guard) = (UserEvent::new(), part.host_read_write()?);
        let gated = queue.submit(|group| {
            group.depends_on(&gate);
            group.fill(allocation.write(), 3)
        })?;
        tensor.fill(4)?;
        let last = queue.replay(&executable)?;
        if round % 2 == 0 {
            gate.signal();
        }

        let accessor = data.read();
        macro_rules! boxed {
            ($($handle:ident),*) => { vec![$(Box::new($handle) as Box<dyn Debug>),*] };
        }
        let mut handles = boxed!(
            context, queue, kernel, data, allocation, part, tensor, graph, executable, gate, guard,
            gated, accessor
        );
        random.shuffle(&mut handles);
        drop(handles);
        last.wait()?;
        assert_eq!(counters(&device)?.live_allocations, 0, "in round {round}");
    }
    Ok(())
}

fn ctx_03_work_outlives_its_device_handle(device: &Device) -> Outcome {
    let (data, gate) = (Buffer::<u32>::new(3)?, UserEvent::new());
    let event = Queue::new(&twin(device))?.submit(|group| {
        group.depends_on(&gate);
        group.fill(data.write(), 7)
    })?;
    gate.signal();
    event.wait()?;
    // The only copy is on a device that nothing names any more.
    assert_eq!(data.to_vec()?, [7; 3]);
    Ok(())
}
