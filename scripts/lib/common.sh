# shellcheck shell=bash
# Sourced by every script: ROOT (the checkout), CACHE (the cache directory) and logging.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/sidepost
export ROOT CACHE

# Every script accepts --no-install, in any position. It is removed from the arguments here, and
# reaches child scripts as SIDEPOST_NO_INSTALL.
remaining_arguments=()
for argument; do
  case $argument in
    --no-install) export SIDEPOST_NO_INSTALL=1 ;;
    *) remaining_arguments+=("$argument") ;;
  esac
done
set -- "${remaining_arguments[@]}"

# log_info MESSAGE: writes to stderr, so that a script's stdout contains only its result.
log_info() { printf '==> %s\n' "$*" >&2; }

exit_with_error() {
  printf '%s: %s\n' "${0##*/}" "$*" >&2
  exit 1
}

# Prints the comment at the top of the running script.
print_usage() {
  sed -n '2,/^[^#]/s/^# \?//p' "$0"
  printf '\n--no-install uses the packages and tools that are present, and installs none.\n'
}

# run_capturing_output COMMAND...: prints the command's output only if it fails.
run_capturing_output() {
  local output
  output=$("$@" 2>&1) && return
  printf '%s\n' "$output" >&2
  exit_with_error "command failed: $*"
}

# run_with_lock NAME COMMAND...: runs the command under the exclusive file lock NAME.
run_with_lock() {
  mkdir -p "$CACHE"
  (
    flock 8
    "${@:2}" 8>&-
  ) 8>"$CACHE/$1.lock"
}
