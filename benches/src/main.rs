//! Measures wycl beside a peer in one run, and prints the tables of `docs/performance.md`.

mod data;
mod peer;
mod scaling;
mod tables;
mod work;

use clap::{Parser, ValueEnum};
use wycl::{Device, Queue};

use crate::peer::Peer;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Table {
    /// The main figures: at full size on a GPU, and at 2^24 elements elsewhere
    Headline,
    /// The four operations from 2^12 to 2^24 elements
    Sizes,
    /// How the runtime's own costs grow with the number of commands
    Scaling,
    /// Fill, copy and scan on 10 GiB, which needs 20 GiB of device memory
    Large,
}

/// Measures wycl beside torch on CUDA, or else beside the CPU.
#[derive(Parser)]
struct Options {
    /// The tables to print
    #[arg(value_enum, default_values = ["headline", "sizes", "scaling"])]
    tables: Vec<Table>,
    /// The device to measure [default: the default device]
    #[arg(long, value_name = "FILTER")]
    device: Option<String>,
    /// Measure only the rows whose name has this in it
    #[arg(long, default_value = "", value_name = "TEXT")]
    only: String,
    /// The Python that has torch or NumPy
    #[arg(long)]
    python: Option<String>,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let device = options
        .device
        .as_deref()
        .map_or_else(Device::select_default, Device::select)?;
    let queue = Queue::new(&device)?;
    println!("wycl on {device}, {}", device.driver());
    let mut peer = None;
    for table in options.tables {
        println!();
        let rows = match table {
            Table::Headline if device.device_type().is_gpu() => tables::headline(),
            Table::Headline => tables::headline_on_cpu(),
            Table::Sizes => tables::sizes(),
            Table::Scaling => {
                scaling::print(&queue)?;
                continue;
            }
            Table::Large => {
                tables::print_large(&queue, &options.only)?;
                continue;
            }
        };
        let peer = match &mut peer {
            Some(peer) => peer,
            none => none.insert(Peer::start(options.python.as_deref(), &device)?),
        };
        tables::print_comparison(
            &queue,
            peer,
            rows.into_iter()
                .filter(|row| row.name.contains(&options.only)),
        )?;
    }
    Ok(())
}
