# shellcheck shell=bash
# Runs steps in sequence, continues after a failure, and prints a summary.

STEP_RESULTS=()
FAILED_STEP_COUNT=0

# run_step NAME COMMAND...
run_step() {
  local start_seconds=$SECONDS status result=ok
  log_info "$1"
  # Inside `if` or `||`, bash would ignore the failures within a function.
  set +e
  (set -e && "${@:2}")
  status=$?
  set -e
  ((status == 0)) || result=FAILED FAILED_STEP_COUNT=$((FAILED_STEP_COUNT + 1))
  STEP_RESULTS+=("$(printf '%-6s %4d s  %s' "$result" $((SECONDS - start_seconds)) "$1")")
}

print_step_summary() {
  printf '%s\n' '' "${STEP_RESULTS[@]}" >&2
  ((FAILED_STEP_COUNT == 0))
}
