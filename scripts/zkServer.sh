#!/usr/bin/env bash
# Starts, stops and asks a Rookery server, as ZooKeeper's script of this name does.
# shellcheck source=scripts/zkEnv.sh
source "$(dirname -- "$(readlink -f -- "$0")")/zkEnv.sh" || exit

USAGE="Usage: $0 [--config <conf-dir>] {start|start-foreground|stop|version|restart|status|print-cmd} [file]"
STOP_SECONDS=30

before_start() {
    if [[ -n $JMXPORT && ${JMXDISABLE:-false} == false ]]; then
        warn "JMXPORT has no effect: Rookery has no JMX"
    fi
    [[ -n $ZOO_DATADIR_AUTOCREATE_DISABLE ]] || return 0
    read_directories
    need_directory data "$data_dir"
    need_directory txnlog "$data_log_dir"
}

need_directory() {
    [[ -d $2/version-2 ]] && return
    echo "ZooKeeper $1 directory is missing at $2 fix the path or run initialize"
    exit 1
}

start() {
    before_start
    read_directories
    printf 'Starting zookeeper ... '
    # Opened first and locked, so that no server runs that `stop` cannot find.
    if ! { mkdir -p -- "$(dirname -- "$pid_file")" && exec 9>>"$pid_file"; }; then
        echo "FAILED TO WRITE PID"
        exit 1
    fi
    flock 9
    if is_running; then
        echo "already running as process $pid."
        exit 1
    fi
    launch "$log" "$rookery" "${server[@]}" 9>&- ||
        fail_to_start "$log cannot be written; set ZOO_LOG_DIR"
    printf %s "$pid" >"$pid_file"
    await_start || fail_to_start "$(last_log_line)"
    echo STARTED
}

fail_to_start() {
    rm -f -- "$pid_file"
    echo "FAILED TO START"
    fail "$1"
}

stop() {
    read_directories
    printf 'Stopping zookeeper ... '
    if [[ ! -f $pid_file ]]; then
        echo "no zookeeper to stop (could not find file $pid_file)"
        return
    fi
    if [[ ! -r $pid_file ]]; then
        fail_to_stop "$pid_file cannot be read"
    elif is_running; then
        kill "$pid" 2>/dev/null || has_ended "$pid" || fail_to_stop "process $pid is another user's"
        local deadline=$((SECONDS + STOP_SECONDS))
        until has_ended "$pid"; do
            ((SECONDS < deadline)) || fail_to_stop "process $pid still runs after $STOP_SECONDS s"
            sleep 0.05
        done
    else
        warn "$pid_file names no running server"
    fi
    rm -f -- "$pid_file"
    echo STOPPED
}

fail_to_stop() {
    echo "FAILED TO STOP"
    fail "$1"
}

print_command() {
    local name
    for name in JAVA_OPTS SERVER_JVMFLAGS JVMFLAGS KAFKA_OPTS EXTRA_ARGS ROOKERY_{LOG,LOG_FORMAT,ENV_SOURCED}; do
        [[ -z ${!name} ]] || printf '%s=%q ' "$name" "${!name}"
    done
    printf '%q ' "${server[@]}"
    printf '>>%q 2>&1 </dev/null\n' "$log"
}

load_environment "$@" || exit
set -- "${arguments[@]}"
[[ -z $2 ]] || use_config "$2"
case $1 in
version) exec "$rookery" version ;;
-h | --help)
    echo "$USAGE"
    exit
    ;;
start-foreground) need_config 2 ;;
start | stop | restart | status | print-cmd) need_config ;;
*)
    echo "$USAGE" >&2
    exit 2
    ;;
esac
echo "Using config: $ZOOCFG" >&2

server=("$rookery" server "$ZOOCFG")
[[ -z $ZOO_DATADIR_AUTOCREATE_DISABLE ]] || server+=(-Dzookeeper.datadir.autocreate=false)
log=${ZOO_LOG_DIR:-$home/logs}/${ZOO_LOG_FILE:-zookeeper-${USER:-$(id -un)}-server-$HOSTNAME.out}

case $1 in
start) start ;;
stop) stop ;;
restart) stop && start ;;
status) exec "$rookery" status --local "$ZOOCFG" ;;
print-cmd) print_command ;;
start-foreground)
    before_start
    [[ -n $ZOO_NOEXEC ]] || exec "${server[@]}"
    "${server[@]}"
    ;;
esac
