//! The Landlock domain from inside which not even root can look into a process outside.

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

use crate::os::check;

const SCOPE_ABSTRACT_UNIX_SOCKET: u64 = 1;

/// A domain that restricts as little as one can: no file rules, so mounts and renames still work.
pub fn create() -> io::Result<OwnedFd> {
    let attributes: [u64; 3] = [0, 0, SCOPE_ABSTRACT_UNIX_SOCKET];
    // SAFETY: the pointer and size describe a `landlock_ruleset_attr`, and the descriptor that comes back is new.
    unsafe {
        let fd = libc::syscall(libc::SYS_landlock_create_ruleset, attributes.as_ptr(), size_of_val(&attributes), 0);
        Ok(OwnedFd::from_raw_fd(check(fd)? as i32))
    }
}

/// Needs CAP_SYS_ADMIN, in place of the `no_new_privs` that would break sudo.
pub fn enter(domain: &OwnedFd) -> io::Result<()> {
    // SAFETY: the call takes two integers.
    check(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, domain.as_raw_fd(), 0) }).map(drop)
}
