//! Paths within the repository, where the root folder is `.`.

/// The folder of a path.
pub fn dir(path: &str) -> &str {
    path.rsplit_once('/').map_or(".", |(dir, _)| dir)
}

/// The last name of a path.
pub fn name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// `path` as seen from the root. One that climbs out of the repository keeps its `..`, and so names no file.
pub fn join(dir: &str, path: &str) -> String {
    if path.starts_with('/') {
        return path.into();
    }
    let mut names: Vec<&str> = Vec::new();
    for name in dir.split('/').chain(path.split('/')) {
        match name {
            "" | "." => {}
            ".." if names.last().is_some_and(|last| *last != "..") => names.truncate(names.len() - 1),
            name => names.push(name),
        }
    }
    if names.is_empty() { ".".into() } else { names.join("/") }
}

/// `path` as seen from a folder that holds it.
pub fn within<'a>(dir: &str, path: &'a str) -> Option<&'a str> {
    if dir == "." { Some(path) } else { path.strip_prefix(dir)?.strip_prefix('/') }
}

/// A folder and those above it, nearest first.
pub fn upward(start: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(start), |at| (*at != ".").then(|| dir(at)))
}

/// The folders above one, nearest first.
pub fn above(start: &str) -> impl Iterator<Item = &str> {
    upward(start).skip(1)
}
