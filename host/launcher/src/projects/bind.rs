//! Ties repositories to projects.

use std::path::Path;

use prestage_model::{Context, Error, Result, Scope, normalize_remote, remote_without_credentials};
use prestage_store::{Binding, Edit};

use crate::repo::{Repository, folder};
use crate::{Caller, Launcher};

/// A repository as someone in `dir` wrote it, in a form that means the same anywhere: a URL, or a folder's full path.
pub fn locate(dir: &Path, repository: &str) -> String {
    let repository = repository.trim();
    if matches!(Repository::parse(repository), Repository::Url(_)) {
        return repository.into();
    }
    let folder = dir.join(repository);
    folder.canonicalize().unwrap_or(folder).to_string_lossy().into()
}

/// Refuses a folder that is not there, which is most often a URL without its scheme.
pub(crate) fn find_repository(repository: &str) -> Result<Repository> {
    match Repository::parse(repository) {
        Repository::Folder(folder) => {
            let found = folder.canonicalize().or_fail("repo.none", format_args!("find {repository}"));
            found.map(Repository::Folder).map_err(|error| error.hint("give a folder, or a URL with its https://"))
        }
        url => Ok(url),
    }
}

/// A URL as it is; for a checkout, where it fetches from, or else its full path.
pub(crate) async fn origin_of(repository: &str) -> Result<String> {
    Ok(match find_repository(repository)? {
        Repository::Url(url) => url,
        Repository::Folder(dir) | Repository::Around(dir) => {
            folder::origins(&dir).await?.into_iter().next().unwrap_or_else(|| dir.display().to_string())
        }
    })
}

/// The binding that makes every checkout of a repository launch in `project`.
pub(crate) async fn binding_for(launcher: &Launcher, project: &Scope, repository: &str) -> Result<Binding> {
    launcher.check_repository(repository)?;
    if !project.is_project() {
        return Err(Error::new("project.scope", format!("only a project has repositories, and {project} is not one"))
            .hint("write ORG/WORKSPACE/PROJECT"));
    }
    let url = origin_of(repository).await?;
    Ok(Binding { identity: normalize_remote(&url), url: remote_without_credentials(&url), project: project.clone() })
}

/// Binds a repository that no other project has.
pub(crate) async fn bind(edit: &Edit, caller: &Caller, binding: &Binding) -> Result<()> {
    match edit.binding(&binding.identity).await? {
        Some(Binding { project, .. }) if !caller.covers(&project) => {
            Err(Error::new("project.repository", format!("{} already belongs to another project", binding.url))
                .hint("a launch that names its scope needs no binding"))
        }
        Some(Binding { project, url, .. }) if project != binding.project => {
            Err(Error::new("project.repository", format!("{url} already belongs to {project}"))
                .hint(format!("release it with `prestage project rm {project} --repo {url}`")))
        }
        _ => edit.bind(binding).await,
    }
}
