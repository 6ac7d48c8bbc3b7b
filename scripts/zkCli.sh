#!/usr/bin/env bash
# Runs `rookery cli` with the flags from zookeeper-env.sh and java.env.
# shellcheck source=scripts/zkEnv.sh
source "$(dirname -- "$(readlink -f -- "$0")")/zkEnv.sh" || exit

# A user who may not read the server's files can still be its client.
load_environment "$@"
exec "$rookery" cli "${arguments[@]}"
