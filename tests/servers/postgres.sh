# shellcheck shell=bash
# Private Postgres servers, standbys and poolers, for scripts/server.

# Postgres and PgBouncer refuse to run as root.
RUN_AS_SERVER_USER=()
((EUID != 0)) || RUN_AS_SERVER_USER=(setpriv --reuid=nobody --regid=nogroup --clear-groups)

chown_to_server_user() { ((EUID != 0)) || chown -R nobody:nogroup "$@"; }

get_database_url() {
  [[ -f $1/password ]] ||
    exit_with_error "expected the directory of a Postgres server, not '$1'; see --help"
  echo "postgresql://postgres:$(<"$1/password")@127.0.0.1:$(<"$1/port")/postgres"
}

# write_database_url DIRECTORY: reserves a port and writes DIRECTORY/env. Reads DIRECTORY/password.
write_database_url() {
  reserve_port "$1" >"$1/port"
  install -m 600 /dev/null "$1/env"
  echo "DATABASE_URL=$(get_database_url "$1")" >"$1/env"
}

prepare_data_directory() {
  chmod a+x "$1"
  mkdir -m 700 "$1/data"
  chown_to_server_user "$1/data"
  "${RUN_AS_SERVER_USER[@]}" test -w "$1/data" ||
    exit_with_error "the user nobody cannot access $1; use a directory under /tmp"
  cd "$1" || return
}

define_postgres() {
  local setting
  write_database_url "$1"
  for setting in listen_addresses=127.0.0.1 "port=$(<"$1/port")" unix_socket_directories= \
    dynamic_shared_memory_type=mmap "${SETTINGS[@]}"; do
    echo "${setting%%=*} = '${setting#*=}'"
  done >>"$1/data/postgresql.conf"
  # After a crash the lock file may name a zombie process.
  # shellcheck disable=SC2016  # The inner shell expands it.
  define_server "$1" INT 'ready to accept (read.only )?connections' "${RUN_AS_SERVER_USER[@]}" \
    sh -c 'rm -f data/postmaster.pid && exec "$0" -D data' "$POSTGRES_BIN/postgres"
}

create_postgres() {
  ensure_postgres_installed
  prepare_data_directory "$1"
  od -An -N12 -tx1 /dev/urandom | tr -d ' ' | install -m 600 /dev/stdin "$1/password"
  chown_to_server_user "$1/password"
  run_capturing_output "${RUN_AS_SERVER_USER[@]}" "$POSTGRES_BIN/initdb" --pgdata data \
    --username postgres --pwfile password --auth scram-sha-256 --encoding UTF8 --locale C --no-sync
  define_postgres "$1"
}

create_standby() {
  local primary
  primary=$(get_database_url "$UPSTREAM")
  ensure_postgres_installed
  prepare_data_directory "$1"
  cp -p "$UPSTREAM/password" "$1"
  run_capturing_output "${RUN_AS_SERVER_USER[@]}" "$POSTGRES_BIN/pg_basebackup" \
    --dbname "$primary" --pgdata data --write-recovery-conf --checkpoint fast --no-sync
  define_postgres "$1"
}

promote_standby() {
  ensure_postgres_installed
  cd "$1" || return
  run_capturing_output "${RUN_AS_SERVER_USER[@]}" "$POSTGRES_BIN/pg_ctl" promote --wait \
    --pgdata data
}

# A pooler in transaction mode, for every database and every role that has a password.
create_pgbouncer() {
  get_database_url "$UPSTREAM" >/dev/null
  ensure_packages_installed pgbouncer
  chmod a+x "$1"
  cp -p "$UPSTREAM/password" "$1"
  write_database_url "$1"
  echo "\"postgres\" \"$(<"$1/password")\"" | install -m 600 /dev/stdin "$1/users"
  chown_to_server_user "$1/users"
  printf '%s\n' '[databases]' "* = host=127.0.0.1 port=$(<"$UPSTREAM/port")" '[pgbouncer]' \
    listen_addr=127.0.0.1 "listen_port=$(<"$1/port")" unix_socket_dir= pool_mode=transaction \
    auth_type=scram-sha-256 auth_file=users auth_user=postgres max_client_conn=500 \
    server_login_retry=1 "${SETTINGS[@]}" | install -m 644 /dev/stdin "$1/pgbouncer.ini"
  define_server "$1" QUIT 'process up' "${RUN_AS_SERVER_USER[@]}" /usr/sbin/pgbouncer pgbouncer.ini
}

# Routes the pooler's subsequent transactions to another server. Its clients stay connected.
repoint_pgbouncer() {
  get_database_url "$2" >/dev/null
  sed -i "/^\* = /s/port=.*/port=$(<"$2/port")/" "$1/pgbouncer.ini"
  signal_server "$1" HUP
}
