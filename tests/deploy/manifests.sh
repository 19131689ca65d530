# shellcheck shell=bash
# shellcheck disable=SC2153  # scripts/check-deploy sets WORK_DIRECTORY.
# For scripts/check-deploy: renders and lints the manifests.

print_alert_rules_manifest() {
  cat <<'YAML'
# Made from ../prometheus/alerts.yaml by `scripts/check-deploy --update`.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: sidepost
spec:
YAML
  sed -n '/^groups:/,$ { s/^./  &/; p }' "$ROOT/deploy/prometheus/alerts.yaml"
}

# Writes the two examples to $WORK_DIRECTORY/kustomize.yaml and $WORK_DIRECTORY/helm.yaml.
render_manifests() {
  ensure_conda_tools_installed kubernetes-helm=4.2.0 kustomize=5.8.1 docker-compose=5.5.1
  kustomize build deploy/kustomize/example >"$WORK_DIRECTORY/kustomize.yaml"
  cp -r deploy/helm "$WORK_DIRECTORY"
  run_capturing_output helm dependency update --skip-refresh "$WORK_DIRECTORY/helm/example"
  helm template orders "$WORK_DIRECTORY/helm/example" >"$WORK_DIRECTORY/helm.yaml"
}

# check_rendered_topology MANIFEST
check_rendered_topology() {
  echo postgresql://orders@postgres/orders >"$WORK_DIRECTORY/database-url"
  awk \
    '!/^    / { inside = 0 } inside { print substr($0, 5) } /^  topology.yaml: \|/ { inside = 1 }' \
    "$1" | sed "s|/run/secrets/sidepost|$WORK_DIRECTORY|" >"$WORK_DIRECTORY/topology.yaml"
  run_capturing_output "${SIDEPOST_BIN:-build/sidepost}" check -c "$WORK_DIRECTORY/topology.yaml"
}

check_manifests() {
  [[ -n ${SIDEPOST_BIN:-} ]] || scripts/build
  render_manifests
  run_capturing_output helm lint --strict "$WORK_DIRECTORY/helm/sidepost" \
    "$WORK_DIRECTORY/helm/example"
  helm template orders "$WORK_DIRECTORY/helm/example" \
    --set sidepost.topology.shutdown_timeout=1m30s |
    grep 'terminationGracePeriodSeconds: 125$' >/dev/null ||
    exit_with_error "the chart's grace period does not follow shutdown_timeout"
  check_rendered_topology "$WORK_DIRECTORY/kustomize.yaml"
  check_rendered_topology "$WORK_DIRECTORY/helm.yaml"
  docker-compose --file docker/compose.yaml config --quiet
  run_capturing_output kustomize build deploy/monitoring
  print_alert_rules_manifest | cmp -s - deploy/monitoring/rules.yaml ||
    exit_with_error "deploy/monitoring/rules.yaml is out of date; run scripts/check-deploy --update"
}
