//! A device that runs closures, as late as its interface allows.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use shuttle::sync::{Mutex, mpsc};
use wycl_shaders::{Dispatch, Extent};

use crate::backend::{
    Access, Allocation, Allocations, Backend, Batch, Counters, Encoder, HostBytes, Lowered,
    Profile, cpu,
};
use crate::engine::primitives::lock;
use crate::error::Result;
use crate::op::Op;
use crate::region::Footprint;

/// What a [`Lowered`] holds here. An error loses the device.
pub type Action = Box<dyn Fn() -> Result<()> + Send + Sync>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Runs a command as it is encoded.
    Host,
    /// Runs batches later, and its waiters sleep.
    Sleeping,
    /// Runs batches later, and its waiters poll.
    Spinning,
}

/// The receiver disconnects when the encoder is dropped.
pub fn open(kind: Kind) -> ((Arc<dyn Backend>, Box<dyn Encoder>), mpsc::Receiver<()>) {
    let (_until_dropped, closed) = mpsc::channel();
    let backend = Device {
        kind,
        profile: cpu::describe().1,
        counters: Counters::default(),
    };
    let hardware = Hardware {
        waiting: VecDeque::new(),
        ended: 0,
        polls: 0,
        status: Ok(()),
    };
    let encoder = Recorder {
        kind,
        hardware: Arc::new(Mutex::new(hardware)),
        open: Vec::new(),
        _until_dropped,
    };
    ((Arc::new(backend), Box::new(encoder)), closed)
}

struct Device {
    kind: Kind,
    profile: Profile,
    counters: Counters,
}

impl Backend for Device {
    fn profile(&self) -> &Profile {
        &self.profile
    }

    fn counters(&self) -> &Counters {
        &self.counters
    }

    fn is_host(&self) -> bool {
        self.kind == Kind::Host
    }

    fn status(&self) -> Result<()> {
        Ok(())
    }

    fn lower(&self, _: &Op, _: &[Extent]) -> Result<Lowered> {
        unreachable!("the engine gets lowered commands")
    }

    fn compile(&self, _: &Dispatch) -> Result<()> {
        unreachable!("the engine gets compiled commands")
    }

    fn read(&self, _: &Allocation, _: &[Footprint], _: &mut dyn FnMut(u64, &[u8])) -> Result<()> {
        Ok(())
    }
}

struct Hardware {
    waiting: VecDeque<Vec<Lowered>>,
    ended: usize,
    polls: usize,
    status: Result<()>,
}

fn perform(op: &Lowered) -> Result<()> {
    op.downcast_ref::<Action>().expect("tests make only these")()
}

struct Recorder {
    kind: Kind,
    hardware: Arc<Mutex<Hardware>>,
    open: Vec<Lowered>,
    _until_dropped: mpsc::Sender<()>,
}

impl Encoder for Recorder {
    fn allocate(&mut self, _: Extent) -> Result<Allocation> {
        Ok(Arc::new(()))
    }

    fn write(&mut self, _: &Allocation, _: &Footprint, _: Option<&HostBytes>) -> Result<()> {
        Ok(())
    }

    fn run(&mut self, op: &Lowered, _: Allocations, _: &[Access]) -> Result<()> {
        if self.kind == Kind::Host {
            return perform(op);
        }
        self.open.push(op.clone());
        Ok(())
    }

    fn stamp(&mut self) -> Result<()> {
        Ok(())
    }

    /// Sooner than the engine ends a batch by itself, so a turn can make several.
    fn is_full(&self) -> bool {
        self.open.len() >= 2
    }

    fn flush(&mut self) -> Result<Arc<dyn Batch>> {
        let mut hardware = lock(&self.hardware);
        hardware.status.clone()?;
        hardware.waiting.push_back(std::mem::take(&mut self.open));
        Ok(Arc::new(Submission {
            kind: self.kind,
            number: hardware.ended + hardware.waiting.len(),
            hardware: self.hardware.clone(),
        }))
    }
}

struct Submission {
    kind: Kind,
    number: usize,
    hardware: Arc<Mutex<Hardware>>,
}

impl Batch for Submission {
    /// Work ends only when somebody sleeps on it, or at every third poll.
    fn wait(&self, timeout: Duration) -> Result<bool> {
        let mut hardware = lock(&self.hardware);
        hardware.polls += 1;
        let is_due =
            self.kind == Kind::Host || !timeout.is_zero() || hardware.polls.is_multiple_of(3);
        while is_due && hardware.ended < self.number {
            let batch = hardware.waiting.pop_front().expect("it has not ended");
            let status = hardware.status.clone();
            hardware.status = status.and_then(|()| batch.iter().try_for_each(perform));
            hardware.ended += 1;
        }
        hardware.status.clone()?;
        Ok(hardware.ended >= self.number)
    }

    fn stamps(&self) -> Result<Vec<u64>> {
        Ok(Vec::new())
    }
}
