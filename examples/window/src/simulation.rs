//! The Gray-Scott model of reaction and diffusion, as a graph. This side knows nothing of wgpu.

use wycl::{Buffer, Device, Executable, Kernel, Queue, Result};

pub const WIDTH: usize = 320;
pub const HEIGHT: usize = 180;

const STEPS_PER_FRAME: usize = 16;
const DROP_SIDE: usize = 6;

const STEP: &str = "
    @group(0) @binding(0) var<uniform> size: vec2u;
    @group(0) @binding(1) var<storage> old: array<vec2f>;
    @group(0) @binding(2) var<storage, read_write> next: array<vec2f>;

    const DIFFUSION = vec2f(1.0, 0.5);
    const FEED = 0.0545;
    const DECAY = 0.062;

    fn near(cell: vec2u, x: i32, y: i32) -> vec2f {
        let wrapped = vec2u(vec2i(cell + size) + vec2i(x, y)) % size;
        return old[wrapped.y * size.x + wrapped.x];
    }

    @compute @workgroup_size(16, 16)
    fn react(@builtin(global_invocation_id) id: vec3u) {
        let cell = id.xy;
        let here = near(cell, 0, 0);
        let sides = near(cell, -1, 0) + near(cell, 1, 0) + near(cell, 0, -1) + near(cell, 0, 1);
        let corners = near(cell, -1, -1) + near(cell, 1, -1) + near(cell, -1, 1) + near(cell, 1, 1);
        let spread = DIFFUSION * (0.2 * sides + 0.05 * corners - here);
        let eaten = here.x * here.y * here.y;
        let reaction = vec2f(FEED * (1 - here.x) - eaten, eaten - (FEED + DECAY) * here.y);
        next[cell.y * size.x + cell.x] = here + spread + reaction;
    }";

pub struct Simulation {
    /// How much each cell has of the food, and of the chemical that eats it.
    pub cells: Buffer<[f32; 2]>,
    queue: Queue,
    frame: Executable,
}

impl Simulation {
    pub fn new(device: &Device) -> Result<Self> {
        let (queue, step) = (Queue::new(device)?, Kernel::new(STEP)?);
        let (cells, spare) = (Buffer::new([HEIGHT, WIDTH])?, Buffer::new([HEIGHT, WIDTH])?);
        queue.fill(cells.write(), [1.0, 0.0])?;
        // Recording compiles the kernel, so no frame has to.
        let frame = queue.record(|| {
            let turns = [(&cells, &spare), (&spare, &cells)].into_iter().cycle();
            for (old, next) in turns.take(STEPS_PER_FRAME) {
                let size = [WIDTH as u32, HEIGHT as u32];
                let arguments = (size, old.read(), next.write().no_init()?);
                queue.parallel_for([HEIGHT, WIDTH], &step, arguments)?;
            }
            Ok(())
        })?;
        let simulation = Self {
            cells,
            queue,
            frame,
        };
        for (x, y) in [(0.2, 0.35), (0.5, 0.7), (0.62, 0.25), (0.85, 0.6)] {
            simulation.add_drop(x, y)?;
        }
        Ok(simulation)
    }

    /// `x` and `y` run from 0 to 1.
    pub fn add_drop(&self, x: f64, y: f64) -> Result<()> {
        let start = |at: f64, len: usize| ((at * len as f64) as usize).min(len - DROP_SIDE);
        let corner = [start(y, HEIGHT), start(x, WIDTH)];
        let square = self.cells.write().range(corner, [DROP_SIDE; 2])?;
        self.queue.fill(square, [0.5, 0.5]).map(drop)
    }

    /// Submits the steps of one frame.
    pub fn advance(&self) -> Result<()> {
        self.queue.replay(&self.frame).map(drop)
    }
}
