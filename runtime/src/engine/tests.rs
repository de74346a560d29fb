//! The engine's real locks and wake-ups, under shuttle's schedulers.
//!
//! A lost wake-up shows as a deadlock. [`rig`] checks the order of writers and the shutdown at the
//! end of every scenario.

mod device;
mod rig;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use shuttle::future::block_on;
use shuttle::sync::{Barrier, mpsc};
use shuttle::thread;
use smallvec::{SmallVec, smallvec};

use self::device::Kind;
use self::rig::Place::{Host, OtherDevice, Quick, Slow};
use self::rig::{Journal, Rig, explore};
use super::Patience::{self, Forever};
use super::stream::MAX_LOAD;
use super::{Sequence, SequenceStep, Signal, Ticket, Work};
use crate::error::{ErrorCode, Result, error};

/// A limit that is never reached. Unlike a wait with none, it leaves encoding to the stream.
fn an_hour() -> Patience {
    Patience::of(Duration::from_secs(3600))
}

fn no_time() -> Patience {
    Patience::of(Duration::ZERO)
}

fn code<T>(result: Result<T>) -> Option<ErrorCode> {
    result.err().map(|error| error.code())
}

/// Waits for `ticket`, and gives the code that it failed with.
fn ending(ticket: &Ticket, patience: Patience) -> Option<ErrorCode> {
    ticket.wait(patience).unwrap();
    assert!(ticket.outcome.is_done(), "a wait returned early");
    code(ticket.outcome.result())
}

fn side_by_side<A: Send, B>(a: impl FnOnce() -> A + Send, b: impl FnOnce() -> B) -> (A, B) {
    thread::scope(|scope| {
        let (a, b) = (scope.spawn(a), b());
        (a.join().unwrap(), b)
    })
}

/// Blocks until a host task behind `after` has run, without the engine's knowing of the wait.
fn hear_from_task(rig: &Rig, after: &Ticket) {
    let (report, heard) = mpsc::channel();
    rig.call(Host, &[after], move || {
        report.send(()).unwrap();
        Ok(())
    });
    heard.recv().unwrap();
}

#[test]
fn racing_submitters_and_waiters_keep_one_order() {
    explore(|rig| {
        let journal = &rig.journal();
        let run = |places: [_; 3], patience| {
            let tickets = places.map(|place| rig.write(place, journal, &[]));
            assert_eq!(ending(&tickets[2], patience), None);
            assert!(journal.writes() >= 3);
        };
        side_by_side(
            || run([Quick, OtherDevice, Slow], an_hour()),
            || run([Slow, Host, Quick], Forever),
        );
    });
}

#[test]
fn every_waiter_of_one_command_wakes() {
    explore(|rig| {
        let journal = &rig.journal();
        let tickets = [Slow; 4].map(|place| rig.write(place, journal, &[]));
        let last = &tickets[3];
        thread::scope(|scope| {
            scope.spawn(|| ending(last, an_hour()));
            scope.spawn(|| block_on(last.clone().ended()).unwrap());
            // Giving up must take only this waiter's waker away.
            let timed = code(last.wait(no_time()));
            assert!(matches!(timed, None | Some(ErrorCode::Timeout)));
            ending(last, Forever);
        });
        assert_eq!(journal.writes(), 4);
    });
}

#[test]
fn a_submitter_starts_only_a_quick_command_on_an_idle_device() {
    explore(|rig| {
        let (me, was_here) = (thread::current().id(), Arc::new(AtomicBool::new(false)));
        // After the slow one, the encoding thread of a polled device may still be looking for work.
        let is_left_alone = rig.kind != Kind::Spinning;
        for (place, is_inline) in [(Quick, true), (Slow, false), (Quick, is_left_alone)] {
            let note = was_here.clone();
            let ticket = rig.call(place, &[], move || {
                note.store(thread::current().id() == me, Relaxed);
                Ok(())
            });
            assert!(ticket.outcome.has_started() || !is_inline);
            ending(&ticket, an_hour());
            assert!(rig.kind != Kind::Host || was_here.load(Relaxed) == is_inline);
        }
    });
}

/// No thread watches a command that its submitter started, so each way to learn of it must see to that.
#[test]
fn the_end_of_a_quiet_command_reaches_everyone() {
    let ways: [fn(&Rig, &Journal, &Ticket); 9] = [
        |_, _, quiet| assert_eq!(ending(quiet, Forever), None),
        |_, _, quiet| assert_eq!(ending(quiet, an_hour()), None),
        |_, _, quiet| block_on(quiet.clone().ended()).unwrap(),
        |rig, journal, _| drop(rig.hold(journal, Forever).unwrap()),
        |rig, journal, _| block_on(rig.claim(journal, false, Forever).unwrap().granted()).unwrap(),
        |rig, _, quiet| hear_from_task(rig, quiet),
        |rig, _, quiet| hear_from_task(rig, &rig.call(OtherDevice, &[quiet], || Ok(()))),
        |rig, _, quiet| {
            while !quiet.outcome.is_done() {
                rig.engine.nudge();
                thread::yield_now();
            }
        },
        |rig, journal, _| {
            while rig.hold(journal, Patience::None).is_err() {
                thread::yield_now();
            }
        },
    ];
    for way in ways {
        explore(move |rig| {
            let journal = &rig.journal();
            way(rig, journal, &rig.write(Quick, journal, &[]));
            assert_eq!(journal.writes(), 1);
        });
    }
}

/// The waiter can come while the submitter still encodes, and find no batch to wait on.
#[test]
fn a_waiter_may_overtake_the_submitter_of_a_quiet_command() {
    explore(|rig| {
        let journal = &rig.journal();
        side_by_side(
            || rig.write_on_host(journal, rig.hold(journal, Forever).unwrap()),
            || rig.write(Quick, journal, &[]),
        );
    });
}

#[test]
fn submitters_wait_for_room_but_not_for_held_commands() {
    explore(|rig| {
        let gate = Signal::new(rig.engine);
        for _ in 0..=MAX_LOAD {
            rig.call(Slow, &[&gate.ticket], || Ok(()));
        }
        let flood = || {
            let journal = rig.journal();
            for submitted in 1..=2 * MAX_LOAD {
                rig.write(Slow, &journal, &[]);
                assert!(submitted - journal.writes() as u64 <= MAX_LOAD);
            }
        };
        side_by_side(flood, flood);
        gate.end(Ok(()));
    });
}

#[test]
fn host_accessors_take_turns_with_commands() {
    explore(|rig| {
        let journal = &rig.journal();
        side_by_side(
            || {
                rig.write(Slow, journal, &[]);
                let claim = rig.claim(journal, false, Forever).unwrap();
                block_on(claim.granted()).unwrap();
                rig.write_on_host(journal, claim);
            },
            || {
                let claim = rig.hold(journal, Forever).unwrap();
                rig.write(Quick, journal, &[]);
                rig.write_on_host(journal, claim);
                rig.write(Host, journal, &[]);
            },
        );
    });
}

#[test]
fn a_request_that_gives_up_holds_nobody_and_lets_nobody_past() {
    explore(|rig| {
        let journal = &rig.journal();
        rig.write(OtherDevice, journal, &[]);
        side_by_side(
            || {
                drop(rig.claim(journal, false, Forever));
                for patience in [Patience::None, no_time()] {
                    if let Ok(claim) = rig.hold(journal, patience) {
                        rig.write_on_host(journal, claim);
                    }
                }
            },
            || assert_eq!(ending(&rig.write(Quick, journal, &[]), Forever), None),
        );
    });
}

#[test]
fn a_user_event_ends_once_for_all_who_follow_it() {
    explore(|rig| {
        let (gate, runs) = (Signal::new(rig.engine), Arc::new(AtomicUsize::new(0)));
        thread::scope(|scope| {
            scope.spawn(|| gate.end(Ok(())));
            scope.spawn(|| gate.end(Err(error!(Cancelled, "on purpose"))));
            let followers = [Quick, Host].map(|place| {
                let runs = runs.clone();
                rig.call(place, &[&gate.ticket], move || {
                    runs.fetch_add(1, Relaxed);
                    Ok(())
                })
            });
            let endings = followers.map(|ticket| ending(&ticket, Forever));
            let expected = match ending(&gate.ticket, Forever) {
                None => ([None; 2], 2),
                Some(_) => ([Some(ErrorCode::DependencyFailed); 2], 0),
            };
            assert_eq!((endings, runs.load(Relaxed)), expected);
        });
    });
}

#[test]
fn exactly_one_wait_of_a_cycle_is_refused() {
    explore(|rig| {
        let (journals, both_hold) = ([rig.journal(), rig.journal()], Barrier::new(2));
        let hold_and_wait = |me: usize| {
            let _own = rig.hold(&journals[me], Forever).unwrap();
            both_hold.wait();
            match me {
                0 => code(rig.hold(&journals[1], Forever)),
                _ => code(rig.write(Slow, &journals[0], &[]).wait(Forever)),
            }
        };
        let (a, b) = side_by_side(|| hold_and_wait(0), || hold_and_wait(1));
        assert_eq!(a.xor(b), Some(ErrorCode::WouldDeadlock));
    });
}

#[test]
fn blocked_host_tasks_all_get_a_thread() {
    explore(|rig| {
        // The second round finds idle workers, but too few.
        for count in [2, 3] {
            let all_run = Arc::new(Barrier::new(count));
            let start = |_| {
                let all_run = all_run.clone();
                let meet = move || {
                    all_run.wait();
                    Ok(())
                };
                rig.call(Host, &[], meet).node
            };
            let tasks: Vec<_> = (0..count).map(start).collect();
            rig.engine.wait(&tasks, Forever).unwrap();
        }
    });
}

/// The rig's own last steps are the test.
#[test]
fn devices_close_after_work_that_nobody_waits_for() {
    for places in [&[][..], &[Quick], &[Slow; 5], &[Quick, Host, OtherDevice]] {
        explore(move |rig| {
            let journal = rig.journal();
            for &place in places {
                rig.write(place, &journal, &[]);
            }
        });
    }
}

#[test]
fn a_failing_device_wakes_its_waiters() {
    explore(|rig| {
        let lost = rig.call(Quick, &[], || Err(error!(DeviceLost, "on purpose")));
        let behind = [Slow, OtherDevice, Host].map(|place| rig.call(place, &[&lost], || Ok(())));
        side_by_side(
            || assert_eq!(ending(&lost, an_hour()), Some(ErrorCode::DeviceLost)),
            || {
                assert!(
                    behind
                        .iter()
                        .all(|ticket| ending(ticket, Forever).is_some())
                )
            },
        );
    });
}

#[test]
fn a_withdrawn_sequence_runs_in_full_or_not_at_all() {
    explore(|rig| {
        let (gate, runs) = (Signal::new(rig.engine), Arc::new(AtomicUsize::new(0)));
        let step = |place, after| {
            let runs = runs.clone();
            let command = rig.command(place, move || {
                runs.fetch_add(1, Relaxed);
                Ok(())
            });
            SequenceStep {
                command: Arc::new(command),
                after,
                named: SmallVec::new(),
            }
        };
        let sequence = Sequence {
            stream: rig.streams[0].clone(),
            steps: vec![step(Host, smallvec![]), step(Slow, smallvec![0])],
            uses: Vec::new(),
            is_expanded: true,
            times_steps: false,
            joined: None,
        };
        let ticket = rig.submit(Work::Sequence(Arc::new(sequence)), &[&gate.ticket]);
        side_by_side(|| gate.end(Ok(())), || rig.engine.withdraw(&ticket));
        let expected = ending(&ticket, Forever).map_or(2, |_| 0);
        assert_eq!(runs.load(Relaxed), expected);
    });
}

#[test]
fn a_shuffled_schedule_holds_nothing_back_from_a_waiter() {
    explore(|rig| {
        rig.engine.set_shuffle(Some(7));
        let journal = &rig.journal();
        let pair = |places: [_; 2]| places.map(|place| rig.write(place, journal, &[]));
        side_by_side(
            || block_on(pair([Host, Quick])[1].clone().ended()).unwrap(),
            || ending(&pair([Slow, OtherDevice])[1], Forever),
        );
        assert_eq!(journal.writes(), 4);
    });
}
