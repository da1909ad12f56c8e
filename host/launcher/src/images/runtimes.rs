//! Finds or installs the version of a tool that best meets a range.
//!
//! A version that an image lacks becomes the image `NAME+TOOL@VERSION`, whose one extra layer sandboxes then share.

use std::fs::{self, File};
use std::io::Read;
use std::time::Duration;

use nodejs_semver::{Range, Version};
use prestage_image::Tree;
use prestage_model::{Context, Result};
use prestage_sandbox::LayerId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Image;
use super::build::RUNTIME_TOOL;
use crate::Launcher;

pub(super) const ROOT: &str = "/opt/runtimes";
/// How long the list of versions that can be installed is believed.
const LIST_LIFE: Duration = Duration::from_secs(24 * 3600);
const MAX_LIST_BYTES: u64 = 1 << 20;

/// One version of a language's tools in an image.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Runtime {
    /// Such as `node`.
    pub tool: String,
    /// In full, such as `24.1.0`.
    pub version: String,
    /// Whether it is the one that runs where nothing is pinned.
    pub default: bool,
}

/// The runtimes that `prestage-runtime` has put in an image.
pub(super) fn inventory(tree: &Tree) -> Vec<Runtime> {
    let mut found = Vec::new();
    let is_plain = |name: &String| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'.');
    for tool in tree.list(ROOT).into_iter().filter(|tool| is_plain(tool) && tree.file(RUNTIME_TOOL).is_some()) {
        for version in tree.list(format!("{ROOT}/{tool}")).into_iter().filter(is_plain) {
            let default = tree.file(format!("{ROOT}/{tool}/{version}/default")).is_some();
            found.push(Runtime { tool: tool.clone(), version, default });
        }
    }
    found
}

/// A runtime that is on this machine, with the layer to add if the image itself lacks it.
#[derive(Clone)]
pub(super) struct Installed {
    pub runtime: Runtime,
    pub layer: Option<LayerId>,
}

impl Launcher {
    /// The runtime to use and, if it is not in `range`, why not.
    pub(super) async fn pick(&self, image: &Image, tool: &str, range: &Range) -> Result<(Installed, Option<String>)> {
        let mut installed: Vec<_> = (image.runtimes.iter().filter(|runtime| runtime.tool == tool))
            .map(|runtime| Installed { runtime: runtime.clone(), layer: None })
            .collect();
        if let Some(found) = best(&installed, range) {
            return Ok((found, None));
        }
        installed.extend(self.shared(image, tool).await?);
        if let Some(found) = best(&installed, range) {
            return Ok((found, None));
        }

        let (mut offered, mut shortfall) = match self.on_offer(image, tool).await {
            Ok(offered) => (offered, "which conda-forge lacks".to_owned()),
            Err(error) => (Vec::new(), not_installed(&error)),
        };
        for wanted in ever_wider(range) {
            let mut found = best(&installed, &wanted);
            if let Some(version) = wanted.max_satisfying(&offered).filter(|_| found.is_none()) {
                match self.install(image, tool, &version.to_string()).await {
                    Ok(new) => found = Some(new),
                    Err(error) => (offered, shortfall) = (Vec::new(), not_installed(&error)),
                }
            }
            if let Some(found) = found {
                return Ok((found, Some(shortfall).filter(|_| wanted != *range)));
            }
        }
        Ok((best(&installed, &Range::any()).unwrap_or_else(|| installed.swap_remove(0)), Some(shortfall)))
    }

    /// The versions of `tool` that earlier launches added to this very image.
    async fn shared(&self, image: &Image, tool: &str) -> Result<Vec<Installed>> {
        let prefix = format!("{}+{tool}@", image.name);
        let images = self.store().await?.images::<Image>().await?;
        let added = images.iter().filter_map(|other| {
            let (version, (layer, below)) = (other.name.strip_prefix(&prefix)?, other.layers.split_last()?);
            (below == image.layers).then(|| added(tool, version, layer))
        });
        Ok(added.collect())
    }

    async fn install(&self, image: &Image, tool: &str, version: &str) -> Result<Installed> {
        let name = format!("{}+{tool}@{version}", image.name);
        let _turn = self.take_turn(&name).await?;
        if let Some(found) = self.shared(image, tool).await?.into_iter().find(|it| it.runtime.version == version) {
            return Ok(found);
        }
        let (importer, script) = (self.importer()?, format!("prestage-runtime install {tool} {version}"));
        let quietly = self.in_the_background(format!("Installing {tool} {version}, once for all sandboxes"), &script);
        let stack = quietly.run_on(&importer, &image.name, image.stack(), &script).await?;
        let layer = stack.layers[image.layers.len()].clone();
        self.name_image(&importer, &name, stack, "added from conda-forge for a repository's pin".into()).await?;
        Ok(added(tool, version, &layer))
    }

    /// The versions of `tool` that can be installed.
    async fn on_offer(&self, image: &Image, tool: &str) -> Result<Vec<Version>> {
        let name = format!("{tool} versions");
        let (kept, _turn) = (self.home().dir("images")?.join(format!("{tool}.versions")), self.take_turn(&name).await?);
        let age = kept.metadata().and_then(|file| file.modified()).ok().and_then(|time| time.elapsed().ok());
        if age.is_none_or(|age| age > LIST_LIFE) {
            let (importer, script) = (self.importer()?, format!("prestage-runtime versions {tool} > ~/versions"));
            let quietly = self.in_the_background(format!("Asking conda-forge for its {name}"), &script);
            let stack = quietly.run_on(&importer, &image.name, image.stack(), &script).await?;
            let listed = importer.tree(&stack).file(format!("{}/versions", prestage_wire::inside::HOME));
            let keep = || {
                let mut list = Vec::new();
                File::open(listed.unwrap_or_default())?.take(MAX_LIST_BYTES).read_to_end(&mut list)?;
                fs::write(&kept, list)
            };
            keep().or_fail("image.runtime", format_args!("keep the {name}"))?;
        }
        let list = fs::read_to_string(&kept).or_fail("image.runtime", format_args!("read the {name}"))?;
        Ok(list.lines().filter_map(|line| Version::parse(line).ok()).collect())
    }
}

fn added(tool: &str, version: &str, layer: &LayerId) -> Installed {
    let runtime = Runtime { tool: tool.into(), version: version.into(), default: false };
    Installed { runtime, layer: Some(layer.clone()) }
}

fn not_installed(error: &prestage_model::Error) -> String {
    format!("which could not be installed ({})", error.hint.as_ref().unwrap_or(&error.message))
}

/// The default if it is in range, or else the newest that is.
fn best(installed: &[Installed], range: &Range) -> Option<Installed> {
    let rank = |it: &Installed| Some((it.runtime.default, Version::parse(&it.runtime.version).ok()?));
    let fitting = installed.iter().filter(|it| rank(it).is_some_and(|(_, version)| range.satisfies(&version)));
    fitting.max_by_key(|it| rank(it)).cloned()
}

/// The range itself, then the minor and the major series in which it begins.
fn ever_wider(range: &Range) -> Vec<Range> {
    let series = range.min_version().map(|it| [format!("{}.{}", it.major(), it.minor()), it.major().to_string()]);
    std::iter::once(range.clone()).chain(series.iter().flatten().flat_map(Range::parse)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_wins_where_it_fits_and_else_the_newest_by_npms_grammar() {
        let installed = ["22.9.0", "22.10.0", "24.1.0", "26.0.0"].map(|version| Installed {
            runtime: Runtime { tool: "node".into(), version: version.into(), default: version == "24.1.0" },
            layer: None,
        });
        let pick = |range| best(&installed, &Range::parse(range).unwrap()).map(|it| it.runtime.version);
        for (range, version) in [("^18.20 || >=22.14", "24.1.0"), ("*", "24.1.0"), ("22", "22.10.0"), (">24", "26.0.0")]
        {
            assert_eq!(pick(range).unwrap(), version, "{range}");
        }
        assert_eq!(pick("22.9.1"), None);
    }
}
