//! Kernels around a user's snippets: elementwise statements, reductions and scans.
//!
//! The caller checks the snippets, describes them in an [`Outline`], and joins their text to that of
//! each [`Frame`] that the plan needs. `wgsl/snippets/` says what the two expect of each other.

mod arrays;
mod frame;
mod outline;

pub use arrays::overlapping_outputs;
pub use frame::Frame;
pub use outline::{ArrayUse, Format, Member, Outline, Pattern, Weights, words_of};

use self::arrays::Arrays;
use self::frame::Stage;
use super::fill::fill;
use super::launch::{Launch, Params};
use super::tuning::{self, Block};
use crate::{Aspect, Binding, PlanError, Planner, Shader, Vendor, View};

/// The most indices in a call, which leaves room to count past them in 32 bits.
pub const MAX_LEN: u64 = i32::MAX as u64;

const ELEMENTWISE_THREADS: u16 = 256;
/// Snippets of up to this many operations are bound by memory, and are worth unrolling.
const LIGHT: u64 = 128;
/// With fewer indices, launching a scan takes about as long as running it.
const LONG: u64 = 1 << 24;
/// The single-pass scan has dozens of copies of the operator, and an atomic for each word of an item.
const MAX_CHAINED_OPERATOR: u64 = 128;
const MAX_CHAINED_WORDS: u64 = 8;
/// The rounds of the portable scan, which stay far from the iterations that Mesa's CPU driver allows.
const CHUNK_ROUNDS: u64 = 16;
const TOTALS_ROUNDS: u64 = 1024;
/// `flags` in `scan/lines.wgsl`.
const SEEDED: u32 = 2;
const KEEPS_TOTAL: u32 = 4;

/// The arguments of one run.
#[derive(Clone, Debug)]
pub struct Call<V> {
    /// The number of indices: `N`, at most [`MAX_LEN`].
    pub len: u64,
    /// One for each of [`Outline::arrays`] that is used, of any shape and strides.
    pub arrays: Vec<V>,
    /// The words of each of [`Outline::values`].
    pub values: Vec<u32>,
}

/// Makes the shader of a frame.
pub type Joiner<'a> = dyn Fn(&Frame) -> Result<Shader, PlanError> + 'a;

/// Plans `call`, which has no [`overlapping_outputs`].
pub fn plan(
    planner: &mut Planner<'_>,
    outline: &Outline,
    call: &Call<View>,
    join: &Joiner<'_>,
) -> Result<(), PlanError> {
    if call.len == 0 && outline.pattern != Pattern::Reduction {
        return Ok(());
    }
    let arrays = Arrays::bind(planner, outline, call)?;
    let job = Job {
        outline,
        call,
        arrays,
        join,
    };
    match outline.pattern {
        Pattern::Elementwise => job.elementwise(planner)?,
        _ if job.can_chain(planner) => job.chained(planner)?,
        _ => job.in_chunks(planner)?,
    }
    job.arrays.write_back(planner)
}

struct Job<'a> {
    outline: &'a Outline,
    call: &'a Call<View>,
    arrays: Arrays<'a>,
    join: &'a Joiner<'a>,
}

/// One launch of a job.
struct Step<'a> {
    stage: Stage,
    block: Block,
    /// The scratch memory of a scan.
    shared: Option<Binding>,
    /// The template's own parameters.
    fields: &'a [u32],
    chunks: u64,
    groups: u64,
    /// How many indices it works on.
    len: u64,
}

/// New scratch memory, as one binding.
fn scratch_binding(planner: &mut Planner<'_>, bytes: u64) -> Binding {
    let size = bytes.next_multiple_of(16);
    let memory = planner.scratch(size);
    planner.shared_binding(Binding {
        memory,
        offset: 0,
        size,
        writable: true,
    })
}

impl Job<'_> {
    fn launch(&self, planner: &mut Planner<'_>, step: Step<'_>) -> Result<(), PlanError> {
        let accesses = self.arrays.accesses(step.stage.lanes(step.block));
        let frame = Frame::new(planner.target, step.stage, step.block, accesses);
        let mut params = Params::new(step.fields);
        params.extend([self.call.len as u32, step.chunks as u32]);
        params.extend(self.arrays.params());
        params.extend(self.call.values.iter().copied());
        let bindings: Vec<_> = (step.shared.into_iter().chain(self.arrays.bindings())).collect();
        let limit = planner.target.max_bindings;
        if bindings.len() > limit as usize {
            return Err(PlanError::Limit(format!(
                "{} needs {} bindings for its arrays, but the device's limit is {limit}; \
                 put arrays together, as vectors or structs",
                self.outline.name,
                bindings.len(),
            )));
        }
        Launch {
            kernel: (self.join)(&frame)?,
            bindings: &bindings,
            params,
            groups: step.groups,
            cost: step.len * self.outline.cost_of_index(),
        }
        .plan(planner)
    }

    fn elementwise(&self, planner: &mut Planner<'_>) -> Result<(), PlanError> {
        // With several indices for each invocation, any access but a quad's is spread out.
        let takes_quads = self.outline.weight() <= 4 * LIGHT && self.arrays.suit_quads();
        let block = Block {
            threads: ELEMENTWISE_THREADS,
            items: if takes_quads { 4 } else { 1 },
        };
        let step = Step {
            stage: Stage::Elementwise,
            block,
            shared: None,
            fields: &[],
            chunks: 0,
            groups: self.call.len.div_ceil(block.span()),
            len: self.call.len,
        };
        self.launch(planner, step)
    }

    /// The tuned tile for a long, plain scan that streams through memory. Any other gains little
    /// from its depth, to which the time to compile is proportional.
    fn tile(&self, planner: &Planner<'_>) -> Block {
        let block = tuning::of(planner.target).scan_chain.block;
        let streams = self.call.len >= LONG && self.outline.arrays.iter().all(|array| array.is_own);
        let demand = self.outline.words() * self.outline.weight().div_ceil(LIGHT);
        if streams && demand == 1 {
            return block;
        }
        // H200: 3 quads of one or two words compile in 0.4 s or less, and run as fast as 4.
        Block {
            items: (u64::from(block.items) * 3 / 4).div_ceil(demand.max(2)) as u16,
            ..block
        }
    }

    fn status_bytes(&self, planner: &Planner<'_>) -> u64 {
        let tiles = self.call.len.div_ceil(4 * self.tile(planner).span());
        (2 + tiles) * frame::slot_bytes(tuning::of(planner.target).scan_chain, self.outline)
    }

    fn can_chain(&self, planner: &Planner<'_>) -> bool {
        let (outline, target) = (self.outline, planner.target);
        outline.pattern == Pattern::Scan
            && target.aspects.has(Aspect::Subgroups)
            && !outline.uses_last_item
            // How far a tile looks back depends on timing, and with it the order of the operations.
            && !(target.deterministic && outline.rounds())
            // The fallback reads tiles that their owners may already have written.
            && !self.arrays.is_in_place
            // It would also multiply the iterations of a snippet's loop.
            && !(outline.has_loops && target.vendor == Vendor::Software)
            && outline.words() <= MAX_CHAINED_WORDS
            && outline.weights.combine <= MAX_CHAINED_OPERATOR
            && self.status_bytes(planner) <= target.max_binding_bytes
    }

    fn chained(&self, planner: &mut Planner<'_>) -> Result<(), PlanError> {
        let (block, len) = (self.tile(planner), self.call.len);
        let bytes = self.status_bytes(planner);
        let status = scratch_binding(planner, bytes);
        let slots = View::contiguous(status.memory, 0, 16, &[bytes.div_ceil(16)]);
        fill(planner, &slots, [0; 16])?;
        let tiles = len.div_ceil(4 * block.span());
        let withhold = planner.target.withhold_scan_tiles;
        let step = Step {
            stage: Stage::Chained,
            block,
            shared: Some(status),
            fields: &[0, 0, 0, 1, 1, len as u32, tiles as u32, 0, withhold],
            chunks: 0,
            groups: tiles,
            len,
        };
        self.launch(planner, step)
    }

    /// Reduces chunks, scans their totals, and unless that is all, scans each chunk from there.
    fn in_chunks(&self, planner: &mut Planner<'_>) -> Result<(), PlanError> {
        let (outline, target, len) = (self.outline, planner.target, self.call.len);
        let (tuning, item_bytes) = (tuning::of(target), 4 * outline.words());
        let mut block = tuning.scan_lines;
        while 2 * u64::from(block.threads) * item_bytes > target.max_workgroup_bytes.into() {
            block.threads /= 2;
        }
        if outline.weight() > LIGHT || outline.words() > 2 {
            block.items = 1;
        } else if outline.pattern == Pattern::Reduction && outline.words() == 1 {
            // H200: 2^28 words take 364 us, against 524 us with 2 quads and 446 us with 8.
            block.items *= 2;
        }
        let span = 4 * block.span();
        let rounds = len.div_ceil(span);
        let most_rounds = if outline.has_loops { 1 } else { CHUNK_ROUNDS };
        let most_chunks = (TOTALS_ROUNDS * span).min(target.max_binding_bytes / item_bytes - 1);
        let chunk_rounds = match rounds <= tuning.scan_serial_rounds {
            true => rounds,
            false => rounds.div_ceil(4 * tuning.busy_groups),
        };
        let chunk_len =
            span * (chunk_rounds.clamp(1, most_rounds)).max(rounds.div_ceil(most_chunks));
        let chunks = len.div_ceil(chunk_len).max(1);
        let seeds = scratch_binding(planner, (chunks + 1) * item_bytes);

        let mut run = |stage, len: u64, chunk_len: u64, flags| {
            let lane_bits = block.threads.trailing_zeros();
            let (total, part) = (len as u32, chunk_len as u32);
            let step = Step {
                stage,
                block,
                shared: Some(seeds),
                fields: &[0, 0, 0, 1, 1, 1, total, part, 1, lane_bits, 1, flags],
                chunks,
                groups: len.div_ceil(chunk_len).max(1),
                len,
            };
            self.launch(planner, step)
        };
        let is_scan = outline.pattern == Pattern::Scan;
        if is_scan && chunks == 1 && !outline.uses_last_item {
            return run(Stage::Scan, len, chunk_len, 0);
        }
        run(Stage::Reduce, len, chunk_len, KEEPS_TOTAL)?;
        run(Stage::Totals, chunks, chunks, 0)?;
        if is_scan {
            run(Stage::Scan, len, chunk_len, SEEDED)?;
        }
        Ok(())
    }
}
