//! Which calls were handed to a shell. It is memory that init shares with every runner, so it outlives each of them
//! and is out of the sandbox's reach.

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, AtomicU64};
use std::time::Duration;

use prestage_wire::{CallId, Greeting, Place, Presence, SILENCE};

use super::shell::Tree;

const SLOTS: usize = 512;

pub struct Ledger {
    boot: AtomicU64,
    silence_ms: AtomicU64,
    slots: [Slot; SLOTS],
}

/// One call, or none while `call` is 0.
pub struct Slot {
    call: AtomicU64,
    /// The shell that is running it, or 0 once it has ended.
    shell: AtomicI32,
    tick: AtomicU64,
    last_pid: AtomicI32,
}

impl Ledger {
    pub fn new() -> io::Result<&'static Self> {
        let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED | libc::MAP_ANONYMOUS);
        // SAFETY: this maps new memory, and touches none that is in use.
        let memory = unsafe { libc::mmap(std::ptr::null_mut(), size_of::<Self>(), access, kind, -1, 0) };
        if memory == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: it is aligned, never unmapped, and all zeros, which is a valid value for every atomic in it.
        let ledger = unsafe { &*memory.cast::<Self>() };
        ledger.boot.store(RandomState::new().hash_one(0), SeqCst);
        ledger.set_silence(SILENCE);
        Ok(ledger)
    }

    pub fn silence(&self) -> Duration {
        Duration::from_millis(self.silence_ms.load(SeqCst))
    }

    pub fn set_silence(&self, silence: Duration) {
        self.silence_ms.store(silence.as_millis() as u64, SeqCst);
    }

    pub fn greeting(&self, presence: Presence, calls: Vec<(CallId, Place)>) -> Greeting {
        let begun = self.slots.iter().map(|slot| slot.call.load(SeqCst)).filter(|call| *call != 0).collect();
        Greeting { boot: self.boot.load(SeqCst), presence, calls, begun }
    }

    /// Comes before the shell hears of the call, so a call that is not here has not run.
    pub fn begin(&self, call: CallId, tree: Tree) -> io::Result<&Slot> {
        let slot = self.slots.iter().find(|slot| slot.call.compare_exchange(0, call, SeqCst, SeqCst).is_ok());
        let slot = slot.ok_or_else(|| io::Error::other("too many calls are open"))?;
        slot.tick.store(tree.tick, SeqCst);
        slot.last_pid.store(tree.last_pid, SeqCst);
        slot.shell.store(tree.shell, SeqCst);
        Ok(slot)
    }

    pub fn forget(&self, call: CallId) {
        for slot in self.slots.iter().filter(|slot| slot.call.load(SeqCst) == call) {
            slot.call.store(0, SeqCst);
        }
    }

    /// The calls that were still running when their worker ended. Each is given once.
    pub fn abandoned(&self) -> impl Iterator<Item = Tree> {
        self.slots.iter().filter(|slot| slot.shell.load(SeqCst) != 0).map(|slot| Tree {
            shell: slot.shell.swap(0, SeqCst),
            tick: slot.tick.load(SeqCst),
            last_pid: slot.last_pid.load(SeqCst),
        })
    }
}

impl Slot {
    pub fn end(&self) {
        self.shell.store(0, SeqCst);
    }
}
