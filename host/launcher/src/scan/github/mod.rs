//! A repository on GitHub, read with one request for its tree and one for each file that a detector wants.

mod api;

use api::Api;
use futures_util::{StreamExt, TryStreamExt, stream};
use prestage_model::{Context, Error, Result, normalize_remote};
use serde::Deserialize;

use super::Opened;
use super::blobs::{self, Blob, Objects};

/// GitHub allows 100 at once.
const SIDE_BY_SIDE: usize = 16;
/// How many requests may go to listing a tree that GitHub truncates.
const MAX_TREE_REQUESTS: usize = 500;

#[derive(Deserialize, Default)]
struct Tree {
    #[serde(default)]
    sha: String,
    tree: Vec<Entry>,
    #[serde(default)]
    truncated: bool,
}

#[derive(Deserialize)]
struct Entry {
    path: String,
    mode: String,
    #[serde(rename = "type")]
    kind: String,
    sha: String,
    #[serde(default)]
    size: u64,
}

/// Opens `OWNER/NAME[@REF]`.
pub async fn open(settings: &prestage_model::Settings, text: &str, reference: Option<&str>) -> Result<Opened> {
    let (repository, own_reference) = text.split_once('@').map_or((text, None), |(name, at)| (name, Some(at)));
    let is_name = |name: &str| {
        !name.trim_matches('.').is_empty() && name.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_.".contains(&b))
    };
    let reference = reference.or(own_reference).unwrap_or("HEAD");
    let names = repository.trim_end_matches(".git").split_once('/');
    let Some((owner, name)) =
        names.filter(|(owner, name)| is_name(owner) && is_name(name) && !reference.trim_matches('.').is_empty())
    else {
        return Err(Error::new("github.name", format!("`github:{text}` names no repository"))
            .hint("write github:OWNER/NAME or github:OWNER/NAME@REF"));
    };
    let api = Api::new(settings, owner, name, reference)?;
    let identities = vec![normalize_remote(&api.clone_url())];
    Ok(Opened { files: blobs::files(list(&api, reference).await?, api), identities, subfolder: None })
}

async fn list(api: &Api, reference: &str) -> Result<Vec<(String, Blob)>> {
    let (mut blobs, mut requests) = (Vec::new(), 0);
    let mut pending = vec![(String::new(), reference.to_string())];
    while !pending.is_empty() {
        requests += pending.len();
        if requests > MAX_TREE_REQUESTS {
            return Err(Error::new(
                "github.size",
                format!("listing {api} would take more than {MAX_TREE_REQUESTS} requests"),
            )
            .hint(format!("scan {} instead, which git fetches", api.clone_url())));
        }
        let level = stream::iter(std::mem::take(&mut pending)).map(|(dir, id)| folder(api, dir, id));
        for (dir, tree, is_whole) in level.buffered(SIDE_BY_SIDE).try_collect::<Vec<_>>().await? {
            for Entry { path, mode, kind, sha, size } in tree.tree {
                match kind.as_str() {
                    "blob" => blobs.push((format!("{dir}{path}"), Blob::new(&mode, &sha, size))),
                    "tree" if !is_whole => pending.push((format!("{dir}{path}/"), sha)),
                    _ => {}
                }
            }
        }
    }
    Ok(blobs)
}

/// All of a folder if GitHub gives that in one answer, or else its own entries.
async fn folder(api: &Api, dir: String, id: String) -> Result<(String, Tree, bool)> {
    let whole = tree(api, &id, true).await?;
    if !whole.truncated {
        return Ok((dir, whole, true));
    }
    // By its id, since a branch may have moved meanwhile.
    let own = tree(api, &whole.sha, false).await?;
    if own.truncated {
        return Err(Error::new("github.size", format!("the folder `/{dir}` of {api} is too large for GitHub to list"))
            .hint(format!("scan {} instead, which git fetches", api.clone_url())));
    }
    Ok((dir, own, false))
}

async fn tree(api: &Api, id: &str, recursive: bool) -> Result<Tree> {
    match api.get("trees", id, recursive).await? {
        Some(body) => serde_json::from_slice(&body).or_fail("github.answer", format_args!("read the tree of {api}")),
        None => Ok(Tree::default()),
    }
}

impl Objects for Api {
    async fn fetch(&self, ids: &[&str]) -> Result<Vec<Vec<u8>>> {
        let blobs = stream::iter(ids).map(|id| self.get("blobs", id, false));
        blobs.buffered(SIDE_BY_SIDE).map_ok(Option::unwrap_or_default).try_collect().await
    }
}
