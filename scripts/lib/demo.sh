# shellcheck shell=bash
# Installs the dependencies of the services in examples/demo.

# shellcheck source=scripts/lib/install.sh
. "$(dirname "${BASH_SOURCE[0]}")/install.sh"

ensure_demo_packages_installed() {
  ensure_packages_installed python3 python3-grpcio python3-protobuf python3-psycopg
}

# generate_demo_stubs DIRECTORY
generate_demo_stubs() {
  ensure_packages_installed protobuf-compiler protobuf-compiler-grpc libprotobuf-dev
  mkdir -p "$1"
  protoc -I "$ROOT/proto" --plugin=protoc-gen-grpc=/usr/bin/grpc_python_plugin \
    --python_out="$1" --pyi_out="$1" --grpc_out="$1" sidepost/v1/sidecar.proto
}
