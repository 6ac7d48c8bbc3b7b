#!/usr/bin/env bash
# Deletes all but the newest snapshots, and the logs that those do not need.
# shellcheck source=scripts/zkEnv.sh
source "$(dirname -- "$(readlink -f -- "$0")")/zkEnv.sh" || exit

load_environment "$@" || exit
set -- "${arguments[@]}"
if [[ $# == 2 && $1 == -n ]]; then
    need_config
    exec "$rookery" purge "$ZOOCFG" -n "$2"
elif [[ $# == 3 && $2 == -n ]]; then
    exec "$rookery" purge "$1" -n "$3"
elif [[ $# == 4 && $3 == -n ]]; then
    # ZooKeeper names the logs first.
    exec "$rookery" purge "$2" "$1" -n "$4"
fi
echo "Usage: $0 [--config <conf-dir>] [[dataLogDir] dataDir] -n count" >&2
exit 2
