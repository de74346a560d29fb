//! Random programs under shuffled schedules, compared with running their commands one by one.
//!
//! `WYCL_PROGRAMS` sets how many run on each device, and `WYCL_FIRST_PROGRAM` the first seed.

mod commands;
mod generate;
mod losses;
mod model;
mod program;
mod run;

use wycl::Device;
use wycl::internal::{Hazard, drop_edges};
use wycl::testing;

use self::commands::Kernels;
use self::run::Machine;
use crate::cases;
use crate::support::{Outcome, Stop, setting, twin};

const DEFAULT_COUNT: u64 = 300;

cases!(isolated:
    dep_07_random_programs_match_the_model,
    dep_07_random_programs_notice_each_kind_of_missing_edge,
);

fn machine(device: &Device) -> wycl::Result<Machine> {
    Ok(Machine {
        devices: [
            device.clone(),
            twin(device),
            Device::select("host").unwrap_or_else(|_| twin(device)),
        ],
        kernels: Kernels::new()?,
    })
}

/// How the results of the program differ from the model's, if they do.
fn mismatch(machine: &Machine, seed: u64) -> Result<Option<String>, String> {
    let program = generate::program(seed);
    testing::shuffle(Some(seed));
    let (found, expected) = (run::run(machine, &program)?, model::run(&program));
    let mut ids = expected.keys().chain(found.keys());
    Ok(ids.find(|id| found.get(id) != expected.get(id)).map(|id| {
        let (found, expected) = (found.get(id), expected.get(id));
        format!("observation {id} differs\n   found {found:02x?}\nexpected {expected:02x?}")
    }))
}

fn check(machine: &Machine, seed: u64) -> Outcome {
    let Some(fault) = mismatch(machine, seed).unwrap_or_else(Some) else {
        return Ok(());
    };
    Err(Stop::Fail(format!(
        "WYCL_FIRST_PROGRAM={seed} WYCL_PROGRAMS=1: {fault}\n\
         device 0 is under test, 1 is its twin and 2 is the host\n{}",
        generate::program(seed)
    )))
}

fn dep_07_random_programs_match_the_model(device: &Device) -> Outcome {
    let (first, asked) = (
        setting("WYCL_FIRST_PROGRAM")?.unwrap_or(0),
        setting("WYCL_PROGRAMS")?,
    );
    let (machine, count) = (machine(device)?, asked.unwrap_or(DEFAULT_COUNT));
    (0..count).try_for_each(|offset| check(&machine, first.wrapping_add(offset)))?;
    if asked.is_some() {
        println!("{count} programs from seed {first} match the model on {device}");
    }
    Ok(())
}

fn dep_07_random_programs_notice_each_kind_of_missing_edge(device: &Device) -> Outcome {
    let machine = machine(device)?;
    for hazard in [
        Hazard::ReadAfterWrite,
        Hazard::WriteAfterRead,
        Hazard::WriteAfterWrite,
    ] {
        // SAFETY: this process runs nothing else, and the bytes that race are only ever compared.
        unsafe { drop_edges(Some(hazard)) };
        let caught =
            (0..DEFAULT_COUNT).find(|&seed| matches!(mismatch(&machine, seed), Ok(Some(_))));
        // SAFETY: this puts the edges back.
        unsafe { drop_edges(None) };
        let seed =
            caught.ok_or_else(|| Stop::Fail(format!("no program misses {hazard:?} edges")))?;
        check(&machine, seed)?;
    }
    Ok(())
}
