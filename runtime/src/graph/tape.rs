//! Holding back the commands of a function that is being captured.
//!
//! Whatever would notice that they have not run *spoils* the tape: they are submitted after all, and
//! the rest of the function runs plainly. So the function runs once, and with its usual effects.

use std::cell::RefCell;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::buffer::RawAccess;
use crate::engine::{Resource, Work};
use crate::error::{Error, Result};
use crate::fork::PerProcess;
use crate::queue::draft::{Action, Draft};
use crate::queue::{CommandGroup, Queue, Source};
use crate::sync::lock;

/// Completes the sentence "it runs unrecorded, because it".
pub(crate) type Reason = &'static str;

static OPEN: PerProcess<Mutex<Vec<Arc<Tape>>>> = PerProcess::new();
/// At least the length of `OPEN`. It spares all other commands the lock.
static OPEN_COUNT: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static OWN: RefCell<Option<Arc<Tape>>> = const { RefCell::new(None) };
}

pub(crate) struct Entry {
    pub queue: Queue,
    pub draft: Draft,
    work: Work,
}

#[derive(Default)]
struct State {
    entries: Vec<Entry>,
    spoiled: Option<Reason>,
    /// Why an entry could not be submitted after all.
    failure: Option<Error>,
}

struct Tape {
    /// The addresses of the buffers that stand for the arguments.
    stand_ins: FxHashSet<usize>,
    /// By id, whether the entries have written each buffer that they used. It is apart from `state`,
    /// which is locked for as long as optimising takes.
    touched: Mutex<FxHashMap<u64, bool>>,
    state: Mutex<State>,
}

/// The open tape of this thread. Dropping it submits what it still holds.
pub(crate) struct Taping(Arc<Tape>);

impl State {
    fn spoil(&mut self, reason: Reason) {
        self.spoiled.get_or_insert(reason);
        for entry in std::mem::take(&mut self.entries) {
            if let Err(error) = entry.queue.run(entry.work, None) {
                self.failure.get_or_insert(error);
            }
        }
    }

    fn refusal(&self, queue: &Queue, group: &CommandGroup, work: &Work) -> Option<Reason> {
        let is_elsewhere = |entry: &Entry| entry.queue.device() != queue.device();
        Some(match group.draft.action {
            Action::Host(_) => "runs a task on the host",
            Action::Replay(_) => "replays a graph",
            Action::Nothing => "submits a barrier or a prefetch",
            _ if queue.is_recording() => "records a graph",
            _ if group.draft.is_dynamic() => "passes a Parameter to a kernel",
            _ if group.after_leaves
                || group
                    .after
                    .iter()
                    .any(|event| !matches!(event.0, Source::Nothing)) =>
            {
                "depends on an event from outside"
            }
            _ if work.uses().any(|(resource, ..)| resource.usm.is_some()) => {
                "uses an allocation, whose order is not tracked"
            }
            _ if self.entries.first().is_some_and(is_elsewhere) => "uses several devices",
            _ => return None,
        })
    }
}

#[inline]
pub(crate) fn is_any_open() -> bool {
    OPEN_COUNT.load(Ordering::Acquire) > 0
}

fn own() -> Option<Arc<Tape>> {
    let own = || OWN.try_with(|own| own.borrow().clone()).ok().flatten();
    is_any_open().then(own).flatten()
}

pub(crate) fn is_taping() -> bool {
    own().is_some()
}

/// Ends the holding back on this thread, if it is capturing.
#[inline]
pub(crate) fn spoil(reason: Reason) {
    if let Some(tape) = own() {
        lock(&tape.state).spoil(reason);
    }
}

/// Spoils the tapes of other threads on which this use of `resource` would have to follow.
fn spoil_others(resource: &Resource, writes: bool) {
    let (own, all) = (own(), lock(OPEN.get_or_default()).clone());
    for tape in all
        .iter()
        .filter(|tape| own.as_ref().is_none_or(|own| !Arc::ptr_eq(own, tape)))
    {
        let touched = lock(&tape.touched).get(&resource.id).copied();
        let conflicts = touched.is_some_and(|is_written| is_written || writes);
        if conflicts
            || tape
                .stand_ins
                .contains(&std::ptr::from_ref(resource).addr())
        {
            lock(&tape.state).spoil("shares its arrays with another thread");
        }
    }
}

/// To be called before a submission that no tape may take.
#[inline]
pub(crate) fn before_use(resource: &Resource, writes: bool) {
    if is_any_open() {
        spoil_others(resource, writes);
    }
}

/// To be called before the host takes its place in the order for `access`.
#[inline]
pub(crate) fn before_host_access(access: &RawAccess) {
    if is_any_open() {
        spoil(if access.writes {
            "writes to an array from the host"
        } else {
            "reads a value to the host"
        });
        spoil_others(&access.resource, access.writes);
    }
}

/// To be called before `work`, which is built from `group`, is submitted. True if a tape took it.
#[inline]
pub(crate) fn takes(queue: &Queue, group: &CommandGroup, work: &Work) -> bool {
    is_any_open() && offer(queue, group, work)
}

fn offer(queue: &Queue, group: &CommandGroup, work: &Work) -> bool {
    group
        .draft
        .for_each_access(|access| spoil_others(&access.resource, false));
    work.uses()
        .for_each(|(resource, _, role)| spoil_others(resource, role.writes()));
    let Some(tape) = own() else { return false };
    let mut state = lock(&tape.state);
    if let Some(reason) = state.spoiled.or_else(|| state.refusal(queue, group, work)) {
        state.spoil(reason);
        return false;
    }
    for (resource, _, role) in work.uses() {
        *lock(&tape.touched).entry(resource.id).or_default() |= role.writes();
    }
    state.entries.push(Entry {
        queue: queue.clone(),
        draft: group.draft.clone(),
        work: work.clone(),
    });
    true
}

impl Taping {
    /// This thread must not be taping yet.
    pub fn begin(stand_ins: &[Arc<Resource>]) -> Self {
        let tape = Arc::new(Tape {
            stand_ins: stand_ins
                .iter()
                .map(|resource| Arc::as_ptr(resource).addr())
                .collect(),
            touched: Mutex::default(),
            state: Mutex::default(),
        });
        lock(OPEN.get_or_default()).push(tape.clone());
        OPEN_COUNT.fetch_add(1, Ordering::AcqRel);
        OWN.set(Some(tape.clone()));
        Self(tape)
    }

    /// Ends it. `replace` may submit something in place of the entries, or else give a reason; then
    /// they are submitted. Each entry holds a handle for each of its accesses and of its buffers.
    pub fn end<T>(
        self,
        replace: impl FnOnce(&[Entry]) -> Result<Result<T, Reason>>,
    ) -> Result<Result<T, Reason>> {
        let mut state = lock(&self.0.state);
        let outcome = match state.spoiled {
            Some(reason) => Err(reason),
            None => replace(&state.entries)?,
        };
        match outcome {
            Ok(_) => state.entries.clear(),
            Err(reason) => state.spoil(reason),
        }
        state.failure.take().map_or(Ok(outcome), Err)
    }
}

impl Entry {
    /// Calls `f` for each handle on a buffer that it holds.
    pub fn for_each_handle(&self, mut f: impl FnMut(&Arc<Resource>)) {
        self.draft.for_each_access(|access| f(&access.resource));
        if let Work::Command(command) = &self.work {
            command.buffers.iter().for_each(f);
        }
    }
}

impl Drop for Taping {
    fn drop(&mut self) {
        lock(&self.0.state).spoil("failed");
        let _ = OWN.try_with(|own| own.borrow_mut().take_if(|own| Arc::ptr_eq(own, &self.0)));
        lock(OPEN.get_or_default()).retain(|tape| !Arc::ptr_eq(tape, &self.0));
        OPEN_COUNT.fetch_sub(1, Ordering::AcqRel);
    }
}
