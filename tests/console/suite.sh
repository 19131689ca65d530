# shellcheck shell=bash
# Runs the web console's tests and linters. The console itself has no build step.

ensure_console_tools_installed() {
  ensure_node_installed
  [[ $ROOT/tests/console/node_modules -nt $ROOT/tests/console/package-lock.json ]] ||
    run_capturing_output npm --prefix "$ROOT/tests/console" ci --ignore-scripts
}

ensure_console_browser_installed() {
  ensure_console_tools_installed
  command -v chromium >/dev/null || ensure_packages_installed chromium fonts-dejavu-core
}

run_console_tests() {
  ensure_console_browser_installed
  npm --prefix "$ROOT/tests/console" --silent test
}

lint_console() {
  ensure_console_tools_installed
  npm --prefix "$ROOT/tests/console" --silent run lint
}
