//! A program with a wgpu device of its own, as a desktop app is.

use std::borrow::Cow;
use std::sync::{Arc, Mutex};

use wycl::interop::{self, wgpu};
use wycl::{Backend, Device};

use crate::harness::Stop;

/// The side of the pictures that [`App::draw`] makes. A row is then as long as a copy needs.
pub const SIDE: u32 = 64;

pub const SHARED: wgpu::BufferUsages = wgpu::BufferUsages::STORAGE
    .union(wgpu::BufferUsages::COPY_SRC)
    .union(wgpu::BufferUsages::COPY_DST);

pub struct App {
    pub gpu: wgpu::Device,
    pub queue: wgpu::Queue,
    /// What its handlers of errors and of loss have been told.
    heard: Arc<Mutex<Vec<String>>>,
}

/// The adapter called `name`, or else the first.
pub fn adapter(backend: Backend, name: Option<&str>) -> Result<wgpu::Adapter, Stop> {
    // Backends are loaded one at a time, and stay.
    static FOUND: Mutex<Vec<(Backend, Vec<wgpu::Adapter>)>> = Mutex::new(Vec::new());
    let backends = wgpu::Backends::from_comma_list(backend.name());
    if backend == Backend::Host {
        return Err(Stop::Skip("no driver".into()));
    }
    let mut found = FOUND.lock()?;
    // The devices of one GL adapter share its context, and closing one keeps the others from drawing.
    if backend == Backend::Gl || !found.iter().any(|(known, _)| *known == backend) {
        let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
            backends,
            flags: wgpu::InstanceFlags::VALIDATION_INDIRECT_CALL,
            ..wgpu::InstanceDescriptor::new_without_display_handle()
        });
        let adapters = pollster::block_on(instance.enumerate_adapters(backends));
        found.push((backend, adapters));
    }
    let of_backend = found.iter().rev().filter(|(known, _)| *known == backend);
    let mut adapters = of_backend.flat_map(|(_, adapters)| adapters);
    let is_wanted = |it: &&wgpu::Adapter| name.is_none_or(|name| it.get_info().name == name);
    (adapters.find(is_wanted).cloned())
        .ok_or_else(|| Stop::Fail(format!("wgpu finds no such adapter of {backend}")))
}

impl App {
    /// On the hardware of `device`, with wgpu's default limits and no features.
    pub fn beside(device: &Device) -> Result<Self, Stop> {
        Self::asking(device, |_, _| {})
    }

    /// The same, after `ask` has changed the request.
    pub fn asking(
        device: &Device,
        ask: impl FnOnce(&mut wgpu::DeviceDescriptor<'_>, &wgpu::Adapter),
    ) -> Result<Self, Stop> {
        let adapter = adapter(device.backend(), Some(device.name()))?;
        let mut request = wgpu::DeviceDescriptor::default();
        ask(&mut request, &adapter);
        let (gpu, queue) = pollster::block_on(adapter.request_device(&request))?;
        let heard = Arc::<Mutex<Vec<String>>>::default();
        let (errors, losses) = (heard.clone(), heard.clone());
        gpu.on_uncaptured_error(Arc::new(move |error| {
            errors.lock().expect("unpoisoned").push(error.to_string());
        }));
        gpu.set_device_lost_callback(move |reason, _| {
            losses
                .lock()
                .expect("unpoisoned")
                .push(format!("{reason:?}"));
        });
        Ok(Self { gpu, queue, heard })
    }

    pub fn adopt(&self) -> wycl::Result<Device> {
        interop::adopt(&self.gpu, &self.queue)
    }

    /// What its handlers have been told since the last call.
    pub fn heard(&self) -> Vec<String> {
        std::mem::take(&mut self.heard.lock().expect("unpoisoned"))
    }

    pub fn buffer(&self, size: u64, usage: wgpu::BufferUsages) -> wgpu::Buffer {
        self.gpu.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size,
            usage,
            mapped_at_creation: false,
        })
    }

    /// A buffer that can be wrapped.
    pub fn buffer_of(&self, values: &[u32]) -> wgpu::Buffer {
        let buffer = self.buffer(size_of_val(values) as u64, SHARED);
        (self.queue).write_buffer(&buffer, 0, bytemuck::cast_slice(values));
        buffer
    }

    /// Submits what `fill` encodes, which is to write the `size` bytes of the buffer that it is given.
    fn capture(
        &self,
        size: u64,
        fill: impl FnOnce(&mut wgpu::CommandEncoder, &wgpu::Buffer),
    ) -> wgpu::Buffer {
        let usage = wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST;
        let capture = self.buffer(size, usage);
        let mut encoder = self.gpu.create_command_encoder(&Default::default());
        fill(&mut encoder, &capture);
        self.queue.submit([encoder.finish()]);
        capture
    }

    /// Submits a copy of `slice`, for [`Self::words`].
    pub fn copy(&self, slice: wgpu::BufferSlice<'_>) -> wgpu::Buffer {
        self.capture(slice.size(), |encoder, capture| {
            encoder.copy_buffer_to_buffer(slice.buffer(), slice.offset(), capture, 0, slice.size());
        })
    }

    /// Waits for what [`Self::copy`] or [`Self::draw`] has submitted.
    pub fn words(&self, capture: &wgpu::Buffer) -> Result<Vec<u32>, Stop> {
        let (report, mapped) = std::sync::mpsc::channel();
        capture.map_async(wgpu::MapMode::Read, .., move |it| drop(report.send(it)));
        self.gpu.poll(wgpu::PollType::wait_indefinitely())?;
        mapped.recv()??;
        let bytes = capture.get_mapped_range(..)?;
        Ok(bytemuck::pod_collect_to_vec(&bytes))
    }

    pub fn read(&self, slice: wgpu::BufferSlice<'_>) -> Result<Vec<u32>, Stop> {
        self.words(&self.copy(slice))
    }

    /// A pipeline that draws words.
    pub fn pipeline(
        &self,
        source: &str,
        topology: wgpu::PrimitiveTopology,
        buffers: &[Option<wgpu::VertexBufferLayout<'_>>],
    ) -> Result<wgpu::RenderPipeline, Stop> {
        let module = wgpu::naga::front::wgsl::parse_str(source)?;
        let module = self.gpu.create_shader_module(wgpu::ShaderModuleDescriptor {
            label: None,
            source: wgpu::ShaderSource::Naga(Cow::Owned(module)),
        });
        let descriptor = wgpu::RenderPipelineDescriptor {
            label: None,
            layout: None,
            vertex: wgpu::VertexState {
                module: &module,
                entry_point: None,
                compilation_options: Default::default(),
                buffers,
            },
            primitive: wgpu::PrimitiveState {
                topology,
                ..Default::default()
            },
            depth_stencil: None,
            multisample: Default::default(),
            fragment: Some(wgpu::FragmentState {
                module: &module,
                entry_point: None,
                compilation_options: Default::default(),
                targets: &[Some(wgpu::TextureFormat::R32Uint.into())],
            }),
            multiview_mask: None,
            cache: None,
        };
        Ok(self.gpu.create_render_pipeline(&descriptor))
    }

    /// Submits a render pass on a picture of zeros, for [`Self::words`].
    pub fn draw(
        &self,
        pipeline: &wgpu::RenderPipeline,
        bindings: &[wgpu::BindingResource<'_>],
        draw: impl FnOnce(&mut wgpu::RenderPass<'_>),
    ) -> wgpu::Buffer {
        let size = wgpu::Extent3d {
            width: SIDE,
            height: SIDE,
            depth_or_array_layers: 1,
        };
        let picture = self.gpu.create_texture(&wgpu::TextureDescriptor {
            label: None,
            size,
            mip_level_count: 1,
            sample_count: 1,
            dimension: wgpu::TextureDimension::D2,
            format: wgpu::TextureFormat::R32Uint,
            usage: wgpu::TextureUsages::RENDER_ATTACHMENT | wgpu::TextureUsages::COPY_SRC,
            view_formats: &[],
            texture_binding_view_dimension: None,
        });
        let entry = |(binding, resource)| wgpu::BindGroupEntry { binding, resource };
        let entries: Vec<_> = (0..).zip(bindings.iter().cloned()).map(entry).collect();
        let group = self.gpu.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &pipeline.get_bind_group_layout(0),
            entries: &entries,
        });
        self.capture((4 * SIDE * SIDE).into(), |encoder, capture| {
            let mut pass = encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
                color_attachments: &[Some(wgpu::RenderPassColorAttachment {
                    view: &picture.create_view(&Default::default()),
                    depth_slice: None,
                    resolve_target: None,
                    ops: Default::default(),
                })],
                ..Default::default()
            });
            pass.set_pipeline(pipeline);
            pass.set_bind_group(0, &group, &[]);
            draw(&mut pass);
            drop(pass);
            let layout = wgpu::TexelCopyBufferLayout {
                bytes_per_row: Some(4 * SIDE),
                ..Default::default()
            };
            let buffer = capture;
            let target = wgpu::TexelCopyBufferInfo { buffer, layout };
            encoder.copy_texture_to_buffer(picture.as_image_copy(), target, size);
        })
    }
}

/// As [`Device::select`], and for a filter such as `vulkan:adopted` an application's device with
/// wgpu's default limits. It has no handler, so an error that reaches it is a panic.
pub fn select(filter: &str) -> wycl::Result<Device> {
    let is_meant = |backend: &&Backend| filter == format!("{backend}:adopted");
    let Some(&backend) = Backend::ALL.iter().find(is_meant) else {
        return Device::select(filter);
    };
    let adapter = match adapter(backend, None) {
        Ok(adapter) => adapter,
        Err(reason) => panic!("there is no device to adopt: {reason:?}"),
    };
    let request = adapter.request_device(&Default::default());
    let (gpu, queue) = pollster::block_on(request).expect("it has WebGPU's limits");
    interop::adopt(&gpu, &queue)
}
