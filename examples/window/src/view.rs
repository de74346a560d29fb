//! The application's own device, surface and render pass. This side knows nothing of wycl.

use std::sync::Arc;

use wgpu::CurrentSurfaceTexture as Acquired;
use winit::dpi::PhysicalSize;
use winit::event_loop::ActiveEventLoop;
use winit::window::Window;

use crate::Result;
use crate::simulation::{HEIGHT, WIDTH};

const PICTURE: &str = "
    override width: u32;
    override height: u32;
    @group(0) @binding(0) var<storage> cells: array<vec2f>;

    struct Corner { @builtin(position) position: vec4f, @location(0) place: vec2f }

    @vertex
    fn cover(@builtin(vertex_index) index: u32) -> Corner {
        let place = 2 * vec2f(vec2u(index & 1, index >> 1));
        return Corner(vec4f(2 * place.x - 1, 1 - 2 * place.y, 0, 1), place);
    }

    @fragment
    fn paint(corner: Corner) -> @location(0) vec4f {
        let size = vec2u(width, height);
        let cell = min(vec2u(corner.place * vec2f(size)), size - 1);
        let amount = cells[cell.y * width + cell.x].y;
        let rim = mix(vec3f(0.004, 0.008, 0.03), vec3f(0.0, 0.25, 0.4), smoothstep(0.0, 0.2, amount));
        return vec4f(mix(rim, vec3f(1.0, 0.7, 0.3), smoothstep(0.2, 0.4, amount)), 1);
    }";

pub struct View {
    pub gpu: wgpu::Device,
    pub queue: wgpu::Queue,
    surface: wgpu::Surface<'static>,
    configuration: wgpu::SurfaceConfiguration,
    is_configured: bool,
    pipeline: wgpu::RenderPipeline,
}

impl View {
    pub fn new(events: &ActiveEventLoop, window: Arc<Window>) -> Result<Self> {
        let display = Box::new(events.owned_display_handle());
        let descriptor = wgpu::InstanceDescriptor::new_with_display_handle_from_env(display);
        let instance = wgpu::Instance::new(descriptor);
        let surface = instance.create_surface(window)?;
        let adapter = pollster::block_on(instance.request_adapter(&wgpu::RequestAdapterOptions {
            compatible_surface: Some(&surface),
            ..Default::default()
        }))?;
        let (gpu, queue) = pollster::block_on(adapter.request_device(&Default::default()))?;
        let configuration = (surface.get_default_config(&adapter, 1, 1))
            .ok_or("the adapter cannot draw to the window")?;
        Ok(Self {
            pipeline: pipeline(&gpu, configuration.format),
            is_configured: false,
            gpu,
            queue,
            surface,
            configuration,
        })
    }

    /// `None` if there is nothing to draw on just now.
    pub fn next_frame(&mut self, size: PhysicalSize<u32>) -> Result<Option<wgpu::SurfaceTexture>> {
        let (configuration, size) = (&mut self.configuration, (size.width, size.height));
        if size.0 == 0 || size.1 == 0 {
            return Ok(None);
        }
        if !self.is_configured || (configuration.width, configuration.height) != size {
            (configuration.width, configuration.height) = size;
            self.surface.configure(&self.gpu, configuration);
        }
        let acquired = self.surface.get_current_texture();
        self.is_configured = !matches!(acquired, Acquired::Suboptimal(_) | Acquired::Outdated);
        match acquired {
            Acquired::Success(frame) | Acquired::Suboptimal(frame) => Ok(Some(frame)),
            Acquired::Timeout | Acquired::Occluded | Acquired::Outdated => Ok(None),
            Acquired::Lost | Acquired::Validation => Err("the window's surface is lost".into()),
        }
    }

    /// Submits a pass that shows `cells`.
    pub fn draw(&self, frame: &wgpu::SurfaceTexture, cells: wgpu::BindingResource<'_>) {
        let group = self.gpu.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &self.pipeline.get_bind_group_layout(0),
            entries: &[wgpu::BindGroupEntry {
                binding: 0,
                resource: cells,
            }],
        });
        let mut encoder = self.gpu.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
            color_attachments: &[Some(wgpu::RenderPassColorAttachment {
                view: &frame.texture.create_view(&Default::default()),
                depth_slice: None,
                resolve_target: None,
                ops: Default::default(),
            })],
            ..Default::default()
        });
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &group, &[]);
        pass.draw(0..3, 0..1);
        drop(pass);
        self.queue.submit([encoder.finish()]);
    }
}

fn pipeline(gpu: &wgpu::Device, format: wgpu::TextureFormat) -> wgpu::RenderPipeline {
    let module = gpu.create_shader_module(wgpu::ShaderModuleDescriptor {
        label: None,
        source: wgpu::ShaderSource::Wgsl(PICTURE.into()),
    });
    let options = wgpu::PipelineCompilationOptions {
        constants: &[("width", WIDTH as f64), ("height", HEIGHT as f64)],
        ..Default::default()
    };
    gpu.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
        label: None,
        layout: None,
        vertex: wgpu::VertexState {
            module: &module,
            entry_point: None,
            compilation_options: options.clone(),
            buffers: &[],
        },
        fragment: Some(wgpu::FragmentState {
            module: &module,
            entry_point: None,
            compilation_options: options,
            targets: &[Some(format.into())],
        }),
        primitive: Default::default(),
        depth_stencil: None,
        multisample: Default::default(),
        multiview_mask: None,
        cache: None,
    })
}
