//! `/etc/passwd` and `/etc/group`, read directly: a static program cannot use the image's name service.

use std::io;

use prestage_wire::inside::{HOME, UID, USER};
use rustix::process::Gid;

use crate::os::{Doing, if_present};

const PASSWD: &str = "/etc/passwd";
const GROUP: &str = "/etc/group";

pub struct Account {
    pub name: String,
    pub uid: u32,
    pub gid: u32,
    pub home: String,
}

/// Looks a user up by name, or by `#` and a number.
pub fn find(user: &str) -> Option<Account> {
    read(PASSWD).ok()?.lines().find_map(|line| {
        let [name, _, uid, gid, _, home, ..] = line.split(':').collect::<Vec<_>>()[..] else { return None };
        let account = Account { name: name.into(), uid: uid.parse().ok()?, gid: gid.parse().ok()?, home: home.into() };
        (name == user || user.strip_prefix('#') == Some(uid)).then_some(account)
    })
}

/// The user's own group and those that list it.
pub fn groups(user: &str, own: u32) -> Vec<Gid> {
    let table = read(GROUP).unwrap_or_default();
    let listed = table.lines().filter_map(|line| {
        let [_, _, gid, members] = line.split(':').collect::<Vec<_>>()[..] else { return None };
        gid.parse().ok().filter(|gid| *gid < prestage_wire::IdMap::COUNT && members.split(',').any(|name| name == user))
    });
    std::iter::once(own).chain(listed).map(Gid::from_raw).collect()
}

/// Adds the sandbox's user and its group.
pub fn add_sandbox_user(bash: &str) -> io::Result<()> {
    add(PASSWD, "root:*:0:0:root:/root:/bin/sh", &format!("{USER}:*:{UID}:{UID}::{HOME}:{bash}"))?;
    add(GROUP, "root:*:0:", &format!("{USER}:*:{UID}:"))
}

fn add(path: &str, root: &str, entry: &str) -> io::Result<()> {
    let table = read(path)?;
    match with_entry(if table.trim().is_empty() { root } else { &table }, entry) {
        Some(changed) => std::fs::write(path, changed).doing(format_args!("write {path}")),
        None => Ok(()),
    }
}

/// The table with our entry ahead of any other that has its id, so that the id shows under our name.
fn with_entry(table: &str, entry: &str) -> Option<String> {
    let is_ours = |line: &str| line.split(':').next() == Some(USER);
    let has_our_id = |line: &str| line.split(':').nth(2).and_then(|id| id.parse().ok()) == Some(UID);
    if table.lines().any(|line| is_ours(line) && has_our_id(line)) {
        return None;
    }
    let mut lines: Vec<_> = table.lines().filter(|line| !is_ours(line)).collect();
    lines.insert(lines.iter().position(|line| has_our_id(line)).unwrap_or(lines.len()), entry);
    Some(lines.join("\n") + "\n")
}

fn read(path: &str) -> io::Result<String> {
    let bytes = if_present(crate::files::read(path, 16 << 20))?.unwrap_or_default();
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

#[cfg(test)]
mod tests {
    use super::with_entry;

    #[test]
    fn our_user_goes_ahead_of_an_images_own_user_1000() {
        let table = with_entry("root:x:0:0\nnode:x:1000:1000\nsandbox:x:5:5", "sandbox:*:1000:1000");
        assert_eq!(table.as_deref(), Some("root:x:0:0\nsandbox:*:1000:1000\nnode:x:1000:1000\n"));
    }

    #[test]
    fn a_table_that_has_our_user_is_left_alone() {
        assert_eq!(with_entry("sandbox:x:1000:1000::/home/sandbox:/bin/zsh\n", "sandbox:*:1000:1000"), None);
    }
}
