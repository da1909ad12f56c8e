//! A Kubernetes cluster as a launch records it, and the settings that it is read from.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use async_trait::async_trait;
use ipnet::Ipv4Net;
use prestage_model::{Error, Result};
use serde::{Deserialize, Serialize};

/// A cluster, and the operator's settings for it when a launch began. It holds no credential.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cluster {
    pub(crate) access: Access,
    pub(crate) namespace: String,
    /// Tells this store's pods and volumes from those of others.
    pub(crate) store: String,
    pub(crate) options: Options,
}

/// How the API server is found.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Access {
    /// With the service account of the pod that we run in.
    Inside,
    /// By a context of these files.
    Kubeconfig { files: Vec<PathBuf>, context: String },
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Options {
    /// The repository that images go to.
    pub registry: String,
    pub runtime_class: Option<String>,
    pub node_selector: BTreeMap<String, String>,
    pub limits: BTreeMap<String, String>,
    pub requests: BTreeMap<String, String>,
    pub storage_class: Option<String>,
    pub volume_size: String,
    /// How many ready pods wait for each snapshot.
    pub pool: usize,
    /// The private ranges that sandboxes may reach.
    pub reach: Vec<Ipv4Net>,
    /// How long a pod's trouble, or the API server's, may last.
    pub patience: Duration,
}

/// Gives a setting by the name of its environment variable.
pub type Setting<'a> = &'a (dyn Fn(&str) -> Option<String> + Sync);

/// The largest pool. Each of its pods is made by one request of the launch that finds it empty.
const MAX_POOL: usize = 100;

impl Cluster {
    /// The one setting without a default, and so the sign that a cluster is meant to be used.
    pub const REGISTRY: &str = "PRESTAGE_KUBERNETES_REGISTRY";
}

#[cfg_attr(not(feature = "kubernetes"), expect(dead_code, reason = "nothing reads the settings then"))]
impl Options {
    pub fn read(setting: Setting) -> Result<Self> {
        let registry = setting(Cluster::REGISTRY).ok_or_else(|| {
            Error::new("kubernetes.invalid", "the Kubernetes backend has no registry for its images")
                .hint(format!("set {} to a repository like registry.example.com/sandboxes", Cluster::REGISTRY))
        })?;
        let is_repository = registry.split_once('/').is_some_and(|(host, name)| {
            (host.contains(['.', ':']) || host == "localhost") && !name.contains([':', '@'])
        });
        // Without a host, both we and the nodes would take it for a name on Docker Hub.
        if !is_repository || registry.contains("//") {
            return Err(invalid("REGISTRY", &registry, "registry.example.com/sandboxes, with no scheme and no tag"));
        }
        let get = |name: &str| setting(&format!("PRESTAGE_KUBERNETES_{name}"));
        let or = |name: &str, default: &str| get(name).unwrap_or_else(|| default.into());
        let pairs = |name: &str, default: &str| {
            let pair = |text: &str| {
                let (key, value) = text.split_once('=').ok_or_else(|| invalid(name, text, "NAME=VALUE,NAME=VALUE"))?;
                Ok((key.trim().into(), value.trim().into()))
            };
            items(&or(name, default)).map(pair).collect::<Result<_>>()
        };
        let range = |text: &str| {
            let range = text.parse().or_else(|_| text.parse::<std::net::Ipv4Addr>().map(Into::into));
            range.map_err(|_| invalid("REACH", text, "10.20.0.0/16,192.168.1.7"))
        };
        let (pool, patience) = (or("POOL", "2"), or("PATIENCE", "2m"));
        Ok(Self {
            registry: registry.trim_end_matches('/').into(),
            runtime_class: get("RUNTIME_CLASS"),
            node_selector: pairs("NODE_SELECTOR", "")?,
            limits: pairs("LIMITS", "memory=4Gi")?,
            requests: pairs("REQUESTS", "cpu=100m,memory=256Mi")?,
            storage_class: get("STORAGE_CLASS"),
            volume_size: or("VOLUME_SIZE", "20Gi"),
            pool: (pool.parse().ok().filter(|size| *size <= MAX_POOL))
                .ok_or_else(|| invalid("POOL", &pool, &format!("2, from 0 to {MAX_POOL}")))?,
            reach: items(&or("REACH", "")).map(range).collect::<Result<_>>()?,
            patience: humantime::parse_duration(&patience).map_err(|_| invalid("PATIENCE", &patience, "90s or 5m"))?,
        })
    }
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|item| !item.is_empty())
}

fn invalid(name: &str, text: &str, example: &str) -> Error {
    Error::new("kubernetes.invalid", format!("PRESTAGE_KUBERNETES_{name} cannot be {text:?}"))
        .hint(format!("write it like {example}"))
}

/// Opens the repository of `HOST/NAME:TAG` for pushing. This crate has no client for registries of its own.
pub type OpenRepository = std::sync::Arc<dyn Fn(String) -> Opening + Send + Sync>;

type Opening = std::pin::Pin<Box<dyn Future<Output = Result<Box<dyn Repository>>> + Send>>;

/// Where one OCI image goes.
#[async_trait]
pub trait Repository: Send + Sync {
    /// Whether it holds the blob with this digest.
    async fn has(&self, digest: &str) -> Result<bool>;

    /// Stores a blob from the file's present position on.
    async fn put(&self, digest: &str, content: std::fs::File, size: u64) -> Result<()>;

    /// Whether it is known to hold an image under the tag.
    async fn has_manifest(&self) -> bool;

    /// Stores the image's manifest, under its tag.
    async fn put_manifest(&self, manifest: String) -> Result<()>;
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(name: &str, value: &str) -> Result<Options> {
        Options::read(&|asked| match asked.strip_prefix("PRESTAGE_KUBERNETES_")? {
            asked if asked == name => Some(value.into()),
            "REGISTRY" => Some("registry.example.com/sandboxes".into()),
            _ => None,
        })
    }

    #[test]
    fn lists_may_have_spaces_and_a_last_comma() {
        let selector = read("NODE_SELECTOR", "pool = agents, zone=b,").unwrap().node_selector;
        assert_eq!(selector, [("pool".into(), "agents".into()), ("zone".into(), "b".into())].into());
        assert_eq!(
            format!("{:?}", read("REACH", "10.1.0.0/16, 10.2.3.4,").unwrap().reach),
            "[10.1.0.0/16, 10.2.3.4/32]"
        );
    }

    #[test]
    fn a_setting_that_cannot_be_read_is_named() {
        for (name, value) in [
            ("REGISTRY", "sandboxes"),
            ("REGISTRY", "team/sandboxes"),
            ("REGISTRY", "https://registry.example.com/sandboxes"),
            ("REGISTRY", "registry.example.com/sandboxes:1"),
            ("LIMITS", "4Gi"),
            ("POOL", "-1"),
            ("POOL", "101"),
            ("REACH", "mirror.example.com"),
            ("PATIENCE", "soon"),
        ] {
            assert_eq!(
                read(name, value).unwrap_err().message,
                format!("PRESTAGE_KUBERNETES_{name} cannot be {value:?}")
            );
        }
    }
}
