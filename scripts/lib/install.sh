# shellcheck shell=bash
# Installs missing dependencies on Debian 12 or 13, as root or through sudo, and logs each first.
# Anything that is not a Debian package is installed under $CACHE.

# shellcheck source=scripts/lib/common.sh
. "$(dirname "${BASH_SOURCE[0]}")/common.sh"

DEBIAN_KEYRING=/usr/share/keyrings/debian-archive-keyring.gpg

is_install_allowed() { [[ -z ${SIDEPOST_NO_INSTALL:-} ]]; }

# begin_install MESSAGE: logs MESSAGE, or exits if --no-install was given.
begin_install() {
  is_install_allowed || exit_with_error "a dependency is missing, and --no-install prevents $*"
  log_info "$*"
}

run_as_root() {
  if ((EUID == 0)); then
    "$@"
  else
    command -v sudo >/dev/null || exit_with_error "'$*' requires root, and sudo is not installed"
    sudo "$@"
  fi
}

get_debian_release() { sed -n 's/^VERSION_CODENAME=//p' /etc/os-release; }

update_apt_index() {
  [[ -n ${APT_UPDATED:-} ]] || run_capturing_output run_as_root apt-get update
  APT_UPDATED=1
}

# Prints the Debian mirror that this machine is configured to use.
get_debian_mirror() {
  # shellcheck disable=SC2016  # apt expands this, not the shell.
  apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' "Codename: $(get_debian_release)" |
    sed -n 1p | grep . || exit_with_error "apt has no source for Debian $(get_debian_release)"
}

list_missing_packages() {
  local package
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      echo "$package"
  done
}

install_apt_packages() {
  run_capturing_output run_as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y --no-install-recommends -o DPkg::Lock::Timeout=300 "$@"
}

# ensure_packages_installed PACKAGE...: does nothing with --no-install, because the system may
# provide the same files through other packages.
ensure_packages_installed() {
  local missing
  is_install_allowed || return 0
  command -v apt-get >/dev/null ||
    exit_with_error "apt-get not found: use Debian 12 or 13, or pass --no-install"
  mapfile -t missing < <(list_missing_packages "$@")
  ((${#missing[@]})) || return 0
  log_info "installing Debian packages: ${missing[*]}"
  update_apt_index
  install_apt_packages "${missing[@]}"
}

# ensure_backports_installed PACKAGE...: installs from bookworm-backports on Debian 12, and from
# the main suite on other releases.
ensure_backports_installed() {
  local missing mirror
  is_install_allowed || return 0
  if [[ $(get_debian_release) != bookworm ]]; then
    ensure_packages_installed "$@"
    return
  fi
  mapfile -t missing < <(list_missing_packages "$@")
  ((${#missing[@]})) || return 0
  log_info "installing from bookworm-backports: ${missing[*]}"
  update_apt_index
  if [[ -z $(apt-get indextargets 'Codename: bookworm-backports') ]]; then
    local list=/etc/apt/sources.list.d/sidepost-backports.list
    log_info "adding $list"
    mirror=$(get_debian_mirror)
    echo "deb [signed-by=$DEBIAN_KEYRING] $mirror bookworm-backports main" |
      run_as_root tee "$list" >/dev/null
    run_capturing_output run_as_root apt-get update
  fi
  install_apt_packages "${@/%//bookworm-backports}"
}

# Adds Go 1.21 or later to PATH. Go downloads a newer toolchain if a go.mod requires one.
ensure_go_installed() {
  [[ $(go env GOVERSION 2>/dev/null) =~ ^go1\.([0-9]+) ]] && ((BASH_REMATCH[1] >= 21)) && return
  ensure_packages_installed ca-certificates
  local version=1.24
  [[ $(get_debian_release) != bookworm ]] || version=1.23
  ensure_backports_installed "golang-$version-go"
  export PATH=/usr/lib/go-$version/bin:$PATH
}

# ensure_go_tools_installed PACKAGE@VERSION...: builds them into $CACHE and adds them to PATH.
ensure_go_tools_installed() {
  local tool directory
  ensure_go_installed
  for tool; do
    directory=$CACHE/go-tools/${tool//\//_}
    if [[ ! -d $directory ]]; then
      begin_install "building $tool"
      run_capturing_output env GOBIN="$directory" go install "$tool"
    fi
    export PATH=$directory:$PATH
  done
}

ensure_java_installed() {
  command -v java >/dev/null || ensure_packages_installed default-jre-headless
}

# ensure_maven_jars_installed DIRECTORY GROUP:ARTIFACT:VERSION...: unless DIRECTORY exists,
# downloads those jars and their runtime dependencies into it.
ensure_maven_jars_installed() {
  [[ -d $1 ]] && return
  ensure_java_installed
  command -v mvn >/dev/null || ensure_packages_installed maven
  run_with_lock maven fetch_maven_jars "$@"
}

fetch_maven_jars() {
  local directory=$1 work_directory=$1.partial coordinates group artifact version
  [[ -d $directory ]] && return
  shift
  begin_install "fetching through Maven into $directory: $*"
  rm -rf "$work_directory"
  mkdir -p "$work_directory"
  {
    echo '<project><modelVersion>4.0.0</modelVersion>'
    echo '<groupId>sidepost</groupId><artifactId>jars</artifactId><version>1</version>'
    echo '<dependencies>'
    for coordinates; do
      IFS=: read -r group artifact version <<<"$coordinates"
      echo "<dependency><groupId>$group</groupId><artifactId>$artifact</artifactId>"
      echo "<version>$version</version></dependency>"
    done
    echo '</dependencies></project>'
  } >"$work_directory/pom.xml"
  run_capturing_output mvn --batch-mode --quiet --file "$work_directory/pom.xml" \
    -DincludeScope=runtime -DoutputDirectory="$work_directory/jars" \
    org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies
  mv "$work_directory/jars" "$directory"
  rm -rf "$work_directory"
}

# ensure_python_tools_installed NAME==VERSION...: installs them into one environment under $CACHE
# and adds it to PATH.
ensure_python_tools_installed() {
  local directory
  directory=$CACHE/python-tools/$(cksum <<<"$*" | cut -d' ' -f1)
  if [[ ! -f $directory/installed ]]; then
    ensure_packages_installed python3-venv
    begin_install "installing from PyPI into $directory: $*"
    run_capturing_output /usr/bin/python3 -m venv --clear "$directory"
    run_capturing_output "$directory/bin/pip" install "$@"
    touch "$directory/installed"
  fi
  export PATH=$directory/bin:$PATH
}

ensure_node_installed() { command -v npm >/dev/null || ensure_packages_installed nodejs npm; }

# ensure_npm_tool_installed NAME@VERSION: installs it under $CACHE and adds its programs to PATH.
ensure_npm_tool_installed() {
  local directory=$CACHE/npm-tools/${1//\//_}
  ensure_node_installed
  if [[ ! -d $directory/node_modules/.bin ]]; then
    begin_install "installing from npm into $directory: $1"
    run_capturing_output npm install --prefix "$directory" "$1"
  fi
  export PATH=$directory/node_modules/.bin:$PATH
}

# ensure_conda_tools_installed NAME=VERSION...: installs them into one environment under $CACHE
# and adds it to PATH.
ensure_conda_tools_installed() {
  local directory
  directory=$CACHE/conda-tools/$(cksum <<<"$*" | cut -d' ' -f1)
  if [[ ! -f $directory/installed ]]; then
    command -v micromamba >/dev/null || exit_with_error "installing $* requires micromamba on PATH"
    begin_install "installing from conda-forge into $directory: $*"
    run_capturing_output micromamba create -y -p "$directory" -c conda-forge "$@"
    touch "$directory/installed"
  fi
  export PATH=$directory/bin:$PATH
}
