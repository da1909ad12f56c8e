//! Whose rights git reaches a remote with: the host's own, or only what one project has been given.

use percent_encoding::percent_decode_str;
use prestage_model::{Error, LaunchId, Result, Scope, normalize_remote, remote_without_credentials};
use serde::{Deserialize, Serialize};
use url::Url;

use super::{Git, Repository, Source};
use crate::Launcher;
use crate::launch::unknown_launch;
use crate::projects::GitCredential;

/// Consent to tokens naming a git server on the host itself.
const LOCAL_GIT: &str = "PRESTAGE_LOCAL_GIT";
const DEFAULT_USER: &str = "x-access-token";
/// It answers from git's environment, so that the value is on no command line and in no file.
const HELPER: &str = r#"!f() { test "$1" = get && printf 'username=%s\npassword=%s\n' "$PRESTAGE_GIT_USER" "$PRESTAGE_GIT_PASSWORD"; }; f"#;

/// A credential, and the one repository that may be sent it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Login {
    pub url: String,
    credential: GitCredential,
}

impl Login {
    pub fn new(url: &str, credential: GitCredential) -> Result<Self> {
        credential.check()?;
        Ok(Self { url: remote_without_credentials(web_url(url)?.as_str()), credential })
    }

    /// What was meant for HTTPS never goes out in the clear.
    fn is_for(&self, url: &str) -> bool {
        let is_same = web_url(url).is_ok_and(|url| normalize_remote(url.as_str()) == normalize_remote(&self.url));
        is_same && (!url.starts_with("http:") || self.url.starts_with("http:"))
    }
}

/// The default is the operator's, with no credential of a project's.
#[derive(Default)]
pub(crate) struct Reach {
    /// For a token: the project whose caches alone it uses.
    pub owner: Option<Scope>,
    /// The credential that came with the request.
    pub given: Option<Login>,
    stored: Vec<Login>,
    /// A `file:` URL that the operator gave the project.
    on_host: Option<String>,
    /// Whether the host's own addresses and link-local ones are closed, as they are to a sandbox.
    is_guarded: bool,
}

impl Launcher {
    /// Refuses a token any place on the host but one that the operator gave the project.
    pub(crate) async fn reach(
        &self,
        repository: &Repository,
        scope: Option<&Scope>,
        credential: Option<GitCredential>,
    ) -> Result<Reach> {
        let is_operator = self.caller().is_operator();
        let named = match repository {
            Repository::Url(url) => url.clone(),
            _ if is_operator => return Ok(Reach::default()),
            Repository::Around(dir) | Repository::Folder(dir) => dir.display().to_string(),
        };
        let project = self.project_for(scope, &[normalize_remote(&named)]).await?;
        let mut reach = self.reach_of(&project, !is_operator).await?;
        if matches!(repository, Repository::Url(_)) && is_on_a_network(&named) {
            // The operator's git takes a URL's own credentials as they are.
            let credential = credential.or_else(|| written_in(&named).filter(|_| !is_operator));
            reach.given = credential.map(|credential| Login::new(&named, credential)).transpose()?;
        } else if !is_operator {
            let catalog = self.store().await?.catalog().await;
            let is_bound = catalog.bindings(Some(&project)).await?.iter().any(|binding| binding.url == named);
            let automations = catalog.automations_at(&project).await?;
            if !is_bound && automations.iter().all(|it| it.repository.as_ref() != Some(&named)) {
                return Err(not_on_a_network());
            }
            reach.on_host = Some(named);
        }
        Ok(reach)
    }

    /// What a token launched is fetched and pushed with its project's rights, whoever asks, since it chose where that goes.
    pub(crate) async fn reach_of_launch(&self, id: &LaunchId, source: &Source) -> Result<Reach> {
        let launch = self.store().await?.launch(id).await?.ok_or_else(|| unknown_launch(id.as_str()))?;
        let mut reach = self.reach_of(&launch.scope, source.owner.is_some() || !self.caller().is_operator()).await?;
        reach.given.clone_from(&source.login);
        Ok(reach)
    }

    async fn reach_of(&self, project: &Scope, is_confined: bool) -> Result<Reach> {
        let stored = self.store().await?.catalog().await.git_logins(project).await?;
        let is_guarded = is_confined && !self.settings().consent(LOCAL_GIT)?;
        Ok(Reach { owner: is_confined.then(|| project.clone()), stored, is_guarded, ..Reach::default() })
    }

    /// For a repository that is to be stored: a token may give only a URL on a network.
    pub(crate) fn check_repository(&self, repository: &str) -> Result<()> {
        if self.caller().is_operator() || is_on_a_network(repository) { Ok(()) } else { Err(not_on_a_network()) }
    }
}

impl Reach {
    fn login(&self, url: &str) -> Option<&Login> {
        self.given.iter().chain(&self.stored).find(|login| login.is_for(url))
    }

    /// Whether this remote is reached with the host's own settings and credentials.
    pub fn is_hosts_own(&self, url: &str) -> bool {
        self.owner.is_none() && self.login(url).is_none()
    }

    /// A git that has just the rights for this remote, and the URL to give it.
    pub async fn contact(&self, git: Git, url: &str) -> Result<(Git, String)> {
        if self.is_hosts_own(url) {
            return Ok((git, url.into()));
        }
        if self.on_host.as_deref() == Some(url) {
            return Ok((git.isolated().env("GIT_ALLOW_PROTOCOL", "file"), url.into()));
        }
        let login = self.login(url);
        let (url, git) = (web_url(url)?, git.isolated().env("GIT_ALLOW_PROTOCOL", "https:http:git"));
        let shown = remote_without_credentials(url.as_str());
        let (mut git, mut settings) = (git, Vec::new());
        if self.is_guarded {
            settings.extend(checked_addresses(&url).await?.map(|pin| ("http.curloptResolve".into(), pin)));
        }
        if let Some(GitCredential { username, password }) = login.map(|login| &login.credential) {
            git = git.env("PRESTAGE_GIT_USER", username.as_deref().unwrap_or(DEFAULT_USER));
            git = git.env("PRESTAGE_GIT_PASSWORD", password);
            settings.push((format!("credential.{}.helper", url.origin().ascii_serialization()), HELPER.into()));
        }
        if self.is_guarded || login.is_some() {
            settings.push(("http.followRedirects".into(), "false".into()));
        }
        Ok((git.with_settings(&settings), shown))
    }

    /// What to do about a remote that said no.
    pub fn advice(&self, url: &str) -> Option<String> {
        let scope = self.owner.as_ref().map(|project| format!(" --scope {project}")).unwrap_or_default();
        let command = format!("prestage project credential set --repo {}{scope}", remote_without_credentials(url));
        match (self.login(url).is_some(), &self.owner) {
            (true, _) => {
                Some(format!("the project's git credential was used, and follows no redirect; `{command}` replaces it"))
            }
            (false, Some(_)) => Some(format!(
                "the host's git credentials are never lent, and no redirect is followed; `{command}` stores the project's own"
            )),
            (false, None) => None,
        }
    }

    /// Masks the credentials in what a remote said.
    pub fn mask(&self, said: &str) -> String {
        let logins = self.given.iter().chain(&self.stored);
        prestage_mask::Secrets::new(logins.map(|login| ("credential", &login.credential.password))).mask_str(said)
    }
}

/// The remote's addresses in the form that makes git use no others. A name that only a proxy knows has none.
async fn checked_addresses(url: &Url) -> Result<Option<String>> {
    let (host, port) = (url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or(9418));
    let found = tokio::net::lookup_host(format!("{host}:{port}")).await.into_iter().flatten();
    let mut addresses = Vec::new();
    for ip in found.map(|address| address.ip()) {
        if let Some(why) = prestage_network::off_limits(ip) {
            return Err(Error::new("access.host", format!("a token may not have the server call {host}: {why}"))
                .hint(format!("give the repository's public URL, or have the operator set {LOCAL_GIT}=1")));
        }
        addresses.push(if ip.is_ipv6() { format!("[{ip}]") } else { ip.to_string() });
    }
    Ok((url.domain().is_some() && !addresses.is_empty()).then(|| format!("{host}:{port}:{}", addresses.join(","))))
}

fn not_on_a_network() -> Error {
    Error::new("access.host", "only the server's operator may name a repository that is not a git URL on a network")
        .hint("give a URL such as https://example.com/acme/shop.git; the `prestage` command also uploads a checkout")
}

/// By its spelling alone: HTTP, git's own protocol or SSH, and no path or helper program.
pub(crate) fn is_on_a_network(url: &str) -> bool {
    web_url(url).is_ok()
}

/// Where a remote is without the host's SSH keys: an SSH address stands for the same path over HTTPS.
fn web_url(text: &str) -> Result<Url> {
    // With any of these, git and we could disagree on which host is meant.
    let is_plain = !text.contains(|c: char| c.is_whitespace() || c.is_control() || "\\#?".contains(c));
    let first = text.split('/').next().unwrap_or(text);
    let is_scp =
        first.contains(':') && !first.contains("::") && !first.starts_with(['-', ':']) && !first.starts_with("file:");
    let over_https = || Url::parse(&format!("https://{}", normalize_remote(text))).ok();
    let url = match text.split_once("://") {
        Some(("https" | "http" | "git", _)) => Url::parse(text).ok(),
        Some(("ssh", _)) => over_https(),
        None if is_scp => over_https(),
        _ => None,
    };
    url.filter(|url| is_plain && url.has_host()).ok_or_else(not_on_a_network)
}

fn written_in(url: &str) -> Option<GitCredential> {
    let url = web_url(url).ok().filter(|url| !url.username().is_empty() || url.password().is_some())?;
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    Some(match url.password() {
        Some(password) => GitCredential { username: Some(decoded(url.username())), password: decoded(password) },
        None => GitCredential { username: None, password: decoded(url.username()) },
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_urls_on_a_network_pass() {
        for url in
            ["https://example.com/a.git", "git://example.com/a", "git@example.com:a/b", "ssh://git@example.com/a"]
        {
            assert!(is_on_a_network(url), "{url}");
        }
        for url in [
            "/srv/a",
            "../a",
            "a",
            "file:///srv/a",
            "file:/srv/a",
            "FILE:///a",
            "ext::sh",
            "fd::3",
            "./a:b",
            "-x:a",
            "",
        ] {
            assert!(!is_on_a_network(url), "{url}");
        }
    }

    #[test]
    fn a_credential_is_for_one_repository_and_never_for_a_weaker_scheme() {
        let credential = GitCredential { username: None, password: "tangerine-90417x".into() };
        let login = Login::new("git@example.com:acme/shop.git", credential).unwrap();
        assert!(login.is_for("https://example.com/acme/shop") && login.is_for("ssh://git@example.com/acme/shop.git"));
        for url in [
            "http://example.com/acme/shop",
            "https://example.com/acme/blog",
            "https://example.com/acme/shop/../blog",
            "https://example.com:8443/acme/shop",
            "https://example.org#@example.com/acme/shop",
        ] {
            assert!(!login.is_for(url), "{url}");
        }
    }
}
