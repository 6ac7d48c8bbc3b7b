# shellcheck shell=bash
# Sourced by the scripts that run Python from compat-tests.

compat=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
export PYTHONPATH=$compat

# use_venv NAME: puts a virtual environment with compat-tests/NAME.txt installed first on PATH.
use_venv() {
    local venv=$compat/../target/compat/venv-$1 wanted
    wanted=$(cat "$compat"/requirements*.txt)
    if [[ ! -f $venv/installed || $(<"$venv/installed") != "$wanted" ]]; then
        echo "Installing the Python packages in $1.txt" >&2
        # pip compiles the kerberos package against these headers.
        python3 -c 'from harness.software import require; require("krb5-config", "libkrb5-dev")'
        python3 -m venv --clear "$venv"
        "$venv/bin/pip" install --quiet --disable-pip-version-check -r "$compat/$1.txt" >&2
        echo "$wanted" >"$venv/installed"
    fi
    PATH=$venv/bin:$PATH
}
