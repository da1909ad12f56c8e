//! Turns away system calls that reach past namespaces, or that widen the kernel's surface for little use.

use std::collections::BTreeMap;
use std::io;

use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

use crate::os::{Doing, check};

const REFUSED: &[i64] = &[
    libc::SYS_acct,
    libc::SYS_add_key,
    libc::SYS_bpf,
    libc::SYS_delete_module,
    libc::SYS_finit_module,
    libc::SYS_init_module,
    libc::SYS_io_uring_enter,
    libc::SYS_io_uring_register,
    libc::SYS_io_uring_setup,
    libc::SYS_kexec_file_load,
    libc::SYS_kexec_load,
    libc::SYS_keyctl,
    libc::SYS_open_by_handle_at,
    libc::SYS_perf_event_open,
    libc::SYS_quotactl,
    libc::SYS_request_key,
    libc::SYS_swapoff,
    libc::SYS_swapon,
    libc::SYS_syslog,
    libc::SYS_userfaultfd,
];

/// Set in the number of a call made through the x32 interface, which would otherwise slip past the list.
const X32: i64 = 0x4000_0000;

/// Applies to this process and all that it starts. It leaves `no_new_privs` off, which sudo needs.
pub fn apply() -> io::Result<()> {
    let program = compile().map_err(io::Error::other)?;
    let filter = libc::sock_fprog { len: program.len() as u16, filter: program.as_ptr().cast_mut().cast() };
    // SAFETY: `filter` points at a whole program, which the kernel copies.
    check(unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, 0, &filter) })
        .map(drop)
        .doing("apply the seccomp filter")
}

fn compile() -> Result<BpfProgram, seccompiler::BackendError> {
    // A vsock reaches a virtual machine's host from any network namespace.
    let vsock = SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Eq, libc::AF_VSOCK as u64)?;
    let rules: BTreeMap<_, _> = (REFUSED.iter().map(|call| (*call, vec![])))
        .chain([(libc::SYS_socket, vec![SeccompRule::new(vec![vsock])?])])
        .flat_map(|(call, rules)| [(call | X32, rules.clone()), (call, rules)])
        .collect();
    // Programs take ENOSYS as an old kernel, and fall back.
    let refuse = SeccompAction::Errno(libc::ENOSYS as u32);
    SeccompFilter::new(rules, SeccompAction::Allow, refuse, std::env::consts::ARCH.try_into()?)?.try_into()
}
