# shellcheck shell=bash
# shellcheck disable=SC2153  # scripts/check-deploy sets WORK_DIRECTORY.
# For scripts/check-deploy: buildah runs the Dockerfiles' steps in a chroot, on a Debian 13 base
# that mmdebstrap builds. Images named localhost/sidepost* stay in buildah's store for the next run.

# shellcheck source=scripts/lib/go.sh
. "$ROOT/scripts/lib/go.sh"
# shellcheck source=tests/servers/stack.sh
. "$ROOT/tests/servers/stack.sh"

export BUILDAH_ISOLATION=chroot
BASE_IMAGE=localhost/sidepost-base

ensure_base_image_installed() {
  local container
  ensure_packages_installed buildah mmdebstrap debian-archive-keyring git
  buildah inspect --type image $BASE_IMAGE &>/dev/null && return
  begin_install "building a Debian 13 base image"
  update_apt_index
  run_capturing_output mmdebstrap --variant=minbase --keyring "$DEBIAN_KEYRING" \
    --dpkgopt='path-exclude=/usr/share/'{doc,man,info,locale}'/*' \
    --dpkgopt='path-include=/usr/share/doc/*/copyright' --dpkgopt=force-unsafe-io \
    trixie "$WORK_DIRECTORY/base.tar" "$(get_debian_mirror)"
  container=$(buildah from scratch)
  run_capturing_output buildah add "$container" "$WORK_DIRECTORY/base.tar" /
  buildah config --env PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin "$container"
  run_capturing_output buildah commit --rm "$container" $BASE_IMAGE
}

# build_image DOCKERFILE TAG [OPTION...]
build_image() {
  buildah build --layers --pull-never --build-arg BASE=$BASE_IMAGE \
    --file "$WORK_DIRECTORY/clone/docker/$1" --tag "localhost/$2" "${@:3}" "$WORK_DIRECTORY/clone" \
    >&2
}

build_images() {
  ensure_base_image_installed
  run_capturing_output git clone "file://$ROOT" "$WORK_DIRECTORY/clone"
  build_image Dockerfile sidepost-build --target build
  build_image Dockerfile sidepost
  build_image demo.Dockerfile sidepost-demo
}

# create_container IMAGE: sets `container`, which is removed when the current subshell exits.
create_container() {
  container=$(buildah from --pull-never "$1")
  trap 'buildah rm "$container" >/dev/null' EXIT
}

# Tests a pod's life cycle against real servers, with the sidecar running inside the image.
check_image() (
  create_container localhost/sidepost
  buildah run "$container" -- sidepost --version
  run_capturing_output buildah push localhost/sidepost "oci-archive:$WORK_DIRECTORY/image.tar"
  log_info "the image is $(($(stat -c %s "$WORK_DIRECTORY/image.tar") / 1000000)) MB compressed"
  IMAGE_ROOT=$(buildah mount "$container")
  IMAGE_USER=$(buildah inspect --format '{{.OCIv1.Config.User}}' "$container")
  [[ $IMAGE_USER =~ ^[1-9] ]] ||
    exit_with_error "the image's user is '$IMAGE_USER', not a numeric non-root uid"
  export IMAGE_ROOT IMAGE_USER SIDEPOST_BIN=$ROOT/tests/deploy/in-image
  generate_go_stubs
  (start_private_stack && go -C tests test -count=1 -v ./deploy)
)

check_demo_image() (
  create_container localhost/sidepost-demo
  run_capturing_output buildah run "$container" -- python3 orders.py --help
)

# Runs the demo, which uses `sidepost dev`, with the binary from `cmake --install`, after deleting
# the checkout and its cache.
check_install() (
  create_container localhost/sidepost-build
  buildah run --volume "$WORK_DIRECTORY:/mnt" "$container" -- bash -ec '
    cp /packages/*.deb /mnt
    cmake --install build --prefix /opt/sidepost
    rm -r /src/* ~/.cache/sidepost
    if grep -rlE "/src/(daemon|build|proto)" /opt/sidepost; then exit 1; fi
    if readelf --dynamic /opt/sidepost/bin/sidepost | grep -E "RPATH|RUNPATH"; then exit 1; fi
    SIDEPOST_BIN=/opt/sidepost/bin/sidepost /mnt/clone/scripts/demo'
)

check_deb() (
  create_container $BASE_IMAGE
  buildah run --env DEBIAN_FRONTEND=noninteractive --volume "$WORK_DIRECTORY:/mnt" \
    "$container" -- bash -ec '
    dpkg-deb --field /mnt/*.deb Package Version Installed-Size Depends
    apt-get update -qq
    apt-get install -qq --no-install-recommends /mnt/*.deb >/dev/null
    test -f /usr/include/sidepost/v1/sidecar.proto
    DATABASE_URL=postgresql:// KAFKA_BROKERS=kafka:9092 \
      sidepost check -c /usr/share/sidepost/minimal.yaml
    SIDEPOST_BIN=/usr/bin/sidepost /mnt/clone/scripts/demo
    apt-get install -qq --no-install-recommends systemd >/dev/null
    systemd-analyze verify --recursive-errors=no sidepost@orders.service'
)

check_packages() {
  ((EUID == 0)) || exit_with_error "the packages check uses mount and chroot; run it as root"
  build_images
  check_image
  check_demo_image
  check_install
  check_deb
}
