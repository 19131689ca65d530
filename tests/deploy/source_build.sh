# shellcheck shell=bash
# shellcheck disable=SC2153  # scripts/check-deploy sets WORK_DIRECTORY.
# For scripts/check-deploy: a packager's build, with plain CMake and no preset.

# shellcheck source=scripts/lib/dependencies.sh
. "$ROOT/scripts/lib/dependencies.sh"

# configure_without_preset NAME: configures $WORK_DIRECTORY/NAME, and sets `compile_command`.
configure_without_preset() {
  run_capturing_output cmake -B "$WORK_DIRECTORY/$1" -DCMAKE_PREFIX_PATH="$LIBRDKAFKA_PREFIX"
  compile_command=$(grep '"command".*daemon/main\.cc' "$WORK_DIRECTORY/$1/compile_commands.json")
}

# expect_flags PATTERN EXPECTED: compares the flags of `compile_command` that match PATTERN.
expect_flags() {
  local actual
  actual=$(tr ' ' '\n' <<<"$compile_command" | sed -n "/$1/p" | paste -sd ' ')
  [[ $actual == "$2" ]] || exit_with_error "the flags matching $1 are '$actual', expected '$2'"
}

check_flags() {
  ensure_build_dependencies_installed
  CXXFLAGS='' configure_without_preset default
  expect_flags ^-O -O2
  expect_flags stack-protector -fstack-protector-strong
  expect_flags FORTIFY -D_FORTIFY_SOURCE=2
  CXXFLAGS='-fstack-protector-all -D_FORTIFY_SOURCE=3' configure_without_preset hardened
  expect_flags ^-O -O2
  expect_flags stack-protector -fstack-protector-all
  expect_flags FORTIFY -D_FORTIFY_SOURCE=3
}

# The presets' unity builds can hide a missing #include.
check_source() {
  ensure_build_dependencies_installed
  ensure_packages_installed dpkg-dev make
  CXXFLAGS="$(dpkg-buildflags --get CPPFLAGS) $(dpkg-buildflags --get CXXFLAGS)" \
  LDFLAGS=$(dpkg-buildflags --get LDFLAGS) configure_without_preset source
  cmake --build "$WORK_DIRECTORY/source" --parallel "$(nproc)" >&2
  "$WORK_DIRECTORY/source/sidepost" --version
}
