//! A program's writes and host accessors, as calls to wycl.

use std::collections::BTreeMap;
use std::pin::Pin;

use bytemuck::{cast_slice, cast_slice_mut, pod_collect_to_vec, pod_read_unaligned};
use wycl::{
    Accessor, Buffer, CommandGroup, Device, Dims, Element, HostAccessor, Kernel, Module, Parameter,
    Result, Scan, ScanOp, Tensor, mode,
};

use super::model::{mix_bytes, touch};
use super::program::{Access, Mode, Operation, Region, Write, noise};

const KERNELS: &str = "
    @group(0) @binding(0) var<uniform> key: u32;
    @group(0) @binding(1) var<storage, read_write> dst: array<u32>;
    @group(0) @binding(2) var<storage> src: array<u32>;

    @compute @workgroup_size(8)
    fn xor_key(@builtin(global_invocation_id) id: vec3u) {
        dst[id.x] ^= key;
    }

    @compute @workgroup_size(8)
    fn mix_in(@builtin(global_invocation_id) id: vec3u) {
        dst[id.x] = (dst[id.x] * 3 + src[id.x % arrayLength(&src)]) ^ key;
    }

    @compute @workgroup_size(8)
    fn set_from(@builtin(global_invocation_id) id: vec3u) {
        dst[id.x] = (src[id.x % arrayLength(&src)] * 5) ^ key;
    }";

pub struct Kernels {
    xor: Kernel,
    mix: Kernel,
    set: Kernel,
}

impl Kernels {
    pub fn new() -> Result<Self> {
        let module = Module::new(KERNELS)?;
        Ok(Self {
            xor: module.kernel("xor_key")?,
            mix: module.kernel("mix_in")?,
            set: module.kernel("set_from")?,
        })
    }
}

/// Evaluates `body` with `T` as the element type of `region`.
macro_rules! typed {
    ($region:expr, $T:ident => $body:expr) => {
        typed!(@ $region, $T => $body; 1 u8, 2 u16, _ u32)
    };
    (@ $region:expr, $T:ident => $body:expr; $($width:tt $type:ty),*) => {
        match $region.width {
            $($width => {
                type $T = $type;
                $body
            })*
        }
    };
}

/// Evaluates `body` with the accessor of `access`.
macro_rules! with_accessor {
    ($buffers:expr, $access:expr, $accessor:ident => $body:expr) => {
        typed!($access.region, T => match $access.mode {
            Mode::Read => {
                let $accessor = $buffers.read::<T>(&$access.region)?;
                $body
            }
            Mode::ReadWrite => {
                let $accessor = $buffers.read_write::<T>(&$access.region)?;
                $body
            }
            mode => {
                let $accessor = $buffers.write::<T>(&$access.region, mode == Mode::NoInit)?;
                $body
            }
        })
    };
}

/// A host accessor of any mode.
trait View {
    /// Does what `access` says, and returns the bytes that were shown before.
    fn consume(self, access: &Access) -> Vec<u8>;
}

impl<T: Element, O> View for HostAccessor<T, mode::Read, O> {
    fn consume(self, _: &Access) -> Vec<u8> {
        cast_slice(&self).to_vec()
    }
}

impl<T: Element, O> View for HostAccessor<T, mode::Write, O> {
    fn consume(mut self, access: &Access) -> Vec<u8> {
        show_and_touch(access, cast_slice_mut(&mut self))
    }
}

impl<T: Element, O> View for HostAccessor<T, mode::ReadWrite, O> {
    fn consume(mut self, access: &Access) -> Vec<u8> {
        show_and_touch(access, cast_slice_mut(&mut self))
    }
}

fn show_and_touch(access: &Access, bytes: &mut [u8]) -> Vec<u8> {
    let shown = bytes.to_vec();
    touch(access, bytes);
    shown
}

/// Uses a host accessor, drops it, and returns what it showed.
pub type Held = Box<dyn FnOnce() -> Vec<u8>>;
pub type Requested = Pin<Box<dyn Future<Output = Result<Vec<u8>>> + Send>>;
pub type Downloaded = Box<dyn FnOnce() -> Result<Vec<u8>>>;

/// The buffers that have not been dropped, by number.
#[derive(Default)]
pub struct Buffers(pub BTreeMap<usize, Buffer<u8>>);

fn narrow<T: Element, M: mode::Mode>(whole: Accessor<T, M>, to: &Region) -> Result<Accessor<T, M>> {
    whole.range(Dims::new(&to.offset)?, Dims::new(&to.extent)?)
}

impl Buffers {
    fn shaped<T: Element>(&self, region: &Region) -> Result<Buffer<T>> {
        let size = region.shape.iter().product::<usize>() * region.width;
        let bytes = self.0[&region.buffer].sub_buffer(region.base, size)?;
        bytes.reinterpret(Dims::new(&region.shape)?)
    }

    fn read<T: Element>(&self, region: &Region) -> Result<Accessor<T, mode::Read>> {
        narrow(self.shaped(region)?.read(), region)
    }

    fn read_write<T: Element>(&self, region: &Region) -> Result<Accessor<T, mode::ReadWrite>> {
        narrow(self.shaped(region)?.read_write(), region)
    }

    fn write<T: Element>(
        &self,
        region: &Region,
        no_init: bool,
    ) -> Result<Accessor<T, mode::Write>> {
        let accessor = narrow(self.shaped(region)?.write(), region)?;
        if no_init {
            accessor.no_init()
        } else {
            Ok(accessor)
        }
    }

    /// Makes `write` the command of `group`. A kernel gets its key through `key`.
    pub fn describe(
        &self,
        group: &mut CommandGroup,
        write: &Write,
        key: &Parameter,
        (kernels, device): (&Kernels, &Device),
    ) -> Result<()> {
        let (src, dst, value) = (&write.src, &write.dst, write.key);
        key.set(value);
        match write.operation {
            Operation::Fill => typed!(dst, T => {
                let element = pod_read_unaligned(&value.to_le_bytes()[..dst.width]);
                group.fill(self.write::<T>(dst, false)?, element)
            }),
            Operation::Copy => typed!(src, T => typed!(dst, U => {
                group.copy(self.read::<T>(src)?, self.write::<U>(dst, false)?)
            })),
            Operation::Upload => typed!(dst, T => {
                let data = pod_collect_to_vec(&noise(value, dst.size()));
                group.copy_from_host(&data, self.write::<T>(dst, true)?)
            }),
            Operation::Xor => typed!(dst, T => {
                let args = (key, self.read_write::<T>(dst)?);
                group.parallel_for(dst.size().div_ceil(4), &kernels.xor, args)
            }),
            Operation::Mix => {
                let args = (key, self.read_write::<u32>(dst)?, self.read::<u32>(src)?);
                group.parallel_for(dst.len(), &kernels.mix, args)
            }
            Operation::Set => {
                let args = (key, self.write::<u32>(dst, true)?, self.read::<u32>(src)?);
                group.parallel_for(dst.len(), &kernels.set, args)
            }
            Operation::Scan => {
                let tensor = |region: &Region| {
                    let whole = Tensor::from_buffer(device, &self.shaped::<u32>(region)?)?;
                    whole.slice(0, region.offset[0]..region.offset[0] + region.len())
                };
                let scan = [Scan::inclusive, Scan::exclusive][value as usize % 2](ScanOp::Sum);
                group.scan(&tensor(src)?, scan, &tensor(dst)?)
            }
            Operation::HostTask => typed!(src, T => typed!(dst, U => {
                let src = group.require(self.read::<T>(src)?);
                let dst = group.require(self.read_write::<U>(dst)?);
                group.host_task(move |task| {
                    let src = task.access(src)?.to_vec();
                    mix_bytes(cast_slice(&src), cast_slice_mut(&mut task.access(dst)?), value);
                    Ok(())
                })
            })),
        }
    }

    pub fn download(&self, group: &mut CommandGroup, region: &Region) -> Result<Downloaded> {
        typed!(region, T => {
            let download = group.copy_to_host(self.read::<T>(region)?)?;
            Ok(Box::new(move || Ok(cast_slice(&download.take()?).to_vec())))
        })
    }

    pub fn hold(&self, access: &Access) -> Result<Held> {
        with_accessor!(self, access, accessor => {
            let (view, access) = (accessor.host()?, access.clone());
            Ok(Box::new(move || view.consume(&access)))
        })
    }

    pub fn request(&self, access: &Access) -> Result<Requested> {
        with_accessor!(self, access, accessor => {
            let (view, access) = (accessor.host_async(), access.clone());
            Ok(Box::pin(async move { Ok(view.await?.consume(&access)) }))
        })
    }
}
