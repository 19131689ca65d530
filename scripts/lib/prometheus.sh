# shellcheck shell=bash
# Installs Prometheus, for the tests of the alerts and the dashboard.

# shellcheck source=scripts/lib/install.sh
. "$(dirname "${BASH_SOURCE[0]}")/install.sh"

# Adds Debian's prometheus and promtool to PATH. They are unpacked under $CACHE, because
# installing the package would start a server on every interface.
ensure_prometheus_installed() {
  [[ -d $CACHE/prometheus ]] || run_with_lock prometheus unpack_prometheus "$CACHE/prometheus"
  export PATH=$CACHE/prometheus/usr/bin:$PATH
}

unpack_prometheus() {
  local directory=$1 work_directory=$1.partial package packages=(prometheus)
  [[ -d $directory ]] && return
  [[ $(get_debian_release) == bookworm ]] || packages+=(promtool)
  begin_install "unpacking Debian packages into $directory: ${packages[*]}"
  update_apt_index
  rm -rf "$work_directory"
  mkdir -p "$work_directory"
  cd "$work_directory" || return
  run_capturing_output apt-get download "${packages[@]}"
  for package in ./*.deb; do dpkg-deb --extract "$package" root; done
  mv root "$directory"
  rm -rf "$work_directory"
}
