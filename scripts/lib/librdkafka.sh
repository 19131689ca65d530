# shellcheck shell=bash
# Builds a static librdkafka under $CACHE. Debian 12's 2.0 cannot use SCRAM with Kafka 4, and
# Debian 13's 2.8 can crash when a topic is recreated or a broker restarts.

# shellcheck source=scripts/lib/install.sh
. "$(dirname "${BASH_SOURCE[0]}")/install.sh"

LIBRDKAFKA_VERSION=2.16.0
# Confluent's Node.js client bundles the source. Nothing else in the package is unpacked or run.
LIBRDKAFKA_NPM_PACKAGE=@confluentinc/kafka-javascript@1.11.1
LIBRDKAFKA_NPM_SHA256=9cd471605c9704625581c3b71d56d0d2af20793ef0d51a9a79549b654332716b
LIBRDKAFKA_PATCHES=("$ROOT"/scripts/lib/librdkafka-patches/*.patch)
# ThreadSanitizer intercepts POSIX threads, but not C11 threads.
LIBRDKAFKA_OPTIONS=(--no-download --disable-debug-symbols --disable-c11threads --enable-ssl
  --enable-gssapi --enable-curl --enable-zlib --enable-zstd --enable-lz4-ext)
LIBRDKAFKA_PREFIX=$CACHE/librdkafka-$LIBRDKAFKA_VERSION-$(
  echo "$LIBRDKAFKA_NPM_SHA256 ${LIBRDKAFKA_OPTIONS[*]}" | cat - "${LIBRDKAFKA_PATCHES[@]}" |
    sha256sum | cut -c 1-12
)

# With --no-install and no cached build, CMake looks for the system's librdkafka.
ensure_librdkafka_installed() {
  [[ -d $LIBRDKAFKA_PREFIX ]] && return
  is_install_allowed || return 0
  ensure_packages_installed ca-certificates make patch
  ensure_node_installed
  run_with_lock "${LIBRDKAFKA_PREFIX##*/}" build_librdkafka
}

# Unpacks the verified source into the current directory.
download_librdkafka() {
  local checksum
  run_capturing_output npm pack --ignore-scripts "$LIBRDKAFKA_NPM_PACKAGE"
  checksum=$(sha256sum ./*.tgz | cut -d' ' -f1)
  [[ $checksum == "$LIBRDKAFKA_NPM_SHA256" ]] ||
    exit_with_error "$LIBRDKAFKA_NPM_PACKAGE has SHA-256 $checksum, expected $LIBRDKAFKA_NPM_SHA256"
  tar --extract --file ./*.tgz --no-same-owner --strip-components 3 package/deps/librdkafka
}

patch_librdkafka() {
  local patch_file
  for patch_file in "${LIBRDKAFKA_PATCHES[@]}"; do
    run_capturing_output patch --strip 1 --fuzz 0 --forward --batch --input "$patch_file"
  done
}

# install_librdkafka PREFIX: copies the build in the current directory, with its licences.
install_librdkafka() {
  install -D -m 644 -t "$1/lib" src/librdkafka.a
  install -D -m 644 -t "$1/include/librdkafka" src/rdkafka{,_mock}.h
  install -D -m 644 LICENSES.txt "$1/share/copyright"
  install -D -m 644 /dev/stdin "$1/lib/pkgconfig/rdkafka.pc" <<PC
prefix=\${pcfiledir}/../..
Name: rdkafka
Description: The Apache Kafka C library, static
Version: $LIBRDKAFKA_VERSION
Cflags: -I\${prefix}/include
Libs: -L\${prefix}/lib -lrdkafka -lssl -lcrypto -lcurl -lsasl2 -llz4 -lzstd -lz -lm -pthread
PC
}

build_librdkafka() {
  local work_directory=$LIBRDKAFKA_PREFIX.partial
  [[ -d $LIBRDKAFKA_PREFIX ]] && return
  log_info "building librdkafka $LIBRDKAFKA_VERSION into $LIBRDKAFKA_PREFIX"
  rm -rf "$work_directory"
  mkdir -p "$work_directory"
  cd "$work_directory" || return
  download_librdkafka
  patch_librdkafka
  run_capturing_output ./configure "${LIBRDKAFKA_OPTIONS[@]}"
  run_capturing_output make -C src --jobs "$(nproc)" librdkafka.a
  install_librdkafka prefix
  mv prefix "$LIBRDKAFKA_PREFIX"
  rm -rf "$work_directory"
}
