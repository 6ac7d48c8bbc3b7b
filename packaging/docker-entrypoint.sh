#!/usr/bin/env bash
# Writes zoo.cfg and myid from the variables of the official ZooKeeper image, then runs its arguments.
set -euo pipefail

# The official image's, so that its volumes carry over.
USER_ID=1000

export ZOO_CONF_DIR=${ZOO_CONF_DIR:-/conf} ZOO_LOG_DIR=${ZOO_LOG_DIR:-/logs}
export ZOO_DATA_DIR=${ZOO_DATA_DIR:-/data} ZOO_DATA_LOG_DIR=${ZOO_DATA_LOG_DIR:-/datalog}
export ZOOCFGDIR=$ZOO_CONF_DIR
config=$ZOO_CONF_DIR/zoo.cfg
myid=$ZOO_DATA_DIR/myid

fail() {
    echo "${0##*/}: $1" >&2
    exit 2
}

# setting KEY VALUE: no value, no line.
setting() {
    [[ -z $2 ]] || printf '%s=%s\n' "$1" "$2"
}

one_word_a_line() {
    printf '%s\n' "$1" | tr -s '[:space:]' '\n' | sed '/^$/d'
}

settings() {
    setting dataDir "$ZOO_DATA_DIR"
    setting dataLogDir "$ZOO_DATA_LOG_DIR"
    setting tickTime "${ZOO_TICK_TIME:-2000}"
    setting initLimit "${ZOO_INIT_LIMIT:-5}"
    setting syncLimit "${ZOO_SYNC_LIMIT:-2}"
    setting maxClientCnxns "${ZOO_MAX_CLIENT_CNXNS:-60}"
    setting standaloneEnabled "${ZOO_STANDALONE_ENABLED:-true}"
    setting admin.enableServer "${ZOO_ADMINSERVER_ENABLED:-true}"
    setting 4lw.commands.whitelist "${ZOO_4LW_COMMANDS_WHITELIST-}"
    # The official image's default of 0 would let the disk fill.
    setting autopurge.purgeInterval "${ZOO_AUTOPURGE_PURGEINTERVAL-}"
    setting autopurge.snapRetainCount "${ZOO_AUTOPURGE_SNAPRETAINCOUNT:-3}"
    one_word_a_line "${ZOO_SERVERS:-server.1=localhost:2888:3888;2181}"
    one_word_a_line "${ZOO_CFG_EXTRA-}"
}

# publish FILE: by renaming, as half a file would be kept at the next start.
publish() {
    mkdir -p -- "${1%/*}"
    [[ -w ${1%/*} ]] || fail "user $EUID cannot write $1"
    cat >"$1.new"
    sync -- "$1.new"
    mv -- "$1.new" "$1"
}

(($#)) || fail "no command to run, such as: zkServer.sh start-foreground"
[[ -f $myid || ${ZOO_MY_ID:-1} =~ ^[0-9]+$ ]] || fail "ZOO_MY_ID: $ZOO_MY_ID is not a number"

if [[ $EUID == 0 && (${1##*/} == zkServer.sh || ${1##*/} == rookery) ]]; then
    mkdir -p -- "$ZOO_CONF_DIR" "$ZOO_DATA_DIR" "$ZOO_DATA_LOG_DIR" "$ZOO_LOG_DIR"
    chown -R -H "$USER_ID" -- "$ZOO_DATA_DIR" "$ZOO_DATA_LOG_DIR" "$ZOO_LOG_DIR"
    [[ -f $config ]] || chown "$USER_ID" -- "$ZOO_CONF_DIR"
    exec setpriv --reuid "$USER_ID" --regid "$USER_ID" --clear-groups -- "$0" "$@"
fi

[[ -f $config ]] || settings | publish "$config"
[[ -f $myid ]] || echo "${ZOO_MY_ID:-1}" | publish "$myid"
exec "$@"
