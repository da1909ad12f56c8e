//! Seeded bad input for the parsers that we wrote. The tests of each crate that has one include this file.
#![allow(dead_code, reason = "each crate uses its own part")]

pub use fastrand::Rng;

/// Runs `case` with the seeds up to `count`, or up to `TEST_CASES`, and names the one that fails.
pub fn cases(count: u64, mut case: impl FnMut(&mut Rng)) {
    for seed in 0..std::env::var("TEST_CASES").map_or(count, |count| count.parse().unwrap()) {
        let run = std::panic::AssertUnwindSafe(|| case(&mut Rng::with_seed(seed)));
        assert!(std::panic::catch_unwind(run).is_ok(), "with seed {seed}");
    }
}

pub fn pick<T: Copy>(rng: &mut Rng, among: &[T]) -> T {
    among[rng.usize(..among.len())]
}

/// Up to `most` of these pieces, one after another.
pub fn soup(rng: &mut Rng, pieces: &[&str], most: usize) -> String {
    (0..rng.usize(..=most)).map(|_| pick(rng, pieces)).collect()
}

/// Often a number at which arithmetic goes wrong.
pub fn number(rng: &mut Rng) -> u64 {
    let (small, any) = (rng.u64(..4), rng.u64(..));
    pick(rng, &[small, small, small, any, u64::MAX - small, (1 << 62) - small, (1 << 63) - small, (1 << 32) - small])
}

/// Changes, adds, drops and repeats a few bytes. Half of the time it leaves them alone.
pub fn damage(rng: &mut Rng, bytes: &mut Vec<u8>) {
    for _ in 0..pick(rng, &[0, 0, 0, 1, 2, 6]) {
        let at = rng.usize(..=bytes.len());
        let (end, any) = (rng.usize(at..=bytes.len().min(at + 16)), rng.u8(..));
        let byte = pick(rng, &[0, 1, 0x7f, 0x80, 0xff, any, any]);
        match rng.u8(..6) {
            0 => bytes.truncate(at),
            1 => bytes.insert(at, byte),
            2 => drop(bytes.drain(at..end)),
            3 => drop(bytes.splice(at..at, bytes[at..end].to_vec())),
            _ => bytes.iter_mut().skip(at).take(1).for_each(|old| *old = byte),
        }
    }
}
