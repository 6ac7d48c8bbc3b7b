#!/usr/bin/env bash
# Signals the servers that the zookeeper-server-start.sh beside this file started, and no others.
# shellcheck source=scripts/zkEnv.sh
source "$(dirname -- "$(readlink -f -- "$0")")/zkEnv.sh" || exit

(($# == 0)) || fail "it takes no arguments; SIGNAL names the signal" 2
pids=()
for process in /proc/[0-9]*; do
    if IFS='' read -r -d '' name 2>/dev/null <"$process/cmdline" && [[ $name == "$kafka_server_name" ]]; then
        pids+=("${process#/proc/}")
    fi
done
if ((${#pids[@]} == 0)); then
    echo "No zookeeper server to stop"
    exit 1
fi
kill -s "${SIGNAL:-TERM}" "${pids[@]}"
