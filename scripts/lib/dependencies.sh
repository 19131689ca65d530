# shellcheck shell=bash
# Installs the dependencies of the C++ build and tests, and configures CMake to use them.

# shellcheck source=scripts/lib/librdkafka.sh
. "$(dirname "${BASH_SOURCE[0]}")/librdkafka.sh"

ensure_build_packages_installed() {
  ensure_packages_installed g++ cmake ninja-build pkgconf libpq-dev libgrpc++-dev libprotobuf-dev \
    protobuf-compiler protobuf-compiler-grpc libyaml-cpp-dev libspdlog-dev libfmt-dev \
    libsimdjson-dev libcli11-dev libmicrohttpd-dev prometheus-cpp-dev libssl-dev \
    libsasl2-dev libcurl4-openssl-dev liblz4-dev libzstd-dev zlib1g-dev libmimalloc-dev
  ensure_backports_installed opentelemetry-cpp-dev
}

ensure_build_dependencies_installed() {
  ensure_build_packages_installed
  ensure_librdkafka_installed
}

ensure_test_dependencies_installed() {
  ensure_packages_installed librapidcheck-dev
  # libspdlog-dev depends on catch2, so catch2 must be upgraded to version 3 too.
  ensure_backports_installed libcatch2-dev catch2
}

# The programs that the C++ tests execute, besides the servers.
ensure_test_programs_installed() {
  ensure_packages_installed openssl postgresql
}

# configure_preset PRESET [CMAKE_ARGUMENT...]: -U discards the librdkafka paths that an existing
# build directory has cached, which may belong to another version.
configure_preset() {
  run_capturing_output cmake -S "$ROOT" --preset "$1" -U '*rdkafka*' \
    -DCMAKE_PREFIX_PATH="$LIBRDKAFKA_PREFIX" "${@:2}"
}
