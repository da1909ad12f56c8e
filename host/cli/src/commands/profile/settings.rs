use std::path::PathBuf;
use std::time::Duration;

use prestage::model::FailurePolicy;
use prestage::profiles::{ProfileChanges, example, read_script};

use crate::commands::flags::{LimitFlags, one_of};
use crate::network_flags::NetworkFlags;

/// The flags that `add` and `edit` share.
#[derive(clap::Args)]
pub struct SettingFlags {
    /// The bash script, or - for stdin
    #[arg(long, value_name = "FILE", group = "source")]
    script: Option<PathBuf>,
    /// Take the script from `prestage profile examples`
    #[arg(long, value_name = "NAME", group = "source")]
    example: Option<String>,
    /// Give the script a stored secret, in the variable of that name or in VARIABLE; with @HOST, a placeholder that
    /// works only in HTTPS requests to those hosts
    // Parsed later, because a usage error would repeat a value that was typed here by mistake.
    #[arg(long, value_name = "NAME[:VARIABLE][@HOST,...]")]
    secret: Vec<String>,
    /// How long the script may run, up to 60m [a new profile's default: 5m]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    timeout: Option<Duration>,
    /// Whether the agent starts after a failed script [a new profile's default: continue]
    #[arg(long, value_name = "POLICY", value_parser = one_of::<FailurePolicy>(&["continue", "fail"]))]
    on_failure: Option<FailurePolicy>,
    /// Let the script leave a secret in files that match
    #[arg(long, value_name = "GLOB")]
    allow_path: Vec<String>,
    /// A bash script that starts services on every launch, warm or cold, and when a sandbox is resumed
    #[arg(long, value_name = "FILE")]
    start: Option<PathBuf>,
    /// Keep what a successful setup made, and start later launches from there
    #[arg(long)]
    snapshot: bool,
    /// Make the snapshot again only when files that match change [default: any file]
    #[arg(long, value_name = "GLOB")]
    watch: Vec<String>,
    /// Run in this image, unless a launch names another
    #[arg(long, value_name = "NAME")]
    image: Option<String>,
    #[command(flatten)]
    limits: LimitFlags,
    #[command(flatten)]
    network: NetworkFlags,
}

impl SettingFlags {
    pub fn into_changes(self) -> prestage::Result<ProfileChanges> {
        let script = match (self.script, self.example) {
            (Some(file), _) if file.as_os_str() == "-" => Some(read_script("/dev/stdin".as_ref())?),
            (Some(file), _) => Some(read_script(&file)?),
            (None, Some(name)) => Some(example(&name)?.script.into()),
            (None, None) => None,
        };
        Ok(ProfileChanges {
            unset: Vec::new(),
            script,
            secrets: self.secret.iter().map(|reference| reference.parse()).collect::<Result<_, _>>()?,
            timeout: self.timeout,
            on_failure: self.on_failure,
            allow_paths: self.allow_path,
            start: self.start.as_deref().map(read_script).transpose()?,
            snapshot: self.snapshot,
            watch: self.watch,
            image: self.image,
            network: self.network.into_changes()?,
            limits: self.limits.into(),
        })
    }
}
