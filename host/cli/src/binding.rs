//! The flags that bind a stored value to hosts.

use prestage::model::BoundHost;

#[derive(clap::Args)]
pub struct BindingFlags {
    /// Keep the value out of the sandbox, and put it into HTTPS requests to this host alone [default: as before]
    // Parsed later, because a usage error would repeat a value that was typed here by mistake.
    #[arg(long, value_name = "HOST")]
    host: Vec<String>,
    /// Bind it to no host, so that the sandbox holds the value itself
    #[arg(long, conflicts_with = "host")]
    unbound: bool,
}

impl BindingFlags {
    /// `None` when neither flag was given.
    pub fn hosts(&self) -> prestage::Result<Option<Vec<BoundHost>>> {
        match &self.host[..] {
            [] => Ok(self.unbound.then(Vec::new)),
            hosts => BoundHost::parse_list(&hosts.join(",")).map(Some),
        }
    }
}

/// What follows a bound value's name in a message or a list.
pub fn only_for(hosts: &[BoundHost]) -> String {
    if hosts.is_empty() { String::new() } else { format!(", only for {}", BoundHost::list(hosts)) }
}
