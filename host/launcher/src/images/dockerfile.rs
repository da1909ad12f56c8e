//! A repository's Dockerfile is its code, so it is built by the Docker inside a sandbox, never by the host's.

use std::path::PathBuf;

use prestage_model::{Context, Error, LaunchId, Result};

use super::{Image, building};
use crate::Launcher;
use crate::launch::{Extras, NewLaunch, Remove, Repository, Role};
use crate::util::quote;

const TAG: &str = "prestage-build";
const MAX_ENV_BYTES: u64 = 8 << 20;
const MAX_ROOT_BYTES: u64 = 64 << 30;

/// What to build.
pub(crate) struct Dockerfile {
    pub repository: PathBuf,
    /// From the top of the repository, as is the context.
    pub file: PathBuf,
    pub context: PathBuf,
    /// Bash words for `docker build`.
    pub options: Vec<String>,
}

impl Launcher {
    /// The image of this name, which is pulled if there is none.
    pub(crate) async fn image_or_pull(&self, reference: &str) -> Result<Image> {
        match self.image(Some(reference), self.progress()).await {
            Err(error) if error.code == "image.unknown" => {
                self.run(super::PullImage { reference: reference.into(), name: None }).await
            }
            found => found,
        }
    }

    /// The image is named by its content, so it never takes another's name.
    pub(crate) async fn build_dockerfile(&self, build: Dockerfile) -> Result<Image> {
        let [file, context] = [&build.file, &build.context].map(|path| quote(&path.to_string_lossy()));
        let options = build.options.join(" ");
        let script =
            format!("set -e\nprestage-docker start\ndocker build --tag {TAG} --file {file} {options} {context}\n");
        let launcher = self.in_the_background("Building the Dockerfile".into(), &script);
        let new = NewLaunch { repository: Some(Repository::Folder(build.repository)), ..building(script) };
        let launch = launcher.launch(new, Extras::default()).await?;
        if let Some(error) = launch.error {
            return Err(Error { message: format!("could not build {}: {error}", build.file.display()), ..error });
        }
        let image = self.take_out(&launch.id, format!("built from {}", build.file.display())).await;
        launcher.run(Remove { id: launch.id, force: true }).await.and(image)
    }

    async fn take_out(&self, id: &LaunchId, source: String) -> Result<Image> {
        let env = self
            .output_of(id, &format!("docker inspect --format '{{{{json .Config.Env}}}}' {TAG}"), MAX_ENV_BYTES)
            .await?;
        let env: Option<Vec<String>> =
            serde_json::from_reader(env).or_fail("image.build", "read the image's variables")?;
        let root =
            self.output_of(id, &format!("docker export \"$(docker create {TAG} none)\""), MAX_ROOT_BYTES).await?;
        let importer = self.importer()?;
        let mut stack = importer.import(root.path()).await?;
        let pairs = env.iter().flatten().filter_map(|line| line.split_once('='));
        stack.env = pairs.map(|(name, value)| (name.into(), value.into())).collect();
        let name = format!("devcontainer:{:.12}", stack.digest().trim_start_matches("sha256:"));
        self.name_image(&importer, &name, stack, source).await
    }

    async fn output_of(&self, id: &LaunchId, bash: &str, most: u64) -> Result<tempfile::NamedTempFile> {
        let doing = "get the image out of its sandbox";
        let file = tempfile::NamedTempFile::new_in(self.scratch_dir()?).or_fail("image.build", doing)?;
        let mut to = tokio::fs::File::create(&file).await.or_fail("image.build", doing)?;
        // One byte more than the limit tells a stream that is too long from one that just fits.
        let bounded = format!("set -o pipefail; {bash} | head -c {}", most + 1);
        let copied = self.copy_output(id, &["bash", "-c", &bounded], Role::Command, &mut to).await;
        if file.as_file().metadata().is_ok_and(|written| written.len() > most) {
            return Err(Error::new("image.build", format!("could not {doing}: it is larger than {} MiB", most >> 20)));
        }
        copied.or_fail("image.build", doing).map(|()| file)
    }
}
