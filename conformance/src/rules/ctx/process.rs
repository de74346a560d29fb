//! What wycl loads into a process, and how that process ends.

use std::sync::mpsc;

use wycl::{Backend, Buffer, Device, Kernel, Queue, Result, Scan, ScanOp, Tensor, UserEvent};

use crate::rules::ker::INCREMENT;
use crate::support::{Outcome, Stop, device_under_test, run_probe};

crate::cases!(
    ctx_03_a_process_exits_with_work_pending,
    ctx_04_the_cpu_device_loads_no_driver,
);
crate::cases!(
    probes: return_from_main_with_work_pending,
    exit_from_main_with_work_pending,
    exit_from_a_host_task,
    use_the_cpu_device_and_watch_for_drivers,
);

/// Runs a kernel, a scan and a host task, and checks their result.
pub fn compute_on(device: &Device) -> Result<()> {
    let (queue, data) = (Queue::new(device)?, Buffer::<u32>::new(100)?);
    queue.parallel_for(100, &Kernel::new(INCREMENT)?, data.read_write())?;
    let tensor = Tensor::from_buffer(&queue, &data)?;
    tensor.scan_into(Scan::inclusive(ScanOp::Sum), &tensor)?;
    queue.submit(|group| {
        let data = group.require(data.read_write());
        group.host_task(move |task| {
            task.access(data)?.reverse();
            Ok(())
        })
    })?;
    assert!(data.to_vec()?.into_iter().eq((1..=100).rev()));
    Ok(())
}

/// Leaves a blocked task, held commands, a live accessor, a recording, and a thread that compiles
/// and runs kernels for ever.
fn leave_work_pending() -> Result<Queue> {
    let queue = Queue::new(&device_under_test()?)?;
    let (held, gate) = (Buffer::<u32>::new(1000)?, UserEvent::new());
    held.set_write_back(|_| {});
    let guard = held.host_read_write()?;
    let event = queue.submit(|group| {
        group.depends_on(&gate);
        group.fill(held.write(), 1)
    })?;
    queue.submit(|group| {
        group.host_task(|_| {
            loop {
                std::thread::park();
            }
        })
    })?;
    let (graph, recording) = (
        wycl::Graph::new(queue.device())?,
        Queue::new(queue.device())?,
    );
    graph.begin_recording(&recording)?;
    recording.fill(held.write(), 2)?;
    std::mem::forget((held, gate, guard, event, graph, recording));

    let (busy, (started, has_started)) = (queue.clone(), mpsc::channel());
    std::thread::spawn(move || -> Result<()> {
        let data = Buffer::<u32>::new(1 << 16)?;
        // A new text each time gets past every cache of shaders.
        for step in std::process::id().. {
            let kernel = Kernel::new(&INCREMENT.replace("+= 1", &format!("+= {step}u")))?;
            let event = busy.parallel_for(data.len(), &kernel, data.read_write())?;
            let _ = started.send(());
            event.wait()?;
        }
        Ok(())
    });
    has_started.recv().expect("the thread submits a kernel");
    Ok(queue)
}

fn return_from_main_with_work_pending() -> Outcome {
    leave_work_pending()?;
    Ok(())
}

fn exit_from_main_with_work_pending() -> Outcome {
    let _queue = leave_work_pending()?;
    std::process::exit(0)
}

fn exit_from_a_host_task() -> Outcome {
    let queue = leave_work_pending()?;
    queue
        .submit(|group| group.host_task(|_| std::process::exit(0)))?
        .wait()?;
    Err(Stop::Fail("the task did not end the process".into()))
}

fn ctx_03_a_process_exits_with_work_pending(device: &Device) -> Outcome {
    for probe in [
        "return_from_main_with_work_pending",
        "exit_from_main_with_work_pending",
        "exit_from_a_host_task",
    ] {
        let stderr = run_probe(probe, device, &[])?.stderr;
        assert!(!stderr.contains("panicked"), "{probe}: {stderr}");
    }
    Ok(())
}

pub fn need_linux() -> Outcome {
    match cfg!(target_os = "linux") {
        true => Ok(()),
        false => Err(Stop::Skip("no /proc".into())),
    }
}

pub fn has_loaded_a_driver() -> std::io::Result<bool> {
    let maps = std::fs::read_to_string("/proc/self/maps")?;
    let libraries = ["libvulkan", "libEGL", "libGL", "libnvidia"];
    Ok(libraries.iter().any(|name| maps.contains(name)))
}

fn use_the_cpu_device_and_watch_for_drivers() -> Outcome {
    for filter in ["cpu", "host", "host:cpu:0", "cpu,gpu"] {
        compute_on(&Device::select(filter)?)?;
    }
    if std::env::var("WYCL_DEVICE_SELECTOR")? == "host:*" {
        assert_eq!(Device::all()?, [Device::select_default()?]);
        assert!(!has_loaded_a_driver()?);
        return Ok(());
    }
    assert!(!has_loaded_a_driver()?);
    let is_host = device_under_test()?.backend() == Backend::Host;
    assert_eq!(has_loaded_a_driver()?, !is_host);
    Ok(())
}

fn ctx_04_the_cpu_device_loads_no_driver(device: &Device) -> Outcome {
    need_linux()?;
    for selector in ["", "host:*"] {
        let variables = [("WYCL_DEVICE_SELECTOR", selector)];
        run_probe(
            "use_the_cpu_device_and_watch_for_drivers",
            device,
            &variables,
        )?;
    }
    Ok(())
}
