use std::io::IsTerminal;
use std::path::PathBuf;

use prestage::Launcher;
use prestage::images::{Image, ImportImage, ListImages, PullImage, RemoveImage};

use crate::output;
use crate::progress::ProgressView;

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
        let view = ProgressView::default();
        let launcher = launcher.with_progress(view.progress());
        match self.action {
            Action::Import { name, file, json } => {
                let piped = file.as_os_str() == "-";
                anyhow::ensure!(!piped || !std::io::stdin().is_terminal(), "pipe a tar into this, or name a file");
                let file = if piped { "/dev/stdin".into() } else { std::path::absolute(file)? };
                announce(&launcher.run(ImportImage { name, file }).await?, json)?;
            }
            Action::Pull { reference, name, json } => {
                announce(&launcher.run(PullImage { reference, name }).await?, json)?;
            }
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
