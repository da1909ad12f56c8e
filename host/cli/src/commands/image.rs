use std::io::IsTerminal;
use std::path::PathBuf;

use prestage::Launcher;
use prestage::images::{BuildImage, Image, ImportImage, ListImages, PullImage, RemoveImage, STANDARD_RECIPE};
use prestage::profiles::read_script;

use crate::{live, output};

/// Keep the root file systems that sandboxes start from
#[derive(clap::Args)]
#[command(after_help = "Example:\n  prestage image pull node:24 && prestage run --image node:24")]
pub struct Images {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make an image from a tar of a root file system
    #[command(after_help = "Examples:\n  prestage image import legacy rootfs.tar.zst\n  \
                            docker export my-container | prestage image import mine -")]
    Import {
        /// What to call the image
        name: String,
        /// A tar, plain or compressed with gzip, xz or zstd; `-` reads standard input
        file: PathBuf,
        /// Print the image as JSON
        #[arg(long)]
        json: bool,
    },
    /// Fetch an image from an OCI registry, with Docker's credentials
    #[command(after_help = "Example:\n  prestage image pull registry.example.com/team/dev:3 --name dev")]
    Pull {
        /// [HOST/]NAME[:TAG][@DIGEST]
        reference: String,
        /// What to call the image [default: its reference]
        #[arg(long)]
        name: Option<String>,
        /// Print the image as JSON
        #[arg(long)]
        json: bool,
    },
    /// Build the standard image, or one from your own setup script
    #[command(after_help = "Examples:\n  prestage image build\n  prestage image build --base ubuntu:22.04\n  \
                            prestage image build team --base standard --script team.sh")]
    Build {
        /// What to call the image; `base` fetches Debian 12 afresh
        #[arg(default_value = "standard")]
        name: String,
        /// The image to build on: a name from `image list`, or else a reference to pull [default: base]
        #[arg(long)]
        base: Option<String>,
        /// A setup script to run in place of the standard recipe
        #[arg(long, value_name = "FILE")]
        script: Option<PathBuf>,
        /// Print the image as JSON
        #[arg(long)]
        json: bool,
    },
    /// Print the standard image's recipe
    #[command(after_help = "Example:\n  prestage image recipe > team.sh")]
    Recipe,
    /// List the images
    #[command(alias = "ls", after_help = "Example:\n  prestage image list --json")]
    List {
        /// Print the list as JSON
        #[arg(long)]
        json: bool,
    },
    /// Remove an image's name; `prestage gc` frees its files once no sandbox uses them
    #[command(after_help = "Example:\n  prestage image rm legacy")]
    Rm {
        /// The image
        name: String,
    },
}

impl Images {
    pub async fn run(self, launcher: &Launcher) -> anyhow::Result<()> {
        match self.action {
            Action::Import { name, file, json } => {
                let piped = file.as_os_str() == "-";
                if piped && std::io::stdin().is_terminal() {
                    output::wrong_usage("standard input is a terminal: pipe a tar into this, or name a file");
                }
                let file = if piped { "/dev/stdin".into() } else { std::path::absolute(file)? };
                announce(&live::shown(launcher, ImportImage { name, file }).await?, json)?;
            }
            Action::Pull { reference, name, json } => {
                announce(&live::shown(launcher, PullImage { reference, name }).await?, json)?;
            }
            Action::Build { name, base, script, json } => {
                let script = script.as_deref().map(read_script).transpose()?;
                announce(&live::shown(launcher, BuildImage { name, base, script }).await?, json)?;
            }
            Action::Recipe => output::line(STANDARD_RECIPE.trim_end())?,
            Action::List { json: true } => output::json(&launcher.run(ListImages {}).await?)?,
            Action::List { json: false } => {
                let rows = launcher.run(ListImages {}).await?.into_iter().map(|image| {
                    let created =
                        image.created.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%F %R").to_string();
                    let digest = image.digest.trim_start_matches("sha256:").chars().take(12).collect();
                    [image.name, digest, created, image.source]
                });
                output::table(["NAME", "DIGEST", "CREATED", "SOURCE"], rows)?;
            }
            Action::Rm { name } => launcher.run(RemoveImage { name }).await?,
        }
        Ok(())
    }
}

fn announce(image: &Image, json: bool) -> std::io::Result<()> {
    if json {
        return output::json(image);
    }
    output::note(format!("Image `{0}` is ready: prestage run --image {0}", image.name));
    Ok(())
}
