//! Puts secrets out of sight in the services that a script left running.
//!
//! Environments and command lines are cleared in place. Memory is closed by running the agent in a [`domain`]; a
//! kernel too old for that has the memory cleared.

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::{FileExt, symlink};
use std::path::Path;
use std::time::{Duration, Instant};

use prestage_mask::{Secrets, weakness};
use prestage_wire::NamedValue;
use prestage_wire::inside::TOOLS;

use crate::os::{Doing, check};
use crate::processes::{self, Stat};
use crate::{docker_processes, domain};

const BLOCK: u64 = 4 << 20;

/// A service that starts processes faster than they can be cleared cannot be sealed.
const MAX_PASSES: usize = 100;
/// How long a process that cannot be cleared is tried again, and how often.
const PATIENCE: Duration = Duration::from_secs(4);
const PAUSE: Duration = Duration::from_millis(50);

/// Returns whether the agent's commands must enter the [`domain`].
pub fn seal(values: &[NamedValue]) -> io::Result<bool> {
    let confine = domain::create().is_ok();
    let eraser = Eraser::new(values);
    let (mut seen, began) = (HashSet::new(), Instant::now());
    // A process may fork while it is being cleared, so go on until a pass finds nothing new that needed it.
    for _ in 0..MAX_PASSES {
        let mut changed = false;
        let all = processes::list()?;
        let exposed = docker_processes::within_reach(&all);
        for process in all {
            // A new name is a new program, whose environment was copied before the old one's was cleared.
            let identity = (process.pid, process.started, process.name.clone());
            if !seen.insert(identity.clone()) {
                continue;
            }
            match eraser.clear_process(process.pid, !confine || exposed.contains(&process.pid)) {
                Ok(cleared) => changed |= cleared,
                Err(_) if !processes::list()?.iter().any(|it| it.pid == process.pid) => changed = true,
                // Its memory is out of reach for a moment while it exits or calls `exec`.
                Err(_) if began.elapsed() < PATIENCE => {
                    seen.remove(&identity);
                    changed = true;
                    std::thread::sleep(PAUSE);
                }
                Err(error) => return Err(error).doing(format_args!("clear {}", process.name)),
            }
        }
        if !changed {
            if confine {
                wrap_start_stop_daemon().doing("wrap start-stop-daemon")?;
            }
            return Ok(confine);
        }
    }
    Err(io::Error::other("the services keep starting processes that hold a secret"))
}

/// From inside the domain, `/proc/PID/exe` of a sealed service cannot be read, so Debian's service scripts would
/// take it for stopped. The wrapper has them go by the pid file.
fn wrap_start_stop_daemon() -> io::Result<()> {
    let real = Path::new("/sbin/start-stop-daemon");
    if real.is_file() && !real.is_symlink() {
        std::fs::rename(real, real.with_extension("unwrapped"))?;
        symlink(format!("{TOOLS}/start-stop-daemon"), real)?;
    }
    Ok(())
}

struct Eraser {
    distinctive: Secrets,
    /// `NAME=value` of each value that is also ordinary text, which a service may well need elsewhere.
    weak_entries: Vec<(usize, Vec<u8>)>,
    overlap: u64,
}

impl Eraser {
    fn new(values: &[NamedValue]) -> Self {
        let (weak, distinctive): (Vec<_>, Vec<_>) = values.iter().partition(|it| weakness(&it.value).is_some());
        let entry = |it: &NamedValue| (it.name.len() + 1, [it.name.as_bytes(), b"=", &it.value, b"\0"].concat());
        Self {
            // No form of a value is longer than six bytes for each of its own.
            overlap: values.iter().map(|it| 6 * it.value.len() as u64).max().unwrap_or(0),
            weak_entries: weak.into_iter().map(entry).collect(),
            distinctive: Secrets::new(distinctive.iter().map(|it| (it.name.as_str(), &it.value))),
        }
    }

    fn clear_process(&self, pid: i32, all_memory: bool) -> io::Result<bool> {
        let stat = Stat::of(pid).ok_or(io::ErrorKind::NotFound)?;
        let memory = File::options().read(true).write(true).open(format!("/proc/{pid}/mem"))?;
        let field = |number| stat.field::<u64>(number).unwrap_or(0);
        let mut changed = false;
        let mut clear = |range| self.clear(pid, &memory, range).map(|cleared| changed |= cleared);
        clear(field(48)..field(49)).and(clear(field(50)..field(51)))?;
        if all_memory {
            writable_memory(pid)?.into_iter().try_for_each(clear)?;
        }
        Ok(changed)
    }

    fn clear(&self, pid: i32, memory: &File, range: Range<u64>) -> io::Result<bool> {
        let mut changed = false;
        for start in range.clone().step_by(BLOCK as usize) {
            let mut block = vec![0; (range.end - start).min(BLOCK + self.overlap) as usize];
            // Some mappings end, as a file's does at the file's end, in pages that nobody can read.
            let _ = memory.read_exact_at(&mut block, start);
            let weak = self.weak_entries.iter().flat_map(|(value_at, entry)| {
                memchr::memmem::find_iter(&block, entry).map(move |at| at + value_at..at + entry.len() - 1)
            });
            for found in self.distinctive.matches(&block).into_iter().map(|found| found.range).chain(weak) {
                let (stars, at) = (vec![b'*'; found.len()], start + found.start as u64);
                memory.write_all_at(&stars, at).or_else(|_| write_without_proc(pid, &stars, at))?;
                changed = true;
            }
        }
        Ok(changed)
    }
}

/// gVisor's `/proc/PID/mem` can only be read.
fn write_without_proc(pid: i32, bytes: &[u8], at: u64) -> io::Result<()> {
    let ours = libc::iovec { iov_base: bytes.as_ptr().cast_mut().cast(), iov_len: bytes.len() };
    let theirs = libc::iovec { iov_base: at as *mut _, iov_len: bytes.len() };
    // SAFETY: the call reads `bytes`, and writes only to another process.
    let written = check(unsafe { libc::process_vm_writev(pid, &ours, 1, &theirs, 1, 0) })?;
    if written as usize == bytes.len() { Ok(()) } else { Err(io::ErrorKind::WriteZero.into()) }
}

/// The mappings that a process can write to and has touched.
fn writable_memory(pid: i32) -> io::Result<Vec<Range<u64>>> {
    let mut touched = Vec::new();
    let mut current = None;
    for line in String::from_utf8_lossy(&std::fs::read(format!("/proc/{pid}/smaps"))?).lines() {
        let mut words = line.split_whitespace();
        let (Some(first), Some(second)) = (words.next(), words.next()) else { continue };
        if let Some((start, end)) = first.split_once('-') {
            let range = u64::from_str_radix(start, 16).ok().zip(u64::from_str_radix(end, 16).ok());
            current = range.filter(|_| second.starts_with("rw"));
        } else if matches!(first, "Rss:" | "Swap:") && second != "0" {
            touched.extend(current.take().map(|(start, end)| start..end));
        }
    }
    Ok(touched)
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::process::{Command, Stdio};

    use super::*;

    fn what_a_service_prints_after_clearing(all_memory: bool) -> (String, String) {
        let mut service = Command::new("bash")
            .args(["-c", r#"copy=$TOKEN; echo up; read -r; echo "$copy $DATA""#])
            .env_clear()
            .envs([("TOKEN", "tangerine-90417x"), ("WEAK", "postgres"), ("DATA", "/var/lib/postgres")])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(service.stdout.take().unwrap()).lines();
        lines.next();
        let eraser = Eraser::new(&[NamedValue::new("TOKEN", "tangerine-90417x"), NamedValue::new("WEAK", "postgres")]);
        assert!(eraser.clear_process(service.id() as i32, all_memory).unwrap());
        let environ = std::fs::read_to_string(format!("/proc/{}/environ", service.id())).unwrap();
        service.stdin.take().unwrap().write_all(b"\n").unwrap();
        let printed = lines.next().unwrap().unwrap();
        service.wait().unwrap();
        (environ, printed)
    }

    #[test]
    fn environment_is_cleared_and_a_common_word_elsewhere_is_kept() {
        let (environ, printed) = what_a_service_prints_after_clearing(false);
        assert_eq!(environ, "DATA=/var/lib/postgres\0TOKEN=****************\0WEAK=********\0");
        assert_eq!(printed, "tangerine-90417x /var/lib/postgres");
    }

    #[test]
    fn without_landlock_the_heap_is_cleared_too() {
        assert_eq!(what_a_service_prints_after_clearing(true).1, "**************** /var/lib/postgres");
    }
}
