//! Starts the worker, and replaces one that has ended or fallen silent.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsFd;
use std::thread;
use std::time::{Duration, Instant};

use prestage_wire::Replaced;
use rustix::process::{self, Pid, Signal, WaitOptions};

use super::Inheritance;
use super::ledger::Ledger;
use crate::os::{check, readable};

/// Keeps a worker that cannot start from taking a whole core.
const RESTART_PAUSE: Duration = Duration::from_millis(20);

/// The time allowed is waited in this many parts, so that a pause of the whole sandbox costs only one of them.
const BEATS: u32 = 5;

pub fn run(inheritance: Inheritance) -> io::Result<()> {
    rustix::thread::set_name(c"prestage-runner")?;
    let (own, mut replaced) = (process::getpid(), None);
    loop {
        let (began, (mut heard, beats)) = (Instant::now(), io::pipe()?);
        // SAFETY: this process has one thread.
        let forked = check(unsafe { libc::fork() }).map(Pid::from_raw);
        match forked {
            Ok(None) => {
                drop(heard);
                process::set_parent_process_death_signal(Some(Signal::KILL))?;
                return if process::getppid() == Some(own) {
                    super::work(inheritance, beats, replaced)
                } else {
                    Ok(())
                };
            }
            Ok(Some(worker)) => {
                drop(beats);
                replaced = Some(watch(|| inheritance.ledger.silence(), |patience| listen(&mut heard, patience)));
                process::kill_process(worker, Signal::KILL)?;
                process::waitpid(Some(worker), WaitOptions::empty())?;
            }
            Err(_) => {}
        }
        thread::sleep(RESTART_PAUSE.saturating_sub(began.elapsed()));
    }
}

/// The worker's side. It has a thread of its own, so no command, however long and quiet, holds it up.
pub fn beat(mut beats: PipeWriter, ledger: &Ledger) {
    loop {
        thread::park_timeout(ledger.silence() / BEATS);
        let _ = beats.write(&[0]);
    }
}

enum Heard {
    Beat,
    Nothing,
    End,
}

fn listen(beats: &mut PipeReader, patience: Duration) -> Heard {
    if readable(&[beats.as_fd()], Some(patience)).is_ok_and(|ready| !ready[0]) {
        return Heard::Nothing;
    }
    if beats.read(&mut [0; 64]).is_ok_and(|read| read > 0) { Heard::Beat } else { Heard::End }
}

fn watch(silence: impl Fn() -> Duration, mut listen: impl FnMut(Duration) -> Heard) -> Replaced {
    let mut missed = 0;
    while missed < BEATS {
        match listen(silence() / BEATS) {
            Heard::Beat => missed = 0,
            Heard::Nothing => missed += 1,
            Heard::End => return Replaced::Ended,
        }
    }
    Replaced::Silent
}

#[cfg(test)]
mod tests {
    use prestage_wire::SILENCE;

    use super::*;

    /// When, on a fake clock, a worker is replaced that beats at these seconds and ends at the last.
    fn replaced_at(beats: impl IntoIterator<Item = u64>) -> (Replaced, u64) {
        let (mut beats, mut now) = (beats.into_iter().peekable(), 0);
        let why = watch(
            || SILENCE,
            |patience| {
                let beat = beats.next_if(|at| *at <= now + patience.as_secs());
                now = beat.unwrap_or(now + patience.as_secs());
                match beat {
                    Some(_) if beats.peek().is_none() => Heard::End,
                    Some(_) => Heard::Beat,
                    None => Heard::Nothing,
                }
            },
        );
        (why, now)
    }

    #[test]
    fn a_worker_is_replaced_after_150_silent_seconds_and_no_sooner() {
        assert_eq!(replaced_at([30, 179, 9999]), (Replaced::Silent, 179 + 150));
    }

    #[test]
    fn a_worker_that_beats_is_kept_however_long_its_command_takes() {
        assert_eq!(replaced_at((1..=1000).map(|beat| beat * 30)), (Replaced::Ended, 30_000));
    }
}
