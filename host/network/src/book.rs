//! Which names the sandbox was told each address for.

use std::collections::HashMap;
use std::fs::File;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::Write;
use std::net::Ipv4Addr;
use std::path::PathBuf;

/// After this many pairs of a name and an address, those from before them are forgotten.
const GENERATION: usize = 8192;
/// A part of the range that is set aside for benchmarks, and so is no real host's.
const STAND_INS: [u8; 2] = [198, 19];

type Names = HashMap<Ipv4Addr, Vec<String>>;

#[derive(Default)]
pub(crate) struct Book {
    newer: Names,
    older: Names,
    newer_count: usize,
    /// For the keeper after us: programs go on using addresses that they have looked up.
    file: Option<PathBuf>,
}

pub(crate) fn is_stand_in(address: Ipv4Addr) -> bool {
    address.octets()[..2] == STAND_INS
}

impl Book {
    pub fn kept_in(file: PathBuf) -> Self {
        let mut book = Self::default();
        for line in std::fs::read_to_string(&file).unwrap_or_default().lines() {
            if let Some((Ok(address), name)) = line.split_once(' ').map(|(address, name)| (address.parse(), name)) {
                book.note(address, name);
            }
        }
        Self { file: Some(file), ..book }
    }

    /// False if it was known.
    pub fn note(&mut self, address: Ipv4Addr, name: &str) -> bool {
        if let Some(names) = self.newer.get_mut(&address)
            && let Some(place) = names.iter().position(|known| known == name)
        {
            // The next connection to this address is most likely for this name.
            names[place..].rotate_left(1);
            return false;
        }
        if self.newer_count == GENERATION {
            (self.older, self.newer_count) = (std::mem::take(&mut self.newer), 0);
            _ = self.file.as_ref().map(std::fs::remove_file);
        }
        self.newer.entry(address).or_default().push(name.into());
        self.newer_count += 1;
        true
    }

    /// Notes it in the file too. Where that fails, a program only has to look the name up again.
    pub fn keep(&mut self, address: Ipv4Addr, name: &str) {
        if let (true, Some(file)) = (self.note(address, name), &self.file) {
            let line = format!("{address} {name}\n");
            _ = File::options().create(true).append(true).open(file).and_then(|mut it| it.write_all(line.as_bytes()));
        }
    }

    /// The latest first.
    pub fn names(&self, address: Ipv4Addr) -> impl Iterator<Item = &String> {
        [&self.newer, &self.older]
            .into_iter()
            .filter_map(move |names| names.get(&address))
            .flat_map(|it| it.iter().rev())
    }

    /// An address that means this name alone, for a host that only the proxy can find.
    pub fn stand_in(&mut self, name: &str) -> Ipv4Addr {
        let mut number = BuildHasherDefault::<DefaultHasher>::default().hash_one(name) as u16;
        loop {
            let ([a, b], [c, d]) = (STAND_INS, number.to_be_bytes());
            let address = Ipv4Addr::new(a, b, c, d);
            if self.names(address).all(|known| known == name) {
                self.keep(address, name);
                return address;
            }
            number = number.wrapping_add(1);
        }
    }
}
