//! The Level Zero layer: lists, fences and modules.

mod events;

use std::sync::mpsc;
use std::time::Duration;

use wycl::level_zero::{CommandList, Fence, Kernel, Mode, Module, execute};
use wycl::{
    Allocation, AllocationKind, Buffer, Context, Device, ErrorCode, Queue, Result, UserEvent,
};

use super::graph::{affine, affine_on_host};
use super::ordering::{Log, PATIENCE, eventually, failing};
use crate::support::{Outcome, assert_error, twin};

crate::cases!(
    l0_01_a_list_is_appended_to_closed_executed_and_reset,
    l0_01_a_refused_execution_submits_nothing,
    l0_02_appending_captures_arguments_and_group_size,
    l0_02_only_barriers_and_the_flag_order_commands,
    l0_03_an_immediate_list_submits_as_it_is_appended_to,
    l0_04_a_fence_is_signalled_from_the_end_until_its_reset,
    l0_04_a_fence_reports_a_failure,
    l0_06_a_module_has_a_log_and_kernels_by_name,
    host_12_a_fence_behind_ones_own_accessor_is_refused,
);

const KERNELS: &str = "
    override width: u32 = 1;
    override base: u32 = 10;
    @group(0) @binding(0) var<storage, read_write> x: array<u32>;
    @group(0) @binding(1) var<uniform> digit: u32;
    @compute @workgroup_size(width)
    fn push(@builtin(global_invocation_id) id: vec3u) { x[id.x] = x[id.x] * base + digit; }
    @compute @workgroup_size(1) fn idle() {}";

fn shared(queue: &Queue, len: usize) -> Result<Allocation<u32>> {
    Allocation::new(queue, AllocationKind::Shared, len)
}

/// Executes `lists` with a new fence.
fn start(queue: &Queue, lists: &[&CommandList]) -> Result<Fence> {
    let fence = Fence::new(queue);
    execute(queue, lists, Some(&fence)).map(|()| fence)
}

/// Holds the commands that come after it on `queue`.
fn hold(queue: &Queue) -> Result<UserEvent> {
    let gate = UserEvent::new();
    queue.submit(|group| group.barrier_after(&[gate.event()]))?;
    Ok(gate)
}

fn l0_01_a_list_is_appended_to_closed_executed_and_reset(device: &Device) -> Outcome {
    let queue = Queue::builder(device).in_order(true).build()?;
    let (x, mut list) = (shared(&queue, 1)?, CommandList::new(device, false)?);
    list.append(None, &[], affine(x.read_write(), 10, 1))?;
    assert_error(
        execute(&queue, &[&list], None),
        ErrorCode::Invalid,
        &["open"],
    );
    list.close().and(list.close())?;
    assert_error(list.append_barrier(), ErrorCode::Invalid, &["closed"]);
    assert_eq!(x.read().to_vec()?, [0]);
    let gate = hold(&queue)?;
    execute(&queue, &[&list, &list], None)?;
    list.reset()?;
    assert_error(
        execute(&queue, &[&list], None),
        ErrorCode::Invalid,
        &["open"],
    );
    list.append(None, &[], affine(x.read_write(), 10, 2))?;
    list.close()?;
    execute(&queue, &[&list], None)?;
    list.reset().and(list.close())?;
    execute(&queue, &[&list], None)?;
    drop(list);
    gate.signal();
    assert_eq!(x.read().to_vec()?, [112]);
    Ok(())
}

fn l0_01_a_refused_execution_submits_nothing(device: &Device) -> Outcome {
    let (queue, ran) = (Queue::new(device)?, Log::new());
    let context = Context::new(std::slice::from_ref(device))?;
    let foreign = shared(&Queue::builder(device).context(&context).build()?, 1)?;
    let (mut good, mut other_context) = (
        CommandList::new(device, false)?,
        CommandList::new(device, false)?,
    );
    good.append(None, &[], ran.task(()))?;
    other_context.append(None, &[], |group| group.fill(foreign.write(), 1))?;
    let mut elsewhere = CommandList::new(&twin(device), false)?;
    good.close()
        .and(other_context.close())
        .and(elsewhere.close())?;
    let fence = Fence::new(&queue);
    for (bad, reason) in [
        (CommandList::new(device, false)?, "open"),
        (
            CommandList::immediate(&queue, Mode::Asynchronous),
            "immediate",
        ),
        (elsewhere, "another device"),
        (other_context, "another context"),
    ] {
        assert_error(
            execute(&queue, &[&good, &bad], Some(&fence)),
            ErrorCode::Invalid,
            &[reason],
        );
    }
    execute(&queue, &[&good], Some(&fence))?;
    queue.wait()?;
    assert_eq!(ran.take().len(), 1);
    Ok(())
}

fn l0_02_appending_captures_arguments_and_group_size(device: &Device) -> Outcome {
    let (queue, mut list) = (Queue::new(device)?, CommandList::new(device, true)?);
    let (x, digit) = (shared(&queue, 7)?, wycl::Parameter::new(1u32));
    let mut kernel = Kernel::from(wycl::Module::new(KERNELS)?.kernel("push")?);
    let mut launch = |kernel: &Kernel, groups: usize| list.append_launch(kernel, groups, None, &[]);
    kernel.set_argument(1, &digit);
    assert_error(launch(&kernel, 1), ErrorCode::NdRange, &["group size"]);
    kernel.set_group_size(2);
    assert_error(
        launch(&kernel, 1),
        ErrorCode::KernelArgument,
        &["argument 0"],
    );
    kernel.set_argument(0, x.read_write());
    assert_error(launch(&kernel, usize::MAX), ErrorCode::NdRange, &[]);
    launch(&kernel, 3)?;
    digit.set(9u32);
    kernel.set_argument(0, x.slice(1, 6)?.read_write());
    kernel.set_argument(1, 2u32);
    kernel.set_group_size(1);
    launch(&kernel, 3)?;
    launch(&kernel, 0)?;
    kernel.set_argument(1, 3u32);
    list.close()?;
    start(&queue, &[&list])?.wait()?;
    assert_eq!(x.read().to_vec()?, [1, 12, 12, 12, 1, 1, 0]);
    Ok(())
}

fn l0_02_only_barriers_and_the_flag_order_commands(device: &Device) -> Outcome {
    let queue = Queue::new(device)?;
    for (in_order, has_barrier) in [(false, false), (false, true), (true, false)] {
        let (mut list, ran) = (CommandList::new(device, in_order)?, Log::new());
        let ((release, released), note) = (mpsc::channel(), ran.writer());
        list.append(None, &[], |group| {
            group.host_task(move |_| Ok(released.recv().map(|()| note("first"))?))
        })?;
        if has_barrier {
            list.append_barrier()?;
        }
        list.append(None, &[], ran.task("second"))?;
        list.close()?;
        let fence = start(&queue, &[&list])?;
        let is_ordered = in_order || has_barrier;
        eventually(|| is_ordered || ran.take() == ["second"]);
        assert_error(
            fence.wait_timeout(Duration::from_millis(5)),
            ErrorCode::Timeout,
            &[],
        );
        release.send(())?;
        fence.wait()?;
        assert_eq!(
            ran.take(),
            ["first", "second"][..1 + usize::from(is_ordered)]
        );
    }
    Ok(())
}

fn l0_03_an_immediate_list_submits_as_it_is_appended_to(device: &Device) -> Outcome {
    let queue = Queue::builder(device).in_order(true).build()?;
    let (x, gate) = (shared(&queue, 1)?, hold(&queue)?);
    let mut list = CommandList::immediate(&queue, Mode::Asynchronous);
    list.append(None, &[], affine(x.read_write(), 10, 1))?;
    list.close().and(list.reset())?;
    list.append(None, &[], affine_on_host(x.read_write(), 10, 2))?;
    assert_error(x.read().try_host(), ErrorCode::NotReady, &[]);
    gate.signal();
    let mut list = CommandList::immediate(&queue, Mode::Synchronous);
    list.append(None, &[], affine(x.read_write(), 10, 3))?;
    assert!(queue.is_empty());
    assert_eq!(*x.read().try_host()?, [123]);
    assert_error(
        list.append(None, &[], failing("no input")),
        ErrorCode::HostTask,
        &["no input"],
    );
    assert_error(queue.wait(), ErrorCode::HostTask, &[]);
    assert_error(
        queue.record(|| list.append_barrier()),
        ErrorCode::Invalid,
        &["synchronous"],
    );
    Ok(())
}

fn l0_04_a_fence_is_signalled_from_the_end_until_its_reset(device: &Device) -> Outcome {
    let (queue, other) = (Queue::new(device)?, Queue::new(device)?);
    let (x, fence) = (shared(&queue, 1)?, Fence::new(&queue));
    let mut list = CommandList::new(device, false)?;
    list.append(None, &[], affine(x.read_write(), 1, 1))?;
    list.close()?;
    let query = || fence.wait_timeout(Duration::ZERO);
    assert_error(
        execute(&other, &[&list], Some(&fence)),
        ErrorCode::Invalid,
        &["another queue"],
    );
    for round in 1..=2 {
        assert_error(query(), ErrorCode::NotReady, &[]);
        assert_error(
            fence.wait_timeout(Duration::from_millis(1)),
            ErrorCode::Timeout,
            &[],
        );
        std::thread::scope(|scope| {
            // It may begin to wait before the execution.
            let waiter = scope.spawn(|| fence.wait_timeout(PATIENCE));
            let gate = hold(&queue)?;
            execute(&queue, &[&list, &list], Some(&fence))?;
            assert_error(query(), ErrorCode::NotReady, &[]);
            assert_error(
                fence.wait_timeout(Duration::from_millis(1)),
                ErrorCode::Timeout,
                &[],
            );
            gate.signal();
            waiter.join().expect("it does not panic")
        })?;
        assert_eq!(*x.read().try_host()?, [2 * round]);
        query().and(fence.wait()).and(query())?;
        assert_error(
            execute(&queue, &[&list], Some(&fence)),
            ErrorCode::Invalid,
            &["reset"],
        );
        fence.reset();
    }
    execute(&queue, &[], Some(&fence))?;
    Ok(query()?)
}

fn l0_04_a_fence_reports_a_failure(device: &Device) -> Outcome {
    let (queue, mut list) = (Queue::new(device)?, CommandList::new(device, false)?);
    list.append(None, &[], failing("no input"))?;
    list.close()?;
    let fence = start(&queue, &[&list])?;
    for outcome in [
        fence.wait_timeout(PATIENCE),
        fence.wait(),
        fence.wait_timeout(Duration::ZERO),
        queue.wait(),
    ] {
        assert_error(outcome, ErrorCode::HostTask, &["no input"]);
    }
    Ok(())
}

fn l0_06_a_module_has_a_log_and_kernels_by_name(device: &Device) -> Outcome {
    let (queue, module) = (
        Queue::new(device)?,
        Module::new(device, KERNELS, &[("base", 100u32.into())])?,
    );
    assert_eq!(module.kernel_names(), ["push", "idle"]);
    assert_eq!(module.build_log(), "push: built\nidle: built\n");
    assert_error(module.kernel("pop"), ErrorCode::Invalid, &["pop", "push"]);
    assert_error(
        Module::new(device, "\nfn f() { oops; }", &[]),
        ErrorCode::Build,
        &["line 2"],
    );
    assert_error(
        Module::new(device, KERNELS, &[("depth", 1u32.into())]),
        ErrorCode::Invalid,
        &["depth"],
    );
    let (x, mut kernel) = (Buffer::from_slice(&[1u32])?, module.kernel("push")?);
    kernel.set_argument(0, x.read_write());
    kernel.set_argument(1, 2u32);
    kernel.set_group_size(1);
    CommandList::immediate(&queue, Mode::Synchronous).append_launch(&kernel, 1, None, &[])?;
    assert_eq!(x.to_vec()?, [102]);
    Ok(Context::new(std::slice::from_ref(device))?.status()?)
}

fn host_12_a_fence_behind_ones_own_accessor_is_refused(device: &Device) -> Outcome {
    let (queue, pool) = (Queue::new(device)?, wycl::level_zero::EventPool::new(1));
    let (x, done) = (Buffer::from_slice(&[1u32])?, pool.event(0)?);
    let mut list = CommandList::new(device, false)?;
    list.append(Some(&done), &[], affine(x.read_write(), 10, 2))?;
    list.close()?;
    let mut view = x.host_read_write()?;
    let fence = start(&queue, &[&list])?;
    let synchronous = CommandList::immediate(&queue, Mode::Synchronous).append_barrier();
    for wait in [
        fence.wait(),
        fence.wait_timeout(PATIENCE),
        done.wait(),
        synchronous,
    ] {
        assert_error(
            wait,
            ErrorCode::WouldDeadlock,
            &[&format!("buffer {} ", x.id())],
        );
    }
    view[0] = 3;
    drop(view);
    done.wait().and(fence.wait())?;
    assert_eq!(x.to_vec()?, [32]);
    Ok(())
}
