//! The codec as loops over chunks with scans between them. It uses only what any user of wycl can.

use super::Contents;
use crate::algorithms::{Elementwise, GenericScan};
use crate::{DType, Input, Result, Tensor};

/// The values that an index encodes, and the bytes that one decodes. With 32 it is slower on an H200.
const CHUNK: usize = 16;

/// The steps of one direction, which share their code and their arguments.
struct Steps<'a> {
    preamble: String,
    declared: &'static str,
    arguments: Vec<Input<'a>>,
}

impl<'a> Steps<'a> {
    fn new(dtype: DType, code: &str, declared: &'static str, arguments: Vec<Input<'a>>) -> Self {
        let numbers = match dtype {
            DType::I64 => include_str!("wide.wgsl"),
            _ => include_str!("narrow.wgsl"),
        };
        Self {
            preamble: format!(
                "diagnostic(off, wycl.long_loops);\nconst CHUNK = {CHUNK}u;\n{numbers}{code}"
            ),
            declared,
            arguments,
        }
    }

    fn for_each_chunk(&self, operation: &str) -> Result<()> {
        let step = Elementwise::builder()
            .arguments(self.declared)
            .preamble(&self.preamble)
            .operation(operation);
        step.build()?.run(self.arguments.clone()).map(drop)
    }

    fn scan(&self, dtype: &str, [input, operator, neutral, output]: [&str; 4]) -> Result<()> {
        let step = GenericScan::builder(dtype)
            .arguments(self.declared)
            .preamble(&self.preamble)
            .input_expr(input)
            .scan_expr(operator)
            .neutral(neutral)
            .output_statement(output);
        step.build()?.run(self.arguments.clone()).map(drop)
    }
}

pub(super) fn encode(values: &Tensor) -> Result<Tensor> {
    let zeros = |dtype, len| Tensor::zeros(values.queue(), dtype, &[len]);
    let (values, chunks) = (&values.contiguous()?, values.len().div_ceil(CHUNK));
    let (lengths, ends) = (zeros(DType::U32, chunks)?, zeros(DType::U32, chunks)?);
    let no_stream = zeros(DType::U8, 0)?;
    let mut steps = Steps::new(
        values.dtype(),
        include_str!("encode.wgsl"),
        "lengths: array<u32>, ends: array<u32>, values: array<Value>, stream: array<u8x4>",
        [&lengths, &ends, values, &no_stream]
            .map(Input::from)
            .into(),
    );
    steps.for_each_chunk("lengths[i] = length_of_chunk(i);")?;
    // The sum stops short of wrapping, at a length that no binding holds.
    steps.scan(
        "u32",
        [
            "lengths[i]",
            "min(a + b, 0x7fffffff)",
            "0",
            "ends[i] = item;",
        ],
    )?;
    let len = ends.slice(0, chunks - 1..)?.to_vec::<u32>()?[0] as usize;
    let stream = zeros(DType::U8, (len + 2).next_multiple_of(4))?;
    steps.arguments[3] = Input::from(&stream);
    steps.for_each_chunk("write_chunk(i, ends[i - 1], ends[i]);")?;
    stream.slice(0, ..len)
}

pub(super) fn decode(data: &Tensor, count: usize, dtype: DType) -> Result<(Tensor, Contents)> {
    let zeros = |dtype, len| Tensor::zeros(data.queue(), dtype, &[len]);
    let (data, chunks) = (&data.contiguous()?, data.len().div_ceil(CHUNK));
    let (skips, crossings) = (zeros(DType::U8, chunks)?, zeros(DType::U32, 2 * chunks)?);
    let progress_words = chunks * dtype.size() / 2;
    let (tallies, progress) = (
        zeros(DType::U32, progress_words)?,
        zeros(DType::U32, progress_words)?,
    );
    let (values, report) = (
        zeros(dtype, count.next_multiple_of(4))?,
        zeros(DType::U32, 3)?,
    );
    let arrays = [
        &skips, &crossings, &tallies, &progress, data, &values, &report,
    ]
    .map(Input::from);
    let steps = Steps::new(
        dtype,
        include_str!("decode.wgsl"),
        "skips: array<u8>, crossings: array<Crossing>, tallies: array<Progress>,
         progress: array<Progress>, data: array<u8x4>, values: array<Group>, report: array<atomic<u32>>,
         size: u32, count: u32",
        [&arrays[..], &[data.len().into(), count.into()]].concat(),
    );
    let finish = |first_statement: &str| {
        steps.for_each_chunk(&format!(
            "{first_statement} tallies[i] = tally(i, skips[i]);"
        ))?;
        let sum = "Progress(a.count + b.count, plus(a.value, b.value))";
        steps.scan(
            "Progress",
            ["tallies[i]", sum, "Progress()", "progress[i] = item;"],
        )?;
        steps.for_each_chunk("write_chunk(i, skips[i], progress[i - 1], progress[i].count);")?;
        report.to_vec::<u32>()
    };

    // A payload may hold any byte, so where a chunk's first token starts can depend on all before
    // it. In a frame from a detector the last few chunks decide it, and the scan is not needed.
    steps.for_each_chunk("crossings[i] = crossing(i);")?;
    let mut report = finish("skips[i] = skip_nearby(i);")?;
    if report[2] != 0 {
        let align = "skips[i] = skip_after(prev_item, 0);";
        steps.scan(
            "Crossing",
            ["crossings[i]", "one_after_the_other(a, b)", "STAY", align],
        )?;
        report = finish("")?;
    }
    let contents = Contents {
        whole: report[0] as usize,
        end: report[1] as usize,
    };
    Ok((values.slice(0, ..count)?, contents))
}
