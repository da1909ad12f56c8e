//! The column in which a secret or a variable keeps the hosts that it is bound to.

use prestage_model::{BoundHost, Result};

/// A choice of no host. An empty text is no choice.
const UNBOUND: &str = "-";

pub fn encode(hosts: Option<&[BoundHost]>) -> String {
    if hosts == Some(&[]) { UNBOUND.into() } else { BoundHost::list(hosts.unwrap_or_default()) }
}

pub fn decode(column: &str) -> Result<Option<Vec<BoundHost>>> {
    match column {
        "" => Ok(None),
        UNBOUND => Ok(Some(Vec::new())),
        list => BoundHost::parse_list(list).map(Some),
    }
}

/// A value is encrypted along with its hosts, so whoever can write to the database cannot send it elsewhere.
pub fn place<'a>(place: [&'a str; 3], column: &'a str) -> Vec<&'a str> {
    place.into_iter().chain(Some(column).filter(|column| !column.is_empty())).collect()
}
