# shellcheck shell=bash
# Sourced by the stand-ins for ZooKeeper's and Kafka's scripts. See docs/installing.md.
# They do without `set -eu`, under which many an operator's java.env would fail.

bin=$(dirname -- "$(readlink -f -- "${BASH_SOURCE[0]}")")

# A link from ZooKeeper's or Kafka's own bin keeps that installation's conf and logs.
home=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd)
[[ -d $home/conf || -d $home/config ]] || home=${bin%/*}

# The name in `ps` by which Kafka's stop script knows the servers of its start script.
# shellcheck disable=SC2034
kafka_server_name=$bin/rookery-for-kafka

START_SECONDS=10

warn() {
    printf '%s: %s\n' "${0##*/}" "$1" >&2
}

# fail CAUSE [STATUS]
fail() {
    warn "$1"
    exit "${2:-1}"
}

find_rookery() {
    local target=${CARGO_TARGET_DIR:-${bin%/*}/target}
    local candidates=("$bin/rookery" "$target"/{release,debug}/rookery "$(type -P rookery)")
    [[ -n $ROOKERY_BIN ]] && candidates=("$ROOKERY_BIN")
    for rookery in "${candidates[@]}"; do
        [[ -f $rookery && -x $rookery ]] || continue
        [[ $rookery == */* ]] || rookery=./$rookery
        return
    done
    [[ -n $ROOKERY_BIN ]] && fail "ROOKERY_BIN: $ROOKERY_BIN is not a program"
    fail "rookery is not in $bin or on PATH: run cargo build --release, or set ROOKERY_BIN"
}

# use_config FILE: a bare name is one in ZOOCFGDIR.
use_config() {
    ZOOCFG=$1
    [[ $ZOOCFG == */* ]] || ZOOCFG=$ZOOCFGDIR/$ZOOCFG
}

# need_config [STATUS]
need_config() {
    [[ -f $ZOOCFG ]] || fail "$ZOOCFG: no such configuration file" "${1:-1}"
    # The sample's dataDir is relative, and must not change with where the script is run from.
    if [[ $ZOOCFG -ef $home/conf/zoo.cfg && $(grep '^dataDir' "$ZOOCFG") == dataDir=./rookery-data ]]; then
        ZOOCFG=$home/conf/zoo.cfg rookery=$(realpath -s -- "$rookery")
        cd -- "$home" || exit
    fi
}

source_if_there() {
    [[ -f $1 ]] || return 0
    if [[ ! -r $1 ]]; then
        warn "$1 cannot be read"
        return 1
    fi
    # shellcheck disable=SC1090
    if grep -q $'\r$' -- "$1"; then
        source <(sed 's/\r$//' -- "$1")
    else
        source "$1"
    fi
    return 0
}

# load_environment [--config DIR] ARGUMENT...: leaves the rest in `arguments`.
# Returns 1 if one of the operator's files is there but cannot be read.
load_environment() {
    local _unread=0
    if [[ $1 == --config ]]; then
        [[ -n $2 ]] || fail "--config needs a directory" 2
        [[ -d $2 ]] || fail "$2: no such directory"
        ZOOCFGDIR=$2
        shift 2
    fi
    # The operator's files may use these two, as under ZooKeeper.
    # shellcheck disable=SC2034
    ZOOBINDIR=$home/bin ZOOKEEPER_PREFIX=$home
    ZOOCFGDIR=${ZOOCFGDIR:-$home/conf}
    source_if_there "$ZOOCFGDIR/zookeeper-env.sh" || _unread=1
    use_config "${ZOOCFG:-zoo.cfg}"
    source_if_there "$ZOOCFGDIR/java.env" || _unread=1
    export JAVA_OPTS SERVER_JVMFLAGS JVMFLAGS CLIENT_JVMFLAGS KAFKA_OPTS EXTRA_ARGS
    export ROOKERY_LOG ROOKERY_LOG_FORMAT ROOKERY_ENV_SOURCED=1
    # shellcheck disable=SC2034
    arguments=("$@")
    find_rookery
    return $_unread
}

read_directories() {
    data_dir=$("$rookery" setting dataDir "$ZOOCFG") || exit 1
    data_log_dir=$("$rookery" setting dataLogDir "$ZOOCFG") || exit 1
    [[ -n $data_dir && -n $data_log_dir ]] || fail "$ZOOCFG: dataDir or dataLogDir is empty"
    pid_file=${ZOOPIDFILE:-$data_dir/zookeeper_server.pid}
}

# Sets `pid` from the pid file, and tells whether that is a live server, Rookery or ZooKeeper.
# After a crash or a reboot the number may be anybody's.
is_running() {
    local words=()
    pid=$(tr -d '[:space:]' 2>/dev/null <"$pid_file")
    [[ $pid =~ ^[0-9]+$ ]] && mapfile -d '' words 2>/dev/null <"/proc/$pid/cmdline"
    [[ ${words[1]} == server && (${words[0]} == *rookery* || ${words[0]} == "$rookery") ]] ||
        [[ ${words[*]} == *' org.apache.zookeeper.server.'* ]]
}

# A process holds its ports and locks until the last of its threads is a zombie.
has_ended() {
    ! grep -qsv ') [ZX] ' "/proc/$1"/task/*/stat
}

# launch LOG NAME COMMAND...: starts a server in the background as NAME, and sets `pid`.
launch() {
    log=$1
    { mkdir -p -- "$(dirname -- "$log")" && : >>"$log"; } 2>/dev/null || return 1
    log_start=$(($(stat -L -c %s -- "$log") + 1))
    # Job control gives it a process group of its own, beyond the reach of Ctrl-C.
    set -m
    (trap '' HUP && exec -a "$2" "${@:3}") >>"$log" 2>&1 </dev/null &
    pid=$!
    disown
    set +m
}

new_log_lines() {
    [[ -f $log ]] && tail -c "+$log_start" -- "$log"
}

# Waits for the launched server to listen. One that is slower and still alive counts as started.
await_start() {
    local deadline=$((SECONDS + START_SECONDS))
    until has_ended "$pid"; do
        if ((SECONDS >= deadline)) || new_log_lines | grep -q 'Rookery .* is listening on'; then
            return 0
        fi
        sleep 0.05
    done
    return 1
}

last_log_line() {
    echo "$(new_log_lines | tail -n 1) (see $log)"
}
