//! The `base` image: Debian 12, with an apt that needs no one at the keyboard.

use prestage_image::{Importer, Stack};
use prestage_model::{Error, Result, Settings};

const DEBIAN: &str = "debian:12";
const APT: &[(&str, u32, &str)] = &[
    ("usr/local/bin/apt", 0o755, include_str!("apt.sh")),
    ("usr/local/bin/apt-get", 0o755, include_str!("apt.sh")),
    ("etc/apt/apt.conf.d/90prestage", 0o644, "APT::Get::Assume-Yes \"true\";\nAcquire::Languages \"none\";\n"),
    // Installing a package does not start its service, as in Docker's own Debian.
    ("usr/sbin/policy-rc.d", 0o755, "#!/bin/sh\nexit 101\n"),
];

/// Pulls Debian 12, or makes it where no registry answers. Also says which it was.
pub(super) async fn obtain(importer: &Importer, settings: &Settings) -> Result<(Stack, String)> {
    let chosen = settings.get("PRESTAGE_BASE_IMAGE");
    let reference = chosen.as_deref().unwrap_or(DEBIAN);
    let (stack, source) = match importer.pull(reference).await {
        Ok(stack) => (stack, format!("pulled {reference}")),
        // A registry that was chosen, and that answers, is not passed over.
        Err(refusal) if chosen.is_some() && refusal.code != "registry.unreachable" => {
            return Err(Error { message: format!("PRESTAGE_BASE_IMAGE: {refusal}"), ..refusal });
        }
        Err(refusal) => {
            let made = importer.bootstrap(settings.get("PRESTAGE_DEBIAN_MIRROR").as_deref()).await;
            let stack = made.map_err(|error| Error { message: format!("{refusal}; and {error}"), ..error })?;
            (stack, format!("bootstrapped Debian 12 ({refusal})"))
        }
    };
    Ok((with_unattended_apt(importer, stack).await?, source))
}

pub(super) async fn with_unattended_apt(importer: &Importer, mut stack: Stack) -> Result<Stack> {
    let tree = importer.tree(&stack);
    if tree.file("/usr/bin/apt-get").is_some() && tree.file("/usr/local/bin/apt-get").is_none() {
        stack.layers.push(importer.files(APT).await?);
    }
    Ok(stack)
}
