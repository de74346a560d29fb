//! Objects of the hardware layer, each destroyed with its last user.

use std::mem::ManuallyDrop;
use std::num::NonZeroU64;
use std::ops::Deref;
use std::sync::Arc;

use wgpu::hal::{self, Device as _, api::Vulkan, vulkan};

use crate::backend::gpu::context::Context;
use crate::backend::gpu::gate::Gated;
use crate::error::{Error, Result, error};

/// It keeps the device open.
type Device = Arc<Gated<Box<dyn Deref<Target = vulkan::Device> + Send + Sync>>>;

/// Recorded work holds those that it uses until it has ended.
pub(super) type Shared<T> = Arc<Gated<Owned<T>>>;

pub(super) struct Owned<T> {
    object: ManuallyDrop<T>,
    destroy: unsafe fn(&vulkan::Device, T),
    device: Device,
}

impl<T> Deref for Owned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.object
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: this is the last use of the object, which is of this device.
        unsafe { (self.destroy)(&self.device, ManuallyDrop::take(&mut self.object)) }
    }
}

/// A bind group, and what must outlive it.
pub(super) struct Group {
    pub raw: Shared<vulkan::BindGroup>,
    _layout: Shared<vulkan::BindGroupLayout>,
    _buffers: Vec<Shared<vulkan::Buffer>>,
}

pub(super) struct Hal {
    pub device: Device,
    pub context: Arc<Context>,
}

impl Hal {
    /// `None` unless the device is one of Vulkan's.
    pub fn of(context: &Arc<Context>) -> Option<Self> {
        // SAFETY: we do not destroy the device.
        let device = unsafe { context.core().clone().as_hal::<Vulkan>() }?;
        Some(Self {
            device: Arc::new(context.gated(Box::new(device) as _)),
            context: context.clone(),
        })
    }

    /// Takes charge of `what` the device has just `made`.
    pub fn own<T>(
        &self,
        what: &str,
        made: Result<T, hal::DeviceError>,
        destroy: unsafe fn(&vulkan::Device, T),
    ) -> Result<Shared<T>> {
        let object = made.map_err(|cause| self.failure(what, cause))?;
        Ok(Arc::new(self.context.gated(Owned {
            object: ManuallyDrop::new(object),
            destroy,
            device: self.device.clone(),
        })))
    }

    fn failure(&self, what: &str, cause: hal::DeviceError) -> Error {
        match cause {
            hal::DeviceError::OutOfMemory => {
                error!(MemoryAllocation, "the device has no memory for {what}")
            }
            hal::DeviceError::Lost => self.context.lose("it was reset"),
            hal::DeviceError::Unexpected => {
                error!(
                    Runtime,
                    "the driver failed to create {what}, and gave no reason"
                )
            }
        }
    }

    /// `size` is within the device's limit.
    pub fn buffer(&self, size: u64, usage: wgpu::BufferUses) -> Result<Shared<vulkan::Buffer>> {
        let descriptor = hal::BufferDescriptor {
            label: None,
            size,
            usage,
            memory_flags: hal::MemoryFlags::empty(),
        };
        // SAFETY: the size is allowed, and no usage of ours needs a feature.
        let made = unsafe { self.device.create_buffer(&descriptor) };
        let (what, made) = (format!("a buffer of {size} bytes"), made.map(|made| made.0));
        self.own(&what, made, vulkan::Device::destroy_buffer)
    }

    /// # Safety
    /// Each buffer, offset and size must suit its entry of `layout`, and lie within the buffer.
    pub unsafe fn group(
        &self,
        layout: &Shared<vulkan::BindGroupLayout>,
        windows: &[(&Shared<vulkan::Buffer>, u64, NonZeroU64)],
    ) -> Result<Arc<Group>> {
        let buffers: Vec<_> = (windows.iter())
            .map(|&(buffer, offset, size)| {
                hal::BufferBinding::new_unchecked(&****buffer, offset, size)
            })
            .collect();
        let entry = |binding| hal::BindGroupEntry {
            binding,
            resource_index: binding,
            count: 1,
        };
        let descriptor = hal::BindGroupDescriptor {
            label: None,
            layout: &****layout,
            buffers: &buffers,
            samplers: &[],
            textures: &[],
            entries: &(0..buffers.len() as u32).map(entry).collect::<Vec<_>>(),
            acceleration_structures: &[],
            external_textures: &[],
        };
        // SAFETY: the caller's promise.
        let made = unsafe { self.device.create_bind_group(&descriptor) };
        Ok(Arc::new(Group {
            raw: self.own("a bind group", made, vulkan::Device::destroy_bind_group)?,
            _layout: layout.clone(),
            _buffers: windows.iter().map(|window| window.0.clone()).collect(),
        }))
    }
}
