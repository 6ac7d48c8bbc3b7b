#!/usr/bin/env bash
# Starts a Rookery server, as Kafka's script of this name starts ZooKeeper.
# shellcheck source=scripts/zkEnv.sh
source "$(dirname -- "$(readlink -f -- "$0")")/zkEnv.sh" || exit

daemon=''
if [[ $1 == -daemon ]]; then
    daemon=yes
    shift
fi
if [[ $# == 0 || $1 == -* ]]; then
    echo "USAGE: $0 [-daemon] zookeeper.properties" >&2
    exit 1
fi
find_rookery

# Kafka hands all of these to Java, so a -D flag may be in any of them.
export KAFKA_OPTS="$KAFKA_HEAP_OPTS $KAFKA_JVM_PERFORMANCE_OPTS $KAFKA_JMX_OPTS $KAFKA_LOG4J_OPTS $KAFKA_OPTS"

[[ -n $daemon ]] || exec -a "$kafka_server_name" "$rookery" server "$@"
launch "${LOG_DIR:-$home/logs}/zookeeper.out" "$kafka_server_name" "$rookery" server "$@" ||
    fail "$log cannot be written; set LOG_DIR"
await_start || fail "$(last_log_line)"
