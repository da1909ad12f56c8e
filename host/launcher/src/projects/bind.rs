//! Ties repositories to projects.

use std::path::Path;

use prestage_model::{Context, Error, Result, Scope, normalize_remote, remote_without_credentials};
use prestage_store::{Binding, Edit};

/// A repository as someone in `dir` wrote it, in a form that means the same anywhere: a URL, or a folder's full path.
pub fn locate(dir: &Path, repository: &str) -> String {
    let repository = repository.trim();
    if is_url(repository) {
        return repository.into();
    }
    let folder = dir.join(repository);
    folder.canonicalize().unwrap_or(folder).to_string_lossy().into()
}

/// Git's rule: a colon ahead of any slash.
fn is_url(repository: &str) -> bool {
    repository.split('/').next().is_some_and(|start| start.contains(':'))
}

/// The binding that makes every checkout of a repository launch in `project`.
pub(crate) async fn binding_for(project: &Scope, repository: &str) -> Result<Binding> {
    if !project.is_project() {
        return Err(Error::new("project.scope", format!("only a project has repositories, and {project} is not one"))
            .hint("write ORG/WORKSPACE/PROJECT"));
    }
    let url = if is_url(repository) {
        repository.to_owned()
    } else {
        let folder =
            Path::new(repository).canonicalize().or_fail("project.repository", format_args!("find {repository}"));
        let folder =
            folder.map_err(|error| error.hint("give a folder, or a URL such as https://example.com/acme/shop"))?;
        remotes(&folder).await?.swap_remove(0)
    };
    Ok(Binding { identity: normalize_remote(&url), url: remote_without_credentials(&url), project: project.clone() })
}

/// Binds a repository that no other project has.
pub(crate) async fn bind(edit: &Edit, binding: &Binding) -> Result<()> {
    match edit.binding(&binding.identity).await? {
        Some(Binding { project, url, .. }) if project != binding.project => {
            Err(Error::new("project.repository", format!("{url} already belongs to {project}"))
                .hint(format!("release it with `prestage project rm {project} --repo {url}`")))
        }
        _ => edit.bind(binding).await,
    }
}

/// A folder's remotes, `origin` first, or else its full path.
pub(super) async fn remotes(folder: &Path) -> Result<Vec<String>> {
    let git = |args: &[&str]| tokio::process::Command::new("git").arg("-C").arg(folder).args(args).output();
    let listed = git(&["config", "--local", "--get-regexp", r"^remote\..*\.url$"]).await.or_fail("repo", "run git")?;
    let listed = String::from_utf8_lossy(&listed.stdout);
    let mut remotes: Vec<_> = listed.lines().filter_map(|line| line.split_once(' ')).collect();
    remotes.sort_by_key(|(key, _)| *key != "remote.origin.url");
    if remotes.is_empty() {
        let top = git(&["rev-parse", "--show-toplevel"]).await.or_fail("repo", "run git")?;
        let top = top.status.success().then(|| String::from_utf8_lossy(top.stdout.trim_ascii_end()));
        return Ok(vec![top.unwrap_or(folder.to_string_lossy()).into()]);
    }
    Ok(remotes.into_iter().map(|(_, url)| url.into()).collect())
}
