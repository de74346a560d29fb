//! Some versions of Mesa's CPU driver end an invocation's loops after 65535 iterations, silently.

use std::time::Duration;

use super::{Device, DeviceType};
use crate::backend::Restrictions;
use crate::error::{Result, error};
use crate::fork::ForkLock;
use crate::{Buffer, Kernel, Queue, log};

const ITERATIONS: u32 = 1 << 20;
const PATIENCE: Duration = Duration::from_secs(60);

// The second result keeps a compiler from replacing the loop by a formula.
const PROBE: &str = "
    @group(0) @binding(0) var<storage, read_write> state: array<u32, 2>;

    @compute @workgroup_size(1)
    fn loop_cap_probe() {
        let wanted = state[0];
        var hash = state[1];
        var done = 0u;
        for (; done < wanted; done++) { hash = (hash ^ (hash >> 7)) * 747796405u; }
        state[0] = done;
        state[1] = hash;
    }";

impl Device {
    /// The number of iterations after which a software driver ends loops, if it does.
    pub(crate) fn probe_loop_cap(&self) -> Result<Option<u32>> {
        if self.device_type() != DeviceType::Software {
            return Ok(None);
        }
        self.claim_probe();
        // On a twin and a new thread, it meets none of the caller's commands or recordings.
        let twin = self.twin(&Restrictions::default());
        let probe = move || {
            let state = Buffer::from_slice(&[ITERATIONS, 1])?;
            let queue = Queue::new(&twin)?;
            (queue.single_task(&Kernel::new(PROBE)?, state.read_write())?)
                .wait_timeout(PATIENCE)?;
            Ok(Some(state.to_vec()?[0]).filter(|&done| done < ITERATIONS))
        };
        (wycl_thread::Builder::new("wycl probe").run(probe))
            .map_err(|cause| error!(Runtime, "cannot start a thread: {cause}"))?
            .map_err(|_| error!(Runtime, "the probe panicked"))?
    }

    /// Whether this is the first call for the hardware behind the device.
    fn claim_probe(&self) -> bool {
        // Twins share their filter string.
        static PROBED: ForkLock<Vec<String>> = ForkLock::new(Vec::new());
        let mut probed = PROBED.lock();
        let is_first = !probed.contains(&self.0.filter);
        if is_first {
            probed.push(self.0.filter.clone());
        }
        is_first
    }

    /// Probes a software driver when it first gets a kernel with a loop.
    #[inline]
    pub(crate) fn warn_of_loop_cap(&self, kernel: Option<&Kernel>) {
        if self.device_type() == DeviceType::Software
            && let Some(kernel) = kernel
            && kernel.0.module.has_loops(kernel.0.entry)
        {
            self.warn_of_loop_cap_in(kernel.name());
        }
    }

    /// The same for the kernel called `name`, which has a loop.
    pub(crate) fn warn_of_loop_cap_in(&self, name: &str) {
        if self.device_type() == DeviceType::Software && self.claim_probe() {
            match self.probe_loop_cap() {
                Ok(None) => {}
                Ok(Some(cap)) => log::warn(format_args!(
                    "the kernel `{name}` has a loop, and {self} {}",
                    describe_loop_cap(cap)
                )),
                Err(cause) => log::warn(format_args!(
                    "cannot tell whether {self} cuts long loops short: {cause}"
                )),
            }
        }
    }
}

/// What the fault does and how to avoid it, to follow the name of a device.
pub(crate) fn describe_loop_cap(cap: u32) -> String {
    format!(
        "silently ends an invocation's loops after {cap} iterations in all; \
         for longer ones use the device `host` or a newer Mesa"
    )
}
