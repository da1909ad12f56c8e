//! What the cluster is asked to make. Nothing here comes from a secret or a repository.

use std::collections::BTreeMap;

use prestage_model::{Error, Limits, Result};
use prestage_wire::pod;
use serde_json::{Value, json};

use crate::{Cluster, SandboxId, oci};

/// On every pod and volume of ours, with the identity of the store that it belongs to.
pub const STORE: &str = "prestage.store";
pub const LAUNCH: &str = "prestage.launch";
pub const SANDBOX: &str = "prestage.sandbox";
/// In place of those two until a launch claims it.
pub const POOL: &str = "prestage.pool";
/// A volume's note of the image that its files lie over.
pub const IMAGE: &str = "prestage.image";

/// A label that is null is taken off by a patch.
pub fn labels_of(id: &SandboxId) -> Value {
    json!({ LAUNCH: id.launch.to_string(), SANDBOX: id.to_string(), POOL: null })
}

/// A sandbox's pod and volume have the same name, so there is never a second pod on a volume.
pub fn metadata(cluster: &Cluster, name: &str, mut labels: Value, image: &str) -> Value {
    labels[STORE] = cluster.store.clone().into();
    labels.as_object_mut().into_iter().for_each(|labels| labels.retain(|_, value| !value.is_null()));
    json!({ "name": name, "labels": labels, "annotations": { IMAGE: image } })
}

pub fn volume(cluster: &Cluster, metadata: &Value) -> Value {
    let spec = json!({
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": cluster.options.storage_class,
        "resources": { "requests": { "storage": cluster.options.volume_size } },
    });
    json!({ "metadata": metadata, "spec": spec })
}

/// A launch's own limit is also reserved for it.
pub fn resources(cluster: &Cluster, asked: &Limits) -> Result<Value> {
    if asked.processes.is_some() {
        let message = "the limit on processes cannot be enforced: Kubernetes has none for a single pod";
        return Err(
            Error::new("limit.unenforceable", message).hint("leave the limit out, and set the kubelets' podPidsLimit")
        );
    }
    let (memory, cpu) = (asked.memory.map(|bytes| bytes.to_string()), asked.cpus.map(|cores| format!("{cores:.3}")));
    let with_own = |usual: &BTreeMap<String, String>| {
        let own = [("memory", &memory), ("cpu", &cpu)].map(|(name, own)| Some((name.to_owned(), own.clone()?)));
        usual.clone().into_iter().chain(own.into_iter().flatten()).collect::<BTreeMap<_, _>>()
    };
    Ok(json!({ "limits": with_own(&cluster.options.limits), "requests": with_own(&cluster.options.requests) }))
}

pub fn pod(cluster: &Cluster, metadata: &Value, resources: &Value) -> Value {
    let options = &cluster.options;
    let mut nodes = json!({ "kubernetes.io/os": "linux", "kubernetes.io/arch": oci::ARCHITECTURE });
    options.node_selector.iter().for_each(|(label, value)| nodes[label] = value.clone().into());
    // These are for our first process, which makes the sandbox's namespaces. Nothing in the sandbox has them on the node,
    // and our own seccomp filter applies there. Under gVisor, the sandbox's root keeps those that any container has.
    let capabilities = "CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_ADMIN NET_BIND_SERVICE SETFCAP SETGID SETPCAP SETUID \
        SYS_ADMIN SYS_CHROOT SYS_PTRACE";
    let privileges = json!({
        "runAsUser": 0,
        "capabilities": { "drop": ["ALL"], "add": capabilities.split(' ').collect::<Vec<_>>() },
        "seccompProfile": { "type": "Unconfined" },
        "appArmorProfile": { "type": "Unconfined" },
        "readOnlyRootFilesystem": true,
    });
    let container = json!({
        "name": "sandbox",
        "image": metadata["annotations"][IMAGE],
        "command": [pod::PROGRAM, pod::BOOT],
        "resources": resources,
        "securityContext": privileges,
        // Only the first process writes to the log, and only why it gives up.
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "volumeMounts": [{ "name": "files", "mountPath": pod::VOLUME }],
    });
    let spec = json!({
        "containers": [container],
        "volumes": [{ "name": "files", "persistentVolumeClaim": { "claimName": metadata["name"] } }],
        "restartPolicy": "Never",
        "automountServiceAccountToken": false,
        "enableServiceLinks": false,
        "dnsPolicy": "Default",
        "nodeSelector": nodes,
        "runtimeClassName": options.runtime_class,
    });
    json!({ "metadata": metadata, "spec": spec })
}

/// A sandbox's pod uses no network: its streams come from the kubelet, by `exec`.
pub fn network_policy() -> Value {
    let ours = json!({ "matchExpressions": [{ "key": STORE, "operator": "Exists" }] });
    json!({ "metadata": { "name": "prestage-sandboxes" }, "spec": { "podSelector": ours, "policyTypes": ["Ingress", "Egress"] } })
}
