//! A repository's `devcontainer.json` as a profile. Nothing in it runs on the host or gets anything from it.

mod config;
mod scripts;

use std::path::{Path, PathBuf};

use prestage_model::{Context, Error, LaunchId, Result};
use serde::{Deserialize, Serialize};

use crate::access::Needs;
use crate::images::Dockerfile;
use crate::launch::{Exec, Output};
use crate::profiles::ProfileChanges;
use crate::text::{read_text, unix_text};
use crate::{Launcher, Operation};
use config::Config;
use schemars::JsonSchema;

const CODE: &str = "devcontainer";
/// Holds the forwarded ports, with a space between them.
const PORTS: &str = "PRESTAGE_PORTS";
const MAX_PORTS: usize = 64;
const MAX_BYTES: usize = 1 << 20;
const USUAL_PLACES: [&str; 2] = [".devcontainer/devcontainer.json", ".devcontainer.json"];

/// Turns a `devcontainer.json` into a profile's settings, and pulls or builds its image. It stores no profile.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ImportDevcontainer {
    /// The file, or the folder that it describes.
    pub path: PathBuf,
    /// Whether to get its image. Without, the settings name none.
    pub with_image: bool,
}

/// What [`ImportDevcontainer`] made.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Devcontainer {
    /// The scripts and the image, for [`AddProfile`](crate::profiles::AddProfile).
    pub settings: ProfileChanges,
    /// Each thing that the file asks for and does not get, with the reason.
    pub left_out: Vec<String>,
}

impl Operation for ImportDevcontainer {
    type Output = Devcontainer;

    fn needs(&mut self) -> Needs<'_> {
        Needs::operator("import a devcontainer.json, whose image is pulled or built on the host")
    }

    async fn run(self, launcher: &Launcher) -> Result<Devcontainer> {
        let file = find(&self.path)?;
        let config = Config::parse(&unix_text(&read_text(&file, CODE, MAX_BYTES)?))
            .map_err(|problem| Error::new(CODE, format!("{}: {problem}", file.display())).hint("mend the file"))?;
        let beside = file.parent().unwrap_or(&file);
        let workspace = beside.ancestors().take(2).find(|dir| dir.ends_with(".devcontainer")).and_then(Path::parent);
        let workspace = workspace.unwrap_or(beside);
        let top = workspace.ancestors().find(|dir| dir.join(".git").exists()).unwrap_or(workspace);
        let from_top = |path: &Path| Path::new(".").join(path.strip_prefix(top).unwrap_or(path));

        let mut left_out = config.left_out();
        let (script, start) = scripts::write(&config, &from_top(workspace), &mut left_out);
        let image = match (config.dockerfile(), &config.image) {
            _ if !self.with_image => None,
            (Some((name, context)), _) => {
                let options = scripts::build_options(&config.build, &mut left_out);
                let (file, context) = (from_top(beside).join(name), from_top(beside).join(context));
                Some(launcher.build_dockerfile(Dockerfile { repository: top.into(), file, context, options }).await?)
            }
            (None, Some(reference)) => Some(launcher.image_or_pull(reference).await?),
            (None, None) => None,
        };
        let image = image.map(|image| image.name);
        Ok(Devcontainer {
            settings: ProfileChanges { script: Some(script), start, image, ..Default::default() },
            left_out,
        })
    }
}

/// The ports that a launch's setup handed over in `PRESTAGE_PORTS`, as an imported `forwardPorts` does.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ForwardedPorts {
    /// The launch.
    pub id: LaunchId,
}

impl Operation for ForwardedPorts {
    type Output = Vec<u16>;

    fn needs(&mut self) -> Needs<'_> {
        Needs::launch(&self.id)
    }

    async fn run(self, launcher: &Launcher) -> Result<Vec<u16>> {
        let argv = vec!["bash".into(), "-c".into(), format!("echo \"${PORTS}\"")];
        let (mut process, mut printed) = (launcher.exec(&self.id, Exec { argv, ..Exec::default() }).await?, Vec::new());
        while let Output::Bytes(_, bytes) = process.next().await? {
            printed.extend(bytes.iter().take(MAX_BYTES - printed.len()));
        }
        let printed = String::from_utf8_lossy(&printed);
        let ports: Vec<u16> = printed.split_whitespace().filter_map(|port| port.parse().ok()).collect();
        if (1..=MAX_PORTS).contains(&ports.len()) {
            return Ok(ports);
        }
        let count = if ports.is_empty() { "no".into() } else { format!("more than {MAX_PORTS}") };
        Err(Error::new("port.unnamed", format!("the setup of launch {} listed {count} ports in {PORTS}", self.id))
            .hint(format!("name the port: `prestage port {} 3000`", self.id)))
    }
}

fn find(path: &Path) -> Result<PathBuf> {
    let path = path.canonicalize().or_fail(CODE, format_args!("read {}", path.display()))?;
    if !path.is_dir() {
        return Ok(path);
    }
    let usual = USUAL_PLACES.iter().map(|place| path.join(place)).find(|file| file.is_file());
    let named = std::fs::read_dir(path.join(".devcontainer")).into_iter().flatten().flatten();
    let mut named: Vec<_> =
        named.map(|dir| dir.path().join("devcontainer.json")).filter(|file| file.is_file()).collect();
    named.sort();
    match (usual.as_ref(), &named[..]) {
        // The repository is not to have us read a file of the host's.
        (Some(file), _) | (None, [file]) if !file.canonicalize().is_ok_and(|real| real.starts_with(&path)) => {
            Err(Error::new(CODE, format!("{} is a link that leads out of {}", file.display(), path.display()))
                .hint("name the file that it leads to, if that is what you want"))
        }
        (Some(file), _) | (None, [file]) => Ok(file.clone()),
        (None, []) => Err(Error::new(CODE, format!("{} has no {}", path.display(), USUAL_PLACES.join(" or ")))
            .hint("name the file: --from-devcontainer FILE")),
        (None, several) => {
            let files: Vec<_> = several.iter().map(|file| file.display().to_string()).collect();
            Err(Error::new(CODE, format!("{} has several configurations", path.display()))
                .hint(format!("name one of {}", files.join(", "))))
        }
    }
}
