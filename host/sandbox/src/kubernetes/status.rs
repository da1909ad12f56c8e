//! Following a pod, and saying in plain words why it does not start or has ended.

use std::time::{Duration, Instant};

use futures_util::StreamExt;
use k8s_openapi::api::core::v1::{ContainerState, Pod, PodCondition};
use kube::ResourceExt;
use kube::api::{WatchEvent, WatchParams};
use prestage_model::{Error, Result};

use super::client::Client;
use super::objects::is_going;

/// Pulling a large image onto a new node is the slowest that a pod with no trouble gets.
const START_PATIENCE: Duration = Duration::from_secs(15 * 60);

/// A new volume always keeps its pod unschedulable for a moment.
const VOLUME_PATIENCE: Duration = Duration::from_secs(60);

/// How long the kubelet may take to report an end that we have seen.
const REPORT_PATIENCE: Duration = Duration::from_secs(30);

fn state(pod: &Pod) -> Option<&ContainerState> {
    pod.status.as_ref()?.container_statuses.as_ref()?.first()?.state.as_ref()
}

fn condition<'a>(pod: &'a Pod, kind: &str, status: &str) -> Option<&'a PodCondition> {
    pod.status.as_ref()?.conditions.as_ref()?.iter().find(|it| it.type_ == kind && it.status == status)
}

pub fn runs(pod: &Pod) -> bool {
    end(pod).is_none() && state(pod).is_some_and(|state| state.running.is_some())
}

fn deleted() -> Error {
    Error::new("kubernetes.deleted", "the sandbox's pod was deleted by something other than Prestage")
}

/// Why a pod has ended, if it has.
pub fn end(pod: &Pod) -> Option<Error> {
    let said = |message: &Option<String>| message.as_deref().unwrap_or("it gave no reason").trim().to_owned();
    let evicted = |why| Error::new("kubernetes.evicted", format!("the cluster evicted the sandbox's pod: {why}"));
    let status = pod.status.as_ref()?;
    if status.reason.as_deref() == Some("Evicted") {
        return Some(evicted(said(&status.message)));
    }
    if is_going(pod) {
        return Some(condition(pod, "DisruptionTarget", "True").map_or_else(deleted, |it| evicted(said(&it.message))));
    }
    let Some(ended) = state(pod).and_then(|state| state.terminated.as_ref()) else {
        let message = format!("the node gave the sandbox's pod up: {}", said(&status.message));
        return (status.phase.as_deref() == Some("Failed")).then(|| Error::new("kubernetes.rejected", message));
    };
    Some(match (ended.reason.as_deref(), ended.message.as_deref()) {
        (Some("OOMKilled"), _) => {
            let container = pod.spec.iter().flat_map(|spec| &spec.containers).next();
            let limit = container.and_then(|it| it.resources.as_ref()?.limits.as_ref()?.get("memory"));
            let limit = limit.map(|limit| format!(" at its limit of {}", limit.0)).unwrap_or_default();
            Error::new("kubernetes.out_of_memory", format!("the sandbox ran out of memory{limit}, and was killed"))
                .hint("launch it with a larger --memory")
        }
        (_, Some(reason)) => Error::new("sandbox.start", format!("could not start the sandbox: {}", reason.trim()))
            .hint("its runtime must offer /dev/net/tun, and user namespaces and overlayfs unless it is gVisor; its volume must be ext4 or XFS"),
        _ => Error::new("kubernetes.ended", format!("the sandbox's pod ended with code {}", ended.exit_code)),
    })
}

/// What keeps a pod from starting, which may pass.
fn trouble(pod: &Pod) -> Option<Error> {
    if let Some(reason) = condition(pod, "PodScheduled", "False").and_then(|it| it.message.as_deref()) {
        let reason = reason.split(" preemption:").next().unwrap_or(reason);
        if reason.contains("PersistentVolumeClaim") {
            let message = format!("the cluster has made no volume for the sandbox: {reason}");
            return Some(Error::new("kubernetes.volume", message).hint("check PRESTAGE_KUBERNETES_STORAGE_CLASS"));
        }
        let error = Error::new("kubernetes.unschedulable", format!("no node can take the sandbox's pod: {reason}"));
        return Some(error.hint("add nodes, ask for less, or check PRESTAGE_KUBERNETES_NODE_SELECTOR"));
    }
    let waiting = state(pod)?.waiting.as_ref()?;
    let (reason, message) = (waiting.reason.as_deref()?, waiting.message.as_deref()?);
    Some(if reason.contains("Image") {
        Error::new("kubernetes.pull", format!("the node could not pull the sandbox's image: {message}"))
            .hint("nodes must reach the registry, with the imagePullSecrets of the namespace's default service account")
    } else {
        Error::new("sandbox.start", format!("the node could not start the sandbox's pod: {message}"))
    })
}

impl Client {
    /// Shows `judge` the pod as it changes, and at least every two seconds, until that gives an answer.
    async fn follow<T>(&self, name: &str, mut judge: impl FnMut(Option<&Pod>) -> Option<T>) -> Result<T> {
        let (api, options) = (self.api::<Pod>(), WatchParams::default().fields(&format!("metadata.name={name}")));
        loop {
            let pod = self.pod(name).await?;
            if let Some(answer) = judge(pod.as_ref()) {
                return Ok(answer);
            }
            let version = pod.and_then(|pod| pod.resource_version()).unwrap_or_default();
            let watch = async {
                let mut events = std::pin::pin!(api.watch(&options, &version).await.ok()?);
                loop {
                    let pod = match events.next().await?.ok()? {
                        WatchEvent::Added(pod) | WatchEvent::Modified(pod) => Some(pod),
                        WatchEvent::Deleted(_) => None,
                        WatchEvent::Bookmark(_) => continue,
                        WatchEvent::Error(_) => return None,
                    };
                    if let answer @ Some(_) = judge(pod.as_ref()) {
                        return answer;
                    }
                }
            };
            match tokio::time::timeout(Duration::from_secs(2), watch).await {
                Ok(Some(answer)) => return Ok(answer),
                Ok(None) => tokio::time::sleep(Duration::from_millis(250)).await,
                Err(_) => {}
            }
        }
    }

    pub async fn wait_until_running(&self, name: &str) -> Result<()> {
        let (began, mut troubled) = (Instant::now(), None);
        let judge = |pod: Option<&Pod>| {
            let Some(pod) = pod else { return Some(Err(deleted())) };
            if let Some(error) = end(pod) {
                return Some(Err(error));
            }
            if runs(pod) {
                return Some(Ok(()));
            }
            let Some(error) = trouble(pod) else {
                let slow = || {
                    Error::new(
                        "kubernetes.stuck",
                        format!("the pod {name} has not started, and its node gives no reason"),
                    )
                    .hint(format!("see `kubectl events --namespace {} --for pod/{name}`", self.namespace))
                };
                return (began.elapsed() > START_PATIENCE).then(|| Err(slow()));
            };
            troubled.take_if(|(code, _)| *code != error.code);
            let (_, since) = troubled.get_or_insert_with(|| (error.code.clone(), Instant::now()));
            let least = if error.code == "kubernetes.volume" { VOLUME_PATIENCE } else { Duration::ZERO };
            (since.elapsed() >= self.patience.max(least)).then_some(Err(error))
        };
        self.follow(name, judge).await?
    }

    pub async fn wait_until_gone(&self, name: &str) -> Result<()> {
        let began = Instant::now();
        let judge = |pod: Option<&Pod>| match pod {
            None => Some(Ok(())),
            Some(_) if began.elapsed() < self.patience.max(REPORT_PATIENCE) => None,
            Some(_) => {
                Some(Err(Error::new("kubernetes.stuck", format!("the sandbox's last pod, {name}, has not ended"))
                    .hint("its files are safe; if its node is gone for good, delete the node and try again")))
            }
        };
        self.follow(name, judge).await?
    }

    pub async fn why_ended(&self, name: &str) -> Option<Error> {
        let judge = |pod: Option<&Pod>| pod.map_or_else(|| Some(deleted()), end);
        tokio::time::timeout(REPORT_PATIENCE, self.follow(name, judge)).await.ok()?.ok()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_eviction_by_the_kubelet_gives_its_reason() {
        let status = serde_json::json!({
            "phase": "Failed",
            "reason": "Evicted",
            "message": "The node was low on resource: memory. ",
            "containerStatuses": [{ "state": { "terminated": { "exitCode": 137 } } }],
        });
        let pod = serde_json::from_value(serde_json::json!({ "status": status })).unwrap();
        let expected = "the cluster evicted the sandbox's pod: The node was low on resource: memory.";
        assert_eq!(super::end(&pod).unwrap().message, expected);
    }
}
