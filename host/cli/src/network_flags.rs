//! The flags that set a network, for a launch, a profile and a ceiling alike.

use prestage::model::network::{AccessChange, Mode, NetworkChanges, Rule};

use crate::commands::flags::one_of;

const MODES: &[&str] = &["open", "allowlist", "none"];

#[derive(clap::Args)]
#[group(id = "network_flags")]
pub struct NetworkFlags {
    /// The network of setup and of the agent; a mode starts its allowlist afresh
    #[arg(long, value_name = "MODE", value_parser = one_of::<Mode>(MODES), help_heading = "Network")]
    network: Option<Mode>,
    /// Add to the allowlist of both: a preset such as npm, example.com, *.example.com or example.com:22
    // Parsed later, because a usage error would repeat the password in a URL that was typed here.
    #[arg(long, value_name = "HOST", value_delimiter = ',', help_heading = "Network")]
    allow: Vec<String>,
    /// The network of setup alone
    #[arg(long, value_name = "MODE", value_parser = one_of::<Mode>(MODES), help_heading = "Network")]
    setup_network: Option<Mode>,
    /// Add to the allowlist of setup alone
    #[arg(long, value_name = "HOST", value_delimiter = ',', help_heading = "Network")]
    setup_allow: Vec<String>,
    /// The network of the agent alone, and of what setup leaves running
    #[arg(long, value_name = "MODE", value_parser = one_of::<Mode>(MODES), help_heading = "Network")]
    agent_network: Option<Mode>,
    /// Add to the allowlist of the agent alone
    #[arg(long, value_name = "HOST", value_delimiter = ',', help_heading = "Network")]
    agent_allow: Vec<String>,
}

impl NetworkFlags {
    pub fn into_changes(self) -> prestage::Result<NetworkChanges> {
        let has_list = |mode: Option<Mode>| mode.is_none_or(|mode| mode == Mode::Allowlist);
        // Where neither phase has a list, the shared entries are a mistake, and are kept so that they are refused.
        let any_has_list = has_list(self.setup_network) || has_list(self.agent_network);
        let change = |mode: Option<Mode>, own: &[String]| {
            let shared = self.allow.iter().filter(|_| has_list(mode) || !any_has_list);
            let allow = shared.chain(own).map(|entry| entry.parse()).collect::<prestage::Result<Vec<Rule>>>()?;
            // A phase's own entries make it an allowlist, whatever the mode of both.
            let mode = mode.or(self.network.map(|both| if own.is_empty() { both } else { Mode::Allowlist }));
            prestage::Result::Ok(AccessChange { mode, allow })
        };
        Ok(NetworkChanges {
            setup: change(self.setup_network, &self.setup_allow)?,
            agent: change(self.agent_network, &self.agent_allow)?,
        })
    }
}
