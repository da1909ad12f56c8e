//! The many spellings of a git remote.

const DEFAULT_PORTS: &[&str] = &[":22", ":80", ":443", ":9418"];
/// Hosts that serve the same repository whatever the case of its path.
const CASE_BLIND_HOSTS: &[&str] = &["github.com", "gitlab.com", "bitbucket.org"];

/// The identity of a remote, such as `github.com/acme/shop`: the same for its HTTPS, SSH and scp spellings, and free of
/// credentials. That of a folder is its path.
pub fn normalize_remote(url: &str) -> String {
    let url = url.trim();
    let (host, path) = match url.split_once("://") {
        Some((scheme, path)) if scheme.eq_ignore_ascii_case("file") => return normalize_folder(path),
        Some((_, rest)) => {
            let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
            let host = after_user(authority);
            let host = DEFAULT_PORTS.iter().find_map(|port| host.strip_suffix(port)).unwrap_or(host);
            (host, path.split(['?', '#']).next().unwrap_or(path))
        }
        None => match split_scp(url) {
            Some(parts) => parts,
            None => return normalize_folder(url),
        },
    };
    let host = host.to_ascii_lowercase();
    let path = if CASE_BLIND_HOSTS.contains(&host.as_str()) { path.to_ascii_lowercase() } else { path.into() };
    let path = path.trim_matches('/');
    format!("{host}/{}", path.strip_suffix(".git").unwrap_or(path).trim_end_matches('/'))
}

/// A remote as it may be stored and shown. An SSH user stays, since it is no credential and cloning needs it.
pub fn remote_without_credentials(url: &str) -> String {
    let url = url.trim();
    let Some((scheme, rest)) = url.split_once("://").filter(|(scheme, _)| !scheme.eq_ignore_ascii_case("file")) else {
        return url.into();
    };
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let (host, path) = (after_user(authority), path.split(['?', '#']).next().unwrap_or(path));
    match authority.rsplit_once('@').filter(|_| scheme.to_ascii_lowercase().contains("ssh")) {
        Some((login, _)) => format!("{scheme}://{}@{host}{path}", login.split(':').next().unwrap_or(login)),
        None => format!("{scheme}://{host}{path}"),
    }
}

fn after_user(authority: &str) -> &str {
    authority.rsplit('@').next().unwrap_or(authority)
}

/// Git reads `[user@]host:path` as SSH when no slash comes before the colon.
fn split_scp(url: &str) -> Option<(&str, &str)> {
    let first_part = url.split('/').next()?;
    let host = first_part.rfind('@').filter(|at| first_part[*at..].contains(':')).map_or(0, |at| at + 1);
    let colon = host + first_part[host..].find("]:").map(|at| at + 1).or_else(|| first_part[host..].find(':'))?;
    Some((&url[host..colon], &url[colon + 1..]))
}

fn normalize_folder(path: &str) -> String {
    let path = path.trim_end_matches('/');
    path.strip_suffix("/.git").unwrap_or(path).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_remote_has_one_identity() {
        for url in [
            "https://example.com/Acme/shop",
            " https://EXAMPLE.com:443/Acme/shop.git/\r\n",
            "https://ci:p@ss@example.com/Acme/shop.git?token=x",
            "git@example.com:Acme/shop.git",
            "example.com:/Acme/shop",
            "ssh://git@example.com:22/Acme/shop.git",
            "git://example.com/Acme/shop/.git",
        ] {
            assert_eq!(normalize_remote(url), "example.com/Acme/shop", "{url}");
        }
        assert_eq!(normalize_remote("git@GitHub.com:Acme/Shop.git"), "github.com/acme/shop");
        assert_eq!(normalize_remote("git@[::1]:shop"), normalize_remote("ssh://[::1]/shop"));
        assert_eq!(normalize_remote("file:///srv/a:b/.git"), normalize_remote("/srv/a:b/"));
    }

    #[test]
    fn different_repositories_stay_apart() {
        for (one, other) in [
            ("https://example.com/a/shop", "https://example.com/A/shop"),
            ("https://example.com/a/shop", "https://example.com:8443/a/shop"),
            ("https://example.com/a/shop", "https://example.com@example.org/a/shop"),
            ("https://example.com/a/shop", "https://example.org/x@example.com/a/shop"),
            ("/srv/shop", "/srv/shop.git"),
        ] {
            assert_ne!(normalize_remote(one), normalize_remote(other));
        }
    }

    #[test]
    fn credentials_are_dropped_and_an_ssh_user_is_kept() {
        for (url, kept) in [
            ("https://token@example.com/a.git?key=x", "https://example.com/a.git"),
            ("ssh://git:word@example.com:2222/a", "ssh://git@example.com:2222/a"),
            ("git@example.com:a.git", "git@example.com:a.git"),
        ] {
            assert_eq!(remote_without_credentials(url), kept);
        }
    }
}
