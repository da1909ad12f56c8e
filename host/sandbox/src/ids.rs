//! The one id map of a store.

use std::ffi::CStr;
use std::io::Write;
use std::path::Path;

use prestage_model::{Context, Error, Result};
use prestage_wire::IdMap;
use rustix::process::geteuid;

/// Root needs no entry in `/etc/subuid`. This is the top of the range that systemd sets aside for containers.
const ROOTS_FIRST_ID: u32 = 0x6fff_0000;

/// The map that the layers in `dir` were written with, which is chosen on the first use that works.
pub fn of_store(dir: &Path) -> Result<IdMap> {
    let record = dir.join("ids.json");
    if let Ok(text) = std::fs::read(&record) {
        return serde_json::from_slice(&text).or_fail("host.ids", format_args!("read {}", record.display()));
    }
    let ids = of_user()?;
    crate::helper::try_ids(dir, ids)?;
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(dir)?;
        file.write_all(&serde_json::to_vec(&ids)?)?;
        file.as_file().sync_all()?;
        std::io::Result::Ok(file.persist(&record)?)
    };
    write().or_fail("host.ids", format_args!("write {}", record.display()))?;
    Ok(ids)
}

pub fn of_user() -> Result<IdMap> {
    let (name, uid) = (user_name(), geteuid());
    let first = |table: &str| {
        first_subordinate(&std::fs::read_to_string(table).unwrap_or_default(), &name, uid.as_raw())
            .or(uid.is_root().then_some(ROOTS_FIRST_ID))
            .ok_or_else(|| {
                Error::new("host.ids", format!("{table} gives {name} no range of {} subordinate ids", IdMap::COUNT))
                    .hint(grant_command(&name))
            })
    };
    Ok(IdMap { first_uid: first("/etc/subuid")?, first_gid: first("/etc/subgid")? })
}

fn ranges(table: &str) -> impl Iterator<Item = (&str, u32, u32)> {
    table.lines().filter_map(|line| match line.trim().split(':').collect::<Vec<_>>()[..] {
        [owner, first, count] => Some((owner, first.parse().ok()?, count.parse().ok()?)),
        _ => None,
    })
}

fn first_subordinate(table: &str, name: &str, uid: u32) -> Option<u32> {
    ranges(table)
        .find(|(owner, first, count)| {
            (*owner == name || owner.parse() == Ok(uid)) && *first > 0 && *count >= IdMap::COUNT
        })
        .map(|(_, first, _)| first)
}

/// A command that grants a range which nobody has yet.
fn grant_command(name: &str) -> String {
    let tables = ["/etc/subuid", "/etc/subgid"].map(|table| std::fs::read_to_string(table).unwrap_or_default());
    let taken = tables.iter().flat_map(|table| ranges(table)).map(|(_, first, count)| first.saturating_add(count));
    let first = taken.max().unwrap_or(0).max(100_000);
    let range = format!("{first}-{}", first.saturating_add(IdMap::COUNT - 1));
    format!("sudo usermod --add-subuids {range} --add-subgids {range} {name}")
}

fn user_name() -> String {
    let uid = geteuid().as_raw();
    let mut text = vec![0; 16 << 10];
    let mut entry = std::mem::MaybeUninit::uninit();
    let mut found = std::ptr::null_mut();
    // SAFETY: the buffers outlive their use, and `found` is read only when the call has filled it in.
    unsafe {
        libc::getpwuid_r(uid, entry.as_mut_ptr(), text.as_mut_ptr(), text.len(), &mut found);
        found.as_ref().map_or_else(|| uid.to_string(), |entry| CStr::from_ptr(entry.pw_name).to_string_lossy().into())
    }
}

#[cfg(test)]
mod tests {
    use super::first_subordinate;

    #[test]
    fn the_first_range_that_is_large_enough_is_used() {
        let table = "# ranges\r\nother:100000:65536\r\ndev:165536:1000\r\n 1001:231072:65536 \r\n";
        assert_eq!(first_subordinate(table, "dev", 1001), Some(231_072));
        assert_eq!(first_subordinate(table, "dev", 1002), None);
    }
}
