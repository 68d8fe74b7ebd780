# Sourced first by every script: strict mode, the project's root as working folder, and Meson.
# shellcheck shell=bash disable=SC2034
set -euo pipefail
shopt -s inherit_errexit
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
source scripts/lib/packages.sh

PYTHON=/usr/bin/python3 # the one that sees the distribution's pytest
CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/sonde

# Runs a command, and shows its output only if it fails.
quietly() {
    local output status=0
    output=$("$@" 2>&1) || status=$?
    ((status == 0)) || echo "$output" >&2
    return "$status"
}

# configure FOLDER [OPTION...]: sets up a build folder, unless it already has those options.
configure() {
    local folder=$1
    shift
    PATH=$(find_bpftool):$PATH
    if [[ ! -f $folder/build.ninja ]]; then
        quietly meson setup "$folder" "$@"
    elif (($#)) && [[ $(cat "$folder/script-options" 2>/dev/null) != "$*" ]]; then
        quietly meson setup --reconfigure "$folder" "$@"
    fi
    (($# == 0)) || echo "$*" >"$folder/script-options"
}

# compile FOLDER [TARGET...]: shows progress on a terminal, and otherwise only errors.
compile() {
    if [[ -t 1 ]]; then ninja -C "$@"; else quietly ninja -C "$@"; fi
}

# run_pytest COMMAND...: many tests judge real time, which a shared host can upset. So under CI those
# that fail get one more try. Both results stay in the log.
run_pytest() {
    local status=0
    "$@" || status=$?
    [[ $status == 1 && -n ${CI-} ]] || return "$status"
    echo "== trying the failed tests once more"
    "$@" --last-failed --last-failed-no-failures none
}
