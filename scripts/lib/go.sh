# shellcheck shell=bash
# Prepares the Go module in tests/: the chaos test, the benchmark and the client tests.

# shellcheck source=scripts/lib/install.sh
. "$(dirname "${BASH_SOURCE[0]}")/install.sh"

# Adds Go to PATH and generates the stubs of proto/ with the plugins that tests/go.mod pins.
generate_go_stubs() {
  local proto plugin arguments=() protos=("$ROOT"/proto/sidepost/v1/*.proto)
  ensure_go_installed
  ensure_packages_installed protobuf-compiler libprotobuf-dev
  for plugin in go go-grpc; do
    arguments+=("--plugin=protoc-gen-$plugin=$(go -C "$ROOT/tests" tool -n "protoc-gen-$plugin")"
      "--${plugin}_out=module=sidepost/tests:$ROOT/tests")
    for proto in "${protos[@]#"$ROOT"/proto/}"; do
      arguments+=("--${plugin}_opt=M$proto=sidepost/tests/support/stubs/sidepostv1")
    done
  done
  protoc -I "$ROOT/proto" "${arguments[@]}" "${protos[@]}"
}
