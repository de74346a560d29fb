//! The commands that a queue gives to its device.

use pyo3::types::PyTuple;
use wycl::internal::{AnyBuffer, Mode};
use wycl::{CommandGroup, Dims, NdRange, Range};

use super::Queue;
use super::accessor::{Accessor, DimsArg};
use super::element::Element;
use super::event::{Event, Events};
use super::kernel::Kernel;
use super::launch::arguments;
use crate::prelude::*;

impl Queue {
    pub(super) fn submit(
        &self,
        py: Python<'_>,
        depends_on: Option<Events>,
        command: impl FnOnce(&mut CommandGroup) -> wycl::Result<()> + Send,
    ) -> Result<Event> {
        let submitted = run(py, || {
            self.0.submit(|group| {
                for event in depends_on.into_iter().flat_map(|events| events.0) {
                    group.depends_on(event);
                }
                command(group)
            })
        });
        submitted.map(Event)
    }
}

#[pymethods]
impl Queue {
    /// Runs `kernel` once for each index of `range`: a size, or up to three with WGSL's `x` last.
    ///
    /// `args` go to the kernel's variables in order of `@group` and `@binding`. A `var<storage>`
    /// takes an accessor, a buffer or a wycl array. A `var<uniform>` also takes a number, a tuple
    /// of them, or a NumPy value of its very type. A kernel with barriers or local memory needs
    /// `local_size`, the size of a work-group. `depends_on` is an event or a list of them.
    #[pyo3(signature = (range, kernel, /, *args, local_size=None, depends_on=None))]
    fn parallel_for(
        &self,
        range: DimsArg,
        kernel: &Kernel,
        args: &Bound<'_, PyTuple>,
        local_size: Option<DimsArg>,
        depends_on: Option<Events>,
    ) -> Result<Event> {
        let range: Range = match local_size {
            Some(local) => NdRange::new(range.0, local.0).into(),
            None => range.0.into(),
        };
        let arguments = arguments(&kernel.0, args)?;
        self.submit(args.py(), depends_on, |group| {
            group.parallel_for(range, &kernel.0, arguments)
        })
    }

    /// Runs `kernel` once, with arguments as for `parallel_for`.
    #[pyo3(signature = (kernel, /, *args, depends_on=None))]
    fn single_task(
        &self,
        kernel: &Kernel,
        args: &Bound<'_, PyTuple>,
        depends_on: Option<Events>,
    ) -> Result<Event> {
        let arguments = arguments(&kernel.0, args)?;
        self.submit(args.py(), depends_on, |group| {
            group.single_task(&kernel.0, arguments)
        })
    }

    /// Sets every element of `dst`, an accessor or a buffer, to `value`.
    #[pyo3(signature = (dst, value, *, depends_on=None))]
    fn fill(
        &self,
        dst: &Bound<'_, PyAny>,
        value: &Bound<'_, PyAny>,
        depends_on: Option<Events>,
    ) -> Result<Event> {
        let dst = Accessor::required(dst, Mode::Write)?;
        let pattern = dst.element.bytes_of(value)?;
        self.submit(value.py(), depends_on, |group| {
            dst.range.fill(group, &pattern)
        })
    }

    /// Copies `src` to the start of `dst`, each in row-major order. They may overlap.
    ///
    /// Both are accessors or buffers of one dtype. `src` may also be data on the host, which is
    /// converted as by `numpy.asarray` and taken as it is at this call.
    #[pyo3(signature = (src, dst, *, depends_on=None))]
    fn copy(
        &self,
        src: &Bound<'_, PyAny>,
        dst: &Bound<'_, PyAny>,
        depends_on: Option<Events>,
    ) -> Result<Event> {
        let (py, dst) = (src.py(), Accessor::required(dst, Mode::Write)?);
        let src = if Accessor::of(src, Mode::Read).is_some() || src.is_instance_of::<Array>() {
            let src = Accessor::required(src, Mode::Read)?;
            let (from, to) = (src.element.dtype(py), dst.element.dtype(py));
            if !from.eq(&to)? {
                return Err(type_error(format!(
                    "cannot copy {from} to {to}; Buffer.reinterpret gives the bytes another type"
                )));
            }
            src.range
        } else {
            let (element, array, shape) = Element::of_data(src, Some(dst.element.clone()))?;
            let (dims, bytes) = (Dims::from(shape.iter().product::<usize>()), array.bytes());
            run(py, || AnyBuffer::with_data(dims, element.layout, bytes))?.access(Mode::Read)
        };
        self.submit(py, depends_on, |group| src.copy_to(group, &dst.range))
    }

    /// A command that all later ones of the queue follow. It follows all earlier ones, or if
    /// `depends_on` is given, only those events.
    #[pyo3(signature = (*, depends_on=None))]
    fn barrier(&self, py: Python<'_>, depends_on: Option<Events>) -> Result<Event> {
        self.submit(py, None, |group| match depends_on {
            Some(events) => group.barrier_after(&events.0),
            None => group.barrier(),
        })
    }

    /// dpctl's barrier, which follows all earlier commands of the queue and `dependent_events`.
    #[pyo3(signature = (dependent_events=None))]
    fn submit_barrier(&self, py: Python<'_>, dependent_events: Option<Events>) -> Result<Event> {
        self.submit(py, dependent_events, CommandGroup::barrier)
    }
}
