# shellcheck shell=bash
# Runs test suites against a private stack, for scripts/test, sanitize and check-deploy.

# Starts a stack for this run only, exports its addresses, and stops it when the script exits.
start_private_stack() {
  local addresses
  export SIDEPOST_STACK=run-$$
  trap '"$ROOT/scripts/stack" down' EXIT
  log_info "starting Postgres and Kafka"
  addresses=$("$ROOT/scripts/stack" up)
  # shellcheck disable=SC2086,SC2163  # One NAME=VALUE a line.
  export $addresses
}

# run_ctest BUILD_DIRECTORY [CTEST_ARGUMENT...]: runs two tests per core, because the tests are
# I/O-bound.
run_ctest() {
  ctest --test-dir "$1" --parallel $((2 * $(nproc))) --output-on-failure --no-tests=error "${@:2}"
}
