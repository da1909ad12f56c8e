//! Finding the API server, and asking it in a way that outlasts its restart.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use k8s_openapi::NamespaceResourceScope;
use kube::client::ConfigExt;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Api, Config};
use parking_lot::{Mutex, MutexGuard};
use prestage_model::{Context, Error, Result};
use tower::{BoxError, ServiceBuilder};

use crate::cluster::{Access, Options, Setting};
use crate::{Cluster, OpenRepository, SandboxId};

const REQUEST_PATIENCE: Duration = Duration::from_secs(30);

/// An API server that has just started refuses everyone until it has read its roles.
const REFUSAL_PATIENCE: Duration = Duration::from_secs(3);

/// A client is made anew after this long, so that a kubeconfig's new credentials are used.
const CLIENT_LIFE: Duration = Duration::from_secs(300);

/// The clients of Kubernetes clusters, each made on first use. Clones share them.
#[derive(Clone)]
pub struct Clusters {
    pub(super) open_repository: OpenRepository,
    clients: Arc<Mutex<HashMap<Access, (kube::Client, Instant)>>>,
    /// The names of the volumes that this process has made or found, since a get is far cheaper than a list.
    names: Arc<Mutex<HashMap<SandboxId, String>>>,
}

impl std::fmt::Debug for Clusters {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Clusters(..)")
    }
}

impl Clusters {
    /// Images reach a cluster's registry through `open_repository`.
    pub fn new(open_repository: OpenRepository) -> Self {
        Self { open_repository, clients: Arc::default(), names: Arc::default() }
    }

    pub(super) fn names(&self) -> MutexGuard<'_, HashMap<SandboxId, String>> {
        self.names.lock()
    }

    pub(super) async fn client(&self, cluster: &Cluster) -> Result<Client> {
        let known = self.clients.lock().get(&cluster.access).filter(|(_, made)| made.elapsed() < CLIENT_LIFE).cloned();
        let kube = match known {
            Some((client, _)) => client,
            None => {
                let client = connect(&cluster.access).await?;
                self.clients.lock().insert(cluster.access.clone(), (client.clone(), Instant::now()));
                client
            }
        };
        Ok(Client { kube, namespace: cluster.namespace.clone(), patience: cluster.options.patience })
    }
}

impl Cluster {
    /// The cluster that the settings name, for the store with this identity. It is not called.
    pub fn find(setting: Setting, store: String) -> Result<Self> {
        let options = Options::read(setting)?;
        let usual = || std::env::home_dir().map(|home| home.join(".kube/config")).filter(|file| file.exists());
        let files: Vec<_> = match setting("KUBECONFIG") {
            Some(list) => std::env::split_paths(&list).filter_map(|file| std::path::absolute(file).ok()).collect(),
            None => usual().into_iter().collect(),
        };
        let (access, namespace) = if files.is_empty() {
            let config = Config::incluster().map_err(|_| unfound("there is no kubeconfig, and this is not a pod"))?;
            (Access::Inside, Some(config.default_namespace))
        } else {
            let kubeconfig = read(&files)?;
            let context = setting("PRESTAGE_KUBERNETES_CONTEXT").or(kubeconfig.current_context);
            let context = context.ok_or_else(|| unfound("the kubeconfig has no current context"))?;
            let named = kubeconfig.contexts.into_iter().find(|named| named.name == context);
            let named = named.ok_or_else(|| unfound(format!("the kubeconfig has no context {context:?}")))?;
            (Access::Kubeconfig { files, context }, named.context.and_then(|context| context.namespace))
        };
        let namespace = setting("PRESTAGE_KUBERNETES_NAMESPACE").or(namespace).unwrap_or_else(|| "default".into());
        Ok(Self { access, namespace, store, options })
    }
}

fn unfound(why: impl std::fmt::Display) -> Error {
    Error::new("kubernetes.config", format!("could not find the cluster: {why}"))
        .hint("set KUBECONFIG, and PRESTAGE_KUBERNETES_CONTEXT unless its current context is meant")
}

fn read(files: &[PathBuf]) -> Result<Kubeconfig> {
    files.iter().try_fold(Kubeconfig::default(), |all, file| {
        // A parser's complaint may quote a line that holds a credential.
        let next = Kubeconfig::read_from(file).map_err(|cause| match cause {
            kube::config::KubeconfigError::ReadConfig(cause, _) => unfound(format!("{}: {cause}", file.display())),
            _ => unfound(format!("{} is not a kubeconfig", file.display())),
        })?;
        all.merge(next).map_err(unfound)
    })
}

async fn connect(access: &Access) -> Result<kube::Client> {
    let config = match access {
        Access::Inside => Config::incluster().map_err(unfound)?,
        Access::Kubeconfig { files, context } => {
            let options = KubeConfigOptions { context: Some(context.clone()), ..KubeConfigOptions::default() };
            Config::from_custom_kubeconfig(read(files)?, &options).await.map_err(unfound)?
        }
    };
    // kube's own connector leaves Nagle's algorithm on, which holds a call's small messages back for 40 ms.
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let build = || {
        let http = hyper_util::client::legacy::Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .build(config.rustls_https_connector_with_connector(tcp)?);
        let service = ServiceBuilder::new()
            .layer(config.base_uri_layer())
            .option_layer(config.auth_layer()?)
            .layer(config.extra_headers_layer()?)
            .map_err(BoxError::from)
            .service(http);
        kube::Result::<_>::Ok(kube::Client::new(service, ""))
    };
    build().or_fail("kubernetes.config", "use the cluster's credentials")
}

/// One namespace of one cluster.
#[derive(Clone)]
pub struct Client {
    pub kube: kube::Client,
    pub namespace: String,
    pub patience: Duration,
}

impl Client {
    pub fn api<K: kube::Resource<Scope = NamespaceResourceScope, DynamicType = ()>>(&self) -> Api<K> {
        Api::namespaced(self.kube.clone(), &self.namespace)
    }

    /// Sends a request, again and again while the API server is away. One of the `expected` statuses gives `None`.
    pub async fn ask<T, F: Future<Output = kube::Result<T>>>(
        &self,
        doing: &str,
        expected: &[u16],
        request: impl Fn() -> F,
    ) -> Result<Option<T>> {
        let (began, mut pause, mut refused) = (Instant::now(), Duration::from_millis(50), None);
        loop {
            let (error, may_pass) = match tokio::time::timeout(REQUEST_PATIENCE, request()).await {
                Ok(Ok(answer)) => return Ok(Some(answer)),
                Ok(Err(kube::Error::Api(status))) if expected.contains(&status.code) => return Ok(None),
                Ok(Err(kube::Error::Api(status))) => {
                    let is_warming_up =
                        status.code == 403 && refused.get_or_insert_with(Instant::now).elapsed() < REFUSAL_PATIENCE;
                    (refusal(doing, &status), is_warming_up || status.code == 429 || status.code >= 500)
                }
                Ok(Err(cause)) => {
                    let root = std::iter::successors(Some(&cause as &dyn std::error::Error), |cause| cause.source());
                    let root = root.last().unwrap_or(&cause).to_string();
                    (unreachable(doing, &root), !root.contains("certificate"))
                }
                Err(_) => (unreachable(doing, "it does not answer"), true),
            };
            if !may_pass || began.elapsed() >= self.patience {
                return Err(error);
            }
            // Spread out, since every keeper has lost the server at the same moment.
            tokio::time::sleep(pause.mul_f32(0.5 + fastrand::f32())).await;
            pause = (pause * 2).min(Duration::from_secs(2));
        }
    }
}

fn unreachable(doing: &str, why: &str) -> Error {
    Error::new("kubernetes.unreachable", format!("could not reach the cluster's API server to {doing}: {why}"))
        .hint("try again once `kubectl version` gets an answer")
}

fn refusal(doing: &str, status: &kube::core::Status) -> Error {
    let hint = match status.code {
        401 => "renew the credentials in the kubeconfig",
        403 if status.message.contains("quota") => "remove other sandboxes, or raise the namespace's quota",
        403 if status.message.contains("PodSecurity") => {
            "give sandboxes a namespace with the label pod-security.kubernetes.io/enforce=privileged"
        }
        _ => "check the PRESTAGE_KUBERNETES_ settings, and the role in examples/kubernetes/role.yaml",
    };
    Error::new("kubernetes.refused", format!("the cluster refused to {doing}: {}", status.message)).hint(hint)
}
