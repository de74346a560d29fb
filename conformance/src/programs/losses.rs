//! Random programs on devices that are lost at seeded points.

use wycl::testing::{self, counters};
use wycl::{Device, ErrorCode};

use super::{generate, machine, model, run};
use crate::support::{Outcome, need_driver, need_own, report, setting, trials, twin};

crate::cases!(isolated:
    err_05_after_a_loss_each_read_is_right_or_an_error,
    err_06_with_recovery_random_programs_do_not_notice_losses,
);

fn err_05_after_a_loss_each_read_is_right_or_an_error(device: &Device) -> Outcome {
    trial(device, false)
}

fn err_06_with_recovery_random_programs_do_not_notice_losses(device: &Device) -> Outcome {
    need_own(device)?;
    trial(device, true)
}

fn is_from_a_loss(error: &wycl::Error) -> bool {
    let root = error.cause().unwrap_or(error);
    matches!(root.code(), ErrorCode::DeviceLost | ErrorCode::DataLost)
}

fn trial(device: &Device, recovers: bool) -> Outcome {
    need_driver(device)?;
    let machine = machine(&twin(device))?;
    let gpus = &machine.devices[..2];
    gpus.iter().try_for_each(|gpu| gpu.set_recovery(recovers))?;
    let (first, wanted) = (setting("WYCL_FIRST_PROGRAM")?.unwrap_or(0), trials(8)?);
    let (mut programs, mut losses, mut reads, mut errors) = (0, 0, 0, 0);
    while losses < wanted {
        let seed = first + programs;
        let (program, mut rng) = (generate::program(seed), fastrand::Rng::with_seed(seed));
        let victim = &gpus[usize::from(rng.u8(..4) == 0)];
        victim.set_journal_size([0, 2 << 10, 1 << 30][rng.usize(..3)]);
        // Two at most, since a command that meets three is given up.
        let at_step = rng
            .bool()
            .then(|| rng.usize(program.0.len() / 4..program.0.len()));
        for _ in usize::from(at_step.is_some())..2 {
            testing::fail_submission(victim, rng.u64(1..12))?;
        }
        testing::shuffle(rng.bool().then_some(seed));
        let (found, failures) = run::run_despite_errors(&machine, &program, |step| {
            if !recovers {
                victim.recover()?;
            }
            if at_step == Some(step) {
                testing::lose_device(victim)?;
                if !recovers && rng.bool() {
                    victim.recover()?;
                }
            }
            Ok(())
        });
        testing::cancel_failures(victim)?;
        victim.recover()?;

        let (expected, hint) = (model::run(&program), format!("WYCL_FIRST_PROGRAM={seed}"));
        for (id, bytes) in &found {
            assert_eq!(
                Some(bytes),
                expected.get(id),
                "observation {id}, {hint}\n{program}"
            );
        }
        assert!(failures.iter().all(is_from_a_loss), "{failures:?}, {hint}");
        if recovers {
            assert!(
                failures.is_empty() && found == expected,
                "{failures:?}, {hint}"
            );
        }
        (programs, reads, errors) = (programs + 1, reads + found.len(), errors + failures.len());
        losses = counters(&gpus[0])?.recoveries + counters(&gpus[1])?.recoveries;
    }
    assert!(reads > 0 && (recovers || errors > 0));
    report(format_args!(
        "{losses} losses in {programs} programs on {device}: {reads} right reads, {errors} errors"
    ));
    Ok(())
}
