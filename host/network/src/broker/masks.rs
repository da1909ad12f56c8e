//! What answers are searched for.

use std::collections::VecDeque;

use prestage_mask::{Secrets, weakness};
use prestage_model::Secret;

/// A sandbox can put any number of user names beside a password.
const MAX_LOGINS: usize = 16;
/// How many times as long as a value its longest form is, with room to spare: JSON inside JSON takes 7.
const GROWTH: usize = 16;

/// The values that a broker has known, and the basic logins that it has lately made of them.
#[derive(Default)]
pub struct Hidden {
    values: Vec<Secret>,
    logins: VecDeque<Secret>,
    compiled: Option<Masks>,
}

#[derive(Clone)]
pub struct Masks {
    pub text: Secrets,
    /// Without the values that an archive could hold by chance.
    pub binary: Secrets,
    /// No form is longer than this.
    pub reach: u64,
}

impl Hidden {
    pub fn add(&mut self, value: &Secret) {
        if !self.values.contains(value) {
            self.values.push(value.clone());
            self.compiled = None;
        }
    }

    /// A value's own forms cover a login but for a character at each end, and only from 6 bytes up.
    pub fn add_login(&mut self, login: Secret) {
        if !self.logins.contains(&login) {
            self.logins.truncate(MAX_LOGINS - 1);
            self.logins.push_front(login);
            self.compiled = None;
        }
    }

    pub fn masks(&mut self) -> Masks {
        let all = || self.values.iter().chain(&self.logins).map(|value| ("", value.expose()));
        let compile = || {
            let (text, is_strong) = (Secrets::new(all()), |(_, value): &(&str, &[u8])| weakness(value).is_none());
            let binary =
                if all().all(|it| is_strong(&it)) { text.clone() } else { Secrets::new(all().filter(is_strong)) };
            Masks { text, binary, reach: (GROWTH * all().map(|(_, value)| value.len()).max().unwrap_or(0)) as u64 }
        };
        self.compiled.get_or_insert_with(compile).clone()
    }
}
