# shellcheck shell=bash
# Installs Postgres and Apache Kafka.

# shellcheck source=scripts/lib/install.sh
. "$(dirname "${BASH_SOURCE[0]}")/install.sh"

KAFKA_VERSION=4.1.0
KAFKA_JARS=$CACHE/apache-kafka-$KAFKA_VERSION

# Sets POSTGRES_BIN to the directory of the server's programs.
ensure_postgres_installed() {
  if [[ -z ${POSTGRES_VERSION:-} ]]; then
    local pattern='/usr/lib/postgresql/*/bin/initdb' initdb_path
    compgen -G "$pattern" >/dev/null || ensure_packages_installed postgresql
    initdb_path=$(compgen -G "$pattern" || command -v initdb) ||
      exit_with_error "initdb not found in /usr/lib/postgresql or on PATH; install Postgres"
    POSTGRES_BIN=$(dirname "$(sort -V <<<"$initdb_path" | tail -1)")
    return
  fi
  [[ $POSTGRES_VERSION =~ ^[0-9]+$ ]] ||
    exit_with_error "POSTGRES_VERSION='$POSTGRES_VERSION' is not a major version, such as 15"
  # The user that runs the server cannot read root's $CACHE.
  local prefix=$CACHE/postgres-$POSTGRES_VERSION
  ((EUID != 0)) || prefix=/var/cache/sidepost/postgres-$POSTGRES_VERSION
  POSTGRES_BIN=$prefix/bin
  [[ -x $POSTGRES_BIN/initdb ]] && return
  command -v micromamba >/dev/null ||
    exit_with_error "POSTGRES_VERSION=$POSTGRES_VERSION requires micromamba on PATH"
  begin_install "installing Postgres $POSTGRES_VERSION from conda-forge into $prefix"
  run_capturing_output micromamba create -y -p "$prefix" -c conda-forge \
    "postgresql=$POSTGRES_VERSION"
}

ensure_kafka_installed() {
  ensure_java_installed
  ensure_maven_jars_installed "$KAFKA_JARS" "org.apache.kafka:kafka_2.13:$KAFKA_VERSION" \
    "org.apache.kafka:kafka-tools:$KAFKA_VERSION" org.slf4j:slf4j-simple:1.7.36
}
