# shellcheck shell=bash
# Controls a background server through the files in its directory: `run` is the start command,
# `ready` the log pattern that indicates readiness, and `stop-signal` the signal for a graceful
# shutdown. `pid`, `started` and `log` belong to the latest start.

START_TIMEOUT_SECONDS=180
STOP_TIMEOUT_SECONDS=60

# reserve_port DIRECTORY: prints a free port that no other call returns while DIRECTORY exists.
# The port is below the ephemeral range, so it is still free after a restart.
reserve_port() { run_with_lock ports reserve_free_port "$1"; }

reserve_free_port() {
  local port
  mkdir -p "$CACHE/ports"
  find "$CACHE/ports" -xtype l -delete
  for port in $(shuf -i 20000-32000 -n 100); do
    grep -qs ":$(printf %04X "$port") " /proc/net/tcp /proc/net/tcp6 && continue
    ln -sT "$1" "$CACHE/ports/$port" 2>/dev/null && echo "$port" && return
  done
  exit_with_error "no free port among 100 sampled from 20000-32000"
}

# define_server DIRECTORY STOP_SIGNAL READY_PATTERN COMMAND...
define_server() {
  local directory=$1
  echo "$2" >"$directory/stop-signal"
  echo "$3" >"$directory/ready"
  shift 3
  echo "cd ${directory@Q} && exec ${*@Q}" >"$directory/run"
}

# Prints a live process's start time, which distinguishes it from a later one with the same pid.
get_process_start_time() {
  local stat
  { stat=$(<"/proc/$1/stat"); } 2>/dev/null || return
  read -ra stat <<<"${stat##*) }"
  # An exited main thread appears as a zombie while the other threads still hold the sockets.
  [[ ${stat[0]} != Z || ${stat[17]} -gt 1 ]] && echo "${stat[19]}"
}

is_server_running() {
  [[ -f $1/started && $(get_process_start_time "$(<"$1/pid")" 2>/dev/null) == "$(<"$1/started")" ]]
}

start_server() {
  is_server_running "$1" && return
  [[ ! -f $1/log ]] || cat "$1/log" >>"$1/previous.log"
  : >"$1/log"
  setsid bash "$1/run" </dev/null &>>"$1/log" &
  echo $! >"$1/pid"
  get_process_start_time $! >"$1/started" || rm "$1/started"
}

wait_until_ready() {
  local deadline=$((SECONDS + START_TIMEOUT_SECONDS))
  until grep -qEf "$1/ready" "$1/log"; do
    if ! is_server_running "$1" || ((SECONDS > deadline)); then
      tail -n 30 "$1/log" >&2
      exit_with_error "the server in $1 exited, or was not ready in $START_TIMEOUT_SECONDS s"
    fi
    sleep 0.05
  done
}

# Prints the pids of the server and its children; Postgres gives each its own process group.
list_server_pids() {
  local pid
  pid=$(<"$1/pid")
  echo "$pid"
  grep -lsx "PPid:.$pid" /proc/[0-9]*/status | cut -d/ -f3 || true
}

signal_server() {
  is_server_running "$1" || exit_with_error "the server in $1 is not running"
  kill -s "$2" "$(<"$1/pid")"
  list_server_pids "$1" | xargs kill -s "$2" 2>/dev/null || true
}

# stop_server DIRECTORY SIGNAL: returns once the server and its children have exited.
stop_server() {
  local pid pids deadline=$((SECONDS + STOP_TIMEOUT_SECONDS))
  is_server_running "$1" || return 0
  if [[ $2 == KILL ]]; then
    kill -s STOP "$(<"$1/pid")"
    mapfile -t pids < <(list_server_pids "$1")
    kill -s KILL "${pids[@]}" 2>/dev/null || true
  else
    signal_server "$1" CONT
    pids=("$(<"$1/pid")")
    kill -s "$2" "${pids[@]}"
  fi
  for pid in "${pids[@]}"; do
    while (get_process_start_time "$pid") &>/dev/null; do
      ((SECONDS < deadline)) ||
        exit_with_error "process $pid of the server in $1 did not exit in $STOP_TIMEOUT_SECONDS s"
      sleep 0.05
    done
  done
}
