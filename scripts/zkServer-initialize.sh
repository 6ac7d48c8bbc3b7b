#!/usr/bin/env bash
# Prepares empty data directories, for a server that may not create its own.
# shellcheck source=scripts/zkEnv.sh
source "$(dirname -- "$(readlink -f -- "$0")")/zkEnv.sh" || exit

load_environment "$@" || exit
set -- "${arguments[@]}"
myid='' force=''
while (($#)); do
    case $1 in
    --configfile=* | --myid=*) set -- "${1%%=*}" "${1#*=}" "${@:2}" ;;
    --configfile)
        [[ -n $2 ]] || fail "--configfile needs a file"
        ZOOCFG=$2
        shift 2
        ;;
    --myid)
        [[ $2 =~ ^[0-9]+$ ]] || fail "--myid needs a number"
        myid=$2
        shift 2
        ;;
    --force)
        force=yes
        shift
        ;;
    -h | --help)
        echo "Usage: $0 [--config <conf-dir>] [--configfile FILE] [--myid N] [--force]"
        echo "--force erases the data that is there."
        exit
        ;;
    *) fail "unknown option $1; see --help" ;;
    esac
done
need_config
read_directories

# refuse_data KIND DIRECTORY
refuse_data() {
    local lock=$2/version-2/rookery.lock
    if [[ -z $force && -d $2/version-2 ]]; then
        echo "ZooKeeper $1 directory already exists at $2 (or use --force to force re-initialization)"
        exit 1
    elif is_running || { [[ -f $lock ]] && ! flock -n "$lock" true; }; then
        fail "a server is using $2; stop it first"
    fi
}

refuse_data data "$data_dir"
refuse_data txnlog "$data_log_dir"
[[ -z $force ]] || echo "Force enabled, data/txnlog directories will be re-initialized"
for directory in "$data_dir" "$data_log_dir"; do
    rm -rf -- "$directory/version-2" "$directory/myid" || exit
    mkdir -p -- "$directory" && mkdir -m 750 -- "$directory/version-2" || exit
done
if [[ -n $myid ]]; then
    echo "Using myid of $myid"
    echo "$myid" >"$data_dir/myid" || exit
else
    echo "No myid provided, be sure to specify it in $data_dir/myid if using non-standalone"
fi
echo new >"$data_dir/initialize"
