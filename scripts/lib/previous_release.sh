# shellcheck shell=bash
# The previous release's binary, which the upgrade tests run beside the current one.

# shellcheck source=scripts/lib/common.sh
. "$(dirname "${BASH_SOURCE[0]}")/common.sh"

PREVIOUS_RELEASE_COMMIT=ad6c5d06c46da08525b14bad3199ce7fc5bc41ab # 0.1.0

# Exports SIDEPOST_PREVIOUS_BIN as an absolute path. Unless it is set, it names a build of
# PREVIOUS_RELEASE_COMMIT, which is cached under $CACHE.
ensure_previous_release_built() {
  if [[ -z ${SIDEPOST_PREVIOUS_BIN:-} ]]; then
    SIDEPOST_PREVIOUS_BIN=$CACHE/releases/$PREVIOUS_RELEASE_COMMIT/sidepost
    run_with_lock previous-release build_previous_release "$SIDEPOST_PREVIOUS_BIN"
  fi
  [[ -f $SIDEPOST_PREVIOUS_BIN && -x $SIDEPOST_PREVIOUS_BIN ]] ||
    exit_with_error "SIDEPOST_PREVIOUS_BIN=$SIDEPOST_PREVIOUS_BIN is not an executable file"
  SIDEPOST_PREVIOUS_BIN=$(realpath "$SIDEPOST_PREVIOUS_BIN")
  export SIDEPOST_PREVIOUS_BIN
}

# build_previous_release BINARY: creates BINARY, unless it exists, with that commit's scripts/build.
build_previous_release() {
  local source_directory=${1%/*}/source
  [[ ! -x $1 ]] || return 0
  git -C "$ROOT" cat-file -e "$PREVIOUS_RELEASE_COMMIT^{commit}" 2>/dev/null ||
    exit_with_error "commit $PREVIOUS_RELEASE_COMMIT (the previous release) is missing from" \
      "$ROOT, which is a shallow clone or not a Git checkout; run 'git fetch --unshallow'," \
      "or set SIDEPOST_PREVIOUS_BIN to that release's binary"
  log_info "building the previous release (commit ${PREVIOUS_RELEASE_COMMIT:0:7}) into $1"
  rm -rf "$source_directory"
  mkdir -p "$source_directory"
  git -C "$ROOT" archive "$PREVIOUS_RELEASE_COMMIT" | tar -x -C "$source_directory"
  run_capturing_output "$source_directory/scripts/build"
  mv "$source_directory/build/sidepost" "$1"
  rm -rf "$source_directory"
}
