//! `wycl tune`.

use std::io::ErrorKind;
use std::path::Path;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde_json::{Value, json};
use wycl_shaders::{Choice, Knob};

use super::bench::{self, up_to};
use super::devices;
use super::output::Output;
use super::progress::Progress;
use super::workload::{MAX_HALF_SIDE, Operation, Sizes, Workload};
use crate::backend::Restrictions;
use crate::device::tuning;
use crate::error::{Error, ensure, error};
use crate::{Backend, Device, Queue, Result, settings};

/// A variant replaces the default if it takes at most this share of its time, twice.
const CLEAR_WIN: f64 = 0.98;

#[derive(clap::Args)]
pub(super) struct Options {
    /// A filter from `wycl devices`, or gpu [default: the default device]
    #[arg(short, long, value_name = "FILTER")]
    device: Option<String>,
    /// Measure only these, and keep what is stored for the others
    #[arg(long, value_name = "NAMES", value_delimiter = ',', ignore_case = true, value_parser = knobs())]
    only: Vec<Knob>,
    /// The 32-bit elements of fill, copy and scan [default: to suit the device]
    #[arg(long, value_name = "COUNT", value_parser = up_to(1 << 30))]
    elements: Option<usize>,
    /// The side of the largest matrices [default: to suit the device]
    #[arg(long, value_name = "COUNT", value_parser = up_to(MAX_HALF_SIDE))]
    side: Option<usize>,
    /// Forget what is stored for the device, and measure nothing
    #[arg(long, conflicts_with_all = ["only", "elements", "side"])]
    reset: bool,
}

fn knobs() -> impl TypedValueParser<Value = Knob> {
    PossibleValuesParser::new(Knob::ALL.map(Knob::name))
        .map(|name| Knob::named(&name).expect("clap has checked the name"))
}

fn unwritable(path: &Path, cause: std::io::Error) -> Error {
    let (path, variable) = (path.display(), settings::CACHE_DIR);
    error!(
        Runtime,
        "cannot write {path}: {cause}; set {variable} to a folder that you may write to"
    )
}

pub(super) fn run(output: &mut Output, options: &Options) -> Result<()> {
    let device = (options.device.as_deref()).map_or_else(Device::select_default, Device::select)?;
    ensure!(
        device.backend() != Backend::Host,
        Invalid,
        "{device} runs native loops, which have no variants; name another from `wycl devices` with --device"
    );
    let path = tuning::path(device.description()).ok_or_else(|| {
        let variable = settings::CACHE_DIR;
        error!(Invalid, "there is no folder for caches; set {variable}")
    })?;
    output.line(devices::headline(&device));
    output.field("device", devices::to_json(&device));
    output.field("file", path.to_string_lossy());
    if options.reset {
        output.line("The defaults apply from now on.");
        return match std::fs::remove_file(&path) {
            Err(cause) if cause.kind() != ErrorKind::NotFound => Err(unwritable(&path, cause)),
            _ => Ok(()),
        };
    }

    // Another process may be tuning too, so each winner joins what the file holds by then.
    let store = |winner: Option<Choice>| -> Result<Vec<Choice>> {
        let mut choices = tuning::read(&path, device.unrestricted_target()).unwrap_or_default();
        choices.retain(|(knob, _)| winner.as_ref().is_none_or(|winner| winner.0 != *knob));
        choices.extend(winner);
        tuning::write(&path, device.description(), &choices)
            .map_err(|cause| unwritable(&path, cause))?;
        Ok(choices)
    };
    let mut contest = Contest {
        device: &device,
        sizes: bench::sizes(&device, options.elements, options.side),
        choices: store(None)?,
    };
    let is_wanted = |knob: &Knob| options.only.is_empty() || options.only.contains(knob);
    let knobs: Vec<_> = (Knob::ALL.into_iter().filter(is_wanted))
        .map(|knob| (knob, knob.variants(device.target())))
        .filter(|(_, variants)| variants.len() > 1)
        .collect();
    let steps = knobs.iter().map(|(_, variants)| variants.len() + 1).sum();
    let (mut progress, mut results) = (Progress::new(steps), Vec::new());
    for (knob, variants) in knobs {
        let (winner, result) = contest.hold(knob, &variants, &mut progress, output)?;
        contest.choices = store(Some((knob, winner)))?;
        results.push(result);
    }
    output.field("results", results);
    output.line(format_args!("Stored in {}", path.display()));
    Ok(())
}

struct Contest<'a> {
    device: &'a Device,
    sizes: Sizes,
    /// The winners so far.
    choices: Vec<Choice>,
}

impl Contest<'_> {
    /// The best of `variants`, of which the first is the default, and a report.
    fn hold(
        &self,
        knob: Knob,
        variants: &[String],
        progress: &mut Progress,
        output: &mut Output,
    ) -> Result<(String, Value)> {
        let name = knob.name();
        let times: Vec<_> = (variants.iter())
            .map(|it| progress.step(format_args!("{name} {it}"), || self.seconds(knob, it)))
            .collect();
        let mut reports = Vec::new();
        for (variant, time) in variants.iter().zip(&times) {
            reports.push(match time {
                Ok(seconds) => json!({"name": variant, "seconds": seconds}),
                Err(cause) => {
                    output.line(format_args!("  {name} {variant} is left out: {cause}"));
                    json!({"name": variant, "error": cause.to_string()})
                }
            });
        }
        let seconds = |index: usize| *times[index].as_ref().unwrap_or(&f64::INFINITY);
        let best = (0..times.len()).min_by(|&a, &b| seconds(a).total_cmp(&seconds(b)));
        let best = best.expect("there are variants");
        times[best].clone()?;
        // A card that was still waking up, or busy, must not decide it.
        let wins = progress.step(format_args!("{name} again"), || {
            let again = |index: usize| self.seconds(knob, &variants[index]);
            seconds(best) <= CLEAR_WIN * seconds(0)
                && again(best).is_ok_and(|ours| again(0).map_or(true, |it| ours <= CLEAR_WIN * it))
        });
        let winner = if wins || times[0].is_err() { best } else { 0 };
        let time = Duration::from_secs_f64(seconds(winner));
        let verdict = match (winner, &times[0]) {
            (0, _) => "the default".into(),
            (_, Ok(usual)) => format!(
                "{:.2} times as fast as the default",
                usual / seconds(winner)
            ),
            (_, Err(_)) => "the default fails".into(),
        };
        let winner = variants[winner].clone();
        output.line(format_args!(
            "  {name:<10} {winner:>13} {time:>10.2?}  {verdict}"
        ));
        let report = json!({"name": name, "winner": winner, "variants": reports});
        Ok((winner, report))
    }

    /// The geometric mean over the knob's workloads, whose results are checked. Each variant gets a
    /// device of its own, which a driver that fails on it takes with it.
    fn seconds(&self, knob: Knob, variant: &str) -> Result<f64> {
        let mut choices = self.choices.clone();
        choices.push((knob, variant.into()));
        let queue = Queue::new(&self.device.twin(&Restrictions {
            choices: Some(choices),
            ..Restrictions::default()
        }))?;
        let (operation, eighths): (_, &[usize]) = match knob {
            Knob::Fill => (Operation::Fill, &[8]),
            Knob::Copy => (Operation::Copy, &[8]),
            Knob::Scan => (Operation::Scan, &[8]),
            Knob::Matmul => (Operation::Matmul, &[8]),
            Knob::Cores => (Operation::Matmul, &[1, 2, 3]),
            Knob::MatmulF16 => (Operation::HalfMatmul, &[8]),
        };
        let mut product = 1.0;
        for part in eighths {
            let side = (self.sizes.side * part).div_ceil(8);
            let workload = Workload::new(&queue, operation, Sizes { side, ..self.sizes })?;
            product *= bench::measure(&workload)?.as_secs_f64();
        }
        Ok(product.powf(1.0 / eighths.len() as f64))
    }
}
