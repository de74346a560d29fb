//! Two chemicals react and spread in a window. Click to add a drop.
//!
//! With a number as its argument, it ends after that many frames.

mod simulation;
mod view;

use std::error::Error;
use std::sync::Arc;

use winit::application::ApplicationHandler;
use winit::dpi::{LogicalSize, PhysicalPosition};
use winit::event::{ElementState, WindowEvent};
use winit::event_loop::{ActiveEventLoop, EventLoop};
use winit::window::{Window, WindowId};
use wycl::interop;

use crate::simulation::{HEIGHT, Simulation, WIDTH};
use crate::view::View;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

struct Scene {
    window: Arc<Window>,
    view: View,
    device: wycl::Device,
    simulation: Simulation,
    cursor: PhysicalPosition<f64>,
    frames: u64,
}

impl Scene {
    fn open(events: &ActiveEventLoop) -> Result<Self> {
        let size = LogicalSize::new(2 * WIDTH as u32, 2 * HEIGHT as u32);
        let attributes = Window::default_attributes().with_title("wycl");
        let window = Arc::new(events.create_window(attributes.with_inner_size(size))?);
        let view = View::new(events, window.clone())?;
        let device = interop::adopt(&view.gpu, &view.queue)?;
        println!("simulating on {device}");
        Ok(Self {
            simulation: Simulation::new(&device)?,
            cursor: PhysicalPosition::default(),
            frames: 0,
            window,
            view,
            device,
        })
    }

    fn redraw(&mut self) -> Result<()> {
        if let Some(frame) = self.view.next_frame(self.window.inner_size())? {
            self.simulation.advance()?;
            let lease = interop::lend(&self.device, self.simulation.cells.read())?;
            self.view.draw(&frame, lease.binding());
            // The pass is in the queue, so the next replay may follow it.
            drop(lease);
            self.window.pre_present_notify();
            self.view.queue.present(frame);
            self.frames += 1;
        }
        self.window.request_redraw();
        Ok(())
    }

    fn handle(&mut self, event: WindowEvent) -> Result<()> {
        match event {
            WindowEvent::RedrawRequested => self.redraw()?,
            WindowEvent::CursorMoved { position, .. } => self.cursor = position,
            WindowEvent::MouseInput {
                state: ElementState::Pressed,
                ..
            } => {
                let size = self.window.inner_size().cast::<f64>();
                let (x, y) = (self.cursor.x / size.width, self.cursor.y / size.height);
                self.simulation.add_drop(x, y)?;
            }
            _ => {}
        }
        Ok(())
    }
}

struct App {
    scene: Option<Scene>,
    last_frame: Option<u64>,
    outcome: Result<()>,
}

impl ApplicationHandler for App {
    fn resumed(&mut self, events: &ActiveEventLoop) {
        if self.scene.is_none() {
            self.outcome = Scene::open(events).map(|scene| self.scene = Some(scene));
        }
        if self.outcome.is_err() {
            events.exit();
        }
    }

    fn window_event(&mut self, events: &ActiveEventLoop, _: WindowId, event: WindowEvent) {
        let Some(scene) = self.scene.as_mut().filter(|_| !events.exiting()) else {
            return;
        };
        let is_closed = event == WindowEvent::CloseRequested;
        self.outcome = scene.handle(event);
        let is_over = self.last_frame.is_some_and(|last| scene.frames >= last);
        if is_closed || is_over || self.outcome.is_err() {
            events.exit();
        }
    }

    fn exiting(&mut self, _: &ActiveEventLoop) {
        if let Some(scene) = self.scene.take() {
            println!("drew {} frames", scene.frames);
        }
    }
}

fn main() -> Result<()> {
    let parse = |text: String| (text.parse()).map_err(|_| format!("{text} is no number of frames"));
    let mut app = App {
        scene: None,
        last_frame: std::env::args().nth(1).map(parse).transpose()?,
        outcome: Ok(()),
    };
    EventLoop::new()?.run_app(&mut app)?;
    app.outcome
}
