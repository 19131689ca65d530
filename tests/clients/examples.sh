# shellcheck shell=bash
# Builds and lints the four services in examples/, with the commands of examples/README.md.

# Prepends to PATH a Python environment with the example's packages.
ensure_example_python_installed() {
  local requirements
  mapfile -t requirements < <(grep -h == "$ROOT"/examples/python/requirements*.txt)
  ensure_python_tools_installed "${requirements[@]}"
}

# Builds the examples, and adds their runtimes to PATH.
build_examples() {
  ensure_example_python_installed
  ensure_go_installed
  ensure_packages_installed protobuf-compiler libprotobuf-dev
  ensure_node_installed
  command -v javac >/dev/null || ensure_packages_installed default-jdk-headless
  command -v mvn >/dev/null || ensure_packages_installed maven

  run_capturing_output env -C "$ROOT/examples/python" python -m grpc_tools.protoc -I ../../proto \
    --python_out=. --pyi_out=. --grpc_python_out=. sidepost/v1/sidecar.proto
  run_capturing_output go -C "$ROOT/examples/go" generate
  run_capturing_output go -C "$ROOT/examples/go" build
  run_capturing_output npm --prefix "$ROOT/examples/typescript" ci
  run_capturing_output npm --prefix "$ROOT/examples/typescript" run build
  run_capturing_output mvn --batch-mode --file "$ROOT/examples/java"
}

# The compilers of Go, TypeScript and Java check the types as they build.
lint_examples() (
  build_examples
  cd "$ROOT/examples/python" || return
  run_capturing_output ruff format --no-cache --diff
  run_capturing_output ruff check --no-cache
  run_capturing_output mypy --cache-dir "$ROOT/.cache/mypy-examples"
  cd ../go || return
  [[ -z $(gofmt -l .) ]] || exit_with_error "examples/go is not formatted; run gofmt -w"
  run_capturing_output go vet .
  run_capturing_output npm --prefix ../typescript run lint
  run_capturing_output mvn --batch-mode --file ../java checkstyle:check
)
