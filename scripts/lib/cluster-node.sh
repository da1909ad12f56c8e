#!/usr/bin/env bash
# The first process in the namespaces that scripts/cluster makes. It starts in the cluster's folder, reaps containerd's
# shims, and takes everything with it when it ends.
set -euo pipefail
: "${tools:?}" "${api_port:?}" "${registry_port:?}"
((BASHPID == 1)) || { echo "only scripts/cluster runs this" >&2 && exit 1; }
folder=$PWD node_address=172.30.1.1
unset {http,https,all}_proxy {HTTP,HTTPS,ALL}_PROXY

# Whatever these programs write outside their folder goes to private stand-ins.
stand_apart() {
  local hierarchies mount kind options setting
  hostname node
  mkdir -p disk/{lib,log,tmp} && mount -t tmpfs none /run && mkdir /run/{cluster,tools}
  mount --bind . /run/cluster && mount --bind "$tools" /run/tools && cd /run/cluster
  cp "$(dirname "$0")/../../examples/kubernetes/role.yaml" .
  PATH=/run/tools/conda/bin:/run/tools/debian/usr/bin:/run/tools/debian/usr/sbin:/usr/sbin:/usr/bin:/sbin:/bin
  mount --bind disk/lib /var/lib && mount --bind disk/log /var/log && mount --bind disk/tmp /tmp
  mount -t tmpfs none /opt

  hierarchies=$(findmnt -rn -t cgroup,cgroup2 -o TARGET,FSTYPE,FS-OPTIONS)
  umount --recursive /sys
  mount -t sysfs -o ro none /sys
  [[ $hierarchies == "/sys/fs/cgroup "* ]] || mount -t tmpfs none /sys/fs/cgroup
  while read -r mount kind options; do
    mkdir -p "$mount" && mount -t "$kind" -o "$options" none "$mount"
  done <<<"$hierarchies"
  if [[ -f /sys/fs/cgroup/cgroup.procs ]]; then
    mkdir /sys/fs/cgroup/node
    xargs -n 1 </sys/fs/cgroup/cgroup.procs >/sys/fs/cgroup/node/cgroup.procs
  fi

  # Only the settings of our own network stay writable. The kubelet finds the values that it insists on.
  mount --bind /proc/sys /proc/sys && mount --bind /proc/sys/net /proc/sys/net && mount -o remount,bind,ro /proc/sys
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    echo "${setting#*=}" >"/run/${setting//\//.}" && mount --bind "/run/${setting//\//.}" "/proc/sys/${setting%=*}"
  done
  mount --make-rshared /

  ip link set lo up && ip address add $node_address/32 dev lo
  ip route add unreachable 169.254.0.0/16
  echo 1 >/proc/sys/net/ipv4/ip_forward
  nft 'add table ip node; add chain ip node out { type nat hook postrouting priority 100; }; add rule ip node out oifname uplink masquerade'
}

kubeconfig() {
  cat <<END
clusters: [{name: test, cluster: {server: "https://127.0.0.1:$api_port", certificate-authority-data: $(base64 -w0 ca.crt)}}]
users: [{name: $1, user: {token: $(awk -F, -v user="$1" '$2 == user { print $1 }' tokens)}}]
contexts: [{name: test, context: {cluster: test, user: $1, namespace: sandboxes}}]
current-context: test
END
}

configure() {
  local new=(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 7)
  "${new[@]}" -subj /CN=ca -keyout ca.key -out ca.crt
  "${new[@]}" -subj /CN=node -keyout node.key -out node.crt -CA ca.crt -CAkey ca.key \
    -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1,IP:$node_address
  printf '%s,admin,1,system:masters\n%s,prestage,2\n' "$(openssl rand -hex 16)" "$(openssl rand -hex 16)" >tokens
  kubeconfig admin >admin.yaml
  kubeconfig prestage >prestage.yaml
  echo 'nameserver 172.30.0.3' >resolv.conf

  mkdir cni && cat >cni/pods.conflist <<END
{"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "pods", "isDefaultGateway": true,
  "ipam": {"type": "host-local", "subnet": "172.30.128.0/20"}}]}
END
  cat >containerd.toml <<END
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:1"
restrict_oom_score_adj = true
disable_apparmor = true
cni = { bin_dir = "/run/tools/debian/usr/lib/cni", conf_dir = "/run/cluster/cni" }
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes]
runc = { runtime_type = "io.containerd.runc.v2" }
runsc = { runtime_type = "io.containerd.runc.v2", options = { BinaryName = "/run/cluster/runsc" } }
END
  # Debian has gVisor without its shim, and runc's waits for one process for each container. So gVisor is not told that
  # a pod's containers belong together, and gives each a kernel of its own.
  install /dev/stdin runsc <<'END'
#!/bin/bash
[[ $* != *" create "* || ! $* =~ --bundle\ ([^ ]+) ]] || sed -i s/io.kubernetes.cri.container-type/unused/ "${BASH_REMATCH[1]}/config.json"
runsc=(/run/tools/gvisor/usr/bin/runsc --network=none "$@")
[[ $* == *" kill "* ]] || exec "${runsc[@]}"
# The shim knows only runc's words for this.
set -o pipefail
"${runsc[@]}" 2>&1 | sed 's/sandbox is not running/container not running/'
END
  cat >registry.yaml <<END
version: 0.1
storage: {filesystem: {rootdirectory: /var/lib/registry}}
http: {addr: "127.0.0.1:$registry_port"}
END
  cat >kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {x509: {clientCAFile: ca.crt}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
tlsCertFile: node.crt
tlsPrivateKeyFile: node.key
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
resolvConf: /run/cluster/resolv.conf
volumePluginDir: /var/lib/volume-plugins
protectKernelDefaults: true
makeIPTablesUtilChains: false
failSwapOn: false
oomScoreAdj: $(</proc/self/oom_score_adj)
healthzPort: 0
registryPullQPS: 0
# The disk is shared with the machine, and how full it is says nothing about the cluster.
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 100Mi}
localStorageCapacityIsolation: false
END
}

daemon() {
  "$@" >>"logs/$1" 2>&1 </dev/null &
}

await() {
  local deadline=$((SECONDS + 180))
  until "$@" >logs/waiting 2>&1; do
    ((SECONDS < deadline)) || { echo "the cluster did not come up: $*" >&2 && exit 1; }
    sleep 0.25
  done
}

start_api_server() {
  daemon kube-apiserver --etcd-servers http://127.0.0.1:2379 --secure-port "$api_port" --advertise-address $node_address \
    --tls-cert-file node.crt --tls-private-key-file node.key --token-auth-file tokens --authorization-mode RBAC \
    --kubelet-client-certificate node.crt --kubelet-client-key node.key --kubelet-preferred-address-types InternalIP \
    --service-account-key-file node.crt --service-account-signing-key-file node.key --service-account-issuer test \
    --service-cluster-ip-range 172.30.2.0/24 --enable-priority-and-fairness=false
  api_server=$!
}

stand_apart
configure 2>logs/configure
export KUBECONFIG=/run/cluster/admin.yaml HOME=/run/cluster
daemon etcd --data-dir /run/etcd --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379
daemon containerd --config containerd.toml
daemon docker-registry serve registry.yaml
daemon socat -b 32768 UNIX-LISTEN:api.sock,fork,backlog=128 "TCP:127.0.0.1:$api_port,nodelay"
daemon socat -b 32768 UNIX-LISTEN:registry.sock,fork,backlog=128 "TCP:127.0.0.1:$registry_port,nodelay"
start_api_server
await ctr --namespace k8s.io images import /run/tools/pause.tar
await kubectl get --raw /readyz

alone=(--kubeconfig admin.yaml --leader-elect=false --secure-port 0 --kube-api-qps 200 --kube-api-burst 400)
daemon kubelet --config kubelet.yaml --kubeconfig admin.yaml --node-ip $node_address
daemon kube-scheduler "${alone[@]}"
daemon kube-controller-manager "${alone[@]}" --enable-hostpath-provisioner --root-ca-file ca.crt \
  --controllers nodelifecycle,persistentvolume-binder,pv-protection,pvc-protection,root-ca-cert-publisher,serviceaccount
kubectl create -f - -f role.yaml >logs/objects <<END
apiVersion: v1
kind: Namespace
metadata: {name: sandboxes}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: folders, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}
provisioner: kubernetes.io/host-path
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: prestage}
roleRef: {kind: Role, name: prestage-sandboxes}
subjects: [{kind: User, name: prestage}]
END
is_schedulable() { [[ $(kubectl get node node -o 'jsonpath={.metadata.name}{.spec.taints}') == node ]]; }
await is_schedulable
await kubectl get serviceaccount default

cat >./env <<END
export KUBECONFIG=${folder@Q}/prestage.yaml
export PRESTAGE_BACKEND=kubernetes
export PRESTAGE_KUBERNETES_REGISTRY=127.0.0.1:$registry_port/sandboxes
alias kubectl="${tools@Q}/conda/bin/kubectl --kubeconfig ${folder@Q}/admin.yaml"
END
echo ready
while read -r order && [[ $order == restart ]]; do
  kill -KILL "$api_server"
  wait "$api_server" 2>/dev/null || true
  start_api_server
  await kubectl get --raw /readyz
  echo ready
done
