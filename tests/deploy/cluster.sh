# shellcheck shell=bash
# For scripts/check-deploy: a Kubernetes control plane on loopback. It has no node, so its pods are
# admitted and never run.

# shellcheck source=tests/servers/process.sh
. "$ROOT/tests/servers/process.sh"

# start_control_plane_component NAME READY_PATTERN ARGUMENT...
start_control_plane_component() {
  mkdir -p "$WORK_DIRECTORY/$1"
  define_server "$WORK_DIRECTORY/$1" KILL "$2" "$1" "${@:3}"
  (start_server "$WORK_DIRECTORY/$1")
  wait_until_ready "$WORK_DIRECTORY/$1"
}

stop_control_plane() {
  local name
  for name in kube-controller-manager kube-apiserver etcd; do
    stop_server "$WORK_DIRECTORY/$name" KILL
  done
}

start_control_plane() {
  local etcd peer port token
  ensure_conda_tools_installed kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd=3.4.16
  ensure_packages_installed openssl
  etcd=http://127.0.0.1:$(reserve_port "$WORK_DIRECTORY")
  peer=http://127.0.0.1:$(reserve_port "$WORK_DIRECTORY")
  port=$(reserve_port "$WORK_DIRECTORY")
  token=$(openssl rand -hex 16)
  echo "$token,admin,1,system:masters" >"$WORK_DIRECTORY/tokens"
  run_capturing_output openssl genrsa -out "$WORK_DIRECTORY/accounts.key"

  trap stop_control_plane EXIT
  start_control_plane_component etcd 'ready to serve client requests' --listen-client-urls "$etcd" \
    --advertise-client-urls "$etcd" --listen-peer-urls "$peer" \
    --initial-advertise-peer-urls "$peer" --initial-cluster "default=$peer"
  start_control_plane_component kube-apiserver 'all system priority classes' \
    --etcd-servers "$etcd" --bind-address 127.0.0.1 --advertise-address 127.0.0.1 \
    --endpoint-reconciler-type none --secure-port "$port" --cert-dir . \
    --token-auth-file "$WORK_DIRECTORY/tokens" --authorization-mode RBAC \
    --service-account-issuer https://127.0.0.1 \
    --service-account-key-file "$WORK_DIRECTORY/accounts.key" --service-account-signing-key-file \
    "$WORK_DIRECTORY/accounts.key" --service-cluster-ip-range 10.0.0.0/24

  export KUBECONFIG=$WORK_DIRECTORY/kubeconfig KUBECACHEDIR=$WORK_DIRECTORY/kubecache
  run_capturing_output kubectl config set-cluster local --server "https://127.0.0.1:$port" \
    --certificate-authority "$WORK_DIRECTORY/kube-apiserver/apiserver.crt"
  run_capturing_output kubectl config set-credentials admin --token "$token"
  run_capturing_output kubectl config set-context local --cluster local --user admin
  run_capturing_output kubectl config use-context local
  start_control_plane_component kube-controller-manager 'Caches are synced' \
    --kubeconfig "$KUBECONFIG" --secure-port 0 --leader-elect=false \
    --controllers deployment,replicaset,job,serviceaccount
}

# apply_manifest NAMESPACE: applies $WORK_DIRECTORY/NAMESPACE.yaml, and waits for its Deployment's
# and Job's pods.
apply_manifest() {
  local deadline=$((SECONDS + 60))
  run_capturing_output kubectl create namespace "$1"
  run_capturing_output kubectl label namespace "$1" \
    pod-security.kubernetes.io/{enforce,warn}=restricted
  kubectl apply --namespace "$1" --warnings-as-errors --validate=strict \
    --filename "$WORK_DIRECTORY/$1.yaml"
  until [[ $(kubectl get pods -n "$1" -l sidepost=enabled -o name | wc -l) == 3 ]]; do
    ((SECONDS < deadline)) ||
      exit_with_error "$1 does not have 3 pods after 60 s: $(kubectl get events -n "$1")"
    sleep 0.5
  done
  [[ $(kubectl run unconfined -n "$1" --image any 2>&1) == *'violates PodSecurity'* ]] ||
    exit_with_error "the namespace $1 does not enforce the restricted profile"
}

get_sidecar_spec() {
  kubectl get deployment orders --namespace "$1" --output \
    'jsonpath={..initContainers[0]} {..terminationGracePeriodSeconds}{"\n"}' | sed 's/,/,\n/g'
}

check_cluster() {
  render_manifests
  start_control_plane
  apply_manifest kustomize
  apply_manifest helm
  diff <(get_sidecar_spec kustomize) <(get_sidecar_spec helm) ||
    exit_with_error "Kustomize and Helm add different sidecars"
}
